//! The text of `passproof run`.

use passproof_reports::printable;
use passproof_verify::Run as Execution;

pub(super) fn describe(name: &str, execution: &Execution) -> String {
    let bindings =
        execution.registers.iter().chain(&execution.memory).map(|each| format!("{} = {}", each.location, each.value));
    let lines = bindings.chain(execution.effects.iter().cloned()).map(|line| format!("\n  {}", printable(&line)));
    format!("{}: {}{}", printable(name), execution.ending, lines.collect::<String>())
}
