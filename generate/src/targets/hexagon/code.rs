//! The frame of a function: its registers, its entry and exit, and the mix of snippets between them.

use passproof_mir::{Flag, Instruction, Operand, Register, RegisterOperand, SymbolKind, common_name};
use passproof_semantics::Row;
use passproof_semantics::targets::hexagon::registers::{PAIR, PREDICATE, WORD};

use super::compute::symbol;
use super::control::callee;
use super::pointers::Pointer;
use crate::Builder;

/// Appends a few instructions, or none if it finds no registers for them.
pub(super) type Snippet = fn(&mut Code, &mut Builder);
/// With weights.
pub(super) type Mix = &'static [(u32, Snippet)];

pub(super) struct Code {
    pub mix: Vec<(u32, Snippet)>,
    /// Their registers are not in the pool, so that only the snippets that keep track of them write them.
    pub pointers: Vec<Pointer>,
    /// Whether the return address is safe from a call here.
    pub may_call: bool,
    /// The size of the frame, if `allocframe` has made one.
    pub frame: Option<i64>,
    /// Loads of what was spilled, whose results are returned. Without them a wrong spill would die with the frame.
    pub reloads: Vec<Instruction>,
    /// LLVM forms them just before it packetizes, so no other pass meets one.
    pub has_new_value_jumps: bool,
    /// How often, in percent, an operand that can be a symbol is one.
    pub symbols: u32,
    /// Whether pointers also serve as plain values and results.
    pub exposes_pointers: bool,
}

pub(super) fn row(b: &Builder, opcode: &str) -> &'static Row {
    &b.target.table.layouts(common_name(opcode))[0]
}

pub(super) fn physical(name: &str) -> RegisterOperand {
    Register::physical(name).used()
}

pub(super) fn is_ssa(b: &Builder) -> bool {
    b.pool.is_empty()
}

/// Appends an instruction with exactly these operands, if it is valid here.
pub(super) fn emit(b: &mut Builder, opcode: &str, operands: impl IntoIterator<Item = Operand>) -> bool {
    let instruction = row(b, opcode).instruction(operands);
    b.try_push(instruction)
}

impl Code {
    /// Each function leaves out some kinds of snippet, so that the others meet more often.
    pub fn new(b: &mut Builder, mix: Mix) -> Self {
        let mix = mix.iter().enumerate().filter(|&(index, _)| index == 0 || b.chance(80)).map(|(_, entry)| *entry);
        Self {
            mix: mix.collect(),
            pointers: Vec::new(),
            may_call: false,
            frame: None,
            reloads: Vec::new(),
            has_new_value_jumps: false,
            symbols: b.pick(&[0, 0, 8, 25]),
            exposes_pointers: b.chance(30),
        }
    }

    /// A function on physical registers. `branching` is the percentage that has several blocks.
    pub fn allocated(mut self, b: &mut Builder, branching: u32) {
        let mut pairs = [1, 2, 3, 8, 9, 10];
        b.shuffle(&mut pairs);
        let (pointers, values) = pairs.split_at(2);
        for pair in [0].iter().chain(&values[..b.between(1, 4) as usize]) {
            b.pool.extend(
                [format!("d{pair}"), format!("r{}", 2 * pair), format!("r{}", 2 * pair + 1)]
                    .map(|name| common_name(&name)),
            );
        }
        let predicates = b.between(1, 4) as usize;
        b.pool.extend(["p0", "p1", "p2", "p3"][..predicates].iter().map(|&name| common_name(name)));
        let numbers = [2 * pointers[0], 2 * pointers[1] + 1, 2 * pointers[0] + 1];
        let count = b.between(1, 3) as usize;
        self.pointers.extend(numbers[..count].iter().map(|number| Pointer::aligned(physical(&format!("r{number}")))));
        if b.chance(45) {
            self.enter(b);
        }
        self.body(b, branching);
        self.leave(b);
    }

    /// A function on virtual registers, before frame layout.
    pub fn ssa(mut self, b: &mut Builder, branching: u32) {
        self.may_call = true;
        let pointers = [b.copy_in(WORD.name, "r0").used(), b.copy_in(WORD.name, "r1").used()];
        let both = b.copy_in(PAIR.name, "d3").used();
        let halves = [both.part("isub_lo"), both.part("isub_hi")];
        self.pointers.extend(if b.chance(15) { halves } else { pointers }.map(Pointer::aligned));
        b.copy_in(WORD.name, "r2");
        b.copy_in(WORD.name, "r3");
        b.copy_in(PAIR.name, "d2");
        self.compare(b);
        self.body(b, branching);
        let results = [("r0", WORD), ("r1", WORD), ("r2", WORD), ("d2", PAIR), ("p0", PREDICATE)];
        let returned = results.into_iter().filter_map(|(name, class)| {
            let value = b.source(class)?;
            b.copy(Register::physical(name), value.used().into());
            Some(physical(name).implicit().into())
        });
        let returned: Vec<Operand> = returned.collect();
        let mut instruction = row(b, "PS_jmpret").instruction([physical("r31").into()]);
        instruction.operands.extend(returned);
        b.push(instruction);
    }

    fn body(&mut self, b: &mut Builder, branching: u32) {
        let length = b.between(14, 32) as usize;
        if !is_ssa(b) && b.chance(branching / 3) {
            return self.around_hardware_loop(b, length);
        }
        b.body(self, length, branching);
    }

    pub fn snippets(&mut self, b: &mut Builder, length: usize) {
        let end = b.length() + length;
        for _ in 0..4 * length {
            if b.length() >= end {
                break;
            }
            b.weighted(&self.mix)(self, b);
        }
    }

    fn enter(&mut self, b: &mut Builder) {
        let size = b.pick(&[0, 8, 16, 64, 256, 2040, 4096, 16376]);
        let stack = physical("r29");
        let mut allocate =
            row(b, "S2_allocframe").instruction([stack.register.defined().into(), stack.into(), size.into()]);
        allocate.flags.set(Flag::FrameSetup, true);
        b.push(allocate);
        b.function.frame.stack_size = size as u64;
        (self.frame, self.may_call) = (Some(size), true);
        if size >= 16 && b.chance(10) {
            return self.save_through_runtime(b);
        }
        for _ in 0..b.below(3) {
            self.spill(b);
        }
    }

    /// As code that is built for size does. It is no ordinary call: the other registers keep their values.
    fn save_through_runtime(&mut self, b: &mut Builder) {
        self.compute(b);
        let routine: Operand = symbol(SymbolKind::External("__save_r16_through_r19".into()), 0);
        let mut call: Instruction = row(b, "SAVE_REGISTERS_CALL_V4").instruction([routine]);
        call.operands.extend(["r29", "r31", "d8", "d9"].map(|name| Operand::from(physical(name).implicit())));
        b.block().instructions.push(call);
    }

    fn leave(&mut self, b: &mut Builder) {
        let frame = [Register::physical("d15").defined().into(), physical("r30").into()];
        let link = physical("r31").into();
        self.reloads.iter().for_each(|reload| b.push(reload.clone()));
        if self.frame.is_some() && b.chance(60) {
            return self.finish_with(b, "L4_return", &frame);
        }
        if self.frame.is_some() {
            emit(b, "L2_deallocframe", frame);
        }
        match b.below(10) {
            0 => self.finish_with(b, "J2_jump", &[callee()]),
            _ => self.finish_with(b, "PS_jmpret", &[link]),
        }
    }

    /// Ends the function, and sometimes first leaves it under a predicate.
    fn finish_with(&mut self, b: &mut Builder, opcode: &str, operands: &[Operand]) {
        if opcode != "J2_jump" && b.chance(12) {
            self.compare(b);
            if let Some(predicate) = b.source(PREDICATE) {
                let sense = b.pick(&["t", "f"]);
                let (opcode, position) = if opcode == "L4_return" {
                    (format!("{opcode}_{sense}"), 1)
                } else {
                    (format!("{opcode}{sense}"), 0)
                };
                let mut operands = operands.to_vec();
                operands.insert(position, predicate.used().into());
                let early = self.returning(b, &opcode, &operands);
                b.push(early);
                let next = b.block().number + 1;
                b.next_block(&[next]);
                self.compute(b);
            }
        }
        let last = self.returning(b, opcode, operands);
        b.push(last);
    }

    /// Names most of what has a value, so that little of the function is dead.
    fn returning(&self, b: &mut Builder, opcode: &str, operands: &[Operand]) -> Instruction {
        let mut instruction = row(b, opcode).instruction(operands.iter().copied());
        let reloaded = self.reloads.iter().flat_map(Instruction::defs);
        instruction.operands.extend(reloaded.map(|result| Operand::from(result.register.used().implicit())));
        let pool = b.pool.iter().filter(|name| !(PAIR.admits)(name)).map(|name| physical(name));
        let mut registers: Vec<RegisterOperand> = pool.collect();
        if self.exposes_pointers {
            registers.extend(self.pointers.iter().map(|pointer| pointer.base));
        }
        for used in registers {
            if matches!(used.register, Register::Physical(name) if b.is_readable(name)) && b.chance(75) {
                instruction.operands.push(used.implicit().into());
            }
        }
        instruction
    }
}
