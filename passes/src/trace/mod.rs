//! What a pipeline has done to each function of a file, pass by pass.
//!
//! A trace comes from a compiler that is stopped at each pass ([`crate::llc::Compilation::trace`]), or from one
//! compilation in the worker ([`crate::worker::Worker::trace`]). Its texts stay in a temporary file until a [`Reader`]
//! asks for them.

mod reader;
mod spool;

use std::sync::Arc;

use passproof_mir::ir::{IrIndex, SliceSource, canonical_text};
use passproof_mir::{Document, Function, Instruction, Operand, SymbolKind, SymbolOperand};
use serde::{Deserialize, Serialize};

use crate::llc::{Error, Pair};
pub use reader::{Passage, Reader};
pub(crate) use spool::{Spool, Text};

/// The last pass of instruction selection.
pub const SELECTION_ENDS: &str = "finalize-isel";

/// One place of a pass in a pipeline. An allocator's reaches through the rewriter, which shows its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub pass: String,
    /// Counts from 0, as in `-stop-before=PASS,N`.
    pub instance: usize,
    /// Its place among all passes of the pipeline.
    pub position: usize,
    /// The place of the first pass behind it. A pass that is not among them has that one for both.
    pub end: usize,
}

impl Place {
    /// Whether it is the same instance of the same pass, in whatever pipeline.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.pass, self.instance) == (&other.pass, other.instance)
    }
}

pub struct Trace {
    /// The name of the pass at each position.
    pub passes: Vec<String>,
    /// Those that were looked at, in order.
    pub places: Vec<Place>,
    pub functions: Vec<History>,
    /// LLVM has failed on some function, which was emptied so that the others could be compiled.
    pub has_lost_functions: bool,
    /// The functions that the outliner has made, as it left them.
    pub(crate) outlined: Vec<Function>,
    pub(crate) spool: Spool,
}

/// What became of one function.
#[derive(Default)]
pub struct History {
    pub name: String,
    /// How many ahead of it have that name: all that have none share the empty one.
    pub ordinal: usize,
    /// As instruction selection has left it.
    pub selected: Option<Snapshot>,
    /// By the index of the place, in order.
    pub changes: Vec<(usize, Change)>,
    pub emitted: Option<Snapshot>,
    pub is_outlined: bool,
}

pub enum Change {
    Printed {
        /// `None` ahead of the first machine pass.
        before: Option<Snapshot>,
        /// `None` if the output lacks the function.
        after: Option<Snapshot>,
        /// What LLVM's verifier says of `after`.
        complaint: Option<String>,
    },
    /// LLVM did not get through the pass.
    Failed { pair: Box<Pair>, ir: Option<Arc<IrIndex>> },
}

/// A function at one point of a pipeline. Two are equal if their MIR is the same text.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) mir: Text,
    pub(crate) ir: Ir,
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.mir == other.mir
    }
}

impl Snapshot {
    /// Whether the IR is the same too.
    pub fn is_identical(&self, other: &Self) -> bool {
        self == other && self.ir == other.ir
    }
}

/// The IR that a snapshot refers to.
#[derive(Clone)]
pub(crate) struct Ir {
    pub module: Arc<IrIndex>,
    /// The function's definition and metadata, where they are not those of `module`.
    pub code: Option<Text>,
}

impl PartialEq for Ir {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.module, &other.module) && self.code == other.code
    }
}

impl History {
    /// `code` is that of `ir`, read.
    fn source<'m>(&'m self, ir: &'m Ir, code: &'m Option<IrIndex>) -> SliceSource<'m> {
        let (code, symbols) = (code.as_ref().unwrap_or(&ir.module), &*ir.module);
        SliceSource { code, symbols, function: &self.name, ordinal: self.ordinal }
    }
}

impl Change {
    /// Whether the pass has left the function's MIR as it was.
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Printed { before: Some(before), after: Some(after), complaint: None } if before == after)
    }
}

impl Trace {
    pub fn reader<'t>(&'t self, history: &'t History) -> Reader<'t> {
        Reader::new(self, history)
    }

    /// Whether the snapshot holds this code.
    pub fn holds(&self, snapshot: &Snapshot, function: &Function) -> Result<bool, Error> {
        let own = document(&self.spool.read(snapshot.mir)?).parse("LLVM's output");
        Ok(own.is_ok_and(|own| is_printed_otherwise(&own, function)))
    }

    /// The same for a function in any file, as long as its MIR and the IR that it reaches are the same.
    pub fn canonical_text(&self, history: &History, snapshot: &Snapshot) -> Result<String, Error> {
        let code = snapshot.ir.code.map(|code| self.spool.read(code).map(IrIndex::new)).transpose()?;
        Ok(canonical_text(history.source(&snapshot.ir, &code), &self.spool.read(snapshot.mir)?))
    }
}

/// A text that has no lines `---` and `...`.
pub(crate) fn document(text: &str) -> Document<'_> {
    Document { text, first_line: 1 }
}

/// Whether two compilations have made the same instructions. The worker numbers metadata by function, and lends a name
/// to a global that has only a number.
fn is_printed_otherwise(own: &Function, stock: &Function) -> bool {
    let is_alike = |(own, stock): (&Operand, &Operand)| match (own, stock) {
        (Operand::Other(own), Operand::Other(stock)) if own.starts_with('!') => stock.starts_with('!'),
        (Operand::Symbol(own), Operand::Symbol(stock)) if matches!(stock.kind, SymbolKind::Global(name) if name.parse::<u32>().is_ok()) => {
            SymbolOperand { kind: stock.kind, ..*own } == *stock
        }
        _ => own == stock,
    };
    let outline = |it: &Instruction| (it.opcode, it.flags, it.operands.len(), it.memory.len());
    let sizes =
        |function: &Function| Vec::from_iter(function.blocks.iter().map(|it| (it.number, it.instructions.len())));
    let mut pairs = own.instructions().zip(stock.instructions());
    sizes(own) == sizes(stock)
        && pairs.all(|(own, stock)| {
            outline(own) == outline(stock) && own.operands.iter().zip(&stock.operands).all(is_alike)
        })
}
