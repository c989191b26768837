//! Holds what a predicate says of an instruction against what the instruction does.
//!
//! The immediates and register names that a predicate reads are enumerated, and each instruction that it picks is
//! run on symbolic registers. Z3 then decides the claim for all their values.

use std::fmt;

use passproof_mir::{Block, Function, Instruction, Operand, Register, SymbolKind, SymbolOperand, VirtualRegisters};
use passproof_smt::{Answer, DEFAULT_LIMIT, Evaluator, Mode, Term, Valuation, inputs_of, scope, smtlib, solve};

use super::forms::is_abridged;
use super::{Form, Model, Predicate, opcodes};
use crate::{
    Definitions, Field, FieldKind, Key, Machine, Op, Program, Registers, Step, Storage, Target, Trace, is_legal,
    targets,
};

/// What must hold. `None` where the instruction has no meaning to tell by.
type Goal = fn(&Trial) -> Option<Term>;

pub struct Claim {
    /// Says what is claimed.
    pub name: &'static str,
    pub predicate: &'static Predicate,
    /// The claim is about the instructions for which the predicate gives this answer.
    answer: bool,
    /// Narrows the opcodes that the predicate concerns.
    opcodes: &'static str,
    /// The fields that take every value. The others keep their plainest, and name distinct registers.
    varied: &'static [&'static str],
    goal: Goal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// The first that breaks the claim, in the order of the table and of the immediates.
    pub instruction: String,
    pub inputs: Vec<(String, u128)>,
    /// The address that it accesses, or else its result.
    pub output: Option<(&'static str, u128)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimVerdict {
    Proved,
    Refuted(Counterexample),
    /// The predicate never gives the answer that the claim is about.
    Vacuous,
    /// The solver reached its limit, or an instruction has no meaning.
    Undecided,
}

pub struct ClaimResult {
    pub verdict: ClaimVerdict,
    /// How many instructions the claim was about.
    pub instructions: usize,
    /// The obligation in SMT-LIB, unsimplified. It is unsatisfiable where the claim holds. That of a refuted claim is
    /// only about the counterexample's instruction, as cvc5 may not find it among hundreds.
    pub smtlib: String,
}

/// One instruction, run from an arbitrary state.
pub struct Trial<'a> {
    pub op: &'a Op<'a>,
    target: &'a Target,
    end: Registers,
    steps: Vec<Step>,
}

fn value(registers: &Registers, storage: &Storage) -> Term {
    Term::from_parts(&storage.places().iter().map(|&place| registers.get(place)).collect::<Vec<_>>())
}

impl<'a> Trial<'a> {
    fn run(op: &'a Op<'a>, target: &'a Target, start: Registers) -> Option<Self> {
        let block = Block { instructions: vec![op.instruction.clone()], ..Block::default() };
        let function = Function { blocks: vec![block], ..Function::default() };
        let (program, mut trace) = (Program::decode(&function, target).ok()?, Trace::default());
        let exit = Machine::run_block(&program, 0, start, &mut Definitions::default(), &mut trace).ok()?.pop()?;
        op.row.map(|_| Self { op, target, end: exit.registers, steps: trace.steps })
    }

    /// What a register operand holds at the start.
    pub fn input(&self, key: impl Key) -> Option<Term> {
        Some(value(&Registers::default(), self.op.storage(key)?))
    }

    /// What a named register holds at the start.
    pub fn register(&self, name: &str) -> Option<Term> {
        Some(value(&Registers::default(), &self.target.register(name)?))
    }

    /// What the first register that it writes holds at the end.
    pub fn result(&self) -> Option<Term> {
        Some(value(&self.end, self.op.defs().next()?.1))
    }

    /// As [`Self::result`], for the whole of a register that the operand names a part of.
    pub fn whole_result(&self) -> Option<Term> {
        Some(self.end.get(self.op.defs().next()?.1.places().first()?.slot.whole()))
    }

    pub fn address(&self) -> Option<Term> {
        self.steps.iter().find_map(|step| match step {
            Step::Load(access, _) | Step::Store(access, _) => Some(access.address),
            _ => None,
        })
    }

    pub fn callee(&self) -> Option<Term> {
        self.steps.iter().find_map(|step| match step {
            Step::Effect(effect, _) => effect.values.first().copied(),
            _ => None,
        })
    }

    /// Whether the result is the same from any other state.
    pub fn is_constant(&self) -> Option<Term> {
        let elsewhere = Self::run(self.op, self.target, Registers { epoch: 1, ..Registers::default() })?;
        Some(self.result()?.equals(elsewhere.result()?))
    }

    /// The result of another opcode, given the operands of the same names, when the register of `field` holds
    /// `content`. A content that fills the register's slot is read under the slot's own name.
    pub fn result_of(&self, opcode: &str, field: &str, content: Term) -> Option<Term> {
        let (row, slot) = (self.target.row(opcode)?, self.op.storage(field)?.places().first()?.slot);
        let operand = |name: &str| match name == field && content.width() == slot.bits() {
            true => Some(Register::Physical(slot.name()).used().into()),
            false => self.op.operand(name).copied(),
        };
        let instruction = row.instruction(row.fields.iter().map(|it| operand(it.name)).collect::<Option<Vec<_>>>()?);
        let op = Op::decode(&instruction, &VirtualRegisters::default(), self.target).ok()?;
        let mut start = Registers::default();
        start.set(slot.place(0, content.width()), content);
        Trial::run(&op, self.target, start)?.result()
    }
}

/// An instruction that a claim is about, and the condition under which it breaks it.
struct Obligation {
    instruction: Instruction,
    denial: Term,
    output: Option<(&'static str, Term)>,
}

/// Every target's claims, each with the subtarget that it is checked on.
pub fn claims() -> Vec<(&'static Claim, Target)> {
    let schedulings = targets::ALL.iter().filter_map(|architecture| architecture.scheduling());
    let each = schedulings.flat_map(|scheduling| {
        let [triple, cpu, attrs] = scheduling.subtargets()[0];
        scheduling.claims().iter().filter_map(move |claim| Some((claim, Target::new(triple, cpu, attrs).ok()?)))
    });
    each.collect()
}

impl Claim {
    /// A claim about the instructions of which `predicate` holds.
    pub const fn new(name: &'static str, predicate: &'static Predicate, goal: Goal) -> Self {
        Self { name, predicate, answer: true, opcodes: "*", varied: &[], goal }
    }

    /// A claim about the instructions of which it does not.
    pub const fn denied(name: &'static str, predicate: &'static Predicate, goal: Goal) -> Self {
        Self { answer: false, ..Self::new(name, predicate, goal) }
    }

    pub const fn among(self, opcodes: &'static str) -> Self {
        Self { opcodes, ..self }
    }

    pub const fn varying(self, varied: &'static [&'static str]) -> Self {
        Self { varied, ..self }
    }

    pub fn check(&self, target: &Target) -> ClaimResult {
        scope(Mode::Raw, || {
            let Some(obligations) = self.obligations(target) else {
                return ClaimResult { verdict: ClaimVerdict::Undecided, instructions: 0, smtlib: String::new() };
            };
            let verdict = decide(&obligations);
            let (denial, status): (Term, &str) = match &verdict {
                ClaimVerdict::Proved | ClaimVerdict::Vacuous => (any_fails(&obligations), "unsat"),
                ClaimVerdict::Refuted(example) => {
                    let refuting = obligations.iter().filter(|it| it.instruction.to_string() == example.instruction);
                    (Term::any(refuting.map(|it| it.denial)), "sat")
                }
                ClaimVerdict::Undecided => (any_fails(&obligations), "unknown"),
            };
            ClaimResult { verdict, instructions: obligations.len(), smtlib: smtlib(&[denial], status) }
        })
    }

    fn obligations(&self, target: &Target) -> Option<Vec<Obligation>> {
        let forms = Form::all(&Model::of(target)?);
        let is_concerned = |opcode: &str| self.predicate.concerns(opcode) && opcodes::matches(self.opcodes, opcode);
        let mut obligations = Vec::new();
        for form in forms.iter().filter(|form| is_concerned(&form.plainest.opcode)) {
            for instruction in self.instructions(form) {
                let op = Op::decode(&instruction, &VirtualRegisters::default(), target).ok()?;
                if self.predicate.answer(&op) == Some(self.answer) && shows_its_work(&op) && is_legal(&op, target) {
                    let trial = Trial::run(&op, target, Registers::default())?;
                    let output = trial.address().map(|it| ("address", it)).or(trial.result().map(|it| ("result", it)));
                    let denial = !(self.goal)(&trial)?;
                    obligations.push(Obligation { instruction, denial, output });
                }
            }
        }
        Some(obligations)
    }

    fn instructions(&self, form: &Form) -> impl Iterator<Item = Instruction> {
        let fields = form.row.map_or(&[][..], |row| &row.fields);
        let mut lists: Vec<Vec<Operand>> = vec![Vec::new()];
        for (position, (field, choices)) in fields.iter().zip(&form.choices).enumerate() {
            let choices = self.values(position, field, choices);
            let extended = lists.iter().flat_map(|list| choices.iter().map(move |&next| [&list[..], &[next]].concat()));
            lists = extended.collect();
        }
        lists.into_iter().map(|operands| form.instruction(operands))
    }

    fn values(&self, position: usize, field: &Field, choices: &[Operand]) -> Vec<Operand> {
        // A symbol's value is free, so it stands for every number that the predicate cannot tell from it.
        let kind = SymbolKind::Global("any".into());
        let any_number = Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: None });
        let is_optional = choices[0].register().is_some_and(|operand| operand.register == Register::None);
        match (self.varied.contains(&field.name), field.kind) {
            (true, FieldKind::Immediate(range)) if field.name == "imm" && is_abridged(range) => {
                vec![0.into(), any_number]
            }
            (true, _) => choices.to_vec(),
            (false, FieldKind::Def(_) | FieldKind::Use(_)) if !is_optional => vec![choices[position % choices.len()]],
            (false, _) => vec![choices[0]],
        }
    }
}

/// False for an opcode with no meaning, and for a result that goes to a zero register.
fn shows_its_work(op: &Op) -> bool {
    op.row.is_some() && !op.defs().any(|(_, written)| written.places()[0].slot.is_zero())
}

/// As a balanced tree, since a claim can be about thousands of instructions.
fn any_fails(obligations: &[Obligation]) -> Term {
    match obligations {
        [] => Term::bit(false),
        [only] => only.denial,
        _ => {
            let (first, second) = obligations.split_at(obligations.len() / 2);
            any_fails(first) | any_fails(second)
        }
    }
}

/// Bisects, so that the counterexample does not depend on which one the solver happens to find.
fn decide(obligations: &[Obligation]) -> ClaimVerdict {
    match (solve(&[any_fails(obligations)], DEFAULT_LIMIT), obligations) {
        (_, []) => ClaimVerdict::Vacuous,
        (Answer::Unsatisfiable, _) => ClaimVerdict::Proved,
        (Answer::Satisfiable(state), [only]) => refutation(only, state),
        (Answer::Unknown, [_]) => ClaimVerdict::Undecided,
        _ => {
            let (first, second) = obligations.split_at(obligations.len() / 2);
            match decide(first) {
                ClaimVerdict::Proved => decide(second),
                other => other,
            }
        }
    }
}

/// Makes each input the first of a few plain numbers that keeps the claim broken, and replays the result.
fn refutation(obligation: &Obligation, mut state: Valuation) -> ClaimVerdict {
    let inputs = inputs_of(&[obligation.denial]);
    let mut facts = vec![obligation.denial];
    for &(symbol, bits) in &inputs {
        for plain in [0, 1, 3, 256, 1 << 31].map(|plain| Term::variable(symbol, bits).equals(Term::signed(plain, bits)))
        {
            if let Answer::Satisfiable(smaller) = solve(&[&facts[..], &[plain]].concat(), DEFAULT_LIMIT) {
                state = smaller;
                facts.push(plain);
                break;
            }
        }
    }
    let mut evaluator = Evaluator::new(&state);
    if !evaluator.holds(obligation.denial) {
        return ClaimVerdict::Undecided;
    }
    ClaimVerdict::Refuted(Counterexample {
        instruction: obligation.instruction.to_string(),
        inputs: inputs.iter().map(|&(symbol, bits)| (symbol.name().to_owned(), state.variable(symbol, bits))).collect(),
        output: obligation.output.map(|(name, term)| (name, evaluator.eval(term).bits)),
    })
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.instruction)?;
        for (position, (name, value)) in self.inputs.iter().enumerate() {
            write!(f, "{} {name} = {value:#x}", if position == 0 { " with" } else { "," })?;
        }
        self.output.map_or(Ok(()), |(name, value)| write!(f, ", whose {name} is {value:#x}"))
    }
}
