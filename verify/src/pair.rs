//! The two functions under comparison.

use passproof_mir::ir::IrModule;
use passproof_semantics::{Program, Site};

use crate::Mention;
use crate::observer::Observer;

pub(crate) struct Pair<'a> {
    pub before: Program<'a>,
    pub after: Program<'a>,
    pub ir: Option<&'a IrModule>,
    pub observer: Observer,
    /// A tail call may overwrite the incoming stack arguments.
    pub has_tail_call: bool,
}

pub(crate) fn mention(program: &Program, site: Site) -> Mention {
    let instruction = program.ops[site].instruction;
    Mention { site, opcode: instruction.opcode.to_string(), text: instruction.to_string() }
}

/// Such as `bb.3`.
pub(crate) fn block_name(program: &Program, block: usize) -> String {
    format!("bb.{}", program.blocks[block].source.number)
}
