//! Single loads and stores in every addressing mode, with their memory operands.

use passproof_mir::{MemoryFlag, MemoryOperand, Operand, Ordering, Register};
use passproof_semantics::targets::arm::{Data, Indexing, Offset, Shape, Shift, Transfer, register_number};
use passproof_semantics::{Class, FieldKind, Row};

use super::code::{Code, Stage, fill, row, used};
use super::pointers::Pointer;
use crate::Builder;

/// An instruction to write.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub row: &'static Row,
    pub transfer: Transfer,
    pub pointer: Pointer,
    /// In bytes, or `None` for a register.
    pub offset: Option<i64>,
    /// Random ones are drawn where there are too few.
    pub registers: &'a [Register],
}

pub(super) fn class_of_field(row: &Row, name: &str) -> Option<Class> {
    match row.fields[row.position(name)?].kind {
        FieldKind::Def(class) | FieldKind::Use(class) => Some(class),
        _ => None,
    }
}

/// LLVM 14 gave MVE instructions one more operand.
fn has_current_layout(b: &Builder, row: &Row, transfer: Transfer) -> bool {
    let probe = "$q0 = MVE_VLDRWU32 undef $r0, 0, 0, $noreg, $noreg";
    !matches!(transfer.data, Data::Lanes { .. }) || row.position("counter").is_some() == b.accepts(probe, true)
}

/// The instructions that `wanted` accepts and that can take this base.
pub(super) fn forms(b: &Builder, base: Register, wanted: impl Fn(&Transfer) -> bool) -> Vec<(&'static Row, Transfer)> {
    let takes = |class: Class| match base {
        Register::Physical(name) => (class.admits)(&name),
        _ => class.name != "gprsp" && (class.name != "tgpr" || b.class_of(base).is_some_and(|it| it == "tgpr")),
    };
    let fits = |&(row, transfer): &(&Row, Transfer)| {
        class_of_field(row, "Rn").is_some_and(takes) && row.opcode != "LDRcp" && has_current_layout(b, row, transfer)
    };
    Transfer::rows(b.target, wanted).filter(fits).collect()
}

impl Access<'_> {
    fn bytes(&self) -> i64 {
        let count = match self.transfer.shape {
            Shape::One => 1,
            Shape::Pair => 2,
            Shape::List(_) => self.registers.len() as i64,
        };
        count * i64::from(self.transfer.data.bytes())
    }

    /// The offset of the lowest byte, and the step of the base, where they are known.
    fn span(&self) -> (Option<i64>, Option<i64>) {
        match (self.transfer.shape, self.transfer.indexing) {
            (Shape::List(order), _) => {
                let (lowest, step) = order.offsets(self.bytes());
                (Some(lowest), Some(step))
            }
            (_, Indexing::Post) => (Some(0), self.offset),
            _ => (self.offset, self.offset),
        }
    }

    fn alignment(&self) -> u64 {
        self.span().0.map_or(1, |offset| self.pointer.alignment_at(offset))
    }

    fn memory_operands(&self, b: &mut Builder) -> Vec<MemoryOperand> {
        let direction = if self.transfer.loads { MemoryFlag::Load } else { MemoryFlag::Store };
        let (bytes, is_single) = (self.bytes(), self.transfer.shape == Shape::One);
        let mut operand = MemoryOperand::new(direction, bytes as u64, self.alignment());
        if let Some(((id, size), offset)) = self.pointer.object.zip(self.span().0)
            && (0..=size - bytes).contains(&(self.pointer.offset + offset))
        {
            operand.pointer = passproof_mir::Pointer::Stack(id);
            operand.offset = self.pointer.offset + offset;
            operand.base_alignment = Some(self.pointer.alignment).filter(|&base| base > operand.alignment);
        }
        match b.below(60) {
            0 => return Vec::new(),
            1 => operand.flags.set(MemoryFlag::Volatile, is_single),
            40.. if b.has_volatile_access() => operand.flags.set(MemoryFlag::Volatile, is_single),
            2 if is_single && bytes <= 4 && operand.alignment >= 4 => operand.ordering = Ordering::Monotonic,
            3 | 4 => (operand.alignment, operand.base_alignment) = (1, None),
            _ => {}
        }
        vec![operand]
    }

    /// The operands `Rm` and `offset`. Where `Rm` is missing, any register will do.
    fn offset_operands(&self, b: &mut Builder) -> Vec<(&'static str, Operand)> {
        let mode = self.transfer.offset;
        match (self.offset, mode) {
            (Some(bytes), _) => {
                let field = mode.operand(bytes);
                vec![("offset", field.into()), ("Rm", Register::None.used().into())]
            }
            (None, Offset::Mode2Register) => {
                let shift = b.pick(&[Shift::Lsl, Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror]);
                let shifted = (shift as i64) << 13 | b.immediate(shift.index_amounts());
                vec![("offset", (b.pick(&[0, shifted, shifted]) | b.between(0, 1) << 12).into())]
            }
            (None, Offset::Mode3) => vec![("offset", (b.between(0, 1) << 8).into())],
            _ => Vec::new(),
        }
    }
}

impl Code<'_> {
    /// Writes nothing if the address is not known to be aligned as the hardware needs.
    pub fn access(&mut self, b: &mut Builder, access: Access) -> Option<()> {
        let Access { row, transfer, pointer, registers, .. } = access;
        if access.alignment() < transfer.alignment(b.target).into() {
            return None;
        }
        let mut given = access.offset_operands(b);
        given.push(("Rn", pointer.register.used().into()));
        let moved =
            row.position("wb").map(|_| b.class_of(pointer.register).map_or(pointer.register, |it| b.new_register(it)));
        given.extend(moved.map(|register| ("wb", register.defined().into())));
        for (name, &register) in ["Rt", "Rt2"].into_iter().zip(registers) {
            given.extend(row.position(name).map(|position| (name, fill(&row.fields[position], register))));
        }
        let is_masked = !self.is_virtual() && b.is_readable("vpr") && b.chance(15);
        let mask = if is_masked { used("vpr") } else { Register::None.used().into() };
        given.extend([("vpred", i64::from(is_masked).into()), ("mask", mask)]);
        let memory = access.memory_operands(b);
        self.emit_with(b, row, &given, |instruction| {
            instruction.memory.clone_from(&memory);
            if matches!(transfer.shape, Shape::List(_)) {
                let listed = registers.iter().map(|it| if transfer.loads { it.defined() } else { it.used() });
                instruction.operands.extend(listed.map(Operand::from));
            }
        })?;
        if let Some((register, step)) = moved.zip(access.span().1) {
            self.moved(pointer, register, step);
        }
        Some(())
    }

    /// One register at a constant offset, in the first instruction that reaches it.
    pub fn plain_access(
        &mut self,
        b: &mut Builder,
        (loads, data): (bool, Data),
        pointer: Pointer,
        offset: i64,
        registers: &[Register],
    ) -> Option<()> {
        let fits = |it: &Transfer| {
            (it.loads, it.data, it.shape, it.indexing) == (loads, data, Shape::One, Indexing::Offset)
                && it.offset.reach().is_some_and(|reach| reach.contains(offset))
        };
        let &(row, transfer) = forms(b, pointer.register, fits).first()?;
        self.access(b, Access { row, transfer, pointer, offset: Some(offset), registers })
    }

    pub fn any_access(&mut self, b: &mut Builder) {
        if let Some(pointer) = self.find_pointer(b, |_, pointer| !pointer.is_private).or_else(|| self.pointer(b)) {
            let shape = b.weighted(&[(6, 0), (3, 1), (if self.is_virtual() { 0 } else { 1 }, 2)]);
            let has_shape = |it: &Transfer| match it.shape {
                Shape::One => shape == 0 && it.data != Data::Float(2),
                Shape::Pair => shape == 1,
                Shape::List(_) => shape == 2,
            };
            self.access_among(b, pointer, has_shape);
        }
    }

    /// An access of one of the `wanted` forms, at any offset.
    pub fn access_among(
        &mut self,
        b: &mut Builder,
        pointer: Pointer,
        wanted: impl Fn(&Transfer) -> bool,
    ) -> Option<()> {
        let may_move = !pointer.is_stack_pointer() && b.chance(40);
        let forms = forms(b, pointer.register, |it| wanted(it) && (may_move || it.indexing == Indexing::Offset));
        let (row, transfer) = b.try_pick(&forms)?;
        let mut reach = transfer.offset.reach();
        if reach.is_some() && transfer.offset == Offset::Mode3 && transfer.shape != Shape::Pair && !b.chance(70) {
            reach = None;
        }
        let unit = i64::from(transfer.data.bytes().min(4));
        let offset =
            reach.map(|reach| if reach.contains(0) && b.chance(30) { 0 } else { b.immediate(reach) / unit * unit });
        let registers = match transfer.shape {
            Shape::List(_) => {
                let count = b.between(2, 4) as usize;
                self.ascending(b, transfer, count)
            }
            // Only arm-ldst-opt repairs the pairs that the ARM encoding cannot hold.
            Shape::Pair if !self.is_virtual() && (self.stage == Stage::Allocated || b.chance(50)) => {
                let even = b.pick(&[0, 2, 4, 6, 8]);
                let pair = [even, even + 1].map(|number| format!("r{number}").into());
                pair.iter().all(|name| b.pool.contains(name)).then(|| pair.map(Register::Physical).to_vec())?
            }
            _ => Vec::new(),
        };
        self.access(b, Access { row, transfer, pointer, offset, registers: &registers })
    }

    /// Up to `count` physical registers that a list can hold.
    pub fn ascending(&self, b: &mut Builder, transfer: Transfer, count: usize) -> Vec<Register> {
        let opcode = match transfer.data {
            Data::Float(4) => "VLDRS",
            Data::Float(_) => "VLDRD",
            _ => self.own(b, ["LDRi12", "t2LDRi12", "tLDRi"]).opcode.as_str(),
        };
        let class = class_of_field(row(b, opcode), "Rt");
        let spares_pointers = transfer.loads && b.chance(85);
        let fits = |name: &passproof_mir::Name| {
            let is_usable = if transfer.loads {
                !spares_pointers || self.pointer_in(Register::Physical(*name)).is_none()
            } else {
                b.is_readable(*name)
            };
            class.is_some_and(|class| (class.admits)(name)) && is_usable
        };
        let mut registers: Vec<Register> = b.pool.iter().copied().filter(fits).map(Register::Physical).collect();
        if matches!(transfer.data, Data::Float(_)) {
            let skipped = b.below(registers.len().saturating_sub(count) + 1);
            registers.drain(..skipped);
        } else {
            b.shuffle(&mut registers);
        }
        registers.truncate(count);
        registers.sort_by_key(|&register| register_number(register));
        registers
    }
}
