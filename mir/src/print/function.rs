//! Functions and blocks.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashSet;

use super::instruction::{Annotated, Annotations};
use super::{Quoted, put};
use crate::function::PROPERTY_KEYS;
use crate::{Block, Flag, Frame, Function, Instruction, Name, Register, StackObject, VirtualRegister};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "---\nname: {}", Quoted(&self.name))?;
        if self.tracks_liveness {
            f.write_str("tracksRegLiveness: true\n")?;
        }
        for (key, property) in PROPERTY_KEYS {
            if self.denied.has(property) {
                put(f, key, ": false\n")?;
            }
        }
        registers(f, self)?;
        frame(f, &self.frame)?;
        tables(f, self)?;
        f.write_str(&self.other_keys)?;
        f.write_str("body: |\n")?;
        let undefined = undefined_registers(self);
        let annotations =
            Annotations { classes: Some(&self.classes), types: Some(&self.types), undefined: Some(&undefined) };
        for (index, each) in self.blocks.iter().enumerate() {
            f.write_str(if index == 0 { "  " } else { "\n  " })?;
            block(f, each, "    ", annotations)?;
        }
        f.write_str("...\n")
    }
}

fn undefined_registers(function: &Function) -> FxHashSet<VirtualRegister> {
    let mut undefined: FxHashSet<_> = function.classes.keys().copied().collect();
    for def in function.instructions().flat_map(Instruction::defs) {
        if let Register::Virtual(register) = def.register {
            undefined.remove(&register);
        }
    }
    undefined
}

/// Writes `key:` and a flow mapping for each item, unless there is none.
fn list<T>(
    f: &mut Formatter,
    key: &str,
    items: impl IntoIterator<Item = T>,
    entry: impl Fn(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            put(f, key, ":\n")?;
        }
        f.write_str("  - { ")?;
        entry(f, item)?;
        f.write_str(" }\n")?;
    }
    Ok(())
}

fn other_keys(f: &mut Formatter, keys: Option<Name>) -> fmt::Result {
    keys.map_or(Ok(()), |keys| put(f, ", ", &keys))
}

fn registers(f: &mut Formatter, function: &Function) -> fmt::Result {
    list(f, "registers", function.declared(), |f, (declaration, class)| {
        write!(f, "id: {}, class: {}", declaration.number, Quoted(&class))?;
        if let Some(register) = declaration.preferred {
            write!(f, ", preferred-register: '{register}'")?;
        }
        other_keys(f, declaration.other_keys)
    })?;
    list(f, "liveins", &function.live_ins, |f, (register, copy)| {
        write!(f, "reg: '${register}'")?;
        copy.map_or(Ok(()), |copy| write!(f, ", virtual-reg: '{copy}'"))
    })
}

fn frame(f: &mut Formatter, frame: &Frame) -> fmt::Result {
    if frame.stack_size != 0 || frame.callee_saves_valid || !frame.other_keys.is_empty() {
        f.write_str("frameInfo:\n")?;
    }
    if frame.stack_size != 0 {
        writeln!(f, "  stackSize: {}", frame.stack_size)?;
    }
    if frame.callee_saves_valid {
        f.write_str("  isCalleeSavedInfoValid: true\n")?;
    }
    frame.other_keys.lines().try_for_each(|line| writeln!(f, "  {line}"))?;
    list(f, "fixedStack", frame.objects.iter().filter(|object| object.fixed), stack_object)?;
    list(f, "stack", frame.objects.iter().filter(|object| !object.fixed), stack_object)
}

fn stack_object(f: &mut Formatter, object: &StackObject) -> fmt::Result {
    write!(f, "id: {}", object.id)?;
    if let Some(name) = object.name {
        write!(f, ", name: {}", Quoted(&name))?;
    }
    match object.size {
        Some(size) if object.is_spill_slot => write!(f, ", type: spill-slot, size: {size}")?,
        Some(size) => write!(f, ", size: {size}")?,
        None => f.write_str(", type: variable-sized")?,
    }
    write!(f, ", offset: {}, alignment: {}", object.offset, object.alignment.max(1))?;
    if let Some(register) = object.saved_register {
        write!(f, ", callee-saved-register: '${register}'")?;
    }
    // Only a fixed object that is no spill slot has the first two keys.
    let is_argument = object.fixed && !object.is_spill_slot;
    let flags = [
        (object.is_immutable && is_argument, ", isImmutable: true"),
        (object.is_aliased && is_argument, ", isAliased: true"),
        (object.not_restored, ", callee-saved-restored: false"),
    ];
    flags.iter().filter(|(set, _)| *set).try_for_each(|(_, key)| f.write_str(key))?;
    other_keys(f, object.other_keys)
}

fn tables(f: &mut Formatter, function: &Function) -> fmt::Result {
    list(f, "constants", function.constants.iter().enumerate(), |f, (index, (id, value))| {
        write!(f, "id: {id}, value: {}", Quoted(value))?;
        let keys = &function.constant_keys;
        let found = keys.get(index).into_iter().chain(keys).find(|(owner, _)| owner == id);
        other_keys(f, found.map(|&(_, keys)| keys))
    })?;
    if !function.jump_tables.is_empty() || function.jump_table_kind.is_some() {
        let kind = function.jump_table_kind.map_or("block-address", |kind| kind.as_str());
        writeln!(f, "jumpTable:\n  kind: {}", Quoted(kind))?;
    }
    list(f, "  entries", &function.jump_tables, |f, (id, blocks)| {
        let blocks: Vec<_> = blocks.iter().map(|number| format!("'%bb.{number}'")).collect();
        write!(f, "id: {id}, blocks: [ {} ]", blocks.join(", "))
    })
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        block(f, self, "  ", Annotations::default())
    }
}

fn block(f: &mut Formatter, block: &Block, indent: &str, annotations: Annotations) -> fmt::Result {
    label(f, block)?;
    if let Some(successors) = &block.successors {
        put(f, indent, "successors:")?;
        for (index, successor) in successors.iter().enumerate() {
            write!(f, "{}%bb.{successor}", if index == 0 { " " } else { ", " })?;
            if block.probabilities.len() == successors.len() {
                write!(f, "({:#010x})", block.probabilities[index])?;
            }
        }
        f.write_str("\n")?;
    }
    if !block.live_ins.is_empty() {
        put(f, indent, "liveins:")?;
        for (index, (register, lanes)) in block.live_ins.iter().enumerate() {
            put(f, if index == 0 { " $" } else { ", $" }, register)?;
            lanes.map_or(Ok(()), |lanes| write!(f, ":{lanes:#018X}"))?;
        }
        f.write_str("\n")?;
    }
    let is_inside = |index: usize| {
        index > 0 && block.instructions.get(index).is_some_and(|each| each.flags.has(Flag::InsideBundle))
    };
    for (index, instruction) in block.instructions.iter().enumerate() {
        put(f, indent, if is_inside(index) { "  " } else { "" })?;
        Annotated(instruction, annotations).fmt(f)?;
        match (is_inside(index), is_inside(index + 1)) {
            (false, true) => f.write_str(" {\n")?,
            (true, false) => writeln!(f, "\n{indent}}}")?,
            _ => f.write_str("\n")?,
        }
    }
    Ok(())
}

fn label(f: &mut Formatter, block: &Block) -> fmt::Result {
    write!(f, "bb.{}", block.number)?;
    // llc prints names that it cannot read back, and the name means nothing to the code.
    if let Some(name) = block.name.filter(|name| name.bytes().all(crate::parse::is_word_byte)) {
        put(f, ".", &name)?;
    }
    match (block.attributes, block.is_landing_pad) {
        (Some(attributes), true) => writeln!(f, " ({attributes}, landing-pad):"),
        (Some(attributes), false) => writeln!(f, " ({attributes}):"),
        (None, true) => f.write_str(" (landing-pad):\n"),
        (None, false) => f.write_str(":\n"),
    }
}
