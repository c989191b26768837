//! What all the profiles share: the state of a function being written, and how operands are chosen.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::targets::aarch64::registers::{View, ZERO};
use passproof_semantics::{Class, Field, FieldKind, Row};

use super::conditions::{self, Comparison};
use crate::{Builder, Writer};

/// Appends one idiom, or nothing where it finds no fitting registers.
pub(super) type Idiom = fn(&mut Code, &mut Builder);

pub(super) struct Code {
    mix: &'static [(u32, Idiom)],
    /// What addresses are formed from.
    pub bases: Vec<Operand>,
    /// Every base is a multiple of this throughout, so that the alignments in memory operands can hold together.
    pub grain: i64,
    /// The latest comparison with a constant.
    pub compared: Option<Comparison>,
    pub has_phis: bool,
    /// Runs at the end of each stretch of idioms.
    pub close: Idiom,
    flags_cross_blocks: bool,
}

impl Code {
    pub fn new(b: &mut Builder, mix: &'static [(u32, Idiom)], bases: Vec<Operand>) -> Self {
        let needs_alignment = b.target.has("strict-align") || b.target.has("mte");
        let grain = if needs_alignment { 16 } else { b.pick(&[1, 1, 4, 8, 16]) };
        forget_flags(b);
        Self { mix, bases, grain, compared: None, has_phis: true, close: |_, _| {}, flags_cross_blocks: b.chance(20) }
    }

    pub fn idiom(&mut self, b: &mut Builder) {
        b.weighted(self.mix)(self, b);
    }

    pub fn leave_flags(&self, b: &mut Builder) {
        if !self.flags_cross_blocks {
            forget_flags(b);
        }
    }
}

impl Writer for Code {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        let end = b.length() + length;
        for _ in 0..4 * length {
            if b.length() < end {
                self.idiom(b);
            }
        }
        (self.close)(self, b);
        self.leave_flags(b);
    }

    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        conditions::branch(self, b, block);
        self.leave_flags(b);
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        b.push(Instruction::new("B", [Operand::Block(block)]));
    }

    fn joins(&self, _: &str) -> bool {
        self.has_phis
    }
}

fn forget_flags(b: &mut Builder) {
    b.clobbered.insert(&b.target.register("nzcv").unwrap_or_default());
}

pub(super) fn is_ssa(b: &Builder) -> bool {
    b.pool.is_empty()
}

pub(super) fn general_view(b: &mut Builder) -> View {
    b.pick(&[View::W, View::X])
}

/// The row of an opcode in which `?` stands for the letter of `view`, and `#` for its width.
pub(super) fn row(b: &Builder, pattern: &str, view: View) -> Option<&'static Row> {
    let opcode = pattern.replace('?', &view.letter().to_string()).replace('#', &view.bits().to_string());
    b.target.table.layouts(opcode.as_str().into()).first()
}

/// One of the blank-separated opcode patterns.
pub(super) fn pick_row(b: &mut Builder, patterns: &str, view: View) -> Option<&'static Row> {
    let pattern = b.pick(&patterns.split_whitespace().collect::<Vec<_>>());
    row(b, pattern, view)
}

/// The class whose registers serve both where 31 is the zero register and where it is the stack pointer.
fn common(class: Class) -> Option<&'static str> {
    class.name.starts_with("gpr").then_some(if class.bits == 32 { "gpr32common" } else { "gpr64common" })
}

pub(super) fn fits(b: &Builder, register: Register, class: Class) -> bool {
    match register {
        Register::Physical(name) => (class.admits)(&name),
        _ => b.class_of(register).is_some_and(|name| name == class.name || Some(name.as_str()) == common(class)),
    }
}

pub(super) fn source(b: &mut Builder, class: Class) -> Option<Register> {
    let zero = (if class.bits == 32 { View::W } else { View::X }).register(ZERO);
    if b.chance(5) && fits(b, zero, class) {
        return Some(zero);
    }
    if is_ssa(b) { b.virtual_source(|name| name == class.name || Some(name) == common(class)) } else { b.source(class) }
}

pub(super) fn result(b: &mut Builder, class: Class) -> Option<Register> {
    match common(class) {
        Some(name) if is_ssa(b) && (class.name.ends_with("sp") || b.chance(60)) => Some(b.new_register(name)),
        _ if is_ssa(b) => b.result(class),
        _ => (0..3)
            .filter_map(|_| b.result(class))
            .collect::<Vec<_>>()
            .into_iter()
            .min_by_key(|&register| is_unread(b, register)),
    }
}

/// Whether the register holds a result that nothing has read, so that writing it again would hide that result.
fn is_unread(b: &Builder, register: Register) -> bool {
    let whole = |register| View::of(register).map(|(view, number)| (view.widest(), number));
    let latest = b.function.blocks.iter().rev().flat_map(|block| block.instructions.iter().rev());
    let mut operands = latest.take(12).flat_map(Instruction::registers);
    operands.find(|operand| whole(operand.register) == whole(register)).is_some_and(|operand| operand.is_def())
}

/// A register for a register field.
fn register_for(b: &mut Builder, field: &Field) -> Option<Operand> {
    match field.kind {
        FieldKind::Def(class) => Some(result(b, class)?.defined().into()),
        FieldKind::Use(class) => Some(source(b, class)?.used().into()),
        _ => None,
    }
}

/// An instruction of `row` with the `given` operands, and random ones for its other fields.
pub(super) fn instance(b: &mut Builder, row: &Row, given: &[(&str, Operand)]) -> Option<Instruction> {
    b.instance(row, |b, field| {
        given
            .iter()
            .find(|(name, _)| *name == field.name)
            .map(|(_, operand)| *operand)
            .or_else(|| register_for(b, field))
    })
}

/// Appends a legal [`instance`] if a few attempts find one, and returns the register that it defines first.
pub(super) fn emit(b: &mut Builder, row: &Row, given: &[(&str, Operand)]) -> Option<Register> {
    (0..6).find_map(|_| {
        let instruction = instance(b, row, given)?;
        let defined = instruction.defs().next().map_or(Register::None, |def| def.register);
        push(b, instruction).then_some(defined)
    })
}

/// Appends the instruction if it is legal and reads only what holds a value.
///
/// LLVM takes the rest of a register for undefined after a narrow write, unless an `implicit-def` names all of it.
/// Past the entry block that is the usual case, so that a loop leaves no less defined than it found.
pub(super) fn push(b: &mut Builder, mut instruction: Instruction) -> bool {
    let narrow: Vec<(View, u32)> = instruction.defs().filter_map(|def| View::of(def.register)).collect();
    let mut lost = Vec::new();
    for (view, number) in
        narrow.into_iter().filter(|&(view, number)| view != view.widest() && (number != ZERO || !view.is_general()))
    {
        let whole = view.widest().register(number);
        let percent = if b.function.blocks.len() > 1 { 85 } else { 15 };
        if instruction.opcode != "COPY" && b.chance(percent) {
            instruction.operands.push(whole.defined().implicit().into());
        } else {
            let storage = b.target.register(view.widest().name(number).as_str()).unwrap_or_default();
            lost.extend(storage.slice(view.bits(), storage.bits() - view.bits()));
        }
    }
    let is_pushed = b.try_push(instruction);
    if is_pushed {
        for storage in &lost {
            b.clobbered.insert(storage);
        }
    }
    is_pushed
}

pub(super) fn used(register: Register) -> Operand {
    register.used().into()
}

pub(super) fn early_clobber(register: Register) -> Operand {
    register.defined().with(RegisterFlag::EarlyClobber).into()
}

pub(super) fn return_with(b: &mut Builder, results: impl IntoIterator<Item = Register>) {
    b.push(Instruction::new("RET_ReallyLR", results.into_iter().map(|register| register.used().implicit().into())));
}
