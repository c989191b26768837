//! Which ALU groups can be encoded and issued.

use smallvec::SmallVec;

use super::alu::{Kind, Units};
use super::control::{is_clause, is_finalized};
use super::group::{Group, Member, emits_nothing, members};
use super::lane::{Gpr, Source, TRANS_CYCLES, Unit, VECTOR_CYCLES};
use super::{R700, is_cayman};
use crate::{Program, Site, Target, Violation};

const LITERALS: usize = 4;

/// A group as far as one of its members. A rule asks whether that member fits with those before it.
struct Joining<'a> {
    target: &'a Target,
    earlier: &'a [Member],
    new: &'a Member,
    whole: &'a [Member],
    /// `None` after an instruction that is not modelled.
    previous: Option<&'a [Member]>,
}

/// Its name, what is wrong with an instruction that breaks it, and whether it is broken.
type Rule = (&'static str, &'static str, fn(&Joining) -> bool);

const RULES: &[Rule] = &[
    ("last-bit", "the last bit must be set on a group's last instruction, and on no other", |j| {
        j.new.lane.is_last != (j.earlier.len() + 1 == j.whole.len())
    }),
    ("solo", "an LDS instruction or a barrier must have a group to itself", |j| {
        j.new.lane.is_solo() && j.whole.len() > 1
    }),
    ("vector-slot", "its channel's unit is taken, and this CPU has no trans unit", |j| {
        is_cayman(j.target) && j.is_unit_taken()
    }),
    ("vector-only", "its channel's unit is taken, and the trans unit cannot run it", |j| {
        !is_cayman(j.target) && j.new.unit != Unit::Trans && j.is_unit_taken()
    }),
    ("trans-slot", "it needs the trans unit, which is taken", |j| j.new.unit == Unit::Trans && j.is_unit_taken()),
    ("slot-order", "a group must list its units in the order x, y, z, w, trans", |j| {
        !j.is_unit_taken() && j.earlier.iter().any(|member| member.unit > j.new.unit)
    }),
    ("whole-vector", "this opcode must fill the four vector units", lacks_partners),
    ("pred-sel", "the instructions of a group must have the same pred_sel", |j| {
        j.earlier.iter().any(|member| member.lane.predicated_on != j.new.lane.predicated_on)
    }),
    ("predicate-setters", "a group may set the predicate only once", |j| j.count(Kind::SetsPredicate) > 1),
    ("address-register", "a group that sets the address register may not use it or set it again", |j| {
        let is_used = j.members().any(|member| member.lane.reads_address_register());
        j.count(Kind::SetsAddress) + usize::from(is_used) > 1
    }),
    ("double-write", "two instructions of a group write the same register", |j| {
        j.new.lane.written.is_some() && j.earlier.iter().any(|member| member.lane.written == j.new.lane.written)
    }),
    ("nothing-to-forward", "the previous group left no result in that unit", reads_stale_result),
    ("lds-queue-trans", "the trans unit cannot read the LDS queue", |j| {
        j.new.unit == Unit::Trans && j.new.lane.reads_queue()
    }),
    ("lds-queue-cycle", "an instruction that reads the LDS queue needs bank swizzle 012 or 021", |j| {
        j.new.unit != Unit::Trans && j.new.lane.reads_queue() && j.new.lane.swizzle > 1
    }),
    ("literal-limit", "a group holds at most four literals", |j| {
        distinct(j.members().filter_map(|member| member.lane.literal)) > LITERALS
    }),
    ("constant-reads", "the constant file's read ports are all taken", exceeds_constant_ports),
    ("trans-swizzle", "the trans unit has only bank swizzles 0 to 3", |j| {
        j.new.unit == Unit::Trans && cycles(j.new).is_none()
    }),
    ("trans-constants", "the trans unit reads at most two constants, and reads them before its registers", |j| {
        j.new.unit == Unit::Trans && constants_delay_registers(j.new)
    }),
    ("read-ports", "under these bank swizzles, two registers of one channel are read in the same cycle", |j| {
        let clashes = |(cycle, gpr): (usize, Gpr)| {
            let mut all = j.members().flat_map(port_reads);
            all.any(|(other_cycle, other)| other_cycle == cycle && other.channel == gpr.channel && other != gpr)
        };
        port_reads(j.new).any(clashes)
    }),
];

impl Joining<'_> {
    fn members(&self) -> impl Iterator<Item = &Member> {
        self.earlier.iter().chain([self.new])
    }

    fn is_unit_taken(&self) -> bool {
        self.earlier.iter().any(|member| member.unit == self.new.unit)
    }

    fn count(&self, kind: Kind) -> usize {
        self.members().filter(|member| member.lane.alu.kind == kind).count()
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> usize {
    let mut seen: SmallVec<[T; 8]> = SmallVec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen.len()
}

fn lacks_partners(j: &Joining) -> bool {
    let alu = j.new.lane.alu;
    let is_complete = || j.whole.iter().filter(|member| std::ptr::eq(member.lane.alu, alu)).count() == 4;
    match alu.units {
        Units::AllFour => !is_complete(),
        Units::Replicated => j.whole.len() > 1 && !is_complete(),
        Units::Any | Units::Vector | Units::Trans => false,
    }
}

fn reads_stale_result(j: &Joining) -> bool {
    let serves = |producer: &Member| {
        let predicate_holds = producer.lane.predicated_on.is_none_or(|value| j.new.lane.predicated_on == Some(value));
        producer.is_forwarded() && predicate_holds
    };
    j.new.lane.sources.iter().any(|source| match *source {
        Source::Previous(unit) => {
            j.previous.is_some_and(|group| !group.iter().any(|producer| producer.unit == unit && serves(producer)))
        }
        _ => false,
    })
}

/// R600 has four ports of one element. Later generations have two, each of the xy or the zw half of a row.
fn exceeds_constant_ports(j: &Joining) -> bool {
    let (ports, width) = if j.target.generation() < R700 { (4, 1) } else { (2, 2) };
    let elements = j.members().flat_map(|member| &member.lane.sources).filter_map(|source| source.constant_element());
    distinct(elements.map(|element| element / width)) > ports
}

fn cycles(member: &Member) -> Option<[usize; 3]> {
    let table: &[[usize; 3]] = if member.unit == Unit::Trans { &TRANS_CYCLES } else { &VECTOR_CYCLES };
    table.get(member.lane.swizzle).copied()
}

fn constants_delay_registers(member: &Member) -> bool {
    let sources = &member.lane.sources;
    let constants = sources.iter().filter(|source| source.is_constant()).count();
    let mut timed = sources.iter().zip(cycles(member).into_iter().flatten());
    constants > 2
        || timed.any(|(source, cycle)| matches!(source, Source::Gpr(_) | Source::Previous(_)) && cycle < constants)
}

/// The general registers that it reads, each with its cycle. A vector unit's second source shares the read of
/// an equal first one.
fn port_reads(member: &Member) -> impl Iterator<Item = (usize, Gpr)> {
    let sources = &member.lane.sources;
    let is_shared = |position: usize| position == 1 && member.unit != Unit::Trans && sources[0] == sources[1];
    let timed = sources.iter().zip(cycles(member).into_iter().flatten()).enumerate();
    timed
        .filter(move |&(position, _)| !is_shared(position))
        .filter_map(|(_, (source, cycle))| Some((cycle, source.gpr()?)))
}

fn check_group(target: &Target, group: &[Member], previous: Option<&[Member]>, found: &mut Vec<Violation>) {
    // No more than five can be right, and the sixth shows why.
    let considered = group.len().min(Unit::ALL.len() + 1);
    for (name, detail, is_broken) in RULES {
        let joining = |at: usize| Joining { target, earlier: &group[..at], new: &group[at], whole: group, previous };
        if let Some(at) = (0..considered).find(|&at| is_broken(&joining(at))) {
            found.push(Violation::new(name, group[at].site, *detail));
        }
    }
}

/// What the instructions so far in a block have left in force.
#[derive(Default)]
struct Clause {
    is_open: bool,
    has_address: bool,
}

impl Clause {
    /// Hand-written tests often leave out what these rules ask for, so they do not make a function invalid.
    fn admit(&mut self, group: &[Member], found: &mut Vec<Violation>) {
        for Member { site, lane, .. } in group {
            if !std::mem::replace(&mut self.is_open, true) {
                found.push(Violation::new("clause", *site, "no CF_ALU opens a clause for it").tolerated());
            }
            if lane.reads_address_register() && !self.has_address {
                let detail = "nothing has set the address register in this clause";
                found.push(Violation::new("address-unset", *site, detail).tolerated());
            }
            self.has_address |= lane.alu.kind == Kind::SetsAddress;
        }
    }
}

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    if is_finalized(program) {
        return;
    }
    for block in &program.blocks {
        let (mut previous, mut clause) = (Some(Group::new()), Clause::default());
        for bundle in &block.bundles {
            let issued: SmallVec<[Site; 5]> =
                bundle.sites().filter(|&site| !emits_nothing(&program.ops[site])).collect();
            let Some(&first) = issued.first() else { continue };
            if issued.iter().any(|&site| program.ops[site].row.is_none()) {
                previous = None;
                continue;
            }
            let group = members(program, bundle.sites());
            if issued.len() > 1 && group.len() < issued.len() {
                found.push(Violation::new("alu-only", first, "only ALU instructions form groups"));
            }
            if group.is_empty() {
                clause = Clause { is_open: is_clause(&program.ops[first]), has_address: false };
            }
            clause.admit(&group, found);
            check_group(program.target, &group, previous.as_deref(), found);
            previous = Some(group);
        }
    }
}
