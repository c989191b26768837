//! The commands of a `compile_commands.json`, changed so that they print MIR and write no file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::Error;
use super::compilation::Source;

/// Options that name a file to write, in the next word or joined to them.
const OUTPUTS: [&str; 8] =
    ["-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-serialize-diagnostics"];
/// Options that choose the output, or write a file beside it.
const SIDE_OUTPUTS: [&str; 6] = ["-c", "-S", "-MD", "-MMD", "-MP", "-MG"];
/// The beginnings of more such options.
const SIDE_OUTPUT_FAMILIES: [&str; 11] = [
    "-Wp,-MD,",
    "-Wp,-MMD,",
    "-save-temps",
    "--save-temps",
    "-save-stats",
    "-ftime-trace",
    "-fstack-usage",
    "-ftest-coverage",
    "-fproc-stat-report",
    "-fsave-optimization-record",
    "-foptimization-record-",
];

/// How a build compiles one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileCommand {
    pub directory: PathBuf,
    pub file: PathBuf,
    /// The compiler, then its arguments.
    pub arguments: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// Reads a compilation database. A `command` is split into words, and never given to a shell.
pub fn read_compile_commands(path: &Path) -> Result<Vec<CompileCommand>, Error> {
    let bad = |cause: String| Error::BadInput { file: path.to_owned(), cause };
    let text = passproof_mir::read_file(path).map_err(|error| bad(error.to_string()))?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| bad(format!("not a compilation database: {error}")))?;
    let command = |entry: Entry| -> Result<CompileCommand, Error> {
        let arguments = entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default();
        if arguments.is_empty() {
            return Err(bad(format!("the entry for {} has no readable command", entry.file.display())));
        }
        let directory = path.parent().unwrap_or(path).join(entry.directory);
        Ok(CompileCommand { directory, file: entry.file, arguments })
    };
    entries.into_iter().map(command).collect()
}

impl CompileCommand {
    pub(super) fn program(&self) -> &Path {
        Path::new(self.arguments.first().map_or("", String::as_str))
    }

    fn is_source(&self, word: &str) -> bool {
        let real = |file: &Path| self.directory.join(file).canonicalize().ok();
        Path::new(word).file_name() == self.file.file_name() && real(Path::new(word)) == real(&self.file)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let file = self.directory.join(&self.file);
        let last_lto = self
            .arguments
            .iter()
            .rfind(|word| matches!(word.split('=').next(), Some("-flto" | "-fno-lto" | "-emit-llvm")));
        let cause = if !file.is_file() {
            "there is no such file"
        } else if !self.arguments.iter().any(|word| self.is_source(word)) {
            "its command does not name it"
        } else if last_lto.is_some_and(|word| word != "-fno-lto") {
            "its command makes bitcode, so machine passes run only at link time: check the linker's bitcode (--save-temps)"
        } else {
            return Ok(());
        };
        Err(Error::BadInput { file, cause: cause.to_owned() })
    }

    pub(super) fn command<'a>(&self, source: Source, llvm_options: impl Iterator<Item = &'a str>) -> Command {
        let mut command = Command::new(self.program());
        command.current_dir(&self.directory);
        let mut words = self.arguments.iter().skip(1).map(String::as_str);
        while let Some(word) = words.next() {
            if word == "-mllvm" || word.starts_with("-X") {
                command.arg(word).args(words.next());
            } else if OUTPUTS.contains(&word) {
                words.next();
            } else if source == Source::Empty && self.is_source(word) {
                command.args(["-x", self.language(), "-"]);
            } else if !writes_a_file(word) {
                command.arg(word);
            }
        }
        command.args(["-S", "-o", "-", "-w", "-fno-crash-diagnostics"]);
        command.args(llvm_options.flat_map(|option| ["-mllvm", option]));
        command
    }

    /// The value of `-x` under which the command's other options are valid.
    fn language(&self) -> &str {
        let stated = self.arguments.windows(2).rfind(|pair| pair[0] == "-x");
        let is_cpp_driver = self.program().file_name().is_some_and(|name| name.to_string_lossy().contains("++"));
        match (stated, self.file.extension().and_then(OsStr::to_str)) {
            (Some(pair), _) => &pair[1],
            (_, Some("c" | "i")) if !is_cpp_driver => "c",
            (_, Some("cl")) => "cl",
            (_, Some("m")) => "objective-c",
            (_, Some("mm")) => "objective-c++",
            (_, Some("hip")) => "hip",
            (_, Some("ll" | "bc")) => "ir",
            _ => "c++",
        }
    }
}

fn writes_a_file(word: &str) -> bool {
    let begins = |start: &&str| word.starts_with(start);
    SIDE_OUTPUTS.contains(&word) || OUTPUTS.iter().chain(&SIDE_OUTPUT_FAMILIES).any(begins)
}
