//! The functions of a campaign, as one file that llc reads.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use passproof_generate::IrFunction;
use passproof_mir::{Function, module_text};
use passproof_passes::llc::Options;
use passproof_reports::run_line;

use crate::campaign::feedback::Turn;
use crate::campaign::from_ir::{self, IrCampaign};
use crate::campaign::{Campaign, Generator, batches};
use crate::frontend::note;
use crate::options::GenOptions;
use crate::predicates::PredicateCampaign;

const IR_SECTION: &str = "--- |\n";

pub fn functions(arguments: &GenOptions) -> Result<String> {
    ensure!(arguments.count > 0, "--count must be at least 1");
    let checker = arguments.campaign.runner.checker(&arguments.campaign.pass, &Arc::default())?;
    let campaign = Campaign::new(&arguments.campaign, checker)?;
    note(format!("generating for {}, seed {}", campaign.checker.runner, campaign.seed));
    if matches!(campaign.generator, Generator::Ir) {
        return ir_file(arguments, &campaign);
    }
    let (mut functions, mut used) = (Vec::new(), Vec::new());
    for batch in batches(arguments.count, arguments.campaign.shard) {
        let Turn { batch, subtarget, route, .. } = Turn::plain(&campaign, batch);
        let drafts = batch.indices.iter().map(|&index| campaign.draft(index)).collect();
        let (options, module) =
            (&campaign.subtargets[subtarget].0, campaign.generate(subtarget, route, drafts)?.module);
        ensure!(module.ir.is_none(), "this target's functions come from IR: add --from ir");
        functions.extend(module.functions.into_iter().map(|function| with_subtarget(function, options)));
        used.push(options);
    }
    mir_file(&functions, &used, &campaign.passes.join(","), campaign.seed)
}

/// The instructions of `fuzz --pass sched-predicates`.
pub fn samples(arguments: &GenOptions) -> Result<String> {
    let campaign = PredicateCampaign::new(&arguments.campaign)?;
    let machine = |options: &Options| options.target().map(|target| target.architecture.name()).ok();
    let is_mixed =
        campaign.subtargets.iter().any(|(options, _)| machine(options) != machine(&campaign.subtargets[0].0));
    ensure!(!is_mixed, "a file has one target: name it with --triple or --cpu");
    let (mut functions, mut used) = (Vec::new(), Vec::new());
    for batch in batches(arguments.count, arguments.campaign.shard) {
        let options = &campaign.subtarget_of(&batch).0;
        functions.extend(campaign.functions(&batch)?.into_iter().map(|function| with_subtarget(function, options)));
        used.push(options);
    }
    mir_file(&functions, &used, "postmisched", campaign.seed)
}

fn ir_file(arguments: &GenOptions, campaign: &Campaign) -> Result<String> {
    let generator = IrCampaign::new(campaign)?;
    let (mut functions, mut used): (Vec<IrFunction>, Vec<&Options>) = Default::default();
    for batch in batches(arguments.count, arguments.campaign.shard) {
        let options: &Options = &campaign.subtarget_of(&batch).0;
        let attributes: String = subtarget_attributes(options).collect::<Vec<String>>().join(" ");
        functions.extend(generator.functions(&batch).into_iter().map(|each| each.with_attributes(&attributes)));
        used.push(options);
    }
    Ok(format!("{}\n; seed {}\n", from_ir::file(&shared(&used)?, &functions), campaign.seed))
}

/// A file has one triple. Each function names its own CPU and features.
fn shared(used: &[&Options]) -> Result<Options> {
    let first = used.first().context("this shard has no function: give a higher --count")?;
    let is_uniform = used.iter().all(|options| options == first);
    Ok(if is_uniform { (*first).clone() } else { Options { cpu: None, attrs: None, ..(*first).clone() } })
}

fn mir_file(functions: &[Function], used: &[&Options], pass: &str, seed: u64) -> Result<String> {
    let shared = shared(used)?;
    let text = module_text(None, functions).to_string();
    let rest = text.strip_prefix(IR_SECTION).context("the functions have no IR section")?;
    let (header, triple) = (run_line(&shared, pass), shared.triple.unwrap_or_default());
    Ok(format!("{header}\n# seed {seed}\n{IR_SECTION}  target triple = {triple:?}\n{rest}"))
}

fn subtarget_attributes(options: &Options) -> impl Iterator<Item = String> {
    let named = [("target-cpu", &options.cpu), ("target-features", &options.attrs)].into_iter();
    named.filter_map(|(key, value)| Some(format!("{key:?}={:?}", value.as_ref()?)))
}

fn with_subtarget(mut function: Function, options: &Options) -> Function {
    let added = subtarget_attributes(options);
    let all: Vec<String> = function.ir_attributes.map(|own| own.to_string()).into_iter().chain(added).collect();
    function.ir_attributes = Some(all.join(" ").into());
    function
}
