//! Functions after register allocation.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::targets::aarch64::registers::{STACK_POINTER, View, ZERO};

use super::code::{Code, Idiom, emit, general_view, push, return_with, row, source, used};
use super::conditions::{Comparison, selection};
use super::{accesses, compute};
use crate::Builder;

const FIRST_CALLEE_SAVED: u32 = 19;

/// Writes a function of `mix`, several blocks long `branching` percent of the time, and many if that is always.
pub(super) fn function(b: &mut Builder, mix: &'static [(u32, Idiom)], branching: u32) {
    let (bases, data) = choose_registers(b);
    let mut code = Code::new(b, mix, bases);
    let length = b.between(14, 34) as usize;
    let shapes = if branching == 100 { 3 } else { 1 };
    (0..shapes).for_each(|_| b.body(&mut code, length / shapes, branching));
    let mut results: Vec<Register> =
        data.into_iter().filter_map(|(view, number)| widest_readable(b, view, number)).collect();
    results.extend(
        code.bases.iter().filter_map(|base| Some(base.register()?.register)).filter(|&base| is_readable(b, base)),
    );
    results.retain(|_| b.chance(85));
    return_with(b, results);
    if b.chance(80) {
        mark_renamable(b);
    }
}

/// Fills the pool, and returns the bases and the whole registers of the pool. Bases are kept out of the pool, and
/// `$x0` is in it for the result of a call.
fn choose_registers(b: &mut Builder) -> (Vec<Operand>, Vec<(View, u32)>) {
    let mut general: Vec<u32> = (1..12).chain(FIRST_CALLEE_SAVED..26).collect();
    b.shuffle(&mut general);
    let mut bases = general.split_off(general.len() - b.pick(&[1, 2, 2, 3]));
    bases.extend(b.chance(20).then_some(STACK_POINTER));
    general.truncate(b.between(4, 9) as usize);
    let (first, count) = (b.pick(&[0, 0, 5, 8, 14]), b.between(3, 6) as u32);
    let general = general.into_iter().chain([0]).map(|number| (View::X, number));
    let data: Vec<(View, u32)> = general.chain((first..first + count).map(|number| (View::Q, number))).collect();
    for &(whole, number) in &data {
        let views = View::ALL.into_iter().filter(|view| view.widest() == whole);
        b.pool.extend(views.filter_map(|view| view.register(number).as_physical()));
    }
    b.pool.push(format!("q{first}_q{}", first + 1).as_str().into());
    (bases.into_iter().map(|number| used(View::X.register(number))).collect(), data)
}

fn is_readable(b: &Builder, register: Register) -> bool {
    matches!(register, Register::Physical(name) if b.is_readable(name))
}

fn widest_readable(b: &Builder, whole: View, number: u32) -> Option<Register> {
    let views = View::ALL.into_iter().rev().filter(|view| view.widest() == whole);
    views.map(|view| view.register(number)).find(|&register| is_readable(b, register))
}

/// As the allocator marks the operands that it has assigned.
fn mark_renamable(b: &mut Builder) {
    let is_assigned = |register| match View::of(register) {
        Some((view, number)) => !view.is_general() || number < ZERO,
        None => register != Register::None,
    };
    for operand in b.function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
        if let Operand::Register(operand) = operand
            && !operand.is(RegisterFlag::Implicit)
            && is_assigned(operand.register)
        {
            operand.flags.set(RegisterFlag::Renamable, true);
        }
    }
}

/// Only where a base survives it. An argument is first copied into place, since its operands cannot be renamed.
pub(super) fn call(code: &mut Code, b: &mut Builder) {
    let survives = |base: &Operand| {
        base.register().and_then(|base| View::of(base.register)).is_some_and(|(_, number)| number >= FIRST_CALLEE_SAVED)
    };
    if b.function.blocks.len() == 1 && code.bases.iter().any(survives) {
        code.bases.retain(survives);
        let argument = b.is_readable("x0").then(|| View::X.register(0));
        accesses::call_with(b, argument);
    }
}

pub(super) fn for_scheduling(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[
        (42, compute::integer),
        (10, compute::vector),
        (32, accesses::stray),
        (6, selection),
        (5, copy),
        (3, accesses::structure),
        (1, accesses::barrier),
        (1, accesses::synchronising),
        (1, call),
    ];
    function(b, MIX, 15);
}

pub(super) fn for_copy_propagation(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[
        (34, copy),
        (10, copy_again),
        (20, compute::integer),
        (6, compute::vector),
        (20, accesses::stray),
        (2, accesses::structure),
        (6, call),
    ];
    function(b, MIX, 20);
}

pub(super) fn for_copy_elimination(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[(55, set_to_compared), (10, copy), (20, compute::integer), (15, accesses::stray)];
    function(b, MIX, 100);
}

fn copy_view(b: &mut Builder) -> View {
    b.weighted(&[(6, View::X), (5, View::W), (3, View::Q), (3, View::D), (1, View::S)])
}

/// A `COPY`, or the move that it becomes.
fn push_copy(b: &mut Builder, view: View, to: Register, from: Register) {
    let zero = used(view.register(ZERO));
    let instruction = match row(b, "ORR?rs", view) {
        Some(row) if b.chance(25) => row.instruction([to.defined().into(), zero, used(from), 0.into()]),
        _ => Instruction::new("COPY", [to.defined().into(), used(from)]),
    };
    push(b, instruction);
}

fn copy(_: &mut Code, b: &mut Builder) {
    let view = copy_view(b);
    if let Some((to, from)) = b.result(view.class()).zip(source(b, view.class())).filter(|(to, from)| to != from) {
        push_copy(b, view, to, from);
    }
}

/// Repeats or reverses a recent copy, at the same width or another.
fn copy_again(_: &mut Code, b: &mut Builder) {
    let recent = b.block().instructions.iter().rev().take(6);
    let copies = recent.filter(|instruction| ["COPY", "ORRWrs", "ORRXrs"].contains(&instruction.opcode.as_str()));
    let ends =
        |copy: &Instruction| Some((View::of(copy.defs().next()?.register)?, View::of(copy.uses().last()?.register)?));
    let copies: Vec<_> = copies.filter_map(ends).collect();
    let Some(((view, mut to), (_, mut from))) = b.try_pick(&copies) else { return };
    if b.chance(50) {
        (to, from) = (from, to);
    }
    let view = Some(copy_view(b)).filter(|other| other.widest() == view.widest()).unwrap_or(view);
    if b.pool.contains(&view.name(to).as_str().into()) && to != from {
        push_copy(b, view, view.register(to), view.register(from));
    }
}

/// Gives the register that was last compared the value that it was compared with, or one beside it.
fn set_to_compared(code: &mut Code, b: &mut Builder) {
    let Some(Comparison { register, view, constant }) = code.compared else { return };
    if b.function.blocks.len() <= 1 {
        return;
    }
    let view = if b.chance(20) { general_view(b) } else { view };
    let Some(to) =
        View::of(register).map(|(_, number)| view.name(number)).filter(|to| b.pool.contains(&to.as_str().into()))
    else {
        return;
    };
    let (to, constant) = (Register::physical(&to), constant + i64::from(b.chance(8)));
    if constant == 0 && b.chance(70) {
        push(b, Instruction::new("COPY", [to.defined().into(), used(view.register(ZERO))]));
    } else if let Some(row) = row(b, "MOVi#imm", view) {
        emit(b, row, &[("Rd", to.defined().into()), ("imm", constant.into())]);
    }
    if code.compared.is_some() && !b.chance(50) {
        code.compared = None;
    }
}
