//! What instructions mean while they are being selected.

use passproof_mir::{Flag, Operand, Pointer, SymbolKind};
use passproof_smt::{Float, FunctionKind, Symbol, Term, pieces_of};

use super::Machine;
use super::claims::FAST_MATH;
use crate::generic::constants;
use crate::generic::values::width_of;
use crate::{Access, Bits, Unmodelled, pool};

/// Generic opcodes with no row that only compute.
const PURE: &str = "G_INTRINSIC G_ADDRSPACE_CAST G_LROUND G_LLROUND G_INTRINSIC_LRINT G_INTRINSIC_LLRINT G_FFREXP \
    G_FSINCOS G_SMULFIX G_UMULFIX G_SMULFIXSAT G_UMULFIXSAT G_VECREDUCE_FADD G_VECREDUCE_FMUL G_VECREDUCE_FMAX \
    G_VECREDUCE_FMIN G_VECREDUCE_FMAXIMUM G_VECREDUCE_FMINIMUM G_VECREDUCE_SEQ_FADD G_VECREDUCE_SEQ_FMUL";

impl Machine<'_> {
    /// Prepares the current instruction. Returns whether it has run it too.
    pub(super) fn step_in_selection(&mut self) -> bool {
        let op = self.op();
        let is_copy = op.opcode() == "COPY";
        self.give_each_use_its_bits();
        if is_copy && self.target().architecture.generic().is_some_and(|generic| generic.copy_condition(self)) {
            return true;
        }
        let keeps_lanes = match op.row {
            Some(_) if is_copy => op.has_slot_for_each_lane(0) && op.type_of(0) == op.type_of(1),
            Some(_) => op.instruction.is_generic(),
            None => false,
        };
        if !keeps_lanes {
            self.give_vectors_as_bits();
        }
        let is_pure = op.row.is_none() && PURE.split_ascii_whitespace().any(|opcode| opcode == op.opcode());
        if is_pure {
            self.uninterpreted(Unmodelled::Pure);
        }
        is_pure
    }

    /// An instruction that knows nothing of lanes would spread the poison of one to all.
    fn give_vectors_as_bits(&mut self) {
        let op = self.op();
        // A proof must hold whether or not a generic opcode with no model does so.
        let may_spread = Term::bit(op.instruction.is_generic() && self.proves_generic_code())
            & Term::variable(Symbol::new("poison spreads", 0), 1);
        for (position, _) in op.read().filter(|&(position, _)| op.type_of(position).is_some_and(|it| it.is_vector())) {
            let (mut lanes, mut start) = (self.get_bits(position), 0);
            for lane in &mut lanes {
                *lane = lane.poison_as_undefined(start).poisoned_if(lane.poison() & may_spread);
                start += lane.width();
            }
            self.given_operands.retain(|(given, _)| *given != position);
            self.given_operands.push((position, lanes));
        }
    }

    /// The behaviour is undefined if this instruction runs and `condition` holds.
    pub fn undefined_behaviour_if(&mut self, condition: Term) {
        let condition = self.happens() & condition;
        if !condition.is_false() {
            self.world.undefined_behaviour(condition.without_poison());
        }
    }

    /// The behaviour is undefined if the address is poison. The prover checks the addresses of *after* on its own.
    pub(crate) fn promise_clean(&mut self, address: Term) {
        if !self.world.is_proof() {
            self.promise(!address.poison());
        }
    }

    /// No object lies across the end of the address space, so the offsets of its parts may be `nuw`.
    pub(crate) fn promise_no_wrap(&mut self, address: Term, bytes: u32) {
        if !self.world.is_proof() && bytes > 1 {
            self.promise(!address.without_poison().carry(i64::from(bytes) - 1));
        }
    }

    /// `result`, as the instruction's fast-math flags leave it.
    pub(crate) fn under_fast_math(&self, operands: &[Float], result: Float) -> Term {
        self.with_fast_math_flags(&[operands, &[result]].concat(), result.0)
    }

    /// `nnan` and `ninf` make it poison for such `values`. Each other flag lets it differ in an unknown way.
    pub(crate) fn with_fast_math_flags(&self, values: &[Float], result: Term) -> Term {
        let any = |is_such: fn(Float) -> Term| Term::any(values.iter().copied().map(is_such));
        let apply = |result: Term, (flag, word): (Flag, &str)| {
            let is_set = !self.poison_if(flag, Term::bit(false), || Term::bit(true)).poison().is_false();
            let other = || {
                // Two generic instructions may use a flag in two ways. Selection gives the result another register.
                let own = self.op().register(0).filter(|_| self.program.stays_generic());
                let name = own.map_or(format!("the flag {word}"), |register| {
                    format!("the flag {word} of {register}, lane {}", self.generic_lane)
                });
                let mut inputs: Vec<Term> =
                    values.iter().map(|value| value.0.without_poison()).chain([result]).collect();
                inputs.sort_unstable_by_key(|input| (input.width(), *input));
                let shape = inputs.iter().fold(0, |shape, input| shape << 8 | u64::from(input.width()));
                Term::apply(FunctionKind::Unknown, Symbol::new(name.as_str(), shape), &inputs, result.width())
            };
            match flag {
                _ if !is_set => result,
                Flag::NoNans => result.poisoned_if(any(Float::is_nan).without_poison()),
                Flag::NoInfinities => result.poisoned_if(any(Float::is_infinite).without_poison()),
                _ if self.program.latitude.rounds_exactly => result,
                Flag::NoSignedZeros => any(Float::is_zero).select(other(), result),
                _ => other(),
            }
        };
        FAST_MATH.into_iter().fold(result, apply)
    }

    /// What a load from the constant pool gives, where selection has put the constant there.
    pub(super) fn pooled_constant(&self, access: &Access) -> Option<Term> {
        let (function, instruction) = (self.program.function, self.op().instruction);
        let names_pool = |operand: &Operand| matches!(operand, Operand::Symbol(it) if matches!(it.kind, SymbolKind::ConstantPool(_)));
        let is_pooled = instruction.operands.iter().any(names_pool)
            || instruction.memory.iter().any(|operand| matches!(operand.pointer, Pointer::Table(_)));
        if !is_pooled || self.target().features.big_endian {
            return None;
        }
        let (text, offset) = function.constants.iter().find_map(|(id, text)| {
            let start = pool::address(function, *id, access.address.width())?;
            Some((text, u32::try_from((access.address - start).as_constant()?).ok()?.checked_mul(8)?))
        })?;
        let elements = match text.strip_prefix("ptr @").filter(|name| !name.contains([' ', '"'])) {
            Some(global) => Some(Bits::from_slice(&[self.target().address_of_global(global)])),
            None => constants::elements(text),
        };
        Some(match elements.filter(|elements| offset.saturating_add(8 * access.bytes) <= width_of(elements)) {
            Some(elements) => Term::from_parts(&pieces_of(&elements, offset, 8 * access.bytes).collect::<Vec<_>>()),
            None => {
                let name = Symbol::new("a constant that only llc can read", 0);
                Term::apply(FunctionKind::Unknown, name, &[access.address], 8 * access.bytes)
            }
        })
    }
}
