//! From what a runner made of a function to its verdict.

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use passproof_mir::ir::{Excerpts, IrModule};
use passproof_mir::{Function, Instruction, Register, RegisterOperand, documents};
use passproof_passes::llc::{self, Options, Pair};
use passproof_passes::{FRAME_LAYOUT, Pass, Step, is_selection, job_outside_model};
use passproof_reports::{OUR_PANIC, Standing, UNREADABLE, VERIFIER_RULE, values_only};
use passproof_semantics::{DecodeError, Program, Target, TargetError, violations, violations_but_liveness};
use passproof_verify::{BrokenRule, Counterexample, Mention, Outcome, Tier, Verdict, cross_check};

use crate::cause::Cause;

/// The reason of a `crash` that is a hang.
pub(crate) const HANG: &str = "the pass did not finish in time";

const GIVES_UP: &str = "a function that GlobalISel gives up on";

pub(crate) struct Ir {
    pub text: String,
    facts: IrModule,
    /// Those of *after*, if the pass has changed the IR.
    later_facts: Option<IrModule>,
    /// Later passes would trust the new size or alignment, which no proof covers.
    has_changed_alloca: bool,
}

impl Ir {
    fn read(text: String, later: Option<&str>) -> Arc<Self> {
        let later = later.filter(|later| *later != text);
        let has_changed_alloca = later.is_some_and(|later| !allocas(later).is_subset(&allocas(&text)));
        let later_facts = later.map(IrModule::parse);
        Arc::new(Self { facts: IrModule::parse(&text), later_facts, has_changed_alloca, text })
    }
}

/// The name and the operands of each. A number is no name, since a new instruction shifts those behind it.
fn allocas(ir: &str) -> HashSet<(&str, &str)> {
    let all = ir.lines().filter_map(|line| line.trim().split_once(" = alloca "));
    all.map(|(name, rest)| {
        let is_number = name.trim_start_matches('%').bytes().all(|byte| byte.is_ascii_digit());
        (if is_number { "" } else { name }, rest.split(", !").next().unwrap_or(rest))
    })
    .collect()
}

/// All that a function was run under.
pub struct Setting {
    /// Empty where the pass is not known.
    pub pass: String,
    /// The value of `-run-pass`: `pass`, and those that run in one llc with it.
    pub pass_list: String,
    pub options: Options,
    pub(crate) ir: Option<Arc<Ir>>,
    pub target: Result<Target, TargetError>,
    is_one_of_many: bool,
}

/// How the baseline compiler did on the same function.
#[derive(Clone)]
pub enum Baseline {
    /// Its output is the same, so the function was not checked.
    Same,
    Differs(Box<Checked>),
    /// Its output differs, but it has the same failure.
    FailsAlike(Box<Checked>),
}

#[derive(Clone)]
pub struct Checked {
    pub setting: Arc<Setting>,
    /// What llc was given, where other passes ran first and made `before` of it.
    pub input: Option<Function>,
    pub before: Function,
    pub after: Option<Function>,
    pub outcome: Outcome,
    pub baseline: Option<Baseline>,
}

impl Checked {
    /// For a function that never got as far as the pass.
    pub(crate) fn rejected(pass: &str, options: &Options, name: String, reason: String) -> Self {
        let pair = Pair { before: Function { name, ..Function::default() }, outcome: llc::Outcome::Refused(reason) };
        ModuleJudge::new(pass, options, None).judge(pair)
    }

    /// The function on which the setting's list of passes runs.
    pub(crate) fn given(&self) -> &Function {
        self.input.as_ref().unwrap_or(&self.before)
    }

    pub fn is_changed(&self) -> bool {
        match (&self.baseline, &self.after, &self.setting.target) {
            (Some(Baseline::Same), Some(after), Ok(target)) => {
                !passproof_verify::is_unchanged(&self.before, after, target)
            }
            (Some(Baseline::Same), Some(after), Err(_)) => !after.same_code(&self.before),
            _ => !matches!(self.outcome.verdict, Verdict::Unchanged | Verdict::Rejected),
        }
    }

    pub(crate) fn on_baseline(&self) -> Option<&Checked> {
        match &self.baseline {
            Some(Baseline::Differs(checked) | Baseline::FailsAlike(checked)) => Some(checked),
            _ => None,
        }
    }

    /// `None` where there is no baseline, or no finding on either side.
    pub fn standing(&self) -> Option<Standing> {
        let (verdict, baseline) = (self.outcome.verdict, self.on_baseline()?.outcome.verdict);
        if matches!(self.baseline, Some(Baseline::FailsAlike(_))) {
            Some(Standing::AlreadyThere)
        } else if verdict.is_finding() {
            Some(Standing::Introduced)
        } else {
            (baseline.is_finding() && !verdict.is_undecided()).then_some(Standing::Fixed)
        }
    }

    /// Whether all that is wrong here is wrong in `other` too, which is the same function under another compiler.
    pub(crate) fn fails_like(&self, other: &Checked) -> bool {
        if !self.outcome.verdict.is_finding() || Cause::rough(self) != Cause::rough(other) {
            return false;
        }
        let broken =
            |checked: &Checked, rule: &str| checked.outcome.broken_rules.iter().filter(|it| it.rule == rule).count();
        if self.outcome.broken_rules.iter().any(|it| broken(self, &it.rule) > broken(other, &it.rule)) {
            return false;
        }
        let (Some(own), Some(theirs), Some(example)) = (&self.after, &other.after, &self.outcome.counterexample) else {
            return true;
        };
        // The search stops at the first wrong value, and a second mistake may lie behind it.
        match self.setting.compare(theirs, own, None).verdict {
            // As when the baseline's output is too illegal to be proved anything of.
            verdict if verdict.is_undecided() => {
                let shown = |it: &Counterexample| (it.state.clone(), it.location.clone(), it.after.value.clone());
                let differs =
                    |target: &Target| cross_check(theirs, own, target, &self.setting.checker_options()).is_some();
                other.outcome.counterexample.as_ref().map(shown) == Some(shown(example))
                    && !self.setting.target.iter().any(differs)
            }
            verdict => !verdict.is_finding(),
        }
    }

    /// Which of the steps that one function went through speaks for it.
    pub fn severity(&self) -> impl Ord + use<> {
        (self.is_failure(), self.outcome.verdict, self.is_changed())
    }

    /// Drops the other functions' definitions from the IR.
    pub fn without_other_ir(mut self) -> Self {
        if let Some(ir) = self.setting.ir.as_ref().filter(|ir| ir.later_facts.is_none()) {
            let text = own_ir(&Excerpts::new(ir.text.clone()), self.given());
            let Setting { pass_list, options, .. } = &*self.setting;
            self.setting = ModuleJudge::new(pass_list, options, Some(text)).setting(&self.before.name);
        }
        if let Some(Baseline::Differs(other) | Baseline::FailsAlike(other)) = &mut self.baseline {
            **other = other.clone().without_other_ir();
        }
        self
    }

    /// Whether the compiler under test or the baseline has a finding here.
    pub fn is_failure(&self) -> bool {
        self.outcome.verdict.is_finding() || self.standing().is_some()
    }
}

/// Judges the functions of one module.
#[derive(Clone)]
pub struct ModuleJudge<'a> {
    step: Step,
    options: &'a Options,
    ir: Option<Arc<Ir>>,
    settings: Vec<Arc<Setting>>,
    /// That of the previous pass, whose target need not be made again.
    earlier: Option<Arc<Setting>>,
    /// See [`passproof_verify::Options::is_one_of_many`].
    pub is_one_of_many: bool,
}

impl<'a> ModuleJudge<'a> {
    /// `pass` is empty where it is not known. Of a list, the last step is judged.
    pub fn new(pass: &str, options: &'a Options, ir: Option<String>) -> Self {
        Self::across(pass, options, ir, None)
    }

    /// For a pass that may have changed the IR, as `stack-coloring` does.
    pub fn across(pass: &str, options: &'a Options, ir: Option<String>, later_ir: Option<&str>) -> Self {
        Self {
            step: Step::last_of(pass),
            options,
            ir: ir.map(|text| Ir::read(text, later_ir)),
            settings: Vec::new(),
            earlier: None,
            is_one_of_many: false,
        }
    }

    /// Turns to the next pass of a pipeline. IR that has stayed the same is not read again.
    pub fn go_on_to(&mut self, pass: &str, ir: &str, later_ir: Option<&str>) {
        self.step = Step::last_of(pass);
        if later_ir.is_some() || !self.ir.as_ref().is_some_and(|own| own.text == ir && own.later_facts.is_none()) {
            self.ir = Some(Ir::read(ir.to_owned(), later_ir));
        }
        self.earlier = self.settings.drain(..).next_back().or(self.earlier.take());
    }

    pub fn setting(&mut self, function: &str) -> Arc<Setting> {
        let options = self.options.for_function(self.ir.as_ref().map(|ir| &ir.facts), function);
        if let Some(known) = self.settings.iter().find(|known| known.options == options) {
            return known.clone();
        }
        let earlier = self.earlier.as_ref().filter(|earlier| earlier.options == options);
        let target = earlier.and_then(|it| it.target.as_ref().ok().cloned()).map_or_else(|| options.target(), Ok);
        target.iter().for_each(crate::selection::mention_unknown);
        let (pass, pass_list) = (self.step.name().to_owned(), self.step.list());
        let (ir, is_one_of_many) = (self.ir.clone(), self.is_one_of_many);
        let setting = Arc::new(Setting { pass, pass_list, options, ir, target, is_one_of_many });
        self.settings.push(setting.clone());
        setting
    }

    pub fn judge(&mut self, pair: Pair) -> Checked {
        self.setting(&pair.before.name).judge(pair, None)
    }
}

impl Setting {
    pub(crate) fn judge(self: Arc<Self>, Pair { before, outcome }: Pair, like: Option<&Outcome>) -> Checked {
        let (outcome, after) = match outcome {
            llc::Outcome::Ran(after) => (self.compare(&before, &after, like), Some(after)),
            llc::Outcome::RanButFailsVerifier { after, message } if is_loaders_mistake(&before, &message) => {
                (self.compare(&before, &after, like), Some(after))
            }
            llc::Outcome::RanButFailsVerifier { after, message } => {
                (self.with_verifier_error(&before, self.compare(&before, &after, like), message), Some(after))
            }
            llc::Outcome::Refused(reason) => (Outcome::because(Verdict::Rejected, reason), None),
            llc::Outcome::Crashed { text } => (self.crash(&before, text), None),
            llc::Outcome::Hung => (self.crash(&before, HANG.to_owned()), None),
            llc::Outcome::Unreadable(reason) => {
                (Outcome { reason: Some(reason), ..Outcome::blocked_by(UNREADABLE) }, None)
            }
        };
        Checked { setting: self, input: None, before, after, outcome, baseline: None }
    }

    pub(crate) fn with_options(&self, options: Options) -> Self {
        Self {
            pass: self.pass.clone(),
            pass_list: self.pass_list.clone(),
            target: options.target(),
            options,
            ir: self.ir.clone(),
            is_one_of_many: self.is_one_of_many,
        }
    }

    fn selects(&self) -> bool {
        is_selection(&self.pass) || Pass::named(&self.pass).is_some_and(|pass| pass.selects)
    }

    /// What SelectionDAG leaves need not be valid until the end of selection.
    fn may_be_invalid(&self, before: &Function) -> bool {
        before.blocks.is_empty() || (self.selects() && !before.has_types())
    }

    /// Why `before` does not say what the selected code must do.
    fn lacks_generic_code(&self, before: &Function, target: &Target) -> Option<String> {
        if is_selection(&self.pass) && target.architecture.generic().is_none() {
            Some(format!("selection on {}, which has no GlobalISel", target.architecture.name()))
        } else if is_selection(&self.pass) && has_failed_selection(before) {
            Some("a function that the IRTranslator gives up on".to_owned())
        } else {
            before.blocks.is_empty().then(|| "the translation of IR to MIR, which is trusted".to_owned())
        }
    }

    /// A pass that cannot be followed must still keep a valid function valid: the next pass would only reject it.
    fn compare(&self, before: &Function, after: &Function, like: Option<&Outcome>) -> Outcome {
        // LLVM empties such a function, and selects it anew.
        if has_failed_selection(before) && after.blocks.is_empty() && !before.blocks.is_empty() {
            return Outcome::blocked_by(GIVES_UP);
        }
        let outcome = self.follow(before, after, like);
        let Ok(target) = &self.target else { return outcome };
        if outcome.verdict != Verdict::Unsupported || self.may_be_invalid(before) || is_selection(&self.pass) {
            return outcome;
        }
        guarded(|| match newly_invalid(before, after, target) {
            Some(broken) => Outcome { broken_rules: vec![broken], ..Outcome::new(Verdict::Illegal) },
            None => outcome,
        })
    }

    fn follow(&self, before: &Function, after: &Function, like: Option<&Outcome>) -> Outcome {
        let target = match &self.target {
            Ok(target) => target,
            Err(_) if before.same_code(after) => return Outcome::new(Verdict::Unchanged),
            Err(error) => return Outcome::blocked_by(error.to_string()),
        };
        match self.lacks_generic_code(before, target) {
            Some(_) if before.blocks.is_empty() && after.blocks.is_empty() => return Outcome::new(Verdict::Unchanged),
            Some(reason) => return Outcome::blocked_by(reason),
            None => {}
        }
        let mut outcome = guarded(|| {
            passproof_verify::compare(
                before,
                after,
                target,
                &passproof_verify::Options {
                    only_refutes: like.map(|_| Tier::Interpreter),
                    relaxes_floats: self.relaxes_floats(before),
                    like: like.and_then(|outcome| outcome.counterexample.as_ref()),
                    ..self.checker_options()
                },
            )
        });
        // LLVM throws such code away, and selects the function anew.
        if outcome.verdict > Verdict::Assumed && after.has_types() && has_failed_selection(after) {
            return Outcome::blocked_by(GIVES_UP);
        }
        let has_changed_alloca = self.ir.as_ref().is_some_and(|ir| ir.has_changed_alloca);
        if has_changed_alloca && matches!(outcome.verdict, Verdict::Proved | Verdict::Assumed) {
            return Outcome::blocked_by("an alloca that has changed");
        }
        if let (Verdict::Proved | Verdict::Assumed, Some(job)) = (outcome.verdict, job_outside_model(&self.pass)) {
            outcome.reason = Some(values_only(job));
        }
        outcome
    }

    fn relaxes_floats(&self, function: &Function) -> bool {
        const ATTRIBUTES: [&str; 5] = ["unsafe", "no-nans", "no-infs", "no-signed-zeros", "approx-func"];
        let declared = self.ir.as_ref().and_then(|ir| ir.facts.function(&function.name));
        let is_set = |name: &&str| declared.and_then(|it| it.attribute(&format!("{name}-fp-math"))) == Some("true");
        self.options.relaxes_floats() || ATTRIBUTES.iter().any(is_set)
    }

    pub fn checker_options(&self) -> passproof_verify::Options<'_> {
        let keeps_values = Pass::named(&self.pass).is_some_and(|pass| pass.keeps_values);
        passproof_verify::Options {
            ir: self.ir.as_ref().map(|ir| &ir.facts),
            later_ir: self.ir.as_ref().and_then(|ir| ir.later_facts.as_ref()),
            mends_allocation: Pass::named(&self.pass).is_some_and(|pass| pass.mends_allocation),
            lays_out_frame: self.pass == FRAME_LAYOUT,
            selects: self.selects(),
            proves_unchanged: is_selection(&self.pass),
            is_one_of_many: self.is_one_of_many,
            keeps_values: (!self.pass.is_empty()).then_some(keeps_values),
            ..Default::default()
        }
    }

    fn with_verifier_error(&self, before: &Function, mut outcome: Outcome, detail: String) -> Outcome {
        if outcome.verdict == Verdict::Rejected || self.may_be_invalid(before) {
            return outcome;
        }
        if !outcome.verdict.is_finding() {
            outcome = Outcome::new(Verdict::Illegal);
        }
        outcome.broken_rules.push(BrokenRule { rule: VERIFIER_RULE.to_owned(), detail, instruction: None });
        outcome
    }

    /// A pass may do anything with an invalid function.
    fn crash(&self, before: &Function, text: String) -> Outcome {
        let refusals =
            ["unable to legalize", "unable to translate", "unable to map", "unable to lower", "ERROR: cannot select"];
        if refusals.iter().any(|words| text.contains(words)) {
            return Outcome::blocked_by(GIVES_UP);
        }
        guarded(|| match self.target.as_ref().ok().and_then(|target| invalidity(before, target)) {
            Some(reason) => Outcome::because(Verdict::Rejected, reason),
            None => Outcome::because(Verdict::Crash, text),
        })
    }
}

fn has_failed_selection(function: &Function) -> bool {
    function.key("failedISel") == Some("true")
}

/// The part of an IR section that one function needs.
pub(crate) fn own_ir(section: &Excerpts, function: &Function) -> String {
    let mir = function.to_string();
    let excerpt = section.text_for(&documents(&mir).collect::<Vec<_>>());
    let is_unused = |line: &str| {
        let name = line.strip_prefix("declare ").and_then(|rest| rest.split_once('@')?.1.split_once('('));
        name.is_some_and(|(name, _)| !mir.contains(name) && excerpt.matches(name).count() == 1)
    };
    let is_needed = |line: &&str| !line.is_empty() && !line.starts_with("; Function Attrs") && !is_unused(line);
    excerpt.lines().filter(is_needed).flat_map(|line| [line, "\n"]).collect()
}

/// If all tied operands of a function are one physical register, llc's reader takes it to be past two-address
/// rewriting, though it is in SSA form. Its verifier then refuses the tied operands that any pass adds.
fn is_loaders_mistake(before: &Function, message: &str) -> bool {
    let mut defined: HashSet<Register> = HashSet::new();
    let is_virtual = |def: &&RegisterOperand| def.register.as_virtual().is_some();
    message.starts_with("Two-address instruction operands must be identical")
        && before.instructions().flat_map(Instruction::defs).filter(is_virtual).all(|def| defined.insert(def.register))
        && !defined.is_empty()
}

fn invalidity(function: &Function, target: &Target) -> Option<String> {
    match Program::decode(function, target) {
        Ok(program) => {
            let violation = violations(&program).into_iter().find(|violation| violation.invalidates)?;
            Some(format!("{} breaks the rule {}", program.ops[violation.site].instruction, violation.rule))
        }
        Err(DecodeError::Invalid(reason)) => Some(reason),
        Err(DecodeError::Unsupported(_)) => None,
    }
}

/// The rule that makes `after` invalid, if `before` is known to be valid. Liveness is left out, because the implicit
/// operands of a pipeline's dumps can be incomplete.
fn newly_invalid(before: &Function, after: &Function, target: &Target) -> Option<BrokenRule> {
    let fatal = |program: &Program| violations_but_liveness(program).into_iter().find(|each| each.invalidates);
    if fatal(&Program::decode(before, target).ok()?).is_some() {
        return None;
    }
    // A function that loses its last virtual register is not held to the rules for allocated code.
    let mut after = after.clone();
    if after.classes.is_empty() {
        after.classes.clone_from(&before.classes);
    }
    match Program::decode(&after, target) {
        Ok(program) => {
            let violation = fatal(&program)?;
            let instruction = &program.ops[violation.site].instruction;
            let mention =
                Mention { site: violation.site, opcode: instruction.opcode.to_string(), text: instruction.to_string() };
            Some(BrokenRule { rule: violation.rule.into(), detail: violation.detail, instruction: Some(mention) })
        }
        Err(DecodeError::Invalid(detail)) => Some(BrokenRule { rule: "well-formed".into(), detail, instruction: None }),
        Err(DecodeError::Unsupported(_)) => None,
    }
}

fn guarded(decide: impl FnOnce() -> Outcome) -> Outcome {
    panic::catch_unwind(AssertUnwindSafe(decide)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let reason = format!("{OUR_PANIC}, not in the pass: {}", message.unwrap_or("a panic"));
        Outcome { reason: Some(reason), ..Outcome::blocked_by(OUR_PANIC) }
    })
}

#[cfg(test)]
mod tests {
    use super::Ir;

    #[test]
    fn an_alloca_may_go_or_be_renumbered_but_not_promise_more() {
        let ir = "  %a = alloca i64, align 8\n  %1 = alloca i32, align 4\n";
        let has_changed = |later: &str| Ir::read(ir.to_owned(), Some(later)).has_changed_alloca;
        assert!(!has_changed("  %2 = alloca i32, align 4\n"));
        assert!(has_changed("  %a = alloca i64, align 64\n"));
    }
}
