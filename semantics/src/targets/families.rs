//! Families of opcodes, each written as the prefixes of its names with spaces between: `"LD1 LD2 LDR_"`.

pub(super) fn begins(opcode: &str, prefixes: &str) -> bool {
    prefixes.split_ascii_whitespace().any(|prefix| opcode.starts_with(prefix))
}
