//! JUnit XML: a case for each run, finding and problem.

use super::escaped;
use crate::{Triage, printable};

/// `inner` is XML.
fn case(class: &str, name: &str, inner: &str) -> String {
    let [class, name] = [class, name].map(|text| escaped(&printable(text)));
    format!("    <testcase classname=\"{class}\" name=\"{name}\">{inner}</testcase>\n")
}

pub(super) fn render(triage: &Triage) -> String {
    let mut cases: Vec<String> = triage.runs.iter().map(|run| case(&run.pass, &run.title(), "")).collect();
    let mut skipped = 0;
    for each in &triage.findings {
        let (entry, record) = (&each.entry, &each.finding.record);
        let message = escaped(&printable(&format!("{} in {}: {}", entry.verdict, record.function, entry.cause)));
        let inner = if entry.fails_the_run() {
            let explanation = escaped(&each.finding.explanation(false).to_string());
            format!("<failure type=\"{}\" message=\"{message}\">{explanation}</failure>", entry.verdict)
        } else if entry.is_fixed() {
            String::new()
        } else {
            skipped += 1;
            format!("<skipped message=\"{}: {message}\"/>", entry.standing())
        };
        cases.push(case(&entry.pass, &entry.id, &inner));
    }
    let error = |problem: &String| {
        case("passproof", problem, &format!("<error message=\"{}\"/>", escaped(&printable(problem))))
    };
    cases.extend(triage.problems.iter().map(error));
    let counts =
        format!("tests=\"{}\" failures=\"{}\" errors=\"{}\"", cases.len(), triage.failures(), triage.problems.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
         <testsuite name=\"passproof\" {counts} skipped=\"{skipped}\">\n{}  </testsuite>\n</testsuites>\n",
        cases.concat()
    )
}
