//! Instructions that touch only registers.

use std::sync::LazyLock;

use passproof_mir::{Instruction, Operand, Register};
use passproof_semantics::targets::arm::{Encoding, InstructionSet};
use passproof_semantics::{FieldKind, Row, Target, Trait};

use super::accesses::class_of_field;
use super::code::{ALWAYS, Code, row};
use crate::Builder;

/// Parts of the opcodes that take a symbol, or that only some LLVMs have under that name or in that layout.
/// The pseudos of a low-overhead loop are valid only as parts of one.
const LEFT_OUT: [&str; 11] =
    ["Loop", "LEApcrel", "LDRLIT", "tADDframe", "_TC", "Rs1", "_glue", "_flag", "t2CS", "MQPRCopy", "RRX"];

/// The rows that compute a register or the flags: first the core ones, then the floating-point and vector ones.
static COMPUTATIONS: LazyLock<[Vec<&Row>; 2]> = LazyLock::new(|| {
    let computes = |row: &&Row| {
        let has_effect = [Trait::Loads, Trait::Stores, Trait::SideEffects, Trait::Call, Trait::Branch]
            .into_iter()
            .any(|it| row.is(it));
        let has_result = row.fields.iter().any(|field| matches!(field.kind, FieldKind::Def(_))) || is_comparison(row);
        let needs_stack = class_of_field(row, "Rn").is_some_and(|class| class.name == "gprsp");
        has_result && !has_effect && !needs_stack && !LEFT_OUT.iter().any(|part| row.opcode.contains(part))
    };
    let rows = Target::architecture_of("arm").into_iter().flat_map(|arm| arm.table().rows()).filter(computes);
    let (vector, core) = rows.partition(|row| matches!(row.get(), Some(Encoding::Vfp | Encoding::Neon)));
    [core, vector]
});

fn is_comparison(row: &Row) -> bool {
    ["CMP", "CMN", "TST", "TEQ"].iter().any(|stem| row.opcode.contains(stem))
}

impl Code<'_> {
    /// Appends an instance of a random row that `fits`, if a few draws find one.
    fn any_of(&mut self, b: &mut Builder, rows: &[&Row], fits: impl Fn(&Row) -> bool) -> Option<Vec<Register>> {
        // A pseudo-instruction with no condition cannot stand among conditional ones.
        let is_plain = self.condition == ALWAYS;
        // Virtual registers may become low ones, between which old processors cannot move without the S bit.
        let is_movable = !self.is_virtual() || b.target.has("v6");
        let fits = |row: &Row| {
            fits(row)
                && (is_plain || row.position("cond").is_some())
                && (is_movable || !["tMOVr", "tADDhirr"].contains(&row.opcode.as_str()))
        };
        (0..60).find_map(|_| {
            let row = b.pick(rows);
            (fits(row) && Encoding::is_selected(row, b.target)).then(|| self.emit(b, row, &[]))?
        })
    }

    pub fn compute(&mut self, b: &mut Builder) {
        let is_common = |row: &Row| ["ADD", "SUB", "MOV", "AND", "ORR", "EOR"].iter().any(|it| row.opcode.contains(it));
        let prefers_common = b.chance(50);
        self.any_of(b, &COMPUTATIONS[0], |row| !prefers_common || is_common(row));
    }

    pub fn compute_vector(&mut self, b: &mut Builder) {
        if b.target.has("fpregs") {
            self.any_of(b, &COMPUTATIONS[1], |_| true);
        }
    }

    /// Compares a result with zero, or again what a subtraction has compared, or anything.
    pub fn set_flags(&mut self, b: &mut Builder) {
        let (with_immediate, with_register) =
            (self.own(b, ["CMPri", "t2CMPri", "tCMPi8"]), self.own(b, ["CMPrr", "t2CMPrr", "tCMPr"]));
        let zero = [("modified", Operand::Immediate(0)), ("imm", Operand::Immediate(0))];
        let done = match b.below(4) {
            0 => self.any_of(b, &COMPUTATIONS[0], is_comparison),
            1 => class_of_field(with_register, "Rm").and_then(|class| {
                let (first, second) = (self.source(b, class)?.used().into(), self.source(b, class)?.used().into());
                self.emit(b, self.own(b, ["SUBrr", "t2SUBrr", "tSUBrr"]), &[("Rn", first), ("Rm", second)]);
                let [left, right] = b.pick(&[[first, second], [second, first]]);
                self.emit(b, with_register, &[("Rn", left), ("Rm", right)])
            }),
            _ => None,
        };
        // After a call there may be nothing to compare, but a constant is always at hand.
        if done.or_else(|| self.emit(b, with_immediate, &zero)).is_none() {
            let constant = self.emit(b, self.own(b, ["MOVi", "t2MOVi", "tMOVi8"]), &[]).unwrap_or_default();
            constant.first().map(|register| self.emit(b, with_immediate, &[("Rn", register.used().into())]));
        }
    }

    /// Sets the flags, and often uses them.
    pub fn compare(&mut self, b: &mut Builder) {
        self.set_flags(b);
        // Thumb-1 has only the carry to use, which LLVM's own code seldom takes from a comparison.
        if self.condition == ALWAYS && b.chance(if self.set == InstructionSet::Thumb1 { 3 } else { 70 }) {
            let select = self.own(b, ["MOVCCr", "t2MOVCCr", "tADC"]);
            if b.chance(60) {
                self.emit(b, select, &[]);
            } else {
                self.any_of(b, &COMPUTATIONS[0], |row| row.position("choice").is_some());
            }
        }
    }

    pub fn copy(&mut self, b: &mut Builder) {
        let has = |feature| u32::from(b.target.has(feature) && row(b, "VMOVRS").exists_on(b.target));
        let core = self.own(b, ["MOVr", "t2MOVr", "tMOVr"]).opcode.as_str();
        let kinds = [(4, (core, "Rm")), (has("fpregs"), ("VMOVS", "Vm")), (2 * has("fp64"), ("VMOVD", "Vm"))];
        let quads = (4 * has("neon"), ("VST1q8", "Rt"));
        let (opcode, field) = b.weighted(&[kinds[0], kinds[1], kinds[2], quads]);
        let Some(class) = class_of_field(row(b, opcode), field) else { return };
        if self.condition != ALWAYS {
            return;
        }
        if let Some((source, result)) = self.source(b, class).zip(self.result(b, class)).filter(|(from, to)| from != to)
        {
            b.copy(result, source.used().into());
            self.pointers.retain(|pointer| pointer.register != result);
        }
    }

    /// With a result of its own, and sometimes with its sources swapped.
    pub fn repeat(&mut self, b: &mut Builder) {
        let is_usable = |instruction: &&Instruction| {
            let is_at_hand =
                |register: Register| !matches!(register, Register::Virtual(_)) || b.available.contains(&register);
            let has_fixed_result =
                instruction.defs().any(|it| matches!(it.register, Register::Physical(name) if name != "cpsr"));
            !["PHI", "COPY"].contains(&instruction.opcode.as_str())
                && instruction.defs().next().is_some()
                && !has_fixed_result
                && instruction.uses().all(|used| is_at_hand(used.register))
        };
        let earlier: Vec<Instruction> = b.function.instructions().filter(is_usable).cloned().collect();
        let Some(mut again) = (!earlier.is_empty()).then(|| earlier[b.below(earlier.len())].clone()) else { return };
        for operand in &mut again.operands {
            if let Operand::Register(def) = operand
                && let Some(class) = b.class_of(def.register)
                && def.is_def()
            {
                def.register = b.new_register(class);
            }
        }
        if again.opcode.ends_with("rr") && again.memory.is_empty() && b.chance(30) {
            let sources: Vec<usize> = (0..again.operands.len())
                .filter(|&at| {
                    again.operands[at].register().is_some_and(|it| !it.is_def() && b.class_of(it.register).is_some())
                })
                .collect();
            if let [first, second] = sources[..] {
                again.operands.swap(first, second);
            }
        }
        if let Some(row) = b.target.table.row_of(&again, b.target) {
            self.push(b, row, again);
        }
    }
}
