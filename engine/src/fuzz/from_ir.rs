//! Checks one module of a campaign from IR.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use passproof_generate::{Choices, IrFunction, mutate_ir};
use passproof_passes::is_selection;
use passproof_passes::llc::Options;
use passproof_verify::Verdict;

use super::Done;
use super::pipeline::{Screening, screen};
use super::turn::IR_MUTANTS_A_TURN;
use crate::campaign::from_ir::{IrCampaign, file};
use crate::campaign::{Batch, Campaign};
use crate::files::read;
use crate::filing;
use crate::finding::{Source, identity_of};
use crate::judge::Checked;
use crate::options::RunnerOptions;
use crate::session::{CheckingSession, is_interrupt};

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
    check_functions(from_ir, session, options, &functions, &mut done)?;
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
        check_functions(&from_ir.only(pass), session, options, &failing, &mut done)?;
    }
    Ok(Done { tally, ..done })
}

/// A new finding is saved with its whole function at once, and again when that has been reduced.
fn check_functions(
    from_ir: &IrCampaign,
    session: &CheckingSession,
    options: &Options,
    functions: &[IrFunction],
    done: &mut Done,
) -> Result<()> {
    let campaign: &Campaign = from_ir.campaign;
    for (function, checked) in functions.iter().zip(from_ir.screen(options, functions)?) {
        if !checked.is_failure() {
            session.count(&mut done.tally, &checked)?;
            continue;
        }
        // A selector cannot be run on smaller MIR, so its cause comes from the smallest IR.
        let selects = is_selection(&checked.setting.pass);
        let smallest =
            (selects && session.collector.reduces()).then(|| from_ir.smallest_like(options, function, &checked));
        let (options, function, failure) = match smallest {
            Some(Err(error)) if !is_interrupt(&error) => return Err(error),
            Some(Ok(smallest)) => smallest,
            _ => (options.clone(), function.clone(), checked),
        };
        let (known, ir) = (done.firsts.len(), file(&options, std::slice::from_ref(&function)));
        let source = Source::GeneratedIr { words: format!("seed {}", campaign.seed), ir };
        done.add(campaign, session, source, vec![failure.clone()])?;
        let Some((finding, _)) = done.firsts.get_mut(known).filter(|_| session.collector.reduces()) else { continue };
        if finding.record.reduced {
            match from_ir.reduce(&options, &function, &failure, &identity_of(finding).id) {
                Ok(smallest) => finding.ir = Some(file(&options, &[smallest])),
                Err(error) if is_interrupt(&error) => break,
                Err(error) => return Err(error),
            }
        }
        if let Some(llc) = campaign.checker.runner.llc().filter(|_| !session.is_interrupted()) {
            filing::show(finding, llc);
            filing::run(finding, llc);
        }
        session.collector.store.iter().try_for_each(|store| store.save(finding).map(drop))?;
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
