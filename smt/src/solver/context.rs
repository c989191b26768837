//! The thread's Z3 context.
//!
//! How Z3 searches depends on what the context was asked before. So each outermost scope gets a new one, and a verdict
//! does not depend on which other functions fell to the same thread.

use std::cell::RefCell;

use z3::{Config, Context};

use crate::arena::job;

/// A context never gives memory back, so it is replaced after this many questions.
const QUESTIONS_PER_CONTEXT: u32 = 256;

struct Kept {
    context: Context,
    job: u64,
    questions: u32,
}

thread_local! {
    static KEPT: RefCell<Option<Kept>> = const { RefCell::new(None) };
}

pub(super) fn with_context<R>(body: impl FnOnce(&Context) -> R) -> R {
    KEPT.with_borrow_mut(|kept| {
        kept.take_if(|kept| kept.job != job() || kept.questions == QUESTIONS_PER_CONTEXT);
        let kept: &mut Kept =
            kept.get_or_insert_with(|| Kept { context: Context::new(&Config::new()), job: job(), questions: 0 });
        kept.questions += 1;
        body(&kept.context)
    })
}
