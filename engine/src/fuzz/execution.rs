//! Runs a campaign of `--run`.

use std::time::Duration;

use anyhow::Result;
use passproof_reports::CorpusTally;
use passproof_verify::Verdict;

use super::{Done, FUNCTIONS_A_MODULE, Sink, flaw};
use crate::campaign::{Campaign, batches};
use crate::execution::{ExecutionCampaign, Results};
use crate::exit::Exit;
use crate::frontend::{Event, Frontend};
use crate::options::{FuzzOptions, Undecided};
use crate::parallel;
use crate::session::CheckingSession;

pub(super) fn run(
    arguments: &FuzzOptions,
    time: Option<Duration>,
    campaign: &Campaign,
    session: &CheckingSession,
    frontend: &mut dyn Frontend,
) -> Result<Exit> {
    let steers = time.is_some() && !arguments.no_steering;
    let execution = ExecutionCampaign::new(campaign, session, arguments.corpus.as_deref(), steers)?;
    let mut sink = Sink::begin(arguments, campaign, session, frontend, None)?;
    let batches = batches(arguments.count.unwrap_or(u64::MAX), arguments.campaign.shard)
        .flat_map(|batch| batch.cut(FUNCTIONS_A_MODULE))
        .take_while(|_| session.goes_on(time));
    parallel::for_each(
        session.jobs,
        batches,
        |batch| execution.check(&batch),
        |results| {
            let done = results.map(|Results { tally, firsts, set_aside }| {
                sink.log.corpus.get_or_insert_with(CorpusTally::default).set_aside += set_aside;
                Done { tally, firsts, ..Done::default() }
            });
            sink.take(done).map(drop)
        },
    )?;

    let Sink { frontend, log, .. } = sink;
    let flaw = flaw(&campaign.passes, &log.tally).filter(|_| log.tally.count(Verdict::Tested) == 0);
    let summary = log.finish(flaw.is_some())?;
    frontend.show(Event::Summary(&summary))?;
    Ok(session.exit(&summary, flaw, if arguments.results.strict { Undecided::Fails } else { Undecided::IsExpected }))
}
