//! Everything outside the registers: memory, and effects that must keep their order.

use passproof_mir::{MemoryOperand, Name};
use passproof_smt::Term;

use crate::{FrameAddress, Place, Program, Registers, Site, Transfer};

/// A memory of its own, which no other space overlaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Space {
    pub name: &'static str,
    pub address_bits: u32,
}

/// Which of its instruction's memory operands describe an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Described {
    /// There are none, or they contradict the opcode.
    No,
    /// The access begins `offset` bytes into what this operand describes.
    Exactly { operand: usize, offset: u32 },
    /// It lies somewhere in one of the operands in this bit set.
    Among(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub site: Site,
    pub space: Space,
    pub address: Term,
    /// In a proof of selection it is kept out of `address`, so that it does not spread to what is loaded.
    pub address_poison: Term,
    pub bytes: u32,
    /// Where it begins in the contiguous transfer that it is a part of, and the size of that.
    pub offset: u32,
    pub total_bytes: u32,
    /// The access happens only if this holds.
    pub guard: Term,
    /// What the hardware needs, in bytes.
    pub alignment: u32,
    pub described: Described,
    pub stack_top: StackTop,
}

/// Where the stack pointer stands during an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackTop {
    At(Term),
    /// The instruction moves it over the bytes that it accesses, as a push or a pop does.
    Stepping,
    /// The space holds no stack that grows down, or another instruction of the packet moves the pointer.
    Unknown,
}

impl Access {
    pub fn address_with_poison(&self) -> Term {
        self.address.poisoned_if(self.address_poison)
    }

    /// The memory operands of which at least one describes the access. Nothing is known if there are none.
    pub fn operands<'f>(&self, program: &Program<'f>) -> impl Iterator<Item = &'f MemoryOperand> + Clone + use<'f> {
        let set = match self.described {
            Described::No => 0,
            Described::Exactly { operand, .. } => 1 << operand,
            Described::Among(set) => set,
        };
        let all = program.ops[self.site].instruction.memory.iter().take(64).enumerate();
        all.filter(move |(index, _)| set >> index & 1 == 1).map(|(_, operand)| operand)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EffectKind {
    /// Keeps its place among effects, but plain memory accesses may pass it.
    Ordered,
    /// Sees all memory, and other threads or devices may change it here.
    Fence,
    /// A fence that earlier accesses may pass.
    Acquire,
    /// A fence that later accesses may pass.
    Release,
    Call,
    /// Not modelled, and known to do no more than read memory.
    UnmodelledRead,
    Unmodelled,
    /// A label, which tells the unwinder which calls it covers.
    Label,
    /// The start or end of a call sequence. No store passes it, as the outgoing arguments exist only within.
    CallFrame,
    /// No access passes it, as stack colouring gives an object's bytes to others outside its lifetime.
    Lifetime,
}

impl EffectKind {
    /// A marker does nothing at run time. A proof needs it kept, and no state shows that it was not.
    pub fn is_marker(self) -> bool {
        matches!(self, Self::Label | Self::CallFrame | Self::Lifetime)
    }

    pub fn reads_memory(self) -> bool {
        !matches!(self, Self::Ordered | Self::Label)
    }

    pub fn writes_memory(self) -> bool {
        !matches!(self, Self::Ordered | Self::UnmodelledRead | Self::Label | Self::CallFrame)
    }

    pub fn is_modelled(self) -> bool {
        !matches!(self, Self::UnmodelledRead | Self::Unmodelled)
    }
}

#[derive(Clone)]
pub struct Effect {
    pub site: Site,
    pub kind: EffectKind,
    /// Equal for effects that do the same to the same values.
    pub label: Name,
    pub guard: Term,
    pub values: Vec<Term>,
    /// The physical registers that a call passes, and the contents of all registers as it starts.
    pub arguments: Vec<Place>,
    pub registers: Option<Registers>,
}

impl Effect {
    /// Whether a call names all of `place` as an argument.
    pub fn passes(&self, place: Place) -> bool {
        place.is_covered_by(&self.arguments)
    }
}

pub trait World {
    fn load(&mut self, access: Access) -> Term;

    fn store(&mut self, access: Access, value: Term);

    /// Returns a positive number, below 2^47, that names this occurrence alike before and after a pass.
    fn effect(&mut self, effect: Effect) -> u64;

    /// The function is only run in states where this holds.
    fn promise(&mut self, condition: Term);

    /// The function's behaviour is undefined in states where this holds.
    fn undefined_behaviour(&mut self, condition: Term) {
        self.promise(!condition);
    }

    /// Whether a flag such as `nsw` counts only on a generic opcode. The hardware knows nothing of it.
    fn ignores_flags_of_selected_code(&self) -> bool {
        false
    }

    /// Whether it is the prover's. That one holds the poison of each address of *after* against that of *before*, and
    /// must see all that *after* may do. Any other must see all that *before* may do.
    fn is_proof(&self) -> bool {
        false
    }

    /// Whether *before* has promised this very condition.
    fn is_promised(&self, condition: Term) -> bool;

    /// The stack pointer has been written.
    fn move_stack(&mut self, _from: Term, _to: Term) {}

    /// Whether private bytes of the frame, such as spill slots, are kept like registers. An access to them is then
    /// reported to [`World::touch_private_bytes`], and is no load or store.
    fn keeps_private_bytes_apart(&self) -> bool {
        false
    }

    /// Unless it `is_whole`ly private, the access is made to memory, and what follows means nothing.
    fn touch_private_bytes(&mut self, _access: &Access, _start: FrameAddress, _is_whole: bool) {}

    /// Whether a stack pointer that is no known distance from the frame is known to lie below all of it.
    fn is_stack_in_place(&self, _pointer: Term) -> bool {
        false
    }

    /// Whether to pass each guard and each result through [`World::on_this_path`].
    fn knows_conditions(&self) -> bool {
        false
    }

    /// A term that equals `term` in all the runs that the world follows here.
    fn on_this_path(&mut self, _site: Site, term: Term) -> Term {
        term
    }

    /// Whether to report each register access to [`World::transfer`].
    fn watches_registers(&self) -> bool {
        false
    }

    fn transfer(&mut self, _transfer: Transfer, _is_write: bool) {}

    /// Whether a vector register may be read as if the lane had been active at its definition, where the reader's
    /// lanes are among those. That keeps terms small; what an inactive lane then holds means nothing.
    fn follows_nesting(&self) -> bool {
        false
    }

    /// In a lane view, an instruction is about to compute with these vector operands. All undefined values have one name
    /// there, so two of them may cancel out. The instruction gets the terms that are left in `operands`.
    fn compute(&mut self, _site: Site, _operands: &mut [Term], _is_active: Term) {}

    /// Whether a jump through a table goes where the entry says. A proof rather takes the entry for an unknown function
    /// of the address, and so needs no model of how that is computed.
    fn follows_jump_tables(&self) -> bool {
        false
    }

    /// Whether to pass each result through [`World::settle`].
    fn settles_values(&self) -> bool {
        false
    }

    /// The term to write in place of `value`. Where `guard` holds, `value` must refine it.
    fn settle(&mut self, value: Term, _guard: Term) -> Term {
        value
    }
}
