//! x86-64. It runs natively where it can, which needs AVX2 and BMI2.

use passproof_mir::{Flag, Instruction, Operand, Register};
use passproof_semantics::targets::x86::registers::{GR64, general};
use passproof_semantics::{Field, FieldKind, Row, Storage, Target};

use crate::draft::{Draft, symbol};
use crate::driver::{Driver, Suite};
use crate::emulator::DATA;
use crate::image::Way;

const PROGRAM_START: &str = ".text
    .globl _start; .globl write
    _start: call main; movl %eax, %edi; movl $60, %eax; syscall
    write: movl $1, %eax; syscall; ret";
const LINUX: &str = "x86_64-linux-gnu";
const HIGH_BYTES: [&str; 4] = ["ah", "bh", "ch", "dh"];

pub(super) static SUITE: Suite = Suite {
    architecture: "x86-64",
    drivers: &[Driver {
        name: "x86-64",
        subtarget: [LINUX, "haswell", ""],
        host: [LINUX, "x86-64", ""],
        llc: &["-O0", "-start-before=postrapseudos", "-x86-use-vzeroupper=false"],
        finishing: (&["-x86-use-vzeroupper=false"], "-start-before=postrapseudos"),
        respell: |_| {},
        unallocatable: &[],
        first_argument: 0,
        linker: &[],
        qemu: if cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            &["env"]
        } else {
            &["qemu-x86_64", "-cpu", "max"]
        },
        assembly: &[include_str!("x86.s")],
        extensions: "",
        is_misrun: |_| false,
        misrun: &[],
        start: PROGRAM_START,
        linkable: &[],
        saved,
        resting: &[],
        model: None,
        modes: &["mxcsr"],
        side_space: None,
        code_bit: 0,
        link_register: None,
        jump: "TAILJMPd64 &pad, implicit $rsp, implicit $ssp",
        takes: |_| true,
        names,
        operand,
        complete,
        packet: None,
    }],
    excuses: &[
        ("a pseudo-instruction that LLVM expands before it lays out the frame", "ADJCALLSTACK* CMOV_*"),
        ("a pseudo-instruction that LLVM expands into a load, which is checked", "LOAD_STACK_GUARD"),
        ("the model has no return address on the stack, so it is run only in whole functions", "CALL64* RET*"),
        ("it becomes a push and a pop, which need a stack", "MOV*ImmSExti8"),
        (
            "LLVM 22 has renamed it",
            "*ri8_DB PEXTR*r VPEXTR*r PINSR*rr PINSR*rm VPINSR*rr VPINSR*rm EXTRACT*r VEXTRACT*r INSERT*rr INSERT*rm \
             VINSERT*rr VINSERT*rm VPERM2*rr VPERM2*rm VBROADCAST*128",
        ),
    ],
};

/// Where RFLAGS has CF, PF, AF, ZF, SF and OF.
const FLAG_BITS: [u32; 6] = [0, 2, 4, 6, 7, 11];

fn saved(target: &Target) -> Vec<(Storage, u32)> {
    let general = (0..16).map(|number| (general(number as usize, 64), 16 + 8 * number));
    let registers = general.chain((0..16).map(|number| (format!("ymm{number}"), 160 + 32 * number)));
    let registers = registers.filter_map(|(name, byte)| Some((target.register(name.as_str())?, 8 * byte)));
    let flags = target.register("eflags").unwrap_or_default();
    registers.chain(flags.places().iter().zip(FLAG_BITS).map(|(&flag, bit)| (flag.into(), 32 + bit))).collect()
}

fn names() -> Vec<String> {
    let general = (0..16).flat_map(|number| [8, 16, 32, 64].map(|bits| general(number, bits)));
    let vectors = (0..16).flat_map(|number| [format!("xmm{number}"), format!("ymm{number}")]);
    general.chain(vectors).chain(HIGH_BYTES.map(String::from)).collect()
}

fn operand(draft: &mut Draft, row: &Row, field: &Field) -> Option<Operand> {
    let is_jump = row.opcode.contains("JMP") || row.opcode.starts_with("TCRETURN");
    Some(match field.name {
        "dst" | "src1" | "data" | "base" | "index" if row.opcode.ends_with("_NOREX") => without_rex(draft, field)?,
        "callee" if row.opcode.contains('d') => symbol(Way::Left.pad(), None),
        "callee" | "base" | "index" if is_jump => {
            Register::physical(draft.choices.pick(&["rax", "rcx", "r8", "r11"])).used().into()
        }
        "adjustment" => 0.into(),
        "scale" => draft.choices.pick(&[1, 2, 4, 8]).into(),
        "index" if draft.choices.chance(40) => Register::None.used().into(),
        "base" | "index" => draft.register(GR64)?.used().into(),
        "segment" => Register::None.used().into(),
        _ => return None,
    })
}

fn without_rex(draft: &mut Draft, field: &Field) -> Option<Operand> {
    let (FieldKind::Def(class) | FieldKind::Use(class)) = field.kind else { return None };
    let number = draft.choices.below(4);
    let register = Register::physical(&match class.bits {
        8 if draft.choices.chance(50) => HIGH_BYTES[number].to_owned(),
        0 => general(number, 64),
        bits => general(number, bits),
    });
    Some(if field.name == "dst" { register.defined() } else { register.used() }.into())
}

/// Now and then the address is a symbol's, or is made without a base.
fn complete(draft: &mut Draft, row: &Row, mut instruction: Instruction) -> Vec<Instruction> {
    if let Some(base) = row.position("base") {
        let none = Operand::from(Register::None.used());
        match draft.choices.below(12) {
            0 => instruction.operands[base] = none,
            1 => {
                let relative = Register::physical("rip").used().into();
                instruction.operands[base..base + 4].copy_from_slice(&[relative, 1.into(), none, symbol(DATA, None)]);
            }
            _ => {}
        }
    }
    instruction
        .flags
        .set(Flag::NoFpException, row.implicit.iter().any(|it| it.register == Register::physical("mxcsr")));
    vec![instruction]
}
