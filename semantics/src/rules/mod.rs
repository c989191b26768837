//! Legality: what can be encoded and run predictably, apart from what it computes.

mod liveness;
mod operands;
mod structure;

pub use liveness::{Claim, Lapse, lapses};

use crate::{Op, PlaceSet, Program, Site, Target};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// A short name in kebab case, such as `immediate-range`.
    pub rule: &'static str,
    pub site: Site,
    pub detail: String,
    /// False for sloppiness that leaves the function's meaning clear: such a *before* is still checked.
    pub invalidates: bool,
}

impl Violation {
    pub fn new(rule: &'static str, site: Site, detail: impl Into<String>) -> Self {
        Self { rule, site, detail: detail.into(), invalidates: true }
    }

    pub fn tolerated(self) -> Self {
        Self { invalidates: false, ..self }
    }
}

pub fn violations(program: &Program) -> Vec<Violation> {
    let mut found = violations_but_liveness(program);
    let mut lapses = lapses(program);
    lapses.retain(|lapse| lapse.is_whole);
    if !lapses.is_empty() {
        // A register that nothing writes may be a reserved one, which no list need name.
        let written: PlaceSet = program.ops.iter().flat_map(Op::defs).map(|(_, storage)| storage).collect();
        lapses.retain(|lapse| match lapse.claim {
            Claim::LiveIns(block) => block > 0 && written.overlaps(&lapse.place.into()),
            _ => true,
        });
        lapses.dedup_by_key(|lapse| (lapse.site, lapse.register));
        found.extend(lapses.iter().map(Lapse::violation));
    }
    found
}

/// Whether a [`Lapse`] breaks a rule is best told from the function before the pass, so this leaves those out.
pub fn violations_but_liveness(program: &Program) -> Vec<Violation> {
    let mut found = Vec::new();
    for (site, op) in program.ops.iter().enumerate() {
        check_alone(op, site, program.target, &mut found);
    }
    structure::check(program, &mut found);
    program.target.architecture.check(program, &mut found);
    found
}

/// Whether the instruction keeps every rule of its row.
pub fn is_legal(op: &Op, target: &Target) -> bool {
    let mut found = Vec::new();
    check_alone(op, 0, target, &mut found);
    found.is_empty()
}

fn check_alone(op: &Op, site: Site, target: &Target, found: &mut Vec<Violation>) {
    let Some(row) = op.row else { return };
    if target.unknown.is_none() && !row.exists_on(target) {
        found.push(Violation::new("subtarget", site, "this subtarget has no such instruction").tolerated());
    }
    operands::check(op, site, found);
    let broken = row.rules.iter().filter(|(_, holds)| !holds(op, target));
    found.extend(broken.map(|(rule, _)| Violation::new(rule, site, "")));
}
