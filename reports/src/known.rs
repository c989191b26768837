//! A list of findings that no longer fail a run.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::store::{check_format, read_text, replace_file};
use crate::{FORMAT, Record, StoreError};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownFinding {
    pub id: String,
    #[serde(default)]
    pub pass: String,
    #[serde(default)]
    pub cause: String,
    /// Where it is tracked.
    #[serde(default)]
    pub link: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Known {
    #[serde(default, skip_serializing)]
    format: u32,
    #[serde(default, rename = "finding")]
    pub findings: Vec<KnownFinding>,
}

impl Known {
    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let text = read_text(path)?;
        let known: Self = toml::from_str(&text).map_err(|error| {
            let line = 1 + text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
            StoreError::reading(path, format!("line {line}: {}", error.message().replace('\n', "; ")))
        })?;
        check_format(path, known.format)?;
        Ok(known)
    }

    pub fn get(&self, id: &str) -> Option<&KnownFinding> {
        self.findings.iter().find(|known| known.id == id)
    }

    /// Appends the records that the file lacks, so that its comments and links stay. Returns how many.
    pub fn extend_file<'a>(path: &Path, records: impl IntoIterator<Item = &'a Record>) -> Result<usize, StoreError> {
        let (known, mut text) = match path.exists() {
            true => (Self::load(path)?, read_text(path)?),
            false => (Self::default(), String::new()),
        };
        if text.trim().is_empty() {
            text = format!("format = {FORMAT}\n");
        }
        let entry = |record: &Record| KnownFinding {
            id: record.id.clone(),
            pass: record.pass.clone(),
            cause: record.cause.clone(),
            link: String::new(),
        };
        let findings: Vec<_> =
            records.into_iter().filter(|record| known.get(&record.id).is_none()).map(entry).collect();
        let added = findings.len();
        if added > 0 {
            let entries = toml::to_string(&Self { format: FORMAT, findings }).expect("entries are tables of strings");
            text = format!("{}\n\n{entries}", text.trim_end());
        }
        replace_file(path, &text)?;
        Ok(added)
    }
}
