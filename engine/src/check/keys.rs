//! What the verdicts on a file or a function depend on, as keys of the cache.
//!
//! A chain says that the emitted code refines the selected code, so it holds wherever these two are the same. Under a
//! compiler that is known by its hash, the steps between them then need not be had at all.

use std::path::Path;

use anyhow::Result;
use passproof_passes::llc::Options;
use passproof_passes::trace::{Change, History, Snapshot, Trace};

use super::context::Context;
use crate::cache::{Cache, Key};
use crate::compiler::Identity;
use crate::options::CheckOptions;

/// The part that all keys of one compiler and one set of options share.
pub(super) fn of_setting(context: &Context, cache: &Cache, compiler: &Identity, options: &Options) -> Result<Key> {
    let CheckOptions { pass, results, .. } = context.arguments;
    let key = cache.key("verdicts").and_each(pass).and(format!("{options:?}")).and([u8::from(results.strict)]);
    let worker = context.checker.as_ref().and_then(|checker| checker.runner.worker());
    let worker = worker.map(|worker| cache.hashed(worker.path()).map(|file| file.sha256)).transpose()?;
    Ok(compiler.added_to(&key).and_each(worker))
}

/// Adds the arguments, and the contents of each file that one of them names, such as a plugin or a profile. `None` if
/// one is a response file, which may name any others.
pub(super) fn with_arguments(key: &Key, cache: &Cache, arguments: &[String], directory: &Path) -> Option<Key> {
    if arguments.iter().any(|word| word.starts_with('@')) {
        return None;
    }
    let values = arguments.iter().flat_map(|word| [word, word.split_once('=').unwrap_or_default().1]);
    let names = values.flat_map(|value| value.split(',').chain([value]));
    let files = names.map(|name| directory.join(name)).filter(|path| path.is_file());
    let hashes: Option<Vec<String>> = files.map(|path| Some(cache.hashed(&path).ok()?.sha256)).collect();
    Some(key.and_each(arguments).and_each(hashes?))
}

/// By each function's selected and emitted code. `None` for a function that lacks either.
pub(super) fn by_ends(setting: &Key, trace: &Trace) -> Result<Vec<Option<Key>>> {
    let with = |key: Key, history: &History, snapshot: &Option<Snapshot>| -> Result<Option<Key>> {
        let text = snapshot.as_ref().map(|snapshot| trace.canonical_text(history, snapshot)).transpose()?;
        Ok(text.map(|text| key.and(text)))
    };
    let mut keys = Vec::new();
    for history in &trace.functions {
        let start = setting.and("ends");
        let selected = if history.is_outlined { Some(start) } else { with(start, history, &history.selected)? };
        keys.push(selected.map(|key| with(key, history, &history.emitted)).transpose()?.flatten());
    }
    Ok(with_outlining(trace, keys))
}

/// By all of each function's snapshots. `None` for a function on which LLVM has failed.
pub(super) fn by_changes(setting: &Key, trace: &Trace) -> Result<Vec<Option<Key>>> {
    let keys = trace.functions.iter().map(|history| of_changes(setting, trace, history)).collect::<Result<_>>()?;
    Ok(with_outlining(trace, keys))
}

fn of_changes(setting: &Key, trace: &Trace, history: &History) -> Result<Option<Key>> {
    let mut key = setting.and_each(&trace.passes);
    let mut snapshots: Vec<Option<&Snapshot>> = vec![history.selected.as_ref()];
    for (index, change) in &history.changes {
        let Change::Printed { before, after, complaint: None } = change else { return Ok(None) };
        key = key.and(format!("{:?}", trace.places[*index]));
        snapshots.extend([before.as_ref(), after.as_ref()]);
    }
    snapshots.push(history.emitted.as_ref());
    let mut last: Option<&Snapshot> = None;
    for snapshot in snapshots {
        key = match snapshot {
            None => key.and("none"),
            Some(snapshot) if last.is_some_and(|last| last.is_identical(snapshot)) => key.and("same"),
            Some(snapshot) => key.and(trace.canonical_text(history, snapshot)?),
        };
        last = snapshot;
    }
    Ok(Some(key))
}

/// Outlined code is shared, so where there is any, each function depends on the whole file.
fn with_outlining(trace: &Trace, keys: Vec<Option<Key>>) -> Vec<Option<Key>> {
    if !trace.functions.iter().any(|history| history.is_outlined) {
        return keys;
    }
    let whole = keys.iter().cloned().collect::<Option<Vec<Key>>>().map(|all| Key::default().and_each(all));
    keys.into_iter().map(|key| Some(key?.and(whole.as_ref()?))).collect()
}
