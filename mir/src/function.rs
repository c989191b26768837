//! Functions, their blocks and their frames.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Flags, Instruction, Name, Register, VirtualRegister};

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
    /// The entries of `registers:`, in the order that decides how llc numbers them.
    pub declarations: Vec<Declaration>,
    /// The low-level type, such as `s32`, of each register that GlobalISel has yet to select.
    pub types: VirtualRegisters,
    /// The function's own `liveins:`, each with the virtual register that it is copied to.
    pub live_ins: Vec<(Name, Option<VirtualRegister>)>,
    /// Properties that the text sets to `false`, so that llc does not infer them from the body.
    pub denied: Flags<Property>,
    /// The `kind` of `jumpTable:`; `block-address` if there is none.
    pub jump_table_kind: Option<Name>,
    /// The other keys of each constant-pool entry as a YAML flow, by the entry's id.
    pub constant_keys: Vec<(u32, Name)>,
    /// Such as `optsize`, for the IR that is made up where a module has none. MIR text itself does not hold them.
    pub ir_attributes: Option<Name>,
    /// The address space of the `alloca`s in that IR.
    pub alloca_space: u32,
    /// Whole lines of YAML for every other key that is not at its default.
    pub other_keys: String,
    /// In a pass's output: the functions that the pass has made and this one calls. Their names hold for one run only.
    pub outlined: Vec<Function>,
}

/// An entry of `registers:`. Its class is in [`Function::classes`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Declaration {
    pub number: u32,
    pub preferred: Option<Register>,
    /// As a YAML flow.
    pub other_keys: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    NoPhis,
    Ssa,
    NoVirtualRegisters,
}

pub(crate) const PROPERTY_KEYS: [(&str, Property); 3] =
    [("noPhis", Property::NoPhis), ("isSSA", Property::Ssa), ("noVRegs", Property::NoVirtualRegisters)];

impl From<Property> for u32 {
    fn from(property: Property) -> u32 {
        property as u32
    }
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
    /// The IR block that it came from.
    pub name: Option<Name>,
    /// What stands in parentheses after the label, but for `landing-pad`.
    pub attributes: Option<Name>,
    /// Printed only while there is one for each successor.
    pub probabilities: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub stack_size: u64,
    /// `isCalleeSavedInfoValid`: prologue and epilogue are in place.
    pub callee_saves_valid: bool,
    pub objects: Vec<StackObject>,
    /// Whole lines of YAML, not indented, for the other keys of `frameInfo:` that are not at their default.
    pub other_keys: String,
}

impl Frame {
    pub fn has_variable_size(&self) -> bool {
        self.objects.iter().any(|object| object.size.is_none())
    }

    /// Whether it says that the callee-saved registers are saved. Older releases print only their slots.
    pub fn has_saves(&self) -> bool {
        self.callee_saves_valid || self.objects.iter().any(|object| object.saved_register.is_some())
    }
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
    /// Without the `$`.
    pub saved_register: Option<Name>,
    /// `callee-saved-restored: false`: the epilogue does not reload `saved_register`.
    pub not_restored: bool,
    /// As a YAML flow.
    pub other_keys: Option<Name>,
}

impl StackObject {
    /// The value of one of [`Self::other_keys`].
    pub fn key(&self, key: &str) -> Option<&'static str> {
        let mut items = self.other_keys?.as_str().split(',');
        Some(items.find_map(|item| item.trim().strip_prefix(key)?.strip_prefix(':'))?.trim())
    }

    /// Its place in the block that `localstackalloc` has laid out.
    pub fn local_offset(&self) -> Option<i64> {
        self.key("local-offset")?.parse().ok()
    }
}

impl Function {
    /// The value of a key such as `localFrameSize`, or 0 if it is at its default.
    pub fn size_under(&self, key: &str) -> u64 {
        self.key(key).and_then(|size| size.parse().ok()).unwrap_or(0)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }

    /// The unquoted value of a one-line key in [`Self::other_keys`] or `frameInfo:`, at any depth.
    pub fn key(&self, key: &str) -> Option<&str> {
        let mut lines = self.other_keys.lines().chain(self.frame.other_keys.lines());
        let value = lines.find_map(|line| line.trim_start().strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim().trim_matches(['\'', '"']))
    }

    /// Whether GlobalISel has yet to select it.
    pub fn has_types(&self) -> bool {
        !self.types.is_empty()
    }

    /// Whether llc would infer `property` from the body.
    pub fn implies(&self, property: Property) -> bool {
        let is_virtual = |register: Register| matches!(register, Register::Virtual(_));
        match property {
            Property::NoPhis => !self.instructions().any(Instruction::is_phi),
            Property::NoVirtualRegisters => self.classes.is_empty(),
            Property::Ssa => {
                let mut defined = FxHashSet::default();
                let mut defs = self.instructions().flat_map(Instruction::defs).filter(|def| is_virtual(def.register));
                defs.all(|def| def.subregister.is_none() && defined.insert(def.register))
            }
        }
    }

    /// Completes the memory operands that have pointers for a type, such as `(load (p3))`, given the size of a type.
    pub fn size_pointers(&mut self, bytes_of: impl Fn(&str) -> Option<u64>) {
        for memory in self.instructions_mut().flat_map(|instruction| &mut instruction.memory) {
            let Some(bytes) = memory.value_type.filter(|_| memory.size.is_none()).and_then(|name| bytes_of(&name))
            else {
                continue;
            };
            memory.size = Some(bytes);
            if std::mem::take(&mut memory.aligned_like_pointer) {
                memory.align_base(bytes.next_power_of_two());
            }
        }
    }
}
