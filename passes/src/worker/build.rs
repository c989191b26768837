//! Builds the worker from the sources that this program carries, so that it needs no checkout.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Worker;
use super::discovery::NAME;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../worker/", $name)))),*] };
}

const SOURCES: [(&str, &str); 16] = sources![
    "Makefile",
    "channel.cpp",
    "channel.h",
    "compilation.cpp",
    "compilation.h",
    "coverage.cpp",
    "coverage.h",
    "fingerprint.cpp",
    "fingerprint.h",
    "loader.cpp",
    "loader.h",
    "main.cpp",
    "pipeline.cpp",
    "pipeline.h",
    "recorder.cpp",
    "recorder.h"
];

impl Worker {
    /// Gives the program's path. What make and the compiler say goes to stderr.
    pub fn build(llvm_config: Option<&Path>, folder: &Path) -> io::Result<PathBuf> {
        std::fs::create_dir_all(folder)?;
        // Fails now if the folder cannot be written to, and never leaves half a program there.
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        let sources = tempfile::tempdir()?;
        SOURCES.iter().try_for_each(|(name, text)| std::fs::write(sources.path().join(name), text))?;
        let mut make = Command::new("make");
        make.args(["-s", "-j2", "OUT=out"]).current_dir(&sources).stdout(io::stderr());
        if let Some(path) = llvm_config {
            make.env(
                "LLVM_CONFIG",
                which::which(path).map_err(|_| io::Error::other(format!("there is no {}", path.display())))?,
            );
        }
        let status = make.status().map_err(|cause| io::Error::other(format!("cannot run make: {cause}")))?;
        if !status.success() {
            return Err(io::Error::other("it needs a C++ compiler, and LLVM's headers and static libraries"));
        }
        std::fs::copy(sources.path().join("out").join(NAME), &draft)?;
        draft.persist(folder.join(NAME))?;
        Ok(folder.join(NAME))
    }
}
