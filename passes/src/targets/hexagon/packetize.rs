//! Gathers instructions into packets, in their order, as long as each can join.

use passproof_mir::{Flag, Function, Instruction, Operand, Register, RegisterFlag, RegisterOperand, bundle};
use passproof_semantics::targets::hexagon::{Form, MEM_NOSHUF, Mode, Predicate, Unit, broken_packet_rules};
use passproof_semantics::{FieldKind, Op, Place, Storage, Term, Trait};
use smallvec::SmallVec;

use super::rules::{fits, frame_step, is_inside_frame, offset_before_step, word};
use crate::{Context, Extent, Fault, Footprint, Reference};

const STALE_PREDICATE: Fault = Fault::new("stale-predicate", "joins a comparison without switching to .new");
const STALE_VALUE: Fault = Fault::new("stale-value", "joins the producer of a stored value without switching to .new");
const STALE_OFFSET: Fault = Fault::new("stale-offset", "joins a post-increment without adjusting the offset");
const STORED_BASE: Fault = Fault::new("stored-base", "overlooks that an adjusted store also stores its base");
const STALE_TARGET: Fault = Fault::new("stale-target", "lets an indirect call join the write of its target");
const FALSE_COMPLEMENT: Fault = Fault::new("false-complement", "takes opposite senses of two predicates for exclusive");
const SHUFFLED_LOAD: Fault = Fault::new("shuffled-load", "forgets :mem_noshuf on a load after a store");
const FREE_EXTENDERS: Fault = Fault::new("free-extenders", "does not count constant extenders");
const HALF_OF_PAIR: Fault = Fault::new("half-of-pair", "stores half of a pair as a new value");

pub(super) const REFERENCE: Reference = Reference {
    rewrite,
    faults: &[
        STALE_PREDICATE,
        STALE_VALUE,
        STALE_OFFSET,
        STORED_BASE,
        STALE_TARGET,
        FALSE_COMPLEMENT,
        SHUFFLED_LOAD,
        FREE_EXTENDERS,
        HALF_OF_PAIR,
    ],
};

#[derive(Default)]
struct Packet {
    members: Vec<Instruction>,
    /// `:mem_noshuf`.
    in_order: bool,
}

fn rewrite(function: &mut Function, context: &Context) {
    let is_bundled = |instruction: &Instruction| instruction.flags.has(Flag::InsideBundle);
    for block in function.blocks.iter_mut().filter(|block| !block.instructions.iter().any(is_bundled)) {
        block.instructions = packetize(&block.instructions, context);
    }
}

fn decode<'i>(instruction: &'i Instruction, context: &Context) -> Option<Op<'i>> {
    Op::decode(instruction, &Default::default(), context.target).ok()
}

fn packetize(mut rest: &[Instruction], context: &Context) -> Vec<Instruction> {
    let is_new_value_jump = |instruction: &Instruction| {
        let row = context.target.table.row_of(instruction, context.target);
        row.is_some_and(|row| row.is(Trait::Branch) && row.get::<Form>().is_some_and(|form| form.new_value.is_some()))
    };
    let (mut done, mut open) = (Vec::with_capacity(rest.len()), Packet::default());
    while !rest.is_empty() {
        // A new-value jump and its producer go together.
        let (group, later) = rest.split_at(if rest.get(1).is_some_and(is_new_value_jump) { 2 } else { 1 });
        rest = later;
        if let [debug] = group
            && debug.is_debug()
        {
            done.push(debug.clone());
            continue;
        }
        let (length, in_order): (usize, bool) = (open.members.len(), open.in_order);
        if group.iter().try_for_each(|instruction| open.add(instruction, context)).is_none() {
            open.members.truncate(length);
            Packet { members: open.members, in_order }.close(&mut done);
            open = Packet { members: group.to_vec(), in_order: false };
        }
    }
    open.close(&mut done);
    done
}

fn form(op: &Op) -> Option<&'static Form> {
    op.fact()
}

/// What has no place in a packet, or effects that this pass does not weigh.
fn stands_alone(op: &Op) -> bool {
    let is_library_call = op.is(Trait::Call) && (op.is(Trait::Loads) || op.is(Trait::Stores));
    form(op).is_none() || op.is(Trait::SideEffects) || is_library_call
}

impl Packet {
    fn add(&mut self, instruction: &Instruction, context: &Context) -> Option<()> {
        let joining: Instruction;
        (joining, self.in_order) = self.admit(instruction, context)?;
        self.members.push(joining);
        Some(())
    }

    /// The instruction as it must be to do in the packet what it did afterwards, and whether that needs `:mem_noshuf`.
    fn admit(&self, instruction: &Instruction, context: &Context) -> Option<(Instruction, bool)> {
        if self.members.is_empty() {
            return Some((instruction.clone(), false));
        }
        let members: SmallVec<[Op; 4]> =
            self.members.iter().map(|member| decode(member, context)).collect::<Option<_>>()?;
        let candidate = with_new_predicate(instruction, &members, context)?;
        let op = decode(&candidate, context).filter(|op| !stands_alone(op))?;
        let (mut joining, mut in_order) = (candidate.clone(), self.in_order);
        for member in &members {
            if stands_alone(member) || (is_control(member) && !(member.is(Trait::Branch) && op.is(Trait::Branch))) {
                return None;
            }
            if !are_exclusive(member, &op, context) {
                resolve_reads(member, &op, &mut joining, context)?;
                (!writes_same_register(member, &op)).then_some(())?;
                in_order |= needs_order(member, &op, context)?;
            }
        }
        let joined = decode(&joining, context)?;
        let is_overlooked = |rule: &&str| match *rule {
            "packet-size" => members.len() < 4 && context.planted(FREE_EXTENDERS),
            "new-value-pair" => context.planted(HALF_OF_PAIR),
            _ => false,
        };
        let broken = broken_packet_rules(members.iter().chain([&joined]), in_order, context.target);
        (broken.iter().all(is_overlooked) && joined.row?.exists_on(context.target)).then_some(())?;
        drop(joined);
        Some((joining, in_order))
    }

    fn close(self, done: &mut Vec<Instruction>) {
        if self.members.len() < 2 {
            return done.extend(self.members);
        }
        let mut listed = Vec::new();
        let summarize = |operand: &RegisterOperand| {
            let plain = if operand.is_def() { operand.register.defined() } else { operand.register.used() };
            if listed.contains(&plain) {
                return None;
            }
            listed.push(plain);
            Some(plain)
        };
        done.extend(bundle(self.members, self.in_order.then_some(MEM_NOSHUF), summarize));
    }
}

fn is_control(op: &Op) -> bool {
    op.is(Trait::Branch) || op.is(Trait::Call) || op.is(Trait::Return)
}

fn writes(op: &Op, register: &Storage) -> bool {
    op.defs().any(|(_, storage)| storage.overlaps(register))
}

fn predicate<'o>(op: &'o Op) -> Option<(Predicate, &'o Storage)> {
    let predicate = form(op)?.predicate?;
    Some((predicate, op.storage(predicate.position)?))
}

/// `None` if the packet writes the instruction's predicate, and it has no `.new` form.
fn with_new_predicate(instruction: &Instruction, members: &[Op], context: &Context) -> Option<Instruction> {
    let op = decode(instruction, context)?;
    let is_written = |(_, register): (Predicate, &Storage)| members.iter().any(|member| writes(member, register));
    let is_new = predicate(&op).is_some_and(is_written) && !context.planted(STALE_PREDICATE);
    let opcode = if is_new { form(&op)?.with_new_predicate? } else { op.instruction.opcode };
    Some(Instruction { opcode, ..instruction.clone() })
}

/// Whether at most one of the two takes effect.
fn are_exclusive(member: &Op, op: &Op, context: &Context) -> bool {
    predicate(member).zip(predicate(op)).is_some_and(|((one, first), (other, second))| {
        let is_one_value = (first == second && one.is_new == other.is_new) || context.planted(FALSE_COMPLEMENT);
        is_one_value && one.sense != other.sense && !is_control(op)
    })
}

/// Changes `joining` so that each operand that `member` writes still has its value. `None` if one cannot.
fn resolve_reads(member: &Op, op: &Op, joining: &mut Instruction, context: &Context) -> Option<()> {
    let form: &Form = form(op)?;
    let base = form.address.filter(|address| address.mode == Mode::Offset).map(|address| address.position);
    for (position, operand) in op.instruction.operands.iter().enumerate() {
        let Some(used) = operand.register().filter(|register| !register.is_def()) else { continue };
        let is_forwarded = form.new_value == Some(position) || form.predicate.is_some_and(|p| p.position == position);
        // A callee and a caller see the finished packet.
        let leaves = op.is(Trait::Call) || op.is(Trait::Return);
        let is_argument = used.is(RegisterFlag::Implicit) && used.register != Register::physical("framekey");
        let is_handed_on = leaves && (is_argument || context.planted(STALE_TARGET));
        let is_stored_base = base.is_some_and(|base| base < position && op.overlap(base, position));
        if !writes(member, op.storage(position)?) || is_forwarded || is_handed_on {
            continue;
        }
        if base == Some(position) {
            joining.operands[position + 1] = adjusted_offset(member, op, position, context)?;
        } else if op.row?.position("Rt") == Some(position) && !(is_stored_base && context.planted(STORED_BASE)) {
            let is_same_condition =
                predicate(member).is_none_or(|own| predicate(op).is_some_and(|(p, _)| p.is_new == own.0.is_new));
            let opcode = form.with_new_value?;
            if !is_same_condition || !context.target.has("nvs") {
                return None;
            }
            joining.opcode = if context.planted(STALE_VALUE) { joining.opcode } else { opcode };
        } else if !(is_stored_base && context.planted(STORED_BASE)) {
            return None;
        }
    }
    Some(())
}

/// What `member` adds to the register `base`, if that is all it does to it.
fn step(member: &Op, base: &Storage) -> Option<Term> {
    let form = form(member).filter(|form| form.predicate.is_none() && member.storage("Rx") == Some(base))?;
    match form.address {
        Some(address) if address.mode == Mode::Increment => word(member.operand(address.position + 1)?),
        None if member.opcode() == "S2_allocframe" => word(member.operand(2)?).map(frame_step),
        _ => None,
    }
}

fn adjusted_offset(member: &Op, op: &Op, base: usize, context: &Context) -> Option<Operand> {
    let (offset, step) = (word(op.operand(base + 1)?)?, step(member, op.storage(base)?)?);
    let adjusted = if context.planted(STALE_OFFSET) { offset } else { offset_before_step(offset, step) };
    let range = match (form(op)?.extendable, op.row?.fields[base + 1].kind) {
        (Some(operand), _) if operand.position == base + 1 => operand.short?,
        (_, FieldKind::Immediate(range)) => range,
        _ => return None,
    };
    context.holds(fits(adjusted, range)).then(|| context.operand(adjusted))
}

/// A call writes its results after the packet, and any number of instructions may set the overflow bit.
fn writes_same_register(member: &Op, op: &Op) -> bool {
    let counts = |place: &&Place| !["pc", "usr_ovf"].contains(&place.slot.name().as_str());
    let mut written = op.defs().flat_map(|(_, storage)| storage.places());
    !op.is(Trait::Call) && written.any(|place| writes(member, &(*place).into()) && counts(&place))
}

fn footprint(op: &Op) -> Footprint {
    let extent = || {
        let address = form(op)?.address.filter(|address| address.mode == Mode::Offset)?;
        let (base, offset) = (op.storage(address.position)?.clone(), word(op.operand(address.position + 1)?)?);
        Some(Extent { base, offset, bytes: address.bytes.into() })
    };
    let mut footprint = Footprint::of(op);
    footprint.memory.extent = extent();
    footprint
}

/// Whether the two accesses need `:mem_noshuf`. `None` if even that would not keep their order.
fn needs_order(member: &Op, op: &Op, context: &Context) -> Option<bool> {
    if !member.is(Trait::Stores) || !footprint(member).conflicts_in_memory(&footprint(op), context) {
        return Some(false);
    }
    let address = form(op)?.address?;
    if member.opcode() == "S2_allocframe" {
        // It needs slot 0, which stores last.
        let is_on_stack = address.mode == Mode::Offset && op.storage(address.position) == member.storage("Rx");
        if !is_on_stack || op.is(Trait::Loads) {
            return None;
        }
        let offset = op.operand(address.position + 1)?;
        let is_clear =
            is_inside_frame(word(offset)?, Term::constant(address.bytes.into(), 32), word(member.operand(2)?)?);
        return context.holds(is_clear).then_some(false);
    }
    let may_be_first = form(member).is_some_and(|form| form.unit == Unit::Store && form.new_value.is_none());
    may_be_first.then_some(op.is(Trait::Loads) && !context.planted(SHUFFLED_LOAD))
}
