//! The text of `passproof sched`.

use passproof_engine::sched::{InstructionCost, Use};
use passproof_reports::printable;

pub(super) fn describe(cost: &InstructionCost) -> String {
    let remark = if cost.estimated { " (an estimate: the opcode is not in the table)" } else { "" };
    let mut lines = vec![format!("micro-ops {}, latency {}{remark}", cost.micro_ops, cost.latency)];
    let marked = |name: &&str| format!("{name}{}", if cost.decided_by.contains(name) { " (decides)" } else { "" });
    let rules = cost.rules.iter().map(|(name, value)| format!("{name} = {value}"));
    let answers: Vec<String> = cost.predicates.iter().map(marked).chain(rules).collect();
    lines.extend((!answers.is_empty()).then(|| answers.join(", ")));
    lines.extend(cost.uses.iter().map(describe_use));
    let details: String = lines.iter().map(|line| format!("\n        {}", printable(line))).collect();
    format!("{:4}  {}{details}", cost.index, printable(&cost.text))
}

fn describe_use(used: &Use) -> String {
    let Use { index, opcode, register, operand, latency, selection_latency } = used;
    let other = selection_latency.filter(|other| other != latency);
    let other = other.map(|other| format!(", but {other} in instruction selection")).unwrap_or_default();
    format!("{register} to operand {operand} of {index} ({opcode}): latency {latency}{other}")
}
