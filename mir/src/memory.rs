//! Memory operands: what follows `::` on an instruction.

use crate::{Flags, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryFlag {
    Load,
    Store,
    Volatile,
    NonTemporal,
    Dereferenceable,
    Invariant,
}

impl From<MemoryFlag> for u32 {
    fn from(flag: MemoryFlag) -> u32 {
        flag as u32
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

/// What a memory operand says that the access points into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pointer {
    /// Nothing, or `unknown-address`.
    #[default]
    Unknown,
    /// `%ir.p` or `%ir.3`, unquoted and without the prefix.
    Value(Name),
    /// `@g`, unquoted.
    Global(Name),
    /// An IR constant between backticks, such as `ptr poison`, without them.
    Constant(Name),
    Stack(u32),
    FixedStack(u32),
    /// `stack`: the outgoing arguments.
    CallFrame,
    /// `constant-pool`, `got`, `jump-table` or `call-entry ...`, as written. None is ever stored to.
    Table(Name),
    /// `custom "..."`, as written.
    Custom(Name),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryOperand {
    pub flags: Flags<MemoryFlag>,
    pub ordering: Ordering,
    /// In bytes; `None` for `unknown-size` and for scalable vectors.
    pub size: Option<u64>,
    pub pointer: Pointer,
    pub offset: i64,
    /// Of the access itself, in bytes, with LLVM's default filled in.
    pub alignment: u64,
    pub address_space: u32,
    pub tbaa: Option<Name>,
    pub alias_scope: Option<Name>,
    pub noalias: Option<Name>,
}

impl MemoryOperand {
    /// A plain `Load` or `Store` of `size` bytes through an unknown pointer.
    pub fn new(direction: MemoryFlag, size: u64, alignment: u64) -> Self {
        Self { flags: Flags::default().with(direction), size: Some(size), alignment, ..Self::default() }
    }

    pub fn is(&self, flag: MemoryFlag) -> bool {
        self.flags.has(flag)
    }
}
