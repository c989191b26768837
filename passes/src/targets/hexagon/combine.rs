//! Replaces two transfers to the halves of a register pair by one `combine`.

use passproof_mir::{Function, Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::targets::hexagon::Form;
use passproof_semantics::targets::hexagon::registers::word_number;
use passproof_semantics::{Op, Program, Storage, Trait};

use super::rules::{is_short, wide_constant, word};
use crate::{Context, Fault, Footprint, Reference};

const SWAPPED_HALVES: Fault = Fault::new("swapped-halves", "takes the first transfer for the low half");
const ODD_PAIR: Fault = Fault::new("odd-pair", "pairs any two neighbouring registers");
const CHAINED: Fault = Fault::new("chained-transfers", "combines although the second transfer reads the first");
const HOIST_PAST_READER: Fault = Fault::new("hoist-past-reader", "moves a transfer above a reader of the old value");
const SINK_PAST_WRITER: Fault = Fault::new("sink-past-writer", "moves a transfer below a write of its source");
const ACROSS_CALL: Fault = Fault::new("across-call", "overlooks the registers that a call clobbers");
const WRONG_EXTENDER: Fault = Fault::new("wrong-extender", "uses A2_combineii where the low half needs the extender");
const SIGNED_LOW_WORD: Fault = Fault::new("signed-low-word", "lets the low half's sign spill into a CONST64");
const LOST_OFFSET: Fault = Fault::new("lost-offset", "drops the offset of a symbol");

pub(super) const REFERENCE: Reference = Reference {
    rewrite,
    faults: &[
        SWAPPED_HALVES,
        ODD_PAIR,
        CHAINED,
        HOIST_PAST_READER,
        SINK_PAST_WRITER,
        ACROSS_CALL,
        WRONG_EXTENDER,
        SIGNED_LOW_WORD,
        LOST_OFFSET,
    ],
};

/// How far ahead to look for the other half.
const WINDOW: usize = 64;
/// A transfer this close before its store is left for the packetizer, which can store the new value at no cost.
const STORE_DISTANCE: usize = 3;

#[derive(Clone, Copy)]
struct Transfer {
    register: u32,
    source: Operand,
}

struct Entry {
    instruction: Instruction,
    footprint: Footprint,
    is_call: bool,
    /// `None` for any other instruction, and for a transfer that is kept back.
    transfer: Option<Transfer>,
}

fn rewrite(function: &mut Function, context: &Context) {
    let Ok(program) = Program::decode(function, context.target) else { return };
    let is_for_size = function.ir_attributes.is_some_and(|attributes| attributes.contains("optsize"));
    let blocks = program.blocks.iter().map(|block| {
        let ops = &program.ops[block.sites.clone()];
        let mut entries: Vec<Option<Entry>> = (0..ops.len()).map(|index| Some(entry(&ops[index..]))).collect();
        if block.bundles.iter().all(|bundle| bundle.sites().len() == 1) {
            (0..ops.len()).for_each(|first| _ = combine_from(&mut entries[first..], is_for_size, context));
        }
        entries.into_iter().flatten().map(|entry| entry.instruction).collect()
    });
    let blocks: Vec<Vec<Instruction>> = blocks.collect();
    function.blocks.iter_mut().zip(blocks).for_each(|(block, instructions)| block.instructions = instructions);
}

/// For the first of `ops`.
fn entry(ops: &[Op]) -> Entry {
    let op = &ops[0];
    let is_stored = |later: &Op| {
        let can_forward = later.fact::<Form>().is_some_and(|form| form.with_new_value.is_some());
        can_forward && later.register("Rt") == op.register(0)
    };
    let mut transfer = transfer(op);
    if transfer.is_some() && ops.iter().skip(1).take(STORE_DISTANCE).any(is_stored) {
        transfer = None;
    }
    Entry { instruction: op.instruction.clone(), footprint: Footprint::of(op), is_call: op.is(Trait::Call), transfer }
}

fn transfer(op: &Op) -> Option<Transfer> {
    let is_plain = op.row.is_some() && op.defs().count() == 1 && op.instruction.target_flags.is_empty();
    let (Register::Physical(name), &source) = (op.register(0)?, op.operand(1)?) else { return None };
    // A relocation other than the plain address may not exist for `combine`.
    let is_relocated = matches!(source, Operand::Symbol(symbol) if symbol.target_flags.is_some());
    let is_transfer = matches!(op.opcode(), "A2_tfr" | "A2_tfrsi") && is_plain && !is_relocated;
    is_transfer.then_some(Transfer { register: word_number(&name)?, source })
}

/// Combines the first entry with a later one, if it can.
fn combine_from(entries: &mut [Option<Entry>], is_for_size: bool, context: &Context) -> Option<()> {
    let first = entries[0].as_ref()?;
    let one = first.transfer?;
    let is_partner = |other: Transfer| match context.planted(ODD_PAIR) {
        true => other.register.abs_diff(one.register) == 1,
        false => other.register == one.register ^ 1,
    };
    let partner = |entry: &Option<Entry>| entry.as_ref()?.transfer.filter(|&other| is_partner(other));
    let (distance, other) =
        entries.iter().take(WINDOW).enumerate().find_map(|(at, entry)| Some((at, partner(entry)?)))?;
    let second = entries[distance].as_ref()?;
    if first.footprint.feeds(&second.footprint) && !context.planted(CHAINED) {
        return None;
    }
    let is_low_first = one.register < other.register || context.planted(SWAPPED_HALVES);
    let (low, high) = if is_low_first { (one, other) } else { (other, one) };
    let instruction = combined(low, high, is_for_size, context)?;
    let between = || entries[1..distance].iter().flatten();
    let position = if between().all(|entry| can_hoist(&second.footprint, entry, context)) {
        0
    } else {
        between().all(|entry| can_sink(&first.footprint, entry, context)).then_some(distance)?
    };
    let op = Op::decode(&instruction, &Default::default(), context.target).ok()?;
    let footprint = Footprint::of(&op);
    if position > 0 {
        let passed = entries[1..distance].iter_mut().flatten();
        passed.for_each(|entry| keep_alive(&mut entry.instruction, &footprint, context));
    }
    (entries[0], entries[distance]) = (None, None);
    entries[position] = Some(Entry { instruction, footprint, is_call: false, transfer: None });
    Some(())
}

fn is_wall(entry: &Entry, context: &Context) -> bool {
    entry.footprint.is_barrier && !(entry.is_call && context.planted(ACROSS_CALL))
}

fn can_hoist(transfer: &Footprint, over: &Entry, context: &Context) -> bool {
    let is_only_read = context.planted(HOIST_PAST_READER) && transfer.feeds(&over.footprint);
    !is_wall(over, context) && (is_only_read || !transfer.conflicts_in_registers(&over.footprint))
}

fn can_sink(transfer: &Footprint, under: &Entry, context: &Context) -> bool {
    let is_only_written = context.planted(SINK_PAST_WRITER) && under.footprint.feeds(transfer);
    !is_wall(under, context) && (is_only_written || !transfer.conflicts_in_registers(&under.footprint))
}

/// Clears the `killed` flags of what the sunken `combine` still reads.
fn keep_alive(instruction: &mut Instruction, combine: &Footprint, context: &Context) {
    for operand in &mut instruction.operands {
        if let Operand::Register(used) = operand
            && let Register::Physical(name) = used.register
            && context.target.register(name).is_some_and(|storage: Storage| combine.reads(&storage))
        {
            used.flags.set(RegisterFlag::Killed, false);
        }
    }
}

/// `None` if both halves would need the one extender.
fn combined(low: Transfer, high: Transfer, is_for_size: bool, context: &Context) -> Option<Instruction> {
    let pair = Register::physical(&format!("d{}", low.register.min(high.register) / 2)).defined().into();
    let [high, low] = [high, low].map(|half| moved(half.source, context));
    let short = |operand: Operand| word(&operand).filter(|&value| context.holds(is_short(value)));
    let (opcode, high, low) = match (high.register(), low.register(), short(high), short(low)) {
        (Some(_), Some(_), ..) => ("A2_combinew", high, low),
        (Some(_), None, ..) => ("A4_combineri", high, low),
        (None, Some(_), ..) => ("A4_combineir", high, low),
        (.., Some(low)) => ("A2_combineii", high, context.operand(low)),
        (.., Some(_), _) if context.planted(WRONG_EXTENDER) => ("A2_combineii", high, low),
        (.., Some(high), _) => ("A4_combineii", context.operand(high), low),
        _ if is_for_size => {
            let (high, low) = (word(&high)?, word(&low)?);
            let high = if context.planted(SIGNED_LOW_WORD) { high | low.ashr(31) } else { high };
            return Some(Instruction::new("CONST64", [pair, context.operand(wide_constant(high, low))]));
        }
        _ => return None,
    };
    Some(Instruction::new(opcode, [pair, high, low]))
}

/// A source as it reads in its new place, where it may no longer be the last use.
fn moved(mut source: Operand, context: &Context) -> Operand {
    match &mut source {
        Operand::Register(used) => used.flags.set(RegisterFlag::Killed, false),
        Operand::Symbol(symbol) if context.planted(LOST_OFFSET) => symbol.offset = 0,
        _ => {}
    }
    source
}
