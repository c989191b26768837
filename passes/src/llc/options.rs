//! What llc is told besides the pass.

use std::borrow::Cow;
use std::time::Duration;

/// Where GlobalISel gives up on a function, SelectionDAG takes over.
pub(super) const GLOBAL_ISEL: [&str; 2] = ["-global-isel", "-global-isel-abort=2"];

fn name_of(argument: &str) -> &str {
    argument.trim_start_matches('-').split('=').next().unwrap_or_default()
}

pub(super) fn chooses_selector(argument: &str) -> bool {
    matches!(name_of(argument), "global-isel" | "global-isel-abort" | "fast-isel" | "fast-isel-abort")
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub attrs: Option<String>,
    /// Given to llc as they are.
    pub args: Vec<String>,
    /// For one function of ordinary size. Batches and whole compilations get more.
    pub timeout: Duration,
    /// Run LLVM's machine verifier on the result of the pass.
    pub verify: bool,
    /// Run a function that crashes again, alone and with symbols.
    pub explains_crashes: bool,
    /// `cpu` replaces the `target-cpu` of IR functions. For llc itself, it only fills in a missing one.
    pub force_cpu: bool,
    /// What the CPUs and opcodes of a fork mean. llc is not told.
    pub model: Option<passproof_semantics::Model>,
}

impl Default for Options {
    fn default() -> Self {
        let timeout = Duration::from_secs(20);
        Self {
            triple: None,
            cpu: None,
            attrs: None,
            args: Vec::new(),
            timeout,
            verify: true,
            explains_crashes: true,
            force_cpu: false,
            model: None,
        }
    }
}

impl Options {
    /// The words of llc's command line.
    pub fn arguments(&self) -> Vec<String> {
        let mut words: Vec<String> = Vec::new();
        for (name, value) in [("-mtriple", &self.triple), ("-mcpu", &self.cpu), ("-mattr", &self.attrs)] {
            if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
                words.push(format!("{name}={value}"));
            }
        }
        words.extend_from_slice(&self.args);
        words
    }

    /// With GlobalISel in the pipeline, if one of the passes is a part of it and the options do not say otherwise.
    pub fn for_passes(mut self, passes: &[String]) -> Self {
        if passes.iter().any(|pass| crate::needs_global_isel(pass)) {
            let is_missing = |wanted: &&str| self.args.iter().all(|own| name_of(own) != name_of(wanted));
            let missing: Vec<String> = GLOBAL_ISEL.into_iter().filter(is_missing).map(String::from).collect();
            self.args.extend(missing);
        }
        self
    }

    /// Whether an option gives all floating-point operations some fast-math flags.
    pub fn relaxes_floats(&self) -> bool {
        self.args
            .iter()
            .map(|argument| name_of(argument))
            .any(|name| name.ends_with("-fp-math") || name == "fp-contract")
    }

    /// `ir`, with the CPU replaced if it is forced.
    pub(super) fn apply_to<'a>(&self, ir: &'a str) -> Cow<'a, str> {
        const KEY: &str = "\"target-cpu\"=\"";
        if !self.force_cpu {
            return ir.into();
        }
        let Some(cpu) = self.cpu.as_deref() else { return ir.into() };
        let mut pieces = ir.split(KEY);
        let mut forced = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            forced.extend([KEY, cpu, piece.trim_start_matches(|c: char| c != '"')]);
        }
        if forced == ir { ir.into() } else { forced.into() }
    }
}
