//! ARM and Thumb code as instruction selection leaves it.

use passproof_mir::{Instruction, Name, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::arm::{
    self, Encoding, Indexing, InstructionSet, Offset, Shape, Shift, is_modified_immediate,
};
use passproof_semantics::{Field, FieldKind, Range, Row, Target, Trait};

use super::code::ALWAYS;
use crate::Subtarget;
use crate::ssa::{Call, Comparison, Parts, Registers, Selector, Ssa, Transfer};

pub(crate) struct Arm;

/// Releases differ in whether these CPUs have NEON unless it is asked for.
const SUBTARGETS: &[Subtarget] = &[
    Subtarget::new("armv7-linux-gnueabihf", "cortex-a15", "-thumb-mode,+neon"),
    Subtarget::new("thumbv7-linux-gnueabihf", "cortex-a9", "+thumb-mode,+neon"),
    Subtarget::new("thumbv7m-none-eabi", "cortex-m3", "+thumb-mode"),
    Subtarget::new("armv8r-none-eabihf", "cortex-r52", "-thumb-mode,+neon"),
    Subtarget::new("thumbv8.1m.main-none-eabihf", "cortex-m55", "+thumb-mode"),
    Subtarget::new("thumbv6m-none-eabi", "cortex-m0", "+thumb-mode"),
];

/// Parts of the opcodes that take a symbol, that only later passes make, that are valid only in a sequence, or that need
/// a high register. The shifts through the carry set or read only some of the flags.
const LEFT_OUT: [&str; 23] = [
    "Loop",
    "LEApcrel",
    "LDRLIT",
    "LDRcp",
    "pci",
    "tADDframe",
    "_TC",
    "MQPRCopy",
    "t2IT",
    "ADJCALLSTACK",
    "STACK_GUARD",
    "FMSTAT",
    "tCBZ",
    "tCBNZ",
    "_JT",
    "t2LE",
    "tBfar",
    "tMOVSr",
    "hir",
    "Rs1",
    "_glue",
    "_flag",
    "RRX",
];

/// The one of these that the subtarget has: ARM's, Thumb-2's or Thumb-1's.
fn own<T: Copy>(target: &Target, choices: [T; 3]) -> T {
    choices[InstructionSet::of(target) as usize]
}

/// The class of virtual core registers that every instruction takes.
fn core_class(target: &Target) -> Name {
    own(target, ["rgpr", "rgpr", "tgpr"]).into()
}

fn has_vfp(target: &Target) -> bool {
    target.row("VLDRS").is_some()
}

fn quad_class(target: &Target) -> Option<&'static str> {
    [("mve", "mqpr"), ("neon", "qpr")].into_iter().find(|(feature, _)| target.has(feature)).map(|(_, class)| class)
}

fn compare(f: &mut Ssa, Comparison { class, left, right, .. }: Comparison) {
    let right = match right {
        Operand::Immediate(number) if number < 0 => Arm.constant(f, class, number).used().into(),
        _ => right,
    };
    let opcodes =
        if right.immediate().is_some() { ["CMPri", "t2CMPri", "tCMPi8"] } else { ["CMPrr", "t2CMPrr", "tCMPr"] };
    f.write(&format!("{} {left}, {right}, 14, $noreg, implicit-def $cpsr", own(f.target, opcodes)));
}

/// LLVM takes every write of the flags for one of all four, so code that reads an older C or V is not valid input.
fn sets_all_flags(instruction: &Instruction) -> bool {
    let is_arithmetic =
        ["ADD", "ADC", "SUB", "SBC", "RSB", "RSC", "CMP", "CMN"].iter().any(|it| instruction.opcode.contains(it));
    is_arithmetic && instruction.opcode != "tADDframe"
}

fn modified_immediate(f: &mut Ssa, row: &Row) -> i64 {
    let number = f.number(Range::unsigned(32));
    let byte = f.number(Range::unsigned(8));
    let rotated = i64::from((byte as u32).rotate_right(f.between(0, 31) as u32));
    let fits = |&value: &i64| row.get().is_some_and(|&encoding| is_modified_immediate(encoding, value));
    [number, if f.chance(20) { rotated } else { byte }].into_iter().find(fits).unwrap_or(byte) as i32 as i64
}

/// The operand `offset` of an access that adds a register.
fn index_operand(f: &mut Ssa, mode: Offset) -> Option<i64> {
    match mode {
        Offset::Mode2Register => {
            let shift = f.pick(&[Shift::Lsl, Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror]);
            let shifted = (shift as i64) << 13 | f.immediate(shift.index_amounts());
            Some(f.pick(&[0, shifted, shifted]) | f.between(0, 1) << 12)
        }
        _ => None,
    }
}

impl Selector for Arm {
    fn architecture(&self) -> &'static str {
        "arm"
    }

    fn subtargets(&self) -> &'static [Subtarget] {
        SUBTARGETS
    }

    fn registers(&self, target: &Target, _: &dyn Fn(&str) -> bool) -> Registers {
        let core = core_class(target);
        let mut registers = Registers {
            integers: vec![core],
            stack_address: (core, 0),
            arguments: Registers::by_class(&[(&core, "r0 r1 r2 r3")]),
            clobberable: Registers::names(own(target, ["r4 r5 r8 r10 r12 lr", "r4 r5 r8 r10 r12 lr", "r4 r5"])),
            reserved: Registers::names("fpscr fpscr_rm"),
            never_killed: None,
            exception: Registers::names("r0 r1"),
            has_calls: true,
            return_instruction: own(target, ["BX_RET 14, $noreg", "tBX_RET 14, $noreg", "tBX_RET 14, $noreg"]),
            ..Registers::default()
        };
        if has_vfp(target) {
            registers.arguments.extend(Registers::by_class(&[("spr", "s0 s1"), ("dpr", "d1 d2 d3")]));
            registers.copies = vec![[core, "spr".into()], ["spr".into(), "hpr".into()]];
            if let Some(quad) = quad_class(target) {
                registers.arguments.extend(Registers::by_class(&[(quad, "q2 q3")]));
                registers.parts.push(Parts::all(quad, "dpr", "dsub_0 dsub_1"));
            }
            registers.copies.push(["dpr".into(), "dpr_vfp2".into()]);
            registers.parts.push(Parts::all("dpr_vfp2", "spr", "ssub_0 ssub_1"));
        }
        registers
    }

    fn selects(&self, row: &Row, target: &Target, accepts: &dyn Fn(&str) -> bool) -> bool {
        if row.is(Trait::Branch) {
            return row.opcode == own(target, ["Bcc", "t2Bcc", "tBcc"]);
        }
        let transfer = row.get::<arm::Transfer>();
        // The allocator keeps neither rule of a pair: even and odd in ARM's own encoding, and apart from a moving base.
        let is_arm = row.get() == Some(&Encoding::Arm);
        let needs_pair =
            transfer.is_some_and(|it| it.shape == Shape::Pair && (is_arm || it.indexing != Indexing::Offset));
        // LLVM 14 gave MVE instructions one more operand.
        let has_own_layout =
            || row.position("counter").is_some() == accepts("$q0 = MVE_VLDRWU32 undef $r0, 0, 0, $noreg, $noreg");
        let names_one_register = |field: &Field| matches!(field.kind, FieldKind::Def(class) | FieldKind::Use(class) if matches!(class.name, "gprsp" | "lr"));
        // Old processors cannot move between low registers without the S bit.
        let is_movable = target.has("v6") || row.opcode != "tMOVr";
        Encoding::is_selected(row, target)
            && is_movable
            && !needs_pair
            && !row.fields.iter().any(names_one_register)
            && !LEFT_OUT.iter().any(|part| row.opcode.contains(part))
            && (row.position("vpred").is_none() || has_own_layout())
    }

    fn usual_opcodes(&self) -> &'static str {
        "ADDri ADDrr ADDrsi SUBri SUBrr RSBri ANDri ANDrr ORRrr EORrr MOVi MOVsi MOVi32imm MUL UXTB CMPri CMPrr MOVCCr \
         MOVCCi LDRi12 LDRi12 LDRBi12 LDRH STRi12 STRi12 STRBi12 STRH \
         t2ADDri t2ADDrr t2ADDrs t2SUBri t2SUBrr t2ANDri t2ANDrr t2ORRrr t2EORrr t2MOVi t2LSLri t2LSRri t2MOVi32imm t2MUL \
         t2UXTB t2CMPri t2CMPrr t2MOVCCr t2MOVCCi t2LDRi12 t2LDRi12 t2LDRBi12 t2LDRHi12 t2STRi12 t2STRi12 t2STRBi12 \
         tADDi3 tADDi8 tADDrr tSUBrr tAND tORR tEOR tMOVi8 tLSLri tLSRri tMUL tUXTB tCMPr tLDRi tLDRi tLDRBi tSTRi tSTRi \
         tSTRHi VLDRS VLDRD VSTRS VSTRD VMOVDRR VADDv4i32 VEORq"
    }

    fn class(&self, _: &Row, field: &Field, target: &Target) -> Option<Name> {
        let (FieldKind::Def(class) | FieldKind::Use(class)) = field.kind else { return None };
        match class.name {
            "gpr" | "gprnopc" | "rgpr" => Some(core_class(target)),
            "dpair" | "qpr" => quad_class(target).map(Name::from),
            "ccr" | "vccr" => None,
            name => Some(name.into()),
        }
    }

    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, _: &[Operand]) -> Option<Operand> {
        let (flags, none) = (Register::physical("cpsr"), Operand::from(Register::None.used()));
        let is_conditional = row.is(Trait::Branch) || row.position("choice").is_some();
        let must_set_flags = row.get() == Some(&Encoding::Narrow) || row.implicit.iter().any(|it| it.is_def());
        let transfer = row.get::<arm::Transfer>();
        let specials = f.swarm.specials;
        Some(match field.name {
            "cond" if row.is(Trait::Branch) => f.between(0, ALWAYS - 1).into(),
            "cond" => ALWAYS.into(),
            "choice" => f.between(0, ALWAYS - 1).into(),
            "flags" if is_conditional => flags.used().into(),
            "S" if must_set_flags || f.chance(specials) => flags.defined().into(),
            "flags" | "S" | "counter" | "mask" => none,
            "vpred" | "align" => 0.into(),
            "modified" => modified_immediate(f, row).into(),
            "shift" => {
                let shift = f.pick(&Shift::ALL[..4]);
                shift.encode(f.number(shift.amounts())).into()
            }
            "kept" => i64::from(!(u32::MAX >> f.between(0, 31) << f.between(0, 31)) as i32).into(),
            "Rm" if transfer.is_some_and(|it| it.offset.reach().is_some()) => none,
            "offset" => index_operand(f, transfer?.offset)?.into(),
            _ => return None,
        })
    }

    fn prepare(&self, f: &mut Ssa, _: &Row, instruction: &mut Instruction) {
        let flags = Register::physical("cpsr");
        let reads_flags = instruction.uses().any(|used| used.register == flags);
        if reads_flags && (!f.writer_of("cpsr").is_some_and(sets_all_flags) || f.chance(30)) {
            let comparison = f.comparison();
            compare(f, comparison);
        }
    }

    fn transfer(&self, row: &Row, target: &Target) -> Option<Transfer> {
        let own: &arm::Transfer = row.get()?;
        let (base, reach) = (row.position("Rn"), own.offset.reach());
        let bytes = own.data.bytes() << u32::from(own.shape == Shape::Pair);
        let takes_object = own.indexing == Indexing::Offset
            && own.shape == Shape::One
            && reach.is_some_and(|reach| reach.max > 0)
            && matches!(row.get(), Some(Encoding::Arm | Encoding::Thumb2 | Encoding::Vfp));
        Some(Transfer {
            frame_index: base.filter(|_| takes_object),
            offset: row.position("offset").zip(reach),
            has_index: reach.is_none(),
            is_post_indexed: own.indexing == Indexing::Post,
            writeback: row.position("wb"),
            ..Transfer::new(base, Some(bytes), own.alignment(target))
        })
    }

    fn offset_operand(&self, row: &Row, bytes: i64, _: &Target) -> i64 {
        row.get::<arm::Transfer>().map_or(bytes, |transfer| transfer.offset.operand(bytes))
    }

    fn make(&self, f: &mut Ssa, class: Name) -> Option<Register> {
        if class != "tgpr" {
            return None;
        }
        let source = f.source(core_class(f.target))?;
        Some(f.copy(class, source.used().into()))
    }

    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register {
        let is_byte = (0..256).contains(&value);
        match InstructionSet::of(f.target) {
            InstructionSet::Thumb1 => {
                let result = f.new_register(class);
                f.write(&format!("{result}, $cpsr = tMOVi8 {}, 14, $noreg", value & 0xff));
                result
            }
            InstructionSet::Arm if is_byte => f.compute(class, &format!("MOVi {value}, 14, $noreg, $noreg")),
            InstructionSet::Thumb2 if is_byte => f.compute(class, &format!("t2MOVi {value}, 14, $noreg, $noreg")),
            InstructionSet::Thumb2 => f.compute(class, &format!("t2MOVi32imm {value}")),
            InstructionSet::Arm if f.target.has("v6t2") => f.compute(class, &format!("MOVi32imm {value}")),
            InstructionSet::Arm => f.compute(class, &format!("MVNi {}, 14, $noreg, $noreg", value & 0xff)),
        }
    }

    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register {
        let (operation, size) = (if amount < 0 { "SUB" } else { "ADD" }, amount.abs());
        let result = f.new_register(class);
        f.write(&match InstructionSet::of(f.target) {
            InstructionSet::Arm => format!("{result} = {operation}ri {value}, {size}, 14, $noreg, $noreg"),
            InstructionSet::Thumb2 => format!("{result} = t2{operation}ri {value}, {size}, 14, $noreg, $noreg"),
            InstructionSet::Thumb1 => format!("{result}, $cpsr = t{operation}i8 {value}, {size}, 14, $noreg"),
        });
        result
    }

    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register {
        if InstructionSet::of(f.target) != InstructionSet::Thumb1 {
            return f
                .compute(class, &format!("{}ANDri {value}, 15, 14, $noreg, $noreg", own(f.target, ["", "t2", ""])));
        }
        let result = f.new_register(class);
        f.write(&format!("{result}, $cpsr = tLSRri {value}, 28, 14, $noreg"));
        result
    }

    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register> {
        let text = match (symbol.kind, InstructionSet::of(f.target)) {
            (SymbolKind::Stack(_), InstructionSet::Arm) => format!("ADDri {symbol}, 0, 14, $noreg, $noreg"),
            (SymbolKind::Stack(_), InstructionSet::Thumb2) => format!("t2ADDri {symbol}, 0, 14, $noreg, $noreg"),
            (SymbolKind::Stack(_), InstructionSet::Thumb1) => format!("tADDframe {symbol}, 0, implicit-def $cpsr"),
            // MIR cannot name an external symbol in a constant pool, where this may end up.
            (SymbolKind::Global(_), _) if f.target.has("v6t2") => {
                format!("{}MOVi32imm {symbol}", own(f.target, ["", "t2", "t2"]))
            }
            _ => return None,
        };
        Some(f.compute(core_class(f.target), &text))
    }

    fn branch_if(&self, f: &mut Ssa, comparison: Comparison, block: u32) {
        compare(f, comparison);
        let opcode = own(f.target, ["Bcc", "t2Bcc", "tBcc"]);
        f.write(&format!("{opcode} %bb.{block}, {}, $cpsr", comparison.predicate.condition_code()));
    }

    fn jump(&self, block: u32, target: &Target) -> String {
        match InstructionSet::of(target) {
            InstructionSet::Arm => format!("B %bb.{block}"),
            InstructionSet::Thumb2 => format!("t2B %bb.{block}, 14, $noreg"),
            InstructionSet::Thumb1 => format!("tB %bb.{block}, 14, $noreg"),
        }
    }

    fn call(&self, f: &mut Ssa) -> Call {
        let opcode = own(f.target, ["BL", "tBL 14, $noreg,", "tBL 14, $noreg,"]);
        let mask = if f.target.triple.contains("apple") { "csr_ios" } else { "csr_aapcs" };
        Call {
            start: "ADJCALLSTACKDOWN 0, 0, 14, $noreg, implicit-def $sp, implicit $sp",
            call: format!("{opcode} &callee, {mask}, implicit-def $lr, implicit $sp, implicit-def $sp"),
            end: "ADJCALLSTACKUP 0, -1, 14, $noreg, implicit-def $sp, implicit $sp",
            has_frame_size: true,
        }
    }

    fn tail_call(&self, target: &Target) -> Option<&'static str> {
        (InstructionSet::of(target) != InstructionSet::Thumb1).then_some("TCRETURNdi &callee, 0, implicit $sp")
    }
}
