//! Moves constants out of 64-bit address arithmetic and into the offsets of FLAT and GLOBAL instructions.
//!
//! The first address that is built on a base becomes the anchor of the later ones.

use passproof_mir::{Function, Instruction, Operand, Register};
use passproof_semantics::targets::amdgpu::{Direction, Transfer, Unit};
use passproof_semantics::{Op, Trait, number_of};
use passproof_smt::Term;
use rustc_hash::FxHashMap;

use super::access::plain;
use super::{Rewriter, faults, rules};

/// By the register that holds each.
pub(super) type Constants = FxHashMap<Operand, Term>;

/// A 32-bit addition of a constant.
#[derive(Clone, Copy)]
struct Addition {
    base: Operand,
    constant: Term,
    carry_in: Option<Operand>,
    carry_out: Operand,
}

/// A base, as its two halves, and the constant that was added to it.
type Sum = ([Operand; 2], Term);

/// What has been computed since `exec` last changed, and so holds in every lane that is active now.
#[derive(Default)]
struct Known {
    additions: FxHashMap<Operand, Addition>,
    sums: FxHashMap<Operand, Sum>,
    anchors: FxHashMap<AnchorKey, Vec<(Operand, Term)>>,
}

/// The base, and whether it is for FLAT, which chooses the aperture by its anchor.
type AnchorKey = ([Operand; 2], bool);

pub(super) fn constants(function: &Function) -> Constants {
    let moves = function.instructions().filter(|instruction| instruction.opcode == "S_MOV_B32");
    moves.filter_map(|each| Some((virtual_value(each.operands.first()?)?, number_of(each.operands.get(1)?)?))).collect()
}

fn virtual_value(operand: &Operand) -> Option<Operand> {
    matches!(operand.register()?.register, Register::Virtual(_)).then(|| plain(*operand))
}

/// Returns whether anything changed.
pub(super) fn run(block: &mut [Instruction], constants: &Constants, rewriter: &Rewriter) -> bool {
    let exec = rewriter.context.target.register("exec").unwrap_or_default();
    let (mut known, mut is_changed) = (Known::default(), false);
    for instruction in block {
        let op = Op::decode(instruction, rewriter.classes, rewriter.context.target).ok();
        let keeps_exec = |op: &Op| !op.is(Trait::Call) && !op.defs().any(|(_, storage)| storage.overlaps(&exec));
        let Some(op) = op.filter(keeps_exec) else {
            known = Known::default();
            continue;
        };
        known.note_addition(&op, constants);
        known.note_sum(&op, rewriter);
        for (position, operand) in known.promote(&op, rewriter).into_iter().flatten() {
            instruction.operands[position] = operand;
            is_changed = true;
        }
    }
    is_changed
}

impl Known {
    fn note_addition(&mut self, op: &Op, constants: &Constants) -> Option<()> {
        if !["V_ADD_CO_U32_e64", "V_ADDC_U32_e64"].contains(&op.opcode()) || op.immediate("clamp")? != 0 {
            return None;
        }
        let constant = |operand: &Operand| number_of(operand).or_else(|| constants.get(&plain(*operand)).copied());
        let (first, second) = (op.operand("src0")?, op.operand("src1")?);
        let (base, constant) = constant(second).map(|c| (first, c)).or_else(|| Some((second, constant(first)?)))?;
        let addition = Addition {
            base: virtual_value(base)?,
            constant: constant.truncate(32),
            carry_in: op.operand("mask").copied().map(plain),
            carry_out: virtual_value(op.operand("sdst")?)?,
        };
        self.additions.insert(virtual_value(op.operand("vdst")?)?, addition);
        Some(())
    }

    fn note_sum(&mut self, op: &Op, rewriter: &Rewriter) -> Option<()> {
        let ("REG_SEQUENCE", [result, parts @ ..]) = (op.opcode(), &op.instruction.operands[..]) else { return None };
        if parts.len() != 4 {
            return None;
        }
        let half = |index: &str| {
            let mut pairs = parts.chunks_exact(2);
            self.additions.get(&plain(pairs.find(|pair| pair[1] == Operand::SubregisterIndex(index.into()))?[0]))
        };
        let (low, high) = (half("sub0")?, half("sub1")?);
        let is_own_carry = high.carry_in == Some(low.carry_out) || rewriter.context.planted(faults::ANY_CARRY);
        let sum = ([low.base, high.base], rules::added_constant(low.constant, high.constant, rewriter.context));
        if low.carry_in.is_none() && is_own_carry {
            self.sums.insert(virtual_value(result)?, sum);
        }
        Some(())
    }

    /// The new `vaddr` and `offset`, with their positions. A load into LDS adds its offset to both its addresses.
    fn promote(&mut self, op: &Op, rewriter: &Rewriter) -> Option<[(usize, Operand); 2]> {
        let is_eligible = |transfer: &&Transfer| {
            matches!(transfer.unit, Unit::Flat | Unit::Global) && transfer.direction != Direction::ToLds
        };
        let unit = op.fact::<Transfer>().filter(is_eligible)?.unit;
        let range = unit.offsets(rewriter.context.target);
        let (address, offset) = (plain(*op.operand("vaddr")?), rules::offset_of(op)?);
        let &(base, constant) = self.sums.get(&address)?;
        let anchors = self.anchors.entry((base, unit == Unit::Flat)).or_default();
        let reached = anchors.iter().find_map(|&(anchor, at)| {
            let (promoted, fits) = rules::promoted_offset(constant, offset, at, range);
            rewriter.context.holds(fits).then_some((anchor, promoted))
        });
        let Some((anchor, promoted)) = reached else {
            anchors.push((address, constant));
            return None;
        };
        if anchor == address {
            return None;
        }
        let positions = op.row?.position("vaddr").zip(op.row?.position("offset"))?;
        Some([(positions.0, anchor), (positions.1, rewriter.context.operand(promoted))])
    }
}
