//! What each kind of work is asked to do. A field means what the command line's option of that name does.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use passproof_reports::Shard;
use passproof_semantics::Model;
use serde::Deserialize;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunnerKind {
    #[default]
    Llc,
    Worker,
    Reference,
}

/// What a campaign generates.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Mir,
    Ir,
}

/// What a function that is neither proved nor refuted does to a run.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Undecided {
    #[default]
    Fails,
    /// Unless no changed function is decided.
    IsAllowed,
    /// No proof is tried, so `tested` is the best verdict.
    IsExpected,
}

/// As llc's `-mtriple`, `-mcpu` and `-mattr`. They win over a file's own, which win over the pass's default.
#[derive(Clone, Default)]
pub struct TargetOptions {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub attrs: Option<String>,
    pub model: Option<Model>,
}

/// What runs the pass.
#[derive(Clone, Default)]
pub struct RunnerOptions {
    pub runner: RunnerKind,
    pub llc: Option<PathBuf>,
    pub worker: Option<PathBuf>,
    pub llc_args: Vec<String>,
    pub baseline_llc: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub fault: Option<String>,
}

/// What becomes of verdicts and findings.
#[derive(Clone, Default)]
pub struct ResultOptions {
    pub out: Option<PathBuf>,
    pub known: Option<PathBuf>,
    pub no_reduce: bool,
    pub audit: Option<u32>,
    /// The kinds of damage that the audit does. Empty for all.
    pub damage: Vec<String>,
    pub certify: Option<String>,
    pub strict: bool,
    pub jobs: Option<NonZeroUsize>,
}

/// What names the functions of a campaign.
#[derive(Clone, Default)]
pub struct CampaignOptions {
    pub pass: Vec<String>,
    pub from: Level,
    pub no_profile: bool,
    /// `fuzz --run`.
    pub runs: bool,
    pub seed: Option<u64>,
    pub shard: Option<Shard>,
    pub target: TargetOptions,
    pub runner: RunnerOptions,
}

#[derive(Clone, Default)]
pub struct CompareOptions {
    pub before: PathBuf,
    pub after: PathBuf,
    pub pass: Option<String>,
    pub qemu: bool,
    pub target: TargetOptions,
    pub results: ResultOptions,
    pub undecided: Undecided,
}

#[derive(Clone, Default)]
pub struct CheckOptions {
    pub inputs: Vec<PathBuf>,
    pub pass: Vec<String>,
    pub lit: bool,
    pub all_tests: bool,
    pub compile_commands: Option<PathBuf>,
    /// Empty for all.
    pub functions: Vec<String>,
    pub shard: Option<Shard>,
    pub cache: Option<PathBuf>,
    pub verify_pipeline: bool,
    pub bisect: Option<String>,
    pub target: TargetOptions,
    pub runner: RunnerOptions,
    pub results: ResultOptions,
    pub undecided: Undecided,
}

#[derive(Clone, Default)]
pub struct FuzzOptions {
    pub time: Option<Duration>,
    pub count: Option<u64>,
    pub corpus: Option<PathBuf>,
    pub no_steering: bool,
    pub probe: Option<PathBuf>,
    pub campaign: CampaignOptions,
    pub results: ResultOptions,
}

#[derive(Clone, Default)]
pub struct GenOptions {
    pub count: u64,
    pub campaign: CampaignOptions,
}

#[derive(Clone, Default)]
pub struct ProveOptions {
    pub pass: Vec<String>,
    pub bound: Option<u8>,
    pub shard: Option<Shard>,
    pub target: TargetOptions,
    pub runner: RunnerOptions,
    pub results: ResultOptions,
}

#[derive(Clone, Default)]
pub struct GateOptions {
    pub policy: PathBuf,
    pub out: PathBuf,
    pub llc: Option<PathBuf>,
    pub known: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Default)]
pub struct ReduceOptions {
    pub file: PathBuf,
    pub pass: Vec<String>,
    pub function: Option<String>,
    pub target: TargetOptions,
    pub runner: RunnerOptions,
    pub out: Option<PathBuf>,
}

#[derive(Clone, Default)]
pub struct ConformOptions {
    pub target: TargetOptions,
    pub llc: Option<PathBuf>,
    pub emulator: String,
}

#[derive(Clone, Default)]
pub struct MinimiseOptions {
    pub inputs: Vec<PathBuf>,
    pub pass: String,
    pub out: PathBuf,
    pub worker: Option<PathBuf>,
    pub target: TargetOptions,
}

#[derive(Clone, Default)]
pub struct TriageOptions {
    pub dirs: Vec<PathBuf>,
    pub known: Option<PathBuf>,
    pub write_known: Option<Option<PathBuf>>,
    pub out: PathBuf,
    pub llc: Vec<PathBuf>,
    pub timeout: Option<Duration>,
    /// How long IR is looked for. `None` for not at all.
    pub search: Option<Duration>,
    pub runs_ir: bool,
    pub jobs: Option<NonZeroUsize>,
    pub pass: Option<String>,
    pub runner: Option<RunnerKind>,
    pub fault: Option<String>,
}

impl ResultOptions {
    pub fn jobs(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}
