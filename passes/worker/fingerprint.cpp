#include "fingerprint.h"

#include "llvm/CodeGen/MIRYamlMapping.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

template <typename... Values> void add(Fingerprint &words, Values... values) { (words.push_back(uint64_t(values)), ...); }

void addProperties(const MachineFunction &function, Fingerprint &words) {
  std::string text;
  raw_string_ostream stream(text);
  function.getProperties().print(stream);
  std::unique_ptr<yaml::MachineFunctionInfo> info(function.getTarget().convertFuncInfoToYAML(function));
  if (info) {
    yaml::Output output(stream);
    output << info;
  }
  add(words, hash_value(text), function.getAlignment().value(), function.hasWinCFI(), function.getCallSitesInfo().size(),
      function.DebugValueSubstitutions.size());
}

void addRegisters(const MachineRegisterInfo &registers, Fingerprint &words) {
  for (unsigned index = 0; index < registers.getNumVirtRegs(); ++index) {
    Register each = Register::index2VirtReg(index);
    add(words, registers.getRegClassOrRegBank(each).getOpaqueValue(), registers.getSimpleHint(each).id(),
        registers.getType(each).getUniqueRAWLLTData());
  }
  for (auto [physical, copy] : registers.liveins())
    add(words, physical.id(), copy.id());
  if (registers.isUpdatedCSRsInitialized())
    for (const MCPhysReg *saved = registers.getCalleeSavedRegs(); *saved; ++saved)
      add(words, *saved);
}

void addFrame(const MachineFrameInfo &frame, Fingerprint &words) {
  add(words, frame.getStackSize(), frame.getOffsetAdjustment(), frame.getMaxAlign().value(), frame.adjustsStack(),
      frame.hasCalls(), frame.isMaxCallFrameSizeComputed(), frame.getMaxCallFrameSize(), frame.hasOpaqueSPAdjustment(),
      frame.hasTailCall(), frame.isFrameAddressTaken(), frame.isReturnAddressTaken(), frame.isCalleeSavedInfoValid(),
      frame.getLocalFrameSize(), frame.getLocalFrameObjectCount(), frame.getStackProtectorIndex());
  for (const SaveRestorePoints *points : {&frame.getSavePoints(), &frame.getRestorePoints()})
    for (const auto &point : *points)
      add(words, point.first->getNumber());
  for (const CalleeSavedInfo &saved : frame.getCalleeSavedInfo())
    add(words, saved.getReg().id(), saved.isRestored());
  for (int object = frame.getObjectIndexBegin(); object < frame.getObjectIndexEnd(); ++object)
    if (!frame.isDeadObjectIndex(object))
      add(words, object, frame.getObjectOffset(object), frame.getObjectSize(object), frame.getObjectAlign(object).value(),
          frame.getStackID(object), frame.isImmutableObjectIndex(object), frame.getObjectAllocation(object));
}

void addTables(const MachineFunction &function, Fingerprint &words) {
  for (const MachineConstantPoolEntry &constant : function.getConstantPool()->getConstants())
    add(words, constant.Val.ConstVal, constant.getAlign().value());
  if (const MachineJumpTableInfo *tables = function.getJumpTableInfo())
    for (const MachineJumpTableEntry &table : tables->getJumpTables())
      for (const MachineBasicBlock *target : table.MBBs)
        add(words, target->getNumber());
}

void addOperand(const MachineOperand &operand, Fingerprint &words) {
  if (operand.isReg()) {
    uint64_t flags = 0;
    for (bool flag : {operand.isDef(), operand.isImplicit(), operand.isKill(), operand.isDead(), operand.isUndef(),
                      operand.isInternalRead(), operand.isEarlyClobber(), operand.isDebug(), operand.isTied(),
                      operand.getReg().isPhysical() && operand.isRenamable()})
      flags = flags << 1 | flag;
    add(words, flags << 48 | uint64_t(operand.getSubReg()) << 32 | operand.getReg().id());
  } else if (operand.isImm()) {
    add(words, operand.getImm(), operand.getTargetFlags());
  } else if (operand.isMBB()) {
    add(words, operand.getMBB()->getNumber(), operand.getTargetFlags());
  } else {
    add(words, hash_value(operand));
  }
}

void addInstruction(const MachineInstr &instruction, Fingerprint &words) {
  add(words, uint64_t(instruction.getFlags()) << 32 | instruction.getOpcode(), instruction.getDebugLoc().get());
  for (const MachineOperand &operand : instruction.operands())
    addOperand(operand, words);
  for (const MachineMemOperand *memory : instruction.memoperands()) {
    AAMDNodes alias = memory->getAAInfo();
    add(words, memory->getOpaqueValue(), memory->getOffset(), memory->getFlags(), memory->getBaseAlign().value(),
        memory->getMemoryType().getUniqueRAWLLTData(), alias.TBAA, alias.Scope, alias.NoAlias);
  }
}

void addBlock(const MachineBasicBlock &block, Fingerprint &words) {
  add(words, block.getNumber(), block.getBasicBlock(), block.getAlignment().value(), block.isEHPad(),
      block.hasAddressTaken(), block.getCallFrameSize());
  for (auto successor = block.succ_begin(); successor != block.succ_end(); ++successor)
    add(words, (*successor)->getNumber(), block.getSuccProbability(successor).getNumerator());
  for (const MachineBasicBlock::RegisterMaskPair &live : block.liveins_dbg())
    add(words, live.PhysReg.id(), live.LaneMask.getAsInteger());
  for (const MachineInstr &instruction : block.instrs())
    addInstruction(instruction, words);
}

} // namespace

void takeFingerprint(const MachineFunction &function, Fingerprint &words) {
  words.clear();
  addProperties(function, words);
  addRegisters(function.getRegInfo(), words);
  addFrame(function.getFrameInfo(), words);
  addTables(function, words);
  for (const MachineBasicBlock &block : function)
    addBlock(block, words);
}

void takeFingerprint(const Function &function, Fingerprint &words) {
  words.clear();
  add(words, function.getAttributes().getRawPointer());
  for (const Instruction &instruction : instructions(function)) {
    add(words, &instruction);
    for (const Value *operand : instruction.operand_values())
      add(words, operand);
  }
}
