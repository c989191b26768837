//! Branches, calls and hardware loops.

use std::sync::LazyLock;

use passproof_mir::{Operand, Register, SymbolKind};
use passproof_semantics::targets::hexagon::registers::{PREDICATE, WORD};
use passproof_semantics::targets::hexagon::{Form, Hexagon};
use passproof_semantics::{Architecture, Row, Trait};

use super::code::{Code, emit, is_ssa, physical, row};
use super::compute::{symbol, used};
use crate::{Builder, Writer};

static NEW_VALUE_JUMPS: LazyLock<Vec<&Row>> = LazyLock::new(|| {
    let is_new_value = |row: &&Row| row.get::<Form>().is_some_and(|form| form.new_value.is_some());
    Hexagon.table().rows().filter(|row| row.is(Trait::Branch)).filter(is_new_value).collect()
});

pub(super) fn callee() -> Operand {
    symbol(SymbolKind::External("callee".into()), 0)
}

impl Writer for Code {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        let pointers = self.pointers.clone();
        self.snippets(b, length);
        if is_ssa(b) {
            // What this block has defined may not dominate the next one.
            self.pointers = pointers;
        } else {
            self.realign(b);
        }
    }

    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        if self.has_new_value_jumps && b.chance(40) && self.new_value_jump(b, block) {
            return;
        }
        if b.chance(70) {
            self.compare(b);
        }
        let predicate = used(b, PREDICATE).or_else(|| {
            let result = b.result(PREDICATE)?;
            emit(b, "C2_cmpeqi", [result.defined().into(), physical("r29").into(), 0.into()])
                .then(|| result.used().into())
        });
        let opcode = b.pick(&["J2_jumpt", "J2_jumpf"]);
        emit(b, opcode, predicate.into_iter().chain([Operand::Block(block)]));
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        emit(b, "J2_jump", [Operand::Block(block)]);
    }
}

impl Code {
    /// As LLVM forms it: straight after its producer, and never comparing the new value with itself.
    fn new_value_jump(&mut self, b: &mut Builder, block: u32) -> bool {
        let Some(value) = self.produce(b) else { return false };
        let Some(other) = b.source(WORD).filter(|&other| other != value) else { return false };
        let row = b.pick(&NEW_VALUE_JUMPS);
        b.push_instance(row, |_, field| match field.name {
            "Ns" => Some(value.used().into()),
            "Rt" => Some(other.used().into()),
            "target" => Some(Operand::Block(block)),
            _ => None,
        })
    }

    pub fn call(&mut self, b: &mut Builder) {
        if !self.may_call {
            return;
        }
        let count = b.below(3);
        let arguments: Vec<Operand> = ["r0", "r1"][..count].iter().filter_map(|name| self.pass(b, name)).collect();
        let address = if b.chance(25) { used(b, WORD) } else { None };
        let (opcode, target) = address.map_or(("J2_call", callee()), |address| ("J2_callr", address));
        let mut call = row(b, opcode).instruction([target]);
        call.operands.insert(1, Operand::RegisterMask("hexagoncsr".into()));
        call.operands.extend(arguments);
        call.operands.extend(["r29", "r0"].map(|name| Operand::from(Register::physical(name).defined().implicit())));
        b.push(call);
        self.lose_pointers(b);
        if is_ssa(b) {
            b.copy_in(WORD.name, "r0");
        }
    }

    /// A call would lose the loop's registers, so its body has none.
    pub fn around_hardware_loop(&mut self, b: &mut Builder, length: usize) {
        let (level, body) = (b.pick(&[0, 0, 1]), b.block().number + 1);
        self.fill(b, length / 3);
        let count = if b.chance(50) { used(b, WORD) } else { None };
        let (kind, count) = count.map_or_else(|| ('i', b.between(0, 4).into()), |count| ('r', count));
        emit(b, &format!("J2_loop{level}{kind}"), [Operand::Block(body), count]);
        let may_call = std::mem::take(&mut self.may_call);
        let rest = b.below(3);
        self.fill(b, rest);
        b.next_block(&[body]);
        self.fill(b, length / 3);
        emit(b, &format!("ENDLOOP{level}"), [Operand::Block(body)]);
        b.next_block(&[body, body + 1]);
        self.may_call = may_call;
        self.fill(b, length / 3);
    }
}
