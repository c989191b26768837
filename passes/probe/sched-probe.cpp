// Prints what LLVM's scheduling model says of the first instruction of each function, as JSON Lines.
//
//     sched-probe TRIPLE CPU ATTRS < functions.mir

#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/SelectionDAG.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#define AARCH64_PREDICATES(X)                                                                                          \
  X(hasShiftedReg) X(hasExtendedReg) X(isScaledAddr) X(isExynosScaledAddr) X(isExynosArithFast) X(isExynosLogicFast)   \
  X(isExynosLogicExFast) X(isExynosResetFast) X(isFalkorShiftExtFast) X(isZeroIdiom) X(isZeroFPIdiom) X(isCopyIdiom)   \
  X(isGPRZero) X(isGPRCopy) X(isFPRCopy)

// LLVM installs no header for these, but its static archives hold them.
namespace llvm {
struct AArch64InstrInfo {
#define DECLARE(name) static bool name(const MachineInstr &);
  AARCH64_PREDICATES(DECLARE)
  DECLARE(isQForm)
  static bool isFpOrNEON(const MachineInstr &);
};
struct ARMBaseInstrInfo {
  bool isSwiftFastImmShift(const MachineInstr *) const;
};
} // namespace llvm

using namespace llvm;

static json::Object predicates(const MachineInstr &instruction, const TargetSubtargetInfo &subtarget) {
  json::Object answers;
  const TargetInstrInfo *info = subtarget.getInstrInfo();
  if (subtarget.getTargetTriple().isAArch64()) {
#define ASK(name) answers[#name] = AArch64InstrInfo::name(instruction);
    AARCH64_PREDICATES(ASK)
    answers["ExynosQFormPred"] = AArch64InstrInfo::isQForm(instruction);
    answers["ExynosFPPred"] = AArch64InstrInfo::isFpOrNEON(instruction);
    return answers;
  }
  answers["IsPredicatedPred"] = info->isPredicated(instruction);
  // It takes operand 3 for a number without looking.
  if (instruction.getNumOperands() < 4 || instruction.getOperand(3).isImm())
    answers["isSwiftFastImmShift"] = reinterpret_cast<const ARMBaseInstrInfo *>(info)->isSwiftFastImmShift(&instruction);
  return answers;
}

// The latency that instruction selection sees, which asks about nodes and not about instructions.
static json::Value selectionLatency(MachineModuleInfo &modules, MachineInstr &writer, unsigned written,
                                    MachineInstr &reader, unsigned read) {
  MachineFunction &function = *writer.getMF();
  const InstrItineraryData *itineraries = function.getSubtarget().getInstrItineraryData();
  if (!itineraries || itineraries->isEmpty() || writer.isCopy() || reader.isCopy())
    return nullptr;
  OptimizationRemarkEmitter remarks(&function.getFunction(), nullptr);
  SelectionDAG graph(function.getTarget(), CodeGenOptLevel::Default);
  graph.init(function, remarks, static_cast<Pass *>(nullptr), nullptr, nullptr, nullptr, nullptr, modules, nullptr);
  auto node = [&](const MachineInstr &instruction) {
    SmallVector<SDValue> operands;
    for (const MachineOperand &operand : instruction.explicit_uses())
      operands.push_back(operand.isImm() ? graph.getTargetConstant(uint32_t(operand.getImm()), SDLoc(), MVT::i32)
                                         : graph.getUNDEF(MVT::i32));
    return graph.getMachineNode(instruction.getOpcode(), SDLoc(), MVT::i32, operands);
  };
  const TargetInstrInfo *info = function.getSubtarget().getInstrInfo();
  return info->getOperandLatency(itineraries, node(writer), written, node(reader), read);
}

static json::Object describe(MachineFunction &function, MachineModuleInfo &modules) {
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  TargetSchedModel model;
  model.init(&subtarget);
  MachineInstr &first = function.front().front();
  json::Array uses;
  if (MachineInstr *second = first.getNextNode())
    for (const MachineOperand &def : first.all_defs())
      for (const MachineOperand &use : second->all_uses())
        if (use.getReg() && def.getReg() && subtarget.getRegisterInfo()->regsOverlap(def.getReg(), use.getReg())) {
          unsigned written = def.getOperandNo(), read = use.getOperandNo();
          uses.push_back(json::Object{{"written", written},
                                      {"read", read},
                                      {"latency", model.computeOperandLatency(&first, written, second, read)},
                                      {"selection_latency", selectionLatency(modules, first, written, *second, read)}});
        }
  // TargetSchedModel takes a fixed count from an itinerary without asking the target, which may know better.
  unsigned microOps = model.hasInstrItineraries()
                          ? subtarget.getInstrInfo()->getNumMicroOps(model.getInstrItineraries(), first)
                          : model.getNumMicroOps(&first);
  return json::Object{{"predicates", predicates(first, subtarget)},
                      {"micro_ops", microOps},
                      {"latency", model.computeInstrLatency(&first)},
                      {"uses", std::move(uses)}};
}

static int fail(const Twine &cause) {
  errs() << cause << "\n";
  return 1;
}

int main(int count, char **arguments) {
  if (count == 2 && StringRef(arguments[1]) == "--version") {
    outs() << "LLVM version " LLVM_VERSION_STRING "\n";
    return 0;
  }
  if (count != 4)
    return fail("usage: sched-probe TRIPLE CPU ATTRS < functions.mir");
#define INITIALIZE(name) LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), LLVMInitialize##name##TargetMC()
  INITIALIZE(AArch64);
  INITIALIZE(ARM);

  Triple triple(Triple::normalize(arguments[1]));
  std::string cause;
  const Target *target = TargetRegistry::lookupTarget(triple, cause);
  if (!target)
    return fail(cause);
  std::unique_ptr<TargetMachine> machine(target->createTargetMachine(triple, arguments[2], arguments[3], {}, {}));

  LLVMContext context;
  SMDiagnostic diagnostic;
  std::unique_ptr<MIRParser> parser = createMIRParserFromFile("-", diagnostic, context);
  std::unique_ptr<Module> module = parser ? parser->parseIRModule() : nullptr;
  if (!module)
    return fail("cannot read the functions");
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  MachineModuleInfo modules(machine.get());
  if (parser->parseMachineFunctions(*module, modules))
    return 1;
  for (Function &function : *module)
    outs() << json::Value(describe(*modules.getMachineFunction(function), modules)) << "\n";
}
