//! From the command line's arguments to the engine's options.

use passproof_engine::options::{
    self, CampaignOptions, CheckOptions, CompareOptions, FuzzOptions, GateOptions, GenOptions, MinimiseOptions,
    ProveOptions, ReduceOptions, ResultOptions, RunnerOptions, TargetOptions, TriageOptions, Undecided,
};

use super::{
    CampaignArgs, Check, Compare, Fuzz, Gate, Gen, Level, Minimise, Prove, Reduce, ResultArgs, RunnerArgs, RunnerKind,
    TargetArgs, Triage, UndecidedArgs,
};

impl From<RunnerKind> for options::RunnerKind {
    fn from(kind: RunnerKind) -> Self {
        match kind {
            RunnerKind::Llc => Self::Llc,
            RunnerKind::Worker => Self::Worker,
            RunnerKind::Reference => Self::Reference,
        }
    }
}

impl From<Level> for options::Level {
    fn from(level: Level) -> Self {
        match level {
            Level::Mir => Self::Mir,
            Level::Ir => Self::Ir,
        }
    }
}

impl From<UndecidedArgs> for Undecided {
    fn from(arguments: UndecidedArgs) -> Self {
        if arguments.allow_undecided { Self::IsAllowed } else { Self::Fails }
    }
}

impl From<TargetArgs> for TargetOptions {
    fn from(arguments: TargetArgs) -> Self {
        Self { triple: arguments.triple, cpu: arguments.cpu, attrs: arguments.attrs, model: arguments.model }
    }
}

impl From<RunnerArgs> for RunnerOptions {
    fn from(arguments: RunnerArgs) -> Self {
        Self {
            runner: arguments.runner.into(),
            llc: arguments.llc,
            worker: arguments.worker,
            llc_args: arguments.llc_args,
            baseline_llc: arguments.baseline_llc,
            timeout: arguments.timeout,
            fault: arguments.fault,
        }
    }
}

impl From<ResultArgs> for ResultOptions {
    fn from(arguments: ResultArgs) -> Self {
        Self {
            out: arguments.out,
            known: arguments.known,
            no_reduce: arguments.no_reduce,
            audit: arguments.audit,
            damage: arguments.damage,
            certify: arguments.certify,
            strict: arguments.strict,
            jobs: arguments.jobs,
        }
    }
}

impl From<CampaignArgs> for CampaignOptions {
    fn from(arguments: CampaignArgs) -> Self {
        Self {
            pass: arguments.pass,
            from: arguments.from.into(),
            runs: false,
            no_profile: arguments.no_profile,
            seed: arguments.seed,
            shard: arguments.shard,
            target: arguments.target.into(),
            runner: arguments.runner.into(),
        }
    }
}

impl From<Compare> for CompareOptions {
    fn from(arguments: Compare) -> Self {
        Self {
            before: arguments.before,
            after: arguments.after,
            pass: arguments.pass,
            qemu: arguments.qemu,
            target: arguments.target.into(),
            results: arguments.results.into(),
            undecided: arguments.undecided.into(),
        }
    }
}

impl From<Check> for CheckOptions {
    fn from(arguments: Check) -> Self {
        Self {
            inputs: arguments.inputs,
            pass: arguments.pass,
            lit: arguments.lit,
            all_tests: arguments.all_tests,
            compile_commands: arguments.compile_commands,
            functions: arguments.functions,
            shard: arguments.shard,
            cache: arguments.cache,
            verify_pipeline: arguments.verify_pipeline,
            bisect: arguments.bisect,
            target: arguments.target.into(),
            runner: arguments.runner.into(),
            results: arguments.results.into(),
            undecided: arguments.undecided.into(),
        }
    }
}

impl From<Fuzz> for FuzzOptions {
    fn from(arguments: Fuzz) -> Self {
        Self {
            time: arguments.time,
            count: arguments.count,
            corpus: arguments.corpus,
            no_steering: arguments.no_steering,
            probe: arguments.probe,
            campaign: CampaignOptions { runs: arguments.run, ..arguments.campaign.into() },
            results: arguments.results.into(),
        }
    }
}

impl From<Gen> for GenOptions {
    fn from(arguments: Gen) -> Self {
        Self { count: arguments.count, campaign: arguments.campaign.into() }
    }
}

impl From<Prove> for ProveOptions {
    fn from(arguments: Prove) -> Self {
        Self {
            pass: arguments.pass,
            bound: arguments.bound,
            shard: arguments.shard,
            target: arguments.target.into(),
            runner: arguments.runner.into(),
            results: arguments.results.into(),
        }
    }
}

impl From<Gate> for GateOptions {
    fn from(arguments: Gate) -> Self {
        Self {
            policy: arguments.policy,
            out: arguments.out,
            llc: arguments.llc,
            known: arguments.known,
            cache: arguments.cache,
            jobs: arguments.jobs,
        }
    }
}

impl From<Reduce> for ReduceOptions {
    fn from(arguments: Reduce) -> Self {
        Self {
            file: arguments.file,
            pass: arguments.pass,
            function: arguments.function,
            target: arguments.target.into(),
            runner: arguments.runner.into(),
            out: arguments.out,
        }
    }
}

impl From<Minimise> for MinimiseOptions {
    fn from(arguments: Minimise) -> Self {
        Self {
            inputs: arguments.inputs,
            pass: arguments.pass,
            out: arguments.out,
            worker: arguments.worker,
            target: arguments.target.into(),
        }
    }
}

impl From<Triage> for TriageOptions {
    fn from(arguments: Triage) -> Self {
        Self {
            dirs: arguments.dirs,
            known: arguments.known,
            write_known: arguments.write_known,
            search: (!arguments.no_search).then_some(arguments.search),
            runs_ir: arguments.run,
            out: arguments.out,
            llc: arguments.llc,
            timeout: arguments.timeout,
            jobs: arguments.jobs,
            pass: arguments.pass,
            runner: arguments.runner.map(Into::into),
            fault: arguments.fault,
        }
    }
}
