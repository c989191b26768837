//! `passproof gen`.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use anyhow::{Result, ensure};
use passproof_mir::{made_up_ir, module_text};
use passproof_passes::llc::Options;
use passproof_reports::run_line;

use crate::arguments::Gen;
use crate::campaign::{Campaign, batches};
use crate::exit::Exit;
use crate::output::note;

pub fn execute(arguments: &Gen) -> Result<Exit> {
    ensure!(arguments.count > 0, "--count must be at least 1");
    let checker = arguments.campaign.runner.checker(&arguments.campaign.pass, &Arc::default())?;
    let campaign = Campaign::new(&arguments.campaign, checker)?;
    note(format!("generating for {}, seed {}", campaign.checker.runner, campaign.seed));
    let (mut functions, mut subtargets) = (Vec::new(), Vec::new());
    for batch in batches(arguments.count, arguments.campaign.shard) {
        functions.extend(campaign.functions(&batch)?);
        subtargets.resize(functions.len(), &campaign.subtarget_of(&batch).0);
    }

    // A file has one triple. Each function names its own CPU and features.
    let first = subtargets.first().copied().unwrap_or(&campaign.subtargets[0].0);
    let is_uniform = subtargets.iter().all(|options| *options == first);
    let shared = if is_uniform { first.clone() } else { Options { cpu: None, attrs: None, ..first.clone() } };
    let attributes = |position: usize| {
        let Options { cpu, attrs, .. } = subtargets[position];
        let named = [("target-cpu", cpu), ("target-features", attrs)].into_iter();
        named.filter_map(|(key, value)| Some(format!("\"{key}\"=\"{}\" ", value.as_ref()?))).collect()
    };
    let ir = format!("target triple = \"{}\"\n{}", shared.triple.as_deref().unwrap_or_default(), made_up_ir(&functions, attributes));
    let mut stdout = BufWriter::new(io::stdout().lock());
    writeln!(stdout, "{}\n# seed {}", run_line(&shared, &campaign.passes.join(",")), campaign.seed)?;
    write!(stdout, "{}", module_text(Some(&ir), &functions))?;
    stdout.flush()?;
    Ok(Exit::Clean)
}
