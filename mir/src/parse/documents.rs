//! Splits a file into its IR section and a document for each function, without parsing either.

use std::borrow::Cow;

use super::{Fault, ParseError, keys, offset_in};
use crate::{Function, MAX_FUNCTION_BYTES};

/// The text of one function.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    /// Without the lines `---` and `...`.
    pub text: &'a str,
    /// The line of the file on which `text` begins.
    pub first_line: usize,
}

/// The functions of a file, found as they are asked for.
#[derive(Clone, Debug)]
pub struct Documents<'a> {
    rest: &'a str,
    line: usize,
    ir: Option<&'a str>,
}

pub fn documents(text: &str) -> Documents<'_> {
    let mut documents = Documents { rest: text.trim_start_matches('\u{feff}'), line: 1, ir: None };
    let mut ahead = documents.clone();
    if let Some(first) = ahead.next()
        && let Some(line) = first_content(first.text)
        && line.trim_start().starts_with('|')
    {
        ahead.ir = Some(&first.text[offset_in(first.text, line) + line.len()..]);
        documents = ahead;
    }
    documents
}

fn first_content(text: &str) -> Option<&str> {
    text.split_inclusive('\n').find(|line| !keys::is_blank(line))
}

fn is_marker(text: &str) -> bool {
    (text.starts_with("---") || text.starts_with("...")) && text.as_bytes().get(3).is_none_or(u8::is_ascii_whitespace)
}

impl Documents<'_> {
    /// The embedded IR, not indented.
    pub fn ir(&self) -> Option<String> {
        let section = self.ir?;
        let is_code = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let indent = section.lines().find(is_code).map_or(0, keys::indent_of);
        let mut ir = String::with_capacity(section.len());
        for line in section.lines().filter(|line| !line.trim_start().starts_with('#')) {
            ir.push_str(&line[keys::indent_of(line).min(indent)..]);
            ir.push('\n');
        }
        Some(ir)
    }
}

impl<'a> Iterator for Documents<'a> {
    type Item = Document<'a>;

    fn next(&mut self) -> Option<Document<'a>> {
        while !self.rest.is_empty() {
            let text = if is_marker(self.rest) { &self.rest[3..] } else { self.rest };
            let first_line = self.line;
            let mut end = text.len();
            for newline in memchr::memchr_iter(b'\n', text.as_bytes()) {
                self.line += 1;
                if is_marker(&text[newline + 1..]) {
                    end = newline + 1;
                    break;
                }
            }
            self.rest = &text[end..];
            if first_content(&text[..end]).is_some() {
                return Some(Document { text: &text[..end], first_line });
            }
        }
        None
    }
}

impl<'a> Document<'a> {
    /// The function's name, or `None` if [`Self::parse`] would fail for want of one.
    pub fn name(&self) -> Option<Cow<'a, str>> {
        keys::split(self.text).map_while(Result::ok).find(|key| key.name == "name")?.string().ok()
    }

    /// `file` names the file in errors.
    pub fn parse(&self, file: &str) -> Result<Function, ParseError> {
        let parsed = if self.text.len() > MAX_FUNCTION_BYTES {
            let cause = format!("the function is larger than the limit of {} MiB", MAX_FUNCTION_BYTES >> 20);
            Err(Fault::new(self.text, cause))
        } else {
            keys::function(self.text)
        };
        parsed.map_err(|fault| self.explain(fault).locate(self.text, file, self.first_line))
    }

    /// Recognises texts that people mistake for MIR.
    fn explain(&self, fault: Fault<'a>) -> Fault<'a> {
        const DUMP: &str = "this is a -print-before or -print-after dump, not MIR: \
                            get MIR with `llc -stop-before=PASS` or `-stop-after=PASS`";
        const IR: &str = "this is LLVM IR, not MIR: name it .ll, or get MIR with `llc -stop-before=PASS`";
        const BODY: &str = "a function needs the lines `name: NAME` and `body: |` before its first block, \
                            and the blocks indented; `llc -stop-before=PASS` prints whole functions";
        let signs = [
            ("# *** IR Dump", DUMP),
            ("# Machine code for function", DUMP),
            ("# End machine code for function", DUMP),
            ("define ", IR),
            ("bb.", BODY),
        ];
        let found = |(sign, cause)| Some(Fault::new(self.text.lines().find(|line| line.starts_with(sign))?, cause));
        signs.into_iter().find_map(found).unwrap_or(fault)
    }
}
