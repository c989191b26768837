// Reads MIR with name tables that are built once. LLVM's MIRParser builds them for each file.

#pragma once

#include "llvm/CodeGen/MIRParser/MIParser.h"

// Fills `function` from its document. It heeds only the keys that passes/src/worker/scope.rs lets through.
// The function's subtarget must last as long as the process.
bool load(llvm::StringRef document, const llvm::SlotMapping &irSlots, llvm::MachineFunction &function);
