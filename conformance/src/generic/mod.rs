//! Holds the generic opcodes and the IRTranslator against real execution, and GCN's opcodes against the generic ones.

mod agreement;
mod case;
mod witness;

use std::process::Command;
use std::time::Duration;

use passproof_mir::Module;

use crate::tools::{Finished, run};
use crate::{Error, Tools};
pub use agreement::{check_generic_rows, generic_excuse};
pub use witness::{find_witnesses, witnessed};

/// The table of cases that the tests run.
pub const GENERIC_CASES: &str = include_str!("cases.txt");

fn output_of(program: &'static str, command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Error> {
    let Finished { output, failure } = run(command, tempfile::tempdir()?.path(), input, Duration::from_secs(120))?;
    failure.map_or(Ok(output), |message| Err(Error::Failed { program, message }))
}

/// What llc has made of the IR at the place where `arguments` stop it.
fn compiled(tools: &Tools, [triple, cpu]: [&str; 2], arguments: &str, ir: &str) -> Result<Module, Error> {
    let mut llc = Command::new(&tools.llc);
    llc.args([format!("-mtriple={triple}"), format!("-mcpu={cpu}")]).args(arguments.split(' '));
    parsed(&String::from_utf8_lossy(&output_of("llc", llc.args(["-global-isel-abort=0", "-o", "-"]), ir.as_bytes())?))
}

fn parsed(mir: &str) -> Result<Module, Error> {
    Module::parse(mir, "llc's output").map_err(|error| Error::Failed { program: "llc", message: error.to_string() })
}
