//! The state of a function that is being written, and the mix of pieces that fills its blocks.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag, common_name};
use passproof_semantics::targets::arm::{InstructionSet, Shift, is_modified_immediate};
use passproof_semantics::{Class, Field, FieldKind, Row};

use super::pointers::Pointer;
use crate::{Builder, Writer};

pub(super) const ALWAYS: i64 = 14;
/// EQ, NE, MI and PL, which read only N and Z.
const OF_RESULT: [i64; 4] = [0, 1, 4, 5];

/// Where in the pipeline a function stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Ssa,
    /// SSA, most often in several blocks.
    Branching,
    WithoutPhis,
    /// Physical registers that passes may rename.
    Allocated,
    /// Physical registers, often with a prologue and an epilogue.
    LaidOut,
}

#[derive(Clone, Copy)]
pub(super) enum Piece {
    /// Neighbouring words through one base, perhaps with a step of the base.
    Run,
    /// Narrow or vector accesses through a base that has no other use but one step.
    Stream,
    AnyAccess,
    Step,
    Compute,
    Vector,
    Compare,
    Copy,
    /// An earlier computation again.
    Repeat,
    /// Starts or ends a stretch of conditional instructions.
    Condition,
    Call,
}

pub(super) struct Code<'p> {
    pub set: InstructionSet,
    pub stage: Stage,
    /// The condition of the instructions to come.
    pub condition: i64,
    pub pointers: Vec<Pointer>,
    /// Whether what is written may be skipped or run again.
    pub is_branching: bool,
    /// Whether the latest instruction to set the flags set C and V too. LLVM takes it that each sets all four, so
    /// code that reads an older C or V is not valid input.
    pub has_all_flags: bool,
    /// How often, in percent, a run ends with a step of its base, and how often that waits for another run.
    pub steps: (u32, u32),
    /// Only some functions have conditional stretches, since LLVM's faults with those would hide others.
    has_conditions: bool,
    pieces: &'p [(u32, Piece)],
}

pub(super) fn write(b: &mut Builder, stage: Stage, pieces: &[(u32, Piece)]) {
    let is_branching = b.chance(if stage == Stage::Branching { 75 } else { 20 });
    let set = InstructionSet::of(b.target);
    let (steps, has_conditions) = (b.pick(&[(20, 10), (45, 20), (60, 80)]), b.chance(25));
    let mut code = Code {
        set,
        stage,
        condition: ALWAYS,
        pointers: Vec::new(),
        is_branching,
        has_all_flags: true,
        steps,
        has_conditions,
        pieces,
    };
    b.function.ir_attributes = b.chance(10).then(|| "minsize optsize".into());
    let frame = code.begin(b);
    let length = b.between(10, 28) as usize;
    b.body(&mut code, length, if is_branching { 100 } else { 0 });
    code.end(b, &frame);
    if stage == Stage::Allocated {
        allow_renaming(b);
    }
}

fn allow_renaming(b: &mut Builder) {
    for operand in b.function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
        if let Operand::Register(operand) = operand
            && matches!(operand.register, Register::Physical(name) if name.starts_with(['r', 'd', 'q']) || (name.starts_with('s') && name != "sp"))
        {
            operand.flags.set(RegisterFlag::Renamable, !operand.is(RegisterFlag::Implicit));
        }
    }
}

pub(super) fn row(b: &Builder, opcode: &str) -> &'static Row {
    &b.target.table.layouts(common_name(opcode))[0]
}

pub(super) fn used(name: &str) -> Operand {
    Register::physical(name).used().into()
}

/// Puts a register into a field, as its result or as its source.
pub(super) fn fill(field: &Field, register: Register) -> Operand {
    if matches!(field.kind, FieldKind::Def(_)) { register.defined() } else { register.used() }.into()
}

impl Code<'_> {
    pub fn is_virtual(&self) -> bool {
        !matches!(self.stage, Stage::Allocated | Stage::LaidOut)
    }

    /// The row of the opcode that this instruction set has, of ARM's, Thumb-2's and Thumb-1's.
    pub fn own(&self, b: &Builder, opcodes: [&str; 3]) -> &'static Row {
        row(b, opcodes[self.set as usize])
    }

    /// The class of virtual core registers that every instruction takes.
    pub fn core_class(&self) -> &'static str {
        if self.set == InstructionSet::Thumb1 { "tgpr" } else { "rgpr" }
    }

    /// Appends an instance of `row` with the named operands. Returns the registers that it defines.
    pub fn emit(&mut self, b: &mut Builder, row: &Row, given: &[(&str, Operand)]) -> Option<Vec<Register>> {
        self.emit_with(b, row, given, |_| {})
    }

    pub fn emit_with(
        &mut self,
        b: &mut Builder,
        row: &Row,
        given: &[(&str, Operand)],
        complete: impl Fn(&mut Instruction),
    ) -> Option<Vec<Register>> {
        (0..4).find_map(|_| {
            let mut is_complete = true;
            let mut instruction = b.instance(row, |b, field| {
                let named = given.iter().find(|(name, _)| *name == field.name).map(|&(_, operand)| operand);
                let operand = named.or_else(|| self.operand(b, row, field));
                is_complete &= operand.is_some();
                operand.or(Some(Operand::Immediate(0)))
            })?;
            complete(&mut instruction);
            is_complete.then(|| self.push(b, row, instruction))?
        })
    }

    /// A condition that the flags at hand can decide.
    pub fn any_condition(&self, b: &mut Builder) -> i64 {
        if self.has_all_flags { b.between(0, ALWAYS - 1) } else { b.pick(&OF_RESULT) }
    }

    pub fn push(&mut self, b: &mut Builder, row: &Row, mut instruction: Instruction) -> Option<Vec<Register>> {
        let has_stem = |stems: &[&str]| stems.iter().any(|stem| row.opcode.contains(stem));
        let code = row.position("cond").or(row.position("choice")).and_then(|at| instruction.operands[at].immediate());
        let needs_all_flags =
            has_stem(&["ADC", "SBC", "RSC"]) || code.is_some_and(|it| it != ALWAYS && !OF_RESULT.contains(&it));
        if needs_all_flags && !self.has_all_flags {
            return None;
        }
        let defined: Vec<Register> = instruction.defs().map(|def| def.register).collect();
        // A conditional write keeps the old value alive.
        if self.condition != ALWAYS && row.position("cond").is_some() {
            instruction.operands.extend(defined.iter().map(|register| Operand::from(register.used().implicit())));
        }
        b.try_push(instruction).then(|| {
            if defined.contains(&Register::physical("cpsr")) {
                let is_arithmetic = has_stem(&["ADD", "ADC", "SUB", "SBC", "RSB", "RSC", "CMP", "CMN"]);
                self.has_all_flags = is_arithmetic && (self.has_all_flags || self.condition == ALWAYS);
            }
            self.pointers.retain(|pointer| !defined.contains(&pointer.register));
            defined
        })
    }

    fn operand(&self, b: &mut Builder, row: &Row, field: &Field) -> Option<Operand> {
        let is_conditional = self.condition != ALWAYS;
        let flags = Register::physical("cpsr");
        let must_set_flags = self.set == InstructionSet::Thumb1 || row.implicit.iter().any(|it| it.is_def());
        Some(match (field.name, field.kind) {
            ("cond", _) => self.condition.into(),
            ("choice", _) => self.any_condition(b).into(),
            ("flags", _) if is_conditional || row.position("choice").is_some() => flags.used().into(),
            ("S", _) if must_set_flags || (!is_conditional && b.chance(10)) => flags.defined().into(),
            ("flags" | "S" | "counter", _) => Register::None.used().into(),
            ("modified", _) => modified_immediate(b, row).into(),
            ("shift", _) => {
                let shift = b.pick(&Shift::ALL[..4]);
                shift.encode(b.immediate(shift.amounts())).into()
            }
            ("kept", _) => i64::from(!(u32::MAX >> b.between(0, 31) << b.between(0, 31)) as i32).into(),
            (_, FieldKind::Def(class)) => self.result(b, class)?.defined().into(),
            (_, FieldKind::Use(class) | FieldKind::Source(class)) => self.source(b, class)?.used().into(),
            (_, FieldKind::Immediate(range)) => b.immediate(range).into(),
            _ => return None,
        })
    }

    /// The class of virtual registers that serves for `class` in every instruction.
    fn virtual_class(&self, b: &Builder, class: Class) -> &'static str {
        match class.name {
            "gpr" | "gprnopc" | "rgpr" => self.core_class(),
            "dpair" | "qpr" if b.target.has("mve") => "mqpr",
            "dpair" => "qpr",
            name => name,
        }
    }

    /// Pointers are mostly spared.
    pub fn result(&self, b: &mut Builder, class: Class) -> Option<Register> {
        if self.is_virtual() {
            return Some(b.new_register(self.virtual_class(b, class)));
        }
        let spared = (0..4).find_map(|_| b.result(class).filter(|&it| self.pointer_in(it).is_none()));
        if b.chance(95) { spared } else { None }.or_else(|| b.result(class))
    }

    pub fn source(&self, b: &mut Builder, class: Class) -> Option<Register> {
        if !self.is_virtual() {
            return (0..4).find_map(|_| b.source(class).filter(|&it| it != Register::physical("sp")));
        }
        let wanted = self.virtual_class(b, class);
        let fits = |name: &str| name == wanted || (name, wanted) == ("tgpr", "rgpr");
        let is_free = |register: &Register| self.pointer_in(*register).is_none_or(|pointer| !pointer.is_private);
        (0..4).find_map(|_| b.virtual_source(fits).filter(is_free))
    }

    fn piece(&mut self, b: &mut Builder) {
        match b.weighted(self.pieces) {
            Piece::Run => self.run(b),
            Piece::Stream => self.stream(b),
            Piece::AnyAccess => self.any_access(b),
            Piece::Step => self.any_step(b),
            Piece::Compute => self.compute(b),
            Piece::Vector => self.compute_vector(b),
            Piece::Compare => self.compare(b),
            Piece::Copy => self.copy(b),
            Piece::Repeat => self.repeat(b),
            Piece::Call => self.call(b),
            Piece::Condition if self.has_conditions && self.set != InstructionSet::Thumb1 && b.is_readable("cpsr") => {
                self.condition = self.any_condition(b);
                (0..b.between(1, 3)).for_each(|_| self.piece(b));
                self.condition = ALWAYS;
            }
            Piece::Condition => {}
        }
    }
}

fn modified_immediate(b: &mut Builder, row: &Row) -> i64 {
    let byte = b.between(0, 255) as u32;
    let value = match b.below(8) {
        0 => byte.rotate_right(b.between(0, 31) as u32),
        1 => byte * b.pick(&[0x0001_0001, 0x0100_0100, 0x0101_0101]),
        2 | 3 => byte,
        _ => byte % 5,
    };
    let fits = row.get().is_some_and(|&encoding| is_modified_immediate(encoding, value.into()));
    i64::from(if fits { value } else { byte } as i32)
}

impl Writer for Code<'_> {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        // Another path may lead here.
        self.has_all_flags &= b.function.blocks.len() == 1;
        let end = b.length() + length;
        for _ in 0..4 * length {
            if b.length() < end {
                self.piece(b);
            }
        }
    }

    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        if b.chance(70) || !b.is_readable("cpsr") {
            self.set_flags(b);
        }
        let operands = [Operand::Block(block), self.any_condition(b).into(), used("cpsr")];
        b.push(self.own(b, ["Bcc", "t2Bcc", "tBcc"]).instruction(operands));
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        self.emit(b, self.own(b, ["B", "t2B", "tB"]), &[("target", Operand::Block(block))]);
    }

    fn joins(&self, _class: &str) -> bool {
        self.stage != Stage::WithoutPhis
    }
}
