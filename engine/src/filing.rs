//! What a report needs from llc itself: the plainest target that shows the bug, its output, and a program that fails.

use passproof_conformance::{FailingProgram, PLAINEST, Tools, failing_program};
use passproof_passes::is_selection;
use passproof_passes::llc::{Llc, Options};
use passproof_reports::{Execution, Finding, Program, Shown, shell_words};
use passproof_verify::Verdict;

use crate::replay::verdict_with;
use crate::selection::machine;

/// Has llc print the finding's output, for the fewest target options that give the same.
pub fn show(finding: &mut Finding, llc: &Llc) {
    let shown_with = |options: Options| {
        let [mir, assembly] = finding.inputs_of_tests().map(|input| {
            let (arguments, text) = input?;
            llc.print(&Options { args: [options.args.clone(), arguments].concat(), ..options.clone() }, &text)
        });
        Shown { options, mir, assembly }
    };
    let mut best = shown_with(finding.options());
    let edits: [fn(&mut Options); 3] = [
        |options| options.attrs = None,
        |options| options.cpu = None,
        |options| options.triple = options.triple.as_deref().map(|triple| machine(triple).to_owned()),
    ];
    // Another subtarget breaks that rule for a reason of its own.
    let is_of_subtarget = finding.record.outcome.broken_rules.iter().any(|broken| broken.rule == "subtarget");
    for edit in edits.into_iter().filter(|_| !is_of_subtarget && finding.record.verdict != Verdict::Crash) {
        let mut options = best.options.clone();
        edit(&mut options);
        if options == best.options {
            continue;
        }
        let plainer = shown_with(options);
        let is_still_wrong = || {
            is_selection(&finding.record.pass)
                || verdict_with(finding, llc, &plainer.options)
                    .is_ok_and(|(verdict, _)| verdict == finding.record.verdict)
        };
        if plainer.has_code_of(&best) && is_still_wrong() {
            best = plainer;
        }
    }
    finding.shown = Some(best);
}

/// Runs the finding's IR, so that must be ours or the user's own.
pub fn run(finding: &mut Finding, llc: &Llc) {
    let (Some(ir), Verdict::Miscompile | Verdict::Illegal) = (finding.bare_ir(), finding.record.verdict) else {
        return;
    };
    let options = finding.plainest_options();
    let state = finding.record.outcome.counterexample.iter().flat_map(|example| &example.state);
    let hints: Vec<u128> = state.filter_map(|it| u128::from_str_radix(it.value.strip_prefix("0x")?, 16).ok()).collect();
    (finding.record.execution, finding.program) = match failing_program(&Tools::beside(llc), &options, &ir, &hints) {
        Ok(program) => {
            let script = script(&program, &options);
            let FailingProgram { driver, right, wrong, .. } = program;
            (Some(Execution::Confirmed { right, wrong }), Some(Program { driver, script }))
        }
        Err(reason) => (Some(Execution::NotConfirmed { reason: reason.to_string() }), None),
    };
}

fn script(program: &FailingProgram, options: &Options) -> String {
    let target = Options { args: Vec::new(), ..options.clone() }.arguments();
    let llc = |way: Vec<&str>, input: &str, object: &str| {
        let words = target.iter().map(String::as_str).chain(program.linkable.iter().copied()).chain(way).chain([
            "-filetype=obj",
            input,
            "-o",
            object,
        ]);
        format!("${{LLC:-llc}} {}\n", shell_words(words))
    };
    let case = |name: &str, way: Vec<&str>, prints: &str| {
        let object = format!("{name}.o");
        let link = shell_words(program.linker.iter().copied().chain(["driver.o", &object, "-o", name]));
        let run = shell_words(program.emulator.iter().copied().chain([format!("./{name}").as_str()]));
        format!("\n{}${{LLD:-ld.lld}} {link}\n{run}  # {prints}\n", llc(way, "from-ir.ll", &object))
    };
    let wrong = program.wrong.as_ref().map_or("crashes, or does not end".to_owned(), |it| format!("prints {it}"));
    llc(PLAINEST.to_vec(), "driver.ll", "driver.o")
        + &case("right", program.right_with.to_vec(), &format!("prints {}", program.right))
        + &case("wrong", options.args.iter().map(String::as_str).collect(), &wrong)
}
