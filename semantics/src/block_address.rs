//! The addresses of blocks, under names that survive renumbering.

use passproof_mir::{Block, Name, Operand};

use crate::{Op, Program, Trait};

/// The IR block that a `blockaddress` names this one by.
fn ir_label(block: &Block) -> Option<&'static str> {
    let attributes = || block.attributes.iter().flat_map(|text| text.as_str().split(", "));
    // Before LLVM 16 there is one attribute for both kinds of address, and it does not name the IR block.
    if attributes().any(|attribute| attribute == "address-taken") {
        let numbered = attributes().find_map(|attribute| attribute.strip_prefix("%ir-block."));
        return numbered.or(block.name.map(|name| name.as_str()));
    }
    attributes().find_map(|attribute| attribute.strip_prefix("ir-block-address-taken %ir-block."))
}

fn blocks_named_by<'f>(op: &Op<'f>) -> impl Iterator<Item = u32> + use<'f> {
    op.instruction.operands.iter().filter_map(|operand| match operand {
        Operand::Block(number) => Some(*number),
        _ => None,
    })
}

impl Program<'_> {
    /// The blocks whose address an instruction computes, as `ADR %bb.2` does, in the order of those instructions.
    pub fn materialized_blocks(&self) -> Vec<u32> {
        let computes = |op: &&Op| op.row.is_some() && !op.is(Trait::Branch) && !op.instruction.is_phi();
        let mut numbers = Vec::new();
        for number in self.ops.iter().filter(computes).flat_map(blocks_named_by) {
            if !numbers.contains(&number) {
                numbers.push(number);
            }
        }
        numbers
    }

    /// The name of the address of `%bb.number`, if it is taken. No two blocks share one.
    ///
    /// A block with no IR label goes by its rank. That may pair the wrong blocks of two functions, so it must be the
    /// target of an indirect branch, where the wrong pairing shows.
    pub fn block_label(&self, number: u32) -> Option<Name> {
        let position = self.position(number)?;
        if let Some(label) = ir_label(self.blocks[position].source) {
            let sharing = self.function.blocks.iter().filter(|block| ir_label(block) == Some(label));
            let text = format!("blockaddress(@{}, %ir-block.{label})", self.function.name);
            return (sharing.count() == 1).then(|| text.as_str().into());
        }
        let is_indirect = |op: &Op| op.is(Trait::Branch) && blocks_named_by(op).next().is_none();
        let mut predecessors = self.blocks.iter().filter(|block| block.successors.contains(&position));
        if !predecessors.any(|block| self.ops[block.sites.clone()].iter().any(is_indirect)) {
            return None;
        }
        let mut taken = self.materialized_blocks();
        taken.sort_unstable();
        let rank = taken.iter().position(|&other| other == number)?;
        Some(format!("the address of taken block {rank}").as_str().into())
    }
}
