//! AArch64, in both byte orders.

use passproof_mir::{Instruction, Operand};
use passproof_semantics::targets::aarch64::registers::{GPR64, STACK_POINTER, View, ZERO};
use passproof_semantics::targets::aarch64::{Operation, Transfer};
use passproof_semantics::{Field, Row, Slot, Storage, Target, Trait};

use crate::draft::{Draft, symbol};
use crate::driver::{Driver, Suite};
use crate::emulator::DATA;
use crate::image::Way;

const PROGRAM_START: &str = ".text
    .globl _start; .globl write
    _start: bl main; mov x8, #93; svc 0
    write: mov x8, #64; svc 0; ret";
const FEATURES: &str = "+v8.5a,+fullfp16,+mte,+cssc";
const LITTLE_ENDIAN: [&str; 3] = ["aarch64-linux-gnu", "generic", FEATURES];
const BIG_ENDIAN: [&str; 3] = ["aarch64_be-linux-gnu", "generic", FEATURES];
const ASSEMBLY: &str = include_str!("aarch64.s");

const BASE: Driver = Driver {
    name: "aarch64",
    subtarget: LITTLE_ENDIAN,
    host: ["aarch64-linux-gnu", "generic", "+mte"],
    llc: &["-O0", "-start-before=aarch64-expand-pseudo"],
    finishing: (&[], "-start-before=aarch64-expand-pseudo"),
    respell: |_| {},
    unallocatable: &[],
    first_argument: 0,
    linker: &[],
    qemu: &["qemu-aarch64", "-cpu", "max,sve=off,sme=off"],
    assembly: &["TAGS = 0", ASSEMBLY],
    extensions: ",sve=on",
    is_misrun: |_| false,
    misrun: &[],
    start: PROGRAM_START,
    linkable: &[],
    saved,
    resting: &[],
    side_space: None,
    code_bit: 0,
    link_register: Some("lr"),
    model: None,
    modes: &[],
    jump: "TCRETURNdi &pad, 0, implicit $sp",
    takes: |row| !is_about_tags(row),
    names,
    operand,
    complete,
    packet: None,
};

pub(super) static SUITE: Suite = Suite {
    architecture: "aarch64",
    drivers: &[
        BASE,
        Driver {
            name: "aarch64-tags",
            assembly: &["TAGS = 1", ASSEMBLY],
            side_space: Some(("tags", 0xf)),
            takes: is_about_tags,
            ..BASE
        },
        Driver {
            name: "aarch64-big-endian",
            subtarget: BIG_ENDIAN,
            host: ["aarch64_be-linux-gnu", "generic", "+mte"],
            qemu: &["qemu-aarch64_be", "-cpu", "max,sve=off,sme=off"],
            takes: |row| (row.is(Trait::Loads) || row.is(Trait::Stores)) && !is_about_tags(row) && is_plain(row),
            ..BASE
        },
    ],
    excuses: &[
        (
            "a pseudo-instruction that LLVM removes before it allocates registers or lays out the frame",
            "ADJCALLSTACK* F128CSEL",
        ),
        ("floating-point arithmetic is uninterpreted", "FMULv*"),
        ("a pseudo-instruction that LLVM expands into a load, which is checked", "LOAD_STACK_GUARD"),
        ("the entries of the global offset table are uninterpreted", "LOADgot"),
        ("the authentication of the return address is uninterpreted", "RETAA RETAB"),
        (
            "QEMU 7.2 lacks the extension CSSC",
            "UMINWr* UMINXr* UMAXWr* UMAXXr* SMINWr* SMINXr* SMAXWr* SMAXXr* CTZWr CTZXr CNTWr CNTXr ABSWr ABSXr",
        ),
        ("the model leaves it open whether the store succeeds", "STXR* STLXR*"),
        ("it traps", "BRK"),
        ("LLVM 22 has renamed it", "STGOffset STZGOffset ST2GOffset STZ2GOffset CPYi* TCRETURNriBTI"),
    ],
};

/// `op0:op1:CRn:CRm:op2` of the system registers that are modelled.
const NZCV: i64 = 0xda10;
const TPIDR_EL0: i64 = 0xde82;

fn is_about_tags(row: &Row) -> bool {
    row.opcode == "LDG" || row.get::<Transfer>().is_some_and(|transfer| transfer.operation == Operation::Tag)
}

/// Byte order does not depend on the addressing mode, so one of each instruction's modes is enough.
fn is_plain(row: &Row) -> bool {
    row.position("wback").is_none() && row.position("Rm").is_none()
}

fn saved(target: &Target) -> Vec<(Storage, u32)> {
    let general = (0..ZERO).chain([STACK_POINTER]).zip(2..).map(|(number, at)| (View::X.name(number), 64 * at));
    let vectors = (0..32).map(|number| (View::Q.name(number), 8 * 288 + 128 * number));
    let registers = general.chain(vectors).chain([("nzcv".to_owned(), 32 + 28)]);
    let thread_pointer = (Slot::physical("thread pointer", 64).whole().into(), 8 * 272);
    registers.filter_map(|(name, bit)| Some((target.register(name.as_str())?, bit))).chain([thread_pointer]).collect()
}

fn names() -> Vec<String> {
    let mut names = Vec::new();
    for view in View::ALL {
        names.extend((0..32).map(|number| view.name(number)));
        // Encoding 31 means one or the other, which is easy to get wrong.
        if view.is_general() {
            names.extend([ZERO, STACK_POINTER].repeat(2).into_iter().map(|number| view.name(number)));
        }
    }
    for (view, count) in [View::D, View::Q].into_iter().flat_map(|view| [2, 3, 4].map(|count| (view, count))) {
        let list = |first: u32| (first..first + count).map(|number| view.name(number % 32)).collect::<Vec<_>>();
        names.extend((0..32).map(|first| list(first).join("_")));
    }
    names
}

fn operand(draft: &mut Draft, row: &Row, field: &Field) -> Option<Operand> {
    let register = |number: u32| Some(View::X.register(number).used().into());
    match (row.opcode.as_str(), field.name) {
        ("BL" | "TCRETURNdi", "callee") => Some(symbol(Way::Left.pad(), None)),
        ("TCRETURNrix16x17" | "TCRETURNrix17", "callee") => register(17),
        ("BLR", "callee") => Some(draft.register(GPR64)?.used().into()),
        (_, "callee") => register(draft.choices.between(0, 15) as u32),
        (_, "adjustment") => Some(0.into()),
        (opcode, "Rd") if opcode.starts_with("MOVaddr") => {
            Some(View::X.register(draft.choices.between(0, 30) as u32).defined().into())
        }
        (opcode, "label") if opcode == "ADR" || row.is(Trait::Loads) => Some(symbol(DATA, None)),
        (_, "label") => Some(symbol(DATA, Some("aarch64-page"))),
        (_, "offset") => Some(symbol(DATA, Some("aarch64-pageoff, aarch64-nc"))),
        ("MRS", "imm") => Some(draft.choices.pick(&[NZCV, TPIDR_EL0]).into()),
        ("MSR", "imm") => Some(NZCV.into()),
        _ => None,
    }
}

/// llc finds the end of a call's arguments by its register mask.
fn complete(_: &mut Draft, row: &Row, mut instruction: Instruction) -> Vec<Instruction> {
    if row.opcode == "BLR_BTI" {
        instruction.operands.insert(1, Operand::RegisterMask("csr_aarch64_aapcs".into()));
    }
    vec![instruction]
}
