//! Reading and writing registers by their low-level types.

use passproof_mir::LowLevelType;
use passproof_smt::{Integer, Symbol, Term, pieces_of};

use super::GenericTarget;
use crate::{Bits, Machine};

/// The lanes of a value, the first lowest. A scalar has one.
pub(crate) type Lanes = Vec<Integer>;

/// `width` bits from `offset` of `parts`. The poison of one part does not spread to another.
pub(crate) fn bits_of(parts: &[Term], offset: u32, width: u32) -> Integer {
    let mut pieces: Bits = pieces_of(parts, offset, width).collect();
    if pieces.iter().any(|piece| piece.poison() != pieces[0].poison()) {
        let mut position = offset;
        for piece in &mut pieces {
            *piece = piece.poison_as_undefined(position);
            position += piece.width();
        }
    }
    Integer::from_parts(&pieces, 0, width)
}

pub(crate) fn limbs_of(lanes: &[Integer]) -> Bits {
    lanes.iter().flat_map(Integer::limbs).copied().collect()
}

pub(crate) fn width_of(parts: &[Term]) -> u32 {
    parts.iter().map(|part| part.width()).sum()
}

fn lanes_of(parts: &[Term], offset: u32, own: LowLevelType) -> Lanes {
    (0..own.lanes).map(|lane| bits_of(parts, offset + lane * own.lane_bits, own.lane_bits)).collect()
}

impl Machine<'_> {
    pub(crate) fn generic_target(&self) -> &'static dyn GenericTarget {
        self.target().architecture.generic().expect("a register with a type was decoded")
    }

    pub(crate) fn type_of(&self, position: usize) -> LowLevelType {
        self.op().type_of(position).expect("the row has checked its operands")
    }

    /// Just the bits that the operand's type has. Its class may have more.
    pub(crate) fn typed_bits(&mut self, position: usize) -> Bits {
        match self.generic_target().read_lane_mask(self, position) {
            Some(bit) => Bits::from_slice(&[bit]),
            None => pieces_of(&self.get_bits(position), 0, self.type_of(position).bits()).collect(),
        }
    }

    pub(crate) fn lanes(&mut self, position: usize) -> Lanes {
        lanes_of(&self.typed_bits(position), 0, self.type_of(position))
    }

    /// Of an operand that must be no vector.
    pub(crate) fn scalar(&mut self, position: usize) -> Integer {
        if self.type_of(position).is_vector() {
            self.unsupported("a vector in place of a scalar");
        }
        self.lanes(position)[0]
    }

    pub(crate) fn set_lanes(&mut self, position: usize, lanes: &[Integer]) {
        let own = self.type_of(position);
        if lanes.len() != own.lanes as usize || lanes.iter().any(|lane| lane.width() != own.lane_bits) {
            return self.unsupported("a result of another type than it gives");
        }
        let mut parts = limbs_of(lanes);
        if self.generic_target().write_lane_mask(self, position, parts[0]) {
            return;
        }
        if own.is_vector() && !self.op().has_slot_for_each_lane(position) {
            parts = (0..).zip(parts).map(|(lane, part)| part.poison_as_undefined(lane * own.lane_bits)).collect();
        }
        self.set_bits(position, &parts);
    }

    /// Gives a result the bits of `parts` from `offset` on.
    pub(crate) fn set_from_bits(&mut self, position: usize, parts: &[Term], offset: u32) {
        let own = self.type_of(position);
        if offset.saturating_add(own.bits()) > width_of(parts) {
            return self.unsupported("a result that is wider than its source");
        }
        // As in the IR's `bitcast`, any poison spoils its whole lane. LLVM packs lanes so though, which is no finding.
        let lane = |index: u32| {
            let value = Integer::from_parts(parts, offset + index * own.lane_bits, own.lane_bits);
            value.map(|limb| limb.poisoned_if(value.poison()))
        };
        let spreads = self.must_see_all_behaviour();
        self.set_lanes(
            position,
            &if spreads { (0..own.lanes).map(lane).collect() } else { lanes_of(parts, offset, own) },
        );
    }

    /// Undefined bits for one lane of the first result, which no other lane or instruction shares.
    pub(crate) fn undefined_lane(&self, lane: u32, width: u32) -> Integer {
        Integer::from_fn(width, |start, bits| Term::undef(self.name_in_result(lane, start), bits))
    }

    pub(crate) fn name_in_result(&self, lane: u32, start: u32) -> Symbol {
        let place = self.op().storage(0).and_then(|result| result.places().first());
        let own = place.map_or(Symbol::new("undefined", 0), |place| place.undefined_symbol());
        let number = own.index() >> 24 & u64::from(u32::MAX);
        Symbol::new(own.name(), 1 << 62 | number << 24 | u64::from(lane) << 8 | u64::from(start / 128))
    }

    /// A condition in a lane of `width` bits, as the target writes it.
    pub(crate) fn boolean(&self, condition: Term, width: u32, is_in_vector: bool) -> Integer {
        match is_in_vector && self.generic_target().has_mask_booleans() {
            true => Integer::from(condition).resize_signed(width),
            false => Integer::from(condition).resize(width),
        }
    }

    /// Undoes [`Self::boolean`]. Any other value is poison.
    pub(crate) fn condition(&self, value: Integer, is_in_vector: bool) -> Term {
        let bit = value.bit_at(0);
        if value.width() == 1 {
            return bit;
        }
        bit.poisoned_if(value.differs(self.boolean(bit, value.width(), is_in_vector)))
    }
}
