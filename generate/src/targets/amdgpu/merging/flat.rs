//! Streams of FLAT and GLOBAL accesses, with constants in the offset field or added to the address.

use passproof_mir::Operand;
use passproof_semantics::targets::amdgpu::{Bank, Unit};
use passproof_semantics::{Range, Row};

use super::super::values::{Values, flipped, mask_size, push, row};
use super::stream::{
    Access, GLOBAL, Habit, Run, Stream, bytes_of, cache_policies, cache_policy, memory, mostly, size_name,
};
use crate::Builder;

const INTO_LDS: &str = "GLOBAL_LOAD_LDS_DWORD undef %0:vreg_64_align2, 0, 0, implicit undef $m0, implicit $exec";

struct Flat {
    unit: Unit,
    /// The scalar base, with which `vaddr` is one dword.
    saddr: Option<Operand>,
    vaddr: Operand,
    cache_policy: i64,
    habit: Habit,
    run: Run,
}

fn unit(b: &mut Builder) -> Unit {
    if b.target.generation() >= 9 && b.chance(65) { Unit::Global } else { Unit::Flat }
}

pub(super) fn start(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    let unit = unit(b);
    let saddr = (unit == Unit::Global && b.chance(35)).then(|| values.input(b, Bank::Scalar, 2));
    let vaddr = if saddr.is_some() { values.source(b, Bank::Vector, 1) } else { values.input(b, Bank::Vector, 2) };
    let range = unit.offsets(b.target);
    Box::new(Flat { unit, saddr, vaddr, cache_policy: cache_policy(b), habit: Habit::new(b), run: Run::new(b, range) })
}

/// A load or a store, or rarely an atomic or a load into LDS.
fn choose_row(b: &mut Builder, unit: Unit, habit: Habit, suffix: &str) -> Option<&'static Row> {
    let (family, stores) = (if unit == Unit::Global { "GLOBAL" } else { "FLAT" }, habit.stores(b));
    let name = match b.below(100) {
        0..3 => "ATOMIC_ADD".to_owned(),
        3..9 if unit == Unit::Global && b.target.generation() <= 10 && b.accepts(INTO_LDS, true) => {
            "LOAD_LDS_DWORD".to_owned()
        }
        _ => format!("{}_{}", if stores { "STORE" } else { "LOAD" }, size_name(b, stores)),
    };
    row(b, &format!("{family}_{name}{suffix}"))
}

fn push_access(b: &mut Builder, values: &Values, row: &'static Row, operands: &[(&'static str, Operand)], bank: Bank) {
    let address_space = if row.opcode.starts_with("GLOBAL") || b.chance(25) { GLOBAL } else { 0 };
    Access { row, operands, bank, memory: memory(bytes_of(row), address_space) }.push(b, values);
}

impl Stream for Flat {
    fn access(&mut self, b: &mut Builder, values: &Values) {
        let unit = if self.saddr.is_none() && b.chance(15) { unit(b) } else { self.unit };
        let Some(row) = choose_row(b, unit, self.habit, if self.saddr.is_some() { "_SADDR" } else { "" }) else {
            return;
        };
        let policies = cache_policies(b);
        let policy = if row.opcode.contains("ATOMIC") { 0 } else { mostly(b, self.cache_policy, policies) };
        let operands = [
            ("vaddr", self.vaddr),
            ("saddr", self.saddr.unwrap_or(self.vaddr)),
            ("offset", self.run.take(b, bytes_of(row)).into()),
            ("cpol", policy.into()),
        ];
        let bank = self.habit.bank(b);
        push_access(b, values, row, &operands, bank);
    }
}

/// Each access adds its own 64-bit constant to the base, in two halves.
struct AddedConstants {
    unit: Unit,
    base: [Operand; 2],
    origin: i64,
    stride: i64,
    habit: Habit,
    row: Option<&'static Row>,
}

pub(super) fn start_with_added_constants(b: &mut Builder, values: &mut Values) -> Box<dyn Stream> {
    let unit = if b.chance(80) { Unit::Global } else { Unit::Flat };
    let base = match (values.input(b, Bank::Vector, 2), b.chance(60)) {
        (Operand::Register(pair), true) => ["sub0", "sub1"].map(|half| pair.part(half).into()),
        _ => [values.source(b, Bank::Vector, 1), values.source(b, Bank::Vector, 1)],
    };
    let reach = Unit::Global.offsets(b.target).max + 1;
    let origin = if b.chance(85) { b.immediate(Range::signed(14)) } else { b.immediate(Range::signed(34)) };
    let stride = b.pick(&[4, 4, 8, 256, reach / 4, reach / 2, reach - 4, reach]);
    Box::new(AddedConstants { unit, base, origin, stride, habit: Habit::new(b), row: None })
}

impl AddedConstants {
    fn address(&self, b: &mut Builder, values: &Values, constant: i64) -> Operand {
        let add = |b: &mut Builder, opcode, mut sources: [Operand; 2], carry_in: Option<Operand>| {
            let results = [values.result(b, Bank::Vector, 1), values.result(b, Bank::Scalar, mask_size(b))];
            b.shuffle(&mut sources);
            let clamp = b.chance(1) && b.chance(30);
            push(b, opcode, results.into_iter().chain(sources).chain(carry_in).chain([i64::from(clamp).into()]));
            results.map(flipped)
        };
        let low_constant = values.constant(b, (constant as i32).into());
        let earlier_mask = b.chance(2).then(|| values.source(b, Bank::Scalar, mask_size(b)));
        let [low, carry] = add(b, "V_ADD_CO_U32_e64", [self.base[0], low_constant], None);
        let [high, _] = add(b, "V_ADDC_U32_e64", [self.base[1], (constant >> 32).into()], earlier_mask.or(Some(carry)));
        values.join(b, Bank::Vector, &[low, high])
    }
}

impl Stream for AddedConstants {
    fn access(&mut self, b: &mut Builder, values: &Values) {
        for _ in 0..b.between(1, 2) {
            if self.row.is_none() || b.chance(15) {
                self.row = choose_row(b, self.unit, self.habit, "");
            }
            let Some(row) = self.row else { return };
            let constant = self.origin + self.stride * b.between(-1, 4) + mostly(b, 0, &[1 << 32, -1 << 32]);
            let operands = [("vaddr", self.address(b, values, constant)), ("offset", mostly(b, 0, &[4]).into())];
            push_access(b, values, row, &operands, Bank::Vector);
        }
    }
}
