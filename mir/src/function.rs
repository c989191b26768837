//! Functions, their blocks and their frames.

use rustc_hash::FxHashMap;

use crate::{Instruction, Name, VirtualRegister};

/// The class of each virtual register, from `registers:` or from its operands.
pub type VirtualRegisters = FxHashMap<VirtualRegister, Name>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub tracks_liveness: bool,
    pub classes: VirtualRegisters,
    pub frame: Frame,
    /// The block numbers of each jump table, by the table's id.
    pub jump_tables: Vec<(u32, Vec<u32>)>,
    /// The IR text of each constant-pool entry, by the entry's id.
    pub constants: Vec<(u32, String)>,
    /// In layout order; the first is the entry.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub number: u32,
    /// `None` where the text has no `successors:` line and leaves them to be inferred.
    pub successors: Option<Vec<u32>>,
    /// Physical registers, each with its lane mask if it has one.
    pub live_ins: Vec<(Name, Option<u64>)>,
    pub is_landing_pad: bool,
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub stack_size: u64,
    /// `isCalleeSavedInfoValid`: prologue and epilogue are in place.
    pub callee_saves_valid: bool,
    pub objects: Vec<StackObject>,
}

/// An entry of `stack:` or `fixedStack:`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackObject {
    pub id: u32,
    pub fixed: bool,
    /// The IR `alloca` that it holds.
    pub name: Option<Name>,
    pub offset: i64,
    /// `None` for a variable-sized object.
    pub size: Option<u64>,
    pub alignment: u64,
    pub is_spill_slot: bool,
    pub is_immutable: bool,
    pub is_aliased: bool,
    pub saved_register: Option<Name>,
}

impl Function {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}
