#include "recorder.h"

#include "channel.h"

#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

using namespace llvm;

namespace {

// Preserving everything, it changes neither what the other passes do nor their order.
struct Snapshot : MachineFunctionPass {
  static inline char ID;
  Recorder &recorder;
  unsigned position;
  bool always;

  Snapshot(Recorder &recorder, unsigned position, bool always)
      : MachineFunctionPass(ID), recorder(recorder), position(position), always(always) {}

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    recorder.record(function.getFunction(), position, always);
    return false;
  }
};

const PassInfo *infoOf(const Pass &pass) { return PassRegistry::getPassRegistry()->getPassInfo(pass.getPassID()); }

// Empty for a pass that LLVM does not register.
StringRef nameOf(const Pass &pass) { return infoOf(pass) ? infoOf(pass)->getPassArgument() : ""; }

// LLVM may be built without RTTI, so a pass is known by its printer.
bool changesMachineCode(Pass *pass) {
  if (infoOf(*pass) && infoOf(*pass)->isAnalysis())
    return false;
  std::unique_ptr<Pass> printer(pass->createPrinterPass(nulls(), ""));
  StringRef name = nameOf(*pass);
  return name == "machine-outliner" || (nameOf(*printer) == "machineinstr-printer" && name != "machineverifier");
}

} // namespace

Recorder::Recorder(Module &module, const MachineModuleInfo &machineFunctions)
    : module(module), machineFunctions(machineFunctions), alone("", module.getContext()) {
  alone.setTargetTriple(module.getTargetTriple());
  alone.setDataLayout(module.getDataLayout());
  for (const NamedMDNode &named : module.named_metadata())
    for (const MDNode *node : named.operands())
      alone.getOrInsertNamedMetadata(named.getName())->addOperand(const_cast<MDNode *>(node));
  for (GlobalValue &global : module.global_values())
    if (!global.hasName())
      unnamed.emplace_back(&global);
  while (any_of(module.global_values(), [&](GlobalValue &global) { return global.getName().starts_with(prefix); }))
    prefix += ".";
  for (StructType *type : module.getIdentifiedStructTypes())
    if (!type->hasName())
      type->setName("unnamed");
}

void Recorder::run() {
  std::vector<Pass *> recorded;
  copy_if(passes, std::back_inserter(recorded), changesMachineCode);
  recorded.pop_back();
  for (const Pass *pass : recorded)
    send("pass", (nameOf(*pass) + " " + pass->getPassName()).str());

  legacy::PassManager manager;
  unsigned position = 0;
  bool isAllocating = false;
  for (Pass *pass : passes) {
    bool isRecorded = position < recorded.size() && pass == recorded[position];
    bool isEnd = position + 1 == recorded.size() || nameOf(*pass) == "finalize-isel";
    // What an allocator has done shows only behind the rewriter.
    StringRef name = nameOf(*pass);
    isAllocating = name != "virtregrewriter" && (isAllocating || name == "greedy" || name == "regallocbasic");
    manager.add(pass);
    if (isRecorded && (isEnd || !isAllocating))
      manager.add(new Snapshot(*this, position, isEnd));
    position += isRecorded;
  }
  manager.run(module);

  std::string text;
  raw_string_ostream stream(text);
  nameUnnamed(true);
  module.print(stream, nullptr);
  send("module", text);
}

// A global with no name has a number only in its own module. It is lent a name while something is printed.
void Recorder::nameUnnamed(bool named) {
  for (auto [number, global] : enumerate(unnamed))
    if (global)
      global->setName(named ? prefix + std::to_string(number) : "");
}

void Recorder::record(Function &function, unsigned position, bool always) {
  const MachineFunction &code = *machineFunctions.getMachineFunction(function);
  Sent &last = sent.try_emplace(&function, Sent{sent.size(), {}, {}}).first->second;
  takeFingerprint(code, mir);
  takeFingerprint(function, ir);
  if (!always && mir == last.mir && ir == last.ir)
    return;

  // LLVM numbers the metadata of a whole module each time that it prints a function.
  auto next = std::next(function.getIterator());
  nameUnnamed(true);
  alone.getFunctionList().splice(alone.end(), module.getFunctionList(), function.getIterator());
  std::string text;
  raw_string_ostream stream(text);
  send("at", (Twine(last.number) + " " + Twine(position)).str());
  if (ir != last.ir) {
    alone.print(stream, nullptr);
    send("ir", std::exchange(text, ""));
  }
  printMIR(stream, machineFunctions, code);
  send("mir", text);
  flush();
  module.getFunctionList().splice(next, alone.getFunctionList(), function.getIterator());
  nameUnnamed(false);
  last.mir = mir;
  last.ir = ir;
}
