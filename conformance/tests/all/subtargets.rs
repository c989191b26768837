//! The rule `subtarget`, for every row on every CPU, against LLVM's assembler.

use std::collections::BTreeMap;

use passproof_conformance::Listing;
use passproof_semantics::Target;

use crate::agreement::{driver, tools};

/// Says what is wrong once for each opcode and complaint, with the subtargets on which it is.
pub fn assert_agreement(listing: &Listing, targets: impl IntoIterator<Item = Target>) {
    let mut wrong: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for target in targets {
        for it in listing.disagreements(&target).unwrap() {
            let answer = it.refusal.unwrap_or_else(|| "the assembler takes it".to_owned());
            let subtargets = wrong.entry(format!("{} ({}): {answer}", it.opcode, it.assembly)).or_default();
            subtargets.push(format!("{}{}", target.cpu, target.attrs));
        }
    }
    let lines: Vec<String> = wrong.iter().map(|(what, on)| format!("{what}, on {}", on.join(" "))).collect();
    assert!(lines.is_empty(), "{} disagreements:\n{}", lines.len(), lines.join("\n"));
}

pub fn every_cpu(triple: &str, attrs: &str) -> Vec<Target> {
    let cpus = Target::architecture_of(triple).unwrap().cpus();
    cpus.into_iter().map(|cpu| Target::new(triple, cpu, attrs).unwrap()).collect()
}

#[cfg(feature = "hexagon")]
#[test]
fn hexagon() {
    const ATTRS: &str = "-duplex,-compound";
    let listing = driver("hexagon").listing(&tools(), ["hexagon", "hexagonv81", ATTRS], 1).unwrap();
    assert_eq!(Vec::from_iter(listing.unprinted.clone()), ["ADJCALLSTACKDOWN", "ADJCALLSTACKUP"]);
    assert_agreement(&listing, every_cpu("hexagon", ATTRS));
}

#[cfg(feature = "aarch64")]
#[test]
fn aarch64() {
    const TRIPLE: &str = "aarch64-linux-gnu";
    const ATTRS: &str = "-neon -fp-armv8 -fp-armv8,+fullfp16 -fp-armv8,+sve -fp-armv8,+crypto -neon,+sme2 +lse128 +rcpc3 \
        +fp16fml +v8r +v8.1a +v8.3a +v8.9a +v9a +v9.4a +v9.7a +mtetc +v8.3a,-lse +all";
    let listing = driver("aarch64").listing(&tools(), [TRIPLE, "generic", "+v8.9a,+fullfp16,+mte"], 1).unwrap();
    let listing = listing.without(&["FMOVH0", "FMOVS0", "FMOVD0"]);
    let is_pseudo_or_renamed = |opcode: &&str| {
        ["ADJCALLSTACK", "CPYi", "F128CSEL", "LOADgot", "Offset", "TCRETURNriBTI"].iter().any(|it| opcode.contains(it))
    };
    assert!(listing.unprinted.iter().all(is_pseudo_or_renamed), "{:?}", listing.unprinted);
    let mut targets = every_cpu(TRIPLE, "");
    targets.extend(ATTRS.split_whitespace().map(|attrs| Target::new(TRIPLE, "generic", attrs).unwrap()));
    assert_agreement(&listing, targets);
}
