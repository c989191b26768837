//! The rule `island`: the constants and jump tables that `arm-cp-islands` puts among the code are where, and what, the
//! code takes them to be. Whether they are within reach is not modelled.

use passproof_mir::{Block, Operand, Register, SymbolKind};
use rustc_hash::FxHashSet;

use crate::pool::{ENTRY, constant_of, is_data, placed_constant};
use crate::{Op, Program, Site, Trait, Violation, pool_alignment};

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    let has_islands = has_islands(program);
    let mut labels = FxHashSet::default();
    for (site, op) in program.ops.iter().enumerate() {
        let fault = if is_data(op.instruction) {
            data_fault(program, site)
        } else if op.is(Trait::Branch) && op.has("table") && (has_islands || is_table_branch(op)) {
            table_fault(program, site)
        } else if has_islands && !op.is(Trait::Meta) && lacks_entry(program, op) {
            Some("no entry has the label of its constant")
        } else if has_islands && reaches_backwards(program, site) {
            Some("it can only reach a constant that follows it")
        } else {
            None
        };
        found.extend(fault.map(|detail| Violation::new("island", site, detail)));
        if is_data(op.instruction) && !labels.insert(op.immediate(0)) {
            found.push(Violation::new("island", site, "another entry has the same label"));
        }
    }
}

/// A change that may be wrong, depending on the addresses that the code gets.
pub(super) fn blind_spot(before: &Program, after: &Program) -> Option<&'static str> {
    let needs_island = |op: &Op| op.has("table") || symbols(op).any(|it| matches!(it, SymbolKind::ConstantPool(_)));
    if has_islands(before) && !has_islands(after) && after.ops.iter().any(needs_island) {
        return Some("a function that has lost its islands");
    }
    (misaligned(after) > misaligned(before)).then_some("an island that may be misaligned")
}

fn has_islands(program: &Program) -> bool {
    program.ops.iter().any(|op| is_data(op.instruction))
}

fn is_table_branch(op: &Op) -> bool {
    op.opcode().ends_with("TBB_JT") || op.opcode().ends_with("TBH_JT")
}

fn is_relative_to_pc(op: &Op) -> bool {
    is_table_branch(op) && op.register("Rn") == Some(Register::physical("pc"))
}

fn symbols<'o>(op: &'o Op) -> impl Iterator<Item = SymbolKind> + 'o {
    op.instruction.operands.iter().filter_map(|operand| match operand {
        Operand::Symbol(symbol) => Some(symbol.kind),
        _ => None,
    })
}

fn lacks_entry(program: &Program, op: &Op) -> bool {
    symbols(op).any(|it| matches!(it, SymbolKind::ConstantPool(id) if placed_constant(program.function, id).is_none()))
}

fn reaches_backwards(program: &Program, site: Site) -> bool {
    let op = &program.ops[site];
    let is_earlier =
        |id: u32| program.ops[..site].iter().any(|it| it.opcode() == ENTRY && it.immediate(0) == Some(id.into()));
    matches!(op.opcode(), "tLDRpci" | "tLEApcrel" | "tADR")
        && symbols(op).any(|symbol| matches!(symbol, SymbolKind::ConstantPool(id) if is_earlier(id)))
}

fn data_fault(program: &Program, site: Site) -> Option<&'static str> {
    let block = program.block_of(site);
    if program.graph.is_reachable(block) {
        return Some("control reaches this data");
    }
    if !program.ops[program.blocks[block].sites.clone()].iter().all(|op| is_data(op.instruction)) {
        return Some("it shares its block with code");
    }
    let op = &program.ops[site];
    let is_defined = match op.operand(1) {
        Some(Operand::Symbol(symbol)) => match symbol.kind {
            SymbolKind::ConstantPool(id) if op.opcode() == ENTRY => {
                program.function.constants.iter().any(|(defined, _)| *defined == id)
            }
            SymbolKind::JumpTable(id) if op.opcode() != ENTRY => {
                program.function.jump_tables.iter().any(|(defined, _)| *defined == id)
            }
            _ => false,
        },
        _ => false,
    };
    (!is_defined).then_some("the function does not define its contents")
}

fn table_fault(program: &Program, site: Site) -> Option<&'static str> {
    let jump = &program.ops[site];
    let is_its_table = |op: &Op| is_data(op.instruction) && op.operand(1) == jump.operand("table");
    let tables: Vec<Site> = (0..program.ops.len()).filter(|&at| is_its_table(&program.ops[at])).collect();
    let [table] = tables[..] else { return Some("its table is not emitted exactly once") };
    let form = match jump.opcode() {
        "t2BR_JT" => "JUMPTABLE_INSTS",
        "t2TBB_JT" | "tTBB_JT" => "JUMPTABLE_TBB",
        "t2TBH_JT" | "tTBH_JT" => "JUMPTABLE_TBH",
        _ => "JUMPTABLE_ADDRS",
    };
    if program.ops[table].opcode() != form {
        return Some("its table has another form of entries");
    }
    if !is_table_branch(jump) {
        return None;
    }
    let block = program.block_of(site);
    if jump.immediate("label") != program.ops[table].immediate(0) {
        Some("the offsets in its table count from another label")
    } else if is_relative_to_pc(jump) && (table != site + 1 || program.block_of(table) != block + 1) {
        Some("its base is pc, and its table does not follow it")
    } else if program.blocks[block].successors.iter().any(|&target| target <= block) {
        Some("it can only branch forwards")
    } else {
        None
    }
}

fn alignment(block: &Block) -> u64 {
    let mut attributes = block.attributes.iter().flat_map(|text| text.as_str().split(", "));
    attributes.find_map(|attribute| attribute.strip_prefix("align ")?.parse().ok()).unwrap_or(1)
}

/// Counts the constants with less alignment than they declare, and the tables that padding may part from their `pc`.
fn misaligned(program: &Program) -> usize {
    let mut count = 0;
    for (position, block) in program.blocks.iter().enumerate() {
        let mut offset: u64 = 0;
        for op in &program.ops[block.sites.clone()] {
            if let Some(constant) = constant_of(op.instruction) {
                let needed = pool_alignment(program.function, constant);
                count += usize::from(alignment(block.source) < needed || !offset.is_multiple_of(needed));
                offset = offset.wrapping_add_signed(op.immediate(2).unwrap_or(1));
            } else if is_relative_to_pc(op)
                && let Some(next) = program.blocks.get(position + 1)
            {
                // The Thumb-1 sequence ends on a word boundary.
                let unpadded = if op.opcode().starts_with("t2") { 2 } else { 4 };
                count += usize::from(alignment(next.source) > unpadded);
            }
        }
    }
    count
}
