//! Whether a compiler that has ended well has printed all that it was to.

use std::path::Path;

use passproof_mir::documents;

use super::Error;
use super::process::Finished;

/// How much of what the compiler said an error shows.
const LINES_SHOWN: usize = 5;

impl Finished {
    /// LLVM ends each document of MIR with `...`.
    pub fn require_whole_output(&self, program: &Path) -> Result<(), Error> {
        if self.output.trim().is_empty() {
            Err(self.bad_output(program, "printed nothing"))
        } else if !self.output.trim_end().ends_with("\n...") {
            Err(self.bad_output(program, "printed MIR that is cut short, or no MIR"))
        } else {
            Ok(())
        }
    }

    /// For a pipeline that was stopped at a machine pass. Some functions never get there: those whose code is
    /// elsewhere, and on AMDGPU those that nothing can call.
    pub fn require_all_functions(&self, program: &Path) -> Result<(), Error> {
        self.require_whole_output(program)?;
        let ir = documents(&self.output).ir().unwrap_or_default();
        let may_be_absent =
            |rest: &str| ["available_externally ", "internal ", "private "].iter().any(|it| rest.starts_with(it));
        let due =
            ir.lines().filter_map(|line| line.strip_prefix("define ")).filter(|rest| !may_be_absent(rest)).count();
        match documents(&self.output).count() {
            printed if printed < due => Err(self.bad_output(program, &format!("printed {printed} of {due} functions"))),
            _ => Ok(()),
        }
    }

    pub fn bad_output(&self, program: &Path, fault: &str) -> Error {
        let said: Vec<&str> =
            self.errors.lines().map(str::trim).filter(|it| !it.is_empty()).take(LINES_SHOWN).collect();
        let words = if said.is_empty() { "gave no message".to_owned() } else { format!("said: {}", said.join(" / ")) };
        Error::BadOutput { program: program.to_owned(), fault: format!("{fault}, ended with status 0, and {words}") }
    }
}
