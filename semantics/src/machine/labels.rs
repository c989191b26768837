//! Block addresses as values, and branches to them.

use passproof_mir::Name;
use passproof_smt::{FunctionKind, Symbol, Term};

use super::{Destination, Machine};

/// It takes a promise for each pair of labels to say that they differ.
const MOST_LABELS: usize = 32;

impl Machine<'_> {
    fn label_address(&self, label: Name) -> Term {
        Term::variable(Symbol::new(label, 0), self.target().architecture.pointer_bits())
    }

    /// The value of the operand `%bb.number`.
    pub(super) fn block_address(&self, number: u32) -> Option<Term> {
        // A target flag takes a part of the address.
        if !self.op().instruction.target_flags.is_empty() {
            return None;
        }
        Some(self.label_address(self.program.block_label(number)?))
    }

    /// The successors in the order of their labels, if each has one.
    pub(super) fn labelled_successors(&self) -> Option<Vec<(Name, usize)>> {
        let blocks = &self.program.blocks;
        let successors = &blocks[self.block].successors;
        if successors.is_empty() || successors.len() > MOST_LABELS {
            return None;
        }
        let labelled = |&next: &usize| Some((self.program.block_label(blocks[next].source.number)?, next));
        let mut targets: Vec<(Name, usize)> = successors.iter().map(labelled).collect::<Option<_>>()?;
        targets.sort_unstable_by_key(|(label, _)| label.as_str());
        Some(targets)
    }

    /// Goes to the target whose label is `address`. Where any other address leads is an unknown function of it.
    pub(super) fn jump_to_label(&mut self, address: Term, targets: &[(Name, usize)]) {
        let labels: Vec<Term> = targets.iter().map(|&(label, _)| self.label_address(label)).collect();
        for (index, &label) in labels.iter().enumerate() {
            for &other in &labels[..index] {
                self.world.promise(!label.equals(other));
            }
        }
        let names: Vec<&str> = targets.iter().map(|(label, _)| label.as_str()).collect();
        let name = format!("a jump to none of {}", names.join(", "));
        let mut choice = Term::apply(FunctionKind::Unknown, Symbol::new(name.as_str(), 0), &[address], 32);
        for (index, &label) in labels.iter().enumerate().rev() {
            choice = address.equals(label).select(Term::constant(index as u128, 32), choice);
        }
        let blocks: Vec<usize> = targets.iter().map(|&(_, block)| block).collect();
        if let [only] = blocks[..] {
            // With nothing to choose from, a wrong address would not show.
            self.leave(self.guard & choice.is_zero(), Destination::Block(only));
            return self.tail_call(&[address]);
        }
        self.choose_among(choice, &blocks);
    }
}
