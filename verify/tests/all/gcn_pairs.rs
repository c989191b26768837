//! Checks of GCN pairs whose text leaves out the implicit operands of its opcodes.

use passproof_mir::{Instruction, Operand};
use passproof_verify::Verdict;

use crate::GCN;

fn completed(text: &str) -> String {
    let (keys, body) = text.split_once('|').unwrap_or(("", text));
    let target = GCN.target();
    let complete = |line: &str| {
        if line.is_empty() || line.starts_with("bb.") {
            return line.to_string();
        }
        let instruction = Instruction::parse(line).unwrap();
        let row = target.architecture.table().row_of(&instruction, &target).unwrap();
        let implicit = Instruction::new("X", row.implicit.iter().copied().map(Operand::from)).to_string();
        let is_bare = implicit == "X" || instruction.operands.is_empty();
        format!("{line}{}{}", if is_bare { "" } else { "," }, &implicit[1..])
    };
    format!("{keys}|{}", body.split(';').map(str::trim).map(complete).collect::<Vec<_>>().join("; "))
}

#[track_caller]
pub fn expect(verdict: Verdict, before: &str, after: &str) {
    GCN.expect(verdict, &completed(before), &completed(after));
}

#[track_caller]
pub fn proved(before: &str, after: &str) {
    expect(Verdict::Proved, before, after);
}

#[track_caller]
pub fn wrong(before: &str, after: &str) {
    expect(Verdict::Miscompile, before, after);
}

#[track_caller]
pub fn not_proved(before: &str, after: &str) {
    GCN.not_proved(&completed(before), &completed(after));
}
