//! `check --pass all` on a small project: its runners, its cache, its shards, its report and its gate.

mod cache;
mod gate;
mod report;
mod runners;
mod selection;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, passproof, worker};

const CORTEX_M4: &str = "--target=thumbv7em-none-eabi -mcpu=cortex-m4 -Os -g -ffunction-sections";

const FIRST: &str = "
struct point { int x; short y; };
int sum(const int *p, int n) { int s = 0; for (int i = 0; i < n; i++) s += p[i] * 3; return s; }
void set(struct point *p, int x) { p->x = x; p->y = 7; }
float scale(float *p) { return -*p; }
";

const SECOND: &str = "
void use(char *);
static __attribute__((noinline)) int twice(int x) { return x + x; }
int locals(int n) { if (n) { char a[40]; use(a); } else { char b[40]; use(b); } return twice(n); }
";

/// Two sources and their `compile_commands.json`.
fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("src/a.c", FIRST);
    scratch.write("src/b.c", SECOND);
    write_database(&scratch, CORTEX_M4);
    scratch
}

fn write_database(scratch: &Scratch, flags: &str) {
    let entry = |file: &str| json!({"directory": ".", "file": file, "command": format!("clang-22 {flags} -c {file}")});
    scratch.write("compile_commands.json", &json!([entry("src/a.c"), entry("src/b.c")]).to_string());
}

fn check_build(scratch: &Scratch, more: &[&str]) -> Ran {
    let database = scratch.path("compile_commands.json");
    passproof([&["check", "--compile-commands", &database, "--pass=all", "--json", "--allow-undecided"], more].concat())
}

fn in_worker() -> [&'static str; 2] {
    ["--runner=worker", worker()]
}

/// Compiles `source` to bitcode, and gives the path.
fn bitcode(scratch: &Scratch, flags: &str, source: &str) -> String {
    let (source, out) = (scratch.write("own.c", source), scratch.path("own.bc"));
    let ran = Ran::of(Command::new("clang-22").args(flags.split(' ')).args(["-c", "-emit-llvm", &source, "-o", &out]));
    assert_eq!(ran.status, 0, "{ran:?}");
    out
}

fn check_file(file: &str, more: &[&str]) -> Ran {
    passproof([&["check", file, "--pass=all", "--json", "--allow-undecided"], more].concat())
}

/// The functions that have a chain, sorted.
fn names(ran: &Ran) -> Vec<String> {
    let mut names: Vec<String> =
        ran.lines("chain").iter().map(|it| it["function"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

/// Each chain, and each pass's verdict on each function.
fn verdicts(ran: &Ran) -> Vec<Value> {
    let brief = |line: Value| json!([line["function"], line["pass"], line["instance"], line["verdict"]]);
    ran.lines("function").into_iter().map(brief).chain(ran.lines("chain")).collect()
}

fn stored(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(&scratch.read(name)).unwrap()
}
