//! The report of a release gate.

use passproof_semantics::Model;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::render::markdown::{fenced, plain, table};
use crate::{BuildReport, Chain, Compiler, Entry, FORMAT, Store, StoreError, Verdicts};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Assurance {
    Proved,
    Assumed,
    Tested,
    NotCovered,
}

const HEADINGS: [(Assurance, &str); 4] = [
    (Assurance::Proved, "Proved"),
    (Assurance::Assumed, "Proved, assuming that accesses which the IR says are apart do not overlap"),
    (Assurance::Tested, "Only tested"),
    (Assurance::NotCovered, "Not covered"),
];

#[derive(Serialize)]
pub struct Statement {
    pub assurance: Assurance,
    pub pass: String,
    pub what: String,
}

/// What a fork says of itself, which every verdict takes on trust.
#[derive(Serialize)]
pub struct TrustedModel {
    file: String,
    sha256: String,
    cpus: Vec<String>,
    opcodes: Vec<String>,
}

impl TrustedModel {
    pub fn of(model: &Model) -> Self {
        Self {
            file: model.file().to_owned(),
            sha256: format!("{:x}", Sha256::digest(model.text())),
            cpus: model.cpus().map(str::to_owned).collect(),
            opcodes: model.opcodes().map(str::to_owned).collect(),
        }
    }

    fn markdown(&self) -> String {
        let row = [self.file.clone(), self.cpus.join(", "), self.opcodes.join(", "), self.sha256.clone()];
        format!(
            "\nThis model was trusted. No step checked it.\n\n{}",
            table(["Model", "CPUs", "Opcodes", "SHA-256"], [row])
        )
    }
}

#[derive(Default, Serialize)]
pub struct Release {
    format: u32,
    pub passed: bool,
    policy: String,
    llvm: String,
    /// Each compiler and the libraries of LLVM that it loads, each with its SHA-256.
    compiler: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<TrustedModel>,
    /// Why it has not passed.
    pub failures: Vec<String>,
    /// About LLVM.
    pub statements: Vec<Statement>,
    /// About passproof's own passes.
    pub reference: Vec<Statement>,
    pub findings: Vec<Entry>,
    /// What each is for, its reason, and whether anything needed it.
    pub waivers: Vec<(String, String, bool)>,
    pub commands: Vec<String>,
    /// Under `passes = ["all"]`: how many functions have each verdict, and each function.
    #[serde(skip_serializing_if = "Verdicts::is_empty")]
    pub chains: Verdicts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Chain>,
    #[serde(skip)]
    pub build: Option<BuildReport>,
}

fn sections(statements: &[Statement]) -> String {
    let section = |(assurance, heading): (Assurance, &str)| {
        let own = statements.iter().filter(|statement| statement.assurance == assurance);
        let rows: Vec<[String; 2]> = own.map(|statement| [statement.pass.clone(), statement.what.clone()]).collect();
        format!(
            "### {heading}\n\n{}\n",
            if rows.is_empty() { "Nothing.\n".to_owned() } else { table(["Pass", "What"], rows) }
        )
    };
    HEADINGS.map(section).concat()
}

impl Release {
    pub fn new(policy: String) -> Self {
        Self { format: FORMAT, policy, ..Self::default() }
    }

    /// The first one names the release.
    pub fn add_compiler(&mut self, version: &str, compiler: &Compiler) {
        if self.llvm.is_empty() {
            self.llvm = version.to_owned();
        }
        for file in compiler.files.iter().map(|file| (file.path.clone(), file.sha256.clone())) {
            if !self.compiler.contains(&file) {
                self.compiler.push(file);
            }
        }
    }

    /// Saves one page for the chains of all the programs.
    pub fn finish_build(&mut self, store: &Store) -> Result<(), StoreError> {
        let Some(build) = &self.build else { return Ok(()) };
        self.chains = build.chains();
        self.functions = build.functions.iter().map(|function| function.chain.clone()).collect();
        build.save(store)
    }

    fn functions(&self, build: &BuildReport) -> String {
        let row = |chain: &Chain| {
            let file = chain.object.as_ref().map_or(chain.file.clone(), |object| format!("{} ({object})", chain.file));
            let weakest = chain.weakest.as_ref().map(|it| format!("{}: {}", it.pass, it.reason)).unwrap_or_default();
            [chain.function.clone(), file, chain.verdict.to_string(), weakest]
        };
        let trusted: String = build.trusted().iter().map(|sentence| format!("- {sentence}\n")).collect();
        let (page, provenance) = (build.page_name(), build.provenance().join(" "));
        let rows = table(["Function", "File", "Chain", "Weakest link"], self.functions.iter().map(row));
        format!(
            "### Trusted\n\n{trusted}\n### Each function\n\n{provenance} [{page}]({page}) has each pass.\n\n{rows}\n"
        )
    }

    pub fn markdown(&self) -> String {
        let (result, version) = (if self.passed { "passes" } else { "fails" }, env!("CARGO_PKG_VERSION"));
        let mut text = format!("# LLVM {} {result} the gate\n\n", plain(&self.llvm));
        text += &format!("By the policy {}, checked with passproof {version}.\n\n", plain(&self.policy));
        text += &table(["Compiler", "SHA-256"], self.compiler.iter().cloned().map(<[String; 2]>::from));
        text.extend(self.model.as_ref().map(TrustedModel::markdown));
        if !self.failures.is_empty() {
            text += "\n## Why it fails\n\n";
            text.extend(self.failures.iter().map(|failure| format!("- {}\n", plain(failure))));
        }
        text += &format!("\n## Of this LLVM\n\n{}", sections(&self.statements));
        if !self.findings.is_empty() {
            let row = |entry: &Entry| {
                let is_waived = self.waivers.iter().any(|(subject, ..)| *subject == entry.id);
                let standing = if is_waived { "waived".to_owned() } else { entry.standing() };
                [entry.id.clone(), entry.verdict.to_string(), standing, entry.count.to_string(), entry.cause.clone()]
            };
            let headings = ["Finding", "Verdict", "Standing", "Functions", "Cause"];
            text += &format!("### Wrong\n\n{}\n", table(headings, self.findings.iter().map(row)));
        }
        if !self.waivers.is_empty() {
            let row = |(subject, reason, is_used): &(String, String, bool)| {
                [subject.clone(), reason.clone(), if *is_used { "yes" } else { "no" }.to_owned()]
            };
            text += &format!("### Waivers\n\n{}\n", table(["For", "Reason", "Needed"], self.waivers.iter().map(row)));
        }
        text.extend(self.build.as_ref().map(|build| self.functions(build)));
        if !self.reference.is_empty() {
            let rows = self.reference.iter().map(|statement| [statement.pass.clone(), statement.what.clone()]);
            text += "## Of passproof's reference passes\n\nThis says nothing of LLVM.\n\n";
            text += &format!("{}\n", table(["Pass", "What"], rows));
        }
        text + &format!("## What ran\n\n{}", fenced("sh", &self.commands.join("\n")))
    }
}
