//! How far a check has come.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use passproof_reports::counted;

/// Any thread may add to these, and a frontend may show them at any time.
#[derive(Default)]
pub struct Counts {
    pub(super) files: Count,
    pub(super) compiled: Count,
    pub(super) functions: Count,
    pub(super) checked: Count,
    pub(super) cached: Count,
}

#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    pub fn add(&self, more: usize) {
        self.0.fetch_add(more as u64, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "compiled {} of {}", self.compiled.get(), counted(self.files.get(), "file"))?;
        match self.functions.get() {
            0 => Ok(()),
            functions => write!(f, ", checked {} of {}", self.checked.get(), counted(functions, "function")),
        }
    }
}
