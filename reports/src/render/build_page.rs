//! The page of a build. Its script draws only the rows of the map that are in view, from data that the page holds.

use askama::Template;
use indexmap::IndexSet;
use passproof_verify::Verdict;
use serde::Serialize;

use super::visible;
use crate::{BuildReport, FunctionReport, Link, counted, printable, shell_words};

#[derive(Template)]
#[template(path = "build.html")]
struct Page<'a> {
    report: &'a BuildReport,
    headline: String,
    data: String,
}

/// Texts that repeat are given by their place in `texts`.
#[derive(Serialize)]
struct Data {
    columns: Vec<String>,
    texts: Vec<String>,
    /// The name, the command and the provenance of each.
    files: Vec<[String; 3]>,
    functions: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    file: usize,
    verdict: Verdict,
    selection: Verdict,
    /// The pass and the reason.
    weakest: Option<[usize; 2]>,
    /// A character for each column: the position of its verdict in [`Verdict::ALL`], or a space.
    cells: String,
    /// The column, the id of a finding, and the sentences of each link that has any.
    notes: Vec<(usize, Option<String>, Vec<usize>)>,
}

type Column<'a> = (&'a str, usize);

pub(crate) fn render(report: &BuildReport) -> String {
    let counts: Vec<String> = report.chains().iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
    let mut headline = counted(report.functions.len() as u64, "function");
    if !counts.is_empty() {
        headline += &format!(": {}", counts.join(", "));
    }
    let data = serde_json::to_string(&data_of(report)).expect("the data has no map");
    // No text can then end the script.
    visible(&Page { report, headline, data: data.replace('<', "\\u003c") }.to_string())
}

/// The passes that have changed something, in the order of the pipelines.
fn columns(report: &BuildReport) -> IndexSet<Column<'_>> {
    let mut all: IndexSet<Column> = IndexSet::new();
    for file in &report.files {
        let mut next = 0;
        for (pass, instance) in &file.passes {
            let column = (pass.as_str(), *instance);
            next = 1 + all.get_index_of(&column).unwrap_or_else(|| all.insert_before(next, column).0);
        }
    }
    let used: IndexSet<Column> = report.functions.iter().flat_map(|function| &function.links).map(column_of).collect();
    all.retain(|column| used.contains(column));
    all.extend(used);
    all
}

fn column_of(link: &Link) -> Column<'_> {
    (&link.pass, link.instance)
}

fn data_of(report: &BuildReport) -> Data {
    let columns = columns(report);
    let mut places: IndexSet<(&str, Option<&str>)> = IndexSet::new();
    let mut files = Vec::new();
    for file in report.files.iter().filter(|file| places.insert((&file.file, file.object.as_deref()))) {
        let name = file.object.as_ref().map_or_else(|| file.file.clone(), |object| format!("{} ({object})", file.file));
        let command = format!("{}: {}", file.compiler.version, shell_words(&file.flags));
        files.push([printable(&name), printable(&command), file.provenance.sentence().to_owned()]);
    }
    let mut texts: IndexSet<String> = IndexSet::new();
    let mut functions = Vec::new();
    for FunctionReport { chain, links } in &report.functions {
        let mut text = |text: &str| texts.insert_full(printable(text)).0;
        let (mut cells, mut notes) = (vec![' '; columns.len()], Vec::new());
        for link in links {
            let Some(column) = columns.get_index_of(&column_of(link)) else { continue };
            cells[column] = char::from(b'0' + link.verdict as u8);
            let apart = link
                .assumptions
                .iter()
                .map(|it| format!("`{}` and `{}` do not overlap, by {}", it.first.text, it.second.text, it.reason));
            let sentences = [link.reason.clone()].into_iter().filter(|reason| !reason.is_empty()).chain(apart);
            let sentences: Vec<usize> = sentences.map(|sentence| text(&sentence)).collect();
            if !sentences.is_empty() || link.id.is_some() {
                notes.push((column, link.id.clone(), sentences));
            }
        }
        functions.push(Row {
            name: printable(&chain.function),
            file: places.get_index_of(&(chain.file.as_str(), chain.object.as_deref())).unwrap_or_default(),
            verdict: chain.verdict,
            selection: chain.selection,
            weakest: chain.weakest.as_ref().map(|weakest| [text(&weakest.pass), text(&weakest.reason)]),
            cells: cells.into_iter().collect(),
            notes,
        });
    }
    let title = |&(pass, instance): &Column| {
        if instance == 0 { printable(pass) } else { printable(&format!("{pass},{instance}")) }
    };
    Data { columns: columns.iter().map(title).collect(), texts: texts.into_iter().collect(), files, functions }
}
