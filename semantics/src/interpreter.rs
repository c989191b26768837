//! Runs a function on one start state.
//!
//! Instructions build the same terms that the prover sees. The evaluator only picks the way at each branch, so the
//! result describes every state that takes the same path.

use passproof_smt::{Evaluator, Term};

use crate::{DecodeError, Definitions, Destination, Machine, Program, Registers, Return, Step, Trace, World};

pub enum Stop {
    Returned(Return),
    /// Control ran out of a block that has nowhere to go.
    Ended,
    OutOfSteps,
}

pub struct Execution {
    pub stop: Stop,
    /// The last block that ran.
    pub block: usize,
    pub registers: Registers,
    pub definitions: Definitions,
    /// The branch conditions that held on the way.
    pub path: Vec<Term>,
    pub turns: Vec<Turn>,
}

/// A way out of a block that was not taken.
pub struct Turn {
    /// How many blocks had run before that one.
    pub visit: usize,
    /// How many conditions of the path come ahead of it.
    pub conditions_ahead: usize,
    pub condition: Term,
    pub to: usize,
}

/// Stops at the first block boundary after `limit` instructions.
pub fn interpret<W: World + AsMut<Trace>>(
    program: &Program,
    world: &mut W,
    evaluator: &mut Evaluator,
    limit: usize,
) -> Result<Execution, DecodeError> {
    let mut registers = program.registers_at_entry();
    let mut definitions = Definitions::default();
    let (mut path, mut turns) = (Vec::new(), Vec::new());
    let (mut block, mut steps, mut visit) = (0, 0, 0);
    loop {
        world.as_mut().steps.push(Step::Enter(block));
        let mut exits = Machine::run_block(program, block, registers, &mut definitions, world)?;
        // The conditions exclude one another and one of them holds.
        let taken = exits.iter().position(|exit| evaluator.holds(exit.condition)).unwrap_or(exits.len() - 1);
        let exit = exits.swap_remove(taken);
        for other in &exits {
            if let Destination::Block(to) = other.destination {
                turns.push(Turn { visit, conditions_ahead: path.len(), condition: other.condition, to });
            }
        }
        visit += 1;
        if !exit.condition.is_true() {
            path.push(exit.condition);
        }
        registers = exit.registers;
        steps += program.blocks[block].sites.len() + 1;
        let stop = match exit.destination {
            Destination::Block(next) if steps <= limit => {
                block = next;
                continue;
            }
            Destination::Block(_) => Stop::OutOfSteps,
            Destination::Return(returned) => Stop::Returned(returned),
            Destination::End => Stop::Ended,
        };
        return Ok(Execution { stop, block, registers, definitions, path, turns });
    }
}
