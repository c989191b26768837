//! What the memory operands and the symbols of *before* promise.

use std::collections::BTreeSet;

use passproof_mir::ir::Disjoint;
use passproof_mir::{MemoryFlag, MemoryOperand, Operand, Pointer, StackObject, SymbolKind, SymbolOperand};
use passproof_semantics::{Access, Described, Op, Program, Space, Trait};
use passproof_smt::Term;

use crate::pair::Pair;
use crate::span::Span;

/// Why two accesses do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Separation {
    Promised,
    /// It takes the IR to tell.
    Assumed(Disjoint),
}

/// The address is a multiple of `bytes` where `guard` holds.
#[derive(Clone, Copy)]
pub(crate) struct Alignment {
    pub guard: Term,
    pub at: Span,
    pub bytes: u64,
}

impl Alignment {
    /// What the hardware needs of an access.
    pub fn needed_by(access: &Access) -> Self {
        Self { guard: access.guard, at: Span::of(access), bytes: access.alignment.into() }
    }

    pub fn condition(&self) -> Term {
        self.guard.implies((self.at.address() & (self.bytes as i64 - 1)).is_zero())
    }

    /// Whether one address has the alignment of `other` if it has this one's, guards apart.
    pub fn gives(&self, other: &Alignment) -> bool {
        self.bytes >= other.bytes
            && self.at.distance_to(&other.at).is_some_and(|distance| distance % u128::from(other.bytes) == 0)
    }

    pub fn contradicts(&self, other: &Alignment) -> bool {
        self.at.distance_to(&other.at).is_some_and(|distance| distance % u128::from(self.bytes.min(other.bytes)) != 0)
    }
}

impl<'a> Pair<'a> {
    /// The strongest alignment that an access of *before* needs or promises.
    pub fn alignment_of(&self, access: &Access) -> Alignment {
        Alignment::needed_by(&self.as_promised(access))
    }

    /// The access, moved to the address of which most is known, as if it needed that alignment.
    pub fn as_promised(&self, access: &Access) -> Access {
        as_described(&self.before, access)
    }

    /// Whether nothing ever changes what this access of *before* reads.
    pub fn is_invariant(&self, access: &Access) -> bool {
        let is_invariant = |operand: &MemoryOperand| {
            let is_constant = operand.is(MemoryFlag::Invariant)
                || matches!(operand.pointer, Pointer::Table(_))
                || stack_object(&self.before, operand).is_some_and(|object| object.is_immutable && !self.has_tail_call);
            is_constant && !operand.is(MemoryFlag::Store) && !operand.is(MemoryFlag::Volatile)
        };
        self.all_operands(access, is_invariant)
    }

    /// That no global lies at address 0, for those whose address *after* no longer takes, and which are not weak.
    pub fn globals_exist(&self) -> impl Iterator<Item = Term> {
        let (old, new) = (globals(&self.before), globals(&self.after));
        let is_weak =
            |name: &str| self.relation.ir.and_then(|ir| ir.global(name)).is_some_and(|global| global.may_be_null);
        let gone = old.into_iter().filter(move |name| !new.contains(name) && !is_weak(name));
        gone.map(|name| self.before.target.address_of_global(name).is_nonzero())
    }

    /// The alignments that the IR declares for the globals that either side names.
    pub fn global_alignments(&self) -> impl Iterator<Item = Alignment> {
        let (target, space) = (self.before.target, self.before.target.architecture.stack_space());
        let names: BTreeSet<&str> =
            self.relation.ir.iter().flat_map(|_| [&self.before, &self.after]).flat_map(globals).collect();
        names.into_iter().filter_map(move |name| {
            let (bytes, address) = (self.relation.ir?.global(name)?.alignment, target.address_of_global(name));
            let space = Space { address_bits: address.width(), ..space };
            let at = Span { space, base: Some(address), offset: 0, bytes: 1 };
            (bytes > 1 && bytes.is_power_of_two()).then(|| Alignment { guard: Term::bit(true), at, bytes })
        })
    }

    /// A selector looks up how each global is aligned.
    pub fn alignments_known_to_selection(&self) -> impl Iterator<Item = Alignment> {
        self.relation.selection.into_iter().flat_map(|_| self.global_alignments())
    }

    /// This load of *before*, on to the end of the aligned block that its transfer ends in. Selection may read that far,
    /// as no page ends within the block. `None` if that is no further.
    pub fn widened(&self, load: &Access) -> Option<Access> {
        const SMALLEST_PAGE: u64 = 4096;
        let Described::Exactly { operand, .. } = load.described else { return None };
        let operand = &self.before.ops[load.site].instruction.memory[operand];
        let end = u64::from(load.total_bytes).next_multiple_of(operand.alignment.clamp(1, SMALLEST_PAGE)) as u32;
        let is_last = load.offset + load.bytes == load.total_bytes;
        (self.relation.selection.is_some() && is_last && end > load.total_bytes)
            .then(|| Access { bytes: end - load.offset, ..*load })
    }

    /// Whether no pointer leads to what this access of *before* touches.
    pub fn is_private(&self, access: &Access) -> bool {
        self.all_operands(access, |operand| {
            stack_object(&self.before, operand).is_some_and(|object| !is_aliased(object) || !self.may_escape(object))
        })
    }

    /// The condition that one side or the other has this byte to itself, as it has a spill slot.
    pub fn is_private_to_a_side(&self, space: Space, address: Term) -> Term {
        if self.relation.frame.placements().is_none() || space != self.before.target.architecture.stack_space() {
            return Term::bit(false);
        }
        self.before.frame.is_private(address) | self.after.frame.is_private(address)
    }

    /// Before layout, an object's address gets out only through an instruction that names it and is no access.
    pub fn may_escape(&self, object: &StackObject) -> bool {
        let own = SymbolKind::Stack(object.id);
        let names = |op: &&Op| {
            op.instruction.operands.iter().any(|it| matches!(it, Operand::Symbol(symbol) if symbol.kind == own))
        };
        let mut users = self.before.ops.iter().filter(|op| !op.is(Trait::Meta)).filter(names).peekable();
        object.fixed || users.peek().is_none() || users.any(|op| !op.is(Trait::Loads) && !op.is(Trait::Stores))
    }

    pub fn all_operands(&self, access: &Access, holds: impl Fn(&MemoryOperand) -> bool) -> bool {
        let mut operands = access.operands(&self.before).peekable();
        operands.peek().is_some() && operands.all(holds)
    }

    /// For two accesses of *before*. IR values are only compared if both happen in one visit to a block.
    pub fn separation(&self, first: &Access, second: &Access, in_one_visit: bool) -> Option<Separation> {
        let spares = |argument: &Access, other: &Access| {
            self.all_operands(argument, |operand| operand.pointer == Pointer::CallFrame)
                && self.is_in_allocated_stack(argument)
                && self.is_from_caller(other.address)
        };
        // No pointer of the caller's leads to the arguments of a call that has yet to be made.
        if self.is_invariant(first) || self.is_invariant(second) || spares(first, second) || spares(second, first) {
            return Some(Separation::Promised);
        }
        let mut weakest = None;
        for (one, other) in self.operand_pairs(first, second) {
            weakest = weakest.max(Some(self.separation_of(one, other, in_one_visit)?));
        }
        weakest
    }

    /// Whether LLVM's alias analysis may tell the two apart, though we cannot.
    pub fn may_be_separate(&self, first: &Access, second: &Access) -> bool {
        let name = &self.before.function.name;
        self.relation
            .ir
            .is_some_and(|ir| self.operand_pairs(first, second).any(|(one, other)| ir.may_know_more(name, one, other)))
    }

    fn operand_pairs(
        &self,
        first: &Access,
        second: &Access,
    ) -> impl Iterator<Item = (&'a MemoryOperand, &'a MemoryOperand)> + use<'a> {
        let others = second.operands(&self.before);
        first.operands(&self.before).flat_map(move |one| others.clone().map(move |other| (one, other)))
    }

    fn separation_of(&self, one: &MemoryOperand, other: &MemoryOperand, in_one_visit: bool) -> Option<Separation> {
        let is_promised = self.are_distinct_in_frame(one, other)
            || self.are_distinct_in_frame(other, one)
            || (one.pointer == other.pointer && has_offsets(one.pointer, in_one_visit) && are_apart(one, 0, other, 0));
        if is_promised {
            return Some(Separation::Promised);
        }
        let reason = self.relation.ir?.disjoint(&self.before.function.name, one, other)?;
        (in_one_visit || reason != Disjoint::DisjointOffsets).then_some(Separation::Assumed(reason))
    }

    fn are_distinct_in_frame(&self, one: &MemoryOperand, other: &MemoryOperand) -> bool {
        let is_from_ir = matches!(other.pointer, Pointer::Value(_) | Pointer::Global(_) | Pointer::Constant(_));
        match (stack_object(&self.before, one), stack_object(&self.before, other)) {
            (Some(first), Some(second)) if first.fixed && second.fixed => {
                are_apart(one, first.offset, other, second.offset)
            }
            (Some(_), Some(_)) => one.pointer != other.pointer,
            (Some(object), None) => (is_from_ir && !is_aliased(object)) || other.pointer == Pointer::CallFrame,
            (None, _) => one.pointer == Pointer::CallFrame && is_from_ir,
        }
    }
}

/// The access, moved to the address of which its memory operand says most, as if it needed that alignment.
pub(crate) fn as_described(program: &Program, access: &Access) -> Access {
    let Described::Exactly { operand, offset } = access.described else { return *access };
    let operand = &program.ops[access.site].instruction.memory[operand];
    let (bytes, back) = match operand.base_alignment {
        Some(bytes) => (bytes, operand.offset.wrapping_add(offset.into())),
        None => (operand.alignment, offset.into()),
    };
    if bytes <= access.alignment.into() || !bytes.is_power_of_two() {
        return *access;
    }
    Access { address: access.address - back, alignment: bytes.min(1 << 31) as u32, ..*access }
}

/// Whether the access is to the constant pool, a jump table or the GOT, whose contents are not modelled.
pub(crate) fn reads_table(program: &Program, access: &Access) -> bool {
    let instruction = program.ops[access.site].instruction;
    let is_entry = |operand: &Operand| {
        matches!(
            operand,
            Operand::Symbol(SymbolOperand { kind: SymbolKind::ConstantPool(_) | SymbolKind::JumpTable(_), .. })
        )
    };
    instruction.memory.iter().any(|operand| matches!(operand.pointer, Pointer::Table(_)))
        || instruction.operands.iter().any(is_entry)
}

fn globals(program: &Program) -> BTreeSet<&'static str> {
    let name = |operand: &Operand| match operand {
        Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => Some(name.as_str()),
        _ => None,
    };
    program.ops.iter().flat_map(|op| &op.instruction.operands).filter_map(name).collect()
}

fn stack_object<'f>(program: &Program<'f>, operand: &MemoryOperand) -> Option<&'f StackObject> {
    match operand.pointer {
        Pointer::Stack(id) => program.frame.object(false, id),
        Pointer::FixedStack(id) => program.frame.object(true, id),
        _ => None,
    }
}

fn is_aliased(object: &StackObject) -> bool {
    !object.is_spill_slot && (object.is_aliased || !object.fixed)
}

/// Whether offsets from this pointer are measured from one address.
fn has_offsets(pointer: Pointer, in_one_visit: bool) -> bool {
    match pointer {
        Pointer::Global(_) | Pointer::Stack(_) => true,
        Pointer::Value(_) | Pointer::Constant(_) | Pointer::CallFrame => in_one_visit,
        _ => false,
    }
}

fn are_apart(one: &MemoryOperand, one_base: i64, other: &MemoryOperand, other_base: i64) -> bool {
    let range = |operand: &MemoryOperand, base: i64| {
        let start = i128::from(base) + i128::from(operand.offset);
        Some(start..start + i128::from(operand.size?))
    };
    range(one, one_base).zip(range(other, other_base)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
}

/// The condition that a byte lies in one of the function's stack objects, which may always be touched.
pub(crate) fn is_in_stack_object(program: &Program, byte: &Span) -> Term {
    if byte.space != program.target.architecture.stack_space() {
        return Term::bit(false);
    }
    let holds = |object: &StackObject| {
        let start = program.frame.address(object.fixed, object.id, byte.space.address_bits)?;
        Some((byte.address() - start).ult(object.size? as i64))
    };
    Term::any(program.function.frame.objects.iter().filter_map(holds))
}
