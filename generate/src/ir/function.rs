//! A function of IR as a tree of statements, and its text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::types::{I1, I32, Value, names_in};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Statement {
    Instruction {
        result: Option<Value>,
        text: String,
        /// It keeps an index or a count in range.
        is_mask: bool,
    },
    /// The join is `inside` after the body, and else `outside`.
    If { label: usize, condition: String, body: Vec<Statement>, join: Join },
    /// One of the arms runs, and gives the result.
    Fork { label: usize, kind: Fork, operand: String, arms: Vec<Arm>, result: Value },
    /// Runs at least once, and counts from `start` to `count`. A join is `outside` at first, and then `inside`.
    Loop {
        label: usize,
        start: String,
        count: String,
        is_signed: bool,
        /// An `asm goto` ahead of it may jump to its head.
        is_asm_target: bool,
        body: Vec<Statement>,
        joins: Vec<Join>,
    },
}

/// What chooses an arm, by one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fork {
    Branch,
    /// The first arm is the default, and the cases of the others are so far apart.
    Switch(usize),
    /// The second arm is the landing pad.
    Invoke,
    AsmGoto,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Arm {
    pub body: Vec<Statement>,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Join {
    pub result: Value,
    pub outside: String,
    pub inside: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IrFunction {
    pub name: String,
    pub(super) convention: &'static str,
    pub(super) attributes: String,
    /// Each with its attributes.
    pub(super) parameters: Vec<(Value, &'static str)>,
    /// The name and the type of each `alloca` of the entry block.
    pub(super) locals: Vec<(String, String)>,
    pub(super) body: Vec<Statement>,
    pub(super) returned: Option<Value>,
    /// The line that declares each global and callee, by its name.
    pub(super) declarations: BTreeMap<String, String>,
}

impl IrFunction {
    pub fn named(&self, name: String) -> Self {
        Self { name, ..self.clone() }
    }

    pub fn with_attributes(self, added: &str) -> Self {
        Self { attributes: words(&[&self.attributes, added]), ..self }
    }
}

/// A file that llc reads, but for its target.
pub fn ir_module<'a>(functions: impl IntoIterator<Item = &'a IrFunction>) -> String {
    let (mut definitions, mut declarations): (String, BTreeSet<&String>) = Default::default();
    for function in functions {
        let text: String = function.to_string();
        declarations.extend(names_in(&text).filter_map(|name| function.declarations.get(name)));
        definitions += &format!("\n{text}");
    }
    declarations.into_iter().map(|line| format!("{line}\n")).collect::<String>() + &definitions
}

fn words(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<&str>>().join(" ")
}

impl fmt::Display for IrFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameter =
            |(value, attributes): &(Value, &str)| words(&[&value.r#type.to_string(), attributes, &value.name]);
        let parameters: Vec<String> = self.parameters.iter().map(parameter).collect();
        let signature: String = format!("@{}({})", self.name, parameters.join(", "));
        let r#type: String = self.returned.as_ref().map_or("void".to_owned(), |value| value.r#type.to_string());
        let body: String = blocks(&self.body, &mut "entry".to_owned());
        let personality: &str = if body.contains("landingpad") { "personality ptr @personality" } else { "" };
        let head = ["define", self.convention, &r#type, &signature, &self.attributes, personality];
        writeln!(f, "{} {{\nentry:", words(&head))?;
        for (name, r#type) in self.locals.iter().filter(|(name, _)| names_in(&body).any(|used| used == name)) {
            writeln!(f, "  {name} = alloca {type}")?;
        }
        f.write_str(&body)?;
        writeln!(f, "  ret {}\n}}", self.returned.as_ref().map_or(r#type, Value::to_string))
    }
}

fn phi(Join { result, outside, inside }: &Join, outer: &[String], inner: &str) -> String {
    let from_outside: String = outer.iter().map(|block| format!("[ {outside}, %{block} ], ")).collect();
    format!("  {} = phi {} {from_outside}[ {inside}, %{inner} ]\n", result.name, result.r#type)
}

/// `block` is the label of the block that is being written.
fn blocks(statements: &[Statement], block: &mut String) -> String {
    let each = |statement: &Statement| -> String {
        match statement {
            Statement::Instruction { result: Some(result), text, .. } => format!("  {} = {text}\n", result.name),
            Statement::Instruction { text, .. } => format!("  {text}\n"),
            Statement::If { label, condition, body, join } => {
                let outer: String = std::mem::replace(block, format!("then{label}"));
                let body: String = blocks(body, block);
                let inner: String = std::mem::replace(block, format!("end{label}"));
                format!(
                    "  br {I1} {condition}, label %then{label}, label %end{label}\n\
                     then{label}:\n{body}  br label %end{label}\nend{label}:\n{}",
                    phi(join, &[outer], &inner)
                )
            }
            Statement::Fork { label, kind, operand, arms, result } => {
                let (mut text, mut inputs) = (kind.terminator(operand, *label, arms.len()), Vec::new());
                for (number, arm) in arms.iter().enumerate() {
                    *block = format!("arm{label}.{number}");
                    text += &format!("{block}:\n");
                    if (*kind, number) == (Fork::Invoke, 1) {
                        text += &format!("  %pad{label} = landingpad {{ ptr, i32 }} catch ptr null\n");
                    }
                    text += &format!("{}  br label %end{label}\n", blocks(&arm.body, block));
                    inputs.push(format!("[ {}, %{block} ]", arm.value));
                }
                *block = format!("end{label}");
                format!("{text}{block}:\n  {} = phi {} {}\n", result.name, result.r#type, inputs.join(", "))
            }
            Statement::Loop { label, start, count, is_signed, is_asm_target, body, joins } => {
                let mut outer: Vec<String> = vec![std::mem::replace(block, format!("loop{label}"))];
                let mut jump: String = String::new();
                if *is_asm_target {
                    outer.push(format!("past{label}"));
                    let targets = format!("label %past{label} [label %loop{label}]");
                    jump = format!("  callbr void asm sideeffect \"\", \"!i\"() to {targets}\npast{label}:\n");
                }
                let body: String = blocks(body, block);
                let inner: String = std::mem::replace(block, format!("end{label}"));
                let (turn, next): (Value, String) = (Value::new(I32, format!("%turn{label}")), format!("%next{label}"));
                let counter = Join { result: turn.clone(), outside: start.clone(), inside: next.clone() };
                let phis: String = [&counter].into_iter().chain(joins).map(|join| phi(join, &outer, &inner)).collect();
                let (flag, predicate) = if *is_signed { ("nsw ", "slt") } else { ("", "ult") };
                format!(
                    "{jump}  br label %loop{label}\nloop{label}:\n{phis}{body}  {next} = add {flag}{turn}, 1\n  \
                     %more{label} = icmp {predicate} {I32} {next}, {count}\n  \
                     br {I1} %more{label}, label %loop{label}, label %end{label}\nend{label}:\n",
                )
            }
        }
    };
    statements.iter().map(each).collect()
}

impl Fork {
    fn terminator(self, operand: &str, label: usize, arms: usize) -> String {
        let arm = |number: usize| format!("label %arm{label}.{number}");
        let (first, second) = (arm(0), arm(1));
        match self {
            Self::Branch => format!("  br {I1} {operand}, {first}, {second}\n"),
            Self::Switch(step) => {
                let cases: String =
                    (1..arms).map(|number| format!(" {I32} {}, {}", number * step, arm(number))).collect();
                format!("  switch {I32} {operand}, {first} [{cases} ]\n")
            }
            Self::Invoke => format!("  invoke void @may_throw({I32} {operand}) to {first} unwind {second}\n"),
            Self::AsmGoto => {
                format!("  callbr void asm sideeffect \"\", \"r,!i\"({I32} {operand}) to {first} [{second}]\n")
            }
        }
    }
}
