//! Compiles functions of IR, runs them, and compares what they leave in memory with what their IR says.
//!
//! This needs no model of the target, so it reaches every pass and every instruction that the emulator has.

mod driver;
mod witness;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use passproof_generate::Choices;
use passproof_generate::runnable::Inputs;
use passproof_ir::{Difference, Environment, Evaluation, Function, Lane, SLOT_BYTES, evaluate, module_text};
use passproof_passes::llc::{self, Llc, NotEmitted, Options};
use passproof_semantics::Target;

use crate::driver::MENDED_QEMU;
use crate::tools::{Finished, lacks_instruction, run};
use crate::{Driver, Error, PLAINEST, Tools};

/// llc does not end on some functions. When a module's time runs out, the one that it is working on is compiled alone.
const MODULE_LIMIT: Duration = Duration::from_millis(400);
const MODULE_LIMIT_A_FUNCTION: Duration = Duration::from_millis(12);
const LINK_LIMIT: Duration = Duration::from_secs(60);
/// So many inputs are drawn for each that is wanted, before the function is taken to have few that are defined.
const DRAWS_A_CALL: usize = 3;
/// After so many with no call at all, it is taken to have none.
const MOST_VAIN_DRAWS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("no emulator runs this target")]
    NoEmulator,
    #[error("QEMU computes wrong results for {0} until version {MENDED_QEMU}")]
    OldEmulator(String),
    #[error(transparent)]
    Llc(#[from] llc::Error),
    #[error(transparent)]
    Tool(#[from] Error),
}

/// One input of a function, and what should come of it.
pub struct Call {
    pub memory: Vec<u8>,
    pub expected: Evaluation,
}

/// A function, and inputs on which it is defined.
pub struct Trial {
    pub function: Function,
    pub calls: Vec<Call>,
}

pub enum Observation {
    Right,
    /// With no difference, the program crashed or did not end.
    Wrong {
        call: usize,
        difference: Option<Difference>,
    },
    NotCompiled(NotEmitted),
    NotRun(&'static str),
}

/// One way of compiling for one subtarget, and the emulator that runs the result.
#[derive(Clone)]
pub struct Bench<'a> {
    llc: &'a Llc,
    tools: Tools,
    pub options: Options,
    machine: &'static Driver,
    environment: Environment,
}

impl<'a> Bench<'a> {
    pub fn new(llc: &'a Llc, options: &Options, target: &Target) -> Result<Self, TrialError> {
        let machine = Driver::nearest(target).ok_or(TrialError::NoEmulator)?;
        if (machine.is_misrun)(target) && machine.has_old_emulator() {
            return Err(TrialError::OldEmulator(options.arguments().join(" ")));
        }
        let may_flush_floats = target.architecture.name() == "arm";
        let environment = Environment { is_big_endian: target.features.big_endian, may_flush_floats };
        let bench = Self { llc, tools: Tools::beside(llc), options: options.clone(), machine, environment };
        // Or each function would seem to crash.
        let (folder, driver) =
            (tempfile::tempdir().map_err(Error::from)?, driver::of_many(std::iter::empty(), machine));
        fs::write(folder.path().join(driver::INPUTS), []).map_err(Error::from)?;
        match bench.link_and_run(&driver, &[], folder.path())?.failure {
            Some(message) => Err(Error::Failed { program: "a program that does nothing", message }.into()),
            None => Ok(bench),
        }
    }

    /// With up to `count` calls that have a result to check. The first has the `known` values of registers.
    pub fn trial(&self, function: Function, count: usize, known: &[Vec<Lane>], choices: &mut Choices) -> Trial {
        let inputs = Inputs::of(&function, self.environment.is_big_endian);
        let mut calls = Vec::new();
        for draw in 0..count * DRAWS_A_CALL {
            if calls.len() == count || (calls.is_empty() && draw == MOST_VAIN_DRAWS) {
                break;
            }
            calls.extend(self.call(&function, inputs.memory(if draw == 0 { known } else { &[] }, choices)));
        }
        Trial { function, calls }
    }

    /// `None` if it has no result to check.
    pub fn call(&self, function: &Function, memory: Vec<u8>) -> Option<Call> {
        let expected = evaluate(function, &memory, self.environment).filter(|it| it.memory.has_result())?;
        Some(Call { memory, expected })
    }

    /// The one that the driver of a [`crate::Demonstration`] makes.
    pub fn call_in(&self, function: &Function, driver: &str) -> Option<Call> {
        self.call(function, driver::memory_in(driver).filter(|it| it.len() == function.parameters.len() * SLOT_BYTES)?)
    }

    pub fn llc(&self) -> &'a Llc {
        self.llc
    }

    /// For other options of the same instruction set.
    pub fn under(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    /// With more arguments for llc.
    pub fn with(&self, arguments: &[&str]) -> Self {
        let mut bench = self.clone();
        bench.options.args.extend(arguments.iter().map(|&argument| argument.to_owned()));
        bench
    }

    /// With other arguments for llc.
    fn in_way(&self, arguments: &[&str]) -> Self {
        self.under(Options { args: Vec::new(), ..self.options.clone() }).with(arguments)
    }

    /// An observation for each trial.
    pub fn observe(&self, trials: &[Trial]) -> Result<Vec<Observation>, TrialError> {
        let folder = tempfile::tempdir().map_err(Error::from)?;
        let mut observations: Vec<Observation> = trials.iter().map(|_| Observation::Right).collect();
        let objects = self.compile(trials, &mut observations, folder.path())?;
        let mut pending: Vec<usize> =
            (0..trials.len()).filter(|&it| matches!(observations[it], Observation::Right)).collect();
        while !pending.is_empty() {
            let memories: Vec<&[u8]> =
                pending.iter().flat_map(|&it| &trials[it].calls).map(|it| &it.memory[..]).collect();
            fs::write(folder.path().join(driver::INPUTS), memories.concat()).map_err(Error::from)?;
            let driver = driver::of_many(pending.iter().map(|&it| (name(it), &trials[it])), self.machine);
            let Finished { output, failure } = self.link_and_run(&driver, &objects, folder.path())?;
            let mut rest = &output[..];
            while !pending.is_empty() {
                let number = pending.remove(0);
                let Some(observation) = compare(&trials[number], &mut rest) else {
                    observations[number] = self.stopped(&trials[number], failure.as_deref().unwrap_or_default());
                    break;
                };
                observations[number] = match observation {
                    Observation::Wrong { .. } if self.may_be_misrun(&trials[number]) => {
                        Observation::NotRun("an instruction that this QEMU gets wrong")
                    }
                    _ => observation,
                };
            }
        }
        Ok(observations)
    }

    /// Gives the names of the object files. llc stops at its first failure, so the functions on either side of that one
    /// are compiled apart.
    fn compile(
        &self,
        trials: &[Trial],
        observations: &mut [Observation],
        folder: &Path,
    ) -> Result<Vec<String>, TrialError> {
        let (options, mut objects) =
            (self.with(self.machine.linkable).with(&["-function-sections"]).options, Vec::new());
        let mut pending = vec![(0..trials.len(), false)];
        while let Some((range, is_known_to_end)) = pending.pop() {
            let limit = match range.len() as u32 {
                count if count == 1 || is_known_to_end => options.timeout * count,
                count => MODULE_LIMIT + MODULE_LIMIT_A_FUNCTION * count,
            };
            let text = module_text(range.clone().map(|number| (name(number), &trials[number].function)));
            let number_of = |own: &str| range.clone().find(|&number| name(number) == own);
            match self.llc.emit(&options, &text, limit)? {
                Ok(object) => {
                    for number in object.needing_symbols().iter().filter_map(|own| number_of(own)) {
                        observations[number] = Observation::NotRun("a call to the compiler's runtime library");
                    }
                    objects.push(format!("{}.o", range.start));
                    fs::write(folder.join(&objects[objects.len() - 1]), object.0).map_err(Error::from)?;
                }
                Err(failure) if range.len() == 1 => observations[range.start] = Observation::NotCompiled(failure),
                Err(failure) => {
                    let blamed = failure.function.as_deref().and_then(number_of);
                    let start = blamed.unwrap_or(range.start + range.len() / 2);
                    // Only a hang needs a second look, since the time may have gone to the others.
                    let is_settled = blamed.is_some() && !failure.is_hang;
                    if is_settled {
                        observations[start] = Observation::NotCompiled(failure);
                    }
                    let own = start..start + usize::from(!is_settled);
                    let parts = [(range.start..start, blamed.is_some()), (own, false), (start + 1..range.end, false)];
                    pending.extend(parts.into_iter().filter(|(part, _)| !part.is_empty()));
                }
            }
        }
        Ok(objects)
    }

    fn has_any(&self, trial: &Trial, mnemonics: &[&str]) -> bool {
        let assembly = self.llc.print(&self.options, &module_text([(name(0), &trial.function)])).unwrap_or_default();
        assembly.split_whitespace().any(|word| mnemonics.contains(&word))
    }

    fn may_be_misrun(&self, trial: &Trial) -> bool {
        !self.machine.misrun.is_empty() && self.has_any(trial, self.machine.misrun) && self.machine.has_old_emulator()
    }

    /// A trap is an illegal instruction too, and no call of a trial should reach one.
    fn stopped(&self, trial: &Trial, failure: &str) -> Observation {
        match lacks_instruction(failure) && !self.has_any(trial, &["ud2", "udf", "unimp", "trap", "0xe7ffdefe"]) {
            true => Observation::NotRun("an instruction that the emulator lacks"),
            false => Observation::Wrong { call: 0, difference: None },
        }
    }

    fn emit_to(&self, ir: &str, path: &Path) -> Result<(), TrialError> {
        let emitted = self.llc.emit(&self.with(self.machine.linkable).options, ir, LINK_LIMIT)?;
        let object = emitted.map_err(|failure| Error::Failed { program: "llc", message: failure.cause })?;
        Ok(fs::write(path, object.0).map_err(Error::from)?)
    }

    fn link_and_run(&self, driver: &str, objects: &[String], folder: &Path) -> Result<Finished, TrialError> {
        let includes = format!("-I={}", folder.display());
        self.in_way(PLAINEST).with(&[&includes]).emit_to(driver, &folder.join("driver.o"))?;
        let mut linker = Command::new(&self.tools.linker);
        linker
            .args(self.machine.linker)
            .args(["--threads=1", "--gc-sections", "-o", "program", "driver.o"])
            .args(objects);
        if let Some(message) = run(&mut linker, folder, &[], LINK_LIMIT)?.failure {
            return Err(Error::Failed { program: "ld.lld", message }.into());
        }
        Ok(self.machine.run_program(folder)?)
    }
}

fn name(number: usize) -> String {
    format!("f{number}")
}

/// Takes the trial's part of the output. `None` if the program ended first.
fn compare(trial: &Trial, output: &mut &[u8]) -> Option<Observation> {
    let mut own = output.split_off(..trial.calls.iter().map(|call| call.memory.len()).sum())?;
    for (call, Call { memory, expected }) in trial.calls.iter().enumerate() {
        if let Some(difference) = expected.memory.difference(own.split_off(..memory.len())?) {
            return Some(Observation::Wrong { call, difference: Some(difference) });
        }
    }
    Some(Observation::Right)
}
