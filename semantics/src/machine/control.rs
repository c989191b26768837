//! Branches, calls and returns.

use std::collections::BTreeMap;

use passproof_mir::{Name, Operand, Register, RegisterFlag, SymbolKind, SymbolOperand};
use passproof_smt::{FunctionKind, Symbol, Term};

use super::Machine;
use crate::op::Key;
use crate::{Effect, EffectKind, Place, Registers, Site, Storage, Trait};

#[derive(Clone)]
pub struct Return {
    pub site: Site,
    pub is_tail_call: bool,
    /// Where control goes, then the virtual registers that the instruction names.
    pub values: Vec<Term>,
    /// The physical registers that it names.
    pub results: Vec<Place>,
}

impl Return {
    /// Whether the values of the two mean the same, one by one.
    pub fn is_alike(&self, other: &Return) -> bool {
        self.is_tail_call == other.is_tail_call && self.values.len() == other.values.len()
    }
}

#[derive(Clone)]
pub enum Destination {
    /// A layout position. The block's PHIs have been performed.
    Block(usize),
    Return(Return),
    /// Control runs out of a block that has nowhere to go.
    End,
}

pub struct Exit {
    pub condition: Term,
    pub destination: Destination,
    pub registers: Registers,
}

pub(super) struct Leaving(Term, Destination);

impl<'a> Machine<'a> {
    /// Goes to a block operand, if the instruction's guard holds.
    pub fn jump(&mut self, key: impl Key) {
        match self.op().operand(key) {
            Some(&Operand::Block(number)) => self.jump_to(number),
            _ => self.unsupported("a target that is no block"),
        }
    }

    pub fn jump_if(&mut self, condition: Term, key: impl Key) {
        self.when(condition, |m| m.jump(key));
    }

    /// Goes to `%bb.number`, which must be a successor.
    pub fn jump_to(&mut self, number: u32) {
        match self.program.position(number).filter(|block| self.successors().contains(block)) {
            Some(block) => self.leave(self.guard, Destination::Block(block)),
            None => self.unsupported("a target that is no successor"),
        }
    }

    /// Goes where a structured [`crate::Statement`] leads, if the instruction's guard holds.
    pub fn jump_structured(&mut self) {
        match self.successors().first() {
            Some(&block) => self.leave(self.guard, Destination::Block(block)),
            None => self.unsupported("nowhere to go"),
        }
    }

    /// Goes to the successor that `selector` picks, through a jump table or a block's address.
    pub fn jump_indirect(&mut self, selector: &[Term]) {
        if let (Some(destination), [address, ..]) = (self.table_destination, selector) {
            self.undefined_behaviour_if(address.differs(destination).without_poison());
        }
        if let [address] = *selector
            && address.width() == self.target().architecture.pointer_bits()
            && self.only_table().is_none()
            && let Some(targets) = self.labelled_successors()
        {
            return self.jump_to_label(address, &targets);
        }
        let leads_here =
            |number: &u32| self.program.position(*number).is_some_and(|to| self.successors().contains(&to));
        let Some((blocks, index)) =
            self.table_entry.filter(|(blocks, _)| blocks.iter().all(leads_here) && !blocks.is_empty())
        else {
            return match self.only_table() {
                Some((id, blocks)) => self.choose_entry(id, blocks, selector),
                None => self.choose_successor(self.tables_name("jump through"), selector),
            };
        };
        self.world.promise(self.guard.implies(index.ult(blocks.len() as i64)));
        let mut entries: BTreeMap<u32, Vec<Term>> = BTreeMap::new();
        for (entry, &block) in (0_i64..).zip(blocks) {
            let is_last = entry + 1 == blocks.len() as i64;
            entries.entry(block).or_default().push(if is_last { index.uge(entry) } else { index.equals(entry) });
        }
        for (block, conditions) in entries {
            let to = self.program.position(block).expect("it is a successor");
            self.leaving.push(Leaving(self.staying & self.guard & Term::any(conditions), Destination::Block(to)));
        }
        self.staying = self.staying & !self.guard;
    }

    /// Goes where this entry of the jump table leads that the instruction names. It reads `error` bytes beside that.
    pub(crate) fn jump_through_named_table(&mut self, error: Term, index: Term) {
        self.look_up_in_named_table(error, index, None);
        self.jump_indirect(&[index, index]);
    }

    /// Prepares such a jump, which another instruction may make by way of the address `destination`.
    pub(crate) fn look_up_in_named_table(&mut self, error: Term, index: Term, destination: Option<Term>) {
        let (named, tables) = (self.named_table(), &self.program.function.jump_tables);
        let Some((_, blocks)) = tables.iter().find(|(id, blocks)| named == Some(*id) && !blocks.is_empty()) else {
            return self.unsupported("a jump table that the function does not define");
        };
        self.undefined_behaviour_if(error.is_nonzero().without_poison());
        self.undefined_behaviour_if(index.uge(blocks.len() as i64));
        (self.table_entry, self.table_destination) = (Some((blocks.as_slice(), index)), destination);
    }

    /// The jump table that leads to just the successors of this block, if there is one and no other. A jump that names a
    /// table can only mean that one.
    fn only_table(&self) -> Option<(u32, Vec<usize>)> {
        let program = self.program;
        let is_reached =
            |blocks: &[usize], next: &usize| blocks.contains(next) || program.blocks[*next].source.is_landing_pad;
        let named = self.named_table();
        let tables = program.function.jump_tables.iter().filter(|(id, _)| named.is_none_or(|named| named == *id));
        let mut fitting = tables.filter_map(|(id, numbers)| {
            let blocks: Vec<usize> = numbers.iter().map(|&number| program.position(number)).collect::<Option<_>>()?;
            (!blocks.is_empty() && blocks.iter().all(|block| self.successors().contains(block)))
                .then_some((*id, blocks))
        });
        let (id, blocks) = fitting.next()?;
        (fitting.next().is_none() && self.successors().iter().all(|next| is_reached(&blocks, next)))
            .then_some((id, blocks))
    }

    /// Takes the index of the entry for an unknown function of `selector`. Each entry is an exit of its own, so that
    /// the conditions stay the same if a pass merges or splits the blocks that they lead to.
    fn choose_entry(&mut self, table: u32, blocks: Vec<usize>, selector: &[Term]) {
        let name = format!("the entry of %jump-table.{table}, of {}", blocks.len());
        let choice = Term::apply(FunctionKind::Unknown, Symbol::new(name.as_str(), 0), selector, 32);
        self.choose_among(choice, &blocks);
    }

    fn named_table(&self) -> Option<u32> {
        self.op().instruction.operands.iter().find_map(|operand| match operand {
            Operand::Symbol(SymbolOperand { kind: SymbolKind::JumpTable(id), .. }) => Some(*id),
            _ => None,
        })
    }

    pub(super) fn note_table_entry(&mut self) {
        let (op, named) = (self.op(), self.named_table());
        if let Some((_, blocks)) = self.program.function.jump_tables.iter().find(|(id, _)| named == Some(*id))
            && let Some(index) =
                self.target().architecture.jump_table_index(op).and_then(|position| op.storage(position))
        {
            self.table_entry = Some((blocks, self.read(index)));
        }
    }

    /// Names a choice among the successors.
    fn tables_name(&self, how: &str) -> Name {
        let successors = self.successors();
        let rank = |number: &u32| successors.iter().position(|&block| self.program.position(*number) == Some(block));
        // The tables are part of the choice, with blocks named in a way that survives renumbering.
        let tables = self.program.function.jump_tables.iter();
        let tables = tables.filter_map(|(id, blocks)| Some((id, blocks.iter().map(rank).collect::<Option<Vec<_>>>()?)));
        let tables: Vec<_> = tables.collect();
        if tables.is_empty() { how.into() } else { format!("{how} {tables:?}").as_str().into() }
    }

    /// Returns to `address`, with the registers that the instruction names implicitly.
    pub fn return_to(&mut self, address: Option<Term>) {
        self.exit_function(false, address.into_iter().collect());
    }

    /// The same for an opcode that does not name its results, which may be in any of these registers.
    pub fn return_with(&mut self, address: Term, results: &[Storage]) {
        self.return_to(Some(address));
        if let Some(Leaving(_, Destination::Return(exit))) = self.leaving.last_mut() {
            exit.results.extend(results.iter().flat_map(Storage::places));
        }
    }

    /// Returns to the address in the register of `field`. LLVM marks it `undef` to spare itself tracking it, but the
    /// hardware reads it.
    pub(crate) fn return_through(&mut self, field: &str) {
        let address = self.op().storage(field).map(|register| self.read(register));
        self.return_to(address);
    }

    /// `values` are the callee, the return address that it gets, and whatever else the opcode passes on.
    pub fn tail_call(&mut self, values: &[Term]) {
        self.exit_function(true, values.to_vec());
    }

    /// Calls with the registers that the instruction names implicitly, as the packet so far has left them.
    /// `values` are the callee and whatever else tells one call from another.
    pub fn call(&mut self, values: &[Term]) {
        if self.happens().without_poison().is_false() {
            return;
        }
        let mut values = values.to_vec();
        let mut arguments = self.implicit_uses(&mut values);
        let abi = self.program.abi;
        arguments.extend(abi.fixed().flat_map(Storage::places));
        let (site, guard, registers) = (self.site, self.happens(), Some(self.registers.clone()));
        let label = "call".into();
        let occurrence =
            self.world.effect(Effect { site, kind: EffectKind::Call, label, guard, values, arguments, registers });
        self.clobber(occurrence);
        self.unwind(occurrence);
    }

    /// Forgets every physical register that the instruction's mask, or else the ABI, does not keep.
    pub(super) fn clobber(&mut self, occurrence: u64) {
        let (op, abi) = (self.op(), self.program.abi);
        let Some(preserved) = self.program.preserved_by(op) else {
            return self.unsupported(&format!("register mask {}", op.mask().unwrap_or_default()));
        };
        let old = std::mem::replace(&mut self.registers, Registers { epoch: occurrence, ..Registers::default() });
        let fresh = self.registers.clone();
        old.slots().filter(|slot| !slot.is_physical()).for_each(|slot| self.registers.copy_from(&old, slot));
        let keep = |registers: &mut Registers, from: &Registers, place: Place| match place.is_whole() {
            true => registers.copy_from(from, place.slot),
            false => registers.set(place, from.get(place)),
        };
        preserved.iter().flat_map(Storage::places).for_each(|&place| keep(&mut self.registers, &old, place));
        let results = op.defs().flat_map(|(_, storage)| storage.places()).filter(|place| place.slot.is_physical());
        results.for_each(|&place| keep(&mut self.registers, &fresh, place));
        abi.fixed().flat_map(Storage::places).for_each(|&place| keep(&mut self.registers, &old, place));
        if !self.guard.is_true() {
            self.undo_unless_guard(&old);
        }
        if self.watched {
            for &place in op.defs().flat_map(|(_, storage)| storage.places()) {
                self.report(place, self.registers.get(place), true);
            }
        }
    }

    fn undo_unless_guard(&mut self, old: &Registers) {
        let named = self.program.ops.iter().flat_map(|op| op.registers()).flat_map(|(_, storage)| storage.places());
        let mut slots: Vec<_> =
            named.map(|place| place.slot).chain(old.slots()).filter(|slot| slot.is_physical()).collect();
        slots.sort_unstable();
        slots.dedup();
        for whole in slots.into_iter().map(|slot| slot.whole()) {
            self.registers.set(whole, self.guard.select(self.registers.get(whole), old.get(whole)));
        }
    }

    pub(super) fn unwind(&mut self, occurrence: u64) {
        for (index, pad) in self.program.unwind_targets(self.block, self.site).into_iter().enumerate() {
            let thrown = Term::variable(Symbol::new("exception thrown", occurrence << 8 | index as u64), 1);
            self.leave(self.guard & thrown, Destination::Block(pad));
        }
    }

    /// Returns the physical registers, and adds the values of the virtual ones to `values`.
    fn implicit_uses(&mut self, values: &mut Vec<Term>) -> Vec<Place> {
        let op = self.op();
        // x86's return lists its results as explicit operands.
        let (mut places, listed) = (Vec::new(), op.list("results"));
        for (position, operand) in op.instruction.operands.iter().enumerate() {
            let Some(used) = operand
                .register()
                .filter(|r| (r.is(RegisterFlag::Implicit) || listed.contains(&position)) && !r.is_def())
            else {
                continue;
            };
            match (used.register, op.storage(position)) {
                (Register::Virtual(_), _) => values.extend(self.regardless(|m| m.get_bits(position))),
                (_, Some(storage)) if !used.is(RegisterFlag::Undef) => places.extend(storage.places()),
                _ => {}
            }
        }
        places
    }

    fn exit_function(&mut self, is_tail_call: bool, mut values: Vec<Term>) {
        let results = self.implicit_uses(&mut values);
        self.run_ideal_epilogue(&results);
        self.leave_wave_frame(&results, &mut values);
        self.leave(self.guard, Destination::Return(Return { site: self.site, is_tail_call, values, results }));
    }

    fn successors(&self) -> &'a [usize] {
        &self.program.blocks[self.block].successors
    }

    pub(super) fn leave(&mut self, condition: Term, destination: Destination) {
        self.leaving.push(Leaving(self.staying & condition, destination));
        self.staying = self.staying & !condition;
    }

    fn choose_successor(&mut self, name: Name, selector: &[Term]) {
        let program = self.program;
        let choice = Term::apply(FunctionKind::Unknown, Symbol::new(name, 0), selector, 32);
        let successors = program.blocks[self.block].successors.iter().copied();
        let candidates: Vec<usize> = successors.filter(|&block| !program.blocks[block].source.is_landing_pad).collect();
        if candidates.is_empty() {
            return self.exit_function(true, selector.to_vec());
        }
        self.choose_among(choice, &candidates);
    }

    pub(super) fn choose_among(&mut self, choice: Term, blocks: &[usize]) {
        let Some((&last, others)) = blocks.split_last() else { return };
        // Built side by side rather than through `leave`, so that a large table makes no deep terms.
        for (index, &block) in others.iter().enumerate() {
            self.leaving
                .push(Leaving(self.staying & self.guard & choice.equals(index as i64), Destination::Block(block)));
        }
        self.leaving
            .push(Leaving(self.staying & self.guard & choice.uge(others.len() as i64), Destination::Block(last)));
        self.staying = self.staying & !self.guard;
    }

    pub(super) fn close_bundle(&mut self) {
        self.end_packet();
        let mut leaving = std::mem::take(&mut self.leaving).into_iter().peekable();
        while let Some(Leaving(condition, destination)) = leaving.next() {
            let is_last = leaving.peek().is_none() && self.staying.without_poison().is_false();
            let mut registers = if is_last { std::mem::take(&mut self.registers) } else { self.registers.clone() };
            if let Destination::Block(block) = destination {
                if self.program.blocks[block].source.is_landing_pad {
                    let replaced = self.program.kept_only_by_return(self.op());
                    replaced
                        .iter()
                        .flat_map(Storage::places)
                        .for_each(|place| _ = registers.contents.remove(&place.slot));
                }
                self.perform_phis(block, &mut registers);
            }
            self.exits.push(Exit { condition, destination, registers });
        }
        self.reached = self.staying;
    }

    pub(super) fn fall_through(&mut self) {
        if self.reached.without_poison().is_false() {
            return;
        }
        let program = self.program;
        let block = &program.blocks[self.block];
        let next = self.block + 1;
        let ways = block.successors.iter().filter(|&&block| !program.blocks[block].source.is_landing_pad).count();
        let branches = program.ops[block.sites.clone()].iter().any(|op| op.is(Trait::Branch));
        if ways > 1 && !branches && self.exits.is_empty() {
            // Hand-written tests list successors and leave the branch out.
            let name = self.tables_name("a branch that is left out");
            self.choose_successor(name, &[Term::constant(self.block as u128, 32)]);
        } else {
            let falls = block.successors.contains(&next) && !program.blocks[next].source.is_landing_pad;
            self.leave(Term::bit(true), if falls { Destination::Block(next) } else { Destination::End });
        }
        self.close_bundle();
    }

    /// The results go into `registers`, where a join can merge them, until [`Self::settle_phis`].
    fn perform_phis(&mut self, block: usize, registers: &mut Registers) {
        let program = self.program;
        let from = Operand::Block(program.blocks[self.block].source.number);
        let outer = self.site;
        let mut results = Vec::new();
        std::mem::swap(&mut self.registers, registers);
        for &site in &program.blocks[block].phis {
            self.focus(site);
            let op = self.op();
            let incoming = op.instruction.operands.iter().position(|operand| *operand == from).filter(|&at| at > 1);
            let value = incoming.map(|position| self.get_on_edge(position - 1)).unwrap_or_default();
            let available: u32 = value.iter().map(|term| term.width()).sum();
            let mut start = 0;
            for &place in op.storage(0).map(Storage::places).unwrap_or_default() {
                let term = match start + place.bits() <= available {
                    true => super::slice(&value, start, place.bits()),
                    false => Term::undefined(place.undefined_symbol(), place.bits()),
                };
                start += place.bits();
                self.keep_in_sight(term);
                results.push((site, place, term));
            }
        }
        std::mem::swap(&mut self.registers, registers);
        for (site, place, term) in results {
            registers.set(place, term);
            if self.watched {
                self.site = site;
                self.report(place, term, true);
            }
        }
        self.site = outer;
    }

    pub(super) fn settle_phis(&mut self) {
        let program = self.program;
        let results = program.blocks[self.block].phis.iter().filter_map(|&site| program.ops[site].storage(0));
        for slot in results.flat_map(Storage::places).map(|place| place.slot) {
            if self.is_single_assignment(slot) {
                let content = self.registers.content(slot);
                self.registers.contents.remove(&slot);
                self.definitions.contents.insert(slot, content);
            }
        }
    }
}
