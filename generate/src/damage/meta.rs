//! Damage to the instructions that compute nothing.

use passproof_mir::{Instruction, Operand, Register, SymbolKind, SymbolOperand};

use super::Kind;
use super::victim::Victim;

type Family = fn(&str) -> bool;

const LIFETIME: Family = |opcode| opcode.starts_with("LIFETIME_");
const LABEL: Family = |opcode| matches!(opcode, "EH_LABEL" | "GC_LABEL" | "ANNOTATION_LABEL");
const CFI: Family = |opcode| opcode == "CFI_INSTRUCTION";
const DEBUG: Family = |opcode| opcode.starts_with("DBG_");
const KILL: Family = |opcode| opcode == "KILL";
const IMPLICIT_DEF: Family = |opcode| opcode == "IMPLICIT_DEF";
const CALL_FRAME: Family = |opcode| opcode.contains("ADJCALLSTACK");
const WAIT: Family = |opcode| opcode.starts_with("S_WAIT") || matches!(opcode, "S_NOP" | "S_DELAY_ALU");

pub(super) const KINDS: &[Kind] = &[
    ("a lifetime marker added", add_lifetime_marker),
    ("a lifetime marker dropped", |v| drop(v, LIFETIME)),
    ("a lifetime marker moved", |v| shift(v, LIFETIME)),
    ("a lifetime marker repeated", |v| repeat(v, LIFETIME)),
    ("a label added", |v| v.insert(Instruction::parse("EH_LABEL <mcsymbol .Lstray>").ok()?)),
    ("a label dropped", |v| drop(v, LABEL)),
    ("a label moved", |v| shift(v, LABEL)),
    ("a label repeated", |v| repeat(v, LABEL)),
    ("a CFI directive dropped", |v| drop(v, CFI)),
    ("a CFI directive moved", |v| shift(v, CFI)),
    ("a CFI directive repeated", |v| repeat(v, CFI)),
    ("a debug instruction dropped", |v| drop(v, DEBUG)),
    ("a debug instruction moved", |v| shift(v, DEBUG)),
    ("a debug instruction repeated", |v| repeat(v, DEBUG)),
    ("a KILL added", |v| {
        let register = Register::Physical(v.physical_register()?);
        v.insert(Instruction::new("KILL", [register.defined().into(), register.used().into()]))
    }),
    ("a KILL dropped", |v| drop(v, KILL)),
    ("a KILL moved", |v| shift(v, KILL)),
    ("a KILL repeated", |v| repeat(v, KILL)),
    ("an IMPLICIT_DEF added", |v| {
        let register = Register::Physical(v.physical_register()?);
        v.insert(Instruction::new("IMPLICIT_DEF", [register.defined().into()]))
    }),
    ("an IMPLICIT_DEF dropped", |v| drop(v, IMPLICIT_DEF)),
    ("an IMPLICIT_DEF moved", |v| shift(v, IMPLICIT_DEF)),
    ("an IMPLICIT_DEF repeated", |v| repeat(v, IMPLICIT_DEF)),
    ("a call-frame pseudo dropped", |v| drop(v, CALL_FRAME)),
    ("a call-frame pseudo moved", |v| shift(v, CALL_FRAME)),
    ("a call-frame pseudo repeated", |v| repeat(v, CALL_FRAME)),
    ("a call frame's size changed", |v| change_count(v, CALL_FRAME, 16)),
    ("a wait dropped", |v| drop(v, WAIT)),
    ("a wait moved", |v| shift(v, WAIT)),
    ("a wait repeated", |v| repeat(v, WAIT)),
    ("a wait's count changed", |v| change_count(v, WAIT, 1)),
];

fn drop(v: &mut Victim, family: Family) -> Option<()> {
    let site = v.site_of(family)?;
    v.remove(site)
}

fn shift(v: &mut Victim, family: Family) -> Option<()> {
    let site = v.site_of(family)?;
    let other = v.one_of(v.near(site))?;
    v.shift(site, other)
}

/// Anywhere in the function.
fn repeat(v: &mut Victim, family: Family) -> Option<()> {
    let site = v.site_of(family)?;
    v.insert(v.program.ops[site].instruction.clone())
}

fn change_count(v: &mut Victim, family: Family, bit: i64) -> Option<()> {
    let site = v.site_of(family)?;
    let count = v.at(site).operands.iter_mut().find(|operand| operand.immediate().is_some())?;
    *count = (count.immediate()? ^ bit).into();
    Some(())
}

fn add_lifetime_marker(v: &mut Victim) -> Option<()> {
    let kind = SymbolKind::Stack(v.object(|it| !it.fixed && !it.is_spill_slot)?.id);
    let opcode = v.choices.pick(&["LIFETIME_START", "LIFETIME_END"]);
    v.insert(Instruction::new(opcode, [Operand::Symbol(SymbolOperand { kind, offset: 0, target_flags: None })]))
}
