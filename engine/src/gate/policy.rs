//! What a release must pass, as its file states it.

use std::path::{Path, PathBuf};

use crate::selection::read_model;
use anyhow::{Context, Result, anyhow, ensure};
use passproof_reports::FORMAT;
use passproof_semantics::Model;
use serde::Deserialize;

use crate::check::ALL;
use crate::files::{INPUT_EXTENSIONS, files_under, name_of, read};
use crate::options::{Level, RunnerKind, TargetOptions};
use crate::prove::require_alphabet;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[serde(default)]
    format: u32,
    pub llc: Option<PathBuf>,
    #[serde(default)]
    pub runner: RunnerKind,
    pub known: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    #[serde(rename = "model")]
    model_file: Option<PathBuf>,
    #[serde(skip)]
    pub model: Option<Model>,
    /// Whether to prove the rules of the reference passes too.
    #[serde(default)]
    pub rules: bool,
    #[serde(default)]
    pub accept_assumed: bool,
    /// Whether long functions get the full effort under `all`.
    #[serde(default)]
    pub strict: bool,
    #[serde(default, rename = "pass")]
    pub passes: Vec<PassPolicy>,
    #[serde(default)]
    pub programs: Vec<Programs>,
    #[serde(default, rename = "waiver")]
    pub waivers: Vec<Waiver>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PassPolicy {
    pub name: String,
    pub bound: Option<u8>,
    /// How many random functions to check.
    pub fuzz: Option<u64>,
    #[serde(default)]
    pub seed: u64,
    /// What `fuzz` generates.
    #[serde(default)]
    pub from: Level,
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub attrs: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Programs {
    /// Beside `compile_commands`, they select its entries.
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    pub compile_commands: Option<PathBuf>,
    #[serde(default = "whole_pipeline")]
    pub passes: Vec<String>,
    /// The least share that must be proved: of the changed functions in each pass, and of the chains under `all`.
    #[serde(default = "all")]
    pub floor: f64,
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub attrs: Option<String>,
}

fn whole_pipeline() -> Vec<String> {
    vec![ALL.to_owned()]
}

fn all() -> f64 {
    1.0
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// The id of a finding that does not fail the gate.
    pub finding: Option<String>,
    /// The name of a function that needs no proof.
    pub function: Option<String>,
    pub reason: String,
}

impl Policy {
    /// Its paths count from the file's folder.
    pub fn load(path: &Path) -> Result<Self> {
        let text = read(path)?;
        let text = text.trim_start_matches('\u{feff}');
        let parsed = toml::from_str(text).map_err(|error| {
            let line = 1 + text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
            anyhow!("line {line}: {}", error.message().replace('\n', "; "))
        });
        let settled = parsed.and_then(|policy: Self| policy.settled(path.parent().unwrap_or(Path::new(""))));
        settled.with_context(|| format!("cannot use the policy {}", name_of(path)))
    }

    /// A build brings its own compiler.
    pub fn needs_llc(&self) -> bool {
        !self.passes.is_empty() || self.programs.iter().any(|programs| programs.compile_commands.is_none())
    }

    /// Finds what it can without a compiler.
    fn settled(mut self, folder: &Path) -> Result<Self> {
        ensure!(self.format <= FORMAT, "its format is {}, and this passproof reads up to {FORMAT}", self.format);
        self.known = self.known.map(|known| folder.join(known));
        self.model = self.model_file.as_ref().map(|file| read_model(&folder.join(file))).transpose()?;
        self.cache = self.cache.map(|cache| folder.join(cache));
        ensure!(self.runner != RunnerKind::Reference, "the reference runner says nothing of LLVM: use llc or worker");
        // A bare name is a program on the PATH.
        self.llc = self.llc.map(|llc| if llc.components().count() > 1 { folder.join(llc) } else { llc });
        for pass in &self.passes {
            ensure!(pass.bound.is_some() || pass.fuzz.is_some(), "{} has neither `bound` nor `fuzz`", pass.name);
            ensure!(pass.bound != Some(0) && pass.fuzz != Some(0), "{}: `bound` and `fuzz` count from 1", pass.name);
            ensure!(pass.from == Level::Mir || pass.fuzz.is_some(), "{}: `from` needs `fuzz`", pass.name);
            pass.bound.map(|_| require_alphabet(&pass.name)).transpose()?;
        }
        for programs in &mut self.programs {
            programs.settle(folder)?;
        }
        for Waiver { finding, function, reason } in &self.waivers {
            ensure!(finding.is_some() != function.is_some(), "a waiver names either a `finding` or a `function`");
            ensure!(!reason.trim().is_empty(), "a waiver needs a reason");
        }
        ensure!(
            !self.passes.is_empty() || !self.programs.is_empty(),
            "it asks nothing of LLVM: add [[pass]] or [[programs]]"
        );
        Ok(self)
    }
}

impl Programs {
    fn settle(&mut self, folder: &Path) -> Result<()> {
        let is_build = self.compile_commands.is_some();
        ensure!(!self.paths.is_empty() || is_build, "[[programs]] needs `paths` or `compile_commands`");
        ensure!(!self.passes.is_empty(), "[[programs]] needs `passes`");
        ensure!((0.0..=1.0).contains(&self.floor), "a floor is a share from 0 to 1, not {}", self.floor);
        ensure!(!is_build || self.triple.is_none(), "`compile_commands` names its own targets: remove `triple`");
        for list in self.passes.iter().filter(|list| *list != ALL) {
            ensure!(list.split(',').all(|pass| pass != ALL), "`{list}`: `{ALL}` cannot be a part of a list");
        }
        self.compile_commands = self.compile_commands.take().map(|path| folder.join(path));
        for path in &mut self.paths {
            *path = folder.join(&path);
            let has_input = is_build || !files_under(std::slice::from_ref(path), &INPUT_EXTENSIONS)?.is_empty();
            ensure!(has_input, "{} holds no .mir, .ll or .bc file", path.display());
        }
        Ok(())
    }

    pub fn target(&self, policy: &Policy) -> TargetOptions {
        TargetOptions {
            triple: self.triple.clone(),
            cpu: self.cpu.clone(),
            attrs: self.attrs.clone(),
            model: policy.model.clone(),
        }
    }

    /// As the report names them.
    pub fn title(&self) -> String {
        let names = self.compile_commands.iter().chain(&self.paths).map(|path| path.to_string_lossy());
        names.collect::<Vec<_>>().join(", ")
    }
}

impl PassPolicy {
    pub fn target(&self, policy: &Policy) -> TargetOptions {
        TargetOptions {
            triple: self.triple.clone(),
            cpu: self.cpu.clone(),
            attrs: self.attrs.clone(),
            model: policy.model.clone(),
        }
    }
}
