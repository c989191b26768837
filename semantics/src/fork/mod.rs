//! What a fork of LLVM has that passproof does not know: CPUs, features and opcodes. `docs/forks.md` has the format.

mod meaning;
mod model;
mod opcode;

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::{Target, TargetError};
pub use model::{Model, ModelError};

impl Target {
    /// As [`Self::new`], for an LLVM that may be a fork. A CPU that neither we nor the `model` know is taken for the
    /// triple's default, where no meaning depends on it.
    pub fn of_fork(triple: &str, cpu: &str, attrs: &str, model: Option<&Model>) -> Result<Self, TargetError> {
        let architecture = Self::architecture_of(triple)?;
        let like = model.map(|model| model.cpu_like(cpu, architecture)).transpose()?.flatten();
        let mut target = match Self::new(triple, like.unwrap_or(cpu), attrs) {
            Err(error @ TargetError::UnknownCpu { .. }) if architecture.means_alike_on_any_cpu(triple) => {
                let default = Self::new(triple, "", attrs)?;
                Self { unknown: Some(error.to_string()), id: format!("{} unknown", default.id).into(), ..default }
            }
            known => known?,
        };
        let unknown_feature = unknown_feature(architecture.back_end(), attrs);
        target.unknown =
            target.unknown.or(unknown_feature.map(|it| format!("unknown feature '{it}' for {}", architecture.name())));
        if let Some(model) = model {
            target.table = model.table_for(&target)?;
        }
        Ok(target)
    }
}

/// It may bring any other with it.
fn unknown_feature<'a>(back_end: &str, attrs: &'a str) -> Option<&'a str> {
    static KNOWN: LazyLock<FxHashSet<(&str, &str)>> = LazyLock::new(|| {
        let lists = include_str!("features.txt").split("\n\n").filter_map(|list| list.split_once(':'));
        lists.flat_map(|(back_end, names)| names.split_whitespace().map(move |name| (back_end, name))).collect()
    });
    let is_known = |name: &str| KNOWN.contains(&(back_end, &name.to_lowercase().replace("experimental-", "")));
    let added = attrs.split(',').map(str::trim).filter(|attr| !attr.is_empty() && !attr.starts_with('-'));
    added.map(|attr| attr.trim_start_matches('+')).find(|name| !is_known(name))
}
