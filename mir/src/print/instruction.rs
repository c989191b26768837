//! Instructions, operands and memory operands.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashSet;

use super::{Identifier, offset, put};
use crate::instruction::{FLAG_WORDS, REGISTER_FLAG_WORDS};
use crate::memory::{MEMORY_FLAG_WORDS, ORDERING_WORDS};
use crate::{
    Flags, Instruction, MemoryFlag, MemoryOperand, Operand, Pointer, Register, RegisterFlag, RegisterOperand,
    SymbolKind, SymbolOperand, VirtualRegister, VirtualRegisters,
};

/// What to print after virtual registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Annotations<'a> {
    pub classes: Option<&'a VirtualRegisters>,
    pub types: Option<&'a VirtualRegisters>,
    /// Registers that have no definition to carry their class.
    pub undefined: Option<&'a FxHashSet<VirtualRegister>>,
}

pub(super) struct Annotated<'a>(pub &'a Instruction, pub Annotations<'a>);

impl Instruction {
    /// Shows the instruction with the class of each register that it defines.
    pub fn with_classes<'a>(&'a self, classes: &'a VirtualRegisters) -> impl Display + 'a {
        Annotated(self, Annotations { classes: Some(classes), ..Annotations::default() })
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Annotated(self, Annotations::default()).fmt(f)
    }
}

fn flag_words<F: Copy + Into<u32>>(f: &mut Formatter, flags: &Flags<F>, words: &[(&str, F)]) -> fmt::Result {
    if flags.is_empty() {
        return Ok(());
    }
    words.iter().filter(|(_, flag)| flags.has(*flag)).try_for_each(|(word, _)| put(f, word, " "))
}

impl Display for Annotated<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self(instruction, annotations) = *self;
        let is_result = |register: &&RegisterOperand| register.is_def() && !register.is(RegisterFlag::Implicit);
        let mut results = 0;
        for result in instruction.operands.iter().map_while(|operand| operand.register().filter(is_result)) {
            f.write_str(if results == 0 { "" } else { ", " })?;
            register_operand(f, result, "", annotations)?;
            results += 1;
        }
        f.write_str(if results == 0 { "" } else { " = " })?;
        flag_words(f, &instruction.flags, &FLAG_WORDS)?;
        f.write_str(&instruction.opcode)?;
        let mut separator = " ";
        for (index, operand) in instruction.operands.iter().enumerate().skip(results) {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            if let Some((_, flags)) = instruction.target_flags.iter().find(|(flagged, _)| *flagged == index) {
                write!(f, "target-flags({flags}) ")?;
            }
            match operand {
                Operand::Register(register) => register_operand(f, register, "def ", annotations)?,
                _ => operand.fmt(f)?,
            }
        }
        if let Some(trailer) = instruction.trailer {
            put(f, separator, &trailer)?;
        }
        for (index, memory) in instruction.memory.iter().enumerate() {
            f.write_str(if index == 0 { " :: " } else { ", " })?;
            memory.fmt(f)?;
        }
        Ok(())
    }
}

fn register_operand(f: &mut Formatter, operand: &RegisterOperand, def: &str, annotations: Annotations) -> fmt::Result {
    match (operand.is(RegisterFlag::Implicit), operand.is_def()) {
        (true, true) => f.write_str("implicit-def ")?,
        (true, false) => f.write_str("implicit ")?,
        (false, true) => f.write_str(def)?,
        (false, false) => {}
    }
    flag_words(f, &operand.flags, &REGISTER_FLAG_WORDS)?;
    operand.register.fmt(f)?;
    if let Some(subregister) = operand.subregister {
        put(f, ".", &subregister)?;
    }
    if let Register::Virtual(register) = operand.register
        && (operand.is_def() || annotations.undefined.is_some_and(|all| all.contains(&register)))
    {
        if let Some(class) = annotations.classes.and_then(|classes| classes.get(&register)) {
            put(f, ":", class)?;
        }
        if let Some(name) = annotations.types.and_then(|types| types.get(&register)) {
            write!(f, "({name})")?;
        }
    }
    operand.tied_to.map_or(Ok(()), |index| write!(f, "(tied-def {index})"))
}

impl Display for RegisterOperand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        register_operand(f, self, "def ", Annotations::default())
    }
}

impl Display for VirtualRegister {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Numbered(number) => write!(f, "%{number}"),
            Self::Named(name) => put(f, "%", name),
        }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("$noreg"),
            Self::Physical(name) => put(f, "$", name),
            Self::Virtual(register) => register.fmt(f),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Register(register) => register.fmt(f),
            Self::Immediate(value) => value.fmt(f),
            Self::Block(number) => write!(f, "%bb.{number}"),
            Self::Symbol(symbol) => symbol.fmt(f),
            Self::SubregisterIndex(name) => put(f, "%subreg.", name),
            Self::RegisterMask(text) | Self::Other(text) => f.write_str(text),
        }
    }
}

impl Display for SymbolOperand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(flags) = self.target_flags {
            write!(f, "target-flags({flags}) ")?;
        }
        self.kind.fmt(f)?;
        offset(f, self.offset)
    }
}

impl Display for SymbolKind {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Global(name) => write!(f, "@{}", Identifier(name)),
            Self::External(name) => write!(f, "&{}", Identifier(name)),
            Self::Label(text) => f.write_str(text),
            Self::JumpTable(id) => write!(f, "%jump-table.{id}"),
            Self::ConstantPool(id) => write!(f, "%const.{id}"),
            Self::Stack(id) => write!(f, "%stack.{id}"),
            Self::FixedStack(id) => write!(f, "%fixed-stack.{id}"),
        }
    }
}

impl Display for Pointer {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Unknown => f.write_str("unknown-address"),
            Self::Value(name) => write!(f, "%ir.{}", Identifier(&name)),
            Self::Global(name) => SymbolKind::Global(name).fmt(f),
            Self::Constant(text) => write!(f, "`{text}`"),
            Self::Stack(id) => SymbolKind::Stack(id).fmt(f),
            Self::FixedStack(id) => SymbolKind::FixedStack(id).fmt(f),
            Self::CallFrame => f.write_str("stack"),
            Self::Table(text) | Self::Custom(text) => f.write_str(&text),
        }
    }
}

impl Display for MemoryOperand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("(")?;
        flag_words(f, &self.flags, &MEMORY_FLAG_WORDS)?;
        if let Some(flags) = self.target_flags {
            put(f, &flags, " ")?;
        }
        let (verb, preposition) = match (self.is(MemoryFlag::Load), self.is(MemoryFlag::Store)) {
            (true, true) => ("load store ", " on "),
            (false, true) => ("store ", " into "),
            (_, false) => ("load ", " from "),
        };
        f.write_str(verb)?;
        if let Some(scope) = self.sync_scope {
            write!(f, "syncscope({scope}) ")?;
        }
        for ordering in [self.ordering, self.failure_ordering] {
            ORDERING_WORDS.iter().filter(|(_, each)| *each == ordering).try_for_each(|(word, _)| put(f, word, " "))?;
        }
        match (self.value_type, self.size) {
            (Some(name), _) => write!(f, "({name})")?,
            (None, Some(0)) => f.write_str("0")?,
            (None, Some(bytes)) => write!(f, "(s{})", u128::from(bytes) * 8)?,
            (None, None) => f.write_str("unknown-size")?,
        }
        if self.pointer != Pointer::Unknown || self.offset != 0 {
            f.write_str(preposition)?;
            self.pointer.fmt(f)?;
            offset(f, self.offset)?;
        }
        if self.alignment != 0 && self.size != Some(self.alignment) && !self.aligned_like_pointer {
            write!(f, ", align {}", self.alignment)?;
        }
        if let Some(base) = self.base_alignment {
            write!(f, ", basealign {base}")?;
        }
        let metadata = [
            (", !tbaa ", self.tbaa),
            (", !alias.scope ", self.alias_scope),
            (", !noalias ", self.noalias),
            (", ", self.other_metadata),
        ];
        for (label, node) in metadata {
            node.map_or(Ok(()), |node| put(f, label, &node))?;
        }
        if self.address_space != 0 {
            write!(f, ", addrspace {}", self.address_space)?;
        }
        f.write_str(")")
    }
}
