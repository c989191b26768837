//! Values that are read after a divergent loop, by lanes that left it on an earlier trip.
//!
//! To the model such a lane holds an undefined value. A pass may read the value's operands in its place, which hold
//! other undefined values, and no two of those are the same term. So *before* is given the same freedom: it computes the
//! value anew where it is read. If every lane of the reader computed it on its own last trip, that is the value
//! which the hardware holds.

use passproof_mir::{Flag, Function, Instruction, Register, RegisterFlag, RegisterOperand, VirtualRegister};
use rustc_hash::{FxHashMap, FxHashSet};

use super::regions::{self, Trip};
use super::registers::Bank;
use super::vector::Lanewise;
use super::{Transfer, wave};
use crate::nesting::Reader;
use crate::{Nesting, Op, Program, Site};

/// How many instructions deep a value is computed anew.
const DEEPEST: u32 = 8;

/// A register that is read in lanes that may lack it, and the reader's result, by which the other side knows the reader.
type Read = (Register, Option<Register>);

struct Recomputation<'p> {
    before: &'p Program<'p>,
    by_lane: Nesting,
    /// What *after* too reads in lanes that may lack it.
    kept: FxHashSet<Register>,
    /// Reads of which *after* has put another in the place, though it may keep the register for other readers.
    replaced: FxHashSet<Read>,
    function: Function,
    next_number: u32,
    /// The new registers for the current reader.
    copies: FxHashMap<Register, Register>,
    code: Vec<Instruction>,
}

/// `None` if it would not help.
pub(super) fn recomputed(before: &Program, after: &Program) -> Option<Function> {
    let [old, new]: [FxHashSet<Read>; 2] = [before, after].map(read_in_other_lanes);
    if old.is_subset(&new) || new.is_subset(&old) {
        return None;
    }
    let kept: FxHashSet<Register> = new.iter().map(|read| read.0).collect();
    let changed: FxHashSet<Register> = new.difference(&old).filter_map(|read| read.1).collect();
    let is_replaced = |read: &Read| read.1.is_some_and(|result| changed.contains(&result));
    let replaced: FxHashSet<Read> = old.difference(&new).copied().filter(is_replaced).collect();
    let number = |id: &VirtualRegister| if let VirtualRegister::Numbered(number) = id { Some(*number) } else { None };
    let highest = [before, after].iter().flat_map(|it| it.function.classes.keys()).filter_map(number).max()?;
    let (function, copies, code) = (before.function.clone(), FxHashMap::default(), Vec::new());
    let by_lane = regions::nesting(before, Trip::OfTheLane)?;
    let mut work = Recomputation { before, by_lane, kept, replaced, function, next_number: highest, copies, code };
    let mut sites = 0..before.ops.len();
    for (position, block) in before.function.blocks.iter().enumerate() {
        sites.by_ref().take(block.instructions.len()).for_each(|site| work.add(site));
        work.function.blocks[position].instructions = std::mem::take(&mut work.code);
    }
    (work.next_number > highest).then_some(work.function)
}

fn is_per_lane(program: &Program, register: Register) -> bool {
    Bank::of_register(register, program).is_some_and(Bank::is_per_lane)
}

fn is_covered(program: &Program, register: Register, reader: Site) -> bool {
    register.as_virtual().is_none_or(|id| program.is_defined_in_lanes_of(id, Reader::Instruction(reader)))
}

fn result(op: &Op) -> Option<Register> {
    op.instruction.defs().next().map(|def| def.register)
}

fn read_in_other_lanes(program: &Program) -> FxHashSet<Read> {
    let counts = |op: &Op| reads_active_lanes(program, op) || op.opcode() == "REG_SEQUENCE";
    let readers = program.ops.iter().enumerate().filter(|(_, op)| counts(op));
    let reads = readers.flat_map(|(site, op)| op.instruction.uses().map(move |used| (used.register, site)));
    let lacking = reads.filter(|&(read, site)| is_per_lane(program, read) && !is_covered(program, read, site));
    lacking.map(|(read, site)| (read, result(&program.ops[site]))).collect()
}

fn computes_by_lane(program: &Program, op: &Op) -> bool {
    op.fact::<Lanewise>().is_some()
        || (op.opcode() == "COPY" && op.register(0).is_some_and(|it| is_per_lane(program, it)))
}

/// Any other reader would also see the lanes that were active at the definition and are no longer.
fn reads_active_lanes(program: &Program, op: &Op) -> bool {
    (computes_by_lane(program, op) || op.fact::<Transfer>().is_some()) && !op.instruction.flags.has(Flag::InsideBundle)
}

impl Recomputation<'_> {
    fn add(&mut self, reader: Site) {
        let op = &self.before.ops[reader];
        let mut instruction = op.instruction.clone();
        if reads_active_lanes(self.before, op) {
            self.copies.clear();
            self.recompute_sources(&mut instruction, reader, DEEPEST);
        }
        self.code.push(instruction);
    }

    fn recompute_sources(&mut self, instruction: &mut Instruction, reader: Site, depth: u32) {
        // An implicit source shows through in the lanes that are off.
        for source in instruction.registers_mut().filter(|it| !it.is_def() && !it.is(RegisterFlag::Implicit)) {
            source.register = self.recompute(source.register, reader, depth).unwrap_or(source.register);
        }
    }

    fn recompute(&mut self, value: Register, reader: Site, depth: u32) -> Option<Register> {
        let program = self.before;
        let is_kept = self.kept.contains(&value) && !self.replaced.contains(&(value, result(&program.ops[reader])));
        if is_kept || !is_per_lane(program, value) || is_covered(program, value, reader) {
            return None;
        }
        if let Some(&copy) = self.copies.get(&value) {
            return Some(copy);
        }
        let has_run = |&site: &Site| self.by_lane.covers(site, Reader::Instruction(reader));
        let site = program.defining_site(value.as_virtual()?).filter(has_run)?;
        let definition = Some(&program.ops[site]).filter(|op| self.can_repeat(op, reader))?;
        let mut instruction = definition.instruction.clone();
        self.recompute_sources(&mut instruction, reader, depth.checked_sub(1)?);
        self.next_number = self.next_number.checked_add(1)?;
        let copy = Register::numbered(self.next_number);
        self.function.classes.insert(copy.as_virtual()?, *program.function.classes.get(&value.as_virtual()?)?);
        instruction.operands[0] = copy.defined().into();
        instruction.flags.set(Flag::InsideBundle, false);
        self.code.push(instruction);
        self.copies.insert(value, copy);
        Some(copy)
    }

    /// Whether the instruction gives one whole register from sources that are still the same at `reader`.
    fn can_repeat(&self, op: &Op, reader: Site) -> bool {
        let program = self.before;
        let is_exec = |register: Register| program.storage(register).as_ref().is_some_and(wave::overlaps_exec);
        let is_steady = |source: &RegisterOperand| match program.definition(source.register) {
            // It would show through in other lanes than it did.
            Some(_) if source.is(RegisterFlag::Implicit) => false,
            Some(op) if op.opcode().starts_with("S_MOV_B") && op.immediate(1).is_some() => true,
            // A scalar of the loop has moved on since a lane left, though the model would not mind.
            Some(_) => is_per_lane(program, source.register) || is_covered(program, source.register, reader),
            None => source.is(RegisterFlag::Implicit) && is_exec(source.register),
        };
        let mut implied = op.row.iter().flat_map(|row| &row.implicit);
        (computes_by_lane(program, op) || op.opcode() == "REG_SEQUENCE")
            && op.instruction.defs().enumerate().all(|(count, def)| count == 0 && def.subregister.is_none())
            && op.instruction.uses().all(is_steady)
            && implied.all(|operand| !operand.is_def() && is_exec(operand.register))
    }
}
