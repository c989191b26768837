//! From the verdicts of each pass of a pipeline to one verdict on a function.
//!
//! Proofs compose only if each pass's *after* is the next one's *before*. Snapshots may come from different
//! compilations, so that is checked, on their text. The same check covers a pass that was not looked at: if the
//! snapshots on either side of it are equal, it has left the function alone.

use passproof_passes::trace::{Change, History, Place, SELECTION_ENDS, Snapshot, Trace};
use passproof_reports::{Chain, FunctionReport, Link, Weakest};
use passproof_verify::Verdict;

use crate::judge::{Baseline, Checked};

/// `None` if the pass has left the function alone.
pub(super) fn link_of(place: &Place, checked: &Checked, id: Option<String>) -> Option<Link> {
    let outcome = &checked.outcome;
    let (verdict, reason) = match (outcome.verdict, &outcome.counterexample, outcome.broken_rules.first()) {
        _ if matches!(checked.baseline, Some(Baseline::Same)) && checked.is_changed() => {
            (Verdict::Unsupported, "it was not checked, because the baseline's output is the same".to_owned())
        }
        (Verdict::Unchanged, ..) => return None,
        (verdict @ Verdict::Assumed, ..) => (verdict, "it relies on the IR's alias information".to_owned()),
        (verdict @ Verdict::Crash, ..) => (verdict, "the pass crashed or did not finish".to_owned()),
        (verdict @ Verdict::Miscompile, Some(example), _) => {
            (verdict, format!("the two sides differ in {}", example.location))
        }
        (verdict, _, Some(broken)) => (verdict, broken.to_string()),
        (verdict, ..) => (verdict, outcome.reason.clone().or_else(|| outcome.obstacle.clone()).unwrap_or_default()),
    };
    let assumptions = outcome.assumptions.clone();
    Some(Link { pass: place.pass.clone(), instance: place.instance, verdict, reason, assumptions, id })
}

/// The position of the first pass of a chain.
pub(super) fn start_of_chains(trace: &Trace) -> usize {
    trace.passes.iter().rposition(|pass| pass == SELECTION_ENDS).map_or(0, |position| position + 1)
}

/// `links` has an item for each change of the history. The file is left for the caller to name.
pub(super) fn report_of(
    trace: &Trace,
    history: &History,
    links: Vec<Option<Link>>,
    selection: Verdict,
) -> FunctionReport {
    let chain = Chain {
        file: String::new(),
        object: None,
        function: history.name.clone(),
        verdict: Verdict::Proved,
        passes: 0,
        weakest: None,
        selection,
    };
    let mut walk = Walk { trace, chain, next: start_of_chains(trace), last: history.selected.as_ref() };
    if let (true, Some((index, change))) = (history.is_outlined, history.changes.first()) {
        (walk.next, walk.last) = (trace.places[*index].position, sides(change)[0]);
    }
    let (start, mut kept) = (walk.next, Vec::new());
    for ((index, change), link) in history.changes.iter().zip(links) {
        let place = &trace.places[*index];
        if place.position < start {
            let findings = link.iter().map(|link| link.verdict).filter(|verdict| verdict.is_finding());
            walk.chain.selection = findings.fold(walk.chain.selection, Verdict::max);
            continue;
        }
        let [before, after] = sides(change);
        walk.require_no_change_up_to(place.position, before);
        if let Some(link) = link {
            walk.chain.passes += u64::from(link.verdict != Verdict::Rejected);
            weaken(&mut walk.chain, link.verdict, &link.pass, &link.reason);
            kept.push(link);
        }
        walk.require_same(place.position, before);
        (walk.next, walk.last) = (place.end, after);
    }
    walk.require_no_change_up_to(trace.passes.len(), history.emitted.as_ref());
    if history.emitted.is_none() {
        walk.break_at(trace.passes.len(), "the code that is emitted behind it was not looked at");
    }
    walk.require_same(trace.passes.len(), history.emitted.as_ref());
    FunctionReport { chain: walk.chain, links: kept }
}

/// A function's code is also that of the functions which the outliner has taken out of it.
pub(super) fn include_callee(chain: &mut Chain, callee: &Chain) {
    if let Some(Weakest { pass, reason }) = &callee.weakest {
        weaken(chain, callee.verdict, pass, &format!("in {}, which it calls: {reason}", callee.function));
    }
}

fn sides(change: &Change) -> [Option<&Snapshot>; 2] {
    match change {
        Change::Printed { before, after, .. } => [before.as_ref(), after.as_ref()],
        Change::Failed { .. } => [None, None],
    }
}

fn weaken(chain: &mut Chain, verdict: Verdict, pass: &str, reason: &str) {
    if verdict > chain.verdict {
        chain.verdict = verdict;
        chain.weakest = Some(Weakest { pass: pass.to_owned(), reason: reason.to_owned() });
    }
}

struct Walk<'t> {
    trace: &'t Trace,
    chain: Chain,
    /// The first pass that is not accounted for, and the function ahead of it.
    next: usize,
    last: Option<&'t Snapshot>,
}

impl Walk<'_> {
    fn is_joined(&self, snapshot: Option<&Snapshot>) -> bool {
        self.last.is_some() && self.last == snapshot
    }

    /// The passes up to `position` were not looked at.
    fn require_no_change_up_to(&mut self, position: usize, snapshot: Option<&Snapshot>) {
        match position.saturating_sub(self.next) {
            _ if self.is_joined(snapshot) => {}
            0 => {}
            1 => self.break_at(self.next, "it was not looked at"),
            count => self.break_at(self.next, &format!("{count} passes from this one on were not looked at")),
        }
    }

    fn require_same(&mut self, position: usize, snapshot: Option<&Snapshot>) {
        if !self.is_joined(snapshot) {
            self.break_at(position, "two compilations differ next to this pass");
        }
    }

    fn break_at(&mut self, position: usize, reason: &str) {
        let passes = &self.trace.passes;
        let pass = passes.get(position).or(passes.last()).map_or("", String::as_str);
        weaken(&mut self.chain, Verdict::Unsupported, pass, reason);
    }
}
