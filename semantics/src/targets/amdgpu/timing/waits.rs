//! The counters of outstanding operations: what waits for each, and what each counts.

use passproof_mir::Register;
use smallvec::{SmallVec, smallvec};

use super::super::registers::scalar;
use super::super::{Direction, Transfer};
use super::COUNT;
use crate::{Field, Op, Row, Target};

/// By gfx12's names. Before it, `vmcnt` is the first three together, and `lgkmcnt` the last two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Counter {
    Load,
    Sample,
    Bvh,
    Store,
    Export,
    Ds,
    Scalar,
}

use Counter::{Bvh, Ds, Export, Load, Sample, Scalar, Store};

pub(super) const COUNTERS: [Counter; 7] = [Load, Sample, Bvh, Store, Export, Ds, Scalar];

/// A counter, and the offset and width of its field in a wait's immediate.
type CountField = (Counter, u32, u32);

const SPLIT_WAITS: &[(&str, &[CountField])] = &[
    ("S_WAIT_LOADCNT", &[(Load, 0, 6)]),
    ("S_WAIT_SAMPLECNT", &[(Sample, 0, 6)]),
    ("S_WAIT_BVHCNT", &[(Bvh, 0, 3)]),
    ("S_WAIT_STORECNT", &[(Store, 0, 6)]),
    ("S_WAIT_EXPCNT", &[(Export, 0, 3)]),
    ("S_WAIT_DSCNT", &[(Ds, 0, 6)]),
    ("S_WAIT_KMCNT", &[(Scalar, 0, 5)]),
    ("S_WAIT_LOADCNT_DSCNT", &[(Load, 8, 6), (Ds, 0, 6)]),
    ("S_WAIT_STORECNT_DSCNT", &[(Store, 8, 6), (Ds, 0, 6)]),
];

/// The fact that a wait's row carries.
#[derive(Clone, Copy)]
enum Wait {
    /// `S_WAITCNT`, whose fields depend on the generation.
    Combined,
    Fields(&'static [CountField]),
}

/// A `_soft` wait is one that `si-insert-waitcnts` may relax.
pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for suffix in ["", "_soft"] {
        let row = |name: &str, fields: &[Field], wait: Wait| {
            Row::new(format!("{name}{suffix}").as_str(), fields.iter().copied(), |_| {}).fact(wait)
        };
        rows.push(row("S_WAITCNT", &[COUNT], Wait::Combined));
        let stores =
            row("S_WAITCNT_VSCNT", &[Field::register("sdst", scalar(32)), COUNT], Wait::Fields(&[(Store, 0, 6)]));
        rows.push(stores.only(|target| matches!(target.generation(), 10 | 11)));
        for &(name, fields) in SPLIT_WAITS {
            if suffix.is_empty() || matches!(fields, [(counter, ..)] if *counter != Export) {
                rows.push(row(name, &[COUNT], Wait::Fields(fields)).since(12));
            }
        }
    }
    rows
}

pub(super) fn is_wait(op: &Op) -> bool {
    op.fact::<Wait>().is_some()
}

/// How many operations each counter may still have outstanding once the instruction is done.
pub(super) fn limits(op: &Op, target: &Target) -> SmallVec<[(Counter, u32); 6]> {
    let (Some(&wait), Some(immediate)) = (op.fact::<Wait>(), op.immediate("simm16")) else { return SmallVec::new() };
    // A register adds to the count, by an amount that is not known here.
    if op.register("sdst").is_some_and(|added| added != Register::physical("sgpr_null")) {
        return SmallVec::new();
    }
    let bits = |offset: u32, width: u32| (immediate >> offset) as u32 & ((1 << width) - 1);
    let counts: SmallVec<[(Counter, u32, u32); 6]> = match wait {
        Wait::Fields(fields) => fields.iter().map(|&(counter, at, width)| (counter, bits(at, width), width)).collect(),
        Wait::Combined => {
            let ((vm, vm_width), export, (lgkm, lgkm_width)) = match target.generation() {
                ..=8 => ((bits(0, 4), 4), bits(4, 3), (bits(8, 4), 4)),
                9 => ((bits(14, 2) << 4 | bits(0, 4), 6), bits(4, 3), (bits(8, 4), 4)),
                10 => ((bits(14, 2) << 4 | bits(0, 4), 6), bits(4, 3), (bits(8, 6), 6)),
                _ => ((bits(10, 6), 6), bits(0, 3), (bits(4, 6), 6)),
            };
            let vector = [Load, Sample, Bvh].map(|counter| (counter, vm, vm_width));
            vector
                .into_iter()
                .chain([(Export, export, 3), (Ds, lgkm, lgkm_width), (Scalar, lgkm, lgkm_width)])
                .collect()
        }
    };
    // All ones is no wait.
    counts.into_iter().filter(|&(_, count, width)| count != (1 << width) - 1).map(|it| (it.0, it.1)).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// It surely counts, and completes in order with the others that do.
    InOrder,
    /// Only a count of 0 tells that it is complete.
    Unordered,
}

use Order::{InOrder, Unordered};

const SCALAR_MEMORY: &[&str] = &[
    "S_LOAD",
    "S_BUFFER_",
    "S_STORE",
    "S_ATOMIC",
    "S_SCRATCH",
    "S_DCACHE",
    "S_GL1",
    "S_ATC",
    "S_MEM",
    "S_SENDMSG",
    "S_GET_",
    "S_BARRIER_SIGNAL_ISFIRST",
];
const VECTOR_MEMORY: &[&str] =
    &["FLAT_", "GLOBAL_", "SCRATCH_", "BUFFER_", "TBUFFER_", "IMAGE_", "SI_SPILL_V", "SI_SPILL_A"];
const EXPORTS: &[&str] = &["EXP", "LDS_", "DS_PARAM", "DS_DIRECT"];

/// The counters that may count the instruction. Naming one too many can only lose a proof.
pub(super) fn counted_by(op: &Op, target: &Target) -> SmallVec<[(Counter, Order); 7]> {
    let (opcode, generation) = (op.opcode(), target.generation());
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.starts_with(prefix));
    if op.mask().is_some() || op.is_assembly() {
        return COUNTERS.iter().map(|&counter| (counter, Unordered)).collect();
    }
    if is_among(SCALAR_MEMORY) {
        return smallvec![(Scalar, Unordered)];
    }
    if is_among(EXPORTS) {
        return smallvec![(Export, Unordered)];
    }
    if opcode.starts_with("DS_") {
        let is_local = op.immediate("gds") == Some(0);
        return if is_local { smallvec![(Ds, InOrder)] } else { smallvec![(Ds, Unordered), (Export, Unordered)] };
    }
    if !is_among(VECTOR_MEMORY) {
        return SmallVec::new();
    }
    let direction = op.fact::<Transfer>().map(|transfer| transfer.direction);
    let has_result = op.instruction.operands.first().and_then(|it| it.register()).is_some_and(|it| it.is_def());
    let is_flat = opcode.starts_with("FLAT_");
    let order = if is_flat { Unordered } else { InOrder };
    let mut counters: SmallVec<[(Counter, Order); 7]> = match direction {
        _ if generation >= 12 && has_result && opcode.starts_with("IMAGE_") => {
            smallvec![(Load, Unordered), (Sample, Unordered), (Bvh, Unordered)]
        }
        None => smallvec![(Load, Unordered), (Store, Unordered)],
        Some(Direction::Store | Direction::Atomic) if generation >= 10 && !has_result => smallvec![(Store, order)],
        Some(_) => smallvec![(Load, order)],
    };
    if is_flat {
        counters.push((Ds, Unordered));
    }
    // gfx6 reads the data of a store late.
    if generation == 6 && direction != Some(Direction::Load) {
        counters.push((Export, Unordered));
    }
    counters
}
