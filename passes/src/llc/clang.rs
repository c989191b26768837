//! The part of a build's command that generates code, made to print MIR and to write only in a scratch folder.
//!
//! clang's driver is asked what it would run (`-###`), so it reads response files and clang-cl's options itself. It is
//! given an output in the scratch folder, after which it names the files that it writes beside an object. The options
//! that name a file of their own are pointed there too, and [`process::run_to_file`] refuses any other write.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tempfile::TempDir;

use super::compilation::Product;
use super::process::{self, Finished};
use super::{CompileCommand, Error, Options, cc1};

/// The options of `clang -cc1` whose value, in the next word or after `=`, is a file or folder to write.
const OUTPUTS: [&str; 16] = [
    "-o",
    "-coverage-notes-file",
    "-dependency-dot",
    "-dependency-file",
    "-diagnostic-log-file",
    "-fmodule-output",
    "-fmodules-cache-path",
    "-ftime-trace",
    "-header-include-file",
    "-index-store-path",
    "-module-dependency-dir",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-split-dwarf-output",
    "-stack-usage-file",
    "-stats-file",
];

/// The words of one `clang -cc1` line.
type Job = Vec<String>;

#[derive(Clone, Debug)]
pub(super) struct CodeGenerator {
    pub version: String,
    driver: Driver,
    /// Without its input, which is apart.
    job: Job,
    /// `-x`, the language and the file.
    input: Vec<String>,
}

#[derive(Clone, Debug)]
struct Driver {
    command: CompileCommand,
    scratch: Arc<TempDir>,
    interrupt: Arc<AtomicBool>,
}

impl CodeGenerator {
    /// Runs the jobs that lead up to it, as with `-save-temps`. Each process gets `limit`.
    pub fn of(
        command: &CompileCommand,
        options: &Options,
        limit: Duration,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let scratch = Arc::new(tempfile::tempdir().map_err(Error::TemporaryFile)?);
        let driver = Driver { command: command.clone(), scratch, interrupt };
        let version = driver.clang_version(limit)?;
        let mut jobs = driver.jobs(limit)?;
        let position = driver.code_generator(&jobs)?;
        driver.redirect_outputs(&mut jobs[..=position]);
        for job in &jobs[..position] {
            driver.succeed(driver.command(&job[0]).args(&job[1..]).arg("-w"), limit)?;
        }
        let mut job = jobs.swap_remove(position);
        let Some(start) = job.iter().rposition(|word| word == "-x").filter(|start| start + 2 < job.len()) else {
            return Err(driver.bad_input("clang's -cc1 line for it names no input".to_owned()));
        };
        let input = job.drain(start..start + 3).collect();
        job.retain(|word| !generates_code(word));
        job.extend(cc1::arguments_for(options));
        Ok(Self { version, driver, job, input })
    }

    pub fn program(&self) -> &Path {
        Path::new(&self.job[0])
    }

    pub fn arguments(&self) -> Vec<String> {
        let scratch = self.driver.scratch.path().to_string_lossy();
        self.job[1..].iter().map(|word| word.replace(&*scratch, "")).collect()
    }

    pub fn llc_arguments(&self) -> Vec<String> {
        cc1::llc_arguments(&self.job)
    }

    /// Compiles the entry's file or, in its place, `ir` that has been optimised already.
    pub fn run(
        &self,
        ir: Option<&[u8]>,
        product: Product,
        llvm_options: &[&str],
        limit: Duration,
    ) -> Result<(Finished, File), Error> {
        let mut command = self.command(match product {
            Product::Assembly => "-S",
            Product::Object => "-emit-obj",
        });
        command.args(llvm_options.iter().flat_map(|option| ["-mllvm", option]));
        match ir {
            Some(_) => command.args(["-disable-llvm-passes", "-x", "ir", "-"]),
            None => command.args(&self.input),
        };
        self.driver.run_to_file(&mut command, ir.unwrap_or_default(), limit)
    }

    /// Prints bitcode. Some passes depend on the order of a value's uses, so that is kept.
    pub fn optimise(&self, limit: Duration) -> Result<(Finished, File), Error> {
        self.driver.run_to_file(self.command("-emit-llvm-bc").arg("-emit-llvm-uselists").args(&self.input), b"", limit)
    }

    fn command(&self, action: &str) -> Command {
        let mut command = self.driver.command(&self.job[0]);
        command.args(&self.job[1..]).args([action, "-o", "-", "-w"]);
        command
    }
}

impl Driver {
    fn command(&self, program: &str) -> Command {
        // A relative path counts from the entry's directory, and a bare name is a program on the PATH.
        let path = if program.contains('/') { self.command.directory.join(program) } else { program.into() };
        let mut command = Command::new(path);
        command.current_dir(&self.command.directory).envs(self.command.environment.iter().cloned());
        // The compiler may be a link to ccache.
        command.env("TMPDIR", self.scratch.path()).env("CCACHE_DISABLE", "1");
        command
    }

    fn run_to_file(&self, command: &mut Command, input: &[u8], limit: Duration) -> Result<(Finished, File), Error> {
        process::run_to_file(command, input, limit, &self.interrupt, Some(self.scratch.path()))
    }

    fn run(&self, command: &mut Command, limit: Duration) -> Result<Finished, Error> {
        self.run_to_file(command, b"", limit).and_then(process::with_output)
    }

    fn succeed(&self, command: &mut Command, limit: Duration) -> Result<Finished, Error> {
        let run = self.run(command, limit)?;
        // Older drivers end with 0 after an error under `-###`.
        if run.succeeded() && run.diagnostic().is_none() {
            return Ok(run);
        }
        Err(self.bad_input(format!("{} failed: {}", self.command.arguments[0], run.cause())))
    }

    /// Another program might take `-###` for nothing, and compile.
    fn clang_version(&self, limit: Duration) -> Result<String, Error> {
        if !self.command.directory.is_dir() {
            return Err(self.bad_input(format!("its directory {} is missing", self.command.directory.display())));
        }
        let program = &self.command.arguments[0];
        let said = match self.run(self.command(program).arg("--version"), limit) {
            Ok(run) => run.output,
            Err(Error::CannotRun { .. }) if !program.contains("clang") => {
                return Err(skipped(format!("its compiler, {program}, cannot be run and is not named clang")));
            }
            Err(error) => return Err(error),
        };
        if !said.contains("clang version") && !said.contains("InstalledDir:") {
            return Err(skipped(format!("its compiler, {program}, is not clang")));
        }
        Ok(said.lines().next().unwrap_or_default().to_owned())
    }

    fn jobs(&self, limit: Duration) -> Result<Vec<Job>, Error> {
        let words = &self.command.arguments;
        let (options, files) = words[1..].split_at(words[1..].iter().take_while(|word| *word != "--").count());
        let mut command = self.command(&words[0]);
        command.arg("-###").args(options).args(["-w", "-o"]).arg(self.scratch.path().join("object.o")).args(files);
        let run = self.succeed(&mut command, limit)?;
        Ok(run.errors.lines().filter(|line| line.starts_with(" \"")).filter_map(shlex::split).collect())
    }

    /// The position of the job that runs the machine passes.
    fn code_generator(&self, jobs: &[Job]) -> Result<usize, Error> {
        let has = |wanted: &str| jobs.iter().flatten().any(|word| word == wanted);
        let is_generator = |job: &Job| is_cc1(job) && job.iter().any(|word| generates_code(word));
        let generators: Vec<usize> = (0..jobs.len()).filter(|&position| is_generator(&jobs[position])).collect();
        let is_assembly = self.command.file.extension().is_some_and(|it| it.eq_ignore_ascii_case("s") || it == "asm");
        match generators[..] {
            [only] if jobs[..only].iter().all(is_cc1) => Ok(only),
            [_, ..] => Err(self.bad_input("its command generates code for several files or targets".to_owned())),
            [] if has("-emit-llvm-bc") || has("-emit-llvm") => {
                let cause = "its command makes bitcode, so machine passes run only at link time: \
                             check the linker's bitcode (--save-temps)";
                Err(self.bad_input(cause.to_owned()))
            }
            [] if has("-cc1as") || is_assembly => Err(skipped("it is assembly".to_owned())),
            [] if has("-emit-pch") => Err(skipped("it is a precompiled header".to_owned())),
            [] => Err(skipped("its command generates no code".to_owned())),
        }
    }

    /// Gives each output a name in the scratch folder. One job's output may be the next one's input.
    fn redirect_outputs(&self, jobs: &mut [Job]) {
        let mut moved: Vec<(String, String)> = Vec::new();
        for job in jobs {
            let earlier = moved.len();
            let mut move_away = |path: &str| {
                let place = self.scratch.path().join(moved.len().to_string()).to_string_lossy().into_owned();
                moved.push((path.to_owned(), place.clone()));
                place
            };
            for position in 1..job.len() {
                // Before LLVM 16, `-ftime-trace` has no value.
                if OUTPUTS.contains(&&*job[position - 1]) && !job[position].starts_with('-') {
                    job[position] = move_away(&job[position]);
                } else if let Some((option, path)) = job[position].split_once('=')
                    && OUTPUTS.contains(&option)
                {
                    job[position] = format!("{option}={}", move_away(path));
                }
            }
            if let Some(input) = job.last_mut()
                && let Some((_, place)) = moved[..earlier].iter().rfind(|(path, _)| path == input)
            {
                input.clone_from(place);
            }
        }
    }

    fn bad_input(&self, cause: String) -> Error {
        let file: PathBuf = self.command.directory.join(&self.command.file);
        Error::BadInput { file: file.components().collect(), cause }
    }
}

fn is_cc1(job: &Job) -> bool {
    job.get(1).is_some_and(|word| word == "-cc1")
}

fn generates_code(word: &str) -> bool {
    matches!(word, "-emit-obj" | "-S")
}

fn skipped(reason: String) -> Error {
    Error::DoesNotApply(reason)
}
