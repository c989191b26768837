//! The addresses of constant-pool entries.

use passproof_mir::Function;
use passproof_smt::{Symbol, Term};

/// An entry is named by its contents, since a pass may number the pool anew. It is aligned as the function declares.
pub(crate) fn address(function: &Function, id: u32, bits: u32) -> Option<Term> {
    let (_, text) = function.constants.iter().find(|(candidate, _)| *candidate == id)?;
    let variable = Term::variable(Symbol::new(format!("%const({text})").as_str(), 0), bits);
    Some(variable & -(pool_alignment(function, id) as i64))
}

/// As declared, or else that of the entry's type, which is what llc fills in.
pub fn pool_alignment(function: &Function, id: u32) -> u64 {
    let keys = function.constant_keys.iter().find(|(candidate, _)| *candidate == id);
    let declared = keys.and_then(|(_, keys)| {
        let value = keys.split(',').find_map(|pair| pair.trim().strip_prefix("alignment:"))?;
        value.trim().parse::<u64>().ok()
    });
    let text = function.constants.iter().find(|(candidate, _)| *candidate == id).map(|(_, text)| text);
    let natural = match text.and_then(|text| text.split(' ').next()) {
        Some("double" | "i64") => 8,
        Some("float" | "i32") => 4,
        Some("half" | "i16") => 2,
        _ => 1,
    };
    declared.filter(|alignment| alignment.is_power_of_two()).unwrap_or(natural)
}
