//! Streams of raw and typed buffer accesses.

use passproof_mir::Operand;
use passproof_semantics::Row;
use passproof_semantics::targets::amdgpu::{Bank, Format, Unit};

use super::super::values::{Values, physical};
use super::stream::{
    Access, GLOBAL, Habit, Run, Stream, bytes_of, cache_policies, cache_policy, memory, mostly, size_name,
};
use crate::Builder;

struct Buffer {
    descriptor: Operand,
    mode: &'static str,
    suffix: &'static str,
    /// For the modes that take one dword, and for those that take two.
    vaddr: [Operand; 2],
    soffset: Operand,
    cache_policy: i64,
    is_swizzled: bool,
    habit: Habit,
    run: Run,
    /// The kind of component, on a typed buffer.
    format: Option<Format>,
}

const WITHOUT_TFE: &str = "%1:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET undef %0:sgpr_128, 0, 0, 0, 0, implicit $exec";

pub(super) fn start_raw(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    Box::new(Buffer::new(b, values))
}

pub(super) fn start_typed(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    let component_bytes = b.weighted(&[(14, 4), (3, 2), (2, 1), (1, 0)]);
    let formats: Vec<Format> =
        Format::all(b.target).map(|entry| entry.1).filter(|f| f.component_bytes == component_bytes).collect();
    Box::new(Buffer { format: Some(b.pick(&formats)), ..Buffer::new(b, values) })
}

impl Buffer {
    fn new(b: &mut Builder, values: &mut Values) -> Self {
        let generation = b.target.generation();
        let modes = [(8, "OFFSET"), (8, "OFFEN"), (4, "IDXEN"), (4, "BOTHEN"), (u32::from(generation < 8), "ADDR64")];
        let soffset = match b.below(3) {
            0 => values.source(b, Bank::Scalar, 1),
            _ if generation >= 12 => physical("sgpr_null"),
            _ => b.pick(&[0, 0, 4, 64]).into(),
        };
        let (mode, range) = (b.weighted(&modes), Unit::Buffer.offsets(b.target));
        let single = values.source(b, Bank::Vector, 1);
        Self {
            descriptor: values.input(b, Bank::Scalar, 4),
            mode,
            suffix: if mode != "ADDR64" && b.chance(30) { "_exact" } else { "" },
            vaddr: [
                single,
                if matches!(mode, "BOTHEN" | "ADDR64") { values.input(b, Bank::Vector, 2) } else { single },
            ],
            soffset,
            cache_policy: cache_policy(b),
            is_swizzled: b.chance(3),
            habit: Habit::new(b),
            run: Run::new(b, range),
            format: None,
        }
    }

    fn row(&self, b: &mut Builder, stem: &str) -> Option<&'static Row> {
        let mode = if matches!(self.mode, "OFFSET" | "OFFEN" | "IDXEN") {
            mostly(b, self.mode, &["OFFSET", "OFFEN", "IDXEN"])
        } else {
            self.mode
        };
        let encoding = if b.target.generation() >= 12 { "_VBUFFER" } else { "" };
        let suffix = if stem.contains("ATOMIC") { "" } else { mostly(b, self.suffix, &[""]) };
        let layouts = b.target.table.layouts(format!("{stem}{encoding}_{mode}{suffix}").as_str().into());
        let row = if b.accepts(WITHOUT_TFE, true) { layouts.first() } else { layouts.last() };
        row.filter(|row| row.exists_on(b.target))
    }
}

/// The opcode's stem, the format's code and its size. The format mostly has as many components as the opcode.
fn typed(b: &mut Builder, verb: &str, kind: Format) -> Option<(String, i64, u32)> {
    let channels = b.weighted(&[(10, 1), (5, 2), (2, 3), (1, 4)]);
    let components = mostly(b, channels, &[1, 2, 3, 4]);
    let (own, any): (Vec<_>, Vec<_>) = Format::all(b.target).partition(|(_, format)| *format == kind);
    let code = kind.with_components(components, b.target).unwrap_or(own.first()?.0);
    let other = b.pick(&any).0;
    let code = mostly(b, code, &[other]);
    let format = Format::decode(code, b.target)?;
    let channels = if components == channels { format.components } else { channels };
    let is_d16 = b.target.generation() >= 9 && b.chance(2);
    let stem = format!("TBUFFER_{verb}_FORMAT_{}{}", if is_d16 { "D16_" } else { "" }, &"XYZW"[..channels as usize]);
    Some((stem, code, format.bytes()))
}

impl Stream for Buffer {
    fn access(&mut self, b: &mut Builder, values: &Values) {
        let stores = self.habit.stores(b);
        let verb = if stores { "STORE" } else { "LOAD" };
        let typed_access = match self.format {
            Some(kind) if !b.chance(4) => typed(b, verb, kind),
            _ => None,
        };
        let (stem, format, bytes) = match typed_access {
            Some((stem, format, bytes)) => (stem, format, Some(bytes)),
            None if b.chance(2) => ("BUFFER_ATOMIC_ADD".to_owned(), 0, None),
            None => (format!("BUFFER_{verb}_{}", size_name(b, stores)), 0, None),
        };
        let Some(row) = self.row(b, &stem) else { return };
        let bytes = bytes.unwrap_or(bytes_of(row));
        let (other_soffset, policies) = (values.source(b, Bank::Scalar, 1), cache_policies(b));
        let policy = if stem.contains("ATOMIC") { 0 } else { mostly(b, self.cache_policy, policies) };
        let operands = [
            ("vaddr", self.vaddr[usize::from(matches!(self.mode, "BOTHEN" | "ADDR64"))]),
            ("srsrc", self.descriptor),
            ("soffset", mostly(b, self.soffset, &[other_soffset])),
            ("offset", self.run.take(b, bytes).into()),
            ("format", format.into()),
            ("cpol", policy.into()),
            ("swz", i64::from(mostly(b, self.is_swizzled, &[true])).into()),
        ];
        Access { row, operands: &operands, bank: self.habit.bank(b), memory: memory(bytes, GLOBAL) }.push(b, values);
    }
}
