//! Hexagon functions: after register allocation for combining and packetizing, and in SSA form for the passes
//! before it.

pub(super) mod alphabet;
mod code;
mod compute;
mod control;
mod fields;
pub(super) mod ir;
mod memory;
mod pointers;
pub(super) mod selector;
mod transfers;

use code::{Code, Mix};

use crate::{Builder, Profile, Subtarget};

/// V60 has no `:mem_noshuf`, and fewer slots for jumps. V67T is a tiny core, with three slots.
const SUBTARGETS: &[Subtarget] = &[
    Subtarget::new("hexagon", "hexagonv66", ""),
    Subtarget::new("hexagon", "hexagonv60", ""),
    Subtarget::new("hexagon", "hexagonv68", ""),
    Subtarget::new("hexagon", "hexagonv67t", ""),
];

const fn profile(passes: &'static [&'static str], write: fn(&mut Builder)) -> Profile {
    Profile { passes, architecture: "hexagon", subtargets: SUBTARGETS, llc_args: &[], write }
}

pub(super) const PROFILES: &[Profile] = &[
    profile(&["hexagon-copy-combine"], |b| {
        b.may_have_debug_info = true;
        // Only code that is built for size gets `CONST64`.
        b.function.ir_attributes = b.chance(25).then(|| "optsize".into());
        Code::new(b, COMBINING).allocated(b, 20);
    }),
    profile(&["hexagon-packetizer"], |b| {
        b.may_have_debug_info = true;
        // LLVM forms none for a tiny core, because its packetizer cannot place them there.
        Code { has_new_value_jumps: b.target.has("nvj"), ..Code::new(b, PACKETS) }.allocated(b, 35);
    }),
    profile(&["hexagon-gen-mux"], |b| Code::new(b, MUXES).allocated(b, 20)),
    profile(&["amode-opt"], |b| Code::new(b, ADDRESSES).allocated(b, 60)),
    profile(&["machine-cp"], |b| Code::new(b, COPIES).allocated(b, 30)),
    profile(&["hexagon-bit-simplify"], |b| Code::new(b, BITS).ssa(b, 25)),
    profile(&["hexagon-widen-loads", "hexagon-widen-stores"], |b| Code::new(b, RUNS).ssa(b, 10)),
    profile(&["machine-cse", "peephole-opt", "dead-mi-elimination"], |b| Code::new(b, REDUNDANT).ssa(b, 50)),
    profile(&["machine-sink"], |b| Code::new(b, REDUNDANT).ssa(b, 100)),
];

const COMBINING: Mix = &[
    (30, Code::transfer_pair),
    (12, Code::transfer),
    (14, Code::compute),
    (4, Code::conditional),
    (6, Code::load),
    (8, Code::store),
    (3, Code::call),
    (2, Code::system),
    (1, Code::marker),
];

const PACKETS: Mix = &[
    (20, Code::compute),
    (6, Code::transfer),
    (8, Code::compare),
    (10, Code::conditional),
    (5, Code::complementary),
    (12, Code::load),
    (14, Code::store),
    (6, Code::forwarded_store),
    (8, Code::walk),
    (3, Code::update_memory),
    (3, Code::move_pointer),
    (3, Code::call),
    (2, Code::system),
    (1, Code::marker),
];

const MUXES: Mix = &[
    (20, Code::selection),
    (5, Code::complementary),
    (8, Code::compare),
    (15, Code::compute),
    (5, Code::transfer),
    (5, Code::store),
    (2, Code::call),
];

const ADDRESSES: Mix = &[
    (20, Code::move_pointer),
    (12, Code::temporary_pointer),
    (5, Code::indexed_pointer),
    (12, Code::load),
    (10, Code::store),
    (3, Code::update_memory),
    (8, Code::compute),
    (6, Code::call),
];

const COPIES: Mix = &[
    (35, Code::copy),
    (20, Code::compute),
    (5, Code::conditional),
    (6, Code::load),
    (6, Code::store),
    (3, Code::call),
];

const BITS: Mix = &[
    (40, Code::rearrange_bits),
    (10, Code::compute),
    (8, Code::copy),
    (6, Code::transfer),
    (6, Code::compare),
    (8, Code::load),
    (14, Code::store),
];

const RUNS: Mix =
    &[(30, Code::run), (8, Code::compute), (4, Code::load), (4, Code::store), (4, Code::move_pointer), (1, Code::call)];

const REDUNDANT: Mix = &[
    (25, Code::compute),
    (14, Code::repeat),
    (14, Code::copy),
    (6, Code::transfer),
    (6, Code::compare),
    (8, Code::load),
    (6, Code::store),
    (2, Code::call),
];
