//! What the pass does wrong, in one line.

use passproof_passes::is_selection;
use passproof_verify::{BrokenRule, Counterexample, DifferenceKind, Verdict};

use crate::diff::{self, Hunk};
use crate::{Finding, VERIFIER_RULE};

const MOST_NAMED: usize = 3;
/// They only carry values, so they are named only where nothing else is.
const CARRIERS: [&str; 12] = [
    "COPY",
    "G_CONSTANT",
    "G_TRUNC",
    "G_ANYEXT",
    "G_IMPLICIT_DEF",
    "IMPLICIT_DEF",
    "G_ASSERT_ZEXT",
    "G_ASSERT_SEXT",
    "G_BUILD_VECTOR",
    "SUBREG_TO_REG",
    "CFI_INSTRUCTION",
    "BUNDLE",
];

impl Finding {
    /// Such as `[X86] x86-cmov-conversion replaces CMOV32rm with MOV32rm and JCC_1, and changes a volatile access`.
    pub fn title(&self) -> String {
        let record = &self.record;
        let outcome = &record.outcome;
        let what = match (&outcome.counterexample, outcome.broken_rules.first()) {
            (Some(example), _) if record.verdict == Verdict::Miscompile => {
                format!("{}, {}", self.rewrite(), consequence(example))
            }
            (None, None) if record.verdict == Verdict::Miscompile => {
                let (what, needed) = record.cause.split_once(", once ").unwrap_or((&record.cause, ""));
                let actor = needed
                    .strip_suffix(" has run")
                    .map_or(self.actor().to_owned(), |pass| format!("The pass \"{pass}\""));
                return format!("[{}] {actor} leads to a {what}", back_end(&record.triple));
            }
            (_, Some(broken)) => broken_rule(broken),
            _ => format!("crashes: {}", record.cause),
        };
        format!("[{}] {} {what}", back_end(&record.triple), self.actor())
    }

    fn actor(&self) -> &str {
        let has = |argument: &str| self.record.llc_args.iter().any(|own| own == argument);
        match self.record.pass.as_str() {
            "" => "The pass",
            pass if !is_selection(pass) && !self.is_only_run() => pass,
            _ if self.is_only_run() && self.record.verdict == Verdict::Crash => "llc",
            _ if has("-global-isel") || has("-global-isel=1") => "GlobalISel",
            _ if has("-O0") => "Selection at -O0",
            _ => "SelectionDAG",
        }
    }

    fn rewrite(&self) -> String {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for hunk in diff::hunks(self.ahead_of_the_pass(), self.after.as_deref().unwrap_or_default()) {
            if let Hunk::Changed { removed: old, added: new } = hunk {
                removed.extend(old);
                added.extend(new);
            }
        }
        let only = |own: &[String], other: &[String]| {
            let is_in_other = |opcode: &&str| other.iter().any(|line| diff::opcode(line) == Some(opcode));
            named(own.iter().filter_map(|line| diff::opcode(line)).filter(|opcode| !is_in_other(opcode)))
        };
        let is_moved = |line: &&String| added.iter().any(|new| new.trim() == line.trim());
        let moved = named(removed.iter().filter(is_moved).filter_map(|line| diff::opcode(line)));
        let code = diff::body(self.ahead_of_the_pass());
        match (only(&removed, &added), only(&added, &removed)) {
            (Some(old), _) if is_selection(&self.record.pass) => format!("selects wrong code for {old}"),
            (None, Some(new)) if new == "BUNDLE" => {
                let packed = named(code.iter().filter_map(|line| diff::opcode(line)));
                format!("puts {} in a packet", packed.unwrap_or_default())
            }
            (Some(old), Some(new)) => format!("replaces {old} with {new}"),
            (Some(old), None) => format!("deletes {old}"),
            (None, Some(new)) => format!("inserts {new}"),
            (None, None) => match (moved, only(&removed, &[])) {
                (Some(moved), _) => format!("moves {moved}"),
                (None, Some(changed)) if added.len() < removed.len() => format!("merges {changed}"),
                (None, Some(changed)) => format!("changes the operands of {changed}"),
                (None, None) => "changes the flow graph".to_owned(),
            },
        }
    }
}

fn named<'a>(opcodes: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut distinct: Vec<&str> = Vec::new();
    for opcode in opcodes {
        if !distinct.contains(&opcode) {
            distinct.push(opcode);
        }
    }
    if distinct.iter().any(|opcode| !CARRIERS.contains(opcode)) {
        distinct.retain(|opcode| !CARRIERS.contains(opcode));
    }
    if distinct.len() > MOST_NAMED {
        distinct.splice(MOST_NAMED.., ["others"]);
    }
    let last = distinct.pop()?;
    Some(if distinct.is_empty() { last.to_owned() } else { format!("{} and {last}", distinct.join(", ")) })
}

fn consequence(example: &Counterexample) -> &'static str {
    let mentions = |word: &str| {
        let writers = [&example.before.writer, &example.after.writer].into_iter().flatten();
        example.location.contains(word) || writers.into_iter().any(|writer| writer.text.contains(word))
    };
    match example.kind {
        _ if example.after.value == "poison" => "which makes a defined result poison",
        _ if example.after.value == "undefined" => "which leaves a result undefined",
        DifferenceKind::Register => "which gives a wrong result",
        DifferenceKind::Memory => "which leaves a wrong value in memory",
        DifferenceKind::Control => "which takes the wrong branch",
        DifferenceKind::Effect if mentions("volatile") => "which loses or changes a volatile access",
        DifferenceKind::Effect => "which changes what a call, a fence or an ordered access sees",
        DifferenceKind::Footprint => "which touches memory that the input does not",
        DifferenceKind::Alignment => "which needs an alignment that the input does not promise",
    }
}

fn broken_rule(broken: &BrokenRule) -> String {
    let opcode = broken.instruction.as_ref().map_or("an instruction", |mention| &mention.opcode);
    match broken.rule.as_str() {
        VERIFIER_RULE => {
            format!("fails the machine verifier: {}", broken.detail.split(": `").next().unwrap_or_default())
        }
        "liveness" => format!("makes {opcode} read a register that is not marked live"),
        "immediate-range" => format!("gives {opcode} an immediate that cannot be encoded"),
        "register-class" => format!("gives {opcode} a register outside its class"),
        "tied-operands" => format!("gives the tied operands of {opcode} different registers"),
        "unexpanded-pseudo" => format!("leaves the pseudo {opcode} unexpanded"),
        "subtarget" => format!("emits {opcode} for a subtarget that lacks it"),
        rule => format!("emits {opcode} in a form that is not allowed ({})", rule.replace('-', " ")),
    }
}

/// As LLVM's tracker labels it.
fn back_end(triple: &str) -> &str {
    let names = [
        ("aarch64", "AArch64"),
        ("arm64", "AArch64"),
        ("arm", "ARM"),
        ("thumb", "ARM"),
        ("amdgcn", "AMDGPU"),
        ("r600", "AMDGPU"),
        ("hexagon", "Hexagon"),
        ("riscv", "RISCV"),
        ("x86", "X86"),
    ];
    names.into_iter().find(|(start, _)| triple.starts_with(start)).map_or("CodeGen", |(_, name)| name)
}
