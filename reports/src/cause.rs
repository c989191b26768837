//! Grouping: what failures with one cause have in common, and the id that is made of it.
//!
//! A cause holds no register, offset, CPU or seed, so its id is the same wherever it is found.

use std::collections::BTreeSet;
use std::fmt;

use passproof_mir::Function;
use passproof_semantics::{Op, Program, Target, Trait};
use passproof_verify::{BrokenRule, Counterexample, DifferenceKind, Mention, Verdict};
use sha2::{Digest, Sha256};

use crate::judge::VERIFIER_RULE;
use crate::{Checked, crash};

const ID_DIGITS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pass: String,
    architecture: &'static str,
    verdict: Verdict,
    account: String,
}

impl Cause {
    /// What can be told before reduction. The reducer keeps this the same, so that it stays with one bug.
    pub fn rough(failure: &Checked) -> Self {
        let outcome = &failure.outcome;
        let account = match (&outcome.counterexample, outcome.broken_rules.first()) {
            (Some(example), _) => format!("{} at {}", kind(example), suspect(failure, example)),
            (None, Some(broken)) => rule(failure, broken),
            (None, None) => crash::signature(outcome.reason.as_deref().unwrap_or_default(), &failure.setting.pass),
        };
        let architecture = failure.setting.target.as_ref().map_or("", |target| target.architecture.name());
        Self { pass: failure.setting.pass.clone(), architecture, verdict: outcome.verdict, account }
    }

    /// Of a function in which every instruction is needed.
    pub fn of_reduced(failure: &Checked) -> Self {
        Self::rough(failure)
    }

    pub fn id(&self) -> String {
        let digest =
            Sha256::digest(format!("{}\n{}\n{}\n{}", self.pass, self.architecture, self.verdict, self.account));
        let name = if self.pass.is_empty() { self.architecture } else { &self.pass };
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        format!("{name}-{}", &format!("{digest:x}")[..ID_DIGITS])
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.account)
    }
}

/// The opcodes that a failure's verdict mentions: finer than any cause, and known before reduction.
pub fn symptom(failure: &Checked) -> BTreeSet<String> {
    let example = failure.outcome.counterexample.iter();
    let mentions =
        example.flat_map(|example| [culprit(example), example.before.writer.as_ref(), example.after.writer.as_ref()]);
    let broken = failure.outcome.broken_rules.iter().map(|broken| broken.instruction.as_ref());
    mentions.chain(broken).flatten().map(|mention| mention.opcode.clone()).collect()
}

/// One bug shows as a register, as memory or as a stray access, depending on what is around it.
fn kind(example: &Counterexample) -> &'static str {
    match example.kind {
        DifferenceKind::Register | DifferenceKind::Memory | DifferenceKind::Footprint => "wrong value",
        DifferenceKind::Control => "wrong control flow",
        DifferenceKind::Effect => "wrong side effect",
        DifferenceKind::Alignment => "unpromised alignment",
    }
}

fn culprit(example: &Counterexample) -> Option<&Mention> {
    example.origin.as_ref().map(|origin| &origin.instruction).or(example.after.writer.as_ref())
}

fn suspect(failure: &Checked, example: &Counterexample) -> String {
    let in_after = culprit(example).zip(failure.after.as_ref());
    let place = in_after.or(example.before.writer.as_ref().map(|writer| (writer, &failure.before)));
    let family =
        place.and_then(|(mention, function)| family_at(function, mention, failure.setting.target.as_ref().ok()?));
    family.unwrap_or_else(|| "no instruction".to_owned())
}

fn rule(failure: &Checked, broken: &BrokenRule) -> String {
    if broken.rule == VERIFIER_RULE {
        return format!(
            "{}: {}",
            broken.rule,
            crash::generalised(broken.detail.split(": `").next().unwrap_or_default())
        );
    }
    let place = broken.instruction.as_ref().zip(failure.after.as_ref());
    match place.and_then(|(mention, after)| family_at(after, mention, failure.setting.target.as_ref().ok()?)) {
        Some(family) => format!("{} at {family}", broken.rule),
        None => broken.rule.clone(),
    }
}

fn family_at(function: &Function, mention: &Mention, target: &Target) -> Option<String> {
    let program = Program::decode(function, target).ok()?;
    let op = program.ops.get(mention.site)?;
    Some(target.architecture.finding_family(&program, mention.site).map_or_else(|| family(op), str::to_owned))
}

fn role(op: &Op) -> Option<&'static str> {
    match (op.is(Trait::Loads), op.is(Trait::Stores)) {
        _ if op.is(Trait::Call) || op.is(Trait::Return) || op.is(Trait::Branch) => None,
        (true, true) => Some("load and store"),
        (true, false) => Some("load"),
        (false, true) => Some("store"),
        (false, false) => None,
    }
}

/// What opcodes that differ only in width or addressing share.
fn family(op: &Op) -> String {
    role(op).map_or_else(|| op.opcode().replace(|c: char| c.is_ascii_digit(), ""), str::to_owned)
}
