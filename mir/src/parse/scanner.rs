//! A cursor over one line of a function's body. It always rests on a token, never on space or a comment.

use std::borrow::Cow;
use std::str::FromStr;

use super::{Fault, Parsed};
use crate::{MAX_NESTING, Name};

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    rest: &'a str,
}

/// What LLVM's lexer allows in an identifier.
pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'$')
}

/// Decodes the `\\` and `\XX` of a quoted name. Bytes that are not UTF-8 stand for themselves as U+10FFXX, which is
/// for private use, so that such a name prints as it was read.
pub(crate) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut bytes, mut at) = (Vec::with_capacity(text.len()), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let hex = text.get(at + 1..at + 3).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let (decoded, length) = match hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(escaped) if byte == b'\\' => (escaped, 3),
            _ if text.as_bytes()[at..].starts_with(b"\\\\") => (byte, 2),
            _ => (byte, 1),
        };
        bytes.push(decoded);
        at += length;
    }
    let stray = |&byte: &u8| char::from_u32(crate::print::STRAY_BYTES + u32::from(byte));
    bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().filter_map(stray)))
        .collect()
}

impl<'a> Scanner<'a> {
    pub fn new(line: &'a str) -> Self {
        let mut scanner = Self { rest: line };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.as_bytes().first().copied()
    }

    /// Takes `length` bytes, and the space and comments after them.
    pub fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        while matches!(self.peek(), Some(b';' | b'/')) {
            let end = match self.rest.strip_prefix("/*") {
                Some(comment) => comment.find("*/").map_or(self.rest.len(), |end| end + 4),
                None if self.peek() == Some(b';') => self.rest.len(),
                None => break,
            };
            self.rest = self.rest[end..].trim_ascii_start();
        }
        taken
    }

    pub fn expected(&self, what: &str) -> Fault<'a> {
        let found: String = self.rest.chars().take_while(|c| !c.is_whitespace()).take(40).collect();
        if found.is_empty() {
            return Fault::new(self.rest, format!("expected {what} before the end of the line"));
        }
        Fault::new(self.rest, format!("expected {what}, found `{}`", found.escape_debug()))
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Parsed<'a, ()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expect_end(&self) -> Parsed<'a, ()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    #[inline]
    fn span(&self, belongs: impl Fn(u8) -> bool) -> usize {
        self.rest.bytes().position(|byte| !belongs(byte)).unwrap_or(self.rest.len())
    }

    pub fn peek_word(&self) -> &'a str {
        &self.rest[..self.span(is_word_byte)]
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        !self.rest.as_bytes().get(word.len()).is_some_and(|&next| is_word_byte(next)) && self.eat(word)
    }

    /// Takes the next word if `table` has it.
    pub fn keyword<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        let word = self.peek_word();
        let &(_, meaning) = table.iter().find(|(known, _)| *known == word)?;
        self.advance(word.len());
        Some(meaning)
    }

    pub fn word(&mut self, what: &str) -> Parsed<'a, &'a str> {
        self.token(self.span(is_word_byte), what)
    }

    /// A register's name, which ends at the dot before a subregister index.
    pub fn register_name(&mut self) -> Parsed<'a, &'a str> {
        self.token(self.span(|byte| is_word_byte(byte) && byte != b'.'), "a register's name")
    }

    fn token(&mut self, length: usize, what: &str) -> Parsed<'a, &'a str> {
        if length == 0 { Err(self.expected(what)) } else { Ok(self.advance(length)) }
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<'a, T> {
        let digits = self.token(self.span(|byte| byte.is_ascii_digit()), "a number")?;
        digits.parse().map_err(|_| Fault::new(digits, "the number is too large"))
    }

    /// Decimal or hexadecimal.
    pub fn unsigned(&mut self) -> Parsed<'a, u64> {
        if !self.eat("0x") {
            return self.number();
        }
        let digits = self.token(self.span(|byte| byte.is_ascii_hexdigit()), "a hexadecimal number")?;
        u64::from_str_radix(digits, 16).map_err(|_| Fault::new(digits, "the number is too large"))
    }

    /// An unsigned number past `i64::MAX` wraps, as it does in LLVM.
    pub fn integer(&mut self) -> Parsed<'a, i64> {
        let start = self.rest;
        if !self.eat("-") {
            return Ok(self.number::<u64>()? as i64);
        }
        0i64.checked_sub_unsigned(self.number()?).ok_or_else(|| Fault::new(start, "the number is too small"))
    }

    /// ` + 8`, ` - 8` or nothing.
    pub fn offset(&mut self) -> Parsed<'a, i64> {
        if self.eat("+") || self.peek() == Some(b'-') { self.integer() } else { Ok(0) }
    }

    /// A number that may be followed by a name, as in `%bb.3.entry`.
    pub fn id(&mut self) -> Parsed<'a, u32> {
        let id = self.number()?;
        if self.peek() == Some(b'.') {
            self.advance(self.span(|byte| is_word_byte(byte) || !byte.is_ascii()));
        }
        Ok(id)
    }

    /// What stands between the next byte and its twin.
    pub fn quoted(&mut self) -> Parsed<'a, &'a str> {
        let length = self.quote_length(0)?;
        Ok(&self.advance(length)[1..length - 1])
    }

    fn quote_length(&self, at: usize) -> Parsed<'a, usize> {
        let bytes = &self.rest.as_bytes()[at..];
        let inside = bytes.split_first().and_then(|(&quote, rest)| memchr::memchr(quote, rest));
        inside.map(|length| length + 2).ok_or_else(|| Fault::new(&self.rest[at..], "the quote is not closed"))
    }

    /// A bare or quoted name.
    pub fn name(&mut self) -> Parsed<'a, Name> {
        if self.peek() == Some(b'"') {
            Ok(Name::from(&unescape(self.quoted()?)))
        } else {
            Ok(self.word("a name")?.into())
        }
    }

    /// The text up to a comma, a closing bracket, `::`, a bundle's brace or a comment, outside quotes and brackets.
    pub fn balanced(&mut self) -> Parsed<'a, &'a str> {
        let (bytes, mut at, mut depth) = (self.rest.as_bytes(), 0, 0);
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'"' | b'`' => at += self.quote_length(at)? - 1,
                b',' | b')' | b';' if depth == 0 => break,
                b':' if depth == 0 && bytes.get(at + 1) == Some(&b':') => break,
                b'/' if depth == 0 && bytes.get(at + 1) == Some(&b'*') => break,
                b'{' if depth == 0 && (at == 0 || bytes[at - 1] != b'!') => break,
                b'(' | b'{' | b'<' | b'[' if depth == MAX_NESTING => {
                    return Err(Fault::new(&self.rest[at..], format!("nested deeper than the limit of {MAX_NESTING}")));
                }
                b'(' | b'{' | b'<' | b'[' => depth += 1,
                b')' | b'}' | b'>' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
        if depth > 0 {
            return Err(Fault::new(self.rest, "a bracket is not closed"));
        }
        Ok(self.token(at, "a value")?.trim_ascii_end())
    }

    /// The text of a comma-separated list, which ends early at an item that `stops`.
    pub fn list(&mut self, stops: impl Fn(&Self) -> bool) -> Parsed<'a, &'a str> {
        let start = self.rest;
        loop {
            let item = self.balanced()?;
            let mut ahead = *self;
            if !ahead.eat(",") || stops(&ahead) {
                return Ok(&start[..super::offset_in(start, item) + item.len()]);
            }
            *self = ahead;
        }
    }

    /// What stands between `(` and `)`.
    pub fn parenthesized(&mut self) -> Parsed<'a, &'a str> {
        self.expect("(")?;
        let inside = if self.peek() == Some(b')') { &self.rest[..0] } else { self.list(|_| false)? };
        self.expect(")")?;
        Ok(inside)
    }

    /// The text taken since the scanner stood at `start`.
    pub fn since(&self, start: &'a str) -> &'a str {
        start[..start.len() - self.rest.len()].trim_ascii_end()
    }
}
