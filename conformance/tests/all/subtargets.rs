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
        ["ADJCALLSTACK", "CPYi", "F128CSEL", "LOAD", "Offset", "TCRETURNriBTI"].iter().any(|it| opcode.contains(it))
    };
    assert!(listing.unprinted.iter().all(is_pseudo_or_renamed), "{:?}", listing.unprinted);
    let mut targets = every_cpu(TRIPLE, "");
    targets.extend(ATTRS.split_whitespace().map(|attrs| Target::new(TRIPLE, "generic", attrs).unwrap()));
    assert_agreement(&listing, targets);
}

/// As [`assert_agreement`], but the assembler may take the opcodes that begin as one of `lenient`.
#[cfg(feature = "arm")]
fn assert_arm_agreement(listing: Listing, targets: impl IntoIterator<Item = Target>, lenient: &str) {
    let mut wrong: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for target in targets {
        // Since LLVM 22, an Armv7-A core has NEON only on request.
        let attrs = if target.has("neon") { "+neon" } else { &target.attrs };
        let target = Target::new(&target.triple, &target.cpu, attrs).unwrap();
        // It takes VFP in Thumb-1, which has no encoding for it.
        let has_no_vfp = target.has("thumb-mode") && !target.has("thumb2");
        for it in listing.disagreements(&target).unwrap() {
            let is_lenient = lenient.split_whitespace().any(|beginning| it.opcode.starts_with(beginning))
                || (has_no_vfp && it.opcode.starts_with(['V', 'F']));
            // Before Armv8 these options are reserved, and have no names.
            let is_unnamed = it.opcode.ends_with('B') && it.assembly.ends_with("ld");
            if !(is_unnamed || is_lenient && it.refusal.is_none()) {
                wrong.entry((it.opcode, it.assembly, it.refusal)).or_default().push(target.cpu.to_string());
            }
        }
    }
    let lines: Vec<String> = wrong.iter().map(|(what, on)| format!("{what:?}, on {}", on.join(" "))).collect();
    assert!(lines.is_empty(), "{} disagreements:\n{}", lines.len(), lines.join("\n"));
}

#[cfg(feature = "arm")]
#[test]
fn arm() {
    // The multiplications have twins for Armv5. It takes the others on cores that lack them.
    const LENIENT: &str = "MUL MLA SMULL UMULL SMLAL UMLAL LDRD_ STRD_ UXT";
    let listing = driver("arm").listing(&tools(), ["armv8a-none-eabi", "generic", "+fullfp16"], 1).unwrap();
    // Pseudo-instructions that llc prints as suits the subtarget, or only with a real jump table.
    let listing = listing.without(&["BR_JTm_i12", "MOVi32imm", "TCRETURNri", "TCRETURNrinotr12"]);
    let cpus = every_cpu("arm-none-eabi", "").into_iter().filter(|target| !target.has("mclass"));
    assert_arm_agreement(listing, cpus, LENIENT);
}

#[cfg(feature = "arm")]
#[test]
fn thumb() {
    // Each has the text and the encoding of a narrow, an MVE or a NEON instruction.
    const LENIENT: &str =
        "t2B t2LEApcrel tTAILJMPd MQPRCopy VDUP VADDv VSUBv VMVNq VANDq VBICq VEORq VORRq VORNq VMOVv";
    for subtarget in [["thumbv8a-none-eabi", "generic", "+fullfp16"], ["thumbv8.1m.main-none-eabi", "cortex-m55", ""]] {
        // An instruction that is refused inside an IT block takes the next one with it.
        let listing = driver("thumb2").listing(&tools(), subtarget, 3).unwrap().without_mnemonic("it");
        // These have no label here, and `ssbb` is a name that only later cores have for `dsb #0`.
        let listing = listing.without(&["tLDRpci", "t2LDRpci"]).without_mnemonic("ssbb");
        let mut targets = every_cpu("thumb-none-eabi", "");
        targets.extend(["+mve", "+vfp2sp"].map(|attrs| Target::new("thumbv8.1m.main", "generic", attrs).unwrap()));
        assert_arm_agreement(listing, targets, LENIENT);
    }
}

#[cfg(feature = "riscv")]
#[test]
fn riscv() {
    for (name, cpu) in [("riscv32", "generic-rv32"), ("riscv64", "generic-rv64")] {
        let listing =
            driver(name).listing(&tools(), [name, cpu, "+m,+a,+d,+zfh,+zba,+zbb,+zbs,+zbkb,+zicond"], 1).unwrap();
        // These name only a way to schedule, or are gone from LLVM 22.
        let is_tuning = |cpu: &str| {
            ["generic", "generic-ooo", "rocket"].contains(&cpu)
                || cpu.contains("-series")
                || cpu.starts_with("sifive-7-")
        };
        // These take only a symbol. With Zbkb, `zext.h` is a name for `pack`.
        let listing = listing.without(&["PseudoLGA", "PseudoLLA", "ZEXT_H_RV32", "ZEXT_H_RV64"]);
        // The assembler would compress what it can, and take another register for a tail call.
        let mut targets = every_cpu(name, "-c,-zca,-zcb,-zcmp,-zcd,-zcf,-experimental-zicfilp");
        targets.retain(|target| !is_tuning(&target.cpu));
        let attrs = "+m +zmmul +a +zaamo +zalrsc +f +d +zfh +zfhmin +b +zba +zbb +zbs +zbkb +zicond +v".split(' ');
        targets.extend(attrs.map(|attrs| Target::new(name, cpu, attrs).unwrap()));
        assert_agreement(&listing, targets);
    }
}
