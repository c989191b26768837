//! The rules of the reference passes, and the functions on which they are proved.
//!
//! A *sketch* is a function whose immediates are unknown. It says nothing of what the pass is to do with it.

use passproof_mir::{Function, Module, Operand, SymbolKind};
use passproof_semantics::{FieldKind, Op, Row, Target, Term, unknown};

use crate::{Reference, targets};

pub struct Rule {
    pub name: &'static str,
    /// The words that tell its output from that of the later rules of its family.
    marks: &'static str,
}

impl Rule {
    pub(crate) const fn new(name: &'static str, marks: &'static str) -> Self {
        Self { name, marks }
    }
}

/// Rules that apply to the same sketches. The last one takes every output that is no other's.
pub struct Family {
    pub rules: &'static [Rule],
    pub(crate) sketches: fn(&Target) -> Vec<Function>,
}

impl Family {
    /// Those whose instructions the subtarget has.
    pub fn sketches(&self, target: &Target) -> Vec<Function> {
        let table = target.table;
        let exists = |sketch: &Function| {
            sketch.instructions().all(|each| table.row_of(each, target).is_none_or(|row| row.exists_on(target)))
        };
        (self.sketches)(target).into_iter().filter(exists).collect()
    }

    /// The position of the rule that made this.
    pub fn rule_of(&self, after: &Function) -> usize {
        let code: String = after.instructions().map(|instruction| format!("{instruction}\n")).collect();
        let is_marked = |rule: &Rule| rule.marks.split_whitespace().all(|mark| code.contains(mark));
        self.rules.iter().position(is_marked).unwrap_or(self.rules.len() - 1)
    }
}

/// The rules of one pass on one architecture.
pub struct Suite {
    pub pass: &'static str,
    pub reference: &'static Reference,
    pub families: &'static [Family],
    /// Triples, CPUs and attributes. The CPU `*` stands for each one.
    pub(crate) subtargets: &'static [[&'static str; 3]],
    /// Addresses that a sketch computes in pieces, each as one sum, which spares the solver a long search.
    pub landmarks: fn(&Function, &Target) -> Vec<Term>,
    /// What a field asks of an unknown beyond its range.
    pub(crate) encodes: fn(&Op, &str, Term, &Target) -> Option<Term>,
}

impl Suite {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        targets::SUITES.iter().copied().flatten()
    }

    /// One of each set of CPUs that the model does not tell apart.
    pub fn subtargets(&self) -> Vec<Target> {
        let mut all: Vec<Target> = Vec::new();
        for &[triple, cpu, attrs] in self.subtargets {
            let every = if cpu == "*" { Target::architecture_of(triple).ok() } else { None };
            let cpus = every.map_or_else(|| vec![cpu], |architecture| architecture.cpus());
            for target in cpus.into_iter().filter_map(|cpu| Target::new(triple, cpu, attrs).ok()) {
                if all.iter().all(|other| other.features != target.features) {
                    all.push(target);
                }
            }
        }
        all
    }
}

/// The function with these lines of MIR, in which each `@name` is an unknown.
pub(crate) fn sketch(lines: &[&str]) -> Function {
    let body = lines.iter().flat_map(|text| text.lines()).map(|line| format!("    {}\n", line.trim()));
    let text = format!("name: sketch\nbody: |\n  bb.0:\n{}", body.collect::<String>().replace("    bb.", "  bb."));
    let mut function = Module::parse(&text, "<sketch>").expect("a sketch is well-formed").functions.remove(0);
    for operand in function.instructions_mut().flat_map(|instruction| &mut instruction.operands) {
        if let Operand::Symbol(symbol) = operand
            && let SymbolKind::Global(name) = symbol.kind
        {
            *operand = unknown(&name);
        }
    }
    function
}

/// An instruction as MIR, from its operands by field. The others are 0 or `$noreg`.
pub(crate) fn spell(row: &Row, operands: &[(&str, &str)]) -> String {
    let results = row.fields.iter().take_while(|field| matches!(field.kind, FieldKind::Def(_))).count();
    let each = row.fields.iter().map(|field| {
        let plain = if matches!(field.kind, FieldKind::Immediate(_) | FieldKind::Source(_)) { "0" } else { "$noreg" };
        operands.iter().find(|(name, _)| *name == field.name).map_or(plain, |(_, text)| text).to_owned()
    });
    let implicit =
        row.implicit.iter().map(|it| format!("implicit{} {}", if it.is_def() { "-def" } else { "" }, it.register));
    let words: Vec<String> = each.chain(implicit).collect();
    let sign = if results == 0 { "" } else { " = " };
    format!("{}{sign}{} {}", words[..results].join(", "), row.opcode, words[results..].join(", "))
}
