//! The checker against damaged functions, and the reference passes against LLVM's verifier.

use passproof_generate::{Choices, profile};
use passproof_mir::Module;
use passproof_passes::Pass;
use passproof_passes::llc::{Llc, Options, Outcome};

use crate::support::{MAIN_PASSES, fuzz};

#[test]
fn no_damaged_function_that_differs_is_proved() {
    for pass in MAIN_PASSES {
        let ran = fuzz(12, &["--pass", pass, "--runner=reference", "--audit=4"]);
        let audit = &ran.summary()["audit"];
        assert!(ran.status == 0 && audit["contradictions"] == 0 && audit["unproved_against_itself"] == 0, "{ran:?}");
        assert!(audit["damaged"]["miscompile"].as_u64() > Some(10), "{pass}: {audit}");
    }
}

#[test]
fn what_the_references_write_passes_llvms_verifier() {
    let llc = Llc::open("llc-22".as_ref()).unwrap();
    // LLVM's own packets do not pass it either.
    for pass in ["si-load-store-opt", "hexagon-copy-combine", "arm-ldst-opt", "arm-prera-ldst-opt", "aarch64-ldst-opt"]
    {
        let entry = Pass::named(pass).unwrap();
        let (triple, cpu) = entry.home.unwrap();
        let options = Options { triple: Some(triple.into()), cpu: Some(cpu.into()), ..Options::default() };
        let target = options.target().unwrap();
        let generator = profile(pass, target.architecture.name()).unwrap();
        let output = |index| {
            let before = generator.generate(format!("f{index}"), &target, Choices::seeded(1, index), None);
            entry.reference.unwrap().run(&before, &target, None)
        };
        let module = Module { ir: None, functions: (0..2000).map(output).collect() };
        for (function, outcome) in module.functions.iter().zip(llc.run_pass(&options, "none", &module).unwrap()) {
            assert!(matches!(outcome, Outcome::Ran(_)), "{pass}: {outcome:?}\n{function}");
        }
    }
}
