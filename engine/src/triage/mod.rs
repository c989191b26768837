//! Merges the output of campaigns, replays it on several LLVMs, and saves the reports.

mod artifacts;
mod gather;
mod search;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use passproof_passes::llc::Llc;
use passproof_reports::{
    BuildReport, Entry, Example, Finding, Known, KnownFinding, Replay, Status, Store, Triage, Triaged, counted,
};

use crate::exit::Exit;
use crate::finding::Identified;
use crate::frontend::{Frontend, note};
use crate::options::{ResultOptions, TriageOptions};
use crate::{filing, known, parallel, replay};

pub fn run(arguments: &TriageOptions, frontend: &dyn Frontend) -> Result<(Triage, Exit)> {
    let interrupt = frontend.interrupt_flag()?;
    // A list that is about to be written need not exist yet.
    let list = arguments.known.as_deref().filter(|path| arguments.write_known.is_none() || path.exists());
    let known = list.map(Known::load).transpose()?.unwrap_or_default();
    let written = arguments.write_known.as_ref().map(|path| path.as_ref().or(arguments.known.as_ref()));
    ensure!(written != Some(None), "--write-known needs a file of its own, or --known FILE");
    let llcs = match &arguments.llc[..] {
        [] => Llc::discover(),
        given => given.iter().map(|path| Llc::open(path)).collect::<Result<_, _>>()?,
    };
    let llcs: Vec<Llc> = llcs.into_iter().map(|llc| llc.with_interrupt(interrupt.clone())).collect();

    let mut gathered = gather::Gathered::from_folders(&arguments.dirs);
    artifacts::replay(&mut gathered, arguments, &interrupt)?;
    let builds = std::mem::take(&mut gathered.builds);
    let (findings, mut triage) = gathered.finish();
    ensure!(
        !findings.is_empty() || !triage.runs.is_empty(),
        "{}",
        triage.skipped.iter().chain(&triage.problems).cloned().collect::<Vec<_>>().join("; ")
    );
    let store = Store::open(&arguments.out)?;
    let mut findings: Vec<(Entry, Vec<Identified>)> = findings
        .into_iter()
        .map(|(entry, examples)| (entry, examples.into_iter().map(Identified::new).collect()))
        .collect();
    let listed: Vec<Option<&KnownFinding>> =
        findings.iter_mut().map(|(_, examples)| listed(&known, examples)).collect();
    let jobs = ResultOptions { jobs: arguments.jobs, ..ResultOptions::default() }.jobs();
    if let (Some(time), Some(llc)) = (arguments.search, llcs.iter().rev().max_by_key(|llc| llc.major())) {
        search::search(findings.iter_mut().map(|(_, examples)| &mut examples[0]).collect(), llc, time, jobs)?;
    }
    let judge = |((entry, examples), listed): (&(Entry, Vec<Identified>), Option<&KnownFinding>)| {
        triaged(entry.clone(), examples[0].finding.clone(), &llcs, listed, arguments, &store)
    };
    parallel::for_each(jobs, findings.iter().zip(listed), judge, |triaged| {
        triaged.map(|triaged| triage.findings.push(triaged))
    })?;
    triage.findings.sort_by_key(|each| (!each.entry.fails_the_run(), each.entry.is_fixed()));
    let passes: BTreeSet<&str> = triage.runs.iter().flat_map(|run| run.pass.split(',')).collect();
    let met: BTreeSet<String> = findings.iter().flat_map(|(_, examples)| examples[0].identity.ids()).collect();
    triage.absent = known
        .findings
        .iter()
        .filter(|known| passes.contains(&*known.pass) && !met.contains(&known.id))
        .cloned()
        .collect();

    save_whole_build(builds, &mut triage, &store)?;
    store.save_reports(&triage)?;
    if let Some(path) = written.flatten() {
        let is_open = |id: &str| triage.findings.iter().any(|each| each.entry.id == id && !each.entry.is_fixed());
        let open = findings.iter().filter(|(entry, _)| is_open(&entry.id));
        write_known(path, &open.map(|(entry, examples)| (&examples[..], entry.count)).collect::<Vec<_>>())?;
    }
    let exit = match triage.failures() {
        0 if triage.problems.is_empty() => Exit::Clean,
        0 => Exit::Unusable,
        _ => Exit::Finding,
    };
    Ok((triage, exit))
}

/// One report from those of the shards. It names the shards that are missing.
fn save_whole_build(parts: Vec<BuildReport>, triage: &mut Triage, store: &Store) -> Result<()> {
    if parts.is_empty() {
        return Ok(());
    }
    let mut whole = BuildReport::default();
    parts.into_iter().for_each(|part| whole.merge(part));
    let is_missing = |name: &&String| whole.functions.iter().all(|function| function.chain.function != **name);
    let missing = whole.named_functions.iter().filter(is_missing);
    triage.problems.extend(missing.map(|name| format!("no shard has a function named {name}")));
    triage.problems.extend(whole.functions.is_empty().then(|| "no function of the build was checked".to_owned()));
    whole.errors.extend_from_slice(&triage.problems);
    whole.save(store)?;
    note(format!("the report of {} is {}", counted(whole.functions.len() as u64, "function"), whole.page_name()));
    Ok(())
}

/// The entry of the list that recognises all the examples of a finding. One that it does not is moved to the front.
fn listed<'a>(known: &'a Known, examples: &mut [Identified]) -> Option<&'a KnownFinding> {
    let stored: Vec<Example> = examples.iter().filter_map(|example| Example::of(&example.finding)).collect();
    let entry_of = |Identified { finding, identity }: &Identified| {
        // Only its campaign could ask the compiler about the entry's examples, and it has been told no.
        let is_apart = finding.record.id == identity.id_apart() && !stored.is_empty() && finding.record.reduced;
        let vouches = |example: &Example| {
            if is_apart { stored.contains(example) } else { example.reference != finding.is_llvms() }
        };
        known::candidates(known, identity)
            .into_iter()
            .find(|it| it.examples.is_empty() || it.examples.iter().any(vouches))
    };
    let entries: Vec<Option<&KnownFinding>> = examples.iter().map(entry_of).collect();
    let stranger = entries.iter().position(Option::is_none).unwrap_or(0);
    examples[..=stranger].rotate_right(1);
    entries[stranger]
}

fn write_known(path: &Path, findings: &[(&[Identified], u64)]) -> Result<()> {
    let [old, new] = known::update_file(path, findings)?;
    let updated = old.findings.iter().zip(&new.findings).filter(|(old, new)| old != new).count();
    let added = counted((new.findings.len() - old.findings.len()) as u64, "finding");
    note(format!("added {added} to {}, and updated {updated}", path.display()));
    Ok(())
}

/// A known finding is fixed once the newest LLVM gets it right, and any other once all those that were named do.
fn triaged(
    mut entry: Entry,
    mut finding: Finding,
    llcs: &[Llc],
    listed: Option<&KnownFinding>,
    arguments: &TriageOptions,
    store: &Store,
) -> Result<Triaged> {
    let replayed = if finding.is_llvms() { llcs } else { &[] };
    let versions: Vec<Replay> =
        replayed.iter().map(|llc| replay::replay(&finding, llc, arguments.timeout)).collect::<Result<_, _>>()?;
    let newest = versions.iter().rev().max_by_key(|replay| replay.major);
    entry.status = match listed {
        Some(_) if newest.is_some_and(Replay::is_good) => Status::Fixed,
        Some(_) => Status::Known,
        None if !arguments.llc.is_empty() && newest.is_some() && versions.iter().all(Replay::is_good) => Status::Fixed,
        None => Status::New,
    };
    let bad = replayed.iter().zip(&versions).filter(|(_, replay)| replay.verdict.is_finding());
    let own = replayed.iter().find(|llc| Some(llc.version()) == finding.record.llvm.as_deref());
    if let Some(llc) = bad.map(|(llc, _)| llc).max_by_key(|llc| llc.major()).or(own) {
        filing::show(&mut finding, llc);
        if arguments.runs_ir && finding.program.is_none() {
            filing::run(&mut finding, llc);
        }
    }
    (entry.reached_from, entry.searched) = (finding.record.reached_from, finding.record.searched);
    entry.dir = Some(store.save(&finding)?.to_string_lossy().into_owned());
    let triaged = Triaged::new(entry, finding, versions, listed.map(|known| known.link.clone()).unwrap_or_default());
    store.save_versions(&triaged.finding, &triaged.versions)?;
    Ok(triaged)
}
