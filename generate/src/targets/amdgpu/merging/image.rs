//! Streams of image instructions that name one texel and differ in their channels.

use passproof_mir::Operand;
use passproof_semantics::targets::amdgpu::Bank;

use super::super::values::Values;
use super::stream::{Access, GLOBAL, Stream, cache_policies, cache_policy, memory, mostly};
use crate::Builder;

/// With how many address dwords each takes beyond the coordinates.
const OPERATIONS: &[(&str, usize)] =
    &[("LOAD", 0), ("LOAD_MIP", 1), ("LOAD_PCK", 0), ("SAMPLE", 0), ("SAMPLE_L", 1), ("SAMPLE_LZ", 0), ("SAMPLE_C", 1)];

/// The values of `dim` that take one, two and three coordinates.
const DIMENSIONS: [&[i64]; 3] = [&[0], &[1, 4], &[2, 3, 5]];

const ADDRESS_FIELDS: [&str; 4] = ["vaddr", "vaddr1", "vaddr2", "vaddr3"];

struct Image {
    operation: &'static str,
    /// What follows the data size in the opcode.
    suffix: String,
    registers: Vec<(&'static str, Operand)>,
    dimensions: &'static [i64],
    dimension: i64,
    cache_policy: i64,
    is_d16: bool,
    /// The channels that recent loads have taken.
    taken: i64,
}

pub(super) fn start(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    let generation = b.target.generation();
    let ((operation, extra), coordinates) = (b.pick(OPERATIONS), b.below(3));
    let dwords = coordinates + 1 + extra;
    let is_scattered = generation >= 12 || (generation >= 10 && dwords > 1 && b.chance(40));
    let mut registers: Vec<(&str, Operand)> = match is_scattered {
        true => ADDRESS_FIELDS[..dwords].iter().map(|&field| (field, values.source(b, Bank::Vector, 1))).collect(),
        false => vec![("vaddr", values.input(b, Bank::Vector, dwords as u32))],
    };
    registers.push(("srsrc", values.input(b, Bank::Scalar, 8)));
    if operation.starts_with("SAMPLE") {
        registers.push(("ssamp", values.input(b, Bank::Scalar, 4)));
    }
    let encoding = match generation {
        10 | 11 if is_scattered => format!("_nsa_gfx{generation}"),
        10.. => format!("_gfx{generation}"),
        _ => String::new(),
    };
    Box::new(Image {
        operation,
        suffix: format!("_V{dwords}{encoding}"),
        registers,
        dimensions: DIMENSIONS[coordinates],
        dimension: b.pick(DIMENSIONS[coordinates]),
        cache_policy: cache_policy(b),
        is_d16: generation >= 8 && !operation.contains("PCK") && b.chance(8),
        taken: 0,
    })
}

impl Image {
    fn channels(&mut self, b: &mut Builder) -> i64 {
        let wanted = b.weighted(&[(4, 1), (4, 2), (4, 4), (4, 8), (2, 3), (2, 12), (1, 6), (1, 5), (1, 7), (1, 14)]);
        let channels = if wanted & !self.taken == 0 || b.chance(10) { wanted } else { wanted & !self.taken };
        self.taken = if self.taken | channels == 15 { 0 } else { self.taken | channels };
        channels
    }
}

impl Stream for Image {
    fn access(&mut self, b: &mut Builder, values: &Values) {
        let stores = self.operation.starts_with("LOAD") && b.chance(10);
        let operation = if stores { self.operation.replace("LOAD", "STORE") } else { self.operation.to_owned() };
        let channels = self.channels(b);
        let (is_d16, status) =
            (mostly(b, self.is_d16, &[false]), if stores { "" } else { mostly(b, "", &["tfe", "tfe", "lwe"]) });
        let count = channels.count_ones();
        let dwords = if is_d16 && !b.target.has("unpacked-d16-vmem") { count.div_ceil(2) } else { count }
            + u32::from(!status.is_empty());
        let opcode = format!("IMAGE_{operation}_V{dwords}{}", self.suffix);
        let layouts = b.target.table.layouts(opcode.as_str().into());
        let addresses = self.registers.iter().filter(|(field, _)| field.starts_with("vaddr")).count();
        let Some(row) = layouts.get(addresses - 1).filter(|row| status.is_empty() || row.position(status).is_some())
        else {
            return;
        };
        let (policies, unnormalised) =
            (cache_policies(b), i64::from(!self.operation.starts_with("SAMPLE") || b.chance(3)));
        let mut operands = self.registers.clone();
        operands.extend([
            ("dmask", channels.into()),
            ("dim", if b.chance(1) { b.pick(self.dimensions) } else { self.dimension }.into()),
            ("da", mostly(b, 0, &[1]).into()),
            ("unorm", unnormalised.into()),
            ("cpol", mostly(b, self.cache_policy, policies).into()),
            ("d16", i64::from(is_d16).into()),
            (status, 1.into()),
        ]);
        let memory = memory(count * if is_d16 { 2 } else { 4 }, GLOBAL);
        Access { row, operands: &operands, bank: Bank::Vector, memory }.push(b, values);
    }
}
