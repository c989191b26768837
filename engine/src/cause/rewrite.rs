//! Says what a pass did to a reduced function, in words that hold for every instance of one mistake.
//!
//! A pass's hazard checks serve all its opcodes, so a mistake in them is told by the hazard alone. Any other is told
//! by the kinds of instruction that went in and came out, and by the fields that the reducer could not clear.

use std::collections::BTreeSet;

use passproof_mir::{Instruction, MemoryFlag, MemoryOperand, Operand, Ordering, Register, SymbolKind};
use passproof_semantics::{Field, FieldKind, Op, Program, Site, Trait};

use super::family::{Families, role};

pub(super) fn describe(before: &Program, after: &Program, families: Families) -> String {
    let removed = only_in(before, after);
    let added = only_in(after, before);
    let is_removed = |site: &usize| removed.iter().any(|op| std::ptr::eq(*op, &before.ops[*site]));
    let sites: Vec<usize> = (0..before.ops.len()).filter(is_removed).collect();
    let span = sites.first().zip(sites.last()).map_or(0..0, |(first, last)| *first..*last);
    let crossed: Vec<&Op> = span.filter(|site| !is_removed(site)).map(|site| &before.ops[site]).collect();
    let packets = |program: &Program| program.ops.iter().filter(|op| op.opcode() == "BUNDLE").count();
    let has_packets = packets(after) > packets(before);
    let access_order = |program: &Program| {
        Vec::from_iter(program.ops.iter().filter(|op| role(op).is_some()).map(|op| op.instruction.opcode))
    };
    let accesses: Vec<&Op> = removed.iter().copied().filter(|op| role(op).is_some()).collect();

    if removed.is_empty() || has_packets {
        let all: Vec<&Op> = before.ops.iter().filter(|op| !is_plumbing(op)).collect();
        let verb = if has_packets { "packing" } else { "reordering" };
        format!("{verb} {}{}", list(all.iter().map(|op| families.of(op))), particulars(&all))
    } else if has_new_base(&removed, &added) {
        let is_conditional = |op: &&Op| op.uses().any(|(_, storage)| storage.is_flags());
        let condition: &str = if removed.iter().any(is_conditional) { ", under a condition" } else { "" };
        format!("merging through a new base register{condition}")
    } else if families == Families::ByRole && !accesses.is_empty() && access_order(before) == access_order(after) {
        memory(&removed, &accesses, &added, families)
    } else if let Some(hazard) = hazard(&removed, &crossed) {
        hazard
    } else if families == Families::ByOpcode
        && let Some(folded) = folded(before, after)
    {
        format!("folding {}", families.of(folded))
    } else if accesses.is_empty() {
        arithmetic(&removed, &added, families)
    } else {
        memory(&removed, &accesses, &added, families)
    }
}

/// An access of `after` that is one of `before` but for a number with more than a few values.
pub(super) fn changed_offset(before: &Program, after: &Program) -> Option<Site> {
    let removed = only_in(before, after);
    let is_wide = |field: &Field| matches!(field.kind, FieldKind::Immediate(range) if range.max > 15);
    let is_moved = |op: &&Op| {
        let fields = || op.row.iter().flat_map(|row| &row.fields).filter(|field| is_wide(field));
        let differs = |old: &&Op| fields().any(|field| old.immediate(field.name) != op.immediate(field.name));
        let mut alike = removed.iter().filter(|old| old.opcode() == op.opcode()).peekable();
        role(op).is_some() && alike.peek().is_some() && alike.all(differs)
    };
    let moved = only_in(after, before).into_iter().find(is_moved)?;
    after.ops.iter().position(|op| std::ptr::eq(op, moved))
}

/// Whether the pass has chosen a physical register for a value of its own, which one of its accesses reads.
fn has_new_base(removed: &[&Op], added: &[&Op]) -> bool {
    let computes = |op: &&&Op| role(op).is_none() && !is_plumbing(op);
    let is_new = |op: &&&Op| !removed.iter().filter(computes).any(|old| old.register(0) == op.register(0));
    let feeds_access = |(position, op): (usize, &&Op)| {
        let result = op.register(0).filter(|it| matches!(it, Register::Physical(_)));
        let reads =
            |access: &&Op| role(access).is_some() && access.uses().any(|(used, _)| Some(used.register) == result);
        computes(&op) && is_new(&op) && added.get(position + 1).is_some_and(reads)
    };
    added.iter().enumerate().any(feeds_access)
}

/// An operation on registers that the pass has left behind with no user, having worked it into one.
fn folded<'a, 'f>(before: &Program, after: &'a Program<'f>) -> Option<&'a Op<'f>> {
    let is_read = |program: &Program, register: Register| -> bool {
        program.ops.iter().any(|op| op.instruction.uses().any(|used| used.register == register))
    };
    let computes =
        |op: &&Op| !is_plumbing(op) && op.instruction.uses().any(|used| used.register.as_virtual().is_some());
    let is_left = |op: &&Op| {
        let result = op.register(0).filter(|result| result.as_virtual().is_some());
        result.is_some_and(|result| is_read(before, result) && !is_read(after, result))
    };
    after.ops.iter().filter(computes).rfind(is_left)
}

fn hazard(removed: &[&Op], crossed: &[&Op]) -> Option<String> {
    let is_physical = |register: Register| matches!(register, Register::Physical(_));
    let written = || crossed.iter().flat_map(|op| op.defs()).filter(|(def, _)| is_physical(def.register));
    let own =
        removed.iter().flat_map(|op| op.row.iter().flat_map(|row| &row.implicit).map(move |own| (op, own.register)));
    let flags = removed.iter().flat_map(|op| op.uses()).filter(|(_, storage)| storage.is_flags());
    let mut implicit =
        own.filter_map(|(op, register)| op.uses().find(|(used, _)| used.register == register)).chain(flags);
    if let Some((used, _)) = implicit.find(|(_, storage)| written().any(|(_, other)| other.overlaps(storage))) {
        return Some(format!("moving across a write to {}", used.register));
    }
    let roles = |ops: &[&Op]| ops.iter().filter_map(|op| role(op)).collect::<BTreeSet<_>>();
    let (moved, passed) = (roles(removed), roles(crossed));
    if moved.len() > 1 && removed.iter().filter(|op| role(op).is_some()).count() > 2 {
        Some("reordering accesses of two merges".to_owned())
    } else if !moved.is_empty() && !passed.is_empty() {
        Some(format!("moving {} across {}", list(moved), list(passed)))
    } else if crossed.iter().any(|op| op.is(Trait::Call)) {
        Some("moving across a call".to_owned())
    } else {
        None
    }
}

fn arithmetic(removed: &[&Op], added: &[&Op], families: Families) -> String {
    let symbols = symbols(removed);
    if !symbols.is_empty() {
        return format!("rewriting {}", list(symbols));
    }
    let is_new = |op: &&&Op| !is_plumbing(op) && removed.iter().all(|old| old.opcode() != op.opcode());
    let made: Vec<String> = added.iter().filter(is_new).map(|op| Families::ByOpcode.of(op)).collect();
    let into = if made.is_empty() { String::new() } else { format!(" into {}", list(made)) };
    format!("rewriting {}{into}", list(removed.iter().map(|op| families.of(op))))
}

fn memory(removed: &[&Op], accesses: &[&Op], added: &[&Op], families: Families) -> String {
    let made: Vec<&Op> = added.iter().copied().filter(|op| role(op).is_some()).collect();
    let opcodes = |ops: &[&Op]| ops.iter().map(|op| op.opcode()).collect::<Vec<_>>();
    if opcodes(accesses) == opcodes(&made) {
        // The address is at fault, whichever way the data goes.
        let implicit = |op: &Op| list(op.row.iter().flat_map(|row| &row.implicit).map(|own| own.register.to_string()));
        let kind = |op: &&Op| match op.is(Trait::Loads) && op.is(Trait::Stores) {
            true => format!("an access that loads and stores under {}", implicit(op)),
            false => "an access".to_owned(),
        };
        return format!("changing the operands of {}", list(accesses.iter().map(kind)));
    }
    let kinds = |ops: &[&Op]| list(ops.iter().filter(|op| !is_plumbing(op)).map(|op| families.with_unit(op)));
    let (from, to) = (kinds(removed), kinds(&made));
    let into = if from == to || to.is_empty() { String::new() } else { format!(" into {to}") };
    format!("{} {from}{into}{}", if made.is_empty() { "removing" } else { "merging" }, particulars(accesses))
}

/// The flags that are set, the ordering that is asked for and the symbols that are named.
fn particulars(ops: &[&Op]) -> String {
    let flags = ops.iter().flat_map(|op| {
        let fields = op.row.iter().flat_map(|row| row.fields.iter().enumerate());
        fields.filter_map(|(position, field)| {
            let FieldKind::Immediate(range) = field.kind else { return None };
            let is_clear_elsewhere = || ops.iter().any(|other| other.immediate(field.name) == Some(0));
            let holds_bits = !["off", "imm", "#"].iter().any(|word| field.name.contains(word));
            let is_flag = (range.min >= -1 && range.max <= 1) || (holds_bits && is_clear_elsewhere());
            let is_set = op.immediate(position)? != 0 && op.register(position + 1) != Some(Register::None);
            (is_flag && is_set).then(|| field.name.to_owned())
        })
    });
    let ordering = |memory: &MemoryOperand| match memory.ordering {
        Ordering::NotAtomic => memory.is(MemoryFlag::Volatile).then_some("volatile"),
        _ => Some("atomic"),
    };
    let words = ops.iter().flat_map(|op| &op.instruction.memory).filter_map(ordering).chain(symbols(ops));
    let all = list(flags.chain(words.map(str::to_owned)));
    if all.is_empty() { all } else { format!(", with {all}") }
}

pub(super) fn symbols(ops: &[&Op]) -> BTreeSet<&'static str> {
    let kind = |operand: &Operand| match operand {
        Operand::Symbol(symbol) => match symbol.kind {
            SymbolKind::Global(_) => Some("a global"),
            SymbolKind::External(_) => Some("an external symbol"),
            SymbolKind::Label(_) => Some("a label"),
            SymbolKind::JumpTable(_) => Some("a jump table"),
            SymbolKind::ConstantPool(_) => Some("a pooled constant"),
            SymbolKind::Stack(_) | SymbolKind::FixedStack(_) => None,
        },
        _ => None,
    };
    ops.iter().filter(|op| !op.is(Trait::Call)).flat_map(|op| &op.instruction.operands).filter_map(kind).collect()
}

/// What only carries values in and out.
pub(super) fn is_plumbing(op: &Op) -> bool {
    op.is(Trait::Meta)
        || op.is(Trait::Return)
        || matches!(op.opcode(), "COPY" | "REG_SEQUENCE" | "IMPLICIT_DEF" | "BUNDLE" | "PHI" | "G_PHI")
}

/// The instructions of one side that the other lacks, whatever their flags.
pub(super) fn only_in<'a, 'f>(own: &'a Program<'f>, other: &Program) -> Vec<&'a Op<'f>> {
    let essence = |instruction: &Instruction| {
        let explicit = instruction.operands.iter().filter(|operand| !operand.is_implicit());
        (instruction.opcode, explicit.map(Operand::without_flags).collect::<Vec<_>>())
    };
    let mut others: Vec<_> = other.ops.iter().map(|op| essence(op.instruction)).collect();
    let mut is_matched = |op: &Op| {
        let own = essence(op.instruction);
        others.iter().position(|other| *other == own).map(|position| others.remove(position)).is_some()
    };
    own.ops.iter().filter(|op| !is_matched(op)).collect()
}

fn list(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    Vec::from_iter(items.into_iter().map(Into::into).collect::<BTreeSet<String>>()).join(" + ")
}
