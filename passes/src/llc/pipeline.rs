//! Finds where a pass stands in a pipeline, by stopping the compilation of an empty module at it.

use super::compilation::{Compilation, Source};
use super::{Error, Llc, Options};
use crate::catalog::OUTLINER;
use crate::lit::{Boundary, Stretch};
use crate::{REWRITER, assigns_out_of_sight};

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

/// One place of a pass in a pipeline. An allocator's reaches through the rewriter, which shows its result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub pass: String,
    /// Counts from 0, as in `-stop-before=PASS,N`.
    pub instance: usize,
    /// Its place among all passes of the pipeline.
    pub position: usize,
    /// The place of the first pass behind it. An unregistered pass has no place of its own, and that one for both.
    pub end: usize,
    pub(super) before: Stop,
    pub(super) after: Stop,
}

/// A place at which the compiler can be told to print MIR and end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stop {
    pub option: String,
    /// How many steps of the whole pipeline run.
    steps: usize,
    /// All that runs, with the passes that have no name. Where this is equal, so is the MIR.
    pub structure: String,
}

/// A named pass that may change the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pass: String,
    is_machine: bool,
}

fn steps_in(structure: &str) -> Vec<Step> {
    // Passes that keep a pass manager of their own print its short list too.
    let list = structure.lines().filter(|line| line.starts_with("Pass Arguments:")).max_by_key(|line| line.len());
    let words: Vec<&str> = list.unwrap_or_default().split_whitespace().collect();
    let step = |pair: &[&str]| -> Option<Step> {
        if !PRINTERS.contains(&pair[1]) {
            return None;
        }
        let pass = pair[0].strip_prefix('-')?;
        Some(Step { pass: pass.to_owned(), is_machine: pair[1] == PRINTERS[0] || pass == OUTLINER })
    };
    words.windows(2).filter_map(step).collect()
}

fn unregistered_between(earlier: &Occurrence, later: &Occurrence) -> Option<Occurrence> {
    let (before, after) = (earlier.after.clone(), later.before.clone());
    let runs = |stop: &Stop, title: &str| stop.structure.lines().filter(|line| line.trim() == title).count();
    let (pass, title) = UNREGISTERED.iter().find(|(_, title)| runs(&after, title) > runs(&before, title))?;
    let (instance, position) = (runs(&before, title), later.position);
    (earlier.end == position).then(|| Occurrence {
        pass: (*pass).into(),
        instance,
        position,
        end: position,
        before,
        after,
    })
}

impl Compilation {
    /// Each place of `pass` in the pipeline, in order. A pass between an allocator and the end of its rewriter has the
    /// allocator's.
    pub fn occurrences(&self, pass: &str) -> Result<Vec<Occurrence>, Error> {
        let mut found = match self.find(pass) {
            Err(Error::UnknownPass { .. }) if UNREGISTERED.iter().any(|(name, _)| *name == pass) => {
                self.all_occurrences()?.into_iter().filter(|occurrence| occurrence.pass == pass).collect()
            }
            found => found.map_err(|error| self.with_suggestion(error))?,
        };
        if found.is_empty() {
            return Err(Error::NotInPipeline { pass: pass.to_owned(), triple: self.triple().to_owned() });
        }
        let allocators = self.machine_passes().into_iter().filter(|name| assigns_out_of_sight(name));
        for allocator in allocators {
            if !found.iter().any(|occurrence| self.awaits_rewriter(occurrence.position)) {
                break;
            }
            for stretch in self.find(allocator)? {
                for inside in found.iter_mut().filter(|each| (stretch.position..stretch.end).contains(&each.position)) {
                    inside.clone_from(&stretch);
                }
            }
        }
        found.dedup();
        Ok(found)
    }

    /// Each place of each machine pass that the compiler can stop at or around, in order.
    pub fn all_occurrences(&self) -> Result<Vec<Occurrence>, Error> {
        let mut all: Vec<Occurrence> = Vec::new();
        for pass in self.machine_passes() {
            match self.find(pass) {
                // Some passes register their names only after the options have been read.
                Err(Error::UnknownPass { .. }) => {}
                found => all.extend(found?),
            }
        }
        all.sort_by_key(|occurrence| occurrence.position);
        all.dedup_by(|later, earlier| later.position < earlier.end);
        let between = all.windows(2).filter_map(|pair| unregistered_between(&pair[0], &pair[1]));
        let mut all: Vec<Occurrence> = between.chain(all.iter().cloned()).collect();
        all.sort_by_key(|occurrence| occurrence.position);
        Ok(all)
    }

    /// A place behind the last pass. Both its sides are the code that is emitted.
    pub fn emission(&self) -> Result<Occurrence, Error> {
        // A stop that is never reached still makes the compiler print MIR instead of assembly.
        let stop = self.stop("after", "finalize-isel", self.steps.len())?;
        let position = self.steps.len();
        Ok(Occurrence {
            pass: String::new(),
            instance: 0,
            position,
            end: position + 1,
            before: stop.clone(),
            after: stop,
        })
    }

    /// The name of the pass at each position.
    pub fn passes(&self) -> Vec<String> {
        self.steps.iter().map(|step| step.pass.clone()).collect()
    }

    /// How often `-print-after-all` prints a machine function ahead of the occurrence.
    pub(super) fn dumps_ahead_of(&self, occurrence: &Occurrence) -> usize {
        self.steps[..occurrence.position].iter().filter(|step| step.is_machine && step.pass != OUTLINER).count()
    }

    /// Whether the pass at `position` gets a function whose allocation is still in the `VirtRegMap`.
    fn awaits_rewriter(&self, position: usize) -> bool {
        let mut since_rewriter = self.steps[..position].iter().rev().take_while(|step| step.pass != REWRITER);
        since_rewriter.any(|step| assigns_out_of_sight(&step.pass))
    }

    /// The names of the pipeline's machine passes, each once, in order.
    pub fn machine_passes(&self) -> Vec<&str> {
        let mut passes: Vec<&str> = Vec::new();
        for step in &self.steps {
            if step.is_machine && !passes.contains(&step.pass.as_str()) {
                passes.push(&step.pass);
            }
        }
        passes
    }

    pub(super) fn read_steps(&self) -> Result<Vec<Step>, Error> {
        Ok(steps_in(&self.structure(None)?))
    }

    fn structure(&self, stop: Option<&str>) -> Result<String, Error> {
        let options: Vec<&str> = ["-debug-pass=Structure", "-print-after-all"].into_iter().chain(stop).collect();
        let run = self.compile(Source::Empty, &options, self.options.timeout)?;
        self.require_success(run).map(|run| run.errors)
    }

    fn stop(&self, side: &str, pass: &str, instance: usize) -> Result<Stop, Error> {
        let option = format!("-stop-{side}={pass},{instance}");
        let structure = self.structure(Some(&option))?;
        let steps = steps_in(&structure).iter().zip(&self.steps).take_while(|(a, b)| a == b).count();
        Ok(Stop { option, steps, structure })
    }

    /// The stops before `pass`, each with the pass's position. A pass that runs only because another requires it has none.
    fn stops_before(&self, pass: &str) -> Result<Vec<(Stop, usize)>, Error> {
        let is_pass = |step: &Step| step.is_machine && step.pass == pass;
        let mut stops: Vec<(Stop, usize)> = Vec::new();
        // One try even for a pass that is not listed tells an unknown name from an absent pass.
        for instance in 0..self.steps.iter().filter(|step| is_pass(step)).count().max(1) {
            let stop = self.stop("before", pass, instance)?;
            let Some(distance) = self.steps[stop.steps..].iter().position(is_pass) else { break };
            let position = stop.steps + distance;
            stops.push((stop, position));
        }
        Ok(stops)
    }

    fn find(&self, pass: &str) -> Result<Vec<Occurrence>, Error> {
        let mut found: Vec<Occurrence> = Vec::new();
        let rewriters = if assigns_out_of_sight(pass) { self.stops_before(REWRITER)? } else { Vec::new() };
        for (instance, (before, position)) in self.stops_before(pass)?.into_iter().enumerate() {
            let (last, after) = match rewriters.iter().position(|(_, rewriter)| *rewriter > position) {
                Some(number) => (rewriters[number].1, self.stop("after", REWRITER, number)?),
                None => (position, self.stop("after", pass, instance)?),
            };
            let after = self.exactly_after(last, after)?;
            found.push(Occurrence { pass: pass.to_owned(), instance, position, end: last + 1, before, after });
        }
        Ok(found)
    }

    /// `-stop-after` also runs the passes that a target inserts behind the named one: stop before the first of those.
    fn exactly_after(&self, position: usize, after: Stop) -> Result<Stop, Error> {
        for inserted in self.steps.iter().take(after.steps).skip(position + 1) {
            let stops = match self.stops_before(&inserted.pass) {
                Err(Error::UnknownPass { .. }) => continue,
                stops => stops?,
            };
            if let Some((stop, _)) = stops.into_iter().find(|(stop, _)| stop.steps == position + 1) {
                return Ok(stop);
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
        let position = |boundary: &Boundary| -> Result<usize, Error> {
            let stops = compilation.stops_before(&boundary.pass)?;
            let Some((_, position)) = stops.get(boundary.instance) else {
                return Err(Error::NotInPipeline {
                    pass: boundary.pass.clone(),
                    triple: compilation.triple().to_owned(),
                });
            };
            Ok(position + usize::from(boundary.is_after))
        };
        let steps = compilation.steps.get(position(&stretch.start)?..position(&stretch.stop)?).unwrap_or_default();
        let allocates = |step: &&Step| assigns_out_of_sight(&step.pass) || step.pass == "regallocfast";
        let refusal = if steps.is_empty() || steps.iter().any(|step| !step.is_machine) {
            "the stretch that it runs is not one of machine passes"
        } else if steps.iter().any(|step| allocates(&step)) && compilation.steps.iter().filter(allocates).count() > 1 {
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
