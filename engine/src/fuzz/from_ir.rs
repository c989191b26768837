//! Checks one module of a campaign from IR.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use passproof_generate::{Choices, IrFunction, mutate_ir};
use passproof_passes::is_selection;
use passproof_passes::llc::Options;
use passproof_reports::Finding;
use passproof_verify::Verdict;

use super::Done;
use super::pipeline::{Screening, screen};
use super::turn::IR_MUTANTS_A_TURN;
use crate::campaign::from_ir::{IrCampaign, file};
use crate::campaign::{Batch, Campaign};
use crate::cause::Cause;
use crate::files::read;
use crate::filing;
use crate::finding::{Source, identity_of, new_finding};
use crate::judge::Checked;
use crate::options::RunnerOptions;
use crate::session::{CheckingSession, is_interrupt};

/// A new finding is saved with its whole function at once, and again when that has been reduced.
pub(super) fn check(
    campaign: &Campaign,
    from_ir: &IrCampaign,
    session: &CheckingSession,
    mut batch: Batch,
    seeds: &[PathBuf],
    runner: &RunnerOptions,
) -> Result<Done> {
    if campaign.takes_whole_pipeline() {
        return check_pipeline(campaign, from_ir, session, &batch, runner);
    }
    let mut done: Done = Done::default();
    let mut mutants = check_mutants(campaign, from_ir, &batch, seeds)?;
    mutants.truncate(batch.indices.len());
    batch.indices.drain(..mutants.len());
    // A mutant may have undefined behaviour, so its finding does not count as reached from IR.
    done.add(campaign, session, Source::Generated(format!("seed {}, a mutant of IR", campaign.seed)), mutants)?;
    if batch.indices.is_empty() {
        return Ok(done);
    }
    let (options, functions): (_, Vec<IrFunction>) = (&campaign.subtarget_of(&batch).0, from_ir.functions(&batch));
    check_functions(campaign, from_ir, session, options, &functions, &mut done)?;
    Ok(done)
}

/// One compilation shows where the functions fail. Each that does is then filed as in a campaign on that pass.
fn check_pipeline(
    campaign: &Campaign,
    from_ir: &IrCampaign,
    session: &CheckingSession,
    batch: &Batch,
    runner: &RunnerOptions,
) -> Result<Done> {
    let (options, functions): (_, Vec<IrFunction>) = (&campaign.subtarget_of(batch).0, from_ir.functions(batch));
    let Screening { tally, failures, .. } = screen(&file(options, &functions), options, runner, &session.interrupt)?;
    let mut done = Done::default();
    for pass in BTreeSet::from_iter(failures.iter().map(|(_, pass)| pass)) {
        let fails = |function: &&IrFunction| failures.iter().any(|(name, own)| *name == function.name && own == pass);
        let failing: Vec<IrFunction> = functions.iter().filter(fails).cloned().collect();
        check_functions(campaign, &from_ir.only(pass), session, options, &failing, &mut done)?;
    }
    Ok(Done { tally, ..done })
}

fn check_functions(
    campaign: &Campaign,
    from_ir: &IrCampaign,
    session: &CheckingSession,
    options: &Options,
    functions: &[IrFunction],
    done: &mut Done,
) -> Result<()> {
    for (function, checked) in functions.iter().zip(from_ir.check(options, functions, None)?) {
        if !checked.is_failure() {
            session.count(&mut done.tally, &checked)?;
            continue;
        }
        let ir = file(options, std::slice::from_ref(function));
        let (known, failure): (usize, Checked) = (done.firsts.len(), checked.clone());
        done.add(
            campaign,
            session,
            Source::GeneratedIr { words: format!("seed {}", campaign.seed), ir },
            vec![checked],
        )?;
        let selects = is_selection(&failure.setting.pass);
        let Some((finding, _)) = done.firsts.get_mut(known).filter(|(it, _)| it.record.reduced || selects) else {
            continue;
        };
        match from_ir.reduce(options, function, &failure, &identity_of(finding).id) {
            Ok(smallest) if selects => show_smallest(finding, from_ir, options, smallest)?,
            Ok(smallest) => finding.ir = Some(file(options, &[smallest])),
            Err(error) if is_interrupt(&error) => break,
            Err(error) => return Err(error),
        }
        if let Some(llc) = campaign.checker.runner.llc() {
            filing::show(finding, llc);
            filing::run(finding, llc);
        }
        session.collector.store.iter().try_for_each(|store| store.replace(finding))?;
    }
    Ok(())
}

/// The MIR of a finding in selection has not been reduced. It becomes that of the smallest IR.
fn show_smallest(finding: &mut Finding, from_ir: &IrCampaign, options: &Options, smallest: IrFunction) -> Result<()> {
    let functions = [smallest];
    if let Some(failure) = from_ir.check(options, &functions, None)?.pop().filter(Checked::is_failure) {
        let source = Source::GeneratedIr { words: finding.record.source.clone(), ir: file(options, &functions) };
        let small = new_finding(&failure, &Cause::rough(&failure), None, source, false);
        (finding.before, finding.after, finding.ir) = (small.before, small.after, small.ir);
        (finding.record.function, finding.record.outcome) = (small.record.function, small.record.outcome);
    }
    Ok(())
}

/// A few mutants of each of a few files.
fn check_mutants(campaign: &Campaign, from_ir: &IrCampaign, batch: &Batch, seeds: &[PathBuf]) -> Result<Vec<Checked>> {
    let mut choices = Choices::seeded(!campaign.seed, batch.indices[0]);
    let mut checked = Vec::new();
    for _ in 0..seeds.len().min(1) * IR_MUTANTS_A_TURN {
        let text = read(&seeds[choices.below(seeds.len())])?;
        let options = campaign.options_for(&text, false)?;
        for _ in 0..IR_MUTANTS_A_TURN {
            checked.extend(from_ir.check_text(&options, &mutate_ir(&text, &mut choices))?);
        }
    }
    checked.retain(|each| each.outcome.verdict != Verdict::Rejected);
    Ok(checked)
}
