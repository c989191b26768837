//! From a failure to the finding that is stored, and back to what identifies it.

use passproof_mir::{Function, Module, module_text};
use passproof_passes::Runner;
use passproof_reports::{FORMAT, Finding, Reach, Record, run_line};
use passproof_verify::Verdict;

use crate::cause::{Cause, Evidence, Identity};
use crate::judge::{Checked, ModuleJudge};

/// Where a function came from.
#[derive(Clone)]
pub enum Source {
    File(String),
    /// Says how to generate it again.
    Generated(String),
    /// A file of IR, or a source file, that went through a whole pipeline.
    Compiled(String),
    /// `words` say how to generate `ir` again.
    GeneratedIr {
        words: String,
        ir: String,
    },
}

pub fn new_finding(
    failure: &Checked,
    cause: &Cause,
    runner: Option<&Runner>,
    source: Source,
    reduced: bool,
) -> Finding {
    let setting = &failure.setting;
    let named = |part: &Option<String>| part.clone().unwrap_or_default();
    let (words, is_generated, reached_from, from_ir) = match source {
        Source::File(words) => (words, false, Reach::Mir, None),
        Source::Generated(words) => (words, true, Reach::Mir, None),
        Source::Compiled(words) => (words, false, Reach::Ir, None),
        Source::GeneratedIr { words, ir } => (words, true, Reach::Ir, Some(ir)),
    };
    let record = Record {
        format: FORMAT,
        id: cause.id(),
        verdict: failure.outcome.verdict,
        cause: cause.to_string(),
        pass: setting.pass.clone(),
        run_pass: (setting.pass_list != setting.pass).then(|| setting.pass_list.clone()),
        triple: named(&setting.options.triple),
        cpu: named(&setting.options.cpu),
        attrs: named(&setting.options.attrs),
        llc_args: setting.options.args.clone(),
        runner: runner.map_or("", Runner::name).to_owned(),
        llvm: runner.and_then(Runner::llc).map(|llc| llc.version().to_owned()),
        fault: match runner {
            Some(Runner::Reference(Some(fault))) => Some(fault.name.to_owned()),
            _ => None,
        },
        needs_model: setting.options.model.is_some(),
        function: failure.before.name.clone(),
        source: words,
        is_generated,
        reached_from,
        searched: 0,
        execution: None,
        reduced,
        baseline: None,
        outcome: failure.outcome.clone(),
    };
    let spelt = |pass| runner.and_then(Runner::llc).map_or(pass, |llc| llc.name_of(pass));
    let header = run_line(&setting.options, &setting.pass_list.split(',').map(spelt).collect::<Vec<_>>().join(","));
    let ir = setting.ir.as_ref().map(|ir| ir.text.as_str());
    let file = |function: &Function| {
        format!("{header}\n{}", module_text(ir, std::iter::once(function).chain(&function.outlined)))
    };
    let midway = failure.input.is_some().then(|| module_text(ir, [&failure.before]).to_string());
    Finding {
        before: file(failure.given()),
        midway,
        after: failure.after.as_ref().map(file),
        ir: from_ir,
        model: setting.options.model.clone(),
        program: None,
        shown: None,
        record,
    }
}

/// A stored finding with its identity, which costs a parse of both sides.
pub struct Identified {
    pub finding: Finding,
    pub identity: Identity,
}

impl Identified {
    pub fn new(finding: Finding) -> Self {
        Self { identity: identity_of(&finding), finding }
    }
}

pub fn identity_of(finding: &Finding) -> Identity {
    let Record { id, pass, function, outcome, reduced, .. } = &finding.record;
    let failure = || {
        let mut module = Module::parse(finding.ahead_of_the_pass(), "").ok()?;
        let before = module.functions.pop()?;
        let output = Module::parse(finding.after.as_ref()?, "").ok()?.functions;
        let after = output.split_first().map(|(own, made)| Function { outlined: made.to_vec(), ..own.clone() });
        let setting = ModuleJudge::new(pass, &finding.options(), module.ir).setting(&before.name);
        setting.target.is_ok().then(|| Checked {
            setting,
            input: None,
            before,
            after,
            outcome: outcome.clone(),
            baseline: None,
        })
    };
    if finding.is_only_run() && outcome.verdict == Verdict::Miscompile {
        return identity_of_run(finding);
    }
    let Some(failure) = failure() else {
        let evidence = match outcome.verdict {
            Verdict::Crash => Evidence::Crash,
            _ => Evidence::Function(function.clone()),
        };
        return Identity { id: id.clone(), other_id: None, simpler_ids: Vec::new(), evidence };
    };
    let own = Identity::of(&failure, &Cause::of(&failure, *reduced), *reduced);
    // Another release may have given it another id.
    let other_id = own.other_id.clone().or_else(|| (*id != own.id && *id != own.id_apart()).then(|| id.clone()));
    Identity { other_id, ..own }
}

fn identity_of_run(finding: &Finding) -> Identity {
    let record = &finding.record;
    let architecture = finding.options().target().map_or("", |target| target.architecture.name());
    let id = Cause::of_run(architecture, record.verdict, record.cause.clone()).id();
    let other_id = (record.id != id).then(|| record.id.clone());
    Identity { id, other_id, simpler_ids: Vec::new(), evidence: Evidence::Run(record.llc_args.clone()) }
}
