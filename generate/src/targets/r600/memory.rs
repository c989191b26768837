//! The instructions between ALU clauses.

use passproof_mir::{Instruction, MemoryFlag, MemoryOperand, Operand};
use passproof_semantics::targets::r600::Alu;
use passproof_semantics::{FieldKind, Row, Trait};

use super::Shader;
use crate::Builder;

/// Half of the time, one that promises nothing but its address space.
pub(super) fn memory_operand(b: &mut Builder, row: &Row, bytes: u64, address_space: u32) -> Option<MemoryOperand> {
    let mut operand = MemoryOperand { address_space, ..MemoryOperand::new(MemoryFlag::Load, bytes, 1) };
    operand.flags.set(MemoryFlag::Load, row.is(Trait::Loads));
    operand.flags.set(MemoryFlag::Store, row.is(Trait::Stores));
    operand.flags.set(MemoryFlag::Volatile, b.chance(10));
    b.chance(50).then_some(operand)
}

impl Shader {
    pub(super) fn fetch(&mut self, b: &mut Builder) {
        let family = b.pick(&["VTX_READ", "VTX_READ", "TEX_SAMPLE", "TEX_LD", "TEX_VTX"]);
        self.transfer(b, family);
    }

    pub(super) fn store(&mut self, b: &mut Builder) {
        let family = b.pick(&["RAT_WRITE", "RAT_STORE_DWORD", "RAT_WRITE", "RAT_STORE_DWORD", "RAT_MSKOR", "RAT_"]);
        self.transfer(b, family);
    }

    pub(super) fn export(&mut self, b: &mut Builder) {
        self.transfer(b, "_Export");
    }

    /// Appends one of the subtarget's opcodes that have `family` in their name.
    fn transfer(&mut self, b: &mut Builder, family: &str) {
        let target = b.target;
        let fits = |row: &&Row| row.opcode.contains(family) && row.get::<Alu>().is_none() && row.exists_on(target);
        let rows: Vec<&Row> = target.table.rows().filter(fits).collect();
        let Some(row) = b.try_pick(&rows) else { return };
        let mut operands: Vec<Operand> = Vec::with_capacity(row.fields.len());
        for field in &row.fields {
            let suffix = |bits: u32| &"xyzw"[..bits as usize / 32];
            let tied = row.fields.first().filter(|def| def.tied_to == Some(field.name)).and(operands.first());
            operands.push(match (field.kind, tied.and_then(Operand::register)) {
                (_, Some(def)) => def.register.used().into(),
                (FieldKind::Def(class), _) => self.definition(self.any_vector(b, suffix(class.bits))),
                (FieldKind::Use(class), _) => self.any_vector(b, suffix(class.bits)).used().into(),
                (FieldKind::Immediate(range), _) => b.between(0, range.max.min(5)).into(),
                _ => return,
            });
        }
        self.push_outside(b, Instruction::new(row.opcode, operands));
    }
}
