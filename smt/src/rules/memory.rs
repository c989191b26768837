//! Store forwarding, between accesses at constant distances from one another.

use super::linear::split_offset;
use crate::arena::{build, intern};
use crate::bits::{mask, signed};
use crate::node::{Kind, Node, Store};

/// How many stores a load looks past.
const WALK: usize = 256;

/// `to - from`, signed, if it is a constant.
pub(super) fn distance(from: Node, to: Node) -> Option<i128> {
    let ((base, start), (same, end)) = (split_offset(from), split_offset(to));
    (base == same).then(|| signed(end.wrapping_sub(start) & mask(from.width()), from.width()))
}

fn size(store: Store) -> i128 {
    (store.value.width() / 8).into()
}

pub(super) fn load(mut memory: Node, address: Node, bytes: u32) -> Node {
    for _ in 0..WALK {
        let Kind::Store(store) = memory.kind() else { break };
        let Some(start) = distance(address, store.address) else { break };
        if (1 - size(store)..bytes.into()).contains(&start) {
            return overlapping(memory, store, address, bytes, start);
        }
        memory = store.memory;
    }
    intern(Kind::Load(memory, address), 8 * bytes)
}

/// A load from `memory`, whose last store begins `start` bytes into the load and overlaps it.
fn overlapping(memory: Node, store: Store, address: Node, bytes: u32, start: i128) -> Node {
    let piece = |of: Node, from: u32, to: u32| {
        build(Kind::Load(of, address + Node::constant(from.into(), address.width())), 8 * (to - from))
    };
    if let Some(cut) = [start, start + size(store)].into_iter().find(|cut| (1..bytes.into()).contains(cut)) {
        return piece(memory, cut as u32, bytes).concat(piece(memory, 0, cut as u32));
    }
    let stored = store.value.extract(8 * -start as u32, 8 * bytes);
    if store.guard == Node::TRUE { stored } else { store.guard.select(stored, piece(store.memory, 0, bytes)) }
}

pub(super) fn store(store: Store) -> Option<Node> {
    if store.guard == Node::FALSE || store.value.kind() == Kind::Load(store.memory, store.address) {
        return Some(store.memory);
    }
    let Kind::Store(last) = store.memory.kind() else { return None };
    let covers = (0..=size(store) - size(last)).contains(&distance(store.address, last.address)?);
    let hides = covers && (store.guard == Node::TRUE || store.guard == last.guard);
    hides.then(|| build(Kind::Store(Store { memory: last.memory, ..store }), store.memory.width()))
}
