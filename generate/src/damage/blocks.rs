//! Damage to what stands at the head of a block, and to the order of blocks.

use passproof_mir::Block;

use super::Kind;
use super::victim::Victim;

pub(super) const KINDS: &[Kind] = &[
    ("a live-in added", |v| {
        let register = v.physical_register()?;
        v.block(|it| it.live_ins.iter().all(|(listed, _)| *listed != register))?.live_ins.push((register, None));
        Some(())
    }),
    ("a live-in dropped", |v| live_in(v).map(|(block, index)| _ = block.live_ins.remove(index))),
    ("the lanes of a live-in narrowed", |v| live_in(v).map(|(block, index)| block.live_ins[index].1 = Some(2))),
    ("a successor added", |v| {
        let number = v.block_number()?;
        let block = v.block(|it| it.successors.as_ref().is_some_and(|listed| !listed.contains(&number)))?;
        block.probabilities.clear();
        block.successors.as_mut().map(|listed| listed.push(number))
    }),
    ("a successor dropped", |v| {
        let draw = v.choices.below(1 << 16);
        let block = v.block(|it| it.successors.as_ref().is_some_and(|listed| !listed.is_empty()))?;
        block.probabilities.clear();
        block.successors.as_mut().map(|listed| _ = listed.remove(draw % listed.len()))
    }),
    ("branch probabilities changed", |v| v.block(|it| it.probabilities.len() > 1).map(|it| it.probabilities.reverse())),
    ("landing-pad added", |v| v.block(|it| !it.is_landing_pad).map(|it| it.is_landing_pad = true)),
    ("landing-pad dropped", |v| v.block(|it| it.is_landing_pad).map(|it| it.is_landing_pad = false)),
    ("a block aligned", |v| add_attribute(v, "align 16")),
    ("a block's address taken", |v| add_attribute(v, "machine-block-address-taken")),
    ("inlineasm-br-indirect-target added", |v| add_attribute(v, "inlineasm-br-indirect-target")),
    ("ehfunclet-entry added", |v| add_attribute(v, "ehfunclet-entry")),
    ("call-frame-size added", |v| add_attribute(v, "call-frame-size 16")),
    ("a block's alignment or IR block dropped", |v| {
        v.block(|it| is_only_placed(it) == Some(true)).map(|it| it.attributes = None)
    }),
    ("a block attribute dropped", |v| v.block(|it| is_only_placed(it) == Some(false)).map(|it| it.attributes = None)),
    ("a block's name dropped", |v| v.block(|it| it.name.is_some()).map(|it| it.name = None)),
    ("two blocks exchanged", |v| {
        let second = v.one_of(2..v.function.blocks.len())?;
        v.function.blocks.swap(second - 1, second);
        Some(())
    }),
];

fn add_attribute(v: &mut Victim, attribute: &str) -> Option<()> {
    v.block(|it| it.attributes.is_none()).map(|it| it.attributes = Some(attribute.into()))
}

/// A block, and a position among its live-ins.
fn live_in<'b>(v: &'b mut Victim) -> Option<(&'b mut Block, usize)> {
    let draw = v.choices.below(1 << 16);
    let block = v.block(|it| !it.live_ins.is_empty())?;
    let index = draw % block.live_ins.len();
    Some((block, index))
}

/// Whether its attributes say nothing of how it is entered. `None` if it has none.
fn is_only_placed(block: &Block) -> Option<bool> {
    block.attributes.map(|text| text.split(", ").all(|it| it.starts_with("align ") || it.starts_with("%ir-block.")))
}
