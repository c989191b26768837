//! The addresses of constant-pool entries.

use passproof_mir::{Function, Instruction, Operand, SymbolKind};
use passproof_smt::{Symbol, Term};

/// `CONSTPOOL_ENTRY label, %const.N, size` emits a copy of a constant among ARM's code.
pub(crate) const ENTRY: &str = "CONSTPOOL_ENTRY";

/// Whether it emits a constant or a jump table, and is not to be run.
pub(crate) fn is_data(instruction: &Instruction) -> bool {
    instruction.opcode == ENTRY || instruction.opcode.starts_with("JUMPTABLE_")
}

/// The constant that an [`ENTRY`] emits.
pub(crate) fn constant_of(entry: &Instruction) -> Option<u32> {
    match entry.operands.get(1)? {
        Operand::Symbol(symbol) if entry.opcode == ENTRY => match symbol.kind {
            SymbolKind::ConstantPool(id) => Some(id),
            _ => None,
        },
        _ => None,
    }
}

/// The constant that is emitted under `label`.
pub(crate) fn placed_constant(function: &Function, label: u32) -> Option<u32> {
    let islands = function.blocks.iter().filter(|block| block.instructions.first().is_some_and(is_data));
    let mut entries = islands.flat_map(|block| &block.instructions);
    constant_of(entries.find(|entry| entry.operands.first() == Some(&Operand::Immediate(label.into())))?)
}

/// The constant that the operand `%const.id` means. Once there are islands, `id` is the label of an entry.
pub(crate) fn resolve(function: &Function, id: u32) -> u32 {
    placed_constant(function, id).unwrap_or(id)
}

/// An entry is named by its contents, since a pass may number the pool anew. It is aligned as the function declares.
pub(crate) fn address(function: &Function, id: u32, bits: u32) -> Option<Term> {
    let id = resolve(function, id);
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
