//! Instructions for a scheduling model to answer on: each alone in a function, or before one that reads its result.

use passproof_mir::{Block, Function, Instruction, Operand, VirtualRegisters};
use passproof_semantics::scheduling::{Form, Model, Predicate};
use passproof_semantics::{Op, Range, Storage, Target, Trait, is_legal};

use crate::Choices;

const ATTEMPTS: usize = 32;

/// Some positions among the forms, and the predicate that is to hold of half their instructions.
struct Aim {
    forms: Vec<usize>,
    predicate: Option<&'static Predicate>,
}

pub struct Sampler<'t> {
    target: &'t Target,
    forms: Vec<Form>,
    aims: Vec<Aim>,
}

impl<'t> Sampler<'t> {
    /// `None` for a CPU with no table of costs.
    pub fn new(model: &Model<'t>) -> Option<Self> {
        let (target, forms) = (model.target, Form::all(model));
        let aim = |predicate, fits: &dyn Fn(&Instruction) -> bool| Aim {
            forms: (0..forms.len()).filter(|&position| fits(&forms[position].plainest)).collect(),
            predicate,
        };
        let is_decided = |plain: &Instruction| decode(plain, target).is_some_and(|op| model.looks_at_operands(&op));
        let predicates = model.scheduling.predicates().iter();
        let mut aims: Vec<Aim> = predicates.map(|&it| aim(Some(it), &|plain| it.concerns(&plain.opcode))).collect();
        // A third of the instructions go to each kind of aim.
        for _ in 0..aims.len() {
            aims.extend([aim(None, &is_decided), aim(None, &|_| true)]);
        }
        aims.retain(|aim| !aim.forms.is_empty());
        (!aims.is_empty()).then_some(Self { target, forms, aims })
    }

    pub fn function(&self, name: String, mut choices: Choices) -> Function {
        let first = std::iter::repeat_with(|| self.subject(&mut choices)).flatten().next().unwrap_or_default();
        let second = self.reader(&first, &mut choices);
        let block = Block { instructions: [first].into_iter().chain(second).collect(), ..Block::default() };
        Function { name, blocks: vec![block], ..Function::default() }
    }

    fn subject(&self, choices: &mut Choices) -> Option<Instruction> {
        let aim = &self.aims[choices.below(self.aims.len())];
        let (form, wanted) = (&self.forms[choices.pick(&aim.forms)], choices.chance(50));
        let mut found = None;
        for _ in 0..ATTEMPTS {
            let instruction = instance(form, choices);
            let Some(op) = decode(&instruction, self.target) else { continue };
            let is_on_target = aim.predicate.is_none_or(|predicate| predicate.holds(&op) == wanted);
            found = Some(instruction);
            if is_on_target {
                break;
            }
        }
        found
    }

    /// One that depends on `first` through nothing but what it reads, so that the latency between them shows.
    fn reader(&self, first: &Instruction, choices: &mut Choices) -> Option<Instruction> {
        let writer = decode(first, self.target).filter(|op| op.defs().next().is_some() && !op.is(Trait::Call))?;
        let is_written = |storage: &Storage| writer.defs().any(|(_, written)| written.overlaps(storage));
        (0..ATTEMPTS).map(|_| instance(&self.forms[choices.below(self.forms.len())], choices)).find(|second| {
            decode(second, self.target).is_some_and(|op| {
                let is_ordered = writer.is(Trait::Stores) && (op.is(Trait::Loads) || op.is(Trait::Stores));
                let is_apart = !is_ordered && !op.is(Trait::Call) && !op.defs().any(|(_, it)| is_written(it));
                is_apart && op.uses().any(|(_, read)| is_written(read))
            })
        })
    }
}

/// `None` for an instruction that is illegal or that ends a block.
fn decode<'i>(instruction: &'i Instruction, target: &Target) -> Option<Op<'i>> {
    let op = Op::decode(instruction, &VirtualRegisters::default(), target).ok()?;
    (is_legal(&op, target) && !op.is(Trait::Return) && !op.is(Trait::Branch)).then_some(op)
}

fn instance(form: &Form, choices: &mut Choices) -> Instruction {
    let operand = |options: &Vec<Operand>| match options[0] {
        _ if choices.chance(25) => options[0],
        Operand::Immediate(_) => options[choices.immediate(Range::between(0, options.len() as i64 - 1)) as usize],
        _ => choices.pick(options),
    };
    form.instruction(form.choices.iter().map(operand).collect())
}
