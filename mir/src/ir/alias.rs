//! Why two accesses do not overlap.

use std::fmt;
use std::ops::Range;

use super::IrModule;
use super::address::{Address, Object};
use super::values::{Body, Value};
use crate::{MemoryFlag, MemoryOperand, Pointer};

/// Why two accesses do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Disjoint {
    DistinctObjects,
    NoAliasArgument,
    DisjointOffsets,
    InBounds,
    Tbaa,
    AliasScopes,
    ConstantMemory,
}

impl fmt::Display for Disjoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::DistinctObjects => "distinct objects",
            Self::NoAliasArgument => "noalias argument",
            Self::DisjointOffsets => "disjoint offsets from one pointer",
            Self::InBounds => "an in-bounds offset",
            Self::Tbaa => "type-based alias analysis",
            Self::AliasScopes => "alias scopes",
            Self::ConstantMemory => "constant memory",
        })
    }
}

impl IrModule {
    /// The reason why the two accesses of `function` do not overlap, if the IR gives one.
    ///
    /// It holds within one iteration of each loop around them, as LLVM's own answers do.
    pub fn disjoint(&self, function: &str, a: &MemoryOperand, b: &MemoryOperand) -> Option<Disjoint> {
        let no_body = Body::default();
        let body = self.body(function).unwrap_or(&no_body);
        let (first, second) = (self.value(a.pointer), self.value(b.pointer));
        let (one, other) = (Address::of(&first, body), Address::of(&second, body));
        let distance = one.distance_to(&other);
        if distance.as_ref().is_some_and(|distance| lie_apart(a, b, distance.bytes, distance.bits)) {
            return Some(Disjoint::DisjointOffsets);
        }
        let (firsts, seconds) = (body.objects(&first, self), body.objects(&second, self));
        let is_outside =
            |objects: &[Object]| objects.iter().all(|each| matches!(each, Object::Global(_) | Object::Argument(_)));
        let in_frame = |memory: &MemoryOperand| matches!(memory.pointer, Pointer::Stack(_));
        if (in_frame(a) && is_outside(&seconds)) || (in_frame(b) && is_outside(&firsts)) {
            return Some(Disjoint::DistinctObjects);
        }
        let mut reasons = all_pairs(&firsts, &seconds).map(|(x, y)| separation(body, x, y));
        let by_objects = reasons.try_fold(Disjoint::DistinctObjects, |worst, reason| Some(worst.max(reason?)));
        // All other reasons let two reads overlap.
        if !a.is(MemoryFlag::Store) && !b.is(MemoryFlag::Store) {
            return by_objects.filter(|&reason| reason == Disjoint::DistinctObjects);
        }
        let holds = |answer: Option<bool>, reason: Disjoint| answer?.then_some(reason);
        let lies_past = |ahead, behind| self.lies_past(body, ahead, behind);
        by_objects
            .or_else(|| holds(lies_past((&one, a), (&other, b)), Disjoint::InBounds))
            .or_else(|| holds(lies_past((&other, b), (&one, a)), Disjoint::InBounds))
            .or_else(|| holds(self.metadata.types_differ(a, b), Disjoint::Tbaa))
            .or_else(|| holds(self.metadata.excludes(a, b), Disjoint::AliasScopes))
            .or_else(|| holds(self.metadata.excludes(b, a), Disjoint::AliasScopes))
            .or_else(|| {
                (self.reads_constant(a, &firsts) || self.reads_constant(b, &seconds))
                    .then_some(Disjoint::ConstantMemory)
            })
    }

    /// A pointer that `inbounds` steps have moved forwards is at least that far into its object. So it misses an access
    /// that ends earlier in an `alloca` or a global, whether or not that is its object.
    fn lies_past(
        &self,
        body: &Body,
        (ahead, first): (&Address, &MemoryOperand),
        (behind, second): (&Address, &MemoryOperand),
    ) -> Option<bool> {
        let starts_object: bool = match body.definition(behind.base) {
            Value::Global(name) => !self.aliases.contains(name),
            other => matches!(other, Value::Alloca { .. }),
        };
        let start =
            |address: &Address, access: &MemoryOperand| i128::from(address.constant) + i128::from(access.offset);
        let has_moved: bool = ahead.is_in_bounds && ahead.constant > 0 && ahead.is_constant();
        Some(
            has_moved
                && starts_object
                && behind.is_constant()
                && start(ahead, first) >= start(behind, second) + i128::from(second.size?),
        )
    }

    /// The `alloca`s and other local objects that `pointer` may point into: none if it comes from the caller or is a
    /// global. `None` if that is not known.
    pub fn locals_behind(&self, function: &str, pointer: Pointer) -> Option<Vec<String>> {
        let (body, value) = (self.body(function)?, self.value(pointer));
        let mut locals = Vec::new();
        for object in body.objects(&value, self) {
            match object {
                Object::Local(name) => locals.push(name.to_owned()),
                Object::Global(_) | Object::Argument(_) | Object::NoAliasArgument(_) => {}
                Object::Fetched(_) | Object::Returned | Object::Unknown => return None,
            }
        }
        Some(locals)
    }

    /// Whether LLVM's own analysis might separate two accesses that [`Self::disjoint`] cannot.
    pub fn may_know_more(&self, function: &str, a: &MemoryOperand, b: &MemoryOperand) -> bool {
        let names_ir = |memory: &MemoryOperand| {
            matches!(memory.pointer, Pointer::Value(_) | Pointer::Global(_) | Pointer::Constant(_))
        };
        if !names_ir(a) || !names_ir(b) {
            return false;
        }
        let Some(body) = self.body(function) else { return false };
        if a.pointer == b.pointer {
            return lie_apart(a, b, 0, 64);
        }
        let has_unread_tags = a.tbaa.and(b.tbaa).is_some() && self.metadata.types_differ(a, b).is_none();
        let (first, second) = (self.value(a.pointer), self.value(b.pointer));
        // Each target has an analysis of its own for address spaces.
        if has_unread_tags || self.has_separate_storage || a.address_space != b.address_space {
            return true;
        }
        // LLVM knows the ranges and bits of indices.
        if let Some(distance) = Address::of(&first, body).distance_to(&Address::of(&second, body)) {
            return !distance.is_exact;
        }
        let (firsts, seconds) = (body.objects(&first, self), body.objects(&second, self));
        // It follows `inbounds` offsets that share their variables, too.
        let may_lie_past = |[ahead, behind]: [&Value; 2], access: &MemoryOperand| {
            let (ahead, behind) = (Address::of(ahead, body), Address::of(behind, body));
            let gap = u64::try_from(ahead.constant.wrapping_sub(behind.constant)).ok();
            matches!(behind.base, Value::Global(_)) && gap.zip(access.size).is_some_and(|(gap, size)| gap >= size)
        };
        if may_lie_past([&first, &second], b) || may_lie_past([&second, &first], a) {
            return true;
        }
        let is_open = |x, y, access: &MemoryOperand, pointer: &Value| match (x, y) {
            (Object::Unknown | Object::Returned, _) => true,
            // It compares offsets through `phi` and `select`.
            _ if x == y => true,
            // It knows whether the object had been captured yet.
            (Object::Local(_) | Object::NoAliasArgument(_), Object::Fetched(_)) => true,
            // It knows that a small object cannot hold a large access.
            (Object::Global(name), _) => {
                let extent = self
                    .extent(body, pointer)
                    .max(access.size.map(|size| size.saturating_add(access.offset.unsigned_abs())));
                self.global(name).and_then(|global| global.size).is_some_and(|size| Some(size) < extent)
            }
            _ => false,
        };
        // It pairs the arms of two `phi`s or `select`s, so it need not separate every pair.
        let some_are_apart = firsts.len() > 1
            && seconds.len() > 1
            && all_pairs(&firsts, &seconds).any(|(x, y)| separation(body, x, y).is_some());
        some_are_apart
            || all_pairs(&firsts, &seconds).any(|(x, y)| is_open(x, y, b, &second) || is_open(y, x, a, &first))
    }

    /// The offsets from `pointer` that can be read without a fault throughout `function`.
    pub fn dereferenceable(&self, function: &str, pointer: Pointer) -> Option<Range<i64>> {
        let (value, body) = (self.value(pointer), self.body(function)?);
        let address = Some(Address::of(&value, body)).filter(Address::is_constant)?;
        let size = i64::try_from(self.extent(body, address.base)?).ok()?;
        Some(address.constant.checked_neg()?..size.checked_sub(address.constant)?)
    }

    /// How many bytes are known to exist at `base`.
    fn extent(&self, body: &Body, base: &Value) -> Option<u64> {
        match body.definition(base) {
            Value::Global(name) => self.global(name).filter(|global| !global.may_be_null)?.size,
            Value::Alloca { size } => *size,
            Value::Argument { dereferenceable: bytes @ 1.., .. } => Some(*bytes),
            _ => None,
        }
    }

    fn value(&self, pointer: Pointer) -> Value {
        match pointer {
            Pointer::Value(name) => Value::Local(name.to_string()),
            Pointer::Global(name) => Value::Global(name.to_string()),
            Pointer::Constant(text) => Value::constant(&text, &self.layout),
            _ => Value::Other,
        }
    }

    fn reads_constant(&self, memory: &MemoryOperand, objects: &[Object]) -> bool {
        let is_constant = |object: &Object| matches!(object, Object::Global(name) if self.global(name).is_some_and(|global| global.is_constant));
        !memory.is(MemoryFlag::Store)
            && (matches!(memory.pointer, Pointer::Table(_))
                || objects.iter().all(is_constant)
                || self.metadata.is_constant(memory))
    }
}

fn all_pairs<'s, 'a>(
    firsts: &'s [Object<'a>],
    seconds: &'s [Object<'a>],
) -> impl Iterator<Item = (Object<'a>, Object<'a>)> + 's {
    firsts.iter().flat_map(move |&x| seconds.iter().map(move |&y| (x, y)))
}

/// Whether the bytes differ, given the low `bits` bits of the distance from the pointer of `a` to that of `b`.
fn lie_apart(a: &MemoryOperand, b: &MemoryOperand, distance: i64, bits: u64) -> bool {
    let modulus = 1i128 << bits;
    let gap = (i128::from(distance) + i128::from(b.offset) - i128::from(a.offset)).rem_euclid(modulus);
    a.size.zip(b.size).is_some_and(|(first, second)| i128::from(first) <= gap && gap + i128::from(second) <= modulus)
}

fn separation(body: &Body, x: Object, y: Object) -> Option<Disjoint> {
    kept_from(body, x, y).max(kept_from(body, y, x))
}

/// What about `x` keeps it apart from `y`.
fn kept_from(body: &Body, x: Object, y: Object) -> Option<Disjoint> {
    let reason = match x {
        _ if x == y => return None,
        Object::NoAliasArgument(_) => Disjoint::NoAliasArgument,
        _ => Disjoint::DistinctObjects,
    };
    let is_apart = match (x, y) {
        (Object::Global(_), Object::Global(_)) => true,
        (Object::Local(name) | Object::NoAliasArgument(name), Object::Fetched(_) | Object::Returned) => {
            !body.captured.contains(name)
        }
        (Object::Local(_) | Object::NoAliasArgument(_), _) => y != Object::Unknown,
        _ => false,
    };
    is_apart.then_some(reason)
}
