// Runs one machine pass on the functions that passproof sends, as `llc -run-pass` would, without starting anew.
//
//     passproof-worker PASS [LLC OPTION...]
//
// Standard input is a socket, on which both sides write messages: a line `KIND LENGTH`, and then that many bytes.
// passes/src/worker/process.rs describes them. On any other trouble than a crash the program just ends.
//
//     passproof-worker pipeline [LLC OPTION...]
//
// The same, with the stretch of llc's pipeline that `-start-after` and `-stop-before` name in place of one pass.
//
//     passproof-worker whole-pipeline [LLC OPTION...]
//
// Compiles the module on standard input once, and writes the messages of passes/src/worker/recording.rs.

#include "channel.h"
#include "compilation.h"
#include "coverage.h"
#include "pipeline.h"

#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"

#include <map>
#include <sys/resource.h>
#include <sys/time.h>

using namespace llvm;

static constexpr int PROTOCOL = 4;
static codegen::RegisterCodeGenFlags llcOptions;

static void registerEverything() {
#define REGISTER(name)                                                                                                 \
  LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), LLVMInitialize##name##TargetMC(),                \
      LLVMInitialize##name##AsmPrinter(), LLVMInitialize##name##AsmParser();
  EACH_TARGET(REGISTER)
  for (auto initialize : {initializeCore, initializeCodeGen, initializeScalarOpts, initializeVectorization,
                          initializeTransformUtils})
    initialize(*PassRegistry::getPassRegistry());
}

// SIGALRM ends a pass that hangs, even if passproof is gone. Zero means no limit.
static void limitTime(long milliseconds) {
  itimerval timer{{}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

int main(int count, char **arguments) {
  if (count < 2 || StringRef(arguments[1]).starts_with("-")) {
    outs() << "passproof-worker " << PROTOCOL << "\n" LLVM_VERSION_STRING "\n" LLC "\n";
    return 0;
  }
  rlimit noCoreFiles{};
  setrlimit(RLIMIT_CORE, &noCoreFiles);
  registerEverything();
  cl::ParseCommandLineOptions(count - 1, arguments + 1);
  if (StringRef(arguments[1]) == "whole-pipeline")
    return compileModule();
  if (hasWholePipelineOptions())
    return 1;
  const PassInfo *pass = PassRegistry::getPassRegistry()->getPassInfo(StringRef(arguments[1]));
  bool isStretch = StringRef(arguments[1]) == "pipeline";
  if (StringRef(arguments[1]) != "none" && !isStretch && (!pass || !pass->getNormalCtor()))
    return 1;

  send("blocks", pass ? watchBlocks(*pass) : "");
  flush();
  continueInCopies();
  std::map<std::string, std::unique_ptr<Pipeline>> pipelines;
  for (std::string batch; receiveBatch(batch);) {
    SmallVector<StringRef> fields;
    StringRef(batch).split(fields, '\0');
    if (fields.size() < 5)
      return 1;
    std::unique_ptr<Pipeline> &pipeline = pipelines[(fields[0] + " " + fields[1] + " " + fields[2]).str()];
    if (!pipeline && !(pipeline = Pipeline::create(pass, isStretch, fields[0], fields[1], fields[2])))
      return 1;
    send("ready", "");
    flush();
    for (StringRef function : drop_begin(fields, 5)) {
      limitTime(atol(fields[4].data()));
      Result result = pipeline->run(function, fields[3] == "verify");
      limitTime(0);
      if (std::string reached = takeNewBlocks(); !reached.empty())
        send("reached", reached);
      if (!result.complaint.empty())
        send("complaint", result.complaint);
      send(result.kind, result.after);
    }
    flush();
  }
  _Exit(0);
}
