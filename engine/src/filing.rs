//! What a report needs from llc itself: the plainest target that shows the bug, its output, and a program that fails.

use passproof_conformance::{Build, Demonstration, PLAINEST, Tools, failing_program};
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
    // Another subtarget breaks that rule for a reason of its own.
    let is_of_subtarget = finding.record.outcome.broken_rules.iter().any(|broken| broken.rule == "subtarget");
    let may_change = !is_of_subtarget && finding.record.verdict != Verdict::Crash && !finding.is_only_run();
    if may_change {
        plainest(&best.options.clone(), |options| {
            let plainer = shown_with(options.clone());
            let is_still_wrong = || {
                is_selection(&finding.record.pass)
                    || verdict_with(finding, llc, options).is_ok_and(|(verdict, _)| verdict == finding.record.verdict)
            };
            let will_do = plainer.has_code_of(&best) && is_still_wrong();
            if will_do {
                best = plainer;
            }
            will_do
        });
    }
    finding.shown = Some(best);
}

/// Leaves out one target option after another, wherever what is left `will_do`.
pub fn plainest(options: &Options, mut will_do: impl FnMut(&Options) -> bool) -> Options {
    let mut best = options.clone();
    let mut attempt = |edit: &dyn Fn(&mut Options)| {
        let mut plainer = best.clone();
        edit(&mut plainer);
        if plainer != best && will_do(&plainer) {
            best = plainer;
        }
    };
    attempt(&|options| options.attrs = None);
    for attr in options.attrs.iter().flat_map(|attrs| attrs.split(',')) {
        let without = |attrs: &str| Vec::from_iter(attrs.split(',').filter(|own| *own != attr)).join(",");
        attempt(&|options| options.attrs = options.attrs.as_deref().map(without).filter(|rest| !rest.is_empty()));
    }
    attempt(&|options| options.cpu = None);
    attempt(&|options| options.triple = options.triple.as_deref().map(|triple| machine(triple).to_owned()));
    best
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
        Ok(demonstration) => {
            let (execution, program) = stored(demonstration);
            (Some(execution), Some(program))
        }
        Err(reason) => (Some(Execution::NotConfirmed { reason: reason.to_string() }), None),
    };
}

pub fn stored(Demonstration { driver, right, wrong }: Demonstration) -> (Execution, Program) {
    let script = commands("right", &right) + "\n" + &commands("wrong", &wrong);
    (Execution::Confirmed { right: right.prints.unwrap_or_default(), wrong: wrong.prints }, Program { driver, script })
}

fn commands(name: &str, build: &Build) -> String {
    let target = Options { args: Vec::new(), ..build.options.clone() }.arguments();
    let llc = |way: &[&str], input: &str, object: &str| {
        let words = target
            .iter()
            .map(String::as_str)
            .chain([build.linkable, way, &["-filetype=obj", input, "-o", object]].concat());
        format!("${{LLC:-llc}} {}\n", shell_words(words))
    };
    let driver = match build.start.as_str() {
        "" => llc(PLAINEST, "driver.ll", "driver.o"),
        start => format!(
            "printf '%s\\n' {} |\n  cat driver.ll - | {}",
            shell_words(start.lines()),
            llc(PLAINEST, "-", "driver.o")
        ),
    };
    let (object, program) = (format!("{name}.o"), format!("./{name}"));
    let function = llc(&Vec::from_iter(build.options.args.iter().map(String::as_str)), "from-ir.ll", &object);
    let link = shell_words([build.linker, &["driver.o", &object, "-o", name]].concat());
    let run = shell_words(build.emulator.iter().chain([&program]));
    let prints = build.prints.as_ref().map_or("crashes, or does not end".to_owned(), |it| format!("prints {it}"));
    format!("{driver}{function}${{LLD:-ld.lld}} {link}\n{run}  # {prints}\n")
}
