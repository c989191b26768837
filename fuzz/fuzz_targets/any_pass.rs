#![cfg_attr(engine = "libfuzzer", no_main)]

passproof_fuzz::target!(|bytes| passproof::fuzz_input("any-pass", bytes));
