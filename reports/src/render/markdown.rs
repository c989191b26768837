//! The summary for a CI job, and the draft of a report for LLVM's tracker.

use passproof_verify::Verdict;

use crate::finding::llc_arguments;
use crate::store::{DRIVER_FILE, IR_FILE};
use crate::{Finding, Reach, Replay, Triage, counted, printable};

/// LLVM's tracker takes 65,536 characters.
const MOST_LINES_QUOTED: usize = 400;

/// Text on one line, in which Markdown and HTML find nothing of their own.
pub(crate) fn plain(text: &str) -> String {
    let each = |c: char| match c {
        '<' | '>' | '&' | '|' | '@' => format!("&#{};", u32::from(c)),
        '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '~' | '$' | '!' => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(each).collect()
}

/// A code block whose fence is longer than any run of backticks in it.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_matches('\n'))
}

pub(crate) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.map(|cell| plain(&cell)).join(" | "));
    format!(
        "{}|{}\n{}",
        line(headings.map(str::to_owned)),
        "---|".repeat(N),
        rows.into_iter().map(line).collect::<String>()
    )
}

pub(super) fn summary(triage: &Triage) -> String {
    let mut parts = vec![format!("## passproof: {}\n", triage.headline())];
    parts.extend(triage.problems.iter().map(|problem| format!("**Incomplete:** {}\n", plain(problem))));
    if !triage.findings.is_empty() {
        let rows = triage.findings.iter().map(|each| {
            let entry = &each.entry;
            let what = format!("{}: {}; {}", entry.verdict, entry.cause, entry.reach());
            [
                entry.standing(),
                entry.id.clone(),
                what,
                each.finding.record.function.clone(),
                entry.count.to_string(),
                each.history(),
                each.link.clone(),
            ]
        });
        parts.push(table(["Status", "Finding", "Cause", "Function", "Failures", "LLVM", "Link"], rows));
    }
    let passes = triage.tally().passes;
    if !passes.is_empty() {
        let rows = passes.into_iter().map(|row| {
            let counts: Vec<String> =
                row.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
            [row.pass, row.verdicts.values().sum::<u64>().to_string(), counts.join(", ")]
        });
        parts.push(table(["Pass", "Functions", "Verdicts"], rows));
    }
    parts
        .extend(triage.absent.iter().map(|known| format!("Known, and not seen in these runs: {}\n", plain(&known.id))));
    parts.extend(triage.skipped.iter().map(|reason| format!("Skipped: {}\n", plain(reason))));
    parts.join("\n")
}

fn quoted(name: &str, language: &str, text: &str) -> String {
    match text.lines().count() {
        ..=MOST_LINES_QUOTED => format!("`{name}`:\n\n{}", fenced(language, text)),
        lines => format!("`{name}` has {lines} lines, so it is attached and not quoted.\n"),
    }
}

/// The IR and the program come first, as they need no trust in a model.
fn from_ir(finding: &Finding) -> Vec<String> {
    let Some(ir) = finding.bare_ir() else { return Vec::new() };
    let mut parts = vec!["## From IR\n".to_owned(), quoted(IR_FILE, "llvm", &ir)];
    match (&finding.program, &finding.record.execution) {
        (Some(program), Some(execution)) => parts.extend([
            format!("{}\n", plain(&execution.to_string())),
            fenced("sh", &program.script),
            format!(
                "<details><summary>The driver</summary>\n\n{}\n</details>\n",
                quoted(DRIVER_FILE, "llvm", &program.driver)
            ),
        ]),
        (_, execution) => {
            let options = finding.plainest_options();
            parts.push(fenced("sh", &format!("llc {} -o - {IR_FILE}", llc_arguments(&options, ""))));
            parts.extend(execution.iter().map(|execution| format!("{}\n", plain(&execution.to_string()))));
        }
    }
    parts
}

pub(super) fn draft(finding: &Finding, versions: &[Replay]) -> String {
    let record = &finding.record;
    let origin =
        if record.is_generated { "by fuzzing with" } else { "in an existing file by the fuzzer and validator" };
    let reach = match (record.reached_from, record.searched) {
        (Reach::Ir, _) => "It is reached from IR.".to_owned(),
        (Reach::Mir, 0) => "Whether IR can reach it was not tried.".to_owned(),
        (Reach::Mir, count) => format!("IR that reaches it was not found in {}.", counted(count, "function")),
    };
    let method = match finding.is_only_run() {
        true => "compiles a function, runs it, and compares the result with what the IR says",
        false => "runs the pass and compares the function before and after it under a model of the instruction set",
    };
    let mut parts = vec![
        format!("# {}\n", plain(&finding.title())),
        format!("Found {origin} passproof, which {method}. {reach}\n"),
    ];
    parts.extend(from_ir(finding));
    if !finding.is_only_run() {
        let (arguments, file) = finding.reproducer();
        let file: String = file.split_inclusive('\n').skip_while(|line| line.starts_with('#')).collect();
        parts.extend([
            "## To reproduce\n".to_owned(),
            fenced("sh", &format!("llc {arguments} -o - before.mir")),
            quoted("before.mir", "yaml", &file),
        ]);
    }
    parts.extend([
        "## What goes wrong\n".to_owned(),
        fenced("", &finding.explanation(false).to_string()),
        "## Versions\n".to_owned(),
    ]);
    parts.extend(record.llvm.iter().map(|version| format!("Found with LLVM {}.\n", plain(version))));
    if !versions.is_empty() {
        let result = |replay: &Replay| match replay.verdict {
            _ if replay.runs_right => "runs right".to_owned(),
            Verdict::Rejected => "cannot run this test".to_owned(),
            verdict => verdict.to_string(),
        };
        parts.push(table(["LLVM", "Result"], versions.iter().map(|replay| [replay.llvm.clone(), result(replay)])));
    }
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_cell_or_its_block() {
        assert_eq!(plain("<b>|[a](b)\n`"), r"&#60;b&#62;&#124;\[a\](b)\\n\`");
        assert_eq!(fenced("", "a\n````\nb"), "`````\na\n````\nb\n`````\n");
    }
}
