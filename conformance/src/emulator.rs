//! Builds many functions into one program, and runs each on its start states under QEMU.

use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::process::Command;
use std::time::Duration;

use passproof_mir::{Function, Module, module_text};
use tempfile::TempDir;

use crate::image::{CODE, IMAGE, Layout, in_order};
use crate::tools::{Finished, run};
use crate::{Driver, Error, Tools};

/// The symbol that stands for the middle of the window.
pub(crate) const DATA: &str = "data";
const END: u32 = u32::MAX;
const LIMIT: Duration = Duration::from_secs(120);

/// Some words of the image, each with its index.
pub(crate) type Words = Vec<(usize, u32)>;

/// A function and its runs. Each run gives the words in which it starts unlike the one before; the first gives all.
pub(crate) struct Job<'a> {
    pub function: &'a Function,
    pub starts: &'a [Words],
}

/// The words that each run changed, or why llc refused the function or QEMU stopped in it.
pub(crate) type Answer = Result<Vec<Words>, String>;

pub(crate) struct Emulator<'a> {
    driver: &'a Driver,
    tools: &'a Tools,
    layout: &'a Layout,
    folder: TempDir,
    /// What the linker is to define.
    pub symbols: Vec<(String, u128)>,
}

impl<'a> Emulator<'a> {
    pub fn new(driver: &'a Driver, tools: &'a Tools, layout: &'a Layout) -> Result<Self, Error> {
        Ok(Self { driver, tools, layout, folder: tempfile::tempdir()?, symbols: vec![(DATA.into(), layout.middle())] })
    }

    /// The functions must have distinct names.
    pub fn run(&self, jobs: &[Job]) -> Result<Vec<Answer>, Error> {
        let mut answers: Vec<Answer> = vec![Ok(Vec::new()); jobs.len()];
        let objects = self.encode(jobs, &[], &mut answers)?;
        let encoded: Vec<usize> = (0..jobs.len()).filter(|&index| answers[index].is_ok()).collect();
        self.link(encoded.iter().map(|&index| jobs[index].function), &objects)?;
        let mut next = 0;
        while next < encoded.len() {
            let requests = (next..encoded.len()).flat_map(|stub| request(stub, &jobs[encoded[stub]]));
            let Finished { output, failure } = self.emulate(requests)?;
            let mut runs = self.replies(&output).into_iter();
            while next < encoded.len() && runs.len() > 0 {
                answers[encoded[next]] = Ok(runs.by_ref().take(jobs[encoded[next]].starts.len()).collect());
                next += 1;
            }
            if let Some(&stopped) = encoded.get(next) {
                answers[stopped] = Err(format!("QEMU stopped: {}", failure.unwrap_or_default()));
                next += 1;
            }
        }
        Ok(answers)
    }

    /// The function as some of llc's passes leave it, or why llc refused it.
    pub fn lower(&self, function: &Function, passes: &[&str]) -> Result<Result<Function, String>, Error> {
        let (mut llc, text) = (self.llc(self.driver.subtarget, "-"), module_text(None, [function]).to_string());
        let Finished { output, failure } = self.execute(llc.args(["-x=mir", "-O0"]).args(passes), text.as_bytes())?;
        if let Some(message) = failure {
            return Ok(Err(format!("llc refused it: {}", complaint(&message))));
        }
        let module = Module::parse(&String::from_utf8_lossy(&output), "llc's output").map_err(|it| it.to_string());
        Ok(module.and_then(|mut module| module.functions.pop().ok_or_else(|| "llc printed no function".into())))
    }

    /// The assembly of those functions that llc does not refuse.
    pub fn print(&self, functions: &[Function]) -> Result<String, Error> {
        let jobs: Vec<Job> = functions.iter().map(|function| Job { function, starts: &[] }).collect();
        let mut answers = vec![Ok(Vec::new()); jobs.len()];
        let mut text = String::new();
        for file in self.encode(&jobs, &["-filetype=asm", "-asm-verbose=false"], &mut answers)? {
            text += &fs::read_to_string(self.folder.path().join(file))?;
        }
        Ok(text)
    }

    fn execute(&self, command: &mut Command, input: &[u8]) -> Result<Finished, Error> {
        run(command, self.folder.path(), input, LIMIT)
    }

    fn llc(&self, [triple, cpu, attrs]: [&str; 3], object: &str) -> Command {
        let mut command = Command::new(&self.tools.llc);
        command.args([format!("-mtriple={triple}"), format!("-mcpu={cpu}"), format!("-mattr={attrs}")]);
        command.args(["-filetype=obj", "-o", object]).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command
    }

    /// Returns the names of the object files. llc stops at the first function that it refuses, so the functions on
    /// either side of that one are encoded apart.
    fn encode(&self, jobs: &[Job], options: &[&str], answers: &mut [Answer]) -> Result<Vec<String>, Error> {
        let mut objects = Vec::new();
        let mut pending = Vec::from([Range { start: 0, end: jobs.len() }]);
        while let Some(range) = pending.pop() {
            let functions = jobs[range.clone()].iter().map(|job| job.function);
            let (text, object) = (module_text(None, functions).to_string(), format!("{}.o", range.start));
            let mut llc = self.llc(self.driver.subtarget, &object);
            llc.arg("-x=mir").args(self.driver.llc).args(options);
            let Some(message) = self.execute(&mut llc, text.as_bytes())?.failure else {
                objects.push(object);
                continue;
            };
            let blamed = if range.len() == 1 { Some(0) } else { blamed(&message, &text, &jobs[range.clone()]) };
            let split = range.start + blamed.unwrap_or(range.len() / 2);
            if blamed.is_some() {
                answers[split] = Err(format!("llc refused it: {}", complaint(&message)));
            }
            let sides = [range.start..split, split + usize::from(blamed.is_some())..range.end];
            pending.extend(sides.into_iter().filter(|side| !side.is_empty()));
        }
        Ok(objects)
    }

    fn link<'f>(&self, functions: impl Iterator<Item = &'f Function>, objects: &[String]) -> Result<(), Error> {
        let (window, driver) = (self.layout.window.end - self.layout.window.start, self.driver.assembly.join("\n"));
        let mut assembly = format!(".set WINDOW, {window}\n{driver}\n.text\n.balign 16\n.globl stubs\nstubs:\n");
        functions.for_each(|function| _ = writeln!(assembly, ".balign 16\nstub {}", function.name));
        let mut runtime = include_str!("runtime.ll").replace("WORDS", &self.layout.words().to_string());
        assembly.lines().for_each(|line| {
            _ = writeln!(runtime, "module asm \"{}\"", line.replace('\\', "\\5C").replace('"', "\\22"))
        });
        let compiled = self.execute(&mut self.llc(self.driver.host, "runtime.o"), runtime.as_bytes())?;
        compiled.failure.map_or(Ok(()), |message| Err(Error::Failed { program: "llc", message }))?;

        let symbols: String = self.symbols.iter().map(|(name, value)| format!("{name} = {value:#x};\n")).collect();
        let script = format!(
            "{symbols}SECTIONS {{ .text {CODE:#x} : {{ *(.pads) *(.text*) }} .rodata : {{ *(.rodata*) }} \
             .image {IMAGE:#x} : {{ *(.image) }} .data : ALIGN(4096) {{ *(.got*) }} .bss : {{ *(.bss*) }} \
             /DISCARD/ : {{ *(.eh_frame .ARM.exidx*) }} }}"
        );
        fs::write(self.folder.path().join("script"), script)?;
        let mut linker = Command::new(&self.tools.linker);
        linker.args(["-static", "-znorelro", "--threads=1", "-T", "script", "-o", "program", "runtime.o"]);
        let linked = self.execute(linker.args(self.driver.linker).args(objects), &[])?;
        linked.failure.map_or(Ok(()), |message| Err(Error::Failed { program: "ld.lld", message }))
    }

    fn emulate(&self, words: impl Iterator<Item = u32>) -> Result<Finished, Error> {
        let mut input = Vec::new();
        words.for_each(|word| input.extend_from_slice(&in_order(word, self.layout.is_big_endian).to_le_bytes()));
        let mut qemu = Command::new(self.driver.qemu[0]);
        self.execute(qemu.args(&self.driver.qemu[1..]).arg("./program"), &input)
    }

    fn replies(&self, output: &[u8]) -> Vec<Words> {
        let read = |bytes: &[u8; 4]| in_order(u32::from_le_bytes(*bytes), self.layout.is_big_endian);
        let mut words = output.as_chunks().0.iter().map(read).peekable();
        let mut runs = Vec::new();
        while words.peek().is_some() {
            let change = || Some((words.next().filter(|&index| index != END)? as usize, words.next()?));
            runs.push(std::iter::from_fn(change).collect());
        }
        runs
    }
}

fn request(stub: usize, job: &Job) -> Vec<u32> {
    let mut words = vec![0, stub as u32];
    for start in job.starts {
        start.iter().for_each(|&(index, value)| words.extend([index as u32, value]));
        words.push(END);
    }
    words[0] = 4 * (words.len() as u32 - 2);
    words
}

/// The parser names a line, while the verifier and a crash name the function.
fn blamed(message: &str, text: &str, jobs: &[Job]) -> Option<usize> {
    let after = |mark: &str| {
        let rest = message.split_once(mark)?.1.trim_start();
        rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
    };
    if let Some(line) = after("<stdin>:").and_then(|digits| digits.parse().ok()) {
        return text.lines().take(line).filter(|line| line.starts_with("name:")).count().checked_sub(1);
    }
    let name = after("- function:").or_else(|| after("on function '@"))?;
    jobs.iter().position(|job| job.function.name == name)
}

fn complaint(message: &str) -> String {
    let is_telling = |line: &&str| {
        ["error", "ERROR", "Bad machine", " is not a ", "Running pass"].iter().any(|it| line.contains(it))
    };
    let lines: Vec<&str> = message.lines().filter(is_telling).take(3).collect();
    if lines.is_empty() { message.to_owned() } else { lines.join("; ") }
}
