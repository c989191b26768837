//! One memory operand.

use super::scanner::Scanner;
use super::{Fault, Parsed};
use crate::memory::{MEMORY_FLAG_WORDS, ORDERING_WORDS};
use crate::{MemoryFlag, MemoryOperand, Name, Pointer};

pub(super) fn parse<'a>(scanner: &mut Scanner<'a>) -> Parsed<'a, MemoryOperand> {
    let mut memory = MemoryOperand::default();
    scanner.expect("(")?;
    access(scanner, &mut memory)?;
    let natural = size(scanner, &mut memory)?;
    if scanner.eat_word("from") || scanner.eat_word("into") || scanner.eat_word("on") {
        memory.pointer = pointer(scanner)?;
        memory.offset = scanner.offset()?;
    }
    let mut stated = None;
    while scanner.eat(",") {
        if scanner.eat_word("align") || scanner.eat_word("basealign") {
            let start = scanner.rest();
            let alignment = Some(scanner.number::<u64>()?).filter(|alignment| alignment.is_power_of_two());
            stated = Some(alignment.ok_or_else(|| Fault::new(start, "an alignment is a power of two"))?);
        } else if scanner.eat_word("addrspace") {
            memory.address_space = scanner.number()?;
        } else if scanner.eat_word("!tbaa") {
            memory.tbaa = Some(scanner.balanced()?.into());
        } else if scanner.eat_word("!alias.scope") {
            memory.alias_scope = Some(scanner.balanced()?.into());
        } else if scanner.eat_word("!noalias") {
            memory.noalias = Some(scanner.balanced()?.into());
        } else if scanner.peek() == Some(b'!') {
            append(&mut memory.other_metadata, ", ", scanner.balanced()?)?;
        } else {
            return Err(scanner.expected("`align`, `addrspace` or metadata"));
        }
    }
    memory.aligned_like_pointer = stated.or(natural).is_none();
    memory.align_base(stated.or(natural).unwrap_or(1));
    scanner.expect(")")?;
    Ok(memory)
}

fn append<'a>(list: &mut Option<Name>, separator: &str, item: &'a str) -> Parsed<'a, ()> {
    // Far past what LLVM has kinds of flags and metadata for. Each longer list is interned anew.
    if list.is_some_and(|earlier| earlier.len() > 1024) {
        return Err(Fault::new(item, "too many flags or too much metadata on one memory operand"));
    }
    *list = Some(list.map_or_else(|| item.into(), |earlier| Name::from(&format!("{earlier}{separator}{item}"))));
    Ok(())
}

/// All that precedes the size.
fn access<'a>(scanner: &mut Scanner<'a>, memory: &mut MemoryOperand) -> Parsed<'a, ()> {
    loop {
        let start = scanner.rest();
        if let Some(flag) = scanner.keyword(&MEMORY_FLAG_WORDS) {
            memory.flags.set(flag, true);
        } else if scanner.peek() == Some(b'"') {
            scanner.quoted()?;
            append(&mut memory.target_flags, " ", scanner.since(start))?;
        } else {
            break;
        }
    }
    memory.flags.set(MemoryFlag::Load, scanner.eat_word("load"));
    memory.flags.set(MemoryFlag::Store, scanner.eat_word("store"));
    if !memory.is(MemoryFlag::Load) && !memory.is(MemoryFlag::Store) {
        return Err(scanner.expected("`load` or `store`"));
    }
    if scanner.peek() != Some(b'(') {
        if scanner.eat_word("syncscope") {
            memory.sync_scope = Some(scanner.parenthesized()?.into());
        }
        memory.ordering = scanner.keyword(&ORDERING_WORDS).unwrap_or_default();
        memory.failure_ordering = scanner.keyword(&ORDERING_WORDS).unwrap_or_default();
    }
    Ok(())
}

/// Reads the size or type, and returns the alignment that it implies unless that is a pointer's.
fn size<'a>(scanner: &mut Scanner<'a>, memory: &mut MemoryOperand) -> Parsed<'a, Option<u64>> {
    if scanner.eat_word("unknown-size") {
        return Ok(Some(1));
    }
    let bytes = if scanner.peek() == Some(b'(') {
        let name = scanner.parenthesized()?;
        let (bits, scalable) = type_bits(name).ok_or_else(|| Fault::new(name, "expected a type such as `s32`"))?;
        if !name.starts_with('s') || bits.is_none_or(|bits| bits % 8 != 0) {
            memory.value_type = Some(name.into());
        }
        let bytes = bits.map(|bits| bits.div_ceil(8));
        memory.size = if scalable { None } else { bytes };
        bytes
    } else {
        memory.size = Some(scanner.number::<u32>()?.into());
        memory.size
    };
    Ok(bytes.map(u64::next_power_of_two))
}

/// The least size of a low-level type, which is `None` for pointers, and whether it scales.
fn type_bits(name: &str) -> Option<(Option<u64>, bool)> {
    let (lanes, element, scalable) = match name.strip_prefix('<') {
        Some(vector) => {
            let mut words = vector.strip_suffix('>')?.split_ascii_whitespace();
            let (element, _) = (words.next_back()?, words.next_back()?);
            (words.next_back()?.parse::<u16>().ok()?, element, words.next().is_some())
        }
        None => (1, name, false),
    };
    let width: u32 = element.trim_start_matches(|c: char| c.is_ascii_lowercase()).parse().ok()?;
    Some(((!element.starts_with('p')).then_some(u64::from(lanes) * u64::from(width)), scalable))
}

fn pointer<'a>(scanner: &mut Scanner<'a>) -> Parsed<'a, Pointer> {
    let start = scanner.rest();
    Ok(if scanner.eat("%ir.") {
        if scanner.eat("<badref>") { Pointer::Unknown } else { Pointer::Value(scanner.name()?) }
    } else if scanner.eat("@") {
        Pointer::Global(scanner.name()?)
    } else if scanner.peek() == Some(b'`') {
        Pointer::Constant(scanner.quoted()?.into())
    } else if scanner.eat("%stack.") {
        Pointer::Stack(scanner.id()?)
    } else if scanner.eat("%fixed-stack.") {
        Pointer::FixedStack(scanner.number()?)
    } else if scanner.eat_word("unknown-address") {
        Pointer::Unknown
    } else if scanner.eat_word("stack") {
        Pointer::CallFrame
    } else if scanner.eat_word("constant-pool") || scanner.eat_word("got") || scanner.eat_word("jump-table") {
        Pointer::Table(scanner.since(start).into())
    } else if scanner.eat_word("call-entry") && (scanner.eat("@") || scanner.eat("&")) {
        scanner.name()?;
        Pointer::Table(scanner.since(start).into())
    } else if scanner.eat_word("custom") {
        scanner.name()?;
        Pointer::Custom(scanner.since(start).into())
    } else {
        return Err(scanner.expected("an IR value, a stack object or `unknown-address`"));
    })
}
