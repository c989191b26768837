//! Legality: what can be encoded and run predictably, apart from what it computes.

mod liveness;
mod operands;

use crate::{Program, Site};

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
        let Some(row) = op.row else { continue };
        if !row.exists_on(program.target) {
            found.push(Violation::new("subtarget", site, "this subtarget has no such instruction").tolerated());
        }
        operands::check(op, site, &mut found);
        let broken = row.rules.iter().filter(|(_, holds)| !holds(op, program.target));
        found.extend(broken.map(|(rule, _)| Violation::new(rule, site, "")));
    }
    liveness::check(program, &mut found);
    program.target.architecture.check(program, &mut found);
    found
}
