//! Looks for IR that reaches the findings which so far have only MIR.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use passproof_mir::Module;
use passproof_passes::llc::{Llc, Options};
use passproof_passes::{Input, Runner};
use passproof_reports::Reach;
use passproof_verify::Verdict;

use crate::campaign::from_ir::{IrCampaign, file};
use crate::campaign::{Campaign, batches};
use crate::checker::Checker;
use crate::collector::{identity_once_reduced, rough_look};
use crate::finding::Identified;
use crate::frontend::note;
use crate::options::{CampaignOptions, Level, RunnerOptions, TargetOptions};
use crate::session::is_interrupt;
use crate::{filing, parallel};

/// Few, so that the search ends soon after its time.
const FUNCTIONS_A_MODULE: usize = 32;
/// How many failures that look alike are reduced to learn their ids.
const REDUCTIONS_A_LOOK: u32 = 3;

/// Findings of one pass and subtarget share a campaign, and the campaigns share the time.
pub fn search(findings: Vec<&mut Identified>, llc: &Llc, time: Duration, jobs: usize) -> Result<()> {
    let mut groups: Vec<((String, Options), Vec<&mut Identified>)> = Vec::new();
    for each in findings.into_iter().filter(|it| it.finding.is_llvms() && it.finding.record.reached_from == Reach::Mir)
    {
        let key = (each.finding.record.pass.clone(), each.finding.options());
        match groups.iter_mut().find(|(own, _)| *own == key) {
            Some((_, group)) => group.push(each),
            None => groups.push((key, vec![each])),
        }
    }
    let (started, share) = (Instant::now(), time.div_f64(groups.len().div_ceil(jobs).max(1) as f64));
    let work = |((pass, options), mut group): ((String, Options), Vec<&mut Identified>)| {
        let (own_start, left) = (Instant::now(), time.saturating_sub(started.elapsed()));
        match search_one(&pass, &options, &mut group, llc, || own_start.elapsed() < share.min(left)) {
            Err(error) if !is_interrupt(&error) => {
                note(format!("no search for IR that reaches {pass}: {error:#}"));
                Ok(())
            }
            result => result,
        }
    };
    parallel::for_each(jobs, groups.into_iter(), work, |result| result)
}

fn search_one(
    pass: &str,
    options: &Options,
    group: &mut [&mut Identified],
    llc: &Llc,
    goes_on: impl Fn() -> bool,
) -> Result<()> {
    if !goes_on() {
        return Ok(());
    }
    let Options { triple, cpu, attrs, model, args, .. } = options.clone();
    let arguments = CampaignOptions {
        pass: vec![pass.to_owned()],
        from: Level::Ir,
        // Each search goes on from the last one's count, so it tries other functions.
        seed: group.iter().map(|each| each.finding.record.searched).max(),
        target: TargetOptions { triple, cpu, attrs, model },
        runner: RunnerOptions { llc_args: args, ..RunnerOptions::default() },
        ..CampaignOptions::default()
    };
    let campaign = Campaign::new(&arguments, Checker::new(Runner::Llc(llc.clone())))?;
    let mut from_ir = IrCampaign::new(&campaign)?;
    from_ir.is_rushed = true;
    let ids: Vec<Vec<String>> = group.iter().map(|each| ids_of(each, &campaign.checker)).collect::<Result<_>>()?;
    let mut reductions = HashMap::new();
    let is_open = |each: &Identified| each.finding.record.reached_from == Reach::Mir;
    for batch in batches(u64::MAX, None).flat_map(|batch| batch.cut(FUNCTIONS_A_MODULE)) {
        if !goes_on() || !group.iter().any(|each| is_open(each)) {
            break;
        }
        // The finding's own subtarget, of which the campaign may have made several.
        let (options, functions) = (&Options { force_cpu: false, ..options.clone() }, from_ir.functions(&batch));
        for (function, checked) in functions.iter().zip(from_ir.screen(options, &functions)?) {
            for each in group.iter_mut().filter(|each| is_open(each)) {
                each.finding.record.searched += u64::from(checked.outcome.verdict != Verdict::Rejected);
            }
            if !checked.is_failure() {
                continue;
            }
            let count: &mut u32 = reductions.entry(rough_look(&checked)).or_default();
            *count += 1;
            if *count > REDUCTIONS_A_LOOK {
                continue;
            }
            let met = identity_once_reduced(&campaign.checker, &checked)?;
            for (each, _) in group.iter_mut().zip(&ids).filter(|(each, ids)| is_open(each) && ids.contains(&met.id)) {
                let smallest = from_ir.reduce(options, function, &checked, &met.id)?;
                let finding = &mut each.finding;
                (finding.ir, finding.record.reached_from) = (Some(file(options, &[smallest])), Reach::Ir);
                filing::show(finding, llc);
                filing::run(finding, llc);
            }
        }
    }
    Ok(())
}

/// The id of a finding that is not reduced is too coarse to know it again by.
fn ids_of(Identified { finding, identity }: &Identified, checker: &Checker) -> Result<Vec<String>> {
    if finding.record.reduced {
        return Ok(identity.ids());
    }
    let input = Input::Module(Module::parse(&finding.before, "before.mir")?);
    let checked = checker.check(&finding.options(), finding.record.pass_list(), input)?;
    let failure = checked.iter().find(|it| it.is_failure());
    failure.map_or(Ok(Vec::new()), |failure| Ok(identity_once_reduced(checker, failure)?.ids()))
}
