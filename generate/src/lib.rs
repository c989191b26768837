//! Valid random machine functions.
