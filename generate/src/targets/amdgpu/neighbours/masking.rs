//! Divergent and uniform branches as they stand after allocation.

use passproof_mir::Operand;
use passproof_semantics::targets::amdgpu::Bank;

use super::super::alu::instance;
use super::super::flow::mask_opcode;
use super::super::values::{Values, flipped, mask_register, mask_size, push};
use super::Mix;
use super::idioms::{access, one_of};
use crate::Builder;

pub(super) fn regions(b: &mut Builder, mix: &mut Mix) {
    for _ in 0..b.between(1, 2) {
        mix.run(b, 4);
        if b.chance(60) { divergent(b, mix) } else { uniform(b, mix) }
    }
    mix.run(b, 3);
}

fn mask(b: &mut Builder, values: &Values) -> Operand {
    values.source(b, Bank::Scalar, mask_size(b))
}

fn logic(b: &mut Builder, operation: &str, suffix: &str, [result, first, second]: [Operand; 3]) {
    push(b, &(mask_opcode(b, operation) + suffix), [flipped(result), first, second]);
}

/// Now and then, something that a rewrite of the sequence has to look past.
fn disturb(b: &mut Builder, mix: &Mix) {
    if b.chance(20) {
        mix.run(b, 1);
    }
}

/// Ends the block with a branch past the next one.
fn skip(b: &mut Builder, opcode: &str, fill: impl FnOnce(&mut Builder)) {
    let head = b.block().number;
    push(b, opcode, [Operand::Block(head + 2)]);
    b.next_block(&[head + 2, head + 1]);
    fill(b);
    b.next_block(&[head + 2]);
}

fn divergent(b: &mut Builder, mix: &Mix) {
    let (values, exec) = (&mix.values, mask_register(b, "exec"));
    let comparison = one_of(b, "V_CMP_EQ_U32_e64 V_CMP_LT_I32_e64 V_CMP_GT_F32_e64");
    let compared = b.chance(70).then(|| instance(b, values, comparison, &[])).flatten();
    let (condition, saved, narrowed) = (compared.unwrap_or_else(|| mask(b, values)), mask(b, values), mask(b, values));
    disturb(b, mix);
    match b.below(5) {
        0 => push(b, &mask_opcode(b, "AND_SAVEEXEC"), [flipped(saved), condition]),
        1 => {
            push(b, &mask_opcode(b, "OR_SAVEEXEC"), [flipped(saved), condition]);
            disturb(b, mix);
            logic(b, "XOR", "_term", [exec, exec, saved]);
        }
        _ => {
            values.copy_to(b, saved, exec);
            disturb(b, mix);
            let mut sources = [saved, condition];
            b.shuffle(&mut sources);
            let operation = one_of(b, "AND AND AND OR XOR ANDN2 ORN2 NAND NOR XNOR");
            logic(b, operation, "", [narrowed, sources[0], sources[1]]);
            if b.chance(40) {
                logic(b, "XOR", "", [saved, narrowed, saved]);
            }
            disturb(b, mix);
            push(b, &(mask_opcode(b, "MOV") + "_term"), [flipped(exec), narrowed]);
        }
    }
    // To LLVM this branch only saves time, so what it skips must do nothing while no lane is active.
    skip(b, "S_CBRANCH_EXECZ", |b| {
        for _ in 0..b.between(1, 4) {
            match one_of(b, "V_MOV_B32_e32 V_XOR_B32_e32 V_LSHLREV_B32_e64 V_CNDMASK_B32_e32 DS") {
                "DS" => access(b, values),
                opcode => _ = instance(b, values, opcode, &[]),
            }
        }
    });
    logic(b, "OR", "", [exec, exec, saved]);
}

fn uniform(b: &mut Builder, mix: &Mix) {
    let (exec, vcc, condition) = (mask_register(b, "exec"), mask_register(b, "vcc"), mask(b, &mix.values));
    let constant = b.pick(&[-1, -1, 0, 1]).into();
    match b.below(4) {
        0 => _ = instance(b, &mix.values, "V_CMP_NE_U32_e64", &[("sdst", flipped(condition))]),
        _ => push(b, &mask_opcode(b, "MOV"), [flipped(condition), constant]),
    }
    disturb(b, mix);
    let (operation, source) = (b.pick(&["AND", "ANDN2"]), if b.chance(20) { constant } else { condition });
    logic(b, operation, "", [vcc, exec, source]);
    disturb(b, mix);
    let branch = b.pick(&["S_CBRANCH_VCCZ", "S_CBRANCH_VCCNZ"]);
    skip(b, branch, |b| mix.run(b, 3));
}
