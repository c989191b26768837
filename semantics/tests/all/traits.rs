//! What the rows say of themselves, which the checker believes.

use passproof_semantics::{Trait, targets};

#[test]
fn every_tail_call_is_a_call_and_a_return() {
    for row in targets::ALL.iter().flat_map(|architecture| architecture.table().rows()) {
        let is_tail_call = ["TCRETURN", "TAILJMP", "tailcall"].iter().any(|word| row.opcode.contains(word));
        assert!(!is_tail_call || (row.is(Trait::Call) && row.is(Trait::Return)), "{}", row.opcode);
    }
}
