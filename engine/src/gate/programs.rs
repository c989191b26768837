//! The user's programs in a gate: their floors, and what the report may say of them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use passproof_reports::Assurance::{Assumed, NotCovered, Proved, Tested};
use passproof_reports::{BuildReport, Tally, counted};
use passproof_verify::Verdict;

use super::policy::Programs;
use super::recorder::Step;
use super::{Run, option};
use crate::check::{self, ALL};

/// How many of a kind the report names.
const NAMED: usize = 20;

impl Run<'_> {
    pub(super) fn programs(&mut self, programs: &Programs) -> Result<()> {
        let (place, mut changed) = (programs.title(), 0);
        let is_build = programs.compile_commands.is_some();
        let mut unseen = if is_build { Vec::new() } else { programs.paths.clone() };
        for pass in &programs.passes {
            let options = self.check_options(programs, pass);
            let mut words = vec!["check".to_owned(), format!("--pass={pass}")];
            words.extend(options.compile_commands.iter().map(|path| option("compile-commands", path)));
            words.extend(options.results.strict.then(|| "--strict".to_owned()));
            words.extend(options.cache.iter().map(|path| option("cache", path)));
            words.extend((!programs.paths.is_empty()).then(|| "--".to_owned()));
            words.extend(programs.paths.iter().map(|path| path.to_string_lossy().into_owned()));
            let mut step =
                self.on_llvm(words, &programs.target(self.policy), |frontend| check::run(&options, frontend))?;
            unseen.retain(|path| !step.files.iter().any(|file| Path::new(file).starts_with(path)));
            changed += step.summary.tally.changed;
            match step.build.take() {
                Some(build) => self.chains(programs, build),
                None => self.one_pass(programs, pass, &step),
            }
            if step.summary.skipped > 0 {
                let files = counted(step.summary.skipped, "file");
                self.state(NotCovered, pass, format!("{files} of {place}, where it does not run"));
            }
        }
        for path in unseen {
            self.is_incomplete = true;
            self.release.failures.push(format!("no function of {} was checked", path.display()));
        }
        if changed == 0 {
            self.is_incomplete = true;
            self.release.failures.push(format!("no pass changed any function of {place}"));
        }
        Ok(())
    }

    fn is_enough(&self, verdict: Verdict) -> bool {
        verdict <= Verdict::Proved || (verdict == Verdict::Assumed && self.policy.accept_assumed)
    }

    /// Holds the functions that are due, each with its name, against the floor.
    fn require_floor<'f>(&mut self, programs: &Programs, what: &str, due: impl Iterator<Item = (&'f str, Verdict)>) {
        let (mut proved, mut unproved) = (0, 0);
        for (name, verdict) in due {
            if self.is_enough(verdict) {
                proved += 1;
            // A waiver of a function does not excuse a finding in it.
            } else if verdict.is_finding() || !self.use_waiver(name) {
                unproved += 1;
            }
        }
        let (due, floor, place) = (proved + unproved, programs.floor, programs.title());
        if f64::from(proved) / f64::from(due) < floor {
            let failure =
                format!("{what} is proved on {proved} of {due} functions of {place}, below the floor of {floor}");
            self.release.failures.push(failure);
        }
    }

    fn chains(&mut self, programs: &Programs, build: BuildReport) {
        let chains = build.functions.iter().map(|function| (function.chain.function.as_str(), function.chain.verdict));
        self.require_floor(programs, "the chain", chains);
        for (verdict, count) in build.chains() {
            let assurance = match verdict {
                Verdict::Proved => Proved,
                Verdict::Assumed => Assumed,
                Verdict::Tested => Tested,
                _ => NotCovered,
            };
            let (functions, place) = (counted(count, "function"), programs.title());
            self.state(
                assurance,
                ALL,
                format!("{functions} of {place}, from selection to the emitted code: {verdict}"),
            );
        }
        self.release.build.get_or_insert_default().merge(build);
    }

    fn one_pass(&mut self, programs: &Programs, pass: &str, step: &Step) {
        let changed = step.functions.iter().map(|function| (function.name.as_str(), function.verdict));
        self.require_floor(programs, pass, changed);
        let mut open: BTreeMap<Verdict, Vec<String>> = BTreeMap::new();
        for function in step.functions.iter().filter(|function| function.verdict.is_undecided()) {
            open.entry(function.verdict).or_default().push(format!("{} ({})", function.name, function.reason));
        }
        self.state_programs(pass, &programs.title(), &step.summary.tally, &open);
    }

    fn state_programs(&mut self, pass: &str, place: &str, tally: &Tally, open: &BTreeMap<Verdict, Vec<String>>) {
        let some = |verdict: Verdict| format!("{} of {place}", counted(tally.count(verdict), "function"));
        let unchanged = tally.count(Verdict::Unchanged);
        if tally.count(Verdict::Proved) + unchanged > 0 {
            self.state(Proved, pass, format!("{} that it changed; it left {unchanged} alone", some(Verdict::Proved)));
        }
        if tally.count(Verdict::Assumed) > 0 {
            self.state(Assumed, pass, some(Verdict::Assumed));
        }
        for (&verdict, names) in open {
            let more = if names.len() > NAMED { ", and more" } else { "" };
            let what = format!("{}, {verdict}: {}{more}", some(verdict), names[..names.len().min(NAMED)].join(", "));
            self.state(if verdict == Verdict::Tested { Tested } else { NotCovered }, pass, what);
        }
    }
}
