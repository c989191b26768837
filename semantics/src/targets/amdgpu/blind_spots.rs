//! Changes that the model would not see truly. Each withholds the verdict.

use passproof_mir::{Flag, Register};

use super::info::{self, FloatMode, Release};
use super::registers::Bank;
use super::{abi, joins, memory, relocations, timing};
use crate::{Op, Program, Trait};

const CHECKS: &[fn(&Program, &Program) -> Option<&'static str>] = &[
    joins::blind_spot,
    timing::blind_spot,
    abi::blind_spot,
    relocations::blind_spot,
    memory::blind_spot,
    float_mode,
    sign_of_zero,
    sign_extension_bit,
    indexed_registers,
    reserved_vgpr,
    stale_vccz,
    shift_by_last_vgpr,
    divergent_selection,
];

pub(super) fn find(before: &Program, after: &Program) -> Option<&'static str> {
    CHECKS.iter().find_map(|check| check(before, after))
}

fn float_mode(before: &Program, after: &Program) -> Option<&'static str> {
    let [old, new] = [before, after].map(|program| FloatMode::of(program.function, program.target));
    (old != new).then_some("a changed floating-point mode")
}

/// `omod` turns -0 into +0, so only a multiplication with `nsz` may become one.
fn sign_of_zero(before: &Program, after: &Program) -> Option<&'static str> {
    let count = |program: &Program, counts: fn(&Op) -> bool| program.ops.iter().filter(|op| counts(op)).count();
    let has_omod: fn(&Op) -> bool = |op| op.immediate("omod").is_some_and(|omod| omod != 0);
    let minds_sign: fn(&Op) -> bool = |op| {
        ["V_MUL_F", "V_ADD_F"].iter().any(|stem| op.opcode().starts_with(stem))
            && !op.instruction.flags.has(Flag::NoSignedZeros)
    };
    let is_folded = count(after, has_omod) > count(before, has_omod);
    (is_folded && count(after, minds_sign) < count(before, minds_sign) && !info::ignores_sign_of_zero(before.function))
        .then_some("an output modifier where the sign of zero may count")
}

/// The model takes either bit for SDWA's `sext`, and each release of LLVM ignores one of them.
fn sign_extension_bit(before: &Program, after: &Program) -> Option<&'static str> {
    let uses = |program: &Program, bit: i64| {
        let is_integer = |op: &&Op| {
            op.opcode().ends_with("_sdwa") && !op.opcode().contains("_F") && !op.opcode().contains("CNDMASK")
        };
        let has_bit = |op: &Op| {
            ["src0_modifiers", "src1_modifiers"]
                .iter()
                .any(|&field| op.immediate(field).is_some_and(|it| it & bit != 0))
        };
        program.ops.iter().filter(is_integer).any(has_bit)
    };
    let is_stray = |bit: i64, other: i64, ignored_in: Release| {
        uses(after, bit)
            && !uses(before, bit)
            && (uses(before, other) || Release::of(after.function) == Some(ignored_in))
    };
    (is_stray(1, 16, Release::Since21) || is_stray(16, 1, Release::Before21))
        .then_some("an SDWA sign extension in the bit of another LLVM release")
}

/// From `S_SET_GPR_IDX_ON` to `S_SET_GPR_IDX_OFF`, `m0` is added to the register numbers of every vector ALU
/// instruction. Only the `_indirect` moves say so in their operands.
fn indexed_registers(before: &Program, after: &Program) -> Option<&'static str> {
    (has_indexed_code(before) || has_indexed_code(after)).then_some("vector code in GPR index mode")
}

fn has_indexed_code(program: &Program) -> bool {
    let is_affected = |op: &Op| {
        let mut banks = op.registers().filter_map(|(operand, _)| Bank::of_register(operand.register, program));
        op.is(Trait::Call) || (banks.any(Bank::is_per_lane) && !op.opcode().contains("_indirect_"))
    };
    let starts = (0..program.ops.len()).filter(|&site| program.ops[site].opcode() == "S_SET_GPR_IDX_ON");
    let mut pending: Vec<_> = starts.map(|site| (program.block_of(site), site)).collect();
    let mut is_entered = vec![false; program.blocks.len()];
    while let Some((block, start)) = pending.pop() {
        let ops = &program.ops[start..program.blocks[block].sites.end];
        let end = ops.iter().position(|op| op.opcode() == "S_SET_GPR_IDX_OFF");
        if ops[..end.unwrap_or(ops.len())].iter().any(is_affected) {
            return true;
        }
        if end.is_some() {
            continue;
        }
        for &next in &program.blocks[block].successors {
            if !std::mem::replace(&mut is_entered[next], true) {
                pending.push((next, program.blocks[next].sites.start));
            }
        }
    }
    false
}

/// gfx908 copies one AGPR to another through a reserved VGPR, so a function may not be given a value in that one.
fn reserved_vgpr(before: &Program, after: &Program) -> Option<&'static str> {
    let reserved = after.target.register(after.function.key("vgprForAGPRCopy")?.strip_prefix('$')?)?;
    let mut live_ins = before.function.blocks[0].live_ins.iter().filter_map(|&(name, _)| before.target.register(name));
    let writes = |program: &Program| {
        program.ops.iter().filter(|op| op.defs().any(|(_, storage)| storage.overlaps(&reserved))).count()
    };
    (live_ins.any(|live| live.overlaps(&reserved)) && writes(after) > writes(before))
        .then_some("a value in the VGPR that is reserved for copies of AGPRs")
}

/// Until gfx10, `vccz` follows only a write of all of `vcc`, so `si-insert-waitcnts` copies `vcc` to itself.
fn stale_vccz(before: &Program, after: &Program) -> Option<&'static str> {
    let is_refresh = |op: &&Op| {
        op.opcode() == "S_MOV_B64"
            && op.register(0) == Some(Register::physical("vcc"))
            && op.register(0) == op.register(1)
    };
    let [old, new] = [before, after].map(|program| program.ops.iter().filter(is_refresh).count());
    let branches_on_it = || after.ops.iter().any(|op| op.opcode().starts_with("S_CBRANCH_VCC"));
    (before.target.generation() < 10 && new < old && branches_on_it()).then_some("a lost refresh of vccz")
}

/// On gfx90a a 64-bit shift goes wrong if its amount is in the last VGPR that the wave has, which is one below a
/// multiple of 8. The hazard recognizer moves it, and may already have run.
fn shift_by_last_vgpr(before: &Program, after: &Program) -> Option<&'static str> {
    if !before.target.has("gfx90a-insts") || before.target.has("gfx940-insts") {
        return None;
    }
    let is_affected = |op: &&Op| {
        let amount = op.register(1).and_then(Register::as_physical);
        let number: Option<u32> = amount.and_then(|name| name.strip_prefix("vgpr")?.parse().ok());
        matches!(op.opcode(), "V_LSHLREV_B64_e64" | "V_LSHRREV_B64_e64" | "V_ASHRREV_I64_e64")
            && number.is_some_and(|number| number % 8 == 7)
    };
    let [old, new] = [before, after].map(|program| program.ops.iter().filter(is_affected).count());
    (new > old).then_some("a 64-bit shift by what may be the last VGPR")
}

/// Until `si-lower-control-flow` has run, one lane's view shows nothing of what the others do to a scalar register.
fn divergent_selection(_: &Program, after: &Program) -> Option<&'static str> {
    let parts_lanes = |op: &Op| {
        let text = || op.instruction.to_string();
        matches!(op.opcode(), "SI_IF" | "SI_ELSE" | "SI_LOOP")
            || (op.opcode().starts_with("G_INTRINSIC")
                && ["if", "else", "loop"].iter().any(|it| text().contains(&format!("amdgcn.{it})"))))
    };
    let has_banks = !after.function.has_types() || after.function.key("regBankSelected") == Some("true");
    (after.is_in_selection() && has_banks && after.ops.iter().any(parts_lanes))
        .then_some("divergent control flow in selection")
}
