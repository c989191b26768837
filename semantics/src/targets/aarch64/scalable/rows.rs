//! The instructions that spill scalable registers and address their slots, at one vector length.

use passproof_mir::Name;
use passproof_smt::{FunctionKind, Symbol, Term};

use crate::targets::aarch64::memory::DATA;
use crate::targets::aarch64::registers::GPR64_SP;
use crate::{At, Bits, Field, Machine, Range, Row, Storage, Trait};

const LENGTH_MARK: &str = "_VL";
/// In bytes, where a vector has 128 bits.
const VECTOR: u32 = 16;
const PREDICATE: u32 = 2;

/// A kind of register in memory. Each is a sequence of granules, as many as there are times 128 bits in a vector.
#[derive(Clone, Copy)]
struct Shape {
    granule_bytes: u32,
    /// What each takes in memory. A predicate may be spilled as a vector, with a byte for each bit.
    stored_bytes: u32,
    vscale: u32,
}

pub(super) fn opcode_at(opcode: &str, vscale: u32) -> Option<Name> {
    let sized = format!("{opcode}{LENGTH_MARK}{}", 128 * vscale);
    let may_have_row = opcode.ends_with("XI") || opcode.contains("XI_STRIDED") || opcode.contains("ZPR_SLOT");
    (may_have_row && row(&sized).is_some()).then(|| sized.as_str().into())
}

pub fn row(opcode: &str) -> Option<Row> {
    let (stem, bits) = opcode.rsplit_once(LENGTH_MARK)?;
    let vscale = bits.parse::<u32>().ok().filter(|bits| (128..=2048).contains(bits))? / 128;
    let shape = |granule_bytes: u32, stored_bytes: u32| Shape { granule_bytes, stored_bytes, vscale };
    Some(match stem.trim_end_matches("_STRIDED_CONTIGUOUS") {
        "ADDVL_XXI" => addition(opcode, VECTOR * vscale),
        "ADDPL_XXI" => addition(opcode, PREDICATE * vscale),
        "STR_ZXI" | "STR_ZZXI" | "STR_ZZZXI" | "STR_ZZZZXI" => store(opcode, shape(VECTOR, VECTOR)),
        "LDR_ZXI" | "LDR_ZZXI" | "LDR_ZZZXI" | "LDR_ZZZZXI" => load(opcode, shape(VECTOR, VECTOR)),
        "STR_PXI" | "STR_PPXI" => store(opcode, shape(PREDICATE, PREDICATE)),
        "LDR_PXI" | "LDR_PPXI" => load(opcode, shape(PREDICATE, PREDICATE)),
        "SPILL_PPR_TO_ZPR_SLOT_PSEUDO" => store(opcode, shape(PREDICATE, VECTOR)),
        "FILL_PPR_FROM_ZPR_SLOT_PSEUDO" => load(opcode, shape(PREDICATE, VECTOR)),
        _ => return None,
    })
}

fn addition(opcode: &str, step: u32) -> Row {
    let fields =
        [Field::def("Rd", GPR64_SP), Field::register("Rn", GPR64_SP), Field::immediate("imm", Range::signed(6))];
    Row::new(opcode, fields, move |m| {
        let sum = m.get("Rn") + m.get_as("imm", 64) * i64::from(step);
        m.set("Rd", sum);
    })
}

fn transfer_fields() -> [Field; 3] {
    [Field::any("Rt"), Field::register("Rn", GPR64_SP), Field::immediate("imm", Range::signed(9))]
}

fn store(opcode: &str, shape: Shape) -> Row {
    let meaning = move |m: &mut Machine| {
        let (at, slots) = (shape.address(m), m.get_bits("Rt"));
        let granules = slots.chunks(shape.slots()).flat_map(|register| shape.granules(register));
        m.store_elements(at, &granules.map(|granule| shape.stored(granule)).collect::<Vec<Term>>());
    };
    Row::new(opcode, transfer_fields(), meaning).with(Trait::Stores)
}

fn load(opcode: &str, shape: Shape) -> Row {
    let meaning = move |m: &mut Machine| {
        let (at, registers) = (shape.address(m), m.undefined_like("Rt").len() / shape.slots());
        let stored = m.load_elements(at, shape.stored_bytes, registers as u32 * shape.vscale);
        let granules: Vec<Term> = stored.into_iter().map(|bytes| shape.loaded(bytes)).collect();
        let slots: Bits =
            granules.chunks(shape.vscale as usize).flat_map(|register| shape.register(register)).collect();
        m.set_bits("Rt", &slots);
    };
    Row::new(opcode, transfer_fields(), meaning).with(Trait::Loads)
}

impl Shape {
    fn address(self, m: &mut Machine) -> At {
        let places = m.op().storage("Rt").map(Storage::places).unwrap_or_default();
        let has_granules = places.iter().all(|place| place.bits() == 8 * self.granule_bytes);
        if places.is_empty() || !places.len().is_multiple_of(self.slots()) || !has_granules {
            m.unsupported("another kind of register");
        }
        At::new(DATA, m.get("Rn") + m.get_as("imm", 64) * i64::from(self.stored_bytes * self.vscale))
    }

    fn stored(self, granule: Term) -> Term {
        if self.stored_bytes == self.granule_bytes {
            return granule;
        }
        Term::from_parts(&(0..granule.width()).map(|bit| granule.extract(bit, 1).zext(8)).collect::<Vec<Term>>())
    }

    fn loaded(self, bytes: Term) -> Term {
        if self.stored_bytes == self.granule_bytes {
            return bytes;
        }
        Term::from_parts(
            &(0..self.stored_bytes).map(|byte| bytes.extract(8 * byte, 8).is_nonzero()).collect::<Vec<Term>>(),
        )
    }

    /// How many slots the model has for one register. The last stands for all the granules that have none.
    fn slots(self) -> usize {
        if self.granule_bytes == VECTOR && self.vscale > 1 { 2 } else { 1 }
    }

    fn granules(self, slots: &[Term]) -> Vec<Term> {
        let last = slots[slots.len() - 1];
        let later =
            |index: usize| Term::apply(FunctionKind::Unknown, Symbol::new("SVE", index as u64), &[last], last.width());
        slots.iter().copied().chain((slots.len()..self.vscale as usize).map(later)).collect()
    }

    /// The inverse of [`Self::granules`].
    fn register(self, granules: &[Term]) -> Vec<Term> {
        let mut slots = granules[..self.slots()].to_vec();
        let expected = self.granules(&slots).into_iter().zip(granules).skip(self.slots());
        let is_whole = Term::all(expected.filter(|&(one, &other)| one != other).map(|(one, &other)| one.equals(other)));
        let rest = &granules[self.slots() - 1..];
        let mixed = Term::apply(FunctionKind::Unknown, Symbol::new("SVE", 0), rest, rest[0].width());
        slots[self.slots() - 1] = is_whole.select(rest[0], mixed);
        slots
    }
}
