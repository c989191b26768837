//! Tells a failure that is probably a bug already met, by the operations that were left of that one.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use passproof_generate::Choices;
use passproof_ir::{Function, Instruction, Shape, Type};

use super::reduction::Failure;
use crate::parallel::lock;

/// The share of a campaign's time that may go to reducing probable repeats.
const SHARE_FOR_REPEATS: f64 = 0.15;
/// A cause that has come so often is avoided.
const OFTEN: u32 = 3;

/// An operation, and the kind of type that it has.
pub(super) type Feature = (&'static str, &'static str);

fn feature(instruction: &Instruction) -> Feature {
    let types = || instruction.result.iter().chain(&instruction.operands).map(|value| value.r#type);
    let is_odd = |r#type: Type| !r#type.bits().is_power_of_two() || [2, 4].contains(&r#type.bits());
    let is_vector = types().any(|r#type| r#type.lanes.is_some());
    let kind = match (is_vector, types().any(is_odd)) {
        (true, true) => "vectors of odd elements",
        (true, _) if types().any(|r#type| r#type.lanes == Some(1)) => "vectors of one lane",
        (true, _) if types().any(|r#type| !r#type.count().is_power_of_two()) => "vectors of odd lengths",
        (true, _) => "vectors",
        (false, true) => "integers of odd widths",
        (false, false) => "scalars",
    };
    (instruction.operation.name, kind)
}

fn features(function: &Function) -> BTreeSet<Feature> {
    function.instructions().map(feature).collect()
}

/// Those that tell most: casts only if nothing is computed, and accesses only if nothing is cast either.
pub(super) fn telling_features(function: &Function) -> BTreeSet<Feature> {
    let rank = |instruction: &Instruction| match instruction.operation.shape {
        Shape::Return | Shape::Branch | Shape::Offset => 0,
        Shape::Load | Shape::Store => 1,
        Shape::Narrow | Shape::Widen => 2,
        _ => 3,
    };
    let highest = function.instructions().map(rank).max();
    function.instructions().filter(|&instruction| Some(rank(instruction)) == highest).map(feature).collect()
}

struct Met {
    features: BTreeSet<Feature>,
    crash: Option<String>,
    id: String,
    count: u32,
}

#[derive(Default)]
struct State {
    met: Vec<Met>,
    reducing: Duration,
}

pub(super) struct Causes {
    steers: bool,
    jobs: usize,
    started: Instant,
    state: Mutex<State>,
}

impl Causes {
    pub fn new(steers: bool, jobs: usize) -> Self {
        Self { steers, jobs, started: Instant::now(), state: Mutex::default() }
    }

    /// The id of a failure that this one is taken to repeat. `None` if it is to be reduced.
    pub fn likely_id(&self, failure: &Failure) -> Option<String> {
        let (own, crash) = (features(&failure.trial.function), failure.crash());
        let mut state = lock(&self.state);
        let has_time = state.reducing < self.started.elapsed().mul_f64(SHARE_FOR_REPEATS * self.jobs as f64);
        if let Some(met) = state.met.iter_mut().find(|it| it.crash == crash && it.features.is_subset(&own)) {
            met.count += 1;
            return (crash.is_some() || (self.steers && !has_time)).then(|| met.id.clone());
        }
        // The text of a crash is all of its id. Its reduction only tells what to avoid, which a hang is worth at any time.
        let is_worth_avoiding = self.steers && (has_time || failure.is_hang());
        state.met.iter().find(|it| crash.is_some() && it.crash == crash && !is_worth_avoiding).map(|met| met.id.clone())
    }

    pub fn learn(&self, failure: &Failure, id: String, time: Duration) {
        let mut state = lock(&self.state);
        state.reducing += time;
        state.met.push(Met {
            features: telling_features(&failure.trial.function),
            crash: failure.crash(),
            id,
            count: if failure.is_hang() { OFTEN } else { 1 },
        });
    }

    /// Each crash costs more compilations than a hundred functions, so most functions that look like one are left out.
    pub fn avoids(&self, function: &Function, choices: &mut Choices) -> bool {
        if !self.steers {
            return false;
        }
        let own = features(function);
        let is_like = |met: &Met| met.crash.is_some() && met.count >= OFTEN && met.features.is_subset(&own);
        lock(&self.state).met.iter().any(is_like) && !choices.chance(5)
    }
}
