//! What a function's `machineFunctionInfo` says.

use passproof_mir::Function;

use super::registers::{named, storage};
use crate::{Storage, Target};

/// The value of a key, whether its mapping is a block or a flow.
fn value<'f>(function: &'f Function, key: &str) -> Option<&'f str> {
    let mut words = function.other_keys.split([' ', '\n', ',', '{', '}', '\'', '"']).filter(|word| !word.is_empty());
    words.find(|word| word.strip_suffix(':') == Some(key))?;
    words.next()
}

/// The floating-point mode that a function is entered with. MIR's default for each bit is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FloatMode {
    pub ieee: bool,
    /// `clamp` turns a NaN into 0.
    pub clamps_nan: bool,
    /// For 32 bits, then for 16 and 64.
    pub input_denormals: [bool; 2],
    pub output_denormals: [bool; 2],
}

impl FloatMode {
    pub fn of(function: &Function, target: &Target) -> Self {
        let is_on = |key| value(function, key) != Some("false");
        let has_bits = target.generation() < 12;
        Self {
            ieee: has_bits && is_on("ieee"),
            clamps_nan: !has_bits || is_on("dx10-clamp"),
            input_denormals: ["fp32-input-denormals", "fp64-fp16-input-denormals"].map(is_on),
            output_denormals: ["fp32-output-denormals", "fp64-fp16-output-denormals"].map(is_on),
        }
    }
}

pub(super) fn is_entry_function(function: &Function) -> bool {
    value(function, "isEntryFunction") == Some("true")
}

/// The register in which a kernel is given this one of the values that `argumentInfo` lists.
pub(super) fn preloaded(function: &Function, argument: &str) -> Option<Storage> {
    let (_, rest) = function.other_keys.split_once(&format!("{argument}:"))?;
    let mut words = rest.split([' ', '\n', ',', '{', '}', '\'', '"']).filter(|word| !word.is_empty());
    words.next().filter(|&word| word == "reg:")?;
    storage(words.next()?.strip_prefix('$')?)
}

/// The VGPRs that are set aside for code that runs in every lane.
pub(super) fn whole_wave_registers(function: &Function) -> Vec<Storage> {
    let words = function.other_keys.split([' ', '\n', ',', '[', ']', '{', '}', '\'', '"', '-']);
    let listed = words.filter(|word| !word.is_empty()).skip_while(|&word| word != "wwmReservedRegs:").skip(1);
    listed.map_while(|word| word.strip_prefix('$')).map(named).collect()
}

pub(super) fn ignores_sign_of_zero(function: &Function) -> bool {
    value(function, "noSignedZerosFPMath") == Some("true")
}

/// LLVM 21 halved the callee-saved SGPRs and moved SDWA's `sext` bit, and MIR spells both as it did before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Release {
    Before21,
    Since21,
}

impl Release {
    /// llc prints every key that it knows. `None` for a function that llc did not print.
    pub fn of(function: &Function) -> Option<Self> {
        let has = |key| value(function, key).is_some();
        if has("scratchReservedForDynamicVGPRs") {
            return Some(Self::Since21);
        }
        ["memoryBound", "waveLimiter", "hasSpilledVGPRs", "highBitsOf32BitAddress"]
            .into_iter()
            .all(has)
            .then_some(Self::Before21)
    }
}
