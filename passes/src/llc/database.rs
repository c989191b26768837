//! Reads a `compile_commands.json`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Error;

/// Programs that stand ahead of the compiler and pass its command on.
const LAUNCHERS: [&str; 7] = ["ccache", "sccache", "buildcache", "distcc", "icecc", "pump", "env"];

/// How a build compiles one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileCommand {
    pub directory: PathBuf,
    pub file: PathBuf,
    /// The object file, if the entry says.
    pub output: Option<String>,
    /// The compiler, then its arguments.
    pub arguments: Vec<String>,
    /// The variables that the command sets for it.
    pub environment: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
    output: Option<String>,
}

/// A `command` is split into words, and never given to a shell.
pub fn read_compile_commands(path: &Path) -> Result<Vec<CompileCommand>, Error> {
    let bad = |cause: String| Error::BadInput { file: path.to_owned(), cause };
    let text = passproof_mir::read_file(path).map_err(|error| bad(error.to_string()))?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| bad(format!("not a compilation database: {error}")))?;
    let folder = std::path::absolute(path).map_err(|error| bad(error.to_string()))?.with_file_name("");
    let mut commands = Vec::new();
    for entry in entries {
        let mut arguments = entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default();
        let Some(compiler) = arguments.iter().position(|word| !is_launcher(word) && assignment(word).is_none()) else {
            return Err(bad(format!("the entry for {} has no readable command", entry.file.display())));
        };
        let environment = arguments.drain(..compiler).filter_map(|word| assignment(&word)).collect();
        commands.push(CompileCommand {
            directory: folder.join(entry.directory),
            file: entry.file,
            output: entry.output.or_else(|| arguments.iter().skip_while(|word| *word != "-o").nth(1).cloned()),
            arguments,
            environment,
        });
    }
    Ok(commands)
}

fn is_launcher(word: &str) -> bool {
    Path::new(word).file_name().is_some_and(|name| LAUNCHERS.iter().any(|launcher| name == *launcher))
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| (name.to_owned(), value.to_owned()))
}
