//! The output folder: a subfolder for each finding, and a record of each campaign under `runs/`.
//!
//! Everything is written under a hidden name and then renamed, so what a reader sees is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use passproof_mir::read_file;
use passproof_semantics::Model;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Execution, Finding, Program, Reach, Record, WHOLE_PIPELINE};

/// The version of `finding.json`, of run records and of policies.
pub const FORMAT: u32 = 1;
const ID_DIGITS: usize = 10;
pub const RECORD_FILE: &str = "finding.json";
pub(crate) const IR_FILE: &str = "from-ir.ll";
pub(crate) const MIDWAY_FILE: &str = "midway.mir";
pub(crate) const MODEL_FILE: &str = "model.toml";
pub(crate) const DRIVER_FILE: &str = "driver.ll";
pub(crate) const SCRIPT_FILE: &str = "run.sh";
const EXAMPLES: &str = "examples";
const UNFINISHED: &str = ".unfinished-";
const NO_OUTPUT: &str = "# The pass gave no output.\n";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write to {}: {cause}", .path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", .path.display())]
    Read { path: PathBuf, cause: String },
}

impl StoreError {
    pub fn reading(path: &Path, cause: impl ToString) -> Self {
        Self::Read { path: path.to_owned(), cause: cause.to_string() }
    }

    fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Write { path: path.to_owned(), cause }
    }
}

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Creates the folder, and fails now if it cannot be written to.
    pub fn open(root: &Path) -> Result<Self, StoreError> {
        fs::create_dir_all(root)
            .and_then(|()| tempfile::tempfile_in(root)?.write_all(b"\n"))
            .map_err(StoreError::writing(root))?;
        Ok(Self { root: root.to_owned() })
    }

    /// Keeps the finding unless a whole one with its id is there already. `extras` are further files, by name.
    pub(crate) fn save_with(&self, finding: &Finding, extras: &[(&str, String)]) -> Result<PathBuf, StoreError> {
        self.save_in(self.root.join(&finding.record.id), finding, extras)
    }

    /// Keeps one more example of a finding that has been saved.
    pub fn save_example(&self, finding: &Finding) -> Result<(), StoreError> {
        let folder = self.root.join(&finding.record.id).join(EXAMPLES);
        fs::create_dir_all(&folder).map_err(StoreError::writing(&folder))?;
        self.save_in(folder.join(digits(&finding.before)), finding, &[]).map(drop)
    }

    fn save_in(&self, dir: PathBuf, finding: &Finding, extras: &[(&str, String)]) -> Result<PathBuf, StoreError> {
        if Finding::load(&dir).is_ok() {
            return Ok(dir);
        }
        let write = || {
            let hidden = || {
                tempfile::Builder::new()
                    .prefix(UNFINISHED)
                    .permissions(Permissions::from_mode(0o777))
                    .tempdir_in(&self.root)
            };
            let draft = hidden()?;
            let record = json(&finding.record);
            let files =
                [("before.mir", finding.before.as_str()), ("after.mir", finding.after.as_deref().unwrap_or(NO_OUTPUT))];
            let files = files.into_iter().filter(|_| !finding.is_only_run()).chain([(RECORD_FILE, record.as_str())]);
            let files = files.chain(finding.files_of_ir());
            let files = files.chain(finding.midway.as_deref().map(|midway| (MIDWAY_FILE, midway)));
            let files = files.chain(finding.model.as_ref().map(|model| (MODEL_FILE, model.text())));
            for (name, text) in files.chain(extras.iter().map(|(name, text)| (*name, text.as_str()))) {
                write_through(&mut File::create(draft.path().join(name))?, text)?;
            }
            match fs::rename(draft.path(), &dir) {
                // Another process saved the same finding first.
                Err(_) if Finding::load(&dir).is_ok() => Ok(()),
                Err(_) if dir.is_dir() => {
                    fs::rename(&dir, hidden()?.keep()).and_then(|()| fs::rename(draft.path(), &dir))
                }
                result => result,
            }
        };
        write().map_err(StoreError::writing(&dir))?;
        Ok(dir)
    }

    /// Writes or replaces a file, named relative to the folder.
    pub fn write(&self, name: &str, text: &str) -> Result<(), StoreError> {
        replace_file(&self.root.join(name), text)
    }
}

pub(crate) fn replace_file(path: &Path, text: &str) -> Result<(), StoreError> {
    let write = || {
        let parent = std::path::absolute(path)?.with_file_name("");
        fs::create_dir_all(&parent)?;
        let mut draft = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(parent)?;
        write_through(draft.as_file_mut(), text)?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(StoreError::writing(path))
}

fn write_through(file: &mut File, text: &str) -> io::Result<()> {
    file.write_all(text.as_bytes())?;
    file.sync_data()
}

/// The hash that ends an id, or names an example's folder.
pub fn digits(text: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(text))[..ID_DIGITS].to_owned()
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("records have only strings and enums as keys") + "\n"
}

pub(crate) fn read_text(path: &Path) -> Result<String, StoreError> {
    let text = read_file(path).map_err(|cause| StoreError::reading(path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn check_format_up_to(newest: u32, path: &Path, format: u32) -> Result<(), StoreError> {
    if format > newest {
        return Err(StoreError::reading(
            path,
            format!("its format is {format}, and this passproof reads up to {newest}"),
        ));
    }
    Ok(())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let text = read_text(path)?;
    let unreadable = |cause| StoreError::reading(path, cause);
    check_format_up_to(FORMAT, path, serde_json::from_str::<Versioned>(&text).map_err(unreadable)?.format)?;
    serde_json::from_str(&text).map_err(unreadable)
}

impl Finding {
    pub(crate) fn files_of_ir(&self) -> impl Iterator<Item = (&str, &str)> {
        let program = self.program.iter().flat_map(|it| [(DRIVER_FILE, it.driver.as_str()), (SCRIPT_FILE, &it.script)]);
        self.ir.as_deref().map(|ir| (IR_FILE, ir)).into_iter().chain(program)
    }

    pub fn load(dir: &Path) -> Result<Self, StoreError> {
        let path = dir.join(RECORD_FILE);
        let mut record: Record = read_json(&path)?;
        // The id names a folder.
        if record.id.is_empty() || !record.id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(StoreError::reading(&path, "the id is not one that passproof gives"));
        }
        let is_only_run = record.pass == WHOLE_PIPELINE;
        let read = |name: &str| {
            if is_only_run {
                return Ok(None);
            }
            let path = dir.join(name);
            let text = read_text(&path)?;
            if name == "after.mir" && text == NO_OUTPUT {
                return Ok(None);
            }
            match passproof_mir::Module::parse(&text, name) {
                Ok(module) if module.functions.iter().any(|function| !function.blocks.is_empty()) => Ok(Some(text)),
                Ok(_) => Err(StoreError::reading(&path, "it holds no function")),
                Err(cause) => Err(StoreError::reading(&path, cause)),
            }
        };
        let ir: Option<String> =
            (is_only_run || dir.join(IR_FILE).exists()).then(|| read_text(&dir.join(IR_FILE))).transpose()?;
        record.reached_from = if ir.is_some() { Reach::Ir } else { record.reached_from };
        let read_model = || {
            let path = dir.join(MODEL_FILE);
            Model::parse(&read_text(&path)?, &path.to_string_lossy()).map_err(|cause| StoreError::reading(dir, cause))
        };
        let read_program = || -> Result<Program, StoreError> {
            Ok(Program { driver: read_text(&dir.join(DRIVER_FILE))?, script: read_text(&dir.join(SCRIPT_FILE))? })
        };
        Ok(Self {
            program: matches!(record.execution, Some(Execution::Confirmed { .. })).then(read_program).transpose()?,
            shown: None,
            model: record.needs_model.then(read_model).transpose()?,
            record,
            ir,
            midway: if dir.join(MIDWAY_FILE).exists() { read(MIDWAY_FILE)? } else { None },
            before: read("before.mir")?.unwrap_or_default(),
            after: read("after.mir")?,
        })
    }
}
