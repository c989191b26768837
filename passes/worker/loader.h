// Reads MIR with name tables that are built once. LLVM's MIRParser builds them for each file.

#pragma once

#include "llvm/CodeGen/MIRParser/MIParser.h"

#include <map>

class Loader {
  std::map<const llvm::TargetSubtargetInfo *, llvm::PerTargetMIParsingState> names;

public:
  // Fills `function` from its document. It heeds only the keys that passes/src/worker/scope.rs lets through.
  bool load(llvm::StringRef document, const llvm::SlotMapping &irSlots, llvm::MachineFunction &function);
};
