//! Which opcodes are checked. The tests run exactly those that this calls checked.

use std::sync::LazyLock;

use passproof_semantics::{Architecture, Row, Table, Target};

use crate::driver::{Driver, Suite};
use crate::targets::SUITES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The tests fail unless it agrees with QEMU.
    Checked,
    /// With the reason.
    Excused(&'static str),
    /// QEMU does not emulate the architecture.
    NoEmulator,
}

pub(crate) static GENERIC: LazyLock<Table> = LazyLock::new(|| Table::new([]));

fn suite_of(architecture: &dyn Architecture) -> Option<&'static Suite> {
    SUITES.iter().copied().find(|suite| suite.architecture == architecture.name())
}

fn matches(pattern: &str, opcode: &str) -> bool {
    pattern.split_once('*').map_or(pattern == opcode, |(start, end)| opcode.starts_with(start) && opcode.ends_with(end))
}

pub fn standing(architecture: &dyn Architecture, opcode: &str) -> Standing {
    let Some(suite) = suite_of(architecture) else { return Standing::NoEmulator };
    if !GENERIC.layouts(opcode.into()).is_empty() {
        return Standing::Excused("one of LLVM's target-independent pseudo-instructions");
    }
    let excuse = suite.excuses.iter().find(|(_, opcodes)| opcodes.split_whitespace().any(|it| matches(it, opcode)));
    excuse.map_or(Standing::Checked, |(reason, _)| Standing::Excused(reason))
}

/// The excuses that name no opcode of the architecture.
pub fn idle_excuses(architecture: &dyn Architecture) -> Vec<&'static str> {
    let excuses = suite_of(architecture).into_iter().flat_map(|suite| suite.excuses);
    let patterns = excuses.flat_map(|(_, opcodes)| opcodes.split_whitespace());
    patterns.filter(|pattern| !architecture.table().rows().any(|row| matches(pattern, &row.opcode))).collect()
}

impl Driver {
    /// The rows that must agree with QEMU under this driver: of each opcode, the first layout that its subtarget has.
    pub fn rows(&self) -> Vec<&'static Row> {
        let target: Target = self.target();
        let is_first = |row: &Row| target.row(row.opcode).is_some_and(|first| std::ptr::eq(first, row));
        let is_checked = |row: &Row| standing(target.architecture, &row.opcode) == Standing::Checked;
        target.table.rows().filter(|row| is_first(row) && (self.takes)(row) && is_checked(row)).collect()
    }
}
