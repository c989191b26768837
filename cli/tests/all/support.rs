//! Runs the binary, and replays the known bugs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use passproof_generate::{Choices, profile};
use passproof_mir::Module;
use passproof_passes::Pass;
use passproof_passes::llc::{Llc, Options, Outcome};
use passproof_semantics::{Program, Target};
use serde::Deserialize;
use serde_json::Value;

pub const MAIN_PASSES: [&str; 6] =
    ["si-load-store-opt", "hexagon-copy-combine", "hexagon-packetizer", "packets", "arm-ldst-opt", "aarch64-ldst-opt"];

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The path of a file under `corpus/`.
pub fn corpus(name: &str) -> String {
    repository().join("corpus").join(name).to_str().unwrap().to_owned()
}

/// The binary, ready for arguments.
pub fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_passproof"))
}

/// Builds the worker where `make worker` does, and gives the option that names it.
pub fn worker() -> &'static str {
    static OPTION: OnceLock<String> = OnceLock::new();
    OPTION.get_or_init(|| {
        let out = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap().display();
        let built =
            Ran::of(Command::new("make").arg("-C").arg(repository().join("passes/worker")).arg(format!("OUT={out}")));
        assert_eq!(built.status, 0, "{}", built.stderr);
        format!("--worker={out}/passproof-worker")
    })
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the binary in a folder of its own, so that no output folder is left behind.
pub fn passproof(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    Ran::of(command().args(arguments).current_dir(&folder))
}

/// Runs `passproof fuzz --json --seed 1 --count COUNT ARGUMENTS...`.
pub fn fuzz(count: u64, arguments: &[&str]) -> Ran {
    passproof(["fuzz", "--json", "--seed", "1", "--count", &count.to_string()].iter().chain(arguments))
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(!stderr.contains("a bug in passproof"), "{stderr}");
        Self { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// The JSON lines of one type.
    pub fn lines(&self, r#type: &str) -> Vec<Value> {
        let lines = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line["type"] == r#type).collect()
    }

    pub fn summary(&self) -> Value {
        self.lines("summary").pop().unwrap_or_else(|| panic!("no summary: {self:?}"))
    }

    /// How many functions got this verdict.
    pub fn count(&self, verdict: &str) -> u64 {
        self.summary()["verdicts"][verdict].as_u64().unwrap_or(0)
    }

    /// The ids of the findings, sorted.
    pub fn ids(&self) -> Vec<String> {
        let findings = self.summary()["findings"].as_array().unwrap().clone();
        let mut ids: Vec<String> = findings.iter().map(|each| each["id"].as_str().unwrap().to_owned()).collect();
        ids.sort();
        ids
    }
}

/// A folder of `corpus/known-bugs`.
#[derive(Debug, Deserialize)]
pub struct KnownBug {
    #[serde(skip)]
    pub dir: PathBuf,
    pub triple: String,
    pub cpu: String,
    pub attrs: String,
    pub pass: String,
    #[serde(default)]
    pub args: Vec<String>,
    pub bad: Vec<u32>,
    pub good: Vec<u32>,
}

impl KnownBug {
    /// `name` is such as `amdgpu/lso-exec-lo`.
    pub fn named(name: &str) -> Self {
        let dir = repository().join("corpus/known-bugs").join(name);
        let case = std::fs::read_to_string(dir.join("case.toml")).unwrap();
        Self { dir, ..toml::from_str(&case).unwrap() }
    }

    pub fn file(&self, name: &str) -> String {
        self.dir.join(name).to_str().unwrap().to_owned()
    }

    fn target(&self) -> Vec<String> {
        vec![format!("--triple={}", self.triple), format!("--cpu={}", self.cpu), format!("--attrs={}", self.attrs)]
    }

    /// The options that run the case's pass in `llc-MAJOR`.
    pub fn options(&self, major: u32) -> Vec<String> {
        let own = [format!("--pass={}", self.pass), format!("--llc=llc-{major}")];
        let args = self.args.iter().map(|argument| format!("--llc-arg={argument}"));
        self.target().into_iter().chain(own).chain(args).collect()
    }

    /// The JSON line of `compare` for the case's pair.
    pub fn compare(&self) -> Value {
        let command = ["compare".to_owned(), self.file("before.mir"), self.file("after.mir"), "--json".to_owned()];
        let ran = passproof(command.into_iter().chain(self.target()));
        ran.lines("function").pop().unwrap_or_else(|| panic!("no verdict: {ran:?}"))
    }

    /// Asserts that `compare` says `miscompile`, and that `check` has a finding with the bad LLVMs and no others.
    pub fn assert_found(&self) {
        let line = self.compare();
        assert_eq!(line["verdict"], "miscompile", "{}: {line}", self.dir.display());
        for (majors, status) in [(&self.bad, 1), (&self.good, 0)] {
            for &major in majors {
                let command = ["check".to_owned(), self.file("before.mir"), "--no-reduce".to_owned()];
                let ran = passproof(command.into_iter().chain(self.options(major)));
                assert_eq!(
                    ran.status,
                    status,
                    "{} with llc-{major}:\n{}{}",
                    self.dir.display(),
                    ran.stdout,
                    ran.stderr
                );
            }
        }
    }
}

const FILECHECK: &str = "/usr/lib/llvm-22/bin/FileCheck";

/// Whether the lit test passes with this llc, as its `RUN:` line says.
pub fn passes(test: &str, major: u32) -> bool {
    let text = std::fs::read_to_string(test).unwrap();
    let line = text.lines().find_map(|line| line.split_once("RUN: llc")).unwrap().1;
    let line = format!("set -o pipefail; llc-{major}{}", line.replace("%s", test).replace("FileCheck", FILECHECK));
    let ran = Ran::of(Command::new("bash").args(["-c", &line]));
    assert!(!ran.stderr.contains("no check strings") && !ran.stderr.contains("invalid"), "{ran:?}");
    ran.status == 0
}

/// Asserts status 2 and a cause of one line.
pub fn assert_refused(arguments: &[&str], cause: &str) {
    let ran = passproof(arguments);
    let errors: Vec<&str> = ran.stderr.lines().filter(|line| !line.starts_with("fuzzing ")).collect();
    assert_eq!(ran.status, 2, "{ran:?}");
    assert!(matches!(errors[..], [line] if line.contains(cause)), "{ran:?}");
}

/// A folder that is removed at the end of the test.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A wrapper around llc-22. `script` runs first, with llc's input in `$input`.
    pub fn llc(&self, script: &str) -> String {
        self.script("llc", &format!("input=$(cat)\n{script}\nprintf '%s\\n' \"$input\" | llc-22 \"$@\""))
    }

    /// A wrapper around llc-22 that puts the output of `pass` through a Perl program, as one string.
    pub fn llc_with_edit(&self, pass: &str, program: &str) -> String {
        let program = self.write("edit.pl", program);
        let edit = format!("*run-pass={pass}*|*stop-after={pass}*) llc-22 \"$@\" | perl -0p {program}");
        self.script(
            "llc",
            &format!("set -o pipefail\ncase \"$*\" in *debug-pass*) ;; {edit}; exit;; esac\nexec llc-22 \"$@\""),
        )
    }

    pub fn script(&self, name: &str, text: &str) -> String {
        // A child process writes it: a script that any thread here has open for writing cannot be run.
        let (source, path) = (self.write("script.sh", &format!("#!/bin/bash\n{text}\n")), self.path(name));
        assert!(Command::new("install").args([&source, &path]).status().unwrap().success());
        path
    }

    /// Copies a folder of the repository here, under `name`.
    pub fn copy(&self, folder: &str, name: &str) -> String {
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(repository().join(folder))
                .arg(self.path(name))
                .status()
                .unwrap()
                .success()
        );
        self.path(name)
    }

    /// The object that `script` returns in a page of this folder.
    pub fn in_chromium(&self, page: &str, script: &str) -> Value {
        let probe =
            format!("<script>document.documentElement.textContent = JSON.stringify((() => {{ {script} }})())</script>");
        let page = self.write(&format!("{page}.probe.html"), &(self.read(page) + &probe));
        let is_root = std::fs::metadata(&page).unwrap().uid() == 0;
        let quiet =
            "--no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-quic";
        let mut chromium = Command::new("chromium");
        chromium.args(["--headless", "--disable-gpu", "--dump-dom"]).args(quiet.split(' '));
        chromium.args(is_root.then_some("--no-sandbox")).arg(format!("--user-data-dir={}", self.path("profile")));
        let ran = Ran::of(chromium.arg(format!("file://{page}")));
        serde_json::from_str(&ran.stdout[ran.stdout.find('{').unwrap()..=ran.stdout.rfind('}').unwrap()]).unwrap()
    }

    /// Each file and folder in it, with its bytes.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = walkdir::WalkDir::new(&self.0).into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect()
    }
}

/// The sums of `measure` over generated functions: as they are, after the reference pass, and after llc-22's.
pub fn measured(pass: &str, count: u64, measure: fn(&Program) -> usize) -> [usize; 3] {
    let entry = Pass::named(pass).unwrap();
    let (triple, cpu) = entry.home.unwrap();
    let target = Target::new(triple, cpu, "").unwrap();
    let generator = profile(pass, target.architecture.name()).unwrap();
    let generate = |index| generator.generate(format!("f{index}"), &target, Choices::seeded(1, index), None);
    let module = Module { ir: None, functions: (0..count).map(generate).collect() };
    let options = Options { triple: Some(triple.into()), cpu: Some(cpu.into()), verify: false, ..Options::default() };
    let outcomes = Llc::open("llc-22".as_ref()).unwrap().run_pass(&options, pass, &module).unwrap();
    let mut sums = [0; 3];
    for (before, outcome) in module.functions.iter().zip(outcomes) {
        let Outcome::Ran(theirs) = outcome else { continue };
        let ours = entry.reference.unwrap().run(before, &target, None);
        for (sum, function) in sums.iter_mut().zip([before, &ours, &theirs]) {
            *sum += measure(&Program::decode(function, &target).unwrap());
        }
    }
    println!("{pass}: {sums:?}");
    sums
}
