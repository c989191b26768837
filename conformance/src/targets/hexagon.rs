//! Hexagon, alone and in packets.

use std::sync::LazyLock;

use passproof_mir::{Instruction, Operand, Register, bundle};
use passproof_semantics::targets::hexagon::registers::{PREDICATE, WORD};
use passproof_semantics::targets::hexagon::{Form, MEM_NOSHUF, Mode, Unit};
use passproof_semantics::{Class, Field, FieldKind, Range, Row, Storage, Target, Trait};

use crate::draft::{BRANCH_TARGET, Draft, symbol};
use crate::driver::{Driver, Suite};
use crate::emulator::DATA;
use crate::image::Way;

const PROGRAM_START: &str = ".text
    .globl _start; .globl write
    _start: call main
    r6 = #93
    trap0(#1)
    write: r6 = #64
    trap0(#1)
    jumpr r31";
/// Duplexes and compounds would put other encodings in place of the ones under test.
const SUBTARGET: [&str; 3] = ["hexagon", "hexagonv67", "-duplex,-compound"];

pub(super) static SUITE: Suite = Suite {
    architecture: "hexagon",
    drivers: &[Driver {
        name: "hexagon",
        subtarget: SUBTARGET,
        host: SUBTARGET,
        llc: &["-start-after=hexagon-packetizer", "-mno-compound"],
        // There is no small data, and no library to save registers. The packetizer has bugs of its own, which
        // would pass for wrong proofs wherever only one side meets them.
        finishing: (
            &["-mno-compound", "-hexagon-small-data-threshold=0", "-spill-func-threshold=99", "-disable-packetizer"],
            "-start-after=hexagon-packetizer",
        ),
        respell,
        unallocatable: &[],
        first_argument: 8,
        linker: &[],
        qemu: &["qemu-hexagon", "-cpu", "v67"],
        assembly: &[include_str!("hexagon.s")],
        extensions: "",
        is_misrun: |_| false,
        misrun: &[],
        start: PROGRAM_START,
        linkable: &["-hexagon-small-data-threshold=0"],
        saved,
        // QEMU 7.2 adds it to an absolute address too.
        resting: &["gp"],
        side_space: None,
        code_bit: 0,
        link_register: Some("r31"),
        model: None,
        modes: &[],
        jump: "J2_jump &pad, implicit-def $pc",
        takes: |_| true,
        names,
        operand,
        complete: |draft, row, instruction| {
            let (before, members) = completed(draft, row, instruction, Vec::new());
            before.into_iter().chain(bundled(members, false)).chain(jump_after(draft, &[row])).collect()
        },
        packet: Some(packet),
    }],
    excuses: &[
        (
            "floating-point arithmetic is uninterpreted",
            "F2_conv* F2_sfadd F2_sfsub F2_sfm* F2_sff* F2_sfc* F2_sfrecipa F2_sfinvsqrta F2_dfadd F2_dfsub F2_dfmax F2_dfmin F2_dfmpyfix F2_dfmpyhh F2_dfc*",
        ),
        (
            "a pseudo-instruction that LLVM expands before it packetizes",
            "ADJCALLSTACK* PS_fi PS_aligna PS_pselect PS_true PS_false PS_tailcall_* LDriw_* STriw_*",
        ),
        ("an alias that only the assembler knows", "A2_neg A2_not"),
        ("it loads from small data, through a relocation that ld.lld lacks", "CONST32 CONST64"),
        ("it traps", "Y2_break"),
        ("a call to a routine of the runtime library", "SAVE_REGISTERS_CALL* RESTORE_DEALLOC*"),
        ("the model leaves it open whether the store succeeds", "S2_storew_locked S4_stored_locked"),
        ("modelled as a fence, after which memory may hold anything", "Y2_dczeroa"),
    ],
};

/// Expands the assembler's aliases, and makes an absolute address of one that is relative to GP.
fn respell(instruction: &mut Instruction) {
    let opcode = instruction.opcode.as_str();
    if let "A2_neg" | "A2_not" = opcode {
        instruction.operands.insert(1, if opcode == "A2_neg" { 0 } else { -1 }.into());
        instruction.opcode = "A2_subri".into();
    } else if let Some(access) = opcode.strip_prefix("L2_").or(opcode.strip_prefix("S2_"))
        && let Some(access) = access.strip_suffix("gp")
    {
        instruction.opcode = format!("PS_{access}abs").as_str().into();
    }
}

const CONTROLS: [&str; 11] = ["m0", "m1", "sa0", "lc0", "sa1", "lc1", "gp", "ugp", "framekey", "cs0", "cs1"];

fn saved(target: &Target) -> Vec<(Storage, u32)> {
    let controls = ["p3_0", "usr_ovf"].into_iter().chain(CONTROLS).map(String::from).zip(1..);
    let registers = controls.chain((0..32).map(|number| (format!("r{number}"), 16 + number)));
    registers.filter_map(|(name, word)| Some((target.register(name.as_str())?, 32 * word))).collect()
}

fn names() -> Vec<String> {
    let numbered = [('r', 32), ('d', 16), ('p', 4)].into_iter();
    let numbered = numbered.flat_map(|(letter, count)| (0..count).map(move |number| format!("{letter}{number}")));
    let others = CONTROLS.into_iter().filter(|&name| name != "gp").chain(["p3_0", "c1_0", "c3_2", "c7_6", "cs"]);
    numbered.chain(others.map(String::from)).collect()
}

fn operand(draft: &mut Draft, row: &Row, field: &Field) -> Option<Operand> {
    let (form, position) = (row.get::<Form>()?, row.position(field.name)?);
    match field.name {
        "target" => return Some(Operand::Block(BRANCH_TARGET)),
        "callee" => return Some(symbol(Way::Left.pad(), None)),
        _ => {}
    }
    let extendable = form.extendable.filter(|it| it.position == position)?;
    match form.address.map(|address| address.mode) {
        _ if row.opcode == "C4_addipc" => Some(symbol(DATA, Some("hexagon-pcrel"))),
        Some(Mode::Absolute | Mode::AbsoluteSet) => {
            Some((draft.layout.middle() as i64 + draft.choices.immediate(Range::unsigned(4))).into())
        }
        _ => {
            let short = extendable.short?;
            if draft.choices.chance(75) { Some(draft.immediate(short).into()) } else { None }
        }
    }
}

/// What must run before the packet, and its members: those so far, a producer for each `.new` operand that has none
/// among them, and the instruction.
fn completed(
    draft: &mut Draft,
    row: &Row,
    mut instruction: Instruction,
    mut members: Vec<Instruction>,
) -> (Option<Instruction>, Vec<Instruction>) {
    let form = row.get::<Form>();
    let new_predicate = form.and_then(|form| form.predicate).filter(|it| it.is_new).map(|it| it.position);
    let wanted = [
        (new_predicate, PREDICATE, ["C2_tfrrp", "C2_cmpgt"]),
        (form.and_then(|form| form.new_value), WORD, ["A2_tfr", "A2_add"]),
    ];
    for (position, class, producers) in wanted {
        let Some(position) = position else { continue };
        if results(&members, class).is_empty() {
            let producer = draft.target.row(draft.choices.pick(&producers));
            members.extend(producer.and_then(|row| draft.instruction(row)));
        }
        instruction.operands[position] = draft.choices.pick(&results(&members, class)).used().into();
    }
    let set_up = row.opcode.strip_prefix("ENDLOOP").and_then(|level| {
        members.extend(members.is_empty().then(|| Instruction::new("A2_nop", [])));
        draft.instruction(draft.target.row(format!("J2_loop{level}r").as_str())?)
    });
    // LLVM has the extended set-ups of either loop write the registers of both.
    if sets_up_loop(row) && row.opcode.ends_with("ext") {
        instruction.operands.retain(|operand| !operand.is_implicit());
        let written = ["sa0", "sa1", "lc0", "lc1", "usr"].map(|name| Register::physical(name).defined().implicit());
        instruction.operands.extend(written.map(Operand::from));
    }
    members.push(instruction);
    (set_up, members)
}

fn sets_up_loop(row: &Row) -> bool {
    row.opcode.starts_with("J2_loop")
}

/// A loop's set-up names a block, which llc gives a label only if something goes there.
fn jump_after(draft: &mut Draft, rows: &[&Row]) -> Option<Instruction> {
    if !rows.iter().any(|row| sets_up_loop(row)) {
        return None;
    }
    draft.instruction(draft.target.row("J2_jump")?)
}

fn results(members: &[Instruction], class: Class) -> Vec<Register> {
    let explicit = members.iter().flat_map(|member| &member.operands).filter(|operand| !operand.is_implicit());
    let defined = explicit.filter_map(Operand::register).filter(|it| it.is_def()).map(|it| it.register);
    defined.filter(|register| matches!(register, Register::Physical(name) if (class.admits)(name))).collect()
}

fn bundled(members: Vec<Instruction>, keeps_order: bool) -> Vec<Instruction> {
    if members.len() < 2 {
        return members;
    }
    bundle(members, Some(if keeps_order { MEM_NOSHUF } else { 0 }), |_| None)
}

/// The checked rows by kind, so that a small kind comes up as often as a large one.
static KINDS: LazyLock<Vec<Vec<&'static Row>>> = LazyLock::new(|| {
    let kind = |row: &Row| {
        let form = row.get::<Form>()?;
        let result =
            row.fields.first().map(|field| if let FieldKind::Def(class) = field.kind { class.bits } else { 0 });
        let is_new = form.predicate.map(|predicate| predicate.is_new);
        Some((form.unit, is_new, form.new_value.is_some(), result == Some(PREDICATE.bits), row.is(Trait::Branch)))
    };
    let mut kinds: Vec<Vec<&Row>> = Vec::new();
    for row in SUITE.drivers[0].rows() {
        match kinds.iter_mut().find(|rows| kind(rows[0]) == kind(row)) {
            Some(rows) => rows.push(row),
            None => kinds.push(vec![row]),
        }
    }
    kinds
});

/// Members share registers and addresses often, since that is where a packet differs from a sequence.
fn packet(draft: &mut Draft) -> Option<Vec<Instruction>> {
    draft.repetition = 50;
    let is_about_memory = draft.choices.chance(40);
    let is_access = |row: &Row| row.is(Trait::Loads) || row.is(Trait::Stores);
    let is_control = |row: &Row| [Trait::Branch, Trait::Call, Trait::Return].into_iter().any(|it| row.is(it));
    let mut rows: Vec<&Row> = Vec::new();
    let size = draft.choices.between(2, 4) as usize;
    while rows.len() < size {
        let kind = draft.choices.below(KINDS.len());
        let row = draft.choices.pick(&KINDS[kind]);
        rows.extend((!is_about_memory || rows.len() >= 2 || is_access(row)).then_some(row));
    }
    // A case ends at its call, or at the jump after a loop's set-up, which must then be its only way out.
    let ends_case = |row: &&Row| row.is(Trait::Call) || sets_up_loop(row);
    if rows.iter().any(ends_case) && rows.iter().filter(|row| is_control(row) || ends_case(row)).count() > 1 {
        return None;
    }
    // GP cannot both rest and be read.
    let has = |mode: Mode| {
        rows.iter().any(|row| row.get::<Form>().and_then(|form| form.address).is_some_and(|it| it.mode == mode))
    };
    if has(Mode::Global) && has(Mode::Absolute) {
        return None;
    }
    draft.choices.shuffle(&mut rows);
    rows.sort_by_key(|row| (is_control(row), row.get::<Form>().is_some_and(|form| form.unit == Unit::Endloop)));
    let (mut before, mut members) = (Vec::new(), Vec::new());
    for row in &rows {
        let (instruction, set_up);
        instruction = draft.instruction(row)?;
        (set_up, members) = completed(draft, row, instruction, members);
        before.extend(set_up);
    }
    let keeps_order = rows.iter().filter(|row| is_access(row)).count() > 1 && draft.choices.chance(40);
    Some(before.into_iter().chain(bundled(members, keeps_order)).chain(jump_after(draft, &rows)).collect())
}
