#include "pipeline.h"

#include "coverage.h"
#include "loader.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/AsmParser/SlotMapping.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/SubtargetFeature.h"

using namespace llvm;

namespace {

// LLVM's verifier pass, but for ending the process. As a pass, it also sees the analyses that were to be kept.
struct Verifier : MachineFunctionPass {
  static inline char ID;
  std::string *complaint = nullptr;

  Verifier() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    for (StringRef name : {"livestacks", "livevars", "slotindexes", "liveintervals"})
      usage.addUsedIfAvailableID(PassRegistry::getPassRegistry()->getPassInfo(name)->getTypeInfo());
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    countBlocks(false);
    if (complaint && !function.getProperties().hasFailsVerification()) {
      raw_string_ostream stream(*complaint);
      function.verify(this, nullptr, &stream, /*AbortOnError=*/false);
    }
    return false;
  }
};

class LivePipeline : public Pipeline {
  std::unique_ptr<TargetMachine> machine;
  LLVMContext context;
  Module module{"worker", context};
  legacy::FunctionPassManager passes{&module};
  // The pass manager owns these two.
  MachineModuleInfoWrapperPass *machineFunctions = new MachineModuleInfoWrapperPass(machine.get());
  Verifier *verifier = new Verifier;
  std::string cpu, features;

public:
  LivePipeline(const PassInfo *pass, bool isStretch, TargetMachine *machine, std::string cpu, std::string features)
      : machine(machine), cpu(cpu), features(features) {
    module.setTargetTriple(machine->getTargetTriple());
    module.setDataLayout(machine->createDataLayout());
    TargetPassConfig *config = machine->createPassConfig(passes);
    passes.add(new TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
    passes.add(config);
    passes.add(machineFunctions);
    if (pass)
      passes.add(pass->createPass());
    if (isStretch && !config->addISelPasses())
      config->addMachinePasses();
    passes.add(verifier);
    config->setInitialized();
    machine->getObjFileLowering()->Initialize(machineFunctions->getMMI().getContext(), *machine);
    passes.doInitialization();
  }

  Result run(StringRef file, bool verifiesOutput) override {
    Result result{"declined", "", ""};
    SlotMapping irSlots;
    if (Function *owner = define(file, irSlots)) {
      MachineModuleInfo &all = machineFunctions->getMMI();
      MachineFunction &function = all.getOrCreateMachineFunction(*owner);
      raw_string_ostream complaint(result.complaint), after(result.after);
      if (load(file, irSlots, function))
        result.kind = function.verify(nullptr, nullptr, &complaint, /*AbortOnError=*/false) ? "ran" : "refused";
      if (result.kind == "ran") {
        verifier->complaint = verifiesOutput ? &result.complaint : nullptr;
        countBlocks(true);
        passes.run(*owner);
        printMIR(after, all, function);
      }
      all.deleteMachineFunctionFor(*owner);
    }
    forgetIr();
    return result;
  }

private:
  // Takes the IR section off `file`. Its first function is the one that the machine code belongs to.
  Function *define(StringRef &file, SlotMapping &irSlots) {
    if (file.consume_front("--- |\n")) {
      auto [section, rest] = file.split("\n...\n");
      file = rest;
      SMDiagnostic error;
      // The IR parser needs a terminator.
      std::string ir = section.str();
      if (parseAssemblyInto(MemoryBufferRef(ir, ""), &module, nullptr, error, &irSlots) || module.empty())
        return nullptr;
    } else {
      FunctionType *type = FunctionType::get(Type::getVoidTy(context), false);
      Function *function = Function::Create(type, Function::ExternalLinkage, "f", module);
      new UnreachableInst(context, BasicBlock::Create(context, "entry", function));
    }
    codegen::setFunctionAttributes(cpu, features, module);
    return &*module.begin();
  }

  void forgetIr() {
    module.dropAllReferences();
    while (!module.empty())
      module.begin()->eraseFromParent();
    while (!module.named_metadata_empty())
      module.named_metadata_begin()->eraseFromParent();
    while (!module.global_empty())
      module.global_begin()->eraseFromParent();
  }
};

} // namespace

std::unique_ptr<Pipeline> Pipeline::create(const PassInfo *pass, bool isStretch, StringRef name, StringRef ownCpu,
                                           StringRef attrs) {
  Triple triple(Triple::normalize(name));
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(codegen::getMArch(), triple, error);
  if (!target)
    return nullptr;
  // llc's own options come later on its command line, and so they win.
  std::string cpu = codegen::getMCPU().empty() ? ownCpu.str() : codegen::getCPUStr();
  SubtargetFeatures features;
  for (StringRef feature : split(attrs, ','))
    features.AddFeature(feature);
  for (StringRef feature : codegen::getMAttrs())
    features.AddFeature(feature);
  TargetMachine *machine =
      target->createTargetMachine(triple, cpu, features.getString(), codegen::InitTargetOptionsFromCodeGenFlags(triple),
                                  codegen::getExplicitRelocModel(), codegen::getExplicitCodeModel());
  return std::make_unique<LivePipeline>(pass, isStretch, machine, cpu, features.getString());
}
