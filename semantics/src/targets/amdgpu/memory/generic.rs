//! Where an access of generic MIR lands, by the address space of its pointer.

use passproof_smt::Term;

use super::location::{Location, Piece, Reach};
use super::{LDS, SCRATCH};
use crate::{Machine, TransferPart};

fn locate(m: &mut Machine, part: TransferPart) -> Option<(Location, Piece)> {
    let TransferPart { address_space, address, offset, bytes, total } = part;
    let location = match address_space {
        0 => Location::new(Reach::Flat, address),
        1 | 4 => Location::new(Reach::OutsideApertures, address),
        3 => Location::new(Reach::Only(LDS), address),
        5 => Location::new(Reach::Only(SCRATCH), address),
        6 if m.program().function.size_under("highBitsOf32BitAddress") == 0 => {
            Location::new(Reach::OutsideApertures, address.zext(64))
        }
        _ => {
            m.unsupported("its address space");
            return None;
        }
    };
    Some((location, Piece { offset, bytes, total }))
}

pub(in super::super) fn load(m: &mut Machine, part: TransferPart) -> Term {
    locate(m, part).map_or(Term::zero(8 * part.bytes), |(location, piece)| location.load(m, piece))
}

pub(in super::super) fn store(m: &mut Machine, part: TransferPart, value: Term) {
    if let Some((location, piece)) = locate(m, part) {
        location.store(m, piece, value);
    }
}
