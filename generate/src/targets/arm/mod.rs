//! Functions for ARM, Thumb-2 and Thumb-1.

mod accesses;
pub(super) mod alphabet;
mod code;
mod computations;
mod frame;
pub(super) mod ir;
mod pointers;
mod runs;
pub(super) mod selector;

use code::Piece::{AnyAccess, Call, Compare, Compute, Condition, Copy, Repeat, Run, Step, Stream, Vector};
use code::{Stage, write};

use crate::{Profile, Subtarget};

/// The attributes repeat the instruction set, so that functions for several of these can share one file.
const SUBTARGETS: &[Subtarget] = &[
    Subtarget::new("armv7-linux-gnueabihf", "cortex-a15", "-thumb-mode"),
    Subtarget::new("thumbv7-linux-gnueabihf", "cortex-a15", "+thumb-mode"),
    Subtarget::new("thumbv6m-none-eabi", "cortex-m0", "+thumb-mode"),
    Subtarget::new("thumbv8.1m.main-none-eabihf", "cortex-m55", "+thumb-mode"),
    Subtarget::new("armv7s-linux-gnueabihf", "swift", "-thumb-mode"),
    Subtarget::new("thumbv7m-none-eabi", "cortex-m3", "+thumb-mode"),
    Subtarget::new("armv5te-none-eabi", "arm926ej-s", "-thumb-mode,+strict-align"),
    Subtarget::new("thumbv4t-none-eabi", "arm7tdmi", "+thumb-mode,+strict-align"),
    Subtarget::new("armebv7-linux-gnueabihf", "cortex-a9", "-thumb-mode"),
];

const SCHEDULED: &[Subtarget] = &[
    Subtarget::new("armv8r-none-eabihf", "cortex-r52", "-thumb-mode"),
    Subtarget::new("thumbv7-linux-gnueabihf", "cortex-a9", "+thumb-mode"),
    Subtarget::new("armv7s-linux-gnueabihf", "swift", "-thumb-mode"),
    Subtarget::new("thumbv8.1m.main-none-eabihf", "cortex-m55", "+thumb-mode"),
    Subtarget::new("armv8a-linux-gnueabihf", "cortex-a57", "-thumb-mode"),
    Subtarget::new("thumbv6m-none-eabi", "cortex-m0", "+thumb-mode"),
];

const fn profile(passes: &'static [&'static str], write: fn(&mut crate::Builder)) -> Profile {
    Profile { passes, architecture: "arm", subtargets: SUBTARGETS, llc_args: &[], write }
}

pub(super) const PROFILES: &[Profile] = &[
    profile(&["arm-ldst-opt"], |b| {
        (b.may_have_debug_info, b.may_have_bundles) = (true, true);
        let pieces = [
            (45, Run),
            (10, AnyAccess),
            (8, Step),
            (14, Compute),
            (4, Compare),
            (3, Vector),
            (12, Condition),
            (2, Call),
        ];
        write(b, Stage::LaidOut, &pieces);
    }),
    profile(&["arm-prera-ldst-opt"], |b| {
        let pieces =
            [(40, Run), (18, Stream), (8, AnyAccess), (5, Step), (16, Compute), (3, Compare), (3, Vector), (2, Call)];
        write(b, Stage::Ssa, &pieces);
    }),
    Profile {
        subtargets: SCHEDULED,
        llc_args: &["-enable-misched"],
        ..profile(&["machine-scheduler"], |b| {
            let pieces = [(10, Run), (25, AnyAccess), (5, Step), (35, Compute), (8, Compare), (10, Vector), (2, Call)];
            write(b, Stage::WithoutPhis, &pieces);
        })
    },
    Profile {
        subtargets: SCHEDULED,
        llc_args: &["-enable-post-misched"],
        ..profile(&["postmisched"], |b| {
            let pieces = [
                (10, Run),
                (25, AnyAccess),
                (5, Step),
                (35, Compute),
                (8, Compare),
                (10, Vector),
                (12, Condition),
                (2, Call),
            ];
            write(b, Stage::LaidOut, &pieces);
        })
    },
    profile(&["machine-cp"], |b| {
        let pieces = [
            (40, Copy),
            (2, Run),
            (14, AnyAccess),
            (20, Compute),
            (3, Compare),
            (16, Vector),
            (6, Condition),
            (3, Call),
        ];
        write(b, Stage::Allocated, &pieces);
    }),
    profile(&["machine-cse", "machine-sink", "peephole-opt", "dead-mi-elimination"], |b| {
        let pieces = [
            (32, Compute),
            (16, Repeat),
            (16, Compare),
            (10, Copy),
            (14, AnyAccess),
            (8, Vector),
            (3, Step),
            (2, Call),
        ];
        write(b, Stage::Branching, &pieces);
    }),
];
