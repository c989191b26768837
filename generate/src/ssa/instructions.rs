//! An instruction of any row, with operands that hold values.

use passproof_mir::{Instruction, Name, Operand, Register, RegisterFlag};
use passproof_semantics::{FieldKind, Op, Range, Row, Trait, is_legal};

use super::Ssa;
use super::repertoire::Entry;

/// Rules leave some immediates few of the values in their range.
const ATTEMPTS: usize = 24;
/// An echo repeats one of so many instructions.
const REACH: usize = 6;
/// A value that cannot be stored gets to one that can in so many steps.
const STEPS_TO_A_STORE: usize = 3;

/// What is settled of an instruction before its other operands are drawn.
#[derive(Default)]
pub(super) struct Given<'i> {
    /// By position.
    pub operands: Vec<(usize, Operand)>,
    /// Most of the other operands are those that this one has in fields of the same names.
    pub like: Option<(&'static Row, &'i Instruction)>,
}

impl Ssa<'_> {
    pub(super) fn usual_instruction(&mut self) {
        if let Some(entry) = self.choices.try_pick(&self.swarm.usual) {
            self.instruction(self.repertoire.entry(entry), Given::default());
        }
    }

    pub(super) fn favoured_instruction(&mut self) {
        if let Some(entry) = self.choices.try_pick(&self.swarm.favoured) {
            self.instruction(self.repertoire.entry(entry), Given::default());
        }
    }

    /// Most passes act on instructions that are alike.
    pub(super) fn echo(&mut self) {
        let repertoire = self.repertoire;
        let blocks = [self.current, 0].map(|block| &self.function.blocks[block].instructions);
        let recent = blocks.into_iter().flat_map(|code| code.iter().rev()).filter_map(|earlier| {
            repertoire.entry_of(earlier.opcode).filter(|entry| !entry.row.is(Trait::Branch)).zip(Some(earlier))
        });
        let recent: Vec<(&Entry, &Instruction)> = recent.take(REACH).collect();
        if recent.is_empty() {
            return self.favoured_instruction();
        }
        let (entry, earlier) = recent[self.choices.below(recent.len()).min(self.choices.below(recent.len()))];
        let earlier = earlier.clone();
        let next = if self.chance(70) { entry } else { repertoire.relative_of(entry, &mut self.choices) };
        self.instruction(next, Given { like: Some((entry.row, &earlier)), ..Given::default() });
    }

    /// A conditional branch on a register or on the flags, of any form that the table has.
    pub(super) fn any_branch(&mut self, block: u32) -> bool {
        let Some(entry) = self.choices.try_pick(self.repertoire.branches()) else { return false };
        let entry = self.repertoire.entry(entry);
        let target = entry.row.fields.iter().position(|field| matches!(field.kind, FieldKind::Block));
        let operands = Vec::from_iter(target.map(|position| (position, Operand::Block(block))));
        self.instruction(entry, Given { operands, like: None })
    }

    /// Stores `percent` of the results that nothing reads, so that they count: those of one block, or all.
    pub(super) fn keep_results(&mut self, percent: u32, block: Option<usize>) {
        let unread: Vec<(Register, Name)> = self
            .unread()
            .filter(|value| block.is_none_or(|block| value.block == block))
            .map(|value| (value.register, value.class))
            .collect();
        for (register, class) in unread {
            if self.chance(percent) {
                self.keep(register, class);
            }
        }
    }

    fn keep(&mut self, mut register: Register, mut class: Name) {
        for _ in 0..STEPS_TO_A_STORE {
            let Some((entry, position)) = self.repertoire.reader_of(class, &mut self.choices) else { return };
            let known = self.values.len();
            self.instruction(entry, Given { operands: vec![(position, register.used().into())], like: None });
            match self.values[known..].last() {
                Some(result) if !entry.row.is(Trait::Stores) => (register, class) = (result.register, result.class),
                _ => return,
            }
        }
    }

    /// Appends a legal instruction of the row, if one is found, and offers its results.
    pub(super) fn instruction(&mut self, entry: &Entry, mut given: Given) -> bool {
        let access = match entry.transfer {
            Some(transfer) => match self.plan_access(entry, transfer, &mut given) {
                Some(access) => Some(access),
                None => return false,
            },
            None => None,
        };
        let mut operands = Vec::with_capacity(entry.row.fields.len());
        for position in 0..entry.row.fields.len() {
            let Some(operand) = self.operand(entry, position, &given, &operands) else { return false };
            operands.push(operand);
        }
        let mut instruction = entry.row.instruction(operands);
        if !self.make_legal(entry, &given, &mut instruction) {
            return false;
        }
        instruction.memory.extend(access.as_ref().map(|access| access.memory.clone()));
        self.selector.prepare(self, entry.row, &mut instruction);
        let mut results: Vec<Register> = instruction.defs().map(|def| def.register).collect();
        if let Some(moved) = entry.transfer.and_then(|transfer| transfer.writeback)
            && let Some(pointer) = access.and_then(|access| access.moved_pointer)
        {
            self.go_on_with(pointer, results[moved]);
            results.retain(|_| !self.chance(20));
        }
        self.push(instruction);
        results.into_iter().for_each(|result| self.offer(result));
        self.selector.conclude(self, entry.row);
        true
    }

    /// Draws the free immediates again until the instruction keeps the rules of its row.
    fn make_legal(&mut self, entry: &Entry, given: &Given, instruction: &mut Instruction) -> bool {
        for _ in 0..ATTEMPTS {
            if Op::decode(instruction, &self.function.classes, self.target).is_ok_and(|op| is_legal(&op, self.target)) {
                return true;
            }
            for (position, field) in entry.row.fields.iter().enumerate() {
                if matches!(field.kind, FieldKind::Immediate(_))
                    && given.operands.iter().all(|(own, _)| *own != position)
                    && let Some(operand) = self.operand(entry, position, &Given::default(), &[])
                {
                    instruction.operands[position] = operand;
                }
            }
        }
        false
    }

    fn operand(&mut self, entry: &Entry, position: usize, given: &Given, earlier: &[Operand]) -> Option<Operand> {
        if let Some(&(_, operand)) = given.operands.iter().find(|(own, _)| *own == position) {
            return Some(operand);
        }
        if let Some(operand) = self.echoed_operand(entry, position, given) {
            return Some(operand);
        }
        let field = &entry.row.fields[position];
        if let Some(operand) = self.selector.operand(self, entry.row, field, earlier) {
            return Some(operand);
        }
        match field.kind {
            FieldKind::Def(_) => {
                let mut result = self.new_register(entry.classes[position]?).defined();
                result.flags.set(RegisterFlag::EarlyClobber, entry.early_clobbers.contains(&position));
                Some(result.into())
            }
            // The two-address pass wants a whole register where a result is tied to it.
            FieldKind::Use(_) | FieldKind::Source(_) if entry.is_tied(position) => {
                Some(self.source(entry.classes[position]?)?.used().into())
            }
            FieldKind::Use(_) | FieldKind::Source(_) => self.source_operand(entry.classes[position]?),
            FieldKind::Immediate(Range::ANY) => Some(self.number(Range::signed(32)).into()),
            FieldKind::Immediate(range) => Some(self.number(range).into()),
            FieldKind::Block | FieldKind::Any | FieldKind::List => None,
        }
    }

    fn echoed_operand(&mut self, entry: &Entry, position: usize, given: &Given) -> Option<Operand> {
        let (row, earlier) = given.like?;
        let field = &entry.row.fields[position];
        let operand = *earlier.operands.get(row.position(field.name)?)?;
        let fits = match (field.kind, operand) {
            (FieldKind::Use(_) | FieldKind::Source(_), Operand::Register(used)) => {
                used.subregister.is_none()
                    && self.class_of(used.register) == entry.classes[position]
                    && self.is_visible(used.register)
            }
            // A relative may give the same number another meaning.
            (FieldKind::Immediate(_), _) => row.opcode == entry.row.opcode,
            _ => false,
        };
        let is_data = entry.row.is(Trait::Stores) && entry.data == Some(position);
        (fits && self.chance(if is_data { 25 } else { 88 })).then_some(operand)
    }
}
