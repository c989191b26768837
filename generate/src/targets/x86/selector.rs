//! x86-64 code as instruction selection leaves it.

use passproof_mir::{Flag, Instruction, Name, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::x86::Memory;
use passproof_semantics::{Field, FieldKind, Range, Row, Target, Trait};

use super::GENERAL;
use super::code::gives_all_flags;
use crate::Subtarget;
use crate::ssa::{Call, Comparison, Parts, Registers, Selector, Ssa, Transfer};

pub(crate) struct X86;

pub(super) const CALL_START: &str = "ADJCALLSTACKDOWN64 0, 0, 0, implicit-def $rsp, implicit-def dead $eflags, \
                                     implicit-def $ssp, implicit $rsp, implicit $ssp";
pub(super) const CALL: &str =
    "CALL64pcrel32 &callee, csr_64, implicit $rsp, implicit $ssp, implicit-def $rsp, implicit-def $ssp";
pub(super) const CALL_END: &str = "ADJCALLSTACKUP64 0, 0, implicit-def $rsp, implicit-def dead $eflags, implicit-def $ssp, \
                                   implicit $rsp, implicit $ssp";

/// They are valid only as parts of a sequence, at another stage, or with registers of 32 bits in an address.
const LEFT_OUT: &str = "ADJCALLSTACK CMOV_ LOAD_STACK_GUARD PUSH POP64 LEA32r LEA16r VZERO NOOP";

/// In the order of `Predicate`.
const CONDITIONS: [u8; 10] = [4, 5, 12, 14, 15, 13, 2, 6, 7, 3];

/// The registers that opcodes use without an operand for them, each with its class.
const UNNAMED: [(&str, &str); 6] =
    [("gr64", "rax rdx"), ("gr32", "eax edx"), ("gr16", "ax dx"), ("gr8", "al"), ("gr8", "cl"), ("vr128", "xmm0")];

fn class_of_unnamed(register: Register) -> Option<&'static str> {
    let name = register.as_physical()?;
    UNNAMED.iter().find(|(_, names)| names.split(' ').any(|it| name == it)).map(|(class, _)| *class)
}

/// The width, and what an opcode of that width adds for an immediate of full size.
fn size(class: Name) -> (&'static str, &'static str) {
    if class == "gr64" { ("64", "32") } else { ("32", "") }
}

fn compare(f: &mut Ssa, Comparison { class, left, right, .. }: Comparison) {
    let (bits, long) = size(class);
    match right {
        Operand::Immediate(0) => f.write(&format!("TEST{bits}rr {left}, {left}, implicit-def $eflags")),
        Operand::Immediate(_) => {
            _ = f.compute(class, &format!("SUB{bits}ri{long} {left}, {right}, implicit-def $eflags"))
        }
        _ => _ = f.compute(class, &format!("SUB{bits}rr {left}, {right}, implicit-def $eflags")),
    }
}

fn index(f: &mut Ssa, value: Register) -> Operand {
    f.copy("gr64_nosp".into(), value.used().into()).used().into()
}

/// Only an argument points into an object of no known size.
fn add_index(f: &mut Ssa, row: &Row, instruction: &mut Instruction) -> Option<()> {
    row.get::<Memory>().filter(|memory| memory.alignment == 1 && !row.is(Trait::SideEffects))?;
    let base = row.position("base")?;
    instruction.operands[base].register().filter(|pointer| f.is_input(pointer.register))?;
    let value = f.integer("gr64".into());
    instruction.operands[base + 1] = f.pick(&[1, 2, 4, 8]).into();
    instruction.operands[base + 2] = index(f, value);
    instruction.memory.first_mut()?.alignment = 1;
    Some(())
}

impl Selector for X86 {
    fn architecture(&self) -> &'static str {
        "x86-64"
    }

    fn subtargets(&self) -> &'static [Subtarget] {
        GENERAL
    }

    fn registers(&self, target: &Target, _: &dyn Fn(&str) -> bool) -> Registers {
        let mut arguments = vec![
            ("gr64", "rdi rsi rdx"),
            ("gr32", "ecx r8d"),
            ("gr16", "r9w"),
            ("gr8", "al"),
            ("vr128", "xmm0 xmm1"),
            ("fr32", "xmm2"),
            ("fr64", "xmm3"),
        ];
        let mut parts = vec![
            Parts::low("gr64", "gr32", "sub_32bit"),
            Parts::low("gr32", "gr8", "sub_8bit"),
            Parts::low("gr32", "gr16", "sub_16bit"),
        ];
        if target.has("avx") {
            arguments.push(("vr256", "ymm4 ymm5"));
            parts.push(Parts::low("vr256", "vr128", "sub_xmm"));
        }
        Registers {
            integers: Registers::names("gr32 gr64"),
            stack_address: ("gr64".into(), 0),
            arguments: Registers::by_class(&arguments),
            parts,
            reads_parts_directly: false,
            copies: Vec::new(),
            clobberable: Registers::names("rbx r10 r11 r12 r13 r14 r15"),
            reserved: Registers::names("rip ssp mxcsr"),
            never_killed: Some(Register::physical("eflags")),
            exception: Registers::names("rax rdx"),
            has_calls: true,
            return_instruction: "RET 0",
        }
    }

    fn selects(&self, row: &Row, target: &Target, accepts: &dyn Fn(&str) -> bool) -> bool {
        // In a release that knows APX, only the encoder makes the forms with a short immediate or a shift by one.
        let is_short = ["ri8", "mi8", "r1", "m1"].iter().any(|it| row.opcode.ends_with(it));
        let has_no_other = ["BT", "SHLD", "SHRD", "MOV"].iter().any(|it| row.opcode.starts_with(it));
        if is_short && !has_no_other && accepts("$eax = ADD32rr_ND undef $eax, undef $eax, implicit-def $eflags") {
            return false;
        }
        let is_vector = |field: &Field| matches!(field.kind, FieldKind::Def(class) | FieldKind::Use(class) if !class.name.starts_with(['g', 's']));
        // With AVX, the older encodings are never selected.
        let is_legacy =
            row.fields.iter().any(is_vector) && !row.opcode.starts_with(['V', 'A', 'F']) && target.has("avx");
        !is_legacy && !row.opcode.ends_with("_NOREX") && !LEFT_OUT.split(' ').any(|start| row.opcode.starts_with(start))
    }

    fn usual_opcodes(&self) -> &'static str {
        "ADD32rr ADD64rr ADD32ri ADD64ri32 SUB32rr SUB64rr AND32rr AND32ri OR64rr XOR32rr INC32r SHL32ri SHL64ri SHR64ri \
         SAR32ri IMUL32rr LEA64r LEA64_32r MOVZX32rr8 MOVSX64rr32 MOV32ri CMOV32rr CMOV64rr SETCCr ADD8rr ADD16rr MOV32rm \
         MOV64rm MOV8rm MOV16rm MOVUPSrm VMOVUPSrm MOV32mr MOV64mr MOV8mr MOV16mr MOV32mi MOVUPSmr VMOVUPSmr ADD32rm ADD64mr \
         PADDDrr VPADDDrr"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["noredzone"]
    }

    fn class(&self, _: &Row, field: &Field, _: &Target) -> Option<Name> {
        let (FieldKind::Def(class) | FieldKind::Use(class)) = field.kind else { return None };
        (field.name != "segment").then(|| class.name.into())
    }

    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, earlier: &[Operand]) -> Option<Operand> {
        let is_sum = row.opcode.starts_with("LEA");
        match (field.name, field.kind) {
            ("scale", _) => Some(if is_sum { f.pick(&[1, 1, 1, 2, 4, 8]) } else { 1 }.into()),
            ("index", _) if earlier.last() != Some(&1.into()) || (is_sum && f.chance(50)) => {
                let value = f.integer("gr64".into());
                Some(index(f, value))
            }
            ("index" | "segment", _) => Some(Register::None.used().into()),
            // Selection gives a number its sign.
            ("imm", FieldKind::Immediate(range)) if range != Range::ANY && range.min < 0 => {
                Some(f.number(Range::between(range.min, !range.min)).into())
            }
            _ => None,
        }
    }

    fn prepare(&self, f: &mut Ssa, row: &Row, instruction: &mut Instruction) {
        let (specials, wrap_flags) = (f.swarm.specials, f.swarm.wrap_flags);
        if f.chance(2 * specials) {
            add_index(f, row, instruction);
        }
        let unnamed: Vec<Register> = row.implicit.iter().filter(|it| !it.is_def()).map(|it| it.register).collect();
        let mut copies = Vec::new();
        for &register in &unnamed {
            let Some(class) = class_of_unnamed(register).map(Name::from) else { continue };
            copies.extend(f.source(class).map(|value| format!("{register} = COPY {value}")));
        }
        let has_flags = f.writer_of("eflags").is_some_and(gives_all_flags);
        if unnamed.contains(&Register::physical("eflags")) && (!has_flags || f.chance(30)) {
            let comparison = f.comparison();
            compare(f, comparison);
        }
        copies.iter().for_each(|copy| f.write(copy));
        instruction.flags.set(Flag::NoFpException, unnamed.contains(&Register::physical("mxcsr")));
        if ["ADD32r", "ADD64r", "SUB32r", "SUB64r"].iter().any(|stem| row.opcode.starts_with(stem))
            && f.chance(wrap_flags)
        {
            instruction.flags.set(f.pick(&[Flag::NoSignedWrap, Flag::NoUnsignedWrap]), true);
        }
    }

    fn conclude(&self, f: &mut Ssa, row: &Row) {
        for register in row.implicit.iter().filter(|it| it.is_def()).map(|it| it.register) {
            if let Some(class) = class_of_unnamed(register) {
                let result = f.copy(class.into(), register.used().into());
                f.offer(result);
            }
        }
    }

    fn transfer(&self, row: &Row, _: &Target) -> Option<Transfer> {
        let (memory, base) = (row.get::<Memory>()?, row.position("base"));
        let offset = row.position("offset").map(|position| (position, Range::signed(32)));
        Some(Transfer { frame_index: base, offset, ..Transfer::new(base, Some(memory.bytes), memory.alignment) })
    }

    fn offset_operand(&self, _: &Row, bytes: i64, _: &Target) -> i64 {
        bytes
    }

    /// A zero extension: a move of the low part, which clears the rest.
    fn make(&self, f: &mut Ssa, class: Name) -> Option<Register> {
        let (part, index, opcode) = match class.as_str() {
            "gr64" => ("gr32", "sub_32bit", "MOV32rr"),
            "vr256" => ("vr128", "sub_xmm", "VMOVAPSrr"),
            _ => return None,
        };
        let source = f.source(part.into())?;
        let moved = f.compute(part, &format!("{opcode} {source}"));
        Some(f.compute(class, &format!("SUBREG_TO_REG 0, {moved}, %subreg.{index}")))
    }

    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register {
        match (value, size(class)) {
            (0, ("32", _)) => f.compute(class, "MOV32r0 implicit-def $eflags"),
            (_, (bits, long)) => f.compute(class, &format!("MOV{bits}ri{long} {value}")),
        }
    }

    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register {
        let (bits, long) = size(class);
        f.compute(class, &format!("ADD{bits}ri{long} {value}, {amount}, implicit-def $eflags"))
    }

    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register {
        let (bits, long) = size(class);
        f.compute(class, &format!("AND{bits}ri{long} {value}, 15, implicit-def $eflags"))
    }

    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register> {
        let text = match symbol.kind {
            SymbolKind::Stack(_) => format!("LEA64r {symbol}, 1, $noreg, 0, $noreg"),
            _ => format!("LEA64r $rip, 1, $noreg, {symbol}, $noreg"),
        };
        Some(f.compute("gr64", &text))
    }

    fn branch_if(&self, f: &mut Ssa, comparison: Comparison, block: u32) {
        compare(f, comparison);
        f.between_compare_and_branch("eflags");
        if !f.writer_of("eflags").is_some_and(gives_all_flags) {
            compare(f, comparison);
        }
        f.write(&format!("JCC_1 %bb.{block}, {}, implicit $eflags", CONDITIONS[comparison.predicate as usize]));
    }

    fn jump(&self, block: u32, _: &Target) -> String {
        format!("JMP_1 %bb.{block}")
    }

    fn call(&self, _: &mut Ssa) -> Call {
        Call { start: CALL_START, call: CALL.into(), end: CALL_END, has_frame_size: false }
    }

    fn tail_call(&self, _: &Target) -> Option<&'static str> {
        Some("TCRETURNdi64 &callee, 0, csr_64, implicit $rsp, implicit $ssp")
    }
}
