//! Damage to the flags of instructions and of register operands.

use passproof_mir::Flag::{self, *};
use passproof_mir::RegisterFlag::{self, Dead, Debug, EarlyClobber, Internal, Killed, Renamable, Undef};
use passproof_mir::RegisterOperand;
use passproof_semantics::Op;

use super::Kind;
use super::victim::{Victim, is_access, leaves};

const POISON: &[Flag] =
    &[NoSignedWrap, NoUnsignedWrap, Exact, Disjoint, NonNegative, NoUnsignedSignedWrap, SameSign, InBounds];
const FAST_MATH: &[Flag] =
    &[NoNans, NoInfinities, NoSignedZeros, AllowReciprocal, AllowContraction, ApproximateFunctions, AllowReassociation];
const FRAME: &[Flag] = &[FrameSetup, FrameDestroy];

pub(super) const KINDS: &[Kind] = &[
    ("a poison flag added", |v| add(v, POISON, computes)),
    ("a poison flag dropped", |v| drop(v, POISON)),
    ("a fast-math flag added", |v| add(v, FAST_MATH, computes)),
    ("a fast-math flag dropped", |v| drop(v, FAST_MATH)),
    ("nofpexcept added", |v| add(v, &[NoFpException], computes)),
    ("nofpexcept dropped", |v| drop(v, &[NoFpException])),
    ("a frame flag added", |v| add(v, FRAME, |_| true)),
    ("a frame flag dropped", |v| drop(v, FRAME)),
    ("unpredictable added", |v| add(v, &[Unpredictable], |_| true)),
    ("unpredictable dropped", |v| drop(v, &[Unpredictable])),
    ("noconvergent added", |v| add(v, &[NoConvergent], |_| true)),
    ("noconvergent dropped", |v| drop(v, &[NoConvergent])),
    ("a kill flag added", |v| mark(v, Killed, |it| !it.is_def())),
    ("a kill flag dropped", |v| unmark(v, Killed, |_| true)),
    ("a dead flag added", |v| mark(v, Dead, RegisterOperand::is_def)),
    ("a dead flag dropped", |v| unmark(v, Dead, |_| true)),
    ("undef added to a use", |v| mark(v, Undef, |it| !it.is_def())),
    ("undef dropped from a use", |v| unmark(v, Undef, |it| !it.is_def())),
    ("undef added to a partial definition", |v| mark(v, Undef, |it| it.is_def() && it.subregister.is_some())),
    ("undef dropped from a partial definition", |v| unmark(v, Undef, RegisterOperand::is_def)),
    ("early-clobber added", |v| mark(v, EarlyClobber, RegisterOperand::is_def)),
    ("early-clobber dropped", |v| unmark(v, EarlyClobber, |_| true)),
    ("renamable added", |v| mark(v, Renamable, |it| it.register.as_physical().is_some())),
    ("renamable dropped", |v| unmark(v, Renamable, |_| true)),
    ("internal added", |v| mark(v, Internal, |it| !it.is_def())),
    ("internal dropped", |v| unmark(v, Internal, |_| true)),
    ("debug-use added", |v| mark(v, Debug, |it| !it.is_def())),
    ("a tie added", add_tie),
    ("a tie dropped", |v| v.register(|it| it.tied_to.is_some()).map(|it| it.tied_to = None)),
];

fn computes(op: &Op) -> bool {
    op.defs().next().is_some() && op.uses().next().is_some() && !is_access(op) && !leaves(op)
}

fn add(v: &mut Victim, flags: &[Flag], fits: fn(&Op) -> bool) -> Option<()> {
    let flag = v.choices.pick(flags);
    v.instruction(fits)?.flags.set(flag, true);
    Some(())
}

fn drop(v: &mut Victim, flags: &[Flag]) -> Option<()> {
    let site = v.site(|op| flags.iter().any(|&flag| op.instruction.flags.has(flag)))?;
    let present = v.at(site).flags;
    let &flag = v.one_of(flags.iter().filter(|&&flag| present.has(flag)))?;
    v.at(site).flags.set(flag, false);
    Some(())
}

fn mark(v: &mut Victim, flag: RegisterFlag, fits: fn(&RegisterOperand) -> bool) -> Option<()> {
    v.register(|it| fits(it) && !it.is(flag)).map(|it| it.flags.set(flag, true))
}

fn unmark(v: &mut Victim, flag: RegisterFlag, fits: fn(&RegisterOperand) -> bool) -> Option<()> {
    v.register(|it| fits(it) && it.is(flag)).map(|it| it.flags.set(flag, false))
}

/// To the first operand.
fn add_tie(v: &mut Victim) -> Option<()> {
    let has_result = |op: &Op| op.written().next().is_some_and(|(position, _)| position == 0);
    let (site, index) = v.register_place(|op, it| has_result(op) && !it.is_def() && it.tied_to.is_none())?;
    let operand = &mut v.at(site).operands[index];
    *operand = RegisterOperand { tied_to: Some(0), ..*operand.register()? }.into();
    Some(())
}
