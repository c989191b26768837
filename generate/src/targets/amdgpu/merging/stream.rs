//! What all streams of accesses share: neighbouring offsets, data operands and memory operands.

use passproof_mir::{MemoryFlag, MemoryOperand, Operand, Ordering, RegisterFlag};
use passproof_semantics::targets::amdgpu::{Bank, Direction, Transfer};
use passproof_semantics::{FieldKind, Range, Row};

use super::super::values::{Values, size_of};
use crate::Builder;

/// Accesses through one address, which agree in most of their operands.
pub(super) trait Stream {
    fn access(&mut self, b: &mut Builder, values: &Values);
}

pub(super) const GLOBAL: u32 = 1;
pub(super) const GDS: u32 = 2;
pub(super) const LDS: u32 = 3;
pub(super) const CONSTANT: u32 = 4;

/// Whether a stream mostly loads or mostly stores.
#[derive(Clone, Copy)]
pub(super) struct Habit {
    stores: bool,
    /// How often, in percent, it does the other.
    lapses: u32,
    bank: Bank,
}

impl Habit {
    pub fn new(b: &mut Builder) -> Self {
        let bank = if b.target.has("gfx90a-insts") && b.chance(20) { Bank::Accumulator } else { Bank::Vector };
        Self { stores: b.chance(40), lapses: b.pick(&[0, 10, 25, 50]), bank }
    }

    pub fn stores(self, b: &mut Builder) -> bool {
        self.stores != b.chance(self.lapses)
    }

    pub fn bank(self, b: &mut Builder) -> Bank {
        if b.chance(10) { Bank::Vector } else { self.bank }
    }
}

/// The bytes that a stream has touched, which its next access mostly extends.
pub(super) struct Run {
    /// The byte offsets that can be encoded.
    range: Range,
    start: i64,
    end: i64,
}

impl Run {
    pub fn new(b: &mut Builder, range: Range) -> Self {
        let start = (b.immediate(range) & !3) + if b.chance(3) { 2 } else { 0 };
        Self { range, start, end: start }
    }

    /// The offset of the next access.
    pub fn take(&mut self, b: &mut Builder, bytes: u32) -> i64 {
        let bytes = i64::from(bytes);
        let unit = bytes.min(4);
        let wanted = match b.below(20) {
            0..10 if self.end <= self.range.max => self.end,
            0..16 if self.start - bytes >= self.range.min => self.start - bytes,
            0..16 => self.end,
            16..19 => self.start + unit * b.between(-1, (self.end - self.start) / unit),
            _ => self.end + unit * b.between(1, 2),
        };
        let offset = wanted.clamp(self.range.min, self.range.max / unit * unit) / self.range.step * self.range.step;
        (self.start, self.end) = (self.start.min(offset), self.end.max(offset + bytes));
        offset
    }
}

/// Mostly `usual`, and now and then something from `others`.
pub(super) fn mostly<T: Copy>(b: &mut Builder, usual: T, others: &[T]) -> T {
    if b.chance(3) { b.pick(others) } else { usual }
}

pub(super) fn cache_policies(b: &Builder) -> &'static [i64] {
    match b.target.generation() {
        12.. => &[0, 1, 2, 8, 24],
        10.. => &[0, 1, 2, 3, 4],
        _ => &[0, 1, 2, 3],
    }
}

pub(super) fn cache_policy(b: &mut Builder) -> i64 {
    let all = cache_policies(b);
    if b.chance(15) { b.pick(all) } else { 0 }
}

/// `DWORD`, `DWORDX2` and so on, or a narrower size, as a load or a store spells it.
pub(super) fn size_name(b: &mut Builder, stores: bool) -> &'static str {
    let narrow = if stores { ["BYTE", "SHORT"] } else { ["UBYTE", "SSHORT"] };
    b.weighted(&[(60, "DWORD"), (22, "DWORDX2"), (8, "DWORDX3"), (4, "DWORDX4"), (3, narrow[0]), (3, narrow[1])])
}

pub(super) fn bytes_of(row: &Row) -> u32 {
    row.get::<Transfer>().and_then(|transfer| transfer.bytes).unwrap_or(4)
}

/// One access, all but its data.
pub(super) struct Access<'a> {
    pub row: &'static Row,
    /// The other immediates are 0.
    pub operands: &'a [(&'static str, Operand)],
    pub bank: Bank,
    pub memory: MemoryOperand,
}

/// A memory operand that promises only a size and an address space.
pub(super) fn memory(bytes: u32, address_space: u32) -> MemoryOperand {
    MemoryOperand { size: Some(bytes.into()), alignment: 1, address_space, ..MemoryOperand::default() }
}

impl Access<'_> {
    pub fn push(self, b: &mut Builder, values: &Values) {
        let instruction = b.instance(self.row, |b, field| {
            let named = self.operands.iter().find(|(name, _)| *name == field.name).map(|entry| entry.1);
            let dwords = size_of(b, field);
            Some(named.unwrap_or_else(|| match field.kind {
                FieldKind::Def(_) => values.result(b, self.bank, dwords),
                FieldKind::Use(_) => values.source(b, self.bank, dwords),
                _ => 0.into(),
            }))
        });
        let Some(mut instruction) = instruction else { return };
        if let (true, Operand::Register(result)) = (self.row.opcode.ends_with("_ec"), &mut instruction.operands[0]) {
            *result = result.with(RegisterFlag::EarlyClobber);
        }
        instruction.memory = self.memory_operands(b);
        b.try_push(instruction);
    }

    fn memory_operands(self, b: &mut Builder) -> Vec<MemoryOperand> {
        let mut operand = self.memory;
        let direction = self.row.get::<Transfer>().map_or(Direction::Load, |transfer| transfer.direction);
        operand.flags.set(MemoryFlag::Load, direction != Direction::Store);
        operand.flags.set(MemoryFlag::Store, matches!(direction, Direction::Store | Direction::Atomic));
        match b.below(100) {
            _ if direction == Direction::Atomic => operand.ordering = Ordering::Monotonic,
            0 if self.row.position("dmask").is_none() => return Vec::new(),
            1 | 2 if !operand.is(MemoryFlag::Invariant) => operand.flags.set(MemoryFlag::Volatile, true),
            _ => {}
        }
        let into_lds = MemoryOperand { address_space: LDS, ..MemoryOperand::new(MemoryFlag::Store, 4, 1) };
        [operand].into_iter().chain((direction == Direction::ToLds).then_some(into_lds)).collect()
    }
}
