//! The registers that addresses are built on.
//!
//! An access promises that its address is aligned, and those promises must be able to hold together. So each
//! pointer's remainder by eight is tracked, and is zero wherever paths meet.

use passproof_mir::{Operand, Register, RegisterOperand, SymbolKind};
use passproof_semantics::targets::hexagon::registers::WORD;

use super::code::{Code, emit, is_ssa, physical};
use super::compute::{symbol, used};
use crate::Builder;

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub base: RegisterOperand,
    /// The address, modulo eight.
    pub skew: i64,
}

impl Pointer {
    pub fn aligned(base: RegisterOperand) -> Self {
        Self { base, skew: 0 }
    }

    /// The nearest offset at or below `offset` at which `bytes` are aligned.
    pub fn align(self, offset: i64, bytes: i64) -> i64 {
        offset - (self.skew + offset).rem_euclid(bytes)
    }

    fn is_readable(self, b: &Builder) -> bool {
        !matches!(self.base.register, Register::Physical(name) if !b.is_readable(name))
    }
}

impl Code {
    /// The index of a pointer that holds an address, given a new one if a call has taken it.
    pub fn pointer(&mut self, b: &mut Builder) -> usize {
        let index = if b.chance(50) { 0 } else { b.below(self.pointers.len()) };
        if !self.pointers[index].is_readable(b) {
            let address = symbol(SymbolKind::Global(b.pick(&["a", "b"]).into()), 0);
            self.point(b, index, "A2_tfrsi", &[address], 0);
        }
        index
    }

    /// A call takes the pointers that the ABI does not keep, even those that no instruction has named yet.
    pub fn lose_pointers(&self, b: &mut Builder) {
        for pointer in &self.pointers {
            if let Register::Physical(name) = pointer.base.register
                && let Some(storage) = b.target.register(name).filter(|storage| !b.abi().callee_saved.contains(storage))
            {
                b.clobbered.insert(&storage);
            }
        }
    }

    fn point(&mut self, b: &mut Builder, index: usize, opcode: &str, sources: &[Operand], skew: i64) -> bool {
        let result = if is_ssa(b) { b.new_register(WORD.name) } else { self.pointers[index].base.register };
        let is_set = emit(b, opcode, [result.defined().into()].into_iter().chain(sources.iter().copied()));
        if is_set {
            self.pointers[index] = Pointer { base: result.used(), skew: skew.rem_euclid(8) };
        }
        is_set
    }

    pub fn move_pointer(&mut self, b: &mut Builder) {
        let from = self.pointer(b);
        let (Pointer { base, skew }, index) = (self.pointers[from], b.below(self.pointers.len()));
        let step = b.pick(&[4, 8, 8, 16, -8, 2, 1, 256, 4096, -32768]);
        match b.below(8) {
            0 => self.point(b, index, "A2_tfr", &[base.into()], skew),
            1 => self.point(b, index, "A2_tfrsi", &[symbol(SymbolKind::Global("a".into()), 8)], 0),
            2 if self.frame.is_some_and(|size| size > 0) => {
                self.point(b, index, "A2_addi", &[physical("r29").into(), 0.into()], 0)
            }
            _ => self.point(b, index, "A2_addi", &[base.into(), step.into()], skew + step),
        };
    }

    /// An address that is computed for a few accesses and for nothing else, so that they can absorb it.
    pub fn temporary_pointer(&mut self, b: &mut Builder) {
        let Some(temporary @ Register::Physical(name)) = b.result(WORD) else { return };
        let from = self.pointer(b);
        let (Pointer { base, skew }, index, pool) = (self.pointers[from], self.pointers.len(), b.pool.clone());
        let storage = b.target.register(name).unwrap_or_default();
        b.pool.retain(|&other| b.target.register(other).is_some_and(|other| !other.overlaps(&storage)));
        self.pointers.push(Pointer::aligned(temporary.used()));
        let step = b.pick(&[4, 8, -8, 64, 1, 4096, -32768]);
        let is_set = match b.below(3) {
            0 => self.point(b, index, "A2_tfrsi", &[symbol(SymbolKind::Global("a".into()), 8)], 0),
            _ => self.point(b, index, "A2_addi", &[base.into(), step.into()], skew + step),
        };
        for _ in 0..if is_set { b.between(1, 3) } else { 0 } {
            self.access_by_offset(b, index);
        }
        self.pointers.pop();
        b.pool = pool;
        emit(b, "A2_tfrsi", [temporary.defined().into(), 0.into()]);
    }

    /// A pointer plus a scaled value.
    pub fn indexed_pointer(&mut self, b: &mut Builder) {
        let from = self.pointer(b);
        let (Pointer { base, skew }, index) = (self.pointers[from], b.below(self.pointers.len()));
        let (Some(value), Some(scaled)) = (used(b, WORD), b.result(WORD)) else { return };
        if b.chance(50) {
            self.point(b, index, "S2_addasl_rrri", &[base.into(), value, 3.into()], skew);
        } else if emit(b, "S2_asl_i_r", [scaled.defined().into(), value, 3.into()]) {
            self.point(b, index, "A2_add", &[base.into(), scaled.used().into()], skew);
        }
    }

    /// Brings every remainder back to zero.
    pub fn realign(&mut self, b: &mut Builder) {
        for index in 0..self.pointers.len() {
            let Pointer { base, skew } = self.pointers[index];
            if skew != 0 {
                self.point(b, index, "A2_addi", &[base.into(), (8 - skew).into()], 0);
            }
        }
    }
}
