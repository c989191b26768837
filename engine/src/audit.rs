//! Tests the checker itself: `--audit`.
//!
//! Each function that is not refuted must prove against itself. Its output is then damaged, and wherever the checker
//! still finds a proof, the interpreter and the solver look for a counterexample on unsimplified terms. Every proved
//! pair, damaged or not, is also finished by llc and run under QEMU.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, bail};
use passproof_conformance::{Driver, Error, Execution, Proof, Tools, execute};
use passproof_generate::{Choices, damage, damage_kinds};
use passproof_mir::{Flag, Function, MemoryFlag, Ordering, RegisterFlag};
use passproof_passes::llc::Llc;
use passproof_reports::Audit;
use passproof_semantics::Target;
use passproof_verify::{Options, Verdict, compare, cross_check, hurried};

use crate::frontend::note;
use crate::judge::Checked;

/// The name by which `PASSPROOF_LOG` asks for refuted pairs.
const LOG_TARGET: &str = "passproof::audit";

/// Proved pairs wait until they have this many instructions, so that llc and QEMU start seldom.
const BATCH_INSTRUCTIONS: usize = 20_000;

pub struct Auditor {
    times: u32,
    /// Empty for all.
    kinds: Vec<String>,
    tools: OnceLock<Option<Tools>>,
    waiting: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    proofs: Vec<Proof>,
    /// What each *after* of each proof is.
    labels: Vec<Vec<String>>,
    instructions: usize,
}

fn is_proof(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Proved | Verdict::Assumed | Verdict::Unchanged)
}

/// Whether the two differ only in claims that the interpreter does not act on, so that one search serves both.
fn is_run_alike(one: &Function, other: &Function) -> bool {
    let without_claims = |function: &Function| {
        let mut blocks = function.blocks.clone();
        for block in &mut blocks {
            (block.live_ins, block.probabilities, block.name) = Default::default();
            block.instructions.retain(|instruction| !instruction.is_debug());
        }
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            instruction.trailer = None;
            instruction.memory.retain(|it| it.is(MemoryFlag::Volatile) || it.ordering != Ordering::NotAtomic);
            for flag in [Flag::FrameSetup, Flag::FrameDestroy, Flag::Unpredictable] {
                instruction.flags.set(flag, false);
            }
            for operand in instruction.registers_mut() {
                for flag in [RegisterFlag::Killed, RegisterFlag::Renamable, RegisterFlag::EarlyClobber] {
                    operand.flags.set(flag, false);
                }
            }
        }
        blocks
    };
    (&one.classes, &one.constants, &one.jump_tables) == (&other.classes, &other.constants, &other.jump_tables)
        && one.frame.objects == other.frame.objects
        && without_claims(one) == without_claims(other)
}

impl Auditor {
    pub fn new(times: u32, kinds: &[String]) -> Result<Self> {
        if let Some(unknown) = kinds.iter().find(|kind| damage_kinds().all(|known| known != *kind)) {
            let nearest = damage_kinds().min_by_key(|known| strsim::levenshtein(known, unknown)).unwrap_or_default();
            bail!("--damage: there is no kind '{unknown}'; did you mean '{nearest}'?");
        }
        Ok(Self { times, kinds: kinds.to_vec(), tools: OnceLock::new(), waiting: Mutex::default() })
    }

    /// Damages the output of a proved function. Each damaged function that is still proved is named.
    pub fn audit(&self, checked: &Checked, audit: &mut Audit) {
        let (before, verdict) = (&checked.before, checked.outcome.verdict);
        let (Some(after), Ok(target), true) = (&checked.after, &checked.setting.target, is_proof(verdict)) else {
            return;
        };
        // What matters is whether a damaged function is proved, and refuting one can cost the solver far more.
        let options = Options { refutes_only_by_testing: true, ..checked.setting.checker_options() };
        let itself =
            compare(before, before, target, &Options { proves_unchanged: true, mends_allocation: false, ..options });
        audit.functions += 1;
        if itself.verdict != Verdict::Proved {
            audit.unproved_against_itself += 1;
            let reason = itself.reason.unwrap_or_default();
            note(format!("audit: {} against itself is {}: {reason}", before.name, itself.verdict));
        }
        // Neither the damage nor QEMU would reach into an outlined function.
        if verdict == Verdict::Unchanged || !after.outlined.is_empty() {
            return;
        }
        let mut seed = DefaultHasher::new();
        (&before.name, before.instructions().count(), &checked.setting.pass).hash(&mut seed);
        let mut proved = vec![(after.clone(), format!("the output of {}", checked.setting.pass))];
        let of_output = OnceCell::new();
        for index in 0..self.times {
            let Some(damaged) = damage(after, target, &self.kinds, &mut Choices::seeded(seed.finish(), index.into()))
            else {
                continue;
            };
            let verdict = compare(before, &damaged.function, target, &options).verdict;
            *audit.damaged.entry(verdict).or_default() += 1;
            let count = audit.kinds.entry(damaged.kind.to_owned()).or_default();
            count.made += 1;
            if !is_proof(verdict) {
                continue;
            }
            count.still_proved += 1;
            let refute = |after: &Function| hurried(|| cross_check(before, after, target, &options));
            let found = match is_run_alike(after, &damaged.function) {
                true => of_output.get_or_init(|| refute(after)).clone(),
                false => refute(&damaged.function),
            };
            let mistake = damaged.describe(after);
            if let Some(found) = found {
                audit.contradictions += 1;
                note(format!(
                    "audit: {} is still {verdict} (WRONGLY, as {} differs): {mistake}",
                    before.name, found.location
                ));
                log::info!(target: LOG_TARGET, "the pair, for {target:?}:\n{before}{}", damaged.function);
            } else {
                note(format!("audit: {} is still {verdict} (no state tells it apart): {mistake}", before.name));
                proved.push((damaged.function, mistake));
            }
        }
        self.offer(target, before, proved, audit);
    }

    fn offer(&self, target: &Target, before: &Function, proved: Vec<(Function, String)>, audit: &mut Audit) {
        if Driver::all().all(|driver| driver.target().architecture.name() != target.architecture.name()) {
            return not_run(audit, "QEMU has no such target", proved.len());
        }
        let (afters, labels): (Vec<_>, _) = proved.into_iter().unzip();
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.instructions += before.instructions().count() * (afters.len() + 1);
        waiting.proofs.push(Proof { target: target.clone(), before: before.clone(), afters });
        waiting.labels.push(labels);
        let is_full = waiting.instructions >= BATCH_INSTRUCTIONS;
        drop(waiting);
        if is_full {
            self.finish(audit);
        }
    }

    /// The pairs that wait, and their number.
    fn take(&self) -> (Batch, usize) {
        let batch = std::mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        let pairs = batch.labels.iter().map(Vec::len).sum();
        (batch, pairs)
    }

    pub fn abandon(&self, audit: &mut Audit) {
        not_run(audit, "the run was interrupted", self.take().1);
    }

    /// Runs the pairs that wait.
    pub fn finish(&self, audit: &mut Audit) {
        let (batch, pairs) = self.take();
        if pairs == 0 {
            return;
        }
        let Some(tools) = self.tools.get_or_init(|| Llc::newest().ok().as_ref().map(Tools::beside)) else {
            return not_run(audit, "there is no llc", pairs);
        };
        let results = match execute(tools, &batch.proofs) {
            Ok(results) => results,
            Err(error @ Error::CannotRun { .. }) => return not_run(audit, &error.to_string(), pairs),
            Err(error) => {
                note(format!("audit: {error}"));
                return not_run(audit, "the program for QEMU could not be built", pairs);
            }
        };
        for ((proof, labels), results) in batch.proofs.iter().zip(&batch.labels).zip(results) {
            for ((after, label), result) in proof.afters.iter().zip(labels).zip(results) {
                match result {
                    Execution::NotRun(reason) => not_run(audit, reason, 1),
                    Execution::Agrees(_) => audit.qemu.run += 1,
                    Execution::Differs(what) => {
                        audit.qemu.run += 1;
                        audit.qemu.differ += 1;
                        audit.contradictions += 1;
                        note(format!("audit: {} is proved WRONGLY, as under QEMU {what}: {label}", proof.before.name));
                        log::info!(target: LOG_TARGET, "the pair, for {:?}:\n{}{after}", proof.target, proof.before);
                    }
                }
            }
        }
    }
}

fn not_run(audit: &mut Audit, reason: &str, pairs: usize) {
    *audit.qemu.not_run.entry(reason.to_owned()).or_default() += pairs as u64;
}
