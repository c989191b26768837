//! Compares the functions of two MIR files.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};
use passproof_conformance::{Confirmation, Tools, confirm};
use passproof_mir::{Document, Function, documents};
use passproof_passes::Pass;
use passproof_passes::llc::{Llc, Options, Outcome, Pair};
use passproof_reports::Tally;

use crate::collector::Effort;
use crate::exit::Exit;
use crate::files::{name_of, read};
use crate::frontend::{Event, Frontend, note};
use crate::judge::{Checked, ModuleJudge};
use crate::options::{CompareOptions, TargetOptions};
use crate::session::{CheckingSession, FileVerdicts};
use crate::{parallel, selection};

const FUNCTIONS_A_JOB: usize = 64;
/// How many functions of each side the target is inferred from.
const SAMPLE: usize = 16;

/// The functions of two files, in pairs, and what they are compiled for.
struct Comparison<'a> {
    pairs: Vec<[Document<'a>; 2]>,
    /// The functions that the pass has made for the others to call.
    outlined: Vec<Function>,
    /// Says which functions only one file has.
    unpaired: Vec<String>,
    files: &'a [String; 2],
    pass: &'a str,
    options: Options,
    ir: Option<String>,
    /// That of *after*.
    later_ir: Option<String>,
    /// Whether nothing names the target.
    is_inferred: bool,
}

impl<'a> Comparison<'a> {
    fn new(texts: [&'a str; 2], files: &'a [String; 2], pass: Option<&'a str>, target: &TargetOptions) -> Result<Self> {
        let outlined = outlined(texts, &files[1])?;
        let (pairs, unpaired) = matched(texts, files, &outlined)?;
        ensure!(!pairs.is_empty(), unpaired.join("; "));
        let sample: Vec<[Function; 2]> =
            pairs.iter().take(SAMPLE).map(|pair| parse(pair, files)).collect::<Result<_>>()?;
        let mut options = named_options(pass, target, texts)?;
        let is_inferred = options.triple.is_none();
        if is_inferred {
            options = selection::infer(target, &sample.iter().flatten().collect::<Vec<_>>())?;
        }
        let (pass, [ir, later_ir]) = (pass.unwrap_or_default(), texts.map(|text| documents(text).ir()));
        if ir.is_none() {
            // Only *after* may name the CPU, where llc printed it from a file with no IR.
            options = ModuleJudge::new(pass, &options, later_ir.clone()).setting(&sample[0][1].name).options.clone();
        }
        if let Err(error) = &ModuleJudge::new(pass, &options, ir.clone()).setting(&sample[0][0].name).target {
            bail!("{error}");
        }
        Ok(Self { pairs, outlined, unpaired, files, pass, options, ir, later_ir, is_inferred })
    }

    fn new_judge(&self) -> ModuleJudge<'_> {
        ModuleJudge::across(self.pass, &self.options, self.ir.clone(), self.later_ir.as_deref())
    }

    fn judge(&self, mut judge: ModuleJudge, pairs: &[[Document; 2]]) -> Result<Vec<Checked>> {
        let mut each = |[before, mut after]: [Function; 2]| {
            after.adopt_outlined(&self.outlined);
            judge.judge(Pair { before, outcome: Outcome::Ran(after) })
        };
        pairs.iter().map(|pair| parse(pair, self.files).map(&mut each)).collect()
    }
}

fn parse(pair: &[Document; 2], files: &[String; 2]) -> Result<[Function; 2]> {
    Ok([pair[0].parse(&files[0])?, pair[1].parse(&files[1])?])
}

pub fn run(arguments: &CompareOptions, frontend: &mut dyn Frontend) -> Result<Exit> {
    let texts = [read(&arguments.before)?, read(&arguments.after)?];
    let files = [name_of(&arguments.before), name_of(&arguments.after)];
    let comparison = Comparison::new([&texts[0], &texts[1]], &files, arguments.pass.as_deref(), &arguments.target)?;
    if comparison.is_inferred {
        note(format!("nothing names the target: taking {}", comparison.options.arguments().join(" ")));
    }
    let judge = comparison.new_judge();

    let tools = arguments.qemu.then(Llc::newest).transpose()?.as_ref().map(Tools::beside);
    let session = CheckingSession::new(&arguments.results, Effort::None, frontend.interrupt_flag()?)?;
    let work = |chunk: &[[Document; 2]]| -> Result<(FileVerdicts, Vec<Option<Confirmation>>)> {
        let judged = comparison.judge(judge.clone(), chunk)?;
        let confirmations =
            judged.iter().map(|checked| confirmation(tools.as_ref(), checked)).collect::<Result<_>>()?;
        Ok((session.record(None, &files[0], judged)?, confirmations))
    };
    let mut tally = Tally::default();
    let chunks = comparison.pairs.chunks(FUNCTIONS_A_JOB).take_while(|_| !session.is_interrupted());
    parallel::for_each(session.jobs, chunks, work, |verdicts| {
        let (verdicts, confirmations) = verdicts?;
        tally.merge(&verdicts.tally);
        for (mut line, confirmation) in verdicts.lines.into_iter().zip(confirmations) {
            line.qemu = confirmation;
            frontend.show(Event::Function(&line))?;
        }
        Ok(())
    })?;
    session.finish(&mut tally);
    let summary = session.summary(&tally, None);
    frontend.show(Event::Summary(&summary))?;
    let unpaired = Some(comparison.unpaired.join("; ")).filter(|text| !text.is_empty());
    // A finding would otherwise leave it unsaid.
    unpaired.iter().for_each(|text| note(format!("error: {text}")));
    Ok(session.exit(&summary, unpaired.map(|_| String::new()), arguments.undecided))
}

fn confirmation(tools: Option<&Tools>, checked: &Checked) -> Result<Option<Confirmation>> {
    let Checked { setting, before, after, outcome, .. } = checked;
    let (Some(tools), Ok(target), Some(after), Some(example)) =
        (tools, &setting.target, after, &outcome.counterexample)
    else {
        return Ok(None);
    };
    // To QEMU's driver, an outlined function would be just another callee.
    if !after.outlined.is_empty() {
        return Ok(None);
    }
    Ok(Some(confirm(tools, target, [before, after], example)?))
}

/// The functions that *after* defines and calls, and that *before* neither defines nor names.
fn outlined([before, after]: [&str; 2], file: &str) -> Result<Vec<Function>> {
    let old: HashSet<_> = documents(before).filter_map(|document| document.name()).collect();
    let mut made = Vec::new();
    for document in documents(after) {
        let Some(name) = document.name().filter(|name| !old.contains(name)) else { continue };
        let global = format!("@{name}");
        let calls = |caller: Document| caller.name().as_ref() != Some(&name) && caller.text.contains(&global);
        if !before.contains(&global) && documents(after).any(calls) {
            made.push(document.parse(file)?);
        }
    }
    Ok(made)
}

/// Pairs functions by name, and says which are left over. Two lone functions are a pair whatever their names.
fn matched<'a>(
    texts: [&'a str; 2],
    files: &[String; 2],
    outlined: &[Function],
) -> Result<(Vec<[Document<'a>; 2]>, Vec<String>)> {
    let [before, mut after]: [Vec<Document>; 2] = texts.map(|text| documents(text).collect());
    after.retain(|document| !outlined.iter().any(|made| document.name().is_some_and(|name| name == made.name)));
    ensure!(!before.is_empty(), "{} holds no function", files[0]);
    if let ([before], [after]) = (&before[..], &after[..]) {
        return Ok((vec![[*before, *after]], Vec::new()));
    }
    let name = |document: &Document, file: &str| -> Result<String> {
        document.name().map_or_else(|| Ok(document.parse(file)?.name), |name| Ok(name.into_owned()))
    };
    let mut results: BTreeMap<String, Vec<Document>> = BTreeMap::new();
    for document in after.into_iter().rev() {
        results.entry(name(&document, &files[1])?).or_default().push(document);
    }
    let (mut pairs, mut only_before) = (Vec::new(), Vec::new());
    for document in before {
        let name = name(&document, &files[0])?;
        match results.get_mut(&name).and_then(Vec::pop) {
            Some(result) => pairs.push([document, result]),
            None => only_before.push(name),
        }
    }
    let only_after: Vec<String> = results.into_iter().filter(|(_, left)| !left.is_empty()).map(|it| it.0).collect();
    let lacking =
        [(&files[1], only_before), (&files[0], only_after)].into_iter().filter(|(_, names)| !names.is_empty());
    Ok((pairs, lacking.map(|(file, names)| format!("{file} has no function '{}'", names.join("', '"))).collect()))
}

fn named_options(pass: Option<&str>, target: &TargetOptions, texts: [&str; 2]) -> Result<Options> {
    let passes = Vec::from_iter(pass.map(str::to_owned));
    let is_typo = |pass: &String| Pass::named(pass).is_none() && Pass::nearest(pass).is_some();
    ensure!(!passes.iter().any(is_typo), selection::no_target(&passes));
    let names_a_target = |text: &&str| TargetOptions::default().for_mir(text, &[]).triple.is_some();
    Ok(target.for_mir(texts.into_iter().find(names_a_target).unwrap_or(texts[0]), &passes))
}

/// The verdicts on the functions of two texts, which must pair up. Nothing is shown or saved.
pub fn texts(before: &str, after: &str, target: &TargetOptions) -> Result<Vec<Checked>> {
    let files = ["before", "after"].map(str::to_owned);
    let comparison = Comparison::new([before, after], &files, None, target)?;
    ensure!(comparison.unpaired.is_empty(), comparison.unpaired.join("; "));
    comparison.judge(comparison.new_judge(), &comparison.pairs)
}
