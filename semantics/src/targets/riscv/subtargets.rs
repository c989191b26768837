//! The CPUs that LLVM 13 to 22 know, and which of the modelled extensions each has.

use super::RiscV;
use crate::Features;

/// The extensions, the CPUs with 32 bits that have just those, and the ones with 64.
const CPUS: [(&str, &str, &str); 16] = [
    (
        "",
        "generic generic-ooo generic-rv32 rocket rocket-rv32 sifive-7-rv32 sifive-7-series andes-45-series \
         syntacore-scr1-base",
        "generic generic-ooo generic-rv64 rocket rocket-rv64 sifive-7-rv64 sifive-7-series andes-45-series",
    ),
    ("m", "sifive-e20 syntacore-scr1-max syntacore-scr3-rv32", ""),
    ("m a", "sifive-e21 sifive-e31", "sifive-s21 sifive-s51 syntacore-scr3-rv64"),
    ("m a f", "sifive-e24 sifive-e34 sifive-e76", ""),
    ("m d", "syntacore-scr4-rv32", ""),
    (
        "m a d",
        "andes-a25 andes-a45 andes-n45 syntacore-scr5-rv32",
        "andes-ax25 andes-ax45 andes-ax45mpv andes-nx45 sifive-s54 sifive-s76 sifive-u54 sifive-u74 \
         syntacore-scr4-rv64 syntacore-scr5-rv64",
    ),
    ("m a b zbkb zcmp", "rp2350-hazard3", ""),
    ("m a d zba zbb", "", "sifive-p550"),
    ("m a d zba zbb zfh", "", "sifive-x280"),
    ("m a d zba zbb xmipscmov xmipslsp", "", "mips-p8700"),
    ("m a d b zfhmin", "", "sifive-p450 sifive-p470 sifive-p670"),
    ("m a d b zbkb", "", "syntacore-scr7 xiangshan-nanhu"),
    ("m a d b xventanacondops", "", "veyron-v1"),
    ("m a d b zfh zicond", "", "sifive-p870 spacemit-x60 tt-ascalon-d8"),
    ("m a d b zfh zicond zicfilp", "", "sifive-x390"),
    ("m a d b zbkb zfh zicond", "", "xiangshan-kunminghu"),
];

const BRINGS: [(&str, &str); 14] = [
    ("rva23u64 rva23s64 rvb23u64 rvb23s64", "rva20u64 b zicond"),
    ("rva22u64 rva22s64 rva23u64 rva23s64", "rva20u64 b zfhmin"),
    ("rva20u64 rva20s64", "m a d"),
    ("rvm23u32", "m b zcmp zicond"),
    ("m", "zmmul"),
    ("a", "zaamo zalrsc"),
    ("zabha zacas", "zaamo"),
    ("b", "zba zbb zbs"),
    ("zk zkn zks", "zbkb"),
    ("zce", "zcmp"),
    ("zclsd", "zilsd"),
    ("q v zve64d zcd", "d"),
    ("zfh zvfh", "zfhmin"),
    ("d zfa zfhmin zfbfmin zve32f zve64f zcf zvfhmin zvfbfmin zvfbfwma", "f"),
];

fn cpus(rv: RiscV) -> impl Iterator<Item = (&'static str, &'static str)> {
    CPUS.into_iter().flat_map(move |(extensions, narrow, wide)| {
        (if rv.xlen == 32 { narrow } else { wide }).split_whitespace().map(move |name| (name, extensions))
    })
}

pub(super) fn names(rv: RiscV) -> Vec<&'static str> {
    let mut names: Vec<_> = cpus(rv).map(|(name, _)| name).collect();
    names.sort_unstable();
    names
}

/// `None` for an unknown CPU.
pub(super) fn features(rv: RiscV, cpu: &str, attrs: &str) -> Option<Features> {
    let (_, extensions) = cpus(rv).find(|(name, _)| *name == if cpu.is_empty() { "generic" } else { cpu })?;
    let mut features = Features::default();
    extensions.split_whitespace().for_each(|name| features.set_with(name, true, &BRINGS));
    features.apply_with(&attrs.replace("experimental-", ""), &BRINGS);
    Some(features)
}
