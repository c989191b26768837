//! What a row's meaning is written against: the instruction's operands, memory and control flow.
//!
//! A meaning cannot fail. It reports trouble through [`Machine::unsupported`] and carries on with any value.

mod arithmetic;
mod claims;
mod control;
mod frame;
mod labels;
mod lanes;
mod latitude;
mod memory;
mod operands;
mod selection;
mod unmodelled;
mod view;
mod wave_frame;

use std::cell::Cell;

use passproof_mir::{Flag, Flags};
use passproof_smt::Term;
use smallvec::SmallVec;

pub use control::{Destination, Exit, Return};
pub use latitude::Latitude;
pub use memory::At;
pub use operands::Bits;
pub(crate) use operands::slice;
pub use unmodelled::Unmodelled;

use crate::registers::Slice;
use crate::{
    DecodeError, Definitions, Op, Place, PlaceSet, Point, Program, Registers, Site, Slot, Target, Transfer, World,
};

pub struct Machine<'a> {
    program: &'a Program<'a>,
    world: &'a mut dyn World,
    definitions: &'a mut Definitions,
    registers: Registers,
    block: usize,
    site: Site,
    /// The current instruction takes effect only if this holds.
    guard: Term,
    /// The part of the guard that says that the lane is active, where the world follows the nesting of lanes.
    in_lane: Term,
    /// In a lane view, what the current instruction reads at these positions in place of its registers.
    given_operands: Vec<(usize, Bits)>,
    /// The current instruction has made a volatile or atomic access.
    has_ordered: bool,
    /// The flags of the current instruction to which its model has given a meaning.
    modelled_flags: Cell<Flags<Flag>>,
    /// What the current bundle has written, where registers are to be forgotten.
    written: PlaceSet,
    /// No earlier bundle has left the block.
    reached: Term,
    /// No earlier instruction, of this bundle either, has left the block.
    staying: Term,
    /// Exits of the current bundle, which see the registers as the whole bundle leaves them.
    leaving: Vec<control::Leaving>,
    exits: Vec<Exit>,
    /// While a packet is open: what the slots that it has written held before.
    before_packet: Option<SmallVec<[(Slot, Slice); 10]>>,
    /// What `Gpu::enter_block` has kept for an instruction of the block.
    pub(crate) on_entry: Option<Term>,
    /// Whether the lane was active ahead of the block's latest write of the mask, if the function has a lane view.
    was_active: Option<Term>,
    /// The blocks of a jump table, and the index of the entry that this block has read.
    table_entry: Option<(&'a [u32], Term)>,
    /// The address that selected code has read from that entry.
    table_destination: Option<Term>,
    /// The lane of a vector that a generic opcode is computing.
    pub(crate) generic_lane: u32,
    /// The stack pointer as the current bundle found it, where the frame is compared with an ideal one.
    top_ahead_of_bundle: Option<Term>,
    /// The current bundle has stored to private bytes of the frame.
    has_stored_privately: bool,
    overwrites_whole: bool,
    watched: bool,
    settles: bool,
    /// The world knows conditions that hold on this path.
    assumes: bool,
    error: Option<DecodeError>,
}

impl<'a> Machine<'a> {
    /// Runs one block. The conditions of its exits exclude one another, and one of them holds.
    pub fn run_block(
        program: &'a Program<'a>,
        block: usize,
        registers: Registers,
        definitions: &'a mut Definitions,
        world: &'a mut dyn World,
    ) -> Result<Vec<Exit>, DecodeError> {
        let always = Term::bit(true);
        if definitions.contents.is_empty() {
            definitions.contents.reserve(2 * program.function.classes.len());
        }
        let mut machine = Machine {
            program,
            watched: world.watches_registers(),
            settles: world.settles_values(),
            assumes: world.knows_conditions(),
            top_ahead_of_bundle: None,
            has_stored_privately: false,
            overwrites_whole: false,
            world,
            definitions,
            registers,
            block,
            site: program.blocks[block].sites.start,
            guard: always,
            in_lane: always,
            has_ordered: false,
            modelled_flags: Cell::default(),
            written: PlaceSet::default(),
            reached: always,
            staying: always,
            leaving: Vec::new(),
            exits: Vec::new(),
            before_packet: None,
            on_entry: None,
            was_active: None,
            given_operands: Vec::new(),
            table_entry: None,
            table_destination: None,
            generic_lane: 0,
            error: None,
        };
        machine.settle_phis();
        machine.enter_block();
        machine.forget(Point::Entry(block));
        let real_stack = program.frame.placement.stack.as_ref().filter(|stack| stack.ideal.is_none());
        for bundle in &program.blocks[block].bundles {
            machine.top_ahead_of_bundle = real_stack.and_then(|_| machine.stack_pointer());
            machine.forget(Point::Before(bundle.sites().start));
            machine.written = PlaceSet::default();
            program.target.architecture.execute_bundle(&mut machine, bundle);
            if let Some((stack, top)) = real_stack.zip(machine.top_ahead_of_bundle)
                && machine.world.keeps_private_bytes_apart()
            {
                machine.lose_unprotected_bytes(stack, top);
            }
            machine.forget(Point::Within(bundle.sites().start));
            machine.forget(Point::After(bundle.sites().start));
            machine.close_bundle();
            if machine.reached.without_poison().is_false() {
                break;
            }
        }
        machine.fall_through();
        machine.error.map_or(Ok(machine.exits), Err)
    }

    /// Runs the instruction at `site`.
    pub fn step(&mut self, site: Site) {
        self.focus(site);
        if !self.program.function.jump_tables.is_empty() && self.world.follows_jump_tables() {
            self.note_table_entry();
        }
        if self.op().is(crate::Trait::Return) {
            self.restore_link_register();
        }
        self.choose_given_operands();
        let switch = self.begin_switch();
        match self.op().row {
            _ if self.program.is_in_selection() && self.step_in_selection() => {}
            Some(row) => (row.meaning)(self),
            None if self.op().is_assembly() => crate::assembly::execute(self),
            None => self.target().architecture.execute_unmodelled(self),
        }
        self.guard = Term::bit(true);
        self.given_operands.clear();
        if let Some(switch) = switch {
            self.end_switch(switch);
        }
    }

    /// Makes operands refer to the instruction at `site`, with no guard, without running it.
    pub fn focus(&mut self, site: Site) {
        self.site = site;
        self.modelled_flags.take();
        (self.guard, self.in_lane, self.has_ordered) = (Term::bit(true), Term::bit(true), false);
    }

    /// Until the packet ends, plain reads see registers as they are now. Memory accesses still happen in the
    /// order of the steps.
    pub fn begin_packet(&mut self) {
        self.before_packet = Some(SmallVec::new());
    }

    pub fn end_packet(&mut self) {
        self.before_packet = None;
    }

    /// Makes the rest of the instruction conditional: its writes, accesses, effects and branches.
    pub fn only_if(&mut self, condition: Term) {
        let condition = if self.assumes { self.world.on_this_path(self.site, condition) } else { condition };
        self.guard = self.guard & condition;
    }

    /// Makes a part of the instruction conditional.
    pub fn when<R>(&mut self, condition: Term, part: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.guard;
        self.only_if(condition);
        let result = part(self);
        self.guard = outer;
        result
    }

    /// Runs a part of the instruction in which a write to the low part of a register leaves the rest undefined.
    pub fn overwriting_whole_registers(&mut self, part: impl FnOnce(&mut Self)) {
        self.overwrites_whole = true;
        part(self);
        self.overwrites_whole = false;
    }

    /// Runs a part of the instruction whatever its guard.
    pub fn regardless<R>(&mut self, part: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.guard, Term::bit(true));
        let result = part(self);
        self.guard = outer;
        result
    }

    pub fn guard(&self) -> Term {
        self.guard
    }

    /// States that *before* is only run where `condition` holds, if it gets here and its guard holds.
    pub fn promise(&mut self, condition: Term) {
        let promise = self.happens().implies(condition);
        if !promise.is_true() {
            self.world.promise(promise);
        }
    }

    /// Whether *before* has made this very promise. It lets a meaning drop a case that cannot arise.
    pub fn is_promised(&self, condition: Term) -> bool {
        self.world.is_promised(self.happens().implies(condition))
    }

    pub fn program(&self) -> &'a Program<'a> {
        self.program
    }

    pub fn target(&self) -> &'a Target {
        self.program.target
    }

    pub(crate) fn registers(&self) -> &Registers {
        &self.registers
    }

    pub fn site(&self) -> Site {
        self.site
    }

    pub fn op(&self) -> &'a Op<'a> {
        &self.program.ops[self.site]
    }

    /// Gives up on the function. `what` completes "OPCODE with ...".
    pub fn unsupported(&mut self, what: &str) {
        let opcode = self.op().opcode();
        self.error.get_or_insert_with(|| DecodeError::Unsupported(format!("{opcode} with {what}")));
    }

    fn report(&mut self, place: Place, value: Term, is_write: bool) {
        self.world.transfer(Transfer { site: self.site, place, value, guard: self.guard }, is_write);
    }

    fn happens(&self) -> Term {
        if self.reached.is_true() { self.guard } else { self.reached & self.guard }
    }
}
