//! Functions for the passes around `si-load-store-opt`: a mix of idioms for each, before or after allocation.

mod idioms;
mod masking;

use passproof_mir::Register;
use passproof_semantics::targets::amdgpu::Bank;

use self::idioms::{
    access, compare_bit, constant, copy, extract_field, float_chain, insert_field, join, repeat, scalar, select, swap,
    vector, with_constant,
};
use super::flow;
use super::values::{Values, flipped, mask_register, physical, push};
use crate::{Builder, Writer};

type Idiom = fn(&mut Builder, &Values);
type Weights = &'static [(u32, Idiom)];

const FOLDING: Weights = &[
    (8, with_constant),
    (3, constant),
    (4, copy),
    (2, join),
    (6, vector),
    (3, scalar),
    (2, select),
    (2, float_chain),
    (2, compare_bit),
    (1, access),
];
const REDUNDANT: Weights =
    &[(5, repeat), (2, constant), (3, copy), (1, join), (6, vector), (4, scalar), (2, select), (2, access)];
const SUB_DWORD: Weights = &[(6, extract_field), (3, insert_field), (4, vector), (1, constant), (1, copy), (1, select)];
const SHRINKING: Weights =
    &[(8, vector), (8, scalar), (3, constant), (3, select), (1, float_chain), (1, swap), (1, access)];
const COPYING: Weights = &[(10, copy), (5, vector), (3, scalar), (1, select), (1, constant), (1, access)];

struct Mix {
    values: Values,
    weights: Weights,
}

pub(super) fn folding(b: &mut Builder) {
    in_ssa_form(b, FOLDING, 25);
}

pub(super) fn redundant(b: &mut Builder) {
    in_ssa_form(b, REDUNDANT, 80);
}

pub(super) fn sub_dword(b: &mut Builder) {
    in_ssa_form(b, SUB_DWORD, 10);
}

/// The pass runs both before and after allocation.
pub(super) fn shrinking(b: &mut Builder) {
    if b.chance(30) { in_ssa_form(b, FOLDING, 10) } else { allocated(b, SHRINKING, |b, mix| b.body(mix, 20, 10)) }
}

pub(super) fn copying(b: &mut Builder) {
    allocated(b, COPYING, |b, mix| b.body(mix, 20, 25));
}

pub(super) fn masking(b: &mut Builder) {
    allocated(b, SHRINKING, masking::regions);
}

fn in_ssa_form(b: &mut Builder, weights: Weights, branching: u32) {
    let mut values = Values::default();
    for bank in [Bank::Vector, Bank::Vector, Bank::Vector, Bank::Scalar, Bank::Scalar] {
        values.input(b, bank, 1);
    }
    push(b, "S_MOV_B32", [flipped(physical("m0")), (-1).into()]);
    let length = b.between(8, 24) as usize;
    b.body(&mut Mix { values, weights }, length, branching);
    let mut results = flow::unread(b);
    results.retain(|_| b.chance(85));
    flow::finish(b, &results);
}

fn allocated(b: &mut Builder, weights: Weights, body: fn(&mut Builder, &mut Mix)) {
    let mut mix = Mix { values: Values::allocated(), weights };
    push(b, "S_MOV_B32", [flipped(physical("m0")), (-1).into()]);
    body(b, &mut mix);
    let names = (0..Values::ALLOCATED).flat_map(|number| ["vgpr", "sgpr"].map(|file| format!("{file}{number}")));
    let mut results = Vec::new();
    for name in names {
        if b.chance(60) {
            results.push(Register::physical(&name));
        }
    }
    // Nothing else would show the mask that the program ends with.
    results.extend(mask_register(b, "exec").register().map(|exec| exec.register));
    flow::finish(b, &results);
}

impl Mix {
    fn run(&self, b: &mut Builder, length: usize) {
        let end = b.length() + length;
        while b.length() < end {
            b.weighted(self.weights)(b, &self.values);
        }
    }
}

impl Writer for Mix {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        // LLVM's passes count on `exec` changing only at the ends of blocks: to them a vector write replaces a whole
        // register, so they may drop an earlier value that inactive lanes would keep.
        self.run(b, length);
    }

    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        flow::branch_if(b, &self.values, block);
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        flow::jump(b, block);
    }
}
