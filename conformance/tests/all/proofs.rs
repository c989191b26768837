//! Pairs that are handed to QEMU as proved, rightly and wrongly.

use passproof_conformance::{Execution, Proof, Tools, execute};
use passproof_mir::{Function, Module};
use passproof_passes::llc::Llc;
use passproof_semantics::Target;

fn function(body: &str) -> Function {
    let lines: Vec<_> = body.lines().map(str::trim).collect();
    let text = format!("name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    {}\n", lines.join("\n    "));
    Module::parse(&text, "test").unwrap().functions.remove(0)
}

/// Each edit of `before` makes one *after*.
fn results(triple: &str, before: &str, edits: &[(&str, &str)]) -> Vec<Execution> {
    let edited = |&(old, new): &(&str, &str)| {
        assert!(before.contains(old), "{old}");
        function(&before.replace(old, new))
    };
    let target = Target::new(triple, if triple == "hexagon" { "hexagonv66" } else { "" }, "").unwrap();
    let proof = Proof { target, before: function(before), afters: edits.iter().map(edited).collect() };
    execute(&Tools::beside(&Llc::newest().unwrap()), &[proof]).unwrap().remove(0)
}

/// The first edit is right, and the others are wrong.
fn only_the_first_agrees(triple: &str, before: &str, edits: &[(&str, &str)]) {
    let results = results(triple, before, edits);
    assert_eq!(results[0], Execution::Agrees(4), "{triple}");
    for (result, edit) in results.iter().zip(edits).skip(1) {
        assert!(matches!(result, Execution::Differs(_)), "{triple}: {edit:?}: {result:?}");
    }
}

#[test]
fn a_wrong_result_store_or_argument_is_caught() {
    let aarch64 = "liveins: $x0, $x1, $x19
        STRXui $x1, $x19, 1
        $x0 = ADDXri $x0, 7, 0
        BL &g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp, implicit $x0, implicit-def $x0
        $x0 = SUBXrs $x0, $x19, 0
        RET_ReallyLR implicit $x0";
    let edits = [
        ("STRXui $x1, $x19, 1", "STURXi $x1, $x19, 8"),
        ("$x19, 1", "$x19, 2"),
        ("7, 0", "6, 0"),
        ("SUBXrs", "ADDXrs"),
    ];
    ["aarch64", "aarch64_be"].into_iter().for_each(|triple| only_the_first_agrees(triple, aarch64, &edits));

    let thumb = "liveins: $r0, $r1, $r4
        t2STRi12 $r1, $r4, 4, 14, $noreg
        $r0 = t2ADDri $r0, 7, 14, $noreg, $noreg
        tBL 14, $noreg, &g, csr_aapcs, implicit-def $lr, implicit $sp, implicit $r0, implicit-def $r0
        $r0 = t2SUBrr $r0, $r4, 14, $noreg, $noreg
        tBX_RET 14, $noreg, implicit $r0";
    let edits = [
        ("t2ADDri $r0, 7, 14, $noreg, $noreg", "t2ADDri12 $r0, 7, 14, $noreg"),
        ("$r4, 4", "$r4, 8"),
        ("$r0, 7", "$r0, 6"),
        ("t2SUBrr", "t2ADDrr"),
    ];
    only_the_first_agrees("thumbv7a-none-eabi", thumb, &edits);

    let hexagon = "liveins: $r0, $r1, $r16, $r31
        S2_storeri_io $r16, 4, $r1
        $r0 = A2_addi $r0, 7
        J2_call &g, hexagoncsr, implicit-def $pc, implicit-def $r31, implicit $r29, implicit $r0, implicit-def $r0
        $r0 = A2_xor $r0, $r16
        PS_jmpret $r31, implicit-def $pc, implicit $r0";
    let edits = [("$r0, $r16", "$r16, $r0"), ("$r16, 4", "$r16, 8"), ("$r0, 7", "$r0, 6"), ("A2_xor", "A2_and")];
    only_the_first_agrees("hexagon", hexagon, &edits);

    let riscv = "liveins: $x10, $x11, $x9
        SW $x11, $x9, 4
        $x10 = ADDI $x10, 7
        PseudoCALL target-flags(riscv-call) &g, csr_ilp32_lp64, implicit-def $x1, implicit $x10, implicit-def $x10
        $x10 = XOR $x10, $x9
        PseudoRET implicit $x10";
    let edits = [("$x10, $x9", "$x9, $x10"), ("$x9, 4", "$x9, 8"), ("$x10, 7", "$x10, 6"), ("XOR", "AND")];
    ["riscv32", "riscv64"].into_iter().for_each(|triple| only_the_first_agrees(triple, riscv, &edits));

    let x86 = "liveins: $rdi, $rsi, $rbx
        MOV64mr $rbx, 1, $noreg, 8, $noreg, $rsi
        $rdi = LEA64r $rdi, 1, $noreg, 7, $noreg
        CALL64pcrel32 &g, csr_64, implicit $rsp, implicit $ssp, implicit $rdi, implicit-def $rax
        $rax = LEA64r $rax, 1, $rbx, 0, $noreg
        RET64 implicit $rax";
    let edits =
        [("$rax, 1, $rbx", "$rbx, 1, $rax"), ("$noreg, 8", "$noreg, 16"), (", 7", ", 6"), ("1, $rbx", "2, $rbx")];
    only_the_first_agrees("x86_64", x86, &edits);
}

#[test]
fn later_passes_act_on_a_false_claim() {
    let reloads = "liveins: $x0
        %0:gpr64common = COPY $x0
        %1:gpr64common = LDRXui %0, 0 :: (load (s64))
        %2:gpr64common = ADDXri %1, 1, 0
        STRXui %2, %0, 0 :: (store (s64))
        %3:gpr64 = LDRXui %0, 0 :: (load (s64))
        $x0 = COPY %3
        RET_ReallyLR implicit $x0";
    let edits = [(" :: (load (s64))", ""), ("(load", "(dereferenceable invariant load"), ("COPY %3", "COPY undef %3")];
    only_the_first_agrees("aarch64", reloads, &edits);

    let unaligned = "liveins: $r0
        $r1 = LDRi12 $r0, 0, 14, $noreg :: (load (s32), align 1)
        $r2 = LDRi12 $r0, 4, 14, $noreg :: (load (s32), align 1)
        $r3 = LDRi12 $r0, 8, 14, $noreg :: (load (s32), align 1)
        $r3 = ADDrr $r3, $r0, 14, $noreg, $noreg
        BX_RET 14, $noreg, implicit $r1, implicit $r2, implicit $r3";
    only_the_first_agrees("armv7a-none-eabi", unaligned, &[("$r3, $r0", "$r0, $r3"), ("align 1", "align 4")]);
}

#[test]
fn what_before_leaves_open_is_no_contradiction() {
    let undefined = "liveins: $x0
        $x1 = IMPLICIT_DEF
        $x2 = MOVZXi 1, 0
        STURXi $x0, $sp, -8
        STRXui $x1, $x0, 0
        RET_ReallyLR implicit $x0, implicit $x1";
    let edits = [("IMPLICIT_DEF", "MOVZXi 77, 0"), ("MOVZXi 1", "MOVZXi 2"), ("$sp, -8", "$sp, -16")];
    assert_eq!(results("aarch64", undefined, &edits), [0; 3].map(|_| Execution::Agrees(4)));

    let poison = "liveins: $w0
        $w1 = MOVZWi 32768, 16
        $w0 = nsw ADDWrr $w1, $w1
        RET_ReallyLR implicit $w0";
    assert_eq!(results("aarch64", poison, &[("nsw ADDWrr", "ORRWrr")]), [Execution::Agrees(4)]);
}

#[test]
fn a_pair_that_cannot_be_run_says_why() {
    let before = "liveins: $x0\n$x0 = ADDXri $x0, 1, 0\nRET_ReallyLR implicit $x0";
    let results = results("aarch64", before, &[("ADDXri $x0", "ADDXri $x5"), ("1, 0", "1, 0")]);
    assert_eq!(results, [Execution::NotRun("llc cannot finish after"), Execution::Agrees(4)]);
}
