//! Tells the two engines apart.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=CARGO_HONGGFUZZ_BUILD_VERSION");
    if env::var_os("CARGO_CFG_FUZZING").is_some() {
        let engine = if env::var_os("CARGO_HONGGFUZZ_BUILD_VERSION").is_some() { "honggfuzz" } else { "libfuzzer" };
        println!("cargo::rustc-cfg=engine=\"{engine}\"");
    }
}
