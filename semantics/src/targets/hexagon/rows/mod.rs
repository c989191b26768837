//! The instructions, by family. A behaviour gets its sources in the order in which its syntax names them.

mod arithmetic;
mod bits;
mod compare;
mod control;
mod float;
mod frame;
mod memory;
mod moves;
mod multiply;
mod shift;
mod system;
mod vector;

use passproof_smt::Term;

use super::definition::Definition;
use super::registers::named;
use crate::{Machine, Row};

type Unary = fn(Term) -> Term;
type Binary = fn(Term, Term) -> Term;
/// To a width.
type Extension = fn(Term, u32) -> Term;

/// What an accumulating instruction does to `Rx`: its suffix in opcodes, its sign in the syntax, and its meaning.
type Accumulation = (&'static str, &'static str, Binary);

const ADD_TO: Accumulation = ("acc", "+=", |x, y| x + y);
const SUBTRACT_FROM: Accumulation = ("nac", "-=", |x, y| x - y);
const AND_INTO: Accumulation = ("and", "&=", |x, y| x & y);
const OR_INTO: Accumulation = ("or", "|=", |x, y| x | y);
const XOR_INTO: Accumulation = ("xor", "^=", |x, y| x ^ y);

pub(super) fn all() -> impl Iterator<Item = Row> {
    let families = [
        moves::rows(),
        arithmetic::rows(),
        compare::rows(),
        shift::rows(),
        bits::rows(),
        multiply::rows(),
        vector::rows(),
        float::rows(),
        memory::rows(),
        frame::rows(),
        control::rows(),
        system::rows(),
    ];
    families.into_iter().flatten().map(Definition::into_row)
}

/// Clamps a signed value to `bits` signed bits.
fn saturate(m: &mut Machine, value: Term, bits: u32) -> Term {
    let limit = Term::constant(1 << (bits - 1), value.width());
    clamp(m, value, -limit, limit - 1).truncate(bits)
}

/// Clamps a signed value to `bits` unsigned bits.
fn saturate_unsigned(m: &mut Machine, value: Term, bits: u32) -> Term {
    clamp(m, value, Term::zero(value.width()), Term::ones(bits).zext(value.width())).truncate(bits)
}

/// The overflow bit is sticky, so that several instructions of a packet can set it.
fn clamp(m: &mut Machine, value: Term, low: Term, high: Term) -> Term {
    let overflow = named("usr_ovf");
    let is_set = m.read_new(&overflow) | value.slt(low) | value.sgt(high);
    m.write(&overflow, is_set);
    value.smax(low).smin(high)
}

/// A mask of the `count` low bits.
fn low_bits(count: Term, width: u32) -> Term {
    !(Term::ones(width) << count.resize(width))
}
