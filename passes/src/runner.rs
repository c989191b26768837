//! One way in to every implementation of a pass.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use passproof_mir::ir::IrModule;
use passproof_mir::{Document, Function, Module, ParseError};
use passproof_semantics::{Target, TargetError};

use crate::catalog::OUTLINER;
use crate::llc::{self, Llc, Options, Outcome, Pair, Pairs};
use crate::step::rewrites_ir;
use crate::worker::Worker;
use crate::{Fault, Pass, Reference, Step, is_selection};

#[derive(Clone)]
pub enum Runner {
    Llc(Llc),
    Worker(Worker),
    /// Our own implementation, with the mistake that it is to make.
    Reference(Option<Fault>),
}

#[derive(Clone)]
pub enum Input<'a> {
    Module(Module),
    /// Functions as a user wrote them, which llc reads for itself.
    Documents {
        file: &'a str,
        ir: Option<&'a str>,
        documents: &'a [Document<'a>],
    },
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Llc(#[from] llc::Error),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("there is no reference implementation of '{0}'; `passproof list` shows those that there are")]
    NoReference(String),
}

impl RunError {
    pub fn is_interrupt(&self) -> bool {
        matches!(self, Self::Llc(llc::Error::Interrupted))
    }
}

impl Runner {
    /// As `--runner` takes it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Llc(_) => "llc",
            Self::Worker(_) => "worker",
            Self::Reference(_) => "reference",
        }
    }

    pub fn llc(&self) -> Option<&Llc> {
        match self {
            Self::Llc(llc) => Some(llc),
            Self::Worker(worker) => Some(worker.llc()),
            Self::Reference(_) => None,
        }
    }

    pub fn worker(&self) -> Option<&Worker> {
        match self {
            Self::Worker(worker) => Some(worker),
            _ => None,
        }
    }

    /// Has the worker count the blocks of the target's hooks too. Finding them takes a moment.
    pub fn watch_hooks(&mut self) {
        if let Self::Worker(worker) = self {
            worker.watches_hooks = true;
        }
    }

    /// Whether LLVM loads and verifies a block of these instructions, one a line. `None` where there is no LLVM.
    pub fn accepts(&self, options: &Options, instructions: &str) -> Option<Result<bool, llc::Error>> {
        match self {
            Self::Llc(llc) => Some(llc.accepts(options, instructions)),
            Self::Worker(worker) => Some(worker.accepts(options, instructions)),
            Self::Reference(_) => None,
        }
    }

    /// Refuses a target, CPU, pass or argument that the runner does not know.
    pub fn validate(&self, options: &Options, pass: &str) -> Result<(), RunError> {
        match self {
            Self::Llc(llc) => llc.validate(options, pass)?,
            Self::Worker(worker) => worker.llc().validate(options, pass)?,
            Self::Reference(_) => _ = (reference(pass)?, options.target()?),
        }
        Ok(())
    }

    /// Gives a pair for each function, in order. Of a comma-separated list, these are the sides of the last [`Step`].
    pub fn run(&self, options: &Options, list: &str, input: Input) -> Result<Pairs, RunError> {
        if let (true, Some(llc), Input::Module(Module { ir: Some(ir), .. })) = (is_selection(list), self.llc(), &input)
        {
            // Selection starts from the IR that the functions were translated from.
            let compilation = llc::Compilation::of_nothing(llc, options)?.with_ir(ir);
            return Ok(compilation.attempt(&compilation.selection()?)?);
        }
        let step = Step::last_of(list);
        if step.ahead.is_empty() {
            return self.run_list(options, &step.list(), input);
        }
        let ahead = self.run_list(options, &step.ahead.join(","), input.clone())?;
        let mut pairs = self.run_list(options, &step.list(), input)?;
        for (pair, ahead) in pairs.functions.iter_mut().zip(ahead.functions) {
            pairs.inputs.push(ahead.before);
            match ahead.outcome {
                Outcome::Ran(midway) => pair.before = midway,
                refusal @ Outcome::Refused(_) => pair.outcome = refusal,
                _ => pair.outcome = Outcome::Refused(format!("it does not get through {}", step.ahead.join(","))),
            }
        }
        Ok(pairs)
    }

    fn run_list(&self, options: &Options, pass: &str, input: Input) -> Result<Pairs, RunError> {
        // The worker runs one pass at a time, on one function.
        if let Self::Worker(worker) = self
            && (pass.contains(',') || pass == OUTLINER)
        {
            return Self::Llc(worker.llc().clone()).run_list(options, pass, input);
        }
        let verify = options.verify && pass.split(',').filter_map(Pass::named).all(|pass| pass.verifies);
        let options = &Options { verify, ..options.clone() };
        let input = match (self.llc(), input) {
            (Some(llc), Input::Module(module)) if module.ir.is_some() && rewrites_ir(pass) => {
                return Ok(llc.run_on_ir(options, pass, numbered_like_llc(module))?);
            }
            (_, input) => input,
        };
        match (self, input) {
            (Self::Llc(llc), Input::Documents { file, ir, documents }) => {
                let pairs = llc.run_documents(options, pass, file, ir, documents)?;
                // The IR that llc makes up says nothing, and ties the functions to that version.
                Ok(Pairs { ir: ir.and(pairs.ir), ..pairs })
            }
            (Self::Worker(worker), Input::Documents { file, ir, documents }) => {
                let pairs = worker.run_documents(options, pass, file, ir, documents)?;
                Ok(Pairs { ir: ir.and(pairs.ir), ..pairs })
            }
            (Self::Llc(llc), Input::Module(module)) => run_in_llvm(module, |all| llc.run_pass(options, pass, all)),
            (Self::Worker(worker), Input::Module(module)) => {
                run_in_llvm(module, |all| worker.run_pass(options, pass, all))
            }
            (Self::Reference(fault), Input::Documents { file, ir, documents }) => {
                let functions = documents.iter().map(|document| document.parse(file)).collect::<Result<_, _>>()?;
                run_reference(options, pass, *fault, Module { ir: ir.map(str::to_owned), functions })
            }
            (Self::Reference(fault), Input::Module(module)) => run_reference(options, pass, *fault, module),
        }
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Llc(llc) => write!(f, "{} (LLVM {})", llc.path().display(), llc.version()),
            Self::Worker(worker) => write!(f, "{} (LLVM {})", worker.path().display(), worker.llc().version()),
            Self::Reference(None) => write!(f, "the reference runner (passproof's own pass, not LLVM)"),
            Self::Reference(Some(fault)) => write!(f, "the reference runner with the planted fault {}", fault.name),
        }
    }
}

impl Options {
    /// What llc compiles the named function for, once its attributes in the IR have had their say.
    pub fn for_function(&self, ir: Option<&IrModule>, name: &str) -> Self {
        let mut options = self.clone();
        options.triple = options.triple.or_else(|| ir?.triple().map(str::to_owned));
        if let Some(abi) = ir.and_then(IrModule::abi).filter(|_| !self.args.iter().any(|it| it.contains("target-abi")))
        {
            options.args.push(format!("-target-abi={abi}"));
        }
        let Some(function) = ir.and_then(|ir| ir.function(name)) else { return options };
        if let Some(cpu) = function.cpu()
            && !self.force_cpu
        {
            options.cpu = Some(cpu.to_owned());
        }
        if let Some(own) = function.features().filter(|own| !own.is_empty()) {
            let added = self.attrs.as_deref().filter(|added| !own.ends_with(added));
            options.attrs = Some(added.map_or_else(|| own.to_owned(), |added| format!("{own},{added}")));
        }
        options
    }

    pub fn target(&self) -> Result<Target, TargetError> {
        let [triple, cpu, attrs] = [&self.triple, &self.cpu, &self.attrs].map(|part| part.as_deref().unwrap_or(""));
        let target = Target::of_fork(triple, cpu, attrs, self.model.as_ref())?;
        let abi =
            self.args.iter().rev().find_map(|argument| argument.trim_start_matches('-').strip_prefix("target-abi="));
        Ok(abi.into_iter().fold(target, Target::with_abi))
    }
}

fn reference(pass: &str) -> Result<&'static Reference, RunError> {
    Pass::named(pass).and_then(|pass| pass.reference).ok_or_else(|| RunError::NoReference(pass.to_owned()))
}

fn numbered_like_llc(mut module: Module) -> Module {
    for function in module.functions.iter_mut().filter(|function| !function.is_numbered_like_llc()) {
        *function = function.renumbered();
    }
    module
}

fn run_in_llvm(
    module: Module,
    run: impl FnOnce(&Module) -> Result<Vec<Outcome>, llc::Error>,
) -> Result<Pairs, RunError> {
    let module = numbered_like_llc(module);
    let outcomes = run(&module)?;
    Ok(paired(module, outcomes))
}

fn run_reference(options: &Options, pass: &str, fault: Option<Fault>, module: Module) -> Result<Pairs, RunError> {
    let reference = reference(pass)?;
    let run = |function: &Function, target: &Target| {
        panic::catch_unwind(AssertUnwindSafe(|| reference.run(function, target, fault))).map_or_else(
            |_| Outcome::Crashed { text: "passproof's own reference pass panicked".to_owned() },
            Outcome::Ran,
        )
    };
    let outcomes = match module.ir.as_deref().map(IrModule::parse) {
        None => {
            let target = options.target()?;
            module.functions.iter().map(|function| run(function, &target)).collect()
        }
        Some(ir) => {
            let each =
                |function: &Function| Ok(run(function, &options.for_function(Some(&ir), &function.name).target()?));
            module.functions.iter().map(each).collect::<Result<_, RunError>>()?
        }
    };
    Ok(paired(module, outcomes))
}

fn paired(module: Module, outcomes: Vec<Outcome>) -> Pairs {
    let functions = module.functions.into_iter().zip(outcomes).map(|(before, outcome)| Pair { before, outcome });
    Pairs::new(module.ir, functions.collect())
}
