//! Loads, stores and ordered effects.

use passproof_mir::{MemoryFlag, MemoryOperand, Name, Operand, Ordering, Pointer};
use passproof_smt::{Symbol, Term};

use super::Machine;
use super::operands::Bits;
use crate::{Access, Described, Effect, EffectKind, Key, Space, StackTop};

/// The occurrence of an effect that does not happen on this path. Nothing that is made from it is written.
const SKIPPED: u64 = 1 << 46;

#[derive(Clone, Copy)]
enum Extent {
    Whole,
    Part { offset: u32, total: u32 },
    Scattered,
    Somewhere,
}

/// Where an access goes.
#[derive(Clone, Copy)]
pub struct At {
    space: Space,
    address: Term,
    alignment: u32,
    extent: Extent,
}

impl At {
    /// The instruction's only load, or its only store.
    pub fn new(space: Space, address: Term) -> Self {
        Self { space, address, alignment: 1, extent: Extent::Whole }
    }

    /// The hardware needs the address to be a multiple of `bytes`.
    pub fn aligned(self, bytes: u32) -> Self {
        Self { alignment: bytes, ..self }
    }

    /// The access that lies `offset` bytes into a contiguous transfer of `total` bytes that begins here.
    pub fn part(self, offset: u32, total: u32) -> Self {
        let alignment = if offset == 0 { self.alignment } else { self.alignment.min(1 << offset.trailing_zeros()) };
        Self { address: self.address + i64::from(offset), alignment, extent: Extent::Part { offset, total }, ..self }
    }

    /// One of several accesses that are not contiguous, so that no single memory operand tells which it is.
    pub fn scattered(self) -> Self {
        Self { extent: Extent::Scattered, ..self }
    }

    /// An access to the object that the memory operands name, where their offsets and sizes mean nothing.
    pub fn somewhere(self) -> Self {
        Self { extent: Extent::Somewhere, ..self }
    }
}

impl Machine<'_> {
    /// Loads up to 16 bytes, in the target's byte order.
    pub fn load(&mut self, at: At, bytes: u32) -> Term {
        let access = self.access(at, bytes, MemoryFlag::Load);
        if access.guard.is_false() {
            return Term::zero(8 * bytes);
        }
        let is_in_selection = self.program.is_in_selection();
        if (is_in_selection || self.target().architecture.fills_constant_pool_late())
            && let Some(constant) = self.pooled_constant(&access)
        {
            return constant;
        }
        let occurrence = self.order(&access, MemoryFlag::Load, None);
        let mut value = match self.private_storage(&access, false) {
            Some(storage) => self.read_new(&storage),
            None => self.world.load(access),
        };
        if let Some(occurrence) = occurrence {
            // Something else may have written it since, so two such loads need not agree.
            value = value ^ Term::variable(Symbol::new("outside change", occurrence), value.width());
        }
        if is_in_selection {
            value = self.reloaded(value, access.offset);
        }
        // In the IR, a load from a poison address is undefined behaviour, and gives no value at all.
        self.in_byte_order(if is_in_selection && !self.world.is_proof() { value.without_poison() } else { value })
    }

    pub fn store(&mut self, at: At, value: Term) {
        if self.program.latitude.may_reload {
            self.keep_in_sight(value);
        }
        let access = self.access(at, value.width() / 8, MemoryFlag::Store);
        if !access.guard.is_false() && !self.pushes_into_new_object(&access) {
            let value = self.in_byte_order(value);
            self.order(&access, MemoryFlag::Store, Some(value));
            match self.private_storage(&access, true) {
                Some(storage) => self.write(&storage, value),
                None => self.world.store(access, value),
            }
        }
    }

    /// Loads `count` consecutive elements of `bytes` each.
    pub fn load_elements(&mut self, at: At, bytes: u32, count: u32) -> Bits {
        (0..count).map(|index| self.load(at.part(index * bytes, count * bytes), bytes)).collect()
    }

    pub fn store_elements(&mut self, at: At, elements: &[Term]) {
        let total = elements.iter().map(|element| element.width() / 8).sum();
        let mut offset = 0;
        for &element in elements {
            self.store(at.part(offset, total), element);
            offset += element.width() / 8;
        }
    }

    /// A state in which `condition` holds is no counterexample. A proof still covers it.
    pub fn avoid_in_tests(&mut self, condition: Term) {
        if !self.world.is_proof() {
            self.promise(!condition);
        }
    }

    /// An effect that keeps its order among effects but has nothing to do with memory.
    /// Returns a number for [`Self::outcome`].
    pub fn effect(&mut self, label: &str, values: &[Term]) -> u64 {
        self.emit(EffectKind::Ordered, label.into(), values.to_vec())
    }

    /// An effect that no memory access may pass: a barrier, a fence, an exclusive access.
    pub fn fence(&mut self, label: &str, values: &[Term]) {
        self.effect_of_kind(EffectKind::Fence, label, values);
    }

    pub fn effect_of_kind(&mut self, kind: EffectKind, label: &str, values: &[Term]) -> u64 {
        self.emit(kind, label.into(), values.to_vec())
    }

    /// Runs the instruction as a marker, which must keep its place and its numbers and symbols.
    pub fn mark(&mut self, kind: EffectKind) {
        if kind == EffectKind::CallFrame {
            // Selection adds such sequences with the calls that it makes of operations.
            if self.program.is_in_selection() && self.op().immediate(0) == Some(0) {
                return;
            }
            self.adjust_call_stack();
            let is_laid_out = match &self.program.frame.placement.wave {
                Some(wave) => wave.ideal.is_some() && wave.stack.is_some(),
                None => self.program.has_ideal_frame(),
            };
            if is_laid_out {
                return;
            }
        }
        let op = self.op();
        let mut values = Vec::new();
        for position in op.list(0).filter(|&position| Some(position) != "pushed".position(op)) {
            match &op.instruction.operands[position] {
                Operand::Immediate(value) => values.push(Term::signed(*value, 64)),
                Operand::Symbol(symbol) => values.push(self.symbol(symbol, 64)),
                _ => {}
            }
        }
        self.emit(kind, op.instruction.opcode, values);
    }

    /// The `index`th result of an effect, which the outside world is free to choose.
    pub fn outcome(&self, occurrence: u64, index: u8, bits: u32) -> Term {
        Term::variable(Symbol::new("outcome", occurrence << 8 | u64::from(index)), bits)
    }

    pub(super) fn emit(&mut self, kind: EffectKind, label: Name, values: Vec<Term>) -> u64 {
        let (site, guard) = (self.site, self.happens());
        if guard.without_poison().is_false() && self.assumes {
            return SKIPPED;
        }
        self.world.effect(Effect { site, kind, label, guard, values, arguments: Vec::new(), registers: None })
    }

    pub(crate) fn in_byte_order(&self, value: Term) -> Term {
        if self.target().features.big_endian { value.swap_bytes() } else { value }
    }

    fn access(&self, at: At, bytes: u32, direction: MemoryFlag) -> Access {
        let described = describe(&self.op().instruction.memory, direction, at.extent, bytes);
        let At { space, address, alignment, .. } = at;
        let (address, address_poison) = match self.program.is_in_selection() && self.world.is_proof() {
            true => (address.without_poison(), address.poison()),
            false => (address, Term::bit(false)),
        };
        let stack_top = self.stack_top(space);
        let (offset, total_bytes) =
            if let Extent::Part { offset, total } = at.extent { (offset, total) } else { (0, bytes) };
        Access {
            site: self.site,
            space,
            address,
            address_poison,
            bytes,
            offset,
            total_bytes,
            guard: self.happens(),
            alignment,
            described,
            stack_top,
        }
    }

    fn stack_top(&self, space: Space) -> StackTop {
        let (program, architecture) = (self.program, self.target().architecture);
        let Some((pointer, _)) = &program.abi.stack_pointer else { return StackTop::Unknown };
        if space != architecture.stack_space()
            || !architecture.stack_grows_down()
            || pointer.bits() != space.address_bits
        {
            return StackTop::Unknown;
        }
        let moves_it = |op: &crate::Op| op.defs().any(|(_, storage)| storage.overlaps(pointer));
        // A call that pushes its return address has read its operands by then.
        if moves_it(self.op()) && !(self.op().is(crate::Trait::Call) && program.abi.pushed_by_call > 0) {
            return StackTop::Stepping;
        }
        if self.before_packet.is_some() {
            let bundles = &program.blocks[self.block].bundles;
            let packet = &bundles[bundles.partition_point(|bundle| bundle.sites().end <= self.site)];
            if program.ops[packet.sites()].iter().any(|op| moves_it(op) && !op.is(crate::Trait::Call)) {
                return StackTop::Unknown;
            }
        }
        StackTop::At(self.registers.get(pointer.places()[0]).without_poison())
    }

    /// Makes a volatile or atomic access an effect too.
    fn order(&mut self, access: &Access, direction: MemoryFlag, value: Option<Term>) -> Option<u64> {
        let operands = self.op().instruction.memory.iter();
        let is_described = operands.clone().any(|operand| operand.is(direction));
        let (ordering, volatile) = operands.filter(|operand| operand.is(direction) || !is_described).fold(
            (Ordering::NotAtomic, false),
            |(ordering, volatile), operand| {
                (ordering.max(operand.ordering), volatile || operand.is(MemoryFlag::Volatile))
            },
        );
        let (kind, label) = match (ordering > Ordering::Monotonic, ordering == Ordering::Monotonic, volatile) {
            (true, ..) => (
                if value.is_some() { EffectKind::Release } else { EffectKind::Acquire },
                ["synchronising load", "synchronising store"],
            ),
            (_, true, _) => (EffectKind::Ordered, ["atomic load", "atomic store"]),
            (_, _, true) => (EffectKind::Ordered, VOLATILE),
            _ => return None,
        };
        let size = Term::constant(access.bytes.into(), 8);
        // Two such instructions may not become one. LLVM does split a volatile one that is not atomic.
        let begins_instruction = match std::mem::replace(&mut self.has_ordered, true) {
            true if ordering == Ordering::NotAtomic => Term::undefined(Symbol::new("part of an access", 0), 8),
            is_later => Term::constant((!is_later).into(), 8),
        };
        let values = [access.address, size, begins_instruction].into_iter().chain(value).collect();
        Some(self.emit(kind, label[usize::from(value.is_some())].into(), values))
    }
}

const VOLATILE: [&str; 2] = ["volatile load", "volatile store"];

impl Effect {
    /// Where it is, if it is an access that is volatile and not atomic.
    pub fn volatile_address(&self) -> Option<Term> {
        VOLATILE.contains(&self.label.as_str()).then(|| self.values[0])
    }
}

pub(super) fn is_ordered(operand: &MemoryOperand) -> bool {
    operand.is(MemoryFlag::Volatile) || operand.ordering > Ordering::Unordered
}

fn names_nothing(operand: &MemoryOperand) -> bool {
    matches!(operand.pointer, Pointer::Constant(text) if text.ends_with(" poison") || text.ends_with(" undef"))
}

/// Finds the memory operands that agree with what the opcode does.
fn describe(operands: &[MemoryOperand], direction: MemoryFlag, extent: Extent, bytes: u32) -> Described {
    let matching = operands.iter().enumerate().filter(|(_, operand)| operand.is(direction));
    if operands.len() > 64 || matching.clone().any(|(_, operand)| names_nothing(operand)) {
        return Described::No;
    }
    let set = matching.clone().fold(0, |set: u64, (index, _)| set | 1 << index);
    let covered = matching.clone().try_fold(0, |sum: u64, (_, operand)| sum.checked_add(operand.size?));
    let (offset, total) = match extent {
        Extent::Whole => (0, u64::from(bytes)),
        Extent::Part { offset, total } => (offset, u64::from(total)),
        Extent::Scattered if set.count_ones() > 1 || covered.is_none() => return Described::Among(set),
        Extent::Somewhere if set != 0 => return Described::Among(set),
        Extent::Scattered | Extent::Somewhere => return Described::No,
    };
    match set.count_ones() {
        0 => Described::No,
        1 if covered == Some(total) => Described::Exactly { operand: set.trailing_zeros() as usize, offset },
        1 if covered.is_some() => Described::No,
        _ if covered.is_none_or(|covered| covered >= total) => Described::Among(set),
        _ => Described::No,
    }
}
