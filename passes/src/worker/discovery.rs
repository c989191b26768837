//! Finds the worker program, and the llc that goes with it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::Worker;
use crate::llc::{Error, Llc, output_of};

pub(super) const NAME: &str = "passproof-worker";
/// The first line of `--version`, with the version of the messages.
const GREETING: &str = "passproof-worker 4";

impl Worker {
    /// The program beside this one, at the top of the Cargo target folder that holds this one, or on PATH.
    pub fn find() -> Result<PathBuf, Error> {
        let own: PathBuf = env::current_exe().unwrap_or_default();
        let is_cargos = |folder: &&Path| folder.join(".rustc_info.json").exists();
        let near = own.parent().into_iter().chain(own.ancestors().find(is_cargos)).map(Path::to_owned);
        let search_path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = near.chain(env::split_paths(&search_path)).map(|folder| folder.join(NAME));
        candidates.find(|path| path.is_absolute() && path.is_file()).ok_or(Error::NoWorker)
    }

    /// With no `llc`, it takes that of the LLVM that the worker was built against.
    pub fn open(path: &Path, llc: Option<Llc>) -> Result<Self, Error> {
        let output: String = output_of(Command::new(path).arg("--version"))?;
        let [GREETING, version, own_llc] = output.lines().collect::<Vec<_>>()[..] else {
            return Err(Error::NotWorker(path.to_owned()));
        };
        let llc: Llc = llc.map_or_else(|| Llc::open(own_llc.as_ref()).or_else(|_| Llc::newest()), Ok)?;
        if llc.version() != version {
            return Err(Error::OtherLlvm { worker: version.to_owned(), llc: llc.version().to_owned() });
        }
        Ok(Self {
            path: which::which(path).unwrap_or_else(|_| path.to_owned()),
            llc,
            watches_hooks: false,
            state: Arc::default(),
        })
    }
}
