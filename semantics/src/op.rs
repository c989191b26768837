//! A decoded instruction.

use std::ops;
use std::rc::Rc;

use passproof_mir::{
    Instruction, LowLevelType, MemoryFlag, Name, Operand, Register, RegisterFlag, RegisterOperand, VirtualRegisters,
};
use smallvec::SmallVec;

use crate::outline::explicit_operands;
use crate::resolution::{Resolved, Resolver};
use crate::{DecodeError, Row, Storage, Target, Trait};

/// An instruction's position in its function, counting through the blocks in layout order.
pub type Site = usize;

/// An operand, by its field's name or by its position.
pub trait Key: Copy + std::fmt::Display {
    fn position(self, op: &Op) -> Option<usize>;
}

impl Key for &str {
    #[inline]
    fn position(self, op: &Op) -> Option<usize> {
        op.row?.position(self)
    }
}

impl Key for usize {
    fn position(self, _: &Op) -> Option<usize> {
        Some(self)
    }
}

#[derive(Clone)]
pub struct Op<'f> {
    pub instruction: &'f Instruction,
    /// `None` for an opcode, or a layout, that is not modelled.
    pub row: Option<&'static Row>,
    /// For each operand; `None` where it is no register, or `$noreg`.
    resolved: SmallVec<[Option<Rc<Resolved>>; 8]>,
}

impl<'f> Op<'f> {
    pub fn decode(
        instruction: &'f Instruction,
        classes: &VirtualRegisters,
        target: &Target,
    ) -> Result<Self, DecodeError> {
        Self::decode_typed(instruction, [classes, &VirtualRegisters::default()], target)
    }

    /// Given the classes and the low-level types of the function's registers.
    pub(crate) fn decode_typed(
        instruction: &'f Instruction,
        declared: [&VirtualRegisters; 2],
        target: &Target,
    ) -> Result<Self, DecodeError> {
        let row = target.table.row_of(instruction, target);
        let mut op: Self = Self { instruction, row, resolved: SmallVec::new() };
        if op.is(Trait::Meta) {
            return Ok(op);
        }
        op.resolved.reserve_exact(instruction.operands.len());
        Resolver::with(target, |resolver| {
            for operand in &instruction.operands {
                op.resolved.push(match operand.register() {
                    None | Some(RegisterOperand { register: Register::None, subregister: None, .. }) => None,
                    Some(named) => Some(resolver.resolve(named.register, named.subregister, declared, target)?),
                });
            }
            Ok(())
        })?;
        Ok(op)
    }

    pub fn opcode(&self) -> &'static str {
        self.instruction.opcode.as_str()
    }

    pub fn is_assembly(&self) -> bool {
        self.opcode().starts_with("INLINEASM")
    }

    pub fn is(&self, property: Trait) -> bool {
        self.row.is_some_and(|row| row.is(property))
    }

    /// Whether a block may end with it because it never completes. On any target that may be a volatile access: one
    /// to a null pointer ahead of `unreachable`, or the load that stands for `llvm.trap` on Hexagon.
    pub fn may_trap(&self) -> bool {
        self.row.is_none() || self.instruction.memory.iter().any(|access| access.is(MemoryFlag::Volatile))
    }

    /// Whether it is a PHI with one way in, such as LLVM puts at the exit of a loop, of a whole register.
    pub(crate) fn only_renames(&self) -> bool {
        let is_whole = |input: &RegisterOperand| input.subregister.is_none() && !input.is(RegisterFlag::Undef);
        matches!(&self.instruction.operands[..], [_, Operand::Register(input), Operand::Block(_)] if is_whole(input))
            && self.instruction.is_phi()
    }

    /// Whether two fields that must share a register have different virtual ones.
    pub fn awaits_two_address_form(&self) -> bool {
        let mut tied =
            self.row.iter().flat_map(|row| &row.fields).filter_map(|field| Some([field.name, field.tied_to?]));
        tied.any(|fields| matches!(fields.map(|it| self.register(it)), [Some(Register::Virtual(a)), Some(Register::Virtual(b))] if a != b))
    }

    /// One of the row's facts.
    pub fn fact<T: std::any::Any>(&self) -> Option<&'static T> {
        self.row?.get()
    }

    pub fn operand(&self, key: impl Key) -> Option<&'f Operand> {
        self.instruction.operands.get(key.position(self)?)
    }

    /// Whether the layout has this field, and it is not `$noreg`.
    pub fn has(&self, key: impl Key) -> bool {
        self.operand(key).is_some_and(|operand| operand.register().is_none_or(|r| r.register != Register::None))
    }

    pub fn immediate(&self, key: impl Key) -> Option<i64> {
        self.operand(key)?.immediate()
    }

    pub fn register(&self, key: impl Key) -> Option<Register> {
        Some(self.operand(key)?.register()?.register)
    }

    /// The name or text of its register mask.
    pub fn mask(&self) -> Option<&'static str> {
        self.instruction.operands.iter().find_map(|operand| match operand {
            Operand::RegisterMask(mask) => Some(mask.as_str()),
            _ => None,
        })
    }

    /// `None` unless the operand is a register.
    pub fn storage(&self, key: impl Key) -> Option<&Storage> {
        Some(&self.resolved.get(key.position(self)?)?.as_ref()?.storage)
    }

    /// `None` unless the operand is a whole register with a low-level type.
    pub fn type_of(&self, key: impl Key) -> Option<LowLevelType> {
        self.resolved.get(key.position(self)?)?.as_ref()?.low_level_type
    }

    /// Whether each lane of a vector operand can be poison on its own.
    pub(crate) fn has_slot_for_each_lane(&self, position: usize) -> bool {
        let places = self.storage(position).map(Storage::places).unwrap_or_default();
        self.type_of(position).is_some_and(|own| own.is_vector() && places.iter().all(|it| it.bits() <= own.lane_bits))
    }

    /// Whether the two operands are registers that share bits.
    pub fn overlap(&self, first: impl Key, second: impl Key) -> bool {
        self.storage(first).zip(self.storage(second)).is_some_and(|(first, second)| first.overlaps(second))
    }

    /// The positions of the explicit operands from `key` on: the members of a list field.
    pub fn list(&self, key: impl Key) -> ops::Range<usize> {
        let end = explicit_operands(self.instruction).len();
        key.position(self).unwrap_or(end)..end
    }

    /// Every register operand but `$noreg`, implicit ones included.
    pub fn registers(&self) -> impl Iterator<Item = (&'f RegisterOperand, &Storage)> {
        let operands = self.instruction.operands.iter().zip(&self.resolved);
        operands
            .filter_map(|(operand, resolved)| resolved.as_ref().and_then(|it| Some((operand.register()?, &it.storage))))
    }

    /// The position and storage of each operand that it writes.
    pub fn written(&self) -> impl Iterator<Item = (usize, &Storage)> + Clone {
        self.positioned(RegisterOperand::is_def)
    }

    /// The position and storage of each operand whose value it reads.
    pub fn read(&self) -> impl Iterator<Item = (usize, &Storage)> + Clone {
        self.positioned(|operand| !operand.is_def() && !operand.is(RegisterFlag::Undef))
    }

    fn positioned(&self, counts: fn(&RegisterOperand) -> bool) -> impl Iterator<Item = (usize, &Storage)> + Clone {
        let operands = self.instruction.operands.iter().enumerate();
        let counted = operands.filter(move |(_, operand)| operand.register().is_some_and(counts));
        counted.filter_map(|(position, _)| Some((position, self.storage(position)?)))
    }

    /// The classes of the virtual registers that it names.
    pub fn classes(&self) -> impl Iterator<Item = Name> {
        self.resolved.iter().flatten().filter_map(|resolved| resolved.class)
    }

    pub fn defs(&self) -> impl Iterator<Item = (&'f RegisterOperand, &Storage)> {
        self.registers().filter(|(register, _)| register.is_def())
    }

    pub fn uses(&self) -> impl Iterator<Item = (&'f RegisterOperand, &Storage)> {
        self.registers().filter(|(register, _)| !register.is_def())
    }
}
