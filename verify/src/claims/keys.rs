//! The YAML keys of a function that have no field of their own. Each must be equal on both sides, or be listed here.

use std::collections::BTreeSet;

/// Keys that cannot matter, nor can anything under them.
const IGNORED: &[&str] = &[
    // Where the code is put.
    "alignment",
    // Debug information and profiles.
    "callSites",
    "calledGlobals",
    "debugInstrRef",
    "debugValueSubstitutions",
    "entry_values",
    "tracksDebugUserValues",
    "cvBytesOfCalleeSavedRegisters",
    "debug-info-variable",
    "debug-info-expression",
    "debug-info-location",
    // They steer LLVM's verifier and the choice of a selector.
    "failsVerification",
    "failedISel",
    "legalized",
    "regBankSelected",
    "selected",
    // Memory operands carry the nodes that they name.
    "machineMetadataNodes",
    // llc derives it from the objects, which are compared.
    "maxAlignment",
    // `claims::shrink_wrap` checks them.
    "savePoint",
    "restorePoint",
    // It is held against the objects of the local block.
    "localFrameSize",
    // It tells frame layout what to do, and what that does is checked.
    "isLRSpilled",
    // The relation between the frames checks it.
    "local-offset",
    // Only debug information reads it.
    "offsetAdjustment",
    // AMDGPU's estimates of cost.
    "occupancy",
    "memoryBound",
    "waveLimiter",
    "maxMemoryClusterDWords",
    // Registers that AMDGPU's passes set aside. What the code does with them is compared.
    "scratchRSrcReg",
    "frameOffsetReg",
    "stackPtrOffsetReg",
    "sgprForEXECCopy",
    "vgprForAGPRCopy",
    "longBranchReservedReg",
    "wwmReservedRegs",
    "spillPhysVGPRs",
    "hasSpilledSGPRs",
    "hasSpilledVGPRs",
    "scavengeFI",
];

/// Each only makes later passes more careful, so a pass may set it, and may not clear it.
const CAUTIONS: &[&str] = &[
    "adjustsStack",
    "callsEHReturn",
    "callsUnwindInit",
    "exposesReturnsTwice",
    "hasCalls",
    "hasEHCatchret",
    "hasEHContTarget",
    "hasEHFunclets",
    "hasEHScopes",
    "hasOpaqueSPAdjustment",
    "hasTailCall",
    "hasVAStart",
    "hasWinCFI",
    "isFrameAddressTaken",
    "isReturnAddressTaken",
    // llc works it out as it reads a function. It is also held against the call sequences.
    "maxCallFrameSize",
];

const TARGET_KEYS: &str = "machineFunctionInfo";

/// A value, with its own key and the outermost one that holds it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry<'t> {
    outer: &'t str,
    key: &'t str,
    value: &'t str,
}

/// Block and flow style give the same entries. `skipped` is a top-level key.
fn entries<'t>(text: &'t str, skipped: Option<&str>) -> BTreeSet<Entry<'t>> {
    let mut entries = BTreeSet::new();
    let (mut outer, mut key) = ("", "");
    for line in text.lines() {
        if !line.starts_with([' ', '-', ']', '}']) {
            outer = line.split(':').next().unwrap_or_default();
        }
        if skipped == Some(outer) {
            continue;
        }
        for item in line.split([',', '{', '}', '[', ']']).map(|item| item.trim().trim_start_matches("- ")) {
            let value;
            (key, value) = item.split_once(": ").or(item.strip_suffix(':').zip(Some(""))).unwrap_or((key, item));
            let value = value.trim().trim_matches(['\'', '"']);
            if !value.is_empty() && !IGNORED.contains(&key) && !IGNORED.contains(&outer) {
                entries.insert(Entry { outer, key, value });
            }
        }
    }
    entries
}

/// The first key that the pass has changed, in two texts of YAML.
pub(super) fn changed<'t>(before: &'t str, after: &'t str) -> Option<&'t str> {
    if before == after {
        return None;
    }
    // llc prints a default for each of the target's keys that its input left out.
    let skipped = (!before.contains(TARGET_KEYS)).then_some(TARGET_KEYS);
    let (old, new) = (entries(before, None), entries(after, skipped));
    let has_key =
        |all: &BTreeSet<Entry>, entry: &Entry| all.iter().any(|it| (it.outer, it.key) == (entry.outer, entry.key));
    let is_lost = |entry: &&Entry| has_key(&new, entry) || !matches!(entry.value, "false" | "0");
    let is_gained = |entry: &&Entry| entry.outer != TARGET_KEYS && !CAUTIONS.contains(&entry.key);
    old.difference(&new).find(is_lost).or_else(|| new.difference(&old).find(is_gained)).map(|entry| entry.key)
}

/// The blocks that a top-level key names, by itself or in a list.
pub(super) fn blocks_under(text: &str, wanted: &str) -> Vec<u32> {
    let Some((_, rest)) = text.split_once(&format!("{wanted}:")) else { return Vec::new() };
    let words = rest.split(|it: char| it.is_whitespace() || ",{}[]'\"".contains(it));
    let own = words.take_while(|word| !word.ends_with(':') || *word == "point:");
    own.filter_map(|word| word.strip_prefix("%bb.")?.split('.').next()?.parse().ok()).collect()
}

/// As [`changed`], for the inside of a flow mapping.
pub(super) fn changed_in_flow<'t>(before: &'t str, after: &'t str) -> Option<&'t str> {
    let items = |text: &'t str| text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let key = |item: &'t str| item.split(':').next().unwrap_or(item);
    let only_in = |one: &'t str, other: &'t str| {
        items(one).find(|&item| !IGNORED.contains(&key(item)) && !items(other).any(|it| it == item)).map(key)
    };
    only_in(before, after).or_else(|| only_in(after, before))
}
