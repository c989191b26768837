//! The MIR on either side of a pass in a whole pipeline.
//!
//! Each side is a compilation of its own. MIR from the middle of a pipeline often does not load again, and a pass run
//! on it alone would lack the pipeline's alias analysis.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use passproof_mir::ir::{Excerpts, IrModule};
use passproof_mir::{Document, Function, documents};
use rustc_hash::FxHashMap;

use super::clang::CodeGenerator;
use super::failure::{self, Failure};
use super::isolation::{made_functions, read_outcome};
use super::options::{GLOBAL_ISEL, chooses_selector};
use super::pipeline::{Occurrence, Steps, Stop};
use super::process::{self, Finished};
use super::renaming::Renamings;
use super::{CompileCommand, Error, Llc, ObjectCode, Options, Outcome, Pair, Pairs};
use crate::catalog::{OUTLINER, is_selection};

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
    /// The compiler reads this text or bitcode instead of the file.
    ir: Option<Arc<[u8]>>,
    pub(super) options: Options,
    triple: String,
    pub(super) steps: OnceLock<Steps>,
}

#[derive(Clone, Debug)]
enum Compiler {
    Llc(Llc),
    Clang(CodeGenerator),
}

/// What a compiler is to print.
#[derive(Clone, Copy)]
pub(super) enum Product {
    /// MIR, if it is stopped.
    Assembly,
    Object,
}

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
            compilation.ir = Some(forced.into_bytes().into());
        }
        Ok(compilation)
    }

    /// The clang of a user's build. Its own flags choose the triple. Of `options`, the CPU and the features win over its
    /// own, and the arguments go to `-mllvm`.
    pub fn of_command(interrupt: Arc<AtomicBool>, options: &Options, command: &CompileCommand) -> Result<Self, Error> {
        let generator = CodeGenerator::of(command, options, options.timeout.saturating_mul(WHOLE_FILE), interrupt)?;
        let options = Options { triple: None, ..options.clone() };
        let mut compilation = Self::new(Compiler::Clang(generator), &options, &command.directory.join(&command.file));
        compilation.read_triple(Source::Empty)?;
        Ok(compilation)
    }

    /// Good for asking what the pipeline holds, and for [`Self::with_ir`].
    pub fn of_nothing(llc: &Llc, options: &Options) -> Result<Self, Error> {
        let triple: String = options.triple.clone().unwrap_or_default();
        let compilation = Self { triple, ..Self::new(Compiler::Llc(llc.clone()), options, Path::new("")) };
        compilation.steps()?;
        Ok(compilation)
    }

    /// The same pipeline on this text, so that its occurrences need not be found again.
    pub fn with_ir(&self, text: &str) -> Self {
        self.with_module(text.as_bytes().into())
    }

    /// The same, on a text or on bitcode.
    pub fn with_module(&self, module: Arc<[u8]>) -> Self {
        Self { ir: Some(module), ..self.clone() }
    }

    /// The same pipeline on a file with no other function's code. They may well be compiled differently there.
    pub fn with_only(&self, functions: &[&str]) -> Result<Self, Error> {
        Ok(self.with_ir(&Excerpts::new(self.read_module(Source::File)?).text_for_names(functions)))
    }

    fn new(compiler: Compiler, options: &Options, file: &Path) -> Self {
        let (file, options) = (file.to_owned(), options.clone());
        Self { compiler, file, ir: None, options, triple: String::new(), steps: OnceLock::new() }
    }

    /// What the code generator is given, as a text or as bitcode. clang has to optimise its source for that.
    pub fn module(&self) -> Result<Arc<[u8]>, Error> {
        match (&self.ir, &self.compiler) {
            (Some(ir), _) => Ok(ir.clone()),
            (None, Compiler::Llc(_)) => {
                Ok(fs::read(&self.file).map_err(|cause| self.bad_input(cause.to_string()))?.into())
            }
            (None, Compiler::Clang(clang)) => {
                let (run, output) = clang.optimise(self.whole_file_limit())?;
                self.require_success(run)?;
                Ok(process::contents(output)?.into())
            }
        }
    }

    /// What the compiler makes of the file when it is left alone. `None` if it fails, or makes no object file.
    pub fn object_code(&self) -> Result<Option<ObjectCode>, Error> {
        let (run, output) = self.start(Source::File, Product::Object, &[], self.whole_file_limit())?;
        Ok(ObjectCode::read(&process::contents(output)?).filter(|_| run.succeeded()))
    }

    /// All that the compiler is told, but for its input and its outputs.
    pub fn arguments(&self) -> Vec<String> {
        match &self.compiler {
            Compiler::Llc(_) => self.options.arguments(),
            Compiler::Clang(clang) => clang.arguments(),
        }
    }

    /// Such as `clang version 22.1.8`.
    pub fn version(&self) -> String {
        match &self.compiler {
            Compiler::Llc(llc) => llc.title(),
            Compiler::Clang(clang) => clang.version.clone(),
        }
    }

    /// The options with which llc would do the same, as far as it can.
    pub fn llc_arguments(&self) -> Vec<String> {
        match &self.compiler {
            Compiler::Llc(_) => self.options.arguments(),
            Compiler::Clang(clang) => clang.llc_arguments(),
        }
    }

    pub(crate) fn verifies(&self) -> bool {
        self.options.verify
    }

    pub(crate) fn whole_file_limit(&self) -> Duration {
        self.options.timeout.saturating_mul(WHOLE_FILE)
    }

    /// The limit for a compilation that goes on from one that took this long.
    pub(super) fn limit_after(&self, usual: Duration) -> Duration {
        self.options.timeout.saturating_add(usual.saturating_mul(SLOWDOWN))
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
        let run = self.compile(source, &[STOP_AT_ONCE], self.whole_file_limit())?;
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
        let before = self.compile_to(&occurrence.before, self.whole_file_limit())?;
        let before = self.require_success(before)?;
        before.require_all_functions(self.program())?;
        let (after, complaint) = self.compile_after(occurrence, self.limit_after(before.elapsed))?;
        if !after.succeeded() {
            return Ok(failed_pairs(&before.output, &after));
        }
        after.require_all_functions(self.program())?;
        Ok(pairs_of(&before.output, &after.output, complaint))
    }

    /// Whether the two compilations of this occurrence give `function` to the pass in the same form.
    ///
    /// Stopping early can change what earlier passes do: with `-enable-ipra`, a caller's allocation depends on how far
    /// its callees have come. The pair is then no evidence against the pass.
    pub fn agree_ahead_of(&self, occurrence: &Occurrence, function: &str) -> Result<bool, Error> {
        if is_selection(&occurrence.place.pass) {
            return Ok(true);
        }
        let filter = format!("-filter-print-funcs={function}");
        let dumps = |stop: &Stop| -> Result<String, Error> {
            let limit = self.whole_file_limit();
            Ok(self.compile(Source::File, &[&stop.option, "-print-after-all", &filter], limit)?.errors)
        };
        let (ahead, mut through) = (dumps(&occurrence.before)?, dumps(&occurrence.after)?);
        // A module pass leaves no machine dump at which the two would part.
        if occurrence.place.pass == OUTLINER
            && let Some(start) = through.find(&format!("({OUTLINER}) ***"))
        {
            through.truncate(start);
        }
        let (ahead, through) = (machine_dumps(&ahead), machine_dumps(&through));
        // A few passes run wherever the pipeline stops, so the two part at the first that has another name.
        let common = ahead.iter().zip(&through).take_while(|(one, other)| one.pass == other.pass);
        // An unregistered pass leaves no dump either.
        let is_unregistered = occurrence.place.position == occurrence.place.end;
        let common = common.take(if is_unregistered { self.dumps_ahead_of(occurrence) } else { usize::MAX });
        Ok(common.last().is_none_or(|(one, other)| one.words == other.words))
    }

    /// Also gives what the verifier has against the result of this very pass.
    pub(super) fn compile_after(
        &self,
        occurrence: &Occurrence,
        limit: Duration,
    ) -> Result<(Finished, Option<Complaint>), Error> {
        const VERIFY: &str = "-verify-machineinstrs";
        let after = &occurrence.after.option;
        if !self.options.verify {
            return Ok((self.compile(Source::File, &[after], limit)?, None));
        }
        let verified = self.compile(Source::File, &[after, VERIFY], limit)?;
        if verified.succeeded() {
            return Ok((verified, None));
        }
        let is_to_blame = verified.failure() == Failure::Verifier
            && (occurrence.before.is_generic
                || self.compile(Source::File, &[&occurrence.before.option, VERIFY], limit)?.succeeded());
        let function = verified.function().filter(|_| is_to_blame);
        let complaint = function.map(|function| Complaint { function, message: verified.cause() });
        Ok((self.compile(Source::File, &[after], limit)?, complaint))
    }

    pub(super) fn compile_to(&self, stop: &Stop, limit: Duration) -> Result<Finished, Error> {
        if !stop.is_generic {
            return self.compile(Source::File, &[&stop.option], limit);
        }
        let mut translating = self.clone();
        translating.options.args.retain(|argument| !chooses_selector(argument));
        // x86's IRTranslator takes calls only on Linux, whose convention every ELF system has.
        if self.triple().starts_with("x86_64") && ["-elf", "bsd", "-none"].iter().any(|it| self.triple().contains(it)) {
            translating.options.triple = Some("x86_64-unknown-linux-gnu".to_owned());
        }
        translating.compile(Source::File, &[GLOBAL_ISEL[0], GLOBAL_ISEL[1], &stop.option], limit)
    }

    /// Compiles with these options of LLVM's added.
    pub(super) fn compile(&self, source: Source, options: &[&str], limit: Duration) -> Result<Finished, Error> {
        let run = self.start(source, Product::Assembly, options, limit).and_then(process::with_output)?;
        failure::check_warnings(self.program(), &self.options, &run)?;
        Ok(run)
    }

    fn start(
        &self,
        source: Source,
        product: Product,
        options: &[&str],
        limit: Duration,
    ) -> Result<(Finished, File), Error> {
        let ir: Option<&[u8]> = if source == Source::Empty { Some(b"") } else { self.ir.as_deref() };
        match &self.compiler {
            Compiler::Llc(llc) => {
                // An absolute path cannot pass for an option.
                let file: PathBuf = match ir {
                    None => path::absolute(&self.file).unwrap_or_else(|_| self.file.clone()),
                    Some(_) => "-".into(),
                };
                let mut command = llc.command(&self.options);
                command.args(options).args(["-x", "ir", "-o", "-"]).arg(file);
                if let Product::Object = product {
                    command.arg("-filetype=obj");
                }
                process::run_to_file(&mut command, ir.unwrap_or_default(), limit, &llc.interrupt, None)
            }
            Compiler::Clang(clang) => clang.run(ir, product, options, limit),
        }
    }

    pub(super) fn require_success(&self, run: Finished) -> Result<Finished, Error> {
        if run.succeeded() { Ok(run) } else { Err(self.error_of(&run)) }
    }

    pub(super) fn error_of(&self, failed: &Finished) -> Error {
        match failure::setup_error(self.program(), &self.options, failed) {
            error @ Error::Failed { .. } => self.bad_input(error.to_string()),
            error => error,
        }
    }

    pub fn program(&self) -> &Path {
        match &self.compiler {
            Compiler::Llc(llc) => llc.path(),
            Compiler::Clang(clang) => clang.program(),
        }
    }

    fn bad_input(&self, cause: String) -> Error {
        Error::BadInput { file: self.file.clone(), cause }
    }
}

/// What LLVM's verifier says of one function.
pub(super) struct Complaint {
    pub function: String,
    pub message: String,
}

impl Complaint {
    pub fn about(&self, function: &str) -> Option<String> {
        (self.function == function).then(|| self.message.clone())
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

fn pairs_of(before: &str, after: &str, complaint: Option<Complaint>) -> Pairs {
    // Functions with no name, such as `@0`, are told apart by their order.
    let mut results: FxHashMap<Cow<str>, Vec<Document>> = FxHashMap::default();
    for document in documents(after).collect::<Vec<Document>>().into_iter().rev() {
        results.entry(document.name().unwrap_or_default()).or_default().push(document);
    }
    let [ir, later_ir] = [before, after].map(|text| documents(text).ir());
    let renamings = Renamings::between(ir.as_deref().unwrap_or_default(), later_ir.as_deref().unwrap_or_default());
    let made = made_functions(before, after);
    let one = |document: Document| -> Pair {
        let result = results.get_mut(&*document.name().unwrap_or_default()).and_then(Vec::pop);
        pair(&document, |before| {
            if result.is_some_and(|result| result.text == document.text) {
                return Outcome::Ran(before.clone());
            }
            let mut outcome = read_outcome(result.as_ref());
            if let Outcome::Ran(after) = &mut outcome {
                renamings.apply(after);
                after.adopt_outlined(&made);
            }
            outcome.despite(complaint.as_ref().and_then(|complaint| complaint.about(&before.name)))
        })
    };
    let functions = documents(before).map(one).collect();
    Pairs { later_ir, ..Pairs::new(ir, functions) }
}

/// The pair of the function that `run` names, or else of one with no name that stands for the whole file.
pub(super) fn failed_pairs(before: &str, run: &Finished) -> Pairs {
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
