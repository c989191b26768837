//! R600: what instructions and groups mean, which groups are legal, and the two packetizers.

use passproof_generate::{Choices, profile};
use passproof_mir::{Function, Module};
use passproof_passes::Pass;
use passproof_passes::llc::{self, Llc};
use passproof_semantics::targets::r600::Lane;
use passproof_semantics::{Program, Target, Trace, interpret};
use passproof_smt::{Evaluator, Mode, Symbol, Valuation, scope};
use passproof_verify::{Options, Outcome, Verdict};

use crate::support::{KnownBug, fuzz, passproof};

const CLAUSE: &str = "CF_ALU 0, 0, 0, 2, 0, 0, 0, 0, 1";

fn target(cpu: &str) -> Target {
    Target::new("r600", cpu, "").unwrap()
}

/// `ADD_INT t0_x t1_x 5 clamp=1` as MIR. The registers fill the fields in order, and a number is a literal.
fn alu_instruction(text: &str, is_last: bool, target: &Target) -> String {
    let mut words = text.split_whitespace();
    let opcode = words.next().unwrap();
    let (settings, operands): (Vec<&str>, Vec<&str>) = words.partition(|word| word.contains('='));
    let literal = operands.iter().find(|word| word.parse::<i64>().is_ok()).copied();
    let mut operands = operands.iter().map(|&word| if Some(word) == literal { "alu_literal_x" } else { word });
    let (mut result, mut fields) = (String::new(), Vec::new());
    for field in &target.architecture.table().layouts(opcode.into())[0].fields {
        let setting = settings.iter().find_map(|setting| setting.strip_prefix(field.name)?.strip_prefix('='));
        match (field.name, setting) {
            ("dst", _) => result = format!("${} = ", operands.next().unwrap()),
            ("src0" | "src1" | "src2", _) => fields.push(format!("${}", operands.next().unwrap())),
            ("pred_sel", _) => fields.push(format!("$pred_sel_{}", setting.unwrap_or("off"))),
            ("last", None) => fields.push(u8::from(is_last).to_string()),
            ("write", None) => fields.push("1".to_owned()),
            ("literal", _) => fields.push(literal.unwrap_or("0").to_owned()),
            _ => fields.push(setting.unwrap_or("0").to_owned()),
        }
    }
    format!("{result}{opcode} {}", fields.join(", "))
}

/// A clause and a return around `code`, in which `;` ends a group, `|` parts its instructions, and `>` marks plain MIR.
fn function(code: &str, target: &Target) -> Function {
    let mut body = vec![CLAUSE.to_owned()];
    for group in code.split(';') {
        let members: Vec<&str> = group.split('|').map(str::trim).collect();
        body.extend((members.len() > 1).then(|| "BUNDLE {".to_owned()));
        body.extend(members.iter().enumerate().map(|(position, text)| match text.strip_prefix('>') {
            Some(plain) => plain.to_owned(),
            None => alu_instruction(text, position + 1 == members.len(), target),
        }));
        body.extend((members.len() > 1).then(|| "}".to_owned()));
    }
    let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n    RETURN\n...\n", body.join("\n    "));
    Module::parse(&text, "test.mir").unwrap().functions.remove(0)
}

/// What the code leaves in `$t0_x`.
fn result(cpu: &str, code: &str, registers: &[(&str, u32)]) -> u32 {
    let target = target(cpu);
    let function = function(code, &target);
    let program = Program::decode(&function, &target).unwrap();
    let mut state = Valuation::default();
    state.variables.extend(registers.iter().map(|&(name, value)| (Symbol::new(name, 0), value.into())));
    scope(Mode::Raw, || {
        let mut evaluator = Evaluator::new(&state);
        let execution = interpret(&program, &mut Trace::default(), &mut evaluator, 1000).unwrap();
        let value = evaluator.eval(execution.registers.get(target.register("t0_x").unwrap().places()[0]));
        assert!(!value.undefined && !value.unknown, "{code}");
        value.bits as u32
    })
}

fn compare(cpu: &str, before: &str, after: &str) -> Outcome {
    let target = target(cpu);
    judge(&function(before, &target), &function(after, &target), &target)
}

fn judge(before: &Function, after: &Function, target: &Target) -> Outcome {
    passproof_verify::compare(
        before,
        after,
        target,
        &Options { ir: None, keeps_values: Some(true), proves_unchanged: true, ..Options::default() },
    )
}

#[test]
fn integer_opcodes_compute_their_values() {
    let cases: &[(&str, [u32; 3], u32)] = &[
        ("SUB_INT", [3, 5, 0], 0xffff_fffe),
        ("MAX_INT", [u32::MAX, 1, 0], 1),
        ("MAX_UINT", [u32::MAX, 1, 0], u32::MAX),
        ("SETGT_INT", [1, u32::MAX, 0], u32::MAX),
        ("SETGE_UINT", [1, u32::MAX, 0], 0),
        ("CNDE_INT", [0, 7, 9], 7),
        ("CNDGT_INT", [0, 7, 9], 9),
        ("CNDGE_INT", [0x8000_0000, 7, 9], 9),
        ("LSHL_eg", [1, 33, 0], 2),
        ("ASHR_eg", [0x8000_0000, 31, 0], u32::MAX),
        ("ADDC_UINT", [u32::MAX, 1, 0], 1),
        ("SUBB_UINT", [1, 2, 0], 1),
        ("FFBH_UINT", [0x100, 0, 0], 23),
        ("FFBL_INT", [0, 0, 0], u32::MAX),
        ("BCNT_INT", [0xf0f, 0, 0], 8),
        ("BFM_INT_eg", [4, 8, 0], 0xf00),
        ("BFE_UINT_eg", [0xabcd, 4, 8], 0xbc),
        ("BFE_INT_eg", [0xabcd, 4, 8], 0xffff_ffbc),
        ("BFE_INT_eg", [0x8000_0000, 28, 8], 0xffff_fff8),
        ("BFE_INT_eg", [u32::MAX, 4, 0], 0),
        ("BFI_INT_eg", [0xff00, 0x1234, 0x5678], 0x1278),
        ("BIT_ALIGN_INT_eg", [0x12, 0x3400_0000, 24], 0x1234),
        ("MULADD_UINT24_eg", [0x100_0002, 3, 4], 10),
        ("MULHI_UINT24_eg", [0xff_ffff, 0xff_ffff, 0], 0xffff),
        ("MULHI_INT_eg", [u32::MAX, 2, 0], u32::MAX),
        ("MULHI_UINT_eg", [u32::MAX, 2, 0], 1),
    ];
    for &(opcode, [a, b, c], expected) in cases {
        let registers = [("t1_x", a), ("t1_y", b), ("t1_z", c)];
        assert_eq!(result("redwood", &format!("{opcode} t0_x t1_x t1_y t1_z"), &registers), expected, "{opcode}");
    }
}

#[test]
fn modifiers_and_clamps_are_exact() {
    let cases: [(&str, f32, f32); 7] = [
        ("src0_neg=1", 2.0, -2.0),
        ("src0_abs=1", -2.0, 2.0),
        ("src0_abs=1 src0_neg=1", 2.0, -2.0),
        ("clamp=1", 0.25, 0.25),
        ("clamp=1", f32::INFINITY, 1.0),
        ("clamp=1", -0.5, 0.0),
        ("clamp=1", f32::NAN, 0.0),
    ];
    for (settings, value, expected) in cases {
        let moved = result("redwood", &format!("MOV t0_x t1_x {settings}"), &[("t1_x", value.to_bits())]);
        assert_eq!(moved, expected.to_bits(), "{settings}");
    }
}

#[test]
fn groups_clauses_and_control_flow_run_as_the_hardware_does() {
    let set = "PRED_SETE_INT predicate_bit t1_x 5 write=0 update_pred=1";
    let branch = "PRED_SETE_INT predicate_bit t1_x zero write=0 update_exec_mask=1; >IF_PREDICATE_SET $predicate_bit";
    let cases = [
        ("MOV t1_x 9 | MOV t0_x t1_x".to_owned(), 5),
        ("MOV t2_y 9 write=0; MOV t0_x pv_y".to_owned(), 9),
        ("MOV t2_y 9 | MOV t3_y 8; SUB_INT t0_x pv_y ps".to_owned(), 1),
        ("MULLO_INT_eg t2_z t1_x 3; MOV t0_x ps".to_owned(), 15),
        (format!("{set}; MOV t0_x 1 pred_sel=one; MOV t0_x 2 pred_sel=zero"), 1),
        ("MOVA_INT_eg ar_x t1_x write=0; MOV addr2_y 6 dst_rel=1; MOV t0_x t7_y".to_owned(), 6),
        ("MOV t6_z 4; MOVA_INT_eg ar_x t1_x write=0; MOV t0_x addr1_z src0_rel=1".to_owned(), 4),
        (
            "MOV t2_x 515; LDS_WRITE zero t2_x; LDS_UBYTE_READ_RET oqap zero; LDS_UBYTE_READ_RET oqap one_int;
             MOV t3_x oqap; SUB_INT t0_x oqap t3_x"
                .to_owned(),
            u32::MAX,
        ),
        ("LDS_WRITE zero t1_x; LDS_ADD_RET oqap zero t1_x; MOV t2_x oqap; LDS_READ_RET oqap zero; ADD_INT t0_x oqap t2_x".to_owned(), 15),
        (">RAT_WRITE_CACHELESS_32_eg $t1_x, $t1_x, 0; >$t0_x = VTX_READ_8_eg $t2_x, 20, 1".to_owned(), 5),
        (format!("{branch}; MOV t0_x 1; >ELSE; MOV t0_x 2; >ENDIF"), 2),
        (format!(">WHILELOOP; {branch}; >BREAK; >ENDIF; ADD_INT t0_x t0_x t1_x; ADD_INT t1_x t1_x -1; >ENDLOOP"), 15),
    ];
    for (code, expected) in cases {
        assert_eq!(result("redwood", &code, &[("t1_x", 5)]), expected, "{code}");
    }
}

#[test]
fn unbalanced_control_flow_is_rejected() {
    for code in [">ENDIF", ">BREAK", ">WHILELOOP", ">WHILELOOP; >IF_PREDICATE_SET $predicate_bit; >ENDLOOP; >ENDIF"] {
        assert_eq!(compare("redwood", code, "MOV t0_x 1").verdict, Verdict::Rejected, "{code}");
    }
}

#[test]
fn a_predicate_selector_is_no_source() {
    assert_breaks("register-class", &compare("redwood", "MOV t0_x zero", "MOV t0_x pred_sel_off"));
}

#[test]
fn each_rule_has_a_group_that_breaks_it_alone() {
    let setter = "PRED_SETE_INT predicate_bit t1_x zero write=0 update_pred=1";
    let cases: &[(&str, &str, &str)] = &[
        ("last-bit", "redwood", "MOV t0_x 1 last=1 | MOV t0_y 1"),
        ("solo", "redwood", "LDS_WRITE t1_x t1_y | MOV t0_y 1"),
        ("alu-only", "redwood", "MOV t0_y 1 last=1 | >$t2_x = VTX_READ_8_eg $t1_x, 0, 1"),
        ("vector-slot", "cayman", "MOV t0_x 1 | MOV t1_x 1"),
        ("vector-only", "redwood", "MOV t0_x 1 | BCNT_INT t1_x t2_y"),
        ("trans-slot", "redwood", "MULLO_INT_eg t0_x t2_x t2_x | MULLO_INT_eg t0_y t2_x t2_x"),
        ("slot-order", "redwood", "MOV t0_y 1 | MOV t0_x 1"),
        ("whole-vector", "cayman", "MULLO_INT_cm t0_x t2_x t2_y | MOV t0_y 1"),
        ("pred-sel", "redwood", "MOV t0_x 1 pred_sel=one | MOV t0_y 1"),
        ("predicate-setters", "redwood", &format!("{setter} | {setter}")),
        (
            "address-register",
            "redwood",
            "MOVA_INT_eg ar_x t3_z write=0; MOVA_INT_eg ar_x t3_z write=0 | MOV t2_y addr1_y src0_rel=1",
        ),
        ("double-write", "redwood", "MOV t0_x 1 | MOV t0_x 2"),
        ("lds-queue-trans", "redwood", "LDS_READ_RET oqap t1_x; MOV t0_x 1 | MOV t2_x oqap"),
        ("lds-queue-cycle", "redwood", "LDS_READ_RET oqap t1_x; MOV t0_x oqap bank_swizzle=2 | MOV t0_y 1"),
        ("literal-limit", "redwood", "MOV t0_x 2 | MOV t0_y 3 | MOV t0_z 4 | MOV t0_w 5 | MOV t1_x 6"),
        ("constant-reads", "redwood", "ADD_INT t0_x kc0_128_x kc0_128_z | MOV t0_y kc0_129_x"),
        ("trans-swizzle", "redwood", "MOV t0_x 1 | MOV t1_x t2_x bank_swizzle=4"),
        ("trans-constants", "redwood", "MOV t0_x 1 | CNDE_INT t1_x 1 t2_x t2_y"),
        ("read-ports", "redwood", "MOV t0_x t1_z | MOV t0_y t2_z"),
    ];
    for &(rule, cpu, after) in cases {
        let before = after.replace('|', ";").replace("bank_swizzle=2", "").replace("bank_swizzle=4", "");
        assert_breaks(rule, &compare(cpu, &before, after));
    }
    let masked = |source| format!("MOV t1_x 1; >{CLAUSE}; MOV t0_x {source} write=0");
    assert_breaks("nothing-to-forward", &compare("redwood", &masked("t1_x"), &masked("pv_x")));
    let set = "MOVA_INT_eg ar_x t3_z write=0";
    let read = |between| format!("{set}; {between}; MOV t0_x addr1_y src0_rel=1");
    assert_breaks("address-unset", &compare("redwood", &read(">KILL".to_owned()), &read(format!(">{CLAUSE}"))));
    assert_breaks("relative-bit", &compare("redwood", "MOV t0_x t1_y", "MOV t0_x addr1_y"));
    let fetch = ">$t2_x = VTX_READ_8_eg $t1_x, 0, 1";
    assert_breaks("clause", &compare("redwood", &format!("MOV t0_x 1; {fetch}"), &format!("{fetch}; MOV t0_x 1")));
}

fn assert_breaks(rule: &str, outcome: &Outcome) {
    let broken: Vec<&str> = outcome.broken_rules.iter().map(|broken| broken.rule.as_str()).collect();
    assert_eq!((outcome.verdict, broken), (Verdict::Illegal, vec![rule]));
}

#[test]
fn sound_groups_are_proved() {
    let lanes = |source| {
        let lane = |channel| format!("MULLO_INT_cm t2_{channel} {source} t1_y write={}", u8::from(channel == 'z'));
        ['x', 'y', 'z', 'w'].map(lane).join(" | ")
    };
    let cases: &[(&str, &str, &str)] = &[
        ("redwood", "MOV t0_x t1_z; MOV t0_y t2_z", "MOV t0_x t1_z | MOV t0_y t2_z bank_swizzle=2"),
        ("redwood", "MOV t0_x t0_y; MOV t0_y 1", "MOV t0_x t0_y | MOV t0_y 1"),
        (
            "rv770",
            "ADD t0_x t1_x t1_y; MUL t2_x t1_x t1_y; ADD t3_y t0_x t2_x",
            "ADD t0_x t1_x t1_y | MUL t2_x t1_x t1_y; ADD t3_y pv_x ps",
        ),
        (
            "r600",
            "ADD_INT t0_x kc0_128_x kc0_128_z; MOV t0_y kc0_129_x",
            "ADD_INT t0_x kc0_128_x kc0_128_z | MOV t0_y kc0_129_x",
        ),
        ("cayman", &format!("{}; MOV t0_x t2_z", lanes("t1_x")), &format!("{}; MOV t0_x pv_z", lanes("t1_x"))),
        ("redwood", ">$t1_y = IMPLICIT_DEF; MOV t0_x 1; MOV t0_y t1_y", "MOV t0_x 1 | MOV t0_y t1_y"),
        (
            "redwood",
            "MOVA_INT_eg ar_x t4_x write=0; MOV addr0_x 7 dst_rel=1; MOV t0_y t1_y",
            "MOVA_INT_eg ar_x t4_x write=0; MOV addr0_x 7 dst_rel=1 | MOV t0_y t1_y",
        ),
    ];
    for &(cpu, before, after) in cases {
        assert_eq!(compare(cpu, before, after).verdict, Verdict::Proved, "{after}");
    }
}

#[test]
fn a_wrong_read_is_a_miscompile_that_names_its_instruction() {
    let in_loop = |code| {
        format!(
            ">WHILELOOP; {code}; PRED_SETE_INT predicate_bit t5_x zero write=0 update_exec_mask=1; >IF_PREDICATE_SET $predicate_bit; >BREAK; >ENDIF; >ENDLOOP"
        )
    };
    let cases: &[(&str, &str)] = &[
        ("MOV t1_x 1; NOT_INT t0_y t1_x", "MOV t1_x 1 | NOT_INT t0_y t1_x"),
        ("MOV t1_x 1 | MOV t2_x 2; NOT_INT t0_y t2_x", "MOV t1_x 1 | MOV t2_x 2; NOT_INT t0_y pv_x"),
        ("MOV t1_x 1 write=0; NOT_INT t0_y t1_x", "MOV t1_x 1 write=0; NOT_INT t0_y pv_x"),
        ("MOV t1_x 1 pred_sel=one; NOT_INT t0_y t1_x", "MOV t1_x 1 pred_sel=one; NOT_INT t0_y pv_x"),
        ("SIN_eg t3_x t3_x; MOV t1_x 1; NOT_INT t0_y t1_x", "SIN_eg t3_x t3_x; MOV t1_x 1 | NOT_INT t0_y t1_x"),
        (&in_loop("MOV t1_x 1; NOT_INT t0_y t1_x"), &in_loop("MOV t1_x 1 | NOT_INT t0_y t1_x")),
        (
            "MOVA_INT_eg ar_x t4_x write=0; MOV addr0_x 7 dst_rel=1; NOT_INT t0_y t9_x",
            "MOVA_INT_eg ar_x t4_x write=0; MOV addr0_x 7 dst_rel=1 | NOT_INT t0_y t9_x",
        ),
    ];
    for &(before, after) in cases {
        let outcome = compare("redwood", before, after);
        assert_eq!(outcome.verdict, Verdict::Miscompile, "{after}");
        let origin = outcome.counterexample.and_then(|counterexample| counterexample.origin);
        assert_eq!(origin.map(|origin| origin.instruction.opcode).as_deref(), Some("NOT_INT"), "{after}");
    }
}

/// Generated functions, through each of the profile's CPUs in turn.
fn generated(count: u64) -> impl Iterator<Item = (Function, Target)> {
    let profile = profile("packets", "r600").unwrap();
    (0..count).zip(profile.subtargets.iter().cycle()).map(|(index, subtarget)| {
        let target = target(subtarget.cpu);
        (profile.generate(format!("f{index}"), &target, Choices::seeded(1, index), None), target)
    })
}

#[test]
fn the_reference_packetizer_is_proved() {
    let reference = Pass::named("packets").unwrap().reference.unwrap();
    for (before, target) in generated(100) {
        let outcome = judge(&before, &reference.run(&before, &target, None), &target);
        assert_eq!(outcome.verdict, Verdict::Proved, "{outcome:?}\n{before}");
    }
}

fn alu_groups(function: &Function, target: &Target) -> usize {
    let program = Program::decode(function, target).unwrap();
    program.ops.iter().filter_map(Lane::of).filter(|lane| lane.is_last).count()
}

#[test]
fn the_reference_packetizer_packs_about_as_well_as_llc() {
    let reference = Pass::named("packets").unwrap().reference.unwrap();
    let llc = Llc::open("llc-22".as_ref()).unwrap();
    for cpu in ["redwood", "cayman"] {
        let functions = generated(2500).filter(|(_, target)| target.cpu == cpu).map(|(function, _)| function);
        let (module, target) = (Module { functions: functions.collect(), ..Module::default() }, target(cpu));
        let options =
            llc::Options { triple: Some("r600".into()), cpu: Some(cpu.into()), verify: false, ..Default::default() };
        let groups = |outcome: &llc::Outcome| match outcome {
            llc::Outcome::Ran(after) => alu_groups(after, &target),
            other => panic!("{other:?}"),
        };
        let theirs: usize = llc.run_pass(&options, "packets", &module).unwrap().iter().map(groups).sum();
        let ours: usize =
            module.functions.iter().map(|before| alu_groups(&reference.run(before, &target, None), &target)).sum();
        println!("{cpu}: {ours} groups, and {theirs} from llc");
        assert!(10 * ours <= 12 * theirs);
    }
}

#[test]
fn each_planted_fault_is_found() {
    let reference = Pass::named("packets").unwrap().reference.unwrap();
    for &fault in reference.faults {
        let is_found = generated(3000).any(|(before, target)| {
            let after = reference.run(&before, &target, Some(fault));
            after != reference.run(&before, &target, None) && judge(&before, &after, &target).verdict.is_finding()
        });
        assert!(is_found, "{}", fault.name);
    }
}

#[test]
fn the_known_bug_is_found_in_mir_and_in_ir() {
    let bug = KnownBug::named("r600/indirect-write-same-group");
    bug.assert_found();
    let account = &bug.compare()["counterexample"]["origin"]["account"];
    assert!(account.as_str().unwrap().starts_with("reads $t"), "{account}");
    let command = ["check", &bug.file("from-ir.ll"), "--json", "--no-reduce"].map(str::to_owned);
    assert_eq!(passproof(command.into_iter().chain(bug.options(22))).count("miscompile"), 1);
}

#[test]
fn llc_takes_and_changes_generated_functions() {
    for llc in ["llc-13", "llc-22"] {
        let ran = fuzz(100, &["--pass", "packets", "--llc", llc, "--no-reduce"]);
        assert_eq!(ran.count("rejected") + ran.count("crash"), 0, "{}", ran.summary());
        assert!(ran.count("proved") >= 90, "{}", ran.summary());
    }
}
