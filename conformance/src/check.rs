//! Drafts cases, runs them both ways, and compares.

use std::hash::BuildHasher;

use passproof_generate::Choices;
use passproof_mir::{Function, Instruction};
use passproof_semantics::{Mode, Program, Row, Target, scope, violations};
use passproof_smt::Valuation;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rustc_hash::FxBuildHasher;

use crate::draft::{Draft, Extreme};
use crate::emulator::{Emulator, Job, Words};
use crate::image::Layout;
use crate::model::{Model, Unusable, Write, linked};
use crate::states::{Runs, Sampler};
use crate::{Driver, Error, Tools};

/// Room for the longest register list on either side of the middle.
const WINDOW_BYTES: u32 = 384;
/// How many cases go into one program.
const BATCH: usize = 2_000;
const ATTEMPTS: usize = 600;
/// An end of a range may be illegal, or lead nowhere, so later attempts do not insist on it.
const EXTREME_ATTEMPTS: usize = 20;

/// How much is run of each opcode, or of packets.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub seed: u64,
    /// Choices of operands. The first two take the lowest and the highest immediates.
    pub cases: usize,
    /// For each case; at most 1,000.
    pub states: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The states in which the model and QEMU agree.
    pub agreed: usize,
    /// A line or two for each case that disagrees, or that could not be run.
    pub problems: Vec<String>,
}

struct Case {
    /// Which tally it counts for.
    subject: usize,
    function: Function,
    runs: Runs,
}

impl Driver {
    /// A tally for each row. A row need not be in the target's table, but LLVM must know its opcode.
    pub fn check(&self, tools: &Tools, rows: &[&'static Row], effort: Effort) -> Result<Vec<Tally>, Error> {
        Checker::new(self, &self.target(), effort).check(tools, &rows.iter().copied().map(Some).collect::<Vec<_>>())
    }

    /// Checks random legal packets. The tally is empty unless the driver [has packets](Self::has_packets).
    pub fn check_packets(&self, tools: &Tools, effort: Effort) -> Result<Tally, Error> {
        let subjects = Vec::from_iter(self.has_packets().then_some(None));
        Ok(Checker::new(self, &self.target(), effort).check(tools, &subjects)?.pop().unwrap_or_default())
    }
}

struct Checker<'a> {
    driver: &'a Driver,
    target: &'a Target,
    layout: Layout,
    masks: Vec<u32>,
    effort: Effort,
}

impl<'a> Checker<'a> {
    fn new(driver: &'a Driver, target: &'a Target, effort: Effort) -> Self {
        let layout = Layout::new(driver, target, WINDOW_BYTES);
        Self { driver, target, masks: layout.random_bits(driver), layout, effort }
    }

    /// A subject is a row, or `None` for packets.
    fn check(&self, tools: &Tools, subjects: &[Option<&'static Row>]) -> Result<Vec<Tally>, Error> {
        let emulator = Emulator::new(self.driver, tools, &self.layout)?;
        let mut draft = Draft::new(self.driver, self.target, &self.layout);
        let mut tallies = vec![Tally::default(); subjects.len()];
        // Round by round, so that an opcode with a problem is dropped after its first case.
        let mut wanted =
            (0..self.effort.cases).flat_map(|round| (0..subjects.len()).map(move |it| (round, it))).peekable();
        while wanted.peek().is_some() {
            let mut cases = Vec::new();
            let batch = if tallies.iter().all(|tally| tally.agreed == 0) && subjects.len() > 1 {
                subjects.len()
            } else {
                BATCH
            };
            for (round, subject) in wanted.by_ref().take(batch) {
                if tallies[subject].problems.is_empty() || subjects[subject].is_none() {
                    match self.case(&mut draft, subjects[subject], round, cases.len()) {
                        Ok((function, runs)) => cases.push(Case { subject, function, runs }),
                        Err(reason) => tallies[subject].problems.push(format!("no case can be run: {reason}")),
                    }
                }
            }
            let jobs: Vec<Job> =
                cases.iter().map(|it| Job { function: &it.function, starts: &it.runs.starts }).collect();
            let answers = if jobs.is_empty() { Vec::new() } else { emulator.run(&jobs)? };
            for (case, answer) in cases.iter().zip(answers) {
                match answer.and_then(|changes| self.compare(case, &changes)) {
                    Ok(states) => tallies[case.subject].agreed += states,
                    Err(problem) => {
                        tallies[case.subject].problems.push(format!("{}\n    {problem}", text(&case.function)))
                    }
                }
            }
        }
        Ok(tallies)
    }

    /// Each case has a seed of its own, so that a new row leaves the cases of the others as they are.
    fn case(
        &self,
        draft: &mut Draft,
        row: Option<&'static Row>,
        round: usize,
        index: usize,
    ) -> Result<(Function, Runs), String> {
        let stream = FxBuildHasher.hash_one((row.map(|row| row.opcode.as_str()), round));
        draft.choices = Choices::seeded(self.effort.seed, stream);
        let mut rng = SmallRng::seed_from_u64(self.effort.seed ^ stream);
        let mut reason = "the driver has no operand for one of its fields".to_owned();
        for attempt in 0..ATTEMPTS {
            let extreme = [Extreme::Lowest, Extreme::Highest].get(round).copied();
            draft.extreme = if attempt < EXTREME_ATTEMPTS { extreme } else { None };
            draft.forget_registers();
            let instructions: Option<Vec<Instruction>> = match row {
                Some(row) => draft.around(row),
                None => self.driver.packet.and_then(|packet| packet(draft)),
            };
            let Some(instructions) = instructions else { continue };
            let function = draft.function(format!("case{index}"), instructions);
            // The prover works on simplified terms, and the interpreter on raw ones.
            let mode = if round.is_multiple_of(2) { Mode::Raw } else { Mode::Simplified };
            match scope(mode, || self.runs(&function, row, &mut rng)) {
                Ok(runs) => return Ok((function, runs)),
                Err(Unusable::Uninterpreted) => {
                    return Err(format!("{}: its result is uninterpreted", text(&function)));
                }
                Err(Unusable::Unlucky(why)) => reason = format!("{}: {why}", text(&function)),
            }
        }
        Err(reason)
    }

    fn runs(&self, function: &Function, row: Option<&'static Row>, rng: &mut SmallRng) -> Result<Runs, Unusable> {
        let mut program = Program::decode(function, self.target).map_err(|error| error.to_string())?;
        let under_test = program.blocks[0].sites.clone();
        if let Some(row) = row {
            let instances = program.ops[under_test.clone()].iter_mut().filter(|op| op.instruction.opcode == row.opcode);
            instances.for_each(|op| op.row = Some(row));
        }
        if let Some(broken) = violations(&program).iter().find(|broken| under_test.contains(&broken.site)) {
            return Err(format!("it breaks the rule {}", broken.rule).into());
        }
        let model = Model::lift(&program, self.driver, &self.layout)?;
        let mut state = Valuation::default();
        state.variables.extend(linked(self.driver, &self.layout));
        Sampler::new(&model, &self.masks, state, rng).runs(self.effort.states)
    }

    /// Returns the number of states, or describes the first in which the two differ.
    fn compare(&self, case: &Case, changes: &[Words]) -> Result<usize, String> {
        let mut start = vec![0; self.layout.words()];
        for ((set, writes), changed) in case.runs.starts.iter().zip(&case.runs.predictions).zip(changes) {
            set.iter().for_each(|&(word, value)| start[word] = value);
            if let Some(difference) = difference(&self.layout, &start, writes, changed) {
                return Err(format!("{difference}, from {}", self.operands(&case.function, &start)));
            }
        }
        Ok(changes.len())
    }

    /// The start values of the registers that the case names.
    fn operands(&self, function: &Function, start: &[u32]) -> String {
        let Ok(program) = Program::decode(function, self.target) else { return String::new() };
        let named = || program.ops.iter().flat_map(|op| op.uses()).flat_map(|(_, storage)| storage.places());
        let cells = self.layout.cells.iter().filter(|cell| named().any(|place| place.slot == cell.place.slot));
        cells.map(|cell| format!("{} = {:#x}", cell.place, cell.read(start))).collect::<Vec<_>>().join(", ")
    }
}

/// A word that does not end as `writes` leave it, given that QEMU `changed` these.
fn difference(layout: &Layout, start: &[u32], writes: &[Write], changed: &Words) -> Option<String> {
    let written = writes.iter().map(|write| write.part.word);
    let mut words: Vec<usize> = written.chain(changed.iter().map(|&(word, _)| word)).collect();
    words.sort_unstable();
    words.dedup();
    words.into_iter().find_map(|word| {
        let apply = |(bits, undefined): (u32, u32), write: &Write| {
            (bits & !write.part.mask | write.bits, undefined & !write.part.mask | write.undefined)
        };
        let (expected, undefined) = writes.iter().filter(|write| write.part.word == word).fold((start[word], 0), apply);
        let actual = changed.iter().find(|(index, _)| *index == word).map_or(start[word], |&(_, value)| value);
        ((expected ^ actual) & !undefined != 0)
            .then(|| format!("{}: {expected:#x} in the model, {actual:#x} in QEMU", layout.describe(word)))
    })
}

fn text(function: &Function) -> String {
    function.blocks[0].instructions.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}
