//! Decides a verdict, by the cheapest means that will do.

use std::time::Instant;

use passproof_mir::ir::IrModule;
use passproof_mir::{Flag, Function, Instruction, Property};
use passproof_semantics::{
    DecodeError, Latitude, Program, Site, Target, Trait, Violation, is_compare_and_swap, loads_stack_guard,
    violations_but_liveness, with_exclusive_loops, with_stack_guard_in_table,
};
use passproof_smt::{Mode, scope, solver_calls};
use rustc_hash::FxHashMap;

use crate::claims::{
    Review, all_flags, changed_declaration, selects_atomic, selects_indirect_global, without_carried_flags,
    without_flags_beside_narrow_writes,
};
use crate::doubt::doubt;
use crate::outlined;
use crate::pair::{Pair, mention};
use crate::prove::{Effort, Gap, Prover, Separated, proved_trips};
use crate::refute::Search;
use crate::relation::{Dropped, FrameRelation, Relation};
use crate::sides::{SideId, Sides};
use crate::thrift::Thrift;
use crate::unchanged::is_unchanged;
use crate::{Assumption, BrokenRule, Counterexample, Outcome, Tier, Verdict};

/// Longer functions are rarely wrong and dear to test, so the solver tries to prove them first.
const MOST_TESTED_FIRST: usize = 150;
/// In a longer GPU function whose values have moved, the solver takes minutes over the masks and finds no proof.
const MOST_REASSIGNED_UNDER_MASKS: usize = 800;
/// The same in the lane view, whose questions are smaller.
const MOST_VIEWED_WITH_SOLVER: usize = 4000;

/// The fast-math flags that allow another result, and make none poison.
const RELAXING: [Flag; 5] = [
    Flag::NoSignedZeros,
    Flag::AllowReciprocal,
    Flag::AllowContraction,
    Flag::ApproximateFunctions,
    Flag::AllowReassociation,
];

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The IR that the memory operands of *before* refer to.
    pub ir: Option<&'a IrModule>,
    /// That of *after*, if the pass has changed it.
    pub later_ir: Option<&'a IrModule>,
    /// Whether a virtual register that survives the pass keeps its value. `None` if the pass is not known.
    pub keeps_values: Option<bool>,
    /// The pass is the one that mends the rules that an allocator may leave broken.
    pub mends_allocation: bool,
    /// The pass lays out the frame, so no later one saves a register.
    pub lays_out_frame: bool,
    /// The pass is a part of instruction selection. That goes without saying if either side is generic.
    pub selects: bool,
    /// An option or an attribute gives every floating-point operation some fast-math flags.
    pub relaxes_floats: bool,
    /// Prove even a function that the pass has left alone.
    pub proves_unchanged: bool,
    /// Spend nothing on proofs, and look for a counterexample with no dearer means than this.
    pub only_refutes: Option<Tier>,
    /// Ask the solver for proofs, but not for a counterexample that testing has missed.
    pub refutes_only_by_testing: bool,
    /// The pair is one of a whole build's, so a long function gets less of the solver and of the search.
    pub is_one_of_many: bool,
    /// That of a similar function, whose state is tried first.
    pub like: Option<&'a Counterexample>,
}

pub fn compare(before: &Function, after: &Function, target: &Target, options: &Options) -> Outcome {
    if !options.proves_unchanged
        && is_unchanged(before, after, target)
        && !(options.lays_out_frame && lacks_frame(after, target))
    {
        return Outcome::new(Verdict::Unchanged);
    }
    if !after.outlined.is_empty() {
        return compare_inlined(before, after, target, options);
    }
    if let Some(outcome) = compare_at_each_vector_length(before, after, target, options) {
        return outcome;
    }
    if let Some(outcome) = proof_of_expansion(before, after, target, options) {
        return outcome;
    }
    if let Some([old, new]) = without_flags_beside_narrow_writes(before, after, target) {
        return compare(&old, &new, target, &Options { proves_unchanged: true, ..*options });
    }
    let as_given = Sides::new(before, after);
    let relation = Relation::new(before, after, target, options, Dropped::Restore);
    if let Some(outcome) = proof_without_flags(as_given, &relation, target, options) {
        return outcome;
    }
    let before = match relation.program(SideId::Before, target) {
        Ok(program) => program,
        Err(DecodeError::Invalid(why)) => return Outcome::because(Verdict::Rejected, why),
        Err(DecodeError::Unsupported(what)) => return Outcome::blocked_by(what),
    };
    let broken_before = violations_but_liveness(&before);
    if let Some(violation) = broken_before.iter().find(|violation| violation.invalidates) {
        return Outcome::because(Verdict::Rejected, broken_rule(&before, violation).to_string());
    }
    let is_past_two_address_pass = relation.registers.is_allocating && !before.function.implies(Property::Ssa);
    if let Some(op) = before.ops.iter().find(|op| is_past_two_address_pass && op.awaits_two_address_form()) {
        return Outcome::because(Verdict::Rejected, format!("`{}` is not in two-address form yet", op.instruction));
    }
    let after = match relation.program(SideId::After, target) {
        Ok(program) => program,
        Err(DecodeError::Unsupported(what)) => return Outcome::blocked_by(what),
        Err(DecodeError::Invalid(detail)) => {
            let broken_rules = vec![BrokenRule { rule: "well-formed".into(), detail, instruction: None }];
            return Outcome { broken_rules, ..Outcome::new(Verdict::Illegal) };
        }
    };
    let Review { broken, doubt: mut obstacle, distrust, suspect } =
        Review::of(&before, &after, &broken_before, options);
    let mut broken_rules: Vec<BrokenRule> = broken.iter().map(|violation| broken_rule(&after, violation)).collect();
    if let FrameRelation::Broken { rule, detail } = &relation.frame {
        broken_rules.push(BrokenRule { rule: (*rule).into(), detail: detail.clone(), instruction: None });
        return Outcome { broken_rules, ..Outcome::new(Verdict::Illegal) };
    }
    let is_distrusted = !distrust.forgotten.is_empty();
    // A stand-in is taken to read every lane, but `killed` speaks only of those that are active.
    let has_stand_in = || after.ops.iter().any(|op| op.is(Trait::StandIn) && op.read().next().is_some());
    let suspect = suspect.filter(|_| !has_stand_in()).map(|violation| broken_rule(&after, &violation));
    let mut outcome = equivalence(before, after.distrusted(distrust), &relation, options);
    if is_distrusted && outcome.verdict > Verdict::Assumed {
        // The code is wrong, or else only what it says of liveness is.
        let [Ok(before), Ok(after)] = SideId::BOTH.map(|side| relation.program(side, target)) else {
            return outcome;
        };
        let as_it_stands = equivalence(before, after, &relation, options);
        match suspect {
            _ if as_it_stands.verdict > Verdict::Assumed => {}
            Some(rule) if outcome.verdict == Verdict::Miscompile => broken_rules.push(rule),
            _ => obstacle = Some("liveness that may be wrong".into()),
        }
        outcome = as_it_stands;
    }
    if outcome.verdict <= Verdict::Assumed {
        obstacle = obstacle.or_else(|| changed_declaration(&relation.before, &relation.after, target, &relation.frame));
    } else {
        obstacle = doubt(as_given, target, &relation, &outcome, options).map(String::from);
    }
    let outcome = obstacle.map_or(outcome, Outcome::blocked_by);
    match outcome.verdict {
        _ if broken_rules.is_empty() => outcome,
        Verdict::Miscompile => Outcome { broken_rules, ..outcome },
        _ => Outcome { broken_rules, tier: outcome.tier, ..Outcome::new(Verdict::Illegal) },
    }
}

/// On a GPU, frame layout may leave no trace but its saves, so one that forgets them leaves the function as it was.
fn lacks_frame(function: &Function, target: &Target) -> bool {
    target.architecture.gpu().is_some_and(|gpu| Program::decode(function, target).is_ok_and(|it| gpu.lacks_frame(&it)))
}

fn compare_inlined(before: &Function, after: &Function, target: &Target, options: &Options) -> Outcome {
    let [old, new] = match outlined::inlined(before, after, target) {
        Ok(sides) => sides,
        Err(obstacle) => return obstacle.into(),
    };
    let outcome = compare(&old, &new, target, &Options { proves_unchanged: true, ..*options });
    if outcome.verdict <= Verdict::Assumed && outlined::has_new_stale_flags(before, after, target) {
        return Outcome::blocked_by("liveness that may be wrong");
    }
    outlined::doubt(before, &outcome).map_or(outcome, Outcome::blocked_by)
}

/// The weakest outcome. `None` unless the pair depends on the vector length.
fn compare_at_each_vector_length(
    before: &Function,
    after: &Function,
    target: &Target,
    options: &Options,
) -> Option<Outcome> {
    let mut weakest: Option<Outcome> = None;
    for [old, new] in target.architecture.at_each_vector_length(target, before, after) {
        let outcome = compare(&old, &new, target, &Options { proves_unchanged: true, ..*options });
        if outcome.verdict.is_finding() {
            return Some(outcome);
        }
        weakest = weakest.filter(|weakest| weakest.verdict >= outcome.verdict).or(Some(outcome));
    }
    weakest
}

/// Proves a pass that expands a pseudo-instruction against the code that it stands for. A failure here says nothing.
fn proof_of_expansion(before: &Function, after: &Function, target: &Target, options: &Options) -> Option<Outcome> {
    if options.only_refutes.is_some() {
        return None;
    }
    let expanded = expansion(before, after, target)?;
    let options = Options { proves_unchanged: true, refutes_only_by_testing: true, ..*options };
    let outcome = compare(&expanded, after, target, &options);
    (outcome.verdict == Verdict::Proved).then_some(outcome)
}

/// Once code has left SSA form no pass reads a flag such as `nsw`, and the hardware never does. So a pass that assigns
/// registers, and only carries such flags along, is proved without them: a register is poison as a whole, which a write
/// of its low byte would not undo. A failure here says nothing.
fn proof_without_flags(
    sides: Sides<&Function>,
    relation: &Relation,
    target: &Target,
    options: &Options,
) -> Option<Outcome> {
    let assigns = relation.registers.is_reassigned || relation.registers.is_allocating;
    let is_in_ssa_form = !sides.after.classes.is_empty() && sides.after.implies(Property::Ssa);
    if !assigns || is_in_ssa_form || relation.selection.is_some() || options.only_refutes.is_some() {
        return None;
    }
    let [old, new] = without_carried_flags(sides.before, sides.after)?;
    let outcome =
        compare(&old, &new, target, &Options { proves_unchanged: true, refutes_only_by_testing: true, ..*options });
    (outcome.verdict <= Verdict::Assumed).then_some(outcome)
}

/// *Before* with the pseudo-instructions written out that the pass has removed.
fn expansion(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    let is_gone = |is_pseudo: fn(&Instruction) -> bool| {
        before.instructions().any(is_pseudo) && !after.instructions().any(is_pseudo)
    };
    if is_gone(is_compare_and_swap) {
        with_exclusive_loops(before, target)
    } else if is_gone(loads_stack_guard) {
        with_stack_guard_in_table(before, target)
    } else {
        None
    }
}

fn broken_rule(program: &Program, violation: &Violation) -> BrokenRule {
    BrokenRule {
        rule: violation.rule.into(),
        detail: violation.detail.clone(),
        instruction: Some(mention(program, violation.site)),
    }
}

fn equivalence<'a>(
    mut before: Program<'a>,
    mut after: Program<'a>,
    relation: &'a Relation<'a>,
    options: &Options,
) -> Outcome {
    if let FrameRelation::Unknown(change) = relation.frame {
        return Outcome::blocked_by(change);
    }
    if let Some(change) = before
        .target
        .architecture
        .blind_spot(&before, &after)
        .or_else(|| selects_atomic(&before, &after))
        .or_else(|| selects_indirect_global(&before, &after, relation.ir))
    {
        return Outcome::blocked_by(change);
    }
    if relation.registers.is_reassigned && relation.selection.is_none() && !after.distrust.added_flags.is_empty() {
        (before.distrust.added_flags, after.distrust.added_flags) = (all_flags(&before), all_flags(&after));
    }
    let mut pair = Pair::new(before, after, relation);
    let (questions, started) = (solver_calls(), Instant::now());
    let thrift = thrift_for(&pair, options);
    let outcome = thrift.deciding(|| scope(Mode::Simplified, || decide(&mut pair, options)));
    let mut outcome = outcome.unwrap_or_else(|error| Outcome::blocked_by(error.to_string()));
    if let (Thrift::Thrifty, Verdict::Tested, Some(reason)) = (thrift, outcome.verdict, &mut outcome.reason) {
        *reason += "; --strict spends more on so long a function";
    }
    let (name, size, asked) = (&pair.before.function.name, pair.before.ops.len(), solver_calls() - questions);
    log::debug!(
        "{name}: {} in {} ms, {size} instructions, {asked} questions",
        outcome.verdict,
        started.elapsed().as_millis()
    );
    if asked > 0 { Outcome { tier: Tier::Solver, ..outcome } } else { outcome }
}

/// Looks for a counterexample with neither the prover nor the simplifier: by testing, and then with the solver.
/// One for a pair that [`compare`] proves shows a bug in the checker.
pub fn cross_check(before: &Function, after: &Function, target: &Target, options: &Options) -> Option<Counterexample> {
    if !after.outlined.is_empty() {
        let [old, new] = outlined::inlined(before, after, target).ok()?;
        return cross_check(&old, &new, target, options);
    }
    let sized = target.architecture.at_each_vector_length(target, before, after);
    if !sized.is_empty() {
        return sized.iter().find_map(|[old, new]| cross_check(old, new, target, options));
    }
    // The pass may take either form.
    if let Some(expanded) = expansion(before, after, target) {
        cross_check(&expanded, after, target, options)?;
    }
    let relation = Relation::new(before, after, target, options, Dropped::Restore);
    if matches!(relation.frame, FrameRelation::Unknown(_) | FrameRelation::Broken { .. }) {
        return None;
    }
    let pair = Pair::decode(&relation, target).ok()?;
    scope(Mode::Raw, || {
        let mut search = Search::new(&pair, Default::default());
        [Tier::Interpreter, Tier::Solver].into_iter().find_map(|tier| search.refute(&pair, tier).ok()?)
    })
}

fn decide(pair: &mut Pair, options: &Options) -> Result<Outcome, DecodeError> {
    let thrift = thrift_for(pair, options);
    let mut prover = Prover::new(thrift);
    let mut gap = match prover.prove(pair, Effort::NormalForms)? {
        Ok(assumptions) => return Ok(proved(pair, assumptions)),
        Err(gap) => gap,
    };
    log::debug!("{}: no proof by normal forms: {}", pair.before.function.name, gap.reason);
    if let Some(outcome) = proof_in_lane_view(pair, options) {
        return Ok(outcome);
    }
    if let Some(outcome) = proof_of_refinement(pair, options).or_else(|| proof_with_plain_choices(pair, options)) {
        return Ok(outcome);
    }
    let mut search = Search::new(pair, std::mem::take(&mut gap.crossed));
    search.thrift = thrift;
    search.hint = options.like.map(|example| example.witness.clone());
    let proves_at = if pair.before.ops.len() <= MOST_TESTED_FIRST { Tier::Solver } else { Tier::Interpreter };
    for tier in [Tier::Interpreter, Tier::Solver]
        .into_iter()
        .filter(|&tier| options.only_refutes.is_none_or(|last| tier <= last))
    {
        if tier == proves_at && search.has_defeated_proofs {
            let reason = "they differ if two accesses overlap that LLVM may know to be apart";
            gap = Gap::new(reason, "an unlikely overlap");
        } else if tier == proves_at && options.only_refutes.is_none() && !is_beyond_solver(pair) {
            gap = match prover.prove(pair, Effort::Solver)? {
                Ok(assumptions) => return Ok(proved(pair, assumptions)),
                Err(gap) => gap,
            };
        }
        search.gap_block = gap.block.or(search.gap_block);
        if (tier == Tier::Interpreter || !options.refutes_only_by_testing)
            && let Some(counterexample) = search.refute(pair, tier)?
        {
            return Ok(refuted(counterexample));
        }
    }
    let Gap { mut reason, obstacle, is_unmodelled, .. } = gap.behind(search.unmodelled);
    let verdict = if is_unmodelled { Verdict::Unsupported } else { Verdict::Tested };
    let unreached = if options.only_refutes.is_none() { search.unreached(pair) } else { Vec::new() };
    if verdict == Verdict::Tested
        && options.only_refutes.is_none()
        && let Ok(Some(trips)) = proved_trips(pair)
    {
        let reason = format!(
            "proved only where before makes up to {trips} trips of each changed loop, and without memory operands"
        );
        let obstacle = Some("a loop that has changed shape".to_owned());
        return Ok(Outcome { obstacle, tier: Tier::Solver, ..Outcome::because(verdict, reason) });
    }
    match &unreached[..] {
        [] => {}
        [only] => reason += &format!("; no state reached `{}`", only.text),
        [first, rest @ ..] => {
            reason += &format!("; no state reached `{}`, nor {} more changes", first.text, rest.len())
        }
    }
    Ok(Outcome { obstacle: Some(obstacle), unreached, tier: Tier::Interpreter, ..Outcome::because(verdict, reason) })
}

fn thrift_for(pair: &Pair, options: &Options) -> Thrift {
    Thrift::of(options.is_one_of_many, pair.before.ops.len())
}

fn is_beyond_solver(pair: &Pair) -> bool {
    pair.before.target.architecture.gpu().is_some()
        && pair.relation.registers.is_reassigned
        && pair.before.ops.len() > MOST_REASSIGNED_UNDER_MASKS
}

/// On a GPU, proves a pass that gives values other registers, whatever those hold in the lanes that are off.
/// A failure here says nothing.
fn proof_in_lane_view(pair: &Pair, options: &Options) -> Option<Outcome> {
    let target = pair.before.target;
    if options.only_refutes.is_some() || pair.relation.selection.is_some() {
        return None;
    }
    let [old, new] = target.architecture.gpu()?.views(&pair.before, &pair.after)?;
    let before = pair.relation.program(SideId::Before, target).ok()?.distrusted(pair.before.distrust.clone());
    let after = pair.relation.program(SideId::After, target).ok()?.distrusted(pair.after.distrust.clone());
    let mut viewed = Pair::new(before.with_view(old), after.with_view(new), pair.relation);
    let is_long = pair.before.ops.len() > MOST_VIEWED_WITH_SOLVER;
    let efforts: &[Effort] = if is_long { &[Effort::NormalForms] } else { &[Effort::NormalForms, Effort::Solver] };
    for &effort in efforts {
        match Prover::new(thrift_for(pair, options)).prove(&mut viewed, effort).ok()? {
            Ok(assumptions) => return Some(proved(pair, assumptions)),
            Err(gap) => log::debug!("{}: no proof in the lane view: {}", pair.before.function.name, gap.reason),
        }
    }
    None
}

/// What refines a refinement of *before* refines *before*. A failure here says nothing.
fn proof_of_refinement(pair: &Pair, options: &Options) -> Option<Outcome> {
    if options.only_refutes.is_some() || pair.relation.selection.is_some() {
        return None;
    }
    let target = pair.before.target;
    let refined = target.architecture.gpu()?.refined_towards(&pair.before, &pair.after)?;
    let [before, after] = [&refined, pair.after.function].map(|function| Program::decode(function, target).ok());
    let (before, after) = (pair.relation.placed(SideId::Before, before?), pair.relation.placed(SideId::After, after?));
    if !pair.before.distrust.added_flags.is_empty() {
        return None;
    }
    let mut nearer = Pair::new(before, after.distrusted(pair.after.distrust.clone()), pair.relation);
    let mut efforts = [Effort::NormalForms, Effort::Solver].into_iter();
    let assumptions =
        efforts.find_map(|effort| Prover::new(thrift_for(pair, options)).prove(&mut nearer, effort).ok()?.ok())?;
    let original: FxHashMap<Site, Site> = accesses(&nearer.before).zip(accesses(&pair.before)).collect();
    let as_given = |(first, second, reason): Separated| Some((*original.get(&first)?, *original.get(&second)?, reason));
    Some(proved(pair, assumptions.into_iter().map(as_given).collect::<Option<Vec<Separated>>>()?))
}

/// The first attempt has *before* choose as *after* does. Where a pass has moved a freeze or dropped a fast-math flag,
/// the plain values may do instead. A failure here says nothing.
fn proof_with_plain_choices(pair: &Pair, options: &Options) -> Option<Outcome> {
    let Latitude { has_freeze, freezes_in_place, .. } = pair.before.latitude;
    let is_relaxed = |it: &Instruction| RELAXING.iter().any(|&flag| it.flags.has(flag));
    let has_choices = (has_freeze && !freezes_in_place) || pair.before.function.instructions().any(is_relaxed);
    if options.only_refutes.is_some() || pair.relation.selection.is_none() || !has_choices {
        return None;
    }
    let [before, after] = SideId::BOTH.map(|side| pair.relation.program(side, pair.before.target).ok());
    let mut before = before?.distrusted(pair.before.distrust.clone());
    before.latitude = Latitude { freezes_in_place: true, rounds_exactly: true, ..before.latitude };
    let mut chosen = Pair::new(before, after?.distrusted(pair.after.distrust.clone()), pair.relation);
    let assumptions = Prover::new(thrift_for(pair, options)).prove(&mut chosen, Effort::Solver).ok()?.ok()?;
    Some(proved(pair, assumptions))
}

fn accesses(program: &Program) -> impl Iterator<Item = Site> {
    (0..program.ops.len()).filter(|&site| !program.ops[site].instruction.memory.is_empty())
}

fn proved(pair: &Pair, assumed: impl IntoIterator<Item = Separated>) -> Outcome {
    let assumption = |(first, second, reason): Separated| Assumption {
        first: mention(&pair.before, first.min(second)),
        second: mention(&pair.before, first.max(second)),
        reason: reason.to_string(),
    };
    let assumptions: Vec<Assumption> = assumed.into_iter().map(assumption).collect();
    let verdict = if assumptions.is_empty() { Verdict::Proved } else { Verdict::Assumed };
    Outcome { assumptions, ..Outcome::new(verdict) }
}

fn refuted(counterexample: Counterexample) -> Outcome {
    Outcome { counterexample: Some(counterexample), tier: Tier::Interpreter, ..Outcome::new(Verdict::Miscompile) }
}
