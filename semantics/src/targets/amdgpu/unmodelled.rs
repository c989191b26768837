//! What an opcode's family tells of it, where it has no row.
//!
//! LLVM's list of an opcode's implicit operands can be the bug. So an opcode may read and write `scc`, `vcc`, `exec`,
//! `m0` and `mode` without naming them, unless its family is known not to.

use std::sync::LazyLock;

use passproof_mir::Register;
use passproof_smt::Term;

use super::registers::{Bank, named};
use super::wave::{exec, lanes};
use crate::targets::families::begins;
use crate::{Machine, Op, Site, Storage, Target, Unmodelled, Violation};

/// By prefix; the first match counts. Indexed moves and register windows touch registers that they do not name.
const FAMILIES: &[(Unmodelled, &str)] = &[
    (Unmodelled::Anything, "V_MOVREL V_SWAPREL"),
    (Unmodelled::Reads, "V_INTERP"),
    (Unmodelled::AcrossLanes, "V_ DS_BPERMUTE DS_PERMUTE DS_SWIZZLE IMAGE_GET_ WQM SOFT_WQM STRICT_W"),
    (Unmodelled::Reads, "IMAGE_GATHER IMAGE_MSAA_LOAD IMAGE_BVH S_LOAD S_BUFFER_LOAD"),
    (Unmodelled::Pure, "S_ABSDIFF S_BITREPLICATE S_CVT S_FF0 S_FLBIT S_PACK S_QUADMASK"),
];

/// A set of the registers below.
type State = u8;

const NONE: State = 0;
const SCC: State = 1;
const VCC: State = 2;
const EXEC: State = 4;
const M0: State = 8;
const MODE: State = 16;
const ALL: State = SCC | VCC | EXEC | M0 | MODE;

/// Prefixes, with what they read and what they write. The first match counts.
const HIDDEN: &[(&str, State, State)] = &[
    ("S_ABSDIFF S_QUADMASK S_CMP S_BARRIER_SIGNAL_ISFIRST_IMM S_BARRIER_LEAVE S_ALLOC_VGPR", NONE, SCC),
    ("S_BARRIER_SIGNAL_ISFIRST", M0, SCC),
    ("S_CMOV", SCC, NONE),
    ("S_SETREG S_DENORM_MODE S_ROUND_MODE S_SETVSKIP S_SET_GPR_IDX_OFF", MODE, MODE),
    // These change some bits of `m0`, and LLVM calls the others undefined.
    ("S_SET_GPR_IDX", MODE, MODE | M0),
    ("S_GETREG", MODE, NONE),
    ("S_MOVREL S_SENDMSG S_TTRACEDATA V_MOVREL V_SWAPREL V_INTERP_P1_ V_INTERP_P2_F32 V_INTERP_MOV", M0, NONE),
    ("LDS_ DS_GWS DS_APPEND DS_CONSUME DS_ORDERED DS_READ_ADDTID DS_WRITE_ADDTID DS_PARAM DS_DIRECT", M0, NONE),
    ("V_MOV_B32_indirect", M0 | MODE, NONE),
    ("V_CMPX V_CMPSX", NONE, EXEC),
    ("V_DIV_FMAS V_DUAL_CNDMASK", VCC, NONE),
    ("V_ DS_ FLAT_ GLOBAL_ SCRATCH_ BUFFER_ TBUFFER_ IMAGE_ EXP", NONE, NONE),
    ("S_LOAD S_STORE S_BUFFER_ S_ATOMIC S_SCRATCH S_DCACHE S_ICACHE S_GL1 S_ATC S_PREFETCH", NONE, NONE),
    ("S_BITREPLICATE S_CVT S_FF0 S_FLBIT S_PACK S_MOV_ S_MEM S_GET_ S_SETPC S_ENDPGM", NONE, NONE),
    ("S_WAIT S_BARRIER S_WAKEUP S_SLEEP S_SETPRIO S_SETHALT S_TRAP S_INST_PREFETCH", NONE, NONE),
    ("S_INCPERFLEVEL S_DECPERFLEVEL S_CODE_END S_VERSION", NONE, NONE),
    // LLVM's own pseudos do what it says they do.
    ("SI_ G_ S_INDIRECT S_INVERSE_BALLOT WQM SOFT_WQM STRICT_W ENTER_ EXIT_ WWM_ IGLP_", NONE, NONE),
];

fn is_float(opcode: &str) -> bool {
    ["_F16", "_F32", "_F64", "_BF16", "_BF8", "_FP8"].iter().any(|kind| opcode.contains(kind))
}

fn is_scalar_float(opcode: &str) -> bool {
    opcode.starts_with("S_") && ["_F16", "_F32"].iter().any(|end| opcode.ends_with(end))
}

/// False only for a family that this subtarget is known to lack.
fn may_exist_on(opcode: &str, target: &Target) -> bool {
    if is_scalar_float(opcode) || opcode.starts_with("S_CVT_") {
        return target.has("salu-float");
    }
    !opcode.starts_with("G_AMDGPU_S_MUL_") || target.generation() >= 12
}

pub(super) fn check(op: &Op, site: Site, target: &Target, violations: &mut Vec<Violation>) {
    if op.row.is_none() && target.unknown.is_none() && !may_exist_on(op.opcode(), target) {
        violations.push(Violation::new("subtarget", site, "this subtarget has no such instruction").tolerated());
    }
}

/// What the opcode may read and write, whatever its operands say.
fn hidden_state(op: &Op, target: &Target) -> (State, State) {
    let opcode = op.opcode();
    let family = HIDDEN.iter().find(|(prefixes, ..)| begins(opcode, prefixes));
    let (mut reads, mut writes) = match family {
        Some(&(_, reads, writes)) => (reads, writes),
        None if is_scalar_float(opcode) || opcode.ends_with("_PSEUDO") => (NONE, NONE),
        None => (ALL, ALL),
    };
    if is_float(opcode) && (opcode.starts_with("V_") || opcode.starts_with("S_")) {
        reads |= MODE;
    }
    if opcode.starts_with("S_") && opcode.ends_with("_M0") || opcode.contains("_LDS") {
        reads |= M0;
    }
    // These hardware registers show `scc`, and whether `vcc` and `exec` are zero.
    let status = if target.generation() >= 12 { [2, 4] } else { [2, 2] };
    if opcode.starts_with("S_GETREG") && op.immediate(1).is_none_or(|field| status.contains(&(field & 63))) {
        reads |= SCC | VCC;
    }
    // Outside VOP3 and SDWA comparisons, a mask can only be `vcc`.
    if opcode.starts_with("V_") && !opcode.contains("_e64") {
        let carries = begins(opcode, "V_ADDC_ V_SUBB");
        if carries || opcode.starts_with("V_CNDMASK") && !opcode.ends_with("_PSEUDO") {
            reads |= VCC;
        }
        let compares = opcode.starts_with("V_CMP") && !opcode.contains("_nosdst") && !opcode.ends_with("_sdwa");
        if carries || compares || begins(opcode, "V_ADD_CO_ V_SUB_CO_ V_SUBREV_CO_") {
            writes |= VCC;
        }
    }
    (reads, writes)
}

fn registers(state: State, target: &Target) -> impl Iterator<Item = &'static Storage> + use<> {
    static REGISTERS: LazyLock<[[Storage; 5]; 2]> = LazyLock::new(|| {
        [["scc", "vcc_lo", "exec_lo", "m0", "mode"], ["scc", "vcc", "exec", "m0", "mode"]].map(|names| names.map(named))
    });
    let all = REGISTERS[usize::from(lanes(target) == 64)].iter().enumerate();
    all.filter(move |(bit, _)| state >> bit & 1 == 1).map(|(_, storage)| storage)
}

pub(super) fn may_write_exec(op: &Op, target: &Target) -> bool {
    op.row.is_none() && hidden_state(op, target).1 & EXEC != 0
}

pub(super) fn may_write_mode(op: &Op, target: &Target) -> bool {
    op.row.is_none() && hidden_state(op, target).1 & MODE != 0
}

pub(super) fn execute(m: &mut Machine) {
    let (op, target) = (m.op(), m.target());
    let family = FAMILIES.iter().find(|(_, prefixes)| begins(op.opcode(), prefixes)).map(|family| family.0);
    let knowledge =
        family.unwrap_or(if is_scalar_float(op.opcode()) { Unmodelled::Pure } else { Unmodelled::Anything });
    let (reads, writes) = hidden_state(op, target);
    let is_read = |state: &Storage| op.read().any(|(_, used)| used == state);
    let mut hidden: Vec<Term> = registers(reads, target).filter(|it| !is_read(it)).map(|it| m.read(it)).collect();
    if knowledge != Unmodelled::Pure {
        hidden.push(exec(m));
    }
    // Inactive lanes keep what the register held, as does a conditional move that does not happen.
    for (position, operand) in op.instruction.operands.iter().enumerate() {
        let Some(def) = operand.register().filter(|register| register.is_def()) else { continue };
        let is_fresh = matches!(def.register, Register::Virtual(id) if m.program().is_single_assignment(id));
        let is_per_lane = Bank::of_register(def.register, m.program()).is_some_and(Bank::is_per_lane);
        if !is_fresh && (is_per_lane || op.opcode().starts_with("S_CMOV")) {
            hidden.extend(m.get_bits(position));
        }
    }
    let is_written = |state: &Storage| op.defs().any(|(_, written)| written.overlaps(state));
    let changed: Vec<Storage> = registers(writes, target).filter(|it| !is_written(it)).cloned().collect();
    m.uninterpreted_changing(knowledge, &hidden, &changed);
}
