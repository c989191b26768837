//! `passproof prove`.

mod bounded;
mod rules;

use anyhow::Result;

use crate::arguments::Prove;
use crate::exit::Exit;
use crate::output::Output;
pub(super) use bounded::require_alphabet;

pub fn execute(arguments: &Prove, output: &mut Output) -> Result<Exit> {
    match arguments.bound {
        Some(bound) => bounded::execute(arguments, bound, output),
        None => rules::execute(arguments, output),
    }
}
