//! Grouping: what failures with one cause have in common, and the id that is made of it.
//!
//! A cause holds no register, offset, CPU or seed, so its id is the same wherever it is found.

mod crash;
mod family;
mod rewrite;
mod trigger;

use std::collections::BTreeSet;
use std::fmt;

use passproof_mir::{Flag, Function, RegisterFlag};
use passproof_passes::{Pass, current_name, is_selection};
use passproof_reports::{VERIFIER_RULE, WHOLE_PIPELINE, digits};
use passproof_semantics::Program;
use passproof_verify::{BrokenRule, Counterexample, DifferenceKind, Mention, Verdict};

use crate::judge::Checked;
pub(crate) use crash::generalised;
use family::Families;
pub use trigger::Sighting;

const FROM_FLAG: &str = "poison from a flag";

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
            (Some(_), _) if !flagged_opcodes(failure).is_empty() => FROM_FLAG.to_owned(),
            (Some(example), _) => match selected(failure) {
                Some(opcodes) => format!("{} from selecting {opcodes}", kind(example)),
                None => format!("{} at {}", kind(example), suspect(failure, example)),
            },
            (None, Some(broken)) => rule(failure, broken),
            (None, None) => crash::signature(outcome.reason.as_deref().unwrap_or_default(), &failure.setting.pass),
        };
        let architecture = failure.setting.target.as_ref().map_or("", |target| target.architecture.name());
        Self { pass: current_name(&failure.setting.pass).to_owned(), architecture, verdict: outcome.verdict, account }
    }

    /// Of a failure that shows only when the whole pipeline's output is run.
    pub fn of_run(architecture: &'static str, verdict: Verdict, account: String) -> Self {
        Self { pass: WHOLE_PIPELINE.to_owned(), architecture, verdict, account }
    }

    pub fn of(failure: &Checked, is_reduced: bool) -> Self {
        if is_reduced { Self::of_reduced(failure) } else { Self::rough(failure) }
    }

    /// Of a function in which every instruction is needed.
    pub fn of_reduced(failure: &Checked) -> Self {
        // A register that an operand cannot name is one mistake, whether or not a value shows it.
        let broken = failure.outcome.broken_rules.first().filter(|broken| broken.rule == "register-class");
        match broken {
            Some(broken) => Self { verdict: Verdict::Illegal, account: rule(failure, broken), ..Self::rough(failure) },
            None => Self::of_rewrite(failure),
        }
    }

    fn of_rewrite(failure: &Checked) -> Self {
        let account = || {
            let example = failure.outcome.counterexample.as_ref()?;
            let flagged = Vec::from_iter(flagged_opcodes(failure));
            if !flagged.is_empty() {
                return Some(format!("{FROM_FLAG} of {}", flagged.join(" + ")));
            }
            let (before, after) = (decoded(failure, &failure.before)?, decoded(failure, failure.after.as_ref()?)?);
            let forms_packets = Pass::named(&failure.setting.pass).is_none_or(|pass| pass.forms_packets);
            // The value that a wrong offset spoils may first show anywhere.
            if forms_packets
                && !failure.setting.pass.is_empty()
                && let Some(site) = rewrite::changed_offset(&before, &after)
            {
                let reads_its_packet = after.ops[site].uses().any(|(used, _)| used.is(RegisterFlag::Internal));
                let family =
                    if reads_its_packet { after.target.architecture.finding_family(&after, site) } else { None };
                let family = family.unwrap_or("an offset that was changed for a packet that was not formed");
                return Some(format!("{} at {family}", kind(example)));
            }
            let named_by_target = if forms_packets {
                example.culprit().and_then(|mention| after.target.architecture.finding_family(&after, mention.site))
            } else {
                None
            };
            let rewrite = || rewrite::describe(&before, &after, Families::for_pass(&failure.setting.pass));
            named_by_target.is_none().then(|| format!("{} from {}", kind(example), rewrite()))
        };
        let rough = Self::rough(failure);
        Self { account: account().unwrap_or(rough.account), ..rough }
    }

    /// The causes that a reduced failure would have without what may only make it show: all but one of the flags, which the
    /// reducer cannot clear if they decide the size of a register; all but one of the accesses that were crossed; or the
    /// instructions that carry a wrong value on from its packet.
    fn simpler(&self, failure: &Checked) -> Vec<Self> {
        let mut accounts = Vec::new();
        for joint in [", with ", " across "] {
            if let Some((rewrite, parts)) = self.account.split_once(joint) {
                accounts.extend(parts.split(" + ").map(|part| format!("{rewrite}{joint}{part}")));
            }
        }
        let after = failure.after.as_ref().and_then(|after| decoded(failure, after));
        if let (Some(after), Some(example)) = (after, &failure.outcome.counterexample)
            && Pass::named(&self.pass).is_some_and(|pass| pass.forms_packets)
        {
            let families =
                (0..after.ops.len()).filter_map(|site| after.target.architecture.finding_family(&after, site));
            accounts.extend(families.map(|family| format!("{} at {family}", kind(example))));
        }
        accounts.into_iter().map(|account| Self { account, ..self.clone() }).collect()
    }

    pub fn id(&self) -> String {
        let name = if self.pass.is_empty() { self.architecture } else { &self.pass };
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        format!(
            "{name}-{}",
            digits(format!("{}\n{}\n{}\n{}", self.pass, self.architecture, self.verdict, self.account))
        )
    }
}

/// All that a list of known findings can tell a failure by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub id: String,
    /// Another that it has had: that of its wrong value, where a broken rule has given it `id`.
    pub other_id: Option<String>,
    /// Those of the causes that are a part of its own.
    pub simpler_ids: Vec<String>,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    Reduced(Sighting),
    /// The name of a function that could not be reduced.
    Function(String),
    /// It shows only when it is run. These are llc's arguments, which choose the selector and the `-O` level.
    Run(Vec<String>),
    /// The text of a crash, which is in the id, says all.
    Crash,
}

impl Identity {
    pub fn of(failure: &Checked, cause: &Cause, is_reduced: bool) -> Self {
        let sighting = || {
            let (before, after) = (decoded(failure, &failure.before)?, decoded(failure, failure.after.as_ref()?)?);
            Some(Sighting::of(&before, &after, Families::for_pass(&cause.pass)))
        };
        let evidence = match is_reduced.then(sighting).flatten() {
            Some(sighting) => Evidence::Reduced(sighting),
            None if cause.verdict == Verdict::Crash => Evidence::Crash,
            None => Evidence::Function(failure.before.name.clone()),
        };
        let simpler = if is_reduced { cause.simpler(failure) } else { Vec::new() };
        let other_id = is_reduced.then(|| Cause::of_rewrite(failure).id()).filter(|other| *other != cause.id());
        Self { id: cause.id(), other_id, simpler_ids: simpler.iter().map(Cause::id).collect(), evidence }
    }

    /// Its id when a known bug has the same cause, and it is not that bug.
    pub fn id_apart(&self) -> String {
        format!("{}-{}", self.id.rsplit_once('-').map_or("", |(pass, _)| pass), digits(&self.id))
    }

    /// Every id that it may have been filed under, its own first.
    pub fn ids(&self) -> Vec<String> {
        [self.id.clone(), self.id_apart()].into_iter().chain(self.other_id.clone()).collect()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.account)
    }
}

/// The opcodes that a failure's verdict mentions: finer than any cause, and known before reduction.
pub fn symptom(failure: &Checked) -> BTreeSet<String> {
    if !flagged_opcodes(failure).is_empty() {
        return BTreeSet::new();
    }
    let example = failure.outcome.counterexample.iter();
    let mentions =
        example.flat_map(|example| [example.culprit(), example.before.writer.as_ref(), example.after.writer.as_ref()]);
    let broken = failure.outcome.broken_rules.iter().map(|broken| broken.instruction.as_ref());
    mentions.chain(broken).flatten().map(|mention| mention.opcode.clone()).collect()
}

/// Where generic code has become poison, the opcodes of *after* with a flag that can make it so. What reads the
/// poison says nothing of the mistake.
fn flagged_opcodes(failure: &Checked) -> BTreeSet<&'static str> {
    const FLAGS: [Flag; 5] = [Flag::NoSignedWrap, Flag::NoUnsignedWrap, Flag::Exact, Flag::Disjoint, Flag::NonNegative];
    let is_poison = failure.outcome.counterexample.as_ref().is_some_and(|example| example.after.value == "poison");
    let code = failure.after.iter().filter(|after| is_poison && after.has_types()).flat_map(Function::instructions);
    code.filter(|it| FLAGS.iter().any(|&flag| it.flags.has(flag))).map(|it| it.opcode.as_str()).collect()
}

/// What a selector was given, if that is little. Its own instructions say nothing of the mistake.
fn selected(failure: &Checked) -> Option<String> {
    const MOST: usize = 3;
    const CARRIERS: [&str; 7] =
        ["G_CONSTANT", "G_TRUNC", "G_ANYEXT", "G_ZEXT", "G_SEXT", "G_ASSERT_", "G_BUILD_VECTOR"];
    let generic = failure.before.instructions().filter(|it| it.is_generic() && is_selection(&failure.setting.pass));
    let opcodes = generic.map(|it| it.opcode.as_str()).filter(|it| !CARRIERS.iter().any(|own| it.starts_with(own)));
    let opcodes = Vec::from_iter(BTreeSet::from_iter(opcodes));
    (1..=MOST).contains(&opcodes.len()).then(|| opcodes.join(" + "))
}

/// One wrong value shows in a register, in memory, in a branch or in a call, depending on what uses it.
fn kind(example: &Counterexample) -> &'static str {
    if example.kind == DifferenceKind::Alignment { "unpromised alignment" } else { "wrong value" }
}

fn suspect(failure: &Checked, example: &Counterexample) -> String {
    let in_after = || family_at(failure, failure.after.as_ref()?, example.culprit()?);
    let in_before = || family_at(failure, &failure.before, example.before.writer.as_ref()?);
    in_after().or_else(in_before).unwrap_or_else(|| "no instruction".to_owned())
}

fn rule(failure: &Checked, broken: &BrokenRule) -> String {
    if broken.rule == VERIFIER_RULE {
        return format!(
            "{}: {}",
            broken.rule,
            crash::generalised(broken.detail.split(": `").next().unwrap_or_default())
        );
    }
    // A stale flag shows at whatever reads the register next.
    let shows_at = if broken.rule == "liveness" { None } else { broken.instruction.as_ref() };
    let family = || family_at(failure, failure.after.as_ref()?, shows_at?);
    family().map_or_else(|| broken.rule.clone(), |family| format!("{} at {family}", broken.rule))
}

fn decoded<'a>(failure: &'a Checked, function: &'a Function) -> Option<Program<'a>> {
    Program::decode(function, failure.setting.target.as_ref().ok()?).ok()
}

fn family_at(failure: &Checked, function: &Function, mention: &Mention) -> Option<String> {
    // Its sites count the instructions of the outlined functions too.
    if !function.outlined.is_empty() {
        return Some(mention.opcode.clone());
    }
    let program = decoded(failure, function)?;
    let general = Families::for_pass(&failure.setting.pass).of(program.ops.get(mention.site)?);
    Some(program.target.architecture.finding_family(&program, mention.site).map_or(general, str::to_owned))
}
