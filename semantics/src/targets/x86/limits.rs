//! What no row can say: the rules that hold for any opcode, and the changes that the model would not see.

use passproof_mir::{Operand, Register, SymbolOperand};

use super::address;
use super::operands::{HIGH_BYTE_RULE, mixes_high_byte_and_rex};
use super::registers::{General, vector_number};
use crate::targets::symbols::{self, Reach, has_unknown_relocation};
use crate::targets::{has_more, new_unmodelled_opcode};
use crate::{Op, Program, ProgramBlock, Trait, Violation};

fn named<'o>(op: &'o Op) -> impl Iterator<Item = &'static str> + 'o {
    let registers = op.instruction.operands[op.list(0)].iter().filter_map(Operand::register);
    registers.filter_map(|operand| Some(operand.register.as_physical()?.as_str()))
}

pub(super) fn check(program: &Program, violations: &mut Vec<Violation>) {
    let lacks_avx = program.target.unknown.is_none() && !program.target.has("avx");
    for (site, op) in program.ops.iter().enumerate().filter(|(_, op)| !op.is(Trait::Meta) && !op.is_assembly()) {
        let is_copy = op.opcode() == "COPY";
        let is_checked = op.row.is_some_and(|row| row.rules.iter().any(|(rule, _)| *rule == HIGH_BYTE_RULE));
        if !is_checked && op.opcode() != "KILL" && mixes_high_byte_and_rex(op) {
            violations.push(Violation::new(HIGH_BYTE_RULE, site, ""));
        }
        if is_copy && !can_be_copied(op) {
            violations.push(Violation::new("physical-copy", site, "no instruction makes this copy"));
        }
        if is_copy && lacks_avx && named(op).any(|name| name.starts_with("ymm")) {
            violations.push(Violation::new("subtarget", site, "this subtarget has no such register").tolerated());
        }
    }
}

/// As `X86InstrInfo::copyPhysReg` has it.
fn can_be_copied(op: &Op) -> bool {
    let is_only_tracked = |name: &str| {
        General::named(name).is_some_and(|it| it.place.offset() == 16 || (it.is_high_byte() && it.number >= 4))
    };
    let names: Vec<&str> = named(op).collect();
    !matches!(names[..], [to, from] if to != from && [to, from].into_iter().any(|it| it == "eflags" || is_only_tracked(it)))
}

pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let more = |is_one: fn(&Op) -> bool| has_more(before, after, is_one);
    // These are the segments, and Microsoft's pointers of 32 bits.
    let is_special = |r#type: &str| ["p256", "p257", "p258", "p270", "p271"].iter().any(|it| r#type.contains(it));
    if [before, after].iter().any(|side| side.function.types.iter().any(|(_, r#type)| is_special(r#type))) {
        Some("a pointer into another address space")
    } else if has_unknown_relocation(before, after, address::has_relocation) || more(has_misplaced_symbol) {
        Some("a symbol in an operand that may have no relocation for it")
    } else if symbols::is_reached_more_directly(before, after, reach) {
        Some(symbols::MORE_DIRECT)
    } else if landing_pads(after) < landing_pads(before) {
        Some("an ENDBR64 that is moved or lost")
    } else if names_new_register_file(before, after) {
        Some("a register that this subtarget may lack")
    } else if more(|op| op.opcode().ends_with("ImmSExti8")) && after.ops.iter().any(addresses_red_zone) {
        Some("a constant that is made by a push, beside a red zone")
    } else {
        new_unmodelled_opcode(before, after)
    }
}

fn landing_pads(program: &Program) -> usize {
    let first = |block: &ProgramBlock| program.ops[block.sites.clone()].iter().find(|op| !op.is(Trait::Meta));
    program.blocks.iter().filter_map(first).filter(|op| op.opcode() == "ENDBR64").count()
}

fn addresses_red_zone(op: &Op) -> bool {
    let is_based_on = |name: &str| op.register("base") == Some(Register::physical(name));
    (is_based_on("rsp") || is_based_on("rbp")) && op.immediate("offset").is_some_and(|offset| offset < 0)
}

/// Whether the symbol at `position` counts from `rip`.
fn is_relative(op: &Op, position: usize) -> bool {
    let base = position.checked_sub(3).and_then(|base| op.register(base));
    base == Some(Register::physical("rip"))
}

fn has_misplaced_symbol(op: &Op) -> bool {
    let is_narrow = ["8ri", "16ri", "ri8", "8mi", "16mi", "mi8"].iter().any(|it| op.opcode().ends_with(it));
    symbols::linked(op).any(|(position, symbol)| {
        let flags = symbol.target_flags.map_or("", |flags| flags.as_str());
        let needs_rip = flags.starts_with("x86-gotpcrel") || ["x86-gottpoff", "x86-tlvp"].contains(&flags);
        let is_absolute = ["x86-tpoff", "x86-dtpoff", "x86-gotoff", "x86-got", "x86-secrel"].contains(&flags);
        (is_narrow && position + 1 == op.list(0).end)
            || (op.opcode() != "MOV64ri" && i32::try_from(symbol.offset).is_err())
            || if is_relative(op, position) { is_absolute } else { needs_rip }
    })
}

fn reach(op: &Op, position: usize, symbol: &SymbolOperand) -> Option<Reach> {
    match symbol.target_flags {
        Some(flags) => flags.starts_with("x86-gotpcrel").then_some(Reach::Table),
        // The linker takes a call through the procedure linkage table where it must.
        None if op.is(Trait::Call) && position == 0 => None,
        None if op.opcode() == "MOV64ri" => Some(Reach::Anywhere),
        None if is_relative(op, position) => Some(Reach::Near),
        None => Some(Reach::Low),
    }
}

/// Which CPUs have APX and AVX-512 is not modelled. A function that names their registers or classes shows it.
fn names_new_register_file(before: &Program, after: &Program) -> bool {
    let names = |program: &Program, is_one: fn(&str) -> bool| {
        program.ops.iter().filter(|op| !op.is(Trait::Meta)).any(|op| named(op).any(is_one))
    };
    let is_new = |is_one: fn(&str) -> bool| names(after, is_one) && !names(before, is_one);
    let has_apx = ["egpr", "apxf"].iter().any(|feature| before.target.has(feature));
    let has_avx512 = before.function.classes.iter().any(|(_, class)| class.ends_with('x') && !class.starts_with("gr"));
    let is_high_vector = |name: &str| ["xmm", "ymm"].iter().any(|kind| vector_number(name, kind) >= Some(16));
    (!has_apx && is_new(|name| General::named(name).is_some_and(|it| it.number >= 16)))
        || (!has_avx512 && is_new(is_high_vector))
}
