//! Ways to run a machine pass, and the reference passes.
