//! Finds where a pass stands in a pipeline, by stopping the compilation of an empty module at it.

use passproof_semantics::Target;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::compilation::{Compilation, Source};
use super::{Error, Llc, Options};
use crate::catalog::OUTLINER;
use crate::lit::{self, Stretch};
use crate::names::other_name;
use crate::trace::{Place, SELECTION_ENDS};
use crate::{REWRITER, SELECTION, assigns_out_of_sight, is_selection};

/// `-print-after-all` puts one of these after each pass that may change the code. The first follows machine passes.
const PRINTERS: [&str; 3] = ["-machineinstr-printer", "-print-function", "-print-module"];

/// Passes that LLVM runs and does not register, each with the name that it has here and its title. No option stops
/// at one, so it is taken from the stops of its neighbours.
const UNREGISTERED: [(&str, &str); 6] = [
    ("a15-sd-optimizer", "ARM A15 S->D optimizer"),
    ("mlx-expansion", "ARM MLA / MLS expansion pass"),
    ("thumb2-it", "Thumb IT blocks insertion pass"),
    ("arm-sls-thunks", "ARM Indirect Thunks"),
    ("aarch64-sls-thunks", "AArch64 Indirect Thunks"),
    ("double-barriers", "optimise barriers pass"),
];

/// A place of a pass, with the stops on either side of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occurrence {
    pub place: Place,
    pub(super) before: Stop,
    pub(super) after: Stop,
}

/// A place at which the compiler can be told to print MIR and end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stop {
    pub option: String,
    /// It is the end of the IRTranslator, whichever selector the options choose.
    pub is_generic: bool,
    /// How many steps of the whole pipeline run.
    steps: usize,
    /// How often each of [`UNREGISTERED`] runs.
    unregistered: [usize; UNREGISTERED.len()],
    /// A hash of all that runs, with the passes that have no name. Where this is equal, so is the MIR.
    pub structure: String,
}

impl Stop {
    /// One that is known without asking the compiler where it is.
    fn unplaced(option: String) -> Self {
        Self { structure: option.clone(), option, is_generic: false, steps: 0, unregistered: Default::default() }
    }

    pub fn after_selection() -> Self {
        Self::unplaced(format!("-stop-after={SELECTION_ENDS}"))
    }

    /// A stop that is never reached still makes the compiler print MIR instead of assembly.
    pub fn at_emission() -> Self {
        Self::unplaced(format!("-stop-after={SELECTION_ENDS},99"))
    }
}

pub(crate) fn unregistered_name(title: &str) -> Option<&'static str> {
    UNREGISTERED.iter().find(|(_, own)| *own == title).map(|(name, _)| *name)
}

/// A named pass that may change the code.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Step {
    pass: String,
    is_machine: bool,
}

/// The whole pipeline.
#[derive(Clone, Debug)]
pub(super) struct Steps {
    list: Vec<Step>,
    /// As that of a [`Stop`].
    structure: String,
}

/// A stop on one side of a pass, and the pass's position.
struct Boundary<'p> {
    pass: &'p str,
    instance: usize,
    position: usize,
    stop: Stop,
}

impl Boundary<'_> {
    /// The rewriter that shows the result, if this is an allocator.
    fn rewriter_among<'a, 'p>(&self, all: &'a [Boundary<'p>]) -> Option<&'a Boundary<'p>> {
        let is_rewriter = |other: &&Boundary| other.pass == REWRITER && other.position > self.position;
        if assigns_out_of_sight(self.pass) { all.iter().find(is_rewriter) } else { None }
    }

    /// `last` has the stop behind the occurrence's last pass.
    fn occurrence(&self, before: Stop, last: &Boundary) -> Occurrence {
        let Self { pass, instance, position, .. } = *self;
        let place = Place { pass: pass.to_owned(), instance, position, end: last.position + 1 };
        Occurrence { place, before, after: last.stop.clone() }
    }
}

fn hash_of(structure: &str) -> String {
    format!("{:x}", Sha256::digest(structure))
}

fn steps_in(structure: &str) -> Vec<Step> {
    // Passes that keep a pass manager of their own print its short list too.
    let list = structure.lines().filter(|line| line.starts_with("Pass Arguments:")).max_by_key(|line| line.len());
    let words: Vec<&str> = list.unwrap_or_default().split_whitespace().collect();
    let step = |pair: &[&str]| -> Option<Step> {
        let pass = pair[0].strip_prefix('-')?;
        // clang does not list the printer behind a pass on whole modules.
        let is_machine = pair[1] == PRINTERS[0] || pass == OUTLINER;
        (is_machine || PRINTERS.contains(&pair[1])).then(|| Step { pass: pass.to_owned(), is_machine })
    };
    words.windows(2).filter_map(step).collect()
}

fn unregistered_between(earlier: &Occurrence, later: &Occurrence) -> Option<Occurrence> {
    let (before, after) = (earlier.after.clone(), later.before.clone());
    let which = (0..UNREGISTERED.len()).find(|&which| after.unregistered[which] > before.unregistered[which])?;
    let (pass, instance, position) =
        (UNREGISTERED[which].0.to_owned(), before.unregistered[which], later.place.position);
    let place = Place { pass, instance, position, end: position };
    (earlier.place.end == position).then_some(Occurrence { place, before, after })
}

/// Some passes register their names only after the options have been read.
fn registered_late_between(earlier: &Occurrence, later: &Occurrence, steps: &[Step]) -> Option<Occurrence> {
    let (position, end) = (earlier.place.end, earlier.place.end + 1);
    let pass = &steps.get(position).filter(|step| step.is_machine && later.before.steps == end)?.pass;
    let instance = steps[..position].iter().filter(|step| step.pass == *pass).count();
    let place = Place { pass: pass.clone(), instance, position, end };
    Some(Occurrence { place, before: earlier.after.clone(), after: later.before.clone() })
}

impl Compilation {
    /// Each place of `pass` in the pipeline, in order. A pass between an allocator and the end of its rewriter has the
    /// allocator's.
    pub fn occurrences(&self, pass: &str) -> Result<Vec<Occurrence>, Error> {
        if is_selection(pass) {
            return Ok(vec![self.selection()?]);
        }
        let steps = &self.steps()?.list;
        let pass = other_name(pass).filter(|other| steps.iter().any(|step| step.pass == *other)).unwrap_or(pass);
        let mut found = match self.find(pass) {
            Err(Error::UnknownPass { .. }) if UNREGISTERED.iter().any(|(name, _)| *name == pass) => {
                self.all_occurrences()?.into_iter().filter(|occurrence| occurrence.place.pass == pass).collect()
            }
            found => found.map_err(|error| self.with_suggestion(error))?,
        };
        if found.is_empty() {
            return Err(Error::NotInPipeline { pass: pass.to_owned(), triple: self.triple().to_owned() });
        }
        let allocators = self.machine_passes().into_iter().filter(|name| assigns_out_of_sight(name));
        for allocator in allocators {
            if !found.iter().any(|occurrence| self.awaits_rewriter(occurrence.place.position)) {
                break;
            }
            for stretch in self.find(allocator)? {
                for inside in found
                    .iter_mut()
                    .filter(|each| (stretch.place.position..stretch.place.end).contains(&each.place.position))
                {
                    inside.clone_from(&stretch);
                }
            }
        }
        found.dedup();
        Ok(found)
    }

    /// All of instruction selection, from the generic MIR that the IRTranslator makes of the same IR. A target without
    /// GlobalISel has the selected code on both sides.
    pub fn selection(&self) -> Result<Occurrence, Error> {
        let steps = &self.steps()?.list;
        let position = steps.iter().position(|step| step.is_machine).unwrap_or(0);
        let end = steps.iter().rposition(|step| step.pass == SELECTION_ENDS).map_or(position, |last| last + 1);
        let before = match Target::architecture_of(self.triple()).is_ok_and(|it| it.generic().is_some()) {
            true => Stop { is_generic: true, ..Stop::unplaced("-stop-after=irtranslator".to_owned()) },
            false => Stop::after_selection(),
        };
        let place = Place { pass: SELECTION.to_owned(), instance: 0, position, end };
        Ok(Occurrence { place, before, after: Stop::after_selection() })
    }

    /// Each place of each machine pass that the compiler can stop at or around, in order.
    pub fn all_occurrences(&self) -> Result<Vec<Occurrence>, Error> {
        self.steps()?;
        let mut ends: Vec<Boundary> = Vec::new();
        for pass in self.machine_passes() {
            match self.ends_of(pass) {
                Err(Error::UnknownPass { .. }) => {}
                found => ends.extend(found?),
            }
        }
        ends.sort_by_key(|end| end.position);
        let mut all: Vec<Occurrence> = Vec::new();
        for own in &ends {
            let before = match all.last() {
                Some(earlier) if own.position < earlier.place.end => continue,
                // Each question to the compiler costs a process.
                Some(Occurrence { place, after, .. })
                    if own.position == place.end && own.stop.unregistered == after.unregistered =>
                {
                    after.clone()
                }
                _ => self.stop("before", own.pass, own.instance)?,
            };
            all.push(own.occurrence(before, own.rewriter_among(&ends).unwrap_or(own)));
        }
        let steps = self.known_steps();
        let between = all.windows(2).filter_map(|pair| {
            unregistered_between(&pair[0], &pair[1]).or_else(|| registered_late_between(&pair[0], &pair[1], steps))
        });
        let mut all: Vec<Occurrence> = between.chain(all.iter().cloned()).collect();
        // No stop lies behind the pass that emits the code.
        all.retain(|occurrence| !occurrence.place.pass.ends_with("asm-printer"));
        all.sort_by_key(|occurrence| occurrence.place.position);
        Ok(all)
    }

    /// The name of the pass at each position.
    pub fn passes(&self) -> Vec<String> {
        self.known_steps().iter().map(|step| step.pass.clone()).collect()
    }

    /// How often `-print-after-all` prints a machine function ahead of the occurrence.
    pub(super) fn dumps_ahead_of(&self, occurrence: &Occurrence) -> usize {
        self.known_steps()[..occurrence.place.position]
            .iter()
            .filter(|step| step.is_machine && step.pass != OUTLINER)
            .count()
    }

    /// Whether the pass at `position` gets a function whose allocation is still in the `VirtRegMap`.
    fn awaits_rewriter(&self, position: usize) -> bool {
        let mut since_rewriter = self.known_steps()[..position].iter().rev().take_while(|step| step.pass != REWRITER);
        since_rewriter.any(|step| assigns_out_of_sight(&step.pass))
    }

    /// Whether an allocator has run ahead of the occurrence, and another has yet to.
    pub fn is_partly_allocated_at(&self, occurrence: &Occurrence) -> bool {
        let (ahead, rest) = self.known_steps().split_at(occurrence.place.position);
        let allocates = |step: &Step| assigns_out_of_sight(&step.pass) || step.pass == "regallocfast";
        ahead.iter().any(allocates) && rest.iter().any(allocates)
    }

    /// The names of the pipeline's machine passes, each once, in order.
    pub fn machine_passes(&self) -> Vec<&str> {
        let mut passes: Vec<&str> = Vec::new();
        for step in self.known_steps() {
            if step.is_machine && !passes.contains(&step.pass.as_str()) {
                passes.push(&step.pass);
            }
        }
        passes
    }

    pub(super) fn steps(&self) -> Result<&Steps, Error> {
        if let Some(steps) = self.steps.get() {
            return Ok(steps);
        }
        let structure = self.structure(None)?;
        Ok(self.steps.get_or_init(|| Steps { list: steps_in(&structure), structure: hash_of(&structure) }))
    }

    /// Empty until an occurrence has been asked for.
    fn known_steps(&self) -> &[Step] {
        self.steps.get().map_or(&[], |steps| &steps.list)
    }

    /// Equal for two compilations whose passes are the same, so that one's occurrences serve the other.
    pub fn pipeline_id(&self) -> Result<String, Error> {
        Ok(format!("{} {}", self.program().display(), self.steps()?.structure))
    }

    fn structure(&self, stop: Option<&str>) -> Result<String, Error> {
        let options: Vec<&str> = ["-debug-pass=Structure", "-print-after-all"].into_iter().chain(stop).collect();
        let run = self.compile(Source::Empty, &options, self.options.timeout)?;
        self.require_success(run).map(|run| run.errors)
    }

    fn stop(&self, side: &str, pass: &str, instance: usize) -> Result<Stop, Error> {
        let option = format!("-stop-{side}={pass},{instance}");
        let structure = self.structure(Some(&option))?;
        let steps = steps_in(&structure).iter().zip(&self.steps()?.list).take_while(|(a, b)| a == b).count();
        let unregistered = UNREGISTERED.map(|(_, title)| structure.lines().filter(|line| line.trim() == title).count());
        Ok(Stop { option, is_generic: false, steps, unregistered, structure: hash_of(&structure) })
    }

    /// A pass that runs only because another requires it has none.
    fn starts_of<'p>(&self, pass: &'p str) -> Result<Vec<Boundary<'p>>, Error> {
        let steps = &self.steps()?.list;
        let is_pass = |step: &Step| step.is_machine && step.pass == pass;
        let mut starts: Vec<Boundary> = Vec::new();
        // One try even for a pass that is not listed tells an unknown name from an absent pass.
        for instance in 0..steps.iter().filter(|step| is_pass(step)).count().max(1) {
            let stop = self.stop("before", pass, instance)?;
            let Some(distance) = steps[stop.steps..].iter().position(is_pass) else { break };
            starts.push(Boundary { pass, instance, position: stop.steps + distance, stop });
        }
        Ok(starts)
    }

    /// As [`Self::starts_of`], with the stops behind the pass.
    fn ends_of<'p>(&self, pass: &'p str) -> Result<Vec<Boundary<'p>>, Error> {
        let steps = &self.steps()?.list;
        let mut ends: Vec<Boundary> = Vec::new();
        for instance in 0..steps.iter().filter(|step| step.pass == pass).count() {
            let stop = self.stop("after", pass, instance)?;
            if steps[..stop.steps].last().is_some_and(|last| last.pass == pass) {
                ends.push(Boundary { pass, instance, position: stop.steps - 1, stop });
            } else if stop.steps == steps.len() {
                break;
            } else {
                return self.starts_of(pass)?.iter().map(|start| self.end_of(start)).collect();
            }
        }
        Ok(ends)
    }

    fn find(&self, pass: &str) -> Result<Vec<Occurrence>, Error> {
        let rewriters = if assigns_out_of_sight(pass) { self.starts_of(REWRITER)? } else { Vec::new() };
        let occurrence = |start: &Boundary| {
            let last = self.end_of(start.rewriter_among(&rewriters).unwrap_or(start))?;
            Ok(start.occurrence(start.stop.clone(), &last))
        };
        self.starts_of(pass)?.iter().map(occurrence).collect()
    }

    fn end_of<'p>(&self, start: &Boundary<'p>) -> Result<Boundary<'p>, Error> {
        Ok(Boundary { stop: self.exactly_after(start)?, ..*start })
    }

    /// `-stop-after` also runs the passes that a target inserts behind the named one: stop before the first of those.
    fn exactly_after(&self, start: &Boundary) -> Result<Stop, Error> {
        let after = self.stop("after", start.pass, start.instance)?;
        for inserted in self.steps()?.list.iter().take(after.steps).skip(start.position + 1) {
            let starts = match self.starts_of(&inserted.pass) {
                Err(Error::UnknownPass { .. }) => continue,
                starts => starts?,
            };
            if let Some(next) = starts.into_iter().find(|next| next.stop.steps == start.position + 1) {
                return Ok(next.stop);
            }
        }
        Ok(after)
    }

    fn with_suggestion(&self, error: Error) -> Error {
        let Error::UnknownPass { program, pass, .. } = error else { return error };
        // So that a class name such as `SILoadStoreOptimizer` comes close.
        let letters = |name: &str| name.to_lowercase().replace(['-', '_'], "");
        let likeness = |name: &str| strsim::sorensen_dice(&letters(name), &letters(&pass));
        let nearest = self
            .machine_passes()
            .into_iter()
            .filter(|&name| name != pass && likeness(name) > 0.6)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .map(str::to_owned);
        Error::UnknownPass { program, pass, nearest }
    }
}

impl Llc {
    /// The machine passes that llc runs from one boundary to the other, as a list for `-run-pass`.
    pub fn passes_between(&self, options: &Options, stretch: &Stretch) -> Result<Vec<String>, Error> {
        let compilation = Compilation::of_nothing(self, options)?;
        let position = |boundary: &lit::Boundary| -> Result<usize, Error> {
            let starts = compilation.starts_of(&boundary.pass)?;
            let Some(Boundary { position, .. }) = starts.get(boundary.instance) else {
                return Err(Error::NotInPipeline {
                    pass: boundary.pass.clone(),
                    triple: compilation.triple().to_owned(),
                });
            };
            Ok(position + usize::from(boundary.is_after))
        };
        let steps =
            compilation.known_steps().get(position(&stretch.start)?..position(&stretch.stop)?).unwrap_or_default();
        let allocates = |step: &&Step| assigns_out_of_sight(&step.pass) || step.pass == "regallocfast";
        let refusal = if steps.is_empty() || steps.iter().any(|step| !step.is_machine) {
            "the stretch that it runs is not one of machine passes"
        } else if steps.iter().any(|step| allocates(&step))
            && compilation.known_steps().iter().filter(allocates).count() > 1
        {
            "each allocator of this pipeline takes only some registers, which -run-pass cannot ask for"
        } else if options.args.iter().any(|argument| argument.trim_start_matches('-') == "early-live-intervals") {
            "it has live intervals computed early, which -run-pass cannot ask for"
        } else if compilation.awaits_rewriter(position(&stretch.start)?) {
            "it starts between an allocator and the rewriter"
        } else {
            return Ok(steps.iter().map(|step| step.pass.clone()).collect());
        };
        Err(Error::DoesNotApply(refusal.to_owned()))
    }

    /// Completes [`Error::UnknownPass`] with the nearest name in the pipeline.
    pub(super) fn with_suggestion(&self, error: Error, options: &Options) -> Error {
        if matches!(error, Error::UnknownPass { .. })
            && let Ok(compilation) = Compilation::of_nothing(self, options)
        {
            return compilation.with_suggestion(error);
        }
        error
    }
}
