//! Compares our scheduling model with a real LLVM's, on functions of one instruction and perhaps one reader.

use std::collections::BTreeMap;
use std::fmt;

use passproof_mir::{Function, Module};
use passproof_semantics::scheduling::{Model, Port, dependences};
use passproof_semantics::{Op, Program, Trait};
use serde::Serialize;

use crate::llc::{self, Llc, Options, Outcome, Probe, Probed};

/// llc shows the latency to a use, as the length of a critical path. The probe shows everything.
#[derive(Clone)]
pub struct Observer {
    pub llc: Llc,
    pub probe: Option<Probe>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// A predicate's name, or `micro-ops`, `latency` and the like.
    pub subject: &'static str,
    pub ours: u32,
    /// `None` where LLVM has no answer.
    pub llvm: Option<u32>,
}

pub struct Disagreement {
    pub function: Function,
    /// Never empty.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Accord {
    Agreed,
    Disagreed,
    /// Only the probe could tell, as for a store.
    Unobserved,
    /// This LLVM does not read the function.
    Rejected,
}

/// Counts of instructions.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Agreement {
    pub verdicts: BTreeMap<Accord, u64>,
    /// For each predicate and rule, how often it gave each answer on an instruction on which LLVM agreed.
    /// `other-opcode` is a predicate's `false` for an opcode that it does not concern.
    pub answers: BTreeMap<&'static str, BTreeMap<String, u64>>,
}

impl Agreement {
    pub fn count(&self, accord: Accord) -> u64 {
        self.verdicts.get(&accord).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.verdicts.values().sum()
    }

    pub fn merge(&mut self, other: &Self) {
        other.verdicts.iter().for_each(|(&accord, &count)| self.add(accord, count));
        for (name, answers) in &other.answers {
            answers.iter().for_each(|(answer, &count)| self.add_answer(name, answer.clone(), count));
        }
    }

    fn add(&mut self, accord: Accord, count: u64) {
        *self.verdicts.entry(accord).or_default() += count;
    }

    fn add_answer(&mut self, name: &'static str, answer: String, count: u64) {
        *self.answers.entry(name).or_default().entry(answer).or_default() += count;
    }

    fn add_answers(&mut self, model: &Model, op: &Op) {
        for predicate in model.scheduling.predicates() {
            let elsewhere = || predicate.is_total.then(|| "other-opcode".to_owned());
            if let Some(answer) = predicate.answer(op).map(|holds| holds.to_string()).or_else(elsewhere) {
                self.add_answer(predicate.name, answer, 1);
            }
        }
        model.rules(op).into_iter().for_each(|(name, value)| self.add_answer(name, value.to_string(), 1));
    }
}

impl Observer {
    pub fn compare(
        &self,
        options: &Options,
        model: &Model,
        functions: Vec<Function>,
    ) -> Result<(Agreement, Vec<Disagreement>), llc::Error> {
        let module = Module { ir: None, functions };
        let outcomes = self.llc.run_pass(options, "none", &module)?;
        let loaded = module.functions.iter().zip(outcomes).filter(|(_, outcome)| matches!(outcome, Outcome::Ran(_)));
        let programs: Vec<Program> = loaded.filter_map(|(it, _)| Program::decode(it, model.target).ok()).collect();
        let (mut agreement, mut disagreements) = (Agreement::default(), Vec::new());
        let rejected = module.functions.len() - programs.len();
        (0..rejected).for_each(|_| agreement.add(Accord::Rejected, 1));
        for (program, differences) in programs.iter().zip(self.differences(options, model, &programs)?) {
            match differences {
                None => agreement.add(Accord::Unobserved, 1),
                Some(differences) if differences.is_empty() => {
                    agreement.add(Accord::Agreed, 1);
                    agreement.add_answers(model, &program.ops[0]);
                }
                Some(differences) => {
                    agreement.add(Accord::Disagreed, 1);
                    disagreements.push(Disagreement { function: program.function.clone(), differences });
                }
            }
        }
        Ok((agreement, disagreements))
    }

    /// `None` for a function of which nothing could be observed.
    fn differences(
        &self,
        options: &Options,
        model: &Model,
        programs: &[Program],
    ) -> Result<Vec<Option<Vec<Difference>>>, llc::Error> {
        let is_observed = |program: &&Program| self.probe.is_some() || is_one_region(program);
        let observed: Vec<&Program> = programs.iter().filter(is_observed).collect();
        let functions: Vec<&Function> = observed.iter().map(|program| program.function).collect();
        let each = observed.into_iter();
        let found: Vec<Vec<Difference>> = match &self.probe {
            _ if functions.is_empty() => Vec::new(),
            Some(probe) => {
                let answers = self.llc.probe(probe, options, &functions)?;
                each.zip(answers).map(|(program, theirs)| against_probe(model, program, &theirs)).collect()
            }
            None => {
                let compare =
                    |(program, theirs)| difference("critical-path", critical_path(model, program), Some(theirs));
                each.zip(self.llc.critical_paths(options, &functions)?).map(compare).map(Vec::from_iter).collect()
            }
        };
        let mut found = found.into_iter();
        Ok(programs.iter().map(|program| is_observed(&program).then(|| found.next()).flatten()).collect())
    }
}

fn difference(subject: &'static str, ours: u32, llvm: Option<u32>) -> Option<Difference> {
    (llvm != Some(ours)).then_some(Difference { subject, ours, llvm })
}

fn ports<'a>(program: &'a Program) -> impl Iterator<Item = (Port<'a>, Port<'a>)> {
    let port = |(site, position): (usize, usize)| (&program.ops[site], position);
    dependences(program).into_iter().map(move |each| (port(each.writer), port(each.reader)))
}

/// A write of the stack pointer ends a region, and the scheduler skips one with a single instruction.
fn is_one_region(program: &Program) -> bool {
    let moves_stack = program.ops.iter().flat_map(Op::defs).any(|(_, written)| program.abi.is_untracked(written));
    program.ops.len() == 2 && !moves_stack
}

/// The scheduler lets a load whose result nothing reads hold up the end of its region.
fn critical_path(model: &Model, program: &Program) -> u32 {
    let between = ports(program).map(|(writer, reader)| model.latency_between(writer, reader)).max().unwrap_or(0);
    let last = &program.ops[1];
    between + if last.is(Trait::Loads) { model.latency(last).saturating_sub(1) } else { 0 }
}

fn against_probe(model: &Model, program: &Program, theirs: &Probed) -> Vec<Difference> {
    let op = &program.ops[0];
    let predicates = model.scheduling.predicates().iter().filter_map(|predicate| {
        let ours = predicate.answer(op).or(predicate.is_total.then_some(false))?;
        difference(predicate.name, ours.into(), Some((*theirs.predicates.get(predicate.name)?).into()))
    });
    let mut found: Vec<Difference> = predicates.collect();
    found.extend(difference("micro-ops", model.micro_ops(op), Some(theirs.micro_ops)));
    found.extend(difference("latency", model.latency(op), Some(theirs.latency)));
    for (writer, reader) in ports(program) {
        let used = theirs.uses.iter().find(|used| (used.written, used.read) == (writer.1, reader.1));
        found.extend(difference("use-latency", model.latency_between(writer, reader), used.map(|used| used.latency)));
        if let Some(ours) = model.selection_latency(writer, reader) {
            found.extend(difference("selection-latency", ours, used.and_then(|used| used.selection_latency)));
        }
    }
    found
}

impl fmt::Display for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.probe {
            Some(probe) => write!(f, "the probe {} (LLVM {})", probe.path().display(), probe.version()),
            None => write!(f, "the critical paths of {} (LLVM {})", self.llc.path().display(), self.llc.version()),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let llvm = self.llvm.map_or_else(|| "no answer".to_owned(), |value| value.to_string());
        write!(f, "{} is {} in the model, and {llvm} in LLVM", self.subject, self.ours)
    }
}

impl fmt::Display for Accord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
