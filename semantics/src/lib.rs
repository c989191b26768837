//! What machine instructions, packets and functions do.
//!
//! A target describes each instruction once, as a [`Row`] of its [`Table`]. A [`Program`] is a function decoded
//! against that table, and a [`Machine`] runs its blocks on terms. The interpreter, the prover, the legality
//! rules and the generators all read those rows.

mod architecture;
mod assembly;
mod block_address;
mod edges;
mod exclusive_loop;
mod fork;
mod frame;
mod generic;
mod gpu;
mod graph;
mod interpreter;
mod lane_view;
mod liveness;
mod machine;
mod nesting;
mod numbers;
mod op;
mod outline;
mod outlining;
mod pool;
mod program;
mod pseudos;
mod registers;
mod resolution;
mod rules;
pub mod scheduling;
mod stack_guard;
mod storage;
mod structure;
mod table;
mod target;
pub mod targets;
mod trace;
mod vliw;
mod world;

pub use architecture::{Abi, Architecture, VirtualClass, saves_like_c};
pub use exclusive_loop::{CompareAndSwap, ExclusiveLoop, is_compare_and_swap, with_exclusive_loops};
pub use fork::{Model, ModelError};
pub use frame::{Anchor, FrameAddress, FrameConvention, FrameLayout, IdealFrame, LaidOutStack, ObjectId, Placement};
pub use frame::{FrameStep, IdealEpilogue, SIZED_VECTOR, StackOrigin, WaveFrame, WaveStack};
pub use generic::memory::LONGEST_EXPANDED;
pub use generic::{GenericTarget, Routine, TransferPart, routine_called_by};
pub use gpu::{Gpu, WaveFacts};
pub use graph::Graph;
pub use interpreter::{Execution, Stop, Turn, interpret};
pub use lane_view::{LaneView, alike_if_undefined};
pub use liveness::{Liveness, PlaceSet, annotate_liveness, lost_across_calls};
pub use machine::{At, Bits, Destination, Exit, Latitude, Machine, Return, Unmodelled};
pub use nesting::Nesting;
pub use numbers::{number_of, unknown};
pub use op::{Key, Op, Site};
pub use outlining::{Linkage, OutliningConvention};
pub use passproof_smt::{Mode, Term, scope};
pub use pool::pool_alignment;
pub use program::{Bundle, DecodeError, Distrust, Point, Program, ProgramBlock, SelectionStage};
pub use registers::{Definitions, Registers};
pub use rules::{Claim, Lapse, Violation, is_legal, lapses, violations, violations_but_liveness};
pub use stack_guard::{loads_stack_guard, with_stack_guard_in_table};
pub use storage::{Place, Slot, Storage};
pub use structure::Statement;
pub use table::{Class, Field, FieldKind, Range, Row, Table, Trait};
pub use target::{Features, Target, TargetError};
pub use trace::{Memories, Step, Trace, Transfer};
pub use vliw::Vliw;
pub use world::{Access, Described, Effect, EffectKind, Space, StackTop, World};
