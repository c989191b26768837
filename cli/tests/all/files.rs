//! Files as people have them give the verdicts of clean ones, and those past a limit are refused.

use std::fs::{self, File};
use std::process::Command;

use crate::support::{Ran, Scratch, assert_refused, command, passproof, repository};

const PASS: [&str; 4] = ["--pass=si-load-store-opt", "--cpu=tahiti", "--llc=llc-22", "--no-reduce"];

fn sample(name: &str) -> String {
    fs::read_to_string(repository().join("corpus/findings/amdgpu/lso-tbuffer-cache-bits").join(name)).unwrap()
}

/// `comment` begins a comment on a line of its own.
fn as_saved(text: &str, comment: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        ("CRLF", crlf.into()),
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16", utf16),
        ("Latin-1", [comment.as_bytes(), b" caf\xe9\n", text.as_bytes()].concat()),
        ("comments", format!("{comment} CHECK-LABEL: name: f\n\n{text}\n{comment} größe\n").into()),
        ("no last newline", text.trim_end().into()),
        ("trailing spaces", text.replace('\n', "  \n").into()),
    ]
}

fn assert_miscompile(what: &str, ran: &Ran) {
    assert!(ran.status == 1 && ran.count("miscompile") == 1, "{what}: {ran:?}");
}

#[test]
fn the_way_of_saving_changes_no_verdict() {
    let scratch = Scratch::new();
    let after = scratch.write("after.mir", &sample("after.mir"));
    for (name, comment) in [("before.mir", "#"), ("from-ir.ll", ";")] {
        let path = scratch.write(&format!("my tests/größe's $1 {name}"), "");
        for (way, bytes) in as_saved(&sample(name), comment) {
            fs::write(&path, bytes).unwrap();
            assert_miscompile(way, &passproof(["check", &path, "--json"].iter().chain(&PASS)));
            let piped = Ran::of(command().args(["check", "-", "--json"]).args(PASS).stdin(File::open(&path).unwrap()));
            assert_miscompile(&format!("{way} on standard input"), &piped);
            if name.ends_with(".mir") {
                assert_miscompile(way, &passproof(["compare", &path, &after, "--json", PASS[0], PASS[1]]));
            }
        }
    }
}

#[test]
fn quoted_and_non_ascii_names_are_kept() {
    let scratch = Scratch::new();
    for name in ["größe", "a b: #c", "it's"] {
        let ir = scratch.write("named.ll", &sample("from-ir.ll").replace("@f(", &format!("@\"{name}\"(")));
        let mir = scratch.path("named.mir");
        let stop = ["-mtriple=amdgcn", "-mcpu=tahiti", "-stop-before=si-load-store-opt", &ir, "-o", &mir];
        assert_eq!(Ran::of(Command::new("llc-22").args(stop)).status, 0);
        for file in [&ir, &mir] {
            let ran = passproof(["check", file, "--json"].iter().chain(&PASS));
            assert_miscompile(name, &ran);
            assert_eq!(ran.lines("function")[0]["function"], name);
        }
    }
}

#[test]
fn a_dump_is_told_how_to_become_mir() {
    let scratch = Scratch::new();
    let ir = scratch.write("f.ll", &sample("from-ir.ll"));
    let print = ["-mtriple=amdgcn", "-mcpu=tahiti", "-print-after=si-load-store-opt", &ir, "-o", "-"];
    let dump = Ran::of(Command::new("llc-22").args(print)).stderr;
    for excerpt in [&dump[..], &dump[dump.find("bb.0").unwrap()..dump.find("# End").unwrap()]] {
        let file = scratch.write("dump.txt", excerpt);
        assert_refused(&["check", &file, PASS[0]], "llc -stop-before=PASS");
        assert_refused(&["compare", &file, &file], "llc -stop-before=PASS");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    let huge = scratch.path("huge.mir");
    File::create(&huge).unwrap().set_len(passproof_mir::MAX_FILE_BYTES + 1).unwrap();
    let lines = "    S_NOP 0\n".repeat(passproof_mir::MAX_FUNCTION_BYTES / 12 + 1);
    let long = scratch.write("long.mir", &format!("name: f\nbody: |\n  bb.0:\n{lines}"));
    let deep = format!("name: f\nstack: {}{}\nbody: |\n  bb.0:\n", "[".repeat(100_000), "]".repeat(100_000));
    let deep = scratch.write("deep.mir", &deep);
    for (file, cause) in [(&huge, "limit of 512 MiB"), (&long, "limit of 32 MiB"), (&deep, "limit")] {
        assert_refused(&["check", file, PASS[0]], cause);
        assert_refused(&["compare", file, file, PASS[0]], cause);
    }
}

#[test]
fn a_long_ir_section_gives_the_verdicts_of_a_short_one() {
    let scratch = Scratch::new();
    let options = ["--pass=aarch64-ldst-opt", "--cpu=cortex-a57", "--llc=llc-22"];
    let short = passproof(["gen", "--seed=1", "--count=200"].iter().chain(&options)).stdout;
    let long = short.replace("{ entry:", &format!("{{ ; {}\n  entry:", "-".repeat(4000)));
    let [short, long] = [("short.mir", short), ("long.mir", long)].map(|(name, text)| {
        let file = scratch.write(name, &text);
        passproof(["check", &file, "--json", "--no-reduce", "--jobs=4"].iter().chain(&options)).summary()
    });
    assert!(short["verdicts"]["proved"].as_u64() > Some(150) && short["verdicts"] == long["verdicts"], "{long}");
}
