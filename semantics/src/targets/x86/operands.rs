//! Where an operand is: in a register, in memory, or in the instruction. One meaning then serves all forms of an opcode.

use passproof_mir::{Operand, Register};
use passproof_mir::{RegisterFlag, RegisterOperand};
use passproof_smt::Term;
use smallvec::smallvec;

use super::address::{self, Memory};
use super::registers::{General, class_of, part_of, upper_half};
use crate::targets::zero_extension::Upper;
use crate::{Bits, Class, Field, FieldKind, Key, Machine, Op, Place, Range, Row, Trait};

#[derive(Clone, Copy)]
pub(super) enum Location {
    /// With the number of bits that count.
    Register(Field, u32),
    Memory(Memory),
    /// With the width that it is extended to.
    Immediate(Field, u32),
}

pub(super) const fn result(bits: u32) -> Location {
    result_in(class_of(bits), bits)
}

pub(super) const fn result_in(class: Class, bits: u32) -> Location {
    Location::Register(Field::def("dst", class), bits)
}

pub(super) const fn source(name: &'static str, bits: u32) -> Location {
    source_in(name, class_of(bits), bits)
}

pub(super) const fn source_in(name: &'static str, class: Class, bits: u32) -> Location {
    Location::Register(Field::register(name, class), bits)
}

pub(super) const fn memory(bits: u32) -> Location {
    Location::Memory(Memory::of(bits))
}

/// One of `encoded` bits. Where that is the operation's own width, MIR may give it with or without a sign.
pub(super) const fn immediate(encoded: u32, bits: u32) -> Location {
    let range = match encoded {
        64 => Range::ANY,
        _ if encoded == bits => Range::between(Range::signed(encoded).min, Range::unsigned(encoded).max),
        _ => Range::signed(encoded),
    };
    Location::Immediate(Field::immediate("imm", range), bits)
}

/// The immediates of an integer operation, each with what it adds to `ri` or `mi` in the opcode.
pub(super) fn immediates(bits: u32) -> Vec<(&'static str, Location)> {
    let full = if bits == 64 { ("32", immediate(32, 64)) } else { ("", immediate(bits, bits)) };
    [full].into_iter().chain((bits > 8).then(|| ("8", immediate(8, bits)))).collect()
}

impl Location {
    /// The source that shares the register of the result.
    pub const fn tied(self) -> Self {
        match self {
            Self::Register(field, bits) => Self::Register(field.tied("dst"), bits),
            other => other,
        }
    }

    pub const fn aligned(self) -> Self {
        match self {
            Self::Memory(Memory { bytes, .. }) => Self::Memory(Memory { bytes, alignment: bytes }),
            other => other,
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Register(_, bits) | Self::Immediate(_, bits) => bits,
            Self::Memory(memory) => 8 * memory.bytes,
        }
    }

    /// As opcodes spell it.
    pub const fn letter(self) -> char {
        match self {
            Self::Register(..) => 'r',
            Self::Memory(_) => 'm',
            Self::Immediate(..) => 'i',
        }
    }

    pub fn fields(self) -> Vec<Field> {
        match self {
            Self::Register(field, _) | Self::Immediate(field, _) => vec![field],
            Self::Memory(_) => address::FIELDS.to_vec(),
        }
    }

    /// One term for each 128 bits.
    pub fn get_halves(self, m: &mut Machine) -> Bits {
        match self {
            Self::Register(field, 256) => {
                let mut halves = m.get_bits(field.name);
                if halves.len() != 2 || halves.iter().any(|half| half.width() != 128) {
                    m.unsupported("a register that is no YMM register");
                    halves = smallvec![Term::zero(128); 2];
                }
                halves
            }
            Self::Register(field, bits) | Self::Immediate(field, bits) => smallvec![m.get_as(field.name, bits)],
            Self::Memory(memory) => memory.load(m),
        }
    }

    pub fn get(self, m: &mut Machine) -> Term {
        self.get_halves(m)[0]
    }

    pub fn set_halves(self, m: &mut Machine, value: &[Term]) {
        match (self, value) {
            (Self::Memory(memory), _) => memory.store(m, value),
            (Self::Register(field, _), &[whole]) => put(m, field.name, whole),
            (Self::Register(field, _) | Self::Immediate(field, _), _) => m.set_bits(field.name, value),
        }
    }

    pub fn set(self, m: &mut Machine, value: Term) {
        self.set_halves(m, &[value]);
    }

    /// Whether both name one register. An operation such as `XOR` then gives zero even if that is undefined.
    pub fn is_same_register(self, other: Self, op: &Op) -> bool {
        let (Self::Register(one, _), Self::Register(other, _)) = (self, other) else { return false };
        op.storage(one.name).is_some() && op.storage(one.name) == op.storage(other.name)
    }
}

/// A row that writes `results` and reads `sources`. Memory that is among both has its fields once.
pub(super) fn row(
    opcode: &str,
    results: &[Location],
    sources: &[Location],
    meaning: impl Fn(&mut Machine) + Send + Sync + 'static,
) -> Row {
    let memory_in = |locations: &[Location]| {
        locations.iter().find_map(|location| if let Location::Memory(memory) = location { Some(*memory) } else { None })
    };
    let (stored, loaded) = (memory_in(results), memory_in(sources));
    let listed = sources.iter().filter(|it| stored.is_none() || it.letter() != 'm');
    let mut row = Row::new(opcode, results.iter().chain(listed).flat_map(|it| it.fields()), meaning);
    for (memory, access) in [(loaded, Trait::Loads), (stored, Trait::Stores)] {
        row = if memory.is_some() { row.with(access) } else { row };
    }
    stored.or(loaded).into_iter().fold(row, Row::fact)
}

/// `dst = compute(sources)`.
pub(super) fn assignment<const N: usize>(
    opcode: &str,
    dst: Location,
    sources: [Location; N],
    compute: impl Fn(&mut Machine, [Term; N]) -> Term + Send + Sync + 'static,
) -> Row {
    row(opcode, &[dst], &sources, move |m| {
        let values = sources.map(|source| source.get(m));
        let value = compute(m, values);
        dst.set(m, value);
    })
}

/// What an instruction updates in place: a register, and memory. Each is the result and then the source.
pub(super) fn updated(bits: u32) -> [[Location; 2]; 2] {
    [[result(bits), source("src1", bits).tied()], [memory(bits), memory(bits)]]
}

/// The source that may be a register or memory.
pub(super) fn register_or_memory(name: &'static str, bits: u32) -> [Location; 2] {
    [source(name, bits), memory(bits)]
}

/// What lies above an operand of 32 bits in its general register, or above an XMM register in its YMM register.
pub(super) fn above(m: &Machine, key: impl Key) -> Option<Place> {
    let (op, operand) = (m.op(), m.op().operand(key)?.register()?);
    let &[place] = op.storage(key)?.places() else { return None };
    match (place.offset(), place.bits(), operand.register) {
        (0, 32, _) if place.slot.bits() == 64 => Some(place.slot.place(32, 32)),
        (0, 128, Register::Physical(name)) => Some(upper_half(&name)?.whole()),
        (0, 128, register) if operand.subregister.is_some() => m.program().storage(register)?.places().get(1).copied(),
        _ => None,
    }
}

/// Writes a result. One of 32 bits clears the rest of its general register, and one of a VEX-encoded instruction the
/// rest of its YMM register.
pub(super) fn put(m: &mut Machine, key: impl Key, value: Term) {
    put_as(m, key, value, m.op().opcode());
}

/// As the opcode `maker` would. A generic one does not say how it is encoded.
pub(super) fn put_as(m: &mut Machine, key: impl Key, value: Term, maker: &str) {
    let op = m.op();
    let is_scalar_float = key
        .position(op)
        .and_then(|at| op.row?.fields.get(at))
        .is_some_and(|field| matches!(field.kind, FieldKind::Def(class) if class.name.starts_with("fr")));
    match above(m, key) {
        Some(upper) if upper.bits() == 32 && !is_scalar_float => {
            if matches!(op.register(key), Some(Register::Virtual(_))) {
                m.set(key, value);
            }
            // In one write, or the register would stay poison if it was.
            let value = m.as_flagged(key, value);
            m.write(&upper.slot.whole().into(), value.resize(64));
        }
        Some(upper) if upper.bits() == 128 && (maker.starts_with("G_") || maker == "COPY") => {
            m.set(key, value);
            Upper::Unknown.write(m, value, upper);
        }
        Some(upper) if upper.bits() == 128 && is_vex(maker, m) => {
            m.set(key, value);
            m.write(&upper.into(), Term::zero(128));
        }
        _ => m.set(key, value),
    }
}

/// A pseudo-instruction such as `V_SET0` is so where the subtarget has AVX.
pub(super) fn is_vex(opcode: &str, m: &Machine) -> bool {
    match opcode.starts_with("V_") || opcode.starts_with("FsFLD0") {
        true => m.target().has("avx"),
        false => opcode.starts_with('V') || opcode.starts_with("AVX"),
    }
}

/// A general register that the opcode reads without naming it.
pub(super) fn get_fixed(m: &mut Machine, number: usize, bits: u32) -> Term {
    m.read(&part_of(number, bits))
}

pub(super) fn set_fixed(m: &mut Machine, number: usize, value: Term) {
    let value = if value.width() == 32 { value.zext(64) } else { value };
    m.write(&part_of(number, value.width()), value);
}

pub(super) const HIGH_BYTE_RULE: &str = "high-byte-with-rex";

pub(super) fn with_encoding_rules(row: Row) -> Row {
    let is_byte =
        |field: &Field| matches!(field.kind, FieldKind::Def(class) | FieldKind::Use(class) if class.bits == 8);
    let (has_byte, has_address) = (row.fields.iter().any(is_byte), row.position("scale").is_some());
    let row = if has_address { row.rule("address-form", |op, _| address::is_encodable(op)) } else { row };
    if has_byte { row.rule(HIGH_BYTE_RULE, |op, _| !mixes_high_byte_and_rex(op)) } else { row }
}

/// With a REX prefix, the encodings of `ah` to `bh` mean `spl` to `dil`.
pub(super) fn mixes_high_byte_and_rex(op: &Op) -> bool {
    let named = || {
        let registers = op.instruction.operands[op.list(0)].iter().filter_map(Operand::register);
        registers.filter_map(|operand| General::named(&operand.register.as_physical()?))
    };
    let is_result = |operand: &RegisterOperand| operand.is_def() && !operand.is(RegisterFlag::Implicit);
    let is_wide = op.registers().any(|(operand, storage)| is_result(operand) && storage.bits() == 64);
    named().any(General::is_high_byte) && (is_wide || named().any(General::needs_rex))
}
