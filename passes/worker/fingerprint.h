// Tells whether a pass has changed a function, at a small part of the cost of printing it.
//
// What a fingerprint misses shows in the next snapshot that is printed, and is checked there. The last is always printed.

#pragma once

#include <cstdint>
#include <vector>

namespace llvm {
class Function;
class MachineFunction;
} // namespace llvm

using Fingerprint = std::vector<uint64_t>;

void takeFingerprint(const llvm::MachineFunction &function, Fingerprint &words);
void takeFingerprint(const llvm::Function &function, Fingerprint &words);
