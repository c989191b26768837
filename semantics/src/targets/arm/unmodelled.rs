//! What is known of the opcodes that have no row.
//!
//! LLVM's description of an opcode may leave out a register, as those of `MRS` and `VJCVT` do. So an opcode that is in
//! no family may read every register, and write every flag and mode.

use std::cell::RefCell;
use std::sync::LazyLock;

use passproof_mir::{Function, Name};
use rustc_hash::FxHashMap;

use super::hidden::{self, FP_MODES, STICKY};
use super::registers::{FP_FLAGS, storages};
use super::{TABLE, conditional};
use crate::Unmodelled::{self, Anything, Pure, Reads};
use crate::targets::families::begins;
use crate::targets::nzcv::{self, Nzcv};
use crate::{Machine, Storage};
use Hidden::*;

/// What an opcode may touch without naming it. System registers, the GE bits and the exclusive monitor need no entry:
/// only opcodes that may do anything touch them, and those keep their order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hidden {
    Nothing,
    /// It may set Q.
    Saturation,
    /// It reads FPSCR's modes, and may raise exceptions or set QC.
    Arithmetic,
    /// As `Arithmetic`, and it sets FPSCR's condition flags.
    Comparison,
    /// It opens a VPT block, which inverts VPR at each change between "then" and "else".
    LaneMask,
    /// It reads and writes FPSCR and VPR.
    FpStatus,
    /// It reads and writes APSR too.
    Status,
    /// It reads the core and floating-point registers too, as a system call or a return from an exception does.
    Everything,
}

/// By how the opcode begins, without its `t2` or `MVE_`. The first match counts.
const FAMILIES: &[(Unmodelled, Hidden, &str)] = &[
    (Anything, Everything, "VLLDM VLSTM VSCCLRM"),
    (Anything, Status, "MRS MSR CPS tCPS CLRM CMP_SWAP tCMP_SWAP"),
    // These name the lane mask that they move, and touch nothing else.
    (Anything, Nothing, "VMRS_P0 VMSR_P0"),
    (Anything, FpStatus, "VMRS VMSR VLDR_FP VSTR_FP DLSTP WLSTP LETP LCTP"),
    (Anything, LaneMask, "VPST VPT"),
    // Accesses, which include the exclusive ones. The loads that follow them are of literals.
    (Anything, Nothing, "VST MQQPRStore MQQQQPRStore PICSTR STR STL LDA LDREX CLREX SWP"),
    (Reads, Nothing, "VLD MQQPRLoad MQQQQPRLoad PICLDR LDRpci_pic tLDRpci_pic"),
    // Those that set or read the GE bits.
    (Anything, Nothing, "SADD SSUB SASX SSAX UADD USUB UASX USAX SEL"),
    // Hints, barriers, pointer authentication, and coprocessors. LLVM reaches FPSCR through VMRS and VMSR alone.
    (Anything, Nothing, "HINT tHINT SB Speculation BTI PAC AUT MRC MRRC MCR CDE_ TPsoft tTPsoft"),
    // Branches, data in the code, unwind directives, and pseudo-instructions that name the flags that they touch.
    (Anything, Nothing, "TBB TBH tTBB tTBH LE DLS WLS LoopEnd WhileLoopStart CONSTPOOL_ENTRY JUMPTABLE_ SPACE SEH_"),
    (Anything, Nothing, "G_ ADR tADR tMOVCCr_pseudo tMOVi32imm tLDR_postidx COPY_STRUCT_BYVAL"),
    (Pure, Comparison, "VJCVT"),
    (Pure, Arithmetic, "V NEON_V BF16"),
    (Pure, Saturation, "QADD QSUB QDADD QDSUB USAT16 SSAT16 SML SMU SQ UQSHL UQRSHL"),
    (Pure, Nothing, "QASX QSAX UQ SHADD SHSUB SHASX SHSAX UHADD UHSUB UHASX UHSAX USAD SXT UXT CRC32 ABS FCONST"),
    (Pure, Nothing, "AES SHA1 SHA256 ASRL LSLL LSRL SRSHR URSHR LoopDec DoLoopStart WhileLoopSetup"),
    // Addresses that the linker or the loader settles.
    (Pure, Nothing, "PICADD tPICADD MOV_ga_pcrel MOVi16_ga_pcrel MOVTi16_ga_pcrel LDRLIT_ga tLDRLIT_ga"),
];

fn family(opcode: Name) -> (Unmodelled, Hidden) {
    let stem = opcode.strip_prefix("t2").or_else(|| opcode.strip_prefix("MVE_")).unwrap_or(&opcode);
    let found = FAMILIES.iter().find(|(.., prefixes)| begins(stem, prefixes));
    found.map_or((Anything, Everything), |&(knowledge, hidden, _)| (knowledge, hidden))
}

/// As [`family`], remembered. `None` for an opcode with a row.
fn family_if_unmodelled(opcode: Name) -> Option<(Unmodelled, Hidden)> {
    thread_local!(static KNOWN: RefCell<FxHashMap<Name, Option<(Unmodelled, Hidden)>>> = RefCell::default());
    let look_up = || TABLE.layouts(opcode).is_empty().then(|| family(opcode));
    KNOWN.with_borrow_mut(|known| *known.entry(opcode).or_insert_with(look_up))
}

pub(super) fn reads_sticky_flags(function: &Function) -> bool {
    function
        .instructions()
        .any(|it| matches!(family_if_unmodelled(it.opcode), Some((_, FpStatus | Status | Everything))))
}

/// The registers that a family both reads and writes.
fn changed(hidden: Hidden) -> Vec<Storage> {
    let with_sticky = |names| [storages(names), vec![STICKY.clone()]].concat();
    match hidden {
        Nothing | Saturation | Arithmetic => Vec::new(),
        Comparison => vec![FP_FLAGS.clone()],
        LaneMask => storages("vpr"),
        FpStatus => with_sticky("fpscr vpr"),
        Status | Everything => with_sticky("fpscr vpr cpsr"),
    }
}

static REGISTER_FILES: LazyLock<Vec<Storage>> = LazyLock::new(|| {
    let names = (0..13).map(|number| format!("r{number}")).chain((0..32).map(|number| format!("d{number}")));
    storages(&format!("sp lr {}", Vec::from_iter(names).join(" ")))
});

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    let opcode = op.instruction.opcode;
    let (knowledge, hidden) = family_if_unmodelled(opcode).unwrap_or_else(|| family(opcode));
    let mut inputs = Vec::new();
    if let Some(code) = conditional::condition(op) {
        let holds = nzcv::condition(m, code);
        m.only_if(holds);
    } else if op.uses().any(|(_, used)| used.overlaps(Nzcv::storage())) {
        // Under a predicate, each result may be the register's old value.
        inputs.extend(m.old_results());
    }
    match hidden {
        Saturation => hidden::saturate(m),
        Arithmetic | Comparison => {
            let modes = m.read(&FP_MODES);
            inputs.push(modes);
            hidden::raise_exceptions(m, modes);
        }
        Everything => inputs.extend(REGISTER_FILES.iter().map(|register| m.read(register))),
        Nothing | LaneMask | FpStatus | Status => {}
    }
    m.uninterpreted_without(&conditional::unused_operands(op), knowledge, &inputs, &changed(hidden));
}
