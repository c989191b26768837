//! Loads and stores: runs of neighbours, and what may stand between them.

use super::IrBuilder;
use super::types::{F32, I1, I8, I16, I32, I64, Type, Value};

/// That of every pointer argument, global and local.
const ALIGNMENT: i64 = 16;
/// Every offset and index from an object of this size stays inside it.
const OBJECT_BYTES: i64 = 1 << 11;
const ORDERINGS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];

#[derive(Clone)]
pub(crate) struct Pointer {
    pub value: Value,
    pub alignment: i64,
    /// It is the start of a small object, and not the middle of a large one.
    pub is_bounded: bool,
    pub is_read_only: bool,
}

impl Pointer {
    pub fn argument(b: &mut IrBuilder, space: u32, attributes: &'static str) -> Self {
        let value: Value = b.parameter(Type::pointer(space), attributes);
        Self { value, alignment: ALIGNMENT, is_bounded: false, is_read_only: false }
    }

    /// A global, or a local that a callee has filled.
    pub fn object(b: &mut IrBuilder) -> Self {
        let r#type: Type = Type::pointer(0);
        let value: Value = if b.chance(50) {
            let name: &str = b.pick(&["@table", "@state"]);
            b.declare(name, format!("{name} = external dso_local global [{OBJECT_BYTES} x i8], align {ALIGNMENT}"));
            Value::new(r#type, name)
        } else {
            let local: Value = b.step(r#type, format!("alloca [{OBJECT_BYTES} x i8], align {ALIGNMENT}"));
            b.call_for_effect("fill", std::slice::from_ref(&local));
            local
        };
        Self { value, alignment: ALIGNMENT, is_bounded: true, is_read_only: false }
    }

    /// A local whose lifetime begins here.
    pub(super) fn scoped_local(b: &mut IrBuilder) -> Self {
        let value: Value = b.register(Type::pointer(0));
        b.function.locals.push((value.name.clone(), format!("[{OBJECT_BYTES} x i8], align {ALIGNMENT}")));
        mark_lifetime(b, "start", &value);
        b.call_for_effect("fill", std::slice::from_ref(&value));
        Self { value, alignment: ALIGNMENT, is_bounded: true, is_read_only: false }
    }

    pub fn plus(&self, b: &mut IrBuilder, offset: i64) -> Self {
        if offset == 0 { self.clone() } else { self.advanced(b, &Value::new(I32, offset), 1, offset) }
    }

    /// `multiple` divides the distance.
    fn advanced(&self, b: &mut IrBuilder, index: &Value, stride: i64, multiple: i64) -> Self {
        let element: String = if stride == 1 { "i8".to_owned() } else { format!("[{stride} x i8]") };
        let bounds: &str = if b.chance(75) { "inbounds " } else { "" };
        let value: Value =
            b.step(self.value.r#type, format!("getelementptr {bounds}{element}, {}, {index}", self.value));
        Self { value, alignment: self.alignment.min(1 << multiple.trailing_zeros()), ..*self }
    }

    /// The end of an access of this type.
    fn operand(&self, b: &mut IrBuilder, r#type: Type) -> String {
        let promised: i64 = b.weighted(&[(14, (r#type.bytes() as u64).next_power_of_two() as i64), (4, 16), (2, 4)]);
        format!("{}, align {}", self.value, promised.min(self.alignment))
    }
}

/// LLVM 22 has dropped the size, and still reads it.
pub(super) fn mark_lifetime(b: &mut IrBuilder, edge: &str, local: &Value) {
    b.call_for_effect(&format!("llvm.lifetime.{edge}.p0"), &[Value::new(I64, OBJECT_BYTES), local.clone()]);
}

pub(crate) fn any_pointer(b: &mut IrBuilder, is_wanted: impl Fn(&Pointer) -> bool) -> Option<Pointer> {
    let mut wanted: Vec<Pointer> = b.pointers.iter().filter(|each| is_wanted(each)).cloned().collect();
    (!wanted.is_empty()).then(|| wanted.swap_remove(b.below(wanted.len())))
}

/// An offset in elements of this size: small, or beside a power of two, where encodings end.
pub(crate) fn offset(b: &mut IrBuilder, size: i64) -> i64 {
    let elements: i64 = match b.below(5) {
        0 => (1 << b.between(4, 12)) + b.between(-4, 1),
        1 => (1 << b.between(7, 13)) / size + b.between(-4, 1),
        _ => b.between(0, 4),
    };
    elements.max(0) * size
}

fn start(b: &mut IrBuilder, base: &Pointer, size: i64) -> i64 {
    let offset: i64 = offset(b, size) + if b.chance(6) { b.pick(&[1, 2, 4]) } else { 0 };
    match base.is_bounded {
        true => offset % (OBJECT_BYTES / 2),
        false if b.chance(25) => -offset,
        false => offset,
    }
}

fn volatility(b: &mut IrBuilder) -> &'static str {
    if b.chance(4) { "volatile " } else { "" }
}

fn load(b: &mut IrBuilder, at: &Pointer, r#type: Type) -> Value {
    let text: String = format!("load {}{type}, {}", volatility(b), at.operand(b, r#type));
    b.compute(r#type, text)
}

fn store(b: &mut IrBuilder, at: &Pointer, value: &Value) {
    let text: String = format!("store {}{value}, {}", volatility(b), at.operand(b, value.r#type));
    b.effect(text);
}

/// The positions of a few neighbours, in some order, with now and then a gap or a repeat.
pub(crate) fn neighbours(b: &mut IrBuilder) -> Vec<i64> {
    let (count, stride): (i64, i64) = (b.weighted(&[(5, 2), (3, 3), (3, 4), (1, 6)]), b.weighted(&[(9, 1), (1, 2)]));
    let mut positions: Vec<i64> = (0..count).map(|position| position * stride).collect();
    if b.chance(15) {
        positions.push(b.between(0, count));
    }
    match b.below(4) {
        0 => positions.reverse(),
        1 => b.shuffle(&mut positions),
        _ => {}
    }
    positions
}

/// Neighbouring accesses, with other pieces among them.
pub(crate) fn run(b: &mut IrBuilder) {
    let Some(base) = any_pointer(b, |_| true) else { return };
    let (usual, stores): (Type, u32) =
        (b.any_type(), if base.is_read_only { 0 } else { b.pick(&[0, 0, 100, 100, 50]) });
    let (first, constants): (i64, u32) = (start(b, &base, usual.bytes()), b.pick(&[0, 20, 100]));
    let (zero, extends): (bool, bool) = (b.chance(40), b.chance(25));
    for position in neighbours(b) {
        let r#type: Type = if b.chance(10) { b.any_type() } else { usual };
        let at: Pointer = base.plus(b, first + position * usual.bytes());
        if b.chance(stores) {
            let value: Value = match b.chance(constants) {
                true if zero => Value::new(r#type, "zeroinitializer"),
                true => b.constant(r#type),
                false => b.variable(r#type),
            };
            store(b, &at, &value);
        } else {
            let (value, word): (Value, Type) = (load(b, &at, r#type), b.word);
            if extends && r#type.is_integer() && r#type.bits() < word.bits() {
                let cast: &str = b.pick(&["sext", "sext", "zext"]);
                b.compute(word, format!("{cast} {value} to {word}"));
            }
        }
        if b.chance(35) {
            b.piece();
        }
    }
}

pub(crate) fn single(b: &mut IrBuilder) {
    let Some(base) = any_pointer(b, |_| true) else { return };
    let r#type: Type = b.any_type();
    let offset: i64 = start(b, &base, r#type.bytes());
    let at: Pointer = base.plus(b, offset);
    if base.is_read_only || b.chance(50) {
        load(b, &at, r#type);
    } else {
        let value: Value = b.operand(r#type);
        store(b, &at, &value);
    }
}

/// A new pointer: at an index, or a step on from one that may just have been used, as in a walk through an array.
pub(crate) fn derive(b: &mut IrBuilder) {
    let Some(base) = any_pointer(b, |each| !each.is_bounded) else { return };
    let r#type: Type = b.any_type();
    let derived: Pointer = if b.chance(50) {
        let mask: i64 = b.pick(&[7, 0xff, 0xffff]);
        let index: Value = b.masked(I32, mask);
        base.advanced(b, &index, r#type.bytes(), r#type.bytes())
    } else {
        let distance: i64 = b.pick(&[1, 2, 2, 3, 4, -1, -2, 32, 64]) * r#type.bytes();
        if b.chance(50) {
            load(b, &base, r#type);
        }
        let stepped: Pointer = base.plus(b, distance);
        b.unused.push(stepped.value.clone());
        stepped
    };
    b.pointers.push(derived);
}

/// No other thread may touch what a `noalias` pointer reaches, so LLVM is free to move it across an atomic access.
fn is_private(b: &IrBuilder) -> bool {
    b.function.parameters.iter().any(|(_, attributes)| attributes.contains("noalias"))
}

pub(crate) fn compare_and_swap(b: &mut IrBuilder) {
    let r#type: Type = b.pick(&[I8, I32, I32]);
    let Some(at) = any_pointer(b, |each| !each.is_read_only && each.alignment >= 4).filter(|_| !is_private(b)) else {
        return;
    };
    let (expected, new, ordering): (Value, Value, &str) = (b.operand(r#type), b.operand(r#type), b.pick(&ORDERINGS));
    b.first_of_pair(r#type, I1, format!("cmpxchg {}, {expected}, {new} {ordering} monotonic, align 4", at.value));
}

/// An atomic access or a fence.
pub(crate) fn atomic(b: &mut IrBuilder) {
    if is_private(b) {
        return single(b);
    }
    let word: Type = b.word;
    let r#type: Type = b.weighted(&[(1, I8), (1, I16), (4, I32), (4, word)]);
    let size: i64 = r#type.bytes();
    let Some(base) = any_pointer(b, |each| !each.is_read_only && each.alignment >= size) else { return };
    let offset: i64 = b.pick(&[0, 0, 1, 2, 8]) * size;
    let (at, value): (Value, Value) = (base.plus(b, offset).value, b.operand(r#type));
    match b.below(8) {
        0..3 => {
            let ordering: &str = b.pick(&["unordered", "monotonic", "acquire", "acquire", "seq_cst"]);
            b.compute(r#type, format!("load atomic {type}, {at} {ordering}, align {size}"));
        }
        3..6 => {
            let ordering: &str = b.pick(&["unordered", "monotonic", "release", "release", "seq_cst"]);
            b.effect(format!("store atomic {value}, {at} {ordering}, align {size}"));
        }
        6 if r#type == I32 && b.chance(30) => {
            let (operation, value): (&str, Value) = (b.pick(&["fadd", "fsub"]), b.operand(F32));
            b.compute(F32, format!("atomicrmw {operation} {at}, {value} monotonic, align {size}"));
        }
        6 => {
            let operation: &str = b.pick(&["add", "xchg", "or", "nand", "umax"]);
            let ordering: &str = b.pick(&ORDERINGS);
            b.compute(r#type, format!("atomicrmw {operation} {at}, {value} {ordering}, align {size}"));
        }
        _ => {
            let ordering: &str = b.pick(&ORDERINGS[1..]);
            b.effect(format!("fence {ordering}"));
        }
    }
}

/// A short `memmove` or `memset`, which becomes a run.
pub(crate) fn block(b: &mut IrBuilder) {
    let (Some(to), Some(from)) = (any_pointer(b, |each| !each.is_read_only), any_pointer(b, |_| true)) else { return };
    let length: Value = Value::new(I32, b.pick(&[1, 4, 4, 8]) * b.between(2, 9));
    let offset: i64 = start(b, &to, 4);
    let to: Pointer = to.plus(b, offset);
    let (name, source): (String, Value) = match b.chance(60) {
        true => (format!("memmove.{}.{}", to.value.r#type.suffix(), from.value.r#type.suffix()), from.value.clone()),
        false => (format!("memset.{}", to.value.r#type.suffix()), b.operand(I8)),
    };
    let aligned = |at: &Pointer| Value { name: format!("align {} {}", at.alignment, at.value.name), ..at.value };
    let source: Value = if source == from.value { aligned(&from) } else { source };
    b.call_for_effect(&format!("llvm.{name}.i32"), &[aligned(&to), source, length, Value::new(I1, false)]);
}

/// Many values that stay alive to the end, so that registers run short.
pub(crate) fn pressure(b: &mut IrBuilder) {
    let Some(base) = any_pointer(b, |_| true) else { return };
    let r#type: Type = b.any_type();
    for position in 0..b.pick(&[6, 10, 14, 30]) {
        let at: Pointer = base.plus(b, position * r#type.bytes());
        let text: String = format!("load volatile {type}, {}", at.operand(b, r#type));
        b.compute(r#type, text);
    }
}

/// Stores the unused results that are newer than register number `since`.
pub(super) fn keep_results(b: &mut IrBuilder, since: usize) {
    let Some(output) = b.output.clone() else { return };
    let is_newer = |value: &&Value| value.name[2..].parse().is_ok_and(|number: usize| number > since);
    let mut results: Vec<Value> = b.unused.iter().filter(is_newer).cloned().collect();
    if b.chance(30) {
        b.shuffle(&mut results);
    }
    let (is_dense, mut offset): (bool, i64) = (b.chance(50), 0);
    for value in results {
        let size: i64 =
            if value.r#type.is_pointer() { 8 } else { (value.r#type.bytes() as u64).next_power_of_two() as i64 };
        let size: i64 = size.min(ALIGNMENT);
        if is_dense {
            offset = (offset + size - 1) / size * size;
            let at: Value = output.plus(b, offset).value;
            b.effect(format!("store {value}, {at}, align {size}"));
            offset += size.max(value.r#type.bytes());
        } else {
            b.effect(format!("store volatile {value}, {}, align {size}", output.value));
        }
    }
}
