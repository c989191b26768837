#include "channel.h"

#include "llvm/ADT/StringExtras.h"

#include <csignal>
#include <cstdio>
#include <execinfo.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

// The end of the program's own code. That of libraries lies elsewhere in each process.
extern "C" char etext;

namespace {

// The exit status of a copy that has said its last words in full.
constexpr int REPLACE_ME = 86;
constexpr int MOST_FRAMES = 32;

std::string unsent;
int receiver = STDIN_FILENO;

void put(StringRef bytes) {
  for (ssize_t count; !bytes.empty(); bytes = bytes.drop_front(count))
    if ((count = write(receiver, bytes.data(), bytes.size())) <= 0)
      _Exit(1);
}

// The heap may be broken, so this allocates nothing.
void onCrash(int signal) {
  void *frames[MOST_FRAMES];
  char stack[MOST_FRAMES * 20], header[32];
  int length = 0;
  // Where LLVM gives up by itself, one stack serves many causes.
  int depth = signal == SIGABRT || signal == SIGALRM ? 0 : backtrace(frames, MOST_FRAMES);
  for (void *frame : ArrayRef(frames, depth))
    if (frame < &etext)
      length += snprintf(stack + length, 20, "%p ", frame);
  put(unsent);
  put(StringRef(header, snprintf(header, sizeof header, "crashed %d\n", length)));
  put(StringRef(stack, length));
  _Exit(REPLACE_ME);
}

} // namespace

void sendTo(int descriptor) { receiver = descriptor; }

void send(StringRef kind, StringRef text) {
  unsent.append(kind).append(" ").append(utostr(text.size())).append("\n").append(text);
}

void flush() {
  put(unsent);
  unsent.clear();
}

bool receiveBatch(std::string &text) {
  size_t length;
  if (scanf("batch %zu", &length) != 1 || getchar() != '\n')
    return false;
  text.resize(length);
  return fread(text.data(), 1, length, stdin) == length;
}

void continueInCopies() {
  // The first call loads a library, which a signal handler cannot do.
  void *frame;
  backtrace(&frame, 1);
  for (int status; pid_t copy = fork();)
    if (copy < 0 || waitpid(copy, &status, 0) != copy || !WIFEXITED(status) || WEXITSTATUS(status) != REPLACE_ME)
      _Exit(1);
  for (int each : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM})
    std::signal(each, onCrash);
}
