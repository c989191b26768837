//! Functions for `aarch64-ldst-opt`: groups of accesses that nearly or wholly fit together, interleaved.

use std::collections::VecDeque;

use passproof_mir::{Flag, Instruction, Operand, Register};
use passproof_semantics::Range;
use passproof_semantics::targets::aarch64::registers::{GPR64, STACK_POINTER, View, ZERO};
use passproof_semantics::targets::aarch64::{Addressing, Element, Operation, Transfer};

use super::accesses::{self, Access, single};
use super::code::{Code, Idiom, emit, instance, pick_row, push, row, used};
use super::{allocated, compute};
use crate::Builder;

enum Step {
    Access(Access),
    /// Adds a constant to a base.
    Update(Operand, i64),
    /// Writes or reads one register.
    Define(View, u32),
    Use(View, u32),
    /// Loads from a constant offset that is too large for an immediate.
    FarLoad(Operand),
    Other(Idiom),
}

type Group = fn(&mut Code, &mut Builder) -> Vec<Step>;

const GROUPS: [(u32, Group); 6] = [
    (36, adjacent),
    (9, zero_stores),
    (12, reload),
    (22, updated),
    (4, |code, b| vec![Step::FarLoad(b.pick(&code.bases))]),
    (17, bystanders),
];

const BYSTANDERS: [(u32, Idiom); 7] = [
    (45, compute::integer),
    (10, compute::vector),
    (35, accesses::stray),
    (4, accesses::structure),
    (2, accesses::barrier),
    (2, accesses::synchronising),
    (4, allocated::call),
];

pub(super) fn function(b: &mut Builder) {
    b.function.tracks_liveness = b.chance(92);
    allocated::function(b, &[(1, interleaved)], 25);
}

fn interleaved(code: &mut Code, b: &mut Builder) {
    let count = b.weighted(&[(5, 1), (4, 2), (1, 3)]);
    let mut groups: Vec<VecDeque<Step>> = (0..count).map(|_| b.weighted(&GROUPS)(code, b).into()).collect();
    while !groups.is_empty() {
        let index = b.below(groups.len());
        match groups[index].pop_front() {
            Some(step) => _ = perform(code, b, step),
            None => _ = groups.remove(index),
        }
    }
}

fn perform(code: &mut Code, b: &mut Builder, step: Step) -> Option<()> {
    match step {
        Step::Access(Access { base, .. }) | Step::Update(base, _) | Step::FarLoad(base)
            if !code.bases.contains(&base) =>
        {
            None
        }
        Step::Access(access) => code.access(b, access),
        Step::Update(base, amount) => update(b, base, amount),
        Step::Define(view, number) => {
            let opcodes = if view.is_general() {
                "ADD?ri ORR?rs MOVZ?i MOVK?i EOR?rs UBFM?ri"
            } else {
                "FMOV?r FMOV?i MOVIv2d_ns ORRv16i8"
            };
            let row = pick_row(b, opcodes, view)?;
            let (target, fields) = (view.register(number), ["Rd", "src"]);
            let given = [(fields[0], target.defined().into()), (fields[1], used(target))];
            b.pool.contains(&view.name(number).as_str().into()).then(|| emit(b, row, &given).map(drop))?
        }
        Step::Use(view, number) => {
            let opcodes = if view.is_general() { "ADD?rs EOR?rs MADD?rrr" } else { "FNEG?r ADDv4i32" };
            compute::link(b, opcodes, view, Some(view.register(number))).map(drop)
        }
        Step::FarLoad(base) => far_load(code, b, base),
        Step::Other(idiom) => {
            idiom(code, b);
            Some(())
        }
    }
}

fn bystanders(_: &mut Code, b: &mut Builder) -> Vec<Step> {
    (0..b.between(1, 3)).map(|_| Step::Other(b.weighted(&BYSTANDERS))).collect()
}

fn number_of(register: Register) -> Option<u32> {
    View::of(register).map(|(_, number)| number)
}

fn pool_register(b: &mut Builder, view: View) -> Option<u32> {
    number_of(b.result(view.class())?)
}

/// Now and then the base itself, or the zero register.
fn unusual_data(b: &mut Builder, transfer: Transfer, base: Operand) -> Option<u32> {
    let percent_of_zero = if transfer.operation == Operation::Load { 1 } else { 8 };
    match b.between(0, 99) {
        _ if !transfer.element.view.is_general() => None,
        0..6 => number_of(base.register()?.register).filter(|&number| number != STACK_POINTER),
        roll => (roll < 6 + percent_of_zero).then_some(ZERO),
    }
}

/// In the scaled or the unscaled form, whichever can encode the offset.
fn at(
    b: &mut Builder,
    operation: Operation,
    element: Element,
    base: Operand,
    offset: i64,
    percent_unscaled: u32,
) -> Access {
    let can_scale = offset >= 0 && offset % i64::from(element.bytes) == 0;
    let is_unscaled = !can_scale || (offset < 256 && b.chance(percent_unscaled));
    let transfer = single(operation, element, if is_unscaled { Addressing::Unscaled } else { Addressing::Scaled });
    Access { transfer, base, offset, data: unusual_data(b, transfer, base) }
}

/// Near zero, or near where some form of offset runs out.
fn start(b: &mut Builder, bytes: i64) -> i64 {
    let edge = b.weighted(&[(14, 0), (2, 63 * bytes), (1, -64 * bytes), (1, 256), (1, -256), (1, 4094 * bytes)]);
    let misalignment = if b.chance(8) { b.between(0, bytes - 1) } else { 0 };
    (edge + b.between(-3, if edge == 0 { 10 } else { 1 }) * bytes + misalignment).max(-256)
}

fn run(code: &Code, b: &mut Builder, operation: Operation, element: Element) -> Vec<Access> {
    let (base, bytes) = (b.pick(&code.bases), i64::from(element.bytes));
    let (first, percent_unscaled) = (start(b, bytes), b.pick(&[0, 0, 40, 100]));
    let offsets = (0..b.pick(&[2, 2, 2, 3, 4])).map(|index| first + index * bytes);
    let mut run: Vec<Access> =
        offsets.map(|offset| at(b, operation, element, base, offset, percent_unscaled)).collect();
    if b.chance(45) {
        b.shuffle(&mut run);
    }
    run
}

/// Neighbouring accesses of one size.
fn adjacent(code: &mut Code, b: &mut Builder) -> Vec<Step> {
    let element = accesses::element(b);
    let operation = if element.is_signed || b.chance(50) { Operation::Load } else { Operation::Store };
    let mut run = run(code, b, operation, element);
    if b.chance(16) {
        let (base, indexed) = (run[0].base, run[0].transfer.with_addressing(Addressing::PreIndex));
        let following = (1..run.len() as i64).map(|index| index * i64::from(element.bytes));
        let first = Access { transfer: indexed, offset: code.offset(b, base, indexed), ..run[0] };
        run =
            std::iter::once(first).chain(following.map(|offset| at(b, operation, element, base, offset, 25))).collect();
    }
    if operation == Operation::Load && element.bytes == 4 && element.view.is_general() && b.chance(30) {
        let words: Vec<Element> =
            Element::ALL.into_iter().filter(|other| other.bytes == 4 && other.view.is_general()).collect();
        run.iter_mut().for_each(|access| access.transfer.element = b.pick(&words));
    }
    if b.chance(18) { through_one_register(b, run) } else { run.into_iter().map(Step::Access).collect() }
}

/// These pair only after renaming.
fn through_one_register(b: &mut Builder, run: Vec<Access>) -> Vec<Step> {
    let Some(number) = pool_register(b, run[0].transfer.element.view) else { return Vec::new() };
    let steps = run.into_iter().flat_map(|access| {
        let (view, step) = (access.transfer.element.view, Step::Access(Access { data: Some(number), ..access }));
        match access.transfer.operation {
            Operation::Load => [step, Step::Use(view, number)],
            _ => [Step::Define(if b.chance(15) { view.widest() } else { view }, number), step],
        }
    });
    steps.collect()
}

fn general_element(b: &mut Builder, up_to_bytes: u32) -> Element {
    Element::ALL[b.between(0, up_to_bytes.ilog2().into()) as usize]
}

fn zero_stores(code: &mut Code, b: &mut Builder) -> Vec<Step> {
    let element = general_element(b, 4);
    let run = run(code, b, Operation::Store, element).into_iter();
    run.map(|access| Step::Access(Access { data: b.chance(94).then_some(ZERO), ..access })).collect()
}

/// A store, and loads from within it or just across its edge.
fn reload(code: &mut Code, b: &mut Builder) -> Vec<Step> {
    let (base, stored, percent_unscaled) = (b.pick(&code.bases), general_element(b, 8), b.pick(&[0, 0, 100, 50]));
    let first = start(b, stored.bytes.into());
    let mut steps = vec![Step::Access(at(b, Operation::Store, stored, base, first, percent_unscaled))];
    for _ in 0..b.between(1, 2) {
        let loaded = if b.chance(10) { accesses::element(b) } else { general_element(b, stored.bytes) };
        let (size, room) = (i64::from(loaded.bytes), i64::from(stored.bytes.saturating_sub(loaded.bytes)));
        let offset = if b.chance(20) { b.between(-1, room + 1) } else { b.between(0, room / size) * size };
        steps.push(Step::Access(at(b, Operation::Load, loaded, base, first + offset, percent_unscaled)));
    }
    steps
}

/// An access, with a change of its base before or after it.
fn updated(code: &mut Code, b: &mut Builder) -> Vec<Step> {
    let addressing = if b.chance(15) { Addressing::Unscaled } else { Addressing::Scaled };
    let (base, transfer) = (b.pick(&code.bases), accesses::transfer(b, addressing));
    let indexed = transfer.with_addressing(Addressing::PreIndex);
    let amount =
        code.offset(b, base, indexed) + if b.chance(10) { code.step(base, indexed) * b.between(-2, 2) } else { 0 };
    let offset = b.weighted(&[(6, 0), (3, amount), (1, transfer.unit())]);
    let access =
        Access { transfer, base, offset: offset - offset % transfer.unit(), data: unusual_data(b, transfer, base) };
    let mut steps = vec![Step::Access(access), Step::Update(base, amount)];
    if b.chance(40) {
        steps.reverse();
    }
    // With no access left beside it, the update may be found from an earlier block.
    steps.truncate(if b.chance(12) { 1 } else { 2 });
    steps
}

fn update(b: &mut Builder, base: Operand, amount: i64) -> Option<()> {
    let (register, shift) = (base.register()?.register, if b.chance(3) { 12 } else { 0 });
    let operands = [register.defined().into(), base, amount.abs().into(), shift.into()];
    let mut instruction = Instruction::new(if amount < 0 { "SUBXri" } else { "ADDXri" }, operands);
    let sets_up_frame = number_of(register) == Some(STACK_POINTER) && amount < 0 && b.chance(50);
    instruction.flags.set(Flag::FrameSetup, sets_up_frame);
    push(b, instruction).then_some(())?;
    if sets_up_frame {
        let directive = Operand::Other(format!("def_cfa_offset {}", -amount).as_str().into());
        b.push(Instruction::new("CFI_INSTRUCTION", [directive]));
    }
    Some(())
}

/// The two halves of the offset are in their usual order but for rare cases.
fn far_load(code: &mut Code, b: &mut Builder, base: Operand) -> Option<()> {
    let (index, element) = (number_of(b.result(GPR64)?)?, accesses::element(b));
    let transfer = single(Operation::Load, element, Addressing::RegisterX);
    let memory = code.memory_operand(b, transfer, 0)?;
    let low = b.immediate(Range::unsigned(16)) & if b.chance(85) { -i64::from(element.bytes) } else { -1 };
    let (narrow, wide) = (View::W.register(index), View::X.register(index));
    let shifts = b.weighted(&[(97, [0, 16]), (2, [16, 0]), (1, [0, 0])]);
    let high = b.immediate(Range::between(0, 260));
    let given = [("Rn", base), ("Rm", used(wide)), ("scaled", i64::from(b.chance(10)).into())];
    let mut load = instance(b, transfer.row()?, &given)?;
    load.memory.extend(memory);
    b.push(row(b, "MOVZWi", View::W)?.instruction([narrow.defined().into(), low.into(), shifts[0].into()]));
    let keep = [narrow.defined().into(), used(narrow), high.into(), shifts[1].into(), wide.defined().implicit().into()];
    b.push(Instruction::new("MOVKWi", keep));
    code.push_access(b, load)
}
