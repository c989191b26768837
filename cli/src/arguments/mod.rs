//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use passproof_reports::Shard;
use passproof_semantics::Model;

mod options;
mod release;

pub use release::{Gate, Prove};

const EXIT_STATUS: &str = "Exit status: 0 no finding; 1 a finding; 2 bad usage, unreadable input, or nothing could be \
                           checked; 3 no finding, but `compare` or `check` left a function tested, unsupported or rejected.";

/// Finds wrong code in LLVM's machine passes, and proves its absence one function at a time.
#[derive(Parser)]
#[command(name = "passproof", version, after_help = EXIT_STATUS)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare the functions of two MIR files
    Compare(Compare),
    /// Run a pass on files and check what it does
    Check(Check),
    /// Generate functions, run a pass on them and check what it does
    Fuzz(Fuzz),
    /// Print the functions that `fuzz` starts from, as one file that llc reads
    Gen(Gen),
    /// Run a function in the interpreter
    Run(Run),
    /// Show each instruction's scheduling predicates, micro-ops and latencies
    Sched(Sched),
    /// Prove the rules of the reference passes, or a pass on every function up to a bound
    Prove(Prove),
    /// Check everything that a policy asks of a release, and write one report
    Gate(Gate),
    /// Shrink a failing function, and print it
    Reduce(Reduce),
    /// Keep as few functions of a corpus as reach all of its blocks
    Minimise(Minimise),
    /// Merge the output of campaigns, replay it on several LLVMs, and write reports
    Triage(Triage),
    /// Run the opcodes of a fork's model on its emulator
    Conform(Conform),
    /// Build the program for --runner worker, against an LLVM's static libraries
    Worker {
        /// That LLVM's llvm-config [default: llvm-config-22, or else llvm-config]
        #[arg(long, value_name = "PATH")]
        llvm_config: Option<PathBuf>,
        /// Where it goes [default: beside this program, where it is found]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// List the targets and the LLVMs found, and on request the passes and the opcodes
    List(List),
    /// Print the script that completes passproof's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man {
        /// Write a page for each command into DIR instead
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Target (these win over the file's own, which win over the pass's default)")]
pub struct TargetArgs {
    /// As llc's -mtriple
    #[arg(long)]
    pub triple: Option<String>,
    /// As llc's -mcpu
    #[arg(long)]
    pub cpu: Option<String>,
    /// As llc's -mattr
    #[arg(long, allow_hyphen_values = true)]
    pub attrs: Option<String>,
    /// What the CPUs and opcodes of a fork of LLVM mean
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(model))]
    pub model: Option<Model>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum RunnerKind {
    /// LLVM's own pass
    #[default]
    Llc,
    /// The same pass in the program that `passproof worker` builds: faster, and with coverage
    Worker,
    /// passproof's implementation of the pass, which needs no LLVM
    Reference,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Runner")]
pub struct RunnerArgs {
    /// What runs the pass
    #[arg(long, value_enum, default_value_t)]
    pub runner: RunnerKind,
    /// The llc to test [default: the newest one found]
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
    /// The program for --runner worker [default: the one that `passproof worker` built]
    #[arg(long, value_name = "PATH")]
    pub worker: Option<PathBuf>,
    /// Give llc this argument too (repeatable)
    #[arg(long = "llc-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub llc_args: Vec<String>,
    /// Check only where this llc's output differs, and fail only on what it does not have
    #[arg(long, value_name = "PATH")]
    pub baseline_llc: Option<PathBuf>,
    /// How long the pass may take on one function before it counts as hung [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Plant a named mistake in the reference pass
    #[arg(long, value_name = "NAME")]
    pub fault: Option<String>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    /// Save each distinct finding in a folder under DIR [fuzz: passproof-out]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Findings in this list do not fail the run
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Keep failing functions as they are, and group them only roughly
    #[arg(long)]
    pub no_reduce: bool,
    /// Test the checker itself: damage the output of each proved function N times, and cross-check what still proves, also under QEMU
    #[arg(long, value_name = "N")]
    pub audit: Option<u32>,
    /// Have --audit do only these kinds of damage, named as in its summary
    #[arg(long, value_name = "KIND", value_delimiter = ',', requires = "audit")]
    pub damage: Vec<String>,
    /// Also write an SMT-LIB certificate of the function with this name, or of `all`, into the folder of --out
    #[arg(long, value_name = "NAME", requires = "out")]
    pub certify: Option<String>,
    /// Give each function the full effort, in `fuzz` and under `--pass all`. `fuzz` then exits with 3 if one is neither
    /// proved nor refuted
    #[arg(long)]
    pub strict: bool,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    /// Threads to use [default: all cores]
    #[arg(long, short, value_name = "J")]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = "Results")]
pub struct UndecidedArgs {
    /// Exit with 0, not 3, if functions are tested, unsupported or rejected, unless no changed function was decided
    #[arg(long)]
    pub allow_undecided: bool,
}

#[derive(Args)]
pub struct Compare {
    pub before: PathBuf,
    pub after: PathBuf,
    /// The pass that made AFTER, if it is known
    #[arg(long, value_name = "P")]
    pub pass: Option<String>,
    /// Run both sides of each miscompile under QEMU, from its counterexample (not on a GPU)
    #[arg(long)]
    pub qemu: bool,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub results: ResultArgs,
    #[command(flatten)]
    pub undecided: UndecidedArgs,
}

#[derive(Args)]
pub struct Check {
    /// .mir, .ll and .bc files, folders of them, or - for standard input. With --compile-commands, the sources to check
    #[arg(value_name = "FILE|DIR", required_unless_present = "compile_commands")]
    pub inputs: Vec<PathBuf>,
    /// llc's name for the pass, a comma-separated list, or `all` for a whole pipeline
    #[arg(long, value_name = "P", value_delimiter = ',', required_unless_present = "lit")]
    pub pass: Vec<String>,
    /// Take targets, passes and options from each file's RUN: lines
    #[arg(long)]
    pub lit: bool,
    /// With --lit and --pass, go on to the tests of a folder that do not name the pass
    #[arg(long, requires = "lit")]
    pub all_tests: bool,
    /// Check what clang makes of each entry of this compile_commands.json
    #[arg(long, value_name = "FILE", conflicts_with_all = ["lit", "baseline_llc"])]
    pub compile_commands: Option<PathBuf>,
    /// Check only these functions, by their names in the IR
    #[arg(long = "function", value_name = "NAME", value_delimiter = ',')]
    pub functions: Vec<String>,
    /// Take part I of N of the files, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
    /// Keep verdicts in DIR, and use those that still hold
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Run LLVM's verifier inside whole pipelines too, which is slow
    #[arg(long)]
    pub verify_pipeline: bool,
    /// For `git bisect run`: exit with 1 for this finding alone, and 125 when it cannot be told
    #[arg(long, value_name = "ID", conflicts_with_all = ["baseline_llc", "known"])]
    pub bisect: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub runner: RunnerArgs,
    #[command(flatten)]
    pub results: ResultArgs,
    #[command(flatten)]
    pub undecided: UndecidedArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Level {
    /// Machine functions, for the pass alone
    #[default]
    Mir,
    /// LLVM IR, for llc's whole pipeline: slower, but real code can reach what it finds
    Ir,
}

/// What names the functions of a campaign.
#[derive(Args, Default)]
pub struct CampaignArgs {
    /// llc's name for the pass, or a comma-separated chain
    #[arg(long, value_name = "P", value_delimiter = ',', required = true)]
    pub pass: Vec<String>,
    /// What is generated
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t)]
    pub from: Level,
    /// Generate as for any pass, even if this one has a profile that aims at it
    #[arg(long)]
    pub no_profile: bool,
    /// [default: a fresh one, which is printed]
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// Take part I of N, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub runner: RunnerArgs,
}

#[derive(Args)]
pub struct Fuzz {
    /// How many new findings to show in full
    #[arg(long, value_name = "N", default_value_t = crate::output::FINDINGS_EXPLAINED, display_order = 100)]
    pub explain: usize,
    /// Stop after this long, such as 90s, 10m or 8h [default: 60s]
    #[arg(long, value_parser = duration)]
    pub time: Option<Duration>,
    /// Stop after this many functions, counted over all shards
    #[arg(long, value_name = "N")]
    pub count: Option<u64>,
    /// Mutate the .mir and .ll files under DIR, and add what reaches new blocks or is a new finding. Of a folder of
    /// LLVM's tests, which is never written to, take those that name the pass
    #[arg(long, value_name = "DIR")]
    pub corpus: Option<PathBuf>,
    /// With --pass all: run each function, natively or under QEMU, and compare the result with what its IR says.
    /// This proves nothing, but needs no model of the instructions
    #[arg(long)]
    pub run: bool,
    /// Mutate, favour and avoid nothing: check just the functions that `gen` prints
    #[arg(long)]
    pub no_steering: bool,
    /// For --pass sched-predicates: ask this build of passes/probe, which also shows predicates and micro-ops
    #[arg(long, value_name = "PATH")]
    pub probe: Option<PathBuf>,
    #[command(flatten)]
    pub campaign: CampaignArgs,
    #[command(flatten)]
    pub results: ResultArgs,
}

#[derive(Args)]
pub struct Gen {
    /// How many functions, counted over all shards
    #[arg(long, value_name = "N")]
    pub count: u64,
    #[command(flatten)]
    pub campaign: CampaignArgs,
}

#[derive(Args)]
pub struct Run {
    pub file: PathBuf,
    /// Start with this value in a register, such as x0=1; all else is zero
    #[arg(long, value_name = "NAME=VALUE", num_args = 1.., value_parser = setting)]
    pub set: Vec<(String, u128)>,
    /// Run only the function with this name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Stop after this many steps
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    pub steps: usize,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub target: TargetArgs,
}

#[derive(Args)]
pub struct Sched {
    pub file: PathBuf,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub target: TargetArgs,
}

#[derive(Args)]
pub struct Reduce {
    pub file: PathBuf,
    /// llc's name for the pass, or a comma-separated chain
    #[arg(long, value_name = "P", value_delimiter = ',', required = true)]
    pub pass: Vec<String>,
    /// Shrink this function [default: the first that fails]
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub runner: RunnerArgs,
    /// Save the finding in a folder under DIR
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print a summary with the finding and its MIR, as JSON Lines
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Minimise {
    /// .mir files, or folders of them
    #[arg(value_name = "FILE|DIR", required = true)]
    pub inputs: Vec<PathBuf>,
    /// llc's name for the pass
    #[arg(long, value_name = "P")]
    pub pass: String,
    /// A new folder for the functions that are kept
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// [default: the one that `passproof worker` built]
    #[arg(long, value_name = "PATH")]
    pub worker: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub target: TargetArgs,
}

#[derive(Args)]
pub struct Triage {
    /// Output folders of campaigns and shards, or artifacts of cargo-fuzz and honggfuzz
    #[arg(value_name = "DIR", required = true)]
    pub dirs: Vec<PathBuf>,
    /// Findings in this list do not fail the run
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Add the findings to this list [default: that of --known]
    #[arg(long, value_name = "FILE")]
    pub write_known: Option<Option<PathBuf>>,
    /// Where the findings, index.html, junit.xml, findings.sarif and summary.md go
    #[arg(long, value_name = "DIR", default_value = "passproof-triage")]
    pub out: PathBuf,
    /// Replay on this llc (repeatable) [default: every one found]
    #[arg(long, value_name = "PATH")]
    pub llc: Vec<PathBuf>,
    /// How long a replay may take before it counts as hung [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// How long to look for IR that reaches the findings which have only MIR, in all
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "30s")]
    pub search: Duration,
    /// Do not look for IR
    #[arg(long, conflicts_with = "search")]
    pub no_search: bool,
    /// Also build and run the IR that the folders hold, which you must trust
    #[arg(long)]
    pub run: bool,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    /// Threads to use [default: all cores]
    #[arg(long, short, value_name = "J")]
    pub jobs: Option<NonZeroUsize>,
    /// The passes that the artifacts are of [default: those that their folder is named after]
    #[arg(long, value_name = "P", help_heading = "Raw artifacts")]
    pub pass: Option<String>,
    /// The runner that they failed on [default: try each]
    #[arg(long, value_enum, help_heading = "Raw artifacts")]
    pub runner: Option<RunnerKind>,
    /// The fault that was planted
    #[arg(long, value_name = "NAME", help_heading = "Raw artifacts")]
    pub fault: Option<String>,
}

#[derive(Args)]
pub struct Conform {
    /// The command that runs a Linux program for the target, such as 'qemu-aarch64 -cpu max'
    #[arg(long, value_name = "COMMAND")]
    pub emulator: String,
    /// The llc that encodes the instructions [default: the newest one found]
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub target: TargetArgs,
}

#[derive(Args)]
pub struct List {
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    /// Name every modelled opcode, and say whether it is checked against QEMU
    #[arg(long)]
    pub opcodes: bool,
    /// Name the passes that have a generator, a reference or a bounded proof, and the scheduling models
    #[arg(long)]
    pub passes: bool,
    /// Name the faults that can be planted in the reference passes
    #[arg(long)]
    pub faults: bool,
}

fn model(path: PathBuf) -> Result<Model, String> {
    passproof_engine::selection::read_model(&path).map_err(|error| format!("{error:#}"))
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration.filter(|duration| !duration.is_zero()).ok_or_else(|| "expected a time such as 90s, 10m or 8h".to_owned())
}

fn shard(text: &str) -> Result<Shard, String> {
    let parsed = || {
        let (number, of) = text.split_once('/')?;
        Some(Shard { number: number.trim().parse().ok()?, of: of.trim().parse().ok()? })
    };
    let shard = parsed().filter(|shard| (1..=shard.of).contains(&shard.number));
    shard.ok_or_else(|| "expected I/N with I from 1 to N, such as 1/4".to_owned())
}

fn setting(text: &str) -> Result<(String, u128), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as x0=1")?;
    let value = value.trim().replace('_', "").to_lowercase();
    let digits = value.strip_prefix('-').unwrap_or(&value);
    let magnitude = match (digits.strip_prefix("0x"), digits.strip_prefix("0b")) {
        (Some(hex), _) => u128::from_str_radix(hex, 16),
        (_, Some(binary)) => u128::from_str_radix(binary, 2),
        _ => digits.parse(),
    };
    let magnitude = magnitude.map_err(|_| format!("'{value}' is not an integer of up to 128 bits"))?;
    Ok((name.trim().to_owned(), if value.starts_with('-') { magnitude.wrapping_neg() } else { magnitude }))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        CommandLine::command().debug_assert();
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        assert_eq!(["90", "90s", "1m 30s"].map(duration), [90; 3].map(|seconds| Ok(Duration::from_secs(seconds))));
        assert!(["0", "-1", "soon", "nan"].map(duration).iter().all(Result::is_err));
        assert_eq!(shard("2/4"), Ok(Shard { number: 2, of: 4 }));
        assert!(["0/4", "5/4", "1", "1/0"].map(shard).iter().all(Result::is_err));
        assert_eq!(setting("x0=0xFF"), Ok(("x0".to_owned(), 255)));
        assert_eq!(setting("r1 = -1"), Ok(("r1".to_owned(), u128::MAX)));
    }
}
