//! Finding bank swizzles under which a group's reads fit the register file's ports.

use passproof_semantics::targets::r600::{Gpr, Lane, Source, TRANS_CYCLES, Unit, VECTOR_CYCLES};

/// The register that each channel's port delivers in each cycle.
#[derive(Clone, Copy, Default)]
struct Ports([[Option<Gpr>; 3]; 4]);

impl Ports {
    /// The ports once they also serve `lane`, if they can.
    fn serving(mut self, lane: &Lane, unit: Unit, cycles: [usize; 3]) -> Option<Self> {
        // The trans unit spends its first cycles on constants.
        let constants = lane.sources.iter().filter(|source| source.is_constant()).count();
        let first_free = if unit == Unit::Trans { constants } else { 0 };
        if first_free > 2 || (lane.reads_queue() && cycles[0] != 0 && unit != Unit::Trans) {
            return None;
        }
        for (position, (&source, cycle)) in lane.sources.iter().zip(cycles).enumerate() {
            let is_shared = unit != Unit::Trans && position == 1 && source == lane.sources[0];
            match source {
                Source::Gpr(_) | Source::Previous(_) if cycle < first_free => return None,
                Source::Gpr(gpr) if !is_shared && *self.0[gpr.channel as usize][cycle].get_or_insert(gpr) != gpr => {
                    return None;
                }
                _ => {}
            }
        }
        Some(self)
    }
}

/// A swizzle for each lane, or `None` if no choice fits.
pub(super) fn swizzles(lanes: &[(&Lane, Unit)]) -> Option<Vec<usize>> {
    search(lanes, Ports::default())
}

fn search(lanes: &[(&Lane, Unit)], ports: Ports) -> Option<Vec<usize>> {
    let Some((&(lane, unit), rest)) = lanes.split_last() else { return Some(Vec::new()) };
    let choices: &[[usize; 3]] = if unit == Unit::Trans { &TRANS_CYCLES } else { &VECTOR_CYCLES };
    choices.iter().enumerate().find_map(|(swizzle, &cycles)| {
        let mut chosen = search(rest, ports.serving(lane, unit, cycles)?)?;
        chosen.push(swizzle);
        Some(chosen)
    })
}
