//! Every opcode that is not excused, and packets of them, against QEMU.

use std::collections::BTreeSet;

use passproof_conformance::{Driver, Effort, Standing, Tools, idle_excuses, standing};
use passproof_passes::llc::Llc;

const STATES_AN_OPCODE: usize = 1_000;

/// `CONFORMANCE_SEED` asks for other cases than the usual ones.
fn effort(cases: usize, states: usize) -> Effort {
    let seed = std::env::var("CONFORMANCE_SEED").map_or(1, |seed| seed.parse().unwrap());
    Effort { seed, cases, states }
}

pub fn tools() -> Tools {
    Tools::beside(&Llc::discover().into_iter().find(|llc| llc.major() == 22).expect("LLVM 22 is installed"))
}

pub fn driver(name: &str) -> &'static Driver {
    Driver::all().find(|driver| driver.name == name).unwrap()
}

/// `CONFORMANCE_OPCODES` narrows the run to the opcodes that begin with one of its words.
fn assert_agreement(name: &str) {
    let mut rows = driver(name).rows();
    assert!(!rows.is_empty());
    if let Ok(stems) = std::env::var("CONFORMANCE_OPCODES") {
        rows.retain(|row| stems.split_whitespace().any(|stem| row.opcode.starts_with(stem)));
    }
    let tallies = driver(name).check(&tools(), &rows, effort(16, 64)).unwrap();
    let failed = rows.iter().zip(&tallies).filter(|(_, it)| it.agreed < STATES_AN_OPCODE || !it.problems.is_empty());
    let failed: Vec<String> = failed.map(|(row, it)| format!("{}: {}", row.opcode, it.problems[0])).collect();
    assert!(failed.is_empty(), "{} of {} opcodes:\n{}", failed.len(), rows.len(), failed.join("\n"));
    println!("{name}: {} opcodes, {} states", rows.len(), tallies.iter().map(|it| it.agreed).sum::<usize>());
}

macro_rules! drivers {
    ($($feature:literal $test:ident $name:literal,)*) => {
        $(
            #[cfg(feature = $feature)]
            #[test]
            fn $test() {
                assert_agreement($name);
            }
        )*

        #[test]
        fn every_driver_is_run() {
            assert!(Driver::all().all(|driver| [$($name),*].contains(&driver.name)));
        }
    };
}

drivers! {
    "hexagon" hexagon_opcodes "hexagon",
    "arm" arm_opcodes "arm",
    "arm" armv5_opcodes "armv5",
    "arm" thumb2_opcodes "thumb2",
    "arm" thumb1_opcodes "thumb1",
    "arm" arm_big_endian_accesses "arm-big-endian",
    "aarch64" aarch64_opcodes "aarch64",
    "aarch64" aarch64_tags "aarch64-tags",
    "aarch64" aarch64_big_endian_accesses "aarch64-big-endian",
    "riscv" riscv32_opcodes "riscv32",
    "riscv" riscv64_opcodes "riscv64",
    "x86" x86_opcodes "x86-64",
}

#[test]
fn packets() {
    const PACKETS: usize = 3_000;
    for driver in Driver::all().filter(|driver| driver.has_packets()) {
        let tally = driver.check_packets(&tools(), effort(PACKETS, 32)).unwrap();
        assert!(tally.problems.is_empty(), "{} packets:\n{}", tally.problems.len(), tally.problems.join("\n"));
        assert_eq!(tally.agreed, PACKETS * 32);
    }
}

#[test]
fn every_opcode_is_run_by_a_driver_or_excused() {
    for architecture in Driver::all().map(|driver| driver.target().architecture) {
        let drivers = Driver::all().filter(|driver| driver.target().architecture.name() == architecture.name());
        let run: BTreeSet<&str> = drivers.flat_map(Driver::rows).map(|row| row.opcode.as_str()).collect();
        let opcodes = architecture.table().rows().map(|row| row.opcode.as_str());
        let claimed: BTreeSet<&str> = opcodes.filter(|it| standing(architecture, it) == Standing::Checked).collect();
        assert_eq!(claimed.symmetric_difference(&run).collect::<Vec<_>>(), [&""; 0]);
        assert_eq!(idle_excuses(architecture), [""; 0]);
    }
}
