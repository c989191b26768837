//! Text to data. A file splits into [`Document`]s, a document into YAML keys, and its body into lines.

mod body;
mod documents;
mod instruction;
mod keys;
mod memory;
mod scanner;
mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use documents::{Document, Documents, documents};
pub(crate) use scanner::{is_word_byte, unescape};

use encoding_rs::{Encoding, UTF_8};

use crate::{Instruction, MAX_FILE_BYTES, Module, VirtualRegisters};

/// Why a text is not MIR, and where. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {cause}")]
pub struct ParseError {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub cause: String,
}

/// An error whose place is a slice of the text, so that nobody counts lines until one is reported.
#[derive(Debug)]
struct Fault<'a> {
    at: &'a str,
    cause: String,
}

type Parsed<'a, T> = Result<T, Fault<'a>>;

impl<'a> Fault<'a> {
    fn new(at: &'a str, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into() }
    }

    fn locate(self, text: &str, file: &str, first_line: usize) -> ParseError {
        let before = text.get(..offset_in(text, self.at)).unwrap_or_default();
        ParseError {
            file: file.to_owned(),
            line: first_line + before.matches('\n').count(),
            column: 1 + before.chars().rev().take_while(|&c| c != '\n').count(),
            cause: self.cause,
        }
    }
}

/// Where `part`, a slice of `whole`, begins.
pub(crate) fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr())
}

/// Reads a text file, or standard input for `-`, refusing one past [`MAX_FILE_BYTES`].
///
/// The text is UTF-8, or UTF-16 with a byte-order mark. The mark stays, since llc cannot read a file that has one.
/// Other bytes, as in a Latin-1 comment, become U+FFFD.
pub fn read_file(path: &Path) -> io::Result<String> {
    let too_large = || io::Error::other(format!("larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size > MAX_FILE_BYTES {
            return Err(too_large());
        }
        bytes.reserve(size as usize + 1);
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let encoding: &Encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| encoding.decode_without_bom_handling(error.as_bytes()).0.into_owned()))
}

impl Module {
    /// Reads a whole file. `file` names it in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self, ParseError> {
        if text.len() as u64 > MAX_FILE_BYTES {
            let cause = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Fault::new(text, cause).locate(text, file, 1));
        }
        let documents = documents(text);
        let ir = documents.ir();
        Ok(Self { ir, functions: documents.map(|document| document.parse(file)).collect::<Result<_, _>>()? })
    }
}

impl Instruction {
    /// Reads one instruction, and drops the classes of its registers.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        Self::parse_with_classes(text, &mut VirtualRegisters::default())
    }

    /// Reads one instruction, and adds the classes of its registers to `classes`.
    pub fn parse_with_classes(text: &str, classes: &mut VirtualRegisters) -> Result<Self, ParseError> {
        Self::parse_with_types(text, classes, &mut VirtualRegisters::default())
    }

    /// Adds the low-level types of its registers too.
    pub fn parse_with_types(
        text: &str,
        classes: &mut VirtualRegisters,
        types: &mut VirtualRegisters,
    ) -> Result<Self, ParseError> {
        let mut scanner = scanner::Scanner::new(text.trim());
        let mut registers = instruction::Annotations { classes, types };
        instruction::parse(&mut scanner, &mut registers)
            .and_then(|instruction| scanner.expect_end().map(|()| instruction))
            .map_err(|fault| fault.locate(text, "<instruction>", 1))
    }
}
