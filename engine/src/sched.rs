//! What the scheduling model says of each instruction of a file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Module};
use passproof_passes::llc::Options;
use passproof_semantics::scheduling::{Dependence, Model, dependences};
use passproof_semantics::{Program, Site, Trait};
use serde::Serialize;

use crate::exit::Exit;
use crate::files::{name_of, read};
use crate::frontend::{Event, Frontend};
use crate::options::TargetOptions;
use crate::predicates;

#[derive(Serialize)]
pub struct InstructionCost<'a> {
    pub function: &'a str,
    pub opcode: &'a str,
    pub predicates: Vec<&'static str>,
    pub micro_ops: u32,
    pub latency: u32,
    /// The instruction's position in its function.
    pub index: Site,
    pub text: String,
    /// The predicates that chose the cost on this CPU.
    pub decided_by: Vec<&'static str>,
    pub rules: BTreeMap<&'static str, i64>,
    /// The CPU's table lacks the opcode.
    pub estimated: bool,
    pub uses: Vec<Use<'a>>,
}

#[derive(Serialize)]
pub struct Use<'a> {
    pub index: Site,
    pub opcode: &'a str,
    pub register: String,
    pub operand: usize,
    pub latency: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection_latency: Option<u32>,
}

pub fn run(path: &Path, given: &TargetOptions, frontend: &mut dyn Frontend) -> Result<Exit> {
    let (text, file) = (read(path)?, name_of(path));
    let module = Module::parse(&text, &file)?;
    ensure!(!module.functions.is_empty(), "{file} has no function");
    let (options, ir) = (given.for_mir(&text, &[]), module.ir.as_deref().map(IrModule::parse));
    for function in &module.functions {
        let target = with_triple(options.for_function(ir.as_ref(), &function.name), function)?.target()?;
        let model = predicates::model(&target)?;
        let program = Program::decode(function, &target);
        let program = program.with_context(|| format!("{file}: cannot decode {} for {}", function.name, target.cpu))?;
        frontend.show(Event::CostsOf { function: &function.name, cpu: &target.cpu })?;
        let all = dependences(&program);
        for site in (0..program.ops.len()).filter(|&site| !program.ops[site].is(Trait::Meta)) {
            let first = |site| all.partition_point(|each| each.writer.0 < site);
            let cost = InstructionCost::new(&model, &program, site, &all[first(site)..first(site + 1)]);
            frontend.show(Event::Cost(&cost))?;
        }
    }
    Ok(Exit::Clean)
}

/// Where nothing names a triple: the one of the CPU's that has most of the function's opcodes.
fn with_triple(options: Options, function: &Function) -> Result<Options> {
    if options.triple.is_some() {
        return Ok(options);
    }
    ensure!(options.cpu.is_some(), predicates::no_model("a file that names no CPU"));
    let given = TargetOptions { triple: None, cpu: options.cpu.clone(), ..TargetOptions::default() };
    let missing = |candidate: &Options| {
        let target = candidate.target().ok();
        function.instructions().filter(|each| target.as_ref().and_then(|it| it.row(each.opcode)).is_none()).count()
    };
    let triple = predicates::subtargets(&given)?.into_iter().min_by_key(missing).and_then(|best| best.triple);
    Ok(Options { triple, ..options })
}

impl<'a> InstructionCost<'a> {
    fn new(model: &Model, program: &'a Program, site: Site, uses: &[Dependence]) -> Self {
        let op = &program.ops[site];
        let describe = |&Dependence { writer: (_, written), reader: (index, operand) }: &Dependence| {
            let (writer, reader) = ((op, written), (&program.ops[index], operand));
            Use {
                index,
                opcode: reader.0.opcode(),
                register: op.register(written).map(|register| register.to_string()).unwrap_or_default(),
                operand,
                latency: model.latency_between(writer, reader),
                selection_latency: model.selection_latency(writer, reader),
            }
        };
        Self {
            function: &program.function.name,
            opcode: op.opcode(),
            predicates: model.predicates(op),
            micro_ops: model.micro_ops(op),
            latency: model.latency(op),
            index: site,
            text: op.instruction.to_string(),
            decided_by: model.cost(op).when.iter().map(|predicate| predicate.name).collect(),
            rules: model.rules(op).into_iter().collect(),
            estimated: !model.lists(op.opcode()),
            uses: uses.iter().map(describe).collect(),
        }
    }
}
