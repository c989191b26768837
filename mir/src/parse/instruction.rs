//! One instruction and its operands.

use super::scanner::{Scanner, is_word_byte};
use super::{Fault, Parsed, memory};
use crate::instruction::{FLAG_WORDS, REGISTER_FLAG_WORDS};
use crate::{
    Flags, Instruction, Name, Operand, Register, RegisterFlag, RegisterOperand, SymbolKind, SymbolOperand,
    VirtualRegister, VirtualRegisters, common_name,
};

/// Where the `:class(type)` after a virtual register goes.
pub(super) struct Annotations<'f> {
    pub classes: &'f mut VirtualRegisters,
    pub types: &'f mut VirtualRegisters,
}

const TRAILERS: [&str; 9] = [
    "debug-location",
    "debug-instr-number",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

fn at_lowercase(scanner: &Scanner) -> bool {
    scanner.peek().is_some_and(|byte| byte.is_ascii_lowercase())
}

fn at_trailer(scanner: &Scanner) -> bool {
    matches!(scanner.peek(), Some(b'd' | b'p' | b'h' | b'm' | b'c')) && TRAILERS.contains(&scanner.peek_word())
}

fn at_register(scanner: &Scanner) -> bool {
    match scanner.rest().as_bytes() {
        [b'$', ..] | [b'%', b'0'..=b'9', ..] => true,
        [b'%', rest @ ..] => {
            const OTHERS: [&str; 8] =
                ["bb.", "subreg.", "stack.", "fixed-stack.", "const.", "jump-table.", "ir.", "ir-block."];
            !OTHERS.iter().any(|prefix| rest.starts_with(prefix.as_bytes()))
        }
        [b'_', ..] => scanner.peek_word() == "_",
        _ => false,
    }
}

pub(super) fn parse<'a>(scanner: &mut Scanner<'a>, registers: &mut Annotations) -> Parsed<'a, Instruction> {
    let mut instruction = Instruction::new(common_name(""), []);
    let commas: usize = memchr::memchr_iter(b',', scanner.rest().as_bytes()).count();
    instruction.operands.reserve(commas.min(64) + 2);
    while let Some(def) = register_operand(scanner, registers)? {
        instruction.operands.push(def.with(RegisterFlag::Def).into());
        if !scanner.eat(",") {
            scanner.expect("=")?;
            break;
        }
    }
    while at_lowercase(scanner)
        && let Some(flag) = scanner.keyword(&FLAG_WORDS)
    {
        instruction.flags.set(flag, true);
    }
    if !scanner.peek().is_some_and(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
        return Err(scanner.expected("an opcode"));
    }
    instruction.opcode = common_name(scanner.word("an opcode")?);
    while !matches!(scanner.peek(), None | Some(b':' | b'{')) {
        if at_trailer(scanner) {
            instruction.trailer = Some(scanner.list(|next| next.peek().is_none())?.into());
        } else {
            let operand = operand(scanner, registers, &mut instruction)?;
            instruction.operands.push(operand);
        }
        if !scanner.eat(",") && !matches!(scanner.peek(), None | Some(b':' | b'{')) {
            return Err(scanner.expected("`,` before the next operand"));
        }
    }
    if scanner.eat("::") {
        while !matches!(scanner.peek(), None | Some(b'{')) {
            instruction.memory.reserve_exact(usize::from(instruction.memory.is_empty()));
            instruction.memory.push(memory::parse(scanner)?);
            if !scanner.eat(",") {
                break;
            }
        }
    }
    Ok(instruction)
}

pub(super) fn register<'a>(scanner: &mut Scanner<'a>) -> Parsed<'a, Register> {
    // llc allows nothing after the sigil, and `% stack.0` would print as a stack object.
    if matches!(scanner.rest().as_bytes(), [b'$' | b'%', next, ..] if !is_word_byte(*next)) {
        Err(scanner.expected("a register's name"))
    } else if scanner.eat("$") {
        let name = scanner.register_name()?;
        Ok(if name == "noreg" { Register::None } else { Register::physical(name) })
    } else if scanner.eat("%") {
        Ok(Register::Virtual(match scanner.peek() {
            Some(b'0'..=b'9') => VirtualRegister::Numbered(scanner.number()?),
            _ => VirtualRegister::Named(scanner.register_name()?.into()),
        }))
    } else if scanner.eat_word("_") {
        Ok(Register::None)
    } else {
        Err(scanner.expected("a register"))
    }
}

fn register_flags(scanner: &mut Scanner) -> Flags<RegisterFlag> {
    let mut flags = Flags::default();
    while at_lowercase(scanner) {
        flags = if scanner.eat_word("implicit") {
            flags.with(RegisterFlag::Implicit)
        } else if scanner.eat_word("implicit-def") {
            flags.with(RegisterFlag::Implicit).with(RegisterFlag::Def)
        } else if scanner.eat_word("def") {
            flags.with(RegisterFlag::Def)
        } else if let Some(flag) = scanner.keyword(&REGISTER_FLAG_WORDS) {
            flags.with(flag)
        } else {
            break;
        };
    }
    flags
}

fn register_operand<'a>(scanner: &mut Scanner<'a>, registers: &mut Annotations) -> Parsed<'a, Option<RegisterOperand>> {
    let flags = register_flags(scanner);
    if flags.is_empty() && !at_register(scanner) {
        return Ok(None);
    }
    let start = scanner.rest();
    let mut operand = RegisterOperand { flags, ..register(scanner)?.used() };
    // With no space between them, or `%stack .0` would print as a stack object.
    if scanner.peek() == Some(b'.') && start[scanner.since(start).len()..].starts_with('.') && scanner.eat(".") {
        operand.subregister = Some(common_name(scanner.word("a subregister index")?));
    }
    if !scanner.rest().starts_with("::") && scanner.eat(":") {
        let class = scanner.word("a register class")?;
        let Register::Virtual(register) = operand.register else {
            return Err(Fault::new(class, "only a virtual register has a class"));
        };
        let known = registers.classes.entry(register).or_insert_with(|| common_name(class));
        if *known == "_" {
            *known = class.into();
        } else if *known != class && class != "_" {
            return Err(Fault::new(class, format!("{register} already has the class {known}")));
        }
    }
    while scanner.eat("(") {
        if scanner.eat_word("tied-def") {
            operand.tied_to = Some(scanner.number()?);
        } else if let (name, Register::Virtual(register)) = (scanner.balanced()?, operand.register) {
            registers.types.insert(register, name.into());
        }
        scanner.expect(")")?;
    }
    Ok(Some(operand))
}

fn operand<'a>(
    scanner: &mut Scanner<'a>,
    registers: &mut Annotations,
    so_far: &mut Instruction,
) -> Parsed<'a, Operand> {
    if matches!(scanner.peek(), Some(b'0'..=b'9' | b'-')) {
        return Ok(Operand::Immediate(scanner.integer()?));
    }
    if so_far.opcode == "CFI_INSTRUCTION" {
        return Ok(Operand::Other(scanner.list(at_trailer)?.into()));
    }
    if let Some(register) = register_operand(scanner, registers)? {
        return Ok(register.into());
    }
    let target_flags = if scanner.eat_word("target-flags") { Some(scanner.parenthesized()?.into()) } else { None };
    if let Some(kind) = symbol(scanner)? {
        return Ok(Operand::Symbol(SymbolOperand { kind, offset: scanner.offset()?, target_flags }));
    }
    so_far.target_flags.extend(target_flags.map(|flags| (so_far.operands.len(), flags)));
    Ok(if matches!(scanner.peek(), Some(b'0'..=b'9' | b'-')) {
        Operand::Immediate(scanner.integer()?)
    } else if scanner.eat("%bb.") {
        Operand::Block(scanner.id()?)
    } else if scanner.eat("%subreg.") {
        Operand::SubregisterIndex(scanner.word("a subregister index")?.into())
    } else {
        let start = *scanner;
        let text = scanner.balanced()?;
        let is_word = start.peek().is_some_and(|byte| byte.is_ascii_alphabetic()) && start.peek_word() == text;
        if (is_word && !so_far.opcode.starts_with("INLINEASM")) || text.starts_with("CustomRegMask(") {
            Operand::RegisterMask(text.into())
        } else if text.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '!' | '.' | '<')) {
            Operand::Other(text.into())
        } else {
            return Err(start.expected("an operand"));
        }
    })
}

fn symbol<'a>(scanner: &mut Scanner<'a>) -> Parsed<'a, Option<SymbolKind>> {
    let start = scanner.rest();
    Ok(Some(if scanner.eat("@") {
        SymbolKind::Global(scanner.name()?)
    } else if scanner.eat("&") {
        SymbolKind::External(scanner.name()?)
    } else if scanner.eat("%stack.") {
        SymbolKind::Stack(scanner.id()?)
    } else if scanner.eat("%fixed-stack.") {
        SymbolKind::FixedStack(scanner.number()?)
    } else if scanner.eat("%const.") {
        SymbolKind::ConstantPool(scanner.number()?)
    } else if scanner.eat("%jump-table.") {
        SymbolKind::JumpTable(scanner.number()?)
    } else if scanner.eat_word("blockaddress") || scanner.eat_word("target-index") {
        scanner.parenthesized()?;
        SymbolKind::Label(scanner.since(start).into())
    } else if scanner.eat("<mcsymbol ") {
        if scanner.peek() == Some(b'"') {
            scanner.quoted()?;
        } else {
            scanner.advance(scanner.rest().find('>').unwrap_or(0));
        }
        scanner.expect(">")?;
        SymbolKind::Label(Name::from(scanner.since(start)))
    } else {
        return Ok(None);
    }))
}
