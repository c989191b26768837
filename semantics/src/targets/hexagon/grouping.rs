//! What a finding is filed under. In a packet, the neighbours of an instruction say more than its opcode.

use super::form::{Form, Mode};
use super::packet::results;
use crate::{Op, Program, Site, Trait};

pub(super) fn family(program: &Program, site: Site) -> Option<&'static str> {
    let op = &program.ops[site];
    let mut bundles = program.blocks[program.block_of(site)].bundles.iter();
    let packet = bundles.find(|bundle| bundle.header.is_some() && bundle.sites().contains(&site))?;
    let earlier = &program.ops[packet.sites().start..site];
    let feeds = |other: &&Op| results(other).any(|place| op.uses().any(|(_, used)| used.overlaps(&place.into())));
    let mode = |op: &Op| Some(op.fact::<Form>()?.address?.mode);
    let is_predicated = |op: &Op| op.fact::<Form>().is_some_and(|form| form.predicate.is_some());
    Some(match earlier.iter().rfind(feeds) {
        Some(writer) if writer.opcode() == "S2_allocframe" => "a packet after allocframe",
        Some(writer) if mode(writer) == Some(Mode::Increment) && is_predicated(writer) => {
            "a packet after a conditional post-increment"
        }
        Some(writer) if mode(writer) == Some(Mode::Increment) && writer.is(Trait::Stores) && op.is(Trait::Loads) => {
            "a load in the packet of a post-incrementing store"
        }
        Some(writer) if mode(writer) == Some(Mode::Increment) => "a packet after a post-increment",
        Some(_) => "a packet that holds its producer",
        None if op.is(Trait::Loads) && earlier.iter().any(|other| other.is(Trait::Stores)) => "a packet after a store",
        None => "a packet",
    })
}
