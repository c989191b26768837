//! A temporary file of texts. Those of one large function's pipeline can fill gigabytes.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::llc::Error;
use crate::lock::lock;

/// The place of a text in a spool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Text {
    pub start: u64,
    pub length: usize,
}

pub(crate) struct Spool {
    file: File,
    added: Mutex<Added>,
}

#[derive(Default)]
struct Added {
    by_digest: FxHashMap<[u8; 32], Text>,
    end: u64,
}

impl Spool {
    pub fn new() -> Result<Self, Error> {
        Ok(Self::of(tempfile::tempfile().map_err(Error::TemporaryFile)?))
    }

    /// A file that is only to be read.
    pub fn of(file: File) -> Self {
        Self { file, added: Mutex::default() }
    }

    /// Equal texts get one place.
    pub fn add(&self, text: &str) -> Result<Text, Error> {
        let digest: [u8; 32] = Sha256::digest(text).into();
        let mut added = lock(&self.added);
        if let Some(&known) = added.by_digest.get(&digest) {
            return Ok(known);
        }
        let place = Text { start: added.end, length: text.len() };
        self.file.write_all_at(text.as_bytes(), place.start).map_err(Error::TemporaryFile)?;
        added.end += text.len() as u64;
        added.by_digest.insert(digest, place);
        Ok(place)
    }

    pub fn bytes(&self, text: Text) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; text.length];
        self.file.read_exact_at(&mut bytes, text.start).map_err(Error::TemporaryFile)?;
        Ok(bytes)
    }

    pub fn read(&self, text: Text) -> Result<String, Error> {
        self.bytes(text).map(crate::llc::text_of)
    }
}
