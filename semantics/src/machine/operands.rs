//! Reading and writing operands and named registers.

use passproof_mir::{Name, Operand, Register, RegisterFlag, RegisterOperand, SymbolKind, SymbolOperand};
use passproof_smt::{FunctionKind, Symbol, Term};
use smallvec::{SmallVec, smallvec};

use super::Machine;
use crate::op::Key;
use crate::registers::Slice;
use crate::{FieldKind, Place, PlaceSet, Slot, Storage, number_of, pool};

/// A value of any width, as terms from least to most significant.
pub type Bits = SmallVec<[Term; 4]>;

/// `bits` bits from `offset` of a value that has them.
pub(crate) fn slice(value: &[Term], offset: u32, bits: u32) -> Term {
    let mut start = 0;
    let parts = value.iter().filter_map(|term| {
        let (base, width) = (start, term.width());
        start += width;
        let (from, to) = (offset.max(base), (offset + bits).min(base + width));
        (from < to).then(|| Slice::of(*term).at(from - base).term(to - from))
    });
    Term::from_parts(&parts.collect::<Bits>())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    /// As the open packet found it.
    Old,
    New,
}

impl Machine<'_> {
    /// A register, immediate or symbol, as wide as its field's class or else as the register itself.
    pub fn get(&mut self, key: impl Key) -> Term {
        let bits = self.width_of(key);
        self.value(key, bits, Moment::Old)
    }

    /// A register, immediate or symbol at the given width. Immediates are sign-extended or truncated.
    pub fn get_as(&mut self, key: impl Key, bits: u32) -> Term {
        self.value(key, bits, Moment::Old)
    }

    /// As [`Self::get`], but sees what the open packet has written so far.
    pub fn get_new(&mut self, key: impl Key) -> Term {
        let bits = self.width_of(key);
        self.value(key, bits, Moment::New)
    }

    /// A register of any width, one term for each of its places.
    pub fn get_bits(&mut self, key: impl Key) -> Bits {
        if let Some(words) = self.given_operand(key) {
            return words.clone();
        }
        let op = self.op();
        match (op.operand(key), op.storage(key)) {
            (Some(Operand::Register(operand)), Some(storage)) => {
                let undefined = self.reads_undefined(operand, storage);
                storage.places().iter().map(|&place| self.read_places(&[place], &undefined, Moment::Old)).collect()
            }
            (Some(Operand::Register(_)), None) => Bits::new(),
            _ => smallvec![self.get(key)],
        }
    }

    /// An operand that must be a number.
    pub fn immediate(&mut self, key: impl Key) -> i64 {
        self.op().immediate(key).unwrap_or_else(|| {
            self.unsupported(&format!("no number for {key}"));
            0
        })
    }

    /// Does nothing to `$noreg`. Bits of the register beyond the value become undefined.
    pub fn set(&mut self, key: impl Key, value: Term) {
        self.set_bits(key, &[value]);
    }

    pub fn set_bits(&mut self, key: impl Key, value: &[Term]) {
        let op = self.op();
        let (Some(position), Some(storage)) = (key.position(op), op.storage(key)) else { return };
        if let Some(operand) = op.instruction.operands[position].register()
            && let Register::Virtual(_) = operand.register
        {
            self.prepare_virtual(position, operand, storage);
        }
        let flagged = self.with_unmodelled_flags(position, value);
        let value = flagged.as_deref().unwrap_or(value);
        let is_divided =
            self.program.is_in_selection() && storage.places().len() > 1 && !op.has_slot_for_each_lane(position);
        let divisible = is_divided.then(|| self.divisible(value));
        let value = divisible.as_deref().unwrap_or(value);
        let is_read = op.instruction.operands[position].register().is_none_or(|def| !def.is(RegisterFlag::Dead));
        let settles = self.settles;
        self.settles &= is_read;
        self.write_storage(storage, value);
        self.settles = settles;
    }

    /// One undefined term for each place of a register operand.
    pub fn undefined_like(&self, key: impl Key) -> Bits {
        let places = self.op().storage(key).map(Storage::places).unwrap_or_default();
        places.iter().map(|place| Term::undefined(place.undefined_symbol(), place.bits())).collect()
    }

    /// A physical register, of at most 128 bits, that the opcode reads without naming it.
    pub fn read(&mut self, storage: &Storage) -> Term {
        self.read_places(storage.places(), &PlaceSet::default(), Moment::Old)
    }

    /// As [`Self::read`], but sees what the open packet has written so far.
    pub fn read_new(&mut self, storage: &Storage) -> Term {
        self.read_places(storage.places(), &PlaceSet::default(), Moment::New)
    }

    pub fn write(&mut self, storage: &Storage, value: Term) {
        self.write_storage(storage, &[value]);
    }

    fn width_of(&self, key: impl Key) -> u32 {
        let op = self.op();
        let field = op.row.zip(key.position(op)).and_then(|(row, position)| row.fields.get(position));
        match field.map(|field| field.kind) {
            Some(FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class)) if class.bits > 0 => {
                class.bits
            }
            _ => op.storage(key).map_or_else(|| self.target().architecture.pointer_bits(), Storage::bits),
        }
    }

    fn value(&mut self, key: impl Key, bits: u32, moment: Moment) -> Term {
        let op = self.op();
        match (op.operand(key), op.storage(key)) {
            _ if bits > 128 => {}
            (Some(Operand::Immediate(value)), _) => return Term::signed(*value, bits),
            (Some(Operand::Symbol(symbol)), _) => return self.symbol(symbol, bits),
            (Some(&Operand::Block(number)), _) => {
                if let Some(address) = self.block_address(number) {
                    return address.resize(bits);
                }
            }
            (Some(Operand::Register(operand)), Some(storage)) => {
                let (undefined, held) = (self.reads_undefined(operand, storage), bits.min(storage.bits()));
                let value = match self.given_operand(key) {
                    Some(words) => slice(words, 0, held),
                    None if held == storage.bits() => self.read_places(storage.places(), &undefined, moment),
                    None => self.read_places(storage.slice(0, held).unwrap_or_default().places(), &undefined, moment),
                };
                return if held == bits { value } else { undefined_bits(bits - held).concat(value) };
            }
            _ => {}
        }
        self.unsupported(&format!("no value for {key}"));
        Term::zero(bits.min(128))
    }

    /// Which places of an operand are undefined. LLVM marks a wide register `undef` beside a real use of the part that
    /// matters.
    fn reads_undefined(&self, operand: &RegisterOperand, storage: &Storage) -> PlaceSet {
        let mut undefined = PlaceSet::default();
        if !operand.is_def() && operand.is(RegisterFlag::Undef) {
            undefined.insert(storage);
            let real = self.op().uses().filter(|(it, _)| it.is(RegisterFlag::Implicit) && !it.is(RegisterFlag::Undef));
            real.for_each(|(_, part)| undefined.remove(part));
        }
        undefined
    }

    fn content(&self, slot: Slot, moment: Moment) -> Slice {
        let old = if moment == Moment::Old { self.before_packet.as_ref() } else { None };
        let old = old.and_then(|old| old.iter().find(|(written, _)| *written == slot));
        old.map_or_else(|| self.definitions.content(slot, &self.registers), |&(_, content)| content)
    }

    fn read_places(&mut self, places: &[Place], undefined: &PlaceSet, moment: Moment) -> Term {
        if let ([place], false) = (places, !undefined.is_empty() || self.watched || !self.guard.is_true()) {
            return self.content(place.slot, moment).at(place.offset()).term(place.bits());
        }
        let mut runs: SmallVec<[(Slice, u32); 4]> = SmallVec::new();
        for &place in places {
            let missing = undefined.mask(place.slot) & place.mask();
            let mut content = if missing != 0 {
                let mut value = self.content(place.slot, moment).at(place.offset()).term(place.bits());
                for part in place.slot.places(missing) {
                    let garbage = Term::undefined(part.undefined_symbol(), part.bits());
                    value = if part == place { garbage } else { value.insert(part.offset() - place.offset(), garbage) };
                }
                Slice::of(value)
            } else {
                self.read_in_lane(place.slot).unwrap_or_else(|| self.content(place.slot, moment)).at(place.offset())
            };
            content = self.as_viewed(content, place);
            if self.watched {
                self.report(place, content.term(place.bits()), false);
            }
            match runs.last_mut() {
                Some((run, bits)) if run.at(*bits) == content => *bits += place.bits(),
                _ => runs.push((content, place.bits())),
            }
        }
        let guard = if places.iter().all(|place| self.is_viewed(place.slot)) { Term::bit(true) } else { self.guard };
        let is_kept_whole = self.is_kept_whole(places);
        let is_defined = |term: Term| !term.without_poison().contains_undefined();
        let narrow = |run: Slice| {
            if guard.is_true() || (is_kept_whole && is_defined(run.source)) {
                return run;
            }
            let source = run.source.given(guard);
            if is_kept_whole && !is_defined(source) { run } else { Slice { source, ..run } }
        };
        Term::from_parts(&runs.into_iter().map(|(run, bits)| narrow(run).term(bits)).collect::<Bits>())
    }

    pub(super) fn is_single_assignment(&self, slot: Slot) -> bool {
        slot.virtual_register().is_some_and(|id| self.program.is_single_assignment(id))
    }

    /// Decides what a virtual register holds where the coming write does not reach.
    fn prepare_virtual(&mut self, position: usize, def: &RegisterOperand, storage: &Storage) {
        let Register::Virtual(id) = def.register else { return };
        let is_fallback = |operand: &Operand| {
            operand.register().is_some_and(|r| r.is(RegisterFlag::Implicit) && r.tied_to == Some(position as u16))
        };
        // Read first, as `undef` on the definition gives up only the other parts of the register.
        let kept = match self.op().instruction.operands.iter().position(is_fallback) {
            Some(fallback) if !self.guard.is_true() => Some(self.regardless(|m| m.get_bits(fallback))),
            _ => None,
        };
        if self.program.is_single_assignment(id) {
            for place in storage.places() {
                self.definitions.remove(place.slot);
            }
        } else if def.is(RegisterFlag::Undef) {
            let whole = self.program.storage(def.register).unwrap_or_default();
            // An earlier result of this instruction may be another part.
            let earlier = self.op().written().filter(|&(other, _)| other < position);
            let written: Vec<Place> = earlier.flat_map(|(_, storage)| storage.places()).copied().collect();
            whole.places().iter().filter(|place| !place.is_covered_by(&written)).for_each(|&place| self.give_up(place));
        }
        if let Some(value) = kept {
            self.regardless(|m| m.write_storage(storage, &value));
        }
    }

    pub(super) fn write_storage(&mut self, storage: &Storage, value: &[Term]) {
        let (simplified, settled): (Bits, Bits);
        let mut value = value;
        if self.assumes {
            simplified = value.iter().map(|&term| self.world.on_this_path(self.site, term)).collect();
            value = &simplified;
        }
        if self.settles {
            let guard = self.happens();
            settled = value.iter().map(|&term| self.world.settle(term, guard)).collect();
            value = &settled;
        }
        let available: u32 = value.iter().map(|term| term.width()).sum();
        let mut start = 0;
        for &place in storage.places() {
            let bits = place.bits();
            let content = match available.saturating_sub(start) {
                0 => Slice::of(Term::undefined(place.undefined_symbol(), bits)),
                left if left < bits => Slice::of(undefined_bits(bits - left).concat(slice(value, start, left))),
                _ => within_one_term(value, start, bits).unwrap_or_else(|| Slice::of(slice(value, start, bits))),
            };
            start += bits;
            if !place.slot.is_zero() {
                self.write_place(place, content);
            }
        }
    }

    fn write_place(&mut self, place: Place, mut content: Slice) {
        let slot = place.slot;
        if !self.program.distrust.forgotten.is_empty() {
            self.written.insert_place(place);
        }
        content = self.as_viewed(content, place);
        self.note_write_in_lane(place, content);
        let guard = self.guard_of_write(slot);
        if !guard.is_true() || !place.is_whole() {
            let mut current = self.content(slot, Moment::New);
            if self.overwrites_whole && guard.is_true() && place.offset() == 0 {
                current = Slice::of(Term::undefined(slot.whole().undefined_symbol(), slot.bits()));
            }
            let mut value = content.term(place.bits());
            if !guard.is_true() {
                value = guard.select(value, current.at(place.offset()).term(place.bits()));
                // Two predicated writes may stand for one selection.
                if self.settles && !self.is_masked() {
                    value = self.world.settle(value, self.reached);
                }
            }
            content = Slice::of(if place.is_whole() {
                value
            } else {
                current.term(slot.bits()).insert(place.offset(), value)
            });
        }
        if let Some(before) = self.before_packet.as_mut().filter(|old| old.iter().all(|(written, _)| *written != slot))
        {
            before.push((slot, self.definitions.content(slot, &self.registers)));
        }
        if self.program.abi.stack_pointer.as_ref().is_some_and(|(pointer, _)| pointer.places()[0].slot == slot) {
            let [from, to] = [self.registers.content(slot), content].map(|it| it.term(slot.bits()).without_poison());
            self.world.move_stack(from, to);
        }
        if self.watched {
            self.report(place, content.at(place.offset()).term(place.bits()), true);
        }
        match self.is_single_assignment(slot) {
            true => self.definitions.contents.insert(slot, content),
            false => self.registers.contents.insert(slot, content),
        };
    }

    pub(crate) fn symbol(&mut self, operand: &SymbolOperand, bits: u32) -> Term {
        if let Some(unknown) = number_of(&Operand::Symbol(*operand)) {
            return unknown.sext(bits.max(64)).truncate(bits);
        }
        let architecture = self.target().architecture;
        let named = |name: Name| Some(Term::variable(Symbol::new(name, 0), architecture.pointer_bits()));
        let stack_bits = architecture.stack_space().address_bits;
        let base = match operand.kind {
            SymbolKind::Global(name) | SymbolKind::External(name) => Some(self.target().address_of_global(&name)),
            SymbolKind::Label(text) => named(text),
            SymbolKind::JumpTable(id) => named(format!("%jump-table.{id}").as_str().into()),
            SymbolKind::ConstantPool(id) => pool::address(self.program.function, id, architecture.pointer_bits()),
            SymbolKind::Stack(id) => self.program.frame.address(false, id, stack_bits),
            SymbolKind::FixedStack(id) => self.program.frame.address(true, id, stack_bits),
        };
        let Some(address) = base.map(|base| base + operand.offset) else {
            self.unsupported("an operand that the function does not define");
            return Term::zero(bits);
        };
        match operand.target_flags {
            None => address.resize(bits),
            Some(flags) => architecture
                .relocate(&flags, address, bits)
                .unwrap_or_else(|| Term::apply(FunctionKind::Unknown, Symbol::new(flags, 0), &[address], bits)),
        }
    }
}

fn undefined_bits(bits: u32) -> Term {
    Term::undefined(Symbol::new("missing bits", bits.into()), bits)
}

fn within_one_term(value: &[Term], mut offset: u32, bits: u32) -> Option<Slice> {
    for &term in value {
        if offset < term.width() {
            return (offset + bits <= term.width()).then(|| Slice::of(term).at(offset));
        }
        offset -= term.width();
    }
    None
}
