//! Loads and stores, in every addressing mode.

use std::sync::LazyLock;

use passproof_mir::{Instruction, MemoryFlag, MemoryOperand, Operand, Register, SymbolKind};
use passproof_semantics::targets::hexagon::registers::{PAIR, WORD};
use passproof_semantics::targets::hexagon::{Address, Form, Mode, Unit};
use passproof_semantics::{FieldKind, Range, Row, Trait};

use super::code::{Code, emit, is_ssa, physical, row};
use super::compute::{keep_old_value, rows_where, symbol, used};
use super::pointers::Pointer;
use crate::Builder;

static ACCESSES: LazyLock<Vec<&Row>> = LazyLock::new(|| rows_where(|_, form| form.address.is_some()));

const MODES: [(u32, Mode); 8] = [
    (55, Mode::Offset),
    (18, Mode::Increment),
    (2, Mode::Modify),
    (8, Mode::Indexed),
    (3, Mode::ScaledAbsolute),
    (3, Mode::AbsoluteSet),
    (5, Mode::Absolute),
    (2, Mode::Global),
];

fn pick_access(b: &mut Builder, unit: Unit, mode: Mode) -> Option<&'static Row> {
    let is_predicated = !is_ssa(b) && b.chance(20);
    let fits = |form: &Form| {
        form.unit == unit && form.predicate.is_some() == is_predicated && form.address.is_some_and(|at| at.mode == mode)
    };
    let rows: Vec<&Row> = ACCESSES.iter().copied().filter(|row| row.get().is_some_and(fits)).collect();
    b.try_pick(&rows)
}

/// What may be said of an access of `bytes`: nothing, that it is volatile, or just its size.
fn describe(b: &mut Builder, row: &Row, bytes: u32) -> Vec<MemoryOperand> {
    let (is_described, is_volatile) = (b.chance(92), b.chance(4));
    let directions = [(Trait::Stores, MemoryFlag::Store), (Trait::Loads, MemoryFlag::Load)];
    let operands =
        directions.into_iter().filter(|&(property, _)| is_described && row.is(property)).map(|(_, direction)| {
            let mut operand = MemoryOperand::new(direction, bytes.into(), bytes.into());
            operand.flags.set(MemoryFlag::Volatile, is_volatile);
            operand
        });
    operands.collect()
}

/// The offsets that need no extender.
fn short_range(row: &Row, position: usize) -> Option<Range> {
    match (row.get::<Form>()?.extendable, row.fields[position].kind) {
        (Some(operand), _) if operand.position == position => operand.short,
        (_, FieldKind::Immediate(range)) => Some(range),
        _ => None,
    }
}

fn global(b: &mut Builder, bytes: i64) -> Operand {
    symbol(SymbolKind::Global(b.pick(&["a", "b"]).into()), bytes * b.between(0, 3))
}

impl Code {
    pub fn load(&mut self, b: &mut Builder) {
        self.any_access(b, Unit::Load, None);
    }

    pub fn store(&mut self, b: &mut Builder) {
        self.any_access(b, Unit::Store, None);
    }

    pub fn update_memory(&mut self, b: &mut Builder) {
        if let Some(row) = pick_access(b, Unit::Memop, Mode::Offset) {
            self.access(b, row, None);
        }
    }

    /// A result, and at once its store.
    pub fn forwarded_store(&mut self, b: &mut Builder) {
        let start = b.length();
        b.pick(&[Self::compute, Self::compute, Self::conditional, Self::load])(self, b);
        let last = b.block().instructions.last().map(|producer| producer.defs().map(|def| def.register).collect());
        let results: Vec<Register> = if b.length() > start { last.unwrap_or_default() } else { Vec::new() };
        let value =
            b.try_pick(&results).filter(|result| matches!(result, Register::Physical(name) if (WORD.admits)(name)));
        self.any_access(b, Unit::Store, value);
    }

    /// A post-increment, and then an access through the same pointer.
    pub fn walk(&mut self, b: &mut Builder) {
        let index = self.pointer(b);
        for mode in [Mode::Increment, Mode::Offset] {
            let unit = b.pick(&[Unit::Load, Unit::Store]);
            if let Some(row) = pick_access(b, unit, mode) {
                self.access_through(b, row, index, None);
            }
            if b.chance(15) {
                self.compute(b);
            }
        }
    }

    pub fn access_by_offset(&mut self, b: &mut Builder, index: usize) {
        let unit = b.weighted(&[(5, Unit::Load), (4, Unit::Store), (1, Unit::Memop)]);
        if let Some(row) = pick_access(b, unit, Mode::Offset) {
            self.access_through(b, row, index, None);
        }
    }

    fn any_access(&mut self, b: &mut Builder, unit: Unit, value: Option<Register>) {
        let mode = b.weighted(&MODES);
        if let Some(row) = pick_access(b, unit, mode) {
            self.access(b, row, value);
        }
    }

    /// `value` is what to store, if the row stores a word.
    pub fn access(&mut self, b: &mut Builder, row: &Row, value: Option<Register>) -> bool {
        let index = self.pointer(b);
        self.access_through(b, row, index, value)
    }

    fn access_through(&mut self, b: &mut Builder, row: &Row, index: usize, value: Option<Register>) -> bool {
        let Some((form, address)) = row.get::<Form>().and_then(|form| Some((form, form.address?))) else {
            return false;
        };
        let pointer = self.pointers[index];
        let Some((operands, step)) = self.address(b, row, address, pointer) else { return false };
        let drawn = b.instance(row, |b, field| match row.position(field.name)?.checked_sub(address.position) {
            Some(part) if part < operands.len() => Some(operands[part]),
            _ if field.name == "Rt" && value.is_some() => value.map(|value| value.used().into()),
            _ => self.operand(b, row, field),
        });
        let Some(mut instruction) = drawn else { return false };
        if form.predicate.is_some() && row.is(Trait::Loads) {
            keep_old_value(&mut instruction);
        }
        instruction.memory = describe(b, row, address.bytes);
        let moved = row.position("Rx").and_then(|position| instruction.operands[position].register().copied());
        let is_pushed = b.try_push(instruction);
        if is_pushed && let Some(moved) = moved {
            self.pointers[index] = Pointer { base: moved.register.used(), skew: (pointer.skew + step).rem_euclid(8) };
        }
        is_pushed
    }

    /// The operands of an aligned address, and what the mode adds to the pointer, modulo eight.
    fn address(&self, b: &mut Builder, row: &Row, address: Address, pointer: Pointer) -> Option<(Vec<Operand>, i64)> {
        let (bytes, base) = (i64::from(address.bytes), Operand::from(pointer.base));
        let is_aligned = pointer.skew % bytes == 0;
        let shift = b.between(bytes.ilog2().into(), 3).into();
        Some(match address.mode {
            Mode::Offset => {
                let short = short_range(row, address.position + 1)?;
                let offset = match b.below(12) {
                    0 => b.pick(&[short.min - bytes, short.max + bytes, 0x12340]),
                    1 | 2 => b.pick(&[short.min, short.max, short.max - bytes]),
                    _ => bytes * b.between(if short.min < 0 { -2 } else { 0 }, 5),
                };
                (vec![base, pointer.align(offset, bytes).into()], 0)
            }
            Mode::Increment if is_aligned => {
                let step = if b.chance(50) { bytes } else { bytes * b.between(-8, 7) };
                // Whether a conditional step is taken must not change the remainder.
                let step = if row.get::<Form>()?.predicate.is_some() { step / 8 * 8 } else { step };
                (vec![base, step.into()], step)
            }
            Mode::Modify if is_aligned && !is_ssa(b) => (vec![base, modifier(b)?], 0),
            Mode::Indexed if is_aligned => (vec![base, used(b, WORD)?, shift], 0),
            Mode::ScaledAbsolute => (vec![used(b, WORD)?, shift, global(b, bytes)], 0),
            Mode::AbsoluteSet | Mode::Absolute | Mode::Global => (vec![global(b, bytes)], 0),
            _ => return None,
        })
    }

    pub fn locked(&mut self, b: &mut Builder, opcode: &str) {
        let index = self.pointer(b);
        let pointer = self.pointers[index];
        if pointer.skew % 4 == 0 {
            b.push_instance(row(b, opcode), |_, field| (field.name == "Rs").then(|| pointer.base.into()));
        }
    }

    /// A store into the frame, such as follows `allocframe`. It leaves a load of the slot for the function's end.
    pub fn spill(&mut self, b: &mut Builder) {
        let forms = [
            ("S2_storerd_io", "L2_loadrd_io", PAIR, 8),
            ("S2_storeri_io", "L2_loadri_io", WORD, 4),
            ("S2_storerh_io", "L2_loadruh_io", WORD, 2),
            ("S2_storerb_io", "L2_loadrub_io", WORD, 1),
        ];
        let ((opcode, load, class, bytes), size) = (b.pick(&forms), self.frame.unwrap_or(0));
        let Some(value) = used(b, class) else { return };
        if size <= 0 {
            return;
        }
        let offset = b.immediate(Range::between(0, size / bytes - 1).scaled(bytes));
        let mut instruction = row(b, opcode).instruction([physical("r29").into(), offset.into(), value]);
        instruction.memory.push(MemoryOperand::new(MemoryFlag::Store, bytes as u64, bytes as u64));
        if b.try_push(instruction) {
            // No other snippet uses r8 to r11.
            let pair: usize = 4 + self.reloads.len();
            let name: String = if bytes == 8 { format!("d{pair}") } else { format!("r{}", 2 * pair) };
            let operands: [Operand; 3] =
                [Register::physical(&name).defined().into(), physical("r29").into(), offset.into()];
            let mut reload: Instruction = row(b, load).instruction(operands);
            reload.memory.push(MemoryOperand::new(MemoryFlag::Load, bytes as u64, bytes as u64));
            self.reloads.push(reload);
        }
    }

    /// Neighbouring accesses of one size, which a wider one can replace.
    pub fn run(&mut self, b: &mut Builder) {
        const KINDS: [(&str, i64); 11] = [
            ("L2_loadri_io", 4),
            ("L2_loadri_io", 4),
            ("L2_loadri_pi", 4),
            ("L2_loadruh_io", 2),
            ("S2_storeri_io", 4),
            ("S2_storeri_io", 4),
            ("S2_storeri_pi", 4),
            ("S2_storerh_io", 2),
            ("S4_storeiri_io", 4),
            ("S4_storeirh_io", 2),
            ("S4_storeirb_io", 1),
        ];
        let ((opcode, bytes), start, home) = (b.pick(&KINDS), 8 * b.between(0, 3), self.pointer(b));
        let mut places: Vec<i64> = (0..b.between(2, 4)).collect();
        if b.chance(30) {
            b.shuffle(&mut places);
        }
        for place in places {
            let index = if b.chance(8) { self.pointer(b) } else { home };
            if opcode.ends_with("_pi") && place == 0 {
                self.access_through(b, row(b, opcode), index, None);
                continue;
            }
            let row = row(b, &opcode.replace("_pi", "_io"));
            self.access_at(b, row, self.pointers[index], start + place * bytes);
            if b.chance(20) {
                b.pick(&[Self::compute, Self::compute, Self::load, Self::store])(self, b);
            }
        }
    }

    /// Its memory operand tells all that is known of the alignment.
    fn access_at(&self, b: &mut Builder, row: &Row, pointer: Pointer, offset: i64) {
        let Some(address) = row.get::<Form>().and_then(|form| form.address) else { return };
        let offset = pointer.align(offset, address.bytes.into());
        let drawn = b.instance(row, |b, field| match row.position(field.name)?.checked_sub(address.position) {
            Some(0) => Some(pointer.base.into()),
            Some(1) => Some(offset.into()),
            _ => self.operand(b, row, field),
        });
        let Some(mut instruction) = drawn else { return };
        instruction.memory = describe(b, row, address.bytes);
        let alignment = 1 << ((pointer.skew + offset) | 8).trailing_zeros();
        instruction.memory.iter_mut().for_each(|operand| operand.alignment = alignment);
        b.try_push(instruction);
    }
}

/// Sets a modifier register to a multiple of eight.
fn modifier(b: &mut Builder) -> Option<Operand> {
    let (value, step, register) = (used(b, WORD)?, b.result(WORD)?, Register::physical(b.pick(&["m0", "m1"])));
    let is_set = emit(b, "A2_andir", [step.defined().into(), value, 56.into()])
        && emit(b, "A2_tfrrcr", [register.defined().into(), step.used().into()]);
    is_set.then(|| register.used().into())
}
