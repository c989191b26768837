//! The MUBUF and MTBUF families, which address memory through a descriptor.
//!
//! *Before*'s accesses are taken to be in range, so offsets add up without wrapping and none is dropped.

use passproof_mir::{Operand, Register};
use passproof_smt::Term;

use super::super::abi::DESCRIPTOR;
use super::super::kernel;
use super::super::registers::{scalar, vector};
use super::super::wave::{in_active_lanes, lanes};
use super::data::{Action, LOADS, STORES, atomics, modelled};
use super::format::{Format, Packing};
use super::location::{Location, Piece, Reach, add_offset, is_not_negative, working_if};
use super::{CACHE_POLICY, Direction, GLOBAL, OFFSET, SCRATCH, Transfer, Unit, flag};
use crate::{Bits, Field, Machine, Op, Program, Row, Target};

/// What `vaddr` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Nothing,
    Offset,
    Index,
    IndexAndOffset,
    Address,
}

const MODES: [(&str, Mode); 5] = [
    ("OFFSET", Mode::Nothing),
    ("OFFEN", Mode::Offset),
    ("IDXEN", Mode::Index),
    ("BOTHEN", Mode::IndexAndOffset),
    ("ADDR64", Mode::Address),
];

#[derive(Clone, Copy)]
enum Work {
    Raw(Action),
    /// The format is the instruction's on a typed buffer, and otherwise the descriptor's.
    Formatted {
        transfer: Transfer,
        channels: u32,
        packing: Packing,
    },
}

/// Every opcode up to its addressing mode, and what follows the mode.
fn stems() -> Vec<(String, &'static str, Work)> {
    let mut stems = Vec::new();
    for &(name, payload) in LOADS {
        stems.push((format!("BUFFER_LOAD_{name}"), "", Work::Raw(Action::Load(payload))));
        if !payload.is_half() && payload.bytes != 8 {
            stems.push((format!("BUFFER_LOAD_{name}_LDS"), "", Work::Raw(Action::ToLds(payload))));
        }
    }
    stems.extend(
        STORES.iter().map(|&(name, payload)| (format!("BUFFER_STORE_{name}"), "", Work::Raw(Action::Store(payload)))),
    );
    for (suffix, returns) in [("", false), ("_RTN", true)] {
        stems.extend(
            atomics(returns).map(|(name, action)| (format!("BUFFER_ATOMIC_{name}"), suffix, Work::Raw(action))),
        );
    }
    let packings =
        [("", "", Packing::Dwords), ("D16_", "", Packing::Halves), ("D16_", "_gfx80", Packing::SpacedHalves)];
    for (family, unit) in [("BUFFER", Unit::Buffer), ("TBUFFER", Unit::TypedBuffer)] {
        for (verb, direction) in [("LOAD", Direction::Load), ("STORE", Direction::Store)] {
            for ((prefix, suffix, packing), channels) in
                packings.into_iter().flat_map(|packing| (1..=4).map(move |n| (packing, n)))
            {
                let name = format!("{family}_{verb}_FORMAT_{prefix}{}{suffix}", &"XYZW"[..channels as usize]);
                stems.push((
                    name,
                    "",
                    Work::Formatted { transfer: Transfer { unit, direction, bytes: None }, channels, packing },
                ));
            }
        }
    }
    stems
}

pub(super) fn rows() -> Vec<Row> {
    let each_mode = |(stem, suffix, work): (String, &str, Work)| {
        MODES.map(|(name, mode)| layouts(&format!("{stem}_{name}{suffix}"), mode, work))
    };
    stems().into_iter().flat_map(each_mode).flatten().collect()
}

/// The `_exact` form only keeps helper lanes off, and `VBUFFER` is gfx12's encoding. Both mean what the plain one does.
pub(super) fn variant_rows(opcode: &str) -> Vec<Row> {
    let plain = opcode.trim_end_matches("_exact").replace("_VBUFFER", "");
    let Some(&(name, mode)) = MODES.iter().find(|(name, _)| plain.contains(name)) else { return Vec::new() };
    let found = stems().into_iter().find(|(stem, suffix, _)| plain == format!("{stem}_{name}{suffix}"));
    found.into_iter().flat_map(|(_, _, work)| layouts(opcode, mode, work)).collect()
}

impl Work {
    fn exists_on(self, target: &Target) -> bool {
        match self {
            Self::Raw(action) => action.exists_on(target),
            Self::Formatted { packing: Packing::Dwords, .. } => true,
            // One channel lies alike in both packings.
            Self::Formatted { channels, packing, .. } => {
                let is_own_packing = (packing == Packing::SpacedHalves) == target.has("unpacked-d16-vmem");
                target.generation() >= 8 && (is_own_packing || channels == 1)
            }
        }
    }
}

/// Through LLVM 15, loads and stores have a `tfe` operand.
fn layouts(opcode: &str, mode: Mode, work: Work) -> Vec<Row> {
    let (transfer, result, data, old) = match work {
        Work::Raw(action) => {
            (action.transfer(Unit::Buffer), action.result_field(), action.data_field(), action.old_field())
        }
        Work::Formatted { transfer, channels, packing } => {
            let (class, loads) = (vector(packing.register_bits(channels)), transfer.direction == Direction::Load);
            (
                transfer,
                loads.then(|| Field::def("result", class)),
                (!loads).then(|| Field::register("data", class)),
                None,
            )
        }
    };
    let vaddr = match mode {
        Mode::Nothing => None,
        Mode::Offset | Mode::Index => Some(Field::register("vaddr", vector(32))),
        Mode::IndexAndOffset | Mode::Address => Some(Field::register("vaddr", vector(64))),
    };
    let descriptor = [Field::register("srsrc", scalar(128)), Field::source("soffset", scalar(32)), OFFSET].map(Some);
    let format = (transfer.unit == Unit::TypedBuffer).then(|| Field::unsigned("format", 7));
    let swizzle = (transfer.direction != Direction::Atomic).then(|| flag("swz"));
    let has_tfe = matches!(transfer.direction, Direction::Load | Direction::Store);
    let layouts = [None].into_iter().chain(has_tfe.then(|| Some(flag("tfe")))).map(|tfe| {
        let fields =
            [result, data, vaddr].into_iter().chain(descriptor).chain([format, Some(CACHE_POLICY), tfe, swizzle, old]);
        let row = transfer.describe(Row::new(opcode, fields.flatten(), move |m| execute(m, mode, work))).reads("exec");
        let last = match transfer.direction {
            _ if mode == Mode::Address => 7,
            Direction::Atomic if !opcode.contains("_VBUFFER") => 11,
            _ => u32::MAX,
        };
        let row = row.only(move |target| target.generation() <= last && work.exists_on(target));
        if transfer.direction == Direction::ToLds { row.reads("m0") } else { row }
    });
    layouts.collect()
}

fn execute(m: &mut Machine, mode: Mode, work: Work) {
    in_active_lanes(m);
    if m.op().immediate("tfe").is_some_and(|tfe| tfe != 0) {
        return m.unsupported("tfe");
    }
    // LLVM gives ADDR64 a default descriptor, format included, because it selects that mode for raw accesses only.
    if m.program().is_in_selection() && mode == Mode::Address && matches!(work, Work::Formatted { .. }) {
        m.unsupported("a format that selection never gives ADDR64");
    }
    let location = if is_scratch(m.op(), m.program()) { locate_in_scratch(m) } else { locate(m, mode) };
    match work {
        Work::Raw(action) => action.perform(m, location),
        Work::Formatted { transfer, channels, packing } if transfer.direction == Direction::Load => {
            let load = |index| load_channel(m, location, Piece::element(index, packing.channel_bits() / 8, channels));
            let value: Bits = (0..channels).map(load).map(|channel| channel.zext(packing.pitch())).collect();
            m.set_bits("result", &value);
        }
        Work::Formatted { channels, packing, .. } => {
            let channels = packing.unpack(m, channels);
            store_channels(m, location, &channels);
        }
    }
}

fn own_format(m: &mut Machine) -> Option<Format> {
    let format = Format::decode(m.op().immediate("format")?, m.target());
    if format.is_none() {
        m.unsupported("a reserved format");
    }
    format
}

/// A descriptor's format is taken to be as wide as the instruction's channels.
fn load_channel(m: &mut Machine, location: Location, piece: Piece) -> Term {
    let (index, bits) = (piece.offset / piece.bytes, 8 * piece.bytes);
    match own_format(m) {
        Some(format) => format.load(m, location, index, bits),
        None => {
            modelled(&format!("channel {index} read"), &[location.load(m, piece), m.get("srsrc").extract(96, 32)], bits)
        }
    }
}

fn store_channels(m: &mut Machine, location: Location, channels: &[Term]) {
    if let Some(format) = own_format(m) {
        return format.store(m, location, channels);
    }
    for (&channel, index) in channels.iter().zip(0..) {
        let stored =
            modelled(&format!("channel {index} written"), &[channel, m.get("srsrc").extract(96, 32)], channel.width());
        location.store(m, Piece::element(index, channel.width() / 8, channels.len() as u32), stored);
    }
}

pub(in crate::targets::amdgpu) fn is_scratch_buffer_access(op: &Op, program: &Program) -> bool {
    op.opcode().contains("BUFFER_") && op.row.is_some() && is_scratch(op, program)
}

/// Whether the descriptor is the one that interleaves the lanes' stacks.
fn is_scratch(op: &Op, program: &Program) -> bool {
    let is_stack_descriptor = |name: &str| {
        name == "private_rsrc_reg"
            || program.function.key("scratchRSrcReg").is_some_and(|own| own.strip_prefix('$') == Some(name))
    };
    matches!(op.operand("vaddr"), Some(Operand::Symbol(_)))
        || op.instruction.memory.iter().any(|operand| operand.address_space == 5)
        || matches!(op.register("srsrc"), Some(Register::Physical(name)) if is_stack_descriptor(&name))
}

/// `soffset` counts bytes of the whole wave. A remainder moves the access among the lanes, so it leads far from
/// this lane's stack.
fn locate_in_scratch(m: &mut Machine) -> Location {
    // Once registers are allocated, a kernel builds the descriptor itself.
    let is_placeholder = m.op().register("srsrc") == Some(Register::physical("private_rsrc_reg"));
    let is_callers =
        m.op().register("srsrc") == Some(Register::physical(DESCRIPTOR)) && m.program().wave_facts().keeps_descriptor;
    let is_allocated = m.program().function.classes.is_empty() || m.program().frame.placement.wave.is_some();
    if !is_placeholder && !is_callers && is_allocated {
        let descriptor = m.get("srsrc");
        if !kernel::is_own_descriptor(m.program(), descriptor) {
            within(m, "not the stack's descriptor", descriptor);
        }
    }
    let mut own = m.get_as("offset", 32);
    if m.op().has("vaddr") {
        // Until gfx9, the range check fails for a negative `vaddr`.
        let base = m.get_as("vaddr", 32);
        own = if m.target().generation() < 9 { add_offset(m, base, own, is_not_negative) } else { base + own };
    }
    let frame = per_lane(m.get("soffset"), lanes(m.target()));
    Location::new(Reach::Only(SCRATCH), frame + own)
}

/// Keeps a constant part of the wave's offset in sight, where adding it cannot wrap.
fn per_lane(offset: Term, lanes: u32) -> Term {
    let scaled = |term: Term| term.rotate_right(i64::from(lanes.ilog2()));
    if let (Some(base), constant @ 1..0x8000_0000) = offset.split_offset()
        && constant % u128::from(lanes) == 0
        && base.sge(0).is_true()
    {
        return (scaled(base) + (constant / u128::from(lanes)) as i64).poisoned_if(offset.poison());
    }
    scaled(offset)
}

fn locate(m: &mut Machine, mode: Mode) -> Location {
    let descriptor = m.get("srsrc");
    // Selection makes a descriptor with no bounds for ADDR64, whose range is not checked. No other is known to be right.
    let is_unchecked = m.program().is_in_selection() && matches!(mode, Mode::Address);
    // An index is checked against the number of records, and a raw offset against the size in bytes.
    match mode {
        _ if is_unchecked => {}
        _ if m.program().is_in_selection() => m.unsupported("the range of a buffer"),
        Mode::Index | Mode::IndexAndOffset => within(m, "index out of range", descriptor.extract(64, 64)),
        Mode::Nothing | Mode::Offset | Mode::Address => within_descriptor(m, descriptor),
    }
    let mut base = descriptor.truncate(48).zext(64) + m.get("soffset").zext(64);
    let (mut index, mut offset) = (Term::zero(64), m.get_as("offset", 32).zext(64));
    match mode {
        Mode::Nothing => {}
        Mode::Offset => offset = m.get("vaddr").zext(64) + offset,
        Mode::Index => index = m.get("vaddr").zext(64),
        Mode::IndexAndOffset => {
            let vaddr = m.get("vaddr");
            (index, offset) = (vaddr.truncate(32).zext(64), vaddr.extract(32, 32).zext(64) + offset);
        }
        Mode::Address => base = base + m.get("vaddr"),
    }
    let linear = base + index * descriptor.extract(48, 14).zext(64) + offset;
    let is_linear = !descriptor.bit_at(63);
    if is_declared_linear(m) {
        m.regardless(|m| m.promise(is_linear));
    }
    let address = if m.regardless(|m| m.is_promised(is_linear)) {
        linear
    } else {
        is_linear.select(linear, base + swizzled(descriptor, index, offset))
    };
    Location::new(Reach::Only(GLOBAL), if is_unchecked { address } else { with_same_range_check(m, address) })
}

/// The range check leaves `soffset` out, so moving a part of the address to or from it changes what is in range.
fn with_same_range_check(m: &mut Machine, address: Term) -> Term {
    let is_usual = modelled("soffset left out of the range check", &[m.get("soffset")], 8).differs(255);
    m.regardless(|m| working_if(m, is_usual, address, "a range check with another soffset"))
}

/// The upper half of a descriptor bounds its buffer. *Before* stays within it, which says nothing of another one.
pub(super) fn within_descriptor(m: &mut Machine, descriptor: Term) {
    within(m, "out of range", descriptor.extract(64, 64));
}

/// The access happens with the `bounds` that *before* uses, and may not with others.
pub(super) fn within(m: &mut Machine, failure: &str, bounds: Term) {
    // Four bits, so that few random states break the promise.
    let is_within = modelled(failure, &[bounds], 4).differs(15);
    m.regardless(|m| m.promise(is_within));
    if !m.regardless(|m| m.is_promised(is_within)) {
        m.only_if(is_within);
    }
}

/// A clear `swz`, on any of the block's accesses through a descriptor, is the compiler's word that it does not swizzle.
fn is_declared_linear(m: &Machine) -> bool {
    let (program, own) = (m.program(), m.op());
    let is_fixed = matches!(own.register("srsrc"), Some(Register::Virtual(id)) if program.is_single_assignment(id));
    let declares = |op: &Op| op.immediate("swz") == Some(0) && op.storage("srsrc") == own.storage("srsrc");
    declares(own)
        || (is_fixed && program.ops[program.blocks[program.block_of(m.site())].sites.clone()].iter().any(declares))
}

/// The dwords of 8 to 64 neighbouring records are interleaved. A wider transfer does not follow the pattern.
fn swizzled(descriptor: Term, index: Term, offset: Term) -> Term {
    let shift = descriptor.extract(117, 2).zext(64) + 3;
    let (group, member) = (index >> shift, index & !(Term::ones(64) << shift));
    let stride = descriptor.extract(48, 14).zext(64);
    ((group * stride + (offset & !3)) << shift) + (member << 2) + (offset & 3)
}
