//! The thread's Z3 context.
//!
//! How Z3 searches depends on what the context was asked before. So each outermost scope gets a new one, and a verdict
//! does not depend on which other functions fell to the same thread.

use std::cell::RefCell;
use std::sync::Once;

use z3::{Config, Context};

use crate::arena::job;

/// A context never gives memory back, so it is replaced after this many questions.
const QUESTIONS_PER_CONTEXT: u32 = 256;

/// Solving equations inside disjunctions heeds no limit, and takes over twenty minutes on some lane masks.
const UNBOUNDED_STEP: &str = "tactic.solve_eqs.context_solve";

struct Kept {
    context: Context,
    job: u64,
    questions: u32,
}

thread_local! {
    static KEPT: RefCell<Option<Kept>> = const { RefCell::new(None) };
}

fn new_context() -> Context {
    static CONFIGURED: Once = Once::new();
    CONFIGURED.call_once(|| z3::set_global_param(UNBOUNDED_STEP, "false"));
    Context::new(&Config::new())
}

pub(super) fn with_context<R>(body: impl FnOnce(&Context) -> R) -> R {
    KEPT.with_borrow_mut(|kept| {
        kept.take_if(|kept| kept.job != job() || kept.questions == QUESTIONS_PER_CONTEXT);
        let kept: &mut Kept = kept.get_or_insert_with(|| Kept { context: new_context(), job: job(), questions: 0 });
        kept.questions += 1;
        body(&kept.context)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Z3 only warns of a parameter that it does not know.
    #[test]
    fn z3_knows_the_unbounded_step_and_leaves_it_out() {
        with_context(|_| assert_eq!(z3::get_global_param(UNBOUNDED_STEP).as_deref(), Some("false")));
    }
}
