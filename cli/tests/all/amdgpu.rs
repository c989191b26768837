//! AMDGPU GCN: what instructions mean, which are legal, the generators, and both merging passes.

use passproof_generate::{Choices, profile};
use passproof_mir::{Function, Module};
use passproof_passes::Pass;
use passproof_semantics::{Program, Target, Trait, violations};
use passproof_verify::{Options, Verdict, compare, cross_check, run};

use crate::support::{KnownBug, Ran, Scratch, fuzz, measured, passproof};

const MERGING: &str = "si-load-store-opt";

/// `cpu` may be followed by a space and features.
fn target(cpu: &str) -> Target {
    let (cpu, attrs) = cpu.split_once(' ').unwrap_or((cpu, ""));
    Target::new("amdgcn", cpu, attrs).unwrap()
}

/// `;` parts the lines. With no return, every register that it writes is observed.
fn function(code: &str) -> Function {
    let indented = |line: &str| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    let body: String = code.split(';').map(str::trim).map(indented).collect();
    let stack =
        if code.contains("%stack") { "stack: [{id: 0, type: spill-slot, size: 8, alignment: 4}]\n" } else { "" };
    Module::parse(&format!("---\nname: f\n{stack}body: |\n  bb.0:\n{body}...\n"), "test").unwrap().functions.remove(0)
}

fn verdict(cpu: &str, before: &str, after: &str) -> Verdict {
    let [before, after] = [before, after].map(function);
    compare(&before, &after, &target(cpu), &Options { keeps_values: Some(true), ..Options::default() }).verdict
}

/// The CPU, the code, the start state (with only lane 0 active, unless it says otherwise), and a line of the result.
#[rustfmt::skip]
const MEANINGS: &[(&str, &str, &str, &str)] = &[
    ("gfx900", "$sgpr0 = S_ADD_U32 -1, 2; $sgpr1 = S_ADDC_U32 5, 0", "", "$sgpr1 = 0x6"),
    ("gfx900", "$sgpr0 = S_SUB_U32 1, 2; $sgpr1 = S_SUBB_U32 5, 0", "", "$sgpr1 = 0x4"),
    ("gfx900", "$sgpr0 = S_ADD_I32 2147483647, 1", "", "$scc = 0x1"),
    ("gfx900", "$sgpr0 = S_BFE_I32 3840, 262152", "", "$sgpr0 = 0xffffffff"),
    ("gfx900", "$sgpr0 = S_LSHL_B32 1, 33", "", "$sgpr0 = 0x2"),
    ("gfx900", "$sgpr0 = S_MOVK_I32 65534", "", "$sgpr0 = 0xfffffffe"),
    ("gfx900", "S_CMPK_EQ_U32 $sgpr0, -1", "sgpr0=0xffff", "$scc = 0x1"),
    ("gfx1030", "$sgpr0 = S_ANDN2_SAVEEXEC_B32 7", "", "$exec_lo = 0x6"),
    ("gfx900", "$vgpr0 = V_MOV_B32_e32 7; $sgpr0 = V_READLANE_B32 $vgpr0, 0", "vgpr0=3 exec_lo=2", "$sgpr0 = 0x3"),
    ("gfx900", "$vgpr0 = V_MBCNT_LO_U32_B32_e64 -1, 1", "lane=3 exec_lo=8", "$vgpr0 = 0x4"),
    ("gfx900", "V_CMP_LT_I32_e32 -1, $vgpr0", "lane=3 exec_lo=8", "$vcc_lo = 0x8"),
    ("gfx900", "$vgpr0 = V_SUB_U32_e64 1, 2, 1", "vgpr0=3", "$vgpr0 = 0x0"),
    ("gfx900", "$vgpr0 = V_MUL_I32_I24_e32 2, $vgpr0", "vgpr0=0x1ffffff", "$vgpr0 = 0xfffffffe"),
    ("gfx900", "$vgpr0 = V_ALIGNBIT_B32_e64 1, 16, 4", "", "$vgpr0 = 0x10000001"),
    ("gfx900", "$vgpr0 = V_PERM_B32_e64 17, -1, $sgpr0", "sgpr0=0x0d0c0804", "$vgpr0 = 0xff00ff11"),
    ("gfx900", "$vgpr0 = V_CNDMASK_B32_e64 0, 1, 1, 2, $sgpr0_sgpr1", "sgpr0=1", "$vgpr0 = 0x80000002"),
    ("gfx900", "$vgpr0 = V_MOV_B32_sdwa 1, $vgpr0, 0, 5, 0, 1", "vgpr0=0x8000", "$vgpr0 = 0xff800000"),
    ("gfx900", "$vgpr0 = V_MAX_F32_e64 0, $vgpr0, 0, $vgpr0, 1, 0", "vgpr0=0x40000000", "$vgpr0 = 0x3f800000"),
    ("gfx900", "DS_WRITE2ST64_B32_gfx9 $vgpr0, $vgpr0, $vgpr1, 0, 2, 0", "vgpr1=7", "LDS[0x200..0x204] = 07 00 00 00"),
    ("gfx900", "DS_WRITE2_B32_gfx9 $vgpr2, $vgpr0, $vgpr1, 1, 1, 0", "vgpr0=5 vgpr1=7", "LDS[0x4..0x8] = 05 00 00 00"),
    ("gfx803", "DS_WRITE_B16 $vgpr0, $vgpr1, 4, 1", "m0=0x1000100 vgpr1=7", "GDS[0x104..0x106] = 07 00"),
    ("gfx900", "GLOBAL_STORE_SHORT_SADDR $vgpr0, $vgpr0, $sgpr0_sgpr1, -2, 0", "vgpr0=6 sgpr1=1", "global[0x100000004..0x100000006] = 06 00"),
    ("gfx900", "FLAT_STORE_SHORT $vgpr0_vgpr1, $vgpr1, 4, 0", "vgpr1=9 src_shared_base_hi=9", "LDS[0x4..0x6] = 09 00"),
    ("gfx900", "BUFFER_STORE_SHORT_IDXEN $vgpr0, $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, 2, 4, 0, 0", "vgpr0=3 sgpr1=0x100000", "global[0x36..0x38] = 03 00"),
    ("gfx900", "$vgpr0_vgpr1_vgpr2_vgpr3 = TBUFFER_LOAD_FORMAT_XYZW_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 116, 0, 0", "", "$vgpr3 = 0x3f800000"),
    ("gfx1100", "TBUFFER_STORE_FORMAT_X_OFFSET $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 48, 0, 0", "vgpr0=3", "global[0x0..0x8] = 03 00 00 00 00 00 00 00"),
    ("gfx1200", "TBUFFER_STORE_FORMAT_X_OFFSET $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 48, 0, 0", "vgpr0=3", "global[0x0..0x8] = 03 00 00 00 03 00 00 00"),
    ("hawaii", "FLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr0, 0, 0; $sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 2, 0", "vgpr0=8", "$sgpr0 = 0x8"),
    ("gfx803", "FLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr0, 0, 0; $sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 9, 0", "vgpr0=8", "$sgpr0 = 0x8"),
];

#[test]
fn instructions_compute_what_the_manuals_say() {
    for &(cpu, code, state, expected) in MEANINGS {
        let number = |text: &str| u128::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
        let settings = state.split(' ').filter_map(|setting| setting.split_once('='));
        let settings: Vec<(String, u128)> = settings.map(|(name, value)| (name.to_owned(), number(value))).collect();
        let ran = run(&function(code), &target(cpu), &settings, 100).unwrap();
        let bindings = ran.registers.iter().chain(&ran.memory);
        let lines: Vec<String> = bindings.map(|each| format!("{} = {}", each.location, each.value)).collect();
        assert!(lines.iter().any(|line| line == expected), "{code} on {cpu}: {lines:?}");
    }
}

#[test]
fn each_rule_tells_the_legal_from_the_illegal() {
    let global = "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, ?, 0";
    let flat = "$vgpr0 = FLAT_LOAD_DWORD $vgpr0_vgpr1, ?, 0";
    let scalar = "$sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, ?, 0";
    let add = "$vgpr0 = V_XOR_B32_e64 $sgpr0, ?";
    let cases = [
        ("offset-range", "gfx900", global, "4294963200", "-4097"),
        ("offset-range", "gfx1030", global, "2047", "2048"),
        ("offset-range", "gfx1200", flat, "-8388608", "8388608"),
        ("offset-range", "gfx900", flat, "4095", "-4"),
        ("offset-range", "gfx1010", flat, "0", "4"),
        ("offset-range", "tahiti", scalar, "255", "256"),
        ("immediate-range", "gfx900", "$vgpr0_vgpr1 = DS_READ2_B32_gfx9 $vgpr0, 0, ?, 0", "255", "256"),
        ("subtarget", "tahiti", "%0:vreg_? $vgpr0, 0, 0", "64 = DS_READ_B64", "96 = DS_READ_B96"),
        ("register-class", "gfx900", "$vgpr0 = V_XOR_B32_e32 1, ?", "$vgpr0", "$sgpr0"),
        ("constant-bus", "gfx900", add, "$sgpr0", "$sgpr1"),
        ("constant-bus", "gfx900", "$vgpr0 = V_CNDMASK_B32_e32 ?, $vgpr0", "1065353216", "65"),
        ("literal", "gfx900", "$vgpr0 = V_XOR_B32_e64 $vgpr0, ?", "64", "65"),
    ];
    for (rule, cpu, template, legal, illegal) in cases {
        let broken = |operand: &str| -> Vec<&str> {
            let (code, target) = (template.replace('?', operand), target(cpu));
            violations(&Program::decode(&function(&code), &target).unwrap()).iter().map(|each| each.rule).collect()
        };
        assert_eq!((broken(legal), broken(illegal)), (vec![], vec![rule]), "{template} on {cpu}");
    }
}

#[test]
fn scalar_floating_point_begins_with_gfx1150() {
    for code in ["$sgpr0 = S_MUL_F32 $sgpr0, $sgpr1, implicit $mode", "$sgpr0 = S_CVT_F32_I32 $sgpr0, implicit $mode"] {
        let broken = |cpu: &str| violations(&Program::decode(&function(code), &target(cpu)).unwrap()).len();
        assert_eq!(["tahiti", "gfx1100", "gfx1150", "gfx1200"].map(broken), [1, 1, 0, 0], "{code}");
    }
}

#[test]
fn a_product_of_gfx12_is_not_blamed_on_another_subtarget() {
    let code = "%0:_(s64) = COPY $sgpr0_sgpr1; %1:_(s64) = G_AMDGPU_S_MUL_U64_U32 %0, %0";
    let broken = |cpu: &str| violations(&Program::decode(&function(code), &target(cpu)).unwrap()).len();
    assert_eq!(["fiji", "gfx1200"].map(broken), [1, 0]);
}

#[test]
fn a_scalar_that_becomes_a_vector_differs_in_no_active_lane() {
    let [before, after] = ["sgpr_32", "vgpr_32"]
        .map(|class| function(&format!("%0:{class} = COPY $sgpr0; %1:{class} = COPY $sgpr1; S_ENDPGM 0, implicit %1")));
    let (target, options) = (target("gfx900"), Options { keeps_values: Some(true), ..Options::default() });
    assert_eq!(compare(&before, &after, &target, &options).verdict, Verdict::Proved);
    assert!(cross_check(&before, &after, &target, &options).is_none());
    assert_ne!(
        verdict("gfx900", "%0:sgpr_32 = COPY $sgpr0; S_ENDPGM 0", "%0:vgpr_32 = COPY $sgpr1; S_ENDPGM 0"),
        Verdict::Proved
    );
}

/// The code follows `%0` and `%1`, which are a VGPR and an SGPR, and gives `%9`.
fn after_fixing_copies(cpu: &str, code: &str) -> Ran {
    let start = "liveins: $vgpr0, $sgpr0; %0:vgpr_32 = COPY $vgpr0; %1:sreg_32 = COPY $sgpr0";
    let lines = format!("{start}; {code}; $vgpr0 = COPY %9; SI_RETURN implicit $vgpr0").replace("; ", "\n    ");
    let scratch = Scratch::new();
    let file =
        scratch.write("f.mir", &format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    {lines}\n"));
    passproof(["check", &file, "--pass=si-fix-sgpr-copies", "--triple=amdgcn", "--cpu", cpu, "--llc=llc-22", "--json"])
}

#[test]
fn a_divergent_descriptor_of_addr64_may_lose_its_format() {
    let code = "%2:sgpr_128 = REG_SEQUENCE %0, %subreg.sub0, %0, %subreg.sub1, %0, %subreg.sub2, %0, %subreg.sub3; \
                %3:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %0, %subreg.sub1; \
                %9:vgpr_32 = BUFFER_LOAD_FORMAT_X_ADDR64 %3, %2, 0, 0, 0, 0, implicit $exec";
    let ran = after_fixing_copies("gfx700", code);
    assert_eq!(ran.count("unsupported"), 1, "{}", ran.summary());
}

#[test]
fn a_sum_with_a_carry_gets_its_encoding_from_finalize_isel() {
    let code = "%2:sreg_32 = S_ADD_U32 %1, %1, implicit-def $scc; %3:sreg_32 = COPY %0; \
                %9:sreg_32 = S_ADDC_U32 %3, %2, implicit-def dead $scc, implicit $scc";
    let ran = after_fixing_copies("gfx1030", code);
    assert_eq!(ran.count("proved"), 1, "{}", ran.summary());
    let (early, late) = ("$vgpr0, $vcc_lo = V_ADD_CO_U32_e64 1, $vgpr0, 0", "$vgpr0 = V_ADD_CO_U32_e32 1, $vgpr0");
    assert_eq!(verdict("gfx1030", early, late), Verdict::Illegal);
}

#[test]
fn a_merge_is_wrong_if_it_changes_any_control() {
    let two = |controls: &str| {
        let load = |result, offset| {
            format!(
                "{result} = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, {offset}, {controls} :: (load (s32))"
            )
        };
        format!("{}; {}", load("$vgpr0", 0), load("$vgpr1", 4))
    };
    let one = |controls: &str| {
        format!(
            "$vgpr0_vgpr1 = BUFFER_LOAD_DWORDX2_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, {controls} :: (load (s64), align 4)"
        )
    };
    assert_eq!(verdict("gfx900", &two("1, 0"), &one("1, 0")), Verdict::Proved);
    assert_eq!(verdict("gfx900", &two("1, 0"), &one("0, 0")), Verdict::Miscompile, "the cache bits are lost");
    assert_eq!(verdict("gfx900", &two("0, 1"), &one("0, 1")), Verdict::Miscompile, "the buffer may be swizzled");
}

#[test]
fn a_flat_access_may_reach_lds_unless_it_is_promised_not_to() {
    let swapped = |space: &str| {
        let load = format!("$vgpr3 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: (load (s32){space})");
        let store = "DS_WRITE_B32_gfx9 $vgpr2, $vgpr2, 0, 0 :: (store (s32), addrspace 3)";
        verdict("gfx900", &format!("{store}; {load}"), &format!("{load}; {store}"))
    };
    assert_eq!(swapped(""), Verdict::Miscompile);
    assert_eq!(swapped(", addrspace 1"), Verdict::Proved);
}

#[test]
fn what_inactive_lanes_hold_matters_to_a_cross_lane_read() {
    let read =
        "$sgpr0 = V_READLANE_B32 $vgpr0, 5; $vgpr1 = V_MOV_B32_e32 $sgpr0; $sgpr0 = S_MOV_B32 0; $vgpr0 = IMPLICIT_DEF";
    let spoilt = format!("$exec = S_NOT_B64 $exec; $vgpr0 = V_MOV_B32_e32 0; $exec = S_NOT_B64 $exec; {read}");
    assert_ne!(verdict("gfx900", read, &spoilt), Verdict::Proved);
}

#[test]
fn the_known_bugs_are_found() {
    let merging = "exec-lo foreign-carry image-d16 image-tfe lds-dma-offset read-over-write2 tbuffer-format";
    let others = ["fold-or-minus-one", "sdwa-byte-of-word", "shrink-bitset-scc"].map(str::to_owned);
    for name in merging.split(' ').map(|name| format!("lso-{name}")).chain(others) {
        KnownBug::named(&format!("amdgpu/{name}")).assert_found();
    }
}

#[test]
fn llvm_takes_and_changes_the_generated_functions() {
    let campaigns = [
        (MERGING, "llc-22", "gfx1200", 50),
        (MERGING, "llc-22", "tahiti", 50),
        (MERGING, "llc-15", "gfx1030", 50),
        (MERGING, "llc-13", "gfx900", 40),
        ("si-fold-operands", "llc-22", "gfx900", 30),
        ("si-shrink-instructions", "llc-22", "gfx1030", 30),
        ("si-peephole-sdwa", "llc-22", "gfx803", 30),
        ("si-optimize-exec-masking", "llc-22", "gfx1030", 30),
    ];
    for (pass, llc, cpu, least_percent_changed) in campaigns {
        let ran = fuzz(40, &["--pass", pass, "--llc", llc, "--cpu", cpu, "--no-reduce"]);
        let changed = 40 - ran.count("unchanged");
        assert_eq!(ran.count("rejected"), 0, "{pass} {llc} {cpu}: {}", ran.summary());
        assert!(100 * changed >= 40 * least_percent_changed, "{pass} {llc} {cpu}: {}", ran.summary());
    }
}

/// The verdicts on what the reference pass makes of the first `count` generated functions.
fn reference_verdicts(count: u64, fault: Option<&str>) -> impl Iterator<Item = Verdict> {
    let (generator, reference) =
        (profile(MERGING, "amdgpu").unwrap(), Pass::named(MERGING).unwrap().reference.unwrap());
    let fault = reference.faults.iter().copied().find(|each| Some(each.name) == fault);
    (0..count).zip(generator.subtargets.iter().cycle()).map(move |(index, subtarget)| {
        let target = Target::new(subtarget.triple, subtarget.cpu, subtarget.attrs).unwrap();
        let before = generator.generate("f".into(), &target, Choices::seeded(1, index), None);
        let after = reference.run(&before, &target, fault);
        let is_as_without_fault = fault.is_some() && after == reference.run(&before, &target, None);
        let options = Options { keeps_values: Some(true), ..Options::default() };
        if is_as_without_fault { Verdict::Unchanged } else { compare(&before, &after, &target, &options).verdict }
    })
}

#[test]
fn the_reference_pass_is_proved_right() {
    let changed: Vec<Verdict> = reference_verdicts(200, None).filter(|&each| each != Verdict::Unchanged).collect();
    let count = |verdict| changed.iter().filter(|&&each| each == verdict).count();
    assert!(changed.len() >= 140 && count(Verdict::Proved) + count(Verdict::Tested) == changed.len(), "{changed:?}");
    assert!(100 * count(Verdict::Tested) <= changed.len(), "{changed:?}");
}

#[test]
fn every_planted_fault_is_caught() {
    for fault in Pass::named(MERGING).unwrap().reference.unwrap().faults {
        let mut verdicts = reference_verdicts(5000, Some(fault.name));
        assert!(verdicts.any(|verdict| verdict == Verdict::Miscompile), "{}", fault.name);
    }
}

#[test]
fn the_reference_pass_keeps_to_what_the_subtarget_has() {
    let load = |index: u32| {
        format!(
            "%{}:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET %0, 0, {}, 0, 0, implicit $exec :: (load (s32))",
            index + 1,
            4 * index
        )
    };
    let before = function(&format!("%0:sgpr_128 = COPY $sgpr0_sgpr1_sgpr2_sgpr3; {}", [0, 1, 2].map(load).join(";")));
    let loads_left = |cpu: &str| {
        let after = Pass::named(MERGING).unwrap().reference.unwrap().run(&before, &target(cpu), None);
        after.instructions().filter(|each| !each.memory.is_empty()).count()
    };
    assert_eq!(["hawaii", "tahiti", "hawaii -load-store-opt"].map(loads_left), [1, 2, 3]);
}

#[test]
fn the_reference_removes_nearly_as_many_accesses_as_llvm() {
    let [before, ours, theirs] = measured(MERGING, 1000, |program| {
        program.ops.iter().filter(|op| op.is(Trait::Loads) || op.is(Trait::Stores)).count()
    });
    assert!(theirs < before && 10 * (before - ours) >= 8 * (before - theirs));
}

#[test]
fn a_saved_mask_brings_back_only_the_lanes_that_it_had() {
    let code = |parts: [&str; 4]| {
        let [first, second, third, fourth] = parts;
        let result =
            "%4:vgpr_32 = nuw V_ADD_U32_e32 1, %3, implicit $exec; $vgpr0 = COPY %4; S_ENDPGM 0, implicit $vgpr0";
        format!("%0:sreg_64 = COPY $sgpr0_sgpr1; {first}; {second}; {third}; {fourth}; {result}")
    };
    let save = "%1:sreg_64 = S_MOV_B64 $exec";
    let narrow = "%2:sreg_64 = S_AND_SAVEEXEC_B64 %0, implicit-def $exec, implicit-def dead $scc, implicit $exec";
    let define = "%3:vgpr_32 = V_MOV_B32_e32 $vgpr1, implicit $exec";
    let flip = "$exec = S_XOR_B64_term $exec, %2, implicit-def dead $scc";
    for widen in ["$exec = S_MOV_B64 %1", "$exec = S_MOV_B64 %2", flip] {
        let before = code([save, define, narrow, widen]);
        assert_eq!(verdict("gfx900", &before, &code([define, save, narrow, widen])), Verdict::Proved, "{widen}");
        assert_eq!(verdict("gfx900", &before, &code([save, narrow, define, widen])), Verdict::Miscompile, "{widen}");
    }
}

#[test]
fn a_value_leaves_a_divergent_loop_by_any_name() {
    let code = |exit: &str, name: &str| {
        format!(
            "%0:sreg_64 = S_MOV_B64 0; %1:vgpr_32 = COPY $vgpr0; \
             bb.1:; successors: %bb.1, %bb.2; %2:sreg_64 = PHI %0, %bb.0, %6, %bb.1; %3:vgpr_32 = PHI %1, %bb.0, %4, %bb.1; \
             %4:vgpr_32 = V_ADD_U32_e32 1, %3, implicit $exec; %5:sreg_64 = V_CMP_LT_U32_e64 9, %4, implicit $exec; \
             %6:sreg_64 = SI_IF_BREAK %5, %2; SI_LOOP %6, %bb.1; \
             bb.2:; {exit}; %8:vgpr_32 = V_MUL_LO_U32_e64 {name}, {name}, implicit $exec; \
             $vgpr0 = COPY %8; S_ENDPGM 0, implicit $vgpr0"
        )
    };
    let direct = code("SI_END_CF %6", "%4");
    for exit in ["%7:vgpr_32 = PHI %4, %bb.1; SI_END_CF %6", "SI_END_CF %6; %7:vgpr_32 = COPY %4"] {
        assert_eq!(verdict("gfx900", &code(exit, "%7"), &direct), Verdict::Proved, "{exit}");
        assert_eq!(verdict("gfx900", &code(exit, "%7"), &code("SI_END_CF %6", "%3")), Verdict::Miscompile, "{exit}");
    }
}

#[test]
fn a_join_enables_its_lanes_from_the_start_of_its_block() {
    let code = |head: &str, then: &str, flow: &str| {
        format!(
            "successors: %bb.1, %bb.2; %0:sreg_64 = COPY $sgpr0_sgpr1; %1:vgpr_32 = COPY $vgpr0; {head}; \
             %2:sreg_64 = SI_IF %0, %bb.2; bb.1:; {then}; \
             bb.2:; successors: %bb.3, %bb.4; {flow}; %3:sreg_64 = SI_ELSE %2, %bb.4; \
             bb.3:; $vgpr1 = COPY %4; bb.4:; SI_END_CF %3; S_ENDPGM 0, implicit $vgpr1, implicit $vgpr2"
        )
    };
    let (define, write) = ("%4:vgpr_32 = COPY %1", "$vgpr2 = V_MOV_B32_e32 1, implicit $exec");
    assert_eq!(verdict("gfx900", &code(define, "", ""), &code("", "", define)), Verdict::Proved);
    assert_eq!(verdict("gfx900", &code(define, write, ""), &code(define, "", write)), Verdict::Miscompile);
    assert_eq!(verdict("gfx900", &code(define, write, ""), &code(define, "", "")), Verdict::Miscompile);

    let joined = code("", "", "%4:vgpr_32 = PHI %1, %bb.0, %1, %bb.1");
    assert_eq!(verdict("gfx900", &joined, &code(define, define, "")), Verdict::Proved);
}

#[test]
fn a_return_address_counts_though_llvm_calls_it_undefined() {
    let [right, wrong] = ["sgpr30_sgpr31", "sgpr16_sgpr17"].map(|pair| format!("S_SETPC_B64_return undef ${pair}"));
    assert_eq!(verdict("gfx900", &right, &wrong), Verdict::Miscompile);
}

#[test]
fn a_scratch_offset_of_less_than_a_byte_a_lane_counts() {
    let store = |offset: u32| {
        format!(
            "BUFFER_STORE_DWORD_OFFEN $vgpr0, %stack.0, $sgpr0_sgpr1_sgpr2_sgpr3, {offset}, 0, 0, 0, implicit $exec"
        )
    };
    assert_eq!(verdict("gfx900", &store(0), &store(4)), Verdict::Miscompile);
}

#[test]
fn a_spill_keeps_the_active_lanes() {
    let code = |between: &str, read: &str| {
        format!(
            "SI_SPILL_V64_SAVE $vgpr0_vgpr1, %stack.0, $sgpr32, 0; {between}; $vgpr2 = {read}; \
             S_ENDPGM 0, implicit $vgpr2"
        )
    };
    let [low, high] = [0, 4].map(|offset| format!("SI_SPILL_V32_RESTORE %stack.0, $sgpr32, {offset}"));
    let (moved, widen) = ("V_MOV_B32_e32 $vgpr1", "$exec = S_MOV_B64 -1");
    assert_eq!(verdict("gfx900", &code("", &high), &code("", moved)), Verdict::Proved);
    assert_eq!(verdict("gfx900", &code("", &low), &code("", moved)), Verdict::Miscompile);
    assert_eq!(verdict("gfx900", &code(widen, moved), &code(widen, &high)), Verdict::Miscompile);
}

#[test]
fn the_last_step_of_a_division_depends_on_vcc() {
    let code = |vcc: &str, factors: &str| {
        format!(
            "$vcc = S_MOV_B64 {vcc}; $vgpr3 = V_DIV_FMAS_F32_e64 {factors}, 0, $vgpr2, 0, 0; S_ENDPGM 0, implicit $vgpr3"
        )
    };
    let before = code("0", "0, $vgpr0, 0, $vgpr1");
    assert_eq!(verdict("gfx900", &before, &code("0", "0, $vgpr1, 0, $vgpr0")), Verdict::Proved);
    assert_eq!(verdict("gfx900", &before, &code("-1", "0, $vgpr0, 0, $vgpr1")), Verdict::Unsupported);
}

#[test]
fn only_a_caller_sees_the_mask_at_the_end() {
    for (end, expected) in [
        ("S_ENDPGM 0", Verdict::Proved),
        ("S_ENDPGM 0, implicit $exec", Verdict::Miscompile),
        ("SI_RETURN", Verdict::Miscompile),
        ("SI_RETURN_TO_EPILOG", Verdict::Miscompile),
        ("DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0; S_ENDPGM 0", Verdict::Miscompile),
    ] {
        assert_eq!(verdict("gfx900", &format!("$exec = S_OR_B64 $exec, $sgpr0_sgpr1; {end}"), end), expected, "{end}");
    }
}

#[test]
fn ending_the_program_is_no_return_and_hides_only_the_mask() {
    assert_ne!(verdict("gfx900", "SI_RETURN", "S_ENDPGM 0"), Verdict::Proved);
    assert_eq!(verdict("gfx900", "$flat_scr_lo = S_MOV_B32 $sgpr0; S_ENDPGM 0", "S_ENDPGM 0"), Verdict::Miscompile);
}

#[test]
fn code_ahead_of_a_join_runs_in_its_lanes() {
    let code = |[early, first, late]: [&str; 3]| {
        format!(
            "{early}; bb.1:; {first}; SI_END_CF $sgpr0_sgpr1; bb.2:; {late}; SI_END_CF $sgpr2_sgpr3; S_ENDPGM 0, implicit $vgpr2"
        )
    };
    let write = "$vgpr2 = V_MOV_B32_e32 1";
    assert_eq!(verdict("gfx900", &code(["", write, ""]), &code([write, "", ""])), Verdict::Miscompile);
    assert_eq!(verdict("gfx900", &code(["", write, ""]), &code(["", "", write])), Verdict::Miscompile);
    let behind = code(["", "", ""]).replace("bb.2:", &format!("{write}; bb.2:"));
    assert_eq!(verdict("gfx900", &code(["", write, ""]), &behind), Verdict::Proved);
    // A join stays behind the instruction that makes its mask.
    let (mask, with_write) = ("$sgpr0_sgpr1 = COPY $sgpr4_sgpr5", format!("$sgpr0_sgpr1 = COPY $sgpr4_sgpr5; {write}"));
    assert_eq!(verdict("gfx900", &code(["", &with_write, ""]), &code([write, mask, ""])), Verdict::Proved);
}

#[test]
fn a_scratch_offset_counts_by_its_value() {
    let code = |offset: &str| {
        format!(
            "successors: %bb.1, %bb.2; S_CMP_EQ_U32 $sgpr4, 4; S_CBRANCH_SCC1 %bb.2; bb.1:; S_ENDPGM 0; bb.2:; $sgpr5 = S_MOV_B32 {offset}; \
             $vgpr2 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr5, 0, 0, 0 :: (load (s32), addrspace 5); S_ENDPGM 0, implicit $vgpr2"
        )
    };
    assert_eq!(verdict("gfx900", &code("4"), &code("$sgpr4")), Verdict::Proved);
}

#[test]
fn a_nop_reads_and_writes_the_registers_that_it_names() {
    let read = |value: u32| format!("%0:sreg_32 = S_MOV_B32 {value}; S_NOP 0, implicit %0; S_ENDPGM 0");
    assert_eq!(verdict("gfx900", &read(1), &read(2)), Verdict::Miscompile);
    let written = "S_NOP 0, implicit-def $sgpr0; S_ENDPGM 0, implicit $sgpr0";
    assert_eq!(verdict("gfx900", &format!("$sgpr0 = S_MOV_B32 1; {written}"), written), Verdict::Proved);
}

#[test]
fn a_scalar_or_may_be_disjoint() {
    let scalar =
        |flag: &str| format!("%0:sreg_32 = {flag} S_OR_B32 $sgpr0, 64; %1:vgpr_32 = COPY %0; SI_RETURN implicit %1");
    let vector = "%1:vgpr_32 = disjoint V_OR_B32_e64 64, $sgpr0; SI_RETURN implicit %1";
    let with_scc = |code: &str| code.replace("SI_RETURN", "S_CMP_EQ_U32 0, 0; SI_RETURN");
    assert_eq!(verdict("gfx900", &with_scc(&scalar("disjoint")), &with_scc(vector)), Verdict::Proved);
    assert_eq!(verdict("gfx900", &scalar(""), &scalar("disjoint")), Verdict::Miscompile);
}

#[test]
fn accumulation_registers_that_the_input_has_are_no_fault_of_the_pass() {
    let written = "%1:agpr_32 = V_ACCVGPR_WRITE_B32_e64 0; S_ENDPGM 0, implicit %1";
    let copied = "%0:vgpr_32 = V_MOV_B32_e32 0; %1:agpr_32 = COPY %0; S_ENDPGM 0, implicit %1";
    assert_eq!(verdict("tahiti", copied, written), Verdict::Rejected);
    assert_eq!(verdict("gfx908", copied, written), Verdict::Proved);
    assert_eq!(verdict("gfx900", "%1:vgpr_32 = V_MOV_B32_e32 0; S_ENDPGM 0, implicit %1", written), Verdict::Illegal);
}
