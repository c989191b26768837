// The socket to passproof, on standard input, and the processes that take turns to serve it.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

// Messages go to this file from now on, and not to the socket.
void sendTo(int descriptor);
// Holds the message back until `flush`, or until the process crashes.
void send(llvm::StringRef kind, llvm::StringRef text);
void flush();
// False once passproof has gone.
bool receiveBatch(std::string &text);

// Returns only in a copy of this process. Each time that the copy crashes it says so, and a fresh one takes its place.
void continueInCopies();
