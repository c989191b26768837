//! Puts the bodies of outlined functions back in place of the calls to them.
//!
//! What the call itself overwrites becomes undefined ahead of the body: the link register, and what a linker's veneer
//! may use. The result is compared with *before* like the output of any other pass.

mod body;
mod operands;

use passproof_mir::{Block, Flag, Function, Instruction, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::{Linkage, Op, OutliningConvention, Program, Target, Trait, lapses};

use crate::{BrokenRule, DifferenceKind, Outcome, Verdict, opcodes};
use body::Body;

/// Why a call cannot be replaced.
pub(crate) enum Obstacle {
    Unsupported(&'static str),
    Broken { rule: &'static str, detail: String },
}

impl From<Obstacle> for Outcome {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Unsupported(what) => Outcome::blocked_by(what),
            Obstacle::Broken { rule, detail } => {
                let broken_rules = vec![BrokenRule { rule: rule.into(), detail, instruction: None }];
                Outcome { broken_rules, ..Outcome::new(Verdict::Illegal) }
            }
        }
    }
}

/// The two sides, with no call to an outlined function left in *after*.
pub(crate) fn inlined(before: &Function, after: &Function, target: &Target) -> Result<[Function; 2], Obstacle> {
    let Some(convention) = target.architecture.outlining(target) else {
        return Err(Obstacle::Unsupported("a call to a function that the pass has made"));
    };
    if !after.classes.is_empty() || before.blocks.len() != after.blocks.len() {
        return Err(Obstacle::Unsupported("outlining beside other changes"));
    }
    let inliner = Inliner { before, after, target, convention };
    let mut sides = [before.clone(), Function { outlined: Vec::new(), ..after.clone() }];
    for (old, new) in before.blocks.iter().zip(&mut sides[1].blocks) {
        new.instructions = inliner.block(old, new)?;
    }
    if is_laid_out(before) {
        sides.iter_mut().for_each(|side| side.frame.callee_saves_valid = true);
    }
    Ok(sides)
}

/// The outliner runs after frame layout, which a leaf function of an older LLVM shows only by having been allocated.
fn is_laid_out(function: &Function) -> bool {
    function.frame.callee_saves_valid
        || function.frame.objects.iter().any(|object| object.saved_register.is_some())
        || function.key("tracksDebugUserValues") == Some("true")
}

/// Until a function's saves are declared, LLVM does not take its return to read the link register.
pub(crate) fn doubt(before: &Function, outcome: &Outcome) -> Option<&'static str> {
    let is_in_return = outcome.counterexample.as_ref()?.kind == DifferenceKind::Control;
    (is_in_return && !is_laid_out(before)).then_some("outlining from a function whose frame is not laid out")
}

/// Inlining drops the flags of a call, which later passes go by.
pub(crate) fn has_new_stale_flags(before: &Function, after: &Function, target: &Target) -> bool {
    let stale = |function: &Function| {
        let program = Program::decode(function, target).ok()?;
        Some(lapses(&program).iter().filter(|lapse| lapse.is_whole && lapse.claim.is_flag()).count())
    };
    stale(after).is_none_or(|count| Some(count) > stale(before))
}

/// Whether it makes the next instructions conditional, on ARM.
fn opens_block(instruction: &Instruction) -> bool {
    instruction.opcode == "t2IT" || ["MVE_VPST", "MVE_VPT"].iter().any(|stem| instruction.opcode.starts_with(stem))
}

/// Whether an IT or VPT block takes in the instruction that follows `code`. The lowest set bit of its mask ends it.
fn ends_in_open_block(code: &[Instruction]) -> bool {
    let real = code.iter().rev().filter(|it| !it.is_debug() && it.opcode != "CFI_INSTRUCTION");
    real.take(4).enumerate().any(|(since, instruction)| {
        let mask = instruction.operands.get(usize::from(instruction.opcode == "t2IT")).and_then(Operand::immediate);
        opens_block(instruction) && mask.is_none_or(|mask| since + (mask.trailing_zeros() as usize) < 4)
    })
}

/// The linker wants RISC-V's `%pcrel_lo` in the section of its label.
fn counts_from_label_outside(operand: &Operand, body: &Function) -> bool {
    let Operand::Symbol(SymbolOperand { kind: SymbolKind::Label(label), target_flags: Some(flags), .. }) = operand
    else {
        return false;
    };
    let has_label = |it: &Instruction| it.trailer.is_some_and(|trailer| trailer.contains(label.as_str()));
    *flags == "riscv-pcrel-lo" && !body.instructions().any(has_label)
}

fn undefine(register: &str) -> Instruction {
    Instruction::new("IMPLICIT_DEF", [Register::physical(register).defined().into()])
}

struct Inliner<'a> {
    before: &'a Function,
    after: &'a Function,
    target: &'a Target,
    convention: &'a OutliningConvention,
}

impl<'a> Inliner<'a> {
    fn decode<'i>(&self, instruction: &'i Instruction) -> Option<Op<'i>> {
        Op::decode(instruction, &self.after.classes, self.target).ok()
    }

    fn linkage(&self, instruction: &Instruction) -> Option<Linkage> {
        // Inlining drops it, so no rule would see that the subtarget lacks it.
        let op = self.decode(instruction).filter(|op| op.row.is_none_or(|row| row.exists_on(self.target)))?;
        (self.convention.linkage)(&op)
    }

    fn is(&self, instruction: &Instruction, property: Trait) -> bool {
        opcodes::is(instruction, property, self.target)
    }

    fn is_call(&self, instruction: &Instruction) -> bool {
        self.is(instruction, Trait::Call)
            || instruction.operands.iter().any(|it| matches!(it, Operand::RegisterMask(_)))
    }

    fn outlined_callee(&self, instruction: &Instruction) -> Option<&'a Function> {
        self.after.outlined.iter().find(|function| instruction.names_global(&function.name))
    }

    fn pushes(&self, block: &Block) -> usize {
        block.instructions.iter().filter(|it| matches!(self.linkage(it), Some(Linkage::Push(_)))).count()
    }

    fn block(&self, old: &Block, new: &Block) -> Result<Vec<Instruction>, Obstacle> {
        let mut code = Vec::new();
        let mut rest = &new.instructions[..];
        while let Some((instruction, following)) = rest.split_first() {
            rest = following;
            let Some(callee) = self.outlined_callee(instruction) else {
                code.push(instruction.clone());
                continue;
            };
            let is_plain = |position: usize| matches!(instruction.operands.get(position), Some(Operand::Symbol(it)) if it.offset == 0 && it.target_flags.is_none_or(|flags| flags == "riscv-call"));
            let is_tail_call = match self.linkage(instruction) {
                _ if instruction.flags.has(Flag::InsideBundle) || ends_in_open_block(&code) => None,
                Some(Linkage::Call(position)) if is_plain(position) => Some(false),
                Some(Linkage::TailCall(position)) if is_plain(position) => Some(true),
                _ => None,
            };
            let is_tail_call = is_tail_call.ok_or(Obstacle::Unsupported("an unusual call to an outlined function"))?;
            let instructions = self.instructions_of(callee)?;
            self.check_operands(instruction, instructions)?;
            if is_tail_call {
                code.extend(self.veneer());
                code.extend(self.convention.tail_call_clobbers.iter().map(|register| undefine(register)));
                code.extend(self.tail_called(instructions)?);
                continue;
            }
            let body = self.called(instructions)?;
            let mut keeps_link_register = false;
            if let Some((push, pop)) = self.save_around(&code, rest) {
                if self.pushes(old) == 0 && body.thunk.is_none() && self.may_omit_save(&body.code) {
                    code.remove(push);
                    rest = &rest[pop + 1..];
                    keeps_link_register = !body.code.iter().any(|it| self.touches_link_register(it));
                } else if self.pushes(new) > self.pushes(old) && self.makes_calls(&body) {
                    return Err(Obstacle::Unsupported(body::MOVED_STACK));
                }
            }
            if !keeps_link_register {
                code.extend(self.convention.link_register.map(undefine));
            }
            code.extend(self.veneer());
            self.append(body, old, &mut code)?;
        }
        Ok(code)
    }

    fn veneer(&self) -> impl Iterator<Item = Instruction> {
        self.convention.veneer_clobbers.iter().map(|register| undefine(register))
    }

    fn makes_calls(&self, body: &Body) -> bool {
        body.thunk.is_some() || body.code.iter().any(|instruction| self.is_call(instruction))
    }

    /// The positions of a push of the link register that ends `ahead`, and of its pop that begins `behind`.
    fn save_around(&self, ahead: &[Instruction], behind: &[Instruction]) -> Option<(usize, usize)> {
        let is_code = |instruction: &Instruction| instruction.opcode != "CFI_INSTRUCTION";
        let (push, pop) = (ahead.iter().rposition(is_code)?, behind.iter().position(is_code)?);
        let Some(Linkage::Push(bytes)) = self.linkage(&ahead[push]) else { return None };
        (self.linkage(&behind[pop]) == Some(Linkage::Pop(bytes))).then_some((push, pop))
    }

    fn append(&self, body: Body, old: &Block, code: &mut Vec<Instruction>) -> Result<(), Obstacle> {
        code.extend(body.code);
        if body.has_frame {
            code.extend(self.convention.link_register.map(undefine));
        }
        if let Some(callee) = body.thunk {
            let earlier = code.iter().filter(|instruction| self.is_call(instruction)).count();
            let call = self.call_like(old, earlier, callee);
            code.push(call.ok_or(Obstacle::Unsupported("an outlined tail call that stands for no plain call"))?);
        }
        Ok(())
    }

    /// A thunk's tail call has no arguments or mask, so it gets those of the call at its place in *before*.
    fn call_like(&self, old: &Block, earlier_calls: usize, callee: Operand) -> Option<Instruction> {
        let mut call = old.instructions.iter().filter(|it| self.is_call(it)).nth(earlier_calls)?.clone();
        let Linkage::Call(position) = self.linkage(&call)? else { return None };
        let original = call.operands.get_mut(position)?;
        match (&mut *original, callee) {
            (Operand::Register(old), Operand::Register(new)) => old.register = new.register,
            (Operand::Symbol(_), Operand::Symbol(_)) => *original = callee,
            _ => return None,
        }
        Some(call)
    }

    fn instructions_of(&self, callee: &'a Function) -> Result<&'a [Instruction], Obstacle> {
        // These mean something else in the caller.
        let is_local = |operand: &Operand| match operand {
            Operand::Block(_) => true,
            Operand::Register(named) => named.register.as_virtual().is_some(),
            Operand::Symbol(symbol) => {
                !matches!(symbol.kind, SymbolKind::Global(_) | SymbolKind::External(_) | SymbolKind::Label(_))
            }
            _ => false,
        };
        if callee.instructions().any(|instruction| self.outlined_callee(instruction).is_some()) {
            return Err(Obstacle::Unsupported("an outlined function that calls another"));
        }
        // An unwinder or a `longjmp` would come back to the body, with no way on to its caller.
        let returns_twice = self.before.key("exposesReturnsTwice") == Some("true");
        if callee.instructions().any(|it| it.opcode == "EH_LABEL" || (returns_twice && self.is_call(it))) {
            return Err(Obstacle::Unsupported("an outlined call that may come back in another way"));
        }
        if callee.instructions().any(|it| it.opcode == "ENDBR64" || it.opcode.contains("SSP")) {
            return Err(Obstacle::Unsupported("a landing pad or the shadow stack in an outlined function"));
        }
        if callee.instructions().flat_map(|it| &it.operands).any(|it| counts_from_label_outside(it, callee)) {
            return Err(Obstacle::Unsupported("an outlined lower part, away from its label"));
        }
        if callee.instructions().any(opens_block) {
            return Err(Obstacle::Unsupported("an IT or VPT block in an outlined function"));
        }
        match &callee.blocks[..] {
            [block] if !callee.instructions().flat_map(|it| &it.operands).any(is_local) => Ok(&block.instructions),
            _ => Err(Obstacle::Unsupported("an outlined function with blocks, tables or stack objects of its own")),
        }
    }
}
