//! Where an access lands: apertures, bounds and cache policy.

use std::sync::LazyLock;

use passproof_mir::{MemoryFlag, MemoryOperand, Operand, Ordering, Pointer};
use passproof_smt::{FunctionKind, Symbol, Term};
use smallvec::{SmallVec, smallvec};

use super::super::registers::named;
use super::{GLOBAL, LDS, SCRATCH};
use crate::{At, Machine, Op, Space, Storage};

static APERTURES: LazyLock<[Storage; 2]> = LazyLock::new(|| ["src_shared_base_hi", "src_private_base_hi"].map(named));

#[derive(Clone, Copy)]
pub(super) enum Reach {
    Only(Space),
    /// Accesses at or past the limit are dropped, and read as zero. Those of *before* are in range.
    Below(Space, Term),
    /// LDS, scratch or global memory, by the high half of the address.
    Flat,
    /// A flat address that is promised to lie in neither aperture.
    OutsideApertures,
}

/// The start of a transfer.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub reach: Reach,
    pub address: Term,
    pub alignment: u32,
    /// Says how the memory operands relate to an access, where they do not simply describe the transfer.
    pub extent: fn(At) -> At,
}

/// `bytes` bytes from `offset`, of a transfer of `total`.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub offset: u32,
    pub bytes: u32,
    pub total: u32,
}

impl Piece {
    pub fn whole(bytes: u32) -> Self {
        Self { offset: 0, bytes, total: bytes }
    }

    pub fn element(index: u32, bytes: u32, count: u32) -> Self {
        Self { offset: index * bytes, bytes, total: count * bytes }
    }
}

impl Location {
    pub fn new(reach: Reach, address: Term) -> Self {
        Self { reach, address, alignment: 1, extent: |at| at }
    }

    pub fn load(self, m: &mut Machine, piece: Piece) -> Term {
        let cases = self.cases(m, piece);
        let value = cases.into_iter().fold(Term::zero(8 * piece.bytes), |otherwise, (condition, at)| {
            condition.select(m.when(condition, |m| m.load(at, piece.bytes)), otherwise)
        });
        through_cache(m, value)
    }

    pub fn store(self, m: &mut Machine, piece: Piece, value: Term) {
        let value = through_cache(m, value);
        for (condition, at) in self.cases(m, piece) {
            m.when(condition, |m| m.store(at, value));
        }
    }

    /// The places that the piece may be in, under conditions that exclude one another.
    fn cases(self, m: &mut Machine, piece: Piece) -> SmallVec<[(Term, At); 3]> {
        let always = Term::bit(true);
        let address = self.address + i64::from(piece.offset);
        let within = |space: Space| {
            let at =
                At::new(space, narrowed(self.address, space)).aligned(self.alignment).part(piece.offset, piece.total);
            (self.extent)(at)
        };
        match self.reach {
            Reach::Only(space) => smallvec![(always, within(space))],
            Reach::Below(space, limit) => {
                let in_range = (address + i64::from(piece.bytes - 1)).ult(limit);
                m.promise(in_range);
                smallvec![(if m.is_promised(in_range) { always } else { in_range }, within(space))]
            }
            Reach::Flat | Reach::OutsideApertures => {
                let [is_shared, is_private] = match self.reach {
                    Reach::Flat if m.program().is_in_selection() => apertures_of_object(m, address, piece.bytes),
                    _ => apertures(m, address),
                };
                let is_global = !is_shared & !is_private;
                let is_declared_global = matches!(self.reach, Reach::OutsideApertures);
                if is_declared_global || names_only_spaces(m, piece.total, &[1, 4]) {
                    m.promise(is_global);
                }
                if is_declared_global || m.is_promised(is_global) {
                    return smallvec![(always, within(GLOBAL))];
                }
                let is_private = is_private & !is_shared;
                smallvec![(is_global, within(GLOBAL)), (is_shared, within(LDS)), (is_private, within(SCRATCH))]
            }
        }
    }
}

/// Keeps the constant part of the address in sight.
fn narrowed(address: Term, space: Space) -> Term {
    if address.width() == space.address_bits {
        return address;
    }
    let (base, offset) = address.split_offset();
    let bits = space.address_bits;
    base.map_or(Term::zero(bits), |base| base.truncate(bits)) + offset as i64
}

/// Whether a flat address is in LDS, and whether in scratch. No aperture covers the null pointer.
fn apertures(m: &mut Machine, address: Term) -> [Term; 2] {
    [0, 1].map(|index| {
        let base = m.read(&APERTURES[index]);
        base.is_nonzero() & address.extract(32, 32).equals(base)
    })
}

/// The same during selection. As in the IR, a short step from a pointer stays in its object, and so in its aperture.
fn apertures_of_object(m: &mut Machine, address: Term, bytes: u32) -> [Term; 2] {
    let address = address.without_poison();
    let (Some(base), 0..0x1000) = address.split_offset() else { return apertures(m, address) };
    let [own, of_last] = [base, address + i64::from(bytes - 1)].map(|it| apertures(m, it));
    m.promise(own[0].equals(of_last[0]) & own[1].equals(of_last[1]));
    own
}

/// `base + offset`, where the hardware looks at the base alone and goes astray unless `is_usable` holds of it.
///
/// *Before* works, so its bases and its addresses are usable. A pass may take either as a base, but may not move a
/// constant from just any addition into the offset.
pub(super) fn add_offset(m: &mut Machine, base: Term, offset: Term, is_usable: fn(&mut Machine, Term) -> Term) -> Term {
    let address = base + offset;
    let [has_usable_base, has_usable_address] = [base, address].map(|term| is_usable(m, term));
    m.promise(has_usable_base);
    m.promise(has_usable_address);
    let is_stack_object =
        ["vaddr", "saddr"].iter().any(|&field| matches!(m.op().operand(field), Some(Operand::Symbol(_))));
    if offset.as_constant() == Some(0) || is_stack_object || m.is_promised(has_usable_base) {
        return address;
    }
    // A base that lies between one of *before*'s and the address is usable too.
    if let ((Some(root), 1..0x1_0000), Some(..0x10_0000)) = (base.split_offset(), offset.as_constant())
        && let has_usable_root = is_usable(m, root)
        && m.is_promised(has_usable_root)
        && m.is_promised(has_usable_address)
    {
        return address;
    }
    let name = Symbol::new("an offset from a base that is out of bounds", base.width().into());
    has_usable_base.select(address, Term::apply(FunctionKind::Unknown, name, &[address], base.width()))
}

/// `address`, where the hardware goes astray unless `condition` holds. It does wherever *before* relies on it.
pub(super) fn working_if(m: &mut Machine, condition: Term, address: Term, fault: &str) -> Term {
    if !condition.is_false() {
        m.promise(condition);
    }
    if condition.is_true() || m.is_promised(condition) {
        return address;
    }
    condition.select(address, astray(address, fault))
}

/// Where an access lands that misses `address`.
pub(super) fn astray(address: Term, fault: &str) -> Term {
    Term::apply(FunctionKind::Unknown, Symbol::new(fault, 0), &[address], address.width())
}

pub(super) fn is_not_negative(_: &mut Machine, base: Term) -> Term {
    base.sge(0)
}

/// Whether no offset leads from the flat address into or out of an aperture.
pub(super) fn is_clear_of_aperture_edges(m: &mut Machine, address: Term) -> Term {
    let reach = 1 << 23;
    let [own, above] = [address, address + reach].map(|address| apertures(m, address));
    own[0].equals(above[0]) & own[1].equals(above[1])
}

/// Whether the memory operands put a transfer of `bytes` in these LLVM address spaces.
pub(super) fn names_only_spaces(m: &Machine, bytes: u32, spaces: &[u32]) -> bool {
    let is_sound = |operand: &MemoryOperand| {
        operand.size == Some(bytes.into()) && !matches!(operand.pointer, Pointer::Constant(_))
    };
    let operands = &m.op().instruction.memory;
    !operands.is_empty() && operands.iter().all(|operand| is_sound(operand) && spaces.contains(&operand.address_space))
}

/// Whether the access is known to be neither ordered nor non-temporal.
pub(super) fn is_plain(op: &Op) -> bool {
    let is_plain = |operand: &MemoryOperand| {
        !operand.is(MemoryFlag::Volatile)
            && !operand.is(MemoryFlag::NonTemporal)
            && operand.ordering == Ordering::NotAtomic
    };
    let operands = &op.instruction.memory;
    let is_atomic = op.fact::<super::Transfer>().is_some_and(|transfer| transfer.direction == super::Direction::Atomic);
    !is_atomic && !operands.is_empty() && operands.iter().all(is_plain)
}

/// Accesses with different cache bits may see different data, by as much as the state says for those bits.
///
/// LLVM adds the bits of other than plain accesses late, so [`super::controls`] checks only that those are not lost.
fn through_cache(m: &Machine, value: Term) -> Term {
    match m.op().immediate("cpol") {
        Some(policy) if policy != 0 && is_plain(m.op()) => {
            let change = Term::variable(Symbol::new(format!("change seen with cpol {policy}").as_str(), 0), 8);
            value ^ change.repeat(value.width() / 8)
        }
        _ => value,
    }
}
