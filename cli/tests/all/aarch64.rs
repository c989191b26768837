//! AArch64: what instructions mean, which are legal, the generators and the reference pass.

use passproof_mir::{Function, Module};
use passproof_passes::Pass;
use passproof_semantics::{Program, Target, Trace, interpret, violations};
use passproof_smt::{Evaluator, Mode, Valuation, scope};
use passproof_verify::{Options, Verdict};

use crate::support::{KnownBug, Ran, fuzz};

const LITTLE: &str = "aarch64-linux-gnu";
const BIG: &str = "aarch64_be-linux-gnu";
const MERGING: &str = "aarch64-ldst-opt";

/// `;` parts the instructions of `code`.
fn function(code: &str) -> Function {
    let body = code.replace("; ", "\n    ");
    let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {body}\n    RET_ReallyLR implicit $x0\n...\n");
    Module::parse(&text, "test.mir").unwrap().functions.remove(0)
}

/// What `code` leaves in `$x0`, when `$x1` and `$x2` start with the `inputs` and all else is zero.
fn result(triple: &str, inputs: [u64; 2], code: &str) -> u64 {
    let target = Target::new(triple, "", "+v8.5a,+fullfp16,+mte").unwrap();
    let [x1, x2] = inputs.map(|input| input as i64);
    let function = function(&format!("$x1 = MOVi64imm {x1}; $x2 = MOVi64imm {x2}; {code}"));
    let program = Program::decode(&function, &target).unwrap();
    assert_eq!(violations(&program), [], "{code}");
    scope(Mode::Raw, || {
        let state = Valuation::default();
        let mut evaluator = Evaluator::new(&state);
        let execution = interpret(&program, &mut Trace::default(), &mut evaluator, 100).unwrap();
        let value = evaluator.eval(execution.registers.get(target.register("x0").unwrap().places()[0]));
        assert!(!value.undefined && !value.unknown, "{code}");
        value.bits as u64
    })
}

fn verdict(attrs: &str, before: &str, after: &str) -> Verdict {
    let target = Target::new(LITTLE, "", attrs).unwrap();
    let options = Options { ir: None, keeps_values: Some(false), proves_unchanged: true, ..Options::default() };
    passproof_verify::compare(&function(before), &function(after), &target, &options).verdict
}

const BYTES: u64 = 0x8877_6655_4433_2211;

#[test]
fn register_instructions_compute_their_values() {
    let cases: &[([u64; 2], &str, u64)] = &[
        ([u64::MAX, 1], "$x0 = COPY $x1; $w0 = ADDWrr $w2, $w2", 2),
        ([1, 0x8000_0000], "$w0 = ADDWrs $w1, $w2, 132", 0xf800_0001),
        ([0, 0x11], "$x0 = ORRXrs $xzr, $x2, 196", 0x1000_0000_0000_0001),
        ([0x1000, 0x1ff], "$x0 = ADDXrx $x1, $w2, 34", 0xffc),
        ([0x1000, 0x1ff], "$x0 = SUBXrx $x1, $w2, 1", 0xe02),
        ([1, 0], "$x0 = ADDXri $x1, 3, 12", 0x3001),
        ([0, 0], "$w0 = ORRWri $wzr, 60", 0x5555_5555),
        ([0, 0], "$x0 = ORRXri $xzr, 4359", 0xf000_0000_0000_000f),
        ([0, 0], "$w0 = MOVNWi 1, 16; $x0 = MOVKXi $x0, 7, 48", 0x0007_0000_fffe_ffff),
        ([BYTES, 0], "$x0 = UBFMXri $x1, 8, 23", 0x3322),
        ([0x80, 0], "$w0 = SBFMWri $w1, 28, 7", 0xffff_f800),
        ([BYTES, 0], "$x0 = COPY $x1; $x0 = BFMXri $x0, $x2, 56, 7", 0x8877_6655_4433_0011),
        ([1, 2], "$w0 = EXTRWrri $w1, $w2, 1", 0x8000_0001),
        ([1, 33], "$w0 = LSLVWr $w1, $w2", 2),
        ([5, 0], "$x0 = SDIVXr $x1, $x2", 0),
        ([u64::MAX, 2], "$x0 = UMULHrr $x1, $x2", 1),
        ([0xffff_ffff, 2], "$x0 = SMSUBLrrr $w1, $w2, $x2", 4),
        ([BYTES, 0], "$x0 = REV32Xr $x1", 0x5566_7788_1122_3344),
        ([0xffff_ff00, 0], "$w0 = CLSWr $w1", 23),
        ([1, 2], "$xzr = SUBSXrr $x1, $x2, implicit-def $nzcv; $x0 = SBCXr $x2, $x1, implicit $nzcv", 0),
        ([1 << 63, 1], "$xzr = SUBSXrr $x1, $x2, implicit-def $nzcv; $x0 = MRS 55824", 0x3000_0000),
        ([3, 7], "CCMPXi $x1, 3, 8, 0, implicit-def $nzcv, implicit $nzcv; $x0 = CSNEGXr $x1, $x2, 10", -7_i64 as u64),
        ([0, 0], "$d0 = FMOVDi 112; $d0 = FNEGDr $d0; $x0 = FMOVDXr $d0", (-1.0_f64).to_bits()),
        ([0, 0], "$s0 = FMOVSi 4; $w0 = FMOVSWr $s0", 2.5_f32.to_bits().into()),
        ([0, 0], "$d0 = MOVIv2s_msl 18, 264; $x0 = FMOVDXr $d0", 0x0000_12ff_0000_12ff),
        ([BYTES, 0], "$q0 = DUPv2i64gpr $x1; $s0 = FMOVSr $s0; $x0 = UMOVvi64 $q0, 1", 0),
        ([BYTES, 0], "$q0 = DUPv2i64gpr $x1; $q1 = EXTv16i8 $q1, $q0, 15; $x0 = FMOVDXr $d1", BYTES << 8),
        (
            [0x0180, 0x0301],
            "$d1 = FMOVXDr $x1; $d2 = FMOVXDr $x2; $q0 = SABDLv8i8_v8i16 $d1, $d2; $x0 = FMOVDXr $d0",
            0x2_0081,
        ),
    ];
    for &(inputs, code, expected) in cases {
        assert_eq!(result(LITTLE, inputs, code), expected, "{code}");
    }
}

#[test]
fn accesses_follow_their_addressing_and_the_byte_order() {
    let cases: &[(&str, u64, u64)] = &[
        ("$w0 = LDRBBui $x2, 9", 0x22, 0x77),
        ("$x0 = LDRSHXui $x2, 7", 0xffff_ffff_ffff_8877, 0x2211),
        ("$w0 = LDURWi $x2, 9", 0x5544_3322, 0x7766_5544),
        ("$w3, $w0 = LDPWi $x2, 2", 0x8877_6655, 0x4433_2211),
        ("$x2, $w3 = LDRWpre $x2, 8; $x0 = ADDXrr $x2, $x3", 0x4433_2319, 0x8877_675d),
        ("$x2, $x3 = LDRXpost $x2, 8; $x0 = ADDXrr $x2, $x3", 0x108, 0x108),
        ("$x2 = ADDXri $x2, 16, 0; $w3 = MOVi32imm -1; $x0 = LDRXroW $x2, $w3, 1, 1", BYTES, BYTES),
        ("$x2 = ADDXri $x2, 8, 0; $d0 = LD1Onev4h $x2; $x0 = FMOVDXr $d0", BYTES, 0x2211_4433_6655_8877),
        ("$d0_d1 = LD2Twov2s $x2; $x0 = FMOVDXr $d1", 0x8877_6655 << 32, 0x4433_2211 << 32),
        ("STGi $x1, $x2, 0; $x0 = LDG $x0, $x2, 0", 8 << 56, 8 << 56),
        ("STZGi $x1, $x2, 0; $x0 = LDRXui $x2, 1", 0, 0),
    ];
    for &(code, little, big) in cases {
        let code = format!("STRXui $x1, $x2, 1; {code}");
        assert_eq!([LITTLE, BIG].map(|triple| result(triple, [BYTES, 0x100], &code)), [little, big], "{code}");
    }
}

#[test]
fn each_rule_rejects_its_form_and_accepts_the_nearest_legal_one() {
    let cases = [
        ("unpredictable-writeback", "$x0 = STRWpre $w0, $x0, 4", "$x0 = STRWpre $w1, $x0, 4"),
        ("unpredictable-writeback", "$x0, $x1, $x0 = LDPXpost $x0, 1", "$x1, $x0 = LDPXi $x0, 1"),
        ("unpredictable-pair", "$wzr, $wzr = LDPWi $x0, 0", "STPWi $wzr, $wzr, $x0, 0"),
        ("unpredictable-status", "$w1 = STXRX $x1, $x0", "$w2 = STXRX $x1, $x0"),
        ("immediate-range", "$x1, $x2 = LDPXi $x0, 64", "$x1, $x2 = LDPXi $x0, 63"),
        ("immediate-range", "$x0 = ADDXrs $x0, $x1, 193", "$x0 = EORXrs $x0, $x1, 193"),
        ("shift-amount", "$w0 = ADDWrs $w0, $w1, 32", "$w0 = ADDWrs $w0, $w1, 31"),
        ("extension", "$x0 = ADDXrx $x0, $w1, 5", "$x0 = ADDXrx $x0, $w1, 4"),
        ("bit-mask", "$w0 = ANDWri $w0, 31", "$w0 = ANDWri $w0, 30"),
        ("low-register", "$q0 = MULv8i16_indexed $q0, $q16, 0", "$q0 = MULv8i16_indexed $q0, $q15, 0"),
        ("register-class", "$w0 = ADDWri $wzr, 1, 0", "$w0 = ADDWri $wsp, 1, 0"),
    ];
    let target = Target::new(LITTLE, "", "").unwrap();
    let broken = |code| -> Vec<&str> {
        violations(&Program::decode(&function(code), &target).unwrap()).iter().map(|broken| broken.rule).collect()
    };
    for (rule, illegal, legal) in cases {
        assert_eq!((broken(illegal), broken(legal)), (vec![rule], vec![]), "{illegal}");
    }
}

#[test]
fn a_wider_access_needs_alignment_only_where_the_target_checks_it() {
    let (before, after) = ("STRWui $wzr, $x0, 0; STRWui $wzr, $x0, 1", "STRXui $xzr, $x0, 0");
    assert_eq!(verdict("", before, after), Verdict::Proved);
    assert_eq!(verdict("+strict-align", before, after), Verdict::Miscompile);
}

#[test]
fn a_zero_extension_may_go_only_if_the_source_cleared_the_upper_half() {
    let widened = |source: &str, moved: &str| {
        format!(
            "%0:gpr64 = COPY $x0; %1:gpr32 = {source}; %2:gpr32 = ORRWrs $wzr, %1, 0; %3:gpr64 = SUBREG_TO_REG 0, {moved}, %subreg.sub_32; $x0 = COPY %3"
        )
    };
    for (source, expected) in [("LDRWui %0, 0", Verdict::Proved), ("COPY %0.sub_32", Verdict::Miscompile)] {
        assert_eq!(verdict("", &widened(source, "%2"), &widened(source, "%1")), expected, "{source}");
    }
}

#[test]
fn the_known_bugs_are_found_with_the_bad_releases_only() {
    let names = [
        "ldst-preindex-stores-base",
        "ldst-zero-merge-offset",
        "combiner-keeps-nsw",
        "condopt-wrong-flag-setter",
        "mcp-call-preserves-half",
        "mcp-drops-zero-extension",
        "mipeephole-add-zero-reg",
    ];
    names.iter().for_each(|name| KnownBug::named(&format!("aarch64/{name}")).assert_found());
}

fn campaign(count: u64, pass: &str, more: &[&str]) -> Ran {
    fuzz(count, &[&["--pass", pass, "--triple", LITTLE, "--no-reduce"], more].concat())
}

#[test]
fn generated_functions_are_valid_and_get_changed() {
    const COUNT: u64 = 60;
    for pass in passproof_generate::profiles()
        .filter(|profile| profile.architecture == "aarch64")
        .flat_map(|profile| profile.passes)
    {
        let ran = campaign(COUNT, pass, &["--llc=llc-22"]);
        let percent = if Pass::named(pass).unwrap().keeps_values { 80 } else { 25 };
        assert_eq!(ran.count("rejected"), 0, "{pass}");
        assert!(100 * (COUNT - ran.count("unchanged")) >= percent * COUNT, "{pass}: {}", ran.summary());
    }
}

#[test]
fn the_reference_is_proved_and_removes_nearly_as_much_as_llvm() {
    let runs = [&["--runner=reference"], &["--llc=llc-22"]].map(|runner| campaign(300, MERGING, runner));
    assert_eq!(runs[0].count("proved") + runs[0].count("unchanged"), 300, "{}", runs[0].summary());
    let [ours, llvms] = runs.map(|ran| {
        let [before, after] = ["instructions", "instructions_after"].map(|key| ran.summary()[key].as_u64().unwrap());
        before - after
    });
    assert!(10 * ours >= 8 * llvms, "{ours} against {llvms}");
}

#[test]
fn every_planted_fault_is_found() {
    for fault in Pass::named(MERGING).unwrap().reference.unwrap().faults {
        let ran = campaign(300, MERGING, &["--runner=reference", "--fault", fault.name]);
        assert_eq!(ran.status, 1, "{}: {}", fault.name, ran.summary());
    }
}
