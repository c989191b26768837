//! What `AArch64FrameLowering` does.

use passproof_mir::{Function, Instruction, Name};

use super::control::LINK_REGISTER;
use super::registers::View;
use crate::{FrameConvention, Target};

pub(super) fn convention(target: &Target, laid_out: &Function) -> Option<FrameConvention> {
    // Funclets and the area for variable arguments have layouts of their own there.
    if target.triple.contains("windows") || target.triple.contains("win32") || target.triple.contains("mingw") {
        return None;
    }
    // These keep more registers than C does: a function that passes scalable vectors, and `-fcall-saved-xN`.
    let is_scalable = |name: Name| name.strip_prefix(['z', 'p']).is_some_and(|number| number.parse::<u32>().is_ok());
    let mut named = laid_out.instructions().flat_map(Instruction::registers).filter_map(|it| it.register.as_physical());
    if named.any(is_scalable) || (8..=18).any(|number| target.has(&format!("call-saved-x{number}"))) {
        return None;
    }
    Some(FrameConvention {
        stack_alignment: 16,
        link_register: LINK_REGISTER.clone(),
        frame_pointer: View::X.storage(29),
        base_pointer: Some(View::X.storage(19)),
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}
