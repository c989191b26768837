//! The report on each function: in the terminal, as JSON and as a page.

use super::*;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>";

/// A file with two proved functions, of which one has a hostile name, and one that is not decided.
fn mixed(scratch: &Scratch) -> String {
    let ir = format!(
        r#"target triple = "aarch64"
define i64 @first(ptr %p) nounwind {{
  %x = load i64, ptr %p
  ret i64 %x
}}
define i64 @"{HOSTILE}"(i64 %a) nounwind {{
  ret i64 %a
}}
define void @streaming(ptr %p) "aarch64_pstate_sm_body" "target-features"="+sme" {{
  %slot = alloca i64
  call void %p(ptr %slot)
  ret void
}}
"#
    );
    scratch.write("a.ll", &ir)
}

#[test]
fn the_terminal_counts_functions_and_names_each_weakest_link() {
    let scratch = Scratch::new();
    let ran = passproof([&["check", &mixed(&scratch), "--pass=all"], &in_worker()[..]].concat());
    assert!(ran.stdout.contains("\n3 functions in ") && ran.stdout.lines().count() < 30, "{}", ran.stdout);
    assert!(ran.stdout.contains("a.ll: streaming: ") && ran.stdout.contains("same as the compiler's"), "{ran:?}");
}

#[test]
fn the_report_names_the_compiler_the_flags_and_each_function_once() {
    let scratch = project();
    scratch.write("src/c.s", "nop\n");
    let mut database = stored(&scratch, "compile_commands.json");
    let entry = |file: &str, command: &str| json!({"directory": ".", "file": file, "command": command});
    database.as_array_mut().unwrap().extend([
        entry("src/c.s", "clang-22 --target=thumbv7em-none-eabi -c src/c.s"),
        entry("src/b.c", &format!("clang-22 {CORTEX_M4} -c src/b.c -DSHARED -o same.o")),
        entry("src/b.c", &format!("clang-22 {CORTEX_M4} -O0 -c src/b.c -o other.o")),
    ]);
    scratch.write("compile_commands.json", &database.to_string());
    let ran = check_build(&scratch, &[&in_worker()[..], &["--out", &scratch.path("out")]].concat());
    let report = stored(&scratch, "out/build.json");
    let functions = report["functions"].as_array().unwrap();
    let keys: std::collections::BTreeSet<String> =
        functions.iter().map(|it| format!("{} {} {}", it["file"], it["object"], it["function"])).collect();
    assert_eq!((functions.len(), keys.len(), &report["chains"]), (7, 7, &ran.summary()["chains"]), "{ran:?}");
    assert!(functions.iter().all(|it| it["passes"] == it["links"].as_array().unwrap().len()));

    assert_eq!(report["repeats"], json!(["src/b.c (same.o)"]));

    let file = &report["files"][0];
    assert!(file["flags"].as_array().unwrap().contains(&json!("-Os")), "{file}");
    assert!(file["compiler"]["version"].as_str().unwrap().contains("clang version 22"), "{file}");
    let clang = &file["compiler"]["files"][0];
    let hash = Ran::of(Command::new("sha256sum").arg(clang["path"].as_str().unwrap())).stdout;
    assert_eq!(hash[..64], *clang["sha256"].as_str().unwrap());
    assert!(report["not_covered"].to_string().contains("src/c.s: it is assembly") && report["trusted"][0].is_string());
}

#[test]
fn the_page_filters_and_clicks_through_and_draws_only_what_is_in_view() {
    let scratch = Scratch::new();
    check_file(&mixed(&scratch), &[&in_worker()[..], &["--out", &scratch.path("out")]].concat());
    let mut report = stored(&scratch, "out/build.json");
    let functions = report["functions"].as_array_mut().unwrap();
    let copy = |number: u32| {
        let mut copy = functions[0].clone();
        copy["function"] = json!(format!("copy{number}"));
        copy
    };
    let copies: Vec<Value> = (3..10_000).map(copy).collect();
    let weakest = functions[2]["weakest"]["pass"].clone();
    functions.extend(copies);
    scratch.write("out/build.json", &report.to_string());
    let ran =
        passproof(["triage", "--no-search", &scratch.path("out"), "--out", &scratch.path("whole"), "--llc=llc-22"]);
    assert_eq!(ran.status, 0, "{ran:?}");

    let seen = scratch.in_chromium(
        "whole/build.html",
        "const at = (id) => document.getElementById(id);
         const names = () => [...document.querySelectorAll('#rows .name')].map((it) => it.textContent);
         const set = (id, value) => { at(id).value = value; at(id).dispatchEvent(new Event('input')); };
         const seen = {count: at('count').textContent, first: names()[0], isFew: names().length < 100};
         at('map').scrollTop = 1e7; at('map').dispatchEvent(new Event('scroll'));
         seen.last = names().pop();
         set('filter', 'ONERROR img'); seen.filtered = names(); set('filter', '');
         set('verdict', 'unsupported'); seen.unsupported = names();
         document.querySelector('#rows .cell.unsupported').click(); dispatchEvent(new Event('hashchange'));
         seen.details = [at('details').querySelector('h2').textContent, at('details').querySelector('.chosen td').textContent];
         return {...seen, external: document.querySelectorAll('[src], link').length};",
    );
    let hostile = HOSTILE.replace('<', "&lt;").replace('>', "&gt;");
    let expected = json!({
        "count": "10000 of 10000 shown", "first": "streaming", "isFew": true, "last": "copy9999", "filtered": [hostile],
        "unsupported": ["streaming"], "details": ["streaming", weakest], "external": 0,
    });
    assert_eq!(seen, expected);
}

#[test]
fn a_finding_in_a_long_function_is_reduced_to_a_few_lines() {
    let scratch = Scratch::new();
    let step = |n: u32| format!("if (p[{n}] > {n}) s = s * 7 + use(s); else s ^= p[{}] >> 3;\n", n + 40);
    let [ahead, behind] = [0..15, 15..30].map(|range| range.map(step).collect::<String>());
    let source = format!(
        "long use(long);\nlong f(long *p, long *q, long s) {{\n{ahead} q[9] = s; q[10] = s * 5;\n{behind} return s; }}"
    );
    let file = bitcode(&scratch, "--target=aarch64 -O2 -g", &source);
    let llc = scratch.llc_with_edit("aarch64-ldst-opt", r"s/(STPXi .*), 9\b/$1, 11/g");
    let ran =
        passproof(["check", &file, "--pass=aarch64-ldst-opt", "--llc", &llc, "--out", &scratch.path("out"), "--json"]);
    assert_eq!(ran.status, 1, "{ran:?}");
    let before = scratch.read(&format!("out/{}/before.mir", ran.ids()[0]));
    assert!(before.lines().count() < 30, "{before}");
}
