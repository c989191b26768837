//! Where generic MIR leaves a value open. A proof must cover every choice of *after*, and may make those of *before*.
//! A counterexample must hold for every choice of *before*.

use std::ops::Range;

use passproof_smt::{FunctionKind, Integer, Symbol, Term};

use super::{Bits, Machine};
use crate::Storage;

/// A value with more operations on undefined bits is not copied for each use.
const MOST_RENAMED: usize = 64;

/// What a side of a pair from selection knows of the pair.
#[derive(Clone, Copy, Default)]
pub struct Latitude {
    pub is_before: bool,
    /// *Before* has a `G_FREEZE`.
    pub has_freeze: bool,
    /// A side may load what it has stored.
    pub may_reload: bool,
    /// Each `G_FREEZE` of this side picks the bits that lie under the poison, as selected code does.
    pub freezes_in_place: bool,
    /// This side makes no use of what its fast-math flags allow.
    pub rounds_exactly: bool,
}

impl Machine<'_> {
    pub(crate) fn proves_generic_code(&self) -> bool {
        self.world.is_proof() && self.program.stays_generic()
    }

    /// Where this is false, a model may be more defined than its instruction.
    pub(crate) fn must_see_all_behaviour(&self) -> bool {
        self.world.is_proof() || self.program.latitude.is_before
    }

    /// What `G_FREEZE` makes of the bits of one lane from `start` on.
    pub(crate) fn frozen(&self, value: Term, lane: u32, start: u32) -> Term {
        let (latitude, bits) = (self.program.latitude, value.width());
        if !value.contains_undefined() {
            return value;
        }
        if latitude.is_before && !self.world.is_proof() {
            return value
                .poison()
                .select(Term::undefined(self.name_in_result(lane, start), bits), value.without_poison());
        }
        let name = format!("{}, lane {lane} from bit {start}", self.name_of_freeze());
        let chosen = |what: &str, bits: u32| match latitude.freezes_in_place {
            true => Term::zero(bits),
            false => Term::variable(Symbol::new(format!("{what} in {name}").as_str(), 0), 128).truncate(bits),
        };
        let fixed = |term: Term| {
            let replaced = term.with_undefined_replaced(usize::MAX, |symbol, bits| chosen(&symbol.to_string(), bits));
            replaced.unwrap_or(term).without_poison()
        };
        if latitude.freezes_in_place {
            fixed(value)
        } else {
            fixed(value.poison()).select(chosen("poison", bits), fixed(value))
        }
    }

    /// *Before* chooses as the one of *after* with this name does. In a loop that one may choose anew on each trip.
    fn name_of_freeze(&self) -> String {
        let (program, block) = (self.program, &self.program.blocks[self.block]);
        let earlier = program.ops[block.sites.start..self.site].iter().filter(|op| op.opcode() == "G_FREEZE").count();
        let trip = if !program.latitude.is_before && self.is_in_loop() { " on some trip" } else { "" };
        format!("freeze {earlier} of bb.{}{trip}", block.source.number)
    }

    fn is_in_loop(&self) -> bool {
        let blocks = &self.program.blocks;
        let (mut pending, mut is_reached) = (vec![self.block], vec![false; blocks.len()]);
        while let Some(block) = pending.pop() {
            let successors = blocks[block].successors.iter().copied();
            pending.extend(successors.filter(|&next| !std::mem::replace(&mut is_reached[next], true)));
        }
        is_reached[self.block]
    }

    /// Memory keeps no poison, so a proof must hold whichever of these `bytes` from `address` have it.
    pub(crate) fn poison_in_memory(&self, address: Term, loaded: &[Term], bytes: Range<u32>) -> Term {
        let Latitude { has_freeze, may_reload, .. } = self.program.latitude;
        let of_byte = |offset: u32| {
            let value = Integer::from_parts(loaded, 8 * offset, 8).low().without_poison();
            let inputs = [address.without_poison().resize(64) + i64::from(offset), value];
            Term::apply(FunctionKind::Modelled, Symbol::new("a byte holds poison", 0), &inputs, 1)
        };
        Term::any(bytes.filter(|_| self.proves_generic_code() && (has_freeze || may_reload)).map(of_byte))
    }

    /// A PHI and memory make undefined bits look defined, so there is no proof of an *after* that gives them any.
    pub(crate) fn keep_in_sight(&mut self, value: Term) {
        let is_hidden = || value.has_undefined_bits() || (self.op().instruction.is_phi() && value.has_poison_lane());
        if self.proves_generic_code() && !self.program.latitude.is_before && is_hidden() {
            let name = Symbol::new("a use of undefined bits behind a PHI or a store", value.width().into());
            self.world.undefined_behaviour(Term::apply(FunctionKind::Unknown, name, &[value.without_poison()], 1));
        }
    }

    /// The parts of a scalar that lies in several places, which a proof compares one by one.
    pub(crate) fn divisible(&self, parts: &[Term]) -> Bits {
        let may_choose = self.program.is_in_selection() && self.world.is_proof() && self.program.latitude.is_before;
        if may_choose { Term::made_divisible(parts).into() } else { parts.into() }
    }

    /// *After* reads the memory of *before*, whose undefined bits it may have replaced by any values.
    pub(super) fn reloaded(&self, value: Term, offset: u32) -> Term {
        if self.program.latitude.is_before || !self.world.is_proof() || !value.has_undefined_bits() {
            return value;
        }
        self.seen_anew(value, &format!("byte {offset} of load {}", self.site), 0)
    }

    /// Two uses of an undefined value need not see the same bits. What selected code has computed from one is a value.
    pub(super) fn give_each_use_its_bits(&mut self) {
        if !self.world.is_proof() {
            return;
        }
        let op = self.op();
        for (position, _) in op.read() {
            let is_generic = op.opcode() == "COPY" || op.type_of(position).is_some();
            let stays_generic = is_generic && self.program.stays_generic();
            let is_open = |part: &Term| match stays_generic {
                true => part.has_undefined_bits() || part.has_poison_lane() || part.poison().has_undefined_bits(),
                false => {
                    part.has_undefined_bits() && (op.instruction.is_generic() || !part.is_computed_from_undefined())
                }
            };
            let mut parts = self.get_bits(position);
            if !parts.iter().any(is_open) {
                continue;
            }
            if op.instruction.is_generic() {
                parts.iter_mut().for_each(|part| *part = part.with_undef());
            }
            // A register with no slot for each lane holds the poison of one as undefined bits.
            let has_poison_lane = stays_generic && parts.iter().any(|part| part.has_poison_lane());
            let is_renamed = self.program.stays_generic() || !self.program.latitude.is_before;
            if let Some(name) = self.name_of_later_use(position).filter(|_| is_renamed) {
                (0..).zip(&mut parts).for_each(|(index, part)| *part = self.seen_anew(*part, &name, index));
            }
            if has_poison_lane {
                let is_poison = Term::variable(Symbol::new(format!("{} reads poison", op.instruction).as_str(), 0), 1);
                parts.iter_mut().for_each(|part| *part = part.poisoned_if(is_poison));
            }
            self.given_operands.push((position, parts));
        }
    }

    /// `None` for the first use of the register, of those that overlap it, and of the other results of its instruction.
    fn name_of_later_use(&self, position: usize) -> Option<String> {
        let (register, storage) = (self.op().register(position)?, self.op().storage(position)?);
        let maker = self.program.definition(register);
        let is_related = |read: &Storage| {
            read.overlaps(storage) || maker.is_some_and(|op| op.defs().any(|(_, result)| result.overlaps(read)))
        };
        let uses = self.program.ops[..=self.site]
            .iter()
            .enumerate()
            .flat_map(|(site, op)| op.read().filter(move |(_, read)| is_related(read)).map(move |(at, _)| (site, at)));
        let earlier = uses.filter(|&other| other < (self.site, position)).count();
        (earlier > 0).then(|| format!("use {earlier} of {register}"))
    }

    fn seen_anew(&self, value: Term, name: &str, lane: u64) -> Term {
        let renamed =
            |symbol: Symbol, bits: u32| Term::undefined(Symbol::new(format!("{symbol} at {name}").as_str(), 0), bits);
        match value.with_undefined_replaced(MOST_RENAMED, renamed) {
            Some(value) => value,
            None if self.program.latitude.is_before => value,
            None => {
                let (bits, clean) = (value.width(), value.without_poison());
                let anything = Term::undef(Symbol::new(name, lane), bits);
                let defined = (1..bits).rev().map(|low| clean.truncate(low)).find(|low| !low.contains_undefined());
                defined.map_or(anything, |low| anything.insert(0, low)).poisoned_if(value.poison())
            }
        }
    }

    /// A branch on undefined bits has undefined behaviour, and so has an access through them.
    pub(crate) fn forbid_undefined(&mut self, value: Term) {
        if self.proves_generic_code() && value.has_undefined_bits() {
            let value = value.without_poison();
            self.undefined_behaviour_if(value.differs(self.seen_anew(value, "another use", 0)));
        }
    }
}
