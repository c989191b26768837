//! Makes a [`Trace`] with a stock compiler, which is stopped at each pass and started anew.
//!
//! Where all functions are the same at both ends of a stretch of passes, the stops between are left out. LLVM ends at
//! its first failure, so a function that it fails on is emptied, and the file is compiled again for the others.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use passproof_mir::ir::{IrIndex, defined_functions};
use passproof_mir::{Document, Function, documents};
use rustc_hash::FxHashMap;

use super::compilation::{Compilation, Complaint, Source, failed_pairs};
use super::identity::is_script;
use super::pipeline::{Occurrence, Stop};
use super::process::Finished;
use super::{Error, Outcome, Pair, Pairs};
use crate::Step;
use crate::catalog::{OUTLINER, is_seldom_active};
use crate::lock::lock;
use crate::trace::{Change, History, Ir, SELECTION_ENDS, Snapshot, Spool, Trace, document};

/// What a trace has beside its passes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Passes,
    /// Each function as it is selected, and as it is emitted.
    WholePipeline,
}

/// A function's name, and how many ahead of it have that name.
type Key = (String, usize);
/// The functions at one stop, in order.
type Printed = Arc<Vec<(Key, Snapshot)>>;
/// What a place, by its index, did to a function.
type Entry = (usize, Key, Change);
/// Names of functions that LLVM has failed on, each with the cause.
type Emptied = Vec<(String, String)>;
type Slot = Arc<Mutex<Option<Printed>>>;

/// What the threads of one trace share.
struct Shared {
    spool: Spool,
    modules: Mutex<Vec<Arc<IrIndex>>>,
    /// By the structure of the stop. Whoever holds a slot's lock is compiling for it.
    stops: Mutex<FxHashMap<(String, Emptied), Slot>>,
    /// Only LLVM itself is known to do the same, wherever it is stopped. A script may act on the options.
    skips_stops: bool,
}

struct Tracer<'a> {
    shared: &'a Shared,
    occurrences: &'a [Occurrence],
    compilation: Compilation,
    emptied: Emptied,
    /// The longest that a compilation has taken.
    usual: Option<Duration>,
    entries: Vec<Entry>,
}

impl Compilation {
    /// The occurrences must be in order. An error that comes midway is given beside what was traced up to it.
    pub fn trace(
        &self,
        occurrences: &[Occurrence],
        reach: Reach,
        threads: usize,
    ) -> Result<(Trace, Option<Error>), Error> {
        self.steps()?;
        let skips_stops = !self.options.verify && !is_script(self.program());
        let shared = Shared { spool: Spool::new()?, modules: Mutex::default(), stops: Mutex::default(), skips_stops };
        let (count, parts) = (occurrences.len(), threads.clamp(1, occurrences.len().max(1)));
        let part = |number: usize| {
            let (shared, compilation) = (&shared, self.clone());
            let mut tracer =
                Tracer { shared, occurrences, compilation, emptied: Vec::new(), usual: None, entries: Vec::new() };
            let result = tracer.stretch(count * number / parts..count * (number + 1) / parts);
            (tracer, result)
        };
        let mut done: Vec<(Tracer, Result<(), Error>)> = std::thread::scope(|scope| {
            let running: Vec<_> = (0..parts).map(|number| scope.spawn(move || part(number))).collect();
            running.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        let mut ends = Ok([None, None]);
        if let (Reach::WholePipeline, Some((last, Ok(())))) = (reach, done.last_mut()) {
            ends = last.ends();
        }
        let has_lost_functions = done.iter().any(|(tracer, _)| !tracer.emptied.is_empty());
        let (mut entries, mut error) = (Vec::new(), None);
        for (tracer, result) in done {
            entries.extend(tracer.entries);
            error = error.or(result.err());
        }
        let ends = ends.map_err(|cause| _ = error.get_or_insert(cause)).unwrap_or_default();
        let places = occurrences.iter().map(|occurrence| occurrence.place.clone()).collect();
        let mut trace = Trace {
            passes: self.passes(),
            places,
            functions: Vec::new(),
            has_lost_functions,
            outlined: Vec::new(),
            spool: shared.spool,
        };
        fill(&mut trace, entries, ends)?;
        Ok((trace, error))
    }
}

/// Sorts the entries by function.
fn fill(trace: &mut Trace, entries: Vec<Entry>, [selected, emitted]: [Option<Printed>; 2]) -> Result<(), Error> {
    let mut positions: FxHashMap<Key, usize> = FxHashMap::default();
    let mut position_of = |key: &Key, functions: &mut Vec<History>| {
        *positions.entry(key.clone()).or_insert_with(|| {
            functions.push(History { name: key.0.clone(), ordinal: key.1, ..History::default() });
            functions.len() - 1
        })
    };
    for (place, key, change) in entries {
        let position = position_of(&key, &mut trace.functions);
        let history = &mut trace.functions[position];
        match change {
            Change::Printed { before: None, after: Some(made), .. } => {
                history.is_outlined = true;
                trace.outlined.extend(document(&trace.spool.read(made.mir)?).parse("LLVM's output"));
            }
            change => history.changes.push((place, change)),
        }
    }
    for (key, snapshot) in selected.iter().flat_map(|printed| printed.iter()) {
        let position = position_of(key, &mut trace.functions);
        trace.functions[position].selected = Some(snapshot.clone());
    }
    for (key, snapshot) in emitted.iter().flat_map(|printed| printed.iter()) {
        let position = position_of(key, &mut trace.functions);
        let history = &mut trace.functions[position];
        history.emitted = Some(snapshot.clone());
        history.is_outlined |= trace.places.is_empty() && selected.is_some() && history.selected.is_none();
    }
    trace.functions.retain(|history| !history.changes.is_empty() || history.emitted.is_some());
    Ok(())
}

impl Tracer<'_> {
    fn stretch(&mut self, places: Range<usize>) -> Result<(), Error> {
        if places.len() <= 1 {
            return places.into_iter().try_for_each(|place| self.one(place));
        }
        if let Some(printed) = self.same_at_both_ends(&self.occurrences[places.clone()])? {
            places.for_each(|place| self.record(place, &printed, &printed, None, &[]));
            return Ok(());
        }
        // Passes that seldom do anything stay together for as long as they can.
        let is_quiet = |place: usize| is_seldom_active(&self.occurrences[place].place.pass);
        let middle = places.start.midpoint(places.end);
        let cuts = (places.start + 1..places.end).filter(|&cut| !is_quiet(cut - 1) || !is_quiet(cut));
        let cut = cuts.min_by_key(|cut| cut.abs_diff(middle)).unwrap_or(middle);
        self.stretch(places.start..cut)?;
        self.stretch(cut..places.end)
    }

    /// Whatever goes wrong here goes wrong again for one pass, which is then named.
    fn same_at_both_ends(&mut self, stretch: &[Occurrence]) -> Result<Option<Printed>, Error> {
        let is_unbroken = stretch.windows(2).all(|pair| pair[0].after.structure == pair[1].before.structure);
        let (Some(first), Some(last)) = (stretch.first(), stretch.last()) else { return Ok(None) };
        if !is_unbroken || !self.shared.skips_stops {
            return Ok(None);
        }
        let mut printed = |stop: &Stop| match self.printed(stop) {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            result => Ok(result.ok().and_then(Result::ok)),
        };
        let Some(before) = printed(&first.before)? else { return Ok(None) };
        Ok(printed(&last.after)?.filter(|after| *after == before))
    }

    fn one(&mut self, place: usize) -> Result<(), Error> {
        let occurrence = &self.occurrences[place];
        let mut failed: Vec<Pairs> = Vec::new();
        loop {
            let before = self.printed_by_survivors(&occurrence.before)?;
            let (after, complaint) = if self.compilation.options.verify {
                let (run, complaint) = self.compilation.compile_after(occurrence, self.limit())?;
                (self.printed_by(&occurrence.after, |_| Ok(run))?, complaint)
            } else {
                (self.printed(&occurrence.after)?, None)
            };
            let run = match after {
                Ok(after) => break self.record(place, &before, &after, complaint, &failed),
                Err(run) => run,
            };
            let input = self.compilation.compile_to(&occurrence.before, self.limit())?.output;
            if !run.function().is_some_and(|name| self.is_emptied(&name)) {
                failed.push(failed_pairs(&input, &run));
            }
            if !self.empty_culprit(&run)? {
                let mut rest = self.one_by_one(occurrence, &input, &run)?;
                rest.functions.retain(|pair| !self.is_emptied(&pair.before.name) && !has(&failed, &pair.before.name));
                // The failure that names no function may have been pinned on one now.
                if rest.functions.iter().any(|pair| matches!(pair.outcome, Outcome::Crashed { .. } | Outcome::Hung)) {
                    failed.retain(|pairs| !has(std::slice::from_ref(pairs), ""));
                }
                failed.push(rest);
                break self.record(place, &Printed::default(), &Printed::default(), None, &failed);
            }
        }
        Ok(())
    }

    /// Gives every function an entry for this place.
    fn record(&mut self, place: usize, before: &Printed, after: &Printed, said: Option<Complaint>, failed: &[Pairs]) {
        let mut results: FxHashMap<&Key, &Snapshot> = after.iter().map(|(key, snapshot)| (key, snapshot)).collect();
        for (key, snapshot) in before.iter() {
            let after = results.remove(key).cloned();
            if !self.is_emptied(&key.0) {
                let complaint = said.as_ref().and_then(|said| said.about(&key.0));
                let change = Change::Printed { before: Some(snapshot.clone()), after, complaint };
                self.entries.push((place, key.clone(), change));
            }
        }
        if self.occurrences[place].place.pass == OUTLINER {
            for (key, made) in after.iter().filter(|(key, _)| results.contains_key(key)) {
                let change = Change::Printed { before: None, after: Some(made.clone()), complaint: None };
                self.entries.push((place, key.clone(), change));
            }
        }
        for (name, cause) in self.emptied.iter().filter(|(name, _)| !has(failed, name)) {
            let before = Function { name: name.clone(), ..Function::default() };
            let outcome = Outcome::Refused(format!("LLVM fails on it ahead of this pass: {cause}"));
            let change = Change::Failed { pair: Box::new(Pair { before, outcome }), ir: None };
            self.entries.push((place, (name.clone(), 0), change));
        }
        for pairs in failed {
            let ir = pairs.ir.clone().map(|ir| self.shared.module(ir));
            for (key, pair) in keyed(pairs.functions.iter().map(|pair| (pair.before.name.clone(), pair))) {
                self.entries.push((place, key, Change::Failed { pair: Box::new(pair.clone()), ir: ir.clone() }));
            }
        }
    }

    fn ends(&mut self) -> Result<[Option<Printed>; 2], Error> {
        let selection = self.occurrences.iter().rfind(|occurrence| occurrence.place.pass == SELECTION_ENDS);
        let selection = selection.map_or_else(Stop::after_selection, |occurrence| occurrence.after.clone());
        let mut ends = [None, None];
        for (end, stop) in ends.iter_mut().zip([selection, Stop::at_emission()]) {
            let printed = self.printed_by_survivors(&stop)?;
            *end = Some(Arc::new(printed.iter().filter(|(key, _)| !self.is_emptied(&key.0)).cloned().collect()));
        }
        Ok(ends)
    }

    fn limit(&self) -> Duration {
        self.usual.map_or(self.compilation.whole_file_limit(), |usual| self.compilation.limit_after(usual))
    }

    fn printed_by_survivors(&mut self, stop: &Stop) -> Result<Printed, Error> {
        loop {
            // A pass that is not looked at may be slow.
            let limit = self.compilation.whole_file_limit();
            match self.printed_by(stop, |compilation| compilation.compile_to(stop, limit))? {
                Ok(printed) => return Ok(printed),
                Err(run) if self.empty_culprit(&run)? => {}
                Err(run) => return Err(self.compilation.error_of(&run)),
            }
        }
    }

    /// The functions at a stop, or the compilation that failed on its way there.
    fn printed(&mut self, stop: &Stop) -> Result<Result<Printed, Finished>, Error> {
        let limit = self.limit();
        self.printed_by(stop, |compilation| compilation.compile_to(stop, limit))
    }

    fn printed_by(
        &mut self,
        stop: &Stop,
        compile: impl FnOnce(&Compilation) -> Result<Finished, Error>,
    ) -> Result<Result<Printed, Finished>, Error> {
        let slot = lock(&self.shared.stops).entry((stop.structure.clone(), self.emptied.clone())).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(printed) = &*slot {
            return Ok(Ok(printed.clone()));
        }
        let run = compile(&self.compilation)?;
        if !run.succeeded() {
            return Ok(Err(run));
        }
        run.require_all_functions(self.compilation.program())?;
        self.usual = self.usual.max(Some(run.elapsed));
        Ok(Ok(slot.insert(self.shared.add(&run.output)?).clone()))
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
    fn one_by_one(&self, occurrence: &Occurrence, before: &str, after: &Finished) -> Result<Pairs, Error> {
        let (ir, all): (Option<String>, Vec<Document>) = (documents(before).ir(), documents(before).collect());
        if let Some(llc) = self.compilation.llc().filter(|_| !crate::is_selection(&occurrence.place.pass)) {
            let list = Step::last_of(&occurrence.place.pass).list();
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

impl Shared {
    fn add(&self, output: &str) -> Result<Printed, Error> {
        let ir = Ir { module: self.module(documents(output).ir().unwrap_or_default()), code: None };
        let named = documents(output).map(|document| (document.name().unwrap_or_default().into_owned(), document));
        let snapshot = |(key, document): (Key, Document)| {
            Ok((key, Snapshot { mir: self.spool.add(document.text)?, ir: ir.clone() }))
        };
        Ok(Arc::new(keyed(named).map(snapshot).collect::<Result<_, Error>>()?))
    }

    /// Few passes change the IR.
    fn module(&self, text: String) -> Arc<IrIndex> {
        let mut modules = lock(&self.modules);
        if let Some(known) = modules.iter().find(|known| known.text() == text) {
            return known.clone();
        }
        let module = Arc::new(IrIndex::new(text));
        modules.push(module.clone());
        module
    }
}

/// Functions with no name, such as `@0`, are told apart by their order.
fn keyed<T>(named: impl Iterator<Item = (String, T)>) -> impl Iterator<Item = (Key, T)> {
    let mut seen: FxHashMap<String, usize> = FxHashMap::default();
    named.map(move |(name, item)| {
        let ordinal = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        ((name, ordinal), item)
    })
}

fn has(all: &[Pairs], function: &str) -> bool {
    all.iter().flat_map(|pairs| &pairs.functions).any(|pair| pair.before.name == function)
}

/// `ir` is as LLVM prints it. The definition stays, as aliases and comdats may need it.
fn with_empty_body(ir: &str, function: &str) -> Option<String> {
    let lines: Vec<&str> = ir.lines().collect();
    let start = lines.iter().position(|line| defined_functions(line).any(|name| name == function))?;
    let end = start + lines[start..].iter().position(|line| *line == "}")?;
    Some([&lines[..=start], &["  unreachable"], &lines[end..]].concat().join("\n"))
}
