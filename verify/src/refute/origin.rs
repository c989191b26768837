//! Follows a wrong value back through *after* to the instruction that first does something which *before* never does.

use passproof_mir::{Instruction, Operand, RegisterFlag};
use passproof_semantics::{Place, Program, Site, Step, Transfer};
use passproof_smt::Evaluator;
use rustc_hash::FxHashSet;

use super::explain::place_name;
use super::path::Path;
use crate::Origin;
use crate::bindings::{memory_location, shown};
use crate::pair::{Pair, mention};
use crate::sides::Sides;
use crate::span::bytes_in;

/// One dynamic instance of an instruction.
struct Instance<'p> {
    site: Site,
    steps: &'p [Step],
}

impl<'p> Instance<'p> {
    fn reads(&self) -> impl Iterator<Item = &'p Transfer> + use<'p> {
        self.steps.iter().filter_map(|step| if let Step::Read(read) = step { Some(read) } else { None })
    }

    fn writes(&self) -> impl Iterator<Item = &'p Transfer> + use<'p> {
        self.steps.iter().filter_map(|step| if let Step::Write(write) = step { Some(write) } else { None })
    }
}

fn instances(path: &Path) -> Vec<Instance<'_>> {
    let runs = path.trace.steps.chunk_by(|one, other| one.site() == other.site());
    runs.filter_map(|steps| Some(Instance { site: steps[0].site()?, steps })).collect()
}

/// Whether the pass left the instruction as it was, flags apart.
fn is_same(before: &Program, one: Site, after: &Program, other: Site) -> bool {
    let [one, other] = [before.ops[one].instruction, after.ops[other].instruction];
    let explicit = |instruction: &Instruction| {
        instruction
            .operands
            .iter()
            .filter(|operand| !operand.is_implicit())
            .map(Operand::without_flags)
            .collect::<Vec<_>>()
    };
    one.opcode == other.opcode && explicit(one) == explicit(other)
}

/// Whether the two have one opcode and write the same registers, as when a packetizer has changed how one reads.
fn has_same_results(before: &Program, one: Site, after: &Program, other: Site) -> bool {
    let [one, other] = [before.ops[one].instruction, after.ops[other].instruction];
    let results = |instruction: &Instruction| instruction.defs().map(|def| def.register).collect::<Vec<_>>();
    let opcode = |instruction: &Instruction| {
        before.target.architecture.vliw().map_or(instruction.opcode, |vliw| vliw.unforwarded(instruction.opcode))
    };
    opcode(one) == opcode(other) && results(one) == results(other)
}

/// What *before* does in place of the instance at `position`.
fn counterpart<'a>(
    pair: &Pair,
    before: &'a [Instance<'a>],
    after: &'a [Instance<'a>],
    position: usize,
) -> Option<&'a Instance<'a>> {
    let site = after[position].site;
    let is_packetized = pair.after.ops.iter().any(|op| op.opcode() == "BUNDLE");
    let likeness = if is_packetized { has_same_results } else { is_same };
    let is_like = |program: &Program, other: &Instance| likeness(program, other.site, &pair.after, site);
    let repeats = after[..position].iter().filter(|other| is_like(&pair.after, other)).count();
    before.iter().filter(|other| is_like(&pair.before, other)).nth(repeats)
}

/// `writer` is the instruction of *after* that made the value which differs.
pub(super) fn origin(pair: &Pair, paths: &Sides<Path>, writer: Site, state: &mut Evaluator) -> Option<Origin> {
    let Sides { before, after } = paths.as_ref().map(instances);
    let transfers = before.iter().flat_map(|instance| instance.reads().chain(instance.writes()));
    let seen_in_before: FxHashSet<(Place, u128)> =
        transfers.map(|transfer| (transfer.place, state.eval(transfer.value).bits)).collect();
    let is_scratch = |place: Place| pair.after.abi.scratch.iter().any(|storage| storage.overlaps(&place.into()));
    let mut position = after.iter().rposition(|instance| instance.site == writer)?;
    loop {
        let instance = &after[position];
        let counterpart = counterpart(pair, &before, &after, position);
        let producer = |read: &Transfer, state: &mut Evaluator| {
            after[..position].iter().rposition(|other| {
                other.writes().any(|write| write.place.overlaps(read.place) && state.holds(write.guard))
            })
        };
        let differs_from_before = |position: usize, state: &mut Evaluator| {
            let reads_otherwise = self::counterpart(pair, &before, &after, position)
                .is_some_and(|counterpart| changed_read(&after[position], counterpart, state).is_some());
            let mut writes = after[position].writes().filter(|write| !is_scratch(write.place));
            // A selector renumbers every register, which makes no copy wrong.
            if pair.relation.selection.is_some() && pair.after.ops[after[position].site].opcode() == "COPY" {
                return false;
            }
            reads_otherwise
                || writes.any(|write| !seen_in_before.contains(&(write.place, state.eval(write.value).bits)))
        };
        let changed = counterpart.and_then(|counterpart| changed_read(instance, counterpart, state));
        let suspects: Vec<&Transfer> = match (counterpart, changed) {
            (_, Some((read, _))) => vec![read],
            (Some(_), None) => Vec::new(),
            (None, None) => instance
                .reads()
                .filter(|read| !seen_in_before.contains(&(read.place, state.eval(read.value).bits)))
                .collect(),
        };
        if let Some(earlier) = suspects
            .into_iter()
            .find_map(|read| producer(read, state).filter(|&earlier| differs_from_before(earlier, state)))
        {
            position = earlier;
            continue;
        }
        let account = match (changed, counterpart) {
            (Some((read, old)), _) => {
                format!(
                    "reads {} = {}, where before it read {}",
                    place_name(pair, read.place),
                    shown(state, read.value),
                    shown(state, old.value)
                )
            }
            (None, Some(counterpart)) => changed_load(instance, counterpart, state)?,
            (None, None) => format!("is new: it {}", summary(pair, instance, state)?),
        };
        return Some(Origin { instruction: mention(&pair.after, instance.site), account });
    }
}

/// The first read whose value is not that of its counterpart, and that counterpart.
fn changed_read<'p>(
    instance: &Instance<'p>,
    counterpart: &Instance<'p>,
    state: &mut Evaluator,
) -> Option<(&'p Transfer, &'p Transfer)> {
    instance.reads().zip(counterpart.reads()).find(|(read, old)| shown(state, read.value) != shown(state, old.value))
}

fn changed_load(instance: &Instance, counterpart: &Instance, state: &mut Evaluator) -> Option<String> {
    instance.steps.iter().zip(counterpart.steps).find_map(|steps| {
        let (Step::Load(access, value), Step::Load(_, old)) = steps else { return None };
        let (value, old, (space, address)) =
            (shown(state, *value), shown(state, *old), *bytes_in(state, access).first()?);
        let location = memory_location(space, address, access.bytes as usize);
        (value != old).then(|| format!("loads {value} from {location}, where before it loaded {old}"))
    })
}

/// What the instruction does in this state, in brief. One that does nothing there is not to blame.
fn summary(pair: &Pair, instance: &Instance, state: &mut Evaluator) -> Option<String> {
    const MOST_ACTIONS: usize = 6;
    let named = |transfer: &Transfer| {
        pair.after.ops[instance.site].registers().any(|(operand, storage)| {
            !operand.is(RegisterFlag::Implicit) && storage.places().iter().any(|place| place.overlaps(transfer.place))
        })
    };
    let actions = instance.steps.iter().filter_map(|step| match step {
        Step::Load(access, value) | Step::Store(access, value) => {
            let (space, address) = *bytes_in(state, access).first()?;
            let (verb, to) = if matches!(step, Step::Load(..)) { ("loads", "from") } else { ("stores", "to") };
            Some(format!(
                "{verb} {} {to} {}",
                shown(state, *value),
                memory_location(space, address, access.bytes as usize)
            ))
        }
        Step::Read(transfer) | Step::Write(transfer) if named(transfer) => {
            let verb = if matches!(step, Step::Read(_)) { "reads" } else { "writes" };
            Some(format!("{verb} {} = {}", place_name(pair, transfer.place), shown(state, transfer.value)))
        }
        _ => None,
    });
    let mut told = FxHashSet::default();
    let text = actions.filter(|action| told.insert(action.clone())).take(MOST_ACTIONS).collect::<Vec<_>>().join(", ");
    Some(text).filter(|text| !text.is_empty())
}
