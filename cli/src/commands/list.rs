//! `passproof list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use passproof_conformance::{Standing, generic_excuse, standing, witnessed};
use passproof_engine::options::RunnerOptions;
use passproof_engine::{Exit, predicates};
use passproof_passes::Pass;
use passproof_passes::llc::Llc;
use passproof_reports::printable;
use passproof_semantics::{Architecture, targets};
use serde_json::json;

use crate::arguments::List;
use crate::output::Output;

pub fn execute(arguments: &List) -> Result<Exit> {
    let output = Output::new(arguments.json);
    let heading = |title: &str| output.heading(title);
    heading("Targets")?;
    targets::ALL.iter().try_for_each(|architecture| target(&output, *architecture, arguments.opcodes))?;
    if arguments.passes || arguments.json {
        passes(&output)?;
    }
    if arguments.faults || arguments.json {
        faults(&output)?;
    }
    heading("\nLLVMs (the first is the default)")?;
    let found = Llc::discover();
    for llc in &found {
        let path = llc.path().to_string_lossy();
        let line = json!({"path": path, "version": llc.version(), "major": llc.major()});
        output.either("llc", line, || format!("  {:10} {}", llc.version(), printable(&path)))?;
    }
    if found.is_empty() && !arguments.json {
        output.print("  none: install LLVM (`apt install llvm`), or use --llc PATH or --runner reference")?;
    }
    heading("\nWorker (--runner worker)")?;
    let (line, text) = match RunnerOptions::default().open_worker() {
        Ok(worker) => {
            let (path, version) = (worker.path().to_string_lossy(), worker.llc().version());
            (json!({"path": path, "version": version}), format!("  {version:10} {}", printable(&path)))
        }
        Err(error) => {
            (json!({"path": null, "error": error.to_string()}), format!("  {}", printable(&error.to_string())))
        }
    };
    output.either("worker", line, || text)?;
    if !(arguments.json || arguments.passes || arguments.faults || arguments.opcodes) {
        output.print("\n`check` and `fuzz` take any machine pass. For more, add --passes, --opcodes or --faults.")?;
    }
    Ok(Exit::Clean)
}

fn passes(output: &Output) -> std::io::Result<()> {
    output.heading("\nPasses (`check` and `fuzz` take any other that llc knows)")?;
    let generated = passproof_generate::profiles().flat_map(|profile| profile.passes).copied();
    let mut seen = BTreeSet::new();
    let mut names = Pass::all().map(|pass| pass.name).chain(generated).filter(|name| seen.insert(*name));
    names.try_for_each(|name| pass(output, name))?;
    let cpus = predicates::cpus();
    output.heading(&format!("\nScheduling models (`sched`, and `fuzz --pass {}`)", predicates::PASS))?;
    output.either("scheduling", json!({"cpus": cpus}), || format!("  {}", cpus.join(", ")))
}

fn faults(output: &Output) -> std::io::Result<()> {
    output.heading("\nPlanted faults (--runner reference --fault NAME)")?;
    for pass in Pass::all() {
        for fault in pass.reference.map_or(&[][..], |reference| reference.faults) {
            let line = json!({"pass": pass.name, "name": fault.name, "description": fault.description});
            output.either("fault", line, || format!("  {:22} {:32} {}", pass.name, fault.name, fault.description))?;
        }
    }
    Ok(())
}

fn target(output: &Output, architecture: &dyn Architecture, names_opcodes: bool) -> std::io::Result<()> {
    let opcodes: BTreeSet<&str> = architecture.table().rows().map(|row| row.opcode.as_str()).collect();
    let (name, cpus) = (architecture.name(), architecture.cpus());
    let (mut checked, mut excused) = (BTreeSet::new(), BTreeMap::new());
    for &opcode in &opcodes {
        match standing(architecture, opcode) {
            Standing::Checked => _ = checked.insert(opcode),
            Standing::Excused(reason) => _ = excused.insert(opcode, reason),
            Standing::NoEmulator => {}
        }
    }
    let generic: BTreeSet<&str> = architecture.table().generic_rows().map(|row| row.opcode.as_str()).collect();
    let witnessed = witnessed(architecture);
    let line = json!({
        "name": name, "cpus": cpus, "opcodes": opcodes, "qemu_checked": checked, "qemu_excused": excused,
        "witnessed": witnessed, "generic_opcodes": generic,
    });
    output.either("target", line, || {
        let share = if checked.is_empty() { "none".to_owned() } else { checked.len().to_string() };
        let by_proof = if witnessed.is_empty() { String::new() } else { format!(", {} witnessed", witnessed.len()) };
        let counts = format!("{} opcodes ({share} checked by execution{by_proof})", opcodes.len());
        let line = format!("  {name:10} {counts}, {} CPUs, {} generic opcodes", cpus.len(), generic.len());
        if !names_opcodes {
            return line;
        }
        let all = opcodes.union(&witnessed).chain(&generic);
        let named = all.map(|opcode| match excused.get(opcode).copied().or_else(|| generic_excuse(opcode)) {
            Some(reason) => format!("\n    {opcode:32} not checked: {reason}"),
            None if checked.contains(opcode) || generic.contains(opcode) => format!("\n    {opcode:32} checked"),
            None if witnessed.contains(opcode) => format!("\n    {opcode:32} witnessed"),
            None => format!("\n    {opcode}"),
        });
        line + &named.collect::<String>()
    })
}

fn pass(output: &Output, name: &str) -> std::io::Result<()> {
    let listed = Pass::named(name);
    let profiles = passproof_generate::profiles().filter(|profile| profile.passes.contains(&name));
    let fuzzed: Vec<&str> = profiles.map(|profile| profile.architecture).collect();
    let has_reference = listed.is_some_and(|pass| pass.reference.is_some());
    let has_alphabet = passproof_generate::enumerated_passes().any(|pass| pass == name);
    let home = listed.and_then(|pass| pass.home);
    let line = json!({
        "name": name,
        "triple": home.map(|home| home.0),
        "cpu": home.map(|home| home.1),
        "fuzz": fuzzed,
        "reference": has_reference,
        "bound": has_alphabet,
        "unfollowable": null,
    });
    output.either("pass", line, || {
        let abilities = [
            Some("check".to_owned()),
            (!fuzzed.is_empty()).then(|| format!("fuzz with a profile ({})", fuzzed.join(", "))),
            has_reference.then(|| "reference".to_owned()),
            has_alphabet.then(|| "prove --bound".to_owned()),
        ];
        format!("  {name:28} {}", abilities.into_iter().flatten().collect::<Vec<_>>().join(", "))
    })
}
