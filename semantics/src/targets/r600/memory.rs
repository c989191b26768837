//! Vertex and texture fetches, writes to global memory (RATs), and exports.

use passproof_smt::{FunctionKind, Symbol, Term};

use super::registers::{IN_X, PAIR, QUAD};
use super::{has_evergreen, is_cayman, is_evergreen_vliw5, predates_evergreen};
use crate::{At, Bits, Class, Field, Machine, Range, Row, Space, Target, Trait, Unmodelled};

const GLOBAL: Space = Space { name: "global", address_bits: 32 };

/// The read-only vertex buffers, with the buffer's number above the address.
const BUFFERS: Space = Space { name: "buffers", address_bits: 64 };

/// The vertex buffer through which kernels read global memory.
const GLOBAL_BUFFER: i64 = 1;

/// From the old word and the data to the new word.
pub(super) type Update = fn(Term, Term) -> Term;

/// The atomic operations that both LDS and global memory have.
pub(super) const UPDATES: [(&str, Update); 9] = [
    ("ADD", |old, data| old + data),
    ("SUB", |old, data| old - data),
    ("AND", |old, data| old & data),
    ("OR", |old, data| old | data),
    ("XOR", |old, data| old ^ data),
    ("MIN_INT", |old, data| old.smin(data)),
    ("MAX_INT", |old, data| old.smax(data)),
    ("MIN_UINT", |old, data| old.umin(data)),
    ("MAX_UINT", |old, data| old.umax(data)),
];

const GLOBAL_UPDATES: [(&str, Update); 4] = [
    ("XCHG_INT", |_, data| data),
    ("RSUB", |old, data| data - old),
    ("INC_UINT", |old, limit| old.uge(limit).select(Term::zero(32), old + 1)),
    ("DEC_UINT", |old, limit| (old.is_zero() | old.ugt(limit)).select(limit, old - 1)),
];

const FETCH_PLACE: [Field; 2] = [Field::unsigned("offset", 16), Field::unsigned("buffer_id", 8)];

const SOURCE_SELECTS: [&str; 4] = ["srcx", "srcy", "srcz", "srcw"];
const RESULT_SELECTS: [&str; 4] = ["dst_sel_x", "dst_sel_y", "dst_sel_z", "dst_sel_w"];

const TEXTURE_FETCHES: [&str; 9] = [
    "TEX_SAMPLE",
    "TEX_SAMPLE_C",
    "TEX_SAMPLE_L",
    "TEX_SAMPLE_C_L",
    "TEX_SAMPLE_LB",
    "TEX_SAMPLE_C_LB",
    "TEX_LD",
    "TEX_LDPTR",
    "TEX_GET_TEXTURE_RESINFO",
];

fn numbers<const N: usize>(names: [&'static str; N]) -> [Field; N] {
    names.map(|name| Field::immediate(name, Range::ANY))
}

fn selects(names: [&'static str; 4]) -> [Field; 4] {
    names.map(|name| Field::unsigned(name, 3))
}

fn class_of(bits: u32) -> Class {
    match bits {
        128 => QUAD,
        64 => PAIR,
        _ => IN_X,
    }
}

fn vertex_fetch(opcode: &str, bits: u32) -> Row {
    let result = Field::def("dst_gpr", class_of(bits));
    let registers = [if bits == 32 { result.tied("src_gpr") } else { result }, Field::register("src_gpr", IN_X)];
    let fetch = move |m: &mut Machine| {
        let address = m.get("src_gpr") + m.get_as("offset", 32);
        let at = match m.immediate("buffer_id") {
            GLOBAL_BUFFER => At::new(GLOBAL, address),
            buffer => At::new(BUFFERS, Term::signed(buffer, 32).concat(address)),
        };
        let elements = m.load_elements(at, (bits / 8).min(4), bits.div_ceil(32));
        m.set_bits("dst_gpr", &elements.iter().map(|element| element.zext(32)).collect::<Bits>());
    };
    Row::new(opcode, registers.into_iter().chain(FETCH_PLACE), fetch).with(Trait::Loads)
}

/// Reads an element of a buffer whose format the driver chooses.
fn formatted_fetch(opcode: &'static str) -> Row {
    let registers = [Field::def("dst_gpr", QUAD), Field::register("src_gpr", IN_X)];
    Row::new(opcode, registers.into_iter().chain(FETCH_PLACE), move |m| {
        let place = ["src_gpr", "offset", "buffer_id"].map(|field| m.get_as(field, 32));
        m.set_bits("dst_gpr", &texel(opcode, &place));
    })
}

fn texel(opcode: &str, place: &[Term]) -> [Term; 4] {
    [0, 1, 2, 3].map(|channel| Term::apply(FunctionKind::Modelled, Symbol::new(opcode, channel), place, 32))
}

/// The component that a select field picks: a channel, 0.0 or 1.0. `None` masks it.
fn select(m: &mut Machine, vector: &[Term], field: &str) -> Option<Term> {
    match m.immediate(field) {
        channel @ 0..4 => vector.get(channel as usize).copied(),
        4 => Some(Term::zero(32)),
        5 => Some(Term::constant(1f32.to_bits().into(), 32)),
        _ => None,
    }
}

fn swizzled(m: &mut Machine, register: &str) -> Vec<Term> {
    let vector = m.get_bits(register);
    SOURCE_SELECTS.map(|field| select(m, &vector, field).unwrap_or(Term::zero(32))).to_vec()
}

fn texture_layout() -> Vec<Field> {
    let mut fields = vec![Field::def("dst_gpr", QUAD), Field::register("src_gpr", QUAD)];
    fields.extend(selects(SOURCE_SELECTS));
    fields.extend(numbers(["offsetx", "offsety", "offsetz"]));
    fields.extend(selects(RESULT_SELECTS));
    fields.extend(numbers(["resource_id", "sampler_id", "coord_x", "coord_y", "coord_z", "coord_w"]));
    fields
}

/// The instruction's numbers, but for the fields in `except`.
fn settings(m: &mut Machine, except: &[&[&str]]) -> Vec<Term> {
    let op = m.op();
    let fields = op.row.into_iter().flat_map(|row| &row.fields);
    let kept = fields.filter(|field| !except.iter().any(|names| names.contains(&field.name)));
    kept.filter_map(|field| op.immediate(field.name)).map(|value| Term::signed(value, 32)).collect()
}

fn texture_fetch(m: &mut Machine) {
    let mut place = swizzled(m, "src_gpr");
    place.extend(settings(m, &[&SOURCE_SELECTS, &RESULT_SELECTS]));
    let texel = texel(m.op().opcode(), &place);
    for (channel, field) in (0..).zip(RESULT_SELECTS) {
        let part = m.op().storage("dst_gpr").and_then(|storage| storage.slice(32 * channel, 32));
        if let Some((part, value)) = part.zip(select(m, &texel, field)) {
            m.write(&part, value);
        }
    }
}

/// The index counts words.
fn indexed_word(m: &mut Machine) -> At {
    At::new(GLOBAL, m.get("index_gpr") << 2)
}

fn store(opcode: &str, bits: u32, has_end_bit: bool) -> Row {
    let registers = [Field::register("rw_gpr", class_of(bits)), Field::register("index_gpr", IN_X)];
    let end = has_end_bit.then_some(Field::unsigned("eop", 1));
    let meaning = |m: &mut Machine| {
        let (at, words) = (indexed_word(m), m.get_bits("rw_gpr"));
        m.store_elements(at, &words);
    };
    Row::new(opcode, registers.into_iter().chain(end), meaning).with(Trait::Stores)
}

/// `new` gets the old word and the data register's x and w.
fn update(opcode: &str, has_result: bool, new: impl Fn(Term, Term, Term) -> Term + Send + Sync + 'static) -> Row {
    // The old word goes to a buffer, and the result register keeps its value.
    let result = has_result.then_some(Field::def("out_gpr", QUAD).tied("rw_gpr"));
    let registers = [Field::register("rw_gpr", QUAD), Field::register("index_gpr", IN_X)];
    let meaning = move |m: &mut Machine| {
        let (at, data) = (indexed_word(m), m.get_bits("rw_gpr"));
        let &[x, _, _, w] = &data[..] else { return m.unsupported("data that is not a whole register") };
        let old = m.load(at, 4);
        m.store(at, new(old, x, w));
        m.set_bits("out_gpr", &data);
    };
    Row::new(opcode, result.into_iter().chain(registers), meaning)
        .with(Trait::Loads)
        .with(Trait::Stores)
        .only(has_evergreen)
}

fn atomics() -> Vec<Row> {
    let mut rows = vec![update("RAT_MSKOR", false, |old, bits, mask| old & !mask | bits)];
    for suffix in ["RTN", "NORET"] {
        for (name, new) in UPDATES.into_iter().chain(GLOBAL_UPDATES) {
            rows.push(update(&format!("RAT_ATOMIC_{name}_{suffix}"), true, move |old, data, _| new(old, data)));
        }
        let exchange = |old: Term, data, expected: Term| old.equals(expected).select(data, old);
        rows.push(update(&format!("RAT_ATOMIC_CMPXCHG_INT_{suffix}"), true, exchange));
    }
    rows
}

fn typed_store(opcode: &str) -> Row {
    let registers = [Field::register("rw_gpr", QUAD), Field::register("index_gpr", QUAD)];
    let meaning = |m: &mut Machine| {
        let values = [&m.get_bits("rw_gpr")[..], &m.get_bits("index_gpr"), &settings(m, &[])].concat();
        m.fence("typed store", &values);
    };
    Row::new(opcode, registers.into_iter().chain(numbers(["rat_id", "eop"])), meaning).with(Trait::SideEffects)
}

fn export(m: &mut Machine) {
    let mut values = swizzled(m, "gpr");
    values.extend(SOURCE_SELECTS.map(|field| Term::bit(m.immediate(field) > 5)));
    values.extend(settings(m, &[&SOURCE_SELECTS]));
    m.effect("export", &values);
}

fn stream_out(m: &mut Machine) {
    let mask = m.immediate("comp_mask");
    let channels = (0..4).zip(m.get_bits("gpr")).filter(|(channel, _)| mask >> channel & 1 == 1);
    let values: Vec<Term> = channels.map(|(_, value)| value).chain(settings(m, &[])).collect();
    m.effect("stream out", &values);
}

fn exports(prefix: &str, condition: fn(&Target) -> bool) -> [Row; 2] {
    let layout = |middle: &[Field]| {
        [&[Field::register("gpr", QUAD)][..], &numbers(["type", "array_base"]), middle, &numbers(["inst", "eop"])]
            .concat()
    };
    let swizzled = Row::new(format!("{prefix}_ExportSwz").as_str(), layout(&selects(SOURCE_SELECTS)), export);
    let buffered = layout(&numbers(["array_size", "comp_mask"]));
    [swizzled, Row::new(format!("{prefix}_ExportBuf").as_str(), buffered, stream_out)]
        .map(|row| row.with(Trait::SideEffects).only(condition))
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        formatted_fetch("TEX_VTX_CONSTBUF"),
        formatted_fetch("TEX_VTX_TEXBUF"),
        typed_store("RAT_STORE_TYPED_eg").only(is_evergreen_vliw5),
        typed_store("RAT_STORE_TYPED_cm").only(is_cayman),
    ];
    for bits in [8, 16, 32, 64, 128] {
        rows.push(vertex_fetch(&format!("VTX_READ_{bits}_eg"), bits).only(is_evergreen_vliw5));
        rows.push(vertex_fetch(&format!("VTX_READ_{bits}_cm"), bits).only(is_cayman));
    }
    for bits in [32, 64, 128] {
        rows.push(store(&format!("RAT_WRITE_CACHELESS_{bits}_eg"), bits, true).only(is_evergreen_vliw5));
        rows.push(store(&format!("RAT_STORE_DWORD{bits}"), bits, false).only(is_cayman));
    }
    rows.extend(TEXTURE_FETCHES.map(|opcode| Row::new(opcode, texture_layout(), texture_fetch)));
    let gradients = ["TEX_GET_GRADIENTS_H", "TEX_GET_GRADIENTS_V"];
    rows.extend(
        gradients.map(|opcode| Row::new(opcode, texture_layout(), |m| m.uninterpreted(Unmodelled::AcrossLanes))),
    );
    rows.extend(atomics());
    rows.extend(exports("R600", predates_evergreen));
    rows.extend(exports("EG", has_evergreen));
    rows
}
