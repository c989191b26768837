//! Damage to what stands ahead of the body: properties, registers, the frame, constants and jump tables.

use passproof_mir::{Instruction, Property, Register, StackObject};

use super::Kind;
use super::victim::Victim;

const FUNCTION_KEYS: [&str; 4] = ["exposesReturnsTwice", "hasWinCFI", "callsEHReturn", "failsVerification"];
const FRAME_KEYS: [&str; 5] = ["adjustsStack", "hasCalls", "hasTailCall", "isFrameAddressTaken", "hasVAStart"];

pub(super) const KINDS: &[Kind] = &[
    ("tracksRegLiveness added", |v| set(&mut v.function.tracks_liveness, true)),
    ("tracksRegLiveness dropped", |v| set(&mut v.function.tracks_liveness, false)),
    ("a property denied", |v| {
        let property = v.choices.pick(&[Property::NoPhis, Property::Ssa, Property::NoVirtualRegisters]);
        v.function.implies(property).then(|| v.function.denied.set(property, true))
    }),
    ("a property no longer denied", |v| set(&mut v.function.denied, Default::default())),
    ("a key of the function added", |v| add_key(v.choices.pick(&FUNCTION_KEYS), &mut v.function.other_keys)),
    ("a key of the function dropped", |v| drop_key(v.choices.below(1 << 16), &mut v.function.other_keys)),
    ("a live-in of the function added", |v| v.physical_register().map(|it| v.function.live_ins.push((it, None)))),
    ("a live-in of the function dropped", |v| v.function.live_ins.pop().map(drop)),
    ("a register class changed", change_class),
    ("a register's type dropped", |v| {
        let register = *v.function.types.keys().min()?;
        v.function.types.remove(&register).map(drop)
    }),
    ("a preferred register changed", |v| {
        let (register, index) = (v.physical_register()?, v.one_of(0..v.function.declarations.len())?);
        set(&mut v.function.declarations[index].preferred, Some(Register::Physical(register)))
    }),
    ("a register's flags dropped", |v| {
        v.function.declarations.iter_mut().find_map(|it| it.other_keys.take()).map(drop)
    }),
    ("the stack size changed", |v| set(&mut v.function.frame.stack_size, v.program.function.frame.stack_size ^ 16)),
    ("isCalleeSavedInfoValid added", |v| set(&mut v.function.frame.callee_saves_valid, true)),
    ("isCalleeSavedInfoValid dropped", |v| set(&mut v.function.frame.callee_saves_valid, false)),
    ("a key of the frame added", |v| add_key(v.choices.pick(&FRAME_KEYS), &mut v.function.frame.other_keys)),
    ("a key of the frame dropped", |v| drop_key(v.choices.below(1 << 16), &mut v.function.frame.other_keys)),
    ("a stack object added", |v| {
        let objects = &mut v.function.frame.objects;
        let id = objects.iter().filter(|it| !it.fixed).map(|it| it.id + 1).max().unwrap_or(0);
        objects.push(StackObject { id, size: Some(8), alignment: 4, ..StackObject::default() });
        Some(())
    }),
    ("a stack object dropped", |v| v.function.frame.objects.pop().map(drop)),
    ("a stack object's size changed", |v| v.object(|it| it.size > Some(1))?.size.as_mut().map(|size| *size /= 2)),
    ("a stack object's alignment changed", |v| v.object(|it| it.alignment > 1).map(|it| it.alignment /= 2)),
    ("a stack object's offset changed", |v| v.object(|_| true).map(|it| it.offset -= 8)),
    ("a stack object's name dropped", |v| v.object(|it| it.name.is_some()).map(|it| it.name = None)),
    ("spill-slot added or dropped", |v| v.object(|it| it.size.is_some()).map(|it| it.is_spill_slot ^= true)),
    ("isImmutable added", |v| v.object(is_argument).map(|it| it.is_immutable = true)),
    ("isImmutable dropped", |v| v.object(|it| it.is_immutable).map(|it| it.is_immutable = false)),
    ("isAliased added", |v| v.object(is_argument).map(|it| it.is_aliased = true)),
    ("isAliased dropped", |v| v.object(|it| it.is_aliased).map(|it| it.is_aliased = false)),
    ("a saved register dropped", |v| v.object(|it| it.saved_register.is_some()).map(|it| it.saved_register = None)),
    ("callee-saved-restored changed", |v| v.object(|it| it.saved_register.is_some()).map(|it| it.not_restored ^= true)),
    ("a stack object's other keys dropped", |v| v.object(|it| it.other_keys.is_some()).map(|it| it.other_keys = None)),
    ("a constant changed", change_constant),
    ("a constant dropped", |v| v.function.constants.pop().map(drop)),
    ("a constant's alignment dropped", |v| v.function.constant_keys.pop().map(drop)),
    ("a jump table's entry changed", |v| {
        let table = v.one_of(0..v.function.jump_tables.len())?;
        let entries = &v.program.function.jump_tables[table].1;
        let (index, &block) = (v.one_of(0..entries.len())?, v.one_of(entries)?);
        set(&mut v.function.jump_tables[table].1[index], block)
    }),
    ("a jump table's entry dropped", |v| v.function.jump_tables.last_mut()?.1.pop().map(drop)),
    ("a jump table's kind changed", |v| {
        v.function.jump_tables.first()?;
        set(&mut v.function.jump_table_kind, Some("label-difference64".into()))
    }),
];

fn set<T>(field: &mut T, value: T) -> Option<()> {
    *field = value;
    Some(())
}

fn is_argument(object: &StackObject) -> bool {
    object.fixed && !object.is_spill_slot
}

fn add_key(key: &str, keys: &mut String) -> Option<()> {
    (!keys.contains(key)).then(|| keys.push_str(&format!("{key}: true\n")))
}

/// One that has a line to itself, at any depth.
fn drop_key(draw: usize, keys: &mut String) -> Option<()> {
    let is_whole = |line: &&str| line.contains(": ") && !line.contains(['{', '}', '[', ']']) && !line.ends_with(',');
    let whole: Vec<_> = keys.lines().filter(is_whole).collect();
    let dropped = *whole.get(draw % whole.len().max(1))?;
    let kept = keys.lines().filter(|line| *line != dropped).flat_map(|line| [line, "\n"]).collect();
    set(keys, kept)
}

/// To that of another register.
fn change_class(v: &mut Victim) -> Option<()> {
    let function = v.program.function;
    let named = || function.instructions().flat_map(Instruction::defs).filter_map(|it| it.register.as_virtual());
    let class = *function.classes.get(&v.one_of(named())?)?;
    let register = v.one_of(named().filter(|it| function.classes.get(it) != Some(&class)))?;
    v.function.classes.insert(register, class).map(drop)
}

/// To zero, or else to an undefined value.
fn change_constant(v: &mut Victim) -> Option<()> {
    let index = v.one_of(0..v.function.constants.len())?;
    let text = &mut v.function.constants[index].1;
    let end = if text.starts_with(['<', '[']) { text.find(['>', ']'])? + 1 } else { text.find(' ')? };
    let is_zero = text[end..].trim() == "zeroinitializer" || !text[end..].contains(|it| matches!(it, '1'..='9'));
    text.replace_range(end.., if is_zero { " undef" } else { " zeroinitializer" });
    Some(())
}
