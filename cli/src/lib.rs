//! A fuzzer and translation validator for LLVM's machine passes.
