//! The checker on small pairs: each that must be proved stands beside one that must not.

mod alignment;
mod allocation;
mod arm;
mod block_addresses;
mod changed_flow;
mod claims;
mod colouring;
mod conventions;
mod effects;
mod flow;
mod frames;
mod gcn;
mod gcn_allocation;
mod gcn_frames;
mod gcn_pairs;
mod hardware_loops;
mod hidden_aarch64;
mod hidden_hexagon;
mod joins;
mod lanes;
mod late_aarch64;
mod late_arm;
mod layout;
mod leaving;
mod markers;
mod memory;
mod obligations;
mod observation;
mod outlined;
mod r600;
mod reserved;
mod scalable;
mod stack;
mod values;

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Instruction, Module};
use passproof_semantics::Target;
use passproof_smt::{Answers, DEFAULT_LIMIT, Mode, scope};
use passproof_verify::{
    Counterexample, Decision, DifferenceKind, Obligation, Options, Outcome, Verdict, compare, cross_check,
};

const RETURN: &str = "RET_ReallyLR implicit $x0";

/// A triple and a CPU.
#[derive(Clone, Copy)]
struct Subtarget(&'static str, &'static str);

const AARCH64: Subtarget = Subtarget("aarch64-linux-gnu", "");
const ARM: Subtarget = Subtarget("armv7-linux-gnueabihf", "cortex-a15");
const GCN: Subtarget = Subtarget("amdgcn", "gfx900");
const HEXAGON: Subtarget = Subtarget("hexagon", "hexagonv68");
const R600: Subtarget = Subtarget("r600", "redwood");

/// Lines are separated by `;`, `ret` returns `$x0`, and `@al` is ARM's "always". What stands before `|` are YAML keys.
fn function(text: &str) -> Function {
    let text = text.replace("@al", "14, $noreg");
    let (keys, body) = text.split_once('|').unwrap_or(("", &text));
    let lines = body.split(';').map(str::trim).map(|line| if line == "ret" { RETURN } else { line });
    let mut lines: Vec<String> =
        lines.map(|line| format!("{}{line}", if line.starts_with("bb.") { "  " } else { "    " })).collect();
    if !lines[0].starts_with("  bb.") {
        lines.insert(0, "  bb.0:".into());
    }
    let text = format!("name: f\n{keys}\nbody: |\n{}\n", lines.join("\n"));
    Module::parse(&text, "test.mir").unwrap_or_else(|error| panic!("{error}\n{text}")).functions.remove(0)
}

fn target() -> Target {
    AARCH64.target()
}

fn is_proof(outcome: &Outcome) -> bool {
    matches!(outcome.verdict, Verdict::Proved | Verdict::Assumed)
}

/// A long function goes to the solver untested, so that no counterexample hides a wrong proof.
fn lengthened(function: &Function) -> Function {
    let mut long = function.clone();
    let filler = Instruction::parse("CFI_INSTRUCTION def_cfa_offset 0").unwrap();
    long.blocks[0].instructions.splice(..0, std::iter::repeat_n(filler, 200));
    long
}

impl Subtarget {
    fn target(self) -> Target {
        Target::new(self.0, self.1, "").unwrap()
    }

    /// Also holds the verdict against each other way to one.
    #[track_caller]
    fn outcome(self, before: &str, after: &str, options: &Options) -> Outcome {
        let (before, after, target) = (function(before), function(after), self.target());
        let outcome = compare(&before, &after, &target, options);
        if is_proof(&outcome) {
            assert_eq!(cross_check(&before, &after, &target, options), None);
        }
        if outcome.verdict == Verdict::Miscompile {
            assert!(!is_proof(&compare(&lengthened(&before), &lengthened(&after), &target, options)), "{after}");
            assert!(!formula_holds(&before, &after, &target, options), "{after}");
        }
        outcome
    }

    #[track_caller]
    fn expect(self, verdict: Verdict, before: &str, after: &str) -> Outcome {
        let outcome = self.outcome(before, after, &Options::default());
        assert_eq!(outcome.verdict, verdict, "{before}\n{after}\n{outcome:#?}");
        outcome
    }

    #[track_caller]
    fn proved(self, before: &str, after: &str) {
        self.expect(Verdict::Proved, before, after);
    }

    #[track_caller]
    fn wrong(self, before: &str, after: &str) {
        self.expect(Verdict::Miscompile, before, after);
    }

    #[track_caller]
    fn not_proved(self, before: &str, after: &str) {
        let outcome = self.outcome(before, after, &Options { refutes_only_by_testing: true, ..Options::default() });
        let is_judged = !matches!(outcome.verdict, Verdict::Unchanged | Verdict::Rejected);
        assert!(is_judged && !is_proof(&outcome), "{before}\n{after}\n{outcome:#?}");
    }
}

fn formula_holds(before: &Function, after: &Function, target: &Target, options: &Options) -> bool {
    let holds = |it: Obligation| matches!(it.decide(&mut Answers::with_limit(DEFAULT_LIMIT)), Decision::Holds(_));
    scope(Mode::Raw, || Obligation::new(before, after, target, options).is_ok_and(holds))
}

#[track_caller]
fn outcome_with(before: &str, after: &str, options: &Options) -> Outcome {
    AARCH64.outcome(before, after, options)
}

#[track_caller]
fn outcome(before: &str, after: &str) -> Outcome {
    outcome_with(before, after, &Options::default())
}

fn outcome_in(ir: &str, before: &str, after: &str) -> Outcome {
    outcome_with(before, after, &Options { ir: Some(&IrModule::parse(ir)), ..Options::default() })
}

#[track_caller]
fn expect(verdict: Verdict, before: &str, after: &str) -> Outcome {
    AARCH64.expect(verdict, before, after)
}

#[track_caller]
fn wrong(before: &str, after: &str) {
    AARCH64.wrong(before, after);
}

#[track_caller]
fn proved(before: &str, after: &str) {
    expect(Verdict::Proved, before, after);
}

#[track_caller]
fn refuted(kind: DifferenceKind, before: &str, after: &str) -> Counterexample {
    let counterexample = expect(Verdict::Miscompile, before, after).counterexample.unwrap();
    assert_eq!(counterexample.kind, kind, "{counterexample:#?}");
    assert_ne!(counterexample.before.value, counterexample.after.value);
    counterexample
}

#[track_caller]
fn not_proved(before: &str, after: &str) {
    AARCH64.not_proved(before, after);
}
