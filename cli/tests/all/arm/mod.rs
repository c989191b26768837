//! 32-bit ARM.

mod campaigns;
mod equivalence;
mod meanings;
mod rules;

use passproof_mir::{Function, Module};
use passproof_semantics::Target;

const ARM: (&str, &str) = ("armv7-linux-gnueabihf", "cortex-a15");
const BIG_ENDIAN: (&str, &str) = ("armebv7-linux-gnueabihf", "cortex-a15");
const THUMB2: (&str, &str) = ("thumbv8.1m.main-none-eabihf", "cortex-m55");
const THUMB1: (&str, &str) = ("thumbv6m-none-eabi", "");

fn target((triple, cpu): (&str, &str)) -> Target {
    Target::new(triple, cpu, "").unwrap()
}

/// A function of one block. Instructions are separated by `;`, and `@al` stands for the condition that always holds.
fn function(instructions: &str) -> Function {
    let lines = instructions.replace("@al", "14, $noreg").replace(';', "\n    ");
    Module::parse(&format!("name: f\nbody: |\n  bb.0:\n    {lines}\n"), "f.mir").unwrap().functions.remove(0)
}

#[test]
fn triples_cpus_and_attributes_choose_the_instruction_set() {
    use passproof_semantics::targets::arm::InstructionSet::{self, Arm, Thumb1, Thumb2};
    let cases = [
        ("arm-linux-gnueabi", "", "", Arm),
        ("armv7a-none-eabi", "generic", "+thumb-mode", Thumb2),
        ("thumbv7---eabi", "", "", Thumb2),
        ("thumbv7-none-eabi", "", "+armv7-a,-thumb-mode", Arm),
        ("thumbv8m.base-none-eabi", "", "", Thumb1),
        ("thumbv8.1m.main-none-eabi", "", "", Thumb2),
        ("thumbebv8.2a-none-eabi", "", "", Thumb2),
        ("arm-none-eabi", "cortex-m0", "", Thumb1),
        ("thumb-none-eabi", "arm1156t2-s", "", Thumb2),
    ];
    for (triple, cpu, attrs, set) in cases {
        let target = Target::new(triple, cpu, attrs).unwrap();
        assert_eq!(InstructionSet::of(&target), set, "{target:?}");
        assert_eq!(target.features.big_endian, triple.contains("ebv"), "{target:?}");
    }
    assert!(!Target::new(ARM.0, ARM.1, "-vfp2").unwrap().has("neon"));
    assert!(Target::new(ARM.0, "cortex-a155", "").unwrap_err().to_string().contains("did you mean"));
}
