//! Functions in SSA form, as instruction selection leaves them, drawn from all rows of the instruction table.
//!
//! Nothing here knows a pass. LLVM's own pipeline takes such a function on to any later stage, so that what a pass gets
//! is what LLVM promises it. A [`Swarm`] decides which features and rows one function has, and a [`Selector`] says
//! what a target's rows do not.

mod blocks;
mod calls;
mod instructions;
mod memory;
mod repertoire;
mod selector;
mod shape;
mod swarm;
mod values;

use std::ops::{Deref, DerefMut};

use passproof_mir::{Block, Function, Instruction, Name, Register, RegisterFlag, VirtualRegister};
use passproof_semantics::{Target, annotate_liveness};

use crate::Choices;
use memory::{Pointer, Run};
pub use repertoire::{Loaded, Repertoire};
pub(crate) use repertoire::{is_selected, reserved_registers};
pub(crate) use selector::{Call, Comparison, Parts, Predicate, Registers, Selector, Transfer};
use swarm::{Piece, Swarm};
use values::Value;

/// A function under construction. It dereferences to its [`Choices`].
pub(crate) struct Ssa<'a> {
    pub target: &'a Target,
    pub swarm: Swarm,
    pub function: Function,
    repertoire: &'a Repertoire,
    selector: &'static dyn Selector,
    /// The block that is being written. Blocks are numbered in the order in which they were planned.
    current: usize,
    /// The current block's only predecessor, if its flags may still be read.
    flags_come_from: Option<usize>,
    values: Vec<Value>,
    /// The positions of the values whose definitions dominate the current block, oldest first.
    visible: Vec<usize>,
    /// The physical registers that the function copies from on entry, each with its copy.
    inputs: Vec<(Name, Register)>,
    /// What is computed from them ahead of the entry block's own code.
    preamble: Vec<Instruction>,
    pointers: Vec<Pointer>,
    run: Option<Run>,
    compared: Option<Comparison>,
    choices: Choices<'a>,
}

impl Repertoire {
    /// Functions of one `recipe` have the same features and favour the same rows.
    pub fn generate(&self, name: String, recipe: u64, has_lifetimes: bool, choices: Choices) -> Function {
        let mut swarm = Swarm::of(recipe, self);
        swarm.pieces.retain(|&(_, piece)| has_lifetimes || piece != Piece::Lifetime);
        let mut function = Ssa::new(name, self, swarm, choices);
        function.write_blocks();
        function.finish()
    }
}

impl<'a> Ssa<'a> {
    fn new(name: String, repertoire: &'a Repertoire, swarm: Swarm, choices: Choices<'a>) -> Self {
        let function = Function {
            name,
            tracks_liveness: true,
            blocks: vec![Block { successors: Some(Vec::new()), ..Block::default() }],
            ir_attributes: swarm.attributes,
            alloca_space: repertoire.registers.stack_address.1,
            other_keys: repertoire.selector.function_keys(&repertoire.target),
            ..Function::default()
        };
        Self {
            target: &repertoire.target,
            swarm,
            function,
            repertoire,
            selector: repertoire.selector,
            current: 0,
            flags_come_from: None,
            values: Vec::new(),
            visible: Vec::new(),
            inputs: Vec::new(),
            preamble: Vec::new(),
            pointers: Vec::new(),
            run: None,
            compared: None,
            choices,
        }
    }

    pub fn registers(&self) -> &'a Registers {
        &self.repertoire.registers
    }

    pub fn new_register(&mut self, class: impl Into<Name>) -> Register {
        let id = VirtualRegister::Numbered(self.function.classes.len() as u32);
        self.function.classes.insert(id, class.into());
        Register::Virtual(id)
    }

    pub fn class_of(&self, register: Register) -> Option<Name> {
        self.function.classes.get(&register.as_virtual()?).copied()
    }

    pub fn push(&mut self, instruction: Instruction) {
        for used in instruction.uses() {
            self.mark_as_read(used.register);
        }
        self.function.blocks[self.current].instructions.push(instruction);
    }

    /// Appends an instruction that is given as MIR.
    pub fn write(&mut self, text: &str) {
        self.push(parsed(text));
    }

    /// The same for `RESULT = text`.
    pub fn compute(&mut self, class: impl Into<Name>, text: &str) -> Register {
        let result = self.new_register(class);
        self.write(&format!("{result} = {text}"));
        result
    }

    /// The instruction whose write of a physical register may be read here.
    pub fn writer_of(&self, register: &str) -> Option<&Instruction> {
        let register = Register::physical(register);
        let blocks = [self.current].into_iter().chain(self.flags_come_from);
        let earlier = blocks.flat_map(|block| self.function.blocks[block].instructions.iter().rev());
        let mut since_call = earlier.take_while(|instruction| !calls::has_mask(instruction));
        since_call.find(|instruction| instruction.defs().any(|def| def.register == register))
    }

    /// The same, in the current block alone. In SSA form no register that the allocator hands out is live into a block.
    pub fn is_written_in_block(&mut self, register: &str) -> bool {
        let predecessor = self.flags_come_from.take();
        let is_written = self.writer_of(register).is_some();
        self.flags_come_from = predecessor;
        is_written
    }

    fn finish(mut self) -> Function {
        let copy = |&(physical, own): &(Name, Register)| {
            Instruction::new("COPY", [own.defined().into(), Register::Physical(physical).used().into()])
        };
        self.function.blocks[0].instructions.splice(0..0, self.inputs.iter().map(copy).chain(self.preamble.drain(..)));
        let percent = self.swarm.liveness_flags;
        let choices = &mut self.choices;
        // A function that cannot be decoded is the checker's to report.
        _ = annotate_liveness(&mut self.function, self.target, || choices.chance(percent));
        let reserved = &self.repertoire.registers.reserved;
        for block in &mut self.function.blocks {
            block.live_ins.retain(|(name, _)| !reserved.contains(name));
        }
        for operand in self.function.instructions_mut().flat_map(Instruction::registers_mut) {
            let is_reserved = operand.register.as_physical().is_some_and(|name| reserved.contains(&name));
            if is_reserved || Some(operand.register) == self.repertoire.registers.never_killed {
                operand.flags.set(RegisterFlag::Killed, false);
            }
        }
        self.function.renumbered()
    }
}

fn parsed(text: &str) -> Instruction {
    Instruction::parse(text).expect("the generator's own text is MIR")
}

impl<'a> Deref for Ssa<'a> {
    type Target = Choices<'a>;

    fn deref(&self) -> &Choices<'a> {
        &self.choices
    }
}

impl DerefMut for Ssa<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.choices
    }
}
