//! The verdict on one function, as it is shown.

use passproof_conformance::Confirmation;
use passproof_passes::llc::Options;
use passproof_reports::Standing;
use passproof_verify::Outcome;
use serde::{Deserialize, Serialize};

use crate::judge::Checked;

/// The verdict on one function of a file.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub function: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pass: String,
    /// Which place of the pass in the pipeline, as in `-stop-after=PASS,N`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<usize>,
    pub triple: Option<String>,
    pub cpu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Standing>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub qemu: Option<Confirmation>,
    /// For a finding, the function before and after the pass.
    #[serde(skip)]
    pub code: Option<(String, Option<String>)>,
}

impl Line {
    pub fn new(file: &str, checked: &Checked) -> Self {
        let code = || (checked.before.to_string(), checked.after.as_ref().map(ToString::to_string));
        let (name, setting) = (&checked.before.name, &checked.setting);
        Self {
            file: file.to_owned(),
            baseline: checked.standing(),
            code: checked.outcome.verdict.is_finding().then(code),
            ..Self::of_outcome(name, &setting.pass, &setting.options, checked.outcome.clone())
        }
    }

    pub(crate) fn of_outcome(function: &str, pass: &str, options: &Options, outcome: Outcome) -> Self {
        Self {
            file: String::new(),
            function: function.to_owned(),
            outcome,
            pass: pass.to_owned(),
            instance: None,
            triple: options.triple.clone(),
            cpu: options.cpu.clone(),
            id: None,
            baseline: None,
            qemu: None,
            code: None,
        }
    }
}
