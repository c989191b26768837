//! A load of what was just stored becomes a move or a bit-field extraction.

use passproof_mir::{Instruction, Operand, RegisterOperand};
use passproof_semantics::targets::aarch64::Operation;
use passproof_semantics::targets::aarch64::registers::{View, ZERO};

use super::block::{Access, Block};
use super::faults::{FORWARD_LOW_BITS, STALE_FORWARD};
use super::rules;

pub(super) fn forward_store(block: &mut Block, position: usize) -> Option<()> {
    let load = general_access(block, position, Operation::Load)?;
    let footprint = &block.entries[position].footprint;
    let last_store = block
        .preceding(position)
        .into_iter()
        .find(|&earlier| footprint.conflicts_in_memory(&block.entries[earlier].footprint, block.context))?;
    let store = general_access(block, last_store, Operation::Store)
        .filter(|store| store.base.register == load.base.register)?;
    let is_current =
        !block.is_written(store.data.register, last_store..position) || block.context.planted(STALE_FORWARD);
    if !is_current || block.is_written(load.base.register, last_store..position) {
        return None;
    }
    let [stored, loaded] = [store, load].map(|access| (access.offset, access.transfer.element.bytes));
    let low = rules::forwarded_bits(stored, loaded, block.context.target.features.big_endian).get(block.context)?;
    // The position decides which instruction extracts the bits.
    let low = (0..64).step_by(8).find(|&position: &i64| block.context.holds(low.equals(position)))?;
    let mut extraction = extraction(load, store.data, if block.context.planted(FORWARD_LOW_BITS) { 0 } else { low })?;
    extraction.operands.extend(block.entries[position].implicit_operands());
    block.replace(position, extraction);
    block.extend_lives(position, last_store..position + 1);
    if load.transfer.element.bytes == 8 && load.data.register == store.data.register {
        block.entries.remove(position);
    }
    Some(())
}

fn general_access(block: &Block, position: usize, operation: Operation) -> Option<Access> {
    block
        .offset_access(position)
        .filter(|Access { transfer, .. }| transfer.operation == operation && transfer.element.view.is_general())
}

/// What gives the register of `load` its value from the bits of `stored` that begin at `low`.
fn extraction(load: Access, stored: RegisterOperand, low: i64) -> Option<Instruction> {
    let element = load.transfer.element;
    let high = low + 8 * i64::from(element.bytes) - 1;
    let view = if high < 32 { element.view } else { View::X };
    let (stored_view, source) = View::of(stored.register)?;
    // A W register that was stored says nothing of its upper half, and an X form would extend the sign too far.
    if view.bits() > stored_view.bits() || (element.is_signed && view != element.view) {
        return None;
    }
    let result = Operand::from(view.register(View::of(load.data.register)?.1).defined());
    let source = Operand::from(RegisterOperand { register: view.register(source), ..stored });
    let letter = view.letter();
    Some(if 8 * element.bytes == view.bits() {
        Instruction::new(
            format!("ORR{letter}rs").as_str(),
            [result, view.register(ZERO).used().into(), source, 0.into()],
        )
    } else {
        let sign = if element.is_signed { 'S' } else { 'U' };
        Instruction::new(format!("{sign}BFM{letter}ri").as_str(), [result, source, low.into(), high.into()])
    })
}
