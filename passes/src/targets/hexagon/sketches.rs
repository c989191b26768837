//! The functions on which the rules of the combiner and of the packetizer are proved.

use passproof_mir::Function;
use passproof_semantics::targets::hexagon::{Form, Mode};
use passproof_semantics::{FieldKind, Op, Row, Target, Term, Trait};

use super::{combine, packetize};
use crate::reference::{sketch, spell};
use crate::{Family, Rule, Suite};

const SUBTARGETS: &[[&str; 3]] = &[["hexagon", "*", ""]];

pub(crate) static SUITES: &[Suite] = &[
    Suite {
        pass: "hexagon-copy-combine",
        reference: &combine::REFERENCE,
        families: &[
            Family {
                rules: &[
                    Rule::new("combine-registers", "A2_combinew"),
                    Rule::new("combine-register-immediate", "A4_combineri"),
                    Rule::new("combine-immediate-register", "A4_combineir"),
                    Rule::new("combine-extended-high", "A2_combineii"),
                    Rule::new("combine-extended-low", "A4_combineii"),
                    Rule::new("const64", ""),
                ],
                sketches: transfers,
            },
            Family { rules: &[Rule::new("combine-across", "")], sketches: obstacles },
        ],
        subtargets: SUBTARGETS,
        landmarks: |_, _| Vec::new(),
        encodes,
    },
    Suite {
        pass: "hexagon-packetizer",
        reference: &packetize::REFERENCE,
        families: &[
            Family { rules: &[Rule::new("new-predicate", "")], sketches: predicated },
            Family { rules: &[Rule::new("new-value-store", "")], sketches: stored_values },
            Family { rules: &[Rule::new("offset-past-increment", "")], sketches: increments },
            Family { rules: &[Rule::new("offset-past-allocframe", "")], sketches: frames },
            Family { rules: &[Rule::new("accesses-in-one-packet", "")], sketches: accesses },
            Family { rules: &[Rule::new("independent-members", "")], sketches: neighbours },
        ],
        subtargets: SUBTARGETS,
        landmarks: |_, _| Vec::new(),
        encodes,
    },
];

/// Within the reach of the short form, an offset is scaled.
fn encodes(op: &Op, field: &str, value: Term, _: &Target) -> Option<Term> {
    let extendable = op.fact::<Form>()?.extendable?;
    if op.row?.position(field) != Some(extendable.position) {
        return None;
    }
    let short = extendable.short?;
    let is_within = (value.truncate(32) - short.min).ult(short.max + short.step - short.min);
    Some(is_within.implies((value & (short.step - 1)).is_zero()))
}

fn transfers(_: &Target) -> Vec<Function> {
    let sources = |unknown: &str, other: &str| {
        [
            "A2_tfr $r4".to_owned(),
            format!("A2_tfr {other}"),
            format!("A2_tfrsi {unknown}"),
            "A2_tfrsi &g + 8".to_owned(),
        ]
    };
    let mut all = Vec::new();
    for [one, other] in [["$r0", "$r1"], ["$r1", "$r0"], ["$r1", "$r2"]] {
        for first in sources("@a", other) {
            all.extend(sources("@b", one).map(|second| sketch(&[&format!("{one} = {first}\n{other} = {second}")])));
        }
    }
    let for_size = all.iter().map(|sketch| Function { ir_attributes: Some("optsize".into()), ..sketch.clone() });
    [for_size.collect(), all].concat()
}

fn obstacles(_: &Target) -> Vec<Function> {
    let between = [
        "",
        "$r6 = A2_addi $r0, 1",
        "$r6 = A2_addi $r1, 1",
        "$r4 = A2_addi $r6, 1",
        "$r5 = A2_addi $r6, 1",
        "$r0 = A2_addi $r6, 1",
        "J2_call &f, hexagoncsr, implicit-def $r31",
    ];
    let around = |one: &str, other: &str| sketch(&["$r0 = A2_tfr $r4", one, other, "$r1 = A2_tfr $r5"]);
    between.iter().flat_map(|one| between.iter().map(move |other| around(one, other))).collect()
}

fn rows(target: &Target, wanted: impl Fn(&Form) -> bool) -> impl Iterator<Item = &'static Row> {
    target.table.rows().filter(move |row| row.get().is_some_and(&wanted))
}

/// The instruction with unknowns named after `stem`. Its base is `$r0`, and what it stores is in `$r2` or `$d1`.
fn instruction(row: &Row, stem: char) -> String {
    let operand = |position: usize| match (row.fields[position].name, row.fields[position].kind) {
        (_, FieldKind::Immediate(_)) => format!("@{stem}{position}"),
        (_, FieldKind::Block) => "%bb.2".to_owned(),
        (name, _) => {
            let registers = [("Rs", "r0"), ("Rx", "r0"), ("Rx in", "r0"), ("Rt", "r2"), ("Rtt", "d1"), ("Rss", "d1")];
            let others = [("Rdd", "d4"), ("Rd", "r8"), ("Re", "r7"), ("Mu", "m0"), ("P", "p0"), ("R", "r6")];
            let own = registers.iter().find(|(field, _)| name == *field);
            format!("${}", own.or(others.iter().find(|(start, _)| name.starts_with(start))).map_or("", |it| it.1))
        }
    };
    let texts: Vec<String> = (0..row.fields.len()).map(operand).collect();
    let operands: Vec<(&str, &str)> =
        row.fields.iter().zip(&texts).map(|(field, text)| (field.name, &**text)).collect();
    let verb = if row.is(Trait::Stores) { "store" } else { "load" };
    let address = row.get::<Form>().and_then(|form| form.address);
    let memory = address.map(|address| format!(" :: ({verb} (s{}))", 8 * address.bytes));
    let blocks = row.position("target").map(|_| "\nbb.1:\n$r9 = A2_tfrsi 1\nbb.2:\nA2_nop".to_owned());
    spell(row, &operands) + &memory.or(blocks).unwrap_or_default()
}

/// Each of these lines before an instruction of each of the rows.
fn after_each(firsts: &[&str], rows: impl Iterator<Item = &'static Row>) -> Vec<Function> {
    let seconds: Vec<String> = rows.map(|row| instruction(row, 'b')).collect();
    firsts.iter().flat_map(|first| seconds.iter().map(move |second| sketch(&[first, second]))).collect()
}

/// Whether it can stand outside a packet.
fn reads_nothing_new(form: &Form) -> bool {
    form.new_value.is_none() && form.predicate.is_none_or(|predicate| !predicate.is_new)
}

fn has_mode(form: &Form, mode: Mode) -> bool {
    reads_nothing_new(form) && form.address.is_some_and(|address| address.mode == mode)
}

fn predicated(target: &Target) -> Vec<Function> {
    let rows = rows(target, |form| form.predicate.is_some() && reads_nothing_new(form));
    after_each(&["$p0 = C2_cmpeq $r4, $r5"], rows)
}

fn stored_values(target: &Target) -> Vec<Function> {
    let stores = || rows(target, |form| form.with_new_value.is_some() && reads_nothing_new(form));
    let producers = [
        "$r2 = L2_loadri_io $r4, @a :: (load (s32))",
        "$r2 = A2_paddit $p0, $r4, @a",
        "$r2 = A2_paddif $p1, $r4, @a",
        "$p0 = C2_cmpeq $r4, $r5\n$r2 = A2_paddt $p0, $r4, $r5",
        "$d1 = A2_addp $d2, $d3",
        "$r4, $r2 = L2_loadri_pi $r2, @a :: (load (s32))",
    ];
    let words = stores().filter(|row| row.opcode.contains("storeri") && row.opcode.ends_with("_io"));
    [after_each(&["$r2 = A2_addi $r4, @a"], stores()), after_each(&producers, words)].concat()
}

fn increments(target: &Target) -> Vec<Function> {
    let load = "$r4, $r0 = L2_loadri_pi $r0, @a :: (load (s32))";
    let users = [
        "$r10 = L2_loadrb_io $r0, @b :: (load (s8))",
        "S2_storerh_io $r0, @b, $r5 :: (store (s16))",
        "S2_storeri_io $r0, @b, $r0 :: (store (s32))",
    ];
    let steps = rows(target, |form| has_mode(form, Mode::Increment) && form.predicate.is_none());
    let mut all = after_each(&[load], rows(target, |form| has_mode(form, Mode::Offset)));
    all.extend(steps.flat_map(|row| users.map(|user| sketch(&[&instruction(row, 'a'), user]))));
    all.push(sketch(&["$r4, $r0 = L2_ploadrit_pi $p0, $r0, @a :: (load (s32))", users[0]]));
    all
}

fn plain_accesses(target: &Target) -> impl Iterator<Item = &'static Row> {
    rows(target, |form| has_mode(form, Mode::Offset) && form.predicate.is_none())
        .filter(|row| !row.opcode.contains("memop") || row.opcode.starts_with("L4_add"))
}

fn frames(target: &Target) -> Vec<Function> {
    let allocation = target.row("S2_allocframe").map(|row| instruction(row, 'a')).unwrap_or_default();
    let on_stack = |row: &Row| format!("{allocation}\n{}", instruction(row, 'b')).replace("$r0", "$r29");
    plain_accesses(target).map(|row| sketch(&[&on_stack(row)])).collect()
}

fn accesses(target: &Target) -> Vec<Function> {
    let firsts = [
        "S2_storeri_io $r0, @a, $r4 :: (store (s32))",
        "S2_storerb_io $r5, @a, $r4 :: (store (s8))",
        "$r4 = L2_loadrh_io $r0, @a :: (load (s16))",
    ];
    after_each(&firsts, plain_accesses(target))
}

fn neighbours(_: &Target) -> Vec<Function> {
    let each = [
        "$r0 = A2_add $r0, $r1",
        "$r1 = A2_tfrsi @a",
        "$r0 = A2_tfrt $p0, $r2",
        "$r0 = A2_tfrf $p0, $r3",
        "$r0 = A2_tfrf $p1, $r0",
        "$p0 = C2_cmpgt $r0, $r1",
        "J2_callr $r1, hexagoncsr, implicit-def $r31, implicit $r0",
    ];
    let mut all: Vec<Function> = each.iter().flat_map(|first| each.map(|second| sketch(&[first, second]))).collect();
    all.push(sketch(&[each[2], each[5], each[3]]));
    all.push(sketch(&["$r0 = A2_tfrsi 100000", "$r1 = A2_tfrsi 200000", "$r2 = A2_tfrsi 300000"]));
    all
}
