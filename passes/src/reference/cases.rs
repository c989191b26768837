//! Runs a reference pass on a sketch, along every way that its unknown immediates can make it go.

use std::cell::RefCell;

use passproof_mir::{Function, Operand};
use passproof_semantics::{FieldKind, Op, Target, number_of, unknown};
use passproof_smt::{Answer, Answers, Evaluator, Substitution, Term, Valuation};

use super::{Context, Fault, Suite};

/// What one run of a pass has decided and computed from unknowns.
#[derive(Default)]
pub(super) struct Trail {
    /// Values of the unknowns, which pick the way.
    witness: Valuation,
    decisions: Vec<Term>,
    /// What the new unknowns stand for. A later rewrite may read them.
    results: Substitution,
    named: usize,
}

impl Trail {
    pub fn decide(&mut self, condition: Term) -> bool {
        let condition = self.results.apply(condition);
        let holds = Evaluator::new(&self.witness).holds(condition);
        let decision = if holds { condition } else { !condition };
        if !self.decisions.contains(&decision) {
            self.decisions.push(decision);
        }
        holds
    }

    pub fn name(&mut self, value: Term) -> Operand {
        let operand = unknown(&format!("result {}", self.named));
        let value = self.results.apply(value);
        number_of(&operand).into_iter().for_each(|name| self.results.insert(name, value));
        self.named += 1;
        operand
    }
}

/// What the pass makes of a sketch wherever the guard holds. It belongs to the scope that it was made in.
pub struct Case {
    /// The sketch's immediates can be encoded, and the pass decides as it did here.
    pub guard: Term,
    /// A state in which the guard holds.
    pub witness: Valuation,
    pub after: Function,
    /// The immediates of `after` can be encoded.
    pub is_encodable: Term,
    /// What its new unknowns stand for.
    pub results: Substitution,
}

impl Case {
    /// The sketch or `after`, with the immediates that it has in `state`.
    pub fn instance(&self, function: &Function, state: &Valuation) -> Function {
        let (mut function, mut results, mut state) = (function.clone(), self.results.clone(), Evaluator::new(state));
        for operand in function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
            if let Some(number) = number_of(operand) {
                *operand = (state.eval(results.apply(number)).bits as i64).into();
            }
        }
        function
    }
}

impl Suite {
    /// The guards exclude one another and cover all immediates. `None` if the solver could not tell that they do.
    pub fn cases(
        &self,
        sketch: &Function,
        target: &Target,
        fault: Option<Fault>,
        answers: &mut Answers,
    ) -> Option<Vec<Case>> {
        let (mut cases, mut prefixes) = (Vec::new(), vec![vec![self.is_encodable(sketch, target)]]);
        while let Some(prefix) = prefixes.pop() {
            let witness = match answers.solve(&prefix) {
                Answer::Satisfiable(witness) => witness,
                Answer::Unsatisfiable => continue,
                Answer::Unknown => return None,
            };
            let trail = RefCell::new(Trail { witness, decisions: vec![prefix[0]], ..Trail::default() });
            let (context, mut after) = (Context { target, fault, trail }, sketch.clone());
            (self.reference.rewrite)(&mut after, &context);
            let Trail { witness, decisions, results, .. } = context.trail.into_inner();
            let parting = |position: usize| [&decisions[..position], &[!decisions[position]]].concat();
            prefixes.extend((prefix.len()..decisions.len()).map(parting));
            let is_encodable = self.is_encodable(&after, target);
            cases.push(Case { guard: Term::all(decisions), witness, after, is_encodable, results });
        }
        Some(cases)
    }

    fn is_encodable(&self, function: &Function, target: &Target) -> Term {
        let mut conditions = Vec::new();
        for op in function.instructions().filter_map(|each| Op::decode(each, &function.classes, target).ok()) {
            for (position, field) in op.row.iter().flat_map(|row| &row.fields).enumerate() {
                let Some(value) = op.number(position).filter(|value| value.as_constant().is_none()) else { continue };
                if let FieldKind::Immediate(range) = field.kind {
                    conditions.push(range.admits(value));
                }
                conditions.extend((self.encodes)(&op, field.name, value, target));
            }
        }
        Term::all(conditions)
    }
}
