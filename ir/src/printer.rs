//! Writes functions as IR that LLVM 15 and later read, if they have the intrinsics.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use super::floats::to_f64;
use super::function::{Function, Instruction, Source, Value};
use super::operations::Shape;
use super::types::{Element, Lane, Type, sign_extended};

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

fn lane_text(lane: Lane, r#type: Type) -> String {
    let Lane::Bits(bits) = lane else { return "poison".to_owned() };
    let number = to_f64(lane, r#type).unwrap_or_default();
    match r#type.element {
        Element::Integer(1) => (bits == 1).to_string(),
        Element::Integer(width) => sign_extended(bits, width).to_string(),
        _ if number.abs() < 1e9 && (number * 256.0).fract() == 0.0 => format!("{number:?}"),
        Element::Half => format!("0xH{bits:04X}"),
        Element::BFloat => format!("0xR{bits:04X}"),
        // A conversion would make a NaN quiet.
        Element::Float if number.is_nan() => {
            format!("0x{:016X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Element::Float => format!("0x{:016X}", number.to_bits()),
        _ => format!("0x{bits:016X}"),
    }
}

impl Value {
    /// Without its type.
    pub fn name(&self) -> String {
        let lane = self.r#type.lane();
        match &self.source {
            Source::Register(number) => format!("%v{number}"),
            Source::Constant(lanes) if self.r#type.lanes.is_none() => lane_text(lanes[0], lane),
            Source::Constant(lanes) if lanes.iter().all(|&it| it == Lane::Bits(0)) => "zeroinitializer".to_owned(),
            Source::Constant(lanes) if lanes.iter().all(|&it| it == Lane::Poison) => "poison".to_owned(),
            Source::Constant(lanes) => {
                format!("<{}>", list(lanes.iter().map(|&it| format!("{lane} {}", lane_text(it, lane)))))
            }
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.r#type, self.name())
    }
}

/// A file that llc reads, but for its target.
pub fn module_text<'a>(functions: impl IntoIterator<Item = (String, &'a Function)>) -> String {
    let mut printer = Printer::default();
    functions.into_iter().for_each(|(name, function)| printer.function(&name, function));
    printer.declarations.into_iter().map(|line| line + "\n").collect::<String>() + &printer.text
}

#[derive(Default)]
struct Printer {
    text: String,
    declarations: BTreeSet<String>,
}

impl Printer {
    fn function(&mut self, name: &str, function: &Function) {
        let returns = function.instructions().find(|it| it.operation.shape == Shape::Return);
        let result = returns.and_then(|it| it.operands.first()).map_or("void".to_owned(), |it| it.r#type.to_string());
        let attributes: String = function.attributes.iter().map(|attribute| format!(" {attribute}")).collect();
        _ = writeln!(self.text, "\ndefine {result} @{name}({}) nounwind{attributes} {{", list(&function.parameters));
        for (number, block) in function.blocks.iter().enumerate() {
            if function.blocks.len() > 1 {
                _ = writeln!(self.text, "b{number}:");
            }
            for (place, instruction) in block.iter().enumerate() {
                let line = self.instruction(instruction, &block[..place]);
                let result = instruction.result.as_ref().map(|result| result.name() + " = ").unwrap_or_default();
                _ = writeln!(self.text, "  {result}{line}");
            }
        }
        self.text += "}\n";
    }

    fn instruction(&mut self, instruction: &Instruction, earlier: &[Instruction]) -> String {
        let Instruction { operation, operands, blocks, number, .. } = instruction;
        let result = instruction.result.as_ref().map_or("void".to_owned(), |result| result.r#type.to_string());
        if operation.shape == Shape::Overflow {
            return self.member_of_pair(instruction, earlier);
        }
        if operation.is_intrinsic() {
            return self.call(instruction, &result);
        }
        let labels = || blocks.iter().map(|block| format!("label %b{block}"));
        let rest = match (operation.shape, &operands[..]) {
            (Shape::Integer(2) | Shape::Float(2) | Shape::Compare | Shape::FloatCompare, [a, b]) => {
                format!("{a}, {}", b.name())
            }
            (Shape::Float(_) | Shape::Freeze | Shape::Return, [only]) => only.to_string(),
            (Shape::Return, _) => result,
            (Shape::Load, [pointer]) => format!("{result}, {pointer}, align {number}"),
            (Shape::Store, _) => format!("{}, align {number}", list(operands)),
            (Shape::Atomic, _) => format!("{} monotonic, align {number}", list(operands)),
            (Shape::Offset, _) if *number == 1 => format!("i8, {}", list(operands)),
            (Shape::Offset, _) => format!("[{number} x i8], {}", list(operands)),
            (Shape::Phi, _) => {
                let incoming =
                    operands.iter().zip(blocks).map(|(value, block)| format!("[ {}, %b{block} ]", value.name()));
                format!("{result} {}", list(incoming))
            }
            (Shape::Branch, _) => list(operands.iter().map(Value::to_string).chain(labels())),
            (Shape::Switch, _) => {
                let arms: Vec<String> =
                    operands.iter().zip(labels()).map(|(case, to)| format!("{case}, {to}")).collect();
                format!("{} [ {} ]", arms[0], arms[1..].join(" "))
            }
            (_, [source]) => format!("{source} to {result}"),
            _ => list(operands),
        };
        let words =
            [operation.name].into_iter().chain(instruction.flags.iter().copied()).chain([instruction.kind, &rest]);
        Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
    }

    /// The members of one pair share a call, as they do in real code.
    fn member_of_pair(&mut self, member: &Instruction, earlier: &[Instruction]) -> String {
        let r#type = member.operands[0].r#type;
        let pair_type = format!("{{ {type}, {} }}", r#type.of_bits(1));
        let first = earlier.iter().find(|it| it.operation == member.operation && it.operands == member.operands);
        let pair = first.unwrap_or(member).result.as_ref().map(Value::name).unwrap_or_default() + ".pair";
        if first.is_none() {
            let call = self.call(member, &pair_type);
            _ = writeln!(self.text, "  {pair} = {call}");
        }
        format!("extractvalue {pair_type} {pair}, {}", member.number)
    }

    fn call(&mut self, instruction: &Instruction, result: &str) -> String {
        let (operation, mut arguments) = (instruction.operation, instruction.operands.clone());
        let [first, last] = [&arguments[0], &arguments[arguments.len() - 1]].map(|argument| argument.r#type);
        let own = instruction.result.as_ref().map_or(first, |result| result.r#type);
        let overloads = match operation.shape {
            Shape::ThreeWay | Shape::ToInteger | Shape::LaneMask | Shape::TrailingZeroLanes => vec![own, first],
            Shape::ReduceInOrder(_) => vec![last],
            Shape::MaskedLoad | Shape::MaskedStore if operation.packs_lanes() => vec![own],
            Shape::MaskedLoad | Shape::MaskedStore => {
                let behind_pointer = if operation.shape == Shape::MaskedLoad { 1 } else { 2 };
                arguments.insert(behind_pointer, Value::splat(Type::integer(32), instruction.number.into()));
                vec![own, Type::POINTER]
            }
            _ => vec![first],
        };
        let suffix: String = overloads.iter().map(|r#type| format!(".{}", r#type.suffix())).collect();
        let head = format!("{result} @{}{suffix}", operation.name);
        self.declarations.insert(format!("declare {head}({})", list(arguments.iter().map(|it| it.r#type))));
        let flags: String = instruction.flags.iter().map(|flag| format!("{flag} ")).collect();
        format!("call {flags}{head}({})", list(arguments))
    }
}
