//! The code of an outlined function, as it runs in its caller.

use passproof_mir::{Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::{Linkage, Trait};

use super::{Inliner, Obstacle};

pub(super) const MOVED_STACK: &str = "an outlined call that is made with the stack pointer moved";

/// An outlined function that comes back to its caller.
pub(super) struct Body {
    /// Without the return, and without the save of the link register if it has a frame.
    pub code: Vec<Instruction>,
    pub has_frame: bool,
    /// The callee of the tail call that it ends in.
    pub thunk: Option<Operand>,
}

impl Inliner<'_> {
    /// A function that is entered by a tail call returns for its caller.
    pub(super) fn tail_called(&self, instructions: &[Instruction]) -> Result<Vec<Instruction>, Obstacle> {
        let code = self.in_caller(instructions);
        if !code.last().is_some_and(|last| self.is(last, Trait::Return) && self.is_unconditional(last)) {
            return Err(Obstacle::Unsupported("an outlined function that does not end in a return"));
        }
        if code.iter().any(|instruction| matches!(self.linkage(instruction), Some(Linkage::Push(_)))) {
            return Err(Obstacle::Unsupported(MOVED_STACK));
        }
        Ok(code)
    }

    /// Also shows that the function returns to the address that the call has left in the link register.
    pub(super) fn called(&self, instructions: &[Instruction]) -> Result<Body, Obstacle> {
        let mut code = self.in_caller(instructions);
        let thunk = match code.pop().and_then(|last| Some((self.linkage(&last)?, last))) {
            Some((Linkage::Return, _)) => None,
            Some((Linkage::TailCall(position), last)) if self.convention.has_thunks => Some(last.operands[position]),
            _ => return Err(Obstacle::Unsupported("an outlined function that does not end in a plain return")),
        };
        if code.iter().any(|instruction| self.is(instruction, Trait::Return) || self.is(instruction, Trait::Branch)) {
            return Err(Obstacle::Unsupported("an outlined function that may leave early"));
        }
        if self.convention.link_register.is_none()
            && (code.iter().any(|it| self.is_call(it)) || !self.may_omit_save(&code))
        {
            return Err(Obstacle::Unsupported(MOVED_STACK));
        }
        let ends = [code.first(), code.last()].map(|end| self.linkage(end?));
        let has_frame = matches!(ends, [Some(Linkage::Push(down)), Some(Linkage::Pop(up))] if down == up);
        if has_frame {
            code.pop();
            code.remove(0);
            if !self.may_omit_save(&code) {
                return Err(Obstacle::Unsupported(MOVED_STACK));
            }
        } else if let Some(writer) = code.iter().rfind(|instruction| self.writes_link_register(instruction)) {
            if !self.is_call(writer) {
                return Err(Obstacle::Unsupported("an outlined function that changes its return address"));
            }
            let detail = format!("`{writer}` overwrites the return address of an outlined function");
            return Err(Obstacle::Broken { rule: "outlined-return", detail });
        }
        Ok(Body { code, has_frame, thunk })
    }

    /// Whether `code` does the same with and without a push ahead of it and a pop behind it. The push must overwrite no
    /// red zone, and neither the code nor a callee may look for anything at the stack pointer.
    pub(super) fn may_omit_save(&self, code: &[Instruction]) -> bool {
        let names_stack_pointer = |instruction: &Instruction| {
            let explicit = instruction.registers().filter(|it| !it.is(RegisterFlag::Implicit));
            self.convention.link_register.is_some() || explicit.into_iter().any(|it| self.is_stack_pointer(it.register))
        };
        let has_red_zone = self.target.architecture.red_zone(self.target, self.before) > 0
            && self
                .before
                .key("hasRedZone")
                .map_or_else(|| self.before.instructions().any(names_stack_pointer), |it| it != "false");
        let has_stack_arguments = self.before.key("maxCallFrameSize") != Some("0");
        let sees_stack = |instruction: &Instruction| {
            if self.is_call(instruction) {
                return has_stack_arguments || !matches!(self.linkage(instruction), Some(Linkage::Call(_)));
            }
            instruction.opcode.starts_with("INLINEASM")
                || instruction.registers().any(|it| self.is_stack_pointer(it.register))
        };
        // The push may clear the exclusive monitor.
        let is_exclusive =
            |it: &Instruction| ["LDX", "LDAX", "LDREX", "LDAEX"].iter().any(|stem| it.opcode.contains(stem));
        !has_red_zone && !self.before.instructions().any(is_exclusive) && !code.iter().any(sees_stack)
    }

    fn is_unconditional(&self, instruction: &Instruction) -> bool {
        self.decode(instruction).is_some_and(|op| !op.uses().any(|(_, storage)| storage.is_flags()))
    }

    fn is_stack_pointer(&self, register: Register) -> bool {
        let pointer = &self.target.architecture.abi(self.target, self.before).stack_pointer;
        let storages = self.target.storage(register, &self.after.classes).zip(pointer.as_ref());
        storages.is_some_and(|(named, (pointer, _))| named.overlaps(pointer))
    }

    fn is_link_register(&self, register: Register) -> bool {
        let storages = self
            .target
            .storage(register, &self.after.classes)
            .zip(self.convention.link_register.and_then(|name| self.target.register(name)));
        storages.is_some_and(|(named, link)| named.overlaps(&link))
    }

    fn writes_link_register(&self, instruction: &Instruction) -> bool {
        self.is_call(instruction) || instruction.defs().any(|def| self.is_link_register(def.register))
    }

    pub(super) fn touches_link_register(&self, instruction: &Instruction) -> bool {
        self.is_call(instruction) || instruction.registers().any(|operand| self.is_link_register(operand.register))
    }

    /// The liveness flags are those of one of the callers, and say nothing of the others.
    fn in_caller(&self, instructions: &[Instruction]) -> Vec<Instruction> {
        let mut code: Vec<Instruction> =
            instructions.iter().filter(|it| it.opcode != "CFI_INSTRUCTION").cloned().collect();
        for operand in code.iter_mut().flat_map(Instruction::registers_mut) {
            for flag in [RegisterFlag::Killed, RegisterFlag::Dead, RegisterFlag::Renamable] {
                operand.flags.set(flag, false);
            }
            if operand.is(RegisterFlag::Undef) && !self.is_ever_undefined(operand.register) {
                operand.flags.set(RegisterFlag::Undef, false);
            }
        }
        code
    }

    /// Whether *before* marks some operand with this register `undef`.
    pub(super) fn is_ever_undefined(&self, register: Register) -> bool {
        let mut operands = self.before.instructions().flat_map(Instruction::registers);
        operands.any(|operand| operand.register == register && operand.is(RegisterFlag::Undef))
    }
}
