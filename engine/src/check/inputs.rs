//! Which files, entries of a build and functions a run checks.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use passproof_passes::lit;
use passproof_passes::llc::{CompileCommand, read_compile_commands};
use passproof_reports::{Shard, counted, digits};

use super::ALL;
use crate::cache::Key;
use crate::files::{File, INPUT_EXTENSIONS, files_under, has_extension, read};
use crate::frontend::note;
use crate::options::CheckOptions;

pub(super) enum Unit {
    File(File),
    Entry(Box<Entry>),
}

/// One command of a build.
#[derive(Clone)]
pub(super) struct Entry {
    pub command: CompileCommand,
    /// Its object file, if the build compiles the same source to another too.
    pub object: Option<String>,
    /// The first command for that source, if this is a later one. A static and a shared library often have the same code.
    pub first: Option<CompileCommand>,
}

/// The functions of one unit that are checked.
#[derive(Clone, Debug)]
pub(super) struct Functions<'a> {
    /// Empty for all.
    names: &'a [String],
    /// Every `of`th, from this one on.
    part: usize,
    of: usize,
}

impl Functions<'_> {
    pub fn are_all(&self) -> bool {
        self.names.is_empty() && self.of == 1
    }

    pub fn has(&self, position: usize, name: &str) -> bool {
        position % self.of == self.part && (self.names.is_empty() || self.names.iter().any(|own| own == name))
    }
}

/// This run's share of the input.
pub(super) struct Share<'a> {
    pub units: Vec<(Unit, Functions<'a>)>,
    /// For one of several shards: a hash of the whole input, unless that is empty.
    pub whole: Option<String>,
}

pub(super) fn share_of(arguments: &CheckOptions) -> Result<Share<'_>> {
    let (entries, paths) = match &arguments.compile_commands {
        Some(database) => entries(database, &arguments.inputs)?,
        None => (Vec::new(), arguments.inputs.clone()),
    };
    let mut files = tests_for_passes(arguments, files_under(&paths, &INPUT_EXTENSIONS)?);
    if arguments.pass == [ALL] {
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(real(file.path.clone())));
    }
    let all: Vec<Unit> = files.into_iter().map(Unit::File).chain(entries).collect();
    let (count, shard) = (all.len(), arguments.shard.unwrap_or(Shard { number: 1, of: 1 }));
    let whole = (shard.of > 1 && count > 0).then(|| hash_of(&all, &arguments.functions));
    let own = all.into_iter().enumerate().filter_map(|(position, unit)| {
        let (part, of) = share(shard, position, count)?;
        Some((unit, Functions { names: &arguments.functions, part, of }))
    });
    Ok(Share { units: own.collect(), whole })
}

/// Shards fit together only if they have shared out the same sources. Their paths may differ from machine to machine.
fn hash_of(units: &[Unit], functions: &[String]) -> String {
    let source = |unit: &Unit| match unit {
        Unit::File(file) => file.path.clone(),
        Unit::Entry(entry) => entry.command.directory.join(&entry.command.file),
    };
    let contents = units
        .iter()
        .map(source)
        .map(|path| if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() });
    digits(Key::default().and_each(functions).and_each(contents))
}

/// The shards take the units in turn. If they outnumber the units, those that share one take its functions in turn.
fn share(shard: Shard, position: usize, units: usize) -> Option<(usize, usize)> {
    let (own, shards) = (shard.number as usize - 1, shard.of as usize);
    if units >= shards {
        (position % shards == own).then_some((0, 1))
    } else {
        (own % units == position).then(|| (own / units, (shards - position).div_ceil(units)))
    }
}

/// The entries whose sources are among `paths` or under them, and the paths that are input in their own right.
fn entries(database: &Path, paths: &[PathBuf]) -> Result<(Vec<Unit>, Vec<PathBuf>)> {
    let commands = read_compile_commands(database)?;
    let sources: Vec<PathBuf> = commands.iter().map(|command| real(command.directory.join(&command.file))).collect();
    let (mut is_chosen, mut others) = (vec![false; commands.len()], Vec::new());
    for path in paths {
        // A path that leads nowhere from here may be the end of a source's.
        let found = path.canonicalize().ok();
        let selects = |source: &PathBuf| found.as_ref().map_or(source.ends_with(path), |it| source.starts_with(it));
        if sources.iter().any(selects) {
            is_chosen.iter_mut().zip(&sources).for_each(|(is_chosen, source)| *is_chosen |= selects(source));
        } else if has_extension(path, &INPUT_EXTENSIONS) || path == Path::new("-") || has_input(path) {
            others.push(path.clone());
        } else {
            bail!("{} has no entry for {}", database.display(), path.display());
        }
    }
    let mut positions: HashMap<&Path, Vec<usize>> = HashMap::new();
    sources.iter().enumerate().for_each(|(position, source)| positions.entry(source).or_default().push(position));
    let takes_all = others.len() == paths.len();
    let mut units = Vec::new();
    for (position, command) in commands.iter().enumerate().filter(|(position, _)| takes_all || is_chosen[*position]) {
        let alike = &positions[&*sources[position]];
        let object =
            (alike.len() > 1).then(|| command.output.clone().unwrap_or_else(|| format!("entry {}", position + 1)));
        let first = (alike[0] != position).then(|| commands[alike[0]].clone());
        units.push(Unit::Entry(Box::new(Entry { command: command.clone(), object, first })));
    }
    Ok((units, others))
}

fn real(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn has_input(folder: &Path) -> bool {
    folder.is_dir() && files_under(&[folder.to_owned()], &INPUT_EXTENSIONS).is_ok_and(|files| !files.is_empty())
}

/// Under `--lit --pass P`, the tests of a folder that name `P`, and only then, if they are asked for, the others.
fn tests_for_passes(arguments: &CheckOptions, files: Vec<File>) -> Vec<File> {
    let passes = &arguments.pass;
    if !arguments.lit || passes.is_empty() || passes.iter().any(|pass| pass == ALL) {
        return files;
    }
    // One that cannot be read is kept for its error.
    let names_a_pass = |file: &File| {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        file.is_named || read(&file.path).map_or(true, |text| passes.iter().any(|pass| lit::names(&name, &text, pass)))
    };
    let (mut naming, others): (Vec<File>, Vec<File>) = files.into_iter().partition(names_a_pass);
    let (passes, count) = (passes.join(" or "), counted(others.len() as u64, "test"));
    if arguments.all_tests || others.is_empty() {
        naming.extend(others);
    } else if naming.is_empty() {
        note(format!("no test names {passes}, so all are checked"));
        naming = others;
    } else {
        note(format!("left out {count} with no mention of {passes}: --all-tests checks those too"));
    }
    naming
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_of_each_unit_is_in_one_shard() {
        for (units, of) in (1..6).flat_map(|units| (1..9).map(move |of| (units, of))) {
            for (unit, function) in (0..units).flat_map(|unit| (0..12).map(move |function| (unit, function))) {
                let shares = (1..=of).filter_map(|number| share(Shard { number, of }, unit, units));
                assert_eq!(shares.filter(|(part, of)| function % of == *part).count(), 1);
            }
        }
    }
}
