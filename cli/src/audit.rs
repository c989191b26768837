//! Tests the checker against itself: `--audit`.
//!
//! Each function that is not refuted must prove against itself. Its output is then damaged, and wherever the checker
//! still finds a proof, the interpreter and the solver look for a counterexample on unsimplified terms.

use std::hash::{DefaultHasher, Hash, Hasher};

use passproof_generate::{Choices, damage};
use passproof_reports::{Audit, Checked};
use passproof_verify::{Options, Verdict, compare, cross_check};

use crate::output::note;

fn is_proof(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Proved | Verdict::Assumed)
}

/// Damages the output of a proved function `times` times. Each damaged function that is still proved is named.
pub fn audit(checked: &Checked, times: u32) -> Audit {
    let mut audit = Audit::default();
    let (Some(after), Ok(target)) = (&checked.after, &checked.setting.target) else { return audit };
    let (before, verdict) = (&checked.before, checked.outcome.verdict);
    if !is_proof(verdict) && verdict != Verdict::Unchanged {
        return audit;
    }
    // What matters is whether a damaged function is proved, and refuting one can cost the solver far more.
    let options = Options { refutes_only_by_testing: true, ..checked.setting.checker_options() };
    let itself = compare(before, before, target, &Options { proves_unchanged: true, ..options });
    audit.functions = 1;
    if itself.verdict != Verdict::Proved {
        audit.unproved_against_itself = 1;
        note(format!(
            "audit: {} against itself is {}: {}",
            before.name,
            itself.verdict,
            itself.reason.unwrap_or_default()
        ));
    }
    let mut seed = DefaultHasher::new();
    (&before.name, before.instructions().count()).hash(&mut seed);
    let attempts = (0..times).filter(|_| is_proof(verdict));
    for damaged in attempts.filter_map(|index| damage(after, target, &mut Choices::seeded(seed.finish(), index.into())))
    {
        let verdict = compare(before, &damaged.function, target, &options).verdict;
        *audit.damaged.entry(verdict).or_default() += 1;
        if !is_proof(verdict) {
            continue;
        }
        let contradiction = cross_check(before, &damaged.function, target, &options);
        audit.contradictions += u64::from(contradiction.is_some());
        let fate = contradiction
            .map_or("no state tells it apart".into(), |found| format!("WRONGLY, as {} differs", found.location));
        note(format!("audit: {} is still {verdict} ({fate}): {}", before.name, damaged.mistake));
    }
    audit
}
