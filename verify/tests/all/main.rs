//! The checker on small AArch64 pairs: each that must be proved stands beside one that must not.

mod effects;
mod flow;
mod memory;
mod observation;
mod values;

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Module};
use passproof_semantics::Target;
use passproof_verify::{Counterexample, DifferenceKind, Options, Outcome, Verdict, compare, cross_check};

const RETURN: &str = "RET_ReallyLR implicit $x0";

/// Lines are separated by `;`, and `ret` returns `$x0`. What stands before `|` are YAML keys.
fn function(text: &str) -> Function {
    let (keys, body) = text.split_once('|').unwrap_or(("", text));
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
    Target::new("aarch64-linux-gnu", "", "").unwrap()
}

fn outcome_with(before: &str, after: &str, options: &Options) -> Outcome {
    let (before, after) = (function(before), function(after));
    let outcome = compare(&before, &after, &target(), options);
    if matches!(outcome.verdict, Verdict::Proved | Verdict::Assumed) {
        assert_eq!(cross_check(&before, &after, &target(), options), None);
    }
    outcome
}

fn outcome(before: &str, after: &str) -> Outcome {
    outcome_with(before, after, &Options::default())
}

fn outcome_in(ir: &str, before: &str, after: &str) -> Outcome {
    outcome_with(before, after, &Options { ir: Some(&IrModule::parse(ir)), ..Options::default() })
}

#[track_caller]
fn expect(verdict: Verdict, before: &str, after: &str) -> Outcome {
    let outcome = outcome(before, after);
    assert_eq!(outcome.verdict, verdict, "{outcome:#?}");
    outcome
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
    let outcome = outcome(before, after);
    assert!(
        !matches!(outcome.verdict, Verdict::Proved | Verdict::Assumed | Verdict::Unchanged | Verdict::Rejected),
        "{outcome:#?}"
    );
}
