//! What all jobs of one run share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use passproof_passes::llc::{Compilation, Llc, Occurrence};
use passproof_passes::{REWRITER, Runner, assigns_out_of_sight};
use passproof_reports::Compiler;

use super::ALL;
use super::inputs::{Functions, Unit};
use super::progress::Counts;
use crate::cache::Cache;
use crate::checker::Checker;
use crate::collector::Effort;
use crate::compiler::{Identities, Identity};
use crate::options::{CheckOptions, RunnerKind};
use crate::parallel::lock;
use crate::session::CheckingSession;

type Occurrences = Arc<[Occurrence]>;

pub(super) struct Context<'a> {
    pub arguments: &'a CheckOptions,
    /// `None` where only clang runs.
    pub checker: Option<Checker>,
    pub session: CheckingSession,
    pub counts: Arc<Counts>,
    cache: Option<Cache>,
    identities: Identities,
    /// Those of `--pass all`, by the pipeline's id. Most files of a build share one pipeline.
    occurrences: Mutex<HashMap<String, Arc<Mutex<Option<Occurrences>>>>>,
    /// By the path of a clang.
    llcs: Mutex<HashMap<PathBuf, Option<Llc>>>,
}

impl<'a> Context<'a> {
    pub fn new(arguments: &'a CheckOptions, units: &[(Unit, Functions)], interrupt: Arc<AtomicBool>) -> Result<Self> {
        let needs_runner = arguments.compile_commands.is_none()
            || arguments.runner.runner == RunnerKind::Worker
            || units.iter().any(|(unit, _)| matches!(unit, Unit::File(_)));
        Ok(Self {
            arguments,
            checker: needs_runner.then(|| arguments.runner.checker(&arguments.pass, &interrupt)).transpose()?,
            session: CheckingSession::new(&arguments.results, Effort::Steady, interrupt)?,
            counts: Arc::default(),
            cache: arguments.cache.as_deref().map(Cache::open).transpose()?,
            identities: Identities::default(),
            occurrences: Mutex::default(),
            llcs: Mutex::default(),
        })
    }

    pub fn wants_chains(&self) -> bool {
        self.arguments.pass.iter().any(|pass| pass == ALL)
    }

    pub fn selects(&self, pass: &str) -> bool {
        let passes = &self.arguments.pass;
        passes.is_empty()
            || passes.iter().any(|own| own == pass || own == ALL || (own == REWRITER && assigns_out_of_sight(pass)))
    }

    /// Whether a verdict is all that is wanted of a function, and one LLVM gives it.
    pub fn is_plain(&self) -> bool {
        let CheckOptions { results, runner, .. } = self.arguments;
        results.audit.is_none()
            && results.certify.is_none()
            && runner.baseline_llc.is_none()
            && runner.runner != RunnerKind::Reference
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref().filter(|_| self.is_plain())
    }

    pub fn identity(&self, program: &Path, version: String) -> Result<Arc<Identity>> {
        Ok(self.identities.of(program, version, self.cache.as_ref())?)
    }

    pub fn compilers(&self) -> Vec<Compiler> {
        self.identities.compilers()
    }

    /// Finding them starts the compiler once for each pass.
    pub fn all_occurrences(&self, compilation: &Compilation) -> Result<Occurrences> {
        let id = compilation.pipeline_id()?;
        let slot = lock(&self.occurrences).entry(id.clone()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(known) = &*slot {
            return Ok(known.clone());
        }
        let mut stored = None;
        if let Some(cache) = &self.cache {
            let compiler = self.identity(compilation.program(), compilation.version())?;
            stored = Some((cache, compiler.added_to(&cache.key("occurrences").and(id))));
        }
        let found: Vec<Occurrence> = match stored.as_ref().and_then(|(cache, key)| cache.get(key)) {
            Some(known) => known,
            None => {
                let found = compilation.all_occurrences()?;
                stored.iter().for_each(|(cache, key)| cache.put(key, &found));
                found
            }
        };
        Ok(slot.insert(found.into()).clone())
    }

    /// What reduces the findings of a clang: an llc of its version, if there is one.
    pub fn checker_for_clang(&self, compilation: &Compilation) -> Option<Checker> {
        let (clang, mut known) = (compilation.program(), lock(&self.llcs));
        let find = || match &self.arguments.runner.llc {
            Some(named) => Llc::open(named).ok(),
            None => Llc::of_clang(clang, &compilation.version()),
        };
        let llc = known.entry(clang.to_owned()).or_insert_with(find).clone()?;
        Some(Checker::new(Runner::Llc(llc.with_interrupt(self.session.interrupt.clone()))))
    }
}
