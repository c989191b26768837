//! Hexagon: what packets mean, which are legal, the known bugs, and the passes.

use passproof_generate::{Choices, profile};
use passproof_mir::{Function, Module};
use passproof_passes::Pass;
use passproof_semantics::{Target, Trait};
use passproof_verify::{Options, Outcome, Verdict};

use crate::support::{KnownBug, fuzz, measured};

const MAIN_PASSES: [&str; 2] = ["hexagon-copy-combine", "hexagon-packetizer"];
const RETURN: &str = "PS_jmpret $r31, implicit-def $pc, implicit $d0, implicit $d1, implicit $p0";

fn target(cpu: &str) -> Target {
    Target::new("hexagon", cpu, "").unwrap()
}

/// In `code`, `;` ends a packet and `|` parts its instructions, and a packet that begins with `!` is `:mem_noshuf`.
/// It falls through to `bb.1`, and `bb.2` changes `$r3` so that a branch shows.
fn function(code: &str) -> Function {
    let packet = |text: &str| match (text.trim().strip_prefix('!'), text.contains('|')) {
        (Some(members), _) => format!("BUNDLE 4 {{|{members}|}}"),
        (None, true) => format!("BUNDLE {{|{text}|}}"),
        (None, false) => text.to_owned(),
    };
    let packets: Vec<String> = code.split(';').map(packet).collect();
    let lines: String =
        packets.iter().flat_map(|text| text.split('|')).map(|line| format!("    {}\n", line.trim())).collect();
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n{lines}  bb.1:\n    {RETURN}\n  bb.2:\n    $r3 = A2_not $r3\n    {RETURN}\n"
    );
    Module::parse(&text, "test.mir").unwrap().functions.remove(0)
}

fn judge(before: &Function, after: &Function, target: &Target) -> Outcome {
    passproof_verify::compare(before, after, target, &Options { keeps_values: Some(true), ..Options::default() })
}

fn compare(before: &str, after: &str) -> Outcome {
    judge(&function(before), &function(after), &target("hexagonv66"))
}

/// The instructions of `packets` one after another, with no `.new`.
fn sequence(packets: &str) -> String {
    packets.replace('|', ";").replace("new", "").replace('!', "")
}

const STORE: &str = "S2_storeri_io $r4, 0, $r5";
const LOAD: &str = "$r0 = L2_loadri_io $r6, 0";
const COMPARE: &str = "$p0 = C2_cmpeq $r4, $r5";
const CALL: &str = "J2_call &f, hexagoncsr, implicit-def $r31, implicit $r0, implicit-def $d0, implicit-def $d1";

#[test]
fn packets_that_compute_what_their_sequence_did_are_proved() {
    for packets in [
        "$r0 = A2_tfr $r1 | $r1 = A2_tfrsi 1".to_owned(),
        format!("{COMPARE} | $r0 = A2_tfrtnew $p0, $r1"),
        "$r0 = A2_tfrt $p0, $r1 | $r0 = A2_tfrf $p0, $r0".to_owned(),
        "$r0 = A2_add $r1, $r2 | S2_storerinew_io $r4, 0, $r0".to_owned(),
        format!("{COMPARE} | J2_jumptnew $p0, %bb.2"),
        format!("{LOAD} | {STORE}"),
        format!("!{STORE} | {LOAD}"),
        format!("{STORE} | S2_storerb_io $r6, 0, $r7"),
        format!("$r0 = A2_tfrsi 1 | {STORE} | {CALL}"),
        "J2_loop0r %bb.2, $r4; $r0 = A2_addi $r0, 1 | ENDLOOP0 %bb.2".to_owned(),
    ] {
        let outcome = compare(&sequence(&packets), &packets);
        assert_eq!(outcome.verdict, Verdict::Proved, "{packets}: {outcome:?}");
    }
}

#[test]
fn rewrites_that_rest_on_the_order_within_a_packet_are_proved() {
    for (before, after) in [
        ("$r7 = A2_tfr $r0; $r0 = A2_tfr $r1; $r1 = A2_tfr $r7", "$r0 = A2_tfr $r1 | $r1 = A2_tfr $r0"),
        (
            "$r0, $r1 = L2_loadri_pi $r1, 4; $r2 = L2_loadri_io $r1, 8",
            "$r0, $r1 = L2_loadri_pi $r1, 4 | $r2 = L2_loadri_io $r1, 12",
        ),
        (
            "$p1 = C2_cmpeq $r4, $r5; $p0 = C2_cmpgt $r6, $r7; $p0 = C2_and $p0, $p1",
            "$p0 = C2_cmpeq $r4, $r5 | $p0 = C2_cmpgt $r6, $r7",
        ),
        ("$p0 = C2_cmpeq $r4, $r5; $r0 = A2_tfrt $p0, $r1", "$r0 = A2_tfrtnew $p0, $r1 | $p0 = C2_cmpeq $r4, $r5"),
        (
            "$r0 = A2_tfr $r4; $p1 = C2_cmpeqi $r0, 3; J2_jumpt $p1, %bb.2",
            "$r0 = A2_tfr $r4 | J4_cmpeqi_t_jumpnv_t $r0, 3, %bb.2",
        ),
    ] {
        let outcome = compare(before, after);
        assert_eq!(outcome.verdict, Verdict::Proved, "{after}: {outcome:?}");
    }
}

#[test]
fn a_stale_read_is_a_miscompile_that_names_the_reader() {
    for (packet, reader) in [
        ("$r0 = A2_tfrsi 1 | $r1 = A2_addi internal $r0, 1".to_owned(), "A2_addi"),
        (format!("{COMPARE} | $r0 = A2_tfrt $p0, $r1"), "A2_tfrt"),
        ("$r5 = A2_tfrsi 1 | S2_storeri_io $r4, 0, $r5".to_owned(), "S2_storeri_io"),
        ("$r4 = A2_addi $r4, 4 | $r5 = A2_tfrsi 1 | S2_storerinew_io $r4, 0, $r5".to_owned(), "S2_storerinew_io"),
        (format!("{STORE} | {LOAD}"), "L2_loadri_io"),
    ] {
        let outcome = compare(&sequence(&packet), &packet);
        assert_eq!(outcome.verdict, Verdict::Miscompile, "{packet}: {outcome:?}");
        assert_eq!(outcome.counterexample.unwrap().origin.unwrap().instruction.opcode, reader, "{packet}");
    }
}

#[test]
fn two_writes_under_unrelated_predicates_may_collide() {
    let packet = "$r0 = A2_tfrt $p0, $r1 | $r0 = A2_tfrt $p1, $r2";
    assert_eq!(compare(&sequence(packet), packet).verdict, Verdict::Miscompile);
}

fn assert_breaks_alone(rule: &str, outcome: &Outcome) {
    let rules: Vec<&str> = outcome.broken_rules.iter().map(|broken| broken.rule.as_str()).collect();
    assert_eq!((outcome.verdict, rules), (Verdict::Illegal, vec![rule]), "{outcome:?}");
}

#[test]
fn each_packet_rule_is_reported_alone() {
    let store_new = "S2_storerinew_io $r4, 0, $r0";
    for (rule, packets) in [
        ("packet-size", "$r0 = A2_tfrsi 100000 | $r1 = A2_tfrsi 100000 | $r2 = A2_tfrsi 1".to_owned()),
        ("slots", "$r0 = M2_mpyi $r4, $r4 | $r1 = M2_mpyi $r4, $r5 | $r2 = A2_abs $r4".to_owned()),
        ("solo", "$r0 = A2_tfrsi 1 | Y2_isync".to_owned()),
        ("alu-companions", "$p0 = C2_not $p1 | Y2_barrier".to_owned()),
        ("dual-store", format!("$r0 = A2_tfrsi 1 | S2_storeri_io $r6, 0, $r7 | {store_new}")),
        ("dual-jump", "J2_jumpt $p0, %bb.2 | PS_jmpret $r31".to_owned()),
        ("mem-noshuf", format!("!{LOAD} | L4_iadd_memopw_io $r4, 0, 1")),
        ("write-conflict", "$r0 = A2_tfrsi 1 | $d0 = A2_tfrp $d2".to_owned()),
        ("new-predicate", format!("{COMPARE}; $r0 = A2_tfrtnew $p0, $r1 | A2_nop")),
        ("new-value-producer", format!("$r0 = A2_tfrsi 1; A2_nop | {store_new}")),
        ("new-value-predicate", format!("$r0 = A2_tfrt $p0, $r1 | {store_new}")),
        ("new-value-pair", format!("$d0 = A2_tfrp $d3 | {store_new}")),
        ("new-value-address", format!("$r1, $r0 = L2_loadri_pi $r0, 4 | {store_new}")),
        ("loop-end", "J2_loop0r %bb.2, $r4; $lc0 = A2_tfrrcr $r4 | ENDLOOP0 %bb.2".to_owned()),
        ("loop-setup", format!("J2_loop0i %bb.2, 3 | {COMPARE} | PS_jmprettnew $p0, $r31")),
    ] {
        assert_breaks_alone(rule, &compare(&sequence(&packets), &packets));
    }
}

#[test]
fn each_other_rule_is_reported_alone() {
    let float = "$r0 = F2_sfadd $r4, $r5";
    for (rule, before, after) in [
        (
            "new-value-float",
            format!("{float}; $p1 = C2_cmpeqi $r0, 3; J2_jumpt $p1, %bb.2"),
            format!("{float} | J4_cmpeqi_t_jumpnv_t $r0, 3, %bb.2"),
        ),
        ("read-only-register", "A2_nop".to_owned(), "$pc = A2_tfrrcr $r0".to_owned()),
        (
            "loop-start",
            "J2_loop0r %bb.2, $r4; ENDLOOP0 %bb.2".to_owned(),
            "J2_loop0r %bb.1, $r4; ENDLOOP0 %bb.2".to_owned(),
        ),
        ("immediate-range", "$r0 = A2_tfrsi 128; $r1 = A2_tfrsi 1".to_owned(), "$d0 = A2_combineii 1, 128".to_owned()),
        ("extendable-operand", "$r0 = A2_tfrsi &g; $r1 = A2_tfrsi 1".to_owned(), "$d0 = A2_combineii 1, &g".to_owned()),
        (
            "immediate-alignment",
            "$r7 = A2_addi $r6, 2; $r0 = L2_loadri_io $r7, 0".to_owned(),
            "$r0 = L2_loadri_io $r6, 2".to_owned(),
        ),
        ("distinct-results", "$r0, $r7 = L4_loadri_ap &g".to_owned(), "$r0, $r0 = L4_loadri_ap &g".to_owned()),
    ] {
        assert_breaks_alone(rule, &compare(&before, &after));
    }
}

#[test]
fn the_known_bugs_are_found() {
    for name in [
        "amode-base-clobbered-by-call",
        "bit-simplify-store-high-half",
        "copy-combine-external-symbol",
        "packet-store-of-incremented-base",
        "widen-loads-subregister-base",
    ] {
        KnownBug::named(&format!("hexagon/{name}")).assert_found();
    }
}

#[test]
fn llc_takes_and_changes_most_generated_functions() {
    for pass in MAIN_PASSES {
        for llc in ["--llc=llc-14", "--llc=llc-22"] {
            let ran = fuzz(100, &["--pass", pass, llc, "--no-reduce"]);
            let summary = ran.summary();
            assert!(ran.count("rejected") <= 1 && ran.count("proved") >= 80, "{summary}");
            assert!(summary["instructions"].as_u64().unwrap() >= 2000, "{summary}");
        }
    }
}

fn generated(pass: &str, count: u64) -> impl Iterator<Item = (Function, Target)> {
    let profile = profile(pass, "hexagon").unwrap();
    (0..count).zip(profile.subtargets.iter().cycle()).map(|(index, subtarget)| {
        let target = target(subtarget.cpu);
        (profile.generate("f".into(), &target, Choices::seeded(1, index), None), target)
    })
}

#[test]
fn the_reference_passes_are_proved() {
    for pass in MAIN_PASSES {
        let reference = Pass::named(pass).unwrap().reference.unwrap();
        let verdict = |(before, target): (Function, Target)| {
            judge(&before, &reference.run(&before, &target, None), &target).verdict
        };
        let verdicts: Vec<Verdict> =
            generated(pass, 100).map(verdict).filter(|&each| each != Verdict::Unchanged).collect();
        assert!(verdicts.len() >= 90 && verdicts.iter().all(|&each| each == Verdict::Proved), "{pass}: {verdicts:?}");
    }
}

#[test]
fn each_planted_fault_is_found() {
    for pass in MAIN_PASSES {
        let reference = Pass::named(pass).unwrap().reference.unwrap();
        for &fault in reference.faults {
            let is_found = generated(pass, 3000).any(|(before, target)| {
                let after = reference.run(&before, &target, Some(fault));
                after != reference.run(&before, &target, None) && judge(&before, &after, &target).verdict.is_finding()
            });
            assert!(is_found, "{pass}: {}", fault.name);
        }
    }
}

#[test]
fn a_wrong_spill_shows_in_a_generated_function() {
    let ran = fuzz(400, &["--pass=hexagon-packetizer", "--llc=llc-22", "--no-reduce"]);
    let findings = ran.summary()["findings"].as_array().unwrap().clone();
    let shows = findings.iter().any(|finding| finding["cause"] == "wrong value at a packet after allocframe");
    assert!(shows && ran.count("tested") <= 8, "{}", ran.summary());
}

#[test]
fn an_extended_offset_wraps() {
    let load = |offset: i64| format!("$r0 = L2_loadri_io $r6, {offset}");
    assert_eq!(compare(&load(0x7fff_fff8), &load(-0x8000_0008)).verdict, Verdict::Proved);
}

#[test]
fn volatile_accesses_of_one_packet_have_no_order() {
    let store = "S2_storeri_io $r6, 32, $r7 :: (volatile store (s32))";
    let load = "$r0 = L2_loadri_io $r6, 0 :: (volatile load (s32))";
    assert_eq!(compare(&format!("{store}; {load}"), &format!("{store} | {load}")).verdict, Verdict::Tested);
    assert_eq!(compare(&format!("{store}; {load}"), &format!("{load}; {store}")).verdict, Verdict::Miscompile);
}

#[test]
fn the_references_do_nearly_as_much_as_llvm() {
    let [before, ours, theirs] = measured("hexagon-copy-combine", 1000, |program| program.ops.len());
    assert!(theirs < before && 10 * (before - ours) >= 8 * (before - theirs));
    let [before, ours, theirs] = measured("hexagon-packetizer", 1000, |program| {
        let packets = program.blocks.iter().flat_map(|block| &block.bundles);
        packets.filter(|packet| packet.sites().any(|site| !program.ops[site].is(Trait::Meta))).count()
    });
    assert!(theirs < before && 10 * ours <= 12 * theirs);
}
