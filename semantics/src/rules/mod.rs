//! Legality: what can be encoded and run predictably, apart from what it computes.

mod liveness;
mod operands;

use crate::{Op, Program, Site, Target};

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
    let mut found = Vec::new();
    for (site, op) in program.ops.iter().enumerate() {
        check_alone(op, site, program.target, &mut found);
    }
    liveness::check(program, &mut found);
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
    if !row.exists_on(target) {
        found.push(Violation::new("subtarget", site, "this subtarget has no such instruction").tolerated());
    }
    operands::check(op, site, found);
    let broken = row.rules.iter().filter(|(_, holds)| !holds(op, target));
    found.extend(broken.map(|(rule, _)| Violation::new(rule, site, "")));
}
