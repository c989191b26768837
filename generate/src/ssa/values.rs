//! The virtual registers that may be read, and how one of any class is had: as an argument, a copy or a subregister.

use passproof_mir::{Instruction, Name, Operand, Register};
use passproof_semantics::Range;

use super::{Parts, Ssa};

/// How many of the latest results a source prefers, so that instructions depend on their neighbours.
const RECENT: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub register: Register,
    pub class: Name,
    /// Where it is defined.
    pub block: usize,
    pub is_read: bool,
    /// No instruction takes it until the function returns.
    pub is_held: bool,
}

impl Ssa<'_> {
    /// Lets later instructions read a result.
    pub fn offer(&mut self, register: Register) {
        let Some(class) = self.class_of(register) else { return };
        self.visible.push(self.values.len());
        self.values.push(Value { register, class, block: self.current, is_read: false, is_held: false });
    }

    pub(super) fn mark_as_read(&mut self, register: Register) {
        if let Some(value) = self.values.iter_mut().rev().find(|value| value.register == register) {
            value.is_read = true;
        }
    }

    pub(super) fn is_visible(&self, register: Register) -> bool {
        self.inputs.iter().any(|input| input.1 == register)
            || self.visible.iter().any(|&value| self.values[value].register == register)
    }

    /// The results that nothing reads yet, oldest first.
    pub(super) fn unread(&self) -> impl Iterator<Item = Value> {
        self.visible.iter().map(|&value| self.values[value]).filter(|value| !value.is_read && !value.is_held)
    }

    #[cfg(feature = "x86")]
    pub fn is_input(&self, register: Register) -> bool {
        self.inputs.iter().any(|input| input.1 == register)
    }

    /// An argument of the function.
    pub(super) fn input(&mut self, class: Name) -> Option<Register> {
        let physical = self.choices.try_pick(self.repertoire.registers.arguments_of(class))?;
        if let Some(&(_, copy)) = self.inputs.iter().find(|input| input.0 == physical) {
            return Some(copy);
        }
        let copy = self.new_register(class);
        self.inputs.push((physical, copy));
        Some(copy)
    }

    /// One end of a loop's range, which is the same throughout the function. Most are small and the right way round, so
    /// that a run gets to the end of the loop and shows a wrong count.
    pub(super) fn bound(&mut self, class: Name, is_upper: bool) -> Option<Register> {
        let input = self.input(class)?;
        if self.swarm.has_wild_loops && self.chance(50) {
            return Some(input);
        }
        let start = self.function.blocks[self.current].instructions.len();
        let mut bound = self.selector.low_bits(self, class, input);
        if is_upper && !self.swarm.has_wild_loops {
            bound = self.selector.add(self, class, bound, 16);
        }
        self.preamble.extend(self.function.blocks[self.current].instructions.drain(start..));
        Some(bound)
    }

    /// A register that holds a value: most often a recent result.
    pub fn source(&mut self, class: Name) -> Option<Register> {
        let visible = self.visible.iter().map(|&value| self.values[value]);
        let fitting: Vec<Value> = visible.filter(|value| value.class == class && !value.is_held).collect();
        if let Some(latest) = fitting.last().filter(|latest| !latest.is_read)
            && self.choices.chance(self.swarm.chains)
        {
            return Some(latest.register);
        }
        if self.registers().integers.contains(&class) && self.wants_constant() {
            let value = self.number(Range::signed(32));
            return Some(self.selector.constant(self, class, value));
        }
        if fitting.is_empty() || self.chance(25) {
            let fresh = self.input(class).or_else(|| fitting.is_empty().then(|| self.derived(class))?);
            if fresh.is_some() {
                return fresh;
            }
        }
        let skipped = if self.chance(50) { fitting.len().saturating_sub(RECENT) } else { 0 };
        self.try_pick(&fitting[skipped..]).map(|value| value.register)
    }

    /// Whether a source is to be a register that holds a constant.
    pub fn wants_constant(&mut self) -> bool {
        self.choices.chance(self.swarm.constant_sources)
    }

    /// Each of these classes has arguments.
    pub fn integer(&mut self, class: Name) -> Register {
        self.source(class).unwrap_or(Register::None)
    }

    /// The same as [`Self::source`], or a part of a wider register.
    pub fn source_operand(&mut self, class: Name) -> Option<Operand> {
        if self.choices.chance(self.swarm.subregister_sources)
            && let Some(part) = self.part_of_class(class)
        {
            return Some(if self.registers().reads_parts_directly {
                part
            } else {
                self.copy(class, part).used().into()
            });
        }
        Some(self.source(class)?.used().into())
    }

    /// Often one of the function's few constants, or a neighbour of one.
    pub fn number(&mut self, range: Range) -> i64 {
        if self.choices.chance(self.swarm.known_constants) {
            let known = self.choices.pick(&self.swarm.constants) + self.pick(&[0, 0, 0, 0, 0, 1, -1, 4, 8]);
            let boundary = self.pick(&[0, 1, 8, 16, 16, 24, 32, 48]);
            if let Some(fitting) = [known, boundary].into_iter().find(|&number| range.contains(number)) {
                return fitting;
            }
        }
        self.immediate(range)
    }

    pub fn copy(&mut self, class: Name, source: Operand) -> Register {
        let result = self.new_register(class);
        self.push(Instruction::new("COPY", [result.defined().into(), source]));
        result
    }

    /// A value of a class that has no arguments.
    fn derived(&mut self, class: Name) -> Option<Register> {
        let registers = self.registers();
        let made = if let Some(parts) = registers.parts.iter().find(|parts| parts.whole == class && parts.are_all) {
            self.joined(parts)?
        } else if let Some(&[from, _]) = registers.copies.iter().find(|pair| pair[1] == class) {
            let source = self.source(from)?;
            self.copy(class, source.used().into())
        } else {
            self.selector.make(self, class)?
        };
        self.offer(made);
        Some(made)
    }

    pub(super) fn part_of_class(&mut self, class: Name) -> Option<Operand> {
        let has_value = |whole: Name| {
            !self.registers().arguments_of(whole).is_empty()
                || self.visible.iter().any(|&value| self.values[value].class == whole)
        };
        let all = self.registers().parts.iter();
        let fitting: Vec<&Parts> = all.filter(|parts| parts.part == class && has_value(parts.whole)).collect();
        let parts = self.try_pick(&fitting)?;
        let index = self.pick(&parts.indices);
        Some(self.source(parts.whole)?.used().part(&index).into())
    }

    fn joined(&mut self, parts: &Parts) -> Option<Register> {
        let mut operands = Vec::new();
        for &index in &parts.indices {
            operands.extend([self.source(parts.part)?.used().into(), Operand::SubregisterIndex(index)]);
        }
        let result = self.new_register(parts.whole);
        self.push(Instruction::new("REG_SEQUENCE", [result.defined().into()].into_iter().chain(operands)));
        Some(result)
    }

    pub(super) fn any_constant(&mut self) {
        let class = self.choices.pick(&self.repertoire.registers.integers);
        let value = self.number(Range::signed(32));
        let constant = self.selector.constant(self, class, value);
        self.offer(constant);
    }

    /// Within a class, or between two.
    pub(super) fn any_copy(&mut self) {
        let recent = self.visible.last().map(|&value| self.values[value].class);
        let same = [recent.unwrap_or(self.registers().integers[0]); 2];
        let copies = &self.registers().copies;
        let mut classes = if self.chance(50) { self.try_pick(copies).unwrap_or(same) } else { same };
        self.shuffle(&mut classes);
        if let Some(source) = self.source(classes[0]) {
            let copy = self.copy(classes[1], source.used().into());
            self.offer(copy);
        }
    }

    /// Takes a part out of a register, puts one in, or joins several.
    pub(super) fn any_subregister(&mut self) {
        let all = &self.registers().parts;
        if all.is_empty() {
            return;
        }
        // The first ones are the commonest.
        let parts = &all[self.below(all.len()).min(self.below(all.len()))];
        let index = self.pick(&parts.indices);
        let result = match self.below(3) {
            0 => self.source(parts.whole).map(|whole| self.copy(parts.part, whole.used().part(&index).into())),
            1 if parts.are_all => self.joined(parts),
            _ if parts.are_all => self.source(parts.whole).zip(self.source(parts.part)).map(|(whole, part)| {
                self.compute(parts.whole, &format!("INSERT_SUBREG {whole}, {part}, %subreg.{index}"))
            }),
            // Any write of a part that is all that is used of a register may spoil the rest.
            _ => self.selector.make(self, parts.whole),
        };
        result.into_iter().for_each(|result| self.offer(result));
    }

    pub(super) fn pressure(&mut self) {
        if self.values.iter().any(|value| value.is_held) {
            return;
        }
        let first = self.values.len();
        for _ in 0..self.pick(&[6, 12, 24]) {
            self.usual_instruction();
            self.values[first..].iter_mut().for_each(|value| value.is_held = true);
        }
    }
}
