//! A CPU's table of costs.
//!
//! Its text is a series of paragraphs. Each names some opcodes, and then has an indented line for each case:
//!
//! ```text
//! LDR{W,X}ro{W,X}
//!     isScaledAddr | 2 | 5 | 5a | 1 2ab
//!                  | 1 | 4 | 4a | 0 2ab
//! ```
//!
//! The columns are the predicates that must hold, micro-ops, latency, the timing of each result and that of each
//! source. The first case that applies counts. Letters name forwarding paths, and `#` begins a comment line.

use rustc_hash::FxHashMap;

use super::{Predicate, opcodes};
use crate::Op;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub cycles: i32,
    /// A bit for each forwarding path.
    pub paths: u32,
}

#[derive(Clone, Copy)]
pub struct Cost {
    /// The predicates that chose this case.
    pub when: &'static [&'static Predicate],
    pub micro_ops: u32,
    pub latency: u32,
    pub writes: &'static [Timing],
    pub reads: &'static [Timing],
}

pub struct Costs(FxHashMap<String, &'static [Cost]>);

impl Timing {
    fn parse(word: &str) -> Option<Self> {
        let cycles = word.trim_end_matches(|letter: char| letter.is_ascii_lowercase());
        let paths = word[cycles.len()..].bytes().fold(0, |paths, letter| paths | 1 << (letter - b'a'));
        Some(Self { cycles: cycles.parse().ok()?, paths })
    }

    pub fn shares_path(&self, other: &Self) -> bool {
        self.paths & other.paths != 0
    }
}

fn words<T>(column: &str, parse: impl Fn(&str) -> Option<T>) -> Option<&'static [T]> {
    Some(column.split_whitespace().map(parse).collect::<Option<Vec<T>>>()?.leak())
}

impl Cost {
    fn parse(line: &str, predicates: &[&'static Predicate]) -> Option<Self> {
        let [when, micro_ops, latency, writes, reads] = line.split('|').collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            when: words(when, |name| predicates.iter().copied().find(|predicate| predicate.name == name))?,
            micro_ops: micro_ops.trim().parse().ok()?,
            latency: latency.trim().parse().ok()?,
            writes: words(writes, Timing::parse)?,
            reads: words(reads, Timing::parse)?,
        })
    }
}

impl Costs {
    /// Panics on a mistake in `text`, which is part of the program.
    pub fn parse(text: &str, predicates: &[&'static Predicate]) -> Self {
        let mut table = FxHashMap::default();
        for paragraph in text.split("\n\n") {
            let lines = paragraph.lines().filter(|line| !line.starts_with('#'));
            let (cases, names): (Vec<&str>, Vec<&str>) = lines.partition(|line| line.starts_with(' '));
            let parse = |line| Cost::parse(line, predicates).unwrap_or_else(|| panic!("`{line}` is not a cost"));
            let cases: &[Cost] = cases.into_iter().map(parse).collect::<Vec<_>>().leak();
            for opcode in names.into_iter().flat_map(str::split_whitespace).flat_map(opcodes::expand) {
                assert!(!table.contains_key(&opcode), "{opcode} has two costs");
                table.insert(opcode, cases);
            }
        }
        Self(table)
    }

    pub(super) fn cases(&self, opcode: &str) -> &'static [Cost] {
        self.0.get(opcode).copied().unwrap_or_default()
    }

    pub(super) fn of(&self, op: &Op) -> Option<Cost> {
        self.cases(op.opcode()).iter().copied().find(|cost| cost.when.iter().all(|predicate| predicate.holds(op)))
    }
}
