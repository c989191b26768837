//! Writes one function, and knows which values and pointers are at hand.

use std::ops::{Deref, DerefMut};

use passproof_mir::Name;
use passproof_semantics::{Range, Target};

use super::function::{IrFunction, Statement};
use super::memory::{self, Pointer};
use super::types::{F32, I32, Scalar, Type, Value, names_in};
use crate::Choices;

/// Writes a few statements.
pub(crate) type Piece = fn(&mut IrBuilder);
/// Pieces, each with its weight.
pub(crate) type Mix = &'static [(u32, Piece)];

/// How deep pieces stand inside one another.
const MAX_DEPTH: usize = 2;

pub(crate) struct IrBuilder<'a> {
    pub target: &'a Target,
    /// The types that are loaded and stored, each with its weight.
    pub types: &'static [(u32, Type)],
    /// The widest integer that one instruction computes with, or accesses atomically.
    pub word: Type,
    /// Those that a function may have in place of C's.
    pub conventions: &'static [&'static str],
    /// The registers that inline assembly may clobber.
    pub clobberable: Vec<Name>,
    pub pointers: Vec<Pointer>,
    /// Where results go that nothing else uses.
    pub output: Option<Pointer>,
    /// Once it has one, others may lead to the head of a loop.
    pub(super) has_asm_goto: bool,
    pub(super) function: IrFunction,
    pub(super) values: Vec<Value>,
    /// The results that nothing uses yet.
    pub(super) unused: Vec<Value>,
    /// What decides the function's features.
    pub recipe: Choices<'static>,
    mix: Vec<(u32, Piece)>,
    depth: usize,
    numbers: usize,
    choices: Choices<'a>,
}

impl<'a> IrBuilder<'a> {
    pub(super) fn new(name: String, target: &'a Target, recipe: u64, choices: Choices<'a>) -> Self {
        Self {
            target,
            types: &[(1, I32)],
            word: I32,
            conventions: &["fastcc"],
            clobberable: Vec::new(),
            pointers: Vec::new(),
            output: None,
            has_asm_goto: false,
            function: IrFunction { name, ..IrFunction::default() },
            values: Vec::new(),
            unused: Vec::new(),
            recipe: Choices::seeded(recipe, 0),
            mix: Vec::new(),
            depth: 0,
            numbers: 0,
            choices,
        }
    }

    pub fn set_convention(&mut self, convention: &'static str) {
        self.function.convention = convention;
    }

    /// Writes the body from some of the pieces, so that those meet more often. There must be an output by now.
    pub fn write(&mut self, mixes: &[Mix]) {
        let percent = self.recipe.pick(&[25, 50, 100]);
        self.mix = mixes.concat();
        self.mix.retain(|_| self.recipe.chance(percent));
        self.mix.push(mixes[0][0]);
        for _ in 0..self.between(2, 6) {
            self.piece();
        }
    }

    /// Writes any piece, unless this is deep inside others.
    pub fn piece(&mut self) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.choices.weighted(&self.mix)(self);
            self.depth -= 1;
        }
    }

    pub(super) fn finish(mut self) -> IrFunction {
        memory::keep_results(&mut self, 0);
        self.function
    }

    pub(super) fn number(&mut self) -> usize {
        self.numbers += 1;
        self.numbers
    }

    pub(super) fn register(&mut self, r#type: Type) -> Value {
        Value::new(r#type, format!("%v{}", self.number()))
    }

    /// A parameter that pieces do not come upon by themselves.
    pub fn parameter(&mut self, r#type: Type, attributes: &'static str) -> Value {
        let value: Value = self.register(r#type);
        self.function.parameters.push((value.clone(), attributes));
        value
    }

    /// Mostly one that there is already.
    pub fn shared_parameter(&mut self, r#type: Type, attributes: &'static str) -> Value {
        let alike = self.function.parameters.iter().filter(|each| (each.0.r#type, each.1) == (r#type, attributes));
        let mut alike: Vec<Value> = alike.map(|each| each.0.clone()).collect();
        match alike.len() {
            0 => self.parameter(r#type, attributes),
            1 if self.chance(20) => self.parameter(r#type, attributes),
            count => alike.swap_remove(self.below(count)),
        }
    }

    pub fn offer(&mut self, value: Value) {
        self.values.push(value);
    }

    pub(super) fn push(&mut self, result: Option<Value>, text: String, is_mask: bool) {
        self.unused.retain(|value| names_in(&text).all(|name| name != value.name));
        self.function.body.push(Statement::Instruction { result, text, is_mask });
    }

    pub fn effect(&mut self, text: String) {
        self.push(None, text, false);
    }

    /// An instruction whose result only the caller uses.
    pub fn step(&mut self, r#type: Type, text: String) -> Value {
        let result: Value = self.register(r#type);
        self.push(Some(result.clone()), text, false);
        result
    }

    /// An instruction whose result any piece may use, and that is kept alive.
    pub fn compute(&mut self, r#type: Type, text: String) -> Value {
        let result: Value = self.step(r#type, text);
        self.values.push(result.clone());
        self.unused.push(result.clone());
        result
    }

    /// As [`Self::compute`], for an instruction that gives a structure of two.
    pub fn first_of_pair(&mut self, first: Type, second: Type, text: String) {
        let (result, pair): (Value, usize) = (self.register(first), self.number());
        self.offer(result.clone());
        self.unused.push(result.clone());
        self.effect(format!("%pair{pair} = {text}"));
        self.push(Some(result), format!("extractvalue {{ {first}, {second} }} %pair{pair}, 0"), true);
    }

    /// An integer that has no bits but those of `mask`.
    pub fn masked(&mut self, r#type: Type, mask: i64) -> Value {
        let (source, result): (Value, Value) = (self.variable(r#type), self.register(r#type));
        self.push(Some(result.clone()), format!("and {source}, {mask}"), true);
        result
    }

    pub(super) fn declare(&mut self, name: &str, line: String) {
        self.function.declarations.insert(name.to_owned(), line);
    }

    /// The text of a call. A calling convention may stand ahead of the type of the `result`.
    pub fn callee(&mut self, result: impl ToString, name: &str, arguments: &[Value]) -> String {
        let list = |part: fn(&Value) -> String| arguments.iter().map(part).collect::<Vec<String>>().join(", ");
        let head: String = format!("{} @{name}", result.to_string());
        self.declare(&format!("@{name}"), format!("declare {head}({})", list(|each| each.r#type.to_string())));
        format!("call {head}({})", list(Value::to_string))
    }

    pub fn call(&mut self, r#type: Type, name: &str, arguments: &[Value]) -> Value {
        let text: String = self.callee(r#type, name, arguments);
        self.compute(r#type, text)
    }

    pub fn call_for_effect(&mut self, name: &str, arguments: &[Value]) {
        let text: String = self.callee("void", name, arguments);
        self.effect(text);
    }

    pub fn any_type(&mut self) -> Type {
        self.choices.weighted(self.types)
    }

    pub fn integer_type(&mut self) -> Type {
        let any: Type = self.any_type();
        let word: Type = self.word;
        if any.is_integer() && self.chance(50) { any } else { self.pick(&[I32, word]) }
    }

    /// A variable or a constant.
    pub fn operand(&mut self, r#type: Type) -> Value {
        if self.chance(25) { self.constant(r#type) } else { self.variable(r#type) }
    }

    pub fn constant(&mut self, r#type: Type) -> Value {
        let name: String = match r#type.scalar {
            _ if r#type.lanes > 1 => "zeroinitializer".to_owned(),
            Scalar::Integer(_) if self.chance(25) => "0".to_owned(),
            Scalar::Integer(bits) => {
                let bits: u32 = self.pick(&[6, 8, 13, 16, 24, 32, 63]).min(bits);
                self.immediate(Range::signed(bits)).to_string()
            }
            _ => self.pick(&["0.0", "-0.0", "1.0", "-4.0", "0.5", "3.0"]).to_owned(),
        };
        Value::new(r#type, name)
    }

    /// Most often a recent value of this type, and else one that is made from another.
    pub fn variable(&mut self, r#type: Type) -> Value {
        let mut alike: Vec<Value> = self.values.iter().rev().filter(|each| each.r#type == r#type).cloned().collect();
        if !alike.is_empty() && self.chance(85) {
            let reach: usize = self.pick(&[1, 3, usize::MAX]).min(alike.len());
            return alike.swap_remove(self.below(reach));
        }
        let value: Value = match r#type.scalar {
            _ if r#type.lanes > 1 => (0..r#type.lanes).fold(Value::new(r#type, "zeroinitializer"), |vector, lane| {
                let element: Value = self.variable(r#type.times(1));
                self.step(r#type, format!("insertelement {vector}, {element}, i32 {lane}"))
            }),
            Scalar::Float(bits) if r#type != F32 => {
                let source: Value = self.variable(Type::integer(bits));
                self.step(r#type, format!("bitcast {source} to {type}"))
            }
            Scalar::Integer(bits) if bits < 32 || (r#type != self.word && bits > 32 && self.chance(50)) => {
                let (source, cast): (Value, &str) = (self.variable(I32), self.pick(&["zext", "sext"]));
                self.step(r#type, format!("{} {source} to {type}", if bits < 32 { "trunc" } else { cast }))
            }
            _ => self.shared_parameter(r#type, ""),
        };
        self.offer(value.clone());
        value
    }
}

impl<'a> Deref for IrBuilder<'a> {
    type Target = Choices<'a>;

    fn deref(&self) -> &Choices<'a> {
        &self.choices
    }
}

impl DerefMut for IrBuilder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.choices
    }
}
