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
    If { label: usize, condition: String, body: Vec<Statement>, join: Option<Join> },
    /// Runs at least once, and `count` times at most. The join is `outside` at first, and then `inside`.
    Loop { label: usize, count: String, body: Vec<Statement>, join: Option<Join> },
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
        writeln!(f, "{} {{\nentry:", words(&["define", self.convention, &r#type, &signature, &self.attributes]))?;
        f.write_str(&blocks(&self.body, &mut "entry".to_owned()))?;
        writeln!(f, "  ret {}\n}}", self.returned.as_ref().map_or(r#type, Value::to_string))
    }
}

/// `block` is the label of the block that is being written.
fn blocks(statements: &[Statement], block: &mut String) -> String {
    let phi = |join: &Option<Join>, outer: &str, inner: &str| -> String {
        let Some(Join { result, outside, inside }) = join else { return String::new() };
        format!("  {} = phi {} [ {outside}, %{outer} ], [ {inside}, %{inner} ]\n", result.name, result.r#type)
    };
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
                    phi(join, &outer, &inner)
                )
            }
            Statement::Loop { label, count, body, join } => {
                let outer: String = std::mem::replace(block, format!("loop{label}"));
                let body: String = blocks(body, block);
                let inner: String = std::mem::replace(block, format!("end{label}"));
                let (turn, next): (Value, String) = (Value::new(I32, format!("%turn{label}")), format!("%next{label}"));
                let counter: Option<Join> =
                    Some(Join { result: turn.clone(), outside: "0".to_owned(), inside: next.clone() });
                format!(
                    "  br label %loop{label}\nloop{label}:\n{}{}{body}  {next} = add {turn}, 1\n  \
                     %more{label} = icmp ult {I32} {next}, {count}\n  \
                     br {I1} %more{label}, label %loop{label}, label %end{label}\nend{label}:\n",
                    phi(&counter, &outer, &inner),
                    phi(join, &outer, &inner)
                )
            }
        }
    };
    statements.iter().map(each).collect()
}
