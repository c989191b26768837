//! The functions of a corpus that can be run. IR is for any target, so those of all its files are taken.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use passproof_generate::{Choices, runnable};
use passproof_ir::{Function, parse_functions};
use passproof_reports::counted;

use crate::files::{files_under, read};
use crate::frontend::note;

/// By file.
#[derive(Default)]
pub(super) struct Seeds(Vec<Vec<Function>>);

impl Seeds {
    pub fn under(folder: &Path) -> Result<Self> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        // As in any campaign, the folder may be one that is yet to be filled.
        let found = if folder.exists() { files_under(&[folder.to_owned()], &["ll"])? } else { Vec::new() };
        for file in &found {
            match read(&file.path) {
                Ok(text) => {
                    let mut functions = parse_functions(&text);
                    functions.retain(|function| runnable::suits_as_seed(function) && seen.insert(function.clone()));
                    files.extend((!functions.is_empty()).then_some(functions));
                }
                Err(error) => note(format!("skipped {}: {error:#}", file.path.display())),
            }
        }
        ensure!(
            found.is_empty() || !files.is_empty(),
            "no `.ll` file under {} has a function that --run can take",
            folder.display()
        );
        let functions = counted(seen.len() as u64, "function");
        note(format!("mutating {functions} from {}, and adding nothing there", folder.display()));
        Ok(Self(files))
    }

    /// Each file is as likely as another, since some have thousands of functions that are much alike.
    pub fn pick(&self, choices: &mut Choices) -> Option<&Function> {
        let file = (!self.0.is_empty()).then(|| &self.0[choices.below(self.0.len())])?;
        Some(&file[choices.below(file.len())])
    }
}
