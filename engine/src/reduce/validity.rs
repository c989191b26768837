//! Keeps the candidates of a reduction valid.

use std::collections::HashSet;

use passproof_mir::Function;
use passproof_passes::FRAME_LAYOUT;
use passproof_semantics::{PlaceSet, Program, Target, Trait, annotate_liveness, lost_across_calls, violations};

/// What is amiss in the function that a candidate is made from, and so may be in the candidate.
#[derive(Clone, Copy)]
pub(super) struct Tolerated {
    flaws: usize,
    unlisted: usize,
    /// Set where the pass lays out the frame, and trusts what earlier ones have found.
    frame: Option<FrameFacts>,
}

#[derive(Clone, Copy)]
struct FrameFacts {
    says_it_calls: bool,
    takes_callee_saved: bool,
}

impl FrameFacts {
    fn of(function: &Function, target: &Target) -> Self {
        Self {
            says_it_calls: function.key("hasCalls").is_some(),
            takes_callee_saved: takes_callee_saved(function, target),
        }
    }

    fn hold_of(self, candidate: &Program) -> bool {
        let own = Self::of(candidate.function, candidate.target);
        let calls = candidate.ops.iter().any(|op| op.is(Trait::Call) && !op.is(Trait::Return));
        (own.says_it_calls || !self.says_it_calls || !calls) && (self.takes_callee_saved || !own.takes_callee_saved)
    }
}

impl Tolerated {
    pub fn like(program: &Program, pass: &str) -> Self {
        let frame = (pass == FRAME_LAYOUT).then(|| FrameFacts::of(program.function, program.target));
        let annotated = annotated(program.function, program.target);
        Self { flaws: flaws(program), unlisted: annotated.map_or(0, |it| unlisted(program.function, &it)), frame }
    }
}

fn annotated(function: &Function, target: &Target) -> Option<Function> {
    let mut annotated = function.clone();
    annotate_liveness(&mut annotated, target, || false).ok()?;
    Some(annotated)
}

/// How many more registers are live into the inner blocks than these list. In LLVM's own code that is not 0: it lists
/// no reserved register, such as the return address that Hexagon's `ADJCALLSTACKDOWN` reads.
fn unlisted(function: &Function, annotated: &Function) -> usize {
    let inner =
        |function: &Function| -> usize { function.blocks.iter().skip(1).map(|block| block.live_ins.len()).sum() };
    inner(annotated).saturating_sub(inner(function))
}

/// The rules that it breaks, and the calls that clobber a register which is read later. llc would end at each.
fn flaws(program: &Program) -> usize {
    let clobbering_calls = if program.function.tracks_liveness { lost_across_calls(program).len() } else { 0 };
    violations(program).len() + clobbering_calls
}

/// The function with true live-in lists and tidy numbers, unless it is worse than is tolerated.
pub(super) fn repaired(mut function: Function, target: &Target, tolerated: Tolerated) -> Option<Function> {
    if function.tracks_liveness {
        let mut annotated = annotated(&function, target)?;
        // Before allocation, llc refuses most physical registers that are live across blocks.
        if !function.classes.is_empty() {
            if unlisted(&function, &annotated) > tolerated.unlisted {
                return None;
            }
            for (own, other) in
                function.blocks.iter().zip(&mut annotated.blocks).skip(1).filter(|_| tolerated.unlisted > 0)
            {
                other.live_ins.retain(|live| own.live_ins.contains(live));
            }
        }
        function.blocks.iter_mut().zip(annotated.blocks).for_each(|(block, other)| block.live_ins = other.live_ins);
    }
    let used: HashSet<_> =
        function.instructions().flat_map(|each| each.registers()).map(|each| each.register).collect();
    function.classes.retain(|&id, _| used.contains(&passproof_mir::Register::Virtual(id)));
    function.live_ins.clear();
    function.declarations.retain(|each| each.other_keys.is_some());
    function.declarations.iter_mut().for_each(|each| each.preferred = None);
    let program = Program::decode(&function, target).ok()?;
    let is_valid = flaws(&program) <= tolerated.flaws && tolerated.frame.is_none_or(|frame| frame.hold_of(&program));
    is_valid.then(|| function.renumbered())
}

/// Whether a register that the function has to keep for its caller is live into it.
fn takes_callee_saved(function: &Function, target: &Target) -> bool {
    let saved: PlaceSet = target.architecture.abi(target, function).callee_saved.iter().collect();
    let live_ins = function.blocks.iter().take(1).flat_map(|entry| &entry.live_ins);
    live_ins.filter_map(|(name, _)| target.register(*name)).any(|storage| saved.overlaps(&storage))
}
