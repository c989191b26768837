//! Splits IR text into statements, and a statement into tokens.

use std::borrow::Cow;

use crate::parse::{is_word_byte, unescape};

/// A top-level entity or an instruction.
pub(super) struct Statement<'a> {
    pub text: &'a str,
    /// Where the last outermost `{` stands: a function's body begins there.
    pub brace: Option<usize>,
}

/// A statement ends with its line, unless a bracket is open or a comma joins it to the next.
pub(super) fn statements(mut rest: &str) -> impl Iterator<Item = Statement<'_>> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let skip_to =
            |byte, from: usize| memchr::memchr(byte, &bytes[from..]).map_or(bytes.len(), |found| from + found);
        let (mut at, mut depth, mut brace, mut last) = (0, 0usize, None, b' ');
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'"' => at = skip_to(b'"', at + 1),
                b';' => at = skip_to(b'\n', at) - 1,
                b'\n' if depth == 0 => {
                    let next = rest[at..].trim_ascii_start();
                    if !matches!(last, b',' | b'=') && !next.starts_with([',', '{']) {
                        break;
                    }
                    at = rest.len() - next.len() - 1;
                }
                b'(' | b'[' | b'{' => {
                    brace = if byte == b'{' && depth == 0 { Some(at) } else { brace };
                    depth += 1;
                }
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            last = if byte.is_ascii_whitespace() || byte == b';' { last } else { byte };
            at += 1;
        }
        let text;
        (text, rest) = rest.split_at(at.min(rest.len()));
        (!text.is_empty()).then_some(Statement { text, brace })
    })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword, a type such as `i32`, or a number.
    Word(&'a str),
    Local(Cow<'a, str>),
    Global(Cow<'a, str>),
    /// `!7` or `!tbaa`, without the `!`.
    Metadata(&'a str),
    /// `#0`, without the `#`.
    Group(&'a str),
    /// Between double quotes, not decoded.
    Text(&'a str),
    Mark(char),
}

pub(super) fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    fn word(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(|&byte| is_word_byte(byte)).count())
    }
    fn quoted(text: &str) -> (&str, &str) {
        text.split_once('"').unwrap_or((text, ""))
    }
    fn name(text: &str) -> (Cow<'_, str>, &str) {
        let (name, rest) = text.strip_prefix('"').map_or_else(|| word(text), quoted);
        (unescape(name), rest)
    }
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let token;
        (token, rest) = match first {
            _ if first.is_whitespace() => (None, after),
            ';' => (None, after.split_once('\n').map_or("", |(_, next)| next)),
            '%' => wrap(name(after), Token::Local),
            '@' => wrap(name(after), Token::Global),
            '!' => wrap(word(after), Token::Metadata),
            '#' => wrap(word(after), Token::Group),
            '"' => wrap(quoted(after), Token::Text),
            _ if first.is_ascii() && is_word_byte(first as u8) => wrap(word(rest), Token::Word),
            _ => (Some(Token::Mark(first)), after),
        };
        tokens.extend(token);
    }
    tokens
}

fn wrap<'a, T>((inside, rest): (T, &'a str), token: fn(T) -> Token<'a>) -> (Option<Token<'a>>, &'a str) {
    (Some(token(inside)), rest)
}

/// The tokens that are yet to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t, 'a>(pub &'t [Token<'a>]);

impl<'t, 'a> Cursor<'t, 'a> {
    pub fn take(&mut self) -> Option<&'t Token<'a>> {
        let first;
        (first, self.0) = self.0.split_first()?;
        Some(first)
    }

    fn eat(&mut self, token: &Token) -> bool {
        self.0.first() == Some(token) && self.take().is_some()
    }

    pub fn eat_mark(&mut self, mark: char) -> bool {
        self.eat(&Token::Mark(mark))
    }

    pub fn expect(&mut self, mark: char) -> Option<()> {
        self.eat_mark(mark).then_some(())
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.eat(&Token::Word(word))
    }

    /// Takes the next word if it is among `words`.
    pub fn eat_any(&mut self, words: &[&'static str]) -> Option<&'static str> {
        words.iter().copied().find(|word| self.eat_word(word))
    }

    pub fn word(&mut self) -> Option<&'a str> {
        match self.take()? {
            Token::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.word()?.parse().ok()
    }

    /// Takes the tokens up to a comma or a closing bracket that no bracket among them encloses.
    pub fn item(&mut self) -> Self {
        let mut depth = 0usize;
        let ends = |token: &Token| {
            match token {
                Token::Mark(',' | ')' | ']' | '}' | '>') if depth == 0 => return true,
                Token::Mark('(' | '[' | '{' | '<') => depth += 1,
                Token::Mark(')' | ']' | '}' | '>') => depth -= 1,
                _ => {}
            }
            false
        };
        let item;
        (item, self.0) = self.0.split_at(self.0.iter().position(ends).unwrap_or(self.0.len()));
        Self(item)
    }

    /// Takes a comma-separated list and the bracket that closes it.
    pub fn items(&mut self) -> Vec<Self> {
        let mut items = vec![self.item()];
        while self.take() == Some(&Token::Mark(',')) {
            items.push(self.item());
        }
        items.retain(|item| !item.0.is_empty());
        items
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.0.contains(&Token::Word(word))
    }

    /// The number in `word 8` or `word(8)`.
    pub fn number_after(&self, word: &str) -> Option<u64> {
        let mut rest = Self(&self.0[self.0.iter().rposition(|token| *token == Token::Word(word))? + 1..]);
        rest.eat_mark('(');
        rest.number()
    }
}
