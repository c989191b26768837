//! Runs machine passes in `passes/worker`, a small program that is linked with LLVM and outlives the batch.
//!
//! What it cannot take, and the first function that crashes it in each way, goes to the llc of the same LLVM, and is
//! counted.

mod build;
mod coverage;
mod discovery;
mod process;
mod recording;
mod scope;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

use passproof_mir::{Document, Function, Module};
use serde::{Deserialize, Serialize};

use crate::llc::{Error, Llc, Options, Outcome, Pair, Pairs};
use crate::lock::lock;
use coverage::Blocks;
pub use coverage::{Coverage, Discovery, FunctionCoverage};
use process::{Answer, Process};
pub use scope::{is_made_up, standalone, takes};

/// LLVM keeps some of what it has seen, such as constants, for as long as it lives.
const FUNCTIONS_A_PROCESS: usize = 100_000;
/// Before another process starts, the idle ones beyond this many end.
const MOST_IDLE: usize = 8;

/// Clones share the processes, the counts and the coverage.
#[derive(Clone)]
pub struct Worker {
    path: PathBuf,
    llc: Llc,
    pub(crate) watches_hooks: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    idle: Vec<Process>,
    usage: Usage,
    blocks: BTreeMap<String, Blocks>,
    discoveries: Vec<Discovery>,
    /// What llc printed for the first function that crashed the worker with each stack.
    crashes: BTreeMap<String, String>,
}

/// Who ran the functions, those of reductions included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub ran: u64,
    /// How many went to llc, for each reason.
    pub handed_over: BTreeMap<String, u64>,
    pub restarts: u64,
}

/// Why llc has to give an outcome.
#[derive(Clone)]
struct Handover {
    reason: &'static str,
    /// Of the worker's crash.
    stack: Option<String>,
}

type Attempt = Result<Outcome, Handover>;

fn handed_over(reason: &'static str) -> Attempt {
    Err(Handover { reason, stack: None })
}

impl Worker {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn llc(&self) -> &Llc {
        &self.llc
    }

    /// Once `flag` is set, every run ends promptly with [`Error::Interrupted`].
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { llc: self.llc.with_interrupt(flag), ..self }
    }

    /// The same program, with no block reached yet.
    pub fn anew(&self) -> Self {
        Self { state: Arc::default(), ..self.clone() }
    }

    pub fn usage(&self) -> Usage {
        self.state().usage.clone()
    }

    /// Of each pass that has run, where the worker can measure it.
    pub fn coverage(&self) -> Vec<Coverage> {
        self.state().blocks.iter().filter_map(|(pass, blocks)| blocks.report(pass)).collect()
    }

    /// The functions that have reached new blocks since the last call.
    pub fn take_discoveries(&self) -> Vec<Discovery> {
        std::mem::take(&mut self.state().discoveries)
    }

    /// As [`Llc::accepts`], without starting llc for each question.
    pub fn accepts(&self, options: &Options, instructions: &str) -> Result<bool, Error> {
        self.llc.accepts_by(options, instructions, |module| {
            match self.attempt(options, "none", &[&module.functions[0]])?.pop() {
                Some(Ok(outcome)) => Ok(vec![outcome]),
                _ => self.llc.run_pass(options, "none", module),
            }
        })
    }

    /// Runs `pass` for its coverage alone, with no help from llc. Returns whether it ran to its end.
    pub fn runs(&self, options: &Options, pass: &str, function: &Function) -> Result<bool, Error> {
        let attempts: Vec<Attempt> = self.attempt(options, pass, &[function])?;
        Ok(matches!(attempts[..], [Ok(Outcome::Ran(_) | Outcome::RanButFailsVerifier { .. })]))
    }

    /// As [`Llc::run_pass`], for one pass.
    pub fn run_pass(&self, options: &Options, pass: &str, module: &Module) -> Result<Vec<Outcome>, Error> {
        let attempts: Vec<Attempt> = self.attempt_all(options, pass, module)?;
        let functions: Vec<Function> = self.left_over(&attempts, &module.functions);
        let by_llc: Vec<Outcome> = match functions.is_empty() {
            true => Vec::new(),
            false => self.llc.run_pass(options, pass, &Module { ir: module.ir.clone(), functions })?,
        };
        let mut by_llc = by_llc.into_iter();
        let mut learn = |Handover { stack, .. }: Handover| -> Option<Outcome> {
            let outcome: Outcome = by_llc.next()?;
            if let (Some(stack), Outcome::Crashed { text }, true) = (stack, &outcome, options.explains_crashes) {
                self.state().crashes.insert(stack, text.clone());
            }
            Some(outcome)
        };
        Ok(attempts.into_iter().filter_map(|attempt| attempt.map_or_else(&mut learn, Some)).collect())
    }

    /// As [`Llc::run_documents`], for one pass.
    pub fn run_documents(
        &self,
        options: &Options,
        pass: &str,
        file: &str,
        ir: Option<&str>,
        documents: &[Document],
    ) -> Result<Pairs, Error> {
        let parsed = documents.iter().map(|document| Some(document.parse(file).ok()?.renumbered()));
        let module = parsed.collect::<Option<_>>().map(|functions| Module { ir: ir.map(str::to_owned), functions });
        let attempts: Vec<Attempt> = match &module {
            Some(module) => self.attempt_all(options, pass, module)?,
            None => vec![handed_over(scope::NOT_READ); documents.len()],
        };
        // llc says on which line of the file a function is wrong.
        let located =
            |attempt| if matches!(attempt, Ok(Outcome::Refused(_))) { handed_over(scope::NOT_READ) } else { attempt };
        let attempts: Vec<Attempt> = attempts.into_iter().map(located).collect();
        let left: Vec<Document> = self.left_over(&attempts, documents);
        let module = match module {
            Some(module) if left.len() < documents.len() => module,
            _ => return self.llc.run_documents(options, pass, file, ir, documents),
        };
        let by_llc: Pairs =
            if left.is_empty() { Pairs::default() } else { self.llc.run_documents(options, pass, file, ir, &left)? };
        let mut by_llc = by_llc.functions.into_iter();
        let pair = |(before, attempt): (Function, Attempt)| match attempt {
            Ok(outcome) => Some(Pair { before, outcome }),
            Err(_) => by_llc.next(),
        };
        Ok(Pairs::new(module.ir, module.functions.into_iter().zip(attempts).filter_map(pair).collect()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Counts the attempts, and returns the items of those that failed.
    fn left_over<T: Clone>(&self, attempts: &[Attempt], items: &[T]) -> Vec<T> {
        let usage: &mut Usage = &mut self.state().usage;
        let mut left: Vec<T> = Vec::new();
        for (attempt, item) in attempts.iter().zip(items) {
            match attempt {
                Ok(_) => usage.ran += 1,
                Err(Handover { reason, .. }) => {
                    *usage.handed_over.entry((*reason).to_owned()).or_default() += 1;
                    left.push(item.clone());
                }
            }
        }
        left
    }

    fn attempt_all(&self, options: &Options, pass: &str, module: &Module) -> Result<Vec<Attempt>, Error> {
        if module.ir.is_none() {
            return self.attempt(options, pass, &module.functions.iter().collect::<Vec<_>>());
        }
        let each: Vec<Option<(Options, Function)>> = standalone(options, module);
        let mut attempts: Vec<Attempt> = Vec::with_capacity(each.len());
        let options_of = |one: &Option<(Options, Function)>| one.as_ref().map(|(options, _)| options.clone());
        for alike in each.chunk_by(|a, b| options_of(a) == options_of(b)) {
            let functions: Vec<&Function> = alike.iter().flatten().map(|(_, function)| function).collect();
            attempts.extend(match &alike[0] {
                Some((options, _)) => self.attempt(options, pass, &functions)?,
                None => vec![handed_over(scope::NEEDS_IR); alike.len()],
            });
        }
        Ok(attempts)
    }

    fn attempt(&self, options: &Options, pass: &str, functions: &[&Function]) -> Result<Vec<Attempt>, Error> {
        let mut attempts: Vec<Attempt> = vec![handed_over(scope::OTHER_KEYS); functions.len()];
        let taken: Vec<usize> = (0..functions.len()).filter(|&index| takes(functions[index])).collect();
        let texts: Vec<String> = taken.iter().map(|&index| process::text_of(functions[index])).collect();
        let mut next: usize = 0;
        while next < taken.len() {
            let Some(mut process) = self.started_on(options, pass, &texts[next..])? else {
                taken[next..]
                    .iter()
                    .for_each(|&index| attempts[index] = handed_over("a target or option that it lacks"));
                break;
            };
            let (mut lives, mut goes_on): (bool, bool) = (true, true);
            while goes_on && let Some(&index) = taken.get(next) {
                next += 1;
                let answer: Option<Answer> = process.answer()?;
                (lives, goes_on) = (answer.is_some(), matches!(answer, Some(Answer::Done { .. })));
                attempts[index] = match answer.unwrap_or(Answer::Crashed(None)) {
                    Answer::Done { outcome, reached } => {
                        self.note(pass, options, functions[index], reached);
                        outcome.map_or(handed_over(scope::NOT_READ), |outcome| Ok(*outcome))
                    }
                    Answer::Crashed(stack) => self.crash(stack),
                };
            }
            if lives && process.functions < FUNCTIONS_A_PROCESS {
                self.state().idle.push(process);
            }
        }
        Ok(attempts)
    }

    fn crash(&self, stack: Option<String>) -> Attempt {
        let mut state: MutexGuard<State> = self.state();
        state.usage.restarts += 1;
        match stack.as_ref().and_then(|stack| state.crashes.get(stack)) {
            Some(text) => Ok(Outcome::Crashed { text: text.clone() }),
            None => Err(Handover { reason: "a crash or a hang", stack }),
        }
    }

    /// A process that has been given `texts`, or `None` if it cannot run the pass under these options.
    fn started_on(&self, options: &Options, pass: &str, texts: &[String]) -> Result<Option<Process>, Error> {
        let hooks = options.triple.as_deref().filter(|_| self.watches_hooks).and_then(coverage::hooks_option);
        let arguments: Vec<String> =
            [self.llc.name_of(pass).to_owned()].into_iter().chain(options.args.iter().cloned()).chain(hooks).collect();
        let idle: Option<Process> = {
            let idle: &mut Vec<Process> = &mut self.state().idle;
            let position = idle.iter().rposition(|process| process.arguments == arguments);
            idle.drain(..if position.is_none() { idle.len().saturating_sub(MOST_IDLE) } else { 0 });
            position.map(|position| idle.remove(position))
        };
        let mut process: Process = match idle {
            Some(process) => process,
            None => {
                let mut process = Process::start(&self.path, arguments, self.llc.interrupt())?;
                let Some(list) = process.blocks()? else { return Ok(None) };
                self.state().blocks.entry(pass.to_owned()).or_insert_with(|| Blocks::listed_in(&list));
                process
            }
        };
        Ok(process.begin(options, texts)?.then_some(process))
    }

    fn note(&self, pass: &str, options: &Options, function: &Function, mut blocks: Vec<usize>) {
        if blocks.is_empty() {
            return;
        }
        let mut state = self.state();
        let Some(known) = state.blocks.get_mut(pass) else { return };
        blocks.retain(|&block| known.reach(block));
        if !blocks.is_empty() {
            let (pass, options, function) = (pass.to_owned(), options.clone(), function.clone());
            state.discoveries.push(Discovery { pass, options, function, blocks });
        }
    }
}
