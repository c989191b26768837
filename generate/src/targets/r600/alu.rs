//! The instructions of ALU clauses.

use passproof_mir::{Instruction, Operand, Register, SymbolKind, SymbolOperand, bundle};
use passproof_semantics::targets::r600::{Alu, CHANNELS, Gpr, Kind, SOURCES, Units};
use passproof_semantics::{Range, Row, Trait};

use super::memory::memory_operand;
use super::{Shader, build};
use crate::Builder;

type Fields = Vec<(&'static str, Operand)>;

const INLINE_CONSTANTS: [&str; 6] = ["zero", "one_int", "one", "half", "neg_one", "neg_half"];

/// llc's verifier refuses `$predicate_bit` as a destination. This stands in for it, in the same channel and masked.
const PREDICATE_DESTINATION: Gpr = Gpr { row: 127, channel: 0, is_relative: false };

fn named(register: &str) -> Operand {
    Register::physical(register).used().into()
}

fn alu_of(row: &Row) -> (usize, Units) {
    row.get::<Alu>().map_or((0, Units::Any), |alu| (alu.sources, alu.units))
}

impl Shader {
    fn named_opcode(&self, b: &mut Builder, opcode: &str) -> Option<&'static Row> {
        self.opcode(b, |row, _| row.opcode.as_str() == opcode)
    }

    fn next_destination(&self, b: &mut Builder) -> Gpr {
        let mut register = self.any_register(b);
        if let Some(last) = self.written.last()
            && b.chance(self.mix.scheduled)
        {
            register.channel = (last.channel + b.weighted(&[(8, 1), (1, 2), (2, 0)])) % 4;
        }
        register
    }

    fn operand_register(&self, b: &mut Builder) -> Gpr {
        let recent = &self.written[self.written.len().saturating_sub(6)..];
        let dependent = b.chance(self.mix.dependent).then(|| b.try_pick(recent)).flatten();
        dependent.unwrap_or_else(|| self.any_register(b))
    }

    /// A constant's register and its `sel` field. LLVM has replaced each `$alu_const` before it packetizes.
    fn constant(b: &mut Builder) -> [Operand; 2] {
        let (bank, row, channel) = (b.weighted(&[(4, 0), (1, 1)]), b.between(0, 2), b.below(4));
        let name = format!("kc{bank}_{}_{}", 128 + 32 * bank + row, CHANNELS[channel]);
        [named(&name), (4 * (512 + row) + channel as i64).into()]
    }

    fn literal(b: &mut Builder) -> Operand {
        let value = b.immediate(Range::signed(32));
        if b.chance(97) {
            return value.into();
        }
        let name = b.pick(&["first", "second", "third"]);
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name.into()), offset: 0, target_flags: None })
    }

    /// Sources and their modifiers. No instruction can read three pairs of constants, so it gets at most two.
    fn sources(&self, b: &mut Builder, row: &Row) -> Fields {
        let mut fields = Fields::new();
        let mut constants = 0;
        for source in &SOURCES[..alu_of(row).0] {
            let operand = if constants < 2 && b.chance(self.mix.constants) {
                let [register, select] = Self::constant(b);
                fields.push((source.select, select));
                constants += 1;
                register
            } else if row.position("literal").is_some() && b.chance(self.mix.literals) {
                fields.push(("literal", Self::literal(b)));
                named("alu_literal_x")
            } else if b.chance(8) {
                named(b.pick(&INLINE_CONSTANTS))
            } else {
                self.operand_register(b).register().used().into()
            };
            fields.push((source.register, operand));
            fields.extend([source.negate, source.absolute].map(|name| (name, self.modifier(b))));
        }
        fields
    }

    fn modifier(&self, b: &mut Builder) -> Operand {
        i64::from(b.chance(self.mix.modifiers)).into()
    }

    fn instruction(&mut self, b: &mut Builder, row: &Row, destination: Gpr, mut fields: Fields) -> Instruction {
        self.enter_clause(b);
        self.written.push(destination);
        fields.insert(0, ("dst", self.definition(destination.register())));
        if let Some(value) = self.predicated_on {
            fields.push(("pred_sel", named(if value { "pred_sel_one" } else { "pred_sel_zero" })));
        }
        let mut instruction = build(row, &fields);
        let predicate = self.predicated_on.map(|_| Register::physical("predicate_bit").used().implicit());
        instruction.operands.extend(predicate.map(Operand::from));
        instruction
    }

    fn push(&mut self, b: &mut Builder, row: &Row, destination: Gpr, fields: Fields) {
        let instruction = self.instruction(b, row, destination, fields);
        b.push(instruction);
    }

    fn compute(&mut self, b: &mut Builder, units: &[Units]) {
        let Some(row) = self.computation(b, units) else { return };
        let mut fields = self.sources(b, row);
        fields.push(("clamp", self.modifier(b)));
        fields.push(("write", i64::from(b.chance(96)).into()));
        if self.mix.uninterpreted > 0 && b.chance(self.mix.modifiers) {
            fields.push(("omod", b.between(1, 3).into()));
        }
        let destination = self.next_destination(b);
        self.push(b, row, destination, fields);
    }

    pub(super) fn arithmetic(&mut self, b: &mut Builder) {
        if b.chance(85) {
            return self.compute(b, &[Units::Any, Units::Vector]);
        }
        let Some(row) = self.named_opcode(b, "MOV") else { return };
        let (fields, destination) = (self.sources(b, row), self.next_destination(b));
        self.push(b, row, destination, fields);
    }

    pub(super) fn trans_only(&mut self, b: &mut Builder) {
        self.compute(b, &[Units::Trans]);
    }

    /// Gives the register a value that does not depend on its old one.
    pub(super) fn define(&mut self, b: &mut Builder, register: Gpr) {
        let Some(row) = self.named_opcode(b, "MOV") else { return };
        let fields = vec![("src0", named("alu_literal_x")), ("literal", Self::literal(b))];
        self.push(b, row, register, fields);
    }

    /// Independent moves, as when a table is set up: they fill groups up to their limits.
    pub(super) fn constant_run(&mut self, b: &mut Builder) {
        for _ in 0..b.between(3, 8) {
            let destination = self.next_destination(b);
            self.define(b, destination);
        }
    }

    /// The moves that a copy of a whole register becomes.
    pub(super) fn vector_copy(&mut self, b: &mut Builder) {
        let Some(row) = self.named_opcode(b, "MOV") else { return };
        let (from, to) = (self.any_register(b), self.any_register(b));
        let suffix = b.pick(&["xy", "xyzw"]);
        let whole = Register::physical(&format!("t{}_{suffix}", to.row)).defined().implicit();
        for channel in 0..suffix.len() as u32 {
            let source = Gpr { channel, ..from }.register().used().into();
            let mut instruction = self.instruction(b, row, Gpr { channel, ..to }, vec![("src0", source)]);
            instruction.operands.push(whole.into());
            b.push(instruction);
        }
    }

    /// An opcode of all four vector units, bundled as LLVM's expansion leaves it.
    pub(super) fn whole_vector(&mut self, b: &mut Builder) {
        let Some(row) = self.computation(b, &[Units::Replicated, Units::AllFour]) else { return };
        let (destination, shared) = (self.any_register(b), self.sources(b, row));
        let is_replicated = alu_of(row).1 == Units::Replicated;
        if is_replicated && b.chance(25) {
            return self.push(b, row, destination, shared);
        }
        let has_one_result = is_replicated || row.get::<Alu>().is_some_and(|alu| alu.kind == Kind::Reduction);
        let lanes = [0, 1, 2, 3].map(|channel| {
            let own =
                |source: &'static str| (source, Gpr { channel, ..self.operand_register(b) }.register().used().into());
            let mut fields = if is_replicated { shared.clone() } else { ["src0", "src1"].map(own).to_vec() };
            fields.push(("write", i64::from(!has_one_result || channel == destination.channel).into()));
            fields.push(("last", i64::from(channel == 3).into()));
            self.instruction(b, row, Gpr { channel, ..destination }, fields)
        });
        for instruction in bundle(lanes.into(), None, |operand| Some(*operand)) {
            b.push(instruction);
        }
    }

    /// A comparison, and the arms that if-conversion makes of a branch on it.
    pub(super) fn predicated_run(&mut self, b: &mut Builder) {
        let is_exact = !b.chance(self.mix.uninterpreted);
        let sets = |row: &Row, alu: &Alu| alu.kind == Kind::SetsPredicate && row.opcode.ends_with("_INT") == is_exact;
        let Some(row) = self.opcode(b, sets) else { return };
        let mut fields = self.sources(b, row);
        fields.extend([("write", 0.into()), (b.weighted(&[(5, "update_pred"), (1, "update_exec_mask")]), 1.into())]);
        let mut setter = self.instruction(b, row, PREDICATE_DESTINATION, fields);
        self.written.pop();
        setter.operands.push(Register::physical("predicate_bit").defined().implicit().into());
        b.push(setter);
        for _ in 0..b.between(1, 3) {
            self.predicated_on = b.pick(&[Some(false), Some(true), Some(false), None]);
            for _ in 0..b.between(1, 4) {
                let step = b.weighted(&[(10, Self::arithmetic as super::Step), (2, Self::trans_only), (1, Self::lds)]);
                step(self, b);
            }
        }
        self.predicated_on = None;
    }

    /// Sets the address register and moves to or from an array. llc reads arrays back only in the x channel.
    pub(super) fn relative_moves(&mut self, b: &mut Builder) {
        let (Some(set), Some(mov)) = (self.named_opcode(b, "MOVA_INT_eg"), self.named_opcode(b, "MOV")) else { return };
        let (address, index) = (Register::physical("ar_x"), self.any_register(b));
        if let Some(mask) = self.named_opcode(b, "AND_INT") {
            // An index outside the array would break the function's promises.
            let source = self.operand_register(b).register().used().into();
            self.push(b, mask, index, vec![("src0", source), ("src1", named("one_int"))]);
        }
        let fields = [("dst", address.defined().into()), ("write", 0.into()), ("src0", index.register().used().into())];
        b.push(build(set, &fields));
        for _ in 0..b.weighted(&[(4, 1), (1, 2)]) {
            if b.chance(25) {
                self.arithmetic(b);
            }
            let element = Gpr { row: b.between(0, 2) as u32, channel: 0, is_relative: true };
            let (destination, mut fields) = match b.chance(50) {
                true => (element, self.sources(b, mov)),
                false => (self.next_destination(b), vec![("src0", element.register().used().into())]),
            };
            fields.push((if destination.is_relative { "dst_rel" } else { "src0_rel" }, 1.into()));
            let mut instruction = self.instruction(b, mov, destination, fields);
            self.written.retain(|register| !register.is_relative);
            instruction.operands.push(address.used().implicit().into());
            b.push(instruction);
        }
    }

    /// An access to the local data share. As in LLVM, a move takes its result from the queue at once.
    pub(super) fn lds(&mut self, b: &mut Builder) {
        let is_plain = b.chance(70);
        let fits =
            |row: &Row, alu: &Alu| alu.kind == Kind::Lds && is_plain != (row.is(Trait::Loads) && row.is(Trait::Stores));
        let (Some(row), Some(mov)) = (self.opcode(b, fits), self.named_opcode(b, "MOV")) else { return };
        let (mut fields, destination) = (self.sources(b, row), self.next_destination(b));
        fields.push(("dst", Register::physical("oqap").defined().into()));
        let mut access = self.instruction(b, row, destination, fields);
        self.written.pop();
        let bytes = [("BYTE", 1), ("SHORT", 2)].into_iter().find(|(word, _)| row.opcode.contains(word));
        // LLVM does not declare that an atomic with no result touches memory, and refuses a memory operand there.
        if is_plain || row.position("dst").is_some() {
            access.memory.extend(memory_operand(b, row, bytes.map_or(4, |(_, bytes)| bytes), 3));
        }
        b.push(access);
        if row.position("dst").is_some() {
            self.push(b, mov, destination, vec![("src0", named("oqap"))]);
        }
    }

    /// LLVM ends a clause after each barrier or kill.
    pub(super) fn end_clause(&mut self, b: &mut Builder) {
        let Some(row) = self.opcode(b, |_, alu| matches!(alu.kind, Kind::Barrier | Kind::Kill)) else { return };
        let (mut fields, destination) = (self.sources(b, row), self.next_destination(b));
        fields.push(("write", 0.into()));
        self.push(b, row, destination, fields);
        self.is_in_clause = false;
    }
}
