//! Memory operands: `segment:[base + scale * index + offset]`.

use passproof_mir::{Operand, Register, SymbolKind, SymbolOperand};
use passproof_smt::Term;
use smallvec::smallvec;

use super::registers::{BASE, INDEX, SEGMENT};
use crate::targets::families::begins;
use crate::{At, Bits, Field, Machine, Op, Range, Space};

pub(super) const DATA: Space = Space { name: "memory", address_bits: 64 };

pub(super) const FIELDS: [Field; 5] = [
    Field::register("base", BASE),
    Field::immediate("scale", Range::between(1, 8)),
    Field::register("index", INDEX),
    Field::immediate("offset", Range::signed(32)),
    Field::register("segment", SEGMENT),
];

/// The fact of a row that accesses what its memory operand names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Memory {
    pub bytes: u32,
    /// What the hardware needs.
    pub alignment: u32,
}

fn is_relative(op: &Op) -> bool {
    op.register("base") == Some(Register::physical("rip"))
}

/// The low `bits` bits of the address, without its segment. Registers of 32 bits make an address of 32.
pub(super) fn effective(m: &mut Machine, bits: u32) -> Term {
    let op = m.op();
    let width = |field: &str| op.storage(field).map_or(64, |register| register.bits());
    let own_bits = bits.min(width("base")).min(width("index"));
    let mut address = m.get_as("offset", own_bits);
    if is_relative(op) {
        // The assembler puts in the distance to the symbol.
        if op.immediate("offset").is_some() {
            m.unsupported("a number that counts from the next instruction");
        }
    } else if op.has("base") {
        address = m.get_as("base", own_bits) + address;
    }
    if op.has("index") {
        address = address + m.get_as("index", own_bits) * m.immediate("scale");
    }
    address.zext(bits)
}

/// Only `fs` and `gs` have a base.
fn linear(m: &mut Machine) -> Term {
    let address = effective(m, 64);
    let has_base =
        m.op().register("segment").and_then(Register::as_physical).is_some_and(|it| it == "fs" || it == "gs");
    if has_base { address + m.get("segment") } else { address }
}

/// The symbol whose slot of the global offset table the operand names. Nothing writes that, so it is no part of memory.
fn table_entry(op: &Op) -> Option<SymbolOperand> {
    let &Operand::Symbol(symbol) = op.operand("offset")? else { return None };
    let is_slot = symbol.target_flags?.starts_with("x86-gotpcrel") && symbol.offset == 0;
    (is_slot && is_relative(op) && !op.has("segment")).then_some(SymbolOperand { target_flags: None, ..symbol })
}

/// The index, if the operand is an entry of a jump table that holds addresses.
pub(super) fn jump_table_index(m: &mut Machine) -> Option<Term> {
    let op = m.op();
    let is_table = matches!(
        op.operand("offset")?,
        Operand::Symbol(SymbolOperand { kind: SymbolKind::JumpTable(_), offset: 0, target_flags: None })
    );
    let is_plain = !op.has("base") && !op.has("segment") && op.has("index") && op.immediate("scale") == Some(8);
    (is_table && is_plain).then(|| m.get_as("index", 64))
}

impl Memory {
    pub(super) const fn of(bits: u32) -> Self {
        Self { bytes: bits / 8, alignment: 1 }
    }

    pub(super) fn at(self, m: &mut Machine) -> At {
        At::new(DATA, linear(m)).aligned(self.alignment)
    }

    /// One term for each 16 bytes.
    pub(super) fn load(self, m: &mut Machine) -> Bits {
        if let (Some(symbol), ..=8) = (table_entry(m.op()), self.bytes) {
            return smallvec![m.symbol(&symbol, 8 * self.bytes)];
        }
        let at = self.at(m);
        if self.bytes <= 16 { smallvec![m.load(at, self.bytes)] } else { m.load_elements(at, 16, self.bytes / 16) }
    }

    pub(super) fn store(self, m: &mut Machine, value: &[Term]) {
        let at = self.at(m);
        match *value {
            [whole] => m.store(at, whole),
            _ => m.store_elements(at, value),
        }
    }
}

pub(super) fn is_encodable(op: &Op) -> bool {
    let is_physical = |field: &str| op.register(field).is_some_and(|it| it.as_physical().is_some());
    let widths = ["base", "index"].map(|field| op.storage(field).filter(|_| is_physical(field)).map(|it| it.bits()));
    matches!(op.immediate("scale"), None | Some(1 | 2 | 4 | 8))
        && !(is_relative(op) && op.has("index"))
        && widths[0].zip(widths[1]).is_none_or(|(base, index)| base == index)
}

/// Every memory operand and every immediate of 32 bits has room for a symbol. Which kind it may be is the code model's
/// business, so a flag stays with the kind of instruction that selection gives it to.
pub(super) fn has_relocation(opcode: &str, flags: &str) -> bool {
    flags != "x86-plt" || begins(opcode, "CALL TCRETURN TAILJMP")
}
