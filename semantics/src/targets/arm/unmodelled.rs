//! What is known of the opcodes that have no row.

use crate::Unmodelled::{self, Anything, Pure, Reads};

/// By how the opcode begins, without its `t2` or `MVE_`. The first match counts.
const FAMILIES: &[(Unmodelled, &str)] = &[
    (Anything, "VST VLLDM VLSTM VSCCLRM VMRS VMSR VLDR_FP VPST VPT"),
    (Reads, "VLD MQQPRLoad MQQQQPRLoad PICLDR"),
    // Floating-point and vector arithmetic. Exceptions and the cumulative flags are not modelled.
    (Pure, "V FCONST AES SHA1 SHA256 BF16"),
    // Those that set the GE bits, and SEL, which reads them, are left out: no operand names these bits.
    (Pure, "QADD QSUB QDADD QDSUB QASX QSAX UQ SHADD SHSUB SHASX SHSAX UHADD UHSUB UHASX UHSAX USAD USAT16 SSAT16"),
    (Pure, "SML SMU SXT UXT CRC32 ABS ASRL LSLL LSRL SQ SRSHR URSHR LoopDec DoLoopStart WhileLoopSetup"),
    // Addresses that the linker or the loader settles.
    (Pure, "PICADD tPICADD MOV_ga_pcrel MOVi16_ga_pcrel MOVTi16_ga_pcrel LDRLIT_ga tLDRLIT_ga LDRpci_pic tLDRpci_pic"),
];

pub(super) fn knowledge(opcode: &str) -> Unmodelled {
    let stem = opcode.strip_prefix("t2").or_else(|| opcode.strip_prefix("MVE_")).unwrap_or(opcode);
    let family = FAMILIES.iter().find(|(_, beginnings)| beginnings.split(' ').any(|it| stem.starts_with(it)));
    family.map_or(Anything, |&(knowledge, _)| knowledge)
}
