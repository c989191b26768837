//! The llc runner, against every llc of the machine and against wrappers that misbehave.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use passproof_mir::{Function, Module, documents};
use passproof_passes::llc::{Error, Llc, Options, Outcome};
use tempfile::TempDir;

const PASS: &str = "aarch64-ldst-opt";
const TWO_LOADS: &str = "$x1 = LDRXui $x0, 0 :: (load (s64))\n    $x2 = LDRXui $x0, 1 :: (load (s64))";

pub fn aarch64() -> Options {
    Options { triple: Some("aarch64".into()), ..Options::default() }
}

pub fn every_llc() -> Vec<Llc> {
    let all = Llc::discover();
    assert!(!all.is_empty(), "these tests need an llc");
    all
}

fn function(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $x0\n    {body}\n...\n")
}

fn module(names: impl IntoIterator<Item = impl AsRef<str>>) -> Module {
    let text: String = names.into_iter().map(|name| function(name.as_ref(), TWO_LOADS)).collect();
    Module::parse(&text, "a.mir").unwrap()
}

fn is_merged(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Ran(after) if after.blocks[0].instructions[0].opcode == "LDPXi")
}

/// An llc that runs `script` first. `has NAME` tells whether its input holds that function, and each run is logged.
fn wrapper(script: &str) -> (Llc, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("llc");
    let text = format!(
        "#!/bin/sh\nhere=$(dirname \"$0\"); real='{}'; input=$(cat); echo >>\"$here/runs\"\n\
         has() {{ printf '%s\\n' \"$input\" | grep -q \"^name: $1$\"; }}\n{script}\n\
         printf '%s\\n' \"$input\" | \"$real\" \"$@\"\n",
        Llc::newest().unwrap().path().display()
    );
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    loop {
        // Another test's child holds the file open for writing between its fork and its exec.
        match Llc::open(&path) {
            Err(Error::CannotRun { cause, .. }) if cause.kind() == std::io::ErrorKind::ExecutableFileBusy => {}
            opened => return (opened.unwrap(), folder),
        }
    }
}

fn runs(folder: &TempDir) -> usize {
    fs::read(folder.path().join("runs")).unwrap().len() - 1
}

#[test]
fn finds_the_newest_first() {
    let all = every_llc();
    assert!(all.is_sorted_by(|a, b| a.major() >= b.major()));
    assert_eq!(Llc::newest().unwrap().major(), all[0].major());
    assert!(all[0].version().starts_with(&all[0].major().to_string()));
    assert!(all[0].targets().iter().any(|target| target == "hexagon"));
    let cpus = all[0].cpus("r600").unwrap();
    assert!(cpus.iter().any(|cpu| cpu == "cayman") && !cpus.iter().any(|cpu| cpu == "fp64"), "{cpus:?}");
}

#[test]
fn refused_functions_do_not_stop_their_batch() {
    let bodies = [TWO_LOADS, "$x1 = NOSUCH $x0", TWO_LOADS, "$w1 = LDRXui $x0, 0", "%0 = COPY $x0", TWO_LOADS];
    let text: String = bodies.iter().enumerate().map(|(index, body)| function(&format!("'é {index}'"), body)).collect();
    for llc in every_llc() {
        let outcomes = llc.run_pass(&aarch64(), PASS, &Module::parse(&text, "a.mir").unwrap()).unwrap();
        assert!([0, 2, 5].iter().all(|&index| is_merged(&outcomes[index])), "{outcomes:?}");
        for (index, cause) in [(1, "`$x1 = NOSUCH $x0`"), (3, "Illegal physical register"), (4, "class/bank")] {
            assert!(matches!(&outcomes[index], Outcome::Refused(why) if why.contains(cause)), "{outcomes:?}");
        }
    }
}

#[test]
fn a_named_failure_costs_two_more_runs() {
    let (llc, folder) = wrapper("");
    let mut batch = module((0..100).map(|index| format!("f{index}")));
    batch.functions[40].blocks[0].instructions[0].opcode = "NOSUCH".into();
    let outcomes = llc.run_pass(&aarch64(), PASS, &batch).unwrap();
    assert_eq!((outcomes.iter().filter(|outcome| is_merged(outcome)).count(), runs(&folder)), (99, 3));
}

#[test]
fn functions_of_one_name_share_a_run() {
    let (llc, folder) = wrapper("");
    let outcomes = llc.run_pass(&aarch64(), PASS, &module(["f"; 5])).unwrap();
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Outcome::Ran(after) if after.name == "f")));
    assert_eq!((outcomes.len(), runs(&folder)), (5, 1));
}

#[test]
fn output_that_fails_the_verifier_is_still_returned() {
    let (llc, _folder) = wrapper(
        "case \"$*\" in *machineverifier*) if has bad; then\n\
         printf '*** Bad machine code: Made up ***\\n- function:    bad\\n- instruction: 16B\\tOP\\n' >&2; exit 134\nfi; esac",
    );
    let outcomes = llc.run_pass(&aarch64(), PASS, &module(["a", "bad", "b"])).unwrap();
    assert!(is_merged(&outcomes[0]) && is_merged(&outcomes[2]));
    assert!(matches!(&outcomes[1], Outcome::RanButFailsVerifier { message, .. } if message == "Made up: `OP`"));
    let unverified = Options { verify: false, ..aarch64() };
    assert!(is_merged(&llc.run_pass(&unverified, PASS, &module(["bad"])).unwrap()[0]));
}

#[test]
fn a_real_crash_is_isolated() {
    // There is no floating-point type of seven bits.
    let crashing = "%0:_(s7) = G_IMPLICIT_DEF\n    %1:_(s7) = G_FADD %0, %0\n    RET_ReallyLR implicit %1";
    let text = [function("a", "RET_ReallyLR"), function("bad", crashing), function("b", "RET_ReallyLR")].concat();
    for llc in every_llc() {
        let outcomes = llc.run_pass(&aarch64(), "legalizer", &Module::parse(&text, "a.mir").unwrap()).unwrap();
        let [Outcome::Ran(_), Outcome::Crashed { text }, Outcome::Ran(_)] = &outcomes[..] else {
            panic!("{outcomes:?}")
        };
        assert!(text.contains("unable to legalize"), "{text}");
    }
}

#[test]
fn crashes_and_hangs_with_no_name_are_found() {
    let (llc, folder) = wrapper(
        "if has f3; then echo \"Assertion 'x' failed.\" >&2; kill -s ABRT $$; fi\n\
         if has f9; then kill -s KILL $$; fi\n\
         if has f10; then trap '' ABRT; sleep 1000 & echo $! >\"$here/sleeper\"; wait; fi",
    );
    let options = Options { timeout: Duration::from_secs(5), ..aarch64() };
    let outcomes = llc.run_pass(&options, PASS, &module((0..12).map(|index| format!("f{index}")))).unwrap();
    assert!(matches!(&outcomes[3], Outcome::Crashed { text } if text.contains("Assertion 'x' failed")));
    assert!(matches!(&outcomes[9], Outcome::Crashed { text } if text.contains("SIGKILL")));
    assert_eq!(outcomes[10], Outcome::Hung);
    assert_eq!(outcomes.iter().filter(|outcome| is_merged(outcome)).count(), 9);
    assert_ends(&folder.path().join("sleeper"));
}

/// Waits for the process whose id is in `file` to end. It would otherwise run for 1,000 seconds.
fn assert_ends(file: &Path) {
    let status = format!("/proc/{}/stat", fs::read_to_string(file).unwrap().trim());
    let has_ended = |_| {
        std::thread::sleep(Duration::from_millis(10));
        fs::read_to_string(&status).map_or(true, |stat| stat.contains(") Z "))
    };
    assert!((0..6000).any(has_ended), "a process was left behind");
}

#[test]
fn an_interrupt_ends_the_run_and_its_children() {
    let (llc, folder) =
        wrapper("if has f; then sleep 1000 & echo $! >\"$here/new\"; mv \"$here/new\" \"$here/sleeper\"; wait; fi");
    let flag = Arc::new(AtomicBool::new(false));
    let llc = llc.with_interrupt(Arc::clone(&flag));
    let run = std::thread::spawn(move || llc.run_pass(&aarch64(), PASS, &module(["f"])));
    while !folder.path().join("sleeper").exists() && !run.is_finished() {
        std::thread::sleep(Duration::from_millis(10));
    }
    flag.store(true, Ordering::Relaxed);
    assert!(matches!(run.join().unwrap(), Err(Error::Interrupted)));
    assert_ends(&folder.path().join("sleeper"));
}

#[test]
fn a_bad_setup_is_one_line_that_names_the_cause() {
    let some = |text: &str| Some(text.to_owned());
    let cases = [
        (Options { cpu: some("cortex-a999"), ..aarch64() }, PASS, "does not know the CPU `cortex-a999`"),
        (Options { attrs: some("+neon,+nosuch"), ..aarch64() }, PASS, "does not know the feature `+nosuch`"),
        (Options { triple: some("nosuch"), ..aarch64() }, PASS, "no target for the triple `nosuch`"),
        (Options { args: vec!["-nosuch".into()], ..aarch64() }, PASS, "does not know the option `-nosuch`"),
        (aarch64(), "aarch64-ldst-op", "did you mean `aarch64-ldst-opt`?"),
    ];
    let all = every_llc();
    for llc in [&all[0], &all[all.len() - 1]] {
        assert!(llc.validate(&aarch64(), PASS).is_ok());
        for (options, pass, cause) in &cases {
            for error in [llc.validate(options, pass).err(), llc.run_pass(options, pass, &module(["a", "b"])).err()] {
                let message = error.unwrap().to_string();
                assert!(message.contains(cause) && !message.contains('\n'), "{message}");
            }
        }
    }
    assert!(matches!(Llc::open(Path::new("/no/such/llc")), Err(Error::CannotRun { .. })));
    assert!(matches!(Llc::open(Path::new("true")), Err(Error::NotLlc(_))));
}

#[test]
fn a_probe_is_asked_once() {
    let (llc, folder) = wrapper("");
    for _ in 0..2 {
        assert!(llc.accepts(&aarch64(), "$x1 = LDRXui $x0, 0").unwrap());
        assert!(!llc.accepts(&aarch64(), "$x1 = LDRXui $x0, 0, 0").unwrap());
    }
    assert_eq!(runs(&folder), 2);
}

#[test]
fn a_written_file_keeps_its_ir_and_its_line_numbers() {
    let ir = "--- |\n  @g = global i64 0\n  define void @a() #0 { ret void }\n  define void @bad() { ret void }\n  \
              define void @absent() { ret void }\n  attributes #0 = { \"target-cpu\"=\"cyclone\" }\n...\n";
    let body = format!("%7:gpr64 = ADRP target-flags(aarch64-page) @g\n    {TWO_LOADS}");
    let clean = [ir, &function("bad", "NOSUCH"), &function("a", &body)].concat();
    let text = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let options = Options { cpu: Some("cortex-a57".into()), force_cpu: true, ..aarch64() };
    for llc in every_llc() {
        let file = documents(&text);
        let pairs =
            llc.run_documents(&options, PASS, "a.mir", file.ir().as_deref(), &file.collect::<Vec<_>>()).unwrap();
        let [bad, good] = &pairs.functions[..] else { panic!("{pairs:?}") };
        assert!(matches!(&bad.outcome, Outcome::Refused(why) if why.starts_with("a.mir:14: unknown")), "{bad:?}");
        assert_eq!(good.before.blocks[0].instructions[0].to_string(), "%0 = ADRP target-flags(aarch64-page) @g");
        assert!(matches!(&good.outcome, Outcome::Ran(after) if after.instructions().count() == 2));
        assert!(pairs.ir.is_some_and(|ir| ir.contains("cortex-a57") && !ir.contains("cyclone")));
    }
}

#[test]
fn a_broken_file_is_an_error() {
    let llc = Llc::newest().unwrap();
    let run = |text: &str| {
        let file = documents(text);
        llc.run_documents(&aarch64(), PASS, "a.mir", file.ir().as_deref(), &file.collect::<Vec<_>>())
            .unwrap_err()
            .to_string()
    };
    assert!(run(&function("f", "$x1 = = COPY")).starts_with("a.mir:7:11: expected an opcode"));
    assert!(run(&format!("--- |\n  defin @f\n...\n{}", function("f", TWO_LOADS))).contains("IR section"));
}

#[test]
fn every_llc_reads_what_is_printed_and_numbers_it_alike() {
    let mut module = Module::parse(include_str!("../../../mir/tests/all/sample.mir"), "sample.mir").unwrap();
    for llc in every_llc() {
        let outcomes = llc.run_pass(&aarch64(), "none", &module).unwrap();
        let Outcome::Ran(after) = &outcomes[0] else { panic!("{}: {outcomes:?}", llc.version()) };
        let operands = |function: &Function| -> Vec<String> {
            function.instructions().flat_map(|each| &each.operands).map(ToString::to_string).collect()
        };
        assert_eq!(operands(after), operands(&module.functions[0].renumbered()));
        assert!(after.same_code(&module.functions[0]), "{after}");
    }
    module.ir = None;
    module.functions[0].instructions_mut().for_each(|instruction| instruction.memory.clear());
    module.functions[0].blocks[0].name = None;
    let outcomes = Llc::newest().unwrap().run_pass(&aarch64(), "none", &module).unwrap();
    assert!(matches!(outcomes[..], [Outcome::Ran(_)]), "{outcomes:?}");
}
