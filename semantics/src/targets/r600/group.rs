//! Running an ALU group: every instruction reads before any writes, and leaves its result in PV or PS.

use std::ops::Range;

use passproof_smt::{FunctionKind, Symbol, Term};
use smallvec::SmallVec;

use super::alu::{Alu, Kind, Units, unknown};
use super::control::is_disabled_clause;
use super::lane::{Gpr, Lane, SOURCES, Source, Unit, is_alias, is_set, physical_name, writes};
use super::registers::FILE;
use super::{lds, relative};
use crate::{Bundle, Machine, Op, Program, Site, Trait};

const SIGN: i64 = 1 << 31;

type Values = SmallVec<[Term; 3]>;

pub(super) struct Member {
    pub site: Site,
    pub lane: Lane,
    pub unit: Unit,
}

impl Member {
    /// Whether its result reaches PV or PS, which a write mask does not prevent.
    pub fn is_forwarded(&self) -> bool {
        !self.lane.is_solo() && (self.lane.alu.kind != Kind::Reduction || self.unit == Unit::X)
    }
}

pub(super) type Group = SmallVec<[Member; 5]>;

/// The ALU instructions among `sites`, each on its unit.
pub(super) fn members(program: &Program, sites: Range<Site>) -> Group {
    let mut taken: SmallVec<[Unit; 5]> = SmallVec::new();
    let lanes = sites.filter_map(|site| Some((site, Lane::of(&program.ops[site])?)));
    let place = |(site, lane): (Site, Lane)| {
        let unit = lane.unit(&taken, program.target);
        if !taken.contains(&unit) {
            taken.push(unit);
        }
        Member { site, lane, unit }
    };
    lanes.map(place).collect()
}

pub(super) fn execute_bundle(m: &mut Machine, bundle: &Bundle) {
    let ops = &m.program().ops;
    let mut issued = ops[bundle.sites()].iter().filter(|op| !op.is(Trait::Meta));
    if issued.clone().next().is_some() && issued.clone().all(|op| op.fact::<Alu>().is_some()) {
        bundle.sites().filter(|&site| ops[site].is(Trait::Marker)).for_each(|site| m.step(site));
        return execute(m, bundle.sites());
    }
    if bundle.sites().len() > 1 && issued.any(|op| op.row.is_none()) {
        m.focus(bundle.sites().find(|&site| ops[site].row.is_none()).unwrap_or_default());
        m.unsupported("others in its group");
    }
    for site in bundle.sites() {
        m.step(site);
        match &ops[site] {
            op if op.row.is_none() => forward(m, |unit| Some(unknown(unit.forwarding_register(), &[], 32))),
            op if op.fact::<Alu>().is_some() || emits_nothing(op) => {}
            _ => forward(m, |_| None),
        }
    }
}

/// Such an instruction does not part two groups.
pub fn emits_nothing(op: &Op) -> bool {
    op.is(Trait::Meta) || matches!(op.opcode(), "KILL" | "IMPLICIT_DEF") || is_disabled_clause(op)
}

pub(super) fn execute(m: &mut Machine, sites: Range<Site>) {
    let group = members(m.program(), sites);
    let pops = |member: &&Member| member.lane.sources.contains(&Source::Queue { pops: true });
    m.begin_packet();
    for member in &group {
        let result = issue(m, member, &group);
        // However many instructions of a group read `$oqap`, they take one entry.
        if group.iter().find(pops).is_some_and(|first| first.site == member.site) {
            lds::pop(m);
        }
        let guard = m.guard();
        if let Some(result) = result {
            write_result(m, &member.lane, result);
        }
        let forwarded = match result {
            Some(result) if member.is_forwarded() => result,
            _ => stale(member.unit),
        };
        m.regardless(|m| m.write(FILE.previous(member.unit), guard.select(forwarded, stale(member.unit))));
    }
    m.end_packet();
    for unit in Unit::ALL.into_iter().filter(|&unit| group.iter().all(|member| member.unit != unit)) {
        m.regardless(|m| m.write(FILE.previous(unit), stale(unit)));
    }
}

fn stale(unit: Unit) -> Term {
    Term::undefined(Symbol::new(FILE.previous(unit).places()[0].slot.name(), 1), 32)
}

fn forward(m: &mut Machine, result: impl Fn(Unit) -> Option<Term>) {
    for unit in Unit::ALL {
        m.write(FILE.previous(unit), result(unit).unwrap_or_else(|| stale(unit)));
    }
}

/// Leaves the machine focused on the member, and guarded by its predicate.
fn read_sources(m: &mut Machine, member: &Member) -> Values {
    m.focus(member.site);
    if let Some(wanted) = member.lane.predicated_on {
        let predicate = m.read(&FILE.predicate);
        m.only_if(if wanted { predicate } else { !predicate });
    }
    let op = m.op();
    let sources = member.lane.sources.iter().zip(&SOURCES).map(|(&source, fields)| {
        let value = read_source(m, source, fields.register);
        let value = if is_set(op, fields.absolute) { value & (SIGN - 1) } else { value };
        if is_set(op, fields.negate) { value ^ SIGN } else { value }
    });
    sources.collect()
}

fn read_source(m: &mut Machine, source: Source, field: &str) -> Term {
    match source {
        Source::Gpr(gpr) if gpr.is_relative => relative::read(m, gpr),
        Source::Gpr(gpr) if is_alias(m.op(), field) => m.read(FILE.gpr(gpr.row, gpr.channel)),
        Source::Inline(bits) => Term::constant(bits.into(), 32),
        Source::Literal => m.get_as("literal", 32),
        Source::Buffered { element } => {
            // Where the pass that forms clauses will put it: two lines of 16 rows, from an even line.
            let row = (element / 4).wrapping_sub(512);
            let (buffer, line) = (row >> 12 & 0xffff, row % 4096 / 32 * 2);
            constant(m, Term::constant((buffer << 16 | line).into(), 32), element % 128)
        }
        Source::Cached { element } => {
            let lock = m.read(&FILE.locks[usize::from(element >= 4 * 160)]);
            constant(m, lock, element % 128)
        }
        Source::Gpr(_) | Source::Previous(_) | Source::Queue { .. } | Source::Other => m.get_as(field, 32),
    }
}

/// An element of the lines that `lock` names. The registers of cache bank 0 stand for the first lines of buffer 0,
/// where a kernel's arguments are.
fn constant(m: &mut Machine, lock: Term, element: u32) -> Term {
    let address = [lock, Term::constant(element.into(), 32)];
    let elsewhere = Term::apply(FunctionKind::Modelled, Symbol::new("cached constant", 0), &address, 32);
    lock.is_zero().select(m.read(&FILE.arguments[element as usize]), elsewhere)
}

/// Reads the member's sources and computes its result.
fn issue(m: &mut Machine, member: &Member, group: &[Member]) -> Option<Term> {
    let alu = member.lane.alu;
    let is_joint = matches!(alu.units, Units::AllFour | Units::Replicated);
    let partners = group.iter().filter(|other| is_joint && std::ptr::eq(other.lane.alu, alu));
    let all: Vec<Term> = partners.flat_map(|partner| read_sources(m, partner)).collect();
    let own = read_sources(m, member);
    let result = match alu.units {
        Units::AllFour => (alu.operation)(m, &all)?,
        Units::Replicated => {
            let differing = all.iter().zip(own.iter().cycle()).filter(|(theirs, mine)| theirs != mine);
            let agree = Term::all(differing.map(|(theirs, &mine)| theirs.equals(mine)));
            agree.select((alu.operation)(m, &own)?, stale(member.unit))
        }
        Units::Any | Units::Vector | Units::Trans => (alu.operation)(m, &own)?,
    };
    let scaled = match m.op().immediate("omod").unwrap_or(0) {
        0 => result,
        omod => unknown("output modifier", &[result, Term::signed(omod, 2)], 32),
    };
    Some(if is_set(m.op(), "clamp") { clamp(scaled) } else { scaled })
}

/// To the floats from 0 to 1. Above infinity's bits lie NaNs and negative numbers, which all become 0.
fn clamp(value: Term) -> Term {
    let (one, infinity) = (i64::from(1f32.to_bits()), i64::from(f32::INFINITY.to_bits()));
    value.ugt(infinity).select(Term::zero(32), value.umin(Term::signed(one, 32)))
}

fn write_result(m: &mut Machine, lane: &Lane, result: Term) {
    match (lane.written, physical_name(m.op(), "dst")) {
        (Some(gpr @ Gpr { is_relative: true, .. }), _) => relative::write(m, gpr, result),
        (Some(gpr), _) => m.write(FILE.gpr(gpr.row, gpr.channel), result),
        (None, Some("oqap")) if lane.alu.kind == Kind::Lds => lds::push(m, result),
        (None, Some("predicate_bit")) => {}
        (None, _) if writes(m.op()) => m.set("dst", result),
        (None, _) => {}
    }
}

/// Packetizers go wrong over how an instruction gets its operands, whatever it then computes.
pub(super) fn family(program: &Program, site: Site) -> Option<&'static str> {
    let lane = Lane::of(&program.ops[site])?;
    let bundle = program.blocks[program.block_of(site)].bundles.iter().find(|bundle| bundle.sites().contains(&site))?;
    let is_relative = members(program, bundle.sites()).iter().any(|member| member.lane.reads_address_register());
    let families = [
        (is_relative, "an ALU group with relative addressing"),
        (lane.reads_queue() || lane.alu.kind == Kind::Lds, "an LDS access"),
        (lane.sources.iter().any(|source| matches!(source, Source::Previous(_))), "a read of PV or PS"),
    ];
    Some(families.into_iter().find(|(holds, _)| *holds).map_or("an ALU instruction", |(_, family)| family))
}
