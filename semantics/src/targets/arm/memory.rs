//! The loads and stores of core and floating-point registers, barriers and hints.

use super::MEMORY;
use super::address::Offset;
use super::encoding::{CONDITION, Encoding, word};
use super::registers::{DOUBLE, GPR, HALF, LOW, NOT_PC, PLAIN, SINGLE, STACK};
use super::transfer::Indexing::{self, Post, Pre};
use super::transfer::Order::{DecrementAfter, DecrementBefore, IncrementAfter, IncrementBefore};
use super::transfer::{Data, Order, Shape, Transfer};
use crate::{At, Class, Field, Machine, Op, Range, Row, Target, Trait};

/// The stem of the opcode, whether it loads, and what.
type Kind = (&'static str, bool, Data);

const WORDS: [Kind; 2] = [("LDR", true, Data::WORD), ("STR", false, Data::WORD)];
const BYTES: [Kind; 2] = [("LDRB", true, Data::Unsigned(1)), ("STRB", false, Data::Unsigned(1))];
const HALVES: [Kind; 2] = [("LDRH", true, Data::Unsigned(2)), ("STRH", false, Data::Unsigned(2))];
const SIGNED: [Kind; 2] = [("LDRSB", true, Data::Signed(1)), ("LDRSH", true, Data::Signed(2))];
const PAIRS: [Kind; 2] = [("LDRD", true, Data::WORD), ("STRD", false, Data::WORD)];

/// The suffix of the opcode, and its addressing.
type Form = (&'static str, Offset, Indexing);

const fn either_way(bytes: i64, step: i64) -> Offset {
    Offset::Bytes(Range::between(-bytes, bytes).scaled(step))
}

const MODE_2: [Form; 6] = [
    ("i12", either_way(4095, 1), Indexing::Offset),
    ("rs", Offset::Mode2Register, Indexing::Offset),
    ("_PRE_IMM", either_way(4095, 1), Pre),
    ("_PRE_REG", Offset::Mode2Register, Pre),
    ("_POST_IMM", Offset::Mode2Immediate, Post),
    ("_POST_REG", Offset::Mode2Register, Post),
];

const MODE_3: [Form; 3] =
    [("", Offset::Mode3, Indexing::Offset), ("_PRE", Offset::Mode3, Pre), ("_POST", Offset::Mode3, Post)];

/// With an offset of zero or more, the encoding of `i8` is that of the unprivileged access.
const THUMB2: [Form; 5] = [
    ("i12", Offset::Bytes(Range::unsigned(12)), Indexing::Offset),
    ("i8", Offset::Bytes(Range::between(-255, -1)), Indexing::Offset),
    ("s", Offset::ScaledRegister, Indexing::Offset),
    ("_PRE", either_way(255, 1), Pre),
    ("_POST", either_way(255, 1), Post),
];

const THUMB2_PAIR: [Form; 3] = [
    ("i8", either_way(255, 4), Indexing::Offset),
    ("_PRE", either_way(255, 4), Pre),
    ("_POST", either_way(255, 4), Post),
];

/// The opcode and the transfer of each kind in each form.
fn family(prefix: &str, kinds: &[Kind], forms: &[Form], shape: Shape) -> Vec<(String, Transfer)> {
    let each = |&(stem, loads, data): &Kind| {
        forms.iter().map(move |&(suffix, offset, indexing)| {
            (format!("{prefix}{stem}{suffix}"), Transfer { loads, data, shape, offset, indexing })
        })
    };
    kinds.iter().flat_map(each).collect()
}

pub(super) fn rows() -> Vec<Row> {
    [wide(), narrow(), floating(), lists(), vec![block_copy()], duals(), literals(), barriers_and_hints()]
        .into_iter()
        .flatten()
        .collect()
}

fn wide() -> Vec<Row> {
    let (arm, thumb2) = (Encoding::Arm, Encoding::Thumb2);
    let singles = [
        (arm, GPR, family("", &[WORDS, BYTES].concat(), &MODE_2, Shape::One)),
        (arm, GPR, family("", &[HALVES, SIGNED].concat(), &MODE_3, Shape::One)),
        (thumb2, GPR, family("t2", &WORDS, &THUMB2, Shape::One)),
        (thumb2, NOT_PC, family("t2", &[BYTES, HALVES, SIGNED].concat(), &THUMB2, Shape::One)),
        (arm, GPR, family("", &PAIRS, &MODE_3, Shape::Pair)),
        (thumb2, PLAIN, family("t2", &PAIRS, &THUMB2_PAIR, Shape::Pair)),
    ];
    let rows = singles.into_iter().flat_map(|(encoding, class, family)| {
        family.into_iter().map(move |(opcode, transfer)| {
            let row = transfer.row(encoding, opcode, class, GPR);
            // LLVM asks for it only where there is no writeback, but the hardware has none of them earlier.
            if transfer.shape == Shape::Pair { row.needs("v5te") } else { row }
        })
    });
    rows.collect()
}

fn narrow() -> Vec<Row> {
    let scaled = |suffix, bits, scale| (suffix, Offset::Scaled { bits, scale }, Indexing::Offset);
    let indexed = |suffix| (suffix, Offset::Register, Indexing::Offset);
    let families = [
        (LOW, family("t", &WORDS, &[scaled("i", 5, 4), indexed("r")], Shape::One)),
        (LOW, family("t", &HALVES, &[scaled("i", 5, 2), indexed("r")], Shape::One)),
        (LOW, family("t", &BYTES, &[scaled("i", 5, 1), indexed("r")], Shape::One)),
        (LOW, family("t", &SIGNED, &[indexed("")], Shape::One)),
        (STACK, family("t", &WORDS, &[scaled("spi", 8, 4)], Shape::One)),
    ];
    let rows = families.into_iter().flat_map(|(base, family)| {
        family.into_iter().map(move |(opcode, transfer)| transfer.row(Encoding::Narrow, opcode, LOW, base))
    });
    rows.collect()
}

fn floating() -> Vec<Row> {
    let sizes = [("H", HALF, 2, "fpregs16"), ("S", SINGLE, 4, "fpregs"), ("D", DOUBLE, 8, "fpregs")];
    let rows = sizes.into_iter().flat_map(|(suffix, class, bytes, feature)| {
        let kinds = [("VLDR", true, Data::Float(bytes)), ("VSTR", false, Data::Float(bytes))];
        let form = (suffix, Offset::Mode5 { scale: bytes.min(4).into() }, Indexing::Offset);
        let family = family("", &kinds, &[form], Shape::One).into_iter();
        family.map(move |(opcode, transfer)| transfer.row(Encoding::Vfp, opcode, class, GPR).needs(feature))
    });
    rows.collect()
}

fn list(loads: bool, data: Data, order: Order, indexing: Indexing) -> Transfer {
    Transfer { loads, data, shape: Shape::List(order), offset: Offset::None, indexing }
}

fn lists() -> Vec<Row> {
    let orders = [("IA", IncrementAfter), ("DB", DecrementBefore), ("IB", IncrementBefore), ("DA", DecrementAfter)];
    let families = [
        (Encoding::Arm, ["LDM", "STM"], Data::WORD, &orders[..]),
        (Encoding::Thumb2, ["t2LDM", "t2STM"], Data::WORD, &orders[..2]),
        (Encoding::Vfp, ["VLDMS", "VSTMS"], Data::Float(4), &orders[..2]),
        (Encoding::Vfp, ["VLDMD", "VSTMD"], Data::Float(8), &orders[..2]),
    ];
    let mut rows = Vec::new();
    for (encoding, stems, data, orders) in families {
        for ((stem, loads), &(suffix, order)) in
            stems.into_iter().zip([true, false]).flat_map(|it| orders.iter().map(move |order| (it, order)))
        {
            if encoding != Encoding::Vfp || order == IncrementAfter {
                rows.push(list(loads, data, order, Indexing::Offset).row(
                    encoding,
                    format!("{stem}{suffix}"),
                    GPR,
                    GPR,
                ));
            }
            rows.push(list(loads, data, order, Post).row(encoding, format!("{stem}{suffix}_UPD"), GPR, GPR));
        }
    }
    let (pop, narrow) = (list(true, Data::WORD, IncrementAfter, Post), Encoding::Narrow);
    let on_stack =
        |transfer: Transfer, opcode| transfer.row_with(narrow, opcode, &[CONDITION, &[Field::list("registers")]]);
    rows.extend([
        list(true, Data::WORD, IncrementAfter, Indexing::Offset).row(narrow, "tLDMIA", LOW, LOW),
        pop.row(narrow, "tLDMIA_UPD", LOW, LOW),
        list(false, Data::WORD, IncrementAfter, Post).row(narrow, "tSTMIA_UPD", LOW, LOW),
        on_stack(list(false, Data::WORD, DecrementBefore, Post), "tPUSH").writes("sp").reads("sp"),
        on_stack(pop, "tPOP").writes("sp").reads("sp"),
    ]);
    let returns = [
        pop.row(Encoding::Arm, "LDMIA_RET", GPR, GPR),
        pop.row(Encoding::Thumb2, "t2LDMIA_RET", GPR, GPR),
        on_stack(pop, "tPOP_RET"),
    ];
    rows.extend(returns.map(|row| row.with(Trait::Return).with(Trait::Barrier)));
    rows
}

/// `LDRD` and `STRD` of a register pair, which selection makes of a volatile access of 64 bits.
fn duals() -> Vec<Row> {
    let pair = Class::new("gprpair", 64, |name| name.contains('_'));
    let dual = |opcode: &str, data: Field, property: Trait| {
        let (operands, offset) = ([data, Field::register("Rn", GPR)], Offset::Mode3.fields());
        let transfer = move |m: &mut Machine| {
            let alignment = if super::transfer::needs_aligned_pairs(m.target()) { 8 } else { 4 };
            let at = At::new(MEMORY, m.get("Rn") + Offset::Mode3.value(m)).aligned(alignment);
            if property == Trait::Loads {
                let words = [0, 4].map(|offset| m.load(at.part(offset, 8), 4));
                return m.set_bits("Rt", &words);
            }
            let value = m.get("Rt");
            for offset in [0, 4] {
                m.store(at.part(offset, 8), value.extract(8 * offset, 32));
            }
        };
        let row = Encoding::Arm.row(opcode, &[&operands, &offset], transfer).with(property).needs("v5te");
        row.rule("addressing-mode", |op, _| Offset::Mode3.is_encodable(op))
    };
    vec![
        dual("LOADDUAL", Field::def("Rt", pair), Trait::Loads),
        dual("STOREDUAL", Field::register("Rt", pair), Trait::Stores),
    ]
}

/// `MEMCPY` becomes an `LDM` and an `STM` of its scratch registers, so it loads every word before it stores one.
fn block_copy() -> Row {
    let fields = [
        Field::def("new destination", GPR).tied("destination"),
        Field::def("new source", GPR).tied("source"),
        Field::register("destination", GPR),
        Field::register("source", GPR),
        Field::immediate("words", Range::between(1, 14)),
        Field::list("scratch"),
    ];
    let copy = |m: &mut Machine| {
        let scratch = m.op().list("scratch");
        let count = m.immediate("words");
        let is_result = |position| m.op().written().any(|(written, _)| written == position);
        if count != scratch.len() as i64 || !scratch.clone().all(is_result) {
            return m.unsupported("other than one scratch register for each word");
        }
        let (destination, source) = (m.get("destination"), m.get("source"));
        let words = m.load_elements(At::new(MEMORY, source).aligned(4), 4, count as u32);
        m.store_elements(At::new(MEMORY, destination).aligned(4), &words);
        for position in scratch {
            let garbage = m.undefined_like(position);
            m.set_bits(position, &garbage);
        }
        m.set("new destination", destination + 4 * count);
        m.set("new source", source + 4 * count);
    };
    let has_distinct_results = |op: &Op, _: &Target| {
        let results = || [0, 1].into_iter().chain(op.list("scratch"));
        results().all(|first| results().all(|second| first == second || !op.overlap(first, second)))
    };
    let row = Encoding::Any.row("MEMCPY", &[&fields], copy).with(Trait::Loads).with(Trait::Stores);
    row.rule("distinct-destinations", has_distinct_results)
        .rule("register-list", |op, _| super::transfer::is_list_of(GPR, op, "scratch"))
}

/// Loads from the constant pool, and of the stack guard.
fn literals() -> Vec<Row> {
    let load = |m: &mut Machine| {
        let address = m.get_as("label", 32);
        let value = m.load(At::new(MEMORY, address), 4);
        m.set("Rt", value);
    };
    let thumb =
        [(Encoding::Narrow, "tLDRpci", LOW), (Encoding::Thumb2, "t2LDRpci", GPR)].map(|(encoding, opcode, class)| {
            encoding.row(opcode, &[&[Field::def("Rt", class), word("label")], CONDITION], load).with(Trait::Loads)
        });
    let arm = family("", &WORDS[..1], &[("cp", MODE_2[0].1, Indexing::Offset)], Shape::One);
    let arm = arm.into_iter().map(|(opcode, transfer)| transfer.row(Encoding::Arm, opcode, GPR, GPR));
    // The encoding has `pc` for a base, whatever the operand says.
    let has_no_base = |op: &Op, _: &Target| op.register(1).is_none();
    let loads = arm.chain(thumb).map(|row| row.rule("literal-base", has_no_base));
    loads.chain([crate::stack_guard::row(GPR)]).collect()
}

fn barriers_and_hints() -> Vec<Row> {
    let mut rows = Vec::new();
    for name in ["DMB", "DSB", "ISB"] {
        let barrier = move |m: &mut Machine| {
            let option = m.get_as("option", 4);
            m.fence(name, &[option]);
        };
        let option = [Field::unsigned("option", 4)];
        rows.push(Encoding::Arm.row(name, &[&option], barrier).with(Trait::SideEffects).needs("db"));
        let thumb = Encoding::Narrow.row(format!("t2{name}"), &[&option, CONDITION], barrier);
        rows.push(thumb.with(Trait::SideEffects).needs("db"));
    }
    // A preload never faults and changes nothing.
    let hints = [("PLD", true, Data::WORD), ("PLDW", true, Data::WORD), ("PLI", true, Data::WORD)];
    for (encoding, prefix, forms, condition) in
        [(Encoding::Arm, "", &MODE_2[..2], &[][..]), (Encoding::Thumb2, "t2", &THUMB2[..3], CONDITION)]
    {
        rows.extend(family(prefix, &hints, forms, Shape::One).into_iter().map(|(opcode, hint)| {
            let fields = [&[Field::register("Rn", GPR)], &hint.offset.fields()[..], condition];
            let (is_for_writing, is_for_code) = (opcode.contains("PLDW"), opcode.contains("PLI"));
            let exists = move |target: &Target| {
                (target.has("v7") || !(is_for_writing || is_for_code)) && (target.has("mp") || !is_for_writing)
            };
            encoding
                .row(opcode, &fields, |_| {})
                .only(exists)
                .rule("addressing-mode", move |op, _| hint.offset.is_encodable(op))
        }));
    }
    rows
}
