//! On RV64 an argument or a result that the IR marks `signext` or `zeroext` comes with its upper bits set, which lets
//! `riscv-opt-w-instrs` drop a `sext.w`.

use passproof_mir::ir::{IrFunction, IrModule, Passed};
use passproof_mir::{Function, Instruction, Operand, Register, SymbolKind, SymbolOperand};

use super::abi;
use crate::Target;

const FIRST_ARGUMENT: usize = 10;
const ARGUMENT_REGISTERS: usize = 8;
/// Those that the embedded ABI has too.
const SURE_REGISTERS: usize = 6;

/// Each side, with a `sext.w` of each such register as it gets it.
pub(super) fn with_promises(sides: [&Function; 2], ir: &IrModule, target: &Target) -> Option<[Function; 2]> {
    let extensions = |function: &Function| function.instructions().filter(|it| it.opcode == "ADDIW").count();
    let [before, after] = sides;
    if before.classes.is_empty() || extensions(after) >= extensions(before) {
        return None;
    }
    let arguments = extended_arguments(ir.function(&before.name)?, target, before);
    Some(sides.map(|function| {
        let mut promised = function.clone();
        for block in &mut promised.blocks {
            let with_extension = |it: Instruction| {
                let extension = returns_extended(&it, ir).then(|| extend(FIRST_ARGUMENT));
                [it].into_iter().chain(extension)
            };
            block.instructions = std::mem::take(&mut block.instructions).into_iter().flat_map(with_extension).collect();
        }
        let is_entered_once =
            function.blocks.iter().all(|it| !it.successors.iter().flatten().any(|&to| to == function.blocks[0].number));
        if let Some(entry) = promised.blocks.first_mut().filter(|_| is_entered_once) {
            let is_live =
                |number: &&usize| entry.live_ins.iter().any(|(name, _)| *name == format!("x{number}").as_str());
            let extensions: Vec<Instruction> = arguments.iter().filter(is_live).map(|&number| extend(number)).collect();
            entry.instructions.splice(0..0, extensions);
        }
        promised
    }))
}

fn extend(number: usize) -> Instruction {
    let register = Register::physical(&format!("x{number}"));
    Instruction::new("ADDIW", [register.defined().into(), register.used().into(), 0.into()])
}

fn is_extended(value: &Passed) -> bool {
    value
        .integer_bits()
        .is_some_and(|bits| (value.is_sign_extended && bits <= 32) || (value.is_zero_extended && bits < 32))
}

fn has_usual_registers(function: &IrFunction) -> bool {
    matches!(function.calling_convention(), None | Some("ccc" | "fastcc"))
}

/// The numbers of their registers, as far as each parameter is a scalar that takes one.
fn extended_arguments(declared: &IrFunction, target: &Target, function: &Function) -> Vec<usize> {
    let (mut general, mut floats, mut found) = (0, 0, Vec::new());
    // A result of more than two registers is returned through a pointer in the first.
    let returns_in_registers = !declared.result.scalar_type.is_empty() && declared.result.integer_bits() <= Some(128);
    let registers = if target.has("e") { SURE_REGISTERS } else { ARGUMENT_REGISTERS };
    for parameter in declared.parameters.iter().filter(|_| returns_in_registers && has_usual_registers(declared)) {
        match (parameter.scalar_type.as_str(), parameter.integer_bits()) {
            // It has a register of its own.
            _ if parameter.is_nest => {}
            ("float" | "double", _) if abi::float_bits(target, function) == 64 && floats < ARGUMENT_REGISTERS => {
                floats += 1
            }
            ("ptr", _) | (_, Some(..=64)) if general < registers => {
                found.extend(is_extended(parameter).then_some(FIRST_ARGUMENT + general));
                general += 1;
            }
            _ => break,
        }
    }
    found
}

fn returns_extended(call: &Instruction, ir: &IrModule) -> bool {
    let Some(Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), offset: 0, .. })) = call.operands.first()
    else {
        return false;
    };
    let result = Register::physical(&format!("x{FIRST_ARGUMENT}"));
    call.opcode == "PseudoCALL"
        && call.defs().any(|def| def.register == result && !def.is(passproof_mir::RegisterFlag::Dead))
        && ir.function(name).is_some_and(|callee| has_usual_registers(callee) && is_extended(&callee.result))
}
