//! Counts checked functions.

use passproof_mir::Function;
use passproof_reports::{BaselineTally, Tally};
use passproof_verify::Verdict;

use crate::judge::{Baseline, Checked};

pub fn add_to_tally(tally: &mut Tally, checked: &Checked) {
    let outcome = &checked.outcome;
    let sides = [&checked.before, checked.after.as_ref().unwrap_or(&checked.before)];
    add_verdict(tally, &checked.setting.pass, outcome.verdict, sides.map(|side| side.instructions().count() as u64));
    tally.changed += u64::from(checked.is_changed());
    match outcome.verdict {
        Verdict::Proved | Verdict::Assumed => *tally.tiers.entry(outcome.tier).or_default() += 1,
        Verdict::Tested | Verdict::Unsupported => {
            let obstacle = outcome.obstacle.as_ref().or(outcome.reason.as_ref());
            *tally.obstacles.entry(obstacle.cloned().unwrap_or_default()).or_default() += 1;
        }
        Verdict::Rejected if tally.rejection.is_none() => tally.rejection.clone_from(&outcome.reason),
        _ => {}
    }
    if let Some(baseline) = &checked.baseline {
        add_baseline(tally.baseline.get_or_insert_default(), checked, baseline);
    }
}

/// With the numbers of instructions before and after the pass.
pub fn add_verdict(tally: &mut Tally, pass: &str, verdict: Verdict, [before, after]: [u64; 2]) {
    tally.functions += 1;
    tally.instructions += before;
    tally.instructions_after += after;
    *tally.verdicts.entry(verdict).or_default() += 1;
    *tally.of_pass(pass).entry(verdict).or_default() += 1;
}

fn add_baseline(tally: &mut BaselineTally, own: &Checked, baseline: &Baseline) {
    let (Baseline::Differs(other) | Baseline::FailsAlike(other)) = baseline else { return tally.same += 1 };
    tally.different += 1;
    if let (Some(ours), Some(theirs), None) = (&own.after, &other.after, own.standing()) {
        tally.lost += u64::from(issues(ours) > issues(theirs));
        tally.gained += u64::from(issues(ours) < issues(theirs));
    }
}

/// The number of packets and lone instructions, but for copies, which a merge adds and the allocator removes.
fn issues(function: &Function) -> usize {
    let issued = function.instructions().filter(|each| !each.flags.has(passproof_mir::Flag::InsideBundle));
    issued.filter(|each| !matches!(each.opcode.as_str(), "COPY" | "REG_SEQUENCE")).count()
}
