//! What a target says of the code that instruction selection makes, where its rows do not tell.

use passproof_mir::{Flags, Instruction, MemoryFlag, Name, Operand, Ordering, Register, SymbolOperand};
use passproof_semantics::{Field, Range, Row, Target};

use super::Ssa;
use crate::Subtarget;

pub(crate) trait Selector: Sync {
    fn architecture(&self) -> &'static str;

    /// A campaign goes through these unless it is given a CPU.
    fn subtargets(&self) -> &'static [Subtarget];

    /// `accepts` asks whether the LLVM under test reads an instruction.
    fn registers(&self, target: &Target, accepts: &dyn Fn(&str) -> bool) -> Registers;

    /// Whether the row may stand anywhere in SSA code. Of branches, only the conditional ones count.
    fn selects(&self, row: &Row, target: &Target, accepts: &dyn Fn(&str) -> bool) -> bool;

    /// The opcodes that most code consists of, with blanks between.
    fn usual_opcodes(&self) -> &'static str;

    /// IR attributes that change what the back end does.
    fn attributes(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whole lines of YAML that every function needs.
    fn function_keys(&self, _target: &Target) -> String {
        String::new()
    }

    /// The class of the virtual registers that a field gets. Few classes should serve all rows.
    fn class(&self, row: &Row, field: &Field, target: &Target) -> Option<Name>;

    /// The operand for a field, where any register of its class or any number of its range would not do.
    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, earlier: &[Operand]) -> Option<Operand>;

    /// Writes what the instruction reads from physical registers, and adds what else it needs.
    fn prepare(&self, f: &mut Ssa, row: &Row, instruction: &mut Instruction);

    /// Copies what the instruction has left in physical registers, for later ones to read.
    fn conclude(&self, _f: &mut Ssa, _row: &Row) {}

    /// `None` leaves an access with no memory operand, and with any value for its address.
    fn transfer(&self, row: &Row, target: &Target) -> Option<Transfer>;

    /// The immediate that stands for an offset in bytes.
    fn offset_operand(&self, row: &Row, bytes: i64, target: &Target) -> i64;

    /// Computes a value of a class that no argument, copy or subregister gives.
    fn make(&self, _f: &mut Ssa, _class: Name) -> Option<Register> {
        None
    }

    /// Here and below, the class is one of [`Registers::integers`].
    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register;

    /// `amount` is below 256 in size.
    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register;

    /// A number below 16.
    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register;

    /// Of a stack object, a global or an external symbol.
    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register>;

    fn branch_if(&self, f: &mut Ssa, comparison: Comparison, block: u32);

    fn jump(&self, block: u32, target: &Target) -> String;

    fn call(&self, f: &mut Ssa) -> Call;

    /// Here and below, the registers that are passed follow the text as implicit operands.
    fn tail_call(&self, _target: &Target) -> Option<&'static str> {
        None
    }
}

/// The register classes and the calling convention.
#[derive(Default)]
pub(crate) struct Registers {
    /// The classes that are counted and compared.
    pub integers: Vec<Name>,
    /// The class and the address space of a stack object's address. Only one of `integers` is stepped.
    pub stack_address: (Name, u32),
    /// For each class that has any, the physical registers that carry arguments and results. None overlaps another.
    pub arguments: Vec<(Name, Vec<Name>)>,
    pub parts: Vec<Parts>,
    /// Whether an operand of any instruction may name a subregister, and not only that of a `COPY`.
    pub reads_parts_directly: bool,
    /// Pairs of classes between which a `COPY` may go.
    pub copies: Vec<[Name; 2]>,
    /// Those that inline assembly may clobber, beside the arguments.
    pub clobberable: Vec<Name>,
    /// Those that rows name and that always hold a value.
    pub reserved: Vec<Name>,
    /// One that passes on SSA form take to have no `killed` flags, as selection sets none.
    pub never_killed: Option<Register>,
    /// The two that a landing pad gets. With none, nothing throws.
    pub exception: Vec<Name>,
    pub has_calls: bool,
    pub return_instruction: &'static str,
}

/// The subregisters of one size that a class has.
pub(crate) struct Parts {
    pub whole: Name,
    pub part: Name,
    pub indices: Vec<Name>,
    /// Whether they make up all of it.
    pub are_all: bool,
}

impl Parts {
    pub fn all(whole: &str, part: &str, indices: &str) -> Self {
        Self { whole: whole.into(), part: part.into(), indices: Registers::names(indices), are_all: true }
    }

    pub fn low(whole: &str, part: &str, index: &str) -> Self {
        Self { are_all: false, ..Self::all(whole, part, index) }
    }
}

impl Registers {
    pub fn names(words: &str) -> Vec<Name> {
        words.split_whitespace().map(Name::from).collect()
    }

    pub fn numbered(prefix: &str, numbers: impl Iterator<Item = u32>) -> Vec<Name> {
        numbers.map(|number| Name::from(&format!("{prefix}{number}"))).collect()
    }

    pub fn by_class(lists: &[(&str, &str)]) -> Vec<(Name, Vec<Name>)> {
        lists.iter().map(|&(class, names)| (class.into(), Self::names(names))).collect()
    }

    pub(super) fn arguments_of(&self, class: Name) -> &[Name] {
        self.arguments.iter().find(|(own, _)| *own == class).map_or(&[], |(_, names)| names)
    }
}

/// How a load or a store finds its address.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    /// The position of the pointer.
    pub base: Option<usize>,
    /// The position at which a stack object may stand for the pointer.
    pub frame_index: Option<usize>,
    /// The position of the constant offset, with the bytes that it can hold.
    pub offset: Option<(usize, Range)>,
    /// A register or a symbol is added too.
    pub has_index: bool,
    /// The access is at the pointer, and the offset is its step.
    pub is_post_indexed: bool,
    /// The position of the moved pointer.
    pub writeback: Option<usize>,
    pub bytes: Option<u32>,
    /// What the hardware needs, in bytes.
    pub alignment: u32,
    pub address_space: u32,
    pub flags: Flags<MemoryFlag>,
    pub ordering: Ordering,
}

impl Transfer {
    pub fn new(base: Option<usize>, bytes: Option<u32>, alignment: u32) -> Self {
        Self {
            base,
            frame_index: None,
            offset: None,
            has_index: false,
            is_post_indexed: false,
            writeback: None,
            bytes,
            alignment,
            address_space: 0,
            flags: Flags::default(),
            ordering: Ordering::NotAtomic,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Predicate {
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

impl Predicate {
    pub const ALL: [Self; 10] =
        [Self::Eq, Self::Ne, Self::Slt, Self::Sle, Self::Sgt, Self::Sge, Self::Ult, Self::Ule, Self::Ugt, Self::Uge];

    /// As ARM and AArch64 number their conditions.
    #[cfg(any(feature = "aarch64", feature = "arm"))]
    pub fn condition_code(self) -> i64 {
        [0, 1, 11, 13, 12, 10, 3, 9, 8, 2][self as usize]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    pub class: Name,
    pub left: Register,
    /// A register, or a number from -2 to 255.
    pub right: Operand,
    pub predicate: Predicate,
}

/// The instructions of a call sequence.
pub(crate) struct Call {
    pub start: &'static str,
    /// The registers that are passed and returned follow it as implicit operands.
    pub call: String,
    pub end: &'static str,
    /// Whether instruction selection works out `maxCallFrameSize`.
    pub has_frame_size: bool,
}
