//! Hexagon code as instruction selection leaves it.

use passproof_mir::{Instruction, Name, Operand, Register, SymbolKind, SymbolOperand};
use passproof_semantics::targets::hexagon::registers::{PAIR, PREDICATE, WORD};
use passproof_semantics::targets::hexagon::{Form, Mode};
use passproof_semantics::{Field, FieldKind, Range, Row, Target, Trait};

use super::compute::symbol;
use crate::Subtarget;
use crate::ssa::{Call, Comparison, Parts, Predicate, Registers, Selector, Ssa, Transfer};

pub(crate) struct Hexagon;

const SUBTARGETS: &[Subtarget] = &[
    Subtarget::new("hexagon", "hexagonv66", ""),
    Subtarget::new("hexagon", "hexagonv60", ""),
    Subtarget::new("hexagon", "hexagonv68", ""),
];

/// Frame layout, spilling and position-independent code make the first of these, each with operands of its own kind.
/// Only the assembler knows the last four, and LLVM does not describe their effects.
const LEFT_OUT: [&str; 12] = [
    "ADJCALLSTACK",
    "allocframe",
    "PS_fi",
    "PS_aligna",
    "LDriw",
    "STriw",
    "addipc",
    "A2_nop",
    "isync",
    "syncht",
    "icinva",
    "pause",
];

/// Selection writes an extended number with its sign.
fn signed(range: Range) -> Range {
    Range { min: range.min.max(i32::MIN.into()), max: range.max.min(i32::MAX.into()), ..range }
}

/// The result is false where the predicate holds if the second part is set.
fn compare(f: &mut Ssa, Comparison { class, left, right, predicate }: Comparison) -> (Register, bool) {
    // There are only `==` and `>`.
    let (stem, is_swapped, is_negated) = match predicate {
        Predicate::Eq => ("eq", false, false),
        Predicate::Ne => ("eq", false, true),
        Predicate::Sgt => ("gt", false, false),
        Predicate::Sle => ("gt", false, true),
        Predicate::Slt => ("gt", true, false),
        Predicate::Sge => ("gt", true, true),
        Predicate::Ugt => ("gtu", false, false),
        Predicate::Ule => ("gtu", false, true),
        Predicate::Ult => ("gtu", true, false),
        Predicate::Uge => ("gtu", true, true),
    };
    let text = match right {
        Operand::Immediate(number) if !is_swapped && number >= 0 => format!("C2_cmp{stem}i {left}, {number}"),
        _ => {
            let right = right.immediate().map_or(right, |number| Hexagon.constant(f, class, number).used().into());
            if is_swapped { format!("C2_cmp{stem} {right}, {left}") } else { format!("C2_cmp{stem} {left}, {right}") }
        }
    };
    (f.compute(PREDICATE.name, &text), is_negated)
}

impl Selector for Hexagon {
    fn architecture(&self) -> &'static str {
        "hexagon"
    }

    fn subtargets(&self) -> &'static [Subtarget] {
        SUBTARGETS
    }

    fn registers(&self, _: &Target, _: &dyn Fn(&str) -> bool) -> Registers {
        Registers {
            integers: vec![WORD.name.into()],
            stack_address: (WORD.name.into(), 0),
            arguments: Registers::by_class(&[(WORD.name, "r0 r1 r2 r3"), (PAIR.name, "d2")]),
            parts: vec![Parts::all(PAIR.name, WORD.name, "isub_lo isub_hi")],
            reads_parts_directly: true,
            copies: Vec::new(),
            clobberable: Registers::numbered("r", 6..26),
            reserved: Registers::names("r31 usr usr_ovf pc"),
            never_killed: None,
            exception: Registers::names("r0 r1"),
            has_calls: true,
            return_instruction: "PS_jmpret $r31, implicit-def $pc",
        }
    }

    fn selects(&self, row: &Row, _: &Target, _: &dyn Fn(&str) -> bool) -> bool {
        if row.is(Trait::Branch) {
            return ["J2_jumpt", "J2_jumpf"].contains(&row.opcode.as_str()) && row.position("target").is_some();
        }
        let Some(form) = row.get::<Form>() else { return true };
        let is_for_packets = form.new_value.is_some() || form.predicate.is_some_and(|it| it.is_new);
        // In SSA form a register has no old value for a conditional write to keep.
        let keeps_old_value =
            form.predicate.is_some() && row.fields.iter().any(|it| matches!(it.kind, FieldKind::Def(_)));
        let is_control = |field: &Field| matches!(field.kind, FieldKind::Def(class) | FieldKind::Use(class) if class.name.starts_with("ctr"));
        // Only a global in the small-data section is reached through `gp`.
        let needs_small_data = form.address.is_some_and(|address| address.mode == Mode::Global);
        !is_for_packets
            && !keeps_old_value
            && !needs_small_data
            && !row.fields.iter().any(is_control)
            && !LEFT_OUT.iter().any(|part| row.opcode.contains(part))
    }

    fn usual_opcodes(&self) -> &'static str {
        "A2_add A2_addi A2_addi A2_sub A2_and A2_andir A2_or A2_xor A2_tfrsi A2_tfrsi A2_zxth A2_sxth A2_combinew A2_addp \
         A2_andp A2_tfrpi S2_asl_i_r S2_lsr_i_r S2_asr_i_r S2_lsr_i_p S2_extractu M2_mpyi C2_cmpeq C2_cmpgti C2_mux C2_muxii \
         L2_loadri_io L2_loadri_io L2_loadrub_io L2_loadruh_io L2_loadrd_io L2_loadri_pi S2_storeri_io S2_storeri_io \
         S2_storerb_io S2_storerh_io S2_storerd_io S2_storeri_pi S4_storeiri_io S4_storeirb_io"
    }

    fn class(&self, _: &Row, field: &Field, _: &Target) -> Option<Name> {
        let (FieldKind::Def(class) | FieldKind::Use(class)) = field.kind else { return None };
        Some(class.name.into())
    }

    fn operand(&self, f: &mut Ssa, row: &Row, field: &Field, _: &[Operand]) -> Option<Operand> {
        let form = row.get::<Form>()?;
        let extendable = form.extendable.filter(|operand| row.fields[operand.position].name == field.name)?;
        let FieldKind::Immediate(range) = field.kind else { return None };
        let (specials, name): (u32, Name) = (f.swarm.specials, f.pick(&["a", "a", "b"]).into());
        Some(match (extendable.short, form.address) {
            (None, Some(address)) => symbol(SymbolKind::Global(name), i64::from(address.bytes) * f.between(0, 7)),
            (Some(_), None) if f.chance(specials) => symbol(SymbolKind::Global(name), 4 * f.between(0, 7)),
            (Some(short), _) if f.chance(50) => f.number(short).into(),
            _ => f.number(signed(range)).into(),
        })
    }

    fn prepare(&self, _: &mut Ssa, _: &Row, _: &mut Instruction) {}

    fn transfer(&self, row: &Row, _: &Target) -> Option<Transfer> {
        let form = row.get::<Form>()?;
        let Some(address) = form.address else {
            let bytes = if row.opcode.contains("d_locked") { 8 } else { 4 };
            return row.opcode.ends_with("_locked").then(|| Transfer::new(row.position("Rs"), Some(bytes), bytes));
        };
        let has_base = matches!(address.mode, Mode::Offset | Mode::Increment | Mode::Modify | Mode::Indexed);
        let (base, next) = (has_base.then_some(address.position), address.position + 1);
        let offset = match (address.mode, row.fields.get(next).map(|field| field.kind)) {
            (Mode::Offset | Mode::Increment, Some(FieldKind::Immediate(range))) => Some((next, signed(range))),
            _ => None,
        };
        Some(Transfer {
            frame_index: base.filter(|_| address.mode == Mode::Offset && form.predicate.is_none()),
            offset,
            has_index: address.mode == Mode::Indexed,
            is_post_indexed: matches!(address.mode, Mode::Increment | Mode::Modify),
            writeback: row.position("Rx"),
            ..Transfer::new(base, Some(address.bytes), address.bytes)
        })
    }

    fn offset_operand(&self, _: &Row, bytes: i64, _: &Target) -> i64 {
        bytes
    }

    fn make(&self, f: &mut Ssa, class: Name) -> Option<Register> {
        if class == PREDICATE.name {
            let comparison = f.comparison();
            return Some(compare(f, comparison).0);
        }
        let step = f.integer(WORD.name.into());
        Some(f.compute(class, &format!("A2_tfrrcr {step}")))
    }

    fn constant(&self, f: &mut Ssa, class: Name, value: i64) -> Register {
        f.compute(class, &format!("A2_tfrsi {value}"))
    }

    fn add(&self, f: &mut Ssa, class: Name, value: Register, amount: i64) -> Register {
        f.compute(class, &format!("A2_addi {value}, {amount}"))
    }

    fn low_bits(&self, f: &mut Ssa, class: Name, value: Register) -> Register {
        f.compute(class, &format!("A2_andir {value}, 15"))
    }

    fn address_of(&self, f: &mut Ssa, symbol: SymbolOperand) -> Option<Register> {
        let is_local = matches!(symbol.kind, SymbolKind::Stack(_));
        Some(f.compute(WORD.name, &if is_local { format!("PS_fi {symbol}, 0") } else { format!("A2_tfrsi {symbol}") }))
    }

    fn branch_if(&self, f: &mut Ssa, comparison: Comparison, block: u32) {
        let (predicate, is_negated) = compare(f, comparison);
        f.write(&format!("J2_jump{} {predicate}, %bb.{block}, implicit-def $pc", if is_negated { 'f' } else { 't' }));
    }

    fn jump(&self, block: u32, _: &Target) -> String {
        format!("J2_jump %bb.{block}, implicit-def $pc")
    }

    fn call(&self, _: &mut Ssa) -> Call {
        Call {
            start: "ADJCALLSTACKDOWN 0, 0, implicit-def $r29, implicit-def $r30, implicit $r31, implicit $r30, implicit $r29",
            call: "J2_call &callee, hexagoncsr, implicit-def $pc, implicit-def $r31, implicit $r29, implicit-def $r29"
                .into(),
            end: "ADJCALLSTACKUP 0, 0, implicit-def $r29, implicit-def $r30, implicit-def $r31, implicit $r29",
            has_frame_size: false,
        }
    }

    fn tail_call(&self, _: &Target) -> Option<&'static str> {
        Some("PS_tailcall_i &callee, hexagoncsr")
    }
}
