//! Tests of the rows and rules of each target.

#[cfg(feature = "hexagon")]
mod hexagon;
