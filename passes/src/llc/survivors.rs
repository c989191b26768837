//! The other functions of a file, when LLVM fails on one and so ends the compilation.

use passproof_mir::ir::defined_functions;
use passproof_mir::{Document, Function, documents};

use super::compilation::{Compilation, Source, Stopped};
use super::pipeline::Occurrence;
use super::process::Finished;
use super::{Error, Outcome, Pair, Pairs};
use crate::Step;

impl Compilation {
    /// The pairs of each occurrence in turn. One that begins where the last ended costs one compilation, others two.
    ///
    /// Every function has a pair. One that LLVM fails on is emptied, and the file is compiled again.
    /// If LLVM fails on it ahead of the pass, it is refused.
    pub fn pairs<'a>(&'a self, occurrences: &'a [Occurrence]) -> impl Iterator<Item = Result<Pairs, Error>> {
        let mut walk = Walk { compilation: self.clone(), emptied: Vec::new(), last: None };
        occurrences.iter().map(move |occurrence| walk.pairs(occurrence))
    }
}

struct Walk<'a> {
    compilation: Compilation,
    /// The name of each function that LLVM has failed on, and the cause.
    emptied: Vec<(String, String)>,
    last: Option<Stopped<'a>>,
}

impl<'a> Walk<'a> {
    fn pairs(&mut self, occurrence: &'a Occurrence) -> Result<Pairs, Error> {
        let (mut failed, mut first_ir): (Vec<Pair>, Option<String>) = (Vec::new(), None);
        let mut pairs = loop {
            let before = self.compilation.compile_before(occurrence, self.last.take())?;
            if !before.succeeded() && self.empty_culprit(&before)? {
                continue;
            }
            let before = self.compilation.require_success(before)?;
            let (pairs, after) = self.compilation.pairs_from(occurrence, &before)?;
            if after.succeeded() {
                self.last = Some((&occurrence.after, after));
                break pairs;
            }
            first_ir = first_ir.or(pairs.ir);
            let is_repeat = after.function().is_some_and(|name| self.is_emptied(&name));
            if !is_repeat {
                failed.extend(pairs.functions);
            }
            if !self.empty_culprit(&after)? {
                break self.one_by_one(occurrence, &before, &after)?;
            }
        };
        let has_failed_here = |name: &str| failed.iter().any(|pair| pair.before.name == name);
        pairs.functions.retain(|pair| !self.is_emptied(&pair.before.name) && !has_failed_here(&pair.before.name));
        for (name, cause) in self.emptied.iter().filter(|(name, _)| !has_failed_here(name)) {
            let before = Function { name: name.clone(), ..Function::default() };
            let outcome = Outcome::Refused(format!("LLVM fails on it ahead of this pass: {cause}"));
            pairs.functions.push(Pair { before, outcome });
        }
        // The failure that names no function may have been pinned on one since.
        if pairs.functions.iter().any(|pair| matches!(pair.outcome, Outcome::Crashed { .. } | Outcome::Hung)) {
            failed.retain(|pair| !pair.before.name.is_empty());
        }
        pairs.snapshots.retain(|snapshot| !self.is_emptied(&snapshot.function));
        // It has the bodies that the failed functions refer to.
        pairs.ir = first_ir.or(pairs.ir);
        pairs.functions.extend(failed);
        Ok(pairs)
    }

    fn is_emptied(&self, name: &str) -> bool {
        self.emptied.iter().any(|(emptied, _)| emptied == name)
    }

    /// Returns whether `run` names a function that can be left out.
    fn empty_culprit(&mut self, run: &Finished) -> Result<bool, Error> {
        let Some(name) = run.function().filter(|name| !self.is_emptied(name)) else { return Ok(false) };
        let Some(ir) = with_empty_body(&self.compilation.read_module(Source::File)?, &name) else { return Ok(false) };
        self.compilation = self.compilation.with_ir(&ir);
        self.emptied.push((name, run.cause()));
        Ok(true)
    }

    /// The last resort: the pass alone, on what the pipeline has made of each function so far.
    fn one_by_one(&self, occurrence: &Occurrence, before: &Finished, after: &Finished) -> Result<Pairs, Error> {
        let (ir, all): (Option<String>, Vec<Document>) =
            (documents(&before.output).ir(), documents(&before.output).collect());
        if let Some(llc) = self.compilation.llc() {
            let list = Step::last_of(&occurrence.pass).list();
            match llc.run_documents(&self.compilation.options, &list, "LLVM's output", ir.as_deref(), &all) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(_) => {}
                pairs => return pairs,
            }
        }
        let unchecked = |document: &Document| Pair {
            before: Function { name: document.name().unwrap_or_default().into_owned(), ..Function::default() },
            outcome: Outcome::Refused(format!("LLVM fails on its file: {}", after.cause())),
        };
        Ok(Pairs::new(ir, all.iter().map(unchecked).collect()))
    }
}

/// `ir` is as LLVM prints it. The definition stays, as aliases and comdats may need it.
fn with_empty_body(ir: &str, function: &str) -> Option<String> {
    let lines: Vec<&str> = ir.lines().collect();
    let start = lines.iter().position(|line| defined_functions(line).any(|name| name == function))?;
    let end = start + lines[start..].iter().position(|line| *line == "}")?;
    Some([&lines[..=start], &["  unreachable"], &lines[end..]].concat().join("\n"))
}
