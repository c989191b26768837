//! Neighbouring accesses through resource descriptors, which only intrinsics make.

use passproof_semantics::targets::amdgpu::Format;

use super::{GLOBAL, LOCAL, UNIFORM};
use crate::ir::IrBuilder;
use crate::ir::memory::{neighbours, offset};
use crate::ir::types::{F32, I1, I32, Type, Value};

fn immediate(value: impl ToString) -> Value {
    Value::new(I32, value)
}

/// The cache bits, and now and then the bit that says that the buffer is swizzled.
fn policy(b: &mut IrBuilder, may_swizzle: bool) -> i64 {
    let swizzled: i64 = if b.target.generation() >= 12 { 64 } else { 8 };
    b.weighted(&[(12, 0), (2, 1), (2, 2), (1, 3), (u32::from(may_swizzle), swizzled)])
}

/// Mostly `usual`.
fn policy_near(b: &mut IrBuilder, usual: i64) -> Value {
    immediate(if b.chance(12) { policy(b, false) } else { usual })
}

/// Of the channels of a texel or a format.
fn channel_type(b: &mut IrBuilder) -> Type {
    if b.target.generation() >= 8 && b.chance(25) { Type::float(16) } else { F32 }
}

/// What the accesses of one run share.
struct Buffer {
    descriptor: Value,
    index: Option<Value>,
    base: Option<Value>,
    scalar_offset: Value,
    start: i64,
    policy: i64,
}

impl Buffer {
    fn new(b: &mut IrBuilder) -> Self {
        Self {
            descriptor: b.shared_parameter(I32.times(4), UNIFORM),
            index: b.chance(30).then(|| b.shared_parameter(I32, "")),
            base: b.chance(50).then(|| b.shared_parameter(I32, "")),
            scalar_offset: if b.chance(25) { b.shared_parameter(I32, UNIFORM) } else { immediate(0) },
            start: offset(b, 4),
            policy: policy(b, true),
        }
    }

    fn intrinsic(&self, name: &str) -> String {
        format!("llvm.amdgcn.{}.{name}", if self.index.is_some() { "struct" } else { "raw" })
    }

    fn offset(&self, b: &mut IrBuilder, distance: i64) -> Value {
        let offset: i64 = self.start + distance;
        self.base.as_ref().map_or_else(|| immediate(offset), |base| b.step(I32, format!("add {base}, {offset}")))
    }

    /// `kind` is `buffer` or `tbuffer`.
    fn access(&self, b: &mut IrBuilder, kind: &str, stores: bool, r#type: Type, distance: i64, format: Option<i64>) {
        let mut arguments: Vec<Value> = Vec::from_iter(stores.then(|| b.operand(r#type)));
        arguments.extend([self.descriptor.clone()].into_iter().chain(self.index.clone()));
        arguments.extend([self.offset(b, distance), self.scalar_offset.clone()]);
        arguments.extend(format.map(immediate).into_iter().chain([policy_near(b, self.policy)]));
        let name: String =
            self.intrinsic(&format!("{kind}.{}.{}", if stores { "store" } else { "load" }, r#type.suffix()));
        if stores {
            b.call_for_effect(&name, &arguments)
        } else {
            _ = b.call(r#type, &name, &arguments)
        }
        if b.chance(20) {
            b.piece();
        }
    }
}

/// For each of a run's accesses, how many units come before it and how many it has.
fn spans(b: &mut IrBuilder) -> Vec<(i64, u32)> {
    let order: Vec<i64> = neighbours(b);
    let last: i64 = order.iter().copied().max().unwrap_or(0);
    let widths: Vec<u32> = (0..=last).map(|_| b.weighted(&[(7, 1), (3, 2), (1, 3)])).collect();
    let span = |position: usize| (i64::from(widths[..position].iter().sum::<u32>()), widths[position]);
    order.into_iter().map(|position| span(position as usize)).collect()
}

pub(super) fn buffers(b: &mut IrBuilder) {
    let (buffer, stores): (Buffer, u32) = (Buffer::new(b), b.pick(&[0, 0, 100, 100, 50]));
    for (before, width) in spans(b) {
        let stores: bool = b.chance(stores);
        buffer.access(b, "buffer", stores, F32.times(width), 4 * before, None);
    }
}

/// Formats mostly agree with one another, and with the number of channels.
pub(super) fn typed_buffers(b: &mut IrBuilder) {
    let (buffer, stores, channel): (Buffer, u32, Type) = (Buffer::new(b), b.pick(&[0, 100, 100]), channel_type(b));
    let component_bytes: u32 = b.pick(&[4, 4, 2, 2, 1]);
    let formats: Vec<(i64, Format)> = Format::all(b.target).collect();
    let alike: Vec<(i64, Format)> =
        formats.iter().copied().filter(|(_, format)| format.component_bytes == component_bytes).collect();
    let usual: (i64, Format) = b.pick(&alike);
    for (before, width) in spans(b) {
        let (any, other): ((i64, Format), (i64, Format)) = (b.pick(&formats), b.pick(&alike));
        let (own, kind): (i64, Format) = b.weighted(&[(16, usual), (2, other), (1, any)]);
        let code = match kind.with_components(width, b.target) {
            Some(code) if b.chance(95) => code,
            _ => own,
        };
        let stores: bool = b.chance(stores);
        buffer.access(b, "tbuffer", stores, channel.times(width), i64::from(component_bytes) * before, Some(code));
    }
}

pub(super) fn scalar_buffers(b: &mut IrBuilder) {
    let base: Option<Value> = b.chance(40).then(|| b.shared_parameter(I32, UNIFORM));
    let (buffer, width): (Buffer, u32) = (Buffer { base, ..Buffer::new(b) }, b.pick(&[1, 1, 2, 4]));
    let r#type: Type = I32.times(width);
    for position in neighbours(b) {
        let arguments: [Value; 3] =
            [buffer.descriptor.clone(), buffer.offset(b, position * r#type.bytes()), immediate(u8::from(b.chance(10)))];
        b.call(r#type, &format!("llvm.amdgcn.s.buffer.load.{}", r#type.suffix()), &arguments);
    }
}

/// Reads of one texel, each of some of its channels, and now and then a write.
pub(super) fn images(b: &mut IrBuilder) {
    let (descriptor, usual): (Value, Type) = (b.shared_parameter(I32.times(8), UNIFORM), channel_type(b));
    let (verb, coordinate): (&str, Type) = b.pick(&[("load", I32), ("load", I32), ("sample.lz", F32)]);
    let (shape, count): (&str, usize) = b.pick(&[("1d", 1), ("2d", 2), ("3d", 3)]);
    let mut place: Vec<Value> = (0..count).map(|_| b.variable(coordinate)).collect();
    place.push(descriptor);
    if coordinate == F32 {
        place.extend([b.shared_parameter(I32.times(4), UNIFORM), Value::new(I1, false)]);
    }
    let (cache, mut taken): (i64, u32) = (policy(b, false), 0);
    for _ in 0..b.between(2, 4) {
        let wanted: u32 = b.pick(&[1, 2, 4, 8, 3, 6, 12, 5, 7]);
        let mask: u32 = if wanted & !taken != 0 && b.chance(85) { wanted & !taken } else { wanted };
        taken |= mask;
        let r#type: Type = if b.chance(10) { channel_type(b) } else { usual }.times(mask.count_ones());
        let stores: bool = coordinate == I32 && b.chance(10);
        let mut arguments: Vec<Value> = Vec::from_iter(stores.then(|| b.variable(r#type)));
        // With TFE, a load also says whether the texel is resident.
        let has_status: bool = !stores && b.chance(12);
        let controls: [Value; 2] = [immediate(i64::from(has_status)), policy_near(b, cache)];
        arguments.extend([immediate(mask)].into_iter().chain(place.clone()).chain(controls));
        let verb: &str = if stores { "store" } else { verb };
        let result: String = if has_status { format!("sl_{}i32s", r#type.suffix()) } else { r#type.suffix() };
        let name: String = format!("llvm.amdgcn.image.{verb}.{shape}.{result}.{}", coordinate.suffix());
        if stores {
            b.call_for_effect(&name, &arguments)
        } else if has_status {
            let text: String = b.callee(format!("{{ {type}, {I32} }}"), &name, &arguments);
            b.first_of_pair(r#type, I32, text);
        } else {
            _ = b.call(r#type, &name, &arguments)
        }
        if b.chance(20) {
            b.piece();
        }
    }
}

/// Loads that go straight into local memory, which gfx9 and gfx10 have.
pub(super) fn transfers(b: &mut IrBuilder) {
    if !(9..=10).contains(&b.target.generation()) {
        return buffers(b);
    }
    let (buffer, local): (Buffer, Value) = (Buffer::new(b), b.shared_parameter(Type::pointer(LOCAL), UNIFORM));
    let global: Option<Value> = b.chance(60).then(|| b.shared_parameter(Type::pointer(GLOBAL), ""));
    let stride: i64 = b.pick(&[4, 256, 2048, 4096]);
    for position in neighbours(b) {
        let [size, own_offset]: [Value; 2] = [b.pick(&[4, 4, 2, 1]), b.pick(&[0, 0, 4, 256])].map(immediate);
        if let Some(global) = &global {
            let from: Value = b.step(global.r#type, format!("getelementptr i8, {global}, i32 {}", position * stride));
            b.call_for_effect("llvm.amdgcn.global.load.lds", &[from, local.clone(), size, own_offset, immediate(0)]);
        } else {
            let mut arguments: Vec<Value> = vec![buffer.descriptor.clone(), local.clone(), size];
            arguments.extend(buffer.index.clone());
            arguments.extend([buffer.offset(b, 4 * position), buffer.scalar_offset.clone(), own_offset, immediate(0)]);
            b.call_for_effect(&buffer.intrinsic("buffer.load.lds"), &arguments);
        }
    }
}
