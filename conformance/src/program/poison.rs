//! Makes a function say whether any of its instructions has given poison or a NaN, whose bits are not fixed either.

use super::signature::{Type, items};

/// The IR, in which each such instruction calls the driver's `@poison_unless`.
pub(super) fn guarded(ir: &str) -> Result<String, &'static str> {
    let words = || ir.lines().filter(|line| line.starts_with(' ')).flat_map(|line| line.split([' ', ',', '>', ')']));
    if words().any(|word| ["undef", "poison", "disjoint", "nneg", "samesign", "fast", "nsz"].contains(&word)) {
        return Err("it has a value that may be undefined");
    }
    let mut guard = Guard::default();
    for line in ir.split_inclusive('\n') {
        guard.text += line;
        line.trim().split_once(" = ").and_then(|(result, instruction)| guard.instruction(result, instruction));
    }
    Ok(if guard.values == 0 { guard.text } else { guard.text + "declare void @poison_unless(i32)\n" })
}

#[derive(Default)]
struct Guard {
    text: String,
    values: usize,
}

impl Guard {
    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        self.text += &format!("  %guard{} = {instruction}\n", self.values);
        format!("%guard{}", self.values)
    }

    /// `comparison` must hold in every lane.
    fn require(&mut self, r#type: Type, comparison: String) {
        let holds = self.value(comparison);
        for lane in 0..r#type.lanes.unwrap_or(1) {
            let bit = match r#type.lanes {
                Some(_) => self.value(format!("extractelement {} {holds}, i32 {lane}", r#type.of("i1"))),
                None => holds.clone(),
            };
            let word = self.value(format!("zext i1 {bit} to i32"));
            self.text += &format!("  call void @poison_unless(i32 {word})\n");
        }
    }

    fn compare(&mut self, r#type: Type, predicate: &str, value: &str, number: impl ToString) {
        let number = r#type.constant(|| number.to_string());
        self.require(r#type, format!("{predicate} {} {value}, {number}", r#type.text));
    }

    fn instruction(&mut self, result: &str, instruction: &str) -> Option<()> {
        let (opcode, mut rest) = instruction.split_once(' ')?;
        if opcode == "call" {
            return self.call(result, rest);
        }
        let mut flags = Vec::new();
        while Type::split(rest).is_none() {
            let (flag, others) = rest.split_once(' ')?;
            flags.push(flag);
            rest = others;
        }
        let (r#type, rest) = Type::split(rest)?;
        let operands = items(rest);
        match (opcode, &operands[..]) {
            ("add" | "sub" | "mul" | "shl" | "lshr" | "ashr" | "udiv" | "sdiv", &[left, right]) => {
                if opcode.contains("sh") && !is_below(right, r#type.bits) {
                    self.compare(r#type, "icmp ult", right, r#type.bits);
                }
                flags.iter().for_each(|flag| self.flag(flag, opcode, r#type, [left, right]));
            }
            ("fadd" | "fsub" | "fmul" | "fdiv" | "fcmp", &[left, right]) => {
                let values = if opcode == "fcmp" { vec![left, right] } else { vec![left, right, result] };
                let is_plain_comparison = opcode == "fcmp" && flags.len() == 1;
                for value in values.into_iter().filter(|_| !is_plain_comparison) {
                    // This is a NaN for an infinity too.
                    let difference = self.value(format!("fsub {} {value}, {value}", r#type.text));
                    self.compare(r#type, "fcmp ord", &difference, "0.0");
                }
            }
            ("fptosi" | "fptoui", &[cast]) => {
                let (source, to) = cast.rsplit_once(" to ")?;
                // A half has no constant for the limits of a wider integer, and its largest value lies within them.
                let limit = 2_f64.powi(Type::split(to)?.0.bits.min(if r#type.bits == 16 { 16 } else { 64 }) as i32 - 1);
                let spelt = |number: f64| format!("0x{:016X}", number.to_bits());
                self.compare(r#type, "fcmp olt", source, spelt(limit));
                self.compare(r#type, "fcmp ogt", source, spelt(if opcode == "fptosi" { -limit } else { -1.0 }));
            }
            _ => {}
        }
        Some(())
    }

    /// The flag holds if the operation can be undone. A product's overflow takes a wider product to see.
    fn flag(&mut self, flag: &str, opcode: &str, r#type: Type, [left, right]: [&str; 2]) {
        let own = r#type.text;
        let plain = self.value(format!("{opcode} {own} {left}, {right}"));
        let inverse = match (opcode, flag) {
            ("shl", "nsw") => "ashr",
            ("shl", _) => "lshr",
            ("lshr" | "ashr", _) => "shl",
            ("udiv" | "sdiv", _) => "mul",
            _ => {
                let wide = r#type.of(&format!("i{}", 2 * r#type.bits));
                let extension = if flag == "nsw" { "sext" } else { "zext" };
                let [left, right, plain] =
                    [left, right, &plain].map(|value| self.value(format!("{extension} {own} {value} to {wide}")));
                let exact = self.value(format!("{opcode} {wide} {left}, {right}"));
                return self.require(r#type, format!("icmp eq {wide} {exact}, {plain}"));
            }
        };
        let undone = self.value(format!("{inverse} {own} {plain}, {right}"));
        self.require(r#type, format!("icmp eq {own} {undone}, {left}"));
    }

    fn call(&mut self, result: &str, call: &str) -> Option<()> {
        let (name, arguments) = call.split_once("@llvm.")?.1.split_once('(')?;
        let arguments: Vec<_> = items(arguments.rsplit_once(')')?.0).into_iter().filter_map(Type::split).collect();
        match (name.split('.').next()?, &arguments[..]) {
            ("ctlz" | "cttz", &[(r#type, source), (_, "true")]) => self.compare(r#type, "icmp ne", source, 0),
            ("abs", &[(r#type, source), (_, "true")]) => {
                self.compare(r#type, "icmp ne", source, 1_u128.checked_shl(r#type.bits - 1)?);
            }
            ("ushl" | "sshl", &[_, (r#type, amount)]) => self.compare(r#type, "icmp ult", amount, r#type.bits),
            (_, &[(r#type, _), ..]) if r#type.is_float() && call.starts_with(r#type.text) => {
                self.compare(r#type, "fcmp ord", result, "0.0");
            }
            _ => {}
        }
        Some(())
    }
}

fn is_below(constant: &str, limit: u32) -> bool {
    constant.parse::<u32>().is_ok_and(|number| number < limit)
}
