//! LLVM's scheduling models of six AArch64 CPUs.

mod claims;
mod predicates;

use passproof_mir::Operand;

use super::operands::{Shift, ShiftKind, bit_mask};
use crate::scheduling::{Claim, Costs, Predicate, Processor, Scheduling};
use crate::{Field, FieldKind, Row};

pub(super) struct Models;

static PROCESSORS: [Processor; 6] = [
    Processor::new(&["cortex-a57"], 4, || Costs::parse(include_str!("cortex-a57.costs"), predicates::ALL)),
    Processor::new(&["cyclone"], 4, || Costs::parse(include_str!("cyclone.costs"), predicates::ALL)),
    Processor::new(&["exynos-m3"], 4, || Costs::parse(include_str!("exynos-m3.costs"), predicates::ALL)),
    Processor::new(&["exynos-m4"], 4, || Costs::parse(include_str!("exynos-m4.costs"), predicates::ALL)),
    Processor::new(&["exynos-m5"], 4, || Costs::parse(include_str!("exynos-m5.costs"), predicates::ALL)),
    Processor::new(&["falkor"], 3, || Costs::parse(include_str!("falkor.costs"), predicates::ALL)),
];

const REGISTERS: &str = "w0 w1 w2 w3 wzr wsp x0 x1 x2 x3 lr xzr sp b0 b1 b2 h0 h1 h2 s0 s1 s2 d0 d1 d2 q0 q1 q2";

const INSTRUCTIONS: &str = "$w0 = COPY $w1
    $w0 = COPY $wzr
    $x0 = COPY $x1
    $x0 = COPY $xzr
    $x0 = COPY $sp
    $sp = COPY $x1
    $x0 = COPY $d1
    $d0 = COPY $x1
    $s0 = COPY $wzr
    $d0 = COPY $d1
    $q0 = COPY $q1
    $x0 = ADR 8
    $x0 = ADRP 1
    $h0 = FMAXVv4i16v $d1, implicit $fpcr
    $h0 = FMAXVv8i16v $q1, implicit $fpcr
    $h0 = FMINNMVv4i16v $d1, implicit $fpcr
    $s0 = FMINNMVv4i32v $q1, implicit $fpcr";

impl Scheduling for Models {
    fn processors(&self) -> &'static [Processor] {
        &PROCESSORS
    }

    fn subtargets(&self) -> Vec<[&'static str; 3]> {
        PROCESSORS.iter().map(|processor| ["aarch64-linux-gnu", processor.cpus[0], ""]).collect()
    }

    fn predicates(&self) -> &'static [&'static Predicate] {
        predicates::ALL
    }

    fn claims(&self) -> &'static [Claim] {
        claims::ALL
    }

    fn sample_registers(&self) -> &'static str {
        REGISTERS
    }

    fn sample_operands(&self, row: &Row, field: &Field) -> Option<Vec<Operand>> {
        let (FieldKind::Def(result), FieldKind::Immediate(range)) = (row.fields[0].kind, field.kind) else {
            return None;
        };
        let is_encodable = |value: i64| match field.name {
            "mask" => bit_mask(value, result.bits).is_some(),
            _ => Shift::decode(value).amount < result.bits,
        };
        let is_shifted_register =
            field.name == "shift" && range.contains(Shift { kind: ShiftKind::Lsr, amount: 1 }.encode());
        let values = (0..=range.max).filter(|&value| is_encodable(value));
        (field.name == "mask" || is_shifted_register).then(|| values.map(Operand::from).collect())
    }

    fn sample_instructions(&self) -> &'static str {
        INSTRUCTIONS
    }
}
