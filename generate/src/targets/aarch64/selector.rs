//! AArch64 code as instruction selection leaves it.

use passproof_mir::{Flag, Instruction, Name, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::aarch64::{self, Addressing, Operation};
use passproof_semantics::{Field, FieldKind, Range, Row, Target, Trait};

use super::LINUX;
use crate::Subtarget;
use crate::ssa::{Call, Comparison, Parts, Registers, Selector, Ssa, Transfer};

pub(crate) struct AArch64;

/// Their registers serve both where 31 is the zero register and where it is the stack pointer.
const WORD: &str = "gpr32common";
const DOUBLEWORD: &str = "gpr64common";

const SUBTARGETS: &[Subtarget] = &[
    Subtarget::new(LINUX, "generic", ""),
    Subtarget::new(LINUX, "cortex-a57", ""),
    Subtarget::new(LINUX, "exynos-m5", "+lse"),
    Subtarget::new("arm64-apple-ios", "apple-a14", ""),
    Subtarget::new(LINUX, "falkor", ""),
];

/// They are valid only as parts of a sequence, or with one of a few numbers.
const LEFT_OUT: [&str; 7] = ["ADJCALLSTACK", "LOAD_STACK_GUARD", "MOVbaseTLS", "MSR", "MRS", "BRK", "F128CSEL"];

fn letter(class: Name) -> char {
    if class == WORD { 'W' } else { 'X' }
}

fn compare(f: &mut Ssa, Comparison { class, left, right, .. }: Comparison) {
    let width = letter(class);
    let text = match right {
        Operand::Immediate(number) if number < 0 => format!("ADDS{width}ri {left}, {}, 0", -number),
        Operand::Immediate(number) => format!("SUBS{width}ri {left}, {number}, 0"),
        _ => format!("SUBS{width}rr {left}, {right}"),
    };
    let difference = f.compute(class, &format!("{text}, implicit-def $nzcv"));
    if f.chance(5) {
        f.offer(difference);
    }
}

impl Selector for AArch64 {
    fn architecture(&self) -> &'static str {
        "aarch64"
    }

    fn subtargets(&self) -> &'static [Subtarget] {
        SUBTARGETS
    }

    fn registers(&self, _: &Target, _: &dyn Fn(&str) -> bool) -> Registers {
        let mut parts = vec![
            Parts::low(DOUBLEWORD, WORD, "sub_32"),
            Parts::low("fpr128", "fpr64", "dsub"),
            Parts::low("fpr64", "fpr32", "ssub"),
        ];
        for (letter, member) in [("q", "fpr128"), ("d", "fpr64")] {
            for count in 2..=4 {
                let indices: String = (0..count).map(|index| format!("{letter}sub{index} ")).collect();
                parts.push(Parts::all(&letter.repeat(count), member, &indices));
            }
        }
        Registers {
            integers: vec![WORD.into(), DOUBLEWORD.into()],
            stack_address: (DOUBLEWORD.into(), 0),
            arguments: Registers::by_class(&[
                (DOUBLEWORD, "x0 x1 x2 x3"),
                (WORD, "w4 w5 w6 w7"),
                ("fpr128", "q0 q1"),
                ("fpr64", "d2 d3"),
                ("fpr32", "s4 s5"),
                ("fpr16", "h6"),
                ("fpr8", "b7"),
            ]),
            parts,
            reads_parts_directly: false,
            copies: vec![
                [WORD.into(), "fpr32".into()],
                [DOUBLEWORD.into(), "fpr64".into()],
                ["fpr128".into(), "fpr128_lo".into()],
            ],
            clobberable: Registers::numbered("x", (8..18).chain(19..27)),
            reserved: Registers::names("fpcr wzr xzr"),
            never_killed: None,
            exception: Registers::names("x0 x1"),
            has_calls: true,
            return_instruction: "RET_ReallyLR",
        }
    }

    fn selects(&self, row: &Row, _: &Target, _: &dyn Fn(&str) -> bool) -> bool {
        // A tag is stored only by the passes that tag the stack.
        let is_tag =
            row.opcode == "LDG" || row.get::<aarch64::Transfer>().is_some_and(|it| it.operation == Operation::Tag);
        !is_tag && !LEFT_OUT.iter().any(|start| row.opcode.starts_with(start))
    }

    fn usual_opcodes(&self) -> &'static str {
        "ADDWrr ADDXrr SUBWrr SUBXrr ADDWri ADDXri SUBWri ANDWrr ANDXrr ANDWri ANDXri ORRWrr ORRXrr EORWrr EORXrr ADDXrs \
         ORRWrs UBFMWri UBFMXri SBFMXri MADDWrrr MADDXrrr MOVi32imm MOVi64imm SUBSWri SUBSXrr ANDSWri CSELWr CSELXr \
         CSINCWr LDRWui LDRXui LDRBBui LDRDui LDRQui LDURXi STRWui STRXui STRBBui STRHHui STRSui STRDui STRQui STURWi \
         ADDv4i32 FMULv4f32 FMOVXDr"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &[r#""branch-target-enforcement""#, r#""sign-return-address"="all""#]
    }

    fn class(&self, row: &Row, field: &Field, _: &Target) -> Option<Name> {
        let (FieldKind::Def(class) | FieldKind::Use(class)) = field.kind else { return None };
        Some(match class.name {
            "gpr32" | "gpr32sp" => WORD.into(),
            "gpr64" | "gpr64sp" => DOUBLEWORD.into(),
            // The lane's number takes a bit of the register's.
            _ if field.name == "Rm" && row.opcode.ends_with("i16_indexed") => "fpr128_lo".into(),
            name => name.into(),
        })
    }

    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, _: &[Operand]) -> Option<Operand> {
        let specials = f.swarm.specials;
        match (field.name, field.kind) {
            // A plain multiplication adds zero.
            (name, FieldKind::Use(class))
                if matches!(class.name, "gpr32" | "gpr64")
                    && field.tied_to.is_none()
                    && !row.is(Trait::Branch)
                    && f.chance(if name == "Ra" { 70 } else { specials }) =>
            {
                Some(Register::physical(if class.bits == 32 { "wzr" } else { "xzr" }).used().into())
            }
            // The two that always hold are never selected.
            ("cond", _) => Some(f.between(0, 13).into()),
            ("shift", _) if f.chance(50) => Some(0.into()),
            ("imm", _) if row.opcode == "MOVi64imm" && f.chance(30) => Some(f.immediate(Range::ANY).into()),
            _ => None,
        }
    }

    fn prepare(&self, f: &mut Ssa, row: &Row, instruction: &mut Instruction) {
        let flags = Register::physical("nzcv");
        if instruction.uses().any(|used| used.register == flags) && (f.writer_of("nzcv").is_none() || f.chance(30)) {
            let comparison = f.comparison();
            compare(f, comparison);
        }
        let wrap_flags = f.swarm.wrap_flags;
        if ["ADDW", "ADDX", "SUBW", "SUBX"].iter().any(|stem| row.opcode.starts_with(stem)) && f.chance(wrap_flags) {
            instruction.flags.set(f.pick(&[Flag::NoSignedWrap, Flag::NoSignedWrap, Flag::NoUnsignedWrap]), true);
        }
    }

    fn transfer(&self, row: &Row, target: &Target) -> Option<Transfer> {
        let base = row.position("Rn");
        let Some(&own) = row.get::<aarch64::Transfer>() else {
            let is_ordered = row.is(Trait::SideEffects) && (row.is(Trait::Loads) || row.is(Trait::Stores));
            let bytes = 1 << "BHWX".find(row.opcode.chars().last()?)?;
            return is_ordered.then(|| Transfer::new(base, Some(bytes), bytes));
        };
        let has_index = own.addressing.has_index_register();
        let alignment = if target.has("strict-align") { own.element.bytes } else { 1 };
        Some(Transfer {
            frame_index: base.filter(|_| matches!(own.addressing, Addressing::Scaled | Addressing::Unscaled)),
            offset: row.position("imm").map(|position| (position, own.range().scaled(own.unit()))),
            has_index,
            is_post_indexed: own.addressing == Addressing::PostIndex,
            writeback: row.position("wback"),
            ..Transfer::new(base, Some(own.bytes()), alignment)
        })
    }

    fn offset_operand(&self, row: &Row, bytes: i64, _: &Target) -> i64 {
        bytes / row.get::<aarch64::Transfer>().map_or(1, |transfer| transfer.unit())
    }

    /// A zero extension: a move of the low part, which clears the rest.
    fn make(&self, f: &mut Ssa, class: Name) -> Option<Register> {
        let (part, index, opcode, rest) = match class.as_str() {
            DOUBLEWORD => (WORD, "sub_32", "ORRWrs $wzr,", ", 0"),
            "fpr128" => ("fpr64", "dsub", "FMOVDr", ""),
            _ => return None,
        };
        let source = f.source(part.into())?;
        let moved = f.compute(part, &format!("{opcode} {source}{rest}"));
        Some(f.compute(class, &format!("SUBREG_TO_REG 0, {moved}, %subreg.{index}")))
    }

    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register {
        match (value, letter(class)) {
            (0, 'W') => f.compute(class, "COPY $wzr"),
            (0, _) => f.compute(class, "COPY $xzr"),
            (_, 'W') => f.compute(class, &format!("MOVi32imm {value}")),
            _ => f.compute(class, &format!("MOVi64imm {value}")),
        }
    }

    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register {
        let operation = if amount < 0 { "SUB" } else { "ADD" };
        f.compute(class, &format!("{operation}{}ri {value}, {}, 0", letter(class), amount.abs()))
    }

    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register {
        f.compute(class, &format!("UBFM{}ri {value}, 0, 3", letter(class)))
    }

    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register> {
        let text = match symbol.kind {
            SymbolKind::Stack(_) => format!("ADDXri {symbol}, 0, 0"),
            _ => format!(
                "MOVaddr target-flags(aarch64-page) {symbol}, target-flags(aarch64-pageoff, aarch64-nc) {symbol}"
            ),
        };
        Some(f.compute(DOUBLEWORD, &text))
    }

    fn branch_if(&self, f: &mut Ssa, comparison: Comparison, block: u32) {
        compare(f, comparison);
        f.between_compare_and_branch("nzcv");
        f.write(&format!("Bcc {}, %bb.{block}, implicit $nzcv", comparison.predicate.condition_code()));
    }

    fn jump(&self, block: u32, _: &Target) -> String {
        format!("B %bb.{block}")
    }

    fn call(&self, f: &mut Ssa) -> Call {
        let mask = if f.target.triple.contains("apple") { "csr_darwin_aarch64_aapcs" } else { "csr_aarch64_aapcs" };
        Call {
            start: "ADJCALLSTACKDOWN 0, 0, implicit-def $sp, implicit $sp",
            call: format!("BL &callee, {mask}, implicit-def $lr, implicit $sp, implicit-def $sp"),
            end: "ADJCALLSTACKUP 0, 0, implicit-def $sp, implicit $sp",
            has_frame_size: true,
        }
    }

    fn tail_call(&self, _: &Target) -> Option<&'static str> {
        Some("TCRETURNdi &callee, 0, csr_aarch64_aapcs, implicit $sp")
    }
}
