//! Locked updates and fences. Each orders all other accesses.

use passproof_smt::Term;

use super::address::{Memory, effective};
use super::arithmetic::{BINARY, STEPS, WIDTHS, add, difference_flags, second_sources};
use super::operands::{Location, get_fixed, memory, result, row, set_fixed, source};
use super::registers::{ACCUMULATOR, general};
use crate::{Machine, Row, Trait};

/// `update` gets what memory holds, and gives what it is to hold.
fn locked(
    opcode: &str,
    results: &[Location],
    sources: &[Location],
    bits: u32,
    update: impl Fn(&mut Machine, Term) -> Term + Send + Sync + 'static,
) -> Row {
    let row = row(opcode, results, sources, move |m| {
        let address = effective(m, 64);
        m.fence("a locked update", &[address]);
        let at = Memory::of(bits).at(m);
        let old = m.load(at, bits / 8);
        let new = update(m, old);
        m.store(at, new);
    });
    row.with(Trait::Stores).with(Trait::SideEffects)
}

fn of_width(bits: u32) -> Vec<Row> {
    let (place, mut rows) = (memory(bits), Vec::new());
    for (form, b) in second_sources(place) {
        rows.extend(BINARY[..5].iter().map(|&(stem, compute)| {
            locked(&format!("LOCK_{stem}{bits}{form}"), &[], &[place, b], bits, move |m, old| {
                let b = b.get(m);
                compute(m, old, b)
            })
        }));
    }
    rows.extend(STEPS.map(|(stem, compute)| locked(&format!("LOCK_{stem}{bits}m"), &[], &[place], bits, compute)));

    let (dst, tied, new) = (result(bits), source("src1", bits).tied(), source("data", bits));
    let exchange_and_add = locked(&format!("LXADD{bits}"), &[dst], &[tied, place], bits, move |m, old| {
        let addend = tied.get(m);
        dst.set(m, old);
        add(m, old, addend)
    });
    let compare_and_exchange = locked(&format!("LCMPXCHG{bits}"), &[], &[place, new], bits, move |m, old| {
        let (expected, new) = (get_fixed(m, ACCUMULATOR, bits), new.get(m));
        difference_flags(expected, old).write(m);
        m.when(expected.differs(old), |m| set_fixed(m, ACCUMULATOR, old));
        expected.equals(old).select(new, old)
    });
    let accumulator = general(ACCUMULATOR, bits);
    rows.extend([exchange_and_add, compare_and_exchange.writes(&accumulator).reads(&accumulator)]);
    let exchange = locked(&format!("XCHG{bits}rm"), &[dst], &[tied, place], bits, move |m, old| {
        let new = tied.get(m);
        dst.set(m, old);
        new
    });
    rows.into_iter().map(|row| row.writes("eflags")).chain([exchange]).collect()
}

pub(super) fn rows() -> Vec<Row> {
    let fences = ["MFENCE", "LFENCE", "SFENCE"]
        .map(|opcode| Row::new(opcode, [], move |m| m.fence(opcode, &[])).with(Trait::SideEffects));
    WIDTHS.into_iter().flat_map(of_width).chain(fences).collect()
}
