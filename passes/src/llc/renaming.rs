//! Undoes the differences between two compilations of one file that lie only in the names of IR values.
//!
//! A pass that walks a set of pointers, such as Hexagon's `hcommgep`, numbers its values anew in each run.

use passproof_mir::{Function, Name, Pointer};
use rustc_hash::FxHashMap;

/// For each function whose values are named in another way: the name in *before* of each value of *after*.
pub(crate) struct Renamings<'t>(FxHashMap<&'t str, FxHashMap<&'t str, &'t str>>);

/// The name and the text of each function that the IR defines.
fn definitions(ir: &str) -> impl Iterator<Item = (&str, &str)> {
    ir.split("\ndefine ").skip(1).filter_map(|rest| {
        let text = rest.split("\n}").next()?;
        Some((text.split_once('@')?.1.split_once('(')?.0.trim_matches('"'), text))
    })
}

/// Splits what follows a `%` into the name and the rest.
fn name_and_rest(piece: &str) -> (&str, &str) {
    piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && !"._-$".contains(c)).unwrap_or(piece.len()))
}

/// `None` unless the two texts are the same but for a renaming.
fn renaming<'t>(before: &'t str, after: &'t str) -> Option<FxHashMap<&'t str, &'t str>> {
    let [old, new] = [before, after].map(|text| text.split('%').map(name_and_rest).collect::<Vec<_>>());
    let mut names = FxHashMap::default();
    for (&(old_name, old_rest), &(new_name, new_rest)) in old.iter().zip(&new) {
        if old_rest != new_rest || *names.entry(new_name).or_insert(old_name) != old_name {
            return None;
        }
    }
    (old.len() == new.len()).then_some(names)
}

impl<'t> Renamings<'t> {
    pub fn between(before: &'t str, after: &'t str) -> Self {
        let differing = definitions(before).zip(definitions(after)).filter(|(old, new)| old.1 != new.1);
        Self(differing.filter_map(|(old, new)| Some((old.0, renaming(old.1, new.1)?))).collect())
    }

    /// Gives the memory operands of *after* the names that their values have in *before*.
    pub fn apply(&self, after: &mut Function) {
        let Some(names) = self.0.get(after.name.as_str()) else { return };
        for operand in after.instructions_mut().flat_map(|instruction| &mut instruction.memory) {
            if let Pointer::Value(name) = operand.pointer
                && let Some(&old) = names.get(name.as_str())
            {
                operand.pointer = Pointer::Value(Name::from(old));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pure_renaming_is_undone() {
        let before = "%a = gep %p, 1\n%b = gep %p, 2\nload %a";
        let names = renaming(before, "%b = gep %p, 1\n%a = gep %p, 2\nload %b").unwrap();
        assert_eq!((names["a"], names["b"], names["p"]), ("b", "a", "p"));
        assert_eq!(renaming(before, "%b = gep %p, 2\n%a = gep %p, 1\nload %a"), None);
        assert_eq!(renaming(before, "%b = gep %p, 1\n%a = gep %p, 2\nload %a"), None);
    }
}
