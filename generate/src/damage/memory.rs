//! Damage to memory operands.

use passproof_mir::MemoryFlag::{self, Dereferenceable, Invariant, Load, NonTemporal, Store, Volatile};
use passproof_mir::{MemoryOperand, Name, Ordering, Pointer};
use passproof_semantics::Trait;

use super::Kind;
use super::victim::{Victim, is_access};

pub(super) const KINDS: &[Kind] = &[
    ("a memory operand added", add_operand),
    ("the memory operands dropped", |v| {
        v.instruction(|op| !op.instruction.memory.is_empty()).map(|it| it.memory.clear())
    }),
    ("one of several memory operands dropped", |v| {
        v.instruction(|op| op.instruction.memory.len() > 1).map(|it| _ = it.memory.pop())
    }),
    ("load and store exchanged", |v| {
        let operand = v.memory(|it| it.is(Load) != it.is(Store))?;
        [Load, Store].into_iter().for_each(|flag| operand.flags.set(flag, !operand.is(flag)));
        Some(())
    }),
    ("volatile added", |v| set(v, Volatile, true)),
    ("volatile dropped", |v| set(v, Volatile, false)),
    ("non-temporal added", |v| set(v, NonTemporal, true)),
    ("non-temporal dropped", |v| set(v, NonTemporal, false)),
    ("dereferenceable added", |v| set(v, Dereferenceable, true)),
    ("dereferenceable dropped", |v| set(v, Dereferenceable, false)),
    ("invariant added", |v| v.memory(|it| !it.is(Store)).map(|it| it.flags.set(Invariant, true))),
    ("invariant dropped", |v| set(v, Invariant, false)),
    ("a target's memory flag added", |v| borrow(v, |it| &mut it.target_flags)),
    ("a target's memory flag dropped", |v| clear(v, |it| &mut it.target_flags)),
    ("a size raised", |v| resize(v, |bytes| Some(2 * bytes))),
    ("a size lowered", |v| resize(v, |bytes| Some(bytes / 2))),
    ("a size made unknown", |v| resize(v, |_| None)),
    ("an alignment raised", |v| {
        let operand =
            v.memory(|it| it.base_alignment.is_none() && it.offset % (2 * it.alignment.max(1)) as i64 == 0)?;
        operand.alignment *= 2;
        Some(())
    }),
    ("an alignment lowered", |v| {
        v.memory(|it| it.alignment > 1).map(|it| (it.alignment, it.base_alignment) = (it.alignment / 2, None))
    }),
    ("a base alignment raised", |v| {
        v.memory(|it| it.base_alignment.is_some())?.base_alignment.as_mut().map(|it| *it *= 2)
    }),
    ("a pointer changed", change_pointer),
    ("a pointer made unknown", |v| {
        let operand = v.memory(|it| it.pointer != Pointer::Unknown)?;
        (operand.pointer, operand.offset, operand.base_alignment) = (Pointer::Unknown, 0, None);
        Some(())
    }),
    ("the offset from a pointer changed", |v| {
        let operand = v.memory(|it| it.pointer != Pointer::Unknown)?;
        operand.offset = operand.offset.wrapping_add(operand.base_alignment.unwrap_or(operand.alignment) as i64);
        Some(())
    }),
    ("an address space changed", |v| {
        let space = v.choices.pick(&[0, 1, 3, 4, 5]);
        v.memory(|it| it.address_space != space).map(|it| it.address_space = space)
    }),
    ("an ordering strengthened", |v| v.memory(|_| true).map(|it| it.ordering = Ordering::SequentiallyConsistent)),
    ("an ordering weakened", |v| v.memory(is_atomic).map(|it| it.ordering = weaker(it.ordering))),
    ("a failure ordering weakened", |v| {
        v.memory(|it| it.failure_ordering > Ordering::Monotonic).map(|it| it.failure_ordering = Ordering::Monotonic)
    }),
    ("a scope narrowed", |v| v.memory(is_atomic).map(|it| it.sync_scope = Some("\"singlethread\"".into()))),
    ("a scope widened", |v| clear(v, |it| &mut it.sync_scope)),
    ("alias metadata changed", |v| alias_field(v).and_then(|field| borrow(v, field))),
    ("alias metadata dropped", |v| alias_field(v).and_then(|field| clear(v, field))),
    ("range metadata changed", |v| borrow(v, |it| &mut it.other_metadata)),
    ("range metadata dropped", |v| clear(v, |it| &mut it.other_metadata)),
];

type Field = fn(&mut MemoryOperand) -> &mut Option<Name>;

fn alias_field(v: &mut Victim) -> Option<Field> {
    v.one_of::<Field>([|it| &mut it.tbaa, |it| &mut it.alias_scope, |it| &mut it.noalias] as [Field; 3])
}

fn all<'v>(v: &Victim<'v, '_>) -> impl Iterator<Item = &'v MemoryOperand> + use<'v> {
    v.program.function.instructions().flat_map(|instruction| &instruction.memory)
}

/// One of another access, to an access that has none.
fn add_operand(v: &mut Victim) -> Option<()> {
    let operand = v.one_of(all(v))?;
    let direction = if operand.is(Store) { Trait::Stores } else { Trait::Loads };
    let access = v.instruction(|op| is_access(op) && op.is(direction) && op.instruction.memory.is_empty())?;
    access.memory.push(operand.clone());
    Some(())
}

fn set(v: &mut Victim, flag: MemoryFlag, on: bool) -> Option<()> {
    v.memory(|it| it.is(flag) != on).map(|it| it.flags.set(flag, on))
}

/// Gives one operand what another has in this field.
fn borrow(v: &mut Victim, field: Field) -> Option<()> {
    let new = v.one_of(all(v).filter_map(|it| *field(&mut it.clone())))?;
    *field(v.memory(|it| *field(&mut it.clone()) != Some(new))?) = Some(new);
    Some(())
}

fn clear(v: &mut Victim, field: Field) -> Option<()> {
    *field(v.memory(|it| field(&mut it.clone()).is_some())?) = None;
    Some(())
}

fn resize(v: &mut Victim, size: fn(u64) -> Option<u64>) -> Option<()> {
    let operand = v.memory(|it| it.size.is_some_and(|bytes| size(bytes) != Some(0)))?;
    (operand.size, operand.value_type) = (size(operand.size?), None);
    Some(())
}

/// To that of another access, to a stack object, or to the constant pool.
fn change_pointer(v: &mut Victim) -> Option<()> {
    let objects = v.program.function.frame.objects.iter();
    let objects = objects.map(|it| if it.fixed { Pointer::FixedStack(it.id) } else { Pointer::Stack(it.id) });
    let known = all(v).map(|it| it.pointer).filter(|&pointer| pointer != Pointer::Unknown);
    let new = v.one_of(known.chain(objects).chain([Pointer::Table("constant-pool".into())]))?;
    v.memory(|it| it.pointer != new).map(|it| it.pointer = new)
}

fn is_atomic(operand: &MemoryOperand) -> bool {
    operand.ordering != Ordering::NotAtomic
}

fn weaker(ordering: Ordering) -> Ordering {
    match ordering {
        Ordering::NotAtomic | Ordering::Unordered | Ordering::Monotonic => Ordering::NotAtomic,
        Ordering::Acquire | Ordering::Release | Ordering::AcquireRelease | Ordering::SequentiallyConsistent => {
            Ordering::Monotonic
        }
    }
}
