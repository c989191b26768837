//! Selection makes calls of operations, and tail calls of calls.

use passproof_mir::{Function, Instruction, Operand, Register, RegisterFlag, RegisterOperand};
use passproof_semantics::{PlaceSet, Routine, Storage, Target, Trait, routine_called_by};

use crate::opcodes::{is, moves_stack_for_tail_call};

pub(super) fn restate(before: &mut Function, after: &mut Function, target: &Target) -> Result<(), &'static str> {
    if count_bare_calls(after, target) > count_bare_calls(before, target) {
        return Err("a call outside a call sequence");
    }
    if !before.instructions().chain(after.instructions()).any(|it| is(it, Trait::Call, target)) {
        return Ok(());
    }
    let (old, new) = (before.clone(), after.clone());
    for (side, [own, other]) in [(before, [&old, &new]), (after, [&new, &old])] {
        let rewriter = Rewriter { own, other, target };
        for position in 0..side.blocks.len() {
            rewriter.rewrite_block(side, position);
        }
    }
    Ok(())
}

fn is_tail_call(instruction: &Instruction, target: &Target) -> bool {
    is(instruction, Trait::Call, target) && is(instruction, Trait::Return, target)
}

/// Each call that returns, with the size of its call sequence if it is in one.
fn calls<'f>(function: &'f Function, target: &Target) -> impl Iterator<Item = (&'f Instruction, Option<i64>)> {
    let mut open = None;
    // A GPU's stack grows upwards.
    let (setup, destroy) = match target.architecture.gpu() {
        Some(_) => ("ADJCALLSTACKUP", "ADJCALLSTACKDOWN"),
        None => ("ADJCALLSTACKDOWN", "ADJCALLSTACKUP"),
    };
    function.instructions().filter_map(move |instruction| {
        if instruction.opcode.contains(setup) {
            open = instruction.operands.first().and_then(Operand::immediate);
        } else if instruction.opcode.contains(destroy) {
            open = None;
        }
        let has_mask = instruction.operands.iter().any(|it| matches!(it, Operand::RegisterMask(_)));
        (has_mask && is(instruction, Trait::Call, target) && !is_tail_call(instruction, target))
            .then_some((instruction, open))
    })
}

fn count_bare_calls(function: &Function, target: &Target) -> usize {
    calls(function, target).filter(|(_, size)| size.is_none()).count()
}

/// Rewrites a copy of `own` where the `other` side differs.
struct Rewriter<'r> {
    own: &'r Function,
    other: &'r Function,
    target: &'r Target,
}

impl Rewriter<'_> {
    fn rewrite_block(&self, function: &mut Function, position: usize) {
        let original = &self.own.blocks[position].instructions;
        let mut code = Vec::with_capacity(original.len());
        for (index, instruction) in original.iter().enumerate() {
            let replacement = match routine_called_by(instruction, self.target) {
                Some(name) if self.count_calls_to(name, self.own) != self.count_calls_to(name, self.other) => {
                    self.inlined(name, [position, index], function)
                }
                _ if is_tail_call(instruction, self.target) => self.as_call_and_return(instruction),
                _ => None,
            };
            code.extend(replacement.unwrap_or_else(|| vec![instruction.clone()]));
        }
        function.blocks[position].instructions = code;
    }

    fn count_calls_to(&self, name: &str, function: &Function) -> usize {
        let is_external = |it: &&Instruction| it.operands.iter().any(|it| matches!(it, Operand::Symbol(_)));
        function
            .instructions()
            .filter(is_external)
            .filter(|it| routine_called_by(it, self.target) == Some(name))
            .count()
    }

    fn storage(&self, operand: &RegisterOperand) -> Option<Storage> {
        self.target.register(operand.register.as_physical()?)
    }

    fn registers<'o>(&self, operands: impl Iterator<Item = &'o RegisterOperand>) -> PlaceSet {
        operands.filter_map(|it| self.storage(it)).collect::<Vec<_>>().iter().collect()
    }

    /// What the routine stands for, in place of the call at this position. Its registers are added to `function`.
    fn inlined(&self, name: &str, [block, index]: [usize; 2], function: &mut Function) -> Option<Vec<Instruction>> {
        let call = &self.own.blocks[block].instructions[index];
        let ending = if is_tail_call(call, self.target) { Some(self.return_for(call)?) } else { None };
        let lines = Routine::named(name, self.target)?.lines(call, self.target, &format!("routine{block}_{index}_"))?;
        let [mut code, mut results] = lines.map(|lines| {
            let parse = |line: &String| Instruction::parse_with_types(line, &mut function.classes, &mut function.types);
            lines.iter().map(parse).collect::<Result<Vec<_>, _>>().expect("a routine's code is valid MIR")
        });
        let (passed, returned) = (self.registers(call.uses()), self.registers(call.defs()));
        if code.iter().flat_map(Instruction::uses).filter_map(|it| self.storage(it)).any(|it| !passed.overlaps(&it)) {
            return None;
        }
        if ending.is_none() {
            results.retain(|it| it.defs().filter_map(|it| self.storage(it)).all(|it| returned.overlaps(&it)));
        }
        let lost = self.lost_across([block, index], ending.as_ref())?;
        code.extend(lost.into_iter().map(|register| Instruction::new("IMPLICIT_DEF", [register.defined().into()])));
        Some(code.into_iter().chain(results).chain(ending).collect())
    }

    /// The registers that the call at this position does not keep, and that may be read before they are written again.
    fn lost_across(&self, [block, index]: [usize; 2], ending: Option<&Instruction>) -> Option<Vec<Register>> {
        let (code, architecture) = (&self.own.blocks[block].instructions, self.target.architecture);
        let abi = architecture.abi(self.target, self.own);
        let mut kept: PlaceSet = match mask_of(&code[index]) {
            Some(mask) => architecture.preserved(mask)?.iter().collect(),
            None => abi.callee_saved.iter().collect(),
        };
        let mut lost = Vec::new();
        let mut note_read = |register: Register, kept: &PlaceSet| {
            let storage = register.as_physical().and_then(|name| self.target.register(name));
            if storage.is_some_and(|it| !abi.is_always_live(&it) && !kept.covers(&it)) && !lost.contains(&register) {
                lost.push(register);
            }
        };
        for later in code[index + 1..].iter().chain(ending) {
            later.uses().for_each(|used| note_read(used.register, &kept));
            kept.add_all(&self.registers(later.defs()));
        }
        let live_ins = self.own.blocks[1..].iter().filter(|it| !it.is_landing_pad).flat_map(|it| &it.live_ins);
        live_ins.for_each(|&(name, _)| note_read(Register::Physical(name), &kept));
        Some(lost)
    }

    /// The return that ends the function in place of this tail call. The callee then runs with the frame still there,
    /// so the two are alike only if there is nothing in it.
    fn return_for(&self, tail_call: &Instruction) -> Option<Instruction> {
        let moves_stack = moves_stack_for_tail_call(tail_call, self.target);
        if moves_stack || self.own.frame.objects.iter().any(|object| !object.fixed) {
            return None;
        }
        let is_plain = |it: &&Instruction| is(it, Trait::Return, self.target) && !is(it, Trait::Call, self.target);
        self.other.instructions().find(is_plain).cloned()
    }

    /// The other side's call of the same function, with this one's arguments, and then a return of what it gives.
    fn as_call_and_return(&self, tail_call: &Instruction) -> Option<Vec<Instruction>> {
        let is_tail = |it: &&Instruction| is_tail_call(it, self.target);
        if self.other.instructions().filter(is_tail).count() >= self.own.instructions().filter(is_tail).count() {
            return None;
        }
        let position_of_callee = |it: &Instruction| self.target.table.row_of(it, self.target)?.position("callee");
        let callee = tail_call.operands[position_of_callee(tail_call)?];
        let has_callee = |it: &Instruction| {
            position_of_callee(it).is_some_and(|at| {
                it.operands[at] == callee || (it.operands[at].register().is_some() && callee.register().is_some())
            })
        };
        let alike: Vec<_> = calls(self.other, self.target).filter(|(call, _)| has_callee(call)).collect();
        if self.other.instructions().filter(is_tail).any(has_callee) || alike.iter().any(|&(_, size)| size != Some(0)) {
            return None;
        }
        let (mut call, ending) = (alike.last()?.0.clone(), self.return_for(tail_call)?);
        let preserved: PlaceSet = self.target.architecture.preserved(mask_of(&call)?)?.iter().collect();
        if !self.target.architecture.abi(self.target, self.own).callee_saved.iter().all(|it| preserved.covers(it)) {
            return None;
        }
        let position = position_of_callee(&call)?;
        call.operands[position] = callee;
        let is_argument = |it: &Operand| it.register().is_some_and(|it| it.is(RegisterFlag::Implicit) && !it.is_def());
        call.operands.retain(|it| !is_argument(it));
        call.operands.extend(tail_call.operands.iter().copied().filter(is_argument));
        let results = ending.uses().filter(|it| it.is(RegisterFlag::Implicit));
        call.operands.extend(results.map(|it| Operand::from(it.register.defined().implicit())));
        Some(vec![call, ending])
    }
}

fn mask_of(call: &Instruction) -> Option<&'static str> {
    call.operands.iter().find_map(|operand| match operand {
        Operand::RegisterMask(mask) => Some(mask.as_str()),
        _ => None,
    })
}
