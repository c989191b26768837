//! A decoded instruction.

use std::ops;

use passproof_mir::{Instruction, Name, Operand, Register, RegisterFlag, RegisterOperand, VirtualRegisters};
use smallvec::SmallVec;

use crate::table::explicit_operands;
use crate::{DecodeError, Row, Slot, Storage, Target, Trait};

/// An instruction's position in its function, counting through the blocks in layout order.
pub type Site = usize;

/// An operand, by its field's name or by its position.
pub trait Key: Copy + std::fmt::Display {
    fn position(self, op: &Op) -> Option<usize>;
}

impl Key for &str {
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
    /// For each operand; empty where it is no register.
    storage: Vec<Storage>,
    classes: SmallVec<[Name; 4]>,
}

impl<'f> Op<'f> {
    pub fn decode(
        instruction: &'f Instruction,
        classes: &VirtualRegisters,
        target: &Target,
    ) -> Result<Self, DecodeError> {
        let row = target.architecture.table().row_of(instruction, target);
        let resolve = |operand: &Operand| match operand {
            Operand::Register(register) if !row.is_some_and(|row| row.is(Trait::Meta)) => {
                storage_of(register, classes, target)
            }
            _ => Ok(Storage::default()),
        };
        let mut storage: Vec<Storage> = Vec::with_capacity(instruction.operands.len());
        for operand in &instruction.operands {
            storage.push(resolve(operand)?);
        }
        let classes = instruction.registers().filter_map(|it| classes.get(&it.register.as_virtual()?).copied());
        Ok(Self { instruction, row, storage, classes: classes.collect() })
    }

    pub fn opcode(&self) -> &'static str {
        self.instruction.opcode.as_str()
    }

    pub fn is(&self, property: Trait) -> bool {
        self.row.is_some_and(|row| row.is(property))
    }

    /// Whether it is a PHI with one way in, such as LLVM puts at the exit of a loop, of a whole register.
    pub(crate) fn only_renames(&self) -> bool {
        let is_whole = |input: &RegisterOperand| input.subregister.is_none() && !input.is(RegisterFlag::Undef);
        matches!(&self.instruction.operands[..], [_, Operand::Register(input), Operand::Block(_)] if is_whole(input))
            && self.opcode() == "PHI"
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
        self.storage.get(key.position(self)?).filter(|storage| !storage.places().is_empty())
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
        let operands = self.instruction.operands.iter().zip(&self.storage);
        operands.filter_map(|(operand, storage)| Some((operand.register()?, storage))).filter(|(_, s)| s.bits() > 0)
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
    pub fn classes(&self) -> &[Name] {
        &self.classes
    }

    pub fn defs(&self) -> impl Iterator<Item = (&'f RegisterOperand, &Storage)> {
        self.registers().filter(|(register, _)| register.is_def())
    }

    pub fn uses(&self) -> impl Iterator<Item = (&'f RegisterOperand, &Storage)> {
        self.registers().filter(|(register, _)| !register.is_def())
    }
}

pub(crate) fn whole_storage(
    register: Register,
    classes: &VirtualRegisters,
    target: &Target,
) -> Result<Storage, DecodeError> {
    match register {
        Register::None => Ok(Storage::default()),
        Register::Physical(name) => {
            target.register(name).ok_or_else(|| DecodeError::Unsupported(format!("register ${name}")))
        }
        Register::Virtual(id) => {
            let name = classes.get(&id).ok_or_else(|| DecodeError::Unsupported("a register with no class".into()))?;
            let class = target.architecture.class(target, name);
            let class = class.ok_or_else(|| DecodeError::Unsupported(format!("register class {name}")))?;
            Ok((0..class.bits / class.slot_bits)
                .map(|part| Slot::of_virtual(id, part, class.slot_bits).whole())
                .collect())
        }
    }
}

fn storage_of(operand: &RegisterOperand, classes: &VirtualRegisters, target: &Target) -> Result<Storage, DecodeError> {
    let whole = whole_storage(operand.register, classes, target)?;
    let Some(index) = operand.subregister else { return Ok(whole) };
    let range = target.architecture.subregister(&index);
    let (offset, bits) = range.ok_or_else(|| DecodeError::Unsupported(format!("subregister index {index}")))?;
    whole
        .slice(offset, bits)
        .ok_or_else(|| DecodeError::Invalid(format!("{} has no subregister {index}", operand.register)))
}
