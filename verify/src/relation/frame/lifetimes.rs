//! Whether the lifetimes of stack objects overlap, by their markers.

use passproof_mir::Instruction;
use passproof_semantics::{ObjectId, Program, Site};
use rustc_hash::FxHashSet;

use super::objects_named_by;

pub(super) fn is_marker(instruction: &Instruction) -> bool {
    instruction.opcode.starts_with("LIFETIME_")
}

/// Where a lifetime is taken to begin. Nothing can touch an object before some instruction has given its address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// The shortest reading, so that an overlap is certain.
    AtFirstUse,
    /// At `LIFETIME_START` if the address may have been taken earlier, as on the last trip round a loop.
    AtFirstUseWhereSafe,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Start,
    End,
    Use,
}

/// Two objects of `group` that may be live at one point.
pub(super) fn overlap(program: &Program, group: &[u32], start: Start) -> Option<(u32, u32)> {
    let lifetimes: Vec<Lifetime> = group.iter().map(|&id| Lifetime::of(program, id, start)).collect();
    for (index, one) in lifetimes.iter().enumerate() {
        for (other_index, other) in lifetimes.iter().enumerate().filter(|&(other, _)| other != index) {
            // Two lifetimes that overlap do so where one of them begins.
            if one.is_endless || one.beginnings.iter().any(|&site| other.is_live_at(program, site)) {
                return Some((group[index.min(other_index)], group[index.max(other_index)]));
            }
        }
    }
    None
}

struct Lifetime {
    /// It has no marker.
    is_endless: bool,
    beginnings: Vec<Site>,
    /// Its beginnings and ends in order, with whether it is live behind each.
    changes: Vec<(Site, bool)>,
    /// The blocks on entry to which it may be live.
    live_in: FxHashSet<usize>,
}

impl Lifetime {
    fn of(program: &Program, id: u32, start: Start) -> Self {
        let event = |(site, instruction): (Site, &Instruction)| {
            let is_named = objects_named_by(instruction).any(|named| named == ObjectId { fixed: false, id });
            let event = match instruction.opcode.as_str() {
                "LIFETIME_START" => Event::Start,
                "LIFETIME_END" => Event::End,
                _ => Event::Use,
            };
            (is_named && !instruction.is_debug()).then_some((site, event))
        };
        let events: Vec<(Site, Event)> = program.function.instructions().enumerate().filter_map(event).collect();
        let sites = |wanted: Event| events.iter().filter(move |(_, event)| *event == wanted).map(|&(site, _)| site);
        let marked = Self::between(program, sites(Event::Start).collect(), sites(Event::End));
        if marked.beginnings.is_empty() {
            return Self { is_endless: true, ..marked };
        }
        let is_marked = |site: &Site| marked.is_live_at(program, *site);
        let is_safe = || {
            matches!(marked.beginnings[..], [only] if !is_in_cycle(program, program.block_of(only)))
                && sites(Event::Use).all(|site| is_marked(&site))
        };
        if start == Start::AtFirstUseWhereSafe && !is_safe() {
            return marked;
        }
        Self::between(program, sites(Event::Use).filter(is_marked).collect(), sites(Event::End))
    }

    fn between(program: &Program, beginnings: Vec<Site>, ends: impl Iterator<Item = Site>) -> Self {
        let mut changes: Vec<(Site, bool)> = beginnings.iter().map(|&site| (site, true)).collect();
        changes.extend(ends.map(|site| (site, false)));
        changes.sort_unstable();
        let mut lifetime = Self { is_endless: false, beginnings, changes, live_in: FxHashSet::default() };
        let mut pending: Vec<usize> = lifetime.beginnings.iter().map(|&site| program.block_of(site)).collect();
        while let Some(block) = pending.pop() {
            let sites = program.blocks[block].sites.clone();
            // A call may leave for a landing pad ahead of the block's last marker.
            let exits = program.first_exit(block).unwrap_or(sites.end)..=sites.end;
            if exits.into_iter().any(|site| lifetime.is_live_in(block, sites.start..site)) {
                let successors = program.blocks[block].successors.iter().copied();
                pending.extend(successors.filter(|&next| lifetime.live_in.insert(next)));
            }
        }
        lifetime
    }

    /// Whether it may be live after these first `sites` of a block.
    fn is_live_in(&self, block: usize, sites: std::ops::Range<Site>) -> bool {
        let earlier = &self.changes[..self.changes.partition_point(|&(site, _)| site < sites.end)];
        match earlier.last() {
            Some(&(site, is_live)) if site >= sites.start => is_live,
            _ => self.live_in.contains(&block),
        }
    }

    /// Whether it may be live while the instruction at `site` runs.
    fn is_live_at(&self, program: &Program, site: Site) -> bool {
        let block = program.block_of(site);
        self.is_endless || self.is_live_in(block, program.blocks[block].sites.start..site + 1)
    }
}

fn is_in_cycle(program: &Program, block: usize) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![block]);
    while let Some(from) = pending.pop() {
        pending.extend(program.blocks[from].successors.iter().copied().filter(|&next| seen.insert(next)));
    }
    seen.contains(&block)
}
