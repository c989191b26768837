//! The `subtarget` rule against LLVM: an opcode exists on a CPU if llc has an encoding for it and llvm-mc takes it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Output};

use passproof_semantics::targets::amdgpu::{Transfer, lanes};
use passproof_semantics::{Field, FieldKind, Row, Target};

/// LLVM 22 no longer has these.
const FORMER_CPUS: &[&str] = &["gfx940", "gfx941"];

/// One of each encoding of the families whose rows are built from the name.
const FAMILIES: &[&str] = &[
    "BUFFER_LOAD_DWORD_VBUFFER_OFFEN",
    "TBUFFER_STORE_FORMAT_X_VBUFFER_IDXEN",
    "IMAGE_LOAD_V1_V1",
    "IMAGE_LOAD_V1_V1_gfx90a",
    "IMAGE_LOAD_V1_V1_gfx10",
    "IMAGE_LOAD_V1_V1_gfx11",
    "IMAGE_LOAD_V1_V1_gfx12",
];

fn run(tool: &str, cpu: &str, arguments: &[&str], input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let mut command = Command::new(tool);
    command.args([&format!("-mcpu={cpu}"), "-o", "-"]).args(arguments).arg(file.path());
    command.output().unwrap_or_else(|error| panic!("{tool}: {error}"))
}

/// `failedISel` turns off the verifier, which would stop at the first instruction that the CPU lacks.
fn emit(cpu: &str, file_type: &str, lines: &[&str]) -> Output {
    let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    let arguments = ["-mtriple=amdgcn", "-x=mir", "-start-after=stack-frame-layout", "-filetype", file_type];
    run("llc-22", cpu, &arguments, &format!("name: f\nfailedISel: true\nbody: |\n  bb.0:\n{body}"))
}

fn is_real(opcode: &str) -> bool {
    let families = ["S_", "V_", "DS_", "FLAT_", "GLOBAL_", "SCRATCH_", "BUFFER_", "TBUFFER_"];
    families.iter().any(|prefix| opcode.starts_with(prefix))
        && !["_PSEUDO", "_pseudo", "_term", "_soft"].iter().any(|suffix| opcode.ends_with(suffix))
        // An access to half a register is a pseudo-instruction for a `D16` one.
        && (opcode.starts_with("V_") || !opcode.ends_with("_t16"))
}

fn operand(row: &Row, field: &Field, target: &Target) -> Option<String> {
    let class = match field.kind {
        FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class) => class,
        FieldKind::Block => return Some("%bb.0".into()),
        FieldKind::List if row.opcode == "S_BARRIER" => return None,
        _ => {
            return Some(
                u8::from(field.name == "dmask" || field.name == "cpol" && row.opcode.ends_with("_RTN")).to_string(),
            );
        }
    };
    let is_literal = match row.opcode.as_str() {
        "V_MADAK_F32" | "V_FMAAK_F32" => field.name == "src2",
        "V_MADMK_F32" | "V_FMAMK_F32" => field.name == "src1",
        _ => false,
    };
    let is_accumulator = match row.opcode.as_str() {
        "V_ACCVGPR_READ_B32_e64" => field.name == "src0",
        "V_ACCVGPR_WRITE_B32_e64" => field.name == "vdst",
        opcode => opcode == "V_ACCVGPR_MOV_B32",
    };
    let bits = match (class.bits, field.name) {
        _ if is_literal => return Some("1000".into()),
        _ if row.opcode.starts_with("S_WAITCNT") => return Some("$sgpr_null".into()),
        (0, "sdst" | "mask") => return Some(if lanes(target) == 64 { "$vcc" } else { "$vcc_lo" }.into()),
        (0, "srsrc") => 256,
        (0, _) if row.opcode.contains("_t16") => 16,
        (0, "result") if row.opcode.starts_with("BUFFER_ATOMIC_CMPSWAP") => {
            if row.opcode.contains("X2") {
                128
            } else {
                64
            }
        }
        (0, _) => 8 * row.get::<Transfer>().and_then(|transfer| transfer.bytes).unwrap_or(4),
        (bits, _) => bits,
    };
    let file = match (class.admits)("vgpr0") {
        true if is_accumulator => "agpr",
        true => "vgpr",
        false => "sgpr",
    };
    let first = if matches!(field.kind, FieldKind::Def(_)) || field.tied_to.is_some() { 16 } else { 0 };
    if bits == 16 {
        return Some(format!("${file}{first}_lo16"));
    }
    let parts: Vec<String> = (first..first + bits / 32).map(|number| format!("{file}{number}")).collect();
    Some(format!("${}", parts.join("_")))
}

fn instance(row: &Row, target: &Target) -> String {
    let (mut results, mut sources) = (Vec::new(), Vec::new());
    for field in &row.fields {
        let list = if matches!(field.kind, FieldKind::Def(_)) { &mut results } else { &mut sources };
        list.extend(operand(row, field, target));
    }
    for register in &row.implicit {
        sources.push(format!("implicit{} {}", if register.is_def() { "-def" } else { "" }, register.register));
    }
    let equals = if results.is_empty() { "" } else { " = " };
    let memory = if row.opcode.starts_with("IMAGE_") { " :: (load (s32))" } else { "" };
    format!("{}{equals}{} {}{memory}", results.join(", "), row.opcode, sources.join(", "))
}

/// The positions of the instances that llc can encode and llvm-mc then takes.
fn accepted(cpu: &str, instances: &[String]) -> BTreeSet<usize> {
    // The CPU lacks this opcode, which has no row. So llc's complaints about it part those about the instances.
    let absent = if cpu.starts_with("gfx12") { "S_DCACHE_INV_VOL" } else { "S_WAIT_XCNT 0" };
    let marked: Vec<&str> = instances.iter().flat_map(|line| [absent, line]).chain([absent]).collect();
    let errors = String::from_utf8(emit(cpu, "null", &marked).stderr).unwrap();
    let marker = errors.lines().next().unwrap();
    let complaints: Vec<&str> = errors.split(&format!("{marker}\n")).skip(1).collect();
    assert_eq!(complaints.len(), instances.len() + 1, "{cpu}: {:.2000}", errors);
    let encoded: Vec<usize> = (0..instances.len()).filter(|&index| complaints[index].is_empty()).collect();

    // An opcode that no CPU encodes is printed as nothing.
    let parted: Vec<&str> =
        encoded.iter().flat_map(|&index| ["S_NOP 7", &instances[index]]).chain(["S_NOP 7"]).collect();
    let Output { stdout, stderr, .. } = emit(cpu, "asm", &parted);
    let text = String::from_utf8(stdout).unwrap();
    let parts = text.split("\ts_nop 7\n").skip(1).take(encoded.len());
    let lines: Vec<&str> = parts.map(|part| part.lines().next().unwrap_or("")).collect();
    assert_eq!(lines.len(), encoded.len(), "{cpu}: {:.2000}", String::from_utf8_lossy(&stderr));
    let is_instruction = |line: &str| line.trim().starts_with(char::is_alphabetic);
    let (encoded, lines): (Vec<usize>, Vec<&str>) =
        encoded.into_iter().zip(lines).filter(|it| is_instruction(it.1)).unzip();

    let source = format!("{}\n.LBB0_0:\n", lines.join("\n"));
    let line_of = |error: &str| error.split_once(": error: ")?.0.rsplit(':').nth(1)?.parse::<usize>().ok();
    let refused_with = |attrs: &str| -> BTreeSet<usize> {
        let errors = run("llvm-mc-22", cpu, &["-triple=amdgcn", "-filetype=null", attrs], &source).stderr;
        String::from_utf8(errors).unwrap().lines().filter_map(line_of).map(|line| encoded[line - 1]).collect()
    };
    // It takes half a register only on request.
    let [refused, halves] = ["-mattr=", "-mattr=+real-true16"].map(refused_with);
    let is_taken = |index: &usize| !if instances[*index].contains("_t16") { &halves } else { &refused }.contains(index);
    encoded.iter().copied().filter(is_taken).collect()
}

/// Where LLVM 22's tables are not the last word.
fn is_exception(opcode: &str, target: &Target) -> bool {
    let generation = target.generation();
    // LLVM 19 encodes these, and later releases have other opcodes in their place.
    let is_former = generation >= 10
        && (opcode.starts_with("DS_") && !opcode.ends_with("_gfx9") && !opcode.contains("D16")
            || matches!(opcode, "V_ALIGNBIT_B32_e64" | "V_ALIGNBYTE_B32_e64"));
    // The assembler takes these, but the manuals do not have them and LLVM never selects them.
    let is_unchecked = generation == 6 && opcode.contains("DWORDX3")
        || opcode.starts_with("SCRATCH_LOAD_LDS") && opcode.ends_with("_ST") && target.has("flat-segment-offset-bug");
    // These are encodings of one generation already, and their text is that of another opcode elsewhere.
    let is_encoding =
        generation != 7 && opcode.ends_with("_ci") || opcode.starts_with("IMAGE_") && target.row(opcode).is_none();
    is_former || is_unchecked || is_encoding
}

#[test]
fn an_opcode_exists_exactly_where_llvm_can_assemble_it() {
    let architecture = Target::architecture_of("amdgcn").unwrap();
    let table = architecture.table();
    let listed = table.rows().map(|row| row.opcode.as_str()).filter(|opcode| is_real(opcode));
    let opcodes: BTreeSet<&str> = listed.chain(FAMILIES.iter().copied()).collect();
    let mut disagreements: BTreeMap<(&str, bool), Vec<&str>> = BTreeMap::new();
    // The other names are those of products, for the same CPUs.
    for cpu in architecture.cpus().into_iter().filter(|cpu| cpu.starts_with("gfx") && !FORMER_CPUS.contains(cpu)) {
        let target = Target::new("amdgcn", cpu, "").unwrap();
        let instances: Vec<String> =
            opcodes.iter().map(|&opcode| instance(&table.layouts(opcode.into())[0], &target)).collect();
        let accepted = accepted(cpu, &instances);
        for (index, &opcode) in opcodes.iter().enumerate() {
            if accepted.contains(&index) != target.row(opcode).is_some() && !is_exception(opcode, &target) {
                disagreements.entry((opcode, accepted.contains(&index))).or_default().push(cpu);
            }
        }
    }
    let describe = |((opcode, exists), cpus): (&(&str, bool), &Vec<&str>)| {
        format!("{opcode} {} on {}\n", if *exists { "exists" } else { "does not exist" }, cpus.join(" "))
    };
    assert!(disagreements.is_empty(), "{}", disagreements.iter().map(describe).collect::<String>());
}
