//! Runs each case on this machine, through `lli`, and interprets what GlobalISel's stages make of it.

use std::collections::BTreeMap;
use std::process::Command;

use passproof_mir::Function;
use passproof_semantics::{Mode, Program, SelectionStage, Space, Target, Trace, Trait, interpret, scope};
use passproof_smt::{Evaluator, Fill, Symbol, Term, Valuation};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::case::{BLOCK, Case, SLOT, cases};
use super::{compiled, output_of, parsed};
use crate::{Error, Tally, Tools};

/// The model knows only that each is a function of its operands.
const WITHOUT_VALUES: &str = "G_FSIN G_FCOS G_FTAN G_FASIN G_FACOS G_FATAN G_FATAN2 G_FSINH G_FCOSH G_FTANH G_FEXP G_FEXP2 \
    G_FEXP10 G_FLOG G_FLOG2 G_FLOG10 G_FPOW G_FPOWI G_FLDEXP G_FCANONICALIZE G_FMINNUM G_FMAXNUM G_FMINNUM_IEEE \
    G_FMAXNUM_IEEE G_FMINIMUM G_FMAXIMUM G_FMINIMUMNUM G_FMAXIMUMNUM";

/// Why a generic opcode is not held against real execution.
pub fn generic_excuse(opcode: &str) -> Option<&'static str> {
    WITHOUT_VALUES.split_whitespace().any(|it| it == opcode).then_some("a function whose values are not modelled")
}

const BLOCK_ADDRESS: u128 = 0x1000;
/// States are drawn until enough are defined, but no more than this many times as many.
const MOST_DRAWN: usize = 30;

type Block = [u8; BLOCK];

struct Platform {
    subtarget: [&'static str; 2],
    pointer: &'static str,
    /// The registers of the first argument, the lowest first.
    argument: &'static [&'static str],
    memory: &'static str,
    stages: &'static [&'static str],
}

const PLATFORMS: [Platform; 3] = [
    Platform {
        subtarget: ["aarch64-linux-gnu", "cortex-a76"],
        pointer: "ptr",
        argument: &["x0"],
        memory: "memory",
        stages: &["after=irtranslator", "before=legalizer", "after=legalizer", "before=instruction-select"],
    },
    Platform {
        subtarget: ["amdgcn-amd-amdhsa", "gfx900"],
        pointer: "ptr addrspace(1)",
        argument: &["vgpr0", "vgpr1"],
        memory: "global",
        stages: &["after=irtranslator", "after=legalizer", "before=instruction-select"],
    },
    // Only for the cases that are written in MIR, with its own generic opcodes.
    Platform {
        subtarget: ["riscv64", "generic-rv64"],
        pointer: "ptr",
        argument: &["x10"],
        memory: "memory",
        stages: &[],
    },
];

/// What the model says of one function.
struct Prediction {
    case: usize,
    opcodes: Vec<&'static str>,
    runs: Vec<[Block; 2]>,
}

/// A tally for each generic opcode that a case of the `table` holds. Every case is run as AArch64's IRTranslator leaves it, and in
/// each other form that has an opcode which is short of `states`.
pub fn check_generic_rows(tools: &Tools, table: &str, states: usize) -> Result<BTreeMap<&'static str, Tally>, Error> {
    let (cases, mut rng) = (cases(table), SmallRng::seed_from_u64(1));
    let (mut predictions, mut tallies) = (Vec::new(), BTreeMap::<&str, Tally>::new());
    for platform in &PLATFORMS {
        let Ok(target) = Target::new(platform.subtarget[0], platform.subtarget[1], "") else { continue };
        for (position, functions) in platform.forms(tools, &cases, &target)?.into_iter().enumerate() {
            for function in functions.iter().filter(|function| function.key("failedISel") != Some("true")) {
                let generic = function.instructions().filter(|it| it.is_generic());
                let mut opcodes: Vec<&str> = generic.map(|it| it.opcode.as_str()).collect();
                opcodes.sort_unstable();
                opcodes.dedup();
                let is_short = |opcode: &&str| tallies.get(opcode).is_none_or(|tally| tally.agreed < states);
                if (position > 0 || platform.subtarget != PLATFORMS[0].subtarget) && !opcodes.iter().any(is_short) {
                    continue;
                }
                let case: usize = function.name[1..].parse().expect("a function has the number of its case");
                let draw = &mut || drawn(&mut rng, cases[case].lane_bytes());
                let runs = scope(Mode::Simplified, || platform.predict(function, &target, draw, states));
                opcodes.iter().for_each(|opcode| tallies.entry(opcode).or_default().agreed += runs.len());
                predictions.push(Prediction { case, opcodes, runs });
            }
        }
    }
    let real = executed(tools, &cases, &predictions)?;
    let mut real = real.as_chunks::<BLOCK>().0.iter();
    for Prediction { case, opcodes, runs } in &predictions {
        let wrong: Vec<_> =
            runs.iter().zip(real.by_ref()).filter(|([_, predicted], real)| predicted != *real).collect();
        if let Some(([start, predicted], real)) = wrong.first() {
            let problem =
                format!("{}: from {start:02x?}, {predicted:02x?} in the model, {real:02x?} here", cases[*case].ir);
            opcodes.iter().for_each(|opcode| tallies.entry(opcode).or_default().problems.push(problem.clone()));
        }
    }
    Ok(tallies)
}

/// Each lane has an edge value, a small one, that of the first operand, or random bits.
fn drawn(rng: &mut SmallRng, lane_bytes: usize) -> Block {
    let mut block = [0; BLOCK];
    rng.fill(&mut block[..]);
    let (is_small, top) = (rng.random_bool(0.3), lane_bytes - 1);
    for start in (0..BLOCK).step_by(lane_bytes) {
        let first = block[start % SLOT..][..lane_bytes].to_vec();
        let lane = &mut block[start..start + lane_bytes];
        match if is_small && start / SLOT == 1 { 0 } else { rng.random_range(0..12) } {
            0 | 1 => {
                lane.fill(0);
                lane[0] = rng.random_range(0..=(8 * lane_bytes - 1) as u8);
            }
            2 => lane[1..].fill(0xff),
            3 => lane.copy_from_slice(&first),
            4 => lane[top] = rng.random_range(0x3e..0x4f),
            5 => {
                lane.fill(if rng.random() { 0 } else { 0xff });
                lane[top] ^= if rng.random() { 0 } else { 0x80 };
            }
            _ => {}
        }
    }
    block
}

fn module(cases: &[Case], pointer: &str, takes: impl Fn(&Case) -> bool) -> String {
    let functions = cases.iter().enumerate().filter(|(_, case)| takes(case));
    let text: String = functions.map(|(number, case)| case.in_memory(&format!("f{number}"), pointer)).collect();
    text + "@global = internal global i32 0\n"
}

impl Platform {
    /// The cases at each stage.
    fn forms(&self, tools: &Tools, cases: &[Case], target: &Target) -> Result<Vec<Vec<Function>>, Error> {
        let is_cpu = target.architecture.gpu().is_none();
        let ir = module(cases, self.pointer, |case| is_cpu || !case.is_for_cpu);
        let at = |stage: &&str| compiled(tools, self.subtarget, &format!("-global-isel -stop-{stage}"), &ir);
        let mut modules = self.stages.iter().map(at).collect::<Result<Vec<_>, _>>()?;
        let (argument, taken) =
            (self.argument.join("_"), cases.iter().enumerate().filter(|(_, case)| case.is_for_cpu == is_cpu));
        let written =
            taken.filter_map(|(number, case)| case.as_mir(&format!("f{number}"), &argument, u32::from(!is_cpu)));
        modules.push(parsed(&written.collect::<String>())?);
        Ok(modules.into_iter().map(|module| module.functions).collect())
    }

    fn state(&self, target: &Target, block: &Block) -> Valuation {
        let mut state = Valuation::new(Fill::Aligned(1));
        target.architecture.gpu().iter().for_each(|gpu| gpu.idle_state(&mut state));
        for (register, value) in self.argument.iter().zip([BLOCK_ADDRESS, 0]) {
            let slot = target.register(*register).expect("it is a register").places()[0].slot;
            state.variables.insert(Symbol::new(slot.name(), 0), value);
        }
        // No other thread writes between two atomic accesses.
        state.variables.extend((1..8).map(|effect| (Symbol::new("outside change", effect), 0)));
        let memory = Symbol::new(self.memory, 0);
        state.bytes.extend((BLOCK_ADDRESS..).zip(block).map(|(address, &byte)| ((memory, address), byte)));
        state
    }

    /// Up to `count` blocks of which the model defines every bit afterwards, each as it starts and as it ends.
    fn predict(
        &self,
        function: &Function,
        target: &Target,
        draw: &mut dyn FnMut() -> Block,
        count: usize,
    ) -> Vec<[Block; 2]> {
        let program = Program::decode(function, target).map(|it| it.in_selection(Some(SelectionStage::Generic)));
        let is_modelled = |program: &Program| program.ops.iter().all(|op| op.row.is_some() && !op.is(Trait::Call));
        let Some(program) = program.ok().filter(is_modelled) else { return Vec::new() };
        let (mut paths, mut runs) = (Vec::<Path>::new(), Vec::new());
        for _ in 0..MOST_DRAWN * count {
            let start = draw();
            let state = self.state(target, &start);
            let mut evaluator = Evaluator::new(&state);
            let known = paths.iter().position(|path| path.conditions.iter().all(|&it| evaluator.holds(it)));
            if known.is_none() {
                let Some(path) = self.path(&program, &mut evaluator) else { break };
                paths.push(path);
            }
            runs.extend(paths[known.unwrap_or(paths.len() - 1)].end(&mut evaluator).map(|end| [start, end]));
            if runs.len() == count {
                break;
            }
        }
        runs
    }

    fn path(&self, program: &Program, evaluator: &mut Evaluator) -> Option<Path> {
        let mut trace = Trace::default();
        let conditions = interpret(program, &mut trace, evaluator, 10_000).ok()?.path;
        let memory = trace.memories.get(Space { name: self.memory, address_bits: 64 });
        let part = |offset: usize| memory.load(Term::constant(BLOCK_ADDRESS + offset as u128, 64), 16);
        Some(Path { conditions, promises: trace.promises, block: (0..BLOCK).step_by(16).map(part).collect() })
    }
}

/// One way through a function.
struct Path {
    conditions: Vec<Term>,
    promises: Vec<Term>,
    block: Vec<Term>,
}

impl Path {
    fn end(&self, state: &mut Evaluator) -> Option<Block> {
        let mut bytes = Vec::new();
        for &part in &self.block {
            let value = state.eval(part);
            if value.undefined || value.unknown || state.holds(part.poison()) {
                return None;
            }
            bytes.extend(value.bits.to_le_bytes());
        }
        bytes.try_into().ok().filter(|_| self.promises.iter().all(|&promise| state.holds(promise)))
    }
}

/// The block that each run ends with on this machine.
fn executed(tools: &Tools, cases: &[Case], predictions: &[Prediction]) -> Result<Vec<u8>, Error> {
    let table = Vec::from_iter((0..cases.len()).map(|number| format!("ptr @f{number}"))).join(", ");
    let main = include_str!("main.ll").replace("BLOCK", &BLOCK.to_string());
    let source = tempfile::NamedTempFile::new()?;
    let text = format!("{}@cases = constant [{} x ptr] [{table}]\n{main}", module(cases, "ptr", |_| true), cases.len());
    std::fs::write(&source, text)?;
    let mut input = Vec::new();
    for prediction in predictions {
        for [start, _] in &prediction.runs {
            input.extend((prediction.case as u32).to_ne_bytes().iter().chain(start));
        }
    }
    let lli = std::fs::canonicalize(&tools.llc)?.with_file_name("lli");
    output_of("lli", Command::new(lli).arg(source.path()), &input)
}
