//! Makes a function fit to be finished by llc among others, with what it claims left in place.

use passproof_mir::{Function, Instruction, MemoryOperand, Name, Operand, Pointer, Property, SymbolKind};
use passproof_semantics::{Target, Trait};

use crate::Driver;
use crate::confirm::lowering::close_dead_ends;
use crate::image::Way;

const MOST_SYMBOLS: usize = 256;
const FIRST_SYMBOL: u128 = 0x0800_0000;
const SYMBOL_BYTES: u128 = 0x4000;

/// The globals and external symbols of some functions. The linker knows each by its position.
pub(super) struct Symbols(Vec<Name>);

impl Symbols {
    pub fn of<'f>(functions: impl Iterator<Item = &'f Function>) -> Result<Self, &'static str> {
        let mut names = Vec::new();
        for name in functions.flat_map(Function::instructions).flat_map(|it| &it.operands).filter_map(symbol_name) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.len() > MOST_SYMBOLS { Err("it has too many symbols") } else { Ok(Self(names)) }
    }

    pub fn definitions() -> impl Iterator<Item = (String, u128)> {
        (0..MOST_SYMBOLS).map(|index| (format!("symbol{index}"), address(index)))
    }

    pub fn addresses(&self) -> impl Iterator<Item = (Name, u128)> {
        self.0.iter().enumerate().map(|(index, &name)| (name, address(index)))
    }

    fn plain(&self, name: Name) -> Option<Name> {
        self.0.iter().position(|&known| known == name).map(|index| format!("symbol{index}").as_str().into())
    }
}

fn address(index: usize) -> u128 {
    FIRST_SYMBOL + SYMBOL_BYTES * index as u128
}

pub(super) fn symbol_name(operand: &Operand) -> Option<Name> {
    let Operand::Symbol(symbol) = operand else { return None };
    let (SymbolKind::Global(name) | SymbolKind::External(name)) = symbol.kind else { return None };
    Some(name)
}

fn has_virtual_registers(function: &Function) -> bool {
    function.instructions().flat_map(Instruction::registers).any(|it| it.register.as_virtual().is_some())
}

/// What keeps llc from making right code of it, whatever it claims.
pub(super) fn obstacle(driver: &Driver, function: &Function) -> Option<&'static str> {
    let is_label =
        |operand: &Operand| matches!(operand, Operand::Symbol(it) if matches!(it.kind, SymbolKind::Label(_)));
    for instruction in function.instructions().filter(|it| !it.opcode.ends_with("_LABEL")) {
        if instruction.opcode.starts_with("INLINEASM") || instruction.operands.iter().any(is_label) {
            return Some("it has inline assembly, or takes the address of a label");
        }
        if driver.unallocatable.contains(&instruction.opcode.as_str()) && has_virtual_registers(function) {
            return Some("llc cannot allocate the registers of one of its opcodes");
        }
    }
    None
}

/// Whether llc has to lay out the frame of *before*.
pub(super) fn awaits_frame(before: &Function, afters: &[Function]) -> bool {
    let needs_layout = |it: &Instruction| it.opcode.contains("ADJCALLSTACK") || it.has_frame_index();
    has_virtual_registers(before)
        || before.instructions().any(needs_layout)
        || afters.first().is_some_and(|after| gains_frame(before, after))
}

pub(super) fn gains_frame(before: &Function, after: &Function) -> bool {
    after.frame.stack_size > before.frame.stack_size || (after.frame.has_saves() && !before.frame.has_saves())
}

/// The function without its ties to the IR, and where llc starts on it.
pub(super) fn prepared(
    driver: &Driver,
    target: &Target,
    function: &Function,
    name: String,
    symbols: &Symbols,
    awaits_frame: bool,
) -> (Function, &'static str) {
    // Hexagon always reserves it, and saves registers in pairs that the lists name by their halves.
    let is_reserved = !driver.has_packets() && reserves_frame_pointer(function);
    let ir_attributes = is_reserved.then(|| r#""frame-pointer"="all""#.into());
    let mut function = Function { name, other_keys: String::new(), ir_attributes, ..function.clone() };
    let is = |it: &Instruction, property| target.row(it.opcode).is_some_and(|row| row.is(property));
    let acts = |it: &Instruction| it.opcode == "BUNDLE" || !(is(it, Trait::Meta) || it.opcode.ends_with("_LABEL"));
    function.frame.objects.iter_mut().for_each(|object| (object.name, object.other_keys) = (None, None));
    for block in &mut function.blocks {
        block.name = None;
        block.attributes = block.attributes.and_then(without_ir_blocks);
        block.instructions.retain(|it| acts(it) || it.opcode.starts_with("LIFETIME_"));
    }
    for instruction in function.instructions_mut() {
        let callee = [Trait::Call, Trait::Return, Trait::Branch]
            .into_iter()
            .any(|it| is(instruction, it))
            .then(|| Way::Branched.pad());
        instruction.trailer = None;
        (driver.respell)(instruction);
        instruction.memory.iter_mut().for_each(|operand| forget_ir(operand, symbols));
        for operand in &mut instruction.operands {
            let Operand::Symbol(symbol) = operand else { continue };
            let (SymbolKind::Global(name) | SymbolKind::External(name)) = &mut symbol.kind else { continue };
            *name = callee.map(Name::from).or(symbols.plain(*name)).unwrap_or(*name);
        }
    }
    // llc labels a block only if something goes there, which the set-up of a hardware loop and a table may not.
    let set_ups = function.instructions().filter(|it| !is(it, Trait::Branch) && it.opcode != "PHI");
    let mut named: Vec<_> = set_ups.flat_map(|it| it.operands.iter().copied()).collect();
    named.extend(function.jump_tables.iter().flat_map(|(_, blocks)| blocks).map(|&number| Operand::Block(number)));
    for block in function.blocks.iter_mut().filter(|block| named.contains(&Operand::Block(block.number))) {
        block.attributes = Some("machine-block-address-taken".into());
    }
    close_dead_ends(driver, target, &mut function);
    let is_bundled = function.instructions().any(|it| matches!(it.opcode.as_str(), "BUNDLE" | "t2IT"));
    let start = if has_virtual_registers(&function) {
        let is_ssa = function.implies(Property::Ssa) && !function.denied.has(Property::Ssa);
        match (is_ssa, function.implies(Property::NoPhis)) {
            (true, _) => "-start-after=finalize-isel",
            (false, false) => "-start-before=livevars",
            (false, true) => "-start-before=twoaddressinstruction",
        }
    } else if awaits_frame {
        "-start-before=prologepilog"
    } else if is_bundled {
        // LLVM's verifier refuses the liveness of LLVM's own packets.
        function.tracks_liveness &= !driver.has_packets();
        driver.finishing.1
    } else {
        "-start-after=prologepilog"
    };
    if !has_virtual_registers(&function) {
        function.classes.clear();
        function.declarations.clear();
        function.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
    }
    (function, start)
}

/// The prologue saves it, and as it is reserved, no block lists it as live.
fn reserves_frame_pointer(function: &Function) -> bool {
    let is_listed = |register| function.blocks.iter().flat_map(|block| &block.live_ins).any(|it| it.0 == register);
    function.frame.objects.iter().filter_map(|object| object.saved_register).any(|register| !is_listed(register))
}

fn without_ir_blocks(attributes: Name) -> Option<Name> {
    let kept: Vec<_> = attributes.split(", ").filter(|attribute| !attribute.contains("%ir-block.")).collect();
    (!kept.is_empty()).then(|| kept.join(", ").as_str().into())
}

fn forget_ir(operand: &mut MemoryOperand, symbols: &Symbols) {
    (operand.tbaa, operand.alias_scope, operand.noalias, operand.other_metadata) = (None, None, None, None);
    let pointer = match operand.pointer {
        Pointer::Global(name) => symbols.plain(name).map(Pointer::Global),
        Pointer::Value(_) | Pointer::Constant(_) | Pointer::Custom(_) => None,
        Pointer::Table(name) if name.starts_with("call-entry") => None,
        kept @ (Pointer::Unknown
        | Pointer::Stack(_)
        | Pointer::FixedStack(_)
        | Pointer::CallFrame
        | Pointer::Table(_)) => Some(kept),
    };
    match pointer {
        Some(pointer) => operand.pointer = pointer,
        None => (operand.pointer, operand.offset, operand.base_alignment) = (Pointer::Unknown, 0, None),
    }
}
