//! `RUN:` lines.

use std::process::Command;

use passproof_passes::lit;

use crate::llc::every_llc;

fn runs(text: &str, is_mir: bool) -> Vec<String> {
    let read = lit::read(text, is_mir);
    assert_eq!(read.skipped, []);
    read.runs
        .iter()
        .map(|run| format!("{}: {} {:?}", run.line, run.options.arguments().join(" "), run.passes))
        .collect()
}

#[test]
fn each_distinct_run_counts_once() {
    let text = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass a -verify-machineinstrs -o - %s | FileCheck %s\r\n\
                # RUN: llc -march=amdgcn -mcpu gfx900 --passes=a %s -o %t 2>&1\n\
                # RUN: llc -mtriple amdgcn -mattr=+x -mattr=-y -amdgpu-load-store-vectorizer=0 \\\n\
                # RUN:   -run-pass=a,b -run-pass=c -debug-only=a -x mir < %s > %t.mir && rm x\n";
    let second = r#"3: -mtriple=amdgcn -mattr=+x,-y -amdgpu-load-store-vectorizer=0 ["a", "b", "c"]"#;
    assert_eq!(runs(text, true), [r#"1: -mtriple=amdgcn -mcpu=gfx900 ["a"]"#, second]);
}

#[test]
fn ir_goes_through_the_pipeline() {
    let text = "; RUN: llc -march=r600 -O1 -filetype=obj -stop-after=a <%s\ntarget triple = \"amdgcn--amdpal\"\n";
    assert_eq!(runs(text, false), ["1: -mtriple=r600--amdpal -O1 []"]);
}

#[test]
fn unusable_lines_are_counted_with_a_reason() {
    let cases = [
        ("not llc -run-pass=a %s", "expects a failure"),
        ("opt -S %s | llc -run-pass=a", "does not begin with llc"),
        ("llc -run-pass=a %t", "reads `%t`"),
        ("llc -run-pass=a @options %s", "reads `@options`"),
        ("llc -run-pass=a", "does not read the test"),
        ("llc -run-pass=none %s", "names no pass"),
        ("llc -start-after=a %s", "middle of the pipeline"),
        ("llc -run-pass=a -load=plugin.so %s", "may touch files"),
        ("llc -run-pass=a --load-pass-plugin=x %s", "may touch files"),
        ("llc -run-pass=a -split-dwarf-output=x %s", "may touch files"),
        ("llc -run-pass=a -mcpu=$(id) %s", "path or a substitution"),
        ("llc -run-pass=a -anything=../x %s", "path or a substitution"),
        ("llc -run-pass='a %s", "open quote"),
    ];
    for (command, reason) in cases {
        let read = lit::read(&format!("\n# RUN: {command}\n"), true);
        assert!(read.runs.is_empty() && read.skipped[0].line == 2, "{command}");
        assert!(read.skipped[0].reason.contains(reason), "{command}: {read:?}");
    }
}

#[test]
fn no_option_that_llc_says_takes_a_file_is_passed_on() {
    for llc in every_llc() {
        let help = Command::new(llc.path()).arg("--help-list-hidden").output().unwrap().stdout;
        let takes_a_file = |line: &&str| {
            let value = line.split_once('<').and_then(|(_, rest)| rest.split_once('>')).unwrap_or_default().0;
            let line = line.to_lowercase();
            let names_one = |text: &str| {
                text.split(|c: char| !c.is_alphabetic())
                    .any(|word| ["file", "filename", "path", "directory"].contains(&word))
            };
            line.starts_with("  -") && (names_one(value) || (value == "string" && names_one(&line)))
        };
        let help = String::from_utf8(help).unwrap();
        let names: Vec<_> =
            help.lines().filter(takes_a_file).map(|line| line.trim().split(['=', ' ', '[']).next().unwrap()).collect();
        assert!(names.len() > 10);
        let is_passed_on = |name: &&str| {
            lit::read(&format!("RUN: llc {name}=x %s"), false).runs.iter().any(|run| !run.options.args.is_empty())
        };
        assert_eq!(names.into_iter().filter(is_passed_on).collect::<Vec<_>>(), [""; 0], "{}", llc.version());
    }
}
