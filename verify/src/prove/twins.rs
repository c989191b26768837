//! A lane view gives all undefined vector values one name, so *after* could make a defined value of two that have nothing
//! to do with each other. So it computes only with the operands of a twin, the same computation in *before*. Any other
//! operand is taken to be unknown.
//!
//! Two twins compute with a variable in place of each operand, which no other instruction has. The passes that need the
//! view leave the arithmetic alone, and the solver is left with nothing but the choices between lanes.

use passproof_mir::Operand;
use passproof_semantics::{Op, Site};
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::node_check::NodeCheck;

/// How many computations with other terms are tried as the twin.
const MOST_SEARCHED: usize = 64;

type Operands = SmallVec<[Term; 4]>;

/// A computation of *before*.
#[derive(Clone)]
struct Twin {
    site: Site,
    operands: Operands,
    /// What it computes with in their place.
    names: Operands,
}

/// The computations of *before* in one node.
#[derive(Default)]
pub(super) struct Twins {
    /// `None` once *after* has taken it.
    in_order: Vec<Option<Twin>>,
    /// The positions of those with these operands.
    by_operands: FxHashMap<Operands, Vec<usize>>,
}

/// The variables that stand for operands.
#[derive(Default)]
pub(super) struct OperandNames {
    /// By the instruction of *before*, the operand's position and its value.
    known: FxHashMap<(Site, usize, Term), Term>,
    count: u64,
}

impl OperandNames {
    fn unknown(&mut self, bits: u32) -> Term {
        self.count += 1;
        Term::variable(Symbol::new("operand", self.count), bits)
    }

    fn of(&mut self, site: Site, position: usize, operand: Term) -> Term {
        if let Some(&name) = self.known.get(&(site, position, operand)) {
            return name;
        }
        let name = self.unknown(operand.width());
        self.known.insert((site, position, operand), name);
        name
    }
}

fn variable_operands(operands: &mut [Term]) -> impl Iterator<Item = (usize, &mut Term)> {
    operands.iter_mut().enumerate().filter(|(_, operand)| operand.as_constant().is_none())
}

/// A pass may commute an instruction, or put a constant into it.
fn key(operands: &[Term]) -> Operands {
    let mut key: Operands = operands.iter().copied().filter(|term| term.as_constant().is_none()).collect();
    key.sort_unstable();
    key
}

pub(super) fn record_operands(check: &mut NodeCheck, site: Site, operands: &mut [Term]) {
    let held: Operands = operands[..].into();
    for (position, operand) in variable_operands(operands) {
        *operand = check.context.operand_names.of(site, position, *operand);
    }
    let twins = &mut check.before.twins;
    twins.by_operands.entry(key(&held)).or_default().push(twins.in_order.len());
    twins.in_order.push(Some(Twin { site, operands: held, names: operands[..].into() }));
}

/// Leaves in `operands` only what a twin computes with, and values that nothing is known of.
pub(super) fn match_operands(check: &mut NodeCheck, site: Site, operands: &mut [Term], is_active: Term) {
    if key(operands).is_empty() {
        return;
    }
    if let Some(twin) = with_equal_operands(check, site, operands).and_then(|at| check.before.twins.in_order[at].take())
    {
        let mut unused: SmallVec<[(Term, Term); 4]> = twin.operands.into_iter().zip(twin.names).collect();
        for (_, operand) in variable_operands(operands) {
            let same = unused.iter().position(|(theirs, _)| theirs == operand).expect("the keys are equal");
            *operand = unused.remove(same).1;
        }
        return;
    }
    let twin = likeliest(check, site, operands).and_then(|at| check.before.twins.in_order[at].take());
    for (position, operand) in variable_operands(operands) {
        let same =
            twin.as_ref().filter(|twin| check.context.decider.refines(is_active, twin.operands[position], *operand));
        if let (None, Some(twin), true) = (same, &twin, log::log_enabled!(log::Level::Trace)) {
            let (old, new) = twin.operands[position].first_difference(*operand);
            log::trace!(
                "`{}` computes with\n  {new}\n  in place of {old}",
                check.context.pair.after.ops[site].instruction
            );
        }
        *operand =
            same.map_or_else(|| check.context.operand_names.unknown(operand.width()), |twin| twin.names[position]);
    }
}

/// The first spare one with these operands in any order, by preference one that does the same with them.
fn with_equal_operands(check: &NodeCheck, site: Site, operands: &[Term]) -> Option<usize> {
    let (pair, twins) = (check.context.pair, &check.before.twins);
    let equal = twins.by_operands.get(&key(operands))?.iter();
    let mut spare = equal.filter_map(|&at| Some((at, twins.in_order[at].as_ref()?.site))).peekable();
    let &(first, _) = spare.peek()?;
    let alike =
        spare.take(MOST_SEARCHED).find(|&(_, theirs)| is_alike(&pair.before.ops[theirs], &pair.after.ops[site]));
    Some(alike.map_or(first, |(at, _)| at))
}

fn is_alike(first: &Op, second: &Op) -> bool {
    fn immediates<'o>(op: &'o Op) -> impl Iterator<Item = &'o Operand> {
        op.instruction.operands.iter().filter(|operand| matches!(operand, Operand::Immediate(_)))
    }
    first.opcode() == second.opcode() && immediates(first).eq(immediates(second))
}

/// The first spare one with the most operands that plainly fit.
fn likeliest(check: &NodeCheck, site: Site, operands: &[Term]) -> Option<usize> {
    let (pair, twins) = (check.context.pair, &check.before.twins);
    let is_candidate = |(_, twin): &(usize, &Twin)| {
        pair.before.ops[twin.site].opcode() == pair.after.ops[site].opcode()
            && twin.operands.iter().map(|it| it.width()).eq(operands.iter().map(|it| it.width()))
    };
    let misfits = |(_, twin): &(usize, &Twin)| {
        twin.operands.iter().zip(operands).filter(|&(old, &new)| !old.refined_by(new).is_true()).count()
    };
    let spare = twins.in_order.iter().enumerate().filter_map(|(at, twin)| Some((at, twin.as_ref()?)));
    spare.filter(is_candidate).take(MOST_SEARCHED).min_by_key(misfits).map(|(at, _)| at)
}
