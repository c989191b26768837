// One pass for one target, kept alive from function to function.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <memory>
#include <string>

namespace llvm {
class PassInfo;
}

struct Result {
  // `ran`; `refused` if the input fails the verifier; `declined` if it was not read.
  llvm::StringRef kind;
  std::string after;
  // What the verifier said of the input, or else of the output.
  std::string complaint;
};

class Pipeline {
public:
  // With no pass and no stretch, functions are only read and printed. Null for a triple that is not known.
  static std::unique_ptr<Pipeline> create(const llvm::PassInfo *pass, bool isStretch, llvm::StringRef triple,
                                          llvm::StringRef cpu, llvm::StringRef attrs);
  virtual ~Pipeline() = default;
  // `file` is a whole MIR file of one function, as passproof prints it.
  virtual Result run(llvm::StringRef file, bool verifiesOutput) = 0;
};
