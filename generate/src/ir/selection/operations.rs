//! Each writes one operation, or one idiom that a combiner looks for.

use super::Palette;
use super::values::{constant, constant_of, converted, float_type, operand, variable};
use crate::ir::IrBuilder;
use crate::ir::types::{I1, I32, Type, Value};

type Operation = fn(&mut IrBuilder, &Palette);

pub(super) const MIX: &[(u32, Operation)] = &[
    (14, binary),
    (8, shift),
    (6, chain),
    (5, cast),
    (6, comparison),
    (5, selection),
    (4, two_operand_intrinsic),
    (3, count),
    (3, funnel_shift),
    (3, overflow),
    (3, division),
    (3, freeze),
    (3, float),
    (4, lanes),
    (6, access),
];

const PREDICATES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];

/// Either may be the constant, and both may be one value.
fn pair(b: &mut IrBuilder, palette: &Palette, r#type: Type) -> [Value; 2] {
    let (one, other) = (variable(b, palette, r#type), operand(b, palette, r#type));
    if b.chance(30) { [other, one] } else { [one, other] }
}

fn flags(b: &mut IrBuilder, operation: &str) -> &'static str {
    match operation {
        "add" | "sub" | "mul" | "shl" if b.chance(20) => b.pick(&["nsw ", "nuw ", "nuw nsw "]),
        "lshr" | "ashr" | "udiv" | "sdiv" if b.chance(15) => "exact ",
        _ => "",
    }
}

fn apply(b: &mut IrBuilder, operation: &str, left: &Value, right: &Value) -> Value {
    let flags = flags(b, operation);
    b.compute(left.r#type, format!("{operation} {flags}{left}, {}", right.name))
}

fn intrinsic(b: &mut IrBuilder, name: &str, arguments: &[Value]) -> Value {
    let r#type = arguments[0].r#type;
    b.call(r#type, &format!("llvm.{name}.{}", r#type.suffix()), arguments)
}

fn binary(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let [left, right] = pair(b, palette, r#type);
    let operation = b.pick(&["add", "add", "sub", "sub", "mul", "and", "and", "or", "or", "xor", "xor"]);
    apply(b, operation, &left, &right);
}

fn amount(b: &mut IrBuilder, r#type: Type) -> Value {
    constant_of(b, r#type, |b| {
        let most = if b.chance(40) { 4 } else { r#type.bits() };
        b.below(r#type.bits().min(most + 1) as usize).to_string()
    })
}

fn shift(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let [left, right] =
        if b.chance(75) { [variable(b, palette, r#type), amount(b, r#type)] } else { pair(b, palette, r#type) };
    let operation = b.pick(&["shl", "shl", "lshr", "ashr"]);
    apply(b, operation, &left, &right);
}

/// Operations with constants, each on the result of the last, which invite folding.
fn chain(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let mut value = variable(b, palette, r#type);
    for _ in 0..b.between(2, 3) {
        let operation = b.pick(&["and", "and", "or", "or", "xor", "add", "sub", "shl", "lshr", "ashr"]);
        value = match operation.contains("sh") {
            true => {
                let places = amount(b, r#type);
                apply(b, operation, &value, &places)
            }
            false => {
                let number = constant(b, r#type);
                if b.chance(35) { apply(b, operation, &number, &value) } else { apply(b, operation, &value, &number) }
            }
        };
    }
}

/// To another width, and often back.
fn cast(b: &mut IrBuilder, palette: &Palette) {
    let (from, other) = (palette.any(b), palette.any(b));
    let widths = [8, 16, 32, 64, other.bits()];
    let to = Type::integer(b.pick(&widths[..if from.lanes > 1 { 3 } else { 5 }])).times(from.lanes);
    let source = variable(b, palette, from);
    let mut value = converted(b, source, to);
    if b.chance(25) {
        value = b.step(to, format!("freeze {value}"));
    }
    keep(b, value, from, 60);
}

/// Offers the value to later operations, with this chance as one of the type `to`.
fn keep(b: &mut IrBuilder, value: Value, to: Type, percent: u32) {
    let value = if b.chance(percent) { converted(b, value, to) } else { value };
    b.offer(value.clone());
    if !b.unused.contains(&value) {
        b.unused.push(value);
    }
}

fn condition(b: &mut IrBuilder, palette: &Palette, r#type: Type) -> Value {
    let ([left, right], predicate) = (pair(b, palette, r#type), b.pick(&PREDICATES));
    let first = b.step(I1.times(r#type.lanes), format!("icmp {predicate} {left}, {}", right.name));
    if b.chance(75) {
        return first;
    }
    let (second, operation) = (condition(b, palette, r#type), b.pick(&["and", "or", "xor"]));
    b.step(first.r#type, format!("{operation} {first}, {}", second.name))
}

fn comparison(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let holds = condition(b, palette, r#type);
    keep(b, holds, r#type, 100);
}

fn selection(b: &mut IrBuilder, palette: &Palette) {
    let (compared, r#type) = (palette.any(b), palette.any(b));
    let holds = condition(b, palette, if compared.lanes == 1 { compared } else { r#type });
    let (then, otherwise) = (operand(b, palette, r#type), operand(b, palette, r#type));
    b.compute(r#type, format!("select {holds}, {then}, {otherwise}"));
}

fn two_operand_intrinsic(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let operands = pair(b, palette, r#type);
    let name = b.pick(&[
        "smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat", "ushl.sat", "sshl.sat",
    ]);
    intrinsic(b, name, &operands);
}

fn count(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let (source, is_partial) = (variable(b, palette, r#type), Value::new(I1, b.chance(30)));
    match b.pick(&["ctlz", "cttz", "abs", "ctpop", "bitreverse", "bswap"]) {
        "bswap" if !r#type.bits().is_multiple_of(16) => intrinsic(b, "bitreverse", &[source]),
        name @ ("ctlz" | "cttz" | "abs") => intrinsic(b, name, &[source, is_partial]),
        name => intrinsic(b, name, &[source]),
    };
}

fn funnel_shift(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let high = variable(b, palette, r#type);
    let low = if b.chance(50) { high.clone() } else { operand(b, palette, r#type) };
    let (places, name) = (operand(b, palette, r#type), b.pick(&["fshl", "fshr"]));
    intrinsic(b, name, &[high, low, places]);
}

fn overflow(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b).times(1);
    let operands = pair(b, palette, r#type);
    let name =
        format!("llvm.{}.with.overflow.{}", b.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]), r#type.suffix());
    let (both, number) = (format!("{{ {type}, i1 }}"), b.number());
    let call = b.callee(&both, &name, &operands);
    b.effect(format!("%pair{number} = {call}"));
    if b.chance(70) {
        b.compute(r#type, format!("extractvalue {both} %pair{number}, 0"));
    }
    let overflows = b.step(I1, format!("extractvalue {both} %pair{number}, 1"));
    keep(b, overflows, r#type, 100);
}

/// By a positive number.
fn division(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    if r#type.bits() < 5 {
        return binary(b, palette);
    }
    let dividend = variable(b, palette, r#type);
    let divisor = match r#type.lanes == 1 && b.chance(50) {
        true => {
            let (source, low, odd) = (variable(b, palette, r#type), b.register(r#type), b.register(r#type));
            b.push(Some(low.clone()), format!("and {source}, {}", u128::MAX >> (129 - r#type.bits())), true);
            b.push(Some(odd.clone()), format!("or {low}, 1"), true);
            odd
        }
        false => constant_of(b, r#type, |b| b.pick(&[1, 2, 2, 4, 4, 8, 8, 3, 7, 10]).to_string()),
    };
    let operation = b.pick(&["udiv", "sdiv", "urem", "srem"]);
    apply(b, operation, &dividend, &divisor);
}

fn freeze(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    let source = variable(b, palette, r#type);
    b.compute(r#type, format!("freeze {source}"));
}

fn float(b: &mut IrBuilder, palette: &Palette) {
    let r#type = float_type(b, palette);
    let [left, right] = pair(b, palette, r#type);
    let (integer, flag) = (I32.times(r#type.lanes), b.pick(&["", "", "", "nnan ", "ninf "]));
    match b.pick(&[
        "fadd", "fsub", "fmul", "fneg", "fabs", "copysign", "fcmp", "fcmp", "fptosi", "fptoui", "sitofp", "uitofp",
    ]) {
        "fneg" => b.compute(r#type, format!("fneg {left}")),
        "fabs" => intrinsic(b, "fabs", &[left]),
        "copysign" => intrinsic(b, "copysign", &[left, right]),
        "fcmp" => {
            let predicate =
                b.pick(&["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "ult", "une"]);
            let holds = b.step(I1.times(r#type.lanes), format!("fcmp {flag}{predicate} {left}, {}", right.name));
            keep(b, holds.clone(), integer, 100);
            holds
        }
        cast @ ("fptosi" | "fptoui") => b.compute(integer, format!("{cast} {left} to {integer}")),
        cast @ ("sitofp" | "uitofp") => {
            let source = variable(b, palette, integer);
            b.compute(r#type, format!("{cast} {source} to {type}"))
        }
        operation => b.compute(r#type, format!("{operation} {flag}{left}, {}", right.name)),
    };
}

fn lanes(b: &mut IrBuilder, palette: &Palette) {
    let r#type = palette.any(b);
    if r#type.lanes == 1 {
        return chain(b, palette);
    }
    let (element, vector) = (r#type.times(1), variable(b, palette, r#type));
    let index = Value::new(I32, b.below(r#type.lanes as usize));
    match b.below(5) {
        0 => b.compute(element, format!("extractelement {vector}, {index}")),
        1 => {
            let value = operand(b, palette, element);
            b.compute(r#type, format!("insertelement {vector}, {value}, {index}"))
        }
        2 => {
            let name = b.pick(&["add", "and", "or", "xor", "smax", "umin"]);
            b.call(element, &format!("llvm.vector.reduce.{name}.{}", r#type.suffix()), &[vector])
        }
        _ => {
            let (other, count) = (operand(b, palette, r#type), r#type.lanes as usize);
            let (first, step) = (b.below(2 * count), b.below(4));
            let source = |lane: usize| match b.below(10) {
                0 => "i32 undef".to_owned(),
                1 | 2 => format!("i32 {}", b.below(2 * count)),
                _ => format!("i32 {}", (first + lane * step) % (2 * count)),
            };
            let mask = (0..count).map(source).collect::<Vec<String>>().join(", ");
            b.compute(r#type, format!("shufflevector {vector}, {other}, {} <{mask}>", I32.times(r#type.lanes)))
        }
    };
}

/// Of a whole number of bytes, near the others, so that accesses merge and overlap.
fn access(b: &mut IrBuilder, palette: &Palette) {
    let Some(base) = &palette.memory else { return chain(b, palette) };
    let any = palette.any(b);
    let r#type = if any.bits().is_multiple_of(8) { any } else { I32 };
    for _ in 0..b.between(1, 3) {
        let offset = b.between(-2, 4) * if b.chance(80) { r#type.bytes() } else { 1 };
        let address = b.step(base.r#type, format!("getelementptr i8, {base}, i32 {offset}"));
        let alignment = 1 << (offset | 16).trailing_zeros();
        if b.chance(50) {
            b.compute(r#type, format!("load {type}, {address}, align {alignment}"));
        } else {
            let value = operand(b, palette, r#type);
            b.effect(format!("store {value}, {address}, align {alignment}"));
        }
    }
}
