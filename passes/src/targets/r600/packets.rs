//! The packetizer: it fills ALU groups in program order, and forwards results through PV and PS.

use passproof_mir::{Flag, Function, Instruction, Operand, Register};
use passproof_semantics::targets::r600::{Gpr, Kind, Lane, SOURCES, Source, Unit, Units, emits_nothing, is_cayman};
use passproof_semantics::{Op, Program, Trait};
use rustc_hash::FxHashSet;

use super::ports;
use super::rules::{may_coincide, must_coincide};
use crate::{Context, Fault, Reference};

const STALE_READ: Fault = Fault::new("stale-read", "groups an instruction with the one that writes its last source");
const RELATIVE_AS_DIRECT: Fault =
    Fault::new("relative-as-direct", "takes an AR-relative access for one to its base register");
const ADDRESS_IN_GROUP: Fault = Fault::new("address-in-group", "uses the address register in the group that sets it");
const FORWARD_PREDICATED: Fault = Fault::new("forward-predicated", "forwards the result of a predicated instruction");
const FORWARD_MASKED: Fault = Fault::new("forward-masked", "forwards a result whose write is masked");
const TRANS_THROUGH_PV: Fault = Fault::new("trans-through-pv", "looks for the trans unit's result in PV");
const FORWARD_ACROSS_CLAUSES: Fault = Fault::new("forward-across-clauses", "forwards past the end of a clause");
const VECTOR_ONLY_IN_TRANS: Fault = Fault::new("vector-only-in-trans", "gives a vector-only opcode the trans unit");
const FIFTH_LITERAL: Fault = Fault::new("fifth-literal", "lets a group have five literals");
const CONSTANT_ROWS: Fault = Fault::new("constant-rows", "counts rows of constants instead of half rows");
const DEFAULT_SWIZZLES: Fault = Fault::new("default-swizzles", "finds bank swizzles but does not set them");
const LAST_BIT_KEPT: Fault = Fault::new("last-bit-kept", "leaves the last bit set inside a group");

pub(super) static REFERENCE: Reference = Reference {
    rewrite,
    faults: &[
        STALE_READ,
        RELATIVE_AS_DIRECT,
        ADDRESS_IN_GROUP,
        FORWARD_PREDICATED,
        FORWARD_MASKED,
        TRANS_THROUGH_PV,
        FORWARD_ACROSS_CLAUSES,
        VECTOR_ONLY_IN_TRANS,
        FIFTH_LITERAL,
        CONSTANT_ROWS,
        DEFAULT_SWIZZLES,
        LAST_BIT_KEPT,
    ],
};

fn rewrite(function: &mut Function, context: &Context) {
    let Ok(program) = Program::decode(function, context.target) else { return };
    // Regrouping would change what an earlier packetizer's PV and PS mean.
    let is_forwarded = |source: &Source| matches!(source, Source::Previous(_));
    if program.ops.iter().filter_map(Lane::of).any(|lane| lane.sources.iter().any(is_forwarded)) {
        return;
    }
    let mut ops = &program.ops[..];
    let bodies = function.blocks.iter().map(|block| {
        let own;
        (own, ops) = ops.split_at(block.instructions.len());
        Packetizer { context, output: Vec::new(), open: Vec::new(), forwarded: Vec::new() }.run(own)
    });
    let bodies: Vec<Vec<Instruction>> = bodies.collect();
    function.blocks.iter_mut().zip(bodies).for_each(|(block, body)| block.instructions = body);
}

#[derive(Clone)]
struct Member<'a> {
    op: &'a Op<'a>,
    /// With its sources as they are after forwarding.
    lane: Lane,
    unit: Unit,
}

struct Packetizer<'a> {
    context: &'a Context<'a>,
    output: Vec<Instruction>,
    open: Vec<Member<'a>>,
    /// The registers whose values the last closed group also left in a unit.
    forwarded: Vec<(Gpr, Unit)>,
}

impl<'a> Packetizer<'a> {
    fn run(mut self, ops: &'a [Op<'a>]) -> Vec<Instruction> {
        for bundle in ops.chunk_by(|_, next| next.instruction.flags.has(Flag::InsideBundle)) {
            match (bundle, Lane::of(&bundle[0])) {
                ([op], _) if emits_nothing(op) && !op.is(Trait::Meta) => {}
                ([op], Some(lane)) if can_share(op, &lane) => self.add(op, &lane),
                _ => self.keep(bundle),
            }
        }
        self.close();
        self.output
    }

    /// Copies an instruction that stands alone, or a group that is already formed.
    fn keep(&mut self, bundle: &'a [Op<'a>]) {
        self.close();
        self.output.extend(bundle.iter().map(|op| op.instruction.clone()));
        let mut members: Vec<Member> = Vec::new();
        for (op, lane) in bundle.iter().filter_map(|op| Some((op, Lane::of(op)?))) {
            members.push(Member { op, unit: self.unit_for(&lane, &members), lane });
        }
        if !(members.is_empty() && self.context.planted(FORWARD_ACROSS_CLAUSES)) {
            self.forwarded = self.results(&members);
        }
    }

    fn add(&mut self, op: &'a Op<'a>, lane: &Lane) {
        if !self.open.is_empty() && !self.try_join(op, lane) {
            self.close();
        }
        if self.open.is_empty() && !self.try_join(op, lane) {
            self.keep(std::slice::from_ref(op));
        }
    }

    fn try_join(&mut self, op: &'a Op<'a>, lane: &Lane) -> bool {
        let unit = self.unit_for(lane, &self.open);
        let has_room =
            self.open.last().is_none_or(|last| last.unit < unit) && !(unit == Unit::Trans && lane.reads_queue());
        if !has_room || self.open.iter().any(|earlier| self.must_precede(&earlier.lane, lane)) {
            return false;
        }
        let mut group = self.open.clone();
        group.push(Member { op, lane: self.with_forwarding(lane), unit });
        let lanes: Vec<(&Lane, Unit)> = group.iter().map(|member| (&member.lane, member.unit)).collect();
        let Some(swizzles) = self.constants_fit(&group).then(|| ports::swizzles(&lanes)).flatten() else {
            return false;
        };
        group.iter_mut().zip(swizzles).for_each(|(member, swizzle)| member.lane.swizzle = swizzle);
        self.open = group;
        true
    }

    fn unit_for(&self, lane: &Lane, group: &[Member]) -> Unit {
        let is_taken = group.iter().any(|member| member.unit == lane.vector_unit());
        let goes_to_trans = match lane.alu.units {
            Units::Trans => true,
            Units::Any => is_taken,
            _ => is_taken && self.context.planted(VECTOR_ONLY_IN_TRANS),
        };
        if goes_to_trans && !is_cayman(self.context.target) { Unit::Trans } else { lane.vector_unit() }
    }

    /// Whether `later` must wait for the group after that of `earlier`.
    fn must_precede(&self, earlier: &Lane, later: &Lane) -> bool {
        let seen = |gpr: Gpr| Gpr { is_relative: gpr.is_relative && !self.context.planted(RELATIVE_AS_DIRECT), ..gpr };
        let checked = later.sources.len().saturating_sub(self.context.planted(STALE_READ).into());
        let mut touched = later.sources[..checked].iter().filter_map(|source| source.gpr()).chain(later.written);
        let meets = |written| touched.any(|gpr| may_coincide(seen(written).into(), seen(gpr).into()).is_true());
        let sets_address = |lane: &Lane| lane.alu.kind == Kind::SetsAddress;
        let needs_address = |lane: &Lane| {
            sets_address(lane) || (lane.reads_address_register() && !self.context.planted(ADDRESS_IN_GROUP))
        };
        let decides = |lane: &Lane| matches!(lane.alu.kind, Kind::SetsPredicate | Kind::Kill);
        earlier.written.is_some_and(meets)
            || earlier.predicated_on != later.predicated_on
            || (decides(earlier) && (decides(later) || later.predicated_on.is_some()))
            || (sets_address(earlier) && needs_address(later))
            || (sets_address(later) && needs_address(earlier))
            || (earlier.reads_queue() && later.reads_queue())
    }

    /// Two half rows fit the ports of every generation.
    fn constants_fit(&self, group: &[Member]) -> bool {
        let literals: FxHashSet<Operand> = group.iter().filter_map(|member| member.lane.literal).collect();
        let width = if self.context.planted(CONSTANT_ROWS) { 4 } else { 2 };
        let elements =
            group.iter().flat_map(|member| &member.lane.sources).filter_map(|source| source.constant_element());
        let halves: FxHashSet<u32> = elements.map(|element| element / width).collect();
        halves.len() <= 2 && literals.len() <= 4 + usize::from(self.context.planted(FIFTH_LITERAL))
    }

    fn with_forwarding(&self, lane: &Lane) -> Lane {
        let mut lane = lane.clone();
        for source in &mut lane.sources {
            let Some(read) = source.gpr() else { continue };
            let found =
                self.forwarded.iter().find(|&&(written, _)| must_coincide(written.into(), read.into()).is_true());
            *source = found.map_or(*source, |&(_, unit)| Source::Previous(unit));
        }
        lane
    }

    fn results(&self, group: &[Member]) -> Vec<(Gpr, Unit)> {
        let has_relative_write = group.iter().any(|member| member.lane.written.is_some_and(|gpr| gpr.is_relative));
        let result = |Member { lane, unit, .. }: &Member| {
            let is_certain = lane.predicated_on.is_none() || self.context.planted(FORWARD_PREDICATED);
            let written = if self.context.planted(FORWARD_MASKED) { lane.destination } else { lane.written };
            let unit = match lane.alu.kind {
                Kind::Reduction => Unit::X,
                _ if self.context.planted(TRANS_THROUGH_PV) => lane.vector_unit(),
                _ => *unit,
            };
            if !is_certain || lane.is_solo() || has_relative_write {
                return None;
            }
            Some((written?, unit))
        };
        group.iter().filter_map(result).collect()
    }

    fn close(&mut self) {
        let group = std::mem::take(&mut self.open);
        if group.is_empty() {
            return;
        }
        let mut members = Vec::new();
        for (position, member) in group.iter().enumerate() {
            members.push(self.encode(member, position + 1 == group.len()));
        }
        if let [lone] = &mut members[..] {
            lone.flags.set(Flag::InsideBundle, false);
        } else {
            members =
                passproof_mir::bundle(members, None, |operand| operand.is_def().then(|| operand.register.defined()));
        }
        self.output.extend(members);
        self.forwarded = self.results(&group);
    }

    fn encode(&self, Member { op, lane, .. }: &Member, is_last: bool) -> Instruction {
        let mut instruction = op.instruction.clone();
        let mut set = |field: &str, operand: Operand| {
            if let Some(position) = op.row.and_then(|row| row.position(field)) {
                instruction.operands[position] = operand;
            }
        };
        set("last", i64::from(is_last || self.context.planted(LAST_BIT_KEPT)).into());
        set("bank_swizzle", if self.context.planted(DEFAULT_SWIZZLES) { 0 } else { lane.swizzle as i64 }.into());
        for (source, fields) in lane.sources.iter().zip(&SOURCES) {
            if let Source::Previous(unit) = source {
                set(fields.register, Register::physical(unit.forwarding_register()).used().into());
            }
        }
        instruction
    }
}

/// Whether the instruction may join others, and touches only registers that `must_precede` knows.
fn can_share(op: &Op, lane: &Lane) -> bool {
    let has_usual_destination = lane.destination.is_some()
        || match lane.alu.kind {
            Kind::SetsAddress => op.register("dst") == Some(Register::physical("ar_x")),
            Kind::SetsPredicate => op.register("dst") == Some(Register::physical("predicate_bit")),
            _ => false,
        };
    let is_scalar = matches!(lane.alu.units, Units::Any | Units::Vector | Units::Trans);
    has_usual_destination && is_scalar && !lane.is_solo() && !lane.sources.contains(&Source::Other)
}
