//! LLVM's machine IR, from text to data and back. This crate knows no target.
//!
//! ```
//! use passproof_mir::Module;
//!
//! let module = Module::parse("name: f\nbody: |\n  bb.0:\n    %7:gpr32 = COPY $w0\n", "f.mir")?;
//! let function = module.functions[0].renumbered();
//! assert_eq!(function.blocks[0].instructions[0].to_string(), "%0 = COPY $w0");
//! # Ok::<(), passproof_mir::ParseError>(())
//! ```

mod bundle;
mod function;
mod instruction;
pub mod ir;
mod low_level_type;
mod memory;
mod name;
mod numbering;
mod outlined;
mod parse;
mod print;
mod same_code;

pub use bundle::bundle;
pub use function::{Block, Declaration, Frame, Function, Property, StackObject, VirtualRegisters};
pub use instruction::{
    Flag, Flags, Instruction, Operand, Register, RegisterFlag, RegisterOperand, SymbolKind, SymbolOperand,
    VirtualRegister,
};
pub use low_level_type::LowLevelType;
pub use memory::{MemoryFlag, MemoryOperand, Ordering, Pointer};
pub use name::{Name, common_name};
pub use parse::{Document, Documents, ParseError, documents, read_file};
pub use print::{DEBUG_METADATA, module_text};

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// The largest text of one function: some 300,000 instructions.
pub const MAX_FUNCTION_BYTES: usize = 32 << 20;
/// The deepest nesting of brackets, YAML collections and IR types.
pub const MAX_NESTING: usize = 64;

/// A `.mir` file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The embedded LLVM IR, not indented.
    pub ir: Option<String>,
    pub functions: Vec<Function>,
}
