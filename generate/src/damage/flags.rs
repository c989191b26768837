//! Damage to the flags of instructions and of register operands.

use passproof_mir::Flag::{self, *};
use passproof_mir::RegisterFlag::{self, Dead, Debug, EarlyClobber, Internal, Killed, Renamable, Undef};
use passproof_mir::RegisterOperand;
use passproof_semantics::Op;

use super::Kind;
use super::victim::{Victim, is_access, is_bundled, leaves};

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
    ("internal added in a bundle", |v| mark_use(v, Internal, is_bundled)),
    ("internal added outside a bundle", |v| mark_use(v, Internal, |op| !is_bundled(op))),
    ("internal dropped", |v| unmark(v, Internal, |_| true)),
    ("debug-use added", |v| mark(v, Debug, |it| !it.is_def())),
    ("a register tied to itself", |v| add_tie(v, true)),
    ("two registers tied", |v| add_tie(v, false)),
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

fn mark_use(v: &mut Victim, flag: RegisterFlag, fits: fn(&Op) -> bool) -> Option<()> {
    let place = v.register_place(|op, it| fits(op) && !it.is_def())?;
    v.register_at(place).map(|it| it.flags.set(flag, true))
}

/// Of a use to the first operand.
fn add_tie(v: &mut Victim, is_same: bool) -> Option<()> {
    let place = v.register_place(|op, it| {
        let result = op.instruction.operands[0].register().filter(|first| first.is_def());
        result.is_some_and(|result| (result.register == it.register) == is_same) && !it.is_def() && it.tied_to.is_none()
    })?;
    v.register_at(place).map(|it| it.tied_to = Some(0))
}
