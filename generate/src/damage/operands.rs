//! Damage to implicit operands, symbols, labels and register masks.

use passproof_mir::{Instruction, Name, Operand, Register, RegisterFlag, RegisterOperand, SymbolKind, SymbolOperand};
use passproof_semantics::{Op, Trait};

use super::Kind;
use super::victim::Victim;

pub(super) const KINDS: &[Kind] = &[
    ("an implicit use added", |v| add_implicit(v, Register::used, |op| !passes_registers(op))),
    ("an implicit use dropped", |v| drop_implicit(v, |op, it| is_plain_use(op, it) && !is_written(op, it))),
    ("the implicit use of a result dropped", |v| drop_implicit(v, |op, it| is_plain_use(op, it) && is_written(op, it))),
    ("an argument or result added", |v| add_implicit(v, Register::used, passes_registers)),
    ("an argument or result dropped", |v| drop_implicit(v, |op, it| passes_registers(op) && !it.is_def())),
    ("an implicit definition added", |v| add_implicit(v, Register::defined, |_| true)),
    ("an implicit definition dropped", |v| drop_implicit(v, |_, it| it.is_def())),
    ("a symbol changed", change_symbol),
    ("the offset of a symbol changed", |v| v.symbol(takes_offset).map(|it| it.offset = it.offset.wrapping_add(4))),
    ("a target flag added", add_target_flags),
    ("a target flag dropped", drop_target_flags),
    ("a block operand changed", change_block),
    ("a subregister index changed", |v| borrow(v, |it| matches!(it, Operand::SubregisterIndex(_)))),
    ("an operand of another kind changed", |v| borrow(v, |it| matches!(it, Operand::Other(_)))),
    ("a register mask dropped", drop_mask),
    ("a register mask that keeps less", |v| v.operand(is_mask).map(|mask| *mask = custom_mask(&[]))),
    ("a register mask that keeps more", widen_mask),
    ("the mask of a tail call changed", |v| v.operand(is_tail_mask).map(|mask| *mask = custom_mask(&[]))),
    ("a debug location or other trailer dropped", |v| {
        v.instruction(|op| op.instruction.trailer.is_some()).map(|it| it.trailer = None)
    }),
    ("a symbol attached to an instruction", |v| {
        let instruction = v.instruction(|op| op.instruction.trailer.is_none())?;
        instruction.trailer = Some("pre-instr-symbol <mcsymbol .Lstray>".into());
        Some(())
    }),
];

fn passes_registers(op: &Op) -> bool {
    op.is(Trait::Call) || op.is(Trait::Return)
}

fn is_plain_use(op: &Op, operand: &RegisterOperand) -> bool {
    !passes_registers(op) && !operand.is_def()
}

/// As by a predicated instruction, which may keep the old value.
fn is_written(op: &Op, operand: &RegisterOperand) -> bool {
    op.instruction.defs().any(|def| def.register == operand.register)
}

fn add_implicit(v: &mut Victim, role: fn(Register) -> RegisterOperand, fits: fn(&Op) -> bool) -> Option<()> {
    let operand = role(Register::Physical(v.physical_register()?)).implicit();
    let names_it = |op: &Op| op.instruction.registers().any(|it| it.register == operand.register);
    v.instruction(|op| fits(op) && op.opcode() != "PHI" && !names_it(op))?.operands.push(operand.into());
    Some(())
}

fn drop_implicit(v: &mut Victim, fits: fn(&Op, &RegisterOperand) -> bool) -> Option<()> {
    let (site, index) = v.register_place(|op, it| it.is(RegisterFlag::Implicit) && fits(op, it))?;
    v.at(site).operands.remove(index);
    Some(())
}

fn operands<'v>(v: &Victim<'v, '_>) -> impl Iterator<Item = &'v Operand> + use<'v> {
    v.program.function.instructions().flat_map(|instruction| &instruction.operands)
}

fn symbols<'v>(v: &Victim<'v, '_>) -> impl Iterator<Item = &'v SymbolOperand> + use<'v> {
    operands(v).filter_map(|operand| if let Operand::Symbol(symbol) = operand { Some(symbol) } else { None })
}

/// Puts another of the function's operands in the place of one of its kind.
fn borrow(v: &mut Victim, is_of_kind: fn(&Operand) -> bool) -> Option<()> {
    let new = *v.one_of(operands(v).filter(|operand| is_of_kind(operand)))?;
    *v.operand(|_, old| is_of_kind(old) && *old != new)? = new;
    Some(())
}

fn change_symbol(v: &mut Victim) -> Option<()> {
    let new = match v.one_of(symbols(v))?.kind {
        SymbolKind::Global(_) => SymbolKind::Global("stray".into()),
        SymbolKind::External(_) => SymbolKind::External("stray".into()),
        same @ (SymbolKind::Label(_)
        | SymbolKind::JumpTable(_)
        | SymbolKind::ConstantPool(_)
        | SymbolKind::Stack(_)
        | SymbolKind::FixedStack(_)) => same,
    };
    v.symbol(|old| std::mem::discriminant(&old.kind) == std::mem::discriminant(&new) && old.kind != new)?.kind = new;
    Some(())
}

fn takes_offset(symbol: &SymbolOperand) -> bool {
    !matches!(symbol.kind, SymbolKind::JumpTable(_) | SymbolKind::Stack(_) | SymbolKind::FixedStack(_))
}

/// Those of another symbol, in place of its own.
fn add_target_flags(v: &mut Victim) -> Option<()> {
    let flags = v.one_of(symbols(v).filter_map(|symbol| symbol.target_flags))?;
    v.symbol(|it| takes_offset(it) && it.target_flags != Some(flags))?.target_flags = Some(flags);
    Some(())
}

fn drop_target_flags(v: &mut Victim) -> Option<()> {
    if v.choices.chance(50) {
        return v.symbol(|it| it.target_flags.is_some()).map(|it| it.target_flags = None);
    }
    v.instruction(|op| !op.instruction.target_flags.is_empty()).map(|it: &mut Instruction| it.target_flags.clear())
}

fn change_block(v: &mut Victim) -> Option<()> {
    let new = Operand::Block(v.block_number()?);
    *v.operand(|_, old| matches!(old, Operand::Block(_)) && *old != new)? = new;
    Some(())
}

/// Of a call that comes back.
fn is_mask(op: &Op, operand: &Operand) -> bool {
    matches!(operand, Operand::RegisterMask(_)) && !op.is(Trait::Return)
}

fn is_tail_mask(op: &Op, operand: &Operand) -> bool {
    matches!(operand, Operand::RegisterMask(_)) && op.is(Trait::Return)
}

fn custom_mask(kept: &[Name]) -> Operand {
    let names: Vec<_> = kept.iter().map(|name| format!("${name}")).collect();
    Operand::RegisterMask(format!("CustomRegMask({})", names.join(",")).as_str().into())
}

fn drop_mask(v: &mut Victim) -> Option<()> {
    let (site, index) = v.place(is_mask)?;
    v.at(site).operands.remove(index);
    Some(())
}

/// It keeps every register that the function names.
fn widen_mask(v: &mut Victim) -> Option<()> {
    let mut named: Vec<_> = operands(v).filter_map(|operand| operand.register()?.register.as_physical()).collect();
    named.sort_unstable();
    named.dedup();
    *v.operand(is_mask)? = custom_mask(&named);
    Some(())
}
