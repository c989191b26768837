//! The flags that a pass has put on instructions, where their meaning may not be modelled.

use std::cell::OnceCell;

use passproof_mir::{Flag, Function, Instruction, Name, Property, Register, RegisterOperand};
use passproof_semantics::{Op, Program, Site, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tally;

const PROMISING: [Flag; 10] = [
    Flag::NoSignedWrap,
    Flag::NoUnsignedWrap,
    Flag::Exact,
    Flag::Disjoint,
    Flag::NonNegative,
    Flag::NoUnsignedSignedWrap,
    Flag::SameSign,
    Flag::InBounds,
    Flag::NoFpException,
    Flag::NoConvergent,
];

/// The word of a flag that must be inherited from *before* or be shown true.
fn word(flag: Flag) -> Option<&'static str> {
    match flag {
        Flag::NoSignedWrap => Some("nsw"),
        Flag::NoUnsignedWrap => Some("nuw"),
        Flag::Exact => Some("exact"),
        Flag::Disjoint => Some("disjoint"),
        Flag::NonNegative => Some("nneg"),
        Flag::NoUnsignedSignedWrap => Some("nusw"),
        Flag::SameSign => Some("samesign"),
        Flag::InBounds => Some("inbounds"),
        Flag::NoFpException => Some("nofpexcept"),
        Flag::NoConvergent => Some("noconvergent"),
        // These make a result poison in an unknown way, on both sides.
        Flag::NoNans
        | Flag::NoInfinities
        | Flag::NoSignedZeros
        | Flag::AllowReciprocal
        | Flag::AllowContraction
        | Flag::ApproximateFunctions
        | Flag::AllowReassociation => None,
        // It says what is run together.
        Flag::InsideBundle => None,
        // These cannot matter: the first two steer unwind and line tables, and the last is a hint about cost.
        Flag::FrameSetup | Flag::FrameDestroy | Flag::Unpredictable => None,
    }
}

fn result(instruction: &Instruction) -> Option<Register> {
    instruction.defs().next().map(|def| def.register)
}

/// For each opcode and result, how many instructions lack the flag and how many have it.
fn census(program: &Program, flag: Flag) -> FxHashMap<(Name, Option<Register>), [usize; 2]> {
    let mut counts: FxHashMap<_, [usize; 2]> = FxHashMap::default();
    for instruction in program.function.instructions() {
        counts.entry((instruction.opcode, result(instruction))).or_default()
            [usize::from(instruction.flags.has(flag))] += 1;
    }
    counts
}

fn count_readers(program: &Program) -> FxHashMap<Register, usize> {
    tally(program.ops.iter().flat_map(Op::uses).map(|(used, _)| used.register))
}

/// Every such flag of a function. Where registers have moved, instructions cannot be paired by their results. The flags
/// then make values poison on both sides alike, so that a proof shows that *after* has none to spare.
pub(crate) fn all(program: &Program) -> FxHashMap<Site, Vec<(Flag, &'static str)>> {
    let of_op = |(site, op): (Site, &Op)| {
        let flags = PROMISING.into_iter().filter(|&flag| op.instruction.flags.has(flag));
        let flags: Vec<_> = flags.filter_map(|flag| Some((flag, word(flag)?))).collect();
        (!flags.is_empty()).then_some((site, flags))
    };
    program.ops.iter().enumerate().filter_map(of_op).collect()
}

/// A flag is inherited if the instruction had it. A new instruction may take it from one with its opcode, or one that is gone.
pub(super) fn added(before: &Program, after: &Program) -> FxHashMap<Site, Vec<(Flag, &'static str)>> {
    let mut added: FxHashMap<Site, Vec<_>> = FxHashMap::default();
    let readers = OnceCell::new();
    for (flag, word) in PROMISING.into_iter().filter_map(|flag| Some((flag, word(flag)?))) {
        let flagged = || after.function.instructions().enumerate().filter(|(_, it)| it.flags.has(flag));
        if flagged().next().is_none() {
            continue;
        }
        let (old, new) = (census(before, flag), census(after, flag));
        let lost = |(key, [without, _]): (&(Name, Option<Register>), &[usize; 2])| {
            (*without > 0 && !new.contains_key(key)).then_some(key.0)
        };
        let replaced: FxHashSet<Name> = old.iter().filter_map(lost).collect();
        for (site, instruction) in flagged() {
            let key = (instruction.opcode, result(instruction));
            let is_added = match old.get(&key) {
                Some(&[without, with]) => new[&key][1] > with && new[&key][0] < without,
                // A constant breaks no flag.
                None if after.ops[site].read().all(|(_, source)| source.places()[0].slot.is_zero()) => false,
                // It may replace instructions that raise no exception in the first place.
                None if flag == Flag::NoFpException => false,
                None => {
                    !old.iter().any(|(other, [_, with])| *with > 0 && (other.0 == key.0 || !new.contains_key(other)))
                }
            };
            // It may have taken over the readers of a twin that lacked the flag, as CSE has it do.
            let has_new_readers = |result: Register| {
                let [old, new] = readers.get_or_init(|| [before, after].map(count_readers));
                old.get(&result).is_some_and(|count| new.get(&result) > Some(count))
            };
            if is_added || (replaced.contains(&key.0) && key.1.is_some_and(has_new_readers)) {
                added.entry(site).or_default().push((flag, word));
            }
        }
    }
    added
}

/// Both sides without the flags that make a number poison. `None` if *after* has none, or has one on an opcode that does
/// not have it in *before*.
pub(crate) fn without_carried_flags(before: &Function, after: &Function) -> Option<[Function; 2]> {
    let flagged = |function: &Function| -> FxHashSet<(Name, usize)> {
        let flags = |it: &Instruction| {
            let (opcode, flags) = (it.opcode, it.flags);
            (0..OF_NUMBERS.len()).filter(move |&index| flags.has(OF_NUMBERS[index])).map(move |index| (opcode, index))
        };
        function.instructions().flat_map(flags).collect()
    };
    let carried = flagged(after);
    (!carried.is_empty() && carried.is_subset(&flagged(before))).then(|| [before, after].map(without_flags))
}

/// A register is poison as a whole, and would stay so when its low byte is written, which would excuse any byte. Only code
/// that has left SSA form writes a register twice, and there no pass reads these flags.
pub(crate) fn without_flags_beside_narrow_writes(
    before: &Function,
    after: &Function,
    target: &Target,
) -> Option<[Function; 2]> {
    let is_narrow = |def: &RegisterOperand| match (def.register.as_physical(), def.subregister) {
        (Some(name), _) => {
            target.register(name).is_some_and(|it| it.bits() < 32 && it.places().iter().any(|it| !it.is_whole()))
        }
        (_, index) => index.and_then(|it| target.architecture.subregister(&it)).is_some_and(|(_, bits)| bits < 32),
    };
    let has_flags = before.instructions().any(|it| OF_NUMBERS.iter().any(|&flag| it.flags.has(flag)));
    let has_left_ssa_form = || before.classes.is_empty() || !before.implies(Property::Ssa);
    (has_flags && has_left_ssa_form() && before.instructions().flat_map(Instruction::defs).any(is_narrow))
        .then(|| [before, after].map(without_flags))
}

const OF_NUMBERS: [Flag; 4] = [Flag::NoSignedWrap, Flag::NoUnsignedWrap, Flag::Exact, Flag::Disjoint];

fn without_flags(function: &Function) -> Function {
    let mut plain = function.clone();
    plain.instructions_mut().for_each(|it| OF_NUMBERS.iter().for_each(|&flag| it.flags.set(flag, false)));
    plain
}
