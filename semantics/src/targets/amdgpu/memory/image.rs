//! Image loads, samples and stores. There are tens of thousands of opcodes, so rows are built from the name.
//!
//! A texel is four dwords of global memory. Where it lies, and how it converts, are functions of the descriptors,
//! the coordinates and the instruction's controls.

use passproof_smt::Term;

use super::super::registers::{scalar, vector};
use super::super::wave::in_active_lanes;
use super::data::modelled;
use super::format::{Packing, missing_channel};
use super::location::{Location, Piece, Reach};
use super::{CACHE_POLICY, Direction, GLOBAL, Transfer, Unit, flag};
use crate::{At, Bits, Field, Machine, Row};

const COORDINATES: [&str; 13] = [
    "vaddr", "vaddr1", "vaddr2", "vaddr3", "vaddr4", "vaddr5", "vaddr6", "vaddr7", "vaddr8", "vaddr9", "vaddr10",
    "vaddr11", "vaddr12",
];

/// The controls that decide which texel the coordinates mean.
const ADDRESSING: [&str; 4] = ["dim", "da", "r128", "a16"];

/// Reads `IMAGE_<operation>_V<data dwords>_V<address dwords><encoding>`.
pub(super) fn rows(opcode: &str) -> Option<Vec<Row>> {
    let (front, rest) = opcode.strip_prefix("IMAGE_")?.rsplit_once("_V")?;
    let (operation, dwords) = front.rsplit_once("_V")?;
    let (dwords, encoding) = (
        dwords.parse::<u32>().ok().filter(|dwords| (1..=5).contains(dwords))?,
        rest.trim_start_matches(char::is_numeric),
    );
    let (direction, samples) = match operation.split('_').next()? {
        "LOAD" => (Direction::Load, false),
        "SAMPLE" => (Direction::Load, true),
        "STORE" => (Direction::Store, false),
        _ => return None,
    };
    let (controls, generations) = controls(encoding, samples)?;
    let class = vector(32 * dwords);
    let data = if direction == Direction::Load { Field::def("result", class) } else { Field::register("data", class) };
    let descriptors =
        [Some(Field::register("srsrc", scalar(0))), samples.then(|| Field::register("ssamp", scalar(128)))];
    let controls = controls.split(' ').chain((!operation.contains("PCK")).then_some("d16")).map(|name| match name {
        "dmask" => Field::unsigned(name, 4),
        "dim" => Field::unsigned(name, 3),
        "cpol" => CACHE_POLICY,
        _ => flag(name),
    });
    let is_scattered = encoding.contains("nsa") || encoding == "_gfx12";
    let rows = (1..=if is_scattered { COORDINATES.len() } else { 1 }).map(|count| {
        let coordinates = COORDINATES[..count].iter().map(|name| Field::register(name, vector(0)));
        let fields =
            [data].into_iter().chain(coordinates).chain(descriptors.into_iter().flatten()).chain(controls.clone());
        let (operation, generations) = (operation.to_owned(), generations.clone());
        let row = Row::new(opcode, fields, move |m| execute(m, &operation)).reads("exec");
        let row = Transfer { unit: Unit::Image, direction, bytes: None }.describe(row);
        let is_for_gfx90a = encoding == "_gfx90a";
        row.only(move |target| {
            generations.contains(&target.generation())
                && target.has("gfx90a-insts") == is_for_gfx90a
                && !target.has("gfx940-insts")
        })
    });
    Some(rows.collect())
}

/// The immediates before `d16`, and the generations that use the encoding.
fn controls(encoding: &str, samples: bool) -> Option<(&'static str, std::ops::RangeInclusive<u32>)> {
    const RDNA: &str = "dmask dim unorm cpol r128 a16 tfe lwe";
    Some(match encoding.trim_start_matches("_nsa") {
        "" => ("dmask unorm cpol r128 tfe lwe da", 6..=9),
        "_gfx90a" => ("dmask unorm cpol r128 lwe da", 9..=9),
        "_gfx10" => (RDNA, 10..=10),
        "_gfx11" => (RDNA, 11..=11),
        "_gfx12" => (if samples { RDNA } else { "dmask dim cpol r128 a16 tfe" }, 12..=12),
        _ => return None,
    })
}

fn is_set(m: &Machine, control: &str) -> bool {
    m.op().immediate(control).is_some_and(|value| value != 0)
}

fn execute(m: &mut Machine, operation: &str) {
    in_active_lanes(m);
    let packing = match is_set(m, "d16") {
        false => Packing::Dwords,
        true if m.target().has("unpacked-d16-vmem") => Packing::SpacedHalves,
        true => Packing::Halves,
    };
    let dmask = m.immediate("dmask");
    let channels: Vec<u32> = (0..4).filter(|channel| dmask >> channel & 1 == 1).collect();
    let texel = locate(m, operation);
    let descriptor_format = m.get_as("srsrc", 128).extract(32, 96);
    // Only `PCK` and `SGN` change how a texel is converted.
    let conversion = operation.find("PCK").map_or("", |start| &operation[start..]);
    let convert = |verb: &str, channel: u32, value: Term, bits: u32| {
        modelled(format!("texel channel {channel} {verb} {conversion}").trim_end(), &[value, descriptor_format], bits)
    };
    if m.op().has("data") {
        let data = packing.unpack(m, channels.len().max(1) as u32);
        for channel in 0..4 {
            let given = channels.iter().position(|&named| named == channel).map(|position| data[position]);
            let stored = convert("written", channel, given.unwrap_or(missing_channel(&data, m.target())), 32);
            texel.store(m, Piece::element(channel, 4, 4), stored);
        }
        return;
    }
    let load = |&channel: &u32| {
        convert("read", channel, texel.load(m, Piece::element(channel, 4, 4)), packing.channel_bits())
            .zext(packing.pitch())
    };
    let mut value: Bits = channels.iter().map(load).collect();
    let reports = ["tfe", "lwe"].map(|control| Term::bit(is_set(m, control)));
    if reports.iter().any(|report| report.is_true()) {
        if packing == Packing::Halves && value.len() % 2 == 1 {
            value.push(m.undefined_like("result")[0].truncate(16));
        }
        value.push(modelled("texel status", &[texel.address, Term::from_parts(&reports)], 32));
    }
    m.set_bits("result", &value);
}

fn locate(m: &mut Machine, operation: &str) -> Location {
    let op = m.op();
    let registers = COORDINATES.iter().chain(&["srsrc", "ssamp"]).filter(|&&field| op.has(field));
    let mut inputs: Vec<Term> = registers.flat_map(|&field| m.get_bits(field)).collect();
    let mut controls: Vec<Term> =
        ADDRESSING.iter().map(|&name| Term::signed(op.immediate(name).unwrap_or(0).abs(), 4)).collect();
    // Without a sampler, coordinates are whole texels whatever `unorm` says.
    controls.push(Term::bit(op.has("ssamp") && is_set(m, "unorm")));
    inputs.push(Term::from_parts(&controls));
    let name = match operation {
        _ if op.has("ssamp") => format!("texel of {operation}"),
        _ if operation.contains("MIP") => "texel at a level".to_owned(),
        _ => "texel".to_owned(),
    };
    let address = modelled(&name, &inputs, 44).zext(64) << 4;
    Location { extent: At::somewhere, ..Location::new(Reach::Only(GLOBAL), address) }
}
