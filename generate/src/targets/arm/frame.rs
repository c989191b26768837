//! How a function begins, calls and returns.

use passproof_mir::{Flag, Name, Operand, Register, StackObject, SymbolKind, SymbolOperand};
use passproof_semantics::targets::arm::{Data, InstructionSet, register_number};

use super::code::{ALWAYS, Code, Stage, row, used};
use super::pointers::Pointer;
use crate::Builder;

/// What the prologue has done.
#[derive(Default)]
pub(super) struct Frame {
    /// Empty where there is no prologue. The last is `lr`.
    saved: Vec<Register>,
    /// The bytes below the saved registers.
    locals: i64,
}

fn names(prefix: char, numbers: impl IntoIterator<Item = i64>) -> impl Iterator<Item = Name> {
    numbers.into_iter().map(move |number| Name::from(&format!("{prefix}{number}")))
}

fn symbol(kind: SymbolKind) -> Operand {
    Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: None })
}

fn stack_pointer() -> Pointer {
    Pointer::new(Register::physical("sp"), 4)
}

impl Code<'_> {
    pub fn begin(&mut self, b: &mut Builder) -> Frame {
        if self.is_virtual() {
            self.take_arguments(b);
            return Frame::default();
        }
        let has_prologue = self.stage == Stage::LaidOut && b.chance(50);
        let highest = if self.set == InstructionSet::Thumb1 { b.between(5, 7) } else { b.between(5, 11) };
        b.pool = names('r', (0..=highest).chain((self.set != InstructionSet::Thumb1).then_some(12))).collect();
        self.add_vector_registers(b, has_prologue);
        for name in names('r', 0..b.pick(&[1, 2, 2, 3, 3])) {
            self.pointers.push(Pointer::new(Register::Physical(name), b.pick(&[4, 8, 16])));
        }
        let frame = if has_prologue { self.prologue(b, highest) } else { Frame::default() };
        b.pool.extend(["cpsr", "vpr"].map(Name::from));
        frame
    }

    /// The prologue saves no vector register, so with one only those that a caller gives up are used.
    fn add_vector_registers(&self, b: &mut Builder, has_prologue: bool) {
        if !row(b, "VLDRS").exists_on(b.target) {
            return;
        }
        let is_wide = !has_prologue && b.chance(30);
        let quads = if is_wide { 8 } else { b.between(2, 4) };
        let high = if b.target.has("d32") && b.chance(50) { 8..10 } else { 0..0 };
        b.pool.extend(names('s', 0..4 * quads).chain(names('d', (0..2 * quads).chain(2 * high.start..2 * high.end))));
        if b.target.has("neon") || b.target.has("mve") {
            b.pool.extend(names('q', (0..quads).chain(high)));
        }
        if b.target.has("neon") && self.stage == Stage::Allocated {
            b.pool.extend((1..quads).map(|quad| Name::from(&format!("d{}_d{}", 2 * quad - 1, 2 * quad))));
        }
    }

    fn prologue(&mut self, b: &mut Builder, highest: i64) -> Frame {
        let saved: Vec<Name> = names('r', 4..=highest).chain(["lr".into()]).collect();
        for (id, &name) in (0..).zip(&saved) {
            let offset = 4 * (i64::from(id) - saved.len() as i64);
            let slot =
                StackObject { id, offset, size: Some(4), alignment: 4, is_spill_slot: true, ..StackObject::default() };
            b.function.frame.objects.push(StackObject { saved_register: Some(name), ..slot });
        }
        let frame = Frame {
            saved: saved.into_iter().map(Register::Physical).collect(),
            locals: b.pick(&[0, 4, 8, 16, 64, 256]),
        };
        b.function.frame.stack_size = 4 * frame.saved.len() as u64 + frame.locals as u64;
        self.move_list(b, ["STMDB_UPD", "t2STMDB_UPD", "tPUSH"], &frame.saved, Flag::FrameSetup);
        self.pointers.push(stack_pointer());
        if frame.locals > 0 {
            self.step(b, stack_pointer(), -frame.locals);
        }
        if self.set != InstructionSet::Thumb1 {
            b.pool.push("lr".into());
        }
        frame
    }

    /// Pushes in the prologue, and pops in the epilogue.
    fn move_list(&mut self, b: &mut Builder, opcodes: [&str; 3], registers: &[Register], part: Flag) {
        let given = [("wb", Register::physical("sp").defined().into()), ("Rn", used("sp"))];
        let row = self.own(b, opcodes);
        self.emit_with(b, row, &given, |instruction| {
            let listed = registers.iter().map(|it| if part == Flag::FrameSetup { it.used() } else { it.defined() });
            let end = row.fields.len() - 1;
            instruction.operands.splice(end..end, listed.map(Operand::from));
            instruction.flags.set(part, true);
        });
    }

    fn take_arguments(&mut self, b: &mut Builder) {
        let pointers = b.between(1, 3);
        for (index, name) in (0..).zip(names('r', 0..4)) {
            let register = b.copy_in(self.core_class(), &name);
            if index < pointers {
                self.pointers.push(Pointer::new(register, b.pick(&[4, 8, 16])));
            }
        }
        if row(b, "VLDRS").exists_on(b.target) {
            b.copy_in("spr", "s0");
            b.copy_in("dpr", "d1");
        }
        for (feature, class) in [("neon", "qpr"), ("mve", "mqpr")] {
            if b.target.has(feature) && self.set != InstructionSet::Thumb1 {
                b.copy_in(class, "q1");
            }
        }
        // LLVM tells accesses apart by their memory operands only where those name an object.
        for _ in 0..b.weighted(&[(2, 0), (1, 1), (1, 2)]) {
            let id = b.stack_object(64, 4);
            let (object, zero) = (symbol(SymbolKind::Stack(id)), Operand::Immediate(0));
            let given = [
                ("Rn", object),
                ("object", object),
                ("modified", zero),
                ("imm", zero),
                ("S", Register::None.used().into()),
            ];
            if let Some(defined) = self.emit(b, self.own(b, ["ADDri", "t2ADDri", "tADDframe"]), &given) {
                self.pointers.push(Pointer { object: Some((id, 64)), ..Pointer::new(defined[0], 4) });
            }
        }
        // From here on the builder knows of the flags, and that a call loses them.
        self.set_flags(b);
    }

    pub fn call(&mut self, b: &mut Builder) {
        if self.condition != ALWAYS {
            return;
        }
        let result = Register::physical("r0");
        if let Some(argument) = b.virtual_source(|class| class == self.core_class()) {
            b.copy(result, argument.used().into());
        }
        let arguments: Vec<Name> =
            names('r', 0..if self.is_virtual() { 1 } else { 2 }).filter(|&it| b.is_readable(it)).collect();
        let callee = [("callee", symbol(SymbolKind::External("callee".into())))];
        let called = self.emit_with(b, self.own(b, ["BL", "tBL", "tBL"]), &callee, |instruction| {
            let explicit = instruction.operands.iter().take_while(|operand| !operand.is_implicit()).count();
            instruction.operands.insert(explicit, Operand::RegisterMask("csr_aapcs".into()));
            let implicit = arguments.iter().map(|&name| Register::Physical(name).used()).chain([result.defined()]);
            instruction.operands.extend(implicit.map(|operand| Operand::from(operand.implicit())));
        });
        if called.is_some() && self.is_virtual() {
            b.copy_in(self.core_class(), "r0");
        }
    }

    pub fn end(&mut self, b: &mut Builder, frame: &Frame) {
        let mut results = if self.is_virtual() { self.give_results(b) } else { written_registers(b) };
        if !frame.saved.is_empty() {
            results.retain(|register| !frame.saved.contains(register));
            self.epilogue(b, frame, &mut results);
        } else if self.stage == Stage::LaidOut {
            // With no saved register, LLVM cannot tell that the frame is final, and would use any that is not live,
            // even the one that holds the return address.
            let named: Vec<Register> =
                b.function.instructions().flat_map(|it| it.defs()).map(|def| def.register).collect();
            let kept = names('r', 4..12).chain(["lr".into()]).map(Register::Physical);
            results.extend(kept.filter(|register| !named.contains(register)));
        }
        let opcode = if b.target.has("v4t") { "BX_RET" } else { "MOVPCLR" };
        self.emit_with(b, self.own(b, [opcode, "tBX_RET", "tBX_RET"]), &[], |instruction| {
            instruction.operands.extend(results.iter().map(|register| Operand::from(register.used().implicit())));
        });
    }

    fn epilogue(&mut self, b: &mut Builder, frame: &Frame, results: &mut Vec<Register>) {
        let stack = self.pointer_in(stack_pointer().register).unwrap_or_else(stack_pointer);
        if frame.locals > 0 {
            if b.chance(40) {
                self.run_of(b, stack, (true, Data::WORD), (frame.locals as usize / 4).min(4));
            }
            self.step(b, stack, frame.locals);
        }
        let pops = ["LDMIA_UPD", "t2LDMIA_UPD", "tPOP"];
        if self.set != InstructionSet::Thumb1 {
            return self.move_list(b, pops, &frame.saved, Flag::FrameDestroy);
        }
        // Thumb-1 cannot pop into lr. LLVM only ever writes this move with its source killed, and relies on that.
        let (through, link) = (Register::physical("r3"), Register::physical("lr"));
        self.move_list(b, pops, &frame.saved[..frame.saved.len() - 1], Flag::FrameDestroy);
        self.move_list(b, pops, &[through], Flag::FrameDestroy);
        let given: [(&str, Operand); 2] = [("Rd", link.defined().into()), ("Rm", through.used().into())];
        self.emit_with(b, row(b, "tMOVr"), &given, |instruction| instruction.flags.set(Flag::FrameDestroy, true));
        results.retain(|&register| register != through);
        b.needs_liveness_flags = true;
    }

    /// Copies some of the latest values to the registers that return them.
    fn give_results(&mut self, b: &mut Builder) -> Vec<Register> {
        let core = names('r', 0..4).map(|name| (name, self.core_class()));
        let vector = [("s0", "spr"), ("s1", "spr"), ("d1", "dpr"), ("q1", "qpr"), ("q1", "mqpr")];
        let returned = core.chain(vector.map(|(name, class)| (name.into(), class))).filter_map(|(name, class)| {
            let is_free = |register: &Register| self.pointer_in(*register).is_none_or(|it| !it.is_private);
            let source = b.virtual_source(|it| it == class).filter(is_free)?;
            b.copy(Register::Physical(name), source.used().into());
            Some(Register::Physical(name))
        });
        returned.collect()
    }
}

/// Some or all of the registers that the function has written and not lost since. The rest are free for a pass to use.
fn written_registers(b: &mut Builder) -> Vec<Register> {
    let mut written: Vec<Register> =
        b.function.instructions().flat_map(|it| it.defs()).map(|def| def.register).collect();
    written.retain(
        |it| matches!(it, Register::Physical(name) if *name != "cpsr" && b.pool.contains(name) && b.is_readable(*name)),
    );
    written.sort_by_key(|&register| (register_number(register), register));
    written.dedup();
    let percent = b.pick(&[40, 75, 100]);
    written.retain(|_| b.chance(percent));
    written
}
