//! What PHIs and pseudo-instructions mean, written as plain code, for the passes that replace them.
//!
//! In SSA form the model lets a PHI take the input of the edge that the whole wave took. That is enough to compare two
//! functions with the same PHIs. In truth each lane takes the input of its own way, as it does with the copies made here.

use passproof_mir::{
    Block, Function, Instruction, Name, Operand, Property, Register, RegisterFlag, RegisterOperand, SymbolOperand,
    VirtualRegister,
};
use rustc_hash::FxHashMap;

use super::kernel;
use super::registers::Bank;
use super::wave::{lanes, makes_lane_mask};
use crate::{Target, Trait};

const DIVERGENT: [&str; 6] = ["SI_IF", "SI_ELSE", "SI_IF_BREAK", "SI_LOOP", "SI_END_CF", "SI_WATERFALL_LOOP"];

fn has(function: &Function, opcodes: &[&str]) -> bool {
    function.instructions().any(|each| opcodes.contains(&each.opcode.as_str()))
}

/// Each side as it is to be compared, where that is not as it stands.
pub(super) fn restated(before: &Function, after: &Function, target: &Target) -> [Option<Function>; 2] {
    if !has(before, &DIVERGENT) || !depends_on_each_lanes_way(before, after) {
        return [expanded(before, after, target), kernel::with_unknown_wave_offset(before, after)];
    }
    let number = |id: &VirtualRegister| if let VirtualRegister::Numbered(number) = id { Some(*number) } else { None };
    let highest = before.classes.keys().chain(after.classes.keys()).filter_map(number).max().unwrap_or(0);
    let lowered = |function: &Function| Lowering { function: function.clone(), target, last_number: highest }.run();
    match (lowered(before), lowered(after)) {
        (Some(before), Some(after)) => [Some(before), Some(after)],
        _ => [None, None],
    }
}

fn depends_on_each_lanes_way(before: &Function, after: &Function) -> bool {
    let count = |function: &Function, counts: fn(&Instruction) -> bool| {
        function.instructions().filter(|each| each.opcode == "PHI" && counts(each)).count()
    };
    let gains = |counts: fn(&Instruction) -> bool| count(after, counts) > count(before, counts);
    let has_vectors = |function: &Function| {
        let mut registers = function.instructions().flat_map(Instruction::registers);
        registers.any(|named| named.register.as_virtual().is_some() && is_vector(function, named.register))
    };
    let leaves_ssa = before.implies(Property::Ssa) && !after.implies(Property::Ssa) && after.implies(Property::NoPhis);
    let is_allocated = has_vectors(before) && !has_vectors(after);
    // `si-opt-vgpr-liverange` calls a value undefined on the way that only lanes take which do not need it.
    let narrows_live_range = gains(|_| true) && gains(|phi| phi.uses().any(|input| input.is(RegisterFlag::Undef)));
    leaves_ssa || is_allocated || narrows_live_range || !has(after, &DIVERGENT)
}

fn is_vector(function: &Function, register: Register) -> bool {
    match register {
        Register::Physical(name) => Bank::of(&name).is_per_lane(),
        Register::Virtual(id) => function.classes.get(&id).is_some_and(|class| Bank::of(class).is_per_lane()),
        Register::None => false,
    }
}

/// An operand to read, with no claim that it is read for the last time.
fn source(operand: &Operand) -> Option<RegisterOperand> {
    let mut used = *operand.register()?;
    used.flags.set(RegisterFlag::Killed, false);
    Some(used)
}

struct Lowering<'t> {
    function: Function,
    target: &'t Target,
    last_number: u32,
}

impl Lowering<'_> {
    /// `None` for code that is not in the usual form.
    fn run(mut self) -> Option<Function> {
        self.replace_vector_phis()?;
        for position in 0..self.function.blocks.len() {
            let block = self.function.blocks[position].clone();
            self.function.blocks[position].instructions = self.without_pseudos(&block)?;
        }
        Some(self.function)
    }

    fn new_register(&mut self, class: Name) -> Option<Register> {
        self.last_number = self.last_number.checked_add(1)?;
        self.function.classes.insert(VirtualRegister::Numbered(self.last_number), class);
        Some(Register::numbered(self.last_number))
    }

    fn new_mask(&mut self) -> Option<Register> {
        self.new_register(format!("sreg_{}", lanes(self.target)).as_str().into())
    }

    fn is_terminator(&self, instruction: &Instruction) -> bool {
        let row = self.target.table.row_of(instruction, self.target);
        instruction.opcode.ends_with("_term")
            || instruction.opcode.ends_with("_TERMINATOR")
            || row.is_some_and(|row| row.is(Trait::Branch) || row.is(Trait::Return))
    }

    /// Each predecessor copies its input to a new register ahead of its terminators. The PHI's block reads that once its
    /// lanes have joined.
    fn replace_vector_phis(&mut self) -> Option<()> {
        let mut at_ends: FxHashMap<u32, Vec<Instruction>> = FxHashMap::default();
        for position in 0..self.function.blocks.len() {
            let code = std::mem::take(&mut self.function.blocks[position].instructions);
            let names_vector = |each: &Instruction| each.registers().any(|it| is_vector(&self.function, it.register));
            let (phis, mut rest): (Vec<_>, Vec<_>) =
                code.into_iter().partition(|it| it.opcode == "PHI" && names_vector(it));
            let needs_copies = |each: &Instruction| names_vector(each) || self.is_terminator(each);
            let start = rest.iter().position(needs_copies).unwrap_or(rest.len());
            for phi in phis.iter().rev() {
                let (result, inputs) = phi.operands.split_first()?;
                let class = *self.function.classes.get(&result.register()?.register.as_virtual()?)?;
                let incoming = self.new_register(class)?;
                for input in inputs.chunks(2) {
                    let [value, Operand::Block(from)] = input else { return None };
                    let copy = Instruction::new("COPY", [incoming.defined().into(), source(value)?.into()]);
                    at_ends.entry(*from).or_default().push(copy);
                }
                rest.insert(start, Instruction::new("COPY", [*result, incoming.used().into()]));
            }
            self.function.blocks[position].instructions = rest;
        }
        for position in 0..self.function.blocks.len() {
            let block = &self.function.blocks[position];
            let end =
                block.instructions.iter().position(|it| self.is_terminator(it)).unwrap_or(block.instructions.len());
            let copies = at_ends.remove(&block.number).unwrap_or_default();
            self.function.blocks[position].instructions.splice(end..end, copies);
        }
        Some(())
    }

    fn without_pseudos(&mut self, block: &Block) -> Option<Vec<Instruction>> {
        let bits = lanes(self.target);
        let exec = Register::physical(if bits == 64 { "exec" } else { "exec_lo" });
        let scc = Register::physical("scc").defined().implicit().with(RegisterFlag::Dead);
        let logic = |name: &str, result: RegisterOperand, first: RegisterOperand, second: RegisterOperand| {
            Instruction::new(format!("S_{name}_B{bits}").as_str(), [result, first, second, scc].map(Operand::from))
        };
        let copy =
            |result: Register, from: Register| Instruction::new("COPY", [result.defined().into(), from.used().into()]);
        let branch = |opcode: &str, to: &Operand| {
            Instruction::new(opcode, [*to, Register::physical("exec").used().implicit().into()])
        };
        let mut code: Vec<Instruction> = Vec::new();
        // The copies for PHIs may follow a pseudo, and its branch comes after those.
        let mut pending = None;
        for instruction in &block.instructions {
            let operands = &instruction.operands;
            let mask = |position: usize| source(operands.get(position)?);
            let result = || operands.first()?.register().copied();
            if !instruction.opcode.ends_with("_term") {
                code.extend(pending.take());
            }
            match instruction.opcode.as_str() {
                "SI_IF" => {
                    let (all, taken) = (self.new_mask()?, self.new_mask()?);
                    code.push(copy(all, exec));
                    code.push(logic("AND", taken.defined(), all.used(), mask(1)?));
                    code.push(logic("XOR", result()?, taken.used(), all.used()));
                    code.push(copy(exec, taken));
                    pending = Some(branch("S_CBRANCH_EXECZ", operands.get(2)?));
                }
                "SI_ELSE" => {
                    let (done, waiting) = (self.new_mask()?, mask(1)?);
                    let start = start_of_join(block, &code, waiting.register)?;
                    let join = [copy(done, exec), logic("OR", exec.defined(), exec.used(), waiting)];
                    code.splice(start..start, join);
                    code.push(logic("AND", result()?, exec.used(), done.used()));
                    code.push(logic("XOR", exec.defined(), exec.used(), result()?.register.used()));
                    pending = Some(branch("S_CBRANCH_EXECZ", operands.get(2)?));
                }
                "SI_END_CF" => {
                    let start = start_of_join(block, &code, mask(0)?.register)?;
                    code.insert(start, logic("OR", exec.defined(), exec.used(), mask(0)?));
                }
                "SI_IF_BREAK" => {
                    let mut leaving = mask(1)?;
                    if !is_fresh_comparison(&code, leaving.register) {
                        let active = self.new_mask()?;
                        code.push(logic("AND", active.defined(), exec.used(), leaving));
                        leaving = active.used();
                    }
                    code.push(logic("OR", result()?, leaving, mask(2)?));
                }
                "SI_LOOP" => {
                    code.push(logic("ANDN2", exec.defined(), exec.used(), mask(0)?));
                    pending = Some(branch("S_CBRANCH_EXECNZ", operands.get(1)?));
                }
                "SI_WATERFALL_LOOP" => code.push(branch("S_CBRANCH_EXECNZ", operands.first()?)),
                _ => code.push(instruction.clone()),
            }
        }
        code.extend(pending);
        Some(code)
    }
}

fn defines_exec(instruction: &Instruction) -> bool {
    instruction.defs().any(|def| def.register.as_physical().is_some_and(|name| name.starts_with("exec")))
}

/// Lanes join at the start of their block, unless the `code` so far sets their mask or `exec`.
fn start_of_join(block: &Block, code: &[Instruction], mask: Register) -> Option<usize> {
    let start = code.iter().take_while(|each| each.opcode == "PHI").count();
    let is_needed = |each: &Instruction| defines_exec(each) || each.defs().any(|def| def.register == mask);
    if code[start..].iter().any(is_needed) || (mask.as_virtual().is_none() && start < code.len()) {
        return Some(code.len());
    }
    // The join would clobber it.
    block.live_ins.iter().all(|(name, _)| *name != "scc").then_some(start)
}

/// Whether `mask` is a comparison or a carry under the present `exec`, and so has only active lanes.
fn is_fresh_comparison(code: &[Instruction], mask: Register) -> bool {
    let sets_mask = |each: &Instruction| each.defs().any(|def| def.register == mask);
    let latest = code.iter().rfind(|each| defines_exec(each) || sets_mask(each));
    mask.as_virtual().is_some() && latest.is_some_and(|each| makes_lane_mask(&each.opcode) && !defines_exec(each))
}

/// `before`, without the pseudos for returns and addresses that `after` has expanded.
fn expanded(before: &Function, after: &Function, target: &Target) -> Option<Function> {
    let is_expanded =
        |pseudo: &str, real: &str| has(before, &[pseudo]) && !has(after, &[pseudo]) && has(after, &[real]);
    let (returns, addresses) =
        (is_expanded("SI_RETURN", "S_SETPC_B64_return"), is_expanded("SI_PC_ADD_REL_OFFSET", "S_GETPC_B64"));
    if !returns && !addresses {
        return None;
    }
    let mut function = before.clone();
    for block in &mut function.blocks {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if returns && instruction.opcode == "SI_RETURN" {
                let address = Register::physical("sgpr30_sgpr31").used().with(RegisterFlag::Undef);
                instruction.opcode = "S_SETPC_B64_return".into();
                instruction.operands.insert(0, address.into());
            }
            if addresses && instruction.opcode == "SI_PC_ADD_REL_OFFSET" {
                block.instructions.extend(relative_address(&instruction, target)?);
            } else {
                block.instructions.push(instruction);
            }
        }
    }
    Some(function)
}

/// A relocation is relative to its own literal, so its addend has the bytes from the program counter to there.
fn relative_address(pseudo: &Instruction, target: &Target) -> Option<Vec<Instruction>> {
    let [result, low, high, ..] = pseudo.operands[..] else { return None };
    let pair = result.register()?.register;
    let [first, second] = <[&str; 2]>::from(pair.as_physical()?.as_str().split_once('_')?).map(Register::physical);
    let scc = Register::physical("scc");
    let mut code = vec![Instruction::new("S_GETPC_B64", [pair.defined().into()])];
    let mut distances = [4, 12];
    if target.generation() >= 12 {
        code.push(Instruction::new("S_SEXT_I32_I16", [second.defined().into(), second.used().into()]));
        distances = [8, 16];
    }
    // Through LLVM 17, the pseudo has the addends already.
    if matches!((low, high), (Operand::Symbol(low), Operand::Symbol(high)) if high.offset == low.offset.wrapping_add(8))
    {
        distances = [0, 0];
    }
    let add = |opcode: &str, half: Register, addend: Operand, bytes: i64| {
        let addend = match addend {
            Operand::Symbol(it) => Operand::Symbol(SymbolOperand { offset: it.offset.wrapping_add(bytes), ..it }),
            other => other,
        };
        Instruction::new(opcode, [half.defined().into(), half.used().into(), addend, scc.defined().implicit().into()])
    };
    let mut with_carry = add("S_ADDC_U32", second, high, distances[1]);
    with_carry.operands.push(scc.used().implicit().into());
    code.extend([add("S_ADD_U32", first, low, distances[0]), with_carry]);
    Some(code)
}
