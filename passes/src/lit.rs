//! The `RUN:` lines of an LLVM test, read as data. The file is not trusted: no shell sees a line, and only options
//! that steer code generation are passed on.

use passproof_mir::ir::IrModule;

use crate::REWRITER;
use crate::llc::Options;

/// Options whose value may stand in the next word.
const WITH_VALUE: &str = "mtriple march mcpu mattr run-pass passes o x filetype start-before start-after stop-before \
                          stop-after debug-only relocation-model code-model";
/// An option with one of these words in its name only reports or checks, and is left out.
const REPORTING_WORDS: &str = "o x filetype stop verify show print dump debug debugify stats time remarks verbose \
                               simplify view dot trace dcpl";
/// An option with one of these words in its name may read or write a file, or start a program.
const FILE_WORDS: &str = "file files filename path dir directory output out log plugin plugins crash profile channel \
                          summary export help replay list abilist lto thinlto";
/// More such options, by their whole names.
const FILE_OPTIONS: &str = "load version basic-block-sections";

/// One distinct way in which a test runs llc.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Of the first `RUN:` that does so.
    pub line: usize,
    pub options: Options,
    /// Those of `-run-pass`, in order. Empty for IR, which goes through the whole pipeline.
    pub passes: Vec<String>,
    /// For MIR, in place of `passes`.
    pub stretch: Option<Stretch>,
}

/// A part of llc's pipeline.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    pub start: Boundary,
    pub stop: Boundary,
}

/// What an option such as `-start-before=PASS,N` names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Boundary {
    pub pass: String,
    pub instance: usize,
    pub is_after: bool,
}

impl Boundary {
    fn new(option: &str, value: &str) -> Result<Self, String> {
        let (pass, instance) = value.split_once(',').unwrap_or((value, "0"));
        let instance = instance.parse().map_err(|_| format!("`-{option}={value}` names no place"))?;
        Ok(Self { pass: pass.to_owned(), instance, is_after: option.ends_with("after") })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub line: usize,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lit {
    pub runs: Vec<Run>,
    pub skipped: Vec<Skipped>,
}

/// Reads the `RUN:` lines of a `.mir` test, or else of an `.ll` one.
pub fn read(text: &str, is_mir: bool) -> Lit {
    let own_triple = IrModule::triple_in(text);
    let mut lit = Lit::default();
    let mut seen: rustc_hash::FxHashSet<(Options, Vec<String>, Option<Stretch>)> = Default::default();
    for (line, command) in commands(text) {
        match llc_arguments(&command).and_then(|words| run(line, words, is_mir, own_triple)) {
            Ok(run) if seen.insert((run.options.clone(), run.passes.clone(), run.stretch.clone())) => {
                lit.runs.push(run)
            }
            Ok(_) => {}
            Err(reason) => lit.skipped.push(Skipped { line, reason }),
        }
    }
    lit
}

/// Whether a test has the pass in its file's name or in a `RUN:` line, also as a part of an option such as
/// `-stress-early-ifcvt`. An allocator and its rewriter stand for each other.
pub fn names(file: &str, text: &str, pass: &str) -> bool {
    let aliases: &[&str] = match pass {
        REWRITER => &["greedy", "regallocbasic"],
        "greedy" => &[REWRITER],
        _ => &[],
    };
    let has_pass = |text: &str| aliases.iter().chain([&pass]).any(|name| text.contains(name));
    has_pass(file) || (has_pass(text) && commands(text).iter().any(|(_, command)| has_pass(command)))
}

/// Whether the file is a test that compares a program's output with its own `CHECK:` lines.
pub fn is_test(text: &str) -> bool {
    text.contains("RUN:") && commands(text).iter().any(|(_, command)| command.contains("FileCheck"))
}

/// Each command with its first line. A line that ends in a backslash goes on at the next `RUN:`.
fn commands(text: &str) -> Vec<(usize, String)> {
    let mut commands: Vec<(usize, String)> = Vec::new();
    let mut goes_on = false;
    for (index, line) in text.lines().enumerate() {
        if line.trim_start_matches(['#', ';', ' ']).trim_end() == "END." {
            break;
        }
        // In a string it is the program's own text.
        let Some((_, command)) = line.split_once("RUN:").filter(|(ahead, _)| !ahead.contains('"')) else { continue };
        let piece = command.trim_end().trim_end_matches('\\');
        match commands.last_mut() {
            Some((_, earlier)) if goes_on => earlier.push_str(piece),
            _ => commands.push((index + 1, piece.to_owned())),
        }
        goes_on = command.trim_end().ends_with('\\');
    }
    commands
}

/// The words of the command's first stage, which must be llc, without redirections.
fn llc_arguments(command: &str) -> Result<Vec<String>, String> {
    let stage = command.split(['|', ';']).next().unwrap_or_default().split("&&").next().unwrap_or_default();
    let mut words = shlex::split(stage).ok_or("it has an open quote")?.into_iter();
    match words.next().as_deref() {
        Some("llc") => {}
        Some("not") => return Err("it expects a failure".to_owned()),
        _ => return Err("it does not begin with llc".to_owned()),
    }
    let mut arguments: Vec<String> = Vec::new();
    while let Some(word) = words.next() {
        let operator = word.trim_start_matches(['1', '2', '&']);
        if !operator.starts_with('>') {
            arguments.push(word.trim_start_matches('<').to_owned());
        } else if operator.trim_start_matches('>').is_empty() {
            words.next();
        }
    }
    Ok(arguments)
}

fn run(line: usize, words: Vec<String>, is_mir: bool, own_triple: Option<&str>) -> Result<Run, String> {
    let mut run: Run = Run { line, options: Options::default(), passes: Vec::new(), stretch: None };
    let (mut start, mut stop) = (None, None);
    let mut march: Option<String> = None;
    for (name, value) in options(words)? {
        let text = value.clone().unwrap_or_default();
        match name.as_str() {
            "mtriple" => run.options.triple = Some(text),
            "march" => march = Some(text),
            "mcpu" => run.options.cpu = Some(text),
            "mattr" => run.options.attrs = Some(run.options.attrs.map_or(text.clone(), |all| format!("{all},{text}"))),
            "run-pass" | "passes" => {
                run.passes.extend(text.split(',').filter(|&pass| pass != "none").map(str::to_owned))
            }
            "start-before" | "start-after" => start = Some(Boundary::new(&name, &text)?),
            "stop-before" | "stop-after" => stop = Some(Boundary::new(&name, &text)?),
            _ => run.options.args.extend(passed_on(&name, value.as_deref())?),
        }
    }
    if let Some(march) = march {
        // `-march` replaces the first part of the triple.
        let triple = run.options.triple.as_deref().or(own_triple).unwrap_or_default();
        let rest = triple.trim_start_matches(|c: char| c != '-');
        run.options.triple = Some(if triple.starts_with(&march) { triple.to_owned() } else { march + rest });
    }
    match (start, stop) {
        (Some(start), Some(stop)) if is_mir && run.passes.is_empty() => {
            return Ok(Run { stretch: Some(Stretch { start, stop }), ..run });
        }
        (Some(_), _) => return Err("it starts in the middle of the pipeline".to_owned()),
        (None, _) => {}
    }
    match (is_mir, run.passes.is_empty()) {
        (true, true) => Err("it names no pass to run".to_owned()),
        (false, false) => Err("it runs single passes on IR".to_owned()),
        _ => Ok(run),
    }
}

/// Each option's name and value.
fn options(words: Vec<String>) -> Result<Vec<(String, Option<String>)>, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,+".contains(c);
    let mut options: Vec<(String, Option<String>)> = Vec::new();
    let mut reads_the_test = false;
    let mut words = words.into_iter().filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        reads_the_test |= word == "%s";
        if word == "%s" || word == "-" {
            continue;
        }
        let option = word.strip_prefix('-').ok_or_else(|| format!("it reads `{}`", word.escape_debug()))?;
        let (name, value) = match option.trim_start_matches('-').split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None if is_among(option.trim_start_matches('-'), WITH_VALUE) => {
                (option.trim_start_matches('-'), words.next())
            }
            None => (option.trim_start_matches('-'), None),
        };
        if !is_among(name, "stop-before stop-after") && name.split('-').any(|part| is_among(part, REPORTING_WORDS)) {
            continue;
        }
        if name.is_empty() || !name.chars().chain(value.as_deref().unwrap_or_default().chars()).all(is_plain) {
            return Err(format!("the option `{}` has a path or a substitution", word.escape_debug()));
        }
        options.push((name.to_owned(), value));
    }
    if reads_the_test { Ok(options) } else { Err("llc does not read the test itself".to_owned()) }
}

fn passed_on(name: &str, value: Option<&str>) -> Result<Option<String>, String> {
    // `-Ifolder` joins its value to its name.
    if is_among(name, FILE_OPTIONS) || name.starts_with('I') || name.split('-').any(|part| is_among(part, FILE_WORDS)) {
        return Err(format!("the option `-{name}` may touch files"));
    }
    Ok(match value {
        // The default, so that it does not make a run distinct.
        None if name == "O2" => None,
        None => Some(format!("-{name}")),
        Some(value) => Some(format!("-{name}={value}")),
    })
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|each| each == word)
}
