//! Functions in SSA form.

use passproof_mir::{Operand, Register};
use passproof_semantics::Range;

use super::code::{
    ARITHMETIC, COMPARISONS, access, any, at, body, compare, compute, load_address, near, sized, source, stray_access,
    sum, use_flags, width,
};
use super::selector::{CALL, CALL_END, CALL_START};
use crate::Builder;
use crate::idioms::{Idiom, used};

fn function(b: &mut Builder, idioms: &'static [(u32, Idiom)]) {
    let bases = ["rdi", "rsi"].map(|name| b.copy_in("gr64", name));
    b.available.clear();
    let arguments =
        [("gr8", "al"), ("gr16", "r10w"), ("gr64", "rdx"), ("gr64", "rcx"), ("gr32", "r8d"), ("gr32", "r9d")];
    arguments.into_iter().for_each(|(class, name)| _ = b.copy_in(class, name));
    b.never_killed = Some(Register::physical("eflags"));
    let given = b.available.clone();
    body(b, idioms, bases.into());
    for (slot, value) in (8..).zip(b.unread()).filter(|(_, value)| !given.contains(value)) {
        let bits = b.class_of(value).and_then(|class| class.strip_prefix("gr")?.parse().ok()).unwrap_or(64);
        access(b, bits, "MOV#mr", &[&at(bases[0], 8 * slot)[..], &[("data", used(value))]].concat(), 8 * slot);
    }
    b.line("RET 0");
}

pub(super) fn for_peepholes(b: &mut Builder) {
    let idioms: &[(u32, Idiom)] = &[
        (20, test_result),
        (15, compare_again),
        (18, use_loaded),
        (14, use_constant),
        (8, extend),
        (10, compute),
        (8, stray_access),
        (6, use_flags),
    ];
    function(b, idioms);
}

pub(super) fn for_addresses(b: &mut Builder) {
    b.function.ir_attributes = b.chance(50).then(|| "optsize".into());
    function(b, &[(30, related_addresses), (8, load_address), (20, compute), (10, stray_access)]);
}

pub(super) fn for_conditional_moves(b: &mut Builder) {
    function(b, &[(30, choices), (25, compute), (15, stray_access), (6, use_flags), (4, extend)]);
}

pub(super) fn for_flag_copies(b: &mut Builder) {
    function(b, &[(25, saved_flags), (20, compute), (10, stray_access), (10, use_flags), (5, compare)]);
}

pub(super) fn for_call_frames(b: &mut Builder) {
    b.function.frame.other_keys = "adjustsStack: true\nhasCalls: true\n".into();
    b.function.ir_attributes = Some(b.pick(&["nounwind", "nounwind optsize", "uwtable"]).into());
    function(b, &[(15, call), (20, compute), (15, stray_access)]);
}

/// Sometimes something that may set the flags, or memory, between two instructions that a pass would join.
fn interlude(b: &mut Builder, bases: &[Register]) {
    if b.chance(30) {
        b.pick::<Idiom>(&[compute, stray_access, stray_access, load_address, use_flags])(b, bases);
    }
}

fn test_result(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let bits = width(b);
    let result = used(sized(b, bits, ARITHMETIC, &[])?);
    interlude(b, bases);
    sized(b, bits, "TEST#rr TEST#rr CMP#ri CMP#ri32", &[("src1", result), ("src2", result), ("imm", 0.into())])?;
    use_flags(b, bases)
}

/// The same values the other way round, or with a number that is one off.
fn compare_again(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let bits = width(b);
    let mut sides = [source(b, bits)?, source(b, bits)?];
    let number = b.immediate(Range::signed(bits.min(32)));
    let opcodes = b.pick(&["CMP#rr SUB#rr", "CMP#ri SUB#ri CMP#ri32 SUB#ri32"]);
    for distance in [0, b.between(-1, 1)] {
        sized(b, bits, opcodes, &[("src1", sides[0]), ("src2", sides[1]), ("imm", (number + distance).into())])?;
        any(b, "SETCCr CMOV#rr", &[])?;
        interlude(b, bases);
        if b.chance(30) {
            sides.reverse();
        }
    }
    Some(())
}

fn use_once(b: &mut Builder, bits: u32, value: Register, bases: &[Register]) -> Option<()> {
    b.available.retain(|it| *it != value);
    interlude(b, bases);
    let opcodes =
        "ADD#rr SUB#rr AND#rr OR#rr XOR#rr IMUL#rr CMP#rr TEST#rr ANDN#rr SHLX#rr BT#rr MOVSX64rr# MOVZX32rr#";
    let side = b.pick(&["src1", "src2", "src2"]);
    sized(b, bits, opcodes, &[(side, used(value))])?;
    if b.chance(40) { use_flags(b, bases) } else { Some(()) }
}

fn use_loaded(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let bits = width(b);
    let value = near(b, bits, "MOV#rm", bases)?;
    use_once(b, bits, value, bases)
}

fn use_constant(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let (bits, number) = (b.pick(&[32, 32, 64]), b.telling_number());
    let opcodes = if bits == 32 { "MOV32r0 MOV32ri MOV32ri" } else { "MOV64ri MOV64ri32 MOV32ri64" };
    let value = b.one_of(opcodes, &[("imm", number.into())])?;
    use_once(b, bits, value, bases)?;
    if bits == 32 && b.chance(40) { zero_extend(b) } else { Some(()) }
}

/// It counts on the latest instruction to have cleared the upper half.
fn zero_extend(b: &mut Builder) -> Option<()> {
    let word = b.latest()?.defs().next()?.register;
    b.class_of(word).filter(|class| *class == "gr32")?;
    let result = b.new_register("gr64");
    b.line(&format!("{result} = SUBREG_TO_REG 0, {word}, %subreg.sub_32bit"));
    Some(())
}

fn extend(b: &mut Builder, _: &[Register]) -> Option<()> {
    b.one_of("MOVSX64rr32 MOVSX32rr16 MOVZX32rr8 MOVSX64rr8 MOV32rr AND32ri ADD32rr", &[])?;
    zero_extend(b)
}

fn related_addresses(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let mut address = sum(b)?;
    for _ in 0..b.between(2, 4) {
        if let Operand::Immediate(offset) = &mut address[3].1 {
            *offset += b.pick(&[0, 4, 8, -8, 200]);
        }
        let mut place = address;
        if b.chance(75) {
            place = at(b.one_of("LEA64r", &address)?, b.pick(&[0, 0, 4, -1, i32::MAX.into(), i32::MIN.into()]));
            if b.chance(80) {
                b.available.pop();
            }
        }
        let bits = width(b);
        access(b, bits, "MOV#rm MOV#mr ADD#mr", &place, 1)?;
        interlude(b, bases);
    }
    Some(())
}

/// A run on one condition and its opposite. One that loads becomes a branch.
fn choices(b: &mut Builder, bases: &[Register]) -> Option<()> {
    any(b, COMPARISONS, &[])?;
    let code = b.between(0, 15);
    for _ in 0..b.between(1, 4) {
        let (bits, cond) = (b.pick(&[16, 32, 32, 64, 64]), [("cond", (code ^ i64::from(b.chance(25))).into())]);
        if b.chance(50) {
            sized(b, bits, "CMOV#rr", &cond)?;
        } else {
            let base = if b.chance(80) { b.pick(bases) } else { source(b, 64)?.register()?.register };
            access(b, bits, "CMOV#rm", &[&at(base, 8)[..], &cond].concat(), 1)?;
        }
    }
    if b.chance(20) { zero_extend(b) } else { Some(()) }
}

fn saved_flags(b: &mut Builder, bases: &[Register]) -> Option<()> {
    any(b, "CMP#rr CMP#ri ADD#rr SUB#rr TEST#rr", &[])?;
    if b.chance(30) {
        any(b, "SETCCr", &[])?;
    }
    let saved = b.copy_in("gr64", "eflags");
    b.available.pop();
    for _ in 0..b.pick(&[1, 1, 2]) {
        b.pick::<Idiom>(&[compute, compare])(b, bases);
        b.copy(Register::physical("eflags"), used(saved));
        (0..b.between(1, 3)).try_for_each(|_| use_flags(b, bases))?;
    }
    // The pass cannot follow restored flags round a loop.
    b.one_of("CMP32rr CMP64rr", &[]).map(drop)
}

/// Its arguments on the stack may become pushes.
fn call(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let count = b.between(1, 5);
    let bytes = 8 * (count + count % 2);
    let loaded = near(b, 64, "MOV64rm", bases)?;
    b.line(&CALL_START.replacen('0', &bytes.to_string(), 1));
    let top = b.copy_in("gr64", "rsp");
    b.available.pop();
    let mut slots: Vec<i64> = (0..count).collect();
    b.shuffle(&mut slots);
    for slot in slots {
        let mut given = at(top, 8 * slot).to_vec();
        let opcodes = b.pick(&["MOV64mr", "MOV64mr", "MOV64mi32", "MOV32mr", "MOV32mi"]);
        given.extend((opcodes == "MOV64mr" && b.chance(30)).then_some(("data", used(loaded))));
        // As selection writes them: a number is signed, and an argument is never volatile.
        given.push(("imm", b.immediate(Range::signed(32)).into()));
        if access(b, 64, opcodes, &given, 8 * slot).is_some()
            && let Some(operand) = b.latest().and_then(|store| store.memory.first_mut())
        {
            (operand.pointer, operand.offset, operand.alignment) = (passproof_mir::Pointer::CallFrame, 8 * slot, 8);
            operand.flags.set(passproof_mir::MemoryFlag::Volatile, false);
        }
        if b.chance(8) {
            stray_access(b, bases);
        }
    }
    b.line(&format!("{CALL}, implicit-def $rax"));
    b.line(&CALL_END.replacen('0', &bytes.to_string(), 1));
    b.copy_in("gr64", "rax");
    Some(())
}
