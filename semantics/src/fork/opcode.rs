//! From the definition of an opcode to its row.

use std::collections::BTreeSet;

use passproof_mir::{Block, Function, Instruction, Name, Register, RegisterFlag, RegisterOperand, VirtualRegisters};

use super::meaning::{self, Meaning};
use crate::{Class, Field, FieldKind, Op, Program, Range, Row, Target, Trait, violations_but_liveness};

/// Some text of the file, or what is wrong there.
#[derive(Clone)]
pub(super) struct Line {
    pub number: usize,
    pub text: String,
}

impl Line {
    pub fn with(&self, text: impl ToString) -> Self {
        Self { number: self.number, text: text.to_string() }
    }
}

pub(super) struct Definition {
    pub name: Line,
    operands: Line,
    /// An instruction of the opcode, whose operands have the names that the meaning uses.
    pattern: Instruction,
    /// Its one block is the meaning.
    function: Function,
    lines: Vec<Line>,
}

/// The class of an operand that is a number or a symbol: `imm`, `simmN` or `uimmN`.
fn range_of(class: &str) -> Option<Range> {
    let bits = |prefix: &str| class.strip_prefix(prefix)?.parse().ok().filter(|bits| (1..63).contains(bits));
    (class == "imm").then_some(Range::ANY).or(bits("simm").map(Range::signed)).or(bits("uimm").map(Range::unsigned))
}

/// The register classes whose members are known.
fn classes(target: &Target) -> impl Iterator<Item = Class> {
    let own = target.table.rows().flat_map(|row| &row.fields).filter_map(|field| match field.kind {
        FieldKind::Def(class) | FieldKind::Use(class) => Some(class),
        _ => None,
    });
    own.chain(target.architecture.more_classes())
}

fn class_named(name: Name, target: &Target) -> Option<Class> {
    let bits = target.architecture.class(target, &name)?.bits;
    let mut named: Vec<Class> = classes(target).filter(|class| name == class.name).collect();
    // A row may take a class at any width, and with more members.
    named.sort_by_key(|class| class.bits != bits);
    named.first().map(|&class| Class { bits, ..class })
}

impl Definition {
    pub fn parse(name: Line, operands: Line, means: Line) -> Result<Self, Line> {
        if name.text.is_empty() || !name.text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            return Err(name.with("an opcode's name has only letters, digits and underscores"));
        }
        let mut function = Function::default();
        let mut parse = |text: &str, line: &Line| {
            Instruction::parse_with_types(text, &mut function.classes, &mut function.types)
                .map_err(|it| line.with(it.cause))
        };
        let text = match operands.text.split_once('=') {
            Some((results, sources)) if !results.trim().is_empty() => format!("{results} = {} {sources}", name.text),
            _ => format!("{} {}", name.text, operands.text.trim_start_matches([' ', '='])),
        };
        let pattern = parse(&text.replace(['\r', '\n'], " "), &operands)?;
        let lines =
            (means.number..).zip(means.text.lines()).map(|(number, text)| Line { number, text: text.trim().into() });
        let lines: Vec<Line> =
            lines.filter(|line| !line.text.is_empty() && !line.text.starts_with([';', '#'])).collect();
        let instructions = lines.iter().map(|line| parse(&line.text, line)).collect::<Result<_, _>>()?;
        function.blocks.push(Block { instructions, successors: Some(Vec::new()), ..Block::default() });
        let definition = Self { name, operands, pattern, function, lines };
        definition.check_data_flow().map(|()| definition)
    }

    /// The meaning is in SSA form: it writes each result once, and reads only what has a value.
    fn check_data_flow(&self) -> Result<(), Line> {
        let virtuals = |it: &RegisterOperand| it.register.as_virtual().map(|_| it.register);
        let mut known: Vec<Register> = Vec::new();
        for register in self.pattern.registers().filter_map(virtuals) {
            if known.contains(&register) {
                return Err(self.operands.with(format!("two operands are named {register}")));
            }
            known.push(register);
        }
        known = self.pattern.uses().filter_map(virtuals).collect();
        for (instruction, line) in self.function.instructions().zip(&self.lines) {
            if let Some(register) = instruction.uses().filter_map(virtuals).find(|it| !known.contains(it)) {
                return Err(line.with(format!("{register} has no value here")));
            }
            if let Some(register) = instruction.defs().filter_map(virtuals).find(|it| known.contains(it)) {
                return Err(line.with(format!("{register} has a value already")));
            }
            known.extend(instruction.defs().filter_map(virtuals));
        }
        known.extend(self.function.instructions().flat_map(Instruction::defs).map(|def| def.register));
        let unwritten = self.pattern.defs().map(|def| def.register).find(|it| !known.contains(it));
        unwritten.map_or(Ok(()), |register| Err(self.operands.with(format!("the meaning never writes {register}"))))
    }

    pub fn row(&self, target: &Target) -> Result<Row, Line> {
        if target.architecture.gpu().is_some() {
            return Err(self.name.with("a model cannot give a GPU an opcode, as a meaning says nothing of lanes"));
        }
        if !target.table.layouts(self.pattern.opcode).is_empty() {
            return Err(self.name.with(format!("passproof has a model of {} already", self.name.text)));
        }
        let (fields, function) = self.fields(target)?;
        let traits = self.check_meaning(&function, target)?;
        let explicit = self.pattern.registers().take(fields.len());
        let operands: Vec<_> = explicit.zip(&fields).map(|(it, field)| (field.name, *it)).collect();
        let meaning = Meaning { function, operands: operands.clone() };
        let mut row = Row::new(self.pattern.opcode, fields, move |m| meaning.run(m));
        for &(result, _) in operands.iter().filter(|(_, it)| it.is(RegisterFlag::EarlyClobber)) {
            let untied = operands.iter().filter(|(_, it)| !it.is_def() && it.tied_to.is_none());
            let sources: Vec<&str> = untied.map(|&(source, _)| source).collect();
            row = row.rule("early-clobber", move |op, _| !sources.iter().any(|&source| op.overlap(result, source)));
        }
        for implicit in self.pattern.registers().filter(|it| it.is(RegisterFlag::Implicit)) {
            let name = implicit.register.as_physical().filter(|&name| target.register(name).is_some());
            let name =
                name.ok_or_else(|| self.operands.with(format!("the target has no register {}", implicit.register)))?;
            row = if implicit.is_def() { row.writes(&name) } else { row.reads(&name) };
        }
        Ok(traits.into_iter().fold(row, Row::with))
    }

    /// And the meaning, in which each operand has the type that a generic opcode needs.
    fn fields(&self, target: &Target) -> Result<(Vec<Field>, Function), Line> {
        let mut function = self.function.clone();
        let is_generic = function.has_types() || function.instructions().any(|it| it.opcode.starts_with("G_"));
        let mut fields: Vec<Field> = Vec::new();
        for operand in self.pattern.operands.iter().filter(|operand| !operand.is_implicit()) {
            let named = operand.register().and_then(|it| Some((it, it.register.as_virtual()?)));
            let Some((register, id, class)) = named.and_then(|(it, id)| Some((it, id, *function.classes.get(&id)?)))
            else {
                return Err(self.operands.with(format!("`{operand}` needs a name and a class, as `%n:gpr64` has")));
            };
            // No field of a target's own has a `%`, so its generators take this one for no other.
            let name = Name::from(&register.register.to_string()).as_str();
            let (mut field, bits) = match (range_of(&class), class_named(class, target)) {
                (Some(range), _) if !register.is_def() && target.architecture.generic().is_some() => {
                    function.classes.insert(id, "_".into());
                    function.types.entry(id).or_insert("s64".into());
                    (Field::immediate(name, range), 64)
                }
                (_, Some(class)) if register.is_def() => (Field::def(name, class), class.bits),
                (_, Some(class)) => (Field::register(name, class), class.bits),
                _ => {
                    let known = Vec::from_iter(BTreeSet::from_iter(classes(target).map(|class| class.name)));
                    let (name, known) = (target.architecture.name(), known.join(", "));
                    return Err(self
                        .operands
                        .with(format!("passproof knows no class {class} of {name}, only {known}")));
                }
            };
            if is_generic {
                function.types.entry(id).or_insert(format!("s{bits}").into());
            }
            if let Some(position) = register.tied_to {
                let result = fields.get(usize::from(position)).filter(|it| matches!(it.kind, FieldKind::Def(_)));
                field = field
                    .tied(result.ok_or_else(|| self.operands.with(format!("operand {position} is no result")))?.name);
            }
            fields.push(field);
        }
        Ok((fields, function))
    }

    /// Returns the traits that the opcode gets from its meaning.
    fn check_meaning(&self, function: &Function, target: &Target) -> Result<Vec<Trait>, Line> {
        let declared: [&VirtualRegisters; 2] = [&function.classes, &function.types];
        let mut so_far = function.clone();
        so_far.blocks[0].instructions.clear();
        for (instruction, line) in function.instructions().zip(&self.lines) {
            let op =
                Op::decode_typed(instruction, declared, target).map_err(|it| line.with(format!("no model of {it}")))?;
            self.check_alone(&op, target).map_err(|cause| line.with(cause))?;
            so_far.blocks[0].instructions.push(instruction.clone());
            let program = Program::decode(&so_far, target).map_err(|error| line.with(error))?;
            if let Some(broken) = violations_but_liveness(&program).into_iter().find(|it| it.invalidates) {
                return Err(line.with(format!("it breaks the rule {} {}", broken.rule, broken.detail).trim_end()));
            }
            meaning::try_out(&program).map_err(|error| line.with(format!("no model of {error}")))?;
        }
        let rows = || function.instructions().filter_map(|it| target.table.row_of(it, target));
        Ok([Trait::Loads, Trait::Stores, Trait::SideEffects]
            .into_iter()
            .filter(|&it| rows().any(|row| row.is(it)))
            .collect())
    }

    fn check_alone(&self, op: &Op, target: &Target) -> Result<(), String> {
        if op.row.is_none() {
            return Err(format!("{} has no model on {}, with these operands", op.opcode(), target.architecture.name()));
        }
        let leaves = [Trait::Branch, Trait::Call, Trait::Return, Trait::Meta].into_iter().any(|it| op.is(it));
        if leaves || op.is_assembly() || op.instruction.is_phi() {
            return Err(format!("a meaning is straight-line code, so it cannot have {}", op.opcode()));
        }
        let abi = target.architecture.abi(target, &Function::default());
        for (operand, storage) in op.registers().filter(|(_, it)| it.places().iter().any(|it| it.slot.is_physical())) {
            let mut alike = self.pattern.registers().filter(|it| it.is_def() == operand.is_def());
            let is_listed = alike.any(|it| it.register == operand.register);
            if !is_listed && (operand.is_def() || !abi.is_untracked(storage)) {
                let flag = if operand.is_def() { "implicit-def" } else { "implicit" };
                return Err(format!("`operands` lacks `{flag} {}`", operand.register));
            }
        }
        Ok(())
    }
}
