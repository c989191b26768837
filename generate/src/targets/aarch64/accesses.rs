//! Single loads and stores, with memory operands that are true of them, and barriers and calls.

use passproof_mir::{Instruction, MemoryFlag, MemoryOperand, Operand, Ordering, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::aarch64::registers::View;
use passproof_semantics::targets::aarch64::{Addressing, Element, Operation, Transfer};
use passproof_semantics::{Row, Trait};

use super::code::{Code, early_clobber, emit, general_view, instance, is_ssa, pick_row, push, row};
use crate::Builder;

/// A load or store that is yet to be written.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub transfer: Transfer,
    pub base: Operand,
    /// In bytes.
    pub offset: i64,
    /// The number of the first register that it moves, or `None` for any.
    pub data: Option<u32>,
}

pub(super) fn element(b: &mut Builder) -> Element {
    const WEIGHTS: [u32; 14] = [6, 6, 22, 26, 1, 1, 7, 9, 10, 1, 1, 1, 1, 6];
    b.weighted(&std::array::from_fn::<_, 14, _>(|index| (WEIGHTS[index], Element::ALL[index])))
}

pub(super) fn single(operation: Operation, element: Element, addressing: Addressing) -> Transfer {
    Transfer { operation, element, is_pair: false, addressing }
}

/// Any form that exists, with this addressing if there is one.
pub(super) fn transfer(b: &mut Builder, addressing: Addressing) -> Transfer {
    let tags = Transfer::TAG_STORES.map(|transfer| transfer.with_addressing(addressing));
    let plain = single(b.pick(&[Operation::Load, Operation::Store]), element(b), addressing);
    let wanted =
        if b.target.has("mte") && b.chance(20) { b.pick(&tags) } else { Transfer { is_pair: b.chance(25), ..plain } };
    let fallbacks = [wanted, plain, Transfer { operation: Operation::Load, ..plain }];
    let word = single(plain.operation, Element::ALL[2], Addressing::Scaled);
    fallbacks.into_iter().find(|transfer| transfer.row().is_some()).unwrap_or(word)
}

impl Code {
    /// The step of the offsets that `transfer` can encode and that keep its base a multiple of the grain.
    pub fn step(&self, base: Operand, transfer: Transfer) -> i64 {
        let is_stack_pointer = base.register().is_some_and(|base| base.register == Register::physical("sp"));
        transfer.unit().max(if is_stack_pointer { 16 } else { self.grain })
    }

    /// An offset for `transfer`: near the base more often than not, so that accesses meet.
    pub fn offset(&self, b: &mut Builder, base: Operand, transfer: Transfer) -> i64 {
        let range = transfer.range();
        let steps = if b.chance(60) { b.between(range.min.max(-4), 8) } else { b.immediate(range) };
        let step = if transfer.addressing.writes_back() { self.step(base, transfer) } else { 1 };
        steps * transfer.unit() / step * step
    }

    pub fn access(&mut self, b: &mut Builder, access: Access) -> Option<()> {
        let Access { transfer, base, offset, data } = access;
        let row = spelling(b, transfer)?;
        let mut given = vec![("Rn", base), ("imm", (offset / transfer.unit()).into())];
        if transfer.addressing.writes_back() {
            let base = base.register()?.register;
            let updated = if is_ssa(b) { b.new_register("gpr64common") } else { base };
            let is_plain_def = transfer.operation == Operation::Tag && !transfer.is_pair;
            given.push(("wback", if is_plain_def { updated.defined().into() } else { early_clobber(updated) }));
        }
        let data = data.map(|number| transfer.element.view.register(number));
        given.extend(data.map(|data| ("Rt", if row.is(Trait::Loads) { data.defined() } else { data.used() }.into())));
        let mut instruction = instance(b, row, &given)?;
        if transfer.addressing.writes_back() {
            instruction.operands[0] = given[2].1;
        }
        instruction.memory.extend(self.memory_operand(b, transfer, offset)?);
        self.push_access(b, instruction)
    }

    /// A register that has been loaded into is no longer known to be aligned, so it stops being a base.
    pub fn push_access(&mut self, b: &mut Builder, instruction: Instruction) -> Option<()> {
        let loaded = instruction.defs().skip(usize::from(is_updating(b, &instruction)));
        let loaded: Vec<Operand> = loaded
            .filter_map(|def| View::of(def.register))
            .map(|(view, n)| view.widest().register(n).used().into())
            .collect();
        let hits_base = self.bases.iter().any(|base| loaded.contains(base));
        if hits_base && (self.bases.len() == 1 || b.function.blocks.len() > 1) {
            return None;
        }
        push(b, instruction).then(|| self.bases.retain(|base| !loaded.contains(base)))
    }

    /// `None` if the target would need more alignment than there is.
    pub fn memory_operand(&self, b: &mut Builder, transfer: Transfer, offset: i64) -> Option<Option<MemoryOperand>> {
        let known = match transfer.addressing {
            Addressing::RegisterW | Addressing::RegisterX => 1,
            Addressing::PostIndex => self.grain,
            _ => 1 << (self.grain | offset).trailing_zeros(),
        };
        let is_natural = known >= transfer.element.bytes.min(16).into();
        if !is_natural && b.target.has("strict-align") {
            return None;
        }
        let direction = if transfer.operation == Operation::Load { MemoryFlag::Load } else { MemoryFlag::Store };
        let mut operand = MemoryOperand::new(direction, transfer.bytes().into(), known as u64);
        match b.below(100) {
            0..3 => return Some(None),
            3..5 => operand.flags.set(MemoryFlag::Volatile, true),
            70.. if b.has_volatile_access() => operand.flags.set(MemoryFlag::Volatile, true),
            5 => operand.flags.set(MemoryFlag::NonTemporal, true),
            6 if is_natural && transfer.bytes() <= 8 && !transfer.is_pair => operand.ordering = Ordering::Monotonic,
            _ => {}
        }
        Some(Some(operand))
    }
}

fn is_updating(b: &Builder, instruction: &Instruction) -> bool {
    b.target.table.row_of(instruction, b.target).is_some_and(|row| row.position("wback").is_some())
}

/// Up to LLVM 16, `STGi` and its kin are called `STGOffset` and so on.
fn spelling(b: &Builder, transfer: Transfer) -> Option<&'static Row> {
    let is_renamed =
        transfer.operation == Operation::Tag && !transfer.is_pair && transfer.addressing == Addressing::Scaled;
    if is_renamed && !b.accepts("STGi $sp, $sp, 0", true) {
        return row(b, &format!("ST{}Offset", transfer.element.name), View::X);
    }
    transfer.row()
}

pub(super) fn any_access(code: &mut Code, b: &mut Builder) -> Access {
    use Addressing::{NonTemporal, PostIndex, PreIndex, RegisterW, RegisterX, Scaled, Unscaled};
    let forms =
        [(50, Scaled), (20, Unscaled), (2, NonTemporal), (7, PreIndex), (7, PostIndex), (4, RegisterW), (4, RegisterX)];
    let (addressing, base) = (b.weighted(&forms), b.pick(&code.bases));
    let transfer = transfer(b, addressing);
    Access { transfer, base, offset: code.offset(b, base, transfer), data: None }
}

pub(super) fn stray(code: &mut Code, b: &mut Builder) {
    let access = any_access(code, b);
    code.access(b, access);
}

/// `LD1`, `ST2` and the like.
pub(super) fn structure(code: &mut Code, b: &mut Builder) {
    const OPCODES: &str =
        "LD1Onev4s ST1Onev8h LD1Onev8b LD1Rv4s LD1i32 ST1i64 LD1Twov2d ST1Twov16b LD2Twov4s ST2Twov2d";
    let base = b.pick(&code.bases);
    if let Some(row) = pick_row(b, OPCODES, View::X)
        && base.register().is_some()
    {
        emit(b, row, &[("Rn", base)]);
    }
}

pub(super) fn barrier(_: &mut Code, b: &mut Builder) {
    let option = b.pick(&[9, 10, 11, 15]);
    b.push(Instruction::new("DMB", [option.into()]));
}

/// `LDAR` or `STLR`.
pub(super) fn synchronising(code: &mut Code, b: &mut Builder) {
    let (base, view) = (b.pick(&code.bases), general_view(b));
    let (pattern, direction, ordering) =
        b.pick(&[("LDAR?", MemoryFlag::Load, Ordering::Acquire), ("STLR?", MemoryFlag::Store, Ordering::Release)]);
    let bytes = view.bits() / 8;
    if let Some(row) = row(b, pattern, view)
        && base.register().is_some()
        && code.grain >= bytes.into()
        && let Some(mut instruction) = instance(b, row, &[("Rn", base)])
    {
        instruction
            .memory
            .push(MemoryOperand { ordering, ..MemoryOperand::new(direction, bytes.into(), bytes.into()) });
        push(b, instruction);
    }
}

/// A call that takes the `arguments`, and leaves a result in `$x0`.
pub(super) fn call_with(b: &mut Builder, arguments: impl IntoIterator<Item = Register>) {
    let callee = SymbolOperand { kind: SymbolKind::External("callee".into()), offset: 0, target_flags: None };
    let [lr, sp, x0] = ["lr", "sp", "x0"].map(Register::physical);
    let mut operands = vec![Operand::Symbol(callee), Operand::RegisterMask("csr_aarch64_aapcs".into())];
    let uses = std::iter::once(sp).chain(arguments).map(Register::used);
    let implicit = std::iter::once(lr.defined()).chain(uses).chain([x0.defined()]);
    operands.extend(implicit.map(|operand| Operand::from(operand.implicit())));
    b.push(Instruction::new("BL", operands));
}
