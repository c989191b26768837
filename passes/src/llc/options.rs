//! What llc is told besides the pass.

use std::borrow::Cow;
use std::time::Duration;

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
