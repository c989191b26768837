//! Facts from the LLVM IR that a `.mir` file embeds.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::{MemoryOperand, Pointer};

#[derive(Debug, Default)]
pub struct IrModule {
    triple: Option<String>,
    functions: FxHashMap<String, IrFunction>,
}

#[derive(Debug, Default)]
pub struct IrFunction {
    attributes: Vec<(String, String)>,
    calling_convention: Option<String>,
}

/// Why two accesses do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Disjoint {
    DistinctObjects,
    NoAliasArgument,
    DisjointOffsets,
    Tbaa,
    AliasScopes,
    ConstantMemory,
}

impl fmt::Display for Disjoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::DistinctObjects => "distinct objects",
            Self::NoAliasArgument => "noalias argument",
            Self::DisjointOffsets => "disjoint offsets from one pointer",
            Self::Tbaa => "type-based alias analysis",
            Self::AliasScopes => "alias scopes",
            Self::ConstantMemory => "constant memory",
        })
    }
}

impl IrModule {
    /// What cannot be read yields no fact, so this cannot fail.
    pub fn parse(text: &str) -> Self {
        Self { triple: Self::triple_in(text).map(str::to_owned), ..Self::default() }
    }

    /// The triple of an `.ll` or `.mir` file, without reading the rest.
    pub fn triple_in(text: &str) -> Option<&str> {
        text.lines().find_map(|line| line.trim().strip_prefix("target triple")?.split('"').nth(1))
    }

    pub fn triple(&self) -> Option<&str> {
        self.triple.as_deref()
    }

    pub fn function(&self, name: &str) -> Option<&IrFunction> {
        self.functions.get(name)
    }

    /// The reason why the two accesses of `function` do not overlap, if the IR gives one.
    pub fn disjoint(&self, _function: &str, _a: &MemoryOperand, _b: &MemoryOperand) -> Option<Disjoint> {
        None
    }

    /// Whether LLVM's own analysis might separate two accesses that [`Self::disjoint`] cannot.
    pub fn may_know_more(&self, _function: &str, a: &MemoryOperand, b: &MemoryOperand) -> bool {
        a.pointer != b.pointer
            && [a, b].iter().all(|each| matches!(each.pointer, Pointer::Value(_) | Pointer::Global(_)))
    }
}

impl IrFunction {
    /// The value of a function attribute, which is empty for one that has none, such as `optsize`.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn cpu(&self) -> Option<&str> {
        self.attribute("target-cpu")
    }

    pub fn features(&self) -> Option<&str> {
        self.attribute("target-features")
    }

    /// Such as `amdgpu_kernel` or `fastcc`; `None` for C's.
    pub fn calling_convention(&self) -> Option<&str> {
        self.calling_convention.as_deref()
    }
}

/// The names of the functions that `text` defines, without reading the rest.
pub fn defined_functions(text: &str) -> impl Iterator<Item = String> {
    text.lines().filter_map(|line| {
        let name = line.trim_start().strip_prefix("define ")?.split_once('@')?.1;
        match name.strip_prefix('"') {
            Some(quoted) => Some(crate::parse::unescape(quoted.split('"').next()?).into_owned()),
            None if name.starts_with(|c: char| c.is_ascii_digit()) => None,
            None => Some(name.split('(').next()?.trim_end().to_owned()),
        }
    })
}
