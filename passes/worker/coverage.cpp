#include "coverage.h"

#include "llvm/Config/Targets.h"

#include "llvm/Support/CommandLine.h"

static llvm::cl::list<std::string> hookPrefixes("watch-hooks", llvm::cl::CommaSeparated,
                                                llvm::cl::desc("How the names of the target's classes begin"));

#if defined(__x86_64__) && defined(__linux__) && LLVM_HAS_X86_TARGET

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ELF.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"

#include <csignal>
#include <map>
#include <set>
#include <sys/mman.h>
#include <unistd.h>

// The names of the functions that each of LLVM's source files defines, a line each, with an empty line between files.
extern "C" const char sourceFiles[];
asm(".pushsection .rodata; sourceFiles: .incbin \"" SOURCE_FILES "\"; .byte 0; .popsection");

using namespace llvm;

namespace {

constexpr uint8_t BREAKPOINT = 0xcc;

// The program is linked at a fixed address, so a symbol's value is where its code is.
struct Symbol {
  StringRef name;
  uint64_t start, size;
};

struct Block {
  uint8_t *start;
  uint8_t firstByte;
};

// By address.
std::vector<Block> blocks;
// The signal handler adds to it, within the room that was reserved.
std::vector<unsigned> newBlocks;
bool isCounting = false;

std::vector<Symbol> functionsOf(const MemoryBuffer &program) {
  auto elf = cantFail(object::ELF64LEFile::create(program.getBuffer()));
  std::vector<Symbol> functions;
  for (const auto &section : cantFail(elf.sections())) {
    if (section.sh_type != ELF::SHT_SYMTAB)
      continue;
    StringRef names = cantFail(elf.getStringTableForSymtab(section));
    for (const auto &symbol : cantFail(elf.symbols(&section)))
      if (symbol.getType() == ELF::STT_FUNC && symbol.st_size > 0)
        functions.push_back({cantFail(symbol.getName(names)), symbol.st_value, symbol.st_size});
  }
  return functions;
}

// The functions of the source file that has one at `address`, by address.
std::vector<Symbol> fileAround(uint64_t address, const std::vector<Symbol> &functions) {
  auto anchor = find_if(functions, [&](const Symbol &each) { return each.start == address; });
  StringRef files(sourceFiles);
  size_t line = anchor == functions.end() ? StringRef::npos : files.find(("\n" + anchor->name + "\n").str());
  if (line == StringRef::npos)
    return {};
  DenseMap<StringRef, const Symbol *> chosen;
  for (StringRef name : split(files.slice(files.take_front(line + 1).rfind("\n\n"), files.find("\n\n", line)), '\n'))
    chosen[name] = nullptr;
  // Other files may have local functions of the same names, but the linker keeps each file's code together.
  auto distance = [&](const Symbol *each) { return each ? AbsoluteDifference(each->start, address) : UINT64_MAX; };
  for (const Symbol &each : functions)
    if (auto entry = chosen.find(each.name); entry != chosen.end() && distance(&each) < distance(entry->second))
      entry->second = &each;
  std::vector<Symbol> file;
  for (const Symbol *each : make_second_range(chosen))
    if (each)
      file.push_back(*each);
  sort(file, [](auto &a, auto &b) { return std::tie(a.start, a.name) < std::tie(b.start, b.name); });
  file.erase(unique(file, [](auto &a, auto &b) { return a.start == b.start; }), file.end());
  return file;
}

// Without parameters or namespaces that say nothing, such as `SILoadStoreOptimizer::mergeRead2Pair`.
std::string plainName(StringRef mangled) {
  std::string name = mangled.str();
  ItaniumPartialDemangler demangler;
  if (char *text = demangler.partialDemangle(name.c_str()) ? nullptr : demangler.getFunctionName(nullptr, nullptr)) {
    name = text;
    free(text);
  }
  for (StringRef noise : {"(anonymous namespace)::", "llvm::"})
    for (size_t at; (at = name.find(noise)) != std::string::npos;)
      name.erase(at, noise.size());
  return name;
}

// The classes of the other passes that a file holds, each as the start of its members' names.
struct Neighbours : PassRegistrationListener {
  const PassInfo &own;
  ArrayRef<Symbol> file;
  std::vector<std::string> prefixes;

  Neighbours(const PassInfo &own, ArrayRef<Symbol> file) : own(own), file(file) { enumeratePasses(); }

  void passEnumerate(const PassInfo *pass) override {
    for (const Symbol &each : file)
      if (pass != &own && each.start == reinterpret_cast<uint64_t>(pass->getNormalCtor())) {
        std::string constructor = plainName(each.name);
        StringRef name = StringRef(constructor).split('<').second;
        prefixes.push_back((name.substr(0, name.find_first_of(",>")) + "::").str());
      }
  }
};

// What no input has a say in: making, registering, naming and ending the pass, and the new pass manager's way in.
bool isPlumbing(StringRef name, StringRef mangled) {
  bool isForRegistry = name.starts_with("initialize") || name.starts_with("create");
  return name.starts_with("callDefaultCtor<") || name.starts_with("_GLOBAL__") || name.contains("::~") ||
         name.ends_with("::getPassName") || name.ends_with("Pass::run") || name.ends_with("PassOnce") ||
         (isForRegistry && mangled.starts_with("_ZN4llvm") && !name.contains("::"));
}

// Whether it is a member of a class through which passes ask the target, such as `ARMBaseInstrInfo`.
bool isHook(StringRef mangled) {
  unsigned length;
  if (!(mangled.consume_front("_ZNK4llvm") || mangled.consume_front("_ZN4llvm")) || mangled.consumeInteger(10, length))
    return false;
  StringRef owner = mangled.take_front(length);
  return (owner.ends_with("InstrInfo") || owner.ends_with("RegisterInfo") || owner.ends_with("FrameLowering")) &&
         !owner.contains("Gen") && any_of(hookPrefixes, [&](StringRef prefix) { return owner.starts_with(prefix); });
}

class Disassembler {
  Triple triple{"x86_64-unknown-linux-gnu"};
  std::string error;
  const Target &target = *TargetRegistry::lookupTarget(triple, error);
  MCTargetOptions options;
  std::unique_ptr<MCRegisterInfo> registers{target.createMCRegInfo(triple)};
  std::unique_ptr<MCAsmInfo> syntax{target.createMCAsmInfo(*registers, triple, options)};
  std::unique_ptr<MCSubtargetInfo> subtarget{target.createMCSubtargetInfo(triple, "", "")};
  std::unique_ptr<MCInstrInfo> opcodes{target.createMCInstrInfo()};
  std::unique_ptr<MCInstrAnalysis> analysis{target.createMCInstrAnalysis(opcodes.get())};
  MCContext context{triple, syntax.get(), registers.get(), subtarget.get()};
  std::unique_ptr<MCDisassembler> decoder{target.createMCDisassembler(*subtarget, context)};

public:
  // The entry, each target of a jump, and what follows each jump or return, apart from padding.
  std::set<uint64_t> blocksOf(const Symbol &function) const {
    std::set<uint64_t> starts, instructions;
    bool beginsBlock = true;
    for (uint64_t at = function.start, end = at + function.size, size; at < end; at += size) {
      MCInst instruction;
      ArrayRef<uint8_t> bytes(reinterpret_cast<uint8_t *>(at), end - at);
      if (decoder->getInstruction(instruction, size, bytes, at, nulls()) != MCDisassembler::Success)
        break;
      StringRef opcode = opcodes->getName(instruction.getOpcode());
      instructions.insert(at);
      if (opcode.starts_with("NOOP") || opcode == "XCHG16ar" || opcode == "INT3")
        continue;
      if (beginsBlock)
        starts.insert(at);
      beginsBlock = analysis->isBranch(instruction) || analysis->isReturn(instruction);
      if (uint64_t to; analysis->isBranch(instruction) && analysis->evaluateBranch(instruction, at, size, to))
        starts.insert(to);
    }
    std::set<uint64_t> inside;
    copy_if(starts, std::inserter(inside, inside.end()), [&](uint64_t at) { return instructions.count(at); });
    return inside;
  }
};

void onBreakpoint(int, siginfo_t *, void *context) {
  greg_t &next = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
  auto *place = reinterpret_cast<uint8_t *>(next - 1);
  auto block = partition_point(blocks, [&](const Block &each) { return each.start < place; });
  if (block == blocks.end() || block->start != place || block->firstByte == BREAKPOINT)
    abort();
  *place = block->firstByte;
  if (isCounting)
    newBlocks.push_back(block - blocks.begin());
  --next;
}

bool arm() {
  uint64_t low = reinterpret_cast<uint64_t>(blocks.front().start) & -uint64_t(getpagesize());
  uint64_t length = reinterpret_cast<uint64_t>(blocks.back().start) + 1 - low;
  if (mprotect(reinterpret_cast<void *>(low), length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    return false;
  newBlocks.reserve(blocks.size());
  struct sigaction action {};
  action.sa_sigaction = onBreakpoint;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  for (Block &block : blocks)
    *block.start = BREAKPOINT;
  return true;
}

} // namespace

std::string watchBlocks(const PassInfo &pass) {
  auto program = MemoryBuffer::getFile("/proc/self/exe", /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!program)
    return "";
  LLVMInitializeX86Disassembler();
  std::vector<Symbol> functions = functionsOf(**program);
  std::vector<Symbol> file = fileAround(reinterpret_cast<uint64_t>(pass.getNormalCtor()), functions);
  Neighbours neighbours(pass, file);
  // By address, each with its name. A hook's is left empty.
  std::map<uint64_t, std::pair<Symbol, std::string>> watched;
  for (const Symbol &function : file) {
    std::string name = plainName(function.name);
    auto owns = [&](StringRef prefix) { return StringRef(name).contains(prefix); };
    if (!StringRef(name).starts_with("std::") && !isPlumbing(name, function.name) && none_of(neighbours.prefixes, owns))
      watched.try_emplace(function.start, function, name);
  }
  for (const Symbol &function : functions)
    if (isHook(function.name))
      watched.try_emplace(function.start, function, "");
  Disassembler disassembler;
  std::string list;
  for (const auto &[function, name] : make_second_range(watched)) {
    list += name + "\t";
    for (uint64_t address : disassembler.blocksOf(function)) {
      auto *start = reinterpret_cast<uint8_t *>(address);
      blocks.push_back({start, *start});
      list += utostr(address) + " ";
    }
    list += "\n";
  }
  return !blocks.empty() && arm() ? list : "";
}

void countBlocks(bool isInPass) { isCounting = isInPass; }

std::string takeNewBlocks() {
  std::string list;
  for (unsigned block : newBlocks)
    list += utostr(block) + " ";
  newBlocks.clear();
  return list;
}

#else

std::string watchBlocks(const llvm::PassInfo &) { return ""; }
void countBlocks(bool) {}
std::string takeNewBlocks() { return ""; }

#endif
