//! Compare-and-swap without LSE. It acquires and releases, which serves every ordering.

use passproof_mir::Register;

use crate::{CompareAndSwap, ExclusiveLoop};

pub(super) fn of(opcode: &str, operands: &CompareAndSwap) -> Option<ExclusiveLoop> {
    const NOT_EQUAL: u32 = 1;
    let CompareAndSwap { old, status, address, expected, new, retry, done } = operands;
    // The narrow comparisons extend `expected` with UXTB and UXTH.
    let (size, compare, extension) = match opcode {
        "CMP_SWAP_8" => ('B', "$wzr = SUBSWrx", 0),
        "CMP_SWAP_16" => ('H', "$wzr = SUBSWrx", 8),
        "CMP_SWAP_32" => ('W', "$wzr = SUBSWrs", 0),
        "CMP_SWAP_64" => ('X', "$xzr = SUBSXrs", 0),
        _ => return None,
    };
    Some(ExclusiveLoop {
        setup: Vec::new(),
        load: vec![
            format!("{old} = LDAXR{size} {address}"),
            format!("{compare} {old}, {expected}, {extension}, implicit-def $nzcv"),
            format!("Bcc {NOT_EQUAL}, %bb.{done}, implicit $nzcv"),
        ],
        store: vec![
            format!("early-clobber {status} = STLXR{size} {new}, {address}"),
            format!("CBNZW {status}, %bb.{retry}"),
        ],
        scratch: vec![*status, Register::physical("nzcv")],
    })
}
