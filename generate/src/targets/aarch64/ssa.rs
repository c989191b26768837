//! Functions in SSA form.

use passproof_mir::{Flags, Instruction, MemoryFlag, MemoryOperand, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::aarch64::Element;
use passproof_semantics::targets::aarch64::registers::{View, ZERO};

use super::accesses;
use super::code::{Code, Idiom, emit, fits, general_view, return_with, row, source, used};
use super::compute::{self, SIMPLE, chain, link};
use super::conditions::{self, selection};
use crate::{Builder, Writer};

/// Copies the arguments in. Results go to memory of their own, at the last base.
fn begin(b: &mut Builder, mix: &'static [(u32, Idiom)]) -> Code {
    let arguments =
        [("gpr32common", "w2"), ("gpr32common", "w3"), ("gpr32", "w4"), ("gpr64common", "x5"), ("gpr64", "x6")];
    let vectors = [("fpr128", "q0"), ("fpr128", "q1"), ("fpr64", "d2"), ("fpr32", "s3")];
    let mut bases: Vec<Operand> = ["x0", "x1"].into_iter().map(|name| used(b.copy_in("gpr64common", name))).collect();
    let vectors = &vectors[..if b.chance(50) { 4 } else { 0 }];
    arguments.iter().chain(vectors).for_each(|(class, name)| _ = b.copy_in(class, name));
    if b.chance(25) {
        let kind = SymbolKind::Stack(b.stack_object(1 << 16, 16));
        bases.push(Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: None }));
    }
    let mut code = Code::new(b, mix, bases);
    code.close = |code, b| store_unused(code, b, if b.function.blocks.len() == 1 { 10 } else { 45 });
    code
}

fn finish(code: &Code, b: &mut Builder) {
    store_unused(code, b, 80);
    let view = general_view(b);
    let result = source(b, view.class()).map(|value| {
        b.copy(view.register(0), used(value));
        view.register(0)
    });
    return_with(b, result);
}

fn function(b: &mut Builder, mix: &'static [(u32, Idiom)], branching: u32) {
    let mut code = begin(b, mix);
    let length = b.between(8, 20) as usize;
    b.body(&mut code, length, branching);
    finish(&code, b);
}

/// Makes computed values count, each at an offset of its own.
fn store_unused(code: &Code, b: &mut Builder, percent: u32) {
    for register in b.available.clone() {
        let mentions = |instruction: &&Instruction| instruction.registers().any(|operand| operand.register == register);
        let mentioning: Vec<&Instruction> = b.function.instructions().filter(mentions).collect();
        let is_unused = matches!(mentioning[..], [only] if only.opcode != "COPY" || only.uses().all(|used| b.class_of(used.register).is_some()));
        let moves_it =
            |element: &&Element| 8 * element.bytes == element.view.bits() && fits(b, register, element.view.class());
        if !is_unused {
            continue;
        }
        let Some(&element) = Element::ALL.iter().find(moves_it) else { continue };
        if b.chance(percent) {
            let offset = (16 * b.length() / element.bytes as usize) as i64;
            let mut store = Instruction::new(
                format!("STR{}ui", element.name).as_str(),
                [used(register), code.bases[0], offset.into()],
            );
            store.memory.push(MemoryOperand::new(MemoryFlag::Store, element.bytes.into(), code.grain as u64));
            b.push(store);
        }
    }
}

/// The scheduler runs after PHIs have been eliminated.
pub(super) fn for_scheduling(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[
        (42, compute::integer),
        (8, compute::vector),
        (36, accesses::stray),
        (6, selection),
        (4, copy),
        (2, accesses::structure),
        (1, accesses::barrier),
        (1, accesses::synchronising),
        (1, call),
    ];
    let mut code = begin(b, MIX);
    code.has_phis = false;
    let length = b.between(10, 24) as usize;
    b.body(&mut code, length, 15);
    finish(&code, b);
}

pub(super) fn for_code_motion(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[
        (36, compute::integer),
        (5, compute::vector),
        (24, repeat),
        (18, accesses::stray),
        (8, selection),
        (6, copy),
        (1, accesses::barrier),
        (1, accesses::synchronising),
        (2, call),
    ];
    function(b, MIX, 85);
}

pub(super) fn for_peepholes(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[
        (36, selection),
        (18, copy),
        (10, widening),
        (22, compute::integer),
        (5, compute::vector),
        (8, accesses::stray),
        (1, call),
    ];
    function(b, MIX, 55);
}

pub(super) fn for_combining(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[(50, combinable), (35, compute::integer), (10, accesses::stray), (5, selection)];
    function(b, MIX, 15);
}

pub(super) fn for_target_peepholes(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[
        (36, with_constant),
        (20, widening),
        (10, lane_move),
        (20, compute::integer),
        (8, accesses::stray),
        (6, selection),
    ];
    function(b, MIX, 20);
}

/// Each rung goes on to the next one or leaves for the last block.
pub(super) fn for_condition_ladders(b: &mut Builder) {
    const MIX: &[(u32, Idiom)] = &[(70, compute::integer), (20, accesses::stray), (10, selection)];
    let mut code = begin(b, MIX);
    let last = b.between(5, 9) as u32;
    let mut dominating = None;
    for block in 0..last - 1 {
        code.fill(b, 1);
        conditions::rung(&mut code, b, block + 1);
        code.jump(b, last);
        code.leave_flags(b);
        dominating.get_or_insert_with(|| b.available.clone());
        b.next_block(&[block + 1, last]);
    }
    code.fill(b, 2);
    store_unused(&code, b, 100);
    b.next_block(&[last]);
    b.available = dominating.unwrap_or_default();
    finish(&code, b);
}

fn call(_: &mut Code, b: &mut Builder) {
    let x0 = View::X.register(0);
    let Some(argument) = source(b, View::X.class()) else { return };
    b.copy(x0, used(argument));
    accesses::call_with(b, [x0]);
    b.copy_in("gpr64", "x0");
    b.clobbered.insert(&b.target.register("nzcv").unwrap_or_default());
}

/// Between classes of one size, or from the low part of a wider register.
fn copy(_: &mut Code, b: &mut Builder) {
    let (from, to, part) = b.pick(&[
        (View::W, "gpr32", None),
        (View::W, "gpr32common", None),
        (View::W, "fpr32", None),
        (View::X, "gpr64common", None),
        (View::X, "fpr64", None),
        (View::X, "gpr32", Some("sub_32")),
        (View::S, "gpr32", None),
        (View::D, "gpr64", None),
        (View::Q, "fpr64", Some("dsub")),
    ]);
    if let Some(value) = source(b, from.class()).filter(|&value| part.is_none() || b.class_of(value).is_some()) {
        let result = b.new_register(to);
        b.copy(result, part.map_or(value.used(), |part| value.used().part(part)).into());
    }
}

/// Computes an earlier value again, perhaps with its sources exchanged, another immediate or no wrap flags.
fn repeat(_: &mut Code, b: &mut Builder) {
    let is_repeatable = |instruction: &&Instruction| {
        let mut registers = instruction.registers().filter(|operand| b.class_of(operand.register).is_some());
        let defines_one = instruction.defs().filter(|def| b.class_of(def.register).is_some()).count() == 1;
        defines_one
            && !["PHI", "COPY"].contains(&instruction.opcode.as_str())
            && registers.all(|operand| operand.is_def() || b.available.contains(&operand.register))
    };
    let candidates: Vec<Instruction> = b.function.instructions().filter(is_repeatable).cloned().collect();
    let Some(mut instruction) = (!candidates.is_empty()).then(|| candidates[b.below(candidates.len())].clone()) else {
        return;
    };
    let Some(Operand::Register(def)) = instruction.operands.first_mut() else { return };
    let Some(class) = b.class_of(def.register) else { return };
    def.register = b.new_register(class);
    if instruction.opcode.ends_with("rr") && b.chance(30) {
        instruction.operands.swap(1, 2);
    }
    if b.chance(30) {
        instruction.flags = Flags::default();
    }
    b.try_push(instruction);
}

fn combinable(_: &mut Code, b: &mut Builder) {
    const SUMS: &str = "ADD?rr SUB?rr ADD?ri SUB?ri ADDS?rr SUBS?rr";
    const CHAINS: [&[&str]; 9] = [
        &["MADD?rrr", SUMS],
        &["MADD?rrr", SUMS],
        &["MADD?rrr UDIV?r", SIMPLE, "ADD?rr ADDS?rr", "SUB?rr SUBS?rr"],
        &["MADD?rrr UDIV?r", "ADD?rr", "ADD?rr", "ADD?rr"],
        &["MADD?rrr", "AND?rr", "AND?rr"],
        &["MADD?rrr", "ORR?rr", "ORR?rr"],
        &["MADD?rrr", "EOR?rr EON?rr", "EOR?rr EON?rr"],
        &["MULv4i32 MULv8i16", "ADDv4i32 SUBv4i32 ADDv8i16 SUBv8i16"],
        &["MULv2i32", "ADDv2i32 SUBv2i32", "ADDv2i32 EORv8i8"],
    ];
    let (links, view) = (b.pick(&CHAINS), general_view(b));
    chain(b, links, view, None);
}

/// A constant in a register, and its only use.
fn with_constant(_: &mut Code, b: &mut Builder) {
    let view = general_view(b);
    let constant = match view == View::X && b.chance(25) {
        true => link(b, "MOVi#imm", View::W, None).map(|narrow| widen(b, narrow, View::X)),
        false => link(b, "MOVi#imm", view, None),
    };
    chain(b, &["AND?rr ADD?rr SUB?rr ADDS?rr SUBS?rr ANDS?rr EOR?rr ORR?rr"], view, constant);
    if b.chance(40) {
        link(b, "CSEL?r CSINC?r", view, None);
    }
}

/// States that the instruction that made `narrow` cleared the rest of its register.
fn widen(b: &mut Builder, narrow: Register, to: View) -> Register {
    let wide = b.new_register(to.class().name);
    let index = Operand::SubregisterIndex(if to == View::X { "sub_32" } else { "dsub" }.into());
    b.available.retain(|&register| register != narrow);
    b.push(Instruction::new("SUBREG_TO_REG", [wide.defined().into(), 0.into(), used(narrow), index]));
    wide
}

/// Puts `narrow` in a wider register whose other bits are undefined.
fn insert(b: &mut Builder, narrow: Register, to: View) -> Register {
    let [rest, wide] = [(); 2].map(|()| b.new_register(to.class().name));
    let index = Operand::SubregisterIndex(if to == View::X { "sub_32" } else { "dsub" }.into());
    b.push(Instruction::new("IMPLICIT_DEF", [rest.defined().into()]));
    b.push(Instruction::new("INSERT_SUBREG", [wide.defined().into(), used(rest), used(narrow), index]));
    b.available.retain(|register| ![rest, wide].contains(register));
    wide
}

/// Zero and sign extension from 32 bits, as instruction selection writes them.
fn widening(_: &mut Code, b: &mut Builder) {
    let Some(narrow) = b.virtual_source(|class| class.starts_with("gpr32")) else { return };
    if b.chance(60) {
        let given = [("Rn", used(View::W.register(ZERO))), ("Rm", used(narrow)), ("shift", 0.into())];
        let moved = row(b, "ORR?rs", View::W).and_then(|row| emit(b, row, &given));
        let wide = moved.map(|moved| widen(b, moved, View::X));
        link(b, SIMPLE, View::X, wide);
    } else if let Some(row) = super::code::pick_row(b, "SBFM?ri UBFM?ri", View::X) {
        let given =
            [("Rn", used(insert(b, narrow, View::X))), ("immr", b.pick(&[0, 0, 3, 30]).into()), ("imms", 31.into())];
        emit(b, row, &given);
    }
}

/// Moves a lane by way of a general register, or clears the upper half of a vector.
fn lane_move(_: &mut Code, b: &mut Builder) {
    if b.chance(40) {
        chain(b, &["UMOVvi32 FMOVSWr", "INSvi32gpr INSvi16gpr"], View::X, None);
        return;
    }
    let low = if b.chance(70) { link(b, "ADDv2i32 FMOVXDr FNEGDr", View::X, None) } else { source(b, View::D.class()) };
    let Some(low) = low else { return };
    if b.chance(50) {
        if let Some(moved) = link(b, "FMOVDr", View::X, Some(low)) {
            widen(b, moved, View::Q);
        }
    } else if let Some(zero) = row(b, "MOVID", View::X).and_then(|row| emit(b, row, &[("imm", 0.into())])) {
        let (low, zero, result) = (insert(b, low, View::Q), insert(b, zero, View::Q), b.new_register("fpr128"));
        b.push(Instruction::new("INSvi64lane", [result.defined().into(), used(low), 1.into(), used(zero), 0.into()]));
    }
}
