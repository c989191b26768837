//! `si-load-store-opt`: merges neighbouring memory instructions of a function in SSA form.
//!
//! Constants that are added to addresses first move into offset fields, which makes more accesses neighbours. Two
//! loads then meet at the earlier one, and two stores at the later one.

mod access;
mod faults;
mod merge;
mod promote;
mod rules;
mod sketches;

use passproof_mir::{Function, Instruction, Property, Register, RegisterFlag, VirtualRegister, VirtualRegisters};
use passproof_semantics::targets::amdgpu::Bank;

use self::access::Entry;
pub(crate) use self::sketches::SUITES;
use crate::{Context, Reference};

pub(super) const REFERENCE: Reference = Reference { rewrite, faults: faults::ALL };

/// How far apart two instructions may be and still merge, which bounds the work on a long block.
const WINDOW: usize = 200;

/// What a rewrite needs beside the instructions themselves.
struct Rewriter<'a> {
    context: &'a Context<'a>,
    classes: &'a mut VirtualRegisters,
    next_register: u32,
}

fn rewrite(function: &mut Function, context: &Context) {
    if !context.target.has("load-store-opt") || !function.implies(Property::Ssa) {
        return;
    }
    let numbers = function.classes.keys().filter_map(|id| match id {
        VirtualRegister::Numbered(number) => Some(number + 1),
        VirtualRegister::Named(_) => None,
    });
    let next_register = numbers.max().unwrap_or(0);
    let constants = promote::constants(function);
    let mut rewriter = Rewriter { context, classes: &mut function.classes, next_register };
    for block in &mut function.blocks {
        let mut instructions = block.instructions.clone();
        let is_promoted = promote::run(&mut instructions, &constants, &rewriter);
        let mut entries: Vec<Entry> = instructions.into_iter().map(|each| Entry::new(each, &rewriter)).collect();
        let mut is_merged = false;
        while rewriter.merge_once_through(&mut entries) {
            is_merged = true;
        }
        if is_promoted || is_merged {
            block.instructions = entries.into_iter().map(|entry| without_kills(entry.instruction)).collect();
        }
    }
}

/// Uses have moved, so the last one may be another.
fn without_kills(mut instruction: Instruction) -> Instruction {
    instruction.registers_mut().for_each(|register| register.flags.set(RegisterFlag::Killed, false));
    instruction
}

impl Rewriter<'_> {
    /// Each instruction grows at most once, so that equal widths meet: 1 + 1 and 2 + 2 fit where 2 + 1 does not.
    fn merge_once_through(&mut self, entries: &mut Vec<Entry>) -> bool {
        let (mut first, mut is_changed) = (0, false);
        while first < entries.len() {
            let reach = if entries[first].access.is_some() { entries.len().min(first + WINDOW) } else { first };
            let found = (first + 1..reach).find_map(|second| Some((second, self.try_merge(&entries[first..=second])?)));
            let Some((second, merged)) = found else {
                first += 1;
                continue;
            };
            let merged: Vec<Entry> = merged.into_iter().map(|instruction| Entry::new(instruction, self)).collect();
            if entries[first].footprint.memory.stores {
                entries.splice(second..=second, merged);
                entries.remove(first);
            } else {
                entries.remove(second);
                entries.splice(first..=first, merged);
                first += 1;
            }
            is_changed = true;
        }
        is_changed
    }

    /// What replaces the two ends of `span`, if they fit together and one can reach the other.
    fn try_merge(&mut self, span: &[Entry]) -> Option<Vec<Instruction>> {
        let [first, between @ .., second] = span else { return None };
        let plan = merge::plan(first, second, self.context)?;
        let moving = if first.footprint.memory.stores { first } else { second };
        let is_blocked = between.iter().any(|other| moving.conflicts(other, self.context));
        (!is_blocked).then(|| plan.build(self))
    }

    fn new_register(&mut self, bank: Bank, dwords: u32) -> Register {
        let id = VirtualRegister::Numbered(self.next_register);
        self.next_register += 1;
        self.classes.insert(id, bank.class(dwords, self.context.target).as_str().into());
        Register::Virtual(id)
    }
}
