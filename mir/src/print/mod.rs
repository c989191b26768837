//! Data to text, in the oldest spelling that means the same, so that every llc from 13 on reads it.

mod function;
mod instruction;
mod module;

use std::fmt::{self, Display, Formatter, Write};

pub use module::{DEBUG_METADATA, module_text};

use crate::parse::is_word_byte;

/// Added to a byte of a name that is not UTF-8, to make a character for private use.
pub(crate) const STRAY_BYTES: u32 = 0x10_ff00;

/// A YAML scalar that is safe inside a flow collection.
pub(crate) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let text = self.0;
        if !matches!(text, "" | "-") && !text.starts_with('$') && text.bytes().all(is_word_byte) {
            return f.write_str(text);
        }
        if !text.contains(char::is_control) {
            return write!(f, "'{}'", text.replace('\'', "''"));
        }
        f.write_char('"')?;
        for c in text.chars() {
            if c.is_control() || c == '"' || c == '\\' {
                write!(f, "\\x{:02X}", u32::from(c))
            } else {
                f.write_char(c)
            }?;
        }
        f.write_char('"')
    }
}

/// The name of a global, a symbol or an IR value, quoted if LLVM needs that.
struct Identifier<'a>(&'a str);

impl Display for Identifier<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = self.0;
        let is_bare = match name.as_bytes().first() {
            Some(b'0'..=b'9') => name.bytes().all(|byte| byte.is_ascii_digit()),
            Some(_) => name.bytes().all(is_word_byte),
            None => false,
        };
        if is_bare {
            return f.write_str(name);
        }
        f.write_char('"')?;
        for c in name.chars() {
            match c {
                ' '..='~' if c != '"' && c != '\\' => f.write_char(c)?,
                _ if u32::from(c) >= STRAY_BYTES + 0x80 => write!(f, "\\{:02X}", u32::from(c) - STRAY_BYTES)?,
                _ => c.encode_utf8(&mut [0; 4]).bytes().try_for_each(|byte| write!(f, "\\{byte:02X}"))?,
            }
        }
        f.write_char('"')
    }
}

/// Writes `before`, then `text`, and does so faster than `write!`.
fn put(f: &mut Formatter, before: &str, text: &str) -> fmt::Result {
    f.write_str(before)?;
    f.write_str(text)
}

fn offset(f: &mut Formatter, offset: i64) -> fmt::Result {
    match offset {
        0 => Ok(()),
        1.. => write!(f, " + {offset}"),
        _ => write!(f, " - {}", offset.unsigned_abs()),
    }
}
