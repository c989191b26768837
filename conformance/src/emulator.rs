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

/// The program around the code under test.
pub(crate) struct Runtime {
    pub source: &'static str,
    pub linker: &'static [&'static str],
    /// The code follows the image, for want of room ahead of it. Short branches then do not reach the pads.
    pub is_large: bool,
}

const SCANNING: Runtime = Runtime { source: include_str!("runtime.ll"), linker: &[], is_large: false };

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
        let functions: Vec<_> = jobs.iter().map(|job| job.function).collect();
        let mut objects = Vec::new();
        let refusals = self.encode(&functions, self.driver.llc, &mut objects)?;
        let mut answers: Vec<Answer> = refusals.into_iter().map(|it| it.map_or(Ok(Vec::new()), Err)).collect();
        let encoded: Vec<usize> = (0..jobs.len()).filter(|&index| answers[index].is_ok()).collect();
        self.link(&SCANNING, encoded.iter().map(|&index| jobs[index].function), &objects)?;
        let mut next = 0;
        while next < encoded.len() {
            let requests = (next..encoded.len()).flat_map(|stub| request(stub, &jobs[encoded[stub]]));
            let Finished { output, failure } = self.emulate(requests, LIMIT)?;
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
        let arguments = [self.driver.llc, &["-filetype=asm", "-asm-verbose=false"]].concat();
        let (mut files, mut text) = (Vec::new(), String::new());
        self.encode(&functions.iter().collect::<Vec<_>>(), &arguments, &mut files)?;
        for file in files {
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

    /// Adds the names of object files to `objects`, and returns for each function why llc refused it, if it did.
    /// llc stops at the first function that it refuses, so the functions on either side of that one are encoded apart.
    pub fn encode(
        &self,
        functions: &[&Function],
        arguments: &[&str],
        objects: &mut Vec<String>,
    ) -> Result<Vec<Option<String>>, Error> {
        let mut refusals = vec![None; functions.len()];
        let mut pending = Vec::from([Range { start: 0, end: functions.len() }]);
        while let Some(range) = pending.pop() {
            let some = &functions[range.clone()];
            let (text, object) = (module_text(None, some.iter().copied()).to_string(), format!("{}.o", objects.len()));
            let mut llc = self.llc(self.driver.subtarget, &object);
            let Some(message) = self.execute(llc.arg("-x=mir").args(arguments), text.as_bytes())?.failure else {
                objects.push(object);
                continue;
            };
            let blamed = if range.len() == 1 { Some(0) } else { blamed(&message, &text, some) };
            let split = range.start + blamed.unwrap_or(range.len() / 2);
            if blamed.is_some() {
                refusals[split] = Some(format!("llc refused it: {}", complaint(&message)));
            }
            let sides = [range.start..split, split + usize::from(blamed.is_some())..range.end];
            pending.extend(sides.into_iter().filter(|side| !side.is_empty()));
        }
        Ok(refusals)
    }

    /// Each function gets a stub, in order.
    pub fn link<'f>(
        &self,
        runtime: &Runtime,
        functions: impl Iterator<Item = &'f Function>,
        objects: &[String],
    ) -> Result<(), Error> {
        let (window, driver) = (self.layout.window.end - self.layout.window.start, self.driver.assembly.join("\n"));
        let mut assembly = format!(".set WINDOW, {window}\n{driver}\n.text\n.balign 16\n.globl stubs\nstubs:\n");
        functions.for_each(|function| _ = writeln!(assembly, ".balign 16\nstub {}", function.name));
        let mut source = runtime.source.replace("WORDS", &self.layout.words().to_string());
        assembly.lines().for_each(|line| {
            _ = writeln!(source, "module asm \"{}\"", line.replace('\\', "\\5C").replace('"', "\\22"))
        });
        let compiled = self.execute(&mut self.llc(self.driver.host, "runtime.o"), source.as_bytes())?;
        compiled.failure.map_or(Ok(()), |message| Err(Error::Failed { program: "llc", message }))?;

        let symbols: String = self.symbols.iter().map(|(name, value)| format!("{name} = {value:#x};\n")).collect();
        // Each kind of section has its own pages, which are of 64 KiB on Hexagon.
        let (code, image) = (".text : { *(.text*) }", format!(".image {IMAGE:#x} : {{ *(.image) }}"));
        let [second, third] = match runtime.is_large {
            true => [image, code.replace(':', ": ALIGN(0x10000)")],
            false => [code.to_owned(), image],
        };
        let script = format!(
            "{symbols}SECTIONS {{ .pads {CODE:#x} : {{ *(.pads) }} {second} {third} \
             .rodata : ALIGN(0x10000) {{ *(.rodata*) }} .data : ALIGN(0x10000) {{ *(.got*) }} \
             .bss : ALIGN(0x10000) {{ *(.bss*) }} /DISCARD/ : {{ *(.eh_frame .ARM.exidx*) }} }}"
        );
        fs::write(self.folder.path().join("script"), script)?;
        let mut linker = Command::new(&self.tools.linker);
        linker.args(["-static", "-znorelro", "--threads=1", "-T", "script", "-o", "program", "runtime.o"]);
        let linked = self.execute(linker.args(self.driver.linker).args(runtime.linker).args(objects), &[])?;
        linked.failure.map_or(Ok(()), |message| Err(Error::Failed { program: "ld.lld", message }))
    }

    pub fn emulate(&self, words: impl Iterator<Item = u32>, limit: Duration) -> Result<Finished, Error> {
        let mut input = Vec::new();
        words.for_each(|word| input.extend_from_slice(&in_order(word, self.layout.is_big_endian).to_le_bytes()));
        let mut qemu = Command::new(self.driver.qemu[0]);
        run(qemu.args(&self.driver.qemu[1..]).arg("./program"), self.folder.path(), &input, limit)
    }

    pub fn replies(&self, output: &[u8]) -> Vec<Words> {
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
fn blamed(message: &str, text: &str, functions: &[&Function]) -> Option<usize> {
    let after = |mark: &str| {
        let rest = message.split_once(mark)?.1.trim_start();
        rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
    };
    if let Some(line) = after("<stdin>:").and_then(|digits| digits.parse().ok()) {
        return text.lines().take(line).filter(|line| line.starts_with("name:")).count().checked_sub(1);
    }
    let name = after("- function:").or_else(|| after("on function '@"))?;
    functions.iter().position(|function| function.name == name)
}

fn complaint(message: &str) -> String {
    let is_telling = |line: &&str| {
        ["error", "ERROR", "Bad machine", " is not a ", "Running pass"].iter().any(|it| line.contains(it))
    };
    let lines: Vec<&str> = message.lines().filter(is_telling).take(3).collect();
    if lines.is_empty() { message.to_owned() } else { lines.join("; ") }
}
