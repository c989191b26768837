// One run of LLVM's whole pipeline, as llc makes it.

#pragma once

// Compiles the module on standard input under the options of the command line, and writes messages to standard output.
// Returns the exit status.
int compileModule();

// Whether options were given that only `compileModule` follows.
bool hasWholePipelineOptions();
