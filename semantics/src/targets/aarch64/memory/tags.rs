//! Memory tagging. Tags are a memory of their own, with a byte at the start of each 16-byte granule.
//!
//! Data accesses are not checked against them.

use passproof_smt::Term;

use super::{Addressing, DATA, Element, Operation, Transfer};
use crate::targets::aarch64::operands::put;
use crate::targets::aarch64::registers::{GPR64, GPR64_SP, View};
use crate::{At, Field, Machine, Range, Row, Space, Trait};

const TAGS: Space = Space { name: "tags", address_bits: 64 };
const GRANULE: u32 = 16;
const TAG_POSITION: u32 = 56;

impl Transfer {
    pub const TAG_STORES: [Self; 5] = [
        Self::tag_store("G", GRANULE, false),
        Self::tag_store("ZG", GRANULE, false),
        Self::tag_store("2G", 2 * GRANULE, false),
        Self::tag_store("Z2G", 2 * GRANULE, false),
        Self::tag_store("GP", 8, true),
    ];

    const fn tag_store(name: &'static str, bytes: u32, is_pair: bool) -> Self {
        let element = Element::new(name, View::X, bytes);
        Self { operation: Operation::Tag, element, is_pair, addressing: Addressing::Scaled }
    }
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![load_tag()];
    for form @ Transfer { element, is_pair, .. } in Transfer::TAG_STORES {
        for addressing in Addressing::ALL {
            let transfer = form.with_addressing(addressing);
            let until_llvm_16 =
                (addressing == Addressing::Scaled && !is_pair).then(|| format!("ST{}Offset", element.name));
            let opcodes = transfer.opcode().into_iter().chain(until_llvm_16);
            rows.extend(opcodes.map(|opcode| transfer.define(&opcode, move |m, address| store(m, transfer, address))));
        }
    }
    rows
}

fn tag_at(address: Term) -> At {
    At::new(TAGS, address.truncate(TAG_POSITION).zext(64)).aligned(GRANULE).scattered()
}

fn store(m: &mut Machine, transfer: Transfer, address: Term) {
    let data = At::new(DATA, address).aligned(GRANULE);
    let granules = transfer.bytes() / GRANULE;
    if transfer.is_pair {
        let values = [m.get("Rt"), m.get("Rt2")];
        m.store_elements(data, &values);
    } else if transfer.element.name.starts_with('Z') {
        m.store_elements(data, &vec![Term::zero(8 * GRANULE); granules as usize]);
    }
    if !transfer.is_pair && m.op().overlap("Rt", "Rn") {
        promise_room_around(m, address);
    }
    let source = if transfer.is_pair { address } else { m.get("Rt") };
    for granule in 0..granules {
        m.store(tag_at(address + i64::from(granule * GRANULE)), source.extract(TAG_POSITION, 4).zext(8));
    }
}

/// Pre-indexing takes the tag from the base before the offset is added. That is the same tag unless the addition
/// carries out of the address, which it cannot for tagged memory: none lies within an offset's reach of either end.
fn promise_room_around(m: &mut Machine, address: Term) {
    let reach = 256 * i64::from(GRANULE);
    m.promise((address.truncate(TAG_POSITION) + reach).uge(2 * reach));
}

fn load_tag() -> Row {
    let kept = Field::register("src", GPR64).tied("Rt");
    let fields =
        [Field::def("Rt", GPR64), kept, Field::register("Rn", GPR64_SP), Field::immediate("imm", Range::signed(9))];
    let meaning = |m: &mut Machine| {
        let address = (m.get("Rn") + m.get_as("imm", 64) * i64::from(GRANULE)) & -i64::from(GRANULE);
        let tagged = m.get("src").insert(TAG_POSITION, m.load(tag_at(address), 1).truncate(4));
        put(m, "Rt", tagged);
    };
    Row::new("LDG", fields, meaning).with(Trait::Loads)
}
