//! Replacing parts of terms.

use std::collections::HashMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::arena::build;
use crate::node::{Kind, Node, Operands, reachable};
use crate::{Memory, Term};

/// Simultaneous replacements, which remember what they have rebuilt.
#[derive(Clone, Default)]
pub struct Substitution {
    replacements: FxHashMap<Node, Term>,
    rebuilt: FxHashMap<Node, Term>,
}

impl Substitution {
    pub fn new<S>(map: &HashMap<Term, Term, S>) -> Self {
        map.iter().map(|(from, to)| (*from, *to)).collect()
    }

    /// `from` is best a variable: the simplifier may have dissolved any other term in its users.
    #[track_caller]
    pub fn insert(&mut self, from: Term, to: Term) {
        assert!(from.width() == to.width(), "{} bits replaced by {}", from.width(), to.width());
        self.replacements.insert(from.value, to);
        self.rebuilt.clear();
    }

    #[track_caller]
    pub fn insert_memory(&mut self, from: Memory, to: Memory) {
        self.insert(Term::of(from.0), Term::of(to.0));
    }

    pub fn apply(&mut self, term: Term) -> Term {
        self.node(term.value).poisoned_if(self.node(term.poison))
    }

    pub fn apply_to_memory(&mut self, memory: Memory) -> Memory {
        Memory(self.node(memory.0).value)
    }

    fn known(&self, node: Node) -> Option<Term> {
        if node.is_constant() {
            return Some(Term::of(node));
        }
        self.replacements.get(&node).or_else(|| self.rebuilt.get(&node)).copied()
    }

    fn node(&mut self, root: Node) -> Term {
        for node in reachable([root], |node| self.known(node).is_some()) {
            let rebuilt = self.rebuild(node);
            self.rebuilt.insert(node, rebuilt);
        }
        self.known(root).expect("the root has been rebuilt")
    }

    fn rebuild(&self, node: Node) -> Term {
        let kind = node.kind();
        let old = kind.operands();
        let new: SmallVec<[Term; 4]> = old.iter().filter_map(|&operand| self.known(operand)).collect();
        match kind {
            _ if old.iter().copied().map(Term::of).eq(new.iter().copied()) => Term::of(node),
            Kind::Select(..) => new[0].select(new[1], new[2]),
            Kind::Store(_) => Term::of(Memory(new[0].value).store(new[1], new[2], new[3]).0),
            _ => {
                let values: Operands = new.iter().map(|operand| operand.value).collect();
                Term::derived(build(kind.with_operands(&values), node.width()), &new)
            }
        }
    }
}

impl FromIterator<(Term, Term)> for Substitution {
    fn from_iter<I: IntoIterator<Item = (Term, Term)>>(pairs: I) -> Self {
        let mut substitution: Self = Self::default();
        pairs.into_iter().for_each(|(from, to)| substitution.insert(from, to));
        substitution
    }
}

impl Term {
    /// For many terms and one map, keep a [`Substitution`].
    pub fn substitute<S>(self, map: &HashMap<Term, Term, S>) -> Self {
        Substitution::new(map).apply(self)
    }
}
