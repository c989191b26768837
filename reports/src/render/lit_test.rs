//! A regression test in LLVM's own form. It forbids the wrong output, so any fix passes it.

use crate::finding::llc_arguments;
use crate::judge::VERIFIER_RULE;
use crate::{Finding, diff, printable};

/// Matches the end of one line and the indent of the next.
const NEXT_LINE: &str = "{{[[:space:]]+}}";
/// Lines of which llc's spelling varies, and only the presence matters.
const LOOSE_LINES: [&str; 4] = ["BUNDLE", "bb.", "liveins:", "successors:"];

pub(super) fn render(finding: &Finding) -> String {
    let record = &finding.record;
    let fails_verifier = record.outcome.broken_rules.iter().any(|broken| broken.rule == VERIFIER_RULE);
    let verify = if fails_verifier { " -verify-machineinstrs" } else { "" };
    let arguments = llc_arguments(&finding.options(), &record.pass);
    let mut text = format!("# RUN: llc {arguments}{verify} -o - %s | FileCheck %s\n\n");
    text += &format!("# Found by passproof as {}.\n\n# CHECK: body:\n", printable(&record.id));
    if let Some(after) = finding.after.as_ref().filter(|_| !fails_verifier) {
        // A number that has taken a symbol's place is an address inside llc, which differs from run to run.
        let symbols = |text: &str| -> usize { text.matches(['&', '@']).count() };
        let is_unsteady = |number: &str| symbols(after) < symbols(&finding.before) && !finding.before.contains(number);
        let patterns: Vec<String> =
            diff::changed_span(&finding.before, after).iter().map(|line| pattern(line.trim(), is_unsteady)).collect();
        text += &format!("# CHECK-NOT: {}{{{{$}}}}\n", patterns.join(NEXT_LINE));
    }
    let function = finding.before.split_inclusive('\n').skip_while(|line| line.starts_with('#'));
    text + "\n" + &function.collect::<String>()
}

fn pattern(line: &str, is_unsteady: impl Fn(&str) -> bool) -> String {
    if let Some(start) = LOOSE_LINES.iter().find(|start| line.starts_with(*start)) {
        return format!("{start}{{{{.*}}}}");
    }
    let (operands, memory) = line.split_once(" :: ").map_or((line, ""), |(operands, _)| (operands, " ::{{.*}}"));
    // llc explains some immediates in a comment.
    let operand = |text: &str| match text.rsplit(' ').next().filter(|last| last.parse::<i64>().is_ok()) {
        Some(number) if is_unsteady(number) => literal(&text[..text.len() - number.len()]) + "{{-?[0-9]+}}",
        Some(_) => literal(text) + "{{( /[^,]*/)?}}",
        None => literal(text),
    };
    operands.split(", ").map(operand).collect::<Vec<_>>().join(", ") + memory
}

/// Neither FileCheck nor lit, which looks for `RUN:` anywhere in a line, may find their syntax in it.
fn literal(text: &str) -> String {
    let each = |c: char| if matches!(c, '{' | '[') { format!("{{{{[{c}]}}}}") } else { c.to_string() };
    text.chars().map(each).collect::<String>().replace("RUN:", "RUN{{:}}")
}
