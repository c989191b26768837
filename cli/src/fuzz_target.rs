//! What the targets for cargo-fuzz and honggfuzz call.

use std::process;

use anyhow::Result;
use passproof_engine::Exit;
use passproof_engine::fuzz_target::{self, Found};

use crate::output::{Output, note, print_engine_notes};

/// Checks the function that `bytes` stand for, through `passes`: a name of llc's, or a comma-separated chain.
/// `any-pass` stands for those that `PASSPROOF_PASS` names.
///
/// A process fuzzes one chain, the first that it is given. On a finding that is not known, this prints it, saves MIR
/// that `passproof check` replays, and aborts, which is how an engine learns of it.
///
/// ```no_run
/// passproof::fuzz_input("si-load-store-opt", b"any bytes");
/// ```
pub fn fuzz_input(passes: &str, bytes: &[u8]) {
    print_engine_notes();
    match fuzz_target::check_input(passes, bytes).and_then(print) {
        Ok(0) => {}
        Ok(_) => process::abort(),
        Err(error) => {
            note(format!("error: {error:#}"));
            process::exit(Exit::Unusable as i32)
        }
    }
}

/// Returns how many there are.
fn print(found: Found) -> Result<usize> {
    match found {
        Found::Findings(findings) => {
            for (finding, entry) in &findings {
                let mut output = Output::new(false);
                output.llc = fuzz_target::named_llc();
                output.finding(finding, entry)?;
            }
            Ok(findings.len())
        }
        Found::Disagreements(texts) => {
            for text in &texts {
                Output::new(false).print(text)?;
            }
            Ok(texts.len())
        }
    }
}

/// The blocks of LLVM's passes that [`fuzz_input`] has newly reached since the last call, under the worker.
///
/// Each has a small number of its own, so that an engine can count it as coverage.
pub fn new_blocks() -> Vec<usize> {
    fuzz_target::new_blocks()
}
