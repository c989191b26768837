// Sends each function's MIR after each machine pass that has changed it.

#pragma once

#include "fingerprint.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"

namespace llvm {
class MachineModuleInfo;
}

// Stands in for the pass manager while a target builds its pipeline.
class Recorder : public llvm::legacy::PassManagerBase {
public:
  Recorder(llvm::Module &module, const llvm::MachineModuleInfo &machineFunctions);
  void add(llvm::Pass *pass) override { passes.push_back(pass); }
  // Runs the passes. The last machine pass among them must be the one that emits the code.
  void run();
  // `position` counts the machine passes.
  void record(llvm::Function &function, unsigned position, bool always);

private:
  // A function as it was last sent.
  struct Sent {
    unsigned number;
    Fingerprint mir, ir;
  };

  void nameUnnamed(bool named);

  llvm::Module &module;
  const llvm::MachineModuleInfo &machineFunctions;
  std::vector<llvm::Pass *> passes;
  llvm::DenseMap<const llvm::Function *, Sent> sent;
  Fingerprint mir, ir;
  // Holds one function while it is printed.
  llvm::Module alone;
  std::vector<llvm::WeakVH> unnamed;
  // No name of the module begins with it.
  std::string prefix = "unnamed.";
};
