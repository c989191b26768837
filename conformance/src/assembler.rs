//! Holds the rule `subtarget` against LLVM's assembler.
//!
//! llc prints instances of each row once, on a subtarget that has them. Another subtarget has an instance if
//! `llvm-mc` gives that text the same encoding there. Merely taking the text would not do, since the assembler may
//! pick another opcode for it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use passproof_generate::Choices;
use passproof_mir::{Function, Instruction, VirtualRegisters};
use passproof_semantics::{Op, Program, Row, Target, is_legal, violations};
use rustc_hash::FxBuildHasher;

use crate::draft::Draft;
use crate::emulator::Emulator;
use crate::image::Layout;
use crate::standing::GENERIC;
use crate::tools::run;
use crate::{Driver, Error, Standing, Tools, standing};

const ATTEMPTS: usize = 600;
const WINDOW_BYTES: u32 = 384;
const LIMIT: Duration = Duration::from_secs(120);
/// Each instance is a function, named by this and its number.
const LABEL: &str = "instance";

/// Instances of a subtarget's rows, as llc prints them.
pub struct Listing {
    assembler: PathBuf,
    /// The assembler orders a packet as suits the CPU, so its encoding tells nothing.
    has_packets: bool,
    instances: Vec<Instance>,
    printed_for: Target,
    /// What the assembler makes of each there. One that it refuses can spoil the next, so this waits until those that
    /// are to be left out are gone.
    expected: OnceCell<Vec<Encoding>>,
    /// The opcodes for which llc printed no instruction: pseudo-instructions, and those of other releases.
    pub unprinted: BTreeSet<&'static str>,
}

struct Instance {
    opcode: &'static str,
    /// With whatever it needs around it.
    instructions: Vec<Instruction>,
    lines: Vec<String>,
}

/// The bytes of each instruction as the assembler shows them, or its complaint.
type Encoding = Result<Vec<String>, String>;

#[derive(Clone, Debug)]
pub struct Disagreement {
    pub opcode: &'static str,
    pub assembly: String,
    /// Why the assembler refuses what the rules allow. `None` if it takes what they forbid.
    pub refusal: Option<String>,
}

impl Driver {
    /// `count` instances of each row that exists on `subtarget`, which is a triple, a CPU and attributes of this
    /// driver's instruction set. QEMU need not emulate it.
    pub fn listing(&self, tools: &Tools, subtarget: [&'static str; 3], count: usize) -> Result<Listing, Error> {
        let driver = Driver { subtarget, ..*self };
        let target = driver.target();
        let layout = Layout::new(&driver, &target, WINDOW_BYTES);
        let (emulator, mut draft) = (Emulator::new(&driver, tools, &layout)?, Draft::new(&driver, &target, &layout));
        let is_own = |row: &&Row| row.exists_on(&target) && GENERIC.layouts(row.opcode).is_empty();
        let rows: Vec<&Row> = target.table.rows().filter(is_own).collect();
        let mut unprinted: BTreeSet<_> = rows.iter().map(|row| row.opcode.as_str()).collect();

        // llc starts over after each function that it refuses, so those that it may refuse go apart.
        let (mut instances, mut checked, mut excused) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            let is_checked = standing(target.architecture, &row.opcode) == Standing::Checked;
            for round in 0..count {
                draft.choices = Choices::seeded(0, FxBuildHasher.hash_one((row.opcode.as_str(), round)));
                let Some(function) = legal_instance(&mut draft, row, instances.len()) else { break };
                let instructions = function.blocks[0].instructions.clone();
                instances.push(Instance { opcode: row.opcode.as_str(), instructions, lines: Vec::new() });
                if is_checked { checked.push(function) } else { excused.push(function) }
            }
        }
        let printed = emulator.print(&checked)? + &emulator.print(&excused)?;
        for (number, lines) in by_instance(&printed) {
            // Directives would choose the CPU, and local labels repeat from one run of llc to the next.
            let code = lines.iter().filter(|line| !line.starts_with('.') || line.ends_with(':'));
            instances[number].lines = code.map(|line| line.replace(".L", &format!(".L{number}_"))).collect();
        }
        instances.retain(|instance| instance.lines.iter().any(|line| !line.ends_with(':')));
        for instance in &instances {
            unprinted.remove(instance.opcode);
        }

        let assembler = fs::canonicalize(&tools.llc).unwrap_or_default().with_file_name("llvm-mc");
        let (has_packets, printed_for) = (self.has_packets(), target.clone());
        Ok(Listing { assembler, has_packets, instances, printed_for, expected: OnceCell::new(), unprinted })
    }
}

impl Listing {
    /// Leaves out pseudo-instructions that llc prints in whatever way suits the subtarget.
    pub fn without(self, opcodes: &[&str]) -> Self {
        self.keeping(|instance| !opcodes.contains(&instance.opcode))
    }

    /// Leaves out the instances in which llc has printed this mnemonic.
    pub fn without_mnemonic(self, mnemonic: &str) -> Self {
        self.keeping(|instance| instance.lines.iter().all(|line| line.split_whitespace().next() != Some(mnemonic)))
    }

    fn keeping(mut self, is_kept: impl Fn(&Instance) -> bool) -> Self {
        self.instances.retain(is_kept);
        self.expected.take();
        self
    }

    fn expected(&self) -> Result<&[Encoding], Error> {
        if let Some(expected) = self.expected.get() {
            return Ok(expected);
        }
        let expected = self.assemble(&self.printed_for)?;
        Ok(self.expected.get_or_init(|| expected))
    }

    /// The instances about which the rules and the assembler disagree on `target`.
    pub fn disagreements(&self, target: &Target) -> Result<Vec<Disagreement>, Error> {
        let classes = VirtualRegisters::default();
        let is_allowed = |it: &Instruction| Op::decode(it, &classes, target).is_ok_and(|op| is_legal(&op, target));
        let mut found = Vec::new();
        for ((instance, expected), encoding) in self.instances.iter().zip(self.expected()?).zip(self.assemble(target)?)
        {
            let refusal = match encoding {
                Ok(_) if self.has_packets || encoding == *expected => None,
                Ok(_) => Some("it becomes another instruction".to_owned()),
                Err(complaint) => Some(complaint),
            };
            if instance.instructions.iter().all(is_allowed) != refusal.is_none() {
                let code = instance.lines.iter().filter(|line| !line.ends_with(':'));
                let assembly = code.map(|line| line.replace('\t', " ")).collect::<Vec<_>>().join("; ");
                found.push(Disagreement { opcode: instance.opcode, assembly, refusal });
            }
        }
        Ok(found)
    }

    fn assemble(&self, target: &Target) -> Result<Vec<Encoding>, Error> {
        let (mut input, mut owners) = (String::new(), Vec::new());
        for (number, instance) in self.instances.iter().enumerate() {
            input += &format!("{LABEL}{number}:\n{}\n", instance.lines.join("\n"));
            owners.resize(owners.len() + 1 + instance.lines.len(), number);
        }
        let mut command = Command::new(&self.assembler);
        command.args([format!("-triple={}", target.triple), format!("-mcpu={}", target.cpu)]);
        command.args([&format!("-mattr={}", target.attrs), "-show-encoding", "-no-warn"]);
        let finished = run(&mut command, tempfile::tempdir()?.path(), input.as_bytes(), LIMIT)?;
        let (output, complaints) = (String::from_utf8_lossy(&finished.output), finished.failure.unwrap_or_default());

        let shown = by_instance(&output);
        if shown.len() != self.instances.len() {
            return Err(Error::Failed { program: "llvm-mc", message: complaints });
        }
        let bytes = |line: &&str| Some(line.split_once("encoding: ")?.1.to_owned());
        let mut encodings: Vec<Encoding> =
            shown.values().map(|lines| Ok(lines.iter().filter_map(bytes).collect())).collect();
        for (line, complaint) in complaints.lines().rev().filter_map(error) {
            encodings[owners[line - 1]] = Err(complaint.to_owned());
        }
        Ok(encodings)
    }
}

/// A function that holds nothing but an instance of `row` that breaks no rule.
fn legal_instance(draft: &mut Draft, row: &Row, number: usize) -> Option<Function> {
    (0..ATTEMPTS).find_map(|_| {
        draft.forget_registers();
        let instructions = draft.around(row)?;
        let mut function = draft.function(format!("{LABEL}{number}"), instructions);
        for pad in &mut function.blocks[1..] {
            pad.instructions.clear();
        }
        let keeps_rules = violations(&Program::decode(&function, draft.target).ok()?).is_empty();
        keeps_rules.then_some(function)
    })
}

/// The lines that follow each instance's label.
fn by_instance(assembly: &str) -> BTreeMap<usize, Vec<&str>> {
    let mut sections: Vec<(usize, Vec<&str>)> = Vec::new();
    for line in assembly.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(number) = line.strip_prefix(LABEL).and_then(|rest| rest.strip_suffix(':')?.parse().ok()) {
            sections.push((number, Vec::new()));
        } else if let Some((_, lines)) = sections.last_mut() {
            lines.push(line);
        }
    }
    sections.into_iter().collect()
}

/// The line and the message of `<stdin>:12:1: error: ...`.
fn error(line: &str) -> Option<(usize, &str)> {
    let (place, message) = line.strip_prefix("<stdin>:")?.split_once(": error: ")?;
    Some((place.split(':').next()?.parse().ok()?, message))
}
