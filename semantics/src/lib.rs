//! What machine instructions, packets and functions do.
