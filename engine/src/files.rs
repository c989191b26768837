//! Finding the input files, and cutting MIR into batches.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use passproof_mir::ir::Excerpts;
use passproof_mir::{Document, MAX_FUNCTION_BYTES, documents};
use passproof_passes::Input;
use passproof_passes::llc::Options;
use walkdir::{DirEntry, WalkDir};

use crate::checker::Checker;
use crate::judge::Checked;

/// Some thousand small functions: enough to pay for starting llc.
const BATCH_BYTES: usize = 2 << 20;
/// A file is cut for the sake of idle threads only into batches at least this large.
const SMALLEST_BATCH_BYTES: usize = 128 << 10;
/// llc reads the IR that all functions share again for each batch.
const BYTES_A_BYTE_OF_IR: usize = 4;
/// A batch that is larger only for that reason stops here, so that llc's memory stays bounded.
const LARGEST_BATCH_BYTES: usize = 16 << 20;

pub const INPUT_EXTENSIONS: [&str; 3] = ["mir", "ll", "bc"];

pub struct File {
    pub path: PathBuf,
    /// Whether the user named it, rather than its folder.
    pub is_named: bool,
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// `root` and all that is under it and not hidden, in order.
pub fn visible_under(root: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> + use<> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
        // A link back to a folder above leads to nothing new.
        .filter(|entry| !entry.as_ref().is_err_and(|error| error.loop_ancestor().is_some()))
        .map(|entry| entry.map(DirEntry::into_path))
}

/// The named files, and those with these extensions in the named folders.
pub fn files_under(inputs: &[PathBuf], extensions: &[&str]) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for input in inputs {
        if input == Path::new("-")
            || !input.metadata().with_context(|| format!("cannot read {}", input.display()))?.is_dir()
        {
            files.push(File { path: input.clone(), is_named: true });
            continue;
        }
        for path in visible_under(input) {
            let path = match path {
                // Build folders have links that lead nowhere. One matters only if it might have led to input.
                Err(error) if error.path().is_some_and(|it| is_dangling_link_to_other_file(it, extensions)) => continue,
                path => path?,
            };
            if has_extension(&path, extensions) && path.is_file() {
                files.push(File { path, is_named: false });
            }
        }
    }
    Ok(files)
}

fn is_dangling_link_to_other_file(path: &Path, extensions: &[&str]) -> bool {
    path.is_symlink() && !path.exists() && path.extension().is_some() && !has_extension(path, extensions)
}

enum Ir {
    Whole(String),
    /// Too long to give whole to each batch.
    Cut(Excerpts),
}

impl Ir {
    fn new(text: String) -> Self {
        if text.len() * BYTES_A_BYTE_OF_IR > BATCH_BYTES { Self::Cut(Excerpts::new(text)) } else { Self::Whole(text) }
    }

    fn shared_bytes(&self) -> usize {
        match self {
            Self::Whole(text) => text.len(),
            Self::Cut(excerpts) => excerpts.shared_bytes(),
        }
    }

    fn text_for(&self, documents: &[Document]) -> Cow<'_, str> {
        match self {
            Self::Whole(text) => text.into(),
            Self::Cut(excerpts) => excerpts.text_for(documents).into(),
        }
    }
}

pub struct MirFile {
    pub name: String,
    pub text: String,
    ir: Option<Ir>,
    /// Where each function is in `text`, and on which line it begins.
    functions: Vec<(Range<usize>, usize)>,
}

impl MirFile {
    /// Refuses a function past the limit now, before llc has spent its time on it.
    pub fn new(name: String, text: String) -> Result<Self> {
        if let Some(long) = documents(&text).find(|document| document.text.len() > MAX_FUNCTION_BYTES) {
            long.parse(&name)?;
        }
        let place = |document: Document| {
            let start = document.text.as_ptr().addr() - text.as_ptr().addr();
            (start..start + document.text.len(), document.first_line)
        };
        Ok(Self {
            name,
            ir: documents(&text).ir().map(Ir::new),
            functions: documents(&text).map(place).collect(),
            text,
        })
    }

    /// Keeps the functions that are wanted, by their position and their name.
    pub fn retain(&mut self, is_wanted: impl Fn(usize, &str) -> bool) {
        let names = self.documents(0..self.functions.len()).into_iter().map(|it| it.name().unwrap_or_default());
        let kept: Vec<bool> = names.enumerate().map(|(position, name)| is_wanted(position, &name)).collect();
        let mut kept = kept.into_iter();
        self.functions.retain(|_| kept.next() == Some(true));
    }

    fn documents(&self, batch: Range<usize>) -> Vec<Document<'_>> {
        let document = |(place, first_line): &(Range<usize>, usize)| Document {
            text: &self.text[place.clone()],
            first_line: *first_line,
        };
        self.functions[batch].iter().map(document).collect()
    }

    /// All that llc is given for a batch.
    pub fn texts(&self, batch: Range<usize>) -> Vec<String> {
        let documents = self.documents(batch);
        let ir = self.ir.as_ref().map(|ir| ir.text_for(&documents).into_owned()).unwrap_or_default();
        [ir].into_iter().chain(documents.iter().map(|it| format!("{}\n{}", it.first_line, it.text))).collect()
    }

    /// Runs of functions, by position.
    pub fn batches(&self, jobs: usize) -> Vec<Range<usize>> {
        let for_the_ir = (self.ir.as_ref().map_or(0, Ir::shared_bytes) * BYTES_A_BYTE_OF_IR).min(LARGEST_BATCH_BYTES);
        let bytes = self.text.len().div_ceil(jobs).clamp(SMALLEST_BATCH_BYTES, BATCH_BYTES).max(for_the_ir);
        let mut batches: Vec<Range<usize>> = Vec::new();
        for (position, (place, _)) in self.functions.iter().enumerate() {
            match batches.last_mut() {
                Some(open) if place.start - self.functions[open.start].0.start < bytes => open.end += 1,
                _ => batches.push(position..position + 1),
            }
        }
        batches
    }

    /// Runs the chain `passes` on a batch. Only the steps that `counts` get a verdict.
    pub fn check(
        &self,
        batch: Range<usize>,
        checker: &Checker,
        options: &Options,
        passes: &[String],
        counts: impl Fn(&str) -> bool,
    ) -> Result<Vec<Checked>> {
        Ok(self.with_input(batch, |input| checker.check_chain(options, passes, counts, input))?)
    }

    pub fn with_input<T>(&self, batch: Range<usize>, work: impl FnOnce(Input) -> T) -> T {
        let documents = self.documents(batch);
        let ir: Option<Cow<str>> = self.ir.as_ref().map(|ir| ir.text_for(&documents));
        work(Input::Documents { file: &self.name, ir: ir.as_deref(), documents: &documents })
    }
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.to_string_lossy().into_owned() }
}

pub fn read(path: &Path) -> Result<String> {
    passproof_mir::read_file(path).with_context(|| format!("cannot read {}", name_of(path)))
}
