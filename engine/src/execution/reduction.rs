//! Makes a function that fails as simple as it can be.

use std::time::Duration;

use anyhow::Result;
use passproof_conformance::trial::{Bench, Observation, Trial};
use passproof_generate::{Choices, runnable};
use passproof_verify::Verdict;

use crate::cause::generalised;

const ROUNDS: usize = 60;
/// The simpler functions that share a compilation.
const CANDIDATES: usize = 24;
/// Each that crashes costs a compilation of its own.
const CANDIDATES_FOR_A_CRASH: usize = 4;
const CALLS_A_CANDIDATE: usize = 96;
/// For each step in the reduction of a hang. The last is checked again with the full time.
const HANG_LIMIT: Duration = Duration::from_millis(200);

pub(super) struct Failure {
    pub trial: Trial,
    pub observation: Observation,
}

impl Failure {
    pub fn verdict(&self) -> Verdict {
        if self.crash().is_some() { Verdict::Crash } else { Verdict::Miscompile }
    }

    /// What stays the same between two crashes of llc with one cause.
    pub fn crash(&self) -> Option<String> {
        let Observation::NotCompiled(failure) = &self.observation else { return None };
        // The rest of a message is the instruction.
        let cause = match failure.cause.split_once(": ") {
            Some((message, _)) if !message.ends_with("signal") => generalised(message),
            _ => failure.cause.clone(),
        };
        failure.crash.as_ref().map(|_| cause)
    }

    pub fn is_hang(&self) -> bool {
        matches!(&self.observation, Observation::NotCompiled(failure) if failure.is_hang)
    }

    fn is_like(&self, other: &Self) -> bool {
        match (&self.observation, &other.observation) {
            (Observation::Wrong { difference, .. }, Observation::Wrong { difference: other, .. }) => {
                difference.is_some() == other.is_some()
            }
            _ => self.crash().is_some() && self.crash() == other.crash(),
        }
    }

    pub fn reduced(self, bench: &Bench) -> Result<Self> {
        let mut hasty = bench.clone();
        hasty.options.timeout = if self.is_hang() { HANG_LIMIT } else { bench.options.timeout };
        let mut best: Option<Self> = None;
        for _ in 0..ROUNDS {
            match best.as_ref().unwrap_or(&self).simpler(&hasty)? {
                Some(simpler) => best = Some(simpler),
                None => break,
            }
        }
        let Some(Self { trial, observation }) = best else { return Ok(self) };
        let observation =
            if self.is_hang() { bench.observe(std::slice::from_ref(&trial))?.remove(0) } else { observation };
        Ok(Some(Self { trial, observation }).filter(|best| best.is_like(&self)).unwrap_or(self))
    }

    fn simpler(&self, bench: &Bench) -> Result<Option<Self>> {
        let (known, together) = match self.observation {
            Observation::Wrong { call, .. } => (&self.trial.calls[call].expected.registers[..], CANDIDATES),
            _ if self.is_hang() => (&[][..], 1),
            _ => (&[][..], CANDIDATES_FOR_A_CRASH),
        };
        for candidates in runnable::smaller(&self.trial.function).chunks(together) {
            let trial = |function| bench.trial(function, CALLS_A_CANDIDATE, known, &mut Choices::seeded(0, 0));
            let trials: Vec<Trial> = candidates.iter().cloned().map(trial).filter(|it| !it.calls.is_empty()).collect();
            let observations = bench.observe(&trials)?;
            let mut failures =
                trials.into_iter().zip(observations).map(|(trial, observation)| Self { trial, observation });
            if let Some(failure) = failures.find(|failure| failure.is_like(self)) {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }
}
