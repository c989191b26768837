//! Gets an outcome for every function of a batch, though llc ends at the first one that it fails on.
//!
//! llc reads all functions and then runs the pass on each, in order, and usually names the one at fault. Those ahead of
//! it are set aside to share one more run. Only a failure with no name is searched for by splitting the batch.

use std::borrow::Cow;
use std::time::Duration;

use passproof_mir::{Document, Function, documents};
use rustc_hash::{FxHashMap, FxHashSet};

use super::failure::{self, Failure};
use super::process::Finished;
use super::{Error, Llc, Options, Outcome, PIPELINE};

/// Reading this many functions again costs more than starting another llc.
const WORTH_SPLITTING: usize = 256;
/// Each round of the search for a hang costs a whole time limit, so it splits wider than that for a crash.
const PARTS_AFTER_A_HANG: usize = 32;
/// The time limit grows by a second for this much input, which llc reads in some 20 ms.
const BYTES_A_SECOND: u64 = 100_000;

/// Functions that can be given to llc in any selection.
pub(super) trait Input {
    fn names(&self) -> &[Cow<'_, str>];
    /// A whole `.mir` file of the selected functions.
    fn text(&self, selection: &[usize]) -> String;
    /// Adds to `cause` where it is: on the given line, from 0, of the function's document.
    fn explain(&self, index: usize, document: &Document, line: usize, cause: &str) -> String;
}

pub(super) struct Isolation<'a> {
    llc: &'a Llc,
    options: &'a Options,
    pass: &'a str,
    input: &'a dyn Input,
    verify: bool,
    setup_is_sound: bool,
    /// By the index of the function; `None` until it is settled.
    pub outcomes: Vec<Option<Outcome>>,
    /// What the verifier said of functions whose result has yet to be printed.
    unverified: FxHashMap<usize, String>,
    /// The IR section that llc printed for each run.
    pub irs: Vec<String>,
}

impl<'a> Isolation<'a> {
    pub fn run(
        llc: &'a Llc,
        options: &'a Options,
        pass: &'a str,
        input: &'a dyn Input,
        selection: Vec<usize>,
    ) -> Result<Self, Error> {
        let mut isolation = Self {
            llc,
            options,
            pass,
            input,
            verify: options.verify,
            setup_is_sound: false,
            outcomes: vec![None; input.names().len()],
            unverified: FxHashMap::default(),
            irs: Vec::new(),
        };
        if selection.is_empty() {
            isolation.check_setup()?;
        }
        isolation.settle_all(selection)?;
        isolation.verify = false;
        let mut unverified: Vec<usize> = isolation.unverified.keys().copied().collect();
        unverified.sort_unstable();
        isolation.settle_all(unverified)?;
        Ok(isolation)
    }

    fn settle_all(&mut self, mut waiting: Vec<usize>) -> Result<(), Error> {
        while !waiting.is_empty() {
            let mut batches = self.with_distinct_names(std::mem::take(&mut waiting));
            while let Some(batch) = batches.pop() {
                let text = self.input.text(&batch);
                let run = self.execute(&text, false)?;
                if run.succeeded() {
                    self.record(&batch, &text, &run)?;
                } else {
                    batches.extend(self.narrow(&batch, &text, &run, &mut waiting)?);
                }
            }
            waiting.sort_unstable();
        }
        Ok(())
    }

    /// As few batches as have no name twice.
    fn with_distinct_names(&self, selection: Vec<usize>) -> Vec<Vec<usize>> {
        let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
        let mut batches: Vec<Vec<usize>> = Vec::new();
        for index in selection {
            let earlier = uses.entry(&self.input.names()[index]).or_default();
            batches.resize_with(batches.len().max(*earlier + 1), Vec::new);
            batches[*earlier].push(index);
            *earlier += 1;
        }
        batches
    }

    fn execute(&self, text: &str, wants_symbols: bool) -> Result<Finished, Error> {
        let mut command = self.llc.command(self.options);
        for pass in self.pass.split(',').filter(|&pass| pass != PIPELINE) {
            command.arg(format!("-run-pass={}", self.llc.name_of(pass)));
            // `-verify-machineinstrs` would also verify the input, which llc has already done on reading it.
            command.args((self.verify && pass != "none").then_some("-run-pass=machineverifier"));
        }
        if !wants_symbols {
            // Symbols take longer than the whole run, and only a lone crash's stack trace is kept.
            command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        }
        let limit = self.options.timeout.saturating_add(Duration::from_secs(text.len() as u64 / BYTES_A_SECOND));
        let run = self.llc.execute(command.args(["-x", "mir", "-o", "-", "-"]), text, limit)?;
        failure::check_warnings(&self.llc.path, self.options, &run)?;
        Ok(run)
    }

    fn check_setup(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.setup_is_sound, true) {
            let run = self.execute(&self.input.text(&[]), false)?;
            if !run.succeeded() {
                return Err(self
                    .llc
                    .with_suggestion(failure::setup_error(&self.llc.path, self.options, &run), self.options));
            }
        }
        Ok(())
    }

    fn record(&mut self, batch: &[usize], text: &str, run: &Finished) -> Result<(), Error> {
        run.require_whole_output(&self.llc.path)?;
        let output = &run.output;
        self.irs.extend(documents(output).ir());
        let printed: FxHashMap<Cow<str>, Document> =
            documents(output).filter_map(|document| Some((document.name()?, document))).collect();
        let made = made_functions(text, output);
        for &index in batch {
            let name = &self.input.names()[index];
            let Some(document) = printed.get(&**name) else {
                return Err(run.bad_output(&self.llc.path, &format!("left the function '{name}' out of its output")));
            };
            let mut outcome = read_outcome(Some(document));
            if let Outcome::Ran(after) = &mut outcome {
                after.adopt_outlined(&made);
            }
            self.outcomes[index] = Some(match (outcome, self.unverified.remove(&index)) {
                (Outcome::Ran(after), Some(message)) => Outcome::RanButFailsVerifier { after, message },
                (outcome, _) => outcome,
            });
        }
        Ok(())
    }

    /// Settles what a failed run can settle, and returns the batches to try next.
    fn narrow(
        &mut self,
        batch: &[usize],
        text: &str,
        run: &Finished,
        waiting: &mut Vec<usize>,
    ) -> Result<Vec<Vec<usize>>, Error> {
        let failure = run.failure();
        let blamed = self.blame(batch, text, run);
        if blamed.is_none() {
            self.check_setup()?;
        }
        let Some((position, message)) = blamed.or_else(|| (batch.len() == 1).then(|| (0, run.cause()))) else {
            return Ok(split(batch, if failure == Failure::Hang { PARTS_AFTER_A_HANG } else { 2 }));
        };
        let (index, rest) = (batch[position], &batch[position + 1..]);
        waiting.extend_from_slice(&batch[..position]);
        let was_read = failure != Failure::Refusal;
        let mut next = split(rest, if was_read && rest.len() > WORTH_SPLITTING { 2 } else { 1 });
        let in_pass = run.errors.contains("Running pass");
        self.outcomes[index] = match failure {
            Failure::Verifier if self.verify => {
                self.unverified.insert(index, message);
                None
            }
            Failure::Refusal => Some(Outcome::Refused(message)),
            Failure::Verifier if !in_pass => Some(Outcome::Refused(message)),
            Failure::Crash if !self.options.explains_crashes => Some(Outcome::Crashed { text: run.crash_text() }),
            // A finding has to show with nothing else in the file.
            _ if batch.len() > 1 => {
                next.push(vec![index]);
                None
            }
            Failure::Hang => Some(Outcome::Hung),
            Failure::Crash | Failure::Verifier => {
                let errors: String = self.llc.with_named_frames(&run.errors, || self.execute(text, true))?;
                Some(Outcome::Crashed { text: Finished { errors, output: String::new(), ..*run }.crash_text() })
            }
        };
        Ok(next)
    }

    /// The position in `batch` of the function that llc names or points into, and the cause.
    fn blame(&self, batch: &[usize], text: &str, run: &Finished) -> Option<(usize, String)> {
        let position =
            |name: &str| -> Option<usize> { batch.iter().position(|&index| self.input.names()[index] == name) };
        let Some((line, cause)) = run.located() else { return Some((position(&run.function()?)?, run.cause())) };
        let document = documents(text).take_while(|each| each.first_line <= line).last()?;
        let found = position(&document.name()?)?;
        Some((found, self.input.explain(batch[found], &document, line - document.first_line, &cause)))
    }
}

fn split(batch: &[usize], parts: usize) -> Vec<Vec<usize>> {
    batch.chunks(batch.len().div_ceil(parts).max(1)).map(<[usize]>::to_vec).collect()
}

/// The functions that the text `after` has and `before` lacks. A call to one that cannot be read is never proved.
pub(super) fn made_functions(before: &str, after: &str) -> Vec<Function> {
    let old: FxHashSet<Cow<str>> = documents(before).filter_map(|document| document.name()).collect();
    let new = documents(after).filter(|document| document.name().is_some_and(|name| !old.contains(&name)));
    new.filter_map(|document| document.parse("LLVM's output").ok()).collect()
}

pub(crate) fn read_outcome(printed: Option<&Document>) -> Outcome {
    match printed.map(|document| document.parse("LLVM's output")) {
        Some(Ok(after)) => Outcome::Ran(after),
        Some(Err(error)) => Outcome::Unreadable(error.to_string()),
        None => Outcome::Unreadable("LLVM's output lacks the function".to_owned()),
    }
}
