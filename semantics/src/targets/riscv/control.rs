//! Branches, calls, returns, and the pseudo-instructions that become a short branch.

use std::collections::BTreeSet;

use passproof_mir::Register;
use passproof_smt::Term;

use super::integer::{BASE, Binary, IMM12, SHIFTS, on_words};
use super::registers::{FPR16, FPR32, FPR64, RETURN_ADDRESS};
use super::{RV64, RiscV};
use crate::outlining::has_registers;
use crate::targets::link_register::return_address;
use crate::{Class, EffectKind, Field, Linkage, Machine, Op, OutliningConvention, Program, Range, Row, Trait};

const TARGET: Field = Field::block("target");
const CALLEE: Field = Field::any("callee");

/// In the order of `RISCVCC::CondCode`.
const CONDITIONS: [(&str, Binary); 6] = [
    ("BEQ", |a, b| a.equals(b)),
    ("BNE", |a, b| a.differs(b)),
    ("BLT", |a, b| a.slt(b)),
    ("BGE", |a, b| a.sge(b)),
    ("BLTU", |a, b| a.ult(b)),
    ("BGEU", |a, b| a.uge(b)),
];

/// Where landing pads are checked, a jump through `x7` needs none, and no other may use it.
const INDIRECT_FORMS: [&str; 3] = ["", "NonX7", "X7"];

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let mut rows = Vec::from(CONDITIONS.map(|(opcode, holds)| {
        let meaning = move |m: &mut Machine| {
            let is_taken = holds(m.get("rs1"), m.get("rs2"));
            m.jump_if(is_taken, "target");
        };
        Row::new(opcode, [rv.source("rs1"), rv.source("rs2"), TARGET], meaning).with(Trait::Branch)
    }));
    let exit = |row: Row| row.with(Trait::Return).with(Trait::Barrier);
    let tail_call = move |m: &mut Machine| {
        let values: Vec<Term> = [m.get("callee")].into_iter().chain(return_address(m, &rv.x(RETURN_ADDRESS))).collect();
        m.tail_call(&values);
    };
    let call = |m: &mut Machine| {
        let callee = m.get("callee");
        m.call(&[callee]);
    };
    rows.extend([
        Row::new("PseudoBR", [TARGET], |m| m.jump("target")).with(Trait::Branch).with(Trait::Barrier),
        Row::new("PseudoJump", [rv.result("scratch"), TARGET], |m| {
            m.set_bits("scratch", &[]);
            m.jump("target");
        })
        .with(Trait::Branch)
        .with(Trait::Barrier),
        exit(Row::new("PseudoRET", [], move |m| {
            let address = return_address(m, &rv.x(RETURN_ADDRESS));
            m.return_to(address);
        })),
        Row::new("PseudoCALL", [CALLEE], call).with(Trait::Call).writes("x1"),
        exit(Row::new("PseudoTAIL", [CALLEE], tail_call)).with(Trait::Call).reads("x2"),
        exit(Row::new("JAL", [rv.result("rd"), Field::immediate("callee", Range::ANY)], move |m| {
            match m.op().register("rd") == Some(Register::physical("x0")) {
                true => tail_call(m),
                false => m.unsupported("a link"),
            }
        })),
    ]);
    for form in INDIRECT_FORMS {
        let opcode = |stem: &str| format!("Pseudo{stem}{form}");
        let jump = Row::new(opcode("BRIND").as_str(), [rv.source("rs1"), IMM12], |m| {
            let address = m.get("rs1") + m.get("imm");
            m.jump_indirect(&[address]);
        });
        rows.extend([
            jump.with(Trait::Branch).with(Trait::Barrier),
            Row::new(opcode("CALLIndirect").as_str(), [rv.source("callee")], call).with(Trait::Call).writes("x1"),
            exit(Row::new(opcode("TAILIndirect").as_str(), [rv.source("callee")], tail_call))
                .with(Trait::Call)
                .reads("x2")
                // The epilogue restores those first.
                .rule("tail-call-register", move |op, _| {
                    let mut saved = super::registers::SAVED.into_iter().chain([super::registers::RETURN_ADDRESS]);
                    !saved.any(|number| op.storage("callee") == Some(&rv.x(number)))
                }),
        ]);
    }
    rows.extend(["ADJCALLSTACKDOWN", "ADJCALLSTACKUP"].map(|opcode| {
        let sizes = ["size", "popped"].map(|name| Field::immediate(name, Range::ANY));
        Row::new(opcode, sizes, |m| m.mark(EffectKind::CallFrame)).with(Trait::SideEffects).writes("x2").reads("x2")
    }));
    rows.extend(selections(rv));
    rows
}

/// `rd` becomes what `compute` gives if the comparison holds, and otherwise the field `kept`.
fn selection(
    rv: RiscV,
    opcode: &str,
    class: Class,
    sources: &[Field],
    compute: impl Fn(&mut Machine) -> Term + Send + Sync + 'static,
) -> Row {
    let compared = [rv.source("lhs"), rv.source("rhs"), Field::immediate("cond", Range::between(0, 5))];
    let fields = [Field::def("rd", class)].into_iter().chain(compared).chain(sources.iter().copied());
    Row::new(opcode, fields, move |m| {
        let Some((_, holds)) = CONDITIONS.get(m.immediate("cond") as usize) else {
            return m.unsupported("its condition");
        };
        let result = holds(m.get("lhs"), m.get("rhs")).select(compute(m), m.get("kept"));
        m.set("rd", result);
    })
}

fn selections(rv: RiscV) -> Vec<Row> {
    let chosen = |m: &mut Machine| m.get("rs1");
    let mut rows =
        Vec::from([("GPR", rv.gpr()), ("FPR16", FPR16), ("FPR32", FPR32), ("FPR64", FPR64)].map(|(name, class)| {
            let sources = ["rs1", "kept"].map(|field| Field::register(field, class));
            selection(rv, &format!("Select_{name}_Using_CC_GPR"), class, &sources, chosen).custom_inserted()
        }));
    let (kept, rs1) = (rv.source("kept").tied("rd"), rv.source("rs1"));
    rows.extend(["PseudoCCMOVGPR", "PseudoCCMOVGPRNoX0"].map(|it| selection(rv, it, rv.gpr(), &[kept, rs1], chosen)));
    let mut add = |name: &str, second: Field, compute: Binary, has_word_form: bool| {
        let (opcode, sources) = (format!("PseudoCC{name}"), [kept, rs1, second]);
        rows.push(selection(rv, &opcode, rv.gpr(), &sources, move |m| compute(m.get("rs1"), m.get(second.name))));
        if has_word_form && rv == RV64 {
            let second = if second.name == "shamt" { Field::unsigned("shamt", 5) } else { second };
            let on_words = move |m: &mut Machine| on_words(compute)(m.get("rs1"), m.get(second.name));
            rows.push(selection(rv, &format!("{opcode}W"), rv.gpr(), &[kept, rs1, second], on_words));
        }
    };
    for (name, with_immediate, has_word_form, compute) in BASE.into_iter().filter(|it| !it.0.starts_with("SLT")) {
        add(name, rv.source("rs2"), compute, has_word_form);
        if !with_immediate.is_empty() {
            add(with_immediate, IMM12, compute, has_word_form);
        }
    }
    for (name, compute) in SHIFTS {
        add(name, rv.source("rs2"), compute, true);
        add(&format!("{name}I"), rv.shift_amount(), compute, true);
    }
    rows
}

pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let forms = |program: &Program| -> BTreeSet<&str> {
        program.ops.iter().map(Op::opcode).filter(|opcode| opcode.ends_with("X7")).collect()
    };
    let is_plain = |op: &Op| op.opcode().ends_with("Indirect") || op.opcode() == "PseudoBRIND";
    let is_changed =
        !forms(after).is_subset(&forms(before)) || (!forms(before).is_empty() && after.ops.iter().any(is_plain));
    (is_changed && !before.is_in_selection()).then_some("an indirect jump that may no longer meet its landing pad")
}

/// An outlined function returns through `t0`. A tail call builds its address in `t1`.
pub(super) const OUTLINING: OutliningConvention = OutliningConvention {
    link_register: Some("x5"),
    has_thunks: false,
    veneer_clobbers: &[],
    tail_call_clobbers: &["x6"],
    linkage: |op| match op.opcode() {
        "PseudoCALLReg" if has_registers(op.instruction, &["x5"]) => Some(Linkage::Call(1)),
        "PseudoTAIL" => Some(Linkage::TailCall(0)),
        "JALR" if has_registers(op.instruction, &["x0", "x5"]) && op.immediate(2) == Some(0) => Some(Linkage::Return),
        _ => None,
    },
};

/// With landing pads, it does so in `t2`.
pub(super) const GUARDED_OUTLINING: OutliningConvention =
    OutliningConvention { tail_call_clobbers: &["x7"], ..OUTLINING };
