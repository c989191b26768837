//! Reads what LLVM prints when it fails.

use std::path::Path;
use std::process::ExitStatus;

use passproof_mir::{Instruction, Operand, SymbolKind, SymbolOperand};

use super::process::Finished;
use super::{Error, Options};

/// How much of a crash's text is kept.
const MAX_CRASH_LINES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// A diagnostic about the input, or a failure while it was being read.
    Refusal,
    /// The verifier rejected a function, or crashed on it.
    Verifier,
    Crash,
    Hang,
}

/// A line of stderr that begins with `start`, without it.
fn line_after<'a>(errors: &'a str, start: &str) -> Option<&'a str> {
    errors.lines().find_map(|line| line.strip_prefix(start)).map(str::trim)
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.split_once(open)?.1.rsplit_once(close)?.0))
}

/// The first thing that LLVM's verifier objects to.
pub(crate) fn verifier_complaint(errors: &str) -> Option<String> {
    let rule = between(errors, "*** Bad machine code: ", " ***")?;
    Some(match line_after(errors, "- instruction:") {
        // A slot index and a tab may come first.
        Some(instruction) => format!("{rule}: `{}`", instruction.rsplit('\t').next().unwrap_or(instruction)),
        None => rule.to_owned(),
    })
}

impl Finished {
    pub fn failure(&self) -> Failure {
        let says = |words: &str| self.errors.contains(words);
        let was_loading = says("MIRParser") || (says("Stack dump:") && says("LLVM ERROR") && !says("Running pass"));
        match self.status {
            None => Failure::Hang,
            Some(_) if was_loading => Failure::Refusal,
            Some(_) if says("*** Bad machine code") || says("Running pass 'Verify generated") => Failure::Verifier,
            Some(status) if status.code() == Some(1) && self.diagnostic().is_some() => Failure::Refusal,
            Some(_) => Failure::Crash,
        }
    }

    /// The first error with its place, and without the word `error` or the program's name, which llc may print twice.
    pub fn diagnostic(&self) -> Option<String> {
        let is_label = |piece: &str| matches!(piece, "error" | "fatal error");
        let line = self.errors.lines().find(|line| line.split(": ").any(is_label))?;
        let program = line.split(": ").next().filter(|first| !first.contains(':'));
        let pieces = line.split(": ").filter(|&piece| !piece.is_empty() && !is_label(piece) && Some(piece) != program);
        Some(pieces.collect::<Vec<_>>().join(": "))
    }

    /// The line of standard input that the first error points at, and the rest of that error.
    pub fn located(&self) -> Option<(usize, String)> {
        let diagnostic = self.diagnostic()?;
        let place = diagnostic.strip_prefix("<stdin>:").or(diagnostic.strip_prefix("YAML:"))?;
        let (line, rest) = place.split_once(':')?;
        Some((line.parse().ok()?, rest.split_once(": ")?.1.to_owned()))
    }

    /// The function that LLVM blames.
    pub fn function(&self) -> Option<String> {
        if let Some(name) = line_after(&self.errors, "- function:") {
            return Some(name.to_owned());
        }
        if let Some(name) = between(&self.errors, "(in function: ", ")") {
            return Some(name.to_owned());
        }
        if let Some(name) = between(&self.errors, ": in function ", " ") {
            return Some(name.to_owned());
        }
        if let Some(operand) = between(&self.errors, "' on function '", "'") {
            return match Instruction::parse(&format!("CALL {operand}")).ok()?.operands.first()? {
                Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => Some(name.to_string()),
                _ => None,
            };
        }
        Some(self.diagnostic()?.split_once("function '")?.1.split('\'').next()?.to_owned())
    }

    /// The cause on one line, with no address in it.
    pub fn cause(&self) -> String {
        if let Some(complaint) = verifier_complaint(&self.errors) {
            return complaint;
        }
        let diagnostic = self.diagnostic();
        let stated = diagnostic
            .as_deref()
            .or(line_after(&self.errors, "LLVM ERROR:"))
            .or(self.errors.lines().find(|line| line.contains("Assertion")));
        match (stated, between(&self.errors, "Running pass ", "' on function")) {
            (Some(cause), _) => cause.trim_start_matches("<stdin>: ").to_owned(),
            (None, Some(pass)) => format!("{} in {pass}'", self.ending()),
            (None, None) => self.ending(),
        }
    }

    fn ending(&self) -> String {
        self.status.map_or_else(
            || format!("no result after {} s", self.elapsed.as_secs()),
            |status: ExitStatus| format!("ended with {status}"),
        )
    }

    pub fn crash_text(&self) -> String {
        let lines: Vec<&str> = self.errors.lines().collect();
        let last = &lines[lines.len().saturating_sub(MAX_CRASH_LINES)..];
        last.iter().flat_map(|line| [*line, "\n"]).chain([self.ending().as_str()]).collect()
    }
}

/// LLVM only warns of a CPU or feature that it does not know, and goes on without it.
pub(super) fn check_warnings(program: &Path, options: &Options, run: &Finished) -> Result<(), Error> {
    let unsigned = |feature: &str| feature.trim().trim_start_matches(['+', '-']).to_lowercase();
    for line in run.errors.lines() {
        if let Some(cpu) = between(line, "'", "' is not a recognized processor")
            && (cpu != "generic" || options.cpu.as_deref() == Some(cpu))
        {
            return Err(Error::UnknownCpu { program: program.to_owned(), cpu: cpu.to_owned() });
        }
        // IR from another release may well name features that this one lacks.
        if let Some(feature) = between(line, "'", "' is not a recognized feature")
            && options.attrs.as_deref().unwrap_or_default().split(',').any(|own| unsigned(own) == unsigned(feature))
        {
            return Err(Error::UnknownFeature { program: program.to_owned(), feature: feature.to_owned() });
        }
    }
    Ok(())
}

/// The error for a run that no function can be blamed for.
pub(super) fn setup_error(program: &Path, options: &Options, run: &Finished) -> Error {
    if let Err(error) = check_warnings(program, options, run) {
        return error;
    }
    let program = program.to_owned();
    if let Some(option) = between(&run.errors, "Unknown command line argument '", "'.  Try") {
        return Error::UnknownOption { program, option: option.to_owned() };
    }
    let unknown_pass = between(&run.errors, "run-pass ", " is not registered").or(between(
        &run.errors,
        "\"",
        "\" pass is not registered",
    ));
    let no_target = ["unable to get target", "No available targets"].iter().any(|words| run.errors.contains(words));
    match (unknown_pass, &options.triple) {
        (Some(pass), _) => Error::UnknownPass { program, pass: pass.to_owned(), nearest: None },
        (None, Some(triple)) if no_target => Error::UnknownTarget { program, triple: triple.clone() },
        _ => Error::Failed { program, cause: run.cause() },
    }
}
