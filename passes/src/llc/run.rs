//! `llc -run-pass`, on functions in memory or on the text of a user's file.

use std::borrow::Cow;
use std::fmt::Write;

use passproof_mir::{Document, Function, Module, ir, module_text};
use rustc_hash::FxHashSet;

use super::isolation::{Input, Isolation};
use super::{Error, Llc, Options, Outcome, Pair, Pairs, Renamings};
use crate::lock::lock;
use crate::step::rewrites_ir;

impl Llc {
    /// Runs `pass`, or a comma-separated list, and gives an outcome for each function.
    ///
    /// llc renumbers what it reads, so compare the results with [`Function::renumbered`] inputs.
    pub fn run_pass(&self, options: &Options, pass: &str, module: &Module) -> Result<Vec<Outcome>, Error> {
        let input = Printed::new(options, module);
        let run: Isolation = Isolation::run(self, options, pass, &input, (0..module.functions.len()).collect())?;
        let mut outcomes: Vec<Outcome> = run.outcomes.into_iter().flatten().collect();
        for (outcome, before) in outcomes.iter_mut().zip(&module.functions) {
            if let Outcome::Ran(after) | Outcome::RanButFailsVerifier { after, .. } = outcome {
                after.name.clone_from(&before.name);
            }
        }
        Ok(outcomes)
    }

    /// The same for a pass that rewrites the IR, which is given too.
    pub(crate) fn run_on_ir(&self, options: &Options, pass: &str, module: Module) -> Result<Pairs, Error> {
        let input = Printed::new(options, &module);
        let run: Isolation = Isolation::run(self, options, pass, &input, (0..module.functions.len()).collect())?;
        let (outcomes, later_irs) = (run.outcomes, run.irs);
        let pairs = module
            .functions
            .into_iter()
            .zip(outcomes.into_iter().flatten())
            .map(|(before, outcome)| Pair { before, outcome });
        Ok(with_later_ir(Pairs::new(module.ir, pairs.collect()), later_irs))
    }

    /// Runs `pass` on functions of `file` as they are written there. `ir` is the file's IR section.
    pub fn run_documents(
        &self,
        options: &Options,
        pass: &str,
        file: &str,
        ir: Option<&str>,
        documents: &[Document],
    ) -> Result<Pairs, Error> {
        let input = Written::new(options, file, ir, documents)?;
        let loaded: Isolation = match Isolation::run(self, options, "none", &input, (0..documents.len()).collect()) {
            Err(Error::Failed { program, cause }) => {
                let cause: String = format!("{} refuses the options or the IR section: {cause}", program.display());
                return Err(Error::BadInput { file: file.into(), cause });
            }
            other => other?,
        };
        let loads = |&index: &usize| matches!(loaded.outcomes[index], Some(Outcome::Ran(_)));
        let ran: Isolation = Isolation::run(self, options, pass, &input, (0..documents.len()).filter(loads).collect())?;
        let mut functions: Vec<Pair> = Vec::with_capacity(documents.len());
        for ((document, before), after) in documents.iter().zip(loaded.outcomes).zip(ran.outcomes) {
            functions.push(match (before, after) {
                (Some(Outcome::Ran(before)), Some(outcome)) => Pair { before, outcome },
                (failure, _) => Pair { before: document.parse(file)?, outcome: failure_to_load(failure) },
            });
        }
        // With no IR section, llc makes one up for just the functions of each run.
        let printed = loaded.irs.into_iter().max_by_key(String::len);
        let later_irs = if rewrites_ir(pass) && ir.is_some() { ran.irs } else { Vec::new() };
        Ok(with_later_ir(Pairs::new(printed.or(input.ir.map(|section| section.ir.into_owned())), functions), later_irs))
    }

    /// Fails unless llc knows the target, CPU, features and arguments of `options`, and `pass`.
    pub fn validate(&self, options: &Options, pass: &str) -> Result<(), Error> {
        self.run_pass(options, pass, &Module::default()).map(drop)
    }

    /// Whether llc loads and verifies a block of these instructions, one a line. Each answer is remembered.
    pub fn accepts(&self, options: &Options, instructions: &str) -> Result<bool, Error> {
        self.accepts_by(options, instructions, |module| self.run_pass(options, "none", module))
    }

    /// `load` reads and verifies a module as this llc does.
    pub(crate) fn accepts_by(
        &self,
        options: &Options,
        instructions: &str,
        load: impl FnOnce(&Module) -> Result<Vec<Outcome>, Error>,
    ) -> Result<bool, Error> {
        let key = (options.clone(), instructions.to_owned());
        if let Some(&known) = lock(&self.accepted).get(&key) {
            return Ok(known);
        }
        let text = format!("name: probe\nbody: |\n  bb.0:\n    {}\n", instructions.replace('\n', "\n    "));
        let outcomes = load(&Module::parse(&text, "<probe>")?)?;
        let accepted = matches!(outcomes[..], [Outcome::Ran(_)]);
        lock(&self.accepted).insert(key, accepted);
        Ok(accepted)
    }
}

/// Only a run of all functions together shows what has become of the IR.
fn with_later_ir(mut pairs: Pairs, later_irs: Vec<String>) -> Pairs {
    let (Some(ir), Ok([later])) = (&pairs.ir, <[String; 1]>::try_from(later_irs)) else { return pairs };
    let renamings = Renamings::between(ir, &later);
    for pair in &mut pairs.functions {
        if let Outcome::Ran(after) | Outcome::RanButFailsVerifier { after, .. } = &mut pair.outcome {
            renamings.apply(after);
        }
    }
    Pairs { later_ir: Some(later), ..pairs }
}

/// No pass has run, so even a crash is no finding.
fn failure_to_load(outcome: Option<Outcome>) -> Outcome {
    match outcome {
        Some(outcome @ (Outcome::Refused(_) | Outcome::Unreadable(_))) => outcome,
        Some(Outcome::Hung) => Outcome::Refused("llc runs out of time on it with no pass at all".to_owned()),
        _ => Outcome::Refused("llc crashes on it with no pass at all".to_owned()),
    }
}

/// An IR section that is given whole, whichever functions go with it.
struct Section<'a> {
    ir: Cow<'a, str>,
    defined: Vec<String>,
}

impl<'a> Section<'a> {
    fn new(options: &Options, ir: &'a str) -> Self {
        Self { ir: options.apply_to(ir), defined: ir::defined_functions(ir).collect() }
    }

    /// The section, and an empty block for each function that it defines and `present` lacks: llc would run the pass
    /// on a function with no block at all, which few passes expect.
    fn text(&self, names: &[Cow<str>], present: &[usize]) -> String {
        let present: FxHashSet<&str> = present.iter().map(|&index| &*names[index]).collect();
        let stub = |name: &String| -> Function {
            Function {
                name: name.clone(),
                tracks_liveness: true,
                blocks: vec![Default::default()],
                ..Function::default()
            }
        };
        let stubs: Vec<Function> =
            self.defined.iter().filter(|name| !present.contains(name.as_str())).map(stub).collect();
        module_text(Some(&self.ir), &stubs).to_string()
    }
}

/// The functions of a [`Module`].
struct Printed<'a> {
    ir: Option<Section<'a>>,
    functions: Vec<Cow<'a, Function>>,
    names: Vec<Cow<'a, str>>,
}

impl<'a> Printed<'a> {
    fn new(options: &Options, module: &'a Module) -> Self {
        let mut seen = FxHashSet::default();
        let mut functions: Vec<Cow<Function>> = module.functions.iter().map(Cow::Borrowed).collect();
        let mut names: Vec<Cow<str>> = Vec::with_capacity(functions.len());
        for (index, function) in module.functions.iter().enumerate() {
            // Variants of one function share a process under other names, unless the name ties them to IR.
            if module.ir.is_none() && !seen.insert(&function.name) {
                functions[index].to_mut().name = format!("{}.variant.{index}", function.name);
                names.push(functions[index].name.clone().into());
            } else {
                names.push(function.name.as_str().into());
            }
        }
        Self { ir: module.ir.as_deref().map(|ir| Section::new(options, ir)), functions, names }
    }
}

impl Input for Printed<'_> {
    fn names(&self) -> &[Cow<'_, str>] {
        &self.names
    }

    fn text(&self, selection: &[usize]) -> String {
        let functions = selection.iter().map(|&index| &*self.functions[index]);
        let Some(section) = &self.ir else { return module_text(None, functions).to_string() };
        let mut text = section.text(&self.names, selection);
        for function in functions {
            let _ = write!(text, "{function}");
        }
        text
    }

    fn explain(&self, _: usize, document: &Document, line: usize, cause: &str) -> String {
        format!("{cause}: `{}`", document.text.lines().nth(line).unwrap_or_default().trim())
    }
}

/// The functions of a user's file.
struct Written<'a> {
    file: &'a str,
    ir: Option<Section<'a>>,
    documents: &'a [Document<'a>],
    names: Vec<Cow<'a, str>>,
}

impl<'a> Written<'a> {
    fn new(options: &Options, file: &'a str, ir: Option<&'a str>, documents: &'a [Document]) -> Result<Self, Error> {
        let name = |document: &Document<'a>| -> Result<Cow<'a, str>, Error> {
            Ok(match document.name() {
                Some(name) => name,
                None => document.parse(file)?.name.into(),
            })
        };
        let names: Vec<Cow<str>> = documents.iter().map(name).collect::<Result<_, _>>()?;
        Ok(Self { file, ir: ir.map(|ir| Section::new(options, ir)), documents, names })
    }
}

impl Input for Written<'_> {
    fn names(&self) -> &[Cow<'_, str>] {
        &self.names
    }

    fn text(&self, selection: &[usize]) -> String {
        let mut text = self.ir.as_ref().map_or_else(String::new, |ir| ir.text(&self.names, selection));
        for &index in selection {
            text.push_str("---\n");
            text.extend(self.documents[index].text.lines().flat_map(|line| [line, "\n"]));
            text.push_str("...\n");
        }
        text
    }

    fn explain(&self, index: usize, _: &Document, line: usize, cause: &str) -> String {
        // The line `---` that `text` adds is line 0.
        format!("{}:{}: {cause}", self.file, self.documents[index].first_line + line.saturating_sub(1))
    }
}
