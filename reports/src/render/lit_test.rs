//! A regression test in LLVM's own form. It forbids the wrong output, so any fix passes it.

use crate::{Finding, VERIFIER_RULE, diff, printable};

/// Matches the end of one line and the indent of the next.
const NEXT_LINE: &str = "{{[[:space:]]+}}";
/// Lines of which llc's spelling varies, and only the presence matters.
const LOOSE_LINES: [&str; 4] = ["BUNDLE", "bb.", "liveins:", "successors:"];
/// lit acts on each wherever it stands in a line.
const LIT_KEYWORDS: [&str; 6] = ["RUN:", "XFAIL:", "REQUIRES:", "UNSUPPORTED:", "ALLOW_RETRIES:", "DEFINE:"];

pub(super) fn render(finding: &Finding) -> String {
    let record = &finding.record;
    let fails_verifier = record.outcome.broken_rules.iter().any(|broken| broken.rule == VERIFIER_RULE);
    let verify = if fails_verifier { " -verify-machineinstrs" } else { "" };
    let (arguments, file) = finding.reproducer();
    let arguments = arguments.replace('%', "%%");
    let program: String = file.split_inclusive('\n').skip_while(|line| line.starts_with('#')).collect();
    let check = unused_prefix(&program);
    let prefix = if check == "CHECK" { String::new() } else { format!(" --check-prefix={check}") };
    let mut text = format!("# RUN: llc {arguments}{verify} -o - %s | FileCheck{prefix} %s\n");
    if LIT_KEYWORDS.iter().any(|keyword| program.contains(keyword)) {
        // lit reads no further.
        text += "# END.\n";
    }
    text += &format!("\n# Found by passproof as {}.\n\n# {check}: body:\n", printable(&record.id));
    if !fails_verifier && let Some(after) = &finding.after {
        let is_unsteady = |number: &str| diff::is_unsteady(number, finding.ahead_of_the_pass(), after);
        let patterns: Vec<String> = diff::changed_span(finding.ahead_of_the_pass(), after)
            .iter()
            .map(|line| pattern(line.trim(), is_unsteady))
            .collect();
        text += &format!("# {check}-NOT: {}{{{{$}}}}\n", patterns.join(NEXT_LINE));
    }
    text + "\n" + &program.split_inclusive('\n').map(with_strings_escaped).collect::<String>()
}

/// FileCheck would take `CHECK:` in a string of the program for a directive.
fn unused_prefix(program: &str) -> String {
    let mut prefix = "CHECK".to_owned();
    while program.contains(&prefix) {
        prefix.push('X');
    }
    prefix
}

/// Other tools look for lit's keywords too. In a string of IR or MIR, `\3A` is a colon.
fn with_strings_escaped(line: &str) -> String {
    let escape = |(position, part): (usize, &str)| {
        let is_string = position % 2 == 1 && line.starts_with(' ');
        if !is_string {
            return part.to_owned();
        }
        LIT_KEYWORDS.iter().fold(part.to_owned(), |part, keyword| part.replace(keyword, &keyword.replace(':', "\\3A")))
    };
    line.split('"').enumerate().map(escape).collect::<Vec<String>>().join("\"")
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
