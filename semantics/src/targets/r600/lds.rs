//! The local data share, and the queue through which its results return.

use passproof_smt::Term;

use super::alu::{Alu, Kind, Units, ending};
use super::has_evergreen;
use super::lane::SOURCES;
use super::memory::{UPDATES, Update};
use super::registers::{FILE, QUEUE_ENTRIES, RESULT, SCALAR};
use crate::{At, Field, Machine, Range, Row, Space, Trait};

const LDS: Space = Space { name: "lds", address_bits: 32 };

pub(super) fn push(m: &mut Machine, value: Term) {
    let length = m.read_new(&FILE.queue_length);
    let has_room = length.ult(QUEUE_ENTRIES as i64);
    if has_room.is_false() {
        return m.unsupported(&format!("more than {QUEUE_ENTRIES} results in the queue"));
    }
    m.promise(has_room);
    for (position, entry) in FILE.queue.iter().enumerate() {
        let is_next = length.equals(position as i64);
        if !is_next.is_false() {
            m.when(is_next, |m| m.write(entry, value));
        }
    }
    m.write(&FILE.queue_length, length + 1);
}

/// An empty queue keeps showing its last head.
pub(super) fn pop(m: &mut Machine) {
    let length = m.read_new(&FILE.queue_length);
    for (position, pair) in FILE.queue.windows(2).enumerate() {
        let moves_up = length.ugt(position as i64 + 1);
        if !moves_up.is_false() {
            let value = m.read_new(&pair[1]);
            m.when(moves_up, |m| m.write(&pair[0], value));
        }
    }
    m.write(&FILE.queue_length, length.is_zero().select(length, length - 1));
}

/// The first source is the address in bytes. With `returns`, the operation's result joins the queue.
fn row(
    opcode: &str,
    sources: usize,
    returns: bool,
    operation: impl Fn(&mut Machine, At, &[Term]) -> Option<Term> + Send + Sync + 'static,
) -> Row {
    let mut fields: Vec<Field> = returns.then(|| Field::def("dst", RESULT)).into_iter().collect();
    for source in &SOURCES[..sources] {
        fields.push(Field::register(source.register, SCALAR));
        fields.push(Field::unsigned(source.relative, 1));
        fields.push(Field::immediate(source.select, Range::ANY));
    }
    fields.extend(ending(false));
    let alu = Alu::new(Kind::Lds, sources, move |m, s| {
        let result = operation(m, At::new(LDS, s[0]), &s[1..]);
        if returns { result } else { None }
    });
    alu.on(Units::Vector).row_with(opcode, fields).only(has_evergreen)
}

fn read(opcode: &str, bytes: u32, extend: fn(Term, u32) -> Term) -> Row {
    row(opcode, 1, true, move |m, at, _| Some(extend(m.load(at, bytes), 32))).with(Trait::Loads)
}

fn write(opcode: &str, bytes: u32) -> Row {
    let store = move |m: &mut Machine, at, data: &[Term]| {
        m.store(at, data[0].truncate(8 * bytes));
        None
    };
    row(opcode, 2, false, store).with(Trait::Stores)
}

/// The plain opcode, and the one that returns the old value.
fn atomic(name: &str, sources: usize, new: impl Fn(Term, &[Term]) -> Term + Copy + Send + Sync + 'static) -> [Row; 2] {
    let update = move |m: &mut Machine, at, data: &[Term]| {
        let old = m.load(at, 4);
        m.store(at, new(old, data));
        Some(old)
    };
    [("", false), ("_RET", true)].map(|(suffix, returns)| {
        row(&format!("LDS_{name}{suffix}"), sources, returns, update).with(Trait::Loads).with(Trait::Stores)
    })
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        read("LDS_READ_RET", 4, Term::zext),
        read("LDS_BYTE_READ_RET", 1, Term::sext),
        read("LDS_UBYTE_READ_RET", 1, Term::zext),
        read("LDS_SHORT_READ_RET", 2, Term::sext),
        read("LDS_USHORT_READ_RET", 2, Term::zext),
        write("LDS_WRITE", 4),
        write("LDS_BYTE_WRITE", 1),
        write("LDS_SHORT_WRITE", 2),
    ];
    let exchange: (&str, Update) = ("WRXCHG", |_, data| data);
    for (name, new) in UPDATES.into_iter().chain([exchange]) {
        rows.extend(atomic(name, 2, move |old, data| new(old, data[0])));
    }
    rows.extend(atomic("CMPST", 3, |old, data| old.equals(data[0]).select(data[1], old)));
    rows
}
