//! Random instructions from the fields of a row, and the function that holds them.

use passproof_generate::Choices;
use passproof_mir::{Block, Function, Instruction, Name, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::{Class, Field, FieldKind, Range, Row, Target, Trait};

use crate::Driver;
use crate::image::{Layout, Way};

/// The block that a branch goes to. The code under test is block 0, and falls through to block 1.
pub(crate) const BRANCH_TARGET: u32 = 2;
const REGISTER_DRAWS: usize = 4_000;

/// Which end of their ranges the immediates take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extreme {
    Lowest,
    Highest,
}

pub(crate) struct Draft<'a> {
    pub choices: Choices<'static>,
    pub target: &'a Target,
    pub layout: &'a Layout,
    pub extreme: Option<Extreme>,
    /// How many times in a hundred an operand repeats a register, if it can.
    pub repetition: u32,
    driver: &'a Driver,
    names: Vec<Name>,
    used: Vec<Name>,
    pads: [Instruction; 2],
}

impl<'a> Draft<'a> {
    pub fn new(driver: &'a Driver, target: &'a Target, layout: &'a Layout) -> Self {
        let names = (driver.names)().iter().map(|name| name.as_str().into()).collect();
        let (choices, pads) = (Choices::seeded(0, 0), [Way::FellThrough, Way::Branched].map(|way| driver.jump_to(way)));
        Self { choices, target, layout, extreme: None, repetition: 15, driver, names, used: Vec::new(), pads }
    }

    /// Starts on a new case.
    pub fn forget_registers(&mut self) {
        self.used.clear();
    }

    /// An instance of `row` with whatever it needs around it. It may break a rule.
    pub fn around(&mut self, row: &Row) -> Option<Vec<Instruction>> {
        let instruction = self.instruction(row)?;
        Some((self.driver.complete)(self, row, instruction))
    }

    /// `None` if a field cannot be filled. A list is left empty.
    pub fn instruction(&mut self, row: &Row) -> Option<Instruction> {
        let fields = row.fields.iter().filter(|field| !matches!(field.kind, FieldKind::List));
        let operand = |field| (self.driver.operand)(self, row, field).or_else(|| self.operand(field));
        let mut operands: Vec<Operand> = fields.map(operand).collect::<Option<_>>()?;
        for (position, field) in row.fields.iter().enumerate() {
            if let Some(other) = field.tied_to.and_then(|name| row.position(name)) {
                let source = operands[position.max(other)].register()?.register;
                operands[position.min(other)] = source.defined().into();
            }
        }
        Some(row.instruction(operands))
    }

    fn operand(&mut self, field: &Field) -> Option<Operand> {
        match field.kind {
            FieldKind::Def(class) => Some(self.register(class)?.defined().into()),
            FieldKind::Use(class) | FieldKind::Source(class) => Some(self.register(class)?.used().into()),
            FieldKind::Immediate(range) => Some(self.immediate(range).into()),
            FieldKind::Block => Some(Operand::Block(BRANCH_TARGET)),
            FieldKind::Any | FieldKind::List => None,
        }
    }

    pub fn register(&mut self, class: Class) -> Option<Register> {
        let admits = |name: &Name| (class.admits)(name);
        let earlier: Vec<Name> = self.used.iter().copied().filter(admits).collect();
        let name = match self.choices.try_pick(&earlier) {
            Some(repeated) if self.choices.chance(self.repetition) => repeated,
            _ => (0..REGISTER_DRAWS).map(|_| self.choices.pick(&self.names)).find(admits)?,
        };
        self.used.push(name);
        Some(Register::Physical(name))
    }

    pub fn immediate(&mut self, range: Range) -> i64 {
        match self.extreme {
            Some(Extreme::Lowest) => range.min,
            Some(Extreme::Highest) => range.max,
            None if self.choices.chance(40) => {
                self.choices.between(range.min / range.step, range.max / range.step) * range.step
            }
            None => self.choices.immediate(range),
        }
    }

    /// The function that runs `instructions` and then goes to a pad.
    pub fn function(&self, name: String, instructions: Vec<Instruction>) -> Function {
        let row_of = |instruction: &Instruction| self.target.row(instruction.opcode);
        let is = |instruction: &Instruction, property| row_of(instruction).is_some_and(|row| row.is(property));
        let branches = |it: &Instruction| is(it, Trait::Branch) && it.operands.contains(&Operand::Block(BRANCH_TARGET));
        let falls = !instructions.iter().any(|instruction| is(instruction, Trait::Barrier));
        let successors = [(1, falls), (BRANCH_TARGET, instructions.iter().any(branches))];
        let successors = Some(successors.into_iter().filter_map(|(block, is_so)| is_so.then_some(block)).collect());
        let mut blocks = vec![Block { instructions, successors, ..Block::default() }];
        blocks.extend((1..).zip(&self.pads).map(|(number, jump)| Block {
            number,
            instructions: vec![jump.clone()],
            successors: Some(Vec::new()),
            ..Block::default()
        }));
        Function { name, blocks, ..Function::default() }
    }
}

/// An operand for a symbol that the linker defines.
pub(crate) fn symbol(name: &str, target_flags: Option<&str>) -> Operand {
    let (kind, target_flags) = (SymbolKind::External(name.into()), target_flags.map(Name::from));
    Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags })
}
