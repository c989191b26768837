//! Runs the functions of a file in the interpreter.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use passproof_mir::Module;
use passproof_mir::ir::IrModule;
use passproof_verify::Run as Execution;
use serde::Serialize;

use crate::exit::Exit;
use crate::files::{name_of, read};
use crate::frontend::{Event, Frontend};
use crate::options::TargetOptions;
use crate::selection;

pub struct InterpretOptions {
    pub file: PathBuf,
    /// `None` for every function.
    pub function: Option<String>,
    pub target: TargetOptions,
    /// The initial state.
    pub set: Vec<(String, u128)>,
    pub steps: usize,
}

#[derive(Serialize)]
pub struct Interpreted<'a> {
    pub function: &'a str,
    #[serde(flatten)]
    pub execution: &'a Execution,
}

pub fn run(arguments: &InterpretOptions, frontend: &mut dyn Frontend) -> Result<Exit> {
    let (text, file) = (read(&arguments.file)?, name_of(&arguments.file));
    let module = Module::parse(&text, &file)?;
    let functions: Vec<_> = module
        .functions
        .iter()
        .filter(|each| arguments.function.as_ref().is_none_or(|name| *name == each.name))
        .collect();
    ensure!(!functions.is_empty(), "{file} has no function {}", arguments.function.as_deref().unwrap_or("to run"));
    let given = &arguments.target;
    let mut options = given.for_mir(&text, &[]);
    if options.triple.is_none() {
        options = selection::infer(given, &functions)?;
    }
    let ir = module.ir.as_deref().map(IrModule::parse);
    for function in functions {
        let target = options.for_function(ir.as_ref(), &function.name).target()?;
        let execution = passproof_verify::run(function, &target, &arguments.set, arguments.steps);
        let execution = execution.with_context(|| format!("{file}: {}", function.name))?;
        frontend.show(Event::Interpreted(&Interpreted { function: &function.name, execution: &execution }))?;
    }
    Ok(Exit::Clean)
}
