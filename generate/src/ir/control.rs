//! Branches, loops and calls, and the frame of a function for a CPU.

use super::function::{Join, Statement};
use super::memory::{self, Pointer};
use super::types::{I32, Type, Value};
use super::{IrBuilder, Mix, arithmetic};

/// For passes that merge, reorder or bundle accesses.
const ACCESSES: Mix = &[
    (34, memory::run),
    (12, memory::single),
    (12, memory::derive),
    (8, memory::atomic),
    (3, memory::block),
    (3, memory::pressure),
    (8, arithmetic::integers),
    (3, arithmetic::fields),
    (5, arithmetic::selects),
    (2, arithmetic::lanes),
    (5, branch),
    (3, repeat),
    (3, call),
];

/// For passes that rewrite computations, copies and conditions.
const COMPUTATIONS: Mix = &[
    (6, memory::run),
    (8, memory::single),
    (4, memory::derive),
    (2, memory::atomic),
    (2, memory::pressure),
    (22, arithmetic::integers),
    (14, arithmetic::fields),
    (12, arithmetic::selects),
    (8, arithmetic::intrinsics),
    (3, arithmetic::floats),
    (3, arithmetic::lanes),
    (12, branch),
    (3, repeat),
    (6, call),
];

/// The passes for [`ACCESSES`] that several targets share.
const SCHEDULERS: [&str; 2] = ["machine-scheduler", "postmisched"];

/// A function as C has them. `for_accesses` names the target's own passes that work on loads and stores.
pub(crate) fn c_function(b: &mut IrBuilder, pass: &str, for_accesses: &[&str]) {
    b.function.attributes =
        b.weighted(&[(6, "nounwind"), (2, "nounwind optsize"), (2, "nounwind minsize optsize")]).to_owned();
    let restricted: &str = b.pick(&["", "noalias"]);
    for _ in 0..b.between(1, 3) {
        let attributes: &str = b.pick(&["", restricted]);
        let pointer: Pointer = if b.chance(15) { Pointer::object(b) } else { Pointer::argument(b, 0, attributes) };
        b.pointers.push(pointer);
    }
    b.output = Some(Pointer::argument(b, 0, restricted));
    b.write(if for_accesses.contains(&pass) || SCHEDULERS.contains(&pass) { ACCESSES } else { COMPUTATIONS });
    if b.chance(60) {
        b.function.returned = b.unused.pop();
    }
}

/// Writes statements whose values and pointers are not to be seen after them.
fn scoped<T>(b: &mut IrBuilder, write: impl FnOnce(&mut IrBuilder) -> T) -> (Vec<Statement>, T) {
    let (outer, since): (Vec<Statement>, usize) = (std::mem::take(&mut b.function.body), b.number());
    let (values, pointers): (usize, usize) = (b.values.len(), b.pointers.len());
    let result: T = write(b);
    memory::keep_results(b, since);
    b.values.truncate(values);
    b.pointers.truncate(pointers);
    (std::mem::replace(&mut b.function.body, outer), result)
}

pub(crate) fn branch(b: &mut IrBuilder) {
    let (condition, r#type): (String, Type) = (arithmetic::condition(b).name, b.integer_type());
    let outside: String = b.operand(r#type).name;
    let (body, inside): (Vec<Statement>, String) = scoped(b, |b| {
        (0..b.between(1, 2)).for_each(|_| b.piece());
        let inside: Value = b.operand(r#type);
        b.unused.retain(|value| *value != inside);
        inside.name
    });
    let (label, result): (usize, Value) = (b.number(), b.register(r#type));
    b.offer(result.clone());
    b.unused.push(result.clone());
    b.function.body.push(Statement::If { label, condition, body, join: Some(Join { result, outside, inside }) });
}

/// A loop that walks a pointer.
pub(crate) fn repeat(b: &mut IrBuilder) {
    let Some(base) = memory::any_pointer(b, |each| !each.is_bounded) else { return };
    let (count, distance): (String, i64) = (b.masked(I32, 15).name, b.pick(&[4, 8, 8, 16, 32, -8, -16]));
    let (label, result): (usize, Value) = (b.number(), b.register(base.value.r#type));
    let walker: Pointer = Pointer { value: result.clone(), alignment: base.alignment.min(distance.abs()), ..base };
    let (body, inside): (Vec<Statement>, String) = scoped(b, |b| {
        b.pointers.extend([walker.clone(), walker.clone(), walker.clone()]);
        memory::run(b);
        b.piece();
        walker.plus(b, distance).value.name
    });
    let join: Option<Join> = Some(Join { result, outside: base.value.name, inside });
    b.function.body.push(Statement::Loop { label, count, body, join });
}

/// Arguments and results make copies between registers, and the call takes most registers away.
pub(crate) fn call(b: &mut IrBuilder) {
    let argument = |b: &mut IrBuilder| -> Value {
        let r#type: Type = if b.chance(70) { b.integer_type() } else { b.any_type() };
        b.operand(r#type)
    };
    let arguments: Vec<Value> = (0..b.between(0, 6)).map(|_| argument(b)).collect();
    let result: Type = b.integer_type();
    let suffixes: String = arguments.iter().map(|each| format!("_{}", each.r#type.suffix())).collect();
    b.call(result, &format!("{}_of{suffixes}", result.suffix()), &arguments);
}
