//! Puts a failed check into words.

use passproof_mir::{Register, RegisterFlag};
use passproof_semantics::{Access, Place, Program, Site, Step, Stop};
use passproof_smt::{Evaluator, Valuation};

use super::checks::{Check, Subject};
use super::origin::origin;
use super::path::Path;
use super::path_pair::PathPair;
use super::shrink::read_by;
use crate::bindings::{bindings, memory_location, shown};
use crate::pair::{Pair, mention};
use crate::sides::{SideId, Sides};
use crate::span::bytes_in;
use crate::{Counterexample, DifferenceKind, Side};
use rustc_hash::FxHashMap;

/// What differs, with each side's value and the step that made it.
struct Difference {
    kind: DifferenceKind,
    location: String,
    values: Sides<String>,
    sites: Sides<Option<Site>>,
}

pub(super) fn explain(pair: &Pair, path_pair: &PathPair, check: &Check, state: &Valuation) -> Counterexample {
    let evaluator = &mut Evaluator::new(state);
    let Difference { kind, location, values: Sides { before, after }, sites } =
        difference(pair, path_pair, check, evaluator);
    let side = |program: &Program, value: String, site: Option<Site>| Side {
        value,
        writer: site.map(|site| mention(program, site)),
    };
    let address = match check.subject {
        Subject::Memory(access, _) => Some(access.address),
        _ => None,
    };
    let terms =
        [check.when, check.before, check.after].into_iter().chain(address).chain(path_pair.conditions.iter().copied());
    Counterexample {
        state: bindings(pair.before.target, &read_by(state, terms)),
        kind,
        location,
        before: side(&pair.before, before, sites.before),
        after: side(&pair.after, after, sites.after),
        origin: sites.after.and_then(|site| origin(pair, &path_pair.paths, site, evaluator)),
        witness: state.clone(),
        path: layout_positions(&pair.before, &path_pair.paths.before),
    }
}

fn layout_positions(program: &Program, path: &Path) -> Vec<usize> {
    let positions: FxHashMap<u32, usize> = program.function.blocks.iter().map(|block| block.number).zip(0..).collect();
    // A block that has been cut in pieces counts at its first.
    let starts = path.blocks().filter(|&block| program.position(program[block].source.number) == Some(block.index()));
    starts.filter_map(|block| positions.get(&program[block].source.number).copied()).collect()
}

fn difference(pair: &Pair, path_pair: &PathPair, check: &Check, state: &mut Evaluator) -> Difference {
    let (paths, programs) = (&path_pair.paths, Sides::programs(pair));
    let values = Sides::new(check.before, check.after).map(|term| shown(state, term));
    let effect_site = |side: SideId, step: usize| paths[side].trace.steps[step].site();
    let exit_sites = paths.as_ref().map(|path| match &path.execution.stop {
        Stop::Returned(returned) => Some(returned.site),
        _ => None,
    });
    let opcodes = |sites: Sides<Option<Site>>, otherwise: &str| {
        Sides::from_fn(|side| sites[side].map_or(otherwise, |site| programs[side].ops[site].opcode()).to_owned())
    };
    let (kind, location, values, sites) = match check.subject {
        Subject::Register(place, steps) => {
            let sites = Sides::from_fn(|side| last_write(&paths[side], steps[side], place, state));
            let call = paths.before.trace.steps.get(steps.before).map(|_| " at a call").unwrap_or_default();
            (DifferenceKind::Register, format!("{}{call}", place_name(pair, place)), values, sites)
        }
        Subject::Memory(access, steps) => {
            let (before, after) = (state.eval(check.before), state.eval(check.after));
            let differing = ((before.bits ^ after.bits) & !before.undefined_bits).trailing_zeros() / 8;
            let bytes = bytes_in(state, &access);
            let byte = bytes[(differing as usize).min(bytes.len() - 1)];
            let sites = Sides::from_fn(|side| last_store(&paths[side], steps[side], byte, state));
            let call = paths.before.trace.steps.get(steps.before).map(|_| " at a call or barrier").unwrap_or_default();
            (DifferenceKind::Memory, memory_location(byte.0, bytes[0].1, bytes.len()) + call, values, sites)
        }
        Subject::Operand(steps) => {
            let label = paths
                .before
                .effects()
                .find(|(step, ..)| *step == steps.before)
                .map(|(_, effect, _)| effect.label)
                .unwrap_or_default();
            (
                DifferenceKind::Effect,
                format!("an operand of a {label}"),
                values,
                Sides::from_fn(|side| effect_site(side, steps[side])),
            )
        }
        Subject::Effects(steps) => {
            let sites = Sides::from_fn(|side| steps[side].and_then(|step| effect_site(side, step)));
            (DifferenceKind::Effect, "the next call or ordered operation".into(), opcodes(sites, "none"), sites)
        }
        Subject::Exit(from_end) => {
            let places = Sides::from_fn(|side| returned_place(programs[side], exit_sites[side]?, from_end));
            let writer = |side: SideId| last_write(&paths[side], paths[side].trace.steps.len(), places[side]?, state);
            match places.before {
                Some(place) => (DifferenceKind::Register, place_name(pair, place), values, Sides::from_fn(writer)),
                None => {
                    (DifferenceKind::Control, "the address that the function goes on to".into(), values, exit_sites)
                }
            }
        }
        Subject::Ending => {
            (DifferenceKind::Control, "how the function ends".into(), opcodes(exit_sites, "no return"), exit_sites)
        }
        Subject::Footprint(executed, address) => {
            let location = memory_location(executed.access.space.name, state.eval(address).bits, 1);
            let values =
                Sides::new("not touched", if executed.is_store { "written" } else { "read" }).map(String::from);
            (DifferenceKind::Footprint, location, values, Sides::new(None, Some(executed.access.site)))
        }
        Subject::BelowStack(executed) => {
            let Access { space, address, bytes, site, .. } = executed.access;
            let location = memory_location(space.name, state.eval(address).bits, bytes as usize);
            let how = if executed.is_store { "written" } else { "read" };
            let values =
                Sides::new("not touched below the stack pointer".into(), format!("{how} below the stack pointer"));
            (DifferenceKind::Footprint, location, values, Sides::new(None, Some(site)))
        }
        Subject::Alignment(executed) => {
            let Access { space, address, bytes, alignment, site, .. } = executed.access;
            let location = memory_location(space.name, state.eval(address).bits, bytes as usize);
            let values = Sides::new("needs less alignment".into(), format!("must be aligned to {alignment} bytes"));
            (DifferenceKind::Alignment, location, values, Sides::new(None, Some(site)))
        }
    };
    Difference { kind, location, values, sites }
}

/// A part of the virtual registers that a return names, counting from the last.
pub(super) fn returned_place(program: &Program, site: Site, from_end: usize) -> Option<Place> {
    let named = program.ops[site]
        .uses()
        .filter(|(used, _)| used.is(RegisterFlag::Implicit) && used.register.as_virtual().is_some());
    named.flat_map(|(_, storage)| storage.places()).collect::<Vec<_>>().into_iter().nth_back(from_end).copied()
}

/// By the name of a register that *before* uses for exactly these bits, if there is one.
pub(super) fn place_name(pair: &Pair, place: Place) -> String {
    let mut registers = pair.before.ops.iter().flat_map(|op| op.registers());
    let named = registers.find(|(operand, storage)| operand.subregister.is_none() && storage.places() == [place]);
    let is_part = |id| {
        [&pair.before, &pair.after]
            .iter()
            .any(|program| program.storage(Register::Virtual(id)).is_some_and(|whole| whole.bits() > place.bits()))
    };
    match (named, place.slot.virtual_register()) {
        (Some((operand, _)), _) => operand.register.to_string(),
        (None, Some(id)) if is_part(id) && !place.to_string().ends_with(']') => {
            format!("{place}[{}:0]", place.bits() - 1)
        }
        _ => place.to_string(),
    }
}

/// The last instruction before step `end` that really wrote some of `place`.
fn last_write(path: &Path, end: usize, place: Place, state: &mut Evaluator) -> Option<Site> {
    let steps = &path.trace.steps[..end];
    steps
        .iter()
        .rev()
        .find(|step| matches!(step, Step::Write(write) if write.place.overlaps(place) && state.holds(write.guard)))?
        .site()
}

fn last_store(path: &Path, end: usize, byte: (&str, u128), state: &mut Evaluator) -> Option<Site> {
    let steps = &path.trace.steps[..end];
    steps
        .iter()
        .rev()
        .find(|step| matches!(step, Step::Store(access, _) if bytes_in(state, access).contains(&byte)))?
        .site()
}
