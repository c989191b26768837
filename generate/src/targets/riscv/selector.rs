//! RISC-V code as instruction selection leaves it.

use passproof_mir::{Flag, Instruction, Name, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::riscv::{self, RiscV};
use passproof_semantics::{Field, FieldKind, Row, Target, Trait};

use super::{rv32, rv64};
use crate::Subtarget;
use crate::ssa::{Call, Comparison, Predicate, Registers, Selector, Ssa, Transfer};

pub(crate) struct Selection {
    architecture: &'static str,
    subtargets: &'static [Subtarget],
}

pub(crate) const RV32: Selection = Selection {
    architecture: "riscv32",
    subtargets: &[rv32("+m,+a,+f,+d,+c"), rv32("+m,+a,+f,+zba,+zbb,+zbs"), rv32("+m")],
};

pub(crate) const RV64: Selection = Selection {
    architecture: "riscv64",
    subtargets: &[
        rv64("+m,+a,+f,+d,+c"),
        rv64("+m,+a,+f,+d,+zba,+zbb,+zbs"),
        Subtarget::new("riscv64-linux-gnu", "sifive-u74", ""),
        Subtarget::new("riscv64-linux-gnu", "spacemit-x60", ""),
    ],
};

const GPR: &str = "gpr";
const DYNAMIC_ROUNDING: i64 = 7;

/// They are valid only as parts of a sequence, with a symbol, or at another stage.
const LEFT_OUT: &str = "ADJCALLSTACK AUIPC BuildPair CM_ QC_ LD_RV32 SD_RV32 LR_ SC_ MIPS_L MIPS_S PseudoL PseudoMov \
                        PseudoSD Select_ SplitF64";

impl Selector for Selection {
    fn architecture(&self) -> &'static str {
        self.architecture
    }

    fn subtargets(&self) -> &'static [Subtarget] {
        self.subtargets
    }

    fn registers(&self, target: &Target, _: &dyn Fn(&str) -> bool) -> Registers {
        let floats = [("f", "fpr32", "f10_f f11_f"), ("d", "fpr64", "f12_d f13_d"), ("zfhmin", "fpr16", "f14_h")];
        let mut arguments = vec![(GPR, "x10 x11 x12 x13 x14 x15 x16 x17")];
        arguments.extend(floats.into_iter().filter(|it| target.has(it.0)).map(|(_, class, names)| (class, names)));
        Registers {
            integers: vec![GPR.into()],
            stack_address: (GPR.into(), 0),
            arguments: Registers::by_class(&arguments),
            clobberable: Registers::numbered("x", (5..8).chain(18..32)),
            reserved: Registers::names("x0 frm fflags"),
            exception: Registers::names("x10 x11"),
            has_calls: true,
            return_instruction: "PseudoRET",
            ..Registers::default()
        }
    }

    fn selects(&self, row: &Row, target: &Target, _: &dyn Fn(&str) -> bool) -> bool {
        let needs_fusion = row.opcode.starts_with("PseudoCC") && target.cpu != "sifive-u74";
        !needs_fusion && !LEFT_OUT.split_whitespace().any(|start| row.opcode.starts_with(start))
    }

    fn usual_opcodes(&self) -> &'static str {
        "ADD ADDI ADDI SUB AND ANDI OR XOR XORI SLLI SRLI SRAI SLT SLTU SLTIU LUI MUL ADDW ADDIW SUBW SLLIW SRLIW SH2ADD \
         LW LD LBU LH SW SD SB SH FLW FLD FSW FSD FADD_S FMUL_D"
    }

    fn class(&self, _: &Row, field: &Field, _: &Target) -> Option<Name> {
        let (FieldKind::Def(class) | FieldKind::Use(class)) = field.kind else { return None };
        Some(class.name.into())
    }

    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, _: &[Operand]) -> Option<Operand> {
        let specials = f.swarm.specials;
        match (field.name, field.kind) {
            ("rm", _) => Some(f.pick(&[0, 0, 1, 2, 4, DYNAMIC_ROUNDING, DYNAMIC_ROUNDING]).into()),
            ("pred" | "succ", _) => Some(f.between(1, 3).into()),
            // The other values are no rounding modes.
            ("value", FieldKind::Immediate(_)) => Some(f.between(0, 4).into()),
            ("imm", _) if row.opcode == "ADDIW" && f.chance(60) => Some(0.into()),
            ("rs1" | "rs2", FieldKind::Use(class))
                if class.name == GPR
                    && !row.is(Trait::Loads)
                    && !row.opcode.starts_with("Pseudo")
                    && f.chance(specials) =>
            {
                Some(Register::physical("x0").used().into())
            }
            _ => None,
        }
    }

    fn prepare(&self, f: &mut Ssa, row: &Row, instruction: &mut Instruction) {
        if row.position("rm").is_some_and(|at| instruction.operands[at] == DYNAMIC_ROUNDING.into()) {
            instruction.operands.push(Register::physical("frm").used().implicit().into());
        }
        if row.opcode.starts_with('F') && !row.is(Trait::Loads) && !row.is(Trait::Stores) && !row.is(Trait::SideEffects)
        {
            instruction.flags.set(Flag::NoFpException, true);
        }
        let wrap_flags = f.swarm.wrap_flags;
        if ["ADD", "ADDI", "SUB", "MUL"].contains(&row.opcode.as_str()) && f.chance(wrap_flags) {
            instruction.flags.set(f.pick(&[Flag::NoSignedWrap, Flag::NoUnsignedWrap]), true);
        }
    }

    fn transfer(&self, row: &Row, _: &Target) -> Option<Transfer> {
        let base = Some(row.position("rs1")?);
        let Some(own) = row.get::<riscv::Transfer>() else {
            let bytes = if row.opcode.contains("_D") { 8 } else { 4 };
            return row.opcode.starts_with("AMO").then(|| Transfer::new(base, Some(bytes), bytes));
        };
        let offset = row.position("offset").map(|position| (position, own.offsets));
        Some(Transfer { frame_index: base, offset, ..Transfer::new(base, Some(own.bytes), own.alignment) })
    }

    fn offset_operand(&self, _: &Row, bytes: i64, _: &Target) -> i64 {
        bytes
    }

    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register {
        let lower = value << 52 >> 52;
        if lower == value {
            return f.compute(class, &if value == 0 { "COPY $x0".to_owned() } else { format!("ADDI $x0, {value}") });
        }
        let upper = f.compute(class, &format!("LUI {}", (value - lower) >> 12 & 0xf_ffff));
        let add = if RiscV::of(f.target).xlen == 64 { "ADDIW" } else { "ADDI" };
        f.compute(class, &format!("{add} {upper}, {lower}"))
    }

    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register {
        f.compute(class, &format!("ADDI {value}, {amount}"))
    }

    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register {
        f.compute(class, &format!("ANDI {value}, 15"))
    }

    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register> {
        if let SymbolKind::Stack(_) = symbol.kind {
            return Some(f.compute(GPR, &format!("ADDI {symbol}, 0")));
        }
        let upper = f.compute(GPR, &format!("LUI target-flags(riscv-hi) {symbol}"));
        Some(f.compute(GPR, &format!("ADDI {upper}, target-flags(riscv-lo) {symbol}")))
    }

    fn branch_if(&self, f: &mut Ssa, Comparison { class, left, right, predicate }: Comparison, block: u32) {
        let right = match right.immediate() {
            Some(0) => "$x0".to_owned(),
            Some(number) => self.constant(f, class, number).to_string(),
            None => right.to_string(),
        };
        let (opcode, is_swapped) = match predicate {
            Predicate::Eq => ("BEQ", false),
            Predicate::Ne => ("BNE", false),
            Predicate::Slt => ("BLT", false),
            Predicate::Sge => ("BGE", false),
            Predicate::Sgt => ("BLT", true),
            Predicate::Sle => ("BGE", true),
            Predicate::Ult => ("BLTU", false),
            Predicate::Uge => ("BGEU", false),
            Predicate::Ugt => ("BLTU", true),
            Predicate::Ule => ("BGEU", true),
        };
        let sources = if is_swapped { format!("{right}, {left}") } else { format!("{left}, {right}") };
        f.write(&format!("{opcode} {sources}, %bb.{block}"));
    }

    fn jump(&self, block: u32, _: &Target) -> String {
        format!("PseudoBR %bb.{block}")
    }

    /// With no `-target-abi`, LLVM 22 passes floats in the widest registers that there are.
    fn call(&self, f: &mut Ssa) -> Call {
        let widest = ["d", "f"].into_iter().find(|extension| f.target.has(extension)).unwrap_or_default();
        let mask = format!("csr_ilp32{widest}_lp64{widest}");
        Call {
            start: "ADJCALLSTACKDOWN 0, 0, implicit-def $x2, implicit $x2",
            call: format!("PseudoCALL target-flags(riscv-call) &callee, {mask}, implicit-def $x1, implicit-def $x2"),
            end: "ADJCALLSTACKUP 0, 0, implicit-def $x2, implicit $x2",
            has_frame_size: false,
        }
    }

    fn tail_call(&self, _: &Target) -> Option<&'static str> {
        Some("PseudoTAIL target-flags(riscv-call) &callee, implicit $x2")
    }
}
