//! What *after* says of itself: liveness, implicit uses, memory operands, flags, masks and declarations.

use passproof_verify::Verdict;

use crate::{ARM, GCN, HEXAGON, expect, not_proved, outcome, outcome_in, proved};

const LIVE: &str = "tracksRegLiveness: true|bb.0:; liveins: $x0, $x1, $x2";
const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp";

#[track_caller]
fn breaks(rule: &str, before: &str, after: &str) {
    let outcome = expect(Verdict::Illegal, before, after);
    assert_eq!(outcome.broken_rules[0].rule, rule);
}

/// `{}` in `code` is nothing before, and `claim` after.
fn claiming(code: &str, claim: &str) -> [String; 2] {
    ["", claim].map(|word| code.replace("{}", word))
}

#[test]
fn a_kill_or_dead_flag_is_true_on_every_path() {
    for (code, claim) in [
        ("$x3 = ADDXri {} $x1, 1, 0; bb.1:; liveins: $x1; $x0 = COPY $x1; ret", "killed"),
        ("$w3 = ADDWri {} $w1, 1, 0; $x0 = COPY $x1; ret", "killed"),
        (
            "$x3 = SUBSXrr $x0, $x1, implicit-def {} $nzcv; bb.1:; liveins: $x0, $x1, $nzcv; $x0 = CSELXr $x0, $x1, 11, implicit $nzcv; ret",
            "dead",
        ),
        ("%0:gpr64common = COPY $x0; %1:gpr64common = ADDXri {} %0, 1, 0; bb.1:; $x0 = COPY %0; ret", "killed"),
        ("$x3 = ADDXri $x1, 1, 0 {}; $x0 = COPY $x2; ret", ", implicit-def $x2"),
    ] {
        let [before, after] = claiming(&format!("{LIVE}; {code}"), claim);
        breaks("liveness", &before, &after);
    }
    let [before, after] =
        claiming(&format!("{LIVE}; $x0 = ADDXri {{}} $x1, 1, 0; bb.1:; liveins: $x0, $x1; ret"), "killed");
    proved(&before, &after);
    let looping = "bb.1:; liveins: $x0, $x1; $x0 = SUBXrr $x0, {} $x1; CBNZX $x0, %bb.1; bb.2:; liveins: $x0; ret";
    let [before, after] = claiming(&format!("{LIVE}; {looping}"), "killed");
    not_proved(&before, &after);
}

#[test]
fn padding_may_be_dead() {
    let code = format!("{LIVE}, $q1; $s2 = FMOVSr {{}} $s1; STRXui $x1, $x2, 0, implicit $q1; ret");
    let [before, after] = claiming(&code, "killed");
    proved(&before, &after);
}

#[test]
fn a_live_in_list_names_what_passes_through() {
    let function = |entry: &str, middle: &str| {
        format!(
            "tracksRegLiveness: true|bb.0:; liveins: {entry}; bb.1:; liveins: {middle}; bb.2:; liveins: $x1; $x0 = COPY $x1; ret"
        )
    };
    breaks("live-ins", &function("$x1", "$x1"), &function("$x1", "$x0"));
    breaks("live-ins", &function("$x1", "$x1"), &function("$x0", "$x1"));
    proved(&function("$x1, $x2", "$x1, $x2"), &function("$x1, $x2", "$x1"));
}

#[test]
fn a_fault_of_before_excuses_only_itself() {
    let stale = "$x3 = ADDXri killed $x2, 1, 0; $x4 = ADDXri $x2, 1, 0";
    let [before, after] =
        claiming(&format!("{LIVE}; {stale}; $x5 = ADDXri {{}} $x1, 1, 0; $x0 = ADDXrr $x5, $x1; ret"), "killed");
    breaks("liveness", &before, &after);
    proved(&before, &before.replace("$x4 = ADDXri $x2, 1", "$x4 = ADDXri $x2, 2"));
    let absent = "$vgpr0 = V_ADD_U32_e32 1, $vgpr0, implicit $exec";
    let old = crate::Subtarget("amdgcn", "tahiti");
    let end = "SI_RETURN implicit $vgpr0";
    old.expect(
        Verdict::Unsupported,
        &format!("{absent}; {end}"),
        &format!("{absent}; $vgpr1 = V_SUB_U32_e32 1, $vgpr0, implicit $exec; {end}"),
    );
}

#[test]
fn calls_and_returns_name_what_they_pass() {
    not_proved("$x0 = COPY $x1; ret", "$x0 = COPY $x1; RET_ReallyLR");
    not_proved("$x0 = COPY $x1; ret", "$x0 = COPY $x1; RET_ReallyLR implicit undef $x0");
    not_proved(&format!("{CALL}, implicit $x0; ret"), &format!("{CALL}, implicit $w0; ret"));
    proved(&format!("{CALL}, implicit $w0; ret"), &format!("{CALL}, implicit $x0; ret"));
    proved("$x0 = IMPLICIT_DEF; ret", "RET_ReallyLR");
    breaks(
        "liveness",
        &format!("{LIVE}; {CALL}, implicit-def $x0; $x0 = ADDXri $x0, 1, 0; ret"),
        &format!("{LIVE}; {CALL}; $x0 = ADDXri $x0, 1, 0; ret"),
    );
}

#[test]
fn each_call_keeps_its_own_mask() {
    let calls =
        |first: &str| format!("{}; {}; ret", CALL.replace("aapcs", first), CALL.replace("aapcs", "rt_mostregs"));
    expect(Verdict::Unsupported, &calls("aapcs"), &calls("rt_mostregs"));
    proved(&calls("rt_mostregs"), &calls("aapcs"));
}

#[test]
fn a_memory_operand_says_no_more_than_it_did() {
    let load = |operand: &str| format!("$x0 = LDRXui $x1, 0 :: ({operand}); ret");
    let plain = load("load (s64) from %ir.p");
    for more in [
        "invariant load (s64) from %ir.p",
        "dereferenceable load (s64) from %ir.p",
        "load (s64) from %ir.p, align 16",
        "load (s64) from %ir.q",
        "load (s64) from %ir.p + 8",
        "load (s32) from %ir.p",
        "load (s64) from %ir.p, !tbaa !1",
        "load (s64) from %ir.p, !noalias !1",
        "load (s64) from constant-pool",
        "store (s64) into %ir.p",
    ] {
        not_proved(&plain, &load(more));
    }
    for less in ["load (s64)", "load (s64) from %ir.p, align 1", "load unknown-size from %ir.p"] {
        proved(&plain, &load(less));
    }
}

#[test]
fn a_merged_memory_operand_covers_both_parts() {
    let before = "STRXui $x1, $x0, 0 :: (store (s64) into %ir.p); STRXui $x2, $x0, 1 :: (store (s64) into %ir.q); ret";
    let merged = |operands: &str| format!("STPXi $x1, $x2, $x0, 0 :: {operands}; ret");
    proved(before, &merged("(store (s64) into %ir.p), (store (s64) into %ir.q)"));
    proved(before, &merged("(store (s128) into %ir.p, align 8)"));
    not_proved(before, &merged("(store (s64) into %ir.p)"));
    not_proved(before, &merged("(store (s128) into %ir.q, align 8)"));
    not_proved(before, &merged("(store (s128) into %ir.p)"));
}

#[test]
fn an_ordering_is_not_weakened() {
    let atomic = |how: &str| {
        let add = "$vgpr0 = GLOBAL_ATOMIC_ADD_RTN $vgpr0_vgpr1, $vgpr2, 0, 1, implicit $exec";
        format!("{add} :: ({how} (s32), addrspace 1); SI_RETURN implicit $vgpr0")
    };
    let strong = atomic("volatile load store seq_cst");
    for weak in
        ["volatile load store acquire", "load store seq_cst", "volatile load store syncscope(\"wavefront\") seq_cst"]
    {
        GCN.not_proved(&strong, &atomic(weak));
        GCN.proved(&atomic(weak), &strong);
    }
}

#[test]
fn each_half_of_a_read_modify_write_stays_volatile() {
    let memop = |store: &str, load: &str| {
        let operands = format!("({store} store (s16)), ({load} load (s16))");
        format!("L4_and_memoph_io $r0, 0, $r1 :: {operands}; PS_jmpret $r31, implicit-def $pc")
    };
    HEXAGON.not_proved(&memop("volatile", "volatile"), &memop("volatile", ""));
    HEXAGON.not_proved(&memop("volatile", "volatile"), &memop("", "volatile"));
}

#[test]
fn a_flag_with_no_model_may_be_dropped_and_not_added() {
    for (flag, code) in [
        ("nnan", "$d0 = {} nofpexcept FADDDrr $d0, $d1, implicit $fpcr; RET_ReallyLR implicit $d0"),
        ("reassoc", "$d0 = {} nofpexcept FADDDrr $d0, $d1, implicit $fpcr; RET_ReallyLR implicit $d0"),
        ("nsw", "$x0 = {} UBFMXri $x1, 61, 60; ret"),
    ] {
        let [plain, flagged] = claiming(code, flag);
        not_proved(&plain, &flagged);
        proved(&flagged, &plain);
    }
    let shifts = |second: &str| format!("%0:gpr64 = nsw UBFMXri $x1, 61, 60; {second}, implicit %0");
    not_proved(
        &shifts("%1:gpr64 = UBFMXri $x1, 61, 60; RET_ReallyLR implicit %1"),
        &shifts("RET_ReallyLR implicit %0"),
    );
    let sum = "FADDDrr $d0, $d1, implicit $fpcr";
    let end = "RET_ReallyLR implicit $d2, implicit $d3";
    not_proved(
        &format!("$d2 = nnan nofpexcept {sum}; $d3 = nofpexcept {sum}; {end}"),
        &format!("$d2 = nnan nofpexcept {sum}; $d3 = COPY $d2; {end}"),
    );
}

#[test]
fn an_instruction_keeps_the_implicit_operands_of_its_opcode() {
    let [before, after] =
        [", implicit-def dead $cpsr", ""].map(|flags| format!("CMPri $r0, 0, @al{flags}; BX_RET @al"));
    ARM.not_proved(&before, &after);
}

#[test]
fn inline_assembly_keeps_its_constraints() {
    let assembly = |operands: &str| format!("$x2 = COPY $x0; INLINEASM &\"text\", 0, {operands}; ret");
    let tied = |input: &str| assembly(&format!("3735562, def $x0, 2147483657, {input}"));
    breaks("tied-operands", &tied("$x0"), &tied("$x2"));
    let early = |input: &str| assembly(&format!("3735563, def early-clobber $x0, 3735561, {input}"));
    breaks("early-clobber", &early("$x2"), &early("$x0"));
    let any = |input: &str| assembly(&format!("3735562, def $x0, 3735561, {input}"));
    proved(&any("$x2"), &any("$x0"));
    let fixed = |input: &str| assembly(&format!("3735562, def $x0, 9, {input}"));
    not_proved(&fixed("$x2"), &fixed("$x0"));
    let clobbering = |register: &str| assembly(&format!("3735562, def $x0, 12, implicit-def early-clobber {register}"));
    not_proved(&clobbering("$x9"), &clobbering("$x10"));
}

#[test]
fn declarations_are_kept() {
    let object = |keys: &str| format!("fixedStack: [{{id: 0, offset: 0, size: 8, {keys}}}]");
    for (before, after) in [
        ("exposesReturnsTwice: true".to_owned(), String::new()),
        ("tracksRegLiveness: true".into(), String::new()),
        ("frameInfo: {hasCalls: true}".into(), String::new()),
        ("frameInfo: {maxCallFrameSize: 32}".into(), "frameInfo: {maxCallFrameSize: 16}".into()),
        ("machineFunctionInfo: {hasRedZone: false}".into(), "machineFunctionInfo: {hasRedZone: true}".into()),
        (String::new(), "aNewKey: 1".into()),
        (object("isImmutable: false"), object("isImmutable: true")),
        (object("isAliased: true"), object("isAliased: false")),
    ] {
        expect(Verdict::Unsupported, &format!("{before}|ret"), &format!("{after}|ret"));
    }
    for harmless in ["alignment: 16", "frameInfo: {hasCalls: true}"] {
        expect(Verdict::Unchanged, "ret", &format!("{harmless}|ret"));
    }
    not_proved("bb.0:; bb.1 (machine-block-address-taken):; ret", "bb.0:; bb.1:; ret");
    not_proved("$x0 = COPY $x1, pre-instr-symbol <mcsymbol a>; ret", "$x0 = COPY $x1; ret");
    breaks("successors", "bb.0:; successors: %bb.1; B %bb.1; bb.1:; ret", "bb.0:; successors:; B %bb.1; bb.1:; ret");
}

#[test]
fn a_convention_may_keep_more_registers() {
    let [before, after] = ["$x0 = COPY $x1; ret", "$x9 = COPY $x1; $x0 = COPY $x9; ret"];
    assert_eq!(outcome(before, after).verdict, Verdict::Proved);
    assert_eq!(outcome_in("define preserve_mostcc void @f() { ret void }", before, after).verdict, Verdict::Tested);
}

#[test]
fn a_kill_does_not_undo_what_its_instruction_clears() {
    let [before, after] = [", implicit-def $x1", ""]
        .map(|whole| format!("{LIVE}; $w1 = ANDWri killed $w1, 7, implicit killed $x1{whole}; $x0 = COPY $x1; ret"));
    proved(&before, &after);
}

#[test]
fn a_predicated_write_names_the_value_that_it_may_keep() {
    let function = |kept: &str, rest: &str| {
        let start = "tracksRegLiveness: true|bb.0:; liveins: $r0, $r1, $p0, $r31";
        format!("{start}; $r0 = A2_tfrt $p0, $r1{kept}; {rest}; PS_jmpret $r31, implicit-def $pc, implicit $r0")
    };
    HEXAGON.not_proved(&function(", implicit $r0", ""), &function("", ""));
    let otherwise = "$r0 = A2_tfrf $p0, $r31, implicit $r0";
    HEXAGON.proved(&function(", implicit $r0", otherwise), &function("", otherwise));
}

#[test]
fn a_landing_pad_gets_the_exception_whatever_became_of_the_result() {
    let function = |result: &str| {
        format!(
            "tracksRegLiveness: true|bb.0:; successors: %bb.1, %bb.2; EH_LABEL <mcsymbol >;
             BL @g, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp, implicit-def {result}; EH_LABEL <mcsymbol >;
             bb.1:; $x0 = MOVZXi 0, 0; ret; bb.2 (landing-pad):; liveins: $x0; EH_LABEL <mcsymbol >; $x0 = ADDXri $x0, 1, 0; ret"
        )
    };
    proved(&function("$x0"), &function("dead $x0"));
}
