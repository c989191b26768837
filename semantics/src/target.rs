//! An architecture together with a CPU and its features.

use std::fmt;

use passproof_mir::Name;
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashSet;

use crate::{Architecture, ModelError, Row, Table, targets};

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum TargetError {
    #[error("triple '{0}' is none of the modelled targets ({names})", names = names())]
    UnknownTriple(String),
    #[error("unknown CPU '{cpu}' for {architecture}{}", hint(.nearest))]
    UnknownCpu { architecture: &'static str, cpu: String, nearest: Option<&'static str> },
    #[error("{0} is not modelled")]
    Refused(String),
    #[error(transparent)]
    Model(#[from] ModelError),
}

fn names() -> String {
    targets::ALL.iter().map(|architecture| architecture.name()).collect::<Vec<_>>().join(", ")
}

fn hint(nearest: &Option<&str>) -> String {
    nearest.map(|cpu| format!("; did you mean '{cpu}'?")).unwrap_or_default()
}

impl TargetError {
    pub fn unknown_cpu(architecture: &dyn Architecture, cpu: &str) -> Self {
        let nearest = architecture.cpus().into_iter().min_by_key(|known| strsim::levenshtein(known, cpu));
        let nearest = nearest.filter(|known| strsim::levenshtein(known, cpu) <= 2);
        Self::UnknownCpu { architecture: architecture.name(), cpu: cpu.to_owned(), nearest }
    }
}

/// What a CPU can do, under LLVM's feature names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// The ISA's version, counted as the target likes.
    pub generation: u32,
    pub big_endian: bool,
    names: FxHashSet<Box<str>>,
}

impl Features {
    pub fn new<'a>(generation: u32, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { generation, big_endian: false, names: names.into_iter().map(Box::from).collect() }
    }

    pub fn set(&mut self, name: &str, on: bool) {
        if on {
            self.names.insert(name.into());
        } else {
            self.names.remove(name);
        }
    }

    /// Applies a list such as `+neon,-fp64`, later entries winning.
    pub fn apply(&mut self, attrs: &str) {
        for attr in attrs.split(',').map(str::trim).filter(|attr| !attr.is_empty()) {
            self.set(attr.trim_start_matches(['+', '-']), !attr.starts_with('-'));
        }
    }

    /// The same, with the features that others bring. `brings` pairs features with what each needs.
    pub fn apply_with(&mut self, attrs: &str, brings: &[(&str, &str)]) {
        for attr in attrs.split(',').map(str::trim).filter(|attr| !attr.is_empty()) {
            self.set_with(attr.trim_start_matches(['+', '-']), !attr.starts_with('-'), brings);
        }
    }

    pub fn set_with(&mut self, name: &str, on: bool, brings: &[(&str, &str)]) {
        self.set(name, on);
        for &(bringers, brought) in brings {
            let (causes, effects) = if on { (bringers, brought) } else { (brought, bringers) };
            if causes.split_whitespace().any(|cause| cause == name) {
                effects.split_whitespace().for_each(|effect| self.set_with(effect, on, brings));
            }
        }
    }

    #[inline]
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

#[derive(Clone)]
pub struct Target {
    pub architecture: &'static dyn Architecture,
    pub triple: String,
    /// Empty for the triple's default.
    pub cpu: String,
    pub attrs: String,
    pub features: Features,
    /// The architecture's rows, and those of a fork's model.
    pub table: &'static Table,
    /// Names a CPU or a feature of which nothing is known. It may have any instruction, so the rule `subtarget` is off.
    pub unknown: Option<String>,
    /// Equal for equal targets, and cheap to compare.
    pub(crate) id: Name,
}

impl Target {
    pub fn new(triple: &str, cpu: &str, attrs: &str) -> Result<Self, TargetError> {
        let architecture = Self::architecture_of(triple)?;
        let features = architecture.features(triple, cpu, attrs)?;
        let id = Name::from(&format!("{triple} {cpu} {attrs}"));
        Ok(Self {
            architecture,
            triple: triple.to_owned(),
            cpu: cpu.to_owned(),
            attrs: attrs.to_owned(),
            features,
            table: architecture.table(),
            unknown: None,
            id,
        })
    }

    /// Under llc's `-target-abi`, which sets the feature `abi=NAME`.
    pub fn with_abi(mut self, name: &str) -> Self {
        self.features.set(&format!("abi={name}"), true);
        Self { id: Name::from(&format!("{} {name}", self.id)), ..self }
    }

    pub fn architecture_of(triple: &str) -> Result<&'static dyn Architecture, TargetError> {
        let machine = triple.split('-').next().unwrap_or_default();
        let found = targets::ALL.iter().find(|architecture| architecture.matches(machine));
        found.copied().ok_or_else(|| TargetError::UnknownTriple(triple.to_owned()))
    }

    #[inline]
    pub fn has(&self, feature: &str) -> bool {
        self.features.has(feature)
    }

    pub fn address_of_global(&self, name: &str) -> Term {
        Term::variable(Symbol::new(format!("@{name}").as_str(), 0), self.architecture.pointer_bits())
    }

    pub fn generation(&self) -> u32 {
        self.features.generation
    }

    /// The first layout of `opcode` that this subtarget has.
    pub fn row(&self, opcode: impl Into<Name>) -> Option<&'static Row> {
        self.table.layouts(opcode.into()).iter().find(|row| row.exists_on(self))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({}, {}, {})", self.triple, self.cpu, self.attrs)
    }
}
