//! The registers that serve as bases, with enough of their values known to keep every promise of alignment.

use passproof_mir::{Operand, Register};
use passproof_semantics::targets::arm::{InstructionSet, Shift};

use super::code::{ALWAYS, Code, row};
use crate::Builder;

/// `offset` bytes past an origin that is a multiple of `alignment`.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub register: Register,
    pub offset: i64,
    pub alignment: u64,
    /// The id and size of the stack object that begins at the origin.
    pub object: Option<(u32, i64)>,
    /// Nothing but accesses and steps may read it.
    pub is_private: bool,
}

fn alignment_of(offset: i64, at_most: u64) -> u64 {
    1 << (offset as u64 | at_most).trailing_zeros()
}

impl Pointer {
    pub fn new(register: Register, alignment: u64) -> Self {
        Self { register, offset: 0, alignment, object: None, is_private: false }
    }

    pub fn alignment_at(self, offset: i64) -> u64 {
        alignment_of(self.offset + offset, self.alignment)
    }

    pub fn is_stack_pointer(self) -> bool {
        self.register == Register::physical("sp")
    }
}

impl Code<'_> {
    pub fn pointer_in(&self, register: Register) -> Option<Pointer> {
        self.pointers.iter().copied().find(|pointer| pointer.register == register)
    }

    /// A pointer that may be read here and that `fits`.
    pub fn find_pointer(&self, b: &mut Builder, fits: impl Fn(&Builder, &Pointer) -> bool) -> Option<Pointer> {
        let is_usable = |pointer: &&Pointer| match pointer.register {
            Register::Physical(name) => b.is_readable(name),
            register => b.available.contains(&register),
        };
        let usable: Vec<Pointer> = self.pointers.iter().filter(is_usable).filter(|it| fits(b, it)).copied().collect();
        b.try_pick(&usable)
    }

    /// A pointer to a word, made by a shift if there is none.
    pub fn pointer(&mut self, b: &mut Builder) -> Option<Pointer> {
        self.find_pointer(b, |_, pointer| !pointer.is_private && pointer.alignment_at(0) >= 4).or_else(|| {
            let amounts = [("shift", Shift::Lsl.encode(3).into()), ("amount", Operand::Immediate(3))];
            let shift = self.own(b, ["MOVsi", "t2LSLri", "tLSLri"]);
            let register = (self.condition == ALWAYS).then(|| self.emit(b, shift, &amounts))??[0];
            self.pointers.push(Pointer::new(register, 8));
            self.pointer_in(register)
        })
    }

    /// Records that `register` has become `pointer` plus `bytes`.
    pub fn moved(&mut self, pointer: Pointer, register: Register, bytes: i64) -> Pointer {
        let mut moved = Pointer { register, offset: pointer.offset + bytes, ..pointer };
        if !self.is_virtual() && (self.is_branching || self.condition != ALWAYS) {
            moved = Pointer { alignment: alignment_of(bytes, pointer.alignment), object: None, ..moved };
        }
        self.pointers.push(moved);
        moved
    }

    /// Adds `bytes` to the pointer, in place where registers are physical. It stays as it is if no instruction can.
    pub fn step(&mut self, b: &mut Builder, pointer: Pointer, bytes: i64) -> Pointer {
        let opcodes = match (self.set, pointer.is_stack_pointer()) {
            (InstructionSet::Arm, _) => ["ADDri", "SUBri"],
            (InstructionSet::Thumb2, true) if b.chance(50) => ["t2ADDspImm", "t2SUBspImm"],
            (_, true) => ["tADDspi", "tSUBspi"],
            (InstructionSet::Thumb2, _) if b.chance(8) => ["t2ADDri12", "t2SUBri12"],
            (InstructionSet::Thumb2, _) => ["t2ADDri", "t2SUBri"],
            _ if bytes.abs() < 8 && b.chance(30) => ["tADDi3", "tSUBi3"],
            _ => ["tADDi8", "tSUBi8"],
        };
        let amount = bytes.abs() / if opcodes[0] == "tADDspi" { 4 } else { 1 };
        let result = b.class_of(pointer.register).map_or(pointer.register, |class| b.new_register(class));
        let given = [
            ("Rd", result.defined().into()),
            ("Rn", pointer.register.used().into()),
            ("modified", amount.into()),
            ("imm", amount.into()),
        ];
        match self.emit(b, row(b, opcodes[usize::from(bytes < 0)]), &given) {
            Some(_) => self.moved(pointer, result, bytes),
            None => pointer,
        }
    }

    /// A step that is likely to matter to accesses of `bytes` in all.
    pub fn step_size(b: &mut Builder, bytes: i64) -> i64 {
        let size = match b.below(10) {
            0..6 => bytes,
            6 | 7 => 4 * b.between(1, 8),
            8 => b.pick(&[124, 128, 252, 256, 508, 512, 1020, 1024, 4080, 4096]),
            _ => b.between(1, 255),
        };
        if b.chance(30) { -size } else { size }
    }

    /// The stack pointer only moves in the prologue and the epilogue.
    pub fn any_step(&mut self, b: &mut Builder) {
        if let Some(pointer) = self.find_pointer(b, |_, pointer| !pointer.is_stack_pointer()) {
            let bytes = Self::step_size(b, 4);
            self.step(b, pointer, bytes);
        }
    }
}
