//! Results of earlier runs, each in a file that is named after a hash of all that it depends on.
//!
//! A file begins with a hash of its name and its contents, so one that is damaged, cut short or moved is a miss.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result};
use passproof_passes::llc::{HashedFile, program_files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::frontend::note;

pub struct Cache {
    root: PathBuf,
    /// Stands for this very build of passproof, and its Z3.
    program: Key,
    cannot_write: Once,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    /// A key that depends on `part` too.
    pub fn and(&self, part: impl AsRef<[u8]>) -> Self {
        Self(format!("{:x}", Sha256::new().chain_update(&self.0).chain_update(b"\n").chain_update(part).finalize()))
    }

    pub fn and_each<T: AsRef<[u8]>>(&self, parts: impl IntoIterator<Item = T>) -> Self {
        parts.into_iter().fold(self.and("["), |key, part| key.and(part)).and("]")
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Cache {
    pub fn open(root: &Path) -> Result<Self> {
        fs::create_dir_all(root).with_context(|| format!("cannot use {} as a cache", root.display()))?;
        let mut cache = Self { root: root.to_owned(), program: Key::default(), cannot_write: Once::new() };
        let files = std::env::current_exe().and_then(|own| program_files(&own, &["libz3"]));
        let hashes = files.and_then(|files| files.iter().map(|file| Ok(cache.hashed(file)?.sha256)).collect());
        let hashes: Vec<String> = hashes.context("cannot read passproof's own program, which the cache depends on")?;
        cache.program = Key::default().and(env!("CARGO_PKG_VERSION")).and_each(hashes);
        Ok(cache)
    }

    /// The start of every key for one kind of result.
    pub fn key(&self, kind: &str) -> Key {
        self.program.and(kind)
    }

    /// Reads the file only if it has been touched since the last time. No program can set the time of a change back.
    pub fn hashed(&self, path: &Path) -> io::Result<HashedFile> {
        let status = |it: fs::Metadata| (it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec());
        let before = status(path.metadata()?);
        let key = Key::default().and(path.as_os_str().as_encoded_bytes()).and(format!("{before:?}"));
        if let Some(known) = self.get(&key) {
            return Ok(known);
        }
        let hashed = HashedFile::read(path)?;
        if status(path.metadata()?) == before {
            self.put(&key, &hashed);
        }
        Ok(hashed)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        let path = self.path_of(key).filter(|path| path.is_file())?;
        let text = fs::read_to_string(path).ok()?;
        let (seal, contents) = text.split_once('\n')?;
        if key.and(contents).0 != seal {
            return None;
        }
        serde_json::from_str(contents).ok()
    }

    /// A cache that cannot be written to costs only time.
    pub fn put(&self, key: &Key, value: &impl Serialize) {
        let Some(path) = self.path_of(key) else { return };
        let write = || -> io::Result<()> {
            let (contents, folder) = (serde_json::to_string(value)?, path.with_file_name(""));
            fs::create_dir_all(&folder)?;
            let mut draft =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
            draft.write_all(format!("{}\n{contents}", key.and(&contents).0).as_bytes())?;
            draft.persist(&path)?;
            Ok(())
        };
        if let Err(cause) = write() {
            self.cannot_write.call_once(|| note(format!("cannot write to the cache {}: {cause}", self.root.display())));
        }
    }

    fn path_of(&self, key: &Key) -> Option<PathBuf> {
        let (folder, name) = key.0.split_at_checked(2)?;
        Some(self.root.join(folder).join(name))
    }
}
