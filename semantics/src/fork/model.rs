//! The file in which a fork describes itself.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use passproof_mir::Name;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use toml::Spanned;

use super::opcode::{Definition, Line};
use crate::{Architecture, Table, Target, targets};

const FORMAT: u32 = 1;
/// Room for some thousand opcodes.
const MOST_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct ModelError {
    pub file: String,
    pub line: usize,
    pub cause: String,
}

/// Two are equal if their texts are.
#[derive(Clone)]
pub struct Model(Arc<Contents>);

struct Contents {
    file: String,
    text: Name,
    /// Each with the one that it is like.
    cpus: BTreeMap<String, Line>,
    opcodes: Vec<Definition>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    format: Option<Spanned<u32>>,
    #[serde(default)]
    cpus: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    opcode: Vec<WrittenOpcode>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenOpcode {
    name: Spanned<String>,
    operands: Spanned<String>,
    means: Spanned<String>,
}

impl Model {
    /// Finds the mistakes that are such on every target. `file` names the text in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self, ModelError> {
        let text = text.trim_start_matches('\u{feff}');
        let ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |byte: usize| 1 + ends.partition_point(|&end| end < byte);
        let error = |line: usize, cause: String| ModelError { file: file.to_owned(), line, cause };
        if text.len() > MOST_BYTES {
            return Err(error(line_at(MOST_BYTES), format!("a model has at most {MOST_BYTES} bytes")));
        }
        let written: Written = toml::from_str(text)
            .map_err(|it| error(line_at(it.span().map_or(0, |span| span.start)), it.message().replace('\n', "; ")))?;
        if let Some(format) = written.format.filter(|format| *format.get_ref() > FORMAT) {
            let cause = format!("its format is {}, and this passproof reads up to {FORMAT}", format.get_ref());
            return Err(error(line_at(format.span().start), cause));
        }
        let placed = |value: Spanned<String>| {
            // TOML drops a line break that follows the opening quotes.
            let skips_line = text[value.span()].trim_start_matches(['"', '\'']).starts_with(['\r', '\n']);
            Line { number: line_at(value.span().start) + usize::from(skips_line), text: value.into_inner() }
        };
        let cpus = written.cpus.into_iter().map(|(name, like)| (name, placed(like))).collect();
        let define = |it: WrittenOpcode| Definition::parse(placed(it.name), placed(it.operands), placed(it.means));
        let opcodes =
            written.opcode.into_iter().map(define).collect::<Result<_, _>>().map_err(|it| error(it.number, it.text))?;
        let model = Self(Arc::new(Contents { file: file.to_owned(), text: text.into(), cpus, opcodes }));
        model.check_names().map(|()| model)
    }

    fn check_names(&self) -> Result<(), ModelError> {
        for like in self.0.cpus.values() {
            if !targets::ALL.iter().any(|architecture| architecture.cpus().contains(&like.text.as_str())) {
                return Err(self.error(like.with(format!("passproof knows no CPU '{}'", like.text))));
            }
        }
        let mut seen = FxHashMap::default();
        for Definition { name, .. } in &self.0.opcodes {
            if let Some(first) = seen.insert(&name.text, name.number) {
                return Err(self.error(name.with(format!("line {first} has defined {} already", name.text))));
            }
        }
        Ok(())
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn file(&self) -> &str {
        &self.0.file
    }

    pub fn cpus(&self) -> impl Iterator<Item = &str> {
        self.0.cpus.keys().map(String::as_str)
    }

    pub fn opcodes(&self) -> impl Iterator<Item = &str> {
        self.0.opcodes.iter().map(|opcode| opcode.name.text.as_str())
    }

    fn error(&self, Line { number, text }: Line) -> ModelError {
        ModelError { file: self.0.file.clone(), line: number, cause: text }
    }

    pub(super) fn cpu_like(&self, cpu: &str, architecture: &dyn Architecture) -> Result<Option<&str>, ModelError> {
        let Some(like) = self.0.cpus.get(cpu) else { return Ok(None) };
        match architecture.cpus().contains(&like.text.as_str()) {
            true => Ok(Some(&like.text)),
            false => Err(self.error(like.with(format!("'{}' is no CPU of {}", like.text, architecture.name())))),
        }
    }

    /// The architecture's rows and the model's.
    pub(super) fn table_for(&self, target: &Target) -> Result<&'static Table, ModelError> {
        static BUILT: LazyLock<Mutex<FxHashMap<(Name, Name), &'static Table>>> = LazyLock::new(Mutex::default);
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = built.get(&(self.0.text, target.id)) {
            return Ok(table);
        }
        let mut rows = Vec::new();
        for definition in &self.0.opcodes {
            rows.push(definition.row(target).map_err(|mistake| self.error(mistake))?);
        }
        Ok(built.entry((self.0.text, target.id)).or_insert(Box::leak(Box::new(target.table.extended(rows)))))
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

impl Eq for Model {}

impl Hash for Model {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.text.hash(state);
    }
}

/// The whole text, since a cache's keys are made from this.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}
