//! Holds proofs against real execution.
//!
//! llc finishes both sides of a proved pair with optimisation, so that its later passes act on what each side claims.
//! The model only chooses states that keep the promises of *before*, and says which bits are defined. A state counts
//! if QEMU leaves those bits for *before* as the model does, and then it must leave the same for *after*.

mod finish;
mod plan;
mod script;
mod state;
mod world;

use std::collections::BTreeMap;
use std::time::Duration;

use passproof_mir::{Function, MemoryFlag};
use passproof_semantics::{Program, Target};

use crate::emulator::{Emulator, Runtime, Words};
use crate::image::Layout;
use crate::{Driver, Error, Tools};
use finish::Symbols;
use script::Script;

/// A relocation that the linker cannot make spoils one function, and not the program.
const RUNTIME: Runtime = Runtime {
    source: include_str!("runtime.ll"),
    linker: &["--noinhibit-exec", "--unresolved-symbols=ignore-all"],
    is_large: true,
};
/// For one QEMU process. The run that it ends in is tried again in a new one.
const LIMIT: Duration = Duration::from_secs(10);
/// After a crash, the requests that remain are written anew.
const RUNS_A_PROCESS: usize = 256;
const BEYOND_QEMU: &str = "QEMU cannot run the target or an opcode";

/// A function, and some that are said to refine it.
pub struct Proof {
    pub target: Target,
    pub before: Function,
    pub afters: Vec<Function>,
}

/// What became of one pair.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Execution {
    /// On this many states.
    Agrees(usize),
    /// Says in what.
    Differs(String),
    /// The reason is worded alike wherever it occurs, for counting.
    NotRun(&'static str),
}

/// Gives a result for each *after* of each proof. The proofs share processes of llc and QEMU.
pub fn execute(tools: &Tools, proofs: &[Proof]) -> Result<Vec<Vec<Execution>>, Error> {
    let not_run = |proof: &Proof, reason| vec![Execution::NotRun(reason); proof.afters.len()];
    let mut results: Vec<_> = proofs.iter().map(|it| not_run(it, BEYOND_QEMU)).collect();
    let mut drivers = BTreeMap::new();
    let mut groups: BTreeMap<&str, (&Driver, Vec<usize>)> = BTreeMap::new();
    for (index, proof) in proofs.iter().enumerate() {
        let Target { triple, cpu, attrs, .. } = &proof.target;
        let nearest = *drivers.entry([triple, cpu, attrs]).or_insert_with(|| Driver::nearest(&proof.target));
        if let Some(driver) = nearest.filter(|driver| can_run(driver, &proof.target, &proof.before)) {
            groups.entry(driver.name).or_insert((driver, Vec::new())).1.push(index);
        }
    }
    for (driver, members) in groups.into_values() {
        let layout = Layout::new(driver, &driver.target(), 0);
        let mut batch = Batch { driver, layout: &layout, sides: Vec::new() };
        let mut cases = Vec::new();
        for index in members {
            match batch.add(&proofs[index]) {
                Ok(case) => cases.push((index, case)),
                Err(reason) => results[index] = not_run(&proofs[index], reason),
            }
        }
        if cases.is_empty() {
            continue;
        }
        let program = batch.build(tools)?;
        let (indices, cases): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        for (index, result) in indices.into_iter().zip(program.judge(cases)?) {
            results[index] = result;
        }
    }
    Ok(results)
}

fn can_run(driver: &Driver, target: &Target, function: &Function) -> bool {
    let (own, table) = (driver.target(), target.table);
    function.instructions().filter_map(|it| table.row_of(it, target)).all(|row| row.exists_on(&own))
}

/// The functions that go into one program, each with the place at which llc starts on it.
struct Batch<'b> {
    driver: &'b Driver,
    layout: &'b Layout,
    sides: Vec<(Function, &'static str)>,
}

/// A proof, by the positions of its functions in the batch.
struct Case {
    before: usize,
    afters: Vec<Option<usize>>,
    scripts: Vec<Script>,
    /// A pass may move a load that is known not to fault to where *before* does not run it.
    may_speculate: bool,
}

impl<'b> Batch<'b> {
    fn add(&mut self, Proof { target, before, afters }: &Proof) -> Result<Case, &'static str> {
        let program = Program::decode(before, target).map_err(|_| "before cannot be decoded")?;
        let (driver, awaits_frame) = (self.driver, finish::awaits_frame(before, afters));
        finish::obstacle(driver, before).map_or(Ok(()), Err)?;
        let symbols = Symbols::of([before].into_iter().chain(afters))?;
        let scripts = state::scripts(driver, self.layout, &program, &symbols, awaits_frame)?;
        let mut add = |function: &Function| {
            let name = format!("f{}", self.sides.len());
            let lacks_frame = awaits_frame && !finish::gains_frame(before, function);
            self.sides.push(finish::prepared(driver, target, function, name, &symbols, lacks_frame));
            self.sides.len() - 1
        };
        let may_speculate =
            before.instructions().flat_map(|it| &it.memory).any(|it| it.is(MemoryFlag::Dereferenceable));
        let before = add(before);
        let afters = afters
            .iter()
            .map(|after| {
                (can_run(driver, target, after) && finish::obstacle(driver, after).is_none()).then(|| add(after))
            })
            .collect();
        Ok(Case { before, afters, scripts, may_speculate })
    }

    fn build(&'b self, tools: &'b Tools) -> Result<Built<'b>, Error> {
        let mut emulator = Emulator::new(self.driver, tools, self.layout)?;
        emulator.symbols.extend(Symbols::definitions());
        let mut stages: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        self.sides.iter().enumerate().for_each(|(index, (_, start))| stages.entry(start).or_default().push(index));
        let (mut objects, mut stubs) = (Vec::new(), vec![None; self.sides.len()]);
        let resume = Function { name: "resume".into(), ..Function::default() };
        let mut linked = vec![&resume];
        for (start, members) in stages {
            let functions: Vec<_> = members.iter().map(|&index| &self.sides[index].0).collect();
            let arguments = [&["-O2", start], self.driver.finishing.0].concat();
            for (index, refusal) in members.into_iter().zip(emulator.encode(&functions, &arguments, &mut objects)?) {
                if let Some(refusal) = refusal {
                    log::debug!("{refusal}\n{}", self.sides[index].0);
                    continue;
                }
                stubs[index] = Some(linked.len() as u32 - 1);
                linked.push(&self.sides[index].0);
            }
        }
        emulator.link(&RUNTIME, linked.into_iter(), &objects)?;
        Ok(Built { emulator, batch: self, stubs })
    }
}

struct Built<'b> {
    emulator: Emulator<'b>,
    batch: &'b Batch<'b>,
    /// For each function of the batch that llc took.
    stubs: Vec<Option<u32>>,
}

enum Run {
    AsExpected,
    Differs(String),
    /// With what QEMU said.
    Stopped(String),
}

impl Built<'_> {
    fn judge(&self, mut cases: Vec<Case>) -> Result<Vec<Vec<Execution>>, Error> {
        let befores = cases.iter().flat_map(|case| self.runs_of(case, Some(case.before)));
        let mut runs = self.run(&befores.collect::<Vec<_>>())?.into_iter();
        for case in cases.iter_mut().filter(|case| self.stubs[case.before].is_some()) {
            case.scripts.retain(|_| match runs.next() {
                Some(Run::Differs(why) | Run::Stopped(why)) => {
                    log::debug!("it does not run as the model says: {why}\n{}", self.batch.sides[case.before].0);
                    false
                }
                _ => true,
            });
        }
        let afters = cases.iter().flat_map(|case| case.afters.iter().flat_map(|&after| self.runs_of(case, after)));
        let mut runs = self.run(&afters.collect::<Vec<_>>())?.into_iter();
        let mut of_pair = |case: &Case, after: Option<usize>| {
            let own: Vec<_> = runs.by_ref().take(self.runs_of(case, after).count()).collect();
            match after {
                _ if self.stubs[case.before].is_none() => Execution::NotRun("llc cannot finish before"),
                _ if case.scripts.is_empty() => {
                    Execution::NotRun("llc's code for before does not run as the model says")
                }
                None => Execution::NotRun(BEYOND_QEMU),
                Some(after) if self.stubs[after].is_none() => Execution::NotRun("llc cannot finish after"),
                Some(_) => conclusion(case, own),
            }
        };
        Ok(cases.iter().map(|case| case.afters.iter().map(|&after| of_pair(case, after)).collect()).collect())
    }

    fn runs_of<'c>(&self, case: &'c Case, side: Option<usize>) -> impl Iterator<Item = (u32, &'c Script)> + use<'c> {
        let stub = self.stubs[case.before].and(side).and_then(|side| self.stubs[side]);
        stub.into_iter().flat_map(|stub| case.scripts.iter().map(move |script| (stub, script)))
    }

    /// QEMU's end is blamed on a run only if that was the first of its process.
    fn run(&self, runs: &[(u32, &Script)]) -> Result<Vec<Run>, Error> {
        let mut results = Vec::with_capacity(runs.len());
        let mut is_suspect = false;
        while results.len() < runs.len() {
            let rest = &runs[results.len()..];
            let some = &rest[..rest.len().min(if is_suspect { 1 } else { RUNS_A_PROCESS })];
            let finished =
                self.emulator.emulate(some.iter().flat_map(|(stub, script)| script.request(*stub)), LIMIT)?;
            let mut replies = self.emulator.replies(&finished.output).into_iter();
            let goal = results.len() + some.len();
            for (_, script) in some {
                let stops: Vec<Words> = replies.by_ref().take(script.stops()).collect();
                if stops.len() < script.stops() {
                    break;
                }
                results.push(script.difference(self.batch.layout, &stops).map_or(Run::AsExpected, Run::Differs));
            }
            if is_suspect && results.len() < goal {
                results.push(Run::Stopped(
                    finished.failure.unwrap_or_default().lines().next().unwrap_or_default().to_owned(),
                ));
            }
            is_suspect = results.len() < goal;
        }
        Ok(results)
    }
}

fn conclusion(case: &Case, runs: Vec<Run>) -> Execution {
    let mut execution = Execution::Agrees(runs.len());
    for run in runs {
        match run {
            Run::AsExpected => {}
            Run::Differs(what) => return Execution::Differs(what),
            // The second is how QEMU says of a Hexagon packet that it cannot decode it.
            Run::Stopped(why) if why.contains("SIGILL") || why.contains("CPU exception 0x15") => {
                execution = Execution::NotRun(BEYOND_QEMU)
            }
            Run::Stopped(why) if ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"].iter().any(|it| why.contains(it)) => {
                execution = Execution::NotRun("the run was interrupted")
            }
            Run::Stopped(why) if why.contains("SIGSEGV") && case.may_speculate => {
                execution = Execution::NotRun("after may read dereferenceable memory that the state lacks")
            }
            Run::Stopped(why) => return Execution::Differs(format!("only after stops QEMU: {why}")),
        }
    }
    execution
}
