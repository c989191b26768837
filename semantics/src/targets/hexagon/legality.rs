//! Which packets can be encoded, rule by rule.

use passproof_mir::{Operand, Register};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::form::{Form, Mark, Predicate, Unit, needs_extender};
use super::packet::{is_control, is_emitted, is_predicate, keeps_memory_order, result_positions, results};
use super::registers::named;
use super::slots;
use super::syntax::ANY_WORD;
use crate::{FieldKind, Op, Place, Program, Site, Target, Trait, Violation};

struct Packet<'a> {
    /// The instructions that take a slot.
    members: SmallVec<[&'a Op<'a>; 4]>,
    loop_ends: SmallVec<[&'a Op<'a>; 1]>,
    in_order: bool,
    target: &'a Target,
}

struct Rule {
    name: &'static str,
    detail: &'static str,
    is_broken: fn(&Packet) -> bool,
}

const fn rule(name: &'static str, detail: &'static str, is_broken: fn(&Packet) -> bool) -> Rule {
    Rule { name, detail, is_broken }
}

/// A packet that breaks one of these has no slots to hand out, so `slots` is not reported beside them.
static RESOURCE_RULES: [Rule; 6] = [
    rule("packet-size", "a packet holds four words, constant extenders included", is_too_long),
    rule("solo", "this instruction must be alone in its packet", |p| {
        p.members.len() + p.loop_ends.len() > 1 && p.has(Mark::Solo)
    }),
    rule("alu-companions", "only ALU32 and integer XTYPE instructions may join this one", has_wrong_companion),
    rule("dual-store", "a new-value store or a memory operation must be the packet's only store", has_second_store),
    rule("dual-jump", "only a conditional direct branch and then a direct branch can share a packet", has_bad_branches),
    rule("mem-noshuf", ":mem_noshuf needs V65, and cannot order a memory operation and a load", misuses_order),
];

static SLOTS: Rule =
    rule("slots", "the instructions cannot each have a slot", |p| !slots::fit(&p.members, p.in_order, p.target));

/// All that an instruction can break alone in its packet, unless it reads a new value.
static LONE_RULES: [Rule; 2] = [
    rule("read-only-register", "only a branch can write the program counter", writes_program_counter),
    rule("new-predicate", "a .new predicate must come from the same packet, and early enough", lacks_new_predicate),
];

static WRITE_CONFLICT: Rule =
    rule("write-conflict", "two instructions write one register, and not under different predicates", writes_twice);

static DATA_RULES: [Rule; 7] = [
    rule("new-value-producer", "a .new value must come from the same packet", |p| {
        p.consumers().any(|consumer| p.producer(consumer).is_none())
    }),
    rule("new-value-predicate", "a .new value must be written whenever it is read", |p| {
        p.forwardings().any(|(producer, _, consumer)| guard(producer).is_some_and(|own| guard(consumer) != Some(own)))
    }),
    rule("new-value-pair", "a .new value cannot be half of a pair", |p| {
        p.forwardings().any(|(producer, result, _)| producer.storage(result).is_some_and(|s| s.bits() > 32))
    }),
    rule("new-value-address", "a .new value cannot be an updated base register", |p| {
        p.forwardings()
            .any(|(producer, result, _)| producer.is(Trait::Stores) || (producer.is(Trait::Loads) && result > 0))
    }),
    rule("new-value-float", "a new-value jump cannot test a floating-point result", |p| {
        p.forwardings().any(|(producer, _, consumer)| is_control(consumer) && unit(producer) == Some(Unit::Float))
    }),
    rule("loop-end", "the packet that ends a loop cannot branch, or write that loop's registers", disturbs_loop_end),
    rule("loop-setup", "a new-value jump, a speculative jumpr or dealloc_return cannot join a loop set-up", |p| {
        p.has(Mark::SetsUpLoop) && p.members.iter().any(|op| branches_late(op))
    }),
];

fn unit(op: &Op) -> Option<Unit> {
    op.fact::<Form>().map(|form| form.unit)
}

fn is_marked(op: &Op, mark: Mark) -> bool {
    op.fact::<Form>().is_some_and(|form| form.is(mark))
}

fn predicate(op: &Op) -> Option<Predicate> {
    op.fact::<Form>()?.predicate
}

/// The predicate register and its sense. The encoding's rules do not tell an old value from a new one.
fn guard(op: &Op) -> Option<(Register, bool)> {
    predicate(op).and_then(|predicate| Some((op.register(predicate.position)?, predicate.sense)))
}

fn new_value(op: &Op) -> Option<usize> {
    op.fact::<Form>()?.new_value
}

impl<'a> Packet<'a> {
    fn new(ops: impl IntoIterator<Item = &'a Op<'a>>, in_order: bool, target: &'a Target) -> Self {
        let emitted = ops.into_iter().filter(|op| is_emitted(op));
        let mut packet = Self { members: SmallVec::new(), loop_ends: SmallVec::new(), in_order, target };
        for op in emitted {
            if unit(op) == Some(Unit::Endloop) { packet.loop_ends.push(op) } else { packet.members.push(op) }
        }
        packet
    }

    fn has(&self, mark: Mark) -> bool {
        self.members.iter().any(|op| is_marked(op, mark))
    }

    fn consumers(&self) -> impl Iterator<Item = &'a Op<'a>> {
        self.members.iter().copied().filter(|op| new_value(op).is_some())
    }

    /// The instruction, and its operand, that writes a new value. Of several, the one under the same predicate.
    fn producer(&self, consumer: &Op) -> Option<(&'a Op<'a>, usize)> {
        let value = consumer.storage(new_value(consumer)?)?;
        let writers = self.members.iter().filter_map(|&op| {
            let position =
                result_positions(op).find(|&at| op.storage(at).is_some_and(|result| result.overlaps(value)))?;
            Some((op, position))
        });
        writers.min_by_key(|(op, _)| guard(op) != guard(consumer))
    }

    /// Each producer, the position of its result, and its consumer.
    fn forwardings(&self) -> impl Iterator<Item = (&'a Op<'a>, usize, &'a Op<'a>)> {
        self.consumers().filter_map(|consumer| self.producer(consumer).map(|(op, result)| (op, result, consumer)))
    }

    /// What the hardware writes, whichever implicit operands the MIR lists.
    fn writes(&self, op: &Op) -> SmallVec<[Place; 4]> {
        let implicit = op.row.iter().flat_map(|row| &row.implicit).filter(|operand| operand.is_def());
        let implicit = implicit.filter_map(|operand| match operand.register {
            Register::Physical(name) if name == "usr" => self.target.register("usr_modes"),
            Register::Physical(name) if name != "pc" => self.target.register(name),
            _ => None,
        });
        let mut places: SmallVec<[Place; 4]> = results(op).collect();
        implicit.for_each(|storage| places.extend_from_slice(storage.places()));
        places
    }

    fn broken(&self) -> SmallVec<[&'static Rule; 2]> {
        let is_broken = |rule: &&Rule| (rule.is_broken)(self);
        if self.members.len() + self.loop_ends.len() == 1 && !self.in_order && self.consumers().next().is_none() {
            return LONE_RULES.iter().filter(is_broken).collect();
        }
        let mut broken: SmallVec<[&Rule; 2]> = RESOURCE_RULES.iter().filter(is_broken).collect();
        if broken.is_empty() {
            broken.extend(Some(&SLOTS).filter(is_broken));
        }
        // The other rules compare members pair by pair.
        if self.members.len() <= 8 {
            broken.extend([&WRITE_CONFLICT].into_iter().chain(&LONE_RULES).chain(&DATA_RULES).filter(is_broken));
        }
        broken
    }
}

fn is_too_long(packet: &Packet) -> bool {
    let words = packet.members.len() + packet.members.iter().filter(|op| needs_extender(op)).count();
    let busy_slots = packet.members.iter().filter(|op| op.opcode() != "A2_nop").count();
    words > 4 || (packet.target.has("tinycore") && busy_slots > 3)
}

fn has_wrong_companion(packet: &Packet) -> bool {
    let others = packet.members.iter().filter(|op| !matches!(unit(op), None | Some(Unit::Alu32 | Unit::Xtype)));
    packet.has(Mark::OnlyWithAlu) && others.count() > 1
}

fn has_second_store(packet: &Packet) -> bool {
    // The routine that saves registers stores them after the packet.
    let mut stores = packet.members.iter().filter(|op| op.is(Trait::Stores) && !op.is(Trait::Call));
    stores.clone().count() > 1 && stores.any(|op| new_value(op).is_some() || unit(op) == Some(Unit::Memop))
}

fn misuses_order(packet: &Packet) -> bool {
    let loads = || packet.members.iter().filter(|op| op.is(Trait::Loads));
    let mixes = loads().count() > 1 && loads().any(|op| unit(op) == Some(Unit::Memop));
    packet.in_order && (mixes || !packet.target.has("mem_noshuf"))
}

fn has_bad_branches(packet: &Packet) -> bool {
    let branches: SmallVec<[&Op; 4]> = packet.members.iter().copied().filter(|op| is_control(op)).collect();
    match branches[..] {
        [] | [_] => false,
        [first, second] => !is_marked(first, Mark::MayBranchFirst) || !is_marked(second, Mark::MayBranchSecond),
        _ => true,
    }
}

fn writes_twice(packet: &Packet) -> bool {
    let mut writes: SmallVec<[(Place, &Op); 8]> = SmallVec::new();
    writes.extend(packet.members.iter().flat_map(|&op| packet.writes(op).into_iter().map(move |place| (place, op))));
    let again = writes.iter().enumerate().filter(|&(at, (place, _))| writes[..at].iter().any(|(it, _)| it == place));
    again.map(|(_, write)| write).any(|&(place, _)| {
        let writers = writes.iter().filter(|(other, _)| *other == place).map(|&(_, op)| op);
        let mut writers: SmallVec<[&Op; 4]> = writers.collect();
        // An instruction that clashes with itself breaks `distinct-results`.
        writers.dedup_by(|one, other| std::ptr::eq(*one, *other));
        writers.len() > 1 && !can_share(place, &writers)
    })
}

fn can_share(place: Place, writers: &[&Op]) -> bool {
    let moves_control_register = |op: &&Op| matches!(op.opcode(), "A2_tfrrcr" | "A4_tfrpcp");
    if is_predicate(place) {
        // The results are combined by AND.
        return !writers.iter().any(|op| is_marked(op, Mark::LatePredicate) || moves_control_register(op));
    }
    if place.slot.name() == "usr_ovf" {
        return !writers.iter().any(moves_control_register);
    }
    let Some(guards) = writers.iter().map(|op| guard(op)).collect::<Option<SmallVec<[_; 4]>>>() else { return false };
    let clash =
        |one: &(Register, bool), other: &(Register, bool)| one.0 == other.0 && (one.1 == other.1 || guards.len() > 2);
    !guards.iter().enumerate().any(|(index, one)| guards[..index].iter().any(|other| clash(one, other)))
}

fn writes_program_counter(packet: &Packet) -> bool {
    packet.members.iter().flat_map(|op| results(op)).any(|place| place.slot.name() == "pc")
}

fn lacks_new_predicate(packet: &Packet) -> bool {
    let mut wanted = packet.members.iter().filter_map(|op| op.storage(predicate(op).filter(|p| p.is_new)?.position));
    wanted.any(|register| {
        let mut writers = packet.members.iter().filter(|op| results(op).any(|place| register.overlaps(&place.into())));
        let is_late =
            |op: &&Op| is_marked(op, Mark::LatePredicate) || op.storage(0).is_some_and(|result| result.bits() > 8);
        writers.clone().next().is_none() || writers.any(is_late)
    })
}

fn disturbs_loop_end(packet: &Packet) -> bool {
    packet.loop_ends.iter().any(|end| {
        let registers = named(if end.opcode() == "ENDLOOP0" { "c1_0" } else { "c3_2" });
        let disturbs =
            |op: &&Op| is_control(op) || packet.writes(op).iter().any(|&place| registers.overlaps(&place.into()));
        packet.members.iter().any(disturbs)
    })
}

fn branches_late(op: &Op) -> bool {
    let is_speculative_indirect = predicate(op).is_some_and(|predicate| predicate.is_new) && op.has("Rs");
    is_control(op) && (new_value(op).is_some() || unit(op) == Some(Unit::Load) || is_speculative_indirect)
}

/// The names of the rules that these instructions break as one packet. `in_order` is `:mem_noshuf`.
pub fn broken_packet_rules<'a>(
    ops: impl IntoIterator<Item = &'a Op<'a>>,
    in_order: bool,
    target: &'a Target,
) -> Vec<&'static str> {
    Packet::new(ops, in_order, target).broken().iter().map(|rule| rule.name).collect()
}

pub(super) fn check(program: &Program, found: &mut Vec<Violation>) {
    let bundles = || program.blocks.iter().flat_map(|block| &block.bundles);
    let is_packetized =
        program.function.key("failsVerification") == Some("true") || bundles().any(|bundle| bundle.header.is_some());
    let mut previous = None;
    for bundle in bundles().filter(|bundle| !bundle.sites().is_empty()) {
        let (site, ops) = (bundle.sites().start, &program.ops[bundle.sites()]);
        let in_order = bundle.header.is_some_and(|header| keeps_memory_order(program.ops[header].instruction));
        // A new-value jump is formed first, and waits behind its producer for the packetizer.
        let waits = !is_packetized && is_control(&ops[0]) && new_value(&ops[0]).is_some();
        let producer = if waits { previous } else { None };
        previous = Some(&ops[0]);
        for rule in Packet::new(producer.into_iter().chain(ops), in_order, program.target).broken() {
            let opcodes: Vec<&str> = ops.iter().map(Op::opcode).collect();
            let violation = Violation::new(rule.name, site, format!("{}: {{ {} }}", rule.detail, opcodes.join("; ")));
            // Outside a bundle, a `.new` operand simply reads what came before.
            let is_clear = bundle.header.is_none() && (waits || rule.name.starts_with("new-"));
            found.push(if is_clear { violation.tolerated() } else { violation });
        }
    }
    check_loop_starts(program, found);
    found.retain(|violation| violation.rule != "immediate-range" || !only_wraps(&program.ops[violation.site]));
}

/// The encoder keeps the low 32 bits of an extended operand, which are all that count, so no value is too large for one.
fn only_wraps(op: &Op) -> bool {
    let mut fields = op.row.iter().flat_map(|row| row.fields.iter().enumerate());
    fields.all(|(position, field)| match (field.kind, op.immediate(position)) {
        (FieldKind::Immediate(range), Some(value)) => range == ANY_WORD || range.contains(value),
        _ => true,
    })
}

/// The hardware goes back to where the set-up points, so an `ENDLOOP` must name such a block.
fn check_loop_starts(program: &Program, found: &mut Vec<Violation>) {
    let first_instruction = |op: &Op| -> Option<Site> {
        let named = op.instruction.operands.iter().find(|operand| matches!(operand, Operand::Block(_)));
        let &Operand::Block(number) = named? else { return None };
        let mut blocks = program.blocks[program.position(number)?..].iter();
        blocks.find_map(|block| Some(block.bundles.first()?.sites().start))
    };
    if program.ops.iter().all(|op| unit(op) != Some(Unit::Endloop)) {
        return;
    }
    for (level, end) in [("0", "ENDLOOP0"), ("1", "ENDLOOP1")] {
        let set_ups = program.ops.iter().filter(|op| sets_up_loop(op, level));
        let starts: FxHashSet<Option<Site>> = set_ups.map(first_instruction).collect();
        for (site, op) in program.ops.iter().enumerate().filter(|(_, op)| op.opcode() == end) {
            if !starts.is_empty() && !starts.contains(&first_instruction(op)) {
                found.push(Violation::new("loop-start", site, "no loop set-up names this block").tolerated());
            } else if reaching(program, site, level).iter().any(|it| first_instruction(it) != first_instruction(op)) {
                found.push(Violation::new("loop-start", site, "the set-up of another loop reaches it").tolerated());
            }
        }
    }
}

/// Whether it sets up the hardware loop of this level, "0" or "1". The pipelined set-ups are all of the inner one.
pub(super) fn sets_up_loop(op: &Op, level: &str) -> bool {
    op.opcode().strip_prefix("J2_loop").is_some_and(|rest| rest.starts_with(level))
        || (level == "0" && op.opcode().starts_with("J2_ploop"))
}

/// The last set-up of this level on each path to `site`.
fn reaching<'p>(program: &'p Program, site: Site, level: &str) -> Vec<&'p Op<'p>> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = vec![(program.block_of(site), site)];
    while let Some((block, end)) = pending.pop() {
        let ops = &program.ops[program.blocks[block].sites.start..end];
        if let Some(last) = ops.iter().rfind(|op| sets_up_loop(op, level)) {
            found.push(last);
            continue;
        }
        for &from in &program.graph.predecessors[block] {
            if seen.insert(from) {
                pending.push((from, program.blocks[from].sites.end));
            }
        }
    }
    found
}
