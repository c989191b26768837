//! A function under construction.

use std::ops::{Deref, DerefMut};

use passproof_mir::{
    Block, Function, Instruction, MemoryFlag, Name, Operand, Register, RegisterFlag, StackObject, VirtualRegister,
};
use passproof_semantics::{Abi, Op, PlaceSet, Row, Target, Trait, annotate_liveness, is_legal};

use crate::bundling::add_bundles;
use crate::debugging::add_debug_info;
use crate::{Choices, Dialect};

const DEBUG_PERCENT: u32 = 8;
const BUNDLES_PERCENT: u32 = 5;
const USUAL_LENGTH: usize = 40;

/// Appends instructions and tracks which registers they may read. It dereferences to its [`Choices`].
///
/// Live-in lists and liveness flags are filled in at the end, so any physical register may be read unless a call
/// has clobbered it.
pub struct Builder<'a> {
    pub target: &'a Target,
    pub function: Function,
    /// The physical registers that operands are drawn from. While it is empty, they are virtual and in SSA form.
    pub pool: Vec<Name>,
    /// The virtual registers whose definitions dominate the end of the function so far, oldest first.
    pub available: Vec<Register>,
    /// Sets every liveness flag that holds, for a pass that relies on one.
    pub(crate) needs_liveness_flags: bool,
    /// As [`crate::ssa::Registers::never_killed`].
    pub(crate) never_killed: Option<Register>,
    /// Adds debug information to some functions.
    pub(crate) may_have_debug_info: bool,
    /// Ties neighbours into bundles in some functions.
    pub(crate) may_have_bundles: bool,
    pub(crate) clobbered: PlaceSet,
    /// The physical registers that were written last, oldest first.
    pub(crate) recent: Vec<Name>,
    choices: Choices<'a>,
    dialect: Option<Dialect<'a>>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(name: String, target: &'a Target, choices: Choices<'a>, dialect: Option<Dialect<'a>>) -> Self {
        let entry: Block = Block { instructions: Vec::with_capacity(USUAL_LENGTH), ..Block::default() };
        let function = Function { name, tracks_liveness: true, blocks: vec![entry], ..Function::default() };
        let (pool, available, needs_liveness_flags, may_have_debug_info, may_have_bundles, clobbered, recent) =
            Default::default();
        Self {
            target,
            function,
            pool,
            available,
            needs_liveness_flags,
            never_killed: None,
            may_have_debug_info,
            may_have_bundles,
            clobbered,
            recent,
            choices,
            dialect,
        }
    }

    /// Whether the LLVM under test takes these instructions. `newest` is the answer of the newest LLVM.
    pub fn accepts(&self, instructions: &str, newest: bool) -> bool {
        self.dialect.map_or(newest, |accepts| accepts(self.target, instructions))
    }

    pub fn abi(&self) -> &'static Abi {
        self.target.architecture.abi(self.target, &self.function)
    }

    /// The number of instructions so far.
    pub fn length(&self) -> usize {
        self.function.blocks.iter().map(|block| block.instructions.len()).sum()
    }

    /// Volatile accesses should come in company, since it takes two for their order to matter.
    pub fn has_volatile_access(&self) -> bool {
        self.function.instructions().flat_map(|it| &it.memory).any(|operand| operand.is(MemoryFlag::Volatile))
    }

    /// The block that is being written.
    pub fn block(&mut self) -> &mut Block {
        let last = self.function.blocks.len() - 1;
        &mut self.function.blocks[last]
    }

    /// Ends the current block, which may go on to `successors`, and opens the one with the next number.
    pub fn next_block(&mut self, successors: &[u32]) {
        self.block().successors = Some(successors.to_vec());
        let number = self.block().number + 1;
        self.function.blocks.push(Block { number, successors: Some(Vec::new()), ..Block::default() });
    }

    pub fn new_register(&mut self, class: impl Into<Name>) -> Register {
        let id = VirtualRegister::Numbered(self.function.classes.len() as u32);
        self.function.classes.insert(id, class.into());
        Register::Virtual(id)
    }

    pub fn class_of(&self, register: Register) -> Option<Name> {
        let Register::Virtual(id) = register else { return None };
        self.function.classes.get(&id).copied()
    }

    /// Copies a physical register into a new virtual one.
    pub fn copy_in(&mut self, class: &str, physical: &str) -> Register {
        let register = self.new_register(class);
        self.copy(register, Register::physical(physical).used().into());
        register
    }

    pub fn copy(&mut self, result: Register, source: Operand) {
        self.push(Instruction::new("COPY", [result.defined().into(), source]));
    }

    /// Returns the new object's id.
    pub fn stack_object(&mut self, size: u64, alignment: u64) -> u32 {
        let id = self.function.frame.objects.len() as u32;
        self.function.frame.objects.push(StackObject { id, size: Some(size), alignment, ..StackObject::default() });
        id
    }

    /// Whether a physical register holds a value here.
    pub fn is_readable(&self, name: impl Into<Name>) -> bool {
        self.clobbered.is_empty() || self.target.register(name).is_some_and(|it| !self.clobbered.overlaps(&it))
    }

    /// Appends the instruction if it keeps the rules of its row, and reads nothing that a call has clobbered.
    pub fn try_push(&mut self, instruction: Instruction) -> bool {
        let is_valid =
            |op: &Op| is_legal(op, self.target) && !op.uses().any(|(_, storage)| self.clobbered.overlaps(storage));
        let Some(Op { row, .. }) = Op::decode(&instruction, &self.function.classes, self.target).ok().filter(is_valid)
        else {
            return false;
        };
        self.push_as(row, instruction);
        true
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.push_as(self.target.table.row_of(&instruction, self.target), instruction);
    }

    fn push_as(&mut self, row: Option<&Row>, instruction: Instruction) {
        if row.is_some_and(|row| row.is(Trait::Call)) {
            self.clobber();
        }
        for def in instruction.defs() {
            match def.register {
                Register::Physical(name) => {
                    if !self.clobbered.is_empty() {
                        self.clobbered.remove(&self.target.register(name).unwrap_or_default());
                    }
                    self.recent.extend((!def.is(RegisterFlag::Implicit)).then_some(name));
                }
                Register::Virtual(_) => self.available.push(def.register),
                Register::None => {}
            }
        }
        self.block().instructions.push(instruction);
    }

    /// Loses the pool, and whatever else has been named, but for what the ABI keeps.
    fn clobber(&mut self) {
        let named = self.function.instructions().flat_map(Instruction::registers);
        let names = named.filter_map(|operand| operand.register.as_physical()).chain(self.pool.iter().copied());
        names.filter_map(|name| self.target.register(name)).for_each(|storage| self.clobbered.insert(&storage));
        let abi = self.abi();
        abi.callee_saved.iter().chain(abi.fixed()).for_each(|storage| self.clobbered.remove(storage));
    }

    pub(crate) fn finish(mut self) -> Function {
        if self.function.tracks_liveness {
            let percent = if self.needs_liveness_flags { 100 } else { self.pick(&[100, 100, 70, 0]) };
            let choices = &mut self.choices;
            // A function that cannot be decoded is the checker's to report.
            _ = annotate_liveness(&mut self.function, self.target, || {
                percent == 100 || (percent > 0 && choices.chance(percent))
            });
        }
        let operands = self.function.instructions_mut().flat_map(Instruction::registers_mut);
        operands
            .filter(|it| Some(it.register) == self.never_killed)
            .for_each(|it| it.flags.set(RegisterFlag::Killed, false));
        if self.may_have_debug_info && self.chance(DEBUG_PERCENT) {
            add_debug_info(&mut self.function, self.target, &mut self.choices);
        }
        if self.may_have_bundles && self.chance(BUNDLES_PERCENT) {
            add_bundles(&mut self.function, self.target, &mut self.choices);
        }
        if self.function.is_numbered_like_llc() { self.function } else { self.function.renumbered() }
    }
}

impl<'a> Deref for Builder<'a> {
    type Target = Choices<'a>;

    fn deref(&self) -> &Choices<'a> {
        &self.choices
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.choices
    }
}
