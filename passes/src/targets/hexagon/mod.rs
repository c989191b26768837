//! Hexagon's passes.

mod combine;
mod packetize;
mod rules;
mod sketches;

use crate::Pass;
pub(super) use sketches::SUITES;

const fn pass(name: &'static str, class: &'static str) -> Pass {
    Pass::new(name, class).at_home_on("hexagon", "hexagonv66")
}

pub(super) const PASSES: &[Pass] = &[
    pass("hexagon-copy-combine", "HexagonCopyToCombine").keeping_values().with_reference(&combine::REFERENCE),
    pass("hexagon-packetizer", "HexagonPacketizer")
        .forming_packets()
        .unverifiable()
        .with_reference(&packetize::REFERENCE),
    pass("amode-opt", "HexagonOptAddrMode"),
    pass("hexagon-bit-simplify", "HexagonBitSimplify"),
    pass("hexagon-gen-mux", "HexagonGenMux"),
    pass("hexagon-widen-loads", "HexagonLoadWidening"),
    pass("hexagon-widen-stores", "HexagonStoreWidening"),
];
