//! Where a function names an address that the linker fills in. Only some operands have a relocation for that.

use std::collections::BTreeSet;

use passproof_mir::{Operand, SymbolKind, SymbolOperand};
use rustc_hash::FxHashMap;

use crate::{Op, Program, Trait};

/// An opcode, and the target flags of its symbol, which are empty where it has none.
type Relocation = (&'static str, &'static str);

/// Whether `after` has a symbol in a place that neither `before` nor `exists` vouches for.
pub(super) fn has_unknown_relocation(before: &Program, after: &Program, exists: fn(&str, &str) -> bool) -> bool {
    let mut unknown = relocations(after);
    unknown.retain(|(opcode, flags)| !exists(opcode, flags));
    !unknown.is_empty() && !unknown.is_subset(&relocations(before))
}

fn relocations(program: &Program) -> BTreeSet<Relocation> {
    let mut found = BTreeSet::new();
    for op in program.ops.iter().filter(|op| op.row.is_some()) {
        found.extend(linked(op).map(|(_, symbol)| (op.opcode(), symbol.target_flags.map_or("", |it| it.as_str()))));
    }
    found
}

pub(super) const MORE_DIRECT: &str = "a symbol that is reached in a way that the code model may not allow";

/// How an instruction gets at a symbol. Each way asks more of where the linker puts it than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Table,
    Anywhere,
    /// Within 2 GiB of the code, and so in the same binary.
    Near,
    /// In the lowest 2 GiB, which rules out position-independent code.
    Low,
}

/// The symbols that the linker fills in, with their positions.
pub(super) fn linked<'o>(op: &'o Op) -> impl Iterator<Item = (usize, &'o SymbolOperand)> {
    op.instruction.operands.iter().enumerate().filter_map(|(position, operand)| match operand {
        // Frame layout turns a stack object into a register and a number.
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Stack(_) | SymbolKind::FixedStack(_), .. }) => None,
        Operand::Symbol(symbol) if !op.is(Trait::Meta) => Some((position, symbol)),
        _ => None,
    })
}

/// All ways give one address in the model, but only some will link. Selection is trusted to pick one that does.
pub(super) fn is_reached_more_directly(
    before: &Program,
    after: &Program,
    reach: fn(&Op, usize, &SymbolOperand) -> Option<Reach>,
) -> bool {
    let furthest = |program: &Program| {
        let mut found: FxHashMap<SymbolKind, Option<Reach>> = FxHashMap::default();
        for op in program.ops.iter().filter(|op| op.row.is_some() && !op.is_assembly()) {
            for (position, symbol) in linked(op).filter(|(_, it)| matches!(it.kind, SymbolKind::Global(_))) {
                let known = found.entry(symbol.kind).or_default();
                *known = reach(op, position, symbol).max(*known);
            }
        }
        found
    };
    let old = furthest(before);
    !before.is_in_selection()
        && furthest(after).iter().any(|(symbol, new)| old.get(symbol).is_some_and(|old| new > old))
}
