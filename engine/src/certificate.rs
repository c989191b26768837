//! SMT-LIB scripts with which another solver can repeat a verdict.

use passproof_reports::printable;
use passproof_smt::{Answers, DEFAULT_LIMIT, Mode, Term, scope, smtlib};
use passproof_verify::{Decision, Obligation, Verdict};

use crate::judge::Checked;

/// An obligation is asked whole, which takes more than the prover's small questions.
pub(crate) const LIMIT: u32 = 25 * DEFAULT_LIMIT;

/// The script, under a comment that says what it is about.
pub(crate) fn script(about: &str, assertions: &[Term], status: &str) -> String {
    about.lines().map(|line| format!("; {}\n", printable(line))).chain([smtlib(assertions, status)]).collect()
}

/// A script that is satisfiable where the function after the pass differs from the one before, or why there is none.
pub fn certify(checked: &Checked) -> Result<String, String> {
    let (before, setting, verdict) = (&checked.before, &checked.setting, checked.outcome.verdict);
    let (Some(after), Ok(target), Verdict::Proved | Verdict::Assumed | Verdict::Miscompile) =
        (&checked.after, &setting.target, verdict)
    else {
        return Err(format!("it is {verdict}"));
    };
    if !after.outlined.is_empty() {
        return Err("it calls an outlined function".to_owned());
    }
    scope(Mode::Raw, || {
        let obligation = Obligation::new(before, after, target, &setting.checker_options())
            .map_err(|obstacle| format!("it has {obstacle}"))?;
        let (assertions, status) = match (obligation.decide(&mut Answers::with_limit(LIMIT)), verdict) {
            (Decision::Holds(assertions), Verdict::Proved | Verdict::Assumed) => (assertions, "unsat"),
            (Decision::Fails(assertions, _), Verdict::Miscompile) => (assertions, "sat"),
            (Decision::Unknown, _) => return Err("it is too large for one question to the solver".to_owned()),
            _ => return Err("its verdict rests on more than one formula states".to_owned()),
        };
        let about = format!("{} is {verdict} in {} for {} {}", before.name, setting.pass, target.triple, target.cpu);
        Ok(script(&about, &assertions, status))
    })
}
