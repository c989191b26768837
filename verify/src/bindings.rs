//! States in words.

use passproof_semantics::Target;
use passproof_smt::{Evaluator, Symbol, Term, Valuation};

use crate::Binding;

const LONGEST_RUN: usize = 16;

/// Such as `memory[0x10..0x14]`.
pub(crate) fn memory_location(space: &str, address: u128, bytes: usize) -> String {
    match bytes {
        1 => format!("{space}[{address:#x}]"),
        _ => format!("{space}[{address:#x}..{:#x}]", address + bytes as u128),
    }
}

pub(crate) fn shown(state: &mut Evaluator, term: Term) -> String {
    let value = state.eval(term);
    match value.undefined_bits {
        _ if state.holds(term.poison()) => "poison".into(),
        0 => format!("{:#x}", value.bits),
        bits if bits.count_ones() == term.width() => "undefined".into(),
        bits => format!("{:#x}, with the bits {bits:#x} undefined", value.bits & !bits),
    }
}

fn variable_name(target: &Target, symbol: Symbol) -> String {
    let name = symbol.name();
    match (target.register(name).is_some(), symbol.index()) {
        (true, 0) => format!("${name}"),
        (true, call) => format!("${name} after call {call}"),
        (false, 0) => name.to_string(),
        (false, index) => format!("{name} {index}"),
    }
}

/// What is not zero in the state.
pub(crate) fn bindings(target: &Target, state: &Valuation) -> Vec<Binding> {
    let mut variables: Vec<(Symbol, u128)> = state.variables.iter().map(|(symbol, value)| (*symbol, *value)).collect();
    variables.sort_unstable_by_key(|(symbol, _)| (symbol.index(), symbol.name().len(), *symbol));
    let bind = |location: String, value: u128| (value != 0).then(|| Binding { location, value: format!("{value:#x}") });
    let named = variables.into_iter().filter_map(|(symbol, value)| bind(variable_name(target, symbol), value));
    let mut functions: Vec<_> = state.functions.iter().collect();
    functions.sort_unstable();
    let applied = functions.into_iter().filter_map(|(application, &value)| {
        let arguments: Vec<String> =
            application.arguments.iter().map(|(argument, _)| format!("{argument:#x}")).collect();
        bind(format!("{}({})", application.symbol.name(), arguments.join(", ")), value)
    });
    let bytes = state
        .bytes
        .iter()
        .filter(|(_, byte)| **byte != 0)
        .map(|((memory, address), byte)| (memory.name(), *address, *byte));
    named.chain(applied).chain(memory_bindings(bytes.collect())).collect()
}

/// Adjacent bytes are shown together, in the order of their addresses.
pub(crate) fn memory_bindings(mut bytes: Vec<(&str, u128, u8)>) -> Vec<Binding> {
    bytes.sort_unstable();
    let runs =
        bytes.chunk_by(|one, next| one.0 == next.0 && one.1 + 1 == next.1).flat_map(|run| run.chunks(LONGEST_RUN));
    let bind = |run: &[(&str, u128, u8)]| Binding {
        location: memory_location(run[0].0, run[0].1, run.len()),
        value: run.iter().map(|(_, _, byte)| format!("{byte:02x}")).collect::<Vec<_>>().join(" "),
    };
    runs.map(bind).collect()
}
