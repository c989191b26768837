//! Shrinks failing functions.
//!
//! Each function goes through the kinds of edit in [`STAGES`], again and again, until none is left that keeps it valid
//! and keeps its [`Cause::rough`]. The candidates of many functions share one run of the pass.

mod blocks;
mod instructions;
mod operands;

use std::collections::HashSet;
use std::sync::Arc;

use passproof_mir::{Function, Module, Pointer};
use passproof_passes::{Input, RunError};
use passproof_semantics::{Program, Target, annotate_liveness, violations};
use passproof_verify::Verdict;

use crate::checker::Ran;
use crate::judge::HANG;
use crate::{Cause, Checked, Checker, Setting};

/// Candidates that one function offers to one run. Those after the first that still fails are wasted.
const CANDIDATES: usize = 12;
/// The instructions that may be run and judged for one function: a limit on work that does not depend on the clock.
const BUDGET: usize = 400_000;

/// Gives edit number `n` of one kind, counting from the end of the function so that the numbers of those that have
/// been tried stay valid.
type Stage = fn(&Program, usize) -> Edit;

const STAGES: [Stage; 12] = [
    operands::clear_liveness_flags,
    blocks::choose_successor,
    blocks::merge_with_next,
    instructions::remove_large_part,
    instructions::remove_one,
    instructions::remove_neighbours,
    instructions::bypass,
    operands::drop_implicit,
    operands::lower_field_everywhere,
    operands::lower_immediate,
    operands::simplify_memory,
    operands::drop_stack_objects,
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
    budget: usize,
    /// The texts that have been judged.
    tried: HashSet<String>,
}

/// Gives each failure back as small as it gets. With a baseline, a finding that it lacks stays one that it lacks.
pub fn reduce(checker: &Checker, failures: Vec<Checked>) -> Result<Vec<Checked>, RunError> {
    let start = |failure| Ok(Reduction::new(without_ir(checker, failure)?));
    let mut reductions: Vec<Reduction> = failures.into_iter().map(start).collect::<Result<_, RunError>>()?;
    let mut groups: Vec<(Arc<Setting>, Vec<&mut Reduction>)> = Vec::new();
    for reduction in &mut reductions {
        match groups.iter_mut().find(|(setting, _)| can_share_a_run(setting, &reduction.best.setting)) {
            Some((_, members)) => members.push(reduction),
            None => groups.push((reduction.best.setting.clone(), vec![reduction])),
        }
    }
    for (setting, mut members) in groups {
        while round(checker, &setting, &mut members)? {}
    }
    Ok(reductions.into_iter().map(|reduction| reduction.best).collect())
}

fn can_share_a_run(first: &Setting, second: &Setting) -> bool {
    first.ir.is_none() && second.ir.is_none() && first.pass == second.pass && first.options == second.options
}

/// Returns whether anything was left to try.
fn round(checker: &Checker, setting: &Setting, members: &mut [&mut Reduction]) -> Result<bool, RunError> {
    let mut module = Module { ir: setting.ir.as_ref().map(|ir| ir.text.clone()), functions: Vec::new() };
    let mut offers = Vec::with_capacity(members.len());
    for member in members.iter_mut() {
        let (cursors, functions): (Vec<Cursor>, Vec<Function>) = member.candidates().into_iter().unzip();
        module.functions.extend(functions);
        offers.push(cursors);
    }
    if module.functions.is_empty() {
        return Ok(false);
    }
    let mut results = checker.run(&setting.options, &setting.pass, Input::Module(module))?.into_iter();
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
    let mut function = failure.before.clone();
    function.frame.objects.iter_mut().for_each(|object| object.name = None);
    for block in &mut function.blocks {
        (block.name, block.attributes) = (None, None);
        block.instructions.retain(|instruction| !instruction.opcode.starts_with("DBG_"));
    }
    for instruction in function.instructions_mut() {
        instruction.trailer = None;
        for memory in &mut instruction.memory {
            if matches!(memory.pointer, Pointer::Value(_) | Pointer::Constant(_)) {
                (memory.pointer, memory.offset, memory.base_alignment) = (Pointer::Unknown, 0, None);
            }
            (memory.tbaa, memory.alias_scope, memory.noalias, memory.other_metadata) = (None, None, None, None);
        }
    }
    let module = Module { ir: None, functions: vec![function] };
    let checked = checker.check(&failure.setting.options, &failure.setting.pass, Input::Module(module))?;
    let is_same = |other: &Checked| is_same_failure(other, &Cause::rough(&failure), &failure);
    Ok(checked.into_iter().find(is_same).unwrap_or(failure))
}

fn is_same_failure(candidate: &Checked, cause: &Cause, original: &Checked) -> bool {
    candidate.outcome.verdict == original.outcome.verdict
        && candidate.standing() == original.standing()
        && Cause::rough(candidate) == *cause
}

impl Reduction {
    fn new(best: Checked) -> Self {
        let (cause, tried) = (Cause::rough(&best), HashSet::from([best.before.to_string()]));
        Self { best, cause, cursor: Cursor::default(), has_shrunk_in_this_sweep: false, budget: BUDGET, tried }
    }

    /// A candidate that crashes, or that shares its name with IR, costs a process, and one that hangs a time limit.
    fn width(&self) -> usize {
        match self.best.outcome.verdict {
            Verdict::Crash if self.best.outcome.reason.as_deref() == Some(HANG) => 1,
            Verdict::Crash => 2,
            _ if self.best.setting.ir.is_some() => 1,
            _ => CANDIDATES,
        }
    }

    /// The next edits of the best function, each with its place. Moves the cursor past them.
    fn candidates(&mut self) -> Vec<(Cursor, Function)> {
        let mut found = Vec::new();
        let Ok(target) = &self.best.setting.target else { return found };
        let Ok(program) = Program::decode(&self.best.before, target) else { return found };
        let broken = violations(&program).len();
        while found.len() < self.width() && self.budget > program.ops.len() {
            let Some(stage) = STAGES.get(self.cursor.stage) else {
                if !found.is_empty() || !std::mem::take(&mut self.has_shrunk_in_this_sweep) {
                    break;
                }
                self.cursor = Cursor::default();
                continue;
            };
            let at = self.cursor;
            self.cursor.edit += 1;
            match stage(&program, at.edit) {
                Edit::Exhausted => self.cursor = Cursor { stage: at.stage + 1, edit: 0 },
                Edit::DoesNotApply => {}
                Edit::Gives(function) => {
                    self.budget -= program.ops.len();
                    let function = repaired(*function, target, broken);
                    found
                        .extend(function.filter(|each| !self.tried.contains(&each.to_string())).map(|each| (at, each)));
                }
            }
        }
        found
    }

    fn take_first_that_fails(&mut self, cursors: Vec<Cursor>, results: Vec<Ran>) {
        for (cursor, ran) in cursors.into_iter().zip(results) {
            let candidate = ran.judge();
            self.tried.insert(candidate.before.to_string());
            if is_same_failure(&candidate, &self.cause, &self.best) {
                (self.best, self.cursor, self.has_shrunk_in_this_sweep) = (candidate, cursor, true);
                return;
            }
        }
    }
}

/// The function with true live-in lists and tidy numbers, unless it breaks more than `broken` rules.
fn repaired(mut function: Function, target: &Target, broken: usize) -> Option<Function> {
    if function.tracks_liveness {
        let mut annotated = function.clone();
        annotate_liveness(&mut annotated, target, || false).ok()?;
        function.blocks.iter_mut().zip(annotated.blocks).for_each(|(block, other)| block.live_ins = other.live_ins);
    }
    let used: HashSet<_> =
        function.instructions().flat_map(|each| each.registers()).map(|each| each.register).collect();
    function.classes.retain(|&id, _| used.contains(&passproof_mir::Register::Virtual(id)));
    function.live_ins.clear();
    function.declarations.retain(|each| each.other_keys.is_some());
    function.declarations.iter_mut().for_each(|each| each.preferred = None);
    let is_valid = violations(&Program::decode(&function, target).ok()?).len() <= broken;
    is_valid.then(|| function.renumbered())
}
