//! What one run through each block of a function shows of its frame.

use passproof_mir::Function;
use passproof_semantics::{
    Access, Anchor, Definitions, Destination, Effect, FrameAddress, LaidOutStack, Machine, Placement, Program,
    Registers, Target, World,
};
use passproof_smt::{Mode, Symbol, Term, scope};

use super::spills::{bytes_of, is_spill_slot};

/// Objects lie this far apart, so that no offset of an instruction leads from one into another.
const DISTANCE: u64 = 1 << 20;
const GREATEST_REALIGNMENT: u64 = 1 << 16;

#[derive(Default)]
struct Survey {
    accesses: Vec<Access>,
    stack_pointers: Vec<Term>,
    unknowns: u64,
}

impl World for Survey {
    fn load(&mut self, access: Access) -> Term {
        self.accesses.push(access);
        self.unknowns += 1;
        Term::variable(Symbol::new("loaded", self.unknowns), 8 * access.bytes)
    }

    fn store(&mut self, access: Access, _: Term) {
        self.accesses.push(access);
    }

    fn effect(&mut self, _: Effect) -> u64 {
        self.unknowns += 1;
        self.unknowns
    }

    fn promise(&mut self, _: Term) {}

    fn is_promised(&self, _: Term) -> bool {
        false
    }

    fn move_stack(&mut self, _: Term, to: Term) {
        self.stack_pointers.push(to);
    }

    fn keeps_private_bytes_apart(&self) -> bool {
        true
    }
}

impl Survey {
    /// Each block is entered with the registers of the first edge into it. Stops once it `has_seen_enough`.
    fn of(program: &Program, has_seen_enough: impl Fn(&Self) -> bool) -> Option<Self> {
        let (mut survey, mut definitions) = (Self::default(), Definitions::default());
        let mut entered: Vec<Option<Registers>> = vec![None; program.blocks.len()];
        entered[0] = Some(program.registers_at_entry());
        for &block in &program.graph.order {
            let registers = entered[block].take().unwrap_or_default();
            for exit in Machine::run_block(program, block, registers, &mut definitions, &mut survey).ok()? {
                if let Destination::Block(next) = exit.destination {
                    entered[next].get_or_insert(exit.registers);
                }
            }
            if has_seen_enough(&survey) {
                break;
            }
        }
        Some(survey)
    }
}

/// If the prologue realigns the stack pointer: how far it lowers it first, and the alignment. This is only a hint.
pub(super) fn realignment(function: &Function, target: &Target, stack: &LaidOutStack) -> Option<(i64, u64)> {
    let program = Program::decode(function, target).ok()?;
    scope(Mode::Simplified, || {
        let entry = stack.on_entry();
        let depth_of = |pointer: Term| (entry - pointer).as_constant();
        // Realignment is in the block that allocates the frame.
        let survey = Survey::of(&program, |survey| !survey.stack_pointers.is_empty())?;
        let realigned = survey.stack_pointers.into_iter().find(|&pointer| depth_of(pointer).is_none())?;
        let alignment = 1_u64.checked_shl(realigned.known_bits().0.trailing_ones())?;
        let mut depths = (stack.depth..=stack.depth + alignment.min(GREATEST_REALIGNMENT) as i64).step_by(4);
        let depth = depths.find(|&depth| (entry - depth) & -(alignment as i64) == realigned)?;
        Some((depth, alignment))
    })
}

/// Whether an access at a constant distance from one stack object lies outside it.
pub(super) fn may_cross_objects(function: &Function, target: &Target) -> bool {
    let mut placement = Placement::before_layout(&Default::default());
    for object in &function.frame.objects {
        placement.add(object);
        placement.skip(if is_spill_slot(object) { 0 } else { DISTANCE });
    }
    let extents = |are_private: bool| {
        let objects = function.frame.objects.iter().filter(|object| is_spill_slot(object) == are_private);
        objects.filter_map(|object| bytes_of(object, &placement)).collect::<Vec<_>>()
    };
    let (shared, private) = (extents(false), extents(true));
    placement.set_private(private);
    let Ok(program) = Program::decode(function, target) else { return true };
    let program = program.with_placement(placement);
    let is_in_object = |at: FrameAddress| {
        shared.iter().any(|(anchor, range)| *anchor == Anchor::Objects && range.contains(&at.offset))
    };
    scope(Mode::Simplified, || {
        let Some(survey) = Survey::of(&program, |_| false) else { return true };
        survey.accesses.iter().filter_map(|access| program.frame.resolve(access.address)).any(|at| !is_in_object(at))
    })
}
