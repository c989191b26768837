//! The check of the `mir_reader` target.

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Module};

/// Any text is refused with a place inside it, or is read as functions that print and read back the same.
pub fn read_mir(bytes: &[u8]) {
    let text: &str = &String::from_utf8_lossy(bytes);
    let module: Module = match Module::parse(text, "input") {
        Ok(module) => module,
        Err(error) => return assert!(error.line <= text.split('\n').count(), "{error}"),
    };
    let ir: IrModule = IrModule::parse(module.ir.as_deref().unwrap_or_default());
    for function in &module.functions {
        let printed: String = function.to_string();
        let again: Module = Module::parse(&printed, "printed").unwrap_or_else(|error| panic!("{error}\n{printed}"));
        assert!(again.functions[0].same_code(function), "{printed}");
        ask_about_memory(&ir, &function.renumbered());
    }
}

/// The IR is read only as far as it is asked about.
fn ask_about_memory(ir: &IrModule, function: &Function) {
    let accesses = || function.instructions().flat_map(|instruction| &instruction.memory);
    for (first, second) in accesses().zip(accesses().skip(1)) {
        assert_eq!(
            ir.disjoint(&function.name, first, second).is_some(),
            ir.disjoint(&function.name, second, first).is_some()
        );
        ir.dereferenceable(&function.name, first.pointer);
    }
}
