//! What RISC-V and x86-64 get from the core: campaigns, bounded proofs, real execution and renamed passes.

use crate::support::{KnownBug, Scratch, corpus, fuzz, passproof};

#[test]
fn each_pass_with_a_profile_changes_functions_and_they_are_decided() {
    let riscv =
        "load-store-opt move-merge push-pop-opt merge-base-offset fold-mem-offset opt-w-instrs make-compressible";
    let x86 = "fixup-leas optimize-leas fixup-bw-insts cmov-conversion flags-copy-lowering cf-opt";
    let passes = riscv.split(' ').map(|it| format!("riscv-{it}")).chain(x86.split(' ').map(|it| format!("x86-{it}")));
    for pass in passes {
        let ran = fuzz(60, &["--pass", &pass, "--no-steering", "--no-reduce"]);
        let changed = ran.summary()["changed"].as_u64().unwrap();
        let undecided = ran.count("tested") + ran.count("unsupported");
        assert!(changed >= 8 && undecided * 5 <= changed && ran.count("rejected") <= 2, "{pass}: {}", ran.summary());
    }
}

#[test]
fn a_merging_pass_of_each_is_proved_on_short_functions() {
    for pass in ["riscv-load-store-opt", "x86-fixup-leas"] {
        let ran = passproof(["prove", "--json", "--bound=2", "--pass", pass, "--known", &corpus("known.toml")]);
        assert!(ran.status == 0 && ran.count("proved") > 0, "{pass}: {ran:?}");
    }
}

#[test]
fn a_renamed_pass_answers_to_either_name() {
    let bug = KnownBug::named("x86/lea-drops-symbol");
    let mut ids = Vec::new();
    for llc in ["--llc=llc-16", "--llc=llc-22"] {
        for pass in ["--pass=x86-fixup-LEAs", "--pass=x86-fixup-leas"] {
            let (file, cpu) = (bug.file("before.mir"), format!("--cpu={}", bug.cpu));
            let ran = passproof(["check", &file, "--json", "--triple", &bug.triple, &cpu, llc, pass]);
            assert_eq!(ran.status, 1, "{ran:?}");
            ids.extend(ran.ids());
        }
    }
    assert!(ids.len() == 4 && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
}

#[test]
fn a_miscompile_is_confirmed_by_running_it() {
    let pairs = [
        ("riscv32", "$x10 = ADDI $x10, N\n    PseudoRET implicit $x10"),
        ("riscv64", "$x10 = ADDIW $x10, N\n    PseudoRET implicit $x10"),
        ("x86_64", "$rax = LEA64r $rdi, 1, $noreg, N, $noreg\n    RET64 implicit $rax"),
    ];
    let scratch = Scratch::new();
    for (triple, body) in pairs {
        let text = |number: &str| format!("name: f\nbody: |\n  bb.0:\n    {}\n", body.replace('N', number));
        let [before, after] = ["5", "6"].map(|number| scratch.write(&format!("{number}.mir"), &text(number)));
        let ran = passproof(["compare", &before, &after, "--qemu", "--json", "--triple", triple]);
        assert_eq!(ran.lines("function")[0]["qemu"]["result"], "confirmed", "{triple}: {ran:?}");
    }
}

#[test]
fn a_pseudo_of_selection_is_illegal_once_registers_are_allocated() {
    let scratch = Scratch::new();
    let [before, after] = ["CMOV32rr", "CMOV_GR32"].map(|opcode| {
        let code = format!("$eax = {opcode} $eax, $edx, 7, implicit $eflags\n    RET64 implicit $eax");
        scratch.write(&format!("{opcode}.mir"), &format!("name: f\nbody: |\n  bb.0:\n    {code}\n"))
    });
    let ran = passproof(["compare", &before, &after, "--json", "--triple=x86_64"]);
    assert_eq!(ran.lines("function")[0]["broken_rules"][0]["rule"], "unexpanded-pseudo", "{ran:?}");
}
