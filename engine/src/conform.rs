//! Runs the opcodes of a fork's model on its emulator.

use anyhow::{Context, Result, ensure};
use passproof_conformance::{Driver, Effort, Tools};
use passproof_passes::llc::{Llc, Options};
use serde::Serialize;

use crate::options::ConformOptions;

const EFFORT: Effort = Effort { seed: 1, cases: 16, states: 64 };

#[derive(Serialize)]
pub struct Agreement {
    pub opcode: &'static str,
    pub states: usize,
    /// The first state in which the emulator does something else, or why the opcode could not be run.
    pub problem: Option<String>,
}

pub fn run(arguments: &ConformOptions) -> Result<Vec<Agreement>> {
    let options = arguments.target.applied_to(Options::default());
    ensure!(options.triple.is_some(), "name the target with --triple");
    let target = options.target()?;
    let rows: Vec<_> = target.table.added_rows().collect();
    ensure!(!rows.is_empty(), "there is no opcode to run: give a model that has some, with --model");
    let llc = arguments.llc.as_deref().map_or_else(Llc::newest, Llc::open)?;
    llc.validate(&options, "none")?;
    let emulator =
        shlex::split(&arguments.emulator).filter(|words| !words.is_empty()).context("--emulator is no command")?;
    let driver = Driver::of_fork(&options, emulator).context("code for this target cannot be run")?;
    let tallies = driver.check(&Tools::beside(&llc), &rows, EFFORT)?;
    let agreement = |(row, tally): (&&passproof_semantics::Row, passproof_conformance::Tally)| Agreement {
        opcode: row.opcode.as_str(),
        states: tally.agreed,
        problem: tally.problems.into_iter().next(),
    };
    Ok(rows.iter().zip(tallies).map(agreement).collect())
}
