//! Reads those functions of a module that have a meaning here.

use rustc_hash::FxHashMap;

use super::floats::from_f64;
use super::function::{Function, Instruction, Source, Value};
use super::operations::{OPERATIONS, Operation, Shape};
use super::types::{Element, Lane, Type, low_bits};

/// Each would change the meaning of a function, or of an access.
const REFUSED: [&str; 7] = ["addrspace", "atomic", "byval", "inalloca", "strictfp", "vscale", "..."];

/// The functions that use nothing but what [`OPERATIONS`] has. Attributes and metadata are dropped, and `undef` is read
/// as poison, so a function may be more or less defined than it was.
pub fn parse_functions(module: &str) -> Vec<Function> {
    let (mut functions, mut lines) = (Vec::new(), Vec::new());
    for line in
        module.trim_start_matches('\u{feff}').lines().map(|line| line.split(';').next().unwrap_or_default().trim())
    {
        if line.starts_with("define ") {
            lines = vec![line.to_owned()];
        } else if line == "}" {
            functions.extend(Parser::default().function(&std::mem::take(&mut lines)).filter(Function::is_well_typed));
        } else if let Some(last) = lines.last_mut() {
            // A list of cases or of lanes may go on over several lines.
            match last.matches(['[', '<', '(']).count() > last.matches([']', '>', ')']).count() || line == "{" {
                true => *last += &format!(" {line}"),
                false => lines.push(line.to_owned()),
            }
        }
    }
    functions
}

/// The words and brackets of a line, the last first.
struct Tokens<'a>(Vec<&'a str>);

impl<'a> Tokens<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let mut tokens = Vec::new();
        for word in line.split(", !").next()?.split([' ', '\t', ',']) {
            for piece in word.split_inclusive(|c| "<>()[]{}=".contains(c)) {
                let name = piece.trim_end_matches(|c| "<>()[]{}=".contains(c));
                tokens.extend([name, &piece[name.len()..]].into_iter().filter(|token| !token.is_empty()));
            }
        }
        tokens.reverse();
        tokens.iter().all(|token| !REFUSED.contains(token) && !token.contains('*')).then_some(Self(tokens))
    }

    fn peek(&self) -> Option<&'a str> {
        self.0.last().copied()
    }

    fn next(&mut self) -> Option<&'a str> {
        self.0.pop()
    }

    fn eat(&mut self, token: &str) -> Option<()> {
        self.0.pop_if(|own| *own == token).map(drop)
    }

    fn skip_past(&mut self, token: &str) -> Option<()> {
        while self.next()? != token {}
        Some(())
    }

    /// Takes a type, if one comes next.
    fn r#type(&mut self) -> Option<Type> {
        let element = |word: &str| match word {
            "half" => Some(Element::Half),
            "bfloat" => Some(Element::BFloat),
            "float" => Some(Element::Float),
            "double" => Some(Element::Double),
            "ptr" => Some(Element::Pointer),
            _ => word.strip_prefix('i')?.parse().ok().map(Element::Integer),
        };
        let (r#type, length) = match self.0[..] {
            [.., ">", lane, "x", lanes, "<"] => (Type::scalar(element(lane)?).times(lanes.parse().ok()?), 5),
            [.., word] => (Type::scalar(element(word)?), 1),
            [] => return None,
        };
        self.0.truncate(self.0.len() - length);
        Some(r#type)
    }

    fn lane(&mut self, r#type: Type) -> Option<Lane> {
        let hexadecimal = |digits: &str| u128::from_str_radix(digits.trim_start_matches(['H', 'R']), 16).ok();
        let word = self.next()?;
        let bits = match (word, word.strip_prefix("0x"), r#type.element) {
            ("undef" | "poison", ..) => return Some(Lane::Poison),
            ("zeroinitializer" | "false", ..) => 0,
            ("true", ..) => 1,
            (_, _, Element::Integer(_)) => word.parse::<i128>().map(|it| it as u128).or(word.parse()).ok()?,
            (_, Some(digits), _) if digits.starts_with(['H', 'R']) => hexadecimal(digits)?,
            (_, Some(digits), Element::Double) => hexadecimal(digits)?,
            (_, Some(digits), _) => match (hexadecimal(digits)?, r#type.element) {
                // An infinity or a NaN, which a conversion would make quiet.
                (bits, Element::Float) if bits >> 52 & 0x7ff == 0x7ff => bits >> 63 << 31 | low_bits(bits >> 29, 31),
                (bits, _) => from_f64(f64::from_bits(bits as u64), r#type),
            },
            _ => from_f64(word.parse().ok()?, r#type),
        };
        Some(Lane::Bits(low_bits(bits, r#type.bits())))
    }

    fn constant(&mut self, r#type: Type) -> Option<Vec<Lane>> {
        let typed_lane =
            |tokens: &mut Self| tokens.r#type().filter(|&own| own == r#type.lane()).and(tokens.lane(r#type));
        if self.eat("<").is_some() {
            let lanes = (0..r#type.count()).map(|_| typed_lane(self)).collect();
            return self.eat(">").and(lanes);
        }
        let lane = match self.eat("splat").and_then(|()| self.eat("(")) {
            Some(()) => typed_lane(self).filter(|_| self.eat(")").is_some())?,
            None => self.lane(r#type)?,
        };
        Some(vec![lane; r#type.count()])
    }
}

#[derive(Default)]
struct Parser<'a> {
    registers: FxHashMap<&'a str, usize>,
    labels: FxHashMap<&'a str, usize>,
    /// The calls that return a pair, by their results.
    pairs: FxHashMap<&'a str, Instruction>,
}

impl<'a> Parser<'a> {
    fn function(mut self, lines: &'a [String]) -> Option<Function> {
        let (head, body) = lines.split_first()?;
        let attributes = Function::ATTRIBUTES.into_iter().filter(|attribute| head.contains(&format!(" {attribute} ")));
        let mut function = Function { attributes: attributes.collect(), ..Function::default() };
        let mut tokens = Tokens::of(head)?;
        while !tokens.next()?.starts_with('@') {}
        tokens.eat("(")?;
        while tokens.eat(")").is_none() {
            let r#type = tokens.r#type()?;
            while !tokens.peek()?.starts_with('%') {
                tokens.next();
            }
            function.parameters.push(self.value(&mut tokens, r#type)?);
        }
        let mut blocks: Vec<Vec<&str>> = Vec::new();
        for line in body.iter().filter(|line| !line.is_empty()) {
            match line.strip_suffix(':') {
                Some(label) => {
                    self.labels.insert(label, blocks.len());
                    blocks.push(Vec::new());
                }
                None if blocks.is_empty() => blocks.push(vec![line]),
                None => blocks.last_mut()?.push(line),
            }
        }
        for lines in blocks {
            let mut block = Vec::new();
            for line in lines {
                self.line(Tokens::of(line)?, &mut block)?;
            }
            function.blocks.push(block);
        }
        Some(function)
    }

    fn register(&mut self, name: &'a str, r#type: Type) -> Value {
        let next = self.registers.len();
        Value { r#type, source: Source::Register(*self.registers.entry(name).or_insert(next)) }
    }

    fn value(&mut self, tokens: &mut Tokens<'a>, r#type: Type) -> Option<Value> {
        while ["noundef", "zeroext", "signext"].iter().any(|attribute| tokens.eat(attribute).is_some()) {}
        match tokens.peek().filter(|_| r#type.is_supported())? {
            name if name.starts_with('%') => tokens.next().map(|name| self.register(name, r#type)),
            _ => Some(Value { r#type, source: Source::Constant(tokens.constant(r#type)?) }),
        }
    }

    /// An entry with no label is the only block that is not listed.
    fn label(&self, tokens: &mut Tokens) -> Option<usize> {
        Some(self.labels.get(tokens.next()?.strip_prefix('%')?).copied().unwrap_or(0))
    }

    fn line(&mut self, mut tokens: Tokens<'a>, block: &mut Vec<Instruction>) -> Option<()> {
        let name = tokens.peek().filter(|name| name.starts_with('%'));
        name.iter().try_for_each(|_| tokens.skip_past("="))?;
        tokens.eat("tail");
        if tokens.eat("extractvalue").is_some() {
            tokens.skip_past("}")?;
            let call = self.pairs.get(tokens.next()?)?.clone();
            let (number, r#type) = (tokens.next()?.parse().ok()?, call.operands.first()?.r#type);
            let result = Some(self.register(name?, if number == 0 { r#type } else { r#type.of_bits(1) }));
            block.push(Instruction { result, number, ..call });
            return Some(());
        }
        let (mut instruction, result) = self.instruction(tokens)?;
        if instruction.operation.shape == Shape::Overflow {
            self.pairs.insert(name?, instruction);
        } else {
            instruction.result = name.zip(result).map(|(name, r#type)| self.register(name, r#type));
            block.push(instruction);
        }
        Some(())
    }

    /// With the type of its result, if it has one.
    fn instruction(&mut self, mut tokens: Tokens<'a>) -> Option<(Instruction, Option<Type>)> {
        let operation = operation_in(&mut tokens)?;
        let mut instruction = Instruction::new(operation.name, Vec::new());
        let first_type = loop {
            let r#type = tokens.r#type();
            if r#type.is_some() || ["void", "{", "[", "label"].contains(&tokens.peek()?) {
                break r#type;
            }
            let word = tokens.next().filter(|word| !word.starts_with(['%', '<']))?;
            instruction.flags.extend(operation.flags.iter().find(|flag| **flag == word));
            instruction.kind = operation.kinds.iter().find(|kind| **kind == word).unwrap_or(&instruction.kind);
        };
        let (mut stated, mut current) = (None, first_type);
        if operation.is_intrinsic() {
            tokens.skip_past("(")?;
            (stated, current) = (first_type, None);
        } else if operation.shape == Shape::Load {
            stated = first_type;
        } else if operation.shape == Shape::Offset {
            instruction.number = step_of(first_type, &mut tokens)?;
        }
        while let Some(token) = tokens.peek() {
            if let Some(r#type) = tokens.r#type() {
                current = Some(r#type);
            } else if tokens.eat("to").is_some() {
                stated = Some(tokens.r#type()?);
            } else if tokens.eat("align").is_some() {
                instruction.number = tokens.next()?.parse().ok()?;
            } else if tokens.eat("label").is_some() {
                instruction.blocks.push(self.label(&mut tokens)?);
            } else if token == ")" {
                break;
            } else if "[ ] void monotonic acquire release acq_rel seq_cst".split(' ').any(|word| word == token) {
                tokens.next();
            } else {
                instruction.operands.push(self.value(&mut tokens, current?)?);
                if operation.shape == Shape::Phi {
                    instruction.blocks.push(self.label(&mut tokens)?);
                }
            }
        }
        complete(&mut instruction)?;
        let result = stated.or_else(|| implied_type(&instruction));
        Some((instruction, result))
    }
}

/// That of a call has the longest name with which the callee's begins.
fn operation_in(tokens: &mut Tokens) -> Option<&'static Operation> {
    match tokens.next()? {
        "call" => {
            let callee = tokens.0.iter().rev().find_map(|token| token.strip_prefix("@"))?;
            let begins =
                |it: &&Operation| callee.strip_prefix(it.name).is_some_and(|it| it.is_empty() || it.starts_with('.'));
            OPERATIONS.iter().filter(|it| it.is_intrinsic()).filter(begins).max_by_key(|it| it.name.len())
        }
        opcode => OPERATIONS.iter().find(|operation| operation.name == opcode),
    }
}

/// The size of what a `getelementptr` steps over: a type whose size is a power of two, or an array of bytes.
fn step_of(r#type: Option<Type>, tokens: &mut Tokens) -> Option<u32> {
    if let Some(r#type) = r#type {
        return Some(r#type.width() / 8).filter(|bytes| bytes.is_power_of_two());
    }
    let bytes = tokens.eat("[").and(tokens.next())?.parse().ok();
    ["x", "i8", "]"].iter().try_for_each(|token| tokens.eat(token)).and(bytes)
}

/// Moves an alignment to where [`Instruction`] has it.
fn complete(instruction: &mut Instruction) -> Option<()> {
    let Instruction { operation, operands, number, .. } = instruction;
    match operation.shape {
        Shape::MaskedLoad | Shape::MaskedStore if operands.len() == 4 => {
            let alignment = operands.remove(if operation.shape == Shape::MaskedLoad { 1 } else { 2 });
            *number = alignment.lanes()?[0].bits()?.try_into().ok()?;
        }
        Shape::Atomic => *number = operands.get(1)?.r#type.bits() / 8,
        _ => {}
    }
    Some(())
}

fn implied_type(instruction: &Instruction) -> Option<Type> {
    let operand = |place: usize| instruction.operands.get(place).map(|operand| operand.r#type);
    match instruction.operation.shape {
        Shape::Compare | Shape::FloatCompare => Some(operand(0)?.of_bits(1)),
        Shape::Select | Shape::Atomic => operand(1),
        Shape::Extract => Some(operand(0)?.lane()),
        Shape::Shuffle => Some(operand(2)?.of(operand(0)?.element)),
        _ => operand(0),
    }
}
