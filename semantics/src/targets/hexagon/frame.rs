//! What `HexagonFrameLowering` does.

use passproof_mir::Function;

use super::registers::named;
use crate::{FrameConvention, Target};

/// `allocframe` saves the link register and the frame pointer.
const RECORD_BYTES: i64 = 8;

pub(super) fn convention(target: &Target, laid_out: &Function) -> Option<FrameConvention> {
    // With musl, the prologue of a function with variable arguments moves the stack arguments. MIR does not tell which
    // functions those are.
    if target.triple.contains("musl") && laid_out.frame.objects.iter().any(|it| it.fixed && !it.is_spill_slot) {
        return None;
    }
    let has_record = laid_out.instructions().any(|instruction| instruction.opcode == "S2_allocframe");
    Some(FrameConvention {
        stack_alignment: 8,
        link_register: Some(named("r31")),
        frame_pointer: named("r30"),
        base_pointer: None,
        may_need_base_pointer: false,
        first_argument: RECORD_BYTES,
        record: has_record.then(|| (RECORD_BYTES, named("r30"))),
        always_reserves_call_frame: true,
    })
}
