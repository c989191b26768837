//! Shrinks failing functions.
//!
//! Each function goes through the kinds of edit in [`STAGES`], again and again, until none is left that keeps it valid
//! and keeps its [`Cause::rough`]. The candidates of many functions share one run of the pass.

mod blocks;
mod instructions;
mod keys;
mod long;
mod operands;
mod validity;

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use passproof_mir::{Function, Instruction, Module, Name};
use passproof_passes::llc::Options;
use passproof_passes::{Input, RunError};
use passproof_reports::VERIFIER_RULE;
use passproof_semantics::Program;
use passproof_verify::{BrokenRule, Outcome, Verdict, rushed};

use crate::cause::Cause;
use crate::checker::{Checker, Ran};
use crate::judge::{Checked, HANG, Ir, Setting};
pub use keys::{apart_from_ir, without_other_keys};
use validity::{Tolerated, repaired};

/// Candidates that one function offers to one run. Those after the first that still fails are wasted.
const CANDIDATES: usize = 24;
/// About as many as repay the start of llc. When many functions share a run, each offers fewer.
const CANDIDATES_A_RUN: usize = 200;
const FEWEST_CANDIDATES: usize = 4;
/// The instructions that may be run and judged for one function: a limit on work that does not depend on the clock.
const BUDGET: usize = 400_000;
/// A long function may be run this often instead.
const RUNS_OF_A_LONG_FUNCTION: usize = 300;
/// Generated functions are shorter than this.
const LONG: usize = 120;
/// The instructions that one function offers to one run, but for its first candidate.
const INSTRUCTIONS_A_RUN: usize = CANDIDATES * LONG;

/// A function that is still this long may fail in so few states that only the solver finds one for its candidates.
const WORTH_THE_SOLVER: RangeInclusive<usize> = 20..=80;

/// A candidate for a hang gets this long, and only the result the whole time limit.
const HANG_PATIENCE: Duration = Duration::from_secs(2);

/// Gives edit number `n` of one kind, counting from the end of the function so that the numbers of those that have
/// been tried stay valid.
enum Stage {
    Any(fn(&Program, usize) -> Edit),
    /// Only for a function of over [`LONG`] instructions. It gets the path of the counterexample too.
    Long(fn(&Program, &[usize], usize) -> Edit),
}

const STAGES: [Stage; 17] = [
    Stage::Any(keys::drop_other_keys),
    Stage::Any(keys::drop_debug_info),
    Stage::Any(operands::clear_liveness_flags),
    Stage::Long(long::follow_path),
    Stage::Any(blocks::choose_successor),
    Stage::Any(blocks::merge_with_next),
    Stage::Any(instructions::remove_large_part),
    Stage::Long(long::bypass_large_part),
    Stage::Any(instructions::remove_one),
    Stage::Any(instructions::remove_neighbours),
    Stage::Any(instructions::bypass),
    Stage::Any(operands::drop_implicit),
    Stage::Any(operands::replace_symbol),
    Stage::Any(operands::lower_field_everywhere),
    Stage::Any(operands::lower_immediate),
    Stage::Any(operands::simplify_memory),
    Stage::Any(keys::drop_stack_objects),
];

enum Edit {
    Gives(Box<Function>),
    DoesNotApply,
    /// The stage has no edit with this number or a higher one.
    Exhausted,
}

impl From<Function> for Edit {
    fn from(function: Function) -> Self {
        Self::Gives(Box::new(function))
    }
}

impl Edit {
    /// Tries `edit` on item `n` from the end.
    fn at<T>(items: impl DoubleEndedIterator<Item = T>, n: usize, edit: impl FnOnce(T) -> Option<Function>) -> Self {
        items.rev().nth(n).map_or(Self::Exhausted, |item| edit(item).map_or(Self::DoesNotApply, Self::from))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cursor {
    stage: usize,
    edit: usize,
}

struct Reduction {
    best: Checked,
    cause: Cause,
    cursor: Cursor,
    has_shrunk_in_this_sweep: bool,
    is_done: bool,
    uses_solver: bool,
    budget: usize,
    /// The texts that have been judged.
    tried: HashSet<String>,
    /// The fields whose change has made llc fail. Each such failure costs a process.
    fragile: HashSet<Field>,
}

/// Gives each failure back as small as it gets. With a baseline, a finding that it lacks stays one that it lacks.
pub fn reduce(checker: &Checker, failures: Vec<Checked>) -> Result<Vec<Checked>, RunError> {
    let originals = failures.clone();
    let start = |failure| Ok(Reduction::new(without_symbols(checker, without_ir(checker, failure)?)?));
    let mut reductions: Vec<Reduction> = failures.into_iter().map(start).collect::<Result<_, RunError>>()?;
    shrink(checker, &mut reductions)?;
    // What tied a function to its IR may be gone now.
    for reduction in reductions.iter_mut().filter(|reduction| reduction.best.outcome.verdict == Verdict::Miscompile) {
        reduction.best = without_ir(checker, reduction.best.clone())?;
    }
    let finish = |(reduction, original): (Reduction, Checked)| {
        // The candidates were run with less patience, with no symbols, or with no verifier.
        let was_hurried =
            original.outcome.verdict == Verdict::Crash || original.outcome.broken_rules.iter().any(is_verifiers);
        let (given, setting) = (reduction.best.given().clone(), reduction.best.setting.clone());
        if was_hurried {
            return if_it_still_fails(checker, given, setting.ir.as_deref(), &reduction.best.outcome, original);
        }
        let options =
            Options { verify: original.setting.options.verify, explains_crashes: true, ..setting.options.clone() };
        Ok(Checked { setting: Arc::new(setting.with_options(options)), ..reduction.best })
    };
    reductions.into_iter().zip(originals).map(finish).collect()
}

fn shrink(checker: &Checker, reductions: &mut [Reduction]) -> Result<(), RunError> {
    let mut groups: Vec<(Arc<Setting>, Vec<&mut Reduction>)> = Vec::new();
    for reduction in reductions {
        match groups.iter_mut().find(|(_, members)| can_share_a_run(&members[0].best, &reduction.best)) {
            Some((_, members)) => members.push(reduction),
            None => groups.push((reduction.best.setting.clone(), vec![reduction])),
        }
    }
    for (setting, mut members) in groups {
        while round(checker, &setting, &mut members)? {}
    }
    Ok(())
}

fn is_verifiers(broken: &BrokenRule) -> bool {
    broken.rule == VERIFIER_RULE
}

/// Each candidate that fails LLVM's verifier costs a process, so it runs only where it is the one to find the failure.
fn needs_verifier(failure: &Checked) -> bool {
    failure.outcome.verdict != Verdict::Miscompile && failure.outcome.broken_rules.first().is_none_or(is_verifiers)
}

fn is_hang(failure: &Checked) -> bool {
    failure.outcome.reason.as_deref() == Some(HANG)
}

/// What `function` gives under the options of `original` if that is the same failure, and else `original`.
/// A function can be wrong in several ways, so it is judged as the candidates were: by what `like` shows.
fn if_it_still_fails(
    checker: &Checker,
    function: Function,
    ir: Option<&Ir>,
    like: &Outcome,
    original: Checked,
) -> Result<Checked, RunError> {
    let module = Module { ir: ir.map(|ir| ir.text.clone()), functions: vec![function] };
    let ran = checker.run(&original.setting.options, &original.setting.pass_list, Input::Module(module))?;
    let cause = Cause::rough(&original);
    let mut checked = ran.into_iter().map(|ran| ran.judge_with(Some(like)));
    Ok(checked.find(|other| is_same_failure(other, &cause, &original)).unwrap_or(original))
}

fn can_share_a_run(first: &Checked, second: &Checked) -> bool {
    let is_ordinary = |failure: &Checked| failure.setting.ir.is_none() && failure.outcome.verdict != Verdict::Crash;
    let (own, other) = (&first.setting, &second.setting);
    is_ordinary(first)
        && is_ordinary(second)
        && (&own.pass_list, &own.options, needs_verifier(first))
            == (&other.pass_list, &other.options, needs_verifier(second))
}

/// Returns whether anything was left to try.
fn round(checker: &Checker, setting: &Setting, members: &mut [&mut Reduction]) -> Result<bool, RunError> {
    let mut module = Module { ir: setting.ir.as_ref().map(|ir| ir.text.clone()), functions: Vec::new() };
    let mut offers = Vec::with_capacity(members.len());
    let busy = members.iter().filter(|member| !member.is_done).count();
    let share = (CANDIDATES_A_RUN / busy.max(1)).clamp(FEWEST_CANDIDATES, CANDIDATES);
    for member in members.iter_mut() {
        let (cursors, functions): (Vec<Cursor>, Vec<Function>) = member.candidates(share).into_iter().unzip();
        member.is_done = functions.is_empty();
        module.functions.extend(functions);
        offers.push(cursors);
    }
    if module.functions.is_empty() {
        return Ok(false);
    }
    let patience = if members.iter().any(|member| is_hang(&member.best)) { HANG_PATIENCE } else { Duration::MAX };
    let verify = setting.options.verify && members.iter().any(|member| needs_verifier(&member.best));
    let options = Options {
        timeout: setting.options.timeout.min(patience),
        verify,
        explains_crashes: false,
        ..setting.options.clone()
    };
    let mut results = checker.run(&options, &setting.pass_list, Input::Module(module))?.into_iter();
    for (member, cursors) in members.iter_mut().zip(offers) {
        let ran: Vec<Ran> = results.by_ref().take(cursors.len()).collect();
        member.take_first_that_fails(cursors, ran);
    }
    Ok(true)
}

/// The same failure with no IR section, if it needs none. Such a function loads in every LLVM.
fn without_ir(checker: &Checker, failure: Checked) -> Result<Checked, RunError> {
    if failure.setting.ir.is_none() {
        return Ok(failure);
    }
    if_it_still_fails(checker, apart_from_ir(failure.given().clone()), None, &failure.outcome.clone(), failure)
}

/// A crash as its candidates will show it: naming the frames of each would take far longer than running it.
fn without_symbols(checker: &Checker, failure: Checked) -> Result<Checked, RunError> {
    if failure.outcome.verdict != Verdict::Crash || is_hang(&failure) {
        return Ok(failure);
    }
    let Setting { pass_list, options, ir, .. } = &*failure.setting;
    let module: Module = Module { ir: ir.as_ref().map(|ir| ir.text.clone()), functions: vec![failure.given().clone()] };
    let options = Options { explains_crashes: false, ..options.clone() };
    let again = checker.check(&options, pass_list, Input::Module(module))?;
    Ok(again.into_iter().find(|again| again.outcome.verdict == Verdict::Crash).unwrap_or(failure))
}

fn is_same_failure(candidate: &Checked, cause: &Cause, original: &Checked) -> bool {
    candidate.outcome.verdict == original.outcome.verdict
        && candidate.standing() == original.standing()
        && Cause::rough(candidate) == *cause
}

impl Reduction {
    fn new(best: Checked) -> Self {
        let (cause, tried) = (Cause::rough(&best), HashSet::from([best.given().to_string()]));
        let budget = BUDGET.max(RUNS_OF_A_LONG_FUNCTION * best.given().instructions().count());
        Self {
            best,
            cause,
            cursor: Cursor::default(),
            has_shrunk_in_this_sweep: false,
            is_done: false,
            uses_solver: false,
            budget,
            tried,
            fragile: HashSet::new(),
        }
    }

    /// A candidate that crashes, or that shares its name with IR, costs a process, and one that hangs a time limit.
    fn width(&self, share: usize) -> usize {
        match self.best.outcome.verdict {
            Verdict::Crash if is_hang(&self.best) => 1,
            Verdict::Crash => 2,
            _ if self.best.setting.ir.is_some() => 1,
            _ => share.min(INSTRUCTIONS_A_RUN / self.best.given().instructions().count().max(1)).max(1),
        }
    }

    /// The next edits of the best function, each with its place. Moves the cursor past them.
    fn candidates(&mut self, share: usize) -> Vec<(Cursor, Function)> {
        let mut found = Vec::new();
        let Ok(target) = &self.best.setting.target else { return found };
        let Ok(program) = Program::decode(self.best.given(), target) else { return found };
        let (tolerated, width) = (Tolerated::like(&program, &self.best.setting.pass), self.width(share));
        let example = self.best.outcome.counterexample.as_ref().filter(|_| self.best.input.is_none());
        let path = example.map_or(&[][..], |example| &example.path);
        while found.len() < width && self.budget > program.ops.len() {
            let Some(stage) = STAGES.get(self.cursor.stage) else {
                if !found.is_empty() {
                    break;
                }
                if !std::mem::take(&mut self.has_shrunk_in_this_sweep) {
                    let is_stuck =
                        self.best.outcome.counterexample.is_some() && WORTH_THE_SOLVER.contains(&program.ops.len());
                    if self.uses_solver || !is_stuck {
                        break;
                    }
                    self.uses_solver = true;
                    self.tried = HashSet::from([self.best.given().to_string()]);
                }
                self.cursor = Cursor::default();
                continue;
            };
            let at = self.cursor;
            self.cursor.edit += 1;
            let edit = match stage {
                Stage::Any(edit) => edit(&program, at.edit),
                Stage::Long(edit) if program.ops.len() > LONG => edit(&program, path, at.edit),
                Stage::Long(_) => Edit::Exhausted,
            };
            match edit {
                Edit::Exhausted => self.cursor = Cursor { stage: at.stage + 1, edit: 0 },
                Edit::DoesNotApply => {}
                Edit::Gives(function) => {
                    self.budget -= program.ops.len();
                    let is_sturdy = |each: &Function| {
                        changed_field(self.best.given(), each).is_none_or(|field| !self.fragile.contains(&field))
                    };
                    let function = repaired(*function, target, tolerated).filter(is_sturdy);
                    found
                        .extend(function.filter(|each| !self.tried.contains(&each.to_string())).map(|each| (at, each)));
                }
            }
        }
        found
    }

    fn take_first_that_fails(&mut self, cursors: Vec<Cursor>, results: Vec<Ran>) {
        let failed = results.iter().filter(|ran| !ran.has_output() && self.best.outcome.verdict != Verdict::Crash);
        self.fragile.extend(failed.filter_map(|ran| changed_field(self.best.given(), ran.given())));
        for (cursor, ran) in cursors.into_iter().zip(results) {
            let candidate =
                if self.uses_solver { rushed(|| ran.judge()) } else { ran.judge_with(Some(&self.best.outcome)) };
            self.tried.insert(candidate.given().to_string());
            if is_same_failure(&candidate, &self.cause, &self.best) {
                (self.best, self.cursor, self.has_shrunk_in_this_sweep) = (candidate, cursor, true);
                return;
            }
        }
    }
}

/// An opcode, and the position of an immediate or `None` for its memory operands.
type Field = (Name, Option<usize>);

/// The first field that an edit changed, if it kept all the instructions.
fn changed_field(old: &Function, new: &Function) -> Option<Field> {
    let mut pairs = old.instructions().zip(new.instructions());
    let changed = |(old, new): (&Instruction, &Instruction)| -> Option<Field> {
        let mut immediates =
            old.operands.iter().zip(&new.operands).map(|(old, new)| old.immediate().zip(new.immediate()));
        let position = immediates.position(|both| both.is_some_and(|(old, new)| old != new));
        (position.is_some() || old.memory.len() > new.memory.len()).then_some((old.opcode, position))
    };
    let is_as_long = old.instructions().count() == new.instructions().count();
    if is_as_long { pairs.find_map(changed) } else { None }
}
