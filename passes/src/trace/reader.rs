//! Goes through one function's history, and reads each of its texts once.

use std::sync::Arc;

use passproof_mir::Function;
use passproof_mir::ir::{IrIndex, Slice};

use super::{Change, History, Ir, Snapshot, Text, Trace, document};
use crate::catalog::OUTLINER;
use crate::llc::{Error, Outcome, Pair, Renamings, read_outcome};

/// One function on either side of one pass.
pub struct Passage {
    pub pair: Pair,
    /// The part of the IR that the function needs. It stays the same allocation while it is the same text.
    pub ir: Arc<str>,
    /// What the pass has made of it, if that is something else.
    pub later_ir: Option<Arc<str>>,
}

pub struct Reader<'t> {
    trace: &'t Trace,
    history: &'t History,
    sliced: Option<Sliced>,
    /// The text that the last pair's *after* was read from, unless it has been edited since.
    last_read: Option<Text>,
    kept: Option<Function>,
}

/// The slice of one version of the IR.
struct Sliced {
    ir: Ir,
    code: Option<IrIndex>,
    slice: Slice,
    text: Arc<str>,
}

impl<'t> Reader<'t> {
    pub(super) fn new(trace: &'t Trace, history: &'t History) -> Self {
        Self { trace, history, sliced: None, last_read: None, kept: None }
    }

    pub fn read(&mut self, place: usize, change: &Change) -> Result<Passage, Error> {
        let (before, after, complaint) = match change {
            Change::Printed { before, after, complaint } => (before, after, complaint),
            Change::Failed { pair, ir } => {
                let ir = Ir { module: ir.clone().unwrap_or_default(), code: None };
                let ir = self.slice(&ir, &pair.before.to_string())?;
                return Ok(Passage { pair: (**pair).clone(), ir, later_ir: None });
            }
        };
        let (old, ir) = match (before, self.kept.take()) {
            (Some(before), Some(kept)) if self.last_read == Some(before.mir) => {
                (Outcome::Ran(kept), Some(self.slice(&before.ir, "")?))
            }
            (Some(before), _) => self.parse(before).map(|(function, ir)| (function, Some(ir)))?,
            (None, _) => (Outcome::Ran(self.empty()), None),
        };
        let is_same_ir = before.iter().zip(after).all(|(before, after)| before.ir == after.ir);
        let (mut outcome, later_ir) = match after {
            Some(after) => self.parse(after).map(|(function, ir)| (function, Some(ir)))?,
            None => (read_outcome(None), None),
        };
        self.last_read = after.as_ref().map(|after| after.mir);
        let (ir, later_ir) = match (ir, later_ir) {
            (Some(ir), Some(later)) if !is_same_ir && ir != later => (ir, Some(later)),
            (ir, later) => (later.or(ir).unwrap_or_default(), None),
        };
        if let Outcome::Ran(function) = &mut outcome {
            if let Some(later) = &later_ir {
                Renamings::between(&ir, later).apply(function);
                self.last_read = None;
            }
            if self.trace.places[place].pass == OUTLINER {
                function.adopt_outlined(&self.trace.outlined);
                self.last_read = None;
            }
        }
        let pair = match old {
            Outcome::Ran(before) => Pair { before, outcome: outcome.despite(complaint.clone()) },
            unreadable => Pair { before: self.empty(), outcome: unreadable },
        };
        Ok(Passage { pair, ir, later_ir })
    }

    /// Takes back the *after* of the last pair, which is then the *before* of the next.
    pub fn keep(&mut self, after: Function) {
        self.kept = Some(after);
    }

    fn empty(&self) -> Function {
        Function { name: self.history.name.clone(), ..Function::default() }
    }

    fn parse(&mut self, snapshot: &Snapshot) -> Result<(Outcome, Arc<str>), Error> {
        let text = self.trace.spool.read(snapshot.mir)?;
        Ok((read_outcome(Some(&document(&text))), self.slice(&snapshot.ir, &text)?))
    }

    /// The function's part of `ir`, with all that `mir` refers to.
    fn slice(&mut self, ir: &Ir, mir: &str) -> Result<Arc<str>, Error> {
        let (mut sliced, is_new) = match self.sliced.take() {
            Some(sliced) if sliced.ir == *ir => (sliced, false),
            earlier => {
                let code = ir.code.map(|code| self.trace.spool.read(code).map(IrIndex::new)).transpose()?;
                let slice = Slice::new(self.history.source(ir, &code));
                let text = earlier.map(|earlier| earlier.text).unwrap_or_default();
                (Sliced { ir: ir.clone(), code, slice, text }, true)
            }
        };
        if sliced.slice.cover(self.history.source(ir, &sliced.code), mir) || is_new {
            let text = sliced.slice.text();
            if *sliced.text != text {
                sliced.text = text.into();
            }
        }
        Ok(self.sliced.insert(sliced).text.clone())
    }
}
