//! What was proved of each function of a build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use passproof_passes::job_outside_model;
use passproof_verify::{Assumption, Verdict};
use serde::{Deserialize, Serialize};

use crate::render::build_page;
use crate::store::{json, read_json};
use crate::{Entry, FORMAT, Shard, Store, StoreError, Verdicts, counted};

/// The name of the report's two files, without `.html` and `.json`. A shard adds its number.
const STEM: &str = "build";

const TRUSTED: [&str; 5] = [
    "passproof's semantics of each instruction, its prover, and Z3.",
    "That LLVM prints a function's MIR as it is.",
    "What the selected code says of itself: its liveness, its flags and its memory operands.",
    "That callees and inline assembly keep to their calling conventions and constraints.",
    "For a function that is assumed, the IR's alias information.",
];

const NOT_COVERED: [&str; 4] = [
    "The front end, and the passes on IR.",
    "The step from the last MIR to bytes, and the linker.",
    "Data, debug information and unwind tables.",
    "Other threads, timing and floating-point values.",
];

/// The verdict on all that the machine passes do to one function, from selection to the code that is emitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    pub file: String,
    /// The object file, where a build compiles one source to several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub function: String,
    pub verdict: Verdict,
    /// How many passes changed the function.
    pub passes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weakest: Option<Weakest>,
    pub selection: Verdict,
}

/// The first pass with the chain's verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weakest {
    pub pass: String,
    pub reason: String,
}

/// What one pass did to one function that it changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub pass: String,
    pub instance: usize,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<Assumption>,
    /// Of a finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionReport {
    #[serde(flatten)]
    pub chain: Chain,
    /// In order, from the end of selection on.
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    pub version: String,
    /// The program and the libraries of LLVM that it loads.
    pub files: Vec<CompilerFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompilerFile {
    pub path: String,
    pub sha256: String,
}

/// Why the MIR that was checked is that of the code that ships.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provenance {
    /// The compiler itself printed it.
    Compiler,
    /// The worker printed it, and made the same object code as the compiler.
    SameObjectCode,
}

/// One compilation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompiledFile {
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub compiler: Compiler,
    pub flags: Vec<String>,
    pub provenance: Provenance,
    /// Its machine passes after selection, in order, each with its instance.
    pub passes: Vec<(String, usize)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BuildReport {
    pub files: Vec<CompiledFile>,
    pub functions: Vec<FunctionReport>,
    pub findings: Vec<Entry>,
    /// Entries whose object code is the same as that of an earlier entry for their source.
    pub repeats: Vec<String>,
    /// Entries of the build that run no machine pass, each with the reason.
    pub skipped: Vec<String>,
    /// What should have been checked, and was not.
    pub errors: Vec<String>,
    /// If either has any, the others were left out.
    pub named_sources: Vec<String>,
    pub named_functions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

/// A report as its JSON file has it.
#[derive(Serialize)]
struct Stored<'a> {
    format: u32,
    passproof: &'a str,
    chains: Verdicts,
    #[serde(flatten)]
    report: &'a BuildReport,
    trusted: &'a [&'a str],
    not_covered: Vec<String>,
}

impl Compiler {
    /// Such as `22.1.8`.
    pub fn number(&self) -> &str {
        self.version.split(' ').find(|word| word.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(&self.version)
    }
}

impl Provenance {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Compiler => "The compiler itself printed the MIR",
            Self::SameObjectCode => "The worker's object code is the same as the compiler's",
        }
    }
}

impl BuildReport {
    /// How many functions have each verdict.
    pub fn chains(&self) -> Verdicts {
        let mut counts = Verdicts::new();
        self.functions.iter().for_each(|function| *counts.entry(function.chain.verdict).or_default() += 1);
        counts
    }

    /// Each once.
    pub fn compilers(&self) -> Vec<&Compiler> {
        let mut compilers: Vec<&Compiler> = Vec::new();
        for file in &self.files {
            if !compilers.contains(&&file.compiler) {
                compilers.push(&file.compiler);
            }
        }
        compilers
    }

    /// Says of how many files the MIR was had in each way.
    pub fn provenance(&self) -> Vec<String> {
        let mut counts: BTreeMap<Provenance, u64> = BTreeMap::new();
        self.files.iter().for_each(|file| *counts.entry(file.provenance).or_default() += 1);
        let ways =
            counts.into_iter().map(|(way, count)| format!("{}, for {}.", way.sentence(), counted(count, "file")));
        let repeats = counted(self.repeats.len() as u64, "more object file");
        let repeats = (!self.repeats.is_empty()).then(|| format!("The build has the same code again in {repeats}."));
        ways.chain(repeats).collect()
    }

    pub fn trusted(&self) -> &'static [&'static str] {
        &TRUSTED
    }

    pub fn not_covered(&self) -> Vec<String> {
        let mut all: Vec<String> = self.errors.iter().map(|error| format!("Not checked: {error}")).collect();
        all.extend(self.skipped.iter().map(|reason| format!("Skipped: {reason}")));
        for (kind, names) in [("sources", &self.named_sources), ("functions", &self.named_functions)] {
            all.extend((!names.is_empty()).then(|| format!("Other {kind} than {}.", names.join(", "))));
        }
        all.extend(self.shard.map(|shard| format!("Other shards than {}/{}.", shard.number, shard.of)));
        let unproved = self.functions.iter().filter(|it| it.chain.selection > Verdict::Assumed).count() as u64;
        if unproved > 0 {
            all.push(format!("Instruction selection, in {}.", counted(unproved, "function")));
        }
        let changing: BTreeSet<&str> = self.functions.iter().flat_map(|it| &it.links).map(|link| &*link.pass).collect();
        let jobs = changing.into_iter().filter_map(|pass| Some((pass, job_outside_model(pass)?)));
        all.extend(jobs.map(|(pass, job)| format!("What {pass} is for: {job}. It is proved only to keep values.")));
        all.extend(NOT_COVERED.map(str::to_owned));
        all
    }

    /// Adds another part of the build. A compilation that both have counts once.
    pub fn merge(&mut self, other: Self) {
        let key = |it: &FunctionReport| (it.chain.file.clone(), it.chain.object.clone(), it.chain.function.clone());
        let same_files: BTreeSet<_> = other
            .files
            .iter()
            .filter(|it| self.files.contains(it))
            .map(|it| (it.file.clone(), it.object.clone()))
            .collect();
        let known: BTreeSet<_> = self.functions.iter().map(key).collect();
        let is_repeat = |it: &FunctionReport| {
            same_files.contains(&(it.chain.file.clone(), it.chain.object.clone())) && known.contains(&key(it))
        };
        self.functions.extend(other.functions.into_iter().filter(|it| !is_repeat(it)));
        extend_with_new(&mut self.files, other.files);
        extend_with_new(&mut self.repeats, other.repeats);
        extend_with_new(&mut self.skipped, other.skipped);
        extend_with_new(&mut self.errors, other.errors);
        extend_with_new(&mut self.named_sources, other.named_sources);
        extend_with_new(&mut self.named_functions, other.named_functions);
        for entry in other.findings {
            match self.findings.iter_mut().find(|own| own.id == entry.id) {
                Some(own) => own.count += entry.count,
                None => self.findings.push(entry),
            }
        }
    }

    pub fn page_name(&self) -> String {
        format!("{}.html", self.stem())
    }

    fn stem(&self) -> String {
        self.shard.map_or(STEM.to_owned(), |shard| format!("{STEM}-{}-of-{}", shard.number, shard.of))
    }

    pub fn save(&self, store: &Store) -> Result<(), StoreError> {
        let stored = Stored {
            format: FORMAT,
            passproof: env!("CARGO_PKG_VERSION"),
            chains: self.chains(),
            report: self,
            trusted: self.trusted(),
            not_covered: self.not_covered(),
        };
        store.write(&format!("{}.json", self.stem()), &json(&stored))?;
        store.write(&self.page_name(), &build_page::render(self))
    }

    /// Whether [`Self::save`] may have written this JSON file.
    pub fn is_stored_at(path: &Path) -> bool {
        let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
        let is_ours = stem.is_some_and(|stem| stem == STEM || stem.starts_with(STEM) && stem.contains("-of-"));
        is_ours && path.with_file_name(crate::RUNS).is_dir()
    }

    pub fn load(path: &Path) -> Result<Self, StoreError> {
        read_json(path)
    }
}

fn extend_with_new<T: PartialEq>(own: &mut Vec<T>, mut others: Vec<T>) {
    others.retain(|other| !own.contains(other));
    own.extend(others);
}
