//! The files that make up a compiler.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::output_of;
use crate::trace::SELECTION_ENDS;

const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashedFile {
    pub sha256: String,
    /// It is a binary with LLVM's passes in it, and not a wrapper that runs another program.
    pub has_code_generator: bool,
}

impl HashedFile {
    pub fn read(path: &Path) -> io::Result<Self> {
        let (mut file, mut hasher, mut chunk) = (File::open(path)?, Sha256::new(), Vec::new());
        let mut names_pass = false;
        while (&mut file).take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
            names_pass = names_pass || memchr::memmem::find(&chunk, format!("{SELECTION_ENDS}\0").as_bytes()).is_some();
            hasher.update(&chunk);
            chunk.clear();
        }
        Ok(Self { sha256: format!("{:x}", hasher.finalize()), has_code_generator: names_pass && !is_script(path) })
    }
}

pub(super) fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    let file = which::which(program).ok().and_then(|path| File::open(path).ok());
    file.is_some_and(|mut file| file.read_exact(&mut start).is_ok()) && &start == b"#!"
}

/// A program, and those of the libraries that it loads whose names begin in one of these ways. A distribution's llc is
/// a shell around a shared library, which holds the passes.
pub fn program_files(program: &Path, libraries: &[&str]) -> io::Result<Vec<PathBuf>> {
    let program = which::which(program).map_err(io::Error::other)?.canonicalize()?;
    let listing = output_of(Command::new("ldd").arg(&program)).unwrap_or_default();
    let path = |line: &str| Path::new(line.split_once(" => ")?.1.rsplit_once(" (")?.0).canonicalize().ok();
    let is_wanted = |line: &&str| libraries.iter().any(|name| line.trim_start().starts_with(name));
    Ok([program].into_iter().chain(listing.lines().filter(is_wanted).filter_map(path)).collect())
}
