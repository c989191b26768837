//! Each rule of the simplifier: it brings two spellings to one term, and Z3 proves that term equal to both.

use passproof_smt::{Memory, Mode, Term, scope};

use crate::proof::are_equal;
use crate::{memory, undefined, variable};

/// Words `x`, `y` and `z`, conditions `p`, `q` and `r`, and a memory with an address `a`.
struct Inputs {
    x: Term,
    y: Term,
    z: Term,
    p: Term,
    q: Term,
    r: Term,
    m: Memory,
    a: Term,
}

type Rule = fn(&Inputs) -> (Term, Term);

fn inputs(width: u32) -> Inputs {
    let [x, y, z] = ["x", "y", "z"].map(|name| variable(name, width));
    let [p, q, r] = ["p", "q", "r"].map(|name| variable(name, 1));
    Inputs { x, y, z, p, q, r, m: memory(32), a: variable("a", 32) }
}

fn check(widths: &[u32], rules: &[Rule]) {
    for (number, rule) in rules.iter().enumerate() {
        for &width in widths {
            let spellings = || rule(&inputs(width));
            scope(Mode::Simplified, || assert_eq!(spellings().0, spellings().1, "rule {number} at {width} bits"));
            assert!(are_equal(|| spellings().0, || spellings().0), "rule {number} at {width} bits");
            assert!(are_equal(|| spellings().1, || spellings().0), "rule {number} at {width} bits");
        }
    }
}

fn like(term: Term, value: i64) -> Term {
    Term::signed(value, term.width())
}

fn above(term: Term, low: u32) -> Term {
    term.extract(low, term.width() - low)
}

fn rejoined(term: Term, cut: u32) -> (Term, Term) {
    (above(term, cut).concat(term.truncate(cut)), term)
}

/// More operands than any normal form takes apart.
fn many(first: Term, operation: fn(Term, Term) -> Term) -> Term {
    (0..8).map(|index| variable(&format!("v{index}"), first.width())).fold(first, operation)
}

fn yes() -> Term {
    Term::bit(true)
}

#[test]
fn sums() {
    check(
        &[8, 32],
        &[
            |v| (v.x + 0, v.x),
            |v| (v.x + v.y, v.y + v.x),
            |v| (v.x + 3 + v.y + 4, v.y + v.x + 7),
            |v| (v.x + v.y - v.x, v.y),
            |v| (v.x - (v.y - v.z), v.z + v.x - v.y),
            |v| (v.x + !v.y + 1, v.x - v.y),
            |v| (-v.x - 1, !v.x),
            |v| (v.x + v.x, v.x << 1),
            |v| (v.x * 5, (v.x << 2) + v.x),
            |v| (v.x * -3, v.x - (v.x << 2)),
            |v| ((v.x + 3) * 4, (v.x << 2) + 12),
            |v| ((v.x << 2) + (v.y << 2), (v.x + v.y) << 2),
            |v| ((v.x & -16) + 4, v.x & -16 | 4),
            |v| (((v.x & -16) + 20).truncate(4), Term::constant(4, 4)),
            |v| ((v.x << 4) + (v.y & 15), v.x << 4 | v.y & 15),
            |v| ((v.x & 15 | 32) + 1, (v.x & 15) + 33),
            |v| ((v.x + v.y * 3).truncate(4), v.x.truncate(4) + v.y.truncate(4) * 3),
            |v| (v.x * v.y, v.y * v.x),
            |v| (like(v.x, 3) * v.x, v.x * 3),
            |v| ((v.x + v.y).bit_at(0), v.x.bit_at(0) ^ v.y.bit_at(0)),
            |v| ((v.x | 8) + 1, (v.x & !8) + 9),
            |v| (many(v.x, |a, b| a + b) + 3 + 4, many(v.x, |a, b| a + b) + 7),
            |v| (v.p + v.q, v.p ^ v.q),
            |v| (v.p * v.q, v.p & v.q),
            |v| (((v.x & -16) + 20).split_offset().0.unwrap() - (v.x & -16).split_offset().0.unwrap(), like(v.x, 0)),
        ],
    );
}

fn in_halves(a: Term, b: Term) -> (Term, Term) {
    let half = a.width() / 2;
    let (low, carry, _) = a.truncate(half).add_with_carry(b.truncate(half), 0);
    (above(a, half).add_with_carry(above(b, half), carry).0.concat(low), a + b)
}

#[test]
fn additions_in_two_halves() {
    check(
        &[16, 64],
        &[
            |v| in_halves(v.x, v.y),
            |v| in_halves(v.y, v.x),
            |v| in_halves(v.x, like(v.x, 100)),
            |v| in_halves(v.x, like(v.x, -100)),
            |v| in_halves(v.x, like(v.x, 1)),
            |v| in_halves(v.x, like(v.x, -1)),
            |v| in_halves(v.x, v.y.truncate(v.y.width() / 2).zext(v.y.width())),
            |v| in_halves(v.x, v.y.truncate(v.y.width() / 2).sext(v.y.width())),
            |v| in_halves(in_halves(v.x, v.y).0, like(v.x, 64)),
            |v| in_halves(above(v.x, v.x.width() / 2).concat(above(v.y, v.y.width() / 2)), like(v.x, 64)),
        ],
    );
}

#[test]
fn fields() {
    check(
        &[8, 32],
        &[
            |v| (v.x.extract(2, 5).extract(1, 3), v.x.extract(3, 3)),
            |v| (v.x.concat(v.y).truncate(4), v.y.truncate(4)),
            |v| (above(v.x.concat(v.y), v.y.width() + 1), above(v.x, 1)),
            |v| (v.x.concat(v.y).extract(v.y.width() - 1, 3), v.x.truncate(2).concat(v.y.sign())),
            |v| (v.x.concat(v.y).concat(v.z), v.x.concat(v.y.concat(v.z))),
            |v| (v.x.zext(40).zext(64), v.x.zext(64)),
            |v| (v.x.sext(40).sext(64), v.x.sext(64)),
            |v| (v.x.sext(64).truncate(40), v.x.sext(40)),
            |v| (v.x.zext(40).sext(64), v.x.zext(64)),
            |v| ((!v.x).extract(2, 3), !v.x.extract(2, 3)),
            |v| ((v.x ^ 0x5555_5555).extract(2, 1), !v.x.bit_at(2)),
            |v| ((v.x.zext(40) * v.y.zext(40)).truncate(4), v.x.truncate(4) * v.y.truncate(4)),
            |v| rejoined(v.x, 3),
            |v| rejoined(!v.x, 3),
            |v| rejoined(v.x + v.y + 5, 3),
            |v| rejoined(v.x + (v.y << 4), 6),
            |v| rejoined(v.p.select(v.x, v.y), 3),
            |v| rejoined(v.x.sext(64), v.x.width() - 1),
            |v| (v.x.swap_bytes().swap_bytes(), v.x),
        ],
    );
}

#[test]
fn shifts() {
    check(
        &[8, 32],
        &[
            |v| (v.x << 0, v.x),
            |v| (v.x << 3 >> 3, v.x.truncate(v.x.width() - 3).zext(v.x.width())),
            |v| (v.x >> 3 << 3, v.x & -8),
            |v| (v.x << 200, like(v.x, 0)),
            |v| (v.x.ashr(200), v.x.sign().repeat(v.x.width())),
            |v| (v.x.ashr(2).ashr(3), v.x.ashr(5)),
            |v| (like(v.x, 0) << v.y, like(v.x, 0)),
            |v| (v.x.rotate_left(3).rotate_right(3), v.x),
            |v| (v.x.udiv(8), v.x >> 3),
            |v| (v.x.urem(8), v.x & 7),
            |v| (like(v.x, -1).bit_of(v.y & 7), yes()),
            |v| (v.p.repeat(v.x.width()).bit_of(v.y & 7), v.p),
            |v| ((v.x & !v.z).bit_of(v.y & 7), v.x.bit_of(v.y & 7) & !v.z.bit_of(v.y & 7)),
            |v| (v.x.with_bit(v.y & 7, v.p).bit_of(v.y & 7), v.p),
            |v| ((v.x << v.y).bit_of(v.y), v.y.ult(i64::from(v.y.width())) & v.x.bit_at(0)),
        ],
    );
}

#[test]
fn logic() {
    check(
        &[8, 32],
        &[
            |v| ((v.x | v.y) ^ v.y, v.x & !v.y),
            |v| ((v.y | v.z) ^ (v.x | v.y | v.z), v.x & !(v.y | v.z)),
            |v| (!!v.x, v.x),
            |v| ((v.x | v.y) & v.y, v.y),
            |v| ((v.y | v.z) & (v.x | v.y | v.z), v.y | v.z),
            |v| (v.x & -1 | 0, v.x ^ 0),
            |v| (v.x | -1, !(v.x & like(v.x, 0))),
            |v| (v.x ^ -1, !v.x),
            |v| (v.x & v.y & v.z & v.x, v.z & (v.y & v.x)),
            |v| (v.x | v.y | v.x, v.y | v.x),
            |v| (v.x ^ v.y ^ v.x, v.y),
            |v| (v.x ^ v.x, like(v.x, 0)),
            |v| (many(v.x, |a, b| a ^ b) ^ v.y, v.y ^ many(v.x, |a, b| a ^ b)),
            |v| (!v.x ^ !v.y, v.x ^ v.y),
            |v| (v.x & v.y & !v.x, like(v.x, 0)),
            |v| (v.x | !v.x, like(v.x, -1)),
            |v| (v.x.repeat(2) ^ 0x5555 ^ v.y.repeat(2) ^ 0x5555, v.x.repeat(2) ^ v.y.repeat(2)),
            |v| (v.x & 0x3c, v.x.extract(2, 4).zext(v.x.width()) << 2),
            |v| (v.x & !0x3c | v.y & 0x3c, v.x.insert(2, v.y.extract(2, 4))),
            |v| (v.x.zext(64) ^ v.y.zext(64), (v.x ^ v.y).zext(64)),
            |v| {
                (
                    v.x << 4 & !(v.y << 4),
                    (v.x.truncate(v.x.width() - 4) & !v.y.truncate(v.x.width() - 4)).concat(Term::zero(4)),
                )
            },
            |v| (v.x << 4 & (v.y & 15), like(v.x, 0)),
        ],
    );
}

#[test]
fn conditions() {
    check(
        &[8],
        &[
            |v| (v.p | v.q, !(!v.q & !v.p)),
            |v| (v.p & v.q & v.r, v.r & (v.p & v.q) & v.p),
            |v| (v.p & v.q & !v.p, !yes()),
            |v| (v.p & !(v.p & v.q), v.p & !v.q),
            |v| (v.p | v.p & v.q, v.p),
            |v| (v.p & v.q | v.p & !v.q, v.p),
            |v| (v.p & v.q & v.r | v.p & !(v.q & v.r), v.p),
            |v| ((v.p & v.q).implies(v.p), yes()),
            |v| (v.x.sge(v.y) & v.x.differs(v.y), v.x.sgt(v.y)),
            |v| (v.x.ult(9) | v.x.equals(9), v.x.ule(9)),
            |v| (!v.x.sign() & v.x.is_nonzero(), v.x.sgt(0)),
        ],
    );
}

#[test]
fn comparisons() {
    check(
        &[8, 32],
        &[
            |v| (v.x.equals(v.x), yes()),
            |v| (v.x.equals(v.y), v.y.equals(v.x)),
            |v| ((v.x - v.y).is_zero(), v.x.equals(v.y)),
            |v| ((v.x + 3).equals(5), v.x.equals(2)),
            |v| ((v.x + 3).equals(v.x), !yes()),
            |v| ((v.x << 2).equals((v.y << 2) + 1), !yes()),
            |v| ((v.x ^ v.y).is_zero(), v.x.equals(v.y)),
            |v| (v.p.equals(v.q), !(v.p ^ v.q)),
            |v| (v.p.zext(8).is_nonzero(), v.p),
            |v| (v.p.sext(8).equals(-1), v.p),
            |v| (v.p.sext(8).is_zero(), !v.p),
            |v| (v.p.sext(8).equals(5), !yes()),
            |v| (v.x.concat(v.y).equals(v.z.concat(v.y)), v.x.equals(v.z)),
            |v| (v.x.insert(0, v.p).equals(v.x), v.p.equals(v.x.bit_at(0))),
            |v| (v.p.select(v.x, v.y).equals(v.x), v.p | v.x.equals(v.y)),
            |v| (v.p.select(v.x, v.y).equals(v.p.select(v.x, v.z)), v.p | v.y.equals(v.z)),
            |v| (v.p.select(like(v.x, 5), 10).equals(5), v.p),
            |v| (v.x.ult(v.x), !yes()),
            |v| (v.p.ult(v.q), v.q.slt(v.p)),
            |v| ((v.x & 15).ult(16), yes()),
            |v| ((v.x >> 1).slt(0), !yes()),
            |v| (v.x.ugt(5), v.x.uge(6)),
            |v| (v.x.sgt(-5), v.x.sge(-4)),
            |v| (v.x.ult(1), v.x.is_zero()),
            |v| (v.x.ult(-1), v.x.differs(-1)),
            |v| (v.x.slt(0), v.x.sign()),
            |v| ((!v.x).slt(!v.y), v.y.slt(v.x)),
            |v| (v.x.carry(v.y), v.y.carry(v.x)),
            |v| (v.x.zext(64).slt(v.y.zext(64)), v.x.ult(v.y)),
            |v| (v.x.add_with_carry(!v.y, 1).1, v.x.uge(v.y)),
            |v| (v.x.add_with_carry(!v.y, 1).2, v.x.sub_overflows(v.y)),
            |v| ((v.x - v.y).sign().differs(v.x.sub_overflows(v.y)), v.x.slt(v.y)),
            |v| ((v.x + 5).sign().differs(v.x.add_overflows(5)), v.x.slt(-5)),
        ],
    );
}

#[test]
fn selections() {
    check(
        &[8, 32],
        &[
            |v| (yes().select(v.x, v.y), (!yes()).select(v.y, v.x)),
            |v| (v.p.select(v.x, v.x), v.x),
            |v| ((!v.p).select(v.x, v.y), v.p.select(v.y, v.x)),
            |v| (v.p.select(v.p.select(v.x, v.y), v.z), v.p.select(v.x, v.p.select(v.y, v.z))),
            |v| ((v.p & v.q).select(v.p.select(v.x, v.y), v.z), (v.p & v.q).select(v.x, v.z)),
            |v| (v.p.select(v.q.select(v.x, v.y), v.y), (v.p & v.q).select(v.x, v.y)),
            |v| (v.p.select(v.x, v.q.select(v.x, v.y)), (v.p | v.q).select(v.x, v.y)),
            |v| (v.p.select(v.q, 0), v.p & v.q),
            |v| (v.p.select(v.p, v.q), v.p | v.q),
            |v| (v.p.select(!v.q, v.q), v.p ^ v.q),
            |v| (v.p.select(like(v.x, 1), 0), v.p.zext(v.x.width())),
            |v| (v.p.select(like(v.x, 0), -1), (!v.p).repeat(v.x.width())),
            |v| (v.p.select(v.x.zext(64), v.y.zext(64)), v.p.select(v.x, v.y).zext(64)),
            |v| (v.p.select(v.x.insert(0, v.q), v.x), v.x.insert(0, v.p.select(v.q, v.x.bit_at(0)))),
            |v| (v.p.select(v.x.concat(v.z), v.y.concat(v.z)), v.p.select(v.x, v.y).concat(v.z)),
            |v| (v.x.equals(v.y).select(v.x, v.y), v.y),
            |v| ((v.p & v.q).given(v.p) & v.p, v.p & v.q),
            |v| (v.p.select(v.z, (v.p & v.q).select(v.x, v.y)), v.p.select(v.z, v.y)),
            |v| ((v.p & v.q & v.r).select((v.p & v.r).select(v.x, v.y), v.z), (v.p & v.q & v.r).select(v.x, v.z)),
            |v| {
                (
                    v.p.select(v.x.concat(v.y).concat(v.z), v.y.concat(v.x).concat(v.z)),
                    v.p.select(v.x.concat(v.y), v.y.concat(v.x)).concat(v.z),
                )
            },
            |v| {
                let value = v.q.select(v.p.select(v.x, v.y), v.z).zext(64);
                ((v.p & v.r).select(value.given(v.p & v.r), 0), (v.p & v.r).select(v.q.select(v.x, v.z).zext(64), 0))
            },
        ],
    );
}

#[test]
fn memories() {
    check(
        &[32],
        &[
            |v| (v.m.load(v.a, 8).extract(32, 32), v.m.load(v.a + 4, 4)),
            |v| (v.m.load(v.a, 8).extract(20, 8), v.m.load(v.a + 2, 2).extract(4, 8)),
            |v| (v.m.load(v.a, 4).concat(v.m.load(v.a - 4, 4)), v.m.load(v.a - 4, 8)),
            |v| rejoined(v.m.load(v.a, 4), 13),
            |v| (v.m.store(v.a, v.x, yes()).load(v.a, 4), v.x),
            |v| (v.m.store(v.a, v.x, yes()).load(v.a + 1, 2), v.x.extract(8, 16)),
            |v| (v.m.store(v.a, v.x, v.p).load(v.a + 4, 4), v.m.load(v.a + 4, 4)),
            |v| (v.m.store(v.a, v.x, v.p).load(v.a - 4, 4), v.m.load(v.a - 4, 4)),
            |v| (v.m.store(v.a, v.x, v.p).load(v.a, 4), v.p.select(v.x, v.m.load(v.a, 4))),
            |v| (v.m.store(v.a + 2, v.x, yes()).load(v.a, 8), v.m.load(v.a, 8).insert(16, v.x)),
            |v| (v.m.store((v.a & -16) + 12, v.x, yes()).load(v.a & -16 | 12, 4), v.x),
            |v| (v.m.store(v.a, v.x, !yes()).load(v.y, 1), v.m.load(v.y, 1)),
            |v| (v.m.store(v.a, v.m.load(v.a, 4), v.p).load(v.y, 1), v.m.load(v.y, 1)),
            |v| {
                let overwrite = |memory: Memory| memory.store(v.a, v.x, v.p).load(v.y, 1);
                (overwrite(v.m.store(v.a + 1, v.z.truncate(16), v.p)), overwrite(v.m))
            },
        ],
    );
}

#[test]
fn undefined_values_do_not_cancel() {
    let operations: [fn(Term, Term) -> Term; 10] = [
        |a, b| a - b,
        |a, b| (a + 1 - b) + 2,
        |a, b| a ^ b,
        |a, b| a & !b,
        Term::equals,
        Term::ult,
        |a, b| a.sign() | !b.sign(),
        |a, b| a.sign().select(b.sign(), !b.sign()),
        |a, b| a.sign().select(b.sign(), yes()),
        |a, b| a.sign().select(!b.sign(), !yes()),
    ];
    for (number, operation) in operations.iter().enumerate() {
        let value = undefined("u", 8);
        assert!(operation(value, value).contains_undefined(), "operation {number}");
    }
}

/// Each is one step away from what some rule looks for.
#[test]
fn near_misses_keep_their_value() {
    let terms: &[fn(&Inputs) -> Term] = &[
        |v| v.x + Term::constant(5, 31).concat(v.y.carry(v.z)),
        |v| v.x.zext(128) + v.y.sext(128).carry(v.z.sext(128)).zext(128),
        |v| v.p.select(v.x, v.y).equals(v.q.select(v.y, v.z)),
        |v| (v.x | v.y) ^ (v.y | v.z),
        |v| (v.x | v.y) & v.y,
        |v| (v.x ^ 0x5555_5555).equals(3),
        |v| v.x.truncate(4).zext(32).ult(15),
        |v| !v.x.bit_at(3) & !v.x.is_zero(),
        |v| ((v.x & v.y) >> v.z).truncate(4),
        |v| (v.x << v.y).bit_of(v.z),
        |v| v.m.load(v.a, 2) + (v.m.load(v.a, 2) << 8),
        |v| v.p.select(v.x, v.y).truncate(8) + (v.p.select(v.x, v.y).truncate(8) << 4),
        |v| (!v.x).sext(64) + ((!v.x).sext(64) << 48),
    ];
    for (number, term) in terms.iter().enumerate() {
        assert!(are_equal(|| term(&inputs(32)), || term(&inputs(32))), "term {number}");
    }
}

#[test]
fn a_raw_scope_runs_no_rule() {
    for mode in [Mode::Simplified, Mode::Raw, Mode::Simplified] {
        let is_folded = scope(mode, || (variable("x", 8) - variable("x", 8)).as_constant().is_some());
        assert_eq!(is_folded, mode == Mode::Simplified);
    }
}

#[test]
fn only_what_is_plain_is_known() {
    let Inputs { x, y, p, .. } = inputs(8);
    assert_eq!((x.known_bits(), (x & 0x3f | 3).known_bits()), ((0, 0), (0xc0, 3)));
    assert_eq!([yes(), !yes(), p].map(Term::is_false), [false, true, false]);
    assert_eq!([x, x.poisoned_if(p), undefined("u", 8)].map(Term::contains_undefined), [false, true, true]);
    let fixed = |condition: Term, term: Term| condition.fixed_terms().iter().find(|it| it.0 == term).map(|it| it.1);
    assert_eq!([p, x].map(|term| fixed(p & x.equals(7), term)), [Some(yes()), Some(like(x, 7))]);
    assert_eq!([x, y].map(|term| fixed(x.equals(y), term)), [None, None]);
    // No rule turns this comparison into a negation, so each part is fixed at zero.
    scope(Mode::Raw, || {
        let Inputs { x, p, q, .. } = inputs(8);
        let cleared = (p & q).concat(x.equals(7)).is_zero();
        assert_eq!([p & q, p, x].map(|term| fixed(cleared, term)), [Some(!yes()), None, None]);
    });
}

#[test]
fn a_small_offset_from_a_low_address_does_not_carry() {
    check(
        &[16, 32],
        &[
            |v| (((v.x & 0xff) + 100).carry(68), Term::bit(false)),
            |v| (((v.x & 0xff0) + 32).carry(68), Term::bit(false)),
            |v| (((v.x & 0xff0) + 32).ult(32), Term::bit(false)),
        ],
    );
    let x = variable("x", 16);
    assert_eq!(((x & 0xff00) + 0x100).ult(0x100).as_constant(), None);
}

#[test]
fn a_mask_absorbs_one_that_encloses_it_at_any_depth() {
    let conditions: Vec<Term> = (0..20).map(|depth| variable(&format!("c{depth}"), 64)).collect();
    let masks: Vec<Term> =
        (1..=20).map(|depth| conditions[1..depth].iter().fold(conditions[0], |a, &b| a & b)).collect();
    assert_eq!(masks[19] & masks[17], masks[19]);
    assert_ne!(masks[17] & conditions[19], masks[17]);
}
