//! One static page that needs no network.

use super::{DRAFT, IR_FILE, LIT_TEST, chart, escaped};
use crate::diff::{self, Hunk};
use crate::{Replay, Triage, Triaged};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub(super) fn render(triage: &Triage) -> String {
    let (headline, tally) = (triage.headline(), triage.tally());
    let notes = |class: &str, notes: &[String]| {
        notes.iter().map(|note| format!("<p class=\"{class}\">{}</p>", escaped(note))).collect::<String>()
    };
    let absent: Vec<String> =
        triage.absent.iter().map(|known| format!("Known, and not seen in these runs: {}", known.id)).collect();
    let charts = match triage.runs.is_empty() {
        true => String::new(),
        false => format!("<div class=\"charts\">{}{}</div>", chart::verdicts(triage), chart::findings(triage)),
    };
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>passproof: {headline}</title>\n<style>\n{STYLE}</style></head>\n<body>\
         <h1>passproof: {headline}</h1><p class=\"note\">Functions checked: {}. Runs: {}.</p>\n{}\n{}\n{charts}\n{}\n{}\n{}{}\n\
         <script>\n{SCRIPT}</script></body></html>\n",
        tally.functions,
        triage.runs.len(),
        notes("problem", &triage.problems),
        overview(triage),
        triage.findings.iter().map(details).collect::<String>(),
        runs(triage),
        notes("note", &absent),
        notes("note", &triage.skipped),
    )
}

/// The findings to sort and filter, with the version table.
fn overview(triage: &Triage) -> String {
    if triage.findings.is_empty() {
        return "<p>No findings.</p>".to_owned();
    }
    let compilers = triage.compilers();
    let heading =
        |title: &str, name: &str| format!("<th title=\"{}\"><button>{}</button></th>", escaped(title), escaped(name));
    let own = ["Status", "Finding", "Verdict", "Cause", "Failures"].map(|name| heading(name, name));
    let headings: String =
        own.into_iter().chain(compilers.iter().map(|(path, version)| heading(path, version))).collect();
    let row = |each: &Triaged| {
        let entry = &each.entry;
        let versions: String = (0..compilers.len()).map(|column| version(each.versions.get(column))).collect();
        format!(
            "<tr data-id=\"{id}\" data-status=\"{group}\"><td><span class=\"status {group}\">{}</span></td>\
             <td><a href=\"#{id}\">{id}</a></td><td>{}</td><td>{}</td><td class=\"number\">{}</td>{versions}</tr>\n",
            entry.standing(),
            entry.verdict,
            escaped(&entry.cause),
            entry.count,
            id = escaped(&entry.id),
            group = group(each),
        )
    };
    format!(
        "<p class=\"filters\"><input id=\"filter\" type=\"search\" placeholder=\"Filter by pass, opcode, CPU...\" aria-label=\"Filter\"> \
         <select id=\"status\" aria-label=\"Status\"><option value=\"\">any status<option>new<option>known<option>fixed</select></p>\
         <div class=\"wide\"><table id=\"findings\"><thead><tr>{headings}</tr></thead><tbody>\n{}</tbody></table></div>",
        triage.findings.iter().map(row).collect::<String>()
    )
}

fn group(each: &Triaged) -> &'static str {
    match each.entry.fails_the_run() {
        true => "new",
        false if each.entry.is_fixed() => "fixed",
        false => "known",
    }
}

fn version(replay: Option<&Replay>) -> String {
    let Some(replay) = replay else { return "<td></td>".to_owned() };
    let (class, word) = match replay.is_good() {
        true => ("good", "good"),
        false if replay.verdict.is_finding() => ("bad", "bad"),
        false => ("unknown", "n/a"),
    };
    let title = format!("{} {}", replay.verdict, replay.reason.as_deref().unwrap_or_default());
    format!("<td class=\"version {class}\" title=\"{}\">{word}</td>", escaped(title.trim()))
}

fn details(each: &Triaged) -> String {
    let (finding, record) = (&each.finding, &each.finding.record);
    let id = escaped(&record.id);
    let for_llvm = [LIT_TEST, DRAFT].into_iter().filter(|_| finding.is_llvms());
    let mut links: String = ["before.mir", "after.mir"]
        .into_iter()
        .chain(finding.ir.as_ref().map(|_| IR_FILE))
        .chain(for_llvm)
        .map(|file| format!("<a href=\"{id}/{file}\">{file}</a> "))
        .collect();
    let link = escaped(&each.link);
    links += &if link.starts_with("https://") { format!("<a href=\"{link}\">{link}</a>") } else { link };
    let about = format!(
        "{} for {}; {}. Function {}, from {}; {}.",
        record.pass,
        record.subtarget(),
        each.history(),
        record.function,
        record.source,
        record.reached_from
    );
    format!(
        "<section id=\"{id}\"><h2><span class=\"status {}\">{}</span> {id}</h2><p><b>{}: {}</b></p><p class=\"note\">{}</p>\
         <div class=\"wide\">{}</div><pre>{}</pre><p><code>{}</code></p><p>{links}</p></section>\n",
        group(each),
        each.entry.standing(),
        record.verdict,
        escaped(&record.cause),
        escaped(&about),
        side_by_side(&finding.before, finding.after.as_deref()),
        escaped(finding.explanation(false).account().to_string().trim_matches('\n')),
        escaped(&record.replay_command(&record.id)),
    )
}

fn side_by_side(before: &str, after: Option<&str>) -> String {
    let Some(after) = after else { return format!("<pre>{}</pre>", escaped(&diff::body(before).join("\n"))) };
    let cell = |class: &str, line: Option<&String>| {
        line.map_or("<td></td>".to_owned(), |line| format!("<td class=\"{class}\">{}</td>", escaped(line)))
    };
    let rows = |hunk: Hunk| match hunk {
        Hunk::Same(lines) => {
            lines.iter().map(|(old, new)| format!("<tr>{}{}</tr>", cell("", Some(old)), cell("", Some(new)))).collect()
        }
        Hunk::Skipped(count) => format!("<tr><td colspan=\"2\" class=\"note\">{count} lines</td></tr>"),
        Hunk::Changed { removed, added } => (0..removed.len().max(added.len()))
            .map(|line| format!("<tr>{}{}</tr>", cell("removed", removed.get(line)), cell("added", added.get(line))))
            .collect(),
    };
    let rows: String = diff::hunks(before, after).into_iter().map(rows).collect();
    format!("<table class=\"diff\"><tr><th>before</th><th>after</th></tr>{rows}</table>")
}

fn runs(triage: &Triage) -> String {
    if triage.runs.is_empty() {
        return String::new();
    }
    let verdicts = triage.tally().verdicts;
    let headings: String = verdicts.keys().map(|verdict| format!("<th class=\"number\">{verdict}</th>")).collect();
    let rows = triage.runs.iter().map(|run| {
        let summary = &run.summary;
        let counts: String = verdicts
            .keys()
            .map(|&verdict| format!("<td class=\"number\">{}</td>", summary.tally.count(verdict)))
            .collect();
        let runner = summary.llvm.as_ref().or(summary.runner.as_ref()).map_or("", String::as_str);
        format!(
            "<tr><td>{}</td><td>{}</td><td class=\"number\">{:.0}</td>{counts}</tr>",
            escaped(&run.title()),
            escaped(runner),
            summary.seconds
        )
    });
    format!(
        "<h2>Runs</h2><div class=\"wide\"><table><tr><th>Run</th><th>LLVM</th><th class=\"number\">Seconds</th>{headings}</tr>{}</table></div>",
        rows.collect::<String>()
    )
}
