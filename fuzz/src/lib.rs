//! What lets one file be a target of both `cargo fuzz` and `cargo hfuzz`.

/// Makes the program that gives each of the engine's inputs to a closure.
#[macro_export]
macro_rules! target {
    (|$bytes:ident| $check:expr) => {
        #[cfg(engine = "libfuzzer")]
        libfuzzer_sys::fuzz_target!(|$bytes: &[u8]| $check);

        #[cfg(engine = "honggfuzz")]
        fn main() {
            loop {
                honggfuzz::fuzz(|$bytes| $check);
            }
        }

        #[cfg(not(fuzzing))]
        fn main() -> std::process::ExitCode {
            eprintln!("run this as `cargo fuzz run {0}` or `cargo hfuzz run {0}`", env!("CARGO_BIN_NAME"));
            2.into()
        }
    };
}
