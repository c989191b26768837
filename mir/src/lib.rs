//! LLVM's machine IR, from text to data and back. This crate knows no target.

mod function;
mod instruction;
mod memory;

pub use function::{Block, Frame, Function, StackObject, VirtualRegisters};
pub use instruction::{
    Flag, Flags, Instruction, Operand, Register, RegisterFlag, RegisterOperand, SymbolKind, SymbolOperand,
    VirtualRegister,
};
pub use memory::{MemoryFlag, MemoryOperand, Ordering, Pointer};

/// An interned word: an opcode, a register, a class or a symbol. Cheap to copy and to compare.
pub type Name = ustr::Ustr;
