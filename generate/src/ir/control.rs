//! Branches, loops and calls, and the frame of a function for a CPU.

use super::function::{Arm, Fork, Join, Statement};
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

/// What C and C++ have beyond those, for the passes that work on control flow, registers and the frame.
const CONSTRUCTS: Mix = &[
    (8, alternatives),
    (4, switch),
    (8, recurrence),
    (3, invoke),
    (2, assembly),
    (2, asm_goto),
    (4, scoped_local),
    (2, arithmetic::division),
    (2, memory::compare_and_swap),
];

const ATTRIBUTES: [(u32, &str); 5] = [
    (10, "nounwind"),
    (4, "nounwind optsize"),
    (4, "nounwind minsize optsize"),
    (1, "uwtable"),
    (1, r#""frame-pointer"="all""#),
];

/// A function as C has them. `for_accesses` names the target's own passes that work on loads and stores.
pub(crate) fn c_function(b: &mut IrBuilder, pass: Option<&str>, for_accesses: &[&str]) {
    b.function.attributes = b.recipe.weighted(&ATTRIBUTES).to_owned();
    if b.recipe.chance(15) {
        b.function.convention = b.recipe.pick(b.conventions);
    }
    let restricted: &str = b.pick(&["", "noalias"]);
    for _ in 0..b.between(1, 3) {
        let attributes: &str = b.pick(&["", restricted]);
        let pointer: Pointer = if b.chance(15) { Pointer::object(b) } else { Pointer::argument(b, 0, attributes) };
        b.pointers.push(pointer);
    }
    b.output = Some(Pointer::argument(b, 0, restricted));
    let mixes: &[Mix] = match pass {
        Some(pass) if for_accesses.contains(&pass) || SCHEDULERS.contains(&pass) => &[ACCESSES],
        None if b.recipe.chance(30) => &[ACCESSES, CONSTRUCTS],
        _ => &[COMPUTATIONS, CONSTRUCTS],
    };
    b.write(mixes);
    // The callee of a tail call may not use the caller's locals.
    if b.recipe.chance(10) && !b.function.to_string().contains("alloca") {
        memory::keep_results(b, 0);
        let (r#type, text) = callee(b);
        b.function.returned = Some(b.step(r#type, format!("tail {text}")));
    } else if b.chance(60) {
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

/// A few pieces, and a value that they give.
fn arm(b: &mut IrBuilder, r#type: Type, fewest_pieces: i64) -> Arm {
    let (body, value): (Vec<Statement>, String) = scoped(b, |b| {
        (0..b.between(fewest_pieces, fewest_pieces + 1)).for_each(|_| b.piece());
        let inside: Value = b.operand(r#type);
        b.unused.retain(|value| *value != inside);
        inside.name
    });
    Arm { body, value }
}

fn joined(b: &mut IrBuilder, r#type: Type) -> (usize, Value) {
    let (label, result): (usize, Value) = (b.number(), b.register(r#type));
    b.offer(result.clone());
    b.unused.push(result.clone());
    (label, result)
}

pub(crate) fn branch(b: &mut IrBuilder) {
    let (condition, r#type): (String, Type) = (arithmetic::condition(b).name, b.integer_type());
    let outside: String = b.operand(r#type).name;
    let Arm { body, value: inside } = arm(b, r#type, 1);
    let (label, result) = joined(b, r#type);
    b.function.body.push(Statement::If { label, condition, body, join: Join { result, outside, inside } });
}

fn fork(b: &mut IrBuilder, kind: Fork, operand: Value, arms: i64) {
    let r#type: Type = b.integer_type();
    let arms: Vec<Arm> = (0..arms).map(|_| arm(b, r#type, i64::from(kind == Fork::Branch))).collect();
    let (label, result) = joined(b, r#type);
    b.function.body.push(Statement::Fork { label, kind, operand: operand.name, arms, result });
}

pub(crate) fn alternatives(b: &mut IrBuilder) {
    let condition: Value = arithmetic::condition(b);
    fork(b, Fork::Branch, condition, 2);
}

/// Dense enough for a jump table, or not.
pub(crate) fn switch(b: &mut IrBuilder) {
    let (operand, step, arms): (Value, usize, i64) = (b.variable(I32), b.pick(&[1, 1, 1, 7]), b.between(3, 6));
    fork(b, Fork::Switch(step), operand, arms);
}

fn invoke(b: &mut IrBuilder) {
    let operand: Value = b.operand(I32);
    b.declare("@may_throw", format!("declare void @may_throw({I32})"));
    b.declare("@personality", format!("declare {I32} @personality(...)"));
    fork(b, Fork::Invoke, operand, 2);
}

fn asm_goto(b: &mut IrBuilder) {
    b.has_asm_goto = true;
    let operand: Value = b.variable(I32);
    fork(b, Fork::AsmGoto, operand, 2);
}

/// Its text is empty, so its output is tied to an input.
fn assembly(b: &mut IrBuilder) {
    let (kept, other): (Value, Value) = (b.variable(I32), b.variable(I32));
    let (effects, constraints) =
        b.pick(&[("", "=r,0,r"), ("sideeffect ", "=r,0,r"), ("sideeffect ", "=r,0,r,~{memory}")]);
    let (percent, registers) = (b.pick(&[0, 15, 100]), b.clobberable.clone());
    let clobbers: String = registers.iter().filter(|_| b.chance(percent)).map(|it| format!(",~{{{it}}}")).collect();
    b.compute(I32, format!("call {I32} asm {effects}\"\", \"{constraints}{clobbers}\"({kept}, {other})"));
}

/// Two such locals may share their bytes.
fn scoped_local(b: &mut IrBuilder) {
    for _ in 0..b.between(1, 2) {
        let (body, ()) = scoped(b, |b| {
            let local: Pointer = Pointer::scoped_local(b);
            b.pointers.extend([local.clone(), local.clone(), local.clone()]);
            memory::single(b);
            b.piece();
            memory::mark_lifetime(b, "end", &local.value);
        });
        b.function.body.extend(body);
    }
}

/// A loop that carries values round, one of which may be the old value of another. It may start past its bound.
pub(crate) fn recurrence(b: &mut IrBuilder) {
    let start: String = if b.chance(40) { b.masked(I32, 7).name } else { "0".to_owned() };
    let count: String = if b.chance(70) { b.masked(I32, 15).name } else { b.between(2, 40).to_string() };
    let (r#type, label): (Type, usize) = (b.integer_type(), b.number());
    let join =
        |b: &mut IrBuilder| Join { outside: b.operand(r#type).name, result: b.register(r#type), inside: String::new() };
    let mut joins: Vec<Join> = (0..b.between(1, 3)).map(|_| join(b)).collect();
    let (body, ()) = scoped(b, |b| {
        joins.iter().for_each(|join| b.offer(join.result.clone()));
        (0..b.between(1, 2)).for_each(|_| b.piece());
        let old: Vec<Value> = joins.iter().map(|join| join.result.clone()).collect();
        for (join, own) in joins.iter_mut().zip(&old) {
            let (other, operation): (Value, &str) = (b.operand(r#type), b.pick(&["add", "xor", "mul"]));
            let moved: &Value = &old[b.below(old.len())];
            let is_moved: bool = moved != own && b.chance(50);
            join.inside = if is_moved {
                moved.name.clone()
            } else {
                b.step(r#type, format!("{operation} {own}, {}", other.name)).name
            };
        }
    });
    for join in &joins {
        b.offer(join.result.clone());
        b.unused.push(join.result.clone());
    }
    let (is_signed, is_asm_target): (bool, bool) = (b.chance(50), b.has_asm_goto && b.chance(30));
    b.function.body.push(Statement::Loop { label, start, count, is_signed, is_asm_target, body, joins });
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
    let joins: Vec<Join> = vec![Join { result, outside: base.value.name, inside }];
    let start: String = "0".to_owned();
    b.function.body.push(Statement::Loop { label, start, count, is_signed: false, is_asm_target: false, body, joins });
}

/// Arguments and results make copies between registers, and the call takes most registers away.
pub(crate) fn call(b: &mut IrBuilder) {
    let (r#type, text) = callee(b);
    b.compute(r#type, text);
}

/// The type and the text of a call. Some have too many arguments for the registers.
fn callee(b: &mut IrBuilder) -> (Type, String) {
    let argument = |b: &mut IrBuilder| -> Value {
        let r#type: Type = if b.chance(70) { b.integer_type() } else { b.any_type() };
        b.operand(r#type)
    };
    let arguments: Vec<Value> = (0..b.pick(&[0, 1, 2, 3, 4, 5, 6, 11])).map(|_| argument(b)).collect();
    let result: Type = b.integer_type();
    let suffixes: String = arguments.iter().map(|each| format!("_{}", each.r#type.suffix())).collect();
    let others: &[&str] = b.conventions;
    let convention: &str = if b.chance(25) { b.pick(others) } else { "ccc" };
    let name: String = format!("{convention}_{}_of{suffixes}", result.suffix());
    (result, b.callee(format!("{convention} {result}"), &name, &arguments))
}
