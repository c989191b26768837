//! Transfers and copies, alone and to both halves of a pair.

use passproof_mir::{Instruction, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::Range;
use passproof_semantics::targets::hexagon::registers::{PAIR, PREDICATE, WORD};

use super::code::{Code, emit, is_ssa, physical, row};
use super::compute::{symbol, used};
use crate::Builder;

impl Code {
    pub fn transfer(&mut self, b: &mut Builder) {
        if let Some(result) = b.result(WORD) {
            self.transfer_to(b, result);
        }
    }

    /// With a few other instructions between and after them.
    pub fn transfer_pair(&mut self, b: &mut Builder) {
        let Some(Register::Physical(pair)) = b.result(PAIR) else { return };
        let Some(storage) = b.target.register(pair) else { return };
        let mut halves: Vec<Register> =
            storage.places().iter().map(|half| Register::Physical(half.slot.name())).collect();
        b.shuffle(&mut halves);
        self.transfer_to(b, halves[0]);
        for _ in 0..b.pick(&[0, 0, 1, 1, 2, 3, 5]) {
            let between = [Self::compute, Self::compute, Self::transfer, Self::load, Self::store, Self::conditional];
            let snippet =
                if b.chance(8) { b.pick(&[Self::call, Self::system, Self::marker]) } else { b.pick(&between) };
            snippet(self, b);
        }
        self.transfer_to(b, halves[1]);
    }

    fn transfer_to(&mut self, b: &mut Builder, result: Register) {
        let register = if b.chance(45) { used(b, WORD) } else { None };
        let (opcode, source) = register.map_or_else(|| ("A2_tfrsi", self.constant(b)), |source| ("A2_tfr", source));
        let mut instruction = row(b, opcode).instruction([result.defined().into(), source]);
        // What is left of a copy from half of a pair still names the pair.
        if opcode == "A2_tfr" && !is_ssa(b) && b.chance(5) {
            instruction.operands.extend(b.source(PAIR).map(|pair| Operand::from(pair.used().implicit())));
        }
        b.try_push(instruction);
    }

    fn constant(&self, b: &mut Builder) -> Operand {
        if b.chance(self.symbols) {
            return any_symbol(b);
        }
        let bits = b.pick(&[6, 8, 8, 8, 9, 16, 17, 32]);
        b.immediate(Range::signed(bits)).into()
    }

    /// A `COPY`, or in SSA form one of its kin.
    pub fn copy(&mut self, b: &mut Builder) {
        let class = b.pick(&[WORD, WORD, WORD, PAIR, PREDICATE]);
        let Some(source) = b.source(class) else { return };
        let (Some(low), Some(high), Some(pair)) = (used(b, WORD), used(b, WORD), b.source(PAIR)) else { return };
        let half = b.pick(&["isub_lo", "isub_hi"]);
        let index = |name: &str| Operand::SubregisterIndex(name.into());
        let kind = if is_ssa(b) { b.below(6) } else { 0 };
        let (opcode, class, sources) = match kind {
            1 | 2 => ("COPY", WORD, vec![pair.used().part(half).into()]),
            3 | 4 => ("REG_SEQUENCE", PAIR, vec![low, index("isub_lo"), high, index("isub_hi")]),
            5 => ("INSERT_SUBREG", PAIR, vec![pair.used().into(), low, index(half)]),
            _ => ("COPY", class, vec![source.used().into()]),
        };
        let Some(result) = b.result(class) else { return };
        b.try_push(Instruction::new(opcode, [result.defined().into()].into_iter().chain(sources)));
        if !is_ssa(b) && b.chance(20) {
            b.copy(source, result.used().into());
        }
    }

    /// An argument for a call.
    pub fn pass(&mut self, b: &mut Builder, register: &str) -> Option<Operand> {
        let result = Register::physical(register);
        if is_ssa(b) {
            let value = used(b, WORD)?;
            b.copy(result, value);
        } else if !b.is_readable(register) || b.chance(50) {
            let value = self.constant(b);
            emit(b, "A2_tfrsi", [result.defined().into(), value]);
        }
        Some(physical(register).implicit().into())
    }
}

/// One of each kind of address that is fixed only later.
fn any_symbol(b: &mut Builder) -> Operand {
    match b.below(12) {
        0 => symbol(SymbolKind::External("e".into()), 0),
        1 | 2 => symbol(SymbolKind::Label("blockaddress(@owner, %ir-block.label)".into()), 0),
        3 | 4 => {
            b.function.jump_tables = vec![(0, vec![0])];
            symbol(SymbolKind::JumpTable(0), 0)
        }
        5 | 6 => {
            b.function.constants = vec![(0, "i32 7".into()), (1, "i64 -1".into())];
            symbol(SymbolKind::ConstantPool(b.pick(&[0, 1])), b.pick(&[0, 4]))
        }
        7 => {
            let target_flags = Some(b.pick(&["hexagon-ext", "hexagon-got", "hexagon-tprel"]).into());
            Operand::Symbol(SymbolOperand { kind: SymbolKind::Global("g".into()), offset: 0, target_flags })
        }
        _ => symbol(SymbolKind::Global("g".into()), b.pick(&[0, 0, 4, -8])),
    }
}
