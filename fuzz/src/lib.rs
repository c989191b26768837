//! What lets one file be a target of both `cargo fuzz` and `cargo hfuzz`.

mod reader;

pub use reader::read_mir;

#[cfg(fuzzing)]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Shows libFuzzer the blocks of LLVM's pass that the last input was the first to reach.
#[cfg(engine = "libfuzzer")]
pub fn count_new_blocks() {
    use std::sync::atomic::{AtomicU8, Ordering};

    const SLOTS: usize = 1 << 15;
    /// libFuzzer finds the section by its name, clears it before each input, and reads it afterwards.
    #[unsafe(link_section = "__libfuzzer_extra_counters")]
    #[used]
    static COUNTERS: [AtomicU8; SLOTS] = [const { AtomicU8::new(0) }; SLOTS];
    passproof::new_blocks().into_iter().for_each(|block| COUNTERS[block % SLOTS].store(1, Ordering::Relaxed));
}

/// Makes the program that gives each of the engine's inputs to a closure.
#[macro_export]
macro_rules! target {
    (|$bytes:ident| $check:expr) => {
        #[cfg(engine = "libfuzzer")]
        libfuzzer_sys::fuzz_target!(|$bytes: &[u8]| {
            $check;
            $crate::count_new_blocks();
        });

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
