//! Undefined values: when one term may stand in for another.

use rustc_hash::FxHashSet;

use super::Term;
use crate::bits::Binary;
use crate::node::{Kind, Node, reachable};
use crate::{FunctionKind, Substitution, Symbol};

/// How many concatenations and selections one question looks through.
const STEPS: u32 = 96;
/// How many operations on undefined values it looks through.
const MOST_VISITED: usize = 256;
/// How many nodes of a condition for poison are looked at.
const MOST_CAUSES: usize = 1024;

impl Term {
    /// A sufficient condition for `after` to be at least as defined as this term, and equal where this is defined.
    #[track_caller]
    pub fn refined_by(self, after: Self) -> Self {
        let after = self.alike(after);
        if self == after {
            return Self::bit(true);
        }
        let values = refines(self.value, after.value, &mut { STEPS });
        let clean = if self.has_poison_of(after) { values } else { values & !after.poison };
        Self::of(super::either(self.poison, clean))
    }

    /// Whether this term is plainly poison wherever `other` is: it has each of the causes, in whatever order.
    pub fn has_poison_of(self, other: Self) -> bool {
        other.poison == Node::FALSE || other.poison == self.poison || {
            let (own, theirs) = (conjuncts(!self.poison), conjuncts(!other.poison));
            own.zip(theirs).is_some_and(|(own, theirs)| theirs.is_subset(&own))
        }
    }

    /// For a trace: the parts at which the two values part ways, following the first operands that differ.
    pub fn first_difference(self, other: Self) -> (Self, Self) {
        let (mut own, mut theirs) = (self.value, other.value);
        loop {
            let [ours, others] = [own, theirs].map(|node| node.kind().operands());
            let is_alike = ours.len() == others.len() && own.kind().with_operands(&others) == theirs.kind();
            match ours.iter().zip(&others).find(|(a, b)| a != b) {
                Some((&a, &b)) if is_alike => (own, theirs) = (a, b),
                _ => return (Self::of(own), Self::of(theirs)),
            }
        }
    }

    /// Whether it is an undefined value or a field of one, so that any value refines it.
    pub fn is_wholly_undefined(self) -> bool {
        is_wholly_undefined(self.value)
    }

    /// The IR's `undef`. What an operation makes of it may have only the values that some choice of its bits gives.
    pub fn undef(symbol: Symbol, width: u32) -> Self {
        Self::undefined(Symbol::new(format!("{UNDEF}{}", symbol.name()).as_str(), symbol.index()), width)
    }

    /// Whether it holds undefined bits that stand for no poison, but for those in memory.
    pub fn has_undefined_bits(self) -> bool {
        self.value.is_undefined() && named(self.value, "").len() > named(self.value, "poison").len()
    }

    /// Whether it holds bits from [`Self::poison_as_undefined`].
    pub fn has_poison_lane(self) -> bool {
        has_poison_lane(self.value)
    }

    /// Undefined bits in place of poison, for a lane that shares a register or memory with others. They refine only
    /// others of their kind. `position` tells the lanes apart.
    pub fn poison_as_undefined(self, position: u32) -> Self {
        if self.poison().is_false() {
            return self;
        }
        self.poison()
            .select(Self::undefined(Symbol::new(POISON_LANE, position.into()), self.width()), self.without_poison())
    }

    /// With what `replacement` gives for each undefined value, but for those in memory. `None` if more than `most`
    /// operations depend on them.
    pub fn with_undefined_replaced(self, most: usize, replacement: impl Fn(Symbol, u32) -> Self) -> Option<Self> {
        let nodes =
            reachable([self.value, self.poison], |node| !node.is_undefined() || matches!(node.kind(), Kind::Load(..)));
        let replaced = nodes.iter().filter_map(|&node| match node.kind() {
            Kind::Undefined(symbol) => Some((Self::of(node), replacement(symbol, node.width()))),
            _ => None,
        });
        (nodes.len() <= most).then(|| replaced.collect::<Substitution>().apply(self))
    }

    /// This term, where each choice between an undefined value and another has become that other. It refines this one
    /// if each use of an undefined value may see other bits, as in the IR.
    pub fn with_choices_defined(self) -> Self {
        let choice = |node: Node| match node.kind() {
            Kind::Select(condition, ..) if condition.is_undefined() => None,
            Kind::Select(_, then, otherwise) if is_wholly_undefined(then) => Some((node, otherwise)),
            Kind::Select(_, then, otherwise) if is_wholly_undefined(otherwise) => Some((node, then)),
            _ => None,
        };
        let mut substitution = Substitution::default();
        // The inner choices come first.
        let nodes = reachable([self.value], |node| !node.is_undefined());
        for (node, chosen) in nodes.into_iter().filter_map(choice).take(MOST_VISITED) {
            let chosen = substitution.apply(Self::of(chosen));
            substitution.insert(Self::of(node), chosen);
        }
        Self { value: substitution.apply(self.without_poison()).value, ..self }
    }

    /// Makes each undefined value in it an [`Self::undef`], unless it stands for poison.
    pub fn with_undef(self) -> Self {
        let renamed = |symbol: Symbol, bits: u32| match [UNDEF, "poison"].iter().any(|it| symbol.name().starts_with(it))
        {
            true => Self::undefined(symbol, bits),
            false => Self::undef(symbol, bits),
        };
        self.with_undefined_replaced(usize::MAX, renamed).unwrap_or(self)
    }

    /// The parts of one value, fit to be compared one by one. If their undefined bits depend on one another, this
    /// chooses zeros for them.
    pub fn made_divisible(parts: &[Self]) -> Vec<Self> {
        let mut fields = Vec::new();
        if parts.iter().all(|part| !part.has_undefined_bits() || has_separate_fields(part.value, &mut fields)) {
            return parts.to_vec();
        }
        let chosen = |symbol: Symbol, bits: u32| match symbol.name().starts_with("poison") {
            true => Self::undefined(symbol, bits),
            false => Self::zero(bits),
        };
        parts.iter().map(|part| part.with_undefined_replaced(usize::MAX, chosen).unwrap_or(*part)).collect()
    }

    /// Whether an undefined value is not just a part of it, but goes into an operation.
    pub fn is_computed_from_undefined(self) -> bool {
        computes_from_undefined(self.value, &mut { STEPS })
    }

    /// Gives the wholly undefined parts of this term the bits that `symbol` has in the same positions.
    pub fn with_undefined_named(self, symbol: Symbol) -> Self {
        if !self.value.is_undefined() {
            return self;
        }
        Self { value: renamed(self.value, Self::undefined(symbol, self.width()).value, &mut { STEPS }), ..self }
    }
}

/// How the names begin that [`Term::poison_as_undefined`] gives.
const POISON_LANE: &str = "poison lane";

/// The same for [`Term::undef`].
const UNDEF: &str = "undef ";

/// The undefined values in the node whose names begin so, but for those in memory.
fn named(node: Node, prefix: &str) -> Vec<Node> {
    let mut nodes = reachable([node], |node| !node.is_undefined() || matches!(node.kind(), Kind::Load(..)));
    nodes.retain(|node| matches!(node.kind(), Kind::Undefined(symbol) if symbol.name().starts_with(prefix)));
    nodes
}

fn has_poison_lane(node: Node) -> bool {
    node.is_undefined() && !named(node, POISON_LANE).is_empty()
}

/// Whether two parts of a term depend on one `undef`, so that they cannot be chosen one by one.
fn are_tied(one: Node, other: Node) -> bool {
    one.is_undefined() && other.is_undefined() && {
        let own = named(one, UNDEF);
        !own.is_empty() && named(other, UNDEF).iter().any(|node| own.contains(node))
    }
}

/// Whether each undefined bit of the node is a bit of an undefined value that none of `fields` has. It adds its own.
fn has_separate_fields(node: Node, fields: &mut Vec<(Node, u32, u32)>) -> bool {
    let (source, low) = match node.kind() {
        _ if !node.is_undefined() => return true,
        Kind::Concat(high, low) => return has_separate_fields(high, fields) && has_separate_fields(low, fields),
        Kind::Undefined(_) => (node, 0),
        Kind::Extract(source, low) if is_wholly_undefined(source) => (source, low),
        _ => return false,
    };
    let high = low + node.width();
    let is_new = fields.iter().all(|&(other, from, to)| other != source || to <= low || high <= from);
    fields.push((source, low, high));
    is_new
}

fn may_stand_for(value: Node, undefined: Node) -> bool {
    has_poison_lane(undefined) || !has_poison_lane(value)
}

fn is_wholly_undefined(node: Node) -> bool {
    match node.kind() {
        Kind::Extract(source, _) => matches!(source.kind(), Kind::Undefined(_)),
        kind => matches!(kind, Kind::Undefined(_)),
    }
}

/// `None` if there are too many.
fn conjuncts(condition: Node) -> Option<FxHashSet<Node>> {
    let (mut pending, mut seen) = (vec![condition], FxHashSet::default());
    while let Some(node) = pending.pop() {
        if seen.insert(node) {
            pending.extend(node.operands_of(Binary::And).into_iter().flat_map(|(a, b)| [a, b]));
        }
        if seen.len() > MOST_CAUSES {
            return None;
        }
    }
    seen.retain(|node| node.operands_of(Binary::And).is_none());
    Some(seen)
}

fn spend(steps: &mut u32) -> bool {
    *steps = steps.saturating_sub(1);
    *steps > 0
}

fn refines(before: Node, after: Node, steps: &mut u32) -> Node {
    if before == after || (is_wholly_undefined(before) && may_stand_for(after, before)) {
        return Node::TRUE;
    }
    if !before.is_undefined() || !spend(steps) {
        return before.equals(after);
    }
    let is_indivisible = match before.kind() {
        Kind::Concat(high, low) => are_tied(high, low),
        Kind::Select(condition, then, otherwise) => are_tied(condition, then) || are_tied(condition, otherwise),
        _ => false,
    };
    match before.kind() {
        _ if is_indivisible && Instance::default().holds(before, after) => Node::TRUE,
        _ if is_indivisible => before.equals(after),
        Kind::Concat(high, low) => {
            refines(high, after.extract(low.width(), high.width()), steps)
                & refines(low, after.extract(0, low.width()), steps)
        }
        Kind::Select(condition, then, otherwise) => {
            let assuming = |fact: Node| crate::rules::given(after, fact);
            let (then, otherwise) =
                (refines(then, assuming(condition), steps), refines(otherwise, assuming(!condition), steps));
            if then == otherwise { then } else { condition.select(then, otherwise) }
        }
        Kind::Extract(source, low) => match narrowed(source, low, before.width()) {
            Some(narrow) if narrow != before => refines(narrow, after, steps),
            _ => before.equals(after),
        },
        _ if Instance::default().holds(before, after) => Node::TRUE,
        _ => before.equals(after),
    }
}

/// Values put for the undefined ones in a term. An operation may read one operand twice, so each gets one value.
#[derive(Default)]
struct Instance {
    /// An undefined value, the lowest bit of a field of it, and what stands for that field.
    fields: Vec<(Node, u32, Node)>,
    visited: FxHashSet<(Node, Node)>,
}

impl Instance {
    /// Whether `after` is `before` with such values.
    fn holds(&mut self, before: Node, after: Node) -> bool {
        if !before.is_undefined() || before.width() != after.width() {
            return before == after;
        }
        if !self.visited.insert((before, after)) {
            return true;
        }
        if self.visited.len() > MOST_VISITED {
            return false;
        }
        let (old, new) = (before.kind(), after.kind());
        match old {
            Kind::Undefined(_) => self.bind(before, 0, after),
            Kind::Extract(source, low) if is_wholly_undefined(source) => self.bind(source, low, after),
            Kind::Concat(high, low) => {
                self.holds(high, after.extract(low.width(), high.width()))
                    && self.holds(low, after.extract(0, low.width()))
            }
            // Their results may depend on more than their operands show, such as values in other lanes.
            Kind::Apply(FunctionKind::Opaque, ..) | Kind::Load(..) | Kind::Store(_) => before == after,
            _ => {
                let (olds, news) = (old.operands(), new.operands());
                let is_same_operation = match (old, new) {
                    (Kind::Apply(kind, symbol, _), Kind::Apply(other_kind, other, _)) => {
                        (kind, symbol) == (other_kind, other)
                    }
                    (Kind::Apply(..), _) => false,
                    _ => olds.len() == news.len() && old.with_operands(&news) == new,
                };
                is_same_operation
                    && olds.len() == news.len()
                    && olds.iter().zip(&news).all(|(&old, &new)| self.holds(old, new))
            }
        }
    }

    fn bind(&mut self, undefined: Node, low: u32, value: Node) -> bool {
        let agrees = |&(other, other_low, other_value): &(Node, u32, Node)| {
            let (from, to) = (low.max(other_low), (low + value.width()).min(other_low + other_value.width()));
            other != undefined
                || from >= to
                || value.extract(from - low, to - from) == other_value.extract(from - other_low, to - from)
        };
        let is_consistent = self.fields.iter().all(agrees);
        self.fields.push((undefined, low, value));
        is_consistent && may_stand_for(value, undefined)
    }
}

/// Whether an operation other than wiring has an undefined operand.
fn computes_from_undefined(node: Node, steps: &mut u32) -> bool {
    match node.kind() {
        _ if !node.is_undefined() || is_wholly_undefined(node) || !spend(steps) => false,
        Kind::Concat(high, low) => computes_from_undefined(high, steps) || computes_from_undefined(low, steps),
        Kind::Extract(source, _) => computes_from_undefined(source, steps),
        _ => true,
    }
}

/// Moves an extraction one step into a selection, where the simplifier has not.
fn narrowed(source: Node, low: u32, width: u32) -> Option<Node> {
    let Kind::Select(condition, then, otherwise) = source.kind() else { return None };
    Some(condition.select(then.extract(low, width), otherwise.extract(low, width)))
}

fn renamed(node: Node, name: Node, steps: &mut u32) -> Node {
    if !node.is_undefined() || !spend(steps) {
        return node;
    }
    match node.kind() {
        _ if is_wholly_undefined(node) => name,
        Kind::Concat(high, low) => renamed(high, name.extract(low.width(), high.width()), steps).concat(renamed(
            low,
            name.extract(0, low.width()),
            steps,
        )),
        Kind::Select(condition, then, otherwise) => {
            condition.select(renamed(then, name, steps), renamed(otherwise, name, steps))
        }
        _ => node,
    }
}
