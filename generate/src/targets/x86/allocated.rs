//! Functions after register allocation and frame layout.

use passproof_mir::{Name, Register};
use passproof_semantics::targets::x86::registers::{GR64, general};

use super::code::{any, body, compare, compute, load_address, near, sized, stray_access, sum, use_flags};
use crate::Builder;
use crate::idioms::{Idiom, used};

/// `rbp` and `r13` need an offset where they are a base.
const NUMBERS: [usize; 11] = [0, 1, 2, 3, 5, 6, 7, 8, 9, 12, 13];
const SAVED: [usize; 4] = [3, 5, 12, 13];
const WIDTHS: [u32; 4] = [8, 16, 32, 64];

fn function(b: &mut Builder, idioms: &'static [(u32, Idiom)]) {
    let mut numbers = NUMBERS.to_vec();
    b.shuffle(&mut numbers);
    let bases =
        numbers.split_off(NUMBERS.len() - 2).into_iter().map(|it| Register::physical(&general(it, 64))).collect();
    numbers.truncate(b.between(3, 6) as usize);
    b.pool.extend(numbers.iter().flat_map(|&number| WIDTHS.map(|bits| Name::from(&general(number, bits)))));
    if b.chance(25) {
        b.pool.extend(
            numbers.iter().filter_map(|&number| ["ah", "ch", "dh", "bh"].get(number)).map(|&it| Name::from(it)),
        );
    }
    b.function.ir_attributes = b.chance(20).then(|| "optsize".into());
    (b.may_have_debug_info, b.needs_liveness_flags) = (true, true);
    let saved: Vec<String> =
        numbers.iter().filter(|it| SAVED.contains(it)).map(|&number| general(number, 64)).collect();
    let stack = "implicit-def $rsp, implicit $rsp";
    saved.iter().for_each(|name| b.line(&format!("frame-setup PUSH64r ${name}, {stack}")));
    body(b, idioms, bases);
    saved.iter().rev().for_each(|name| b.line(&format!("${name} = frame-destroy POP64r {stack}")));
    let results: Vec<String> =
        numbers.into_iter().filter(|it| !SAVED.contains(it)).map(|number| general(number, b.pick(&WIDTHS))).collect();
    b.return_some("RET 0", &results);
    b.mark_assigned(&["rsp"]);
}

pub(super) fn for_addresses(b: &mut Builder) {
    let idioms: &[(u32, Idiom)] = &[
        (25, load_address),
        (20, update),
        (10, sum_and_use),
        (12, compute),
        (10, stray_access),
        (8, compare),
        (8, use_flags),
    ];
    function(b, idioms);
}

pub(super) fn for_narrow_moves(b: &mut Builder) {
    function(b, &[(30, narrow_move), (25, narrow_load), (25, compute), (12, stray_access), (5, use_flags)]);
}

/// An `LEA` whose result is one of its sources.
fn update(b: &mut Builder, _: &[Register]) -> Option<()> {
    let address = sum(b)?;
    let (own, bits) = (address[b.pick(&[0, 0, 2])].1.register()?.register.as_physical()?, b.pick(&[32, 64]));
    let number = NUMBERS.into_iter().find(|&number| own == general(number, 64).as_str())?;
    let result = [("dst", Register::physical(&general(number, bits)).defined().into())];
    b.one_of(if bits == 64 { "LEA64r" } else { "LEA64_32r" }, &[&address[..], &result].concat()).map(drop)
}

/// The pass makes two additions or subtractions of these.
fn sum_and_use(b: &mut Builder, bases: &[Register]) -> Option<()> {
    let mut address = super::code::at(b.source(GR64)?, 0);
    address[2].1 = used(b.source(GR64)?);
    let result = b.one_of("LEA64r", &address)?;
    if b.chance(40) {
        compute(b, bases);
    }
    b.one_of("ADD64rr SUB64rr", &[("src2", used(result))]).map(drop)
}

fn narrow_move(b: &mut Builder, _: &[Register]) -> Option<()> {
    if b.chance(15) {
        return any(b, "MOVSX16rr8 MOVZX16rr8", &[]).map(drop);
    }
    let bits = b.pick(&[8, 16]);
    sized(b, bits, "MOV#rr", &[]).map(drop)
}

fn narrow_load(b: &mut Builder, bases: &[Register]) -> Option<()> {
    near(b, 0, "MOV8rm MOV16rm MOV16rm MOVSX16rm8 MOVZX16rm8", bases).map(drop)
}
