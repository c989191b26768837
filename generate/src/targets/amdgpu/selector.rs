//! GCN code as instruction selection leaves it: callable functions whose branches are uniform.

use passproof_mir::{
    Instruction, MemoryFlag, MemoryOperand, Name, Operand, Ordering, Register, SymbolKind, SymbolOperand,
};
use passproof_semantics::targets::amdgpu::{self, Bank, Direction, Format, Unit, lanes, subregister_name};
use passproof_semantics::{Field, FieldKind, Range, Row, Target, Trait};

use super::cpu;
use crate::Subtarget;
use crate::ssa::{Call, Comparison, Parts, Registers, Selector, Ssa, Transfer};

pub(crate) struct Amdgpu;

const SUBTARGETS: &[Subtarget] = &[cpu("gfx900", ""), cpu("gfx1030", ""), cpu("gfx1100", ""), cpu("gfx803", "")];

const SCALAR: &str = "sgpr_32";
const VECTOR: &str = "vgpr_32";
const DESCRIPTOR: &str = "sgpr0_sgpr1_sgpr2_sgpr3";
const INLINE: Range = Range::between(-16, 64);

const FLAT: u32 = 0;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;
const CONSTANT: u32 = 4;
const PRIVATE: u32 = 5;

/// Selection expands these itself, only later passes make them, or they need accumulation registers. The last two
/// reach lanes that may be off, which the allocator does not keep.
const LEFT_OUT: [&str; 10] =
    ["SI_", "_U64_PSEUDO", "_term", "GETPC", "V_SWAP", "ACCVGPR", "AV_MOV", "_ci", "V_READLANE", "V_WRITELANE"];

/// Lane masks have a class of their own, so that they are not read as numbers.
fn mask_class(target: &Target) -> Name {
    if lanes(target) == 64 { "sreg_64_xexec" } else { "sreg_32_xm0_xexec" }.into()
}

fn class_name(bank: Bank, dwords: u32, target: &Target) -> Name {
    bank.class(dwords, target).as_str().into()
}

fn has_flat_scratch(target: &Target) -> bool {
    target.generation() >= 11 || target.has("gfx940-insts") || target.has("enable-flat-scratch")
}

fn reads(row: &Row, register: &str) -> bool {
    row.implicit.iter().any(|used| !used.is_def() && used.register == Register::physical(register))
}

fn compare(f: &mut Ssa, Comparison { left, right, predicate, .. }: Comparison) {
    const NAMES: [&str; 10] =
        ["EQ_U32", "LG_U32", "LT_I32", "LE_I32", "GT_I32", "GE_I32", "LT_U32", "LE_U32", "GT_U32", "GE_U32"];
    f.write(&format!("S_CMP_{} {left}, {right}, implicit-def $scc", NAMES[predicate as usize]));
}

fn compare_lanes(f: &mut Ssa, encoding: &str) -> String {
    let (left, right) = (f.integer(VECTOR.into()), f.integer(VECTOR.into()));
    format!("V_CMP_{}_U32_{encoding} {left}, {right}", f.pick(&["EQ", "NE", "LT"]))
}

/// One scalar register or literal fits on the constant bus of every generation, and in every scalar encoding.
fn has_room(f: &Ssa, row: &Row, earlier: &[Operand]) -> bool {
    let is_vector = row.opcode.starts_with("V_");
    let takes_room = |(field, operand): (&Field, &Operand)| match (field.kind, operand) {
        (FieldKind::Source(_), Operand::Immediate(value)) => !INLINE.contains(*value),
        (FieldKind::Source(_), Operand::Register(used)) => {
            is_vector && f.class_of(used.register).is_none_or(|class| !Bank::of(&class).is_per_lane())
        }
        (FieldKind::Source(_), _) => true,
        _ => false,
    };
    let reads_scalar = is_vector && (reads(row, "vcc") || row.position("mask").is_some());
    !reads_scalar && !row.fields.iter().zip(earlier).any(takes_room)
}

/// A constant or a scalar register, where a field takes one beside the registers of its class.
fn other_source(f: &mut Ssa, row: &Row, bits: u32, earlier: &[Operand]) -> Option<Operand> {
    let (generation, is_sdwa) = (f.target.generation(), row.opcode.ends_with("_sdwa"));
    let (has_room, is_scalar) = (has_room(f, row, earlier), row.opcode.starts_with("S_"));
    let takes_literal = has_room
        && bits == 32
        && !row.opcode.contains("16")
        && (is_scalar || row.opcode.ends_with("_e32") || (generation >= 10 && row.opcode.ends_with("_e64")));
    match f.below(10) {
        _ if is_sdwa && generation < 9 => None,
        0 if takes_literal => Some(f.number(Range::signed(32)).into()),
        1 | 2 if !is_sdwa => Some(f.number(INLINE).into()),
        3 if has_room && !is_scalar => f.source_operand(class_name(Bank::Scalar, bits / 32, f.target)),
        5..8 if bits == 32 && f.wants_constant() => {
            let value = f.number(Range::signed(32));
            let constant = match is_scalar || (has_room && f.chance(50)) {
                true => Amdgpu.constant(f, SCALAR.into(), value),
                false => f.compute(VECTOR, &format!("V_MOV_B32_e32 {value}, implicit $exec")),
            };
            Some(constant.used().into())
        }
        4 if takes_literal && is_scalar && f.chance(30) => f.frame_index().map(Operand::Symbol),
        _ => None,
    }
}

fn control(f: &mut Ssa, row: &Row, name: &str) -> i64 {
    let specials = f.swarm.specials;
    let is_float = row.opcode.contains("_F32") && !row.opcode.contains("CVT");
    let is_atomic = row.get::<amdgpu::Transfer>().is_some_and(|it| it.direction == Direction::Atomic);
    match name {
        "simm16" if row.opcode.contains("_U32") => f.number(Range::unsigned(16)),
        "simm16" => f.number(Range::signed(16)),
        "clamp" if row.opcode.starts_with("V_CMP") => 0,
        "clamp" if is_float || (f.target.generation() >= 9 && row.opcode.ends_with("_e64")) => {
            f.chance(specials).into()
        }
        "omod" if is_float && row.opcode.ends_with("_e64") && f.chance(specials) => f.between(1, 3),
        // The lowest bit asks an atomic for the old value.
        "cpol" if is_atomic => row.position("result").is_some().into(),
        "cpol" if f.target.generation() >= 8 && !row.opcode.starts_with("S_") => f.chance(specials).into(),
        "format" => {
            let codes: Vec<i64> = Format::all(f.target).map(|(code, _)| code).collect();
            f.pick(&codes)
        }
        "offset0" => f.between(0, 2),
        "offset1" => f.between(3, 5),
        // An instruction with a scalar result too has no room for the bits of `abs`.
        _ if row.opcode.starts_with("V_DIV_SCALE") => 0,
        _ if name.ends_with("_modifiers") && is_float && f.chance(specials) => f.between(1, 3),
        _ if name.ends_with("_sel") && name != "op_sel" => f.pick(&[6, 6, 6, 0, 1, 2, 3, 4, 5]),
        _ => 0,
    }
}

impl Selector for Amdgpu {
    fn architecture(&self) -> &'static str {
        "amdgpu"
    }

    fn subtargets(&self) -> &'static [Subtarget] {
        SUBTARGETS
    }

    fn registers(&self, target: &Target, accepts: &dyn Fn(&str) -> bool) -> Registers {
        let mut parts = Vec::new();
        for (dwords, size) in [(2, 1), (4, 1), (3, 1), (4, 2), (8, 4), (16, 4)] {
            let indices: String = (0..dwords / size).map(|at| subregister_name(at * size, size) + " ").collect();
            for bank in [Bank::Vector, Bank::Scalar] {
                parts.push(Parts::all(&bank.class(dwords, target), &bank.class(size, target), &indices));
            }
        }
        let pair = Bank::Vector.class(2, target);
        // Until LLVM 15 a return names its address, and the register mask has another name.
        let is_recent = accepts("$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu\nSI_RETURN");
        Registers {
            integers: vec![SCALAR.into()],
            stack_address: (VECTOR.into(), PRIVATE),
            arguments: Registers::by_class(&[
                (VECTOR, "vgpr0 vgpr1 vgpr2 vgpr3"),
                (SCALAR, "sgpr16 sgpr17 sgpr18 sgpr19"),
                (&pair, "vgpr4_vgpr5 vgpr6_vgpr7"),
                ("sgpr_64", "sgpr20_sgpr21 sgpr22_sgpr23"),
                ("sgpr_128", "sgpr24_sgpr25_sgpr26_sgpr27"),
            ]),
            parts,
            reads_parts_directly: true,
            copies: Vec::new(),
            clobberable: Registers::numbered("vgpr", 8..48),
            reserved: Registers::names("m0"),
            never_killed: None,
            exception: Vec::new(),
            has_calls: is_recent,
            return_instruction: if is_recent { "SI_RETURN" } else { "S_ENDPGM 0" },
        }
    }

    fn selects(&self, row: &Row, target: &Target, accepts: &dyn Fn(&str) -> bool) -> bool {
        if row.is(Trait::Branch) {
            return row.opcode.starts_with("S_CBRANCH_SCC");
        }
        let writes_exec = row.implicit.iter().any(|def| def.is_def() && def.register == Register::physical("exec"));
        if writes_exec || LEFT_OUT.iter().any(|part| row.opcode.contains(part)) {
            return false;
        }
        let generation = target.generation();
        let Some(transfer) = row.get::<amdgpu::Transfer>() else { return !row.is(Trait::SideEffects) };
        match transfer.unit {
            Unit::Ds => reads(row, "m0") == (generation < 9),
            Unit::Scalar | Unit::ScalarBuffer if row.opcode.ends_with("_ec") => {
                accepts("early-clobber %1:sgpr_64 = S_BUFFER_LOAD_DWORDX2_IMM_ec undef %0:sgpr_128, 0, 0")
            }
            Unit::Scalar | Unit::ScalarBuffer if row.opcode.ends_with("SGPR_IMM") => {
                accepts("%2:sgpr_32 = S_BUFFER_LOAD_DWORD_SGPR_IMM undef %0:sgpr_128, undef %1:sgpr_32, 0, 0")
            }
            // Up to LLVM 15 they have one more operand.
            Unit::Buffer | Unit::TypedBuffer => {
                let layouts = target.table.layouts(row.opcode);
                let is_short =
                    accepts("%1:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET undef %0:sgpr_128, 0, 0, 0, 0, implicit $exec");
                generation < 12 && (layouts.len() == 1 || row.position("tfe").is_none() == is_short)
            }
            // The stack is reached only through its objects.
            Unit::Scratch => {
                has_flat_scratch(target) && row.opcode.ends_with("_SADDR") && transfer.direction != Direction::ToLds
            }
            _ => true,
        }
    }

    fn usual_opcodes(&self) -> &'static str {
        "V_MOV_B32_e32 V_ADD_U32_e64 V_ADD_CO_U32_e64 V_ADDC_U32_e64 V_AND_B32_e64 V_OR_B32_e64 V_OR_B32_e32 V_XOR_B32_e64 \
         V_LSHLREV_B32_e64 V_LSHRREV_B32_e64 V_BFE_U32_e64 V_MUL_LO_U32_e64 V_ADD_F32_e64 V_MUL_F32_e64 V_CMP_LT_U32_e64 \
         V_CNDMASK_B32_e64 S_MOV_B32 S_ADD_I32 S_AND_B32 S_OR_B32 S_LSHL_B32 S_CSELECT_B32 S_CMP_EQ_U32 S_MOV_B64 \
         S_LOAD_DWORD_IMM GLOBAL_LOAD_DWORD GLOBAL_STORE_DWORD GLOBAL_STORE_DWORDX2 FLAT_LOAD_DWORD FLAT_STORE_DWORD \
         DS_READ_B32_gfx9 DS_WRITE_B32_gfx9 DS_READ_B32 DS_WRITE_B32 BUFFER_LOAD_DWORD_OFFEN BUFFER_STORE_DWORD_OFFEN \
         SCRATCH_LOAD_DWORD_SADDR SCRATCH_STORE_DWORD_SADDR"
    }

    fn function_keys(&self, target: &Target) -> String {
        let descriptor =
            if has_flat_scratch(target) { String::new() } else { format!("  scratchRSrcReg: '${DESCRIPTOR}'\n") };
        format!("machineFunctionInfo:\n{descriptor}  frameOffsetReg: '$sgpr33'\n  stackPtrOffsetReg: '$sgpr32'\n")
    }

    fn class(&self, row: &Row, field: &Field, target: &Target) -> Option<Name> {
        let (FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class)) = field.kind else {
            return None;
        };
        let bank = if (class.admits)("vgpr0") { Bank::Vector } else { Bank::Scalar };
        match (class.bits, bank) {
            (0, Bank::Scalar) => Some(mask_class(target)),
            // An atomic returns what it is given, or half of that if it compares too.
            (0, _) => {
                let data = &row.fields[row.position("data")?];
                let FieldKind::Use(given) = data.kind else { return None };
                let is_halved = row.opcode.contains("CMPSWAP") && !row.opcode.starts_with("BUFFER");
                Some(class_name(bank, given.bits / if is_halved { 64 } else { 32 }, target))
            }
            (bits, _) => Some(class_name(bank, bits / 32, target)),
        }
    }

    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, earlier: &[Operand]) -> Option<Operand> {
        let is_literal =
            row.opcode.contains("AK_F") && field.name == "src2" || row.opcode.contains("MK_F") && field.name == "src1";
        match field.kind {
            FieldKind::Source(_) if is_literal => Some(0x4048_f5c3.into()),
            FieldKind::Source(_) if row.opcode.contains("_IMM_PSEUDO") => Some(f.immediate(Range::ANY).into()),
            FieldKind::Source(_) if row.opcode.contains("K_F") => None,
            FieldKind::Source(_) if field.name == "soffset" => f.chance(60).then(|| f.pick(&[0, 0, 4]).into()),
            FieldKind::Source(class) if class.bits > 0 => other_source(f, row, class.bits, earlier),
            FieldKind::Immediate(_) => Some(control(f, row, field.name).into()),
            _ => None,
        }
    }

    fn prepare(&self, f: &mut Ssa, row: &Row, instruction: &mut Instruction) {
        // It scales its numerator or its denominator.
        if row.opcode.starts_with("V_DIV_SCALE")
            && let (Some(scaled), Some(either)) = (row.position("src0"), row.position(f.pick(&["src1", "src2"])))
        {
            instruction.operands[scaled] = instruction.operands[either];
        }
        if instruction.has_frame_index()
            && let Some(position) = row.position("srsrc")
        {
            instruction.operands[position] = Register::physical(DESCRIPTOR).used().into();
            instruction.operands[position + 1] = 0.into();
        }
        if row.get::<amdgpu::Transfer>().is_some_and(|it| it.direction == Direction::ToLds) {
            instruction.memory.iter_mut().for_each(|memory| memory.flags.set(MemoryFlag::Store, false));
            instruction
                .memory
                .push(MemoryOperand { address_space: LOCAL, ..MemoryOperand::new(MemoryFlag::Store, 4, 1) });
        }
        if reads(row, "m0") && !f.is_written_in_block("m0") {
            f.write("$m0 = S_MOV_B32 -1");
        }
        if reads(row, "vcc") && !f.is_written_in_block("vcc") {
            let comparison = compare_lanes(f, "e32");
            f.write(&format!("{comparison}, implicit-def $vcc, implicit $exec"));
        }
        if reads(row, "scc") && (f.writer_of("scc").is_none_or(|it| it.opcode.starts_with("ADJCALL")) || f.chance(30)) {
            let comparison = f.comparison();
            compare(f, comparison);
        }
    }

    fn transfer(&self, row: &Row, target: &Target) -> Option<Transfer> {
        let own: &amdgpu::Transfer = row.get()?;
        let base = ["srsrc", "sbase", "saddr", "vaddr"].iter().find_map(|name| row.position(name));
        let is_scalar = matches!(own.unit, Unit::Scalar | Unit::ScalarBuffer);
        // The hardware refuses an offset that leads below the base of a scalar load.
        let offsets = own.unit.offsets(target);
        let offsets = if is_scalar { Range { min: 0, ..offsets } } else { offsets };
        let is_address = |field: &&Field| matches!(field.name, "srsrc" | "sbase" | "saddr" | "vaddr" | "soffset");
        // Without unaligned-access-mode an LDS access needs its natural alignment, and any other that of a dword.
        let natural = own.bytes.unwrap_or(4).next_power_of_two();
        let is_atomic = own.direction == Direction::Atomic;
        let alignment = if own.unit == Unit::Ds || is_atomic { natural } else { natural.min(4) };
        let is_plain = matches!(own.direction, Direction::Load | Direction::Store) && !row.opcode.contains("FORMAT");
        let mut transfer = Transfer {
            frame_index: match own.unit {
                Unit::Scratch => base,
                Unit::Buffer if is_plain && row.opcode.ends_with("_OFFEN") && !has_flat_scratch(target) => {
                    row.position("vaddr")
                }
                _ => None,
            },
            offset: row.position("offset").map(|it| (it, offsets.scaled(own.unit.offset_scale(target).into()))),
            has_index: row.fields.iter().filter(is_address).count() > 1,
            address_space: match own.unit {
                Unit::Ds => LOCAL,
                Unit::Flat => FLAT,
                Unit::Scratch => PRIVATE,
                _ if is_scalar => CONSTANT,
                _ => GLOBAL,
            },
            ordering: if is_atomic { Ordering::Monotonic } else { Ordering::NotAtomic },
            ..Transfer::new(base, own.bytes, alignment)
        };
        // The scalar cache does not see vector stores, so compilers use it only for memory that stays as it is.
        if is_scalar {
            transfer.flags = transfer.flags.with(MemoryFlag::Dereferenceable).with(MemoryFlag::Invariant);
        }
        Some(transfer)
    }

    fn offset_operand(&self, row: &Row, bytes: i64, target: &Target) -> i64 {
        bytes / row.get::<amdgpu::Transfer>().map_or(1, |transfer| transfer.unit.offset_scale(target).into())
    }

    fn make(&self, f: &mut Ssa, class: Name) -> Option<Register> {
        if class != mask_class(f.target) {
            return None;
        }
        let comparison = compare_lanes(f, "e64");
        Some(f.compute(class, &format!("{comparison}, implicit $exec")))
    }

    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register {
        f.compute(class, &format!("S_MOV_B32 {value}"))
    }

    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register {
        f.compute(class, &format!("S_ADD_I32 {value}, {amount}, implicit-def $scc"))
    }

    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register {
        f.compute(class, &format!("S_AND_B32 {value}, 15, implicit-def $scc"))
    }

    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register> {
        matches!(symbol.kind, SymbolKind::Stack(_))
            .then(|| f.compute(VECTOR, &format!("V_MOV_B32_e32 {symbol}, implicit $exec")))
    }

    fn branch_if(&self, f: &mut Ssa, comparison: Comparison, block: u32) {
        compare(f, comparison);
        f.write(&format!("S_CBRANCH_SCC1 %bb.{block}, implicit $scc"));
    }

    fn jump(&self, block: u32, _: &Target) -> String {
        format!("S_BRANCH %bb.{block}")
    }

    fn call(&self, f: &mut Ssa) -> Call {
        let address = f.integer("sgpr_64".into());
        let mask = if f.target.has("gfx90a-insts") { "csr_amdgpu_gfx90ainsts" } else { "csr_amdgpu" };
        Call {
            start: "ADJCALLSTACKUP 0, 0, implicit-def $scc, implicit-def $sgpr32, implicit $sgpr32",
            call: format!("$sgpr30_sgpr31 = SI_CALL {address}, 0, {mask}"),
            end: "ADJCALLSTACKDOWN 0, 0, implicit-def $scc, implicit-def $sgpr32, implicit $sgpr32",
            has_frame_size: false,
        }
    }
}
