//! Compiles IR to an object file.

use std::time::Duration;

use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget, Section, SectionIndex};

use super::failure::{Failure, check_warnings, setup_error};
use super::process::{contents, run_to_file};
use super::{Error, Llc, Options};

/// An ELF file.
pub struct ObjectFile(pub Vec<u8>);

/// Why there is no object file.
pub struct NotEmitted {
    /// The one that llc was working on, if it said.
    pub function: Option<String>,
    /// On one line.
    pub cause: String,
    /// All that llc printed, if it crashed or hung.
    pub crash: Option<String>,
    pub is_hang: bool,
}

impl Llc {
    pub fn emit(&self, options: &Options, ir: &str, limit: Duration) -> Result<Result<ObjectFile, NotEmitted>, Error> {
        let mut command = self.command(options);
        command.args(["-filetype=obj", "-o", "-", "-"]).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let (run, output) = run_to_file(&mut command, ir.as_bytes(), limit, &self.interrupt, None)?;
        check_warnings(&self.path, options, &run)?;
        if run.succeeded() {
            return Ok(Ok(ObjectFile(contents(output)?)));
        }
        let crash = match (run.failure(), setup_error(&self.path, options, &run)) {
            (Failure::Refusal, Error::Failed { .. }) => None,
            (_, Error::Failed { .. }) => Some(run.crash_text()),
            (_, error) => return Err(error),
        };
        let cause = if run.status.is_none() { "no end".to_owned() } else { run.cause() };
        Ok(Err(NotEmitted { function: run.function(), cause, crash, is_hang: run.status.is_none() }))
    }

    /// The titles of the passes that `-opt-bisect-limit`, which `options` must have, can skip, in the order in which they run.
    pub fn optional_passes(&self, options: &Options, ir: &str) -> Result<Vec<String>, Error> {
        let run = self.execute(self.command(options).args(["-o", "-", "-"]), ir, options.timeout)?;
        let title =
            |line: &str| Some(line.strip_prefix("BISECT: ")?.split_once(") ")?.1.rsplit_once(" on ")?.0.to_owned());
        Ok(run.errors.lines().filter_map(title).collect())
    }
}

impl ObjectFile {
    /// The functions that refer to a symbol which the file does not define, or to a function that does, such as an
    /// outlined one. It needs `-function-sections`.
    pub fn needing_symbols(&self) -> Vec<String> {
        let Ok(file) = File::parse(&self.0[..]) else { return Vec::new() };
        let mut needing: Vec<Section> = Vec::new();
        loop {
            let is_needing = |index: SectionIndex| needing.iter().any(|section| section.index() == index);
            let is_lacking = |target: RelocationTarget| match target {
                RelocationTarget::Symbol(index) => file
                    .symbol_by_index(index)
                    .is_ok_and(|symbol| symbol.is_undefined() || symbol.section_index().is_some_and(is_needing)),
                _ => false,
            };
            let is_new = |it: &Section| !is_needing(it.index()) && it.relocations().any(|it| is_lacking(it.1.target()));
            let more: Vec<Section> = file.sections().filter(is_new).collect();
            if more.is_empty() {
                return needing
                    .iter()
                    .filter_map(|it| Some(it.name().ok()?.strip_prefix(".text.")?.to_owned()))
                    .collect();
            }
            needing.extend(more);
        }
    }
}
