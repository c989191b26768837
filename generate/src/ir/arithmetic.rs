//! Computations, in the shapes that instruction selection and the peephole passes look for.

use super::IrBuilder;
use super::types::{F32, I1, I8, I16, I32, I64, Type, Value};

const PREDICATES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];

/// A few operations, each on the result of the last.
pub(crate) fn integers(b: &mut IrBuilder) {
    let r#type: Type = b.integer_type();
    let mut left: Value = b.variable(r#type);
    for _ in 0..b.between(1, 3) {
        let operation: &str = b.pick(&["add", "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr"]);
        let most: i64 = i64::from(r#type.bits()) - 1;
        let right: Value = match operation.contains("sh") {
            true if b.chance(20) => b.masked(r#type, most),
            true if b.chance(50) => Value::new(r#type, b.pick(&[1, 2, 8, 16, 24, 32]).min(most)),
            true => Value::new(r#type, b.between(1, most)),
            false => b.operand(r#type),
        };
        left = b.compute(r#type, format!("{operation} {left}, {}", right.name));
    }
}

/// Takes a byte, a half or a word out of an integer, and may put it into another.
pub(crate) fn fields(b: &mut IrBuilder) {
    let (whole, part): (Type, Type) = b.pick(&[(I32, I8), (I32, I16), (I32, I16), (I64, I32), (I64, I16)]);
    let position = |b: &mut IrBuilder| b.below((whole.bits() / part.bits()) as usize) as u32 * part.bits();
    let (source, from): (Value, u32) = (b.variable(whole), position(b));
    let shifted: Value = b.step(whole, format!("lshr {source}, {from}"));
    let field: Value = b.compute(part, format!("trunc {shifted} to {part}"));
    if b.chance(25) {
        return;
    }
    let cast: &str = b.pick(&["zext", "sext"]);
    let wide: Value = b.compute(whole, format!("{cast} {field} to {whole}"));
    let (other, to, operation): (Value, u32, &str) =
        (b.operand(whole), position(b), b.pick(&["or", "or", "add", "mul"]));
    let hole: i64 = !(((1 << part.bits()) - 1) << to) << (64 - whole.bits()) >> (64 - whole.bits());
    let rest: Value = if operation == "or" { b.step(whole, format!("and {other}, {hole}")) } else { other };
    let placed: Value = b.step(whole, format!("shl {wide}, {to}"));
    b.compute(whole, format!("{operation} {placed}, {}", rest.name));
}

pub(crate) fn condition(b: &mut IrBuilder) -> Value {
    // Two of these take a pair of branches.
    if b.chance(12) {
        let (left, right): (Value, Value) = (b.variable(F32), b.operand(F32));
        let predicate: &str = b.pick(&["oeq", "olt", "uge", "uno", "one", "ueq"]);
        return b.step(I1, format!("fcmp {predicate} {left}, {}", right.name));
    }
    let r#type: Type = b.integer_type();
    let (left, right, predicate): (Value, Value, &str) = (b.variable(r#type), b.operand(r#type), b.pick(&PREDICATES));
    let first: Value = b.step(I1, format!("icmp {predicate} {left}, {}", right.name));
    if b.chance(80) {
        return first;
    }
    let (second, operation): (Value, &str) = (condition(b), b.pick(&["and", "or", "xor"]));
    b.step(I1, format!("{operation} {first}, {}", second.name))
}

pub(crate) fn selects(b: &mut IrBuilder) {
    let condition: Value = condition(b);
    for _ in 0..b.between(1, 3) {
        let r#type: Type = if b.chance(70) { b.integer_type() } else { b.any_type() };
        let (yes, no): (Value, Value) = (b.operand(r#type), b.operand(r#type));
        b.compute(r#type, format!("select {condition}, {yes}, {no}"));
    }
}

/// Carries, saturation, rotation and the like.
pub(crate) fn intrinsics(b: &mut IrBuilder) {
    let r#type: Type = b.integer_type();
    let (left, right, suffix): (Value, Value, String) = (b.variable(r#type), b.operand(r#type), r#type.suffix());
    let (name, arguments): (&str, Vec<Value>) = match b.below(5) {
        0 | 1 => {
            let (operation, predicate): (&str, &str) = b.pick(&[("add", "ult"), ("sub", "ugt")]);
            let result: Value = b.compute(r#type, format!("{operation} {left}, {}", right.name));
            let carry: Value = b.step(I1, format!("icmp {predicate} {result}, {}", left.name));
            let (carry, other): (Value, Value) = (b.step(r#type, format!("zext {carry} to {type}")), b.operand(r#type));
            b.compute(r#type, format!("{operation} {other}, {}", carry.name));
            return;
        }
        2 => (b.pick(&["smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat"]), vec![left, right]),
        3 => (b.pick(&["fshl", "fshr"]), vec![left, right, b.operand(r#type)]),
        _ => (b.pick(&["bitreverse", "ctpop"]), vec![left]),
    };
    b.call(r#type, &format!("llvm.{name}.{suffix}"), &arguments);
}

pub(crate) fn floats(b: &mut IrBuilder) {
    let mut left: Value = b.variable(F32);
    for _ in 0..b.between(1, 3) {
        let right: Value = b.operand(F32);
        left = match b.pick(&["fadd", "fsub", "fmul", "fmul", "fneg", "fabs", "maxnum"]) {
            "fneg" => b.compute(F32, format!("fneg {left}")),
            "fabs" => b.call(F32, "llvm.fabs.f32", &[left]),
            "maxnum" => b.call(F32, "llvm.maxnum.f32", &[left, right]),
            operation => b.compute(F32, format!("{operation} {left}, {}", right.name)),
        };
    }
}

/// Reads or writes one lane of a vector, which may be chosen at run time.
pub(crate) fn lanes(b: &mut IrBuilder) {
    let r#type: Type = b.any_type();
    let r#type: Type = if r#type.lanes > 1 && r#type.lanes.is_power_of_two() { r#type } else { I32.times(2) };
    let (mut vector, last): (Value, i64) = (b.variable(r#type), i64::from(r#type.lanes) - 1);
    for _ in 0..b.between(1, 3) {
        let lane: Value = if b.chance(30) { b.masked(I32, last) } else { Value::new(I32, b.between(0, last)) };
        if b.chance(50) {
            b.compute(r#type.times(1), format!("extractelement {vector}, {lane}"));
        } else {
            let element: Value = b.operand(r#type.times(1));
            vector = b.compute(r#type, format!("insertelement {vector}, {element}, {lane}"));
        }
    }
}

/// By a number that is neither zero nor negative.
pub(crate) fn division(b: &mut IrBuilder) {
    let r#type: Type = b.integer_type();
    let (dividend, operation): (Value, &str) = (b.variable(r#type), b.pick(&["udiv", "sdiv", "urem", "srem"]));
    let divisor: i64 = b.pick(&[2, 3, 7, 8, 10, 64]);
    b.compute(r#type, format!("{operation} {dividend}, {divisor}"));
}
