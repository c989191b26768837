//! Ties the functions that a pass has made to those that call them.

use crate::{Function, Instruction, Operand, SymbolKind, SymbolOperand};

impl Instruction {
    /// Whether an operand is `@name`.
    pub fn names_global(&self, name: &str) -> bool {
        self.operands.iter().any(
            |operand| matches!(operand, Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(it), .. }) if *it == name),
        )
    }
}

impl Function {
    /// Sets [`Self::outlined`] to those of `made` that it names, directly or through one another.
    pub fn adopt_outlined(&mut self, made: &[Function]) {
        let mut adopted: Vec<&Function> = Vec::new();
        let mut pending = vec![&*self];
        while let Some(caller) = pending.pop() {
            for callee in made {
                let is_new = adopted.iter().all(|known| known.name != callee.name);
                if is_new && caller.instructions().any(|instruction| instruction.names_global(&callee.name)) {
                    adopted.push(callee);
                    pending.push(callee);
                }
            }
        }
        self.outlined = adopted.into_iter().cloned().collect();
    }
}
