//! Which two accesses make one, and the instructions that replace them.

use passproof_mir::{Instruction, MemoryFlag, MemoryOperand, Operand, Register, RegisterFlag};
use passproof_semantics::targets::amdgpu::{Bank, Format, Unit, lanes, subregister_name};
use passproof_semantics::{Row, Target, Term};

use super::access::{Access, Entry, plain};
use super::rules::{self, number};
use super::{Rewriter, faults};
use crate::Context;

#[derive(Clone, Copy)]
struct Half<'e> {
    entry: &'e Entry,
    access: &'e Access,
    data: Operand,
    bank: Bank,
    dwords: u32,
}

/// The merged instruction, and how it differs from the lower half.
struct Shape {
    row: &'static Row,
    immediates: Vec<(&'static str, Term)>,
    /// Added to a DS address first, to bring the offsets within reach.
    base_change: Option<Term>,
}

pub(super) struct Plan<'e> {
    /// In the order of their data.
    halves: [Half<'e>; 2],
    shape: Shape,
}

pub(super) fn plan<'e>(first: &'e Entry, second: &'e Entry, context: &Context) -> Option<Plan<'e>> {
    let (first, second) = (Half::of(first)?, Half::of(second)?);
    let policy =
        |half: Half| if context.planted(faults::IGNORE_CACHE_BITS) { None } else { half.entry.immediate("cpol") };
    if first.access.base != second.access.base || first.bank != second.bank || policy(first) != policy(second) {
        return None;
    }
    let rank = |half: Half| half.entry.immediate("dmask").map_or(half.access.offset, number);
    let halves = if context.holds(rank(first).slt(rank(second))) { [first, second] } else { [second, first] };
    let shape = match first.access.unit {
        Unit::Ds => ds_pair(halves, context)?,
        Unit::Image => image(halves, context)?,
        Unit::TypedBuffer => typed(halves, context)?,
        Unit::Scratch => return None,
        _ => wider(halves, context)?,
    };
    let halves = if context.planted(faults::SWAP_HALVES) { [first, second] } else { halves };
    Some(Plan { halves, shape })
}

impl<'e> Half<'e> {
    /// A status word would end up in the middle of the merged result.
    fn of(entry: &'e Entry) -> Option<Self> {
        let access = entry.access.as_ref()?;
        let (data, bank, dwords) = access.data?;
        let has_status = ["tfe", "lwe"].iter().any(|field| entry.immediate(field).is_some_and(|value| value != 0));
        (!has_status).then_some(Self { entry, access, data, bank, dwords })
    }

    fn opcode(self) -> &'static str {
        self.access.row.opcode.as_str()
    }

    /// The opcode around its size, which follows `marker` and is spelt with `letters`.
    fn around_size(self, marker: &str, letters: &str) -> Option<(&'static str, &'static str)> {
        let (front, rest) = self.opcode().split_once(marker)?;
        Some((front, rest.trim_start_matches(|letter| letters.contains(letter)).trim_end_matches("_ec")))
    }

    fn memory(self) -> &'e MemoryOperand {
        &self.entry.instruction.memory[0]
    }
}

fn find_row(opcode: &str, fields: usize, target: &Target) -> Option<&'static Row> {
    let mut layouts = target.table.layouts(opcode.into()).iter();
    layouts.find(|row| row.fields.len() == fields && row.exists_on(target))
}

fn shape(opcode: &str, like: Half, immediates: Vec<(&'static str, Term)>, context: &Context) -> Option<Shape> {
    Some(Shape { row: find_row(opcode, like.access.row.fields.len(), context.target)?, immediates, base_change: None })
}

fn are_adjacent([lower, upper]: [Half; 2], context: &Context) -> bool {
    let adjoins = |bytes| rules::is_adjacent(lower.access.offset, bytes, upper.access.offset, context);
    lower.access.bytes.is_some_and(|bytes| context.holds(adjoins(bytes)))
}

/// Unformatted dwords. A flat access and a global one make a flat one.
fn wider(halves @ [lower, upper]: [Half; 2], context: &Context) -> Option<Shape> {
    let (target, dwords) = (context.target, lower.dwords + upper.dwords);
    let ((front, back), other) =
        (lower.around_size("DWORD", "X0123456789")?, upper.around_size("DWORD", "X0123456789")?);
    let verb = |front: &'static str| front.trim_start_matches("FLAT").trim_start_matches("GLOBAL");
    if (verb(front), back) != (verb(other.0), other.1) || !are_adjacent(halves, context) {
        return None;
    }
    let (front, unit) =
        if upper.access.unit == Unit::Flat { (other.0, Unit::Flat) } else { (front, lower.access.unit) };
    let offset = lower.access.offset.ashr(i64::from(unit.offset_scale(target).ilog2()));
    // A tuple of scalar registers starts at a multiple of its size.
    let is_scalar = lower.bank == Bank::Scalar;
    if (is_scalar && (lower.dwords < upper.dwords || dwords > 8))
        || !context.holds(rules::fits(offset, unit.offsets(target)))
    {
        return None;
    }
    // A load that may span two pages can be replayed halfway, so it must not overwrite its own address.
    let may_replay = is_scalar && target.has("xnack") && lower.memory().alignment < u64::from(4 * dwords);
    let opcode = format!("{front}DWORDX{dwords}{back}{}", if may_replay { "_ec" } else { "" });
    shape(&opcode, lower, vec![("offset", offset)], context)
}

/// Each half must use all the components of its format, since other channels read as constants.
fn typed(halves @ [lower, upper]: [Half; 2], context: &Context) -> Option<Shape> {
    let (target, dwords) = (context.target, lower.dwords + upper.dwords);
    let format =
        |half: Half| Format::decode(half.entry.immediate("format")?, target).filter(|f| f.components == half.dwords);
    let (kind, (front, back)) = (format(lower)?, lower.around_size("FORMAT_", "XYZW")?);
    let is_alike = kind.is_like(format(upper)?) && upper.around_size("FORMAT_", "XYZW") == Some((front, back));
    // An element of up to a dword must be aligned to its size.
    let is_aligned =
        (lower.access.offset & i64::from((kind.component_bytes * dwords).next_power_of_two().min(4) - 1)).is_zero();
    if !is_alike || back.contains("D16") || !are_adjacent(halves, context) || !context.holds(is_aligned) {
        return None;
    }
    let code =
        kind.with_components(if context.planted(faults::KEEP_FORMAT) { lower.dwords } else { dwords }, target)?;
    shape(
        &format!("{front}FORMAT_{}{back}", "XYZW".get(..dwords as usize)?),
        lower,
        vec![("format", number(code))],
        context,
    )
}

/// Packed 16-bit channels share registers, so they do not split back into the two results.
fn image(halves @ [lower, upper]: [Half; 2], context: &Context) -> Option<Shape> {
    let [low, high] = [lower.entry.immediate("dmask")?, upper.entry.immediate("dmask")?];
    let (front, back) = lower.around_size("_V", "12345")?;
    let mut controls =
        lower.access.row.fields.iter().map(|field| field.name).filter(|name| !["dmask", "cpol"].contains(name));
    let is_alike = upper.around_size("_V", "12345") == Some((front, back))
        && controls.all(|name| lower.entry.immediate(name) == upper.entry.immediate(name));
    let is_packed =
        lower.entry.immediate("d16").is_some_and(|d16| d16 != 0) && !context.target.has("unpacked-d16-vmem");
    let are_full = halves.iter().zip([low, high]).all(|(half, mask)| half.dwords == mask.count_ones());
    let follow = context.holds(rules::channels_follow(number(low), number(high), context));
    if !is_alike || is_packed || !are_full || !follow || lower.entry.footprint.memory.stores {
        return None;
    }
    shape(
        &format!("{front}_V{}{back}", lower.dwords + upper.dwords),
        lower,
        vec![("dmask", number(low | high))],
        context,
    )
}

/// `read2` or `write2`, with the shorter stride and the unchanged address where they suffice.
fn ds_pair(halves @ [lower, upper]: [Half; 2], context: &Context) -> Option<Shape> {
    let bytes = lower.access.bytes.filter(|bytes| [4, 8].contains(bytes))?;
    let (verb, rest) = lower.opcode().split_once("_B")?;
    let stores = lower.entry.footprint.memory.stores;
    let overlap = (lower.access.offset + i64::from(bytes)).sgt(upper.access.offset);
    // The two data operands of `write2` could be given different banks later.
    if lower.opcode() != upper.opcode() || (stores && lower.bank == Bank::Accumulator) || context.holds(overlap) {
        return None;
    }
    let forms = [None, Some(lower.access.offset)].into_iter().flat_map(|base| [(base, "", 1), (base, "ST64", 64)]);
    forms.into_iter().find_map(|(base_change, name, stride)| {
        let base = base_change.unwrap_or(number(0));
        let [first, second] = halves.map(|half| rules::ds_field(half.access.offset, base, stride * bytes, context));
        let immediates =
            context.holds(first.1 & second.1).then(|| vec![("offset0", first.0), ("offset1", second.0)])?;
        let row = find_row(&format!("{verb}2{name}_B{rest}"), 5 + usize::from(stores), context.target)?;
        Some(Shape { row, immediates, base_change })
    })
}

impl Plan<'_> {
    pub fn build(self, rewriter: &mut Rewriter) -> Vec<Instruction> {
        let ([lower, upper], row) = (self.halves, self.shape.row);
        let parts = [subregister_name(0, lower.dwords), subregister_name(lower.dwords, upper.dwords)];
        let (mut before, mut after) = (Vec::new(), Vec::new());
        let operands = row.fields.iter().filter_map(|field| {
            let own = self
                .shape
                .immediates
                .iter()
                .find(|(name, _)| *name == field.name)
                .map(|entry| rewriter.context.operand(entry.1));
            let inherited = || Some(lower.entry.instruction.operands[lower.access.row.position(field.name)?]);
            match field.name {
                "result" => {
                    let mut whole = rewriter.new_register(lower.bank, lower.dwords + upper.dwords).defined();
                    after.extend(
                        self.halves.iter().zip(&parts).map(|(half, part)| copy(half.data, whole.register, part)),
                    );
                    whole.flags.set(RegisterFlag::EarlyClobber, row.opcode.ends_with("_ec"));
                    Some(whole.into())
                }
                "data" => {
                    let whole = rewriter.new_register(lower.bank, lower.dwords + upper.dwords);
                    let index = |part: &String| Operand::SubregisterIndex(part.as_str().into());
                    let pieces = self.halves.iter().zip(&parts).flat_map(|(half, part)| [half.data, index(part)]);
                    before.push(Instruction::new("REG_SEQUENCE", [whole.defined().into()].into_iter().chain(pieces)));
                    Some(whole.used().into())
                }
                "data0" => Some(lower.data),
                "data1" => Some(upper.data),
                "vaddr" if self.shape.base_change.is_some() => {
                    add(inherited()?, self.shape.base_change?, &mut before, rewriter)
                }
                _ => own.or_else(inherited),
            }
        });
        let merged = Instruction { memory: self.memory(), ..row.instruction(operands.collect::<Vec<_>>()) };
        before.into_iter().chain([merged]).chain(after).collect()
    }

    /// Promises only what both halves promised.
    fn memory(&self) -> Vec<MemoryOperand> {
        let [lower, upper] = self.halves.map(Half::memory);
        if self.halves[0].access.unit == Unit::Ds {
            return vec![lower.clone(), upper.clone()];
        }
        let mut merged = MemoryOperand {
            size: lower.size.zip(upper.size).map(|(low, high)| low + high),
            alignment: lower.alignment,
            address_space: if lower.address_space == upper.address_space { lower.address_space } else { 0 },
            ..MemoryOperand::default()
        };
        for flag in [MemoryFlag::Load, MemoryFlag::Store, MemoryFlag::Dereferenceable, MemoryFlag::Invariant] {
            merged.flags.set(flag, lower.is(flag) && upper.is(flag));
        }
        vec![merged]
    }
}

fn copy(result: Operand, whole: Register, part: &str) -> Instruction {
    let result = result.register().map_or(result, |def| def.register.defined().into());
    Instruction::new("COPY", [result, whole.used().part(part).into()])
}

/// Appends the instructions that add a constant to a vector register, and returns the sum.
fn add(address: Operand, constant: Term, code: &mut Vec<Instruction>, rewriter: &mut Rewriter) -> Option<Operand> {
    let target = rewriter.context.target;
    let (addend, sum) = (rewriter.new_register(Bank::Scalar, 1), rewriter.new_register(Bank::Vector, 1));
    code.push(
        find_row("S_MOV_B32", 2, target)?.instruction([addend.defined().into(), rewriter.context.operand(constant)]),
    );
    let (row, carry) = match find_row("V_ADD_U32_e64", 4, target) {
        Some(row) => (row, None),
        None => {
            (find_row("V_ADD_CO_U32_e64", 5, target)?, Some(rewriter.new_register(Bank::Scalar, lanes(target) / 32)))
        }
    };
    let results = [Some(sum), carry].into_iter().flatten().map(|register| register.defined().into());
    code.push(row.instruction(results.chain([addend.used().into(), plain(address), 0.into()])));
    Some(sum.used().into())
}
