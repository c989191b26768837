//! The folder that `--corpus` names: a user's own functions, or a compiler's tests.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use passproof_mir::Module;
use passproof_mir::ir::{Excerpts, IrModule};
use passproof_passes::llc::Options;
use passproof_passes::{Input, lit, worker};
use passproof_semantics::Target;

use super::Campaign;
use super::corpus::Specimen;
use super::novelty::rewrites;
use crate::files::{MirFile, files_under, has_extension, name_of, read};
use crate::frontend::note;
use crate::judge::{Checked, own_ir};
use crate::options::TargetOptions;

/// A longer file of IR takes too long to compile for each mutant.
const MOST_IR_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Seeds {
    pub mir: Vec<PathBuf>,
    pub ir: Vec<PathBuf>,
    /// Most of its files are lit tests, so nothing may be written there.
    pub is_test_suite: bool,
}

impl Seeds {
    /// Of tests, those that name a pass and are for the campaign's target. IR reaches any pass, so where no test of IR
    /// names one, all are taken.
    pub fn under(folder: &Path, campaign: &Campaign) -> Result<Self> {
        let (mut seeds, mut unnamed_ir) = (Self::default(), Vec::new());
        if !folder.exists() {
            return Ok(seeds);
        }
        let (files, mut tests) = (files_under(&[folder.to_owned()], &["mir", "ll"])?, 0);
        let count = files.len();
        for path in files.into_iter().map(|file| file.path) {
            // One that cannot be read is named when its turn comes.
            let text = read(&path).unwrap_or_default();
            let (is_test, is_ir) = (lit::is_test(&text), has_extension(&path, &["ll"]));
            tests += usize::from(is_test);
            if (is_test || is_ir) && campaign.options_for(&text, !is_ir).is_err() {
                continue;
            }
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_wanted = !is_test || campaign.passes.iter().any(|pass| lit::names(&name, &text, pass));
            match (is_ir, is_wanted) {
                (true, _) if text.len() > MOST_IR_BYTES => {}
                (true, true) => seeds.ir.push(path),
                (true, false) => unnamed_ir.push(path),
                (false, true) => seeds.mir.push(path),
                (false, false) => {}
            }
        }
        if seeds.ir.is_empty() {
            seeds.ir = unnamed_ir;
        }
        seeds.is_test_suite = 2 * tests > count;
        if seeds.is_test_suite {
            let (mir, ir) = (seeds.mir.len(), seeds.ir.len());
            note(format!(
                "mutating {mir} tests of MIR and {ir} of IR from {}, and adding nothing there",
                folder.display()
            ));
        }
        Ok(seeds)
    }
}

impl Campaign {
    /// What the functions of a user's file run under.
    pub fn options_for(&self, text: &str, is_mir: bool) -> Result<Options> {
        let mut own: Options = match is_mir {
            true => TargetOptions::default().for_mir(text, &[]),
            false => lit::read(text, false).runs.into_iter().next().map(|run| run.options).unwrap_or_default(),
        };
        own.triple = own.triple.or_else(|| IrModule::triple_in(text).map(str::to_owned));
        let for_the_pass = |run: &lit::Run| run.passes.iter().any(|pass| self.passes.contains(pass));
        let run = lit::read(text, is_mir).runs.into_iter().find(for_the_pass).map(|run| run.options);
        let (mut options, usual) = self.subtargets[0].clone();
        if let Some(run) = run {
            options.args.extend(run.args.iter().filter(|own| !self.subtargets[0].0.args.contains(own)).cloned());
            own = Options { triple: run.triple.clone().or(own.triple), ..run };
        }
        if let Some(triple) = &own.triple {
            let is_own = Target::architecture_of(triple).is_ok_and(|it| it.name() == usual.architecture.name());
            ensure!(is_own, "it is for another target");
            (options.triple, options.cpu, options.attrs) = (own.triple, own.cpu, own.attrs);
        }
        Ok(options)
    }

    /// Checks the functions of a file of MIR as they are.
    pub fn check_seed(&self, path: &Path) -> Result<Vec<Checked>> {
        let file = MirFile::new(name_of(path), read(path)?)?;
        let options = self.options_for(&file.text, true)?;
        let batches = file.batches(1).into_iter();
        let checked = batches.map(|batch| file.with_input(batch, |input: Input| self.check(&options, input)));
        Ok(checked.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl Specimen {
    /// The function that was checked. It does without IR that says nothing, so that the worker takes its mutants.
    pub fn of(checked: &Checked) -> Self {
        let (options, function) = (checked.setting.options.clone(), checked.given().clone());
        let after = checked.after.as_ref().filter(|_| checked.input.is_none());
        let focus = after.map_or(Vec::new(), |after| rewrites(&function, after).into_iter().map(|it| it.0).collect());
        let Some(ir) = &checked.setting.ir else { return Self { options, ir: None, function, focus } };
        let ir = own_ir(&Excerpts::new(ir.text.clone()), &function);
        let mut module = Module { ir: Some(ir), functions: vec![function] };
        match worker::standalone(&options, &module).pop().flatten() {
            Some((options, function)) => Self { options, ir: None, function, focus },
            None => Self { options, ir: module.ir, function: module.functions.remove(0), focus },
        }
    }
}
