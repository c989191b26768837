//! Families of opcodes, each written as the prefixes of its names with spaces between: `"LD1 LD2 LDR_"`.

pub(super) fn begins(opcode: &str, prefixes: &str) -> bool {
    prefixes.split_ascii_whitespace().any(|prefix| opcode.starts_with(prefix))
}

/// In alphabetical order. Each list has the CPUs of one family, with spaces between them.
#[cfg(any(feature = "aarch64", feature = "x86"))]
pub(crate) fn cpu_names(lists: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    let mut names: Vec<_> = lists.flat_map(str::split_whitespace).collect();
    names.sort_unstable();
    names
}
