//! `passproof compare`.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use passproof_conformance::{Confirmation, Tools, confirm};
use passproof_mir::{Document, Function, documents};
use passproof_passes::Pass;
use passproof_passes::llc::{Llc, Options, Outcome, Pair};
use passproof_reports::{Checked, Judge, Tally};

use super::{name_of, read};
use crate::arguments::{Compare, TargetArgs};
use crate::collector::Effort;
use crate::exit::Exit;
use crate::output::{Output, note};
use crate::session::{Session, Verdicts, interrupt_flag};
use crate::{parallel, selection};

const FUNCTIONS_A_JOB: usize = 64;
/// How many functions of each side the target is inferred from.
const SAMPLE: usize = 16;

pub fn execute(arguments: &Compare) -> Result<Exit> {
    let texts = [read(&arguments.before)?, read(&arguments.after)?];
    let files = [name_of(&arguments.before), name_of(&arguments.after)];
    let pass = arguments.pass.clone().unwrap_or_default();
    let pairs = matched(&texts, &files)?;
    let parse = |pair: &[Document; 2]| Ok([pair[0].parse(&files[0])?, pair[1].parse(&files[1])?]);
    let sample: Vec<[Function; 2]> = pairs.iter().take(SAMPLE).map(parse).collect::<Result<_>>()?;
    let options = options(arguments, &texts, &sample)?;
    let [ir, after_ir] = texts.each_ref().map(|text| documents(text).ir());
    // Only *after* may name the CPU, where llc printed it from a file with no IR.
    let cpu_of =
        |ir: &Option<String>, name: &str| Judge::new(&pass, &options, ir.clone()).setting(name).options.clone();
    let options = if ir.is_none() { cpu_of(&after_ir, &sample[0][1].name) } else { options.clone() };
    let judge = Judge::new(&pass, &options, ir);
    if let Err(error) = &judge.clone().setting(&sample[0][0].name).target {
        bail!("{error}");
    }

    let tools = arguments.qemu.then(Llc::newest).transpose()?.as_ref().map(Tools::beside);
    let session = Session::new(&arguments.results, Effort::None, interrupt_flag()?)?;
    let work = |chunk: &[[Document; 2]]| -> Result<(Verdicts, Vec<Option<Confirmation>>)> {
        let mut judge = judge.clone();
        let each = |pair| parse(pair).map(|[before, after]| judge.judge(Pair { before, outcome: Outcome::Ran(after) }));
        let judged: Vec<Checked> = chunk.iter().map(each).collect::<Result<_>>()?;
        let confirmations =
            judged.iter().map(|checked| confirmation(tools.as_ref(), checked)).collect::<Result<_>>()?;
        Ok((session.record(None, &files[0], judged)?, confirmations))
    };
    let (mut output, mut tally) = (Output::new(arguments.results.json), Tally::default());
    let chunks = pairs.chunks(FUNCTIONS_A_JOB).take_while(|_| !session.is_interrupted());
    parallel::for_each(session.jobs, chunks, work, |verdicts| {
        let (verdicts, confirmations) = verdicts?;
        tally.merge(&verdicts.tally);
        for (mut line, confirmation) in verdicts.lines.into_iter().zip(confirmations) {
            line.qemu = confirmation;
            output.line(&line)?;
        }
        Ok(())
    })?;
    let summary = session.summary(&tally, None);
    output.summary(&summary)?;
    Ok(session.exit(&summary, summary.interrupted.then(String::new)))
}

fn confirmation(tools: Option<&Tools>, checked: &Checked) -> Result<Option<Confirmation>> {
    let Checked { setting, before, after, outcome, .. } = checked;
    let (Some(tools), Ok(target), Some(after), Some(example)) =
        (tools, &setting.target, after, &outcome.counterexample)
    else {
        return Ok(None);
    };
    Ok(Some(confirm(tools, target, [before, after], example)?))
}

/// Pairs functions by name. Two lone functions are a pair whatever their names.
fn matched<'a>(texts: &'a [String; 2], files: &[String; 2]) -> Result<Vec<[Document<'a>; 2]>> {
    let [before, after]: [Vec<Document>; 2] = texts.each_ref().map(|text| documents(text).collect());
    ensure!(!before.is_empty(), "{} holds no function", files[0]);
    if let ([before], [after]) = (&before[..], &after[..]) {
        return Ok(vec![[*before, *after]]);
    }
    let name = |document: &Document, file: &str| -> Result<String> {
        document.name().map_or_else(|| Ok(document.parse(file)?.name), |name| Ok(name.into_owned()))
    };
    let mut results: HashMap<String, Vec<Document>> = HashMap::new();
    for document in after.into_iter().rev() {
        results.entry(name(&document, &files[1])?).or_default().push(document);
    }
    let pair = |document: Document<'a>| {
        let name = name(&document, &files[0])?;
        let result = results.get_mut(&name).and_then(Vec::pop);
        Ok([document, result.with_context(|| format!("{} has no function '{name}'", files[1]))?])
    };
    before.into_iter().map(pair).collect()
}

fn options(arguments: &Compare, texts: &[String; 2], sample: &[[Function; 2]]) -> Result<Options> {
    let passes = arguments.pass.as_slice();
    let is_typo = |pass: &String| Pass::named(pass).is_none() && Pass::nearest(pass).is_some();
    ensure!(!passes.iter().any(is_typo), selection::no_target(passes));
    let names_a_target = |text: &&String| TargetArgs::default().for_mir(text, &[]).triple.is_some();
    let options = arguments.target.for_mir(texts.iter().find(names_a_target).unwrap_or(&texts[0]), passes);
    if options.triple.is_some() {
        return Ok(options);
    }
    let options = selection::infer(&arguments.target, &sample.iter().flatten().collect::<Vec<_>>())?;
    note(format!("nothing names the target: taking {}", options.arguments().join(" ")));
    Ok(options)
}
