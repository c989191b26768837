//! What the name of an opcode with no row tells about it.

use passproof_smt::Term;

use super::operands::bits_above;
use crate::{Machine, Unmodelled};

/// Prefixes of the opcodes that only read memory.
const READING: &str = "LD1 LD2 LD3 LD4 LDR_ LDNT1 LDTR GLD1";

/// Prefixes of everything else in the vector, floating-point and scalable families that reaches past its operands.
const IMPURE: &str = "LD ST GLD SST PRF FAKE_ FAULTING_ FENTRY_ FILL_ SPILL_ RDFFR G_ MOVAZ";

/// Prefixes of the scalar opcodes, and of the vector ones with no arrangement in their name, that only compute.
const PURE: &str = "FAB FAC FAD FCCMP FCM FCSEL FCVT FDIV FJCVT FMA FMIN FMOV FMS FMUL FNEG FNM FRE FRINT FRSQ FSQRT FSUB \
    BF SCVTF UCVTF CRC32 AES SHA SM3 SM4 BCAX EOR3 RAX1 XAR SHL SLI SRI SSHR USHR SSRA USRA SQ UQ \
    SMAX SMIN UMAX UMIN PAC XPAC PAUTH_ ADDG SUBG GMI ADDVL ADDPL RDVL CNT INC DEC INDEX_ WHILE PTRUE PFALSE JumpTableDest \
    LOAD_STACK_GUARD TLSDESC_CALLSEQ";

/// Marks of the matrix opcodes, not all of which name the array that they work on.
const MATRIX: [&str; 4] = ["_M", "MXI", "LUTI", "_ZT"];

fn knowledge(opcode: &str) -> Unmodelled {
    let begins = |prefixes: &str| prefixes.split_whitespace().any(|prefix| opcode.starts_with(prefix));
    let has_arrangement =
        opcode.split('v').skip(1).any(|rest| rest.trim_start_matches('i').starts_with(|c: char| c.is_ascii_digit()));
    let is_scalable = opcode.contains("_Z") || opcode.contains("_PP");
    let is_matrix = MATRIX.iter().any(|mark| opcode.contains(mark));
    if begins(READING) {
        Unmodelled::Reads
    } else if !begins(IMPURE) && !is_matrix && (has_arrangement || is_scalable || begins(PURE)) {
        Unmodelled::Pure
    } else {
        Unmodelled::Anything
    }
}

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    m.uninterpreted(knowledge(op.opcode()));
    let results = op
        .list(0)
        .filter(|&position| op.operand(position).and_then(|operand| operand.register()).is_some_and(|r| r.is_def()));
    for above in results.filter_map(|position| bits_above(op, position)) {
        m.write(&above.into(), Term::zero(above.bits()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_in_registers_is_pure() {
        for opcode in ["FADDSrr", "UCVTFv1i32", "UMULLv2i32_v2i64", "ADD_ZZZ_S", "CRC32Xrr"] {
            assert_eq!(knowledge(opcode), Unmodelled::Pure, "{opcode}");
        }
        assert_eq!(knowledge("LDR_ZXI"), Unmodelled::Reads);
        for opcode in [
            "STR_ZXI",
            "ST1W_IMM",
            "LDFF1B",
            "CPYFP",
            "FADD_VG2_M2Z_S_PSEUDO",
            "FAULTING_OP",
            "SVC",
            "HINT",
            "NEW_OPCODE",
        ] {
            assert_eq!(knowledge(opcode), Unmodelled::Anything, "{opcode}");
        }
    }
}
