//! 32-bit ARM: its three instruction sets, and big-endian accesses.

use std::sync::LazyLock;

use passproof_mir::{Instruction, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::arm::{Data, Encoding, Offset, Shift, Transfer, is_predicable};
use passproof_semantics::{Class, Field, FieldKind, Range, Row, Storage, Target, Trait};

use crate::draft::{Draft, symbol};
use crate::driver::{Driver, Suite};
use crate::image::Way;

const PROGRAM_START: &str = ".text
    .globl _start; .globl write
    .type _start, %function; .type write, %function
    _start: bl main; movs r7, #1; svc 0
    write: push {r7, lr}; movs r7, #4; svc 0; pop {r7, pc}";
const ALWAYS: i64 = 14;
const ASSEMBLY: &str = include_str!("arm.s");
const A_PROFILE: &str = "+neon,+fullfp16,+hwdiv,+hwdiv-arm";
const THUMB2: [&str; 3] = ["thumbv8a-none-eabi", "generic", A_PROFILE];
const BIG_ENDIAN: [&str; 3] = ["armebv8a-none-eabi", "generic", A_PROFILE];

const ARM: Driver = Driver {
    name: "arm",
    subtarget: ["armv8a-none-eabi", "generic", A_PROFILE],
    host: ["armv8a-none-eabi", "generic", A_PROFILE],
    // Without the limits, llc makes narrow instructions of wide ones.
    llc: &["-O0", "-start-before=arm-pseudo", "-t2-reduce-limit=0", "-t2-reduce-limit2=0", "-t2-reduce-limit3=0"],
    finishing: (&[], "-start-before=unpack-mi-bundles"),
    respell: |_| {},
    unallocatable: &["LDRD_PRE", "LDRD_POST", "STRD_PRE", "STRD_POST"],
    first_argument: 0,
    linker: &[],
    qemu: &["qemu-arm", "-cpu", "max"],
    assembly: &["THUMB = 0", ASSEMBLY],
    extensions: "",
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
    jump: "TAILJMPd &pad, implicit $sp",
    takes: |_| true,
    names,
    operand,
    complete,
    packet: None,
};

const THUMB: Driver = Driver {
    name: "thumb2",
    subtarget: THUMB2,
    host: THUMB2,
    assembly: &["THUMB = 1", ASSEMBLY],
    code_bit: 1,
    jump: "tTAILJMPdND &pad, 14, $noreg, implicit $sp",
    ..ARM
};

pub(super) static SUITE: Suite = Suite {
    architecture: "arm",
    drivers: &[
        ARM,
        Driver {
            name: "armv5",
            subtarget: ["armv5te-none-eabi", "generic", ""],
            takes: |row| !row.exists_on(&ARM_TARGET),
            ..ARM
        },
        THUMB,
        Driver { name: "thumb1", subtarget: ["thumbv8m.base-none-eabi", "generic", ""], ..THUMB },
        Driver {
            name: "arm-big-endian",
            subtarget: BIG_ENDIAN,
            host: BIG_ENDIAN,
            linker: &["--be8"],
            qemu: &["qemu-armeb", "-cpu", "max"],
            takes: |row| row.is(Trait::Loads) || row.is(Trait::Stores),
            ..ARM
        },
    ],
    excuses: &[
        ("a pseudo-instruction that LLVM removes with frame layout", "ADJCALLSTACK* tADJCALLSTACK* tADDframe"),
        (
            "it needs a jump table or a constant pool",
            "BR_JT* tBR_JTr t2BR_JT t2TBB_JT t2TBH_JT tTBB_JT tTBH_JT \
             LEApcrel* t2LEApcrel* tLEApcrel* LDRcp tLDRpci t2LDRpci LDRLIT_ga_abs tLDRLIT_ga_abs",
        ),
        (
            "only M-profile cores have it, and QEMU 7.2 cannot start one in user mode",
            "MVE_* MQPRCopy t2CSEL t2CSINC t2CSINV t2CSNEG t2DLS t2WLS t2LE t2LEUpdate t2DoLoop* t2WhileLoop* t2Loop*",
        ),
        ("a pseudo-instruction that LLVM expands into an LDM and an STM, which are checked", "MEMCPY"),
        ("a pseudo-instruction that LLVM expands into a load, which is checked", "LOAD_STACK_GUARD"),
        ("it traps", "TRAP tTRAP UDF tUDF t2UDF"),
        ("LLVM 22 has renamed it", "MOVsrl_* MOVsra_* t2MOVsrl_* t2MOVsra_*"),
        ("llc writes it itself, before each conditional Thumb-2 instruction that is checked", "t2IT"),
    ],
};

static ARM_TARGET: LazyLock<Target> = LazyLock::new(|| ARM.target());

/// The calls that name their callee.
const DIRECT: [&str; 9] =
    ["BL", "BL_pred", "tBL", "tBLXi", "t2CALL_BTI", "TCRETURNdi", "TAILJMPd", "tTAILJMPd", "tTAILJMPdND"];

fn core_names() -> impl Iterator<Item = String> {
    (0..13).map(|number| format!("r{number}")).chain(["sp", "lr"].map(String::from))
}

fn saved(target: &Target) -> Vec<(Storage, u32)> {
    let doubles = (0..32).map(|number| (format!("d{number}"), 20 + 2 * number));
    let words = core_names().zip(4..).chain(doubles).map(|(name, word)| (name, 32 * word));
    let registers = words.chain([("cpsr".to_owned(), 32 + 28), ("fpscr_nzcv".to_owned(), 64 + 28)]);
    registers.filter_map(|(name, bit)| Some((target.register(name.as_str())?, bit))).collect()
}

/// Without `sp` and `pc`, which make many instructions unpredictable.
fn names() -> Vec<String> {
    let numbered = [('s', 32), ('d', 32), ('q', 16)].into_iter();
    let numbered = numbered.flat_map(|(letter, count)| (0..count).map(move |number| format!("{letter}{number}")));
    core_names().filter(|name| name != "sp").chain(numbered).collect()
}

fn no_register() -> Operand {
    Register::None.used().into()
}

fn operand(draft: &mut Draft, row: &Row, field: &Field) -> Option<Operand> {
    let named = |name: &str| {
        let register = Register::physical(name);
        if matches!(field.kind, FieldKind::Def(_)) { register.defined() } else { register.used() }.into()
    };
    let is_access = row.is(Trait::Loads) || row.is(Trait::Stores);
    Some(match (field.name, field.kind) {
        ("cond", _) => condition(draft, row).into(),
        ("choice", _) => draft.choices.between(0, ALWAYS - 1).into(),
        ("flags" | "S", _) => no_register(),
        ("difference", _) => 0.into(),
        ("Rt", _) if row.opcode.ends_with("DUAL") => named(draft.choices.pick(&["r0_r1", "r4_r5", "r10_r11"])),
        ("callee", _) if row.opcode == "BMOVPCB_CALL" => {
            let kind = SymbolKind::Global(Way::Left.pad().into());
            Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: None })
        }
        ("callee", _) if DIRECT.contains(&row.opcode.as_str()) => symbol(Way::Left.pad(), None),
        ("Rd" | "Rm", _) if row.opcode == "MOVr_TC" => named(draft.choices.pick(&["r0", "r1", "r2", "r3", "r12"])),
        ("callee", _) => named(draft.choices.pick(&["r0", "r1", "r2", "r3"])),
        ("modified", _) => modified_immediate(draft).into(),
        ("shift", _) => {
            let shift = draft.choices.pick(&Shift::ALL);
            shift.encode(draft.immediate(shift.amounts())).into()
        }
        ("kept", _) => {
            i64::from(!(u32::MAX >> draft.choices.between(0, 31) << draft.choices.between(0, 31)) as i32).into()
        }
        (_, FieldKind::Def(Class { name: "gprsp", .. }) | FieldKind::Use(Class { name: "gprsp", .. })) => named("sp"),
        ("Rn", _) if row.is(Trait::Return) && is_access => named("sp"),
        ("Rn", FieldKind::Use(Class { name: "gpr", .. })) if is_access && draft.choices.chance(10) => named("sp"),
        _ => return None,
    })
}

fn condition(draft: &mut Draft, row: &Row) -> i64 {
    let is_conditional = row.opcode.ends_with("Bcc") || (is_predicable(row, draft.target) && draft.choices.chance(30));
    if is_conditional { draft.choices.between(0, ALWAYS - 1) } else { ALWAYS }
}

/// The rule of the row rejects those that its encoding lacks.
fn modified_immediate(draft: &mut Draft) -> i64 {
    let byte = draft.immediate(Range::unsigned(8)) as u32;
    let value = match draft.choices.below(4) {
        0 => byte,
        1 => byte * draft.choices.pick(&[0x0001_0001, 0x0100_0100, 0x0101_0101]),
        _ => byte.rotate_right(draft.choices.between(0, 31) as u32),
    };
    i64::from(value as i32)
}

fn complete(draft: &mut Draft, row: &Row, mut instruction: Instruction) -> Vec<Instruction> {
    let number = |field: &str| instruction.operands[row.position(field)?].immediate();
    let is_conditional = number("cond").or(number("choice")).is_some_and(|code| code != ALWAYS);
    // A narrow instruction sets the flags exactly when it is outside an IT block.
    let sets_flags = if row.get() == Some(&Encoding::Narrow) { !is_conditional } else { draft.choices.chance(60) };
    let flags = Register::physical("cpsr");
    let mut changes =
        vec![("flags", is_conditional.then(|| flags.used().into())), ("S", sets_flags.then(|| flags.defined().into()))];
    changes.extend(packed_offset(draft, row).into_iter().flat_map(|(offset, has_register)| {
        [("offset", Some(offset.into())), ("Rm", (!has_register).then(no_register))]
    }));
    for (field, operand) in changes {
        if let Some((position, operand)) = row.position(field).zip(operand) {
            instruction.operands[position] = operand;
        }
    }
    if let Some((position, transfer)) = row.position("registers").zip(row.get::<Transfer>()) {
        instruction.operands.splice(position..position, list(draft, row, transfer));
    }
    vec![instruction]
}

/// The `offset` operand of addressing modes 2 and 3, and whether `Rm` goes with it.
fn packed_offset(draft: &mut Draft, row: &Row) -> Option<(i64, bool)> {
    let mode = row.get::<Transfer>().map(|transfer| transfer.offset);
    let subtracts = draft.choices.between(0, 1);
    match mode.or((row.opcode.starts_with("PL") && row.position("Rm").is_some()).then_some(Offset::Mode2Register))? {
        Offset::Mode2Immediate => Some((subtracts << 12 | draft.immediate(Range::unsigned(12)), false)),
        Offset::Mode2Register => {
            let shift = draft.choices.pick(&Shift::ALL);
            Some(((shift as i64) << 13 | subtracts << 12 | draft.immediate(shift.index_amounts()), true))
        }
        Offset::Mode3 if draft.choices.chance(50) => Some((subtracts << 8, true)),
        Offset::Mode3 => Some((subtracts << 8 | draft.immediate(Range::unsigned(8)), false)),
        _ => None,
    }
}

fn list(draft: &mut Draft, row: &Row, transfer: &Transfer) -> Vec<Operand> {
    let names: Vec<String> = if let Data::Float(bytes) = transfer.data {
        let count = draft.immediate(Range::between(1, 16));
        let first = draft.choices.between(0, 32 - count);
        (first..first + count).map(|number| format!("{}{number}", if bytes == 4 { 's' } else { 'd' })).collect()
    } else {
        let is_narrow = row.get() == Some(&Encoding::Narrow);
        let fits = |&(number, _): &(u32, String)| number != 13 && (!is_narrow || number < 8 || number == 14);
        let density = draft.choices.pick(&[15, 40, 80]);
        let mut chosen = Vec::new();
        for (_, name) in (0..).zip(core_names()).filter(fits) {
            if draft.choices.chance(density) {
                chosen.push(name);
            }
        }
        if row.is(Trait::Return) {
            chosen.push("pc".to_owned());
        }
        chosen
    };
    let registers = names.iter().map(|name| Register::physical(name));
    registers.map(|register| if transfer.loads { register.defined() } else { register.used() }.into()).collect()
}
