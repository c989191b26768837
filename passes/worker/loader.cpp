#include "loader.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/AsmParser/SlotMapping.h"
#include "llvm/CodeGen/MIRYamlMapping.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/Target/TargetMachine.h"

#include <map>

using namespace llvm;

namespace {

// LLVM's first look at a body would read every instruction only to skip it.
std::string labelsOf(StringRef body) {
  std::string labels;
  for (StringRef line : split(body, '\n'))
    if (line.starts_with("  bb."))
      labels += (line + "\n").str();
  return labels;
}

// Each step returns whether it succeeded. LLVM's own parsing functions return the opposite.
struct Reading {
  const yaml::MachineFunction &keys;
  PerFunctionMIParsingState &state;
  MachineFunction &function = state.MF;
  MachineRegisterInfo &registers = function.getRegInfo();
  MachineFrameInfo &frame = function.getFrameInfo();
  SMDiagnostic error{};
  std::vector<CalleeSavedInfo> saves{};

  bool all(StringRef body) {
    return declarations() && constants() && !parseMachineBasicBlockDefinitions(state, labelsOf(body), error) && stack() &&
           jumpTables() && !parseMachineInstructions(state, body, error) && classes() && targetKeys();
  }

  bool declarations() {
    function.setAlignment(keys.Alignment.valueOrOne());
    if (!keys.TracksRegLiveness)
      registers.invalidateLiveness();
    for (const yaml::VirtualRegisterDefinition &declared : keys.VirtualRegisters) {
      VRegInfo &known = state.getVRegInfo(declared.ID.Value);
      known.Explicit = true;
      known.Kind = VRegInfo::NORMAL;
      if (!(known.D.RC = state.Target.getRegClass(declared.Class.Value)))
        return false;
      if (!declared.PreferredRegister.Value.empty() &&
          parseRegisterReference(state, known.PreferredReg, declared.PreferredRegister.Value, error))
        return false;
      for (const yaml::FlowStringValue &name : declared.RegisterFlags) {
        uint8_t flag;
        if (state.Target.getVRegFlagValue(name.Value, flag))
          return false;
        known.Flags |= flag;
      }
      registers.noteNewVirtualRegister(known.VReg);
    }
    return all_of(keys.LiveIns, [&](const yaml::MachineFunctionLiveIn &entry) {
      Register physical;
      VRegInfo *copy = nullptr;
      StringRef name = entry.VirtualRegister.Value;
      if (parseNamedRegisterReference(state, physical, entry.Register.Value, error) ||
          (!name.empty() && parseVirtualRegisterReference(state, copy, name, error)))
        return false;
      registers.addLiveIn(physical, copy ? copy->VReg : Register());
      return true;
    });
  }

  bool constants() {
    return all_of(keys.Constants, [&](const yaml::MachineConstantPoolValue &entry) {
      const Module &module = *function.getFunction().getParent();
      Constant *value = entry.IsTargetSpecific ? nullptr : parseConstantValue(entry.Value.Value, error, module);
      if (!value)
        return false;
      Align alignment = entry.Alignment.value_or(module.getDataLayout().getPrefTypeAlign(value->getType()));
      unsigned index = function.getConstantPool()->getConstantPoolIndex(value, alignment);
      return state.ConstantPoolSlots.try_emplace(entry.ID.Value, index).second;
    });
  }

  template <typename Object> bool place(const Object &object, int index, DenseMap<unsigned, int> &slots) {
    frame.setObjectOffset(index, object.Offset);
    frame.setStackID(index, object.StackID);
    if (!object.CalleeSavedRegister.Value.empty()) {
      Register saved;
      if (parseNamedRegisterReference(state, saved, object.CalleeSavedRegister.Value, error))
        return false;
      saves.emplace_back(saved, index).setRestored(object.CalleeSavedRestored);
    }
    return slots.try_emplace(object.ID.Value, index).second;
  }

  bool stack() {
    const yaml::MachineFrameInfo &info = keys.FrameInfo;
    frame.setStackSize(info.StackSize);
    frame.setAdjustsStack(info.AdjustsStack);
    frame.setHasCalls(info.HasCalls);
    frame.setHasTailCall(info.HasTailCall);
    frame.setLocalFrameSize(info.LocalFrameSize);
    frame.setOffsetAdjustment(info.OffsetAdjustment);
    frame.setMaxCallFrameSize(info.MaxCallFrameSize == ~0u ? ~uint64_t() : info.MaxCallFrameSize);
    frame.ensureMaxAlignment(MaybeAlign(info.MaxAlignment).valueOrOne());
    for (const yaml::FixedMachineStackObject &object : keys.FixedStackObjects) {
      int index = object.Type == object.SpillSlot
                      ? frame.CreateFixedSpillStackObject(object.Size, object.Offset)
                      : frame.CreateFixedObject(object.Size, object.Offset, object.IsImmutable, object.IsAliased);
      frame.setObjectAlignment(index, object.Alignment.valueOrOne());
      if (!place(object, index, state.FixedStackObjectSlots))
        return false;
    }
    for (const yaml::MachineStackObject &object : keys.StackObjects) {
      Align alignment = object.Alignment.valueOrOne();
      Value *named = function.getFunction().getValueSymbolTable()->lookup(object.Name.Value);
      auto *alloca = dyn_cast_or_null<AllocaInst>(named);
      if (!alloca && !object.Name.Value.empty())
        return false;
      int index = object.Type == object.VariableSized
                      ? frame.CreateVariableSizedObject(alignment, alloca)
                      : frame.CreateStackObject(object.Size, alignment, object.Type == object.SpillSlot, alloca,
                                                object.StackID);
      if (object.LocalOffset)
        frame.mapLocalFrameObject(index, *object.LocalOffset);
      if (!place(object, index, state.StackObjectSlots))
        return false;
    }
    frame.setCalleeSavedInfoValid(info.IsCalleeSavedInfoValid || !saves.empty());
    frame.setCalleeSavedInfo(saves);
    return true;
  }

  bool jumpTables() {
    return all_of(keys.JumpTableInfo.Entries, [&](const yaml::MachineJumpTable::Entry &entry) {
      std::vector<MachineBasicBlock *> targets;
      for (const yaml::FlowStringValue &name : entry.Blocks)
        if (parseMBBReference(state, targets.emplace_back(), name.Value, error))
          return false;
      unsigned index = function.getOrCreateJumpTableInfo(keys.JumpTableInfo.Kind)->createJumpTableIndex(targets);
      return state.JumpTableSlots.try_emplace(entry.ID.Value, index).second;
    });
  }

  bool classes() {
    auto assign = [&](const auto &entry) {
      const VRegInfo &known = *entry.second;
      if (known.Kind != VRegInfo::NORMAL || !known.D.RC->isAllocatable())
        return false;
      registers.setRegClass(known.VReg, known.D.RC);
      if (known.PreferredReg)
        registers.setSimpleHint(known.VReg, known.PreferredReg);
      return true;
    };
    return all_of(state.VRegInfos, assign) && all_of(state.VRegInfosNamed, assign);
  }

  // A target applies its defaults here even if the function has no `machineFunctionInfo`.
  bool targetKeys() {
    SMRange place;
    return !keys.MachineFuncInfo ||
           !function.getTarget().parseMachineFunctionInfo(*keys.MachineFuncInfo, state, error, place);
  }
};

// What a MIR file does not state, but its instructions show.
struct Survey {
  bool hasPhis = false, hasTies = false, hasOpenTies = false, isSsa = true;

  explicit Survey(MachineFunction &function) {
    MachineRegisterInfo &registers = function.getRegInfo();
    for (MachineBasicBlock &block : function)
      for (MachineInstr &instruction : block)
        add(instruction, function);
    for (unsigned index : seq(registers.getNumVirtRegs())) {
      Register each = Register::index2VirtReg(index);
      isSsa &= registers.def_empty(each) || (registers.hasOneDef(each) && !registers.def_begin(each)->getSubReg());
    }
  }

  void add(MachineInstr &instruction, MachineFunction &function) {
    function.DebugInstrNumberingCount = std::max(function.DebugInstrNumberingCount, instruction.peekDebugInstrNum());
    hasPhis |= instruction.isPHI();
    function.setHasInlineAsm(function.hasInlineAsm() || instruction.isInlineAsm());
    function.setHasFakeUses(function.hasFakeUses() || instruction.isFakeUse());
    for (MachineOperand &operand : instruction.operands()) {
      if (operand.isRegMask())
        function.getRegInfo().addPhysRegsUsedFromRegMask(operand.getRegMask());
      if (!operand.isReg() || !operand.getReg() || !operand.isUse() || !operand.isTied())
        continue;
      hasTies = true;
      unsigned def = instruction.findTiedOperandIdx(operand.getOperandNo());
      hasOpenTies |= instruction.getOperand(def).getReg() != operand.getReg();
    }
  }
};

void setProperties(MachineFunction &function, const yaml::MachineFunction &keys) {
  using Property = MachineFunctionProperties::Property;
  Survey survey(function);
  const std::pair<Property, bool> properties[] = {
      {Property::NoPHIs, keys.NoPHIs.value_or(!survey.hasPhis)},
      {Property::IsSSA, keys.IsSSA.value_or(survey.isSsa)},
      {Property::NoVRegs, keys.NoVRegs.value_or(function.getRegInfo().getNumVirtRegs() == 0)},
      {Property::TiedOpsRewritten, survey.hasTies && !survey.hasOpenTies},
      {Property::FailsVerification, keys.FailsVerification},
      {Property::TracksDebugUserValues, keys.TracksDebugUserValues},
  };
  for (auto [property, holds] : properties)
    holds ? function.getProperties().set(property) : function.getProperties().reset(property);
}

} // namespace

bool load(StringRef document, const SlotMapping &irSlots, MachineFunction &function) {
  // The body never meets the YAML parser, which is slow.
  auto [header, body] = document.split("\nbody: |\n");
  body.consume_back("...\n");
  yaml::MachineFunction keys;
  keys.MachineFuncInfo.reset(function.getTarget().createDefaultFuncInfoYAML());
  yaml::Input input(header);
  input.setContext(&input);
  if ((input >> keys).error())
    return false;
  function.getFunction().setName(keys.Name);

  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(body, "", /*RequiresNullTerminator=*/false), SMLoc());
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  // All subtargets of a target have the same names.
  static std::map<const Target *, PerTargetMIParsingState> names;
  PerFunctionMIParsingState state(function, sources, irSlots,
                                  names.try_emplace(&function.getTarget().getTarget(), subtarget).first->second);
  if (!Reading{keys, state}.all(body))
    return false;
  function.getRegInfo().freezeReservedRegs();
  setProperties(function, keys);
  function.setUseDebugInstrRef(false);
  subtarget.mirFileLoaded(function);
  return true;
}
