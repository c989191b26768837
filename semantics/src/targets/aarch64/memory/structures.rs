//! `LD1` to `LD4` and `ST1` to `ST4`: lists of vector registers, whole, replicated or one lane of each.

use passproof_smt::Term;

use super::data_at;
use crate::targets::aarch64::operands::put;
use crate::targets::aarch64::registers::{GPR64, GPR64_SP, View, ZERO, list_class};
use crate::targets::aarch64::vector::{Arrangement, LANE_BITS, lane_field, lane_offset};
use crate::{Field, Machine, Row, Trait};

const COUNTS: [(u32, &str); 4] = [(1, "One"), (2, "Two"), (3, "Three"), (4, "Four")];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// Memory holds one register after another.
    Consecutive,
    /// Memory holds the first lane of each register, then the second lanes, and so on.
    Interleaved,
    /// Memory holds one element for each register, which goes to all its lanes.
    Replicated,
    /// Memory holds one lane of each register.
    Lane,
}

#[derive(Clone, Copy)]
struct Structure {
    layout: Layout,
    arrangement: Arrangement,
    registers: u32,
}

pub(super) fn rows() -> Vec<Row> {
    let mut named = Vec::new();
    for (registers, word) in COUNTS {
        let structure = |layout, arrangement| Structure { layout, arrangement, registers };
        for each in Arrangement::all() {
            named.push((format!("1{word}{}", each.lettered()), structure(Layout::Consecutive, each)));
            named.push((format!("{registers}R{}", each.lettered()), structure(Layout::Replicated, each)));
            if registers > 1 && each.count() > 1 {
                named.push((format!("{registers}{word}{}", each.lettered()), structure(Layout::Interleaved, each)));
            }
        }
        named.extend(LANE_BITS.map(|lane_bits| {
            (format!("{registers}i{lane_bits}"), structure(Layout::Lane, Arrangement { view: View::Q, lane_bits }))
        }));
    }
    let mut rows = Vec::new();
    for (name, structure) in named {
        rows.extend(structure.loads(&format!("LD{name}")));
        if structure.layout != Layout::Replicated {
            rows.extend(structure.stores(&format!("ST{name}")));
        }
    }
    rows
}

impl Structure {
    fn element_bytes(self) -> u32 {
        self.arrangement.lane_bits / 8
    }

    fn elements(self) -> u32 {
        match self.layout {
            Layout::Consecutive | Layout::Interleaved => self.registers * self.arrangement.count(),
            Layout::Replicated | Layout::Lane => self.registers,
        }
    }

    /// The register of the list, and the bit of it, that each element in memory goes with.
    fn positions(self, m: &mut Machine) -> impl Iterator<Item = (usize, u32)> + use<> {
        let (lanes, bits) = (self.arrangement.count(), self.arrangement.lane_bits);
        let chosen = if self.layout == Layout::Lane { lane_offset(m, "lane", bits) } else { 0 };
        (0..self.elements()).map(move |index| match self.layout {
            Layout::Consecutive => ((index / lanes) as usize, index % lanes * bits),
            _ => ((index % self.registers) as usize, chosen + index / self.registers * bits),
        })
    }

    /// One value for each register of a list operand.
    fn members(self, m: &mut Machine, field: &str) -> Vec<Term> {
        let mut values = m.get_bits(field);
        if values.len() == 2 * self.registers as usize {
            values = values.into_iter().step_by(2).collect();
        }
        values.resize(self.registers as usize, Term::zero(128));
        values.into_iter().map(|value| value.resize(128)).collect()
    }

    fn loads(self, opcode: &str) -> [Row; 2] {
        let class = list_class(self.arrangement.view, self.registers);
        let kept = (self.layout == Layout::Lane).then(|| Field::register("src", class).tied("Rt"));
        let rows = self.forms(opcode, [Field::def("Rt", class)].into_iter().chain(kept).collect(), Self::load);
        rows.map(|row| row.with(Trait::Loads))
    }

    fn stores(self, opcode: &str) -> [Row; 2] {
        let list = Field::register("Rt", list_class(self.arrangement.view, self.registers));
        self.forms(opcode, vec![list], Self::store).map(|row| row.with(Trait::Stores))
    }

    /// `[Rn]`, and `[Rn], Rm`, where the zero register stands for the size of the transfer.
    fn forms(self, opcode: &str, mut fields: Vec<Field>, access: fn(Self, &mut Machine)) -> [Row; 2] {
        fields.extend((self.layout == Layout::Lane).then(|| lane_field("lane", self.arrangement.lane_bits)));
        fields.push(Field::register("Rn", GPR64_SP));
        let (wback, step) = (Field::def("wback", GPR64_SP).tied("Rn"), Field::register("Rm", GPR64));
        let updating =
            Row::new(format!("{opcode}_POST").as_str(), [&[wback], &fields[..], &[step]].concat(), move |m| {
                let is_by_size = m.op().register("Rm").and_then(View::of) == Some((View::X, ZERO));
                let step = if is_by_size {
                    Term::constant((self.elements() * self.element_bytes()).into(), 64)
                } else {
                    m.get("Rm")
                };
                let updated = m.get("Rn") + step;
                access(self, m);
                put(m, "wback", updated);
            });
        [Row::new(opcode, fields, move |m| access(self, m)), updating]
    }

    fn load(self, m: &mut Machine) {
        let address = m.get("Rn");
        let elements =
            m.load_elements(data_at(m, address, self.element_bytes()), self.element_bytes(), self.elements());
        let mut members = match self.layout {
            Layout::Lane => self.members(m, "src"),
            _ => vec![Term::zero(128); self.registers as usize],
        };
        for ((member, offset), element) in self.positions(m).zip(elements) {
            let value = if self.layout == Layout::Replicated { self.arrangement.filled(element) } else { element };
            members[member] = members[member].insert(offset, value);
        }
        match m.op().storage("Rt") {
            _ if self.registers == 1 => put(m, "Rt", members[0].truncate(self.arrangement.view.bits())),
            Some(list) if list.places()[0].slot.is_physical() => {
                let slots = list.places().iter().map(|place| place.slot).filter(|slot| !slot.is_zero());
                slots.zip(members).for_each(|(slot, value)| m.write(&slot.whole().into(), value));
            }
            _ => m.set_bits("Rt", &members),
        }
    }

    fn store(self, m: &mut Machine) {
        let (address, members) = (m.get("Rn"), self.members(m, "Rt"));
        let element = |(member, offset): (usize, u32)| members[member].extract(offset, self.arrangement.lane_bits);
        let elements: Vec<Term> = self.positions(m).map(element).collect();
        m.store_elements(data_at(m, address, self.element_bytes()), &elements);
    }
}
