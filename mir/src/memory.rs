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

pub(crate) const ORDERING_WORDS: [(&str, Ordering); 6] = [
    ("unordered", Ordering::Unordered),
    ("monotonic", Ordering::Monotonic),
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcquireRelease),
    ("seq_cst", Ordering::SequentiallyConsistent),
];

/// The flags that precede `load` and `store`.
pub(crate) const MEMORY_FLAG_WORDS: [(&str, MemoryFlag); 4] = [
    ("volatile", MemoryFlag::Volatile),
    ("non-temporal", MemoryFlag::NonTemporal),
    ("dereferenceable", MemoryFlag::Dereferenceable),
    ("invariant", MemoryFlag::Invariant),
];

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
    /// The type as written, unless it is the scalar of `size` bytes.
    pub value_type: Option<Name>,
    /// Of the pointer before `offset` is added, where that is more than `alignment`.
    pub base_alignment: Option<u64>,
    /// The type is a pointer, whose size only the target knows, and the access is aligned to that size.
    /// Until [`crate::Function::size_pointers`] is called, `size` is `None` and `alignment` is 1.
    pub aligned_like_pointer: bool,
    /// Of a compare-and-exchange that fails.
    pub failure_ordering: Ordering,
    /// What stands inside `syncscope(...)`, with its quotes.
    pub sync_scope: Option<Name>,
    /// Such as `"amdgpu-noclobber"`, with their quotes.
    pub target_flags: Option<Name>,
    /// Such as `!range !3`, as written.
    pub other_metadata: Option<Name>,
    /// The function's `machineMetadataNodes`, one a line, where this operand's scopes may need them.
    pub machine_metadata: Option<Name>,
}

impl MemoryOperand {
    /// A plain `Load` or `Store` of `size` bytes through an unknown pointer.
    pub fn new(direction: MemoryFlag, size: u64, alignment: u64) -> Self {
        Self { flags: Flags::default().with(direction), size: Some(size), alignment, ..Self::default() }
    }

    pub fn is(&self, flag: MemoryFlag) -> bool {
        self.flags.has(flag)
    }

    /// Sets both alignments from that of the pointer before `offset` is added.
    pub(crate) fn align_base(&mut self, base: u64) {
        self.alignment = 1 << (base | self.offset as u64).trailing_zeros().min(63);
        self.base_alignment = (self.alignment != base).then_some(base);
    }
}
