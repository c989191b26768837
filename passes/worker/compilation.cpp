#include "compilation.h"

#include "channel.h"
#include "recorder.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"

#include <unistd.h>

using namespace llvm;

// llc keeps these for itself. The other options come with LLVM's libraries.
static cl::opt<std::string> tripleOption("mtriple");
static cl::opt<char> levelOption("O", cl::Prefix, cl::init('2'));

bool hasWholePipelineOptions() { return tripleOption.getNumOccurrences() || levelOption.getNumOccurrences(); }

static std::unique_ptr<TargetMachine> createMachine() {
  Triple triple(Triple::normalize(tripleOption));
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(codegen::getMArch(), triple, error);
  std::optional<CodeGenOptLevel> level = CodeGenOpt::parseLevel(levelOption);
  if (!target || !level) {
    errs() << "error: " << (target ? "no such optimization level" : error) << "\n";
    return nullptr;
  }
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, codegen::getCPUStr(), codegen::getFeaturesStr(), codegen::InitTargetOptionsFromCodeGenFlags(triple),
      codegen::getExplicitRelocModel(), codegen::getExplicitCodeModel(), *level));
}

static std::unique_ptr<Module> readModule(TargetMachine &machine, LLVMContext &context) {
  SMDiagnostic error;
  auto layout = [&](StringRef, StringRef) { return machine.createDataLayout().getStringRepresentation(); };
  std::unique_ptr<Module> module = parseIRFile("-", error, context, ParserCallbacks(layout));
  if (!module) {
    error.print(nullptr, errs());
    return nullptr;
  }
  module->setTargetTriple(machine.getTargetTriple());
  if (module->getCodeModel() && !codegen::getExplicitCodeModel())
    machine.setCodeModel(*module->getCodeModel());
  codegen::setFunctionAttributes(codegen::getCPUStr(), codegen::getFeaturesStr(), *module);
  return module;
}

int compileModule() {
  sendTo(STDOUT_FILENO);
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine = createMachine();
  std::unique_ptr<Module> module = machine ? readModule(*machine, context) : nullptr;
  if (!module)
    return 1;

  const Triple &triple = machine->getTargetTriple();
  const TargetOptions &options = machine->Options;
  auto *machineFunctions = new MachineModuleInfoWrapperPass(machine.get());
  Recorder recorder(*module, machineFunctions->getMMI());
  recorder.add(new TargetLibraryInfoWrapperPass(TargetLibraryInfoImpl(triple, options.VecLib)));
  recorder.add(new RuntimeLibraryInfoWrapper(triple, options.ExceptionModel, options.FloatABIType, options.EABIVersion,
                                             options.MCOptions.ABIName, options.VecLib));
  SmallString<0> object;
  raw_svector_ostream stream(object);
  if (machine->addPassesToEmitFile(recorder, stream, nullptr, CodeGenFileType::ObjectFile, /*DisableVerify=*/true,
                                   machineFunctions)) {
    errs() << "error: the target cannot write an object file\n";
    return 1;
  }
  machine->getObjFileLowering()->Initialize(machineFunctions->getMMI().getContext(), *machine);
  recorder.run();
  send("object", object);
  flush();
  _Exit(context.getDiagHandlerPtr()->HasErrors);
}
