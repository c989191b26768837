//! Identifies the compilers that are checked, for reports and for the cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use passproof_passes::llc::{HashedFile, program_files};
use passproof_reports::{Compiler, CompilerFile, StoreError};

use crate::cache::{Cache, Key};
use crate::parallel::lock;

const LIBRARIES: [&str; 2] = ["libLLVM", "libclang"];

pub struct Identity {
    pub compiler: Compiler,
    /// The hashes cover the passes. Those of a wrapper do not: it may run another compiler tomorrow.
    pub is_complete: bool,
}

impl Identity {
    pub fn of(program: &Path, version: String, cache: Option<&Cache>) -> Result<Self, StoreError> {
        let mut identity = Self { compiler: Compiler { version, files: Vec::new() }, is_complete: false };
        for path in program_files(program, &LIBRARIES).map_err(|cause| StoreError::reading(program, cause))? {
            let hashed = cache.map_or_else(|| HashedFile::read(&path), |cache| cache.hashed(&path));
            let HashedFile { sha256, has_code_generator } =
                hashed.map_err(|cause| StoreError::reading(&path, cause))?;
            identity.is_complete |= has_code_generator;
            identity.compiler.files.push(CompilerFile { path: path.to_string_lossy().into_owned(), sha256 });
        }
        Ok(identity)
    }

    pub fn added_to(&self, key: &Key) -> Key {
        key.and(&self.compiler.version).and_each(self.compiler.files.iter().map(|file| &file.sha256))
    }
}

/// Each program is read once in a run.
#[derive(Default)]
pub struct Identities(Mutex<BTreeMap<PathBuf, Arc<Identity>>>);

impl Identities {
    pub fn compilers(&self) -> Vec<Compiler> {
        lock(&self.0).values().map(|identity| identity.compiler.clone()).collect()
    }

    pub fn of(&self, program: &Path, version: String, cache: Option<&Cache>) -> Result<Arc<Identity>, StoreError> {
        let mut known = lock(&self.0);
        if let Some(identity) = known.get(program) {
            return Ok(identity.clone());
        }
        let identity = Arc::new(Identity::of(program, version, cache)?);
        known.insert(program.to_owned(), identity.clone());
        Ok(identity)
    }
}
