//! The MIR on either side of a pass in a whole pipeline.
//!
//! Each side is a compilation of its own. MIR from the middle of a pipeline often does not load again, and a pass run
//! on it alone would lack the pipeline's alias analysis.

use std::borrow::Cow;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use passproof_mir::ir::IrModule;
use passproof_mir::{Document, Function, documents};
use rustc_hash::FxHashMap;

use super::clang::CodeGenerator;
use super::failure::{self, Failure};
use super::isolation::{made_functions, read_outcome};
use super::pipeline::{Occurrence, Step, Stop};
use super::process::Finished;
use super::renaming::Renamings;
use super::{CompileCommand, Error, Llc, Options, Outcome, Pair, Pairs, Snapshot};
use crate::catalog::OUTLINER;

/// Every target's pipeline begins with this, so stopping before it prints the module as it was read.
const STOP_AT_ONCE: &str = "-stop-before=pre-isel-intrinsic-lowering";
/// The passes ahead of the one that is checked get this many times the limit for one function.
const WHOLE_FILE: u32 = 60;
/// A compilation hangs if one more pass, and verifying, make it take this many times as long.
const SLOWDOWN: u32 = 10;

/// One file, and the compiler and options that turn it into machine code.
#[derive(Clone, Debug)]
pub struct Compilation {
    compiler: Compiler,
    file: PathBuf,
    /// The compiler reads this text instead of the file.
    ir: Option<Arc<str>>,
    pub(super) options: Options,
    triple: String,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Compiler {
    Llc(Llc),
    Clang(CodeGenerator),
}

/// A compilation, with the place at which it was stopped.
pub(super) type Stopped<'a> = (&'a Stop, Finished);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    File,
    Empty,
}

impl Compilation {
    /// llc on a `.ll` or `.bc` file.
    pub fn of_ir(llc: &Llc, options: &Options, file: &Path) -> Result<Self, Error> {
        let unreadable =
            |cause: io::Error| -> Error { Error::BadInput { file: file.to_owned(), cause: cause.to_string() } };
        File::open(file).map_err(unreadable)?;
        let mut compilation = Self::new(Compiler::Llc(llc.clone()), options, file);
        let ir = compilation.read_triple(Source::File)?;
        if let Cow::Owned(forced) = options.apply_to(&ir) {
            compilation.ir = Some(forced.into());
        }
        compilation.with_steps()
    }

    /// The clang of a user's build. Its own flags choose the target: of `options`, the arguments go to `-mllvm`.
    pub fn of_command(interrupt: Arc<AtomicBool>, options: &Options, command: &CompileCommand) -> Result<Self, Error> {
        let generator = CodeGenerator::of(command, options.timeout.saturating_mul(WHOLE_FILE), interrupt)?;
        let options = Options { triple: None, cpu: None, attrs: None, ..options.clone() };
        let mut compilation = Self::new(Compiler::Clang(generator), &options, &command.directory.join(&command.file));
        compilation.read_triple(Source::Empty)?;
        compilation.with_steps()
    }

    /// Good for asking what the pipeline holds, and for [`Self::with_ir`].
    pub fn of_nothing(llc: &Llc, options: &Options) -> Result<Self, Error> {
        let triple: String = options.triple.clone().unwrap_or_default();
        Self { triple, ..Self::new(Compiler::Llc(llc.clone()), options, Path::new("")) }.with_steps()
    }

    /// The same pipeline on this text, so that its occurrences need not be found again.
    pub fn with_ir(&self, text: &str) -> Self {
        Self { ir: Some(text.into()), ..self.clone() }
    }

    fn new(compiler: Compiler, options: &Options, file: &Path) -> Self {
        let (file, options) = (file.to_owned(), options.clone());
        Self { compiler, file, ir: None, options, triple: String::new(), steps: Vec::new() }
    }

    fn with_steps(self) -> Result<Self, Error> {
        Ok(Self { steps: self.read_steps()?, ..self })
    }

    /// Learns the triple, and returns the module's text.
    fn read_triple(&mut self, source: Source) -> Result<String, Error> {
        let ir = self.read_module(source)?;
        self.triple = match IrModule::triple_in(&ir) {
            Some(triple) => triple.to_owned(),
            None => return Err(self.bad_input("it names no target: give --triple".to_owned())),
        };
        if self.llc().is_some() {
            self.options.triple = Some(self.triple.clone());
        }
        Ok(ir)
    }

    /// The IR that the pipeline begins with.
    pub(super) fn read_module(&self, source: Source) -> Result<String, Error> {
        let run = self.compile(source, &[STOP_AT_ONCE], self.options.timeout.saturating_mul(WHOLE_FILE))?;
        let run = self.require_success(run)?;
        run.require_whole_output(self.program())?;
        Ok(documents(&run.output).ir().unwrap_or_default())
    }

    pub fn triple(&self) -> &str {
        &self.triple
    }

    pub(super) fn llc(&self) -> Option<&Llc> {
        match &self.compiler {
            Compiler::Llc(llc) => Some(llc),
            Compiler::Clang(_) => None,
        }
    }

    /// One try at the occurrence. LLVM ends at its first failure, so after a crash or a hang only the function at fault
    /// has a pair.
    pub fn attempt(&self, occurrence: &Occurrence) -> Result<Pairs, Error> {
        let before = self.require_success(self.compile_before(occurrence, None)?)?;
        let (pairs, _) = self.pairs_from(occurrence, &before)?;
        Ok(pairs)
    }

    pub(super) fn compile_before(&self, occurrence: &Occurrence, last: Option<Stopped>) -> Result<Finished, Error> {
        match last {
            Some((stop, run)) if stop.structure == occurrence.before.structure => Ok(run),
            _ => self.compile(
                Source::File,
                &[&occurrence.before.option],
                self.options.timeout.saturating_mul(WHOLE_FILE),
            ),
        }
    }

    /// Compiles through the pass, and gives that run too.
    pub(super) fn pairs_from(&self, occurrence: &Occurrence, before: &Finished) -> Result<(Pairs, Finished), Error> {
        before.require_whole_output(self.program())?;
        before.require_every_function(self.program())?;
        let (after, complaint) = self.compile_after(occurrence, before.elapsed)?;
        if !after.succeeded() {
            return Ok((failed_pairs(&before.output, &after), after));
        }
        after.require_whole_output(self.program())?;
        after.require_every_function(self.program())?;
        Ok((pairs_of(&before.output, &after.output, complaint.as_ref()), after))
    }

    /// Whether the two compilations of this occurrence give `function` to the pass in the same form.
    ///
    /// Stopping early can change what earlier passes do: with `-enable-ipra`, a caller's allocation depends on how far
    /// its callees have come. The pair is then no evidence against the pass.
    pub fn agree_ahead_of(&self, occurrence: &Occurrence, function: &str) -> Result<bool, Error> {
        let filter = format!("-filter-print-funcs={function}");
        let dumps = |stop: &Stop| -> Result<String, Error> {
            let limit = self.options.timeout.saturating_mul(WHOLE_FILE);
            Ok(self.compile(Source::File, &[&stop.option, "-print-after-all", &filter], limit)?.errors)
        };
        let (ahead, mut through) = (dumps(&occurrence.before)?, dumps(&occurrence.after)?);
        // A module pass leaves no machine dump at which the two would part.
        if occurrence.pass == OUTLINER
            && let Some(start) = through.find(&format!("({OUTLINER}) ***"))
        {
            through.truncate(start);
        }
        let (ahead, through) = (machine_dumps(&ahead), machine_dumps(&through));
        // A few passes run wherever the pipeline stops, so the two part at the first that has another name.
        let common = ahead.iter().zip(&through).take_while(|(one, other)| one.pass == other.pass);
        // An unregistered pass leaves no dump either.
        let is_unregistered = occurrence.position == occurrence.end;
        let common = common.take(if is_unregistered { self.dumps_ahead_of(occurrence) } else { usize::MAX });
        Ok(common.last().is_none_or(|(one, other)| one.words == other.words))
    }

    /// Also gives the run in which the verifier rejected the result of this very pass, if it did.
    fn compile_after(&self, occurrence: &Occurrence, usual: Duration) -> Result<(Finished, Option<Finished>), Error> {
        const VERIFY: &str = "-verify-machineinstrs";
        let limit = self.options.timeout.saturating_add(usual.saturating_mul(SLOWDOWN));
        let after = &occurrence.after.option;
        if !self.options.verify {
            return Ok((self.compile(Source::File, &[after], limit)?, None));
        }
        let verified = self.compile(Source::File, &[after, VERIFY], limit)?;
        if verified.succeeded() {
            return Ok((verified, None));
        }
        let is_to_blame = verified.failure() == Failure::Verifier
            && self.compile(Source::File, &[&occurrence.before.option, VERIFY], limit)?.succeeded();
        Ok((self.compile(Source::File, &[after], limit)?, is_to_blame.then_some(verified)))
    }

    /// Compiles with these options of LLVM's added.
    pub(super) fn compile(&self, source: Source, options: &[&str], limit: Duration) -> Result<Finished, Error> {
        let ir: Option<&str> = if source == Source::Empty { Some("") } else { self.ir.as_deref() };
        let run = match &self.compiler {
            Compiler::Llc(llc) => {
                // An absolute path cannot pass for an option.
                let file: PathBuf = match ir {
                    None => path::absolute(&self.file).unwrap_or_else(|_| self.file.clone()),
                    Some(_) => "-".into(),
                };
                let mut command = llc.command(&self.options);
                llc.execute(
                    command.args(options).args(["-x", "ir", "-o", "-"]).arg(file),
                    ir.unwrap_or_default(),
                    limit,
                )?
            }
            Compiler::Clang(clang) => {
                let own = self.options.args.iter().map(String::as_str);
                clang.run(ir, &own.chain(options.iter().copied()).collect::<Vec<&str>>(), limit)?
            }
        };
        failure::check_warnings(self.program(), &self.options, &run)?;
        Ok(run)
    }

    pub(super) fn require_success(&self, run: Finished) -> Result<Finished, Error> {
        if run.succeeded() {
            return Ok(run);
        }
        Err(match failure::setup_error(self.program(), &self.options, &run) {
            error @ Error::Failed { .. } => self.bad_input(error.to_string()),
            error => error,
        })
    }

    fn program(&self) -> &Path {
        match &self.compiler {
            Compiler::Llc(llc) => llc.path(),
            Compiler::Clang(clang) => clang.program(),
        }
    }

    fn bad_input(&self, cause: String) -> Error {
        Error::BadInput { file: self.file.clone(), cause }
    }
}

/// What `-print-after-all` prints of a machine function.
struct Dump<'t> {
    pass: &'t str,
    /// But for addresses in LLVM's own memory.
    words: Vec<&'t str>,
}

fn machine_dumps(errors: &str) -> Vec<Dump<'_>> {
    let dumps = errors.split("# *** IR Dump After ").skip(1).filter_map(|dump| {
        let (pass, rest) = dump.split_once('\n')?;
        let code = rest.split("# End machine code").next()?;
        Some(Dump { pass, words: code.split_whitespace().filter(|word| !word.contains("<0x")).collect() })
    });
    dumps.collect()
}

fn pair(before: &Document, outcome: impl FnOnce(&Function) -> Outcome) -> Pair {
    match before.parse("LLVM's output") {
        Ok(before) => Pair { outcome: outcome(&before), before },
        Err(error) => Pair {
            before: Function { name: before.name().unwrap_or_default().into_owned(), ..Function::default() },
            outcome: Outcome::Unreadable(error.to_string()),
        },
    }
}

fn pairs_of(before: &str, after: &str, complaint: Option<&Finished>) -> Pairs {
    // Functions with no name, such as `@0`, are told apart by their order.
    let mut results: FxHashMap<Cow<str>, Vec<Document>> = FxHashMap::default();
    for document in documents(after).collect::<Vec<Document>>().into_iter().rev() {
        results.entry(document.name().unwrap_or_default()).or_default().push(document);
    }
    let [ir, later_ir] = [before, after].map(|text| documents(text).ir());
    let renamings = Renamings::between(ir.as_deref().unwrap_or_default(), later_ir.as_deref().unwrap_or_default());
    let rejected = complaint.and_then(|run| Some((run.function()?, run.cause())));
    let made = made_functions(before, after);
    let mut snapshots = Vec::new();
    let one = |document: Document| -> Pair {
        let result = results.get_mut(&*document.name().unwrap_or_default()).and_then(Vec::pop);
        let function = document.name().unwrap_or_default().into_owned();
        snapshots.push(Snapshot { function, before: hash(&document), after: result.as_ref().map(hash) });
        pair(&document, |before| {
            if result.is_some_and(|result| result.text == document.text) {
                return Outcome::Ran(before.clone());
            }
            let mut outcome = read_outcome(result.as_ref());
            if let Outcome::Ran(after) = &mut outcome {
                renamings.apply(after);
                after.adopt_outlined(&made);
            }
            match (outcome, &rejected) {
                (Outcome::Ran(after), Some((name, message))) if *name == after.name => {
                    Outcome::RanButFailsVerifier { after, message: message.clone() }
                }
                (outcome, _) => outcome,
            }
        })
    };
    let functions = documents(before).map(one).collect();
    let later_ir = later_ir.filter(|later| Some(later) != ir.as_ref());
    Pairs { snapshots, later_ir, ..Pairs::new(ir, functions) }
}

fn hash(document: &Document) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(document.text.as_bytes());
    hasher.finish()
}

/// The pair of the function that `run` names, or else of one with no name that stands for the whole file.
fn failed_pairs(before: &str, run: &Finished) -> Pairs {
    let outcome = match run.failure() {
        Failure::Hang => Outcome::Hung,
        // Not all that a pipeline holds has a form in MIR.
        _ if run.errors.contains("Running pass 'MIR Printing Pass'") => Outcome::Unreadable(run.cause()),
        _ => Outcome::Crashed { text: run.crash_text() },
    };
    let name = run.function();
    let named = documents(before).find(|each| each.name().as_deref() == name.as_deref());
    let function = named.and_then(|each| each.parse("").ok()).unwrap_or_default();
    Pairs::new(documents(before).ir(), vec![Pair { before: function, outcome }])
}
