//! Data processing: arithmetic, logic, comparisons, moves, shifts and selections.

use passproof_smt::Term;

use super::encoding::{CONDITION, Encoding, S_BIT, WIDE, word};
use super::hidden;
use super::registers::{GPR, LOW, NOT_PC, PLAIN, PLAIN_OR_ZERO, STACK, register_number};
use super::shifter::Operand2::{self, *};
use super::shifter::Shift::{self, Asr, Lsl, Lsr, Ror, Rrx};
use crate::targets::nzcv::{self, Nzcv};
use crate::{Class, Field, Machine, Op, Range, Row, Target};
use Operation::*;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Add,
    Adc,
    Sub,
    Sbc,
    Rsb,
    Rsc,
    And,
    Bic,
    Eor,
    Orr,
    Orn,
    Mov,
    Mvn,
}

impl Operation {
    fn result(self, m: &mut Machine, n: Term, operand: Term) -> Term {
        match self {
            Add => m.add(n, operand),
            Sub => m.subtract(n, operand),
            Rsb => m.subtract(operand, n),
            Adc => n + operand + Nzcv::read_carry(m).zext(32),
            Sbc => n + !operand + Nzcv::read_carry(m).zext(32),
            Rsc => operand + !n + Nzcv::read_carry(m).zext(32),
            And => n & operand,
            Bic => n & !operand,
            Eor => n ^ operand,
            Orr => m.or(n, operand),
            Orn => n | !operand,
            Mov => operand,
            Mvn => !operand,
        }
    }

    /// `None` for a logical operation.
    fn arithmetic_flags(self, m: &mut Machine, n: Term, operand: Term) -> Option<Nzcv> {
        let (_, flags) = match self {
            Add => nzcv::add(n, operand),
            Sub => nzcv::subtract(n, operand),
            Rsb => nzcv::subtract(operand, n),
            Adc => nzcv::add_with_carry(n, operand, Nzcv::read_carry(m)),
            Sbc => nzcv::subtract_with_carry(n, operand, Nzcv::read_carry(m)),
            Rsc => nzcv::subtract_with_carry(operand, n, Nzcv::read_carry(m)),
            _ => return None,
        };
        Some(flags)
    }
}

/// `Rd = Rn <operation> operand`. It sets the flags if it has the S bit, or if `always_sets`.
fn process(m: &mut Machine, operation: Operation, second: Operand2, always_sets: bool) {
    let operand = second.value(m);
    let n = if matches!(operation, Mov | Mvn) { operand } else { m.get("Rn") };
    let result = operation.result(m, n, operand);
    if always_sets || m.op().has("S") {
        match operation.arithmetic_flags(m, n, operand) {
            Some(flags) => flags.write(m),
            None => {
                let carry = second.carry(m);
                Nzcv::write_logical(m, result, carry);
            }
        }
    }
    m.set("Rd", result);
}

/// A row whose second operand stands between the fields `before` and `after`. Without an S bit it keeps the flags.
fn row(
    encoding: Encoding,
    opcode: &str,
    what: (Operation, Operand2, Class),
    before: &[Field],
    after: &[&[Field]],
) -> Row {
    build(encoding, opcode, what, before, after, false)
}

/// As [`row`], for an opcode that always sets the flags.
fn setting(
    encoding: Encoding,
    opcode: &str,
    what: (Operation, Operand2, Class),
    before: &[Field],
    after: &[&[Field]],
) -> Row {
    build(encoding, opcode, what, before, after, true).writes("cpsr")
}

fn build(
    encoding: Encoding,
    opcode: &str,
    (operation, second, class): (Operation, Operand2, Class),
    before: &[Field],
    after: &[&[Field]],
    always_sets: bool,
) -> Row {
    let fields = [before, &second.fields(class), &after.concat()];
    let row = second.constrain(encoding.row(opcode, &fields, move |m| process(m, operation, second, always_sets)));
    let reads_carry = matches!(operation, Adc | Sbc | Rsc) || matches!(second, ByOne(Rrx));
    // llc wants the wide forms to name the flags as a result, whatever their S bit says.
    let row =
        if matches!(operation, Adc | Sbc | Rsc) && encoding != Encoding::Narrow { row.writes("cpsr") } else { row };
    if reads_carry { row.reads("cpsr") } else { row }
}

fn rd(class: Class) -> Field {
    Field::def("Rd", class)
}

fn rn(class: Class) -> Field {
    Field::register("Rn", class)
}

const BINARY: [(&str, Operation); 9] = [
    ("ADD", Add),
    ("ADC", Adc),
    ("SUB", Sub),
    ("SBC", Sbc),
    ("RSB", Rsb),
    ("AND", And),
    ("BIC", Bic),
    ("EOR", Eor),
    ("ORR", Orr),
];

const COMPARISONS: [(&str, Operation); 4] = [("CMP", Sub), ("CMN", Add), ("TST", And), ("TEQ", Eor)];
const SHIFTS: [(&str, Shift); 4] = [("LSL", Lsl), ("LSR", Lsr), ("ASR", Asr), ("ROR", Ror)];

pub(super) fn rows() -> Vec<Row> {
    let (arm, thumb2) = (Encoding::Arm, Encoding::Thumb2);
    let arm_forms = [("i", Modified(arm)), ("r", Register), ("si", Shifted), ("sr", ShiftedByRegister)];
    let thumb2_forms = [("i", Modified(thumb2)), ("r", Register), ("s", Shifted)];
    let families = [
        wide(WIDE[0], &arm_forms, ("RSC", Rsc)),
        wide(WIDE[1], &thumb2_forms, ("ORN", Orn)),
        arm_only(),
        thumb2_only(),
    ];
    families.into_iter().chain([narrow(), narrow_without_flags(), wide_moves(), selections()]).flatten().collect()
}

/// The instructions that take every form of second operand. `own` is the operation that only this encoding has.
fn wide(
    (encoding, prefix, class): (Encoding, &str, Class),
    forms: &[(&str, Operand2)],
    own: (&str, Operation),
) -> Vec<Row> {
    let mut rows = Vec::new();
    for &(suffix, second) in forms {
        let is_immediate = matches!(second, Modified(_));
        let class = if encoding == Encoding::Arm { GPR } else { class };
        let base = if encoding == Encoding::Arm { GPR } else { NOT_PC };
        for (name, operation) in BINARY.into_iter().chain([own]) {
            let registers = match operation {
                Add | Sub => [rd(if is_immediate { class } else { base }), rn(base)],
                _ => [rd(class), rn(class)],
            };
            let opcode = format!("{prefix}{name}r{suffix}");
            rows.push(row(encoding, &opcode, (operation, second, class), &registers, &[CONDITION, S_BIT]));
        }
        for (name, operation) in COMPARISONS {
            let first = [rn(if matches!(operation, Add | Sub) { base } else { class })];
            // LLVM marks the register forms of CMN with a z.
            let opcode = format!("{prefix}{name}{}r{suffix}", if operation == Add && !is_immediate { "z" } else { "" });
            rows.push(setting(encoding, &opcode, (operation, second, class), &first, &[CONDITION]));
        }
        rows.push(row(
            encoding,
            &format!("{prefix}MVN{suffix}"),
            (Mvn, second, class),
            &[rd(class)],
            &[CONDITION, S_BIT],
        ));
        // Thumb-2 moves a shifted register with LSL and its kin.
        if suffix != "s" {
            let class = if is_immediate { class } else { base };
            let opcode = format!("{prefix}MOV{suffix}");
            rows.push(row(encoding, &opcode, (Mov, second, class), &[rd(class)], &[CONDITION, S_BIT]));
        }
    }
    rows
}

fn arm_only() -> Vec<Row> {
    let (arm, result) = (Encoding::Arm, [rd(GPR)]);
    let by_one = [("LSRs1", Lsr), ("ASRs1", Asr), ("MOVsrl_glue", Lsr), ("MOVsra_glue", Asr)];
    let by_one = by_one.into_iter().chain([("MOVsrl_flag", Lsr), ("MOVsra_flag", Asr)]);
    let mut rows: Vec<Row> =
        by_one.map(|(name, shift)| setting(arm, name, (Mov, ByOne(shift), GPR), &result, &[])).collect();
    rows.push(row(arm, "RRX", (Mov, ByOne(Rrx), GPR), &result, &[]));
    rows.push(row(arm, "MOVr_TC", (Mov, Register, GPR), &result, &[CONDITION, S_BIT]));
    rows
}

fn thumb2_only() -> Vec<Row> {
    let (thumb2, result, optional) = (Encoding::Thumb2, [rd(PLAIN)], [CONDITION, S_BIT]);
    let mut rows = vec![row(thumb2, "t2RRX", (Mov, ByOne(Rrx), PLAIN), &result, &optional)];
    for (name, shift) in SHIFTS {
        rows.push(row(thumb2, &format!("t2{name}ri"), (Mov, ByImmediate(shift), PLAIN), &result, &optional));
        rows.push(row(thumb2, &format!("t2{name}rr"), (Mov, ByRegister(shift), PLAIN), &result, &optional));
    }
    let by_one = [("t2LSRs1", Lsr), ("t2ASRs1", Asr), ("t2MOVsrl_glue", Lsr), ("t2MOVsra_glue", Asr)];
    for (name, shift) in by_one.into_iter().chain([("t2MOVsrl_flag", Lsr), ("t2MOVsra_flag", Asr)]) {
        rows.push(setting(thumb2, name, (Mov, ByOne(shift), PLAIN), &result, &[CONDITION]));
    }
    for (name, operation) in [("ADD", Add), ("SUB", Sub)] {
        let (twelve_bits, stack) = ((operation, Unsigned(12), GPR), [rd(STACK), rn(STACK)]);
        rows.push(row(thumb2, &format!("t2{name}ri12"), twelve_bits, &[rd(PLAIN), rn(GPR)], &[CONDITION]));
        rows.push(row(thumb2, &format!("t2{name}spImm12"), twelve_bits, &stack, &[CONDITION]));
        rows.push(row(thumb2, &format!("t2{name}spImm"), (operation, Modified(thumb2), GPR), &stack, &optional));
    }
    rows
}

/// These set the flags outside an IT block and never inside one, which their S bit shows.
fn narrow() -> Vec<Row> {
    let (two, three) = ([rd(LOW), S_BIT[0]], [rd(LOW), S_BIT[0], rn(LOW)]);
    let in_place = [rd(LOW).tied("Rn"), S_BIT[0], rn(LOW)];
    let shifted_in_place = [rd(LOW).tied("Rm"), S_BIT[0]];
    let table: [(&str, Operation, Operand2, &[Field]); 22] = [
        ("tADDi3", Add, Unsigned(3), &three),
        ("tSUBi3", Sub, Unsigned(3), &three),
        ("tADDi8", Add, Unsigned(8), &in_place),
        ("tSUBi8", Sub, Unsigned(8), &in_place),
        ("tADDrr", Add, Register, &three),
        ("tSUBrr", Sub, Register, &three),
        ("tADC", Adc, Register, &in_place),
        ("tSBC", Sbc, Register, &in_place),
        ("tRSB", Rsb, Zero, &three),
        ("tAND", And, Register, &in_place),
        ("tBIC", Bic, Register, &in_place),
        ("tEOR", Eor, Register, &in_place),
        ("tORR", Orr, Register, &in_place),
        ("tMOVi8", Mov, Unsigned(8), &two),
        ("tMVN", Mvn, Register, &two),
        ("tLSLri", Mov, ByImmediate(Lsl), &two),
        ("tLSRri", Mov, ByImmediate(Lsr), &two),
        ("tASRri", Mov, ByImmediate(Asr), &two),
        ("tLSLrr", Mov, ByRegister(Lsl), &shifted_in_place),
        ("tLSRrr", Mov, ByRegister(Lsr), &shifted_in_place),
        ("tASRrr", Mov, ByRegister(Asr), &shifted_in_place),
        ("tROR", Mov, ByRegister(Ror), &shifted_in_place),
    ];
    let comparisons = [
        ("tCMPi8", Sub, Unsigned(8), LOW),
        ("tCMPr", Sub, Register, LOW),
        ("tCMPhir", Sub, Register, GPR),
        ("tCMNz", Add, Register, LOW),
        ("tTST", And, Register, LOW),
    ];
    let narrow = Encoding::Narrow;
    let results = table
        .map(|(name, operation, second, fields)| row(narrow, name, (operation, second, LOW), fields, &[CONDITION]));
    let comparisons = comparisons.map(|(name, operation, second, class)| {
        setting(narrow, name, (operation, second, class), &[rn(class)], &[CONDITION])
    });
    let copy = setting(narrow, "tMOVSr", (Mov, Register, LOW), &[rd(LOW)], &[]);
    results.into_iter().chain(comparisons).chain([copy]).collect()
}

fn narrow_without_flags() -> Vec<Row> {
    let stack = [rd(STACK).tied("Rn"), rn(STACK)];
    let table: [(&str, Operation, Operand2, &[Field]); 7] = [
        ("tMOVr", Mov, Register, &[rd(GPR)]),
        ("tADDhirr", Add, Register, &[rd(GPR).tied("Rn"), rn(GPR)]),
        ("tADDrSP", Add, Register, &[rd(GPR).tied("Rm"), rn(STACK)]),
        ("tADDrSPi", Add, Words(8), &[rd(LOW), rn(STACK)]),
        ("tADDspi", Add, Words(7), &stack),
        ("tSUBspi", Sub, Words(7), &stack),
        ("tADDspr", Add, Register, &stack),
    ];
    let rows = table.map(|(name, operation, second, fields)| {
        row(Encoding::Narrow, name, (operation, second, GPR), fields, &[CONDITION])
    });
    let frame = Encoding::Narrow.row("tADDframe", &[&[rd(LOW), word("object"), word("imm")]], |m| {
        let address = m.get_as("object", 32) + m.get_as("imm", 32);
        m.set("Rd", address);
        // Frame layout may turn it into several additions.
        hidden::cloud_flags(m);
    });
    // Without the S bit, MOV needed a high register before Armv6, and ADD before Armv6-M and Thumb-2.
    let has_high_register = |op: &Op, target: &Target| {
        let is_low = |field| op.register(field).and_then(register_number).is_some_and(|number| number < 8);
        let since = if op.opcode() == "tMOVr" { "v6" } else { "v6m" };
        target.has(since) || op.opcode() == "tADDrSP" || !is_low("Rd") || !is_low("Rm")
    };
    rows.into_iter().map(|row| row.rule("high-register", has_high_register)).chain([frame.writes("cpsr")]).collect()
}

/// Constants and addresses.
fn wide_moves() -> Vec<Row> {
    let mut rows = Vec::new();
    for (encoding, prefix, class) in [WIDE[0], (Encoding::Baseline, "t2", PLAIN)] {
        let (name, result) = (|stem: &str| format!("{prefix}{stem}"), [rd(class)]);
        let top = [rd(class).tied("Rn"), rn(class), Field::unsigned("imm", 16)];
        let move_top = |m: &mut Machine| {
            let value = m.get_as("imm", 16).concat(m.get("Rn").truncate(16));
            m.set("Rd", value);
        };
        rows.push(row(encoding, &name("MOVi16"), (Mov, Unsigned(16), class), &result, &[CONDITION]).needs("v8m"));
        rows.push(encoding.row(name("MOVTi16"), &[&top, CONDITION], move_top).needs("v8m"));
        rows.push(row(encoding, &name("MOVi32imm"), (Mov, Word, class), &result, &[]));
    }
    for (encoding, prefix, class) in WIDE.into_iter().chain([(Encoding::Narrow, "t", LOW)]) {
        for stem in ["LEApcrel", "LEApcrelJT"] {
            rows.push(row(encoding, &format!("{prefix}{stem}"), (Mov, Word, class), &[rd(class)], &[CONDITION]));
        }
    }
    rows.push(row(Encoding::Arm, "LDRLIT_ga_abs", (Mov, Word, GPR), &[rd(GPR)], &[]));
    rows.push(row(Encoding::Narrow, "tLDRLIT_ga_abs", (Mov, Word, LOW), &[rd(LOW)], &[]));
    rows
}

/// The fields of a condition that picks a value, and does not guard the instruction.
pub(super) fn choice() -> [Field; 2] {
    [Field { name: "choice", ..CONDITION[0] }, CONDITION[1]]
}

pub(super) fn is_chosen(m: &mut Machine) -> Term {
    let code = m.immediate("choice");
    nzcv::condition(m, code)
}

fn selections() -> Vec<Row> {
    let (arm, thumb2) = (Encoding::Arm, Encoding::Thumb2);
    let mut table =
        vec![(arm, "MOVCCsi".to_owned(), Mov, Shifted), (arm, "MOVCCsr".to_owned(), Mov, ShiftedByRegister)];
    table.extend(
        SHIFTS.map(|(name, shift)| (thumb2, format!("t2MOVCC{}", name.to_lowercase()), Mov, ByImmediate(shift))),
    );
    for (encoding, prefix, _) in WIDE {
        let moves = [("r", Register), ("i", Modified(encoding)), ("i16", Unsigned(16)), ("i32imm", Word)];
        table.extend(moves.map(|(suffix, second)| (encoding, format!("{prefix}MOVCC{suffix}"), Mov, second)));
        table.push((encoding, format!("{prefix}MVNCCi"), Mvn, Modified(encoding)));
    }
    let conditional_moves = table.into_iter().map(|(encoding, opcode, operation, second)| {
        let class = if encoding == arm { GPR } else { PLAIN };
        let fields = [&[rd(class).tied("Rn"), rn(class)], &second.fields(class)[..], &choice()];
        let row = second.constrain(encoding.row(opcode, &fields, move |m| {
            let operand = second.value(m);
            let value = is_chosen(m).select(operation.result(m, operand, operand), m.get("Rn"));
            m.set("Rd", value);
        }));
        if matches!(second, Unsigned(_) | Word) { row.needs("v6t2") } else { row }
    });
    type Otherwise = fn(Term) -> Term;
    let alternatives: [(&str, Otherwise); 4] =
        [("t2CSEL", |m| m), ("t2CSINC", |m| m + 1), ("t2CSINV", |m| !m), ("t2CSNEG", |m| -m)];
    let selects = alternatives.map(|(opcode, otherwise)| {
        let condition = Field::immediate("choice", Range::between(0, 13));
        let fields = [rd(PLAIN), rn(PLAIN_OR_ZERO), Field::register("Rm", PLAIN_OR_ZERO), condition];
        let select = move |m: &mut Machine| {
            let value = is_chosen(m).select(m.get("Rn"), otherwise(m.get("Rm")));
            m.set("Rd", value);
        };
        thumb2.row(opcode, &[&fields], select).reads("cpsr").needs("v8.1m.main")
    });
    conditional_moves.chain(selects).collect()
}
