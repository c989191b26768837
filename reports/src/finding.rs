//! A failure as it is kept: MIR text that replays by itself, and a record of what went wrong.

use std::fmt::Display;

use passproof_passes::llc::Options;
use passproof_passes::{is_selection, lit};
use passproof_verify::{Outcome, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Explanation, counted, diff, printable};

/// The rule that output breaks when it fails LLVM's verifier.
pub const VERIFIER_RULE: &str = "llvm-verifier";

/// The pass of a finding that shows only when the output of the whole pipeline is run.
pub const WHOLE_PIPELINE: &str = "all";

/// Where a finding stands against the baseline compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Fixed,
    AlreadyThere,
    Introduced,
}

impl Standing {
    /// Of two failures with one id. One that the baseline has no word on counts as much as one that is introduced.
    pub fn worse(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        match one.max(other) {
            Some(Self::Introduced) => Some(Self::Introduced),
            worse => one.and(other).and(worse),
        }
    }
}

/// The earliest form of a program that is known to lead to a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    #[default]
    Mir,
    Ir,
}

impl Reach {
    /// `searched` counts the functions of IR that have been tried.
    pub fn in_words(self, searched: u64) -> String {
        match (self, searched) {
            (Self::Ir, _) => "reached from IR".to_owned(),
            (Self::Mir, 0) => "from IR: not tried".to_owned(),
            (Self::Mir, _) => format!("from IR: not found in {}", counted(searched, "function")),
        }
    }
}

/// What came of running a finding's IR.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
pub enum Execution {
    /// What the driver prints. With no `wrong` it crashes, or does not end.
    Confirmed {
        right: String,
        wrong: Option<String>,
    },
    NotConfirmed {
        reason: String,
    },
}

impl Display for Execution {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&printable(&match self {
            Self::Confirmed { right, wrong: Some(wrong) } => {
                format!("A program prints {wrong}, and should print {right}.")
            }
            Self::Confirmed { right, wrong: None } => format!("A program crashes or hangs, and should print {right}."),
            Self::NotConfirmed { reason } => format!("No program shows it: {reason}."),
        }))
    }
}

/// A driver for a finding's IR, and the commands that build and run it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub driver: String,
    pub script: String,
}

/// What llc itself prints for a finding, on the plainest target that has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown {
    pub options: Options,
    pub mir: Option<String>,
    /// Of the finding's IR.
    pub assembly: Option<String>,
}

impl Shown {
    pub fn has_code_of(&self, other: &Self) -> bool {
        let code = |shown: &Self| {
            let is_instruction = |line: &&str| line.starts_with('\t') && !line.trim_start().starts_with('.');
            let assembly =
                shown.assembly.as_ref().map(|text| Vec::from_iter(text.lines().filter(is_instruction)).concat());
            (shown.mir.as_deref().map(diff::body), assembly)
        };
        code(self) == code(other) && (self.mir.is_some() || self.assembly.is_some())
    }
}

/// `finding.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub id: String,
    pub verdict: Verdict,
    pub cause: String,
    pub pass: String,
    /// The value of `-run-pass`, where it is more than `pass`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_pass: Option<String>,
    pub triple: String,
    pub cpu: String,
    pub attrs: String,
    pub llc_args: Vec<String>,
    /// As `--runner` takes it; empty for a pair that was only compared.
    pub runner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llvm: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Whether it needs the model in its folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_model: bool,
    pub function: String,
    /// The file, or the campaign's seed and the function's number.
    pub source: String,
    #[serde(rename = "generated")]
    pub is_generated: bool,
    #[serde(default)]
    pub reached_from: Reach,
    /// How many functions of IR have been tried for it.
    #[serde(default)]
    pub searched: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Execution>,
    pub reduced: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Standing>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub record: Record,
    /// A whole `.mir` file, whose `RUN:` line holds the target and the options. Empty if it [is only run](Self::is_only_run).
    pub before: String,
    /// Where other passes run first in the same llc: what they make of `before`, and the pass at fault gets.
    pub midway: Option<String>,
    /// `None` after a crash.
    pub after: Option<String>,
    /// A whole `.ll` file, whose compilation has the same finding.
    pub ir: Option<String>,
    /// What a fork's CPUs and opcodes were taken to mean.
    pub model: Option<passproof_semantics::Model>,
    /// It shows that `ir` is miscompiled.
    pub program: Option<Program>,
    /// It goes into the tests and the report, and is not stored by itself.
    pub shown: Option<Shown>,
}

impl Finding {
    /// Whether it comes from `fuzz --run`, and so has IR and no MIR.
    pub fn is_only_run(&self) -> bool {
        self.record.pass == WHOLE_PIPELINE
    }

    /// Takes over what another finding with this id knows of the way from IR.
    pub fn learn_reach(&mut self, other: &Self) {
        self.record.reached_from = self.record.reached_from.max(other.record.reached_from);
        self.record.searched = self.record.searched.max(other.record.searched);
        let flaws = |it: &Self| {
            (it.ir.is_none(), it.program.is_none(), it.ir.as_ref().map(String::len), it.record.execution.is_none())
        };
        if flaws(other) < flaws(self) {
            (self.ir, self.program) = (other.ir.clone(), other.program.clone());
            self.record.execution = other.record.execution.clone();
        }
    }

    /// Its IR, without what names the target.
    pub fn bare_ir(&self) -> Option<String> {
        let is_kept = |line: &&str| !line.starts_with("; RUN:") && !line.starts_with("target triple");
        let ir: String = self.ir.as_ref()?.split_inclusive('\n').filter(is_kept).collect();
        Some(ir.trim_start().to_owned())
    }

    /// For the test of MIR and that of IR: llc's further arguments, and its input.
    pub fn inputs_of_tests(&self) -> [Option<(Vec<String>, String)>; 2] {
        let mir = (vec!["-x=mir".to_owned(), self.stop()], self.input().to_owned());
        [Some(mir).filter(|_| !self.is_only_run()), self.bare_ir().map(|ir| (Vec::new(), ir))]
    }

    /// The opcode of the instruction of *after* at which it goes wrong, and how many ahead of that have it too.
    pub(crate) fn place_at_fault(&self) -> Option<(&str, usize)> {
        let culprit = crate::explain::culprit(&self.record.outcome)?;
        let code = diff::body(self.after.as_ref()?);
        let mut alike = code.iter().filter(|line| diff::opcode(line) == Some(&culprit.opcode));
        Some((&culprit.opcode, alike.position(|line| diff::is_instruction(line, &culprit.text))?))
    }

    /// The side that `after` was compared with.
    pub fn ahead_of_the_pass(&self) -> &str {
        self.midway.as_deref().unwrap_or(&self.before)
    }

    pub fn explanation(&self, colour: bool) -> Explanation<'_> {
        Explanation {
            before: self.ahead_of_the_pass(),
            after: self.after.as_deref(),
            outcome: &self.record.outcome,
            colour,
        }
    }

    /// Whether one of LLVM's passes is at fault, as far as is known.
    pub fn is_llvms(&self) -> bool {
        !self.record.pass.is_empty() && self.record.runner != "reference"
    }

    /// The folder may be a stranger's, so llc gets only the arguments that a test's `RUN:` line may have.
    pub fn options(&self) -> Options {
        let Record { triple, cpu, attrs, .. } = &self.record;
        let [triple, cpu, attrs] = [triple, cpu, attrs].map(|part| Some(part.clone()).filter(|part| !part.is_empty()));
        let test = if self.is_only_run() {
            lit::read(self.ir.as_deref().unwrap_or_default(), false)
        } else {
            lit::read(&self.before, true)
        };
        let args = test.runs.into_iter().next().map(|run| run.options.args);
        Options {
            triple,
            cpu,
            attrs,
            args: args.unwrap_or_default(),
            force_cpu: true,
            model: self.model.clone(),
            ..Options::default()
        }
    }

    /// The plainest options that are known to show the finding.
    pub fn plainest_options(&self) -> Options {
        self.shown.as_ref().map_or_else(|| self.options(), |shown| shown.options.clone())
    }

    /// The arguments with which llc alone shows the finding, and the file that it reads. A selector starts from the IR.
    pub(crate) fn reproducer(&self) -> (String, &str) {
        let options = self.plainest_options();
        (format!("{} {}", llc_arguments(&options, ""), shell_words([self.stop()])), self.input())
    }

    /// With the names that the llc had which found it.
    fn stop(&self) -> String {
        let passes =
            self.before.lines().next().and_then(|line| line.split(' ').find(|it| it.starts_with("-run-pass=")));
        match passes {
            _ if is_selection(&self.record.pass) => "-stop-after=finalize-isel".to_owned(),
            Some(passes) => passes.to_owned(),
            None => format!("-run-pass={}", self.record.pass_list()),
        }
    }

    fn input(&self) -> &str {
        let end = self.before.find("\n...\n").filter(|_| is_selection(&self.record.pass));
        &self.before[..end.map_or(self.before.len(), |at| at + "\n...\n".len())]
    }

    /// Which of two findings with one id is the better example.
    pub fn size(&self) -> impl Ord + use<> {
        (!self.record.reduced, self.before.lines().count(), self.before.len())
    }
}

impl Record {
    /// The value of `-run-pass` that gives the wrong output.
    pub fn pass_list(&self) -> &str {
        self.run_pass.as_deref().unwrap_or(&self.pass)
    }

    pub fn reach(&self) -> String {
        self.reached_from.in_words(self.searched)
    }

    pub fn subtarget(&self) -> impl Display {
        let parts = [&self.triple, &self.cpu, &self.attrs].map(String::as_str);
        printable(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "))
    }

    /// The command that checks the finding in `dir` again. Stored files give no `llc`, as they go to other machines.
    pub fn replay_command(&self, dir: &str, llc: Option<&str>) -> String {
        let (before, after) = (format!("{dir}/before.mir"), format!("{dir}/after.mir"));
        let mut words = vec!["passproof"];
        match self.runner.as_str() {
            _ if self.pass == WHOLE_PIPELINE => words.extend(["triage", dir]),
            "" => words.extend(["compare", &before, &after]),
            "llc" => words.extend(["check", &before, "--pass", self.pass_list()]),
            runner => words.extend(["check", &before, "--pass", self.pass_list(), "--runner", runner]),
        }
        if let Some(llc) = llc
            && self.llvm.is_some()
        {
            words.extend(["--llc", llc]);
        }
        let model = format!("{dir}/{}", crate::store::MODEL_FILE);
        words.extend(["--model", &model].into_iter().filter(|_| self.needs_model));
        words.extend(self.fault.iter().flat_map(|fault| ["--fault", fault]));
        shell_words(words)
    }
}

/// The arguments with which llc runs the pass for this target.
pub(crate) fn llc_arguments(options: &Options, pass: &str) -> String {
    let pass = Some(pass.to_owned());
    let named =
        [("-mtriple", &options.triple), ("-mcpu", &options.cpu), ("-mattr", &options.attrs), ("-run-pass", &pass)];
    let named = named.into_iter().filter_map(|(flag, value)| {
        value.as_ref().filter(|value| !value.is_empty()).map(|value| format!("{flag}={value}"))
    });
    shell_words(named.chain(options.args.iter().cloned()))
}

/// A comment that tells lit, `check` and `compare` what a file is for.
pub fn run_line(options: &Options, pass: &str) -> String {
    format!("# RUN: llc {} -o - %s", llc_arguments(options, pass))
}

/// The same for a `.ll` file, which goes through the whole pipeline.
pub fn ir_run_line(options: &Options) -> String {
    format!("; RUN: llc {} -o - %s", llc_arguments(options, ""))
}

/// One line that a shell splits into these words, and expands no further.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |word: &str| {
        let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+,./:@".contains(c));
        if is_plain { word.to_owned() } else { format!("'{}'", printable(word).replace('\'', r"'\''")) }
    };
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}
