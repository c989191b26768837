//! The rows that functions are drawn from: those that a subtarget has, and that the LLVM under test takes.

use std::collections::{BTreeMap, HashMap};

use passproof_mir::{Function, Name, Operand, RegisterFlag};
use passproof_semantics::{FieldKind, Row, Target, Trait};

use super::instructions::Given;
use super::{Registers, Selector, Ssa, Swarm, Transfer};
use crate::{Choices, Subtarget, targets};

/// So many rows share a function while LLVM is asked about them.
const ROWS_A_PROBE: usize = 24;
/// How often a row is tried before it counts as one that cannot be filled.
const ATTEMPTS: usize = 4;
/// A relative lies at most so far away in its family.
const NEIGHBOURHOOD: i64 = 6;

/// A function as LLVM prints it after reading it, or what LLVM has against it.
pub type Loaded = Result<Function, String>;

pub(super) struct Entry {
    pub row: &'static Row,
    /// For each field that takes a virtual register.
    pub classes: Vec<Option<Name>>,
    pub transfer: Option<Transfer>,
    /// The position of what a store stores.
    pub data: Option<usize>,
    /// The positions of the results that LLVM marks so as it reads the instruction.
    pub early_clobbers: Vec<usize>,
    family: usize,
}

pub struct Repertoire {
    pub(super) target: Target,
    pub(super) selector: &'static dyn Selector,
    pub(super) registers: Registers,
    entries: Vec<Entry>,
    /// The rest are positions in `entries`.
    by_opcode: HashMap<Name, usize>,
    /// Rows whose fields have the same names.
    families: Vec<Vec<usize>>,
    usual: Vec<usize>,
    branches: Vec<usize>,
    /// For a class, the rows that are best to use up a value with, each with the operand's position.
    readers: HashMap<Name, Vec<(usize, usize)>>,
}

impl Entry {
    fn new(row: &'static Row, selector: &dyn Selector, target: &Target) -> Self {
        let classes: Vec<Option<Name>> = row.fields.iter().map(|field| selector.class(row, field, target)).collect();
        let transfer = selector.transfer(row, target);
        let is_data = |&position: &usize| {
            let is_read = matches!(row.fields[position].kind, FieldKind::Use(_));
            is_read
                && classes[position].is_some()
                && ["Rt", "data", "rs2"].iter().any(|it| row.fields[position].name.starts_with(it))
        };
        let data = (0..classes.len()).rfind(is_data).filter(|_| row.is(Trait::Stores));
        Self { row, classes, transfer, data, early_clobbers: Vec::new(), family: 0 }
    }

    pub fn is_tied(&self, position: usize) -> bool {
        let field = &self.row.fields[position];
        field.tied_to.is_some() || self.row.fields.iter().any(|other| other.tied_to == Some(field.name))
    }

    fn is_plain_access(&self) -> bool {
        let is_plain = |it: Transfer| it.offset.is_some() && !it.has_index && it.writeback.is_none();
        self.transfer.is_some_and(is_plain) && self.row.is(Trait::Loads) != self.row.is(Trait::Stores)
    }
}

fn selector_of(architecture: &str) -> Option<&'static dyn Selector> {
    targets::SELECTORS.iter().copied().find(|selector| selector.architecture() == architecture)
}

fn is_drawn(row: &Row, selector: &dyn Selector, target: &Target, accepts: &dyn Fn(&str) -> bool) -> bool {
    let has_plain_fields = row.fields.iter().all(|field| match field.kind {
        FieldKind::Any | FieldKind::List => false,
        FieldKind::Block => row.is(Trait::Branch),
        _ => true,
    });
    let stays = ![Trait::Call, Trait::Return, Trait::Meta, Trait::Barrier].iter().any(|&it| row.is(it));
    has_plain_fields && stays && row.exists_on(target) && selector.selects(row, target, accepts)
}

/// Whether the newest LLVM may select the row, which is then valid at any stage.
pub(crate) fn is_selected(row: &Row, target: &Target) -> bool {
    selector_of(target.architecture.name()).is_some_and(|selector| is_drawn(row, selector, target, &|_| true))
}

/// Those that LLVM puts in no live-in list.
pub(crate) fn reserved_registers(target: &Target) -> Vec<Name> {
    let selector = selector_of(target.architecture.name());
    selector.map_or(Vec::new(), |selector| selector.registers(target, &|_| true).reserved)
}

impl Repertoire {
    /// Those that a campaign goes through unless it is given a CPU. `None` for an architecture with no such functions.
    pub fn subtargets(architecture: &str) -> Option<&'static [Subtarget]> {
        selector_of(architecture).map(Selector::subtargets)
    }

    /// `accepts` asks whether the LLVM under test reads an instruction.
    pub fn new(target: &Target, accepts: &dyn Fn(&str) -> bool) -> Option<Self> {
        let selector = selector_of(target.architecture.name())?;
        let rows = target.table.rows().filter(|row| is_drawn(row, selector, target, accepts));
        let mut repertoire = Self {
            target: target.clone(),
            selector,
            registers: selector.registers(target, accepts),
            entries: rows.map(|row| Entry::new(row, selector, target)).collect(),
            by_opcode: HashMap::new(),
            families: Vec::new(),
            usual: Vec::new(),
            branches: Vec::new(),
            readers: HashMap::new(),
        };
        repertoire.index();
        Some(repertoire)
    }

    pub fn opcodes(&self) -> impl Iterator<Item = Name> {
        self.entries.iter().map(|entry| entry.row.opcode)
    }

    /// Shows LLVM an instruction of each row, and drops the rows that it refuses: releases differ in their opcodes and
    /// operands, and the table does not know every limit on a register class. Returns what LLVM said of each.
    pub fn keep_what_loads<E>(
        &mut self,
        mut load: impl FnMut(Vec<Function>) -> Result<Vec<Loaded>, E>,
    ) -> Result<Vec<String>, E> {
        let mut waiting: Vec<usize> = (0..self.entries.len()).filter(|it| !self.branches.contains(it)).collect();
        let (mut dropped, mut complaints): (Vec<usize>, Vec<String>) = Default::default();
        let mut size = ROWS_A_PROBE;
        while !waiting.is_empty() {
            let mut groups: Vec<Vec<usize>> = std::mem::take(&mut waiting).chunks(size).map(<[_]>::to_vec).collect();
            let probes = groups.iter_mut().map(|group| self.probe(group, &mut dropped)).collect();
            let mut is_stuck = false;
            for (mut group, loaded) in groups.into_iter().zip(load(probes)?) {
                let complaint = match loaded {
                    Ok(function) => {
                        self.learn_early_clobbers(&function);
                        continue;
                    }
                    Err(complaint) => complaint,
                };
                let words = || complaint.split(|c: char| !c.is_alphanumeric() && c != '_');
                let is_named = |&entry: &usize| words().any(|word| self.entries[entry].row.opcode == word);
                match group.iter().position(is_named).or((group.len() == 1).then_some(0)) {
                    Some(culprit) => {
                        dropped.push(group.remove(culprit));
                        complaints.push(complaint);
                    }
                    None => is_stuck = true,
                }
                waiting.extend(group);
            }
            size = if is_stuck { size.div_ceil(4) } else { size };
        }
        let mut positions = 0..;
        self.entries.retain(|_| positions.next().is_some_and(|position| !dropped.contains(&position)));
        self.index();
        Ok(complaints)
    }

    /// A function with an instruction of each row of `group`. A row for which none is found moves to `dropped`.
    fn probe(&self, group: &mut Vec<usize>, dropped: &mut Vec<usize>) -> Function {
        let first = group.first().map_or(0, |&entry| entry as u64);
        let swarm = Swarm { specials: 0, stack_accesses: 0, attributes: None, ..Swarm::of(0, self) };
        let mut f = Ssa::new(format!("probe{first}"), self, swarm, Choices::seeded(0, first));
        group.retain(|&entry| {
            let is_written = (0..ATTEMPTS).any(|_| f.instruction(&self.entries[entry], Given::default()));
            dropped.extend((!is_written).then_some(entry));
            is_written
        });
        f.write(self.registers.return_instruction);
        f.finish()
    }

    fn learn_early_clobbers(&mut self, function: &Function) {
        let is_early = |operand: &Operand| operand.register().is_some_and(|it| it.is(RegisterFlag::EarlyClobber));
        for instruction in function.instructions() {
            if let Some(&entry) = self.by_opcode.get(&instruction.opcode) {
                let positions = (0..instruction.operands.len()).filter(|&at| is_early(&instruction.operands[at]));
                self.entries[entry].early_clobbers = positions.collect();
            }
        }
    }

    fn index(&mut self) {
        let all = 0..self.entries.len();
        self.by_opcode = all.clone().map(|entry| (self.entries[entry].row.opcode, entry)).collect();
        let usual = self.selector.usual_opcodes().split_whitespace();
        let usual = usual.chain(self.target.table.added_rows().map(|row| row.opcode.as_str()));
        self.usual = usual.filter_map(|opcode| self.by_opcode.get(&Name::from(opcode)).copied()).collect();
        let others: Vec<usize>;
        (self.branches, others) = all.partition(|&entry| self.entries[entry].row.is(Trait::Branch));
        let mut families: BTreeMap<(Vec<&str>, [bool; 2]), Vec<usize>> = BTreeMap::new();
        for &entry in &others {
            let row = self.entries[entry].row;
            let names = row.fields.iter().map(|field| field.name).collect();
            families.entry((names, [Trait::Loads, Trait::Stores].map(|it| row.is(it)))).or_default().push(entry);
        }
        self.families = families.into_values().collect();
        for (family, members) in self.families.iter().enumerate() {
            members.iter().for_each(|&entry| self.entries[entry].family = family);
        }
        self.index_readers(&others);
    }

    /// A plain store of all of a value is best, then any store, and then a row that makes another class of it.
    fn index_readers(&mut self, entries: &[usize]) {
        let mut best: HashMap<Name, (u32, Vec<(usize, usize)>)> = HashMap::new();
        for &index in entries {
            let entry = &self.entries[index];
            for (position, field) in entry.row.fields.iter().enumerate() {
                let (FieldKind::Use(wanted) | FieldKind::Source(wanted), Some(class)) =
                    (field.kind, entry.classes[position])
                else {
                    continue;
                };
                let is_whole = entry.transfer.and_then(|it| it.bytes).is_some_and(|bytes| 8 * bytes == wanted.bits);
                let rank = match entry.data {
                    _ if entry.row.is(Trait::SideEffects) || entry.row.is(Trait::Loads) => continue,
                    Some(data) if data != position => continue,
                    Some(_) if is_whole && entry.is_plain_access() => 3 + u32::from(self.usual.contains(&index)),
                    Some(_) => 2,
                    None if entry.classes[0].is_some_and(|result| result != class) => 1,
                    None => continue,
                };
                let (known, readers) = best.entry(class).or_default();
                if rank > *known {
                    (*known, *readers) = (rank, Vec::new());
                }
                readers.extend((rank == *known).then_some((index, position)));
            }
        }
        self.readers = best.into_iter().map(|(class, (_, readers))| (class, readers)).collect();
    }

    pub(super) fn entry(&self, position: usize) -> &Entry {
        &self.entries[position]
    }

    pub(super) fn entry_of(&self, opcode: Name) -> Option<&Entry> {
        self.by_opcode.get(&opcode).map(|&entry| &self.entries[entry])
    }

    pub(super) fn usual(&self) -> &[usize] {
        &self.usual
    }

    pub(super) fn branches(&self) -> &[usize] {
        &self.branches
    }

    pub(super) fn reader_of(&self, class: Name, choices: &mut Choices) -> Option<(&Entry, usize)> {
        let (entry, position) = choices.try_pick(self.readers.get(&class)?)?;
        Some((&self.entries[entry], position))
    }

    /// Any row that writes the register without naming it.
    #[cfg(any(feature = "aarch64", feature = "x86"))]
    pub(super) fn writer_of(&self, register: passproof_mir::Register, choices: &mut Choices) -> Option<&Entry> {
        let writes = |entry: &&Entry| entry.row.implicit.iter().any(|it| it.is_def() && it.register == register);
        choices.try_pick(&self.entries.iter().filter(writes).collect::<Vec<_>>())
    }

    /// A usual load or store that takes a stack object.
    pub(super) fn frame_access(&self, direction: Trait, choices: &mut Choices) -> Option<&Entry> {
        let fits =
            |entry: &&Entry| entry.row.is(direction) && entry.transfer.is_some_and(|it| it.frame_index.is_some());
        choices.try_pick(&self.usual.iter().map(|&entry| &self.entries[entry]).filter(fits).collect::<Vec<_>>())
    }

    pub(super) fn relative_of(&self, entry: &Entry, choices: &mut Choices) -> &Entry {
        &self.entries[self.relative(self.by_opcode[&entry.row.opcode], choices)]
    }

    /// Neighbours in the table differ in a width, a sign or an operation.
    fn relative(&self, entry: usize, choices: &mut Choices) -> usize {
        let family = &self.families[self.entries[entry].family];
        let place = family.partition_point(|&other| other < entry) as i64;
        let (first, last) = ((place - NEIGHBOURHOOD).max(0), (place + NEIGHBOURHOOD).min(family.len() as i64 - 1));
        family[choices.between(first, last) as usize]
    }

    /// A few rows for one function to favour. A small family has as good a chance as a large one.
    pub(super) fn draw_rows(&self, choices: &mut Choices) -> Vec<usize> {
        let mut rows: Vec<usize> = Vec::new();
        for _ in 0..choices.between(1, 6) {
            let family = &self.families[choices.below(self.families.len())];
            let row = match (choices.below(10), rows.last()) {
                (0..2, Some(&last)) => self.relative(last, choices),
                (2..5, _) if !self.usual.is_empty() => {
                    let usual = choices.pick(&self.usual);
                    self.relative(usual, choices)
                }
                (5..7, _) => choices.below(self.entries.len()),
                _ => choices.pick(family),
            };
            rows.extend((!self.branches.contains(&row)).then_some(row));
        }
        rows
    }
}
