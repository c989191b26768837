//! Which functions the worker reads just as llc does. `passes/worker/loader.cpp` heeds no other keys than these.

use passproof_mir::ir::IrModule;
use passproof_mir::{DEBUG_METADATA, Function, Instruction, Module, Name, Operand, Pointer, SymbolKind, SymbolOperand};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::llc::Options;

pub(super) const NEEDS_IR: &str = "an IR section";
pub(super) const OTHER_KEYS: &str = "keys that it does not read";
pub(super) const NOT_READ: &str = "text that it does not read";

const FUNCTION_KEYS: [&str; 4] = ["alignment", "failsVerification", "tracksDebugUserValues", "machineFunctionInfo"];
const FRAME_KEYS: [&str; 7] = [
    "maxAlignment",
    "adjustsStack",
    "hasCalls",
    "maxCallFrameSize",
    "hasTailCall",
    "localFrameSize",
    "offsetAdjustment",
];
const OBJECT_KEYS: [&str; 3] = ["callee-saved-restored", "local-offset", "stack-id"];

/// Whether the worker reads all keys of the function.
pub fn takes(function: &Function) -> bool {
    let is_known = |entry: &str, known: &[&str]| entry.split_once(':').is_some_and(|(key, _)| known.contains(&key));
    let has_only = |lines: &str, known: &[&str]| {
        lines.lines().filter(|line| !line.starts_with(' ')).all(|line| is_known(line, known))
    };
    let is_plain =
        |keys: Option<Name>| keys.is_none_or(|keys| keys.split(',').all(|entry| is_known(entry.trim(), &OBJECT_KEYS)));
    has_only(&function.other_keys, &FUNCTION_KEYS)
        && has_only(&function.frame.other_keys, &FRAME_KEYS)
        && function.frame.objects.iter().all(|object| is_plain(object.other_keys))
        && function.declarations.iter().all(|each| each.other_keys.is_none_or(|keys| keys.starts_with("flags:")))
        && function.types.is_empty()
}

/// An IR section as passproof writes it for functions that have none: empty functions, and opaque variables.
#[derive(Default)]
struct MadeUp<'a> {
    attributes: FxHashMap<&'a str, &'a str>,
    variables: FxHashSet<&'a str>,
}

impl<'a> MadeUp<'a> {
    fn read(ir: &'a str) -> Option<Self> {
        let mut all = Self::default();
        let is_usual =
            |line: &str| line.is_empty() || line.starts_with("target triple = ") || DEBUG_METADATA.contains(&line);
        for line in ir.lines().filter(|line| !is_usual(line)) {
            if let Some(name) = line.strip_suffix(" = external global [1024 x i8], align 16") {
                all.variables.insert(name.strip_prefix('@')?);
                continue;
            }
            let (name, rest) = line.strip_prefix("define void @")?.split_once("()")?;
            all.attributes.insert(name, rest.strip_suffix(" unreachable }")?.split_once(" { entry:")?.0);
        }
        Some(all)
    }

    fn declares_globals_of(&self, instruction: &Instruction) -> bool {
        let as_operands = instruction.operands.iter().filter_map(|operand| match operand {
            Operand::Symbol(SymbolOperand { kind: SymbolKind::Global(name), .. }) => Some(*name),
            _ => None,
        });
        let as_pointers = instruction.memory.iter().filter_map(|memory| match memory.pointer {
            Pointer::Global(name) => Some(name),
            _ => None,
        });
        as_operands.chain(as_pointers).all(|name| self.variables.contains(name.as_str()))
    }
}

/// Whether the IR says no more than what passproof writes for functions that have none. The worker takes no other.
pub fn is_made_up(ir: &str) -> bool {
    MadeUp::read(ir).is_some()
}

/// Each function as it runs with no IR section, and its options then; `None` for one that needs the section.
pub fn standalone(options: &Options, module: &Module) -> Vec<Option<(Options, Function)>> {
    let Some(ir) = &module.ir else {
        return module.functions.iter().map(|function| Some((options.clone(), function.clone()))).collect();
    };
    let Some(made_up) = MadeUp::read(ir) else { return vec![None; module.functions.len()] };
    let facts: IrModule = IrModule::parse(ir);
    let alloca_space =
        ir.split_once("addrspace(").and_then(|(_, rest)| rest.split_once(')')?.0.parse().ok()).unwrap_or(0);
    let alone = |function: &Function| {
        let is_for_options =
            |word: &&str| word.starts_with("\"target-cpu\"") || word.starts_with("\"target-features\"");
        let words = made_up.attributes.get(function.name.as_str())?.split_whitespace();
        let attributes: String = words.filter(|word| !is_for_options(word)).collect::<Vec<_>>().join(" ");
        let ir_attributes: Option<Name> = (!attributes.is_empty()).then(|| attributes.into());
        function.instructions().all(|instruction| made_up.declares_globals_of(instruction)).then(|| {
            (
                options.for_function(Some(&facts), &function.name),
                Function { ir_attributes, alloca_space, ..function.clone() },
            )
        })
    };
    module.functions.iter().map(alone).collect()
}
