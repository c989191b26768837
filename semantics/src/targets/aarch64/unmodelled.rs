//! What the name of an opcode with no row tells about it.

use passproof_mir::Operand;
use passproof_smt::{FunctionKind, Symbol, Term};

use super::hidden::{EXCEPTIONS, FPCR, FPSR, MODES, THREAD_POINTER, raise_exceptions};
use super::operands::bits_above;
use super::registers::{STACK_POINTER, View};
use crate::targets::families::begins;
use crate::targets::float_environment::{accumulate, may_raise};
use crate::targets::nzcv::Nzcv;
use crate::{Machine, Op, Program, Storage, Unmodelled, Violation};

/// Prefixes of the opcodes that only read memory.
const READING: &str = "LD1 LD2 LD3 LD4 LDR_ LDNT1 LDTR GLD1";

/// Prefixes of everything else in the vector, floating-point and scalable families that reaches past its operands.
const IMPURE: &str = "LD ST GLD SST PRF FAKE_ FAULTING_ FENTRY_ FILL_ SPILL_ RDFFR G_ MOVAZ";

/// Prefixes of the scalar opcodes, and of the vector ones with no arrangement in their name, that only compute.
const PURE: &str = "FAB FAC FAD FCCMP FCM FCSEL FCVT FDIV FJCVT FMA FMIN FMOV FMS FMUL FNEG FNM FRE FRINT FRSQ FSQRT FSUB \
    BF SCVTF UCVTF CRC32 AES SHA SM3 SM4 BCAX EOR3 RAX1 XAR SHL SLI SRI SSHR USHR SSRA USRA SQ UQ \
    SMAX SMIN UMAX UMIN PAC XPAC PAUTH_ ADDG SUBG GMI ADDVL ADDPL RDVL CNT INC DEC INDEX_ WHILE PTRUE PFALSE JumpTableDest \
    TLSDESC_CALLSEQ";

/// Marks of the matrix opcodes, not all of which name the array that they work on.
const MATRIX: [&str; 4] = ["_M", "MXI", "LUTI", "_ZT"];

/// Prefixes of the opcodes that compute, and write the flags too. So does a predicate operation that ends in `S`.
const SETTING_FLAGS: &str = "FCMP FCCMP FJCVT CMP MATCH NMATCH PTEST PTRUES WHILE TLSDESC";

/// Prefixes of the opcodes with effects that leave the flags and the system registers alone, and the exceptions.
const PLAIN_EFFECTS: &str = "LD ST GLD SST PRF CAS SWP CLREX HINT FILL_ SPILL_";
const LOOPS_AND_CALLS: &str = "STGloop STZGloop STATEPOINT";

/// Prefixes of floating-point operations, and of those among them that only move bits.
const FLOATING: &str = "F BF SCVTF UCVTF";
const EXACT: &str = "FMOV FABS FNEG FCSEL FDUP FCPY";

/// Prefixes of the operations that set `FPSR.QC`, unless they are scalable.
const SATURATING: &str = "SQ UQ SUQ USQ";

/// Prefixes of the opcodes in whose result number 31 means the stack pointer.
const INTO_STACK_POINTER: &str = "ADDG SUBG IRG ADDVL ADDPL ADDSVL ADDSPL ADDPT_ SUBPT_";

/// Prefixes of the pseudo-instructions whose results may be registers that no instruction has written.
const PASSING_ON: &str = "G_ ARITH_FENCE COALESCER_ COPY FAULTING_ INSERT_SUBREG KILL PATCH REG_SEQUENCE STATEPOINT";

/// Prefixes of the pseudo-instructions whose expansion reads its own results.
const WITH_SCRATCH: &str = "CMP_SWAP JumpTableDest STGloop STZGloop PROBED_STACKALLOC AUTxMxN";

/// The stems of the narrowing operations, and the endings of their forms that write the upper half, as `XTN2` does.
const NARROWING: [(&str, &str); 6] = [
    ("SQXTN UQXTN SQXTUN", "v16i8 v8i16 v4i32"),
    ("RSHRN SQSHRN SQRSHRN SQSHRUN SQRSHRUN UQSHRN UQRSHRN", "v16i8_shift v8i16_shift v4i32_shift"),
    ("RADDHN RSUBHN", "v8i16_v16i8 v4i32_v8i16 v2i64_v4i32"),
    ("FCVTN", "v8i16 v4i32"),
    ("FCVTXN", "v4f32"),
    ("BFCVTN", "2"),
];

/// Whether it keeps the lower half of its result's register, which operand 1 names, and overwrites the upper.
fn writes_upper_half(op: &Op) -> bool {
    let is_form = |(stems, endings): &(&str, &str)| {
        let mut rests = stems.split(' ').filter_map(|stem| op.opcode().strip_prefix(stem));
        rests.any(|rest| endings.split(' ').any(|ending| ending == rest))
    };
    let is_tied = op.register(0) == op.register(1) || op.register(0).is_some_and(|it| it.as_virtual().is_some());
    let is_vector = |position: usize| op.storage(position).is_some_and(|storage| storage.bits() == 128);
    is_vector(0) && is_vector(1) && is_tied && results(op).eq([0]) && NARROWING.iter().any(is_form)
}

fn is_table_lookup(op: &Op) -> bool {
    matches!(op.opcode(), "JumpTableDest8" | "JumpTableDest16" | "JumpTableDest32") && op.list(0).len() == 5
}

fn is_scalable(opcode: &str) -> bool {
    opcode.contains("_Z") || opcode.contains("_PP")
}

fn knowledge(opcode: &str) -> Unmodelled {
    let has_arrangement =
        opcode.split('v').skip(1).any(|rest| rest.trim_start_matches('i').starts_with(|c: char| c.is_ascii_digit()));
    let is_matrix = MATRIX.iter().any(|mark| opcode.contains(mark));
    let computes = has_arrangement || is_scalable(opcode) || begins(opcode, PURE);
    if begins(opcode, READING) {
        Unmodelled::Reads
    } else if computes && !begins(opcode, IMPURE) && !is_matrix {
        Unmodelled::Pure
    } else {
        Unmodelled::Anything
    }
}

pub(super) fn writes_whole_registers(opcode: &str) -> bool {
    !begins(opcode, PASSING_ON)
}

/// The positions of the results that the instruction lists before its sources.
fn results<'a>(op: &'a Op) -> impl Iterator<Item = usize> + 'a {
    op.list(0).filter(|&position| op.operand(position).and_then(Operand::register).is_some_and(|it| it.is_def()))
}

fn is_zero_register(op: &Op, position: usize) -> bool {
    op.storage(position).is_some_and(|storage| storage.places()[0].slot.is_zero())
}

/// What the opcode may read and write, whether or not LLVM's description says so. That can be the bug: `CMP_SWAP_32`
/// expands to a comparison, and names no flags.
fn changed_state(op: &Op, knowledge: Unmodelled) -> Vec<Storage> {
    let opcode = op.opcode();
    let is_call = op.mask().is_some() && !opcode.starts_with("MSR");
    let is_plain = begins(opcode, PLAIN_EFFECTS) && !begins(opcode, LOOPS_AND_CALLS);
    let is_unknown = knowledge == Unmodelled::Anything && !is_plain && !is_call;
    let mut state = Vec::new();
    if is_unknown {
        state.extend([&FPCR, &FPSR, &EXCEPTIONS, &MODES, &THREAD_POINTER].map(|register| Storage::clone(register)));
    }
    let sets_flags = is_unknown || opcode.contains("S_PP") || begins(opcode, SETTING_FLAGS);
    if sets_flags && !op.defs().any(|(_, written)| written == Nzcv::storage()) {
        state.push(Nzcv::storage().clone());
    }
    if begins(opcode, INTO_STACK_POINTER) && is_zero_register(op, 0) {
        state.push(View::X.storage(STACK_POINTER));
    }
    state
}

pub(super) fn execute(m: &mut Machine) {
    let op = m.op();
    let (opcode, knowledge) = (op.opcode(), knowledge(op.opcode()));
    let mut hidden = vec![m.read(&FPCR), m.read(&MODES)];
    if opcode.starts_with("FCCMP") {
        hidden.push(Nzcv::read(m).bits());
    }
    if op.mask().is_some() {
        hidden.push(m.read(&EXCEPTIONS));
    }
    if knowledge == Unmodelled::Pure {
        set_sticky_flags(m, &hidden);
    } else {
        // A result in the zero register can change what an instruction does: an atomic update no longer acquires.
        let discarded = results(op).filter(|&position| is_zero_register(op, position));
        hidden.extend(discarded.map(|position| Term::constant(position as u128, 8)));
    }
    if is_table_lookup(op) {
        look_up_destination(m);
    } else if writes_upper_half(op) {
        narrow_into_upper_half(m, &hidden);
    } else if writes_whole_registers(opcode) {
        m.overwriting_whole_registers(|m| m.uninterpreted_changing(knowledge, &hidden, &changed_state(op, knowledge)));
    } else {
        m.uninterpreted_changing(knowledge, &hidden, &changed_state(op, knowledge));
    }
    if writes_whole_registers(opcode) {
        for above in results(op).filter_map(|position| bits_above(op, position)) {
            m.write(&above.into(), Term::zero(above.bits()));
        }
    }
}

/// The size of the entries changes how the table is emitted, and not where an index leads.
fn look_up_destination(m: &mut Machine) {
    let inputs = [2_usize, 3, 4].map(|position| m.get_as(position, 64));
    let garbage = m.undefined_like(1);
    let destination = Term::apply(FunctionKind::Unknown, Symbol::new("JumpTableDest", 0), &inputs, 64);
    if m.program().is_in_selection() {
        m.look_up_in_named_table(inputs[0] - inputs[2], inputs[1], Some(destination));
    }
    m.set(0, destination);
    m.set_bits(1, &garbage);
}

fn narrow_into_upper_half(m: &mut Machine, hidden: &[Term]) {
    let inputs = with_sources(m, hidden);
    let upper = Term::apply(FunctionKind::Unknown, Symbol::new(m.op().instruction.opcode, 0), &inputs, 64);
    let lower = m.get_as(1, 64);
    m.set(0, upper.concat(lower));
}

/// `hidden`, and the explicit operands that the instruction computes with.
fn with_sources(m: &mut Machine, hidden: &[Term]) -> Vec<Term> {
    let op = m.op();
    let mut inputs = hidden.to_vec();
    for position in op.list(0).skip(results(op).count() + usize::from(writes_upper_half(op))) {
        inputs.extend(m.get_bits(position));
    }
    inputs
}

fn set_sticky_flags(m: &mut Machine, hidden: &[Term]) {
    let op = m.op();
    let opcode = op.opcode();
    let saturates = begins(opcode, SATURATING) && !is_scalable(opcode);
    let raises = begins(opcode, FLOATING) && !begins(opcode, EXACT) && may_raise(op);
    if !saturates && !raises {
        return;
    }
    let inputs = with_sources(m, hidden);
    if saturates {
        accumulate(m, &FPSR, opcode, &inputs);
    } else {
        raise_exceptions(m, opcode, &inputs);
    }
}

/// The expansion reads these results, so the zero register will not do, though the operand's class may admit it.
pub(super) fn check_scratch_registers(program: &Program, violations: &mut Vec<Violation>) {
    for (site, op) in program.ops.iter().enumerate() {
        if op.row.is_none() && begins(op.opcode(), WITH_SCRATCH) {
            for position in results(op).filter(|&position| is_zero_register(op, position)) {
                let detail = format!("result {position} is the zero register, and the expansion reads it");
                violations.push(Violation::new("scratch-register", site, detail).tolerated());
            }
        }
    }
}

/// A table is emitted once, so all that read it must agree on the size of its entries.
pub(super) fn check_entry_sizes(program: &Program, violations: &mut Vec<Violation>) {
    let lookups: Vec<_> = program.ops.iter().enumerate().filter(|(_, op)| is_table_lookup(op)).collect();
    for &(site, op) in &lookups {
        if lookups.iter().any(|(_, other)| other.operand(4) == op.operand(4) && other.opcode() != op.opcode()) {
            let detail = "another instruction reads the table with another size of entry";
            violations.push(Violation::new("entry-size", site, detail).tolerated());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_in_registers_is_pure() {
        for opcode in ["FADDSrr", "UCVTFv1i32", "PMULLv8i8", "ADD_ZZZ_S", "CRC32Xrr"] {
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
