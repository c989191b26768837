//! R600's passes.

mod packets;
mod ports;
mod rules;
mod sketches;

use crate::Pass;
pub(super) use sketches::SUITES;

pub(super) static PASSES: &[Pass] = &[Pass::new("packets", "R600Packetizer")
    .at_home_on("r600", "redwood")
    .forming_packets()
    .unverifiable()
    .with_reference(&packets::REFERENCE)];
