//! The instruction sets, and what rows of every family have in common: a condition and the S bit.

use passproof_mir::{Name, Register, RegisterFlag};

use super::hidden;
use super::registers::{FLAGS, NOT_PC, PLAIN};
use super::transfer::{Data, Transfer};
use crate::targets::nzcv::{self, ALWAYS};
use crate::{Class, Field, FieldKind, Machine, Op, Range, Row, Target};

/// What a function is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    Arm,
    Thumb2,
    Thumb1,
}

impl InstructionSet {
    pub fn of(target: &Target) -> Self {
        match (target.has("thumb-mode"), target.has("thumb2")) {
            (false, _) => Self::Arm,
            (true, true) => Self::Thumb2,
            (true, false) => Self::Thumb1,
        }
    }
}

/// The group of encodings that an instruction belongs to. Every row of this target has it as a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Arm,
    /// 16 bits wide, in Thumb-1 and Thumb-2 alike.
    Narrow,
    Thumb2,
    /// The Thumb-2 instructions that Armv8-M Baseline has too.
    Baseline,
    Vfp,
    Neon,
    Mve,
    /// A pseudo-instruction of every instruction set.
    Any,
}

/// The 32-bit encodings that differ in little more than the prefix of LLVM's name and the registers that they take.
pub(super) const WIDE: [(Encoding, &str, Class); 2] = [(Encoding::Arm, "", NOT_PC), (Encoding::Thumb2, "t2", PLAIN)];

/// `flags` is `$noreg` where the condition always holds.
pub(super) const CONDITION: &[Field] =
    &[Field::immediate("cond", Range::between(0, ALWAYS)), Field::register("flags", FLAGS)];

/// `$cpsr` if the instruction sets the flags, and `$noreg` if not.
pub(super) const S_BIT: &[Field] = &[Field::def("S", FLAGS)];

/// Any 32-bit number, which LLVM prints with or without a sign, or a symbol.
pub(super) fn word(name: &'static str) -> Field {
    Field::immediate(name, Range::between(i32::MIN.into(), u32::MAX.into()))
}

impl Encoding {
    /// Whether the row exists on `target`, leaving out the narrow forms that Thumb-2 code only gets from a late pass.
    pub fn is_selected(row: &Row, target: &Target) -> bool {
        let is_late = row.get() == Some(&Self::Narrow) && InstructionSet::of(target) == InstructionSet::Thumb2;
        !is_late && row.exists_on(target)
    }

    pub(super) fn exists_on(self, target: &Target) -> bool {
        let set = InstructionSet::of(target);
        match self {
            Self::Arm => set == InstructionSet::Arm,
            Self::Narrow => set != InstructionSet::Arm,
            Self::Thumb2 => set == InstructionSet::Thumb2,
            Self::Baseline => set != InstructionSet::Arm && target.has("v8m"),
            Self::Vfp => set != InstructionSet::Thumb1 && target.has("fpregs"),
            Self::Neon => set != InstructionSet::Thumb1 && target.has("neon"),
            Self::Mve => target.has("mve"),
            Self::Any => true,
        }
    }

    /// A row that does nothing unless its [`CONDITION`], if it has one, holds.
    pub(super) fn row(
        self,
        opcode: impl Into<Name>,
        fields: &[&[Field]],
        meaning: impl Fn(&mut Machine) + Send + Sync + 'static,
    ) -> Row {
        let fields = fields.concat();
        let condition = fields.iter().position(|field| field.name == "cond");
        let has_result = fields.first().is_some_and(|field| matches!(field.kind, FieldKind::Def(_)));
        let has_implied_s_bit = self == Self::Narrow && fields.iter().any(|field| field.name == "S");
        let pc = Register::physical("pc");
        let conditional = move |m: &mut Machine| {
            if has_result && m.op().register(0) == Some(pc) {
                m.unsupported("pc as its destination");
            }
            // Its value depends on where the instruction lies.
            if m.op().instruction.uses().any(|used| used.register == pc) {
                m.unsupported("pc as a source");
            }
            if let Some(position) = condition {
                let code = m.immediate(position);
                let holds = nzcv::condition(m, code);
                m.only_if(holds);
            }
            meaning(m);
            // A narrow instruction sets the flags exactly when it is outside an IT block, whatever MIR says.
            if has_implied_s_bit && m.op().has("S") != (m.op().immediate("cond") == Some(ALWAYS)) {
                hidden::cloud_flags(m);
            }
        };
        let is_wide = |field: &Field| {
            matches!(field.kind, FieldKind::Def(it) | FieldKind::Use(it) if it.bits > 32) || field.name == "registers"
        };
        let may_be_high = self == Self::Vfp && fields.iter().any(is_wide);
        let mut row = Row::new(opcode, fields, conditional).only(move |target| self.exists_on(target)).fact(self);
        if condition.is_some() {
            row = row.rule("unconditional", |op, target| {
                // A condition in Thumb-1 is left to `blind_spots`.
                op.immediate("cond") == Some(ALWAYS)
                    || InstructionSet::of(target) == InstructionSet::Thumb1
                    || op.row.is_some_and(|row| is_predicable(row, target))
            });
        }
        if may_be_high {
            row.rule("double-registers", |op, target| target.has("d32") || !names_high_double(op))
        } else {
            row
        }
    }
}

/// Whether a row's [`CONDITION`] may be other than "always". LLVM gives the operand to opcodes that cannot use it, too.
pub fn is_predicable(row: &Row, target: &Target) -> bool {
    let opcode = row.opcode.as_str();
    if opcode.ends_with("Bcc") {
        return true;
    }
    // It is unpredictable under a condition.
    if row.get::<Transfer>().is_some_and(|transfer| transfer.data == Data::Float(2)) {
        return false;
    }
    match InstructionSet::of(target) {
        // Of NEON, only the moves to and from core registers have a condition field.
        InstructionSet::Arm => {
            row.get() != Some(&Encoding::Neon) || ["VDUP", "VGETLN", "VSETLN"].iter().any(|it| opcode.starts_with(it))
        }
        // The pseudo-instruction becomes a call and a `BTI`, which no IT block may hold.
        InstructionSet::Thumb2 => opcode != "t2CALL_BTI",
        InstructionSet::Thumb1 => false,
    }
}

/// Whether an explicit operand reaches `d16` or beyond.
fn names_high_double(op: &Op) -> bool {
    let explicit = op.registers().filter(|(operand, _)| !operand.is(RegisterFlag::Implicit));
    let mut slots = explicit.flat_map(|(_, storage)| storage.places()).map(|place| place.slot);
    slots.any(|slot| slot.is_physical() && slot.name().strip_prefix('d').and_then(|it| it.parse().ok()) >= Some(16))
}
