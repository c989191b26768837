//! Pointers, stack objects, and the addresses and memory operands of accesses.
//!
//! What a memory operand promises has to be able to hold. So each pointer's alignment is tracked, an access stays inside
//! its stack object, and no object is touched outside its lifetime.

use passproof_mir::{MemoryFlag, MemoryOperand, Name, Operand, Register, StackObject, SymbolKind, SymbolOperand};
use passproof_semantics::{Range, Trait};

use super::instructions::Given;
use super::repertoire::Entry;
use super::{Ssa, Transfer};

/// That of every pointer argument and global.
const ALIGNMENT: i64 = 16;
/// The size of a global that has no IR of its own.
const GLOBAL_BYTES: i64 = 1024;

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    /// A register or a stack object.
    pub operand: Operand,
    pub class: Name,
    pub address_space: u32,
    pub alignment: i64,
    /// The size of the object that it points to the start of.
    pub size: Option<i64>,
    /// Where it is defined.
    pub block: usize,
}

/// The bytes that the latest accesses have touched, which the next one mostly extends.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub pointer: Pointer,
    start: i64,
    end: i64,
}

pub(super) struct Access {
    pub memory: MemoryOperand,
    /// What is known of the result of a writeback.
    pub moved_pointer: Option<Pointer>,
}

impl Pointer {
    fn is_part(&self) -> bool {
        self.operand.register().is_some_and(|register| register.subregister.is_some())
    }

    pub fn plus(self, offset: i64) -> Self {
        Self { alignment: 1 << (self.alignment | offset).trailing_zeros(), ..self }
    }
}

fn symbol(kind: SymbolKind) -> SymbolOperand {
    SymbolOperand { kind, offset: 0, target_flags: None }
}

impl Ssa<'_> {
    /// Adds the pointer and the offset to `given`. `None` if there are none that the instruction can take.
    pub(super) fn plan_access(&mut self, entry: &Entry, transfer: Transfer, given: &mut Given) -> Option<Access> {
        let mut memory = self.memory_operand(entry, transfer);
        let Some(base) = transfer.base else { return Some(Access { memory, moved_pointer: None }) };
        let pointer = self.pointer_for(entry.classes[base]?, transfer)?;
        let offset = match transfer.offset {
            Some((position, range)) => {
                let offset = self.offset(pointer, transfer, range)?;
                given.operands.push((position, self.selector.offset_operand(entry.row, offset, self.target).into()));
                offset
            }
            None => 0,
        };
        if !transfer.has_index {
            memory.alignment = pointer.plus(if transfer.is_post_indexed { 0 } else { offset }).alignment as u64;
        }
        match (pointer.operand.stack_object(), transfer.frame_index) {
            (Some(id), Some(position)) => {
                given.operands.push((position, pointer.operand));
                memory.address_space = pointer.address_space;
                (memory.pointer, memory.offset) = (passproof_mir::Pointer::Stack(id), offset);
                memory.alignment = pointer.plus(offset).alignment as u64;
                memory.base_alignment = Some(pointer.alignment as u64).filter(|&base| base > memory.alignment);
            }
            _ => given.operands.push((base, pointer.operand)),
        }
        Some(Access { memory, moved_pointer: transfer.offset.map(|_| pointer.plus(offset)) })
    }

    fn memory_operand(&mut self, entry: &Entry, transfer: Transfer) -> MemoryOperand {
        let mut flags = transfer.flags;
        flags.set(MemoryFlag::Load, entry.row.is(Trait::Loads));
        flags.set(MemoryFlag::Store, entry.row.is(Trait::Stores));
        let is_volatile = !flags.has(MemoryFlag::Invariant) && self.choices.chance(self.swarm.volatile_accesses);
        flags.set(MemoryFlag::Volatile, is_volatile || entry.row.is(Trait::SideEffects));
        MemoryOperand {
            flags,
            ordering: transfer.ordering,
            size: transfer.bytes.map(u64::from),
            alignment: transfer.alignment.into(),
            address_space: transfer.address_space,
            ..MemoryOperand::default()
        }
    }

    fn pointer_for(&mut self, class: Name, transfer: Transfer) -> Option<Pointer> {
        let stays_inside = !transfer.has_index && transfer.writeback.is_none() && transfer.bytes.is_some();
        let fits = |pointer: &Pointer| {
            let is_reachable = match pointer.operand {
                Operand::Symbol(_) => transfer.frame_index.is_some(),
                _ => {
                    (pointer.class, pointer.address_space) == (class, transfer.address_space)
                        && (stays_inside || pointer.size.is_none())
                }
            };
            is_reachable
                && (transfer.writeback.is_none() || !pointer.is_part())
                && pointer.alignment >= transfer.alignment.into()
                && pointer.size.is_none_or(|size| size >= transfer.bytes.unwrap_or(0).into())
        };
        if let Some(run) = self.run.filter(|run| fits(&run.pointer))
            && self.chance(75)
        {
            return Some(run.pointer);
        }
        if transfer.frame_index.is_some() && self.choices.chance(self.swarm.stack_accesses) {
            let object = self.stack_object();
            if fits(&object) {
                return Some(object);
            }
        }
        let fitting: Vec<Pointer> = self.pointers.iter().copied().filter(fits).collect();
        if !fitting.is_empty() && self.chance(80) {
            return Some(self.pick(&fitting));
        }
        self.pointer_argument(class, transfer.address_space).filter(fits)
    }

    fn pointer_argument(&mut self, class: Name, address_space: u32) -> Option<Pointer> {
        let is_part = self.registers().reads_parts_directly && self.choices.chance(2 * self.swarm.subregister_sources);
        let (operand, block) = match if is_part { self.part_of_class(class) } else { None } {
            Some(part) => (part, self.current),
            None => match self.input(class) {
                Some(input) => (input.used().into(), 0),
                None => (self.source(class)?.used().into(), self.current),
            },
        };
        let pointer = Pointer { operand, class, address_space, alignment: ALIGNMENT, size: None, block };
        self.pointers.push(pointer);
        Some(pointer)
    }

    /// Mostly next to the bytes of the run.
    fn offset(&mut self, pointer: Pointer, transfer: Transfer, range: Range) -> Option<i64> {
        let bytes = i64::from(transfer.bytes.unwrap_or(4));
        let unit = range.step.max(transfer.alignment.into());
        // Now and then another pointer has the offsets of a neighbour.
        let run = self.run.filter(|run| run.pointer.operand == pointer.operand || self.choices.chance(40));
        let wanted = match (run, self.below(20)) {
            _ if transfer.is_post_indexed => bytes * self.pick(&[1, 1, 1, 2, -1, 4]),
            (Some(run), 0..11) => run.end,
            (Some(run), 11..14) => run.start - bytes,
            (Some(run), 14..18) => run.start + bytes.min(4) * self.between(0, (run.end - run.start) / bytes.min(4)),
            (_, choice) if choice % 4 == 0 => self.number(range) / bytes * bytes,
            _ => bytes * self.between(0, 4),
        };
        let (min, max) = pointer.size.map_or((range.min, range.max), |size| (0, range.max.min(size - bytes)));
        let offset = wanted.clamp(min.min(max), max) / unit * unit;
        if !range.contains(offset) {
            return None;
        }
        self.run = Some(match run {
            Some(run) if (run.start - bytes..=run.end).contains(&offset) => {
                Run { pointer, start: run.start.min(offset), end: run.end.max(offset + bytes) }
            }
            _ => Run { pointer, start: offset, end: offset + bytes },
        });
        Some(offset)
    }

    /// Makes `register`, of which `like` tells, the pointer of the next accesses.
    pub(super) fn go_on_with(&mut self, like: Pointer, register: Register) {
        let pointer = Pointer { operand: register.used().into(), block: self.current, ..like };
        self.pointers.push(pointer);
        self.run = Some(Run { pointer, start: 0, end: 0 });
    }

    /// One that lives throughout the function.
    fn stack_object(&mut self) -> Pointer {
        let objects = &self.function.frame.objects;
        let lasting: Vec<u32> = objects.iter().filter(|object| object.name.is_none()).map(|object| object.id).collect();
        if lasting.is_empty() || self.chance(30) {
            return self.new_stack_object();
        }
        let id = self.pick(&lasting);
        self.pointer_to(id)
    }

    fn new_stack_object(&mut self) -> Pointer {
        let is_large = self.swarm.has_large_frame && self.chance(40);
        let size = if is_large { self.pick(&[512, 1040, 4100, 70_000]) } else { self.pick(&[4, 8, 16, 24, 64]) };
        let alignment = self.choices.weighted(&[(4, 4), (8, 8), (u32::from(self.swarm.has_large_frame), 32)]);
        let id = self.function.frame.objects.len() as u32;
        self.function.frame.objects.push(StackObject { id, size: Some(size), alignment, ..StackObject::default() });
        self.pointer_to(id)
    }

    fn pointer_to(&self, id: u32) -> Pointer {
        let object = &self.function.frame.objects[id as usize];
        let (class, address_space) = self.registers().stack_address;
        let (operand, size) = (Operand::Symbol(symbol(SymbolKind::Stack(id))), object.size.map(|size| size as i64));
        Pointer { operand, class, address_space, alignment: object.alignment as i64, size, block: 0 }
    }

    /// One that [`super::Selector::add`] can move.
    pub(super) fn steppable_pointer(&mut self) -> Option<Pointer> {
        let (class, address_space) = self.registers().stack_address;
        if address_space != 0 {
            return None;
        }
        let is_free = |pointer: &Pointer| pointer.class == class && pointer.size.is_none() && !pointer.is_part();
        let latest = self.run.map(|run| run.pointer).filter(is_free).filter(|_| self.chance(60));
        latest.or_else(|| self.pointer_argument(class, 0).filter(is_free))
    }

    /// The address of a stack object or of a symbol, or a step on from another pointer.
    pub(super) fn derive_pointer(&mut self) {
        if self.choices.chance(self.swarm.stack_accesses) {
            let object = self.stack_object();
            self.materialise(object);
        } else if self.chance(30) {
            let name: Name = self.pick(&["a", "b"]).into();
            let kind = if self.chance(80) { SymbolKind::Global(name) } else { SymbolKind::External("table".into()) };
            let (class, address_space) = self.registers().stack_address;
            let (operand, size) = (Operand::Symbol(symbol(kind)), Some(GLOBAL_BYTES));
            let global = Pointer { operand, class, address_space, alignment: ALIGNMENT, size, block: 0 };
            // Like any address, it may be used as a number.
            self.materialise(global).into_iter().for_each(|address| self.offer(address));
        } else if let Some(from) = self.steppable_pointer()
            && let Some(base) = from.operand.register()
        {
            let step = self.pick(&[4, 8, 8, 16, 16, 32, 128, -8, -16, 1, 2]);
            let moved = self.selector.add(self, from.class, base.register, step);
            self.go_on_with(from.plus(step), moved);
            if self.chance(30) {
                self.offer(moved);
            }
        }
    }

    fn materialise(&mut self, object: Pointer) -> Option<Register> {
        let Operand::Symbol(symbol) = object.operand else { return None };
        let address = self.selector.address_of(self, symbol)?;
        self.go_on_with(object, address);
        Some(address)
    }

    /// The address of one of the function's lasting stack objects, for an operand or an argument.
    pub fn frame_index(&mut self) -> Option<SymbolOperand> {
        if self.swarm.stack_accesses == 0 {
            return None;
        }
        let Operand::Symbol(symbol) = self.stack_object().operand else { return None };
        Some(symbol)
    }

    /// Stack colouring wants an `alloca` for each object with markers, and so the object has a name.
    pub(super) fn scoped_object(&mut self) {
        let object = self.new_stack_object();
        let Some(own) = self.function.frame.objects.last_mut() else { return };
        own.name = Some(Name::from(&format!("local{}", own.id)));
        self.write(&format!("LIFETIME_START {}", object.operand));
        let outside = self.pointers.len();
        self.pointers.push(object);
        for (count, direction) in [(self.between(1, 2), Trait::Stores), (self.between(0, 2), Trait::Loads)] {
            for _ in 0..count {
                self.run = Some(Run { pointer: object, start: 0, end: 0 });
                if let Some(entry) = self.repertoire.frame_access(direction, &mut self.choices) {
                    self.instruction(entry, Given::default());
                }
            }
            match self.below(4) {
                0 | 1 => {
                    let address = self.materialise(object);
                    self.call(address);
                }
                2 if self.function.frame.objects.len() < 4 => self.scoped_object(),
                _ => {}
            }
        }
        self.pointers.truncate(outside);
        self.run = None;
        self.write(&format!("LIFETIME_END {}", object.operand));
    }
}
