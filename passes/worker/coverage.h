// Block coverage of a pass that was compiled without instrumentation.
//
// Each basic block of the pass's source file gets a breakpoint, which the first visit removes. So a block is reported
// once in a process, and known blocks cost nothing.

#pragma once

#include <string>

namespace llvm {
class PassInfo;
}

// Sets the breakpoints. Returns a line for each function of the pass: its name, a tab, and its blocks' addresses.
// Returns nothing where there can be no coverage: off x86-64, or in a program with no symbols.
std::string watchBlocks(const llvm::PassInfo &pass);

// The blocks that were first reached since the last call, as positions in that list.
std::string takeNewBlocks();

// LLVM's parser, verifier and printer call the target's hooks too. A block that they reach first is never counted.
void countBlocks(bool isInPass);
