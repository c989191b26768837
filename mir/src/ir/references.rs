//! Finds the names in a text of IR or MIR, as LLVM prints it, without parsing it.

use std::ops::Range;

use crate::parse::is_word_byte;

/// Such as `@f`, `%struct.s`, `$comdat`, `#0`, `!7` or `!tbaa`.
pub(super) struct Reference<'t> {
    pub sigil: u8,
    /// Without quotes, and not decoded.
    pub name: &'t str,
    pub place: Range<usize>,
}

impl Reference<'_> {
    pub fn is_numbered(&self) -> bool {
        self.name.bytes().all(|byte| byte.is_ascii_digit())
    }
}

/// Those with any sigil.
pub(super) fn in_ir(text: &str) -> impl Iterator<Item = Reference<'_>> {
    references(text, |rest| rest.iter().position(|byte| b"@%$#!\"".contains(byte)))
}

/// Those to globals and to metadata.
pub(super) fn in_mir(text: &str) -> impl Iterator<Item = Reference<'_>> {
    references(text, |rest| memchr::memchr3(b'@', b'!', b'"', rest))
}

/// `find` stops at a sigil or a double quote. What stands in a string is no reference.
fn references(text: &str, find: impl Fn(&[u8]) -> Option<usize>) -> impl Iterator<Item = Reference<'_>> {
    let bytes = text.as_bytes();
    let string_end = move |start: usize| memchr::memchr2(b'"', b'\n', &bytes[start..]).map(|length| start + length);
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + find(&bytes[at..])?;
            let sigil = bytes[start];
            let name = if sigil == b'"' {
                at = string_end(start + 1)? + 1;
                continue;
            } else if sigil != b'!' && bytes.get(start + 1) == Some(&b'"') {
                at = string_end(start + 2)? + 1;
                &text[start + 2..at - 1]
            } else {
                at = start + 1 + bytes[start + 1..].iter().take_while(|&&byte| is_word_byte(byte)).count();
                &text[start + 1..at]
            };
            if !name.is_empty() {
                return Some(Reference { sigil, name, place: start..at });
            }
        }
    })
}
