//! What a compare-and-swap pseudo-instruction stands for: a loop around an exclusive load and an exclusive store.

use passproof_mir::{Block, Function, Instruction, Register, RegisterFlag};

use crate::{Op, Storage, Target, annotate_liveness};

/// The registers of `old, status = CMP_SWAP address, expected, new`.
pub struct CompareAndSwap {
    pub old: Register,
    pub status: Register,
    pub address: Register,
    pub expected: Register,
    pub new: Register,
    /// The numbers of the block that loads, and of the one after the loop.
    pub retry: u32,
    pub done: u32,
}

/// Each part is a list of instructions, in MIR, and falls through to the next.
pub struct ExclusiveLoop {
    pub setup: Vec<String>,
    /// Goes to `done` if memory does not hold the expected value.
    pub load: Vec<String>,
    /// Goes to `retry` if the store fails.
    pub store: Vec<String>,
    /// What it overwrites, but for the old value. The loop stands for the pseudo-instruction only if these are dead.
    pub scratch: Vec<Register>,
}

pub fn is_compare_and_swap(instruction: &Instruction) -> bool {
    instruction.opcode.contains("CMP_SWAP")
}

/// The function with each compare-and-swap written out, if the target has a loop for every one.
pub fn with_exclusive_loops(function: &Function, target: &Target) -> Option<Function> {
    let mut expanded = function.clone();
    let mut position = 0;
    while position < expanded.blocks.len() {
        if let Some(index) = expanded.blocks[position].instructions.iter().position(is_compare_and_swap) {
            expand(&mut expanded, position, index, target)?;
        }
        position += 1;
    }
    Some(expanded)
}

/// `None` unless the registers are allocated, and the loop may write its results while it still needs its sources.
fn operands(op: &Op, retry: u32, done: u32) -> Option<CompareAndSwap> {
    let registers: Vec<_> = op.instruction.registers().collect();
    let [old, status, address, expected, new] = registers[..] else { return None };
    let is_plain = registers.iter().all(|it| it.register.as_physical().is_some() && !it.is(RegisterFlag::Undef));
    let is_apart = |result: usize| {
        op.storage(result).is_some_and(|storage| !storage.places()[0].slot.is_zero())
            && (result + 1..5).all(|other| !op.overlap(result, other))
    };
    let [old, status, address, expected, new] = [old, status, address, expected, new].map(|it| it.register);
    (is_plain && is_apart(0) && is_apart(1)).then_some(CompareAndSwap {
        old,
        status,
        address,
        expected,
        new,
        retry,
        done,
    })
}

fn expand(function: &mut Function, position: usize, index: usize, target: &Target) -> Option<()> {
    // Splitting the block would part a call from its landing pad.
    let is_pad = |number: &u32| function.blocks.iter().any(|block| block.number == *number && block.is_landing_pad);
    if function.blocks[position].successors.iter().flatten().any(is_pad) {
        return None;
    }
    let last = function.blocks.iter().map(|block| block.number).max()?;
    let [retry, store, done] = [last.checked_add(1)?, last.checked_add(2)?, last.checked_add(3)?];
    let pseudo = &function.blocks[position].instructions[index];
    let op = Op::decode(pseudo, &function.classes, target).ok()?;
    let code = target.architecture.exclusive_loop(op.opcode(), &operands(&op, retry, done)?, target)?;
    // An operand is the function's to give up, whatever the code that follows seems to read.
    let is_kept =
        |used: &passproof_mir::RegisterOperand| code.scratch.contains(&used.register) && !used.is(RegisterFlag::Killed);
    if pseudo.uses().any(is_kept) {
        return None;
    }
    drop(op);
    let parse = |lines: &[String]| lines.iter().map(|line| Instruction::parse(line).ok()).collect::<Option<Vec<_>>>();

    let head = &mut function.blocks[position];
    let rest = head.instructions.split_off(index + 1);
    head.instructions.pop();
    head.instructions.extend(parse(&code.setup)?);
    let (name, successors) = (head.name, head.successors.replace(vec![retry]));
    let block = |number, successors, instructions| Block { number, successors, instructions, name, ..Block::default() };
    let added = [
        block(retry, Some(vec![done, store]), parse(&code.load)?),
        block(store, Some(vec![retry, done]), parse(&code.store)?),
        block(done, successors, rest),
    ];
    function.blocks.splice(position + 1..position + 1, added);

    let mut annotated = function.clone();
    annotate_liveness(&mut annotated, target, || false).ok()?;
    for new in position + 1..=position + 3 {
        function.blocks[new].live_ins = std::mem::take(&mut annotated.blocks[new].live_ins);
    }
    let storage = |register: Register| target.storage(register, &function.classes);
    let scratch: Vec<Storage> = code.scratch.into_iter().map(storage).collect::<Option<_>>()?;
    let mut live = function.blocks[position + 3].live_ins.iter().filter_map(|(name, _)| target.register(*name));
    (!live.any(|live| scratch.iter().any(|register| register.overlaps(&live)))).then_some(())
}
