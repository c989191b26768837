//! Functions after register allocation and frame layout.

use passproof_mir::{Operand, Register};
use passproof_semantics::targets::riscv::RiscV;

use super::code::{access, body, bytes_of, compute, fence, source, stray_access};
use crate::Builder;
use crate::idioms::{Idiom, used};

const FIXED: [&str; 3] = ["x0", "x1", "x2"];

fn x(number: u32) -> Register {
    Register::physical(&format!("x{number}"))
}

/// Writes all but the return, with a few of the `general` registers, `a0` and `a1`. Returns those.
fn all_but_return(b: &mut Builder, idioms: &'static [(u32, Idiom)], general: &[u32]) -> Vec<String> {
    let mut general = general.to_vec();
    b.shuffle(&mut general);
    let bases: Vec<Register> = general.split_off(general.len() - 2).into_iter().map(x).collect();
    general.truncate(b.between(2, 6) as usize);
    let names: Vec<String> = general.into_iter().chain([10, 11]).map(|number| format!("x{number}")).collect();
    b.pool.extend(names.iter().map(|name| passproof_mir::Name::from(name)));
    b.may_have_debug_info = true;
    body(b, idioms, bases);
    names
}

fn function(b: &mut Builder, idioms: &'static [(u32, Idiom)], general: &[u32]) {
    let results = all_but_return(b, idioms, general);
    b.return_some("PseudoRET", &results);
    b.mark_assigned(&FIXED);
}

pub(super) fn for_pairing(b: &mut Builder) {
    let idioms: &[(u32, Idiom)] = &[(45, neighbours), (20, stray_access), (25, compute), (3, fence), (2, move_base)];
    function(b, idioms, &[5, 6, 7, 9, 12, 13, 14, 15, 28, 29]);
}

pub(super) fn for_moves(b: &mut Builder) {
    function(
        b,
        &[(40, argument_move), (15, argument_moves), (25, compute), (12, stray_access)],
        &[8, 9, 18, 19, 20, 23, 24, 12],
    );
}

pub(super) fn for_compression(b: &mut Builder) {
    b.function.ir_attributes = Some("minsize optsize".into());
    b.pool.extend(["f0_d", "f9_d", "f0_f", "f17_f"].map(passproof_mir::Name::from));
    function(b, &[(30, long_accesses), (25, compute), (15, stray_access)], &[5, 6, 7, 12, 13, 16, 17, 28, 29]);
}

/// The pass makes one instruction of the `CM_POP` and the return, and of a zero that is returned.
pub(super) fn for_epilogues(b: &mut Builder) {
    let (list, extra) = (b.between(4, 15), 16 * b.between(0, 3));
    let count = if list == 15 { 12 } else { list as usize - 4 };
    let saved = [1, 8, 9].into_iter().chain(18..28).take(1 + count);
    let operands = |flag: &str| -> String { saved.clone().map(|number| format!(", {flag} $x{number}")).collect() };
    let frame = format!("{list}, {extra}, implicit-def $x2, implicit $x2");
    b.line(&format!("frame-setup CM_PUSH {frame}{}", operands("implicit")));
    let idioms: &[(u32, Idiom)] = &[(30, compute), (15, stray_access), (10, constant)];
    all_but_return(b, idioms, &[5, 6, 7, 12, 13, 14, 15]);
    for _ in 0..b.between(0, 3) {
        b.pick::<Idiom>(&[constant, constant, compute])(b, &[]);
    }
    b.line(&format!("frame-destroy CM_POP {frame}{}", operands("implicit-def")));
    if b.chance(10) {
        constant(b, &[]);
    }
    b.return_some("PseudoRET", &["x10".into(), "x11".into()]);
    b.mark_assigned(&FIXED);
}

fn constant(b: &mut Builder, _: &[Register]) -> Option<()> {
    let (result, value) = (x(b.pick(&[10, 10, 10, 11])), b.pick(&[0, 0, 0, 1]));
    b.one_of("ADDI", &[("rd", result.defined().into()), ("rs1", used(x(0))), ("imm", value.into())]).map(drop)
}

fn move_base(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let base = b.pick(bases);
    b.one_of("ADDI", &[("rd", base.defined().into()), ("rs1", used(base)), ("imm", 16.into())]).map(drop)
}

/// Two accesses that may become a pair, and now and then something between them.
fn neighbours(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let (opcode, base) = (b.pick(&["LW", "SW", "LD", "SD"]), b.pick(bases));
    let bytes = i64::from(bytes_of(b, opcode)?);
    let first = if b.chance(85) { 2 * bytes * b.between(0, 2) } else { bytes * b.between(-2, 32) };
    let mut offsets = [first, first + bytes];
    b.shuffle(&mut offsets);
    access(b, opcode, base, offsets[0].into(), offsets[0])?;
    for _ in 0..b.pick(&[0, 0, 1, 1, 2, 3]) {
        b.weighted::<Idiom>(&[(10, compute), (8, stray_access), (1, fence), (1, move_base)])(b, bases);
    }
    access(b, opcode, base, offsets[1].into(), offsets[1])
}

fn argument_move(b: &mut Builder, _: &[Register]) -> Option<()> {
    let mut ends = [x(b.pick(&[10, 11])), source(b)?];
    b.shuffle(&mut ends);
    push_move(b, ends)
}

/// One for each argument register, in the same direction.
fn argument_moves(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let (first, is_saving) = (b.pick(&[10, 11]), b.chance(50));
    for argument in [x(first), x(21 - first)] {
        let other = source(b)?;
        push_move(b, if is_saving { [other, argument] } else { [argument, other] })?;
        if b.chance(30) {
            compute(b, bases);
        }
    }
    Some(())
}

fn push_move(b: &mut Builder, [to, from]: [Register; 2]) -> Option<()> {
    b.one_of("ADDI", &[("rd", to.defined().into()), ("rs1", used(from)), ("imm", 0.into())]).map(drop)
}

/// Several that have no compressed form for one reason: their base, a large offset, or the register that they store.
fn long_accesses(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let (base, start) = (b.pick(bases), b.pick(&[0, 0, 256, 1024, 1920, -2048]));
    let whole = if RiscV::of(b.target).xlen == 64 { "SD" } else { "SW" };
    let stored: Option<Operand> = [None, Some(used(x(0))), source(b).map(used)][b.below(3)];
    for _ in 0..b.between(2, 5) {
        let offset = start + 8 * b.between(0, 15);
        match stored {
            Some(value) => _ = b.one_of(whole, &[("rs2", value), ("rs1", used(base)), ("offset", offset.into())]),
            None => access(b, "LW SW LD SD FLW FSW FLD FSD", base, offset.into(), offset)?,
        }
        if b.chance(25) {
            compute(b, bases);
        }
    }
    Some(())
}
