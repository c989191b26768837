//! Finds the llc programs of this machine.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use rustc_hash::FxHashSet;

use super::process;
use super::{Error, Llc};

impl Llc {
    /// Asks the program at `path`, or of that name on PATH, for its version and targets.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let output: String = process::output_of(Command::new(path).arg("--version"))?;
        let version =
            output.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next()).unwrap_or_default();
        let major: Option<u32> = version.split('.').next().and_then(|digits| digits.parse().ok());
        Ok(Self {
            path: path.to_owned(),
            version: version.to_owned(),
            registered: Default::default(),
            major: major.ok_or_else(|| Error::NotLlc(path.to_owned()))?,
            targets: listed_under("Registered Targets", &output),
            interrupt: Arc::default(),
            accepted: Arc::default(),
            stacks: Arc::default(),
        })
    }

    /// Every `llc` and `llc-N` on PATH and every `/usr/lib/llvm-N/bin/llc` that runs, newest first.
    pub fn discover() -> Vec<Self> {
        let mut found: Vec<Self> = candidates().iter().filter_map(|path| Self::open(path).ok()).collect();
        found.sort_by_key(|llc| Reverse(llc.major));
        found
    }

    /// The llc that belongs to a clang: the one beside it, or else one of its version.
    pub fn of_clang(clang: &Path, version: &str) -> Option<Self> {
        let beside = clang.canonicalize().ok().map(|path| path.with_file_name("llc"));
        let mut found = beside.into_iter().chain(candidates()).filter_map(|path| Self::open(&path).ok());
        found.find(|llc| version.split(' ').any(|word| word == llc.version))
    }

    /// The first of [`Self::discover`], without running those whose names show them to be older.
    pub fn newest() -> Result<Self, Error> {
        let mut paths = candidates();
        paths.sort_by_key(|path| Reverse(major_in(path).unwrap_or(u32::MAX)));
        let mut newest: Option<Self> = None;
        for path in paths {
            let to_beat = newest.as_ref().map_or(0, Self::major);
            if major_in(&path).is_none_or(|major| major > to_beat) {
                newest = Self::open(&path).ok().filter(|llc| llc.major > to_beat).or(newest);
            }
        }
        newest.ok_or(Error::NoLlc)
    }
}

/// In the order of PATH, each program once however many links lead to it.
fn candidates() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        paths.push(folder.join("llc"));
        paths.extend(numbered(&folder, "llc-"));
    }
    paths.extend(numbered(Path::new("/usr/lib"), "llvm-").map(|folder| folder.join("bin/llc")));
    let mut seen = FxHashSet::default();
    paths.retain(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)));
    paths
}

fn numbered(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| path.file_name().and_then(|name| number_after(prefix, name)).is_some())
}

fn number_after(prefix: &str, name: &OsStr) -> Option<u32> {
    name.to_str()?.strip_prefix(prefix)?.parse().ok()
}

fn major_in(path: &Path) -> Option<u32> {
    path.iter().rev().find_map(|name| number_after("llc-", name).or(number_after("llvm-", name)))
}

/// The names of the lines `name - description` that follow `heading`.
pub(super) fn listed_under(heading: &str, text: &str) -> Vec<String> {
    let lines = text.lines().skip_while(|line| !line.contains(heading)).skip(1);
    let entries = lines.skip_while(|line| line.is_empty()).map_while(|line| line.split_once(" - "));
    entries.map(|(name, _)| name.trim().to_owned()).collect()
}
