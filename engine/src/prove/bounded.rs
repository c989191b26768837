//! `prove --bound`: what a runner does to every short function over an alphabet.

use anyhow::{Context, Result, ensure};
use passproof_generate::{Alphabet, Enumeration, enumerated_passes};
use passproof_mir::Module;
use passproof_passes::{Input, Pass, current_name};
use passproof_reports::{Entry, Shard, Summary, Tally, counted, printable};
use passproof_semantics::Target;

use crate::campaign::{Batch, batches};
use crate::collector::Effort;
use crate::exit::Exit;
use crate::finding::Source;
use crate::frontend::{Event, Frontend, Progress};
use crate::fuzz::flaw;
use crate::judge::Checked;
use crate::options::{ProveOptions, ResultOptions, Undecided};
use crate::run_log::RunLog;
use crate::session::{CheckingSession, is_interrupt};
use crate::{parallel, selection};

pub fn require_alphabet(pass: &str) -> Result<()> {
    let passes: Vec<&str> = enumerated_passes().collect();
    let is_typo = Pass::named(pass).is_none() && Pass::nearest(pass).is_some();
    ensure!(!is_typo, selection::no_target(&[pass.to_owned()]));
    ensure!(
        passes.contains(&pass),
        "'{pass}' has no alphabet for bounded proofs; these have one: {}",
        passes.join(", ")
    );
    Ok(())
}

/// What a bounded proof is about.
pub struct BoundedClaim<'a> {
    pub pass: String,
    pub runner: String,
    target: &'a Target,
    pub bound: u8,
    pub alphabet: &'a Alphabet,
    pub enumeration: &'a Enumeration,
    shard: Option<Shard>,
}

/// What a bounded proof has shown.
pub struct Conclusion<'a> {
    pub pass: &'a str,
    pub bound: u8,
    pub runner: Option<&'a str>,
    pub verdict: &'static str,
    pub statement: String,
}

/// The first pass of a chain chooses the alphabet.
pub fn run(arguments: &ProveOptions, bound: u8, frontend: &mut dyn Frontend) -> Result<Exit> {
    let (interrupt, passes) = (frontend.interrupt_flag()?, &arguments.pass);
    require_alphabet(current_name(&passes[0]))?;
    let checker = arguments.runner.checker(passes, &interrupt)?;
    let mut options = arguments.target.for_mir("", passes);
    let aimed = passproof_generate::profiles().find(|profile| profile.passes.contains(&current_name(&passes[0])));
    options.args.extend(aimed.iter().flat_map(|profile| profile.llc_args).map(|&argument| argument.to_owned()));
    let options = arguments.runner.applied_to(options);
    selection::validate(&checker, &options, passes)?;
    let target = options.target()?;
    let alphabet = passproof_generate::alphabet(current_name(&passes[0]), &target).unwrap_or_default();
    let enumeration = Enumeration::new(&alphabet, &target, bound.into())
        .with_context(|| format!("the functions of up to {bound} instructions are too many: give a lower --bound"))?;
    let session =
        CheckingSession::new(&ResultOptions { strict: true, ..arguments.results.clone() }, Effort::Steady, interrupt)?;
    let (pass, runner, shard) = (passes.join(","), checker.runner.to_string(), arguments.shard);
    let claim =
        BoundedClaim { pass, runner, target: &target, bound, alphabet: &alphabet, enumeration: &enumeration, shard };
    frontend.show(Event::Alphabet(&claim))?;

    frontend.show(Event::Progress(Progress::Begins))?;
    let mut log = RunLog::new(&session, Some(&checker.runner), passes, &arguments.target);
    log.shard = shard;
    let check = |batch: Batch| -> Result<_> {
        let functions = batch.indices.iter().map(|&index| enumeration.function(index)).collect();
        let input = Input::Module(Module { ir: None, functions });
        let mut checked = checker.check_chain(&options, passes, |_| true, input)?;
        let filed = session.file(Some(&checker), &Source::Generated(format!("bound {bound}")), &mut checked)?;
        let mut tally = Tally::default();
        checked.iter().try_for_each(|checked| session.count(&mut tally, checked))?;
        Ok((tally, checked.into_iter().find(|checked| checked.outcome.verdict.is_undecided()), filed))
    };
    let mut first_undecided = None;
    let work = batches(enumeration.count(), shard).take_while(|_| !session.is_interrupted());
    parallel::for_each(session.jobs, work, check, |done| {
        let (tally, undecided, filed) =
            done.or_else(|error| if is_interrupt(&error) { Ok(Default::default()) } else { Err(error) })?;
        first_undecided = first_undecided.take().or(undecided);
        filed
            .iter()
            .flat_map(|(_, filed)| &filed.first)
            .try_for_each(|(finding, entry)| frontend.show(Event::Finding(finding, entry)))?;
        log.add(&tally)?;
        frontend.show(Event::Progress(Progress::Tally(&log.tally)))
    })?;

    let flaw = if session.is_interrupted() { Some(String::new()) } else { flaw(passes, &log.tally) };
    let summary = log.finish(flaw.is_some())?;
    frontend.show(Event::Conclusion(&claim.conclude(&summary, flaw.is_some(), first_undecided.as_ref())))?;
    frontend.show(Event::Summary(&summary))?;
    Ok(session.exit(&summary, flaw, Undecided::Fails))
}

impl BoundedClaim<'_> {
    pub fn subtarget(&self) -> String {
        let Target { triple, cpu, attrs, .. } = self.target;
        printable([triple, cpu, attrs].map(String::as_str).join(" ").trim())
    }

    /// What the proof does not cover.
    pub fn outside(&self) -> String {
        let (bound, left_out) = (counted(self.bound.into(), "instruction"), self.alphabet.left_out);
        format!(
            "functions of more than {bound}, branches and calls, subtargets other than {}, and operands or opcodes \
             that the alphabet lacks, such as {left_out}",
            self.subtarget()
        )
    }

    fn conclude<'a>(&'a self, summary: &'a Summary, is_flawed: bool, undecided: Option<&Checked>) -> Conclusion<'a> {
        let wrong: u64 = summary.tally.verdicts.iter().filter(|(verdict, _)| verdict.is_finding()).map(|it| it.1).sum();
        let unchecked = summary.tally.baseline.map_or(0, |baseline| baseline.same);
        let which = match self.shard {
            Some(Shard { number, of }) => format!("the functions of shard {number}/{of}"),
            None => "all the functions".to_owned(),
        };
        let which = if unchecked == 0 { which } else { format!("{which} on which it differs from the baseline") };
        let (verdict, words) = match undecided {
            _ if summary.findings.iter().any(Entry::fails_the_run) => {
                ("refuted", format!("Refuted: it is wrong on {}.", counted(wrong, "function")))
            }
            Some(Checked { before, outcome, .. }) => {
                let reason = printable(outcome.reason.as_deref().unwrap_or_default());
                ("undecided", format!("Not proved: this function, for one, is {}: {reason}\n{before}", outcome.verdict))
            }
            None if is_flawed => ("undecided", "Not proved.".to_owned()),
            None if wrong > 0 => {
                ("proved-but-known", format!("Proved for {which}, but for {wrong} with findings that are not new."))
            }
            None => ("proved", format!("Proved for {which}.")),
        };
        Conclusion { pass: &self.pass, bound: self.bound, runner: summary.runner.as_deref(), verdict, statement: words }
    }
}
