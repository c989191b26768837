//! What `AArch64FrameLowering` does.

use passproof_mir::Function;

use super::control::LINK_REGISTER;
use super::registers::View;
use crate::{FrameConvention, Target};

pub(super) fn convention(target: &Target, _laid_out: &Function) -> Option<FrameConvention> {
    // Funclets and the area for variable arguments have layouts of their own there.
    if target.triple.contains("windows") || target.triple.contains("win32") || target.triple.contains("mingw") {
        return None;
    }
    Some(FrameConvention {
        stack_alignment: 16,
        link_register: LINK_REGISTER.clone(),
        pointers: vec![View::X.storage(29), View::X.storage(19)],
        first_argument: 0,
        record: None,
        always_reserves_call_frame: false,
    })
}
