#![cfg_attr(engine = "libfuzzer", no_main)]

passproof_fuzz::target!(|bytes| passproof_fuzz::read_mir(bytes));
