//! Instructions that only compute, drawn from the whole table.

use std::sync::LazyLock;

use passproof_mir::{Instruction, Operand, Register, RegisterFlag, SymbolKind, SymbolOperand};
use passproof_semantics::targets::hexagon::registers::{MODIFIER, PAIR, PREDICATE, WORD};
use passproof_semantics::targets::hexagon::{Form, Hexagon, Unit};
use passproof_semantics::{Architecture, Class, Field, FieldKind, Range, Row};

use super::code::{Code, emit, is_ssa, physical, row};
use crate::Builder;

/// The rows that a generator may draw from: no pseudo-instructions, and nothing that only packets can hold.
pub(super) fn rows_where(wanted: impl Fn(&Row, &Form) -> bool) -> Vec<&'static Row> {
    let is_ordinary = |field: &Field| match field.kind {
        FieldKind::Def(class) | FieldKind::Use(class) => {
            [WORD, PAIR, PREDICATE, MODIFIER].iter().any(|c| c.name == class.name)
        }
        kind => matches!(kind, FieldKind::Immediate(_)),
    };
    let is_wanted = |row: &&Row| {
        row.get::<Form>().is_some_and(|form| {
            let is_for_packets = form.new_value.is_some() || form.predicate.is_some_and(|predicate| predicate.is_new);
            !form.is_pseudo() && !is_for_packets && row.fields.iter().all(is_ordinary) && wanted(row, form)
        })
    };
    Hexagon.table().rows().filter(is_wanted).collect()
}

pub(super) fn result_class(row: &Row) -> Option<&'static str> {
    match row.fields.first()?.kind {
        FieldKind::Def(class) => Some(class.name),
        _ => None,
    }
}

fn computing(units: &[Unit], is_predicated: bool) -> Vec<&'static Row> {
    rows_where(|row, form| {
        let has_result = result_class(row).is_some() && row.opcode != "C4_addipc";
        units.contains(&form.unit) && form.predicate.is_some() == is_predicated && has_result
    })
}

static SIMPLE: LazyLock<Vec<&Row>> = LazyLock::new(|| computing(&[Unit::Alu32], false));
static COMPLEX: LazyLock<Vec<&Row>> = LazyLock::new(|| computing(&[Unit::Xtype, Unit::Control], false));
static FLOAT: LazyLock<Vec<&Row>> = LazyLock::new(|| computing(&[Unit::Float], false));
static CONDITIONAL: LazyLock<Vec<&Row>> = LazyLock::new(|| computing(&[Unit::Alu32], true));
static COMPARISONS: LazyLock<Vec<&Row>> = LazyLock::new(|| {
    let all = SIMPLE.iter().cycle().take(4 * SIMPLE.len()).chain(&*COMPLEX);
    all.copied().filter(|row| result_class(row) == Some(PREDICATE.name)).collect()
});

pub(super) fn symbol(kind: SymbolKind, offset: i64) -> Operand {
    Operand::Symbol(SymbolOperand { kind, offset, target_flags: None })
}

/// Gives a conditional write the use of its old value that LLVM's liveness needs.
pub(super) fn keep_old_value(instruction: &mut Instruction) {
    let result = instruction.operands.first().and_then(Operand::register).filter(|result| result.is_def());
    instruction.operands.extend(result.map(|result| Operand::from(result.register.used().implicit())));
}

impl Code {
    /// The operands that the builder would draw less well: extendable immediates, and pointers and halves of pairs
    /// as plain values.
    pub fn operand(&self, b: &mut Builder, row: &Row, field: &Field) -> Option<Operand> {
        let extendable =
            row.get::<Form>()?.extendable.filter(|operand| row.fields[operand.position].name == field.name);
        match (field.kind, extendable) {
            (_, Some(_)) if b.chance(self.symbols) => Some(symbol(SymbolKind::Global("g".into()), b.pick(&[0, 4, 40]))),
            (_, Some(operand)) => Some(extendable_value(b, operand.short).into()),
            (FieldKind::Use(class), _) if class.name == WORD.name && field.tied_to.is_none() => self.other_word(b),
            (FieldKind::Def(class), _) if !is_ssa(b) => fresh_result(b, class),
            _ => None,
        }
    }

    fn other_word(&self, b: &mut Builder) -> Option<Operand> {
        match b.below(10) {
            0 if self.exposes_pointers => b.try_pick(&self.pointers).map(|pointer| pointer.base.into()),
            1 | 2 if is_ssa(b) => Some(b.source(PAIR)?.used().part(b.pick(&["isub_lo", "isub_hi"])).into()),
            _ => None,
        }
    }

    pub fn instance(&self, b: &mut Builder, row: &Row) -> Option<Instruction> {
        b.instance(row, |b, field| self.operand(b, row, field))
    }

    pub fn push(&self, b: &mut Builder, row: &Row) -> bool {
        b.push_instance(row, |b, field| self.operand(b, row, field))
    }

    pub fn compute(&mut self, b: &mut Builder) {
        let rows = b.weighted(&[(30, &SIMPLE), (18, &COMPLEX), (1, &FLOAT)]);
        let row = b.pick(rows);
        self.push(b, row);
    }

    pub fn compare(&mut self, b: &mut Builder) {
        let row = b.pick(&COMPARISONS);
        self.push(b, row);
    }

    /// A word that a new-value store or jump can take, from the instruction that this appends.
    pub fn produce(&mut self, b: &mut Builder) -> Option<Register> {
        let rows = b.weighted(&[(2, &SIMPLE), (1, &COMPLEX)]);
        let row = if b.chance(25) { row(b, "L2_loadri_io") } else { b.pick(rows) };
        let pushed = match row.get::<Form>()?.address {
            Some(_) => self.access(b, row, None),
            None => result_class(row) == Some(WORD.name) && row.implicit.is_empty() && self.push(b, row),
        };
        pushed.then(|| last_result(b)).flatten()
    }

    pub fn conditional(&mut self, b: &mut Builder) {
        let row = b.pick(&CONDITIONAL);
        if let Some(mut instruction) = self.instance(b, row) {
            keep_old_value(&mut instruction);
            b.try_push(instruction);
        }
    }

    /// Two writes of one register under opposite senses of a predicate.
    pub fn complementary(&mut self, b: &mut Builder) {
        let first = b.pick(&CONDITIONAL);
        let is_opposite = |row: &&Row| sense(row) != sense(first) && result_class(row) == result_class(first);
        let opposites: Vec<&Row> = CONDITIONAL.iter().copied().filter(is_opposite).collect();
        let second = b.pick(&opposites);
        self.either(b, [first, second]);
    }

    /// The same with transfers, which a `mux` can replace.
    pub fn selection(&mut self, b: &mut Builder) {
        let mut rows = [["A2_tfrt", "C2_cmoveit"], ["A2_tfrf", "C2_cmoveif"]].map(|opcodes| b.pick(&opcodes));
        b.shuffle(&mut rows);
        let rows = rows.map(|opcode| row(b, opcode));
        self.either(b, rows);
    }

    fn either(&mut self, b: &mut Builder, [first, second]: [&Row; 2]) {
        let (Some(mut first), Some(mut second)) = (self.instance(b, first), self.instance(b, second)) else { return };
        second.operands[..2].copy_from_slice(&first.operands[..2]);
        let is_adjacent = b.chance(60);
        let reads_result = second.uses().any(|used| first.defs().any(|def| overlap(b, used.register, def.register)));
        if !is_adjacent || reads_result || b.chance(30) {
            keep_old_value(&mut first);
        }
        keep_old_value(&mut second);
        if b.try_push(first) {
            if !is_adjacent {
                b.pick(&[Self::compute, Self::compare, Self::conditional, Self::store])(self, b);
            }
            b.try_push(second);
        }
    }

    /// An earlier computation once more.
    pub fn repeat(&mut self, b: &mut Builder) {
        let defines =
            |instruction: &&Instruction, register: Register| instruction.defs().any(|def| def.register == register);
        let available = b.available.clone();
        let Some(earlier) = b.try_pick(&available) else { return };
        let original = b.function.instructions().find(|instruction| defines(instruction, earlier));
        let Some(mut again) = original.filter(|original| !["PHI", "COPY"].contains(&original.opcode.as_str())).cloned()
        else {
            return;
        };
        let results = again.registers_mut().filter(|result| result.is_def() && !result.is(RegisterFlag::Implicit));
        for result in results {
            if let Some(class) = b.class_of(result.register) {
                result.register = b.new_register(class);
            }
        }
        b.try_push(again);
    }

    /// Instructions that a pass must step around.
    pub fn system(&mut self, b: &mut Builder) {
        match b.below(8) {
            0 => _ = emit(b, "A2_nop", []),
            1 => _ = emit(b, "Y2_barrier", []),
            2 => {
                let Some(value) = b.source(WORD) else { return };
                let register = Register::physical(b.pick(&["m0", "m1", "cs0"]));
                emit(b, "A2_tfrrcr", [register.defined().into(), value.used().into()]);
                let Some(result) = b.result(WORD) else { return };
                emit(b, "A2_tfrcrr", [result.defined().into(), register.used().into()]);
            }
            3 => {
                let Some(result) = b.result(WORD) else { return };
                let register = physical(b.pick(&["ugp", "gp"]));
                emit(b, "A2_tfrcrr", [result.defined().into(), register.into()]);
            }
            4 => {
                let opcode = b.pick(&["L2_loadw_locked", "S2_storew_locked"]);
                self.locked(b, opcode);
            }
            _ => {
                let opcode = b.pick(&[
                    "Y2_dcfetchbo",
                    "Y2_dccleana",
                    "Y2_dccleaninva",
                    "Y2_dcinva",
                    "Y4_l2fetch",
                    "Y5_l2fetch",
                    "Y2_syncht",
                    "Y2_isync",
                ]);
                self.push(b, row(b, opcode));
            }
        }
    }

    /// Instructions that emit no code of ours.
    pub fn marker(&mut self, b: &mut Builder) {
        let Some(word) = b.source(WORD) else { return };
        let texts: [String; 4] = [
            "CFI_INSTRUCTION def_cfa $r30, 8".into(),
            "INLINEASM &nop, 1".into(),
            format!("{word} = KILL {word}"),
            format!("{word} = IMPLICIT_DEF"),
        ];
        Instruction::parse(&texts[b.below(texts.len())]).into_iter().for_each(|instruction| b.push(instruction));
    }
}

/// Seldom one of the latest results, since compiled code has few values that nothing reads.
fn fresh_result(b: &mut Builder, class: Class) -> Option<Operand> {
    let mut result = b.result(class)?;
    for _ in 0..4 {
        if b.recent.iter().rev().take(2).any(|&name| overlap(b, result, Register::Physical(name))) {
            result = b.result(class)?;
        }
    }
    Some(result.defined().into())
}

/// Mostly within the short form, often at its very edge, and sometimes far beyond.
fn extendable_value(b: &mut Builder, short: Option<Range>) -> i64 {
    match (short, b.below(10)) {
        (Some(short), 0) => b.pick(&[short.min - short.step, short.max + short.step]),
        (Some(short), 2..) => b.immediate(short),
        _ => b.immediate(Range::signed(32)),
    }
}

fn sense(row: &Row) -> Option<bool> {
    Some(row.get::<Form>()?.predicate?.sense)
}

fn overlap(b: &Builder, first: Register, second: Register) -> bool {
    let (Register::Physical(first), Register::Physical(second)) = (first, second) else { return first == second };
    b.target.register(first).zip(b.target.register(second)).is_some_and(|(first, second)| first.overlaps(&second))
}

pub(super) fn last_result(b: &mut Builder) -> Option<Register> {
    Some(b.block().instructions.last()?.defs().next()?.register)
}

/// A register of `class`, as an operand to read.
pub(super) fn used(b: &mut Builder, class: Class) -> Option<Operand> {
    b.source(class).map(|register| register.used().into())
}
