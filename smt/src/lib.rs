//! Bit-vector and memory terms: simplified, evaluated, and given to Z3.
