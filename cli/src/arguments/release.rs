//! The options of `prove` and `gate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, value_parser};
use passproof_reports::Shard;

use super::{ResultArgs, RunnerArgs, TargetArgs, shard};

#[derive(Args)]
#[command(mut_arg("out", |out| out.help("Write a certificate of each obligation, or with --bound each finding, under DIR")))]
pub struct Prove {
    /// llc's name for the pass, or a comma-separated list [default: every reference pass, and sched-predicates]
    #[arg(long, value_name = "P", value_delimiter = ',')]
    pub pass: Vec<String>,
    /// Instead of rules, prove what the runner does to every function of up to N instructions
    #[arg(long, value_name = "N", requires = "pass", value_parser = value_parser!(u8).range(1..))]
    pub bound: Option<u8>,
    /// Take part I of N of the functions, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard, requires = "bound")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub runner: RunnerArgs,
    #[command(flatten)]
    pub results: ResultArgs,
}

#[derive(Args)]
pub struct Gate {
    #[arg(value_name = "POLICY.toml")]
    pub policy: PathBuf,
    /// Where report.md and the findings go
    #[arg(long, value_name = "DIR", default_value = "passproof-gate")]
    pub out: PathBuf,
    /// The llc to release [default: the policy's, or else the newest one found]
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
    /// Findings in this list do not fail the gate [default: the policy's]
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Keep the verdicts on programs in DIR [default: the policy's]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    /// Threads to use [default: all cores]
    #[arg(long, short, value_name = "J")]
    pub jobs: Option<NonZeroUsize>,
}
