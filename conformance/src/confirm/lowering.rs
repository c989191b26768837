//! What it takes for llc to make machine code of a function from the middle of its pipeline.

use passproof_mir::{Function, Name, Operand, SymbolKind};
use passproof_semantics::{Target, Trait};

use crate::Driver;
use crate::image::Way;

/// As few passes as give it registers, a frame and real moves, since any other could hide the difference.
pub(super) fn passes(function: &Function) -> Option<[&'static str; 2]> {
    let start = if !function.classes.is_empty() {
        "-start-after=finalize-isel"
    } else if awaits_frame(function) {
        "-start-before=prologepilog"
    } else if function.instructions().any(|instruction| instruction.opcode == "BUNDLE") {
        return None;
    } else {
        "-start-before=postrapseudos"
    };
    Some([start, "-stop-after=postrapseudos"])
}

fn awaits_frame(function: &Function) -> bool {
    !function.frame.callee_saves_valid && !function.frame.objects.is_empty()
}

/// The function without its ties to the IR, and with a way out of each block that has none.
pub(super) fn standalone(driver: &Driver, target: &Target, function: &Function) -> Function {
    let mut function = Function { name: "under_test".into(), other_keys: String::new(), ..function.clone() };
    // Wrong code may well read a register that holds nothing, for which llc would refuse it.
    function.tracks_liveness &= !function.classes.is_empty() || awaits_frame(&function);
    let is = |opcode, property| target.row(opcode).is_some_and(|row| row.is(property));
    function.frame.objects.iter_mut().for_each(|object| (object.name, object.other_keys) = (None, None));
    for block in &mut function.blocks {
        block.name = None;
        block.instructions.retain(|it| it.opcode == "BUNDLE" || !is(it.opcode, Trait::Meta));
        for instruction in &mut block.instructions {
            instruction.memory.clear();
            instruction.trailer = None;
        }
    }
    close_dead_ends(driver, target, &mut function);
    function
}

/// Gives each block that has no way out a jump to a pad.
pub(crate) fn close_dead_ends(driver: &Driver, target: &Target, function: &mut Function) {
    let last = function.blocks.len() - 1;
    let is_barrier = |opcode| target.row(opcode).is_some_and(|row| row.is(Trait::Barrier));
    for (position, block) in function.blocks.iter_mut().enumerate() {
        let is_dead_end = block.successors.as_ref().map_or(position == last, Vec::is_empty);
        if is_dead_end && !block.instructions.iter().any(|it| is_barrier(it.opcode)) {
            block.instructions.push(driver.jump_to(Way::FellThrough));
        }
    }
}

/// Gives each symbol a name that is plain and free, for the linker. Returns the old names with the new.
pub(super) fn rename_symbols(function: &mut Function) -> Vec<(Name, String)> {
    let mut names: Vec<Name> = Vec::new();
    let plain = |index: usize| format!("symbol{index}");
    for operand in function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
        let Operand::Symbol(symbol) = operand else { continue };
        let (SymbolKind::Global(name) | SymbolKind::External(name)) = &mut symbol.kind else { continue };
        let index = names.iter().position(|known| known == name).unwrap_or(names.len());
        names.extend((index == names.len()).then_some(*name));
        *name = plain(index).as_str().into();
    }
    names.into_iter().zip((0..).map(plain)).collect()
}
