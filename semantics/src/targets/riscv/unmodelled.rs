//! What is known of the opcodes that have no row.

use super::registers::{FFLAGS, FRM};
use crate::targets::families::begins;
use crate::targets::float_environment::may_raise;
use crate::{Machine, Unmodelled};

/// Their results depend on nothing but their operands.
const PURE: &str = "AES CLMUL SHA SM3 SM4 XPERM ZIP_ UNZIP_ FLI_ FMVH_ FMVP_ TH_ADDSL TH_EXT TH_FF TH_MUL TH_MV TH_REV \
    TH_SRRI TH_TST NDS_BFO NDS_LEA PseudoCC";
/// These may also round, and raise an exception.
const FLOATING: &str = "FADD FSUB FMUL FDIV FSQRT FMADD FMSUB FNM FSGNJ FMIN FMAX FCVT FEQ FLT FLE FCLASS FROUND";

pub(super) fn execute(m: &mut Machine) {
    let opcode = m.op().opcode();
    let is_load = begins(opcode, "PseudoCCLB PseudoCCLH PseudoCCLW PseudoCCLD");
    if (begins(opcode, PURE) && !is_load) || (begins(opcode, FLOATING) && !may_raise(m.op())) {
        let mode = Vec::from_iter(
            (begins(opcode, FLOATING) && m.op().list(0).any(|at| m.op().immediate(at) == Some(7)))
                .then(|| m.read(&FRM)),
        );
        return m.uninterpreted_with(Unmodelled::Pure, &mode);
    }
    // `CSRRW` and its kin name the register by a number, and a pseudo-instruction may not name it at all.
    m.uninterpreted_changing(Unmodelled::Anything, &[], &[FRM.clone(), FFLAGS.clone()]);
}
