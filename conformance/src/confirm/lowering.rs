//! What it takes for llc to make machine code of a function from the middle of its pipeline.

use passproof_mir::Function;
use passproof_semantics::{Target, Trait};

use crate::Driver;
use crate::image::Way;

/// The latest place in the pipeline that is early enough, since each pass on the way could hide the difference.
pub(super) fn start(driver: &Driver, function: &Function) -> &'static str {
    if !function.classes.is_empty() {
        "-start-after=finalize-isel"
    } else if awaits_frame(function) {
        "-start-before=prologepilog"
    } else if function.instructions().any(|instruction| instruction.opcode == "BUNDLE") {
        driver.start
    } else {
        "-start-before=postrapseudos"
    }
}

fn awaits_frame(function: &Function) -> bool {
    !function.frame.callee_saves_valid && !function.frame.objects.is_empty()
}

/// The function without its ties to the IR, and with a way out of each block that has none.
pub(super) fn standalone(driver: &Driver, target: &Target, function: &Function) -> Function {
    let mut function = Function { name: "under_test".into(), other_keys: String::new(), ..function.clone() };
    let is = |opcode, property| target.row(opcode).is_some_and(|row| row.is(property));
    let last = function.blocks.len() - 1;
    function.frame.objects.iter_mut().for_each(|object| (object.name, object.other_keys) = (None, None));
    for (position, block) in function.blocks.iter_mut().enumerate() {
        block.name = None;
        block.instructions.retain(|it| it.opcode == "BUNDLE" || !is(it.opcode, Trait::Meta));
        for instruction in &mut block.instructions {
            instruction.memory.clear();
            instruction.trailer = None;
        }
        let is_dead_end = block.successors.as_ref().map_or(position == last, Vec::is_empty);
        if is_dead_end && !block.instructions.iter().any(|it| is(it.opcode, Trait::Barrier)) {
            block.instructions.push(driver.jump_to(Way::FellThrough));
        }
    }
    function
}
