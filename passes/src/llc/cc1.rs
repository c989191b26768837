//! From the options of `clang -cc1` to those of llc, and back.
//!
//! Most of what clang is told reaches the code generator as attributes in the IR. These are the options that do not.
//! One that is missing here shows as a difference between the two object files.

use super::Options;

/// Options with no value, and llc's for each.
const SWITCHES: [(&str, &str); 13] = [
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-faddrsig", "-addrsig"),
    ("-femulated-tls", "-emulated-tls"),
    ("-fno-use-init-array", "-use-ctors"),
    ("-fno-unique-section-names", "-unique-section-names=false"),
    ("-fno-zero-initialized-in-bss", "-nozero-initialized-in-bss"),
    ("-fstack-size-section", "-stack-size-section"),
    ("-fforce-dwarf-frame", "-force-dwarf-frame-section"),
    ("-ffp-contract=fast", "-fp-contract=fast"),
    ("-menable-no-nans", "-enable-no-nans-fp-math"),
    ("-menable-no-infs", "-enable-no-infs-fp-math"),
    ("-mrelax-all", "-mc-relax-all"),
];

/// Options whose value is the next word, or follows `=`.
const WITH_VALUE: [(&str, &str); 11] = [
    ("-triple", "-mtriple"),
    ("-target-cpu", "-mcpu"),
    ("-target-abi", "-target-abi"),
    ("-mrelocation-model", "-relocation-model"),
    ("-mcmodel", "-code-model"),
    ("-mfloat-abi", "-float-abi"),
    ("-meabi", "-meabi"),
    ("-mthread-model", "-thread-model"),
    ("-mtls-size", "-tls-size"),
    ("-exception-model", "-exception-model"),
    ("-debugger-tuning", "-debugger-tune"),
];

pub(super) fn llc_arguments(job: &[String]) -> Vec<String> {
    let mut arguments = vec!["-O0".to_owned(), "-relocation-model=pic".to_owned()];
    let (mut features, mut for_llvm) = (Vec::new(), Vec::new());
    let mut words = job.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        if let Some((_, theirs)) = SWITCHES.iter().find(|(own, _)| *own == word) {
            arguments.push((*theirs).to_owned());
        } else if let Some((_, theirs)) = WITH_VALUE.iter().find(|(own, _)| *own == name) {
            arguments.extend(value.or_else(|| words.next()).map(|value| format!("{theirs}={value}")));
        } else if word == "-target-feature" {
            features.extend(words.next());
        } else if word == "-mllvm" {
            for_llvm.extend(words.next().map(str::to_owned));
        } else if let Some(level) = word.strip_prefix("-O") {
            arguments[0] = format!("-O{}", code_generation_level(level));
        }
    }
    if !features.is_empty() {
        arguments.push(format!("-mattr={}", features.join(",")));
    }
    if arguments[0] != "-O0" && job.iter().any(|word| word.starts_with("-debug-info-kind=")) {
        arguments.push("-emit-call-site-info".to_owned());
    }
    [arguments, for_llvm].concat()
}

fn code_generation_level(level: &str) -> &str {
    match level {
        "s" | "z" => "2",
        "" | "g" => "1",
        "fast" => "3",
        number => number,
    }
}

/// What is added to a job, so that these options win over its own.
pub(super) fn arguments_for(options: &Options) -> Vec<String> {
    let cpu = options.cpu.iter().map(|cpu| ("-target-cpu", cpu.as_str()));
    let features = options.attrs.iter().flat_map(|attrs| attrs.split(',')).map(|feature| ("-target-feature", feature));
    let for_llvm = options.args.iter().map(|argument| ("-mllvm", argument.as_str()));
    cpu.chain(features).chain(for_llvm).flat_map(|(name, value)| [name.to_owned(), value.to_owned()]).collect()
}
