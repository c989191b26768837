//! Names for the frames of a crash. Finding them takes as long as a thousand functions, so it is done once a stack.

use super::process::Finished;
use super::{Error, Llc};
use crate::lock::lock;

const BARE_STACK: &str = "Stack dump without symbol names";

/// Each frame's library and its place within a page, which do not depend on where the library was loaded.
fn fingerprint(stack: &str) -> String {
    let lasting = |word: &'_ str| {
        word.strip_prefix("0x").and_then(|hex| hex.get(hex.len().checked_sub(3)?..)).unwrap_or(word).to_owned()
    };
    stack.split_whitespace().map(lasting).collect()
}

impl Llc {
    /// `errors`, with names in its stack if it has one. `again` repeats the run with symbols.
    pub(super) fn with_named_frames(
        &self,
        errors: &str,
        again: impl FnOnce() -> Result<Finished, Error>,
    ) -> Result<String, Error> {
        let Some((words, stack)) = errors.split_once(BARE_STACK) else { return Ok(errors.to_owned()) };
        let stacks = || lock(&self.stacks);
        let key: String = fingerprint(stack);
        if !stacks().contains_key(&key) {
            let named: Finished = again()?;
            let frames = named.errors.lines().filter(|line| line.trim_start().starts_with('#') && line.contains(" 0x"));
            stacks().insert(key.clone(), frames.flat_map(|line| [line, "\n"]).collect());
        }
        let frames: Option<String> = stacks().get(&key).filter(|frames| !frames.is_empty()).cloned();
        Ok(frames.map_or_else(|| errors.to_owned(), |frames| words.to_owned() + &frames))
    }
}
