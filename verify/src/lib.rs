//! From a function before and after a pass to a verdict.
