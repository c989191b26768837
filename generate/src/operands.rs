//! Random operands for the fields of a row.

use passproof_mir::{Instruction, Name, Operand, Register};
use passproof_semantics::{Class, Field, FieldKind, Row};
use smallvec::SmallVec;

use crate::Builder;

/// How many of the latest results a source prefers, so that instructions depend on their neighbours.
const RECENT: usize = 4;
const ATTEMPTS: usize = 8;

impl Builder<'_> {
    /// A register of `class` that holds a value, often a recent result.
    pub fn source(&mut self, class: Class) -> Option<Register> {
        if self.pool.is_empty() {
            return self.virtual_source(|name| name == class.name);
        }
        let prefers_recent = self.chance(40);
        let fitting = |names: &[Name]| -> SmallVec<[Name; 32]> {
            names.iter().copied().filter(|&name| (class.admits)(&name) && self.is_readable(name)).collect()
        };
        let recent = &self.recent[self.recent.len().saturating_sub(if prefers_recent { RECENT } else { 0 })..];
        let candidates = Some(fitting(recent)).filter(|names| !names.is_empty()).unwrap_or_else(|| fitting(&self.pool));
        self.try_pick(&candidates).map(Register::Physical)
    }

    /// An available virtual register whose class `fits`, often a recent one.
    pub fn virtual_source(&mut self, fits: impl Fn(&str) -> bool) -> Option<Register> {
        let fitting =
            self.available.iter().copied().filter(|&register| self.class_of(register).is_some_and(|name| fits(&name)));
        let candidates: SmallVec<[Register; 32]> = fitting.collect();
        let skipped = if self.chance(50) { candidates.len().saturating_sub(RECENT) } else { 0 };
        self.try_pick(&candidates[skipped..])
    }

    /// A register of `class` to write.
    pub fn result(&mut self, class: Class) -> Option<Register> {
        if self.pool.is_empty() {
            return Some(self.new_register(class.name));
        }
        let candidates: SmallVec<[Name; 32]> = self.pool.iter().copied().filter(|name| (class.admits)(name)).collect();
        self.try_pick(&candidates).map(Register::Physical)
    }

    /// An instruction of `row`, with the operands that `given` supplies and random ones for the other fields.
    /// `None` where a field needs a register that there is none of, or is of a kind that only `given` can fill.
    pub fn instance(
        &mut self,
        row: &Row,
        mut given: impl FnMut(&mut Self, &Field) -> Option<Operand>,
    ) -> Option<Instruction> {
        let mut operands: SmallVec<[Operand; 8]> = SmallVec::new();
        for field in row.fields.iter().filter(|field| !matches!(field.kind, FieldKind::List)) {
            operands.push(given(self, field).or_else(|| self.operand(field))?);
        }
        for (position, field) in row.fields.iter().enumerate() {
            let Some(other) = field.tied_to.and_then(|name| row.position(name)) else { continue };
            // The use decides, since it must hold a value.
            let (def, used) = (position.min(other), position.max(other));
            if let Some(register @ Register::Physical(_)) = operands[used].register().map(|operand| operand.register) {
                operands[def] = register.defined().into();
            }
        }
        Some(row.instruction(operands))
    }

    /// Appends a legal [`Self::instance`] of `row`, if a few attempts find one.
    pub fn push_instance(&mut self, row: &Row, mut given: impl FnMut(&mut Self, &Field) -> Option<Operand>) -> bool {
        (0..ATTEMPTS).any(|_| self.instance(row, &mut given).is_some_and(|instruction| self.try_push(instruction)))
    }

    fn operand(&mut self, field: &Field) -> Option<Operand> {
        match field.kind {
            FieldKind::Def(class) => Some(self.result(class)?.defined().into()),
            FieldKind::Use(class) | FieldKind::Source(class) => Some(self.source(class)?.used().into()),
            FieldKind::Immediate(range) => Some(self.immediate(range).into()),
            FieldKind::Block | FieldKind::Any | FieldKind::List => None,
        }
    }
}
