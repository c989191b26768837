//! RISC-V, with either width of register.

use passproof_mir::{Flag, Instruction, Operand, Register};
use passproof_semantics::targets::riscv::RiscV;
use passproof_semantics::{Field, FieldKind, Row, Storage, Target};

use crate::draft::{Draft, symbol};
use crate::driver::{Driver, Suite};
use crate::emulator::DATA;
use crate::image::Way;

const PROGRAM_START: &str = ".text
    .globl _start; .globl write
    _start: call main; li a7, 93; ecall
    write: li a7, 64; ecall; ret";
/// With `relax`, the linker makes a tail call a jump that changes no register.
const FEATURES: &str = "+m,+a,+f,+d,+zfh,+zba,+zbb,+zbs,+zbkb,+xventanacondops,+relax";
const ASSEMBLY: &str = include_str!("riscv.s");
const START: &str = "-start-before=riscv-post-ra-expand-pseudo";
const DYNAMIC: i64 = 7;

const WIDE: Driver = Driver {
    name: "riscv64",
    subtarget: ["riscv64-linux-gnu", "generic-rv64", FEATURES],
    host: ["riscv64-linux-gnu", "generic-rv64", "+m,+d"],
    llc: &["-O0", START],
    finishing: (&[], START),
    respell: |_| {},
    unallocatable: &[],
    first_argument: 0,
    linker: &[],
    qemu: &["qemu-riscv64", "-cpu", "rv64,Zfh=on,zbkb=on,xventanacondops=on"],
    assembly: &["XLEN = 64", ASSEMBLY],
    extensions: ",zbkc=on,zbkx=on,v=on,vext_spec=v1.0,vlen=128,rvv_ta_all_1s=on",
    is_misrun: |_| false,
    // It counts on into the upper half if the lower is zero.
    misrun: &["ctzw"],
    start: PROGRAM_START,
    linkable: &[],
    saved,
    resting: &[],
    model: None,
    modes: &["frm"],
    side_space: None,
    code_bit: 0,
    link_register: Some("x1"),
    jump: "$x0 = JAL &pad",
    takes: |_| true,
    names,
    operand,
    complete,
    packet: None,
};

const NARROW: Driver = Driver {
    name: "riscv32",
    subtarget: ["riscv32-linux-gnu", "generic-rv32", FEATURES],
    host: ["riscv32-linux-gnu", "generic-rv32", "+m,+d"],
    qemu: &["qemu-riscv32", "-cpu", "rv32,Zfh=on,zbkb=on,xventanacondops=on"],
    // A scalar operand loses its upper half in a vector of 64-bit elements.
    is_misrun: |target| target.has("v"),
    assembly: &["XLEN = 32", ASSEMBLY],
    ..WIDE
};

const EARLY: &str = "a pseudo-instruction that LLVM expands before it lays out the frame";
const LACKING: &str = "QEMU 7.2 lacks its extension";
const COMMON: [(&str, &str); 7] = [
    (EARLY, "ADJCALLSTACK* Select_* PseudoLLA PseudoLGA PseudoAddTPRel"),
    (LACKING, "CZERO_* CM_* QC_CM_* MIPS_* TH_*"),
    ("it needs a label that only LLVM's own expansion gives it", "AUIPC PseudoJump"),
    ("the model leaves it open whether the store succeeds", "SC_*"),
    ("LLVM 22 has swapped its sources, so it is modelled as any update of memory", "AMO*_W AMO*_AQ AMO*_RL"),
    ("the model keeps which exceptions were raised, and not their flags", "*FFLAGS"),
    ("LLVM 22 has renamed it", "LR_*_AQ_RL"),
];

pub(super) static RV64: Suite = Suite {
    architecture: "riscv64",
    drivers: &[WIDE],
    excuses: &[COMMON[0], COMMON[1], COMMON[2], COMMON[3], COMMON[4], COMMON[5], COMMON[6], (COMMON[4].0, "AMO*_D")],
};

pub(super) static RV32: Suite = Suite {
    architecture: "riscv32",
    drivers: &[NARROW],
    excuses: &[
        COMMON[0],
        COMMON[1],
        COMMON[2],
        COMMON[3],
        COMMON[4],
        COMMON[5],
        COMMON[6],
        (EARLY, "*F64Pseudo"),
        (LACKING, "*D_RV32 *D_RV32_OPT"),
    ],
};

/// The pads need `f31` for themselves.
const FLOATS: std::ops::Range<u32> = 0..31;

fn saved(target: &Target) -> Vec<(Storage, u32)> {
    let general = (1..32).map(|number| (format!("x{number}"), 16 + 8 * number));
    let registers = general.chain(FLOATS.map(|number| (format!("f{number}_d"), 272 + 8 * number)));
    registers.filter_map(|(name, byte)| Some((target.register(name.as_str())?, 8 * byte))).collect()
}

fn names() -> Vec<String> {
    let floats = FLOATS.flat_map(|number| ['h', 'f', 'd'].map(|width| format!("f{number}_{width}")));
    (0..32).chain([0]).map(|number| format!("x{number}")).chain(floats).collect()
}

fn operand(draft: &mut Draft, row: &Row, field: &Field) -> Option<Operand> {
    let opcode = row.opcode.as_str();
    let x = |number: i64| Register::physical(&format!("x{number}"));
    let is_jump = opcode.contains("Indirect") || opcode.contains("BRIND");
    Some(match field.name {
        "callee" | "rs1" if is_jump => {
            x(if opcode.ends_with("X7") && !opcode.ends_with("NonX7") { 7 } else { draft.choices.between(10, 17) })
                .used()
                .into()
        }
        "callee" => symbol(Way::Left.pad(), (opcode != "JAL").then_some("riscv-call")),
        "rd" | "rs1" | "kept" if opcode.ends_with("NoX0") => {
            let register = x(draft.choices.between(1, 31));
            if field.name == "rd" { register.defined() } else { register.used() }.into()
        }
        "rd" if opcode == "JAL" => x(0).defined().into(),
        "upper" if opcode == "PseudoMovAddr" => symbol(DATA, Some("riscv-hi")),
        "lower" => symbol(DATA, Some("riscv-lo")),
        // Only a conversion to an integer has known values in every mode.
        "rm" if opcode.starts_with("FCVT_W") || opcode.starts_with("FCVT_L") => {
            draft.choices.pick(&[0, 1, 2, 3, 4, DYNAMIC]).into()
        }
        "rm" => draft.choices.pick(&[0, DYNAMIC]).into(),
        "pred" | "succ" => draft.choices.between(1, 15).into(),
        _ => return None,
    })
}

/// A narrow source is NaN-boxed first, and the rounding mode is shown in a general register.
fn complete(draft: &mut Draft, row: &Row, mut instruction: Instruction) -> Vec<Instruction> {
    let gpr = RiscV::of(draft.target).gpr();
    let mut with_register = |text: String| {
        let register = draft.register(gpr).unwrap_or(Register::None);
        Instruction::parse(&text.replace('#', &register.to_string())).expect("it is MIR")
    };
    let mut code = Vec::new();
    for (field, source) in row.fields.iter().zip(&instruction.operands) {
        if let FieldKind::Use(class) = field.kind
            && matches!(class.name, "fpr16" | "fpr32")
        {
            code.push(with_register(format!("{source} = FMV_{}_X #", if class.bits == 16 { 'H' } else { 'W' })));
        }
    }
    if row.position("rm").is_some_and(|at| instruction.operands[at] == DYNAMIC.into()) {
        instruction.operands.push(Register::physical("frm").used().implicit().into());
    }
    instruction.flags.set(Flag::NoFpException, row.opcode.starts_with('F'));
    // QEMU 7.2 goes on counting in the upper half.
    if row.opcode == "CTZW" {
        code.extend(Instruction::parse(&format!("{0} = ADD_UW {0}, $x0", instruction.operands[1])));
    }
    let is_about_mode = row.opcode.contains("FRM");
    code.extend(is_about_mode.then(|| with_register("WriteFRM #, implicit-def $frm".into())));
    code.push(instruction);
    code.extend(is_about_mode.then(|| with_register("# = ReadFRM implicit $frm".into())));
    code
}
