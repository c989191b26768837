//! What a function of LLVM IR computes, for the part of the language that needs nothing from outside: integers of up to
//! 128 bits, floats, fixed vectors, branches, and memory behind pointer arguments.
//!
//! It gives the expected result of a program that is compiled and run, so it follows the LangRef and no back end.
//! Where the LangRef allows several results, a lane is [`Lane::Poison`], and nothing is expected of it.

mod evaluation;
mod floats;
mod function;
mod integers;
mod memory;
mod operations;
mod parser;
mod printer;
mod types;

pub use evaluation::{Environment, Evaluation, evaluate};
pub use floats::{from_f64, to_f64};
pub use function::{Function, Instruction, Source, Value};
pub use memory::{Difference, Memory, SLOT_BYTES};
pub use operations::{FLOAT_PREDICATES, INTEGER_PREDICATES, OPERATIONS, Operation, Shape, operation};
pub use parser::parse_functions;
pub use printer::module_text;
pub use types::{Element, Lane, Type, low_bits, sign_extended};
