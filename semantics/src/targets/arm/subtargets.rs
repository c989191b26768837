//! What a triple, a CPU and a list of attributes let a function use, under LLVM's feature names.

use super::Arm;
use crate::{Features, TargetError};

/// The features of each group of CPUs, as far as they matter here.
const CPUS: &[(&str, &str)] = &[
    ("", "generic"),
    ("armv4", "arm8 arm810 strongarm strongarm110 strongarm1100 strongarm1110"),
    ("armv4t", "arm7tdmi arm7tdmi-s arm710t arm720t arm9 arm9tdmi arm920 arm920t arm922t arm940t ep9312"),
    ("armv5t", "arm10tdmi arm1020t"),
    ("armv5te", "arm9e arm926ej-s arm946e-s arm966e-s arm968e-s arm10e arm1020e arm1022e xscale iwmmxt"),
    ("armv6", "arm1136j-s"),
    ("armv6 vfp2", "arm1136jf-s"),
    ("armv6k", "arm1176jz-s mpcorenovfp"),
    ("armv6k vfp2", "arm1176jzf-s mpcore"),
    ("armv6t2", "arm1156t2-s"),
    ("armv6t2 vfp2", "arm1156t2f-s"),
    ("armv6-m", "cortex-m0 cortex-m0plus cortex-m1 sc000"),
    ("armv7-a", "cortex-a8"),
    ("armv7-a mp", "cortex-a5 cortex-a9"),
    ("armv7-a hwdiv hwdiv-arm", "krait"),
    ("armv7ve", "cortex-a7 cortex-a12 cortex-a15 cortex-a17 swift"),
    ("armv7-r", "cortex-r4"),
    ("armv7-r vfp3d16", "cortex-r4f"),
    ("armv7-r vfp3d16 hwdiv-arm", "cortex-r5"),
    ("armv7-r vfp3d16 hwdiv-arm mp", "cortex-r7 cortex-r8"),
    ("armv7-m", "cortex-m3 sc300"),
    ("armv7e-m vfp4d16sp", "cortex-m4"),
    ("armv7e-m fp-armv8d16", "cortex-m7"),
    ("armv8-m.base", "cortex-m23"),
    ("armv8-m.main dsp fp-armv8d16sp", "cortex-m33 cortex-m35p star-mc1"),
    ("armv8.1-m.main fp-armv8d16 mve.fp", "cortex-m52 cortex-m55 cortex-m85 star-mc3"),
    ("armv8-r fp-armv8 neon", "cortex-r52 cortex-r52plus"),
    ("armv8-a", "cortex-a32 cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a73 cortex-a75"),
    ("armv8-a", "neoverse-n1 cyclone exynos-m3 kryo"),
    ("armv8-a fullfp16", "cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae cortex-a78c cortex-a510"),
    ("armv8-a fullfp16", "cortex-a710 cortex-x1 cortex-x1c neoverse-n2 neoverse-v1 exynos-m4 exynos-m5"),
];

/// What turning on any of the first features turns on too.
const IMPLIED: &[(&str, &str)] = &[
    ("armv4t", "v4t"),
    ("armv5t", "v5t"),
    ("armv5te armv5tej", "v5te"),
    ("armv6 armv6j", "v6 dsp"),
    ("armv6k armv6kz", "v6k"),
    ("armv6t2", "v6t2 dsp"),
    ("armv6-m armv6s-m", "v6m thumb-mode mclass db strict-align"),
    ("armv7-a armv7k armv7s", "v7 db neon dsp"),
    ("armv7ve", "v7 db neon dsp mp virtualization"),
    ("armv7-r", "v7 db dsp hwdiv"),
    ("armv7-m", "v7 thumb-mode mclass db hwdiv"),
    ("armv7e-m", "v7 thumb-mode mclass db hwdiv dsp"),
    ("armv8-a", "v8 db fp-armv8 neon dsp mp virtualization"),
    ("armv8-r", "v8 db fp-armv8d16sp dsp mp virtualization"),
    ("armv8-m.base", "v8m thumb-mode mclass db hwdiv strict-align"),
    ("armv8-m.main", "v8m.main thumb-mode mclass db hwdiv"),
    ("armv8.1-m.main", "v8.1m.main thumb-mode mclass db hwdiv"),
    ("v5t", "v4t"),
    ("v5te", "v5t"),
    ("v6", "v5te"),
    ("v6k v6m", "v6"),
    ("v8m", "v6m"),
    ("v6t2", "v8m v6k thumb2"),
    ("v7", "v6t2"),
    ("v8 v8m.main", "v7"),
    ("v8.1m.main", "v8m.main"),
    ("virtualization", "hwdiv hwdiv-arm"),
    ("mve", "v8.1m.main dsp fpregs16 fpregs64"),
    ("mve.fp", "mve fp-armv8d16sp fullfp16"),
    ("cde", "v8m.main"),
    ("crypto", "aes sha2"),
    ("aes sha2 dotprod bf16 i8mm", "neon"),
    ("neon", "vfp3"),
    ("fp16fml", "fullfp16"),
    ("fullfp16", "fp-armv8d16sp fpregs16"),
    ("fp-armv8", "vfp4 fp-armv8d16 fp-armv8sp"),
    ("fp-armv8sp", "vfp4sp fp-armv8d16sp"),
    ("fp-armv8d16", "vfp4d16 fp-armv8d16sp"),
    ("fp-armv8d16sp", "vfp4d16sp"),
    ("vfp4", "vfp3 vfp4d16 vfp4sp"),
    ("vfp4sp", "vfp3sp vfp4d16sp"),
    ("vfp4d16", "vfp3d16 vfp4d16sp"),
    ("vfp4d16sp", "vfp3d16sp"),
    ("vfp3", "vfp3d16 vfp3sp"),
    ("vfp3sp", "vfp3d16sp d32"),
    ("vfp3d16", "vfp2 vfp3d16sp"),
    ("vfp3d16sp", "vfp2sp"),
    ("vfp2", "fp64 vfp2sp"),
    ("fp64", "fpregs64"),
    ("vfp2sp fpregs16 fpregs64", "fpregs"),
];

/// The first word of a triple, such as `thumbebv7em`.
pub(super) struct Machine<'a> {
    is_thumb: bool,
    is_big_endian: bool,
    /// Empty, or such as `v7em`.
    version: &'a str,
}

impl<'a> Machine<'a> {
    pub fn parse(word: &'a str) -> Option<Self> {
        let rest = word.strip_prefix("arm").or_else(|| word.strip_prefix("thumb"))?;
        let big = rest.strip_prefix("eb").or_else(|| rest.strip_suffix("eb"));
        let version = big.unwrap_or(rest);
        let machine = Self { is_thumb: word.starts_with("thumb"), is_big_endian: big.is_some(), version };
        (version.is_empty() || version.starts_with('v')).then_some(machine)
    }

    /// The feature that stands for the version.
    fn architecture(&self) -> &'static str {
        let version = match self.version {
            "v5" => "v5t",
            "v5e" => "v5te",
            "v6l" => "v6",
            "v6hl" => "v6k",
            "v6z" | "v6zk" => "v6kz",
            "v7" | "v7l" | "v7hl" => "v7a",
            version => version,
        };
        let is_named = |feature: &&str| feature.strip_prefix("arm").is_some_and(|it| it.replace('-', "") == version);
        let named = IMPLIED.iter().flat_map(|(features, _)| features.split(' ')).find(is_named);
        named.unwrap_or(if is_v8_or_later(version) { "armv8-a" } else { "armv4" })
    }
}

fn is_v8_or_later(version: &str) -> bool {
    version.starts_with("v8") || version.starts_with("v9")
}

pub(super) fn cpus() -> impl Iterator<Item = (&'static str, &'static str)> {
    CPUS.iter().flat_map(|&(features, cpus)| cpus.split(' ').map(move |cpu| (cpu, features)))
}

fn implications() -> impl Iterator<Item = (&'static str, &'static str)> {
    let pairs = |&(causes, effects): &(&'static str, &'static str)| {
        causes.split(' ').flat_map(move |cause| effects.split(' ').map(move |effect| (cause, effect)))
    };
    IMPLIED.iter().flat_map(pairs)
}

fn enable(features: &mut Features, name: &str) {
    // The later application profiles add nothing that is modelled.
    let is_later = name.ends_with("-a") && name.strip_prefix("arm").is_some_and(is_v8_or_later);
    let name = if is_later { "armv8-a" } else { name };
    features.set(name, true);
    implications().filter(|&(cause, _)| cause == name).for_each(|(_, effect)| enable(features, effect));
}

fn disable(features: &mut Features, name: &str) {
    features.set(name, false);
    implications().filter(|&(_, effect)| effect == name).for_each(|(cause, _)| disable(features, cause));
}

pub(super) fn of(triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError> {
    let machine = triple.split('-').next().and_then(Machine::parse);
    let machine = machine.ok_or_else(|| TargetError::UnknownTriple(triple.to_owned()))?;
    let own = match cpu {
        "" | "generic" => machine.architecture(),
        _ => cpus().find(|&(name, _)| name == cpu).ok_or_else(|| TargetError::unknown_cpu(&Arm, cpu))?.1,
    };
    let mode: &[&str] = if machine.is_thumb { &["thumb-mode", "v4t"] } else { &[] };
    let mut features = Features::default();
    own.split(' ').chain(mode.iter().copied()).for_each(|name| enable(&mut features, name));
    for attr in attrs.split(',').map(str::trim) {
        match attr.strip_prefix('-') {
            Some(name) => disable(&mut features, name),
            None => enable(&mut features, attr.trim_start_matches('+')),
        }
    }
    features.big_endian = machine.is_big_endian;
    Ok(features)
}
