//! Text to data and back.

use std::fs;

use passproof_mir::{
    Flag, Instruction, MAX_FILE_BYTES, MAX_FUNCTION_BYTES, MemoryFlag, Module, Operand, Ordering, Pointer, documents,
    read_file,
};

pub const SAMPLE: &str = include_str!("sample.mir");

fn parse(text: &str) -> Module {
    Module::parse(text, "a.mir").unwrap()
}

fn error(text: &str) -> String {
    Module::parse(text, "a.mir").unwrap_err().to_string()
}

fn with_body(body: &str) -> String {
    format!("name: f\nbody: |\n  bb.0:\n    {body}\n")
}

#[test]
fn reads_what_the_text_says() {
    let module = parse(SAMPLE);
    let function = &module.functions[0];
    assert!(module.ir.as_ref().unwrap().starts_with("@g = global"));
    assert_eq!(function.blocks.iter().map(|block| block.number).collect::<Vec<_>>(), [0, 7, 2]);
    assert_eq!([&function.blocks[0].successors, &function.blocks[1].successors], [&Some(vec![7, 2]), &None]);
    assert_eq!(function.jump_tables, [(4, vec![7, 2])]);
    assert_eq!(function.constants, [(0, "double 1.5".to_owned())]);
    assert!(function.frame.objects[0].is_immutable && function.frame.objects[2].is_spill_slot);
    let code = &function.blocks[0].instructions;
    let load = &code[2].memory[0];
    assert_eq!((load.pointer, load.offset, load.size, load.alignment), (Pointer::Value("p".into()), 8, Some(8), 8));
    assert!(load.is(MemoryFlag::Volatile) && code[5].flags.has(Flag::NoSignedWrap));
    assert_eq!(code[4].memory[0].ordering, Ordering::Acquire);
    assert_eq!(code[11].operands[..2], [Operand::Immediate(0), Operand::Block(2)]);
    let bundled: Vec<_> =
        function.blocks[2].instructions.iter().map(|each| each.flags.has(Flag::InsideBundle)).collect();
    assert_eq!(bundled, [false, true, true, false]);
}

#[test]
fn printing_loses_nothing() {
    let module = parse(SAMPLE);
    assert_eq!(parse(&module.to_string()), module);
}

#[test]
fn instructions_print_as_llc_prints_them() {
    let lines = [
        "early-clobber $x0, renamable $x1 = frame-setup LDRXpre killed $x0(tied-def 0), -8",
        "undef %1.sub0 = COPY %a.sub1, implicit-def dead $scc, debug-location !7",
        "$r0 = A2_tfrsi target-flags(hexagon-ext) blockaddress(@f, %ir-block.\"a b\") - 4",
        "CFI_INSTRUCTION offset $w30, -16",
        "DBG_VALUE $x0, $noreg, !5, !DIExpression(DW_OP_plus_uconst, 32), debug-location !9",
        "OP float 1.000000e+00, CustomRegMask($x0,$x1), <mcsymbol .Ltmp0>, &\"\\FF\\22\"",
        "OP :: (load store seq_cst monotonic (s32) on `ptr addrspace(1) poison`, align 2, addrspace 1)",
        "OP :: (\"amdgpu-noclobber\" load (<2 x s16>) from constant-pool), (store unknown-size into stack + 4, align 1)",
    ];
    for line in lines {
        assert_eq!(Instruction::parse(line).unwrap().to_string(), line);
    }
}

#[test]
fn files_as_people_save_them_read_alike() {
    let clean = parse(SAMPLE).functions;
    let variants = [
        SAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.trim_end_matches(['.', '\n']).to_owned(),
        SAMPLE.replace("\n---\n", "\n\n# CHECK: bb.0: é\n---  # the function\n"),
        SAMPLE.replace(", %", " ,\t%").replace("$x0\n", "$x0  ; a comment \n"),
        SAMPLE[SAMPLE.find("name:  ").unwrap()..].to_owned(),
    ];
    for variant in variants {
        assert_eq!(parse(&variant).functions, clean, "{variant}");
    }
}

#[test]
fn other_encodings_read_alike() {
    let utf16: Vec<u8> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf16, [b"# caf\xe9\n", SAMPLE.as_bytes()].concat()] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        assert_eq!(parse(&read_file(file.path()).unwrap()), parse(SAMPLE));
    }
}

#[test]
fn any_name_survives() {
    for name in ["007", "null", "a b", "it's", "é: #", "<script>", "$(id)", "-", "a\"\\\n"] {
        let mut module = parse(&with_body("NOP"));
        module.functions[0].name = name.to_owned();
        assert_eq!(parse(&module.to_string()), module);
    }
}

#[test]
fn an_error_names_line_column_and_cause() {
    let cases = [
        (with_body("$x0 = ADD $x1 $x2"), "a.mir:4:19: expected `,` before the next operand, found `$x2`"),
        (with_body("B %bb.3"), "a.mir:4:5: there is no block bb.3"),
        (with_body("OP @\"é\", :: (load (s8), align 3)"), "a.mir:4:35: an alignment is a power of two"),
        (format!("{}---\nbody: |\n", with_body("NOP")), "a.mir:6:1: the function has no `name:`"),
        (with_body("NOP").repeat(2), "a.mir:5:1: a second `name`: is a line `---` missing?"),
    ];
    for (text, message) in cases {
        assert_eq!(error(&text), message);
    }
}

#[test]
fn texts_that_are_not_mir_say_how_to_get_it() {
    let dump =
        "# *** IR Dump After Machine CSE (machine-cse) ***:\n# Machine code for function f: IsSSA\n\nbb.0:\n  RET\n";
    for text in [dump, "define void @f() {\n  ret void\n}\n", "bb.0:\n  RET\n"] {
        assert!(error(text).contains("-stop-before=PASS"), "{text}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(read_file(file.path()).unwrap_err().to_string().contains("limit of 512 MiB"));
    assert!(error(&with_body(&"A".repeat(MAX_FUNCTION_BYTES))).contains("limit of 32 MiB"));
    assert!(error(&with_body(&format!("OP a{}", "(".repeat(100_000)))).contains("limit of 64"));
    assert!(error(&format!("name: f\nstack:\n {}", "- ".repeat(100_000))).contains("limit of 64"));
    assert!(
        error(&with_body(&format!("OP :: (load 4{})", ", !range !0".repeat(100_000)))).contains("too much metadata")
    );
}

#[test]
fn a_broken_function_does_not_hide_the_others() {
    let text = ["NOP", "= =", "NOP"].map(with_body).join("---\n");
    let lines: Vec<_> =
        documents(&text).map(|document| document.parse("a.mir").err().map(|error| error.line)).collect();
    assert_eq!(lines, [None, Some(9), None]);
}

#[test]
fn renumbering_keeps_the_code_and_a_change_does_not() {
    let function = parse(SAMPLE).functions.remove(0);
    let renumbered = function.renumbered();
    assert!(!function.is_numbered_like_llc() && renumbered.is_numbered_like_llc() && function.same_code(&renumbered));
    let changes = [
        ("%5, 1 ::", "%5, 2 ::"),
        ("volatile ", ""),
        ("nsw ", ""),
        ("killed $w1", "$w1"),
        ("@g + 8", "@g"),
        ("double 1.5", "double 2.5"),
        ("STRXui %2", "STRXui %9"),
        ("'%bb.7', '%bb.2'", "'%bb.2', '%bb.7'"),
        ("liveins: $x0, $w1", "liveins: $x0"),
    ];
    for (from, to) in changes {
        assert!(!parse(&SAMPLE.replace(from, to)).functions[0].same_code(&renumbered), "{from}");
    }
}

#[test]
fn a_key_after_a_tab_is_printed_as_a_key() {
    let module = Module::parse("\talignment: 4\nname: f\nframeInfo:\n  hasCalls: true\n", "f.mir").unwrap();
    assert_eq!(Module::parse(&module.to_string(), "printed").unwrap(), module);
}

#[test]
fn an_excerpt_has_what_its_functions_refer_to() {
    let define = |name: &str, body: &str| format!("define void @{name}() {{\n  {body}\nb:\n  ret void\n}}\n");
    let others = ["callee", "\"in mir\"", "listed", "jumped", "0", "unused"].map(|name| define(name, "br label %b"));
    let table = "@table = global [2 x ptr] [ptr @listed, ptr blockaddress(@jumped, %b)]\n";
    let ir = [table, &define("f", "call void @callee()"), &others.concat(), "!0 = !{}\n"].concat();
    let own: Vec<_> = passproof_mir::documents("name: f\nbody: |\n  bb.0:\n    BL @\"in mir\"\n").collect();
    let excerpt = passproof_mir::ir::Excerpts::new(ir).text_for(&own);
    let emptied = ["callee", "\"in mir\"", "listed"].map(|name| format!("define void @{name}() {{ unreachable }}\n"));
    let whole = [table, &define("f", "call void @callee()"), &emptied.concat(), &others[3], &others[4], "!0 = !{}\n"];
    assert_eq!(excerpt, whole.concat());
}

#[test]
fn an_excerpt_keeps_the_blocks_that_only_machine_code_names() {
    let ir = "define void @owner() {\n  unreachable\nb:\n  ret void\n}\ndefine void @f() {\n  ret void\n}\n";
    let mir = "name: f\nbody: |\n  bb.0:\n    $r0 = A2_tfrsi blockaddress(@owner, %ir-block.b)\n";
    let own: Vec<_> = passproof_mir::documents(mir).collect();
    assert_eq!(passproof_mir::ir::Excerpts::new(ir.into()).text_for(&own), ir);
}

#[test]
fn a_space_after_a_sigil_is_refused() {
    for operand in ["% subreg.sub0", "%/**/stack.0", "$ x0"] {
        let error = passproof_mir::Instruction::parse(&format!("COPY {operand}")).unwrap_err();
        assert!(error.to_string().contains("expected a register's name"), "{error}");
    }
}

#[test]
fn unusual_declarations_keep_their_places_among_the_usual_ones() {
    let entries = [
        "{ id: 2, class: gpr, preferred-register: '' }",
        "{ id: 0, class: gpr, preferred-register: '%2',\n      flags: [  ] }",
        "{ id: 3, class: dpr }",
        "{ class: spr, id: 1 }",
    ];
    let as_block = parse(&format!("name: f\nregisters:\n  - {}\n", entries.join("\n  - ")));
    assert_eq!(as_block, parse(&format!("name: f\nregisters: [ {} ]\n", entries.join(", "))));
    let numbers: Vec<_> = as_block.functions[0].declarations.iter().map(|each| each.number).collect();
    assert_eq!(numbers, [2, 0, 3, 1]);
    assert!(error(&format!("name: f\nregisters:\n  - {}\n  - {{ id: 1 }}\n", entries[0])).contains("entry 2"));
}
