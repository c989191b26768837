//! The names of inputs and functions.

use std::fmt;

use ustr::Ustr;

/// Valid in every scope and on every thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    name: Ustr,
    index: u64,
}

impl Symbol {
    pub fn new(name: impl Into<Ustr>, index: u64) -> Self {
        Self { name: name.into(), index }
    }

    pub fn name(self) -> &'static str {
        self.name.as_str()
    }

    pub fn index(self) -> u64 {
        self.index
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.index == 0 { f.write_str(self.name()) } else { write!(f, "{}#{}", self.name, self.index) }
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
