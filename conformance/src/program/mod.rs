//! A program that shows a miscompile with no model: the IR, and a driver that calls it and prints what it did.
//!
//! A result counts as right if two other ways of compiling the function agree on it, and no instruction gave poison.

mod arguments;
pub(crate) mod driver;
mod poison;
mod signature;

use std::fs;
use std::process::Command;
use std::time::Duration;

use passproof_passes::llc::Options;
use tempfile::TempDir;

use crate::tools::{Finished, lacks_instruction, run};
use crate::{Driver, Error, Tools};
use arguments::Call;
use signature::Module;

const CALLS: usize = 300;
const BUILD_LIMIT: Duration = Duration::from_secs(60);
/// How many differing calls are tried alone. One may differ only through what an earlier call has broken.
const MOST_TRIED_ALONE: usize = 3;

/// How the driver is compiled.
pub const PLAINEST: &[&str] = &["-O0", "-global-isel=0"];
pub(crate) const OTHER_WAYS: [&[&str]; 5] = [
    PLAINEST,
    &["-O2"],
    &["-O0", "-global-isel=0", "-fast-isel=0"],
    &["-O0", "-global-isel", "-global-isel-abort=0"],
    &["-O2", "-global-isel", "-global-isel-abort=0"],
];

/// A program that shows a miscompile, and another build of it that gives the right result.
pub struct Demonstration {
    /// IR, with `main`.
    pub driver: String,
    pub right: Build,
    pub wrong: Build,
}

/// How a program is made and run.
pub struct Build {
    pub options: Options,
    /// IR with the assembly of `_start` and `write`, unless the driver has that.
    pub start: String,
    /// What llc needs each time.
    pub linkable: &'static [&'static str],
    pub linker: &'static [&'static str],
    /// Empty where the program runs as it is.
    pub emulator: Vec<String>,
    /// `None` if the program crashes or does not end.
    pub prints: Option<String>,
}

impl Build {
    pub(crate) fn new(machine: &Driver, options: Options, prints: Option<String>) -> Self {
        let Driver { linkable, linker, .. } = *machine;
        Self { options, start: String::new(), linkable, linker, emulator: machine.widest_emulator(), prints }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum NoProgram {
    #[error("{0}")]
    Unsuited(&'static str),
    #[error("it was right on {0} inputs")]
    Right(usize),
    #[error(transparent)]
    Tool(#[from] Error),
}

/// `ir` defines one function, whose pointers are as `passproof_generate` has them. `hints` are values worth passing.
pub fn failing_program(tools: &Tools, options: &Options, ir: &str, hints: &[u128]) -> Result<Demonstration, NoProgram> {
    let target = options.target().map_err(|_| NoProgram::Unsuited("its target is unknown"))?;
    let machine = Driver::nearest(&target).ok_or(NoProgram::Unsuited("no emulator runs this target"))?;
    let module = Module::parse(ir).map_err(NoProgram::Unsuited)?;
    let guarded = poison::guarded(ir).map_err(NoProgram::Unsuited)?;
    let module = Module { needs_poison_flag: guarded != ir, ..module };
    let bench = Bench { tools, options, machine, folder: tempfile::tempdir().map_err(Error::from)? };
    let failing: Vec<&str> = options.args.iter().map(String::as_str).collect();
    bench.compile(ir, &failing, "wrong.o")?;
    let mut others = Vec::new();
    // GlobalISel has its own code for calling conventions, and on x86 that does not always agree with the driver's.
    let suits = |way: &&[&str]| {
        !way.contains(&"-global-isel") || module.has_plain_signature(target.architecture.pointer_bits())
    };
    for way in OTHER_WAYS.into_iter().filter(|way| *way != failing).filter(suits) {
        let [plain, checked] = ["plain", "guarded"].map(|kind| format!("{kind}{}.o", others.len()));
        if bench.compile(ir, way, &plain).and_then(|()| bench.compile(&guarded, way, &checked)).is_ok() {
            others.push((way, plain, checked));
        }
    }
    let differences = |calls: &[Call]| -> Result<(Vec<(usize, Demonstration)>, usize), NoProgram> {
        let driver = driver::text(&module, calls, machine.start, target.architecture.pointer_bits());
        bench.compile(&driver, PLAINEST, "driver.o")?;
        let wrong = bench.lines_from("wrong.o")?;
        let lines = |object: &str| bench.lines_from(object).unwrap_or_default();
        let outputs: Vec<[Vec<String>; 2]> = others.iter().map(|(_, a, b)| [lines(a), lines(b)]).collect();
        let (mut found, mut compared) = (Vec::new(), 0);
        for call in 0..calls.len().min(wrong.len() + 1) {
            let is_vouched = |way: &usize| {
                let own = outputs[*way][0].get(call);
                let agrees = |other: usize| other != *way && outputs[other][1].get(call) == own;
                own.is_some() && (0..outputs.len()).any(agrees)
            };
            let vouched: Vec<usize> = (0..outputs.len()).filter(is_vouched).collect();
            compared += usize::from(!vouched.is_empty());
            if let Some(&way) = vouched.iter().find(|&&way| outputs[way][0].get(call) != wrong.get(call)) {
                let args = others[way].0.iter().map(|&argument| argument.to_owned()).collect();
                let right =
                    Build::new(machine, Options { args, ..options.clone() }, Some(outputs[way][0][call].clone()));
                let wrong = Build::new(machine, options.clone(), wrong.get(call).cloned());
                found.push((call, Demonstration { driver: driver.clone(), right, wrong }));
            }
        }
        Ok((found, compared))
    };
    let calls = arguments::calls(&module, ir, hints, CALLS);
    let (mut found, compared) = differences(&calls)?;
    found.sort_by_key(|&(call, _)| calls[call].intricacy());
    for (call, _) in found.into_iter().take(MOST_TRIED_ALONE) {
        if let Some((_, program)) = differences(&calls[call..=call])?.0.pop() {
            return Ok(program);
        }
    }
    Err(NoProgram::Right(compared))
}

struct Bench<'a> {
    tools: &'a Tools,
    options: &'a Options,
    machine: &'static Driver,
    folder: TempDir,
}

impl Bench<'_> {
    fn build(&self, program: &'static str, command: &mut Command, input: &str) -> Result<(), Error> {
        let failure = run(command, self.folder.path(), input.as_bytes(), BUILD_LIMIT)?.failure;
        let first_line = |message: String| message.lines().next().unwrap_or_default().to_owned();
        failure.map_or(Ok(()), |message| Err(Error::Failed { program, message: first_line(message) }))
    }

    fn compile(&self, ir: &str, way: &[&str], object: &str) -> Result<(), Error> {
        let mut llc = Command::new(&self.tools.llc);
        llc.args(Options { args: Vec::new(), ..self.options.clone() }.arguments())
            .args(self.machine.linkable)
            .args(way);
        self.build("llc", llc.args(["-filetype=obj", "-o", object]), ir)
    }

    /// What the driver prints with this function, up to a crash.
    fn lines_from(&self, object: &str) -> Result<Vec<String>, Error> {
        let (mut linker, program) = (Command::new(&self.tools.linker), self.folder.path().join("program"));
        self.build("ld.lld", linker.args(self.machine.linker).args(["driver.o", object, "-o", "program"]), "")?;
        let Finished { output, failure } = self.machine.run_program(self.folder.path())?;
        if failure.is_some_and(|message| lacks_instruction(&message)) {
            return Err(Error::Failed { program: "the emulator", message: "it lacks an instruction".into() });
        }
        fs::remove_file(program)?;
        let text = String::from_utf8_lossy(&output);
        Ok(text.split_inclusive('\n').filter_map(|line| line.strip_suffix(" \n")).map(str::to_owned).collect())
    }
}
