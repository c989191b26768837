//! One compilation in the worker, against many by a stock compiler.

use super::*;

/// Two functions that share an outlined one.
fn outlined(scratch: &Scratch) -> String {
    let function = |name: &str| {
        let store = |n: u32| format!("  %p{n} = getelementptr i64, ptr %p, i64 {n}\n  store i32 {n}, ptr %p{n}\n");
        let stores: String = (1..6).map(store).collect();
        format!("define ptr @{name}(ptr %p) minsize nounwind {{\n{stores}  ret ptr @0\n}}\n")
    };
    let header = "target triple = \"aarch64\"\n%0 = type { i32, i8 }\n@0 = internal global %0 zeroinitializer\n";
    scratch.write("a.ll", &format!("{header}{}{}", function("f"), function("g")))
}

#[test]
fn the_worker_and_clang_give_the_same_verdicts_on_a_build() {
    let scratch = project();
    let stock = check_build(&scratch, &["--out", &scratch.path("stock")]);
    let own = check_build(&scratch, &[&in_worker()[..], &["--out", &scratch.path("own")]].concat());
    assert_eq!((stock.status, own.status, &stock.summary()["chains"]), (0, 0, &json!({"proved": 5})), "{stock:?}");
    assert_eq!(verdicts(&own), verdicts(&stock));
    for (folder, provenance) in [("stock", "compiler"), ("own", "same-object-code")] {
        let files = stored(&scratch, &format!("{folder}/build.json"))["files"].clone();
        assert_eq!([&files[0]["provenance"], &files[1]["provenance"]], [provenance; 2], "{own:?}");
    }
}

#[test]
fn the_worker_and_llc_give_the_same_verdicts_where_code_is_outlined_and_globals_have_no_name() {
    let scratch = Scratch::new();
    let file = outlined(&scratch);
    let (stock, own) = (check_file(&file, &[]), check_file(&file, &in_worker()));
    assert!(stock.stdout.contains("OUTLINED_FUNCTION_0") && !own.stderr.contains("stopped"), "{own:?}");
    assert_eq!((names(&own), &own.summary()["chains"]), (vec!["f".into(), "g".into()], &json!({"proved": 2})));
    assert_eq!(verdicts(&own), verdicts(&stock));
}

#[test]
fn a_worker_that_makes_other_code_than_the_compiler_is_not_believed() {
    let scratch = Scratch::new();
    let file = bitcode(&scratch, "--target=aarch64 -O2", "void pair(long *p, long a, long b) { p[0] = a; p[1] = b; }");
    let llc = scratch.script("llc", "exec llc-22 -aarch64-enable-ldst-opt=false \"$@\"");
    let ran = check_file(&file, &[&in_worker()[..], &["--llc", &llc, "--out", &scratch.path("out")]].concat());
    assert!(ran.status == 0 && ran.stderr.contains("the worker's object code differs"), "{ran:?}");
    assert!(!ran.stdout.contains("aarch64-ldst-opt"));
    assert_eq!(stored(&scratch, "out/build.json")["files"][0]["provenance"], "compiler");
}

#[test]
fn what_a_caller_is_told_of_its_callees_registers_is_the_one_open_link() {
    let scratch = Scratch::new();
    let source = "static __attribute__((noinline)) int leaf(int x) { return x * x; }
                  int caller(int x, int y) { return leaf(x) + y; }";
    let file = bitcode(&scratch, "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2", source);
    let ran = check_file(&file, &in_worker());
    let is_open = |line: &Value| line["verdict"] != "proved" && line["verdict"] != "unchanged";
    let open: Vec<Value> = ran.lines("function").into_iter().filter(is_open).map(|line| line["pass"].clone()).collect();
    let after_selection: Vec<&Value> = open.iter().filter(|pass| *pass != "isel").collect();
    assert_eq!(after_selection, ["reg-usage-propagation"]);
}

#[test]
fn a_stock_compiler_is_not_stopped_where_nothing_changes() {
    let scratch = Scratch::new();
    let file = bitcode(&scratch, "--target=aarch64 -O2", "int next(int x) { return x + 1; }");
    // With this option, each compilation of a function adds its timings to the file.
    let log = format!("--llc-arg=-info-output-file={}", scratch.path("log"));
    let ran = check_file(&file, &["--llc-arg=-time-passes", &log]);
    let (compilations, passes) = (scratch.read("log").matches("DAG Combining 1").count(), ran.lines("function").len());
    assert_eq!(ran.summary()["chains"]["proved"], 1);
    assert!(compilations > 0 && 2 * compilations < passes, "{compilations} of {passes}");
}

#[test]
fn the_outliner_is_a_link_with_clang_too() {
    let scratch = project();
    let body = "{ p[1] = 11; p[3] = 13; p[5] = 15; p[7] = 17; p[9] = 19; return p + 3; }";
    scratch.write("src/a.c", &format!("long *f(long *p) {body}\nlong *g(long *p) {body}\n"));
    write_database(&scratch, "--target=aarch64 -Oz");
    let ran = check_build(&scratch, &["a.c"]);
    let is_outlining = |line: &Value| line["pass"] == "machine-outliner" && line["verdict"] == "proved";
    assert_eq!(ran.lines("function").iter().filter(|line| is_outlining(line)).count(), 2);
    assert_eq!(ran.summary()["chains"], json!({"proved": 2}));
}

#[test]
fn a_fault_in_an_outlined_function_fails_a_run_that_names_only_its_caller() {
    let scratch = Scratch::new();
    let llc = scratch.llc_with_edit("branch-relaxation", "s/MOVZWi 3,/MOVZWi 9,/");
    let ran = check_file(&outlined(&scratch), &["--function=f", "--llc", &llc, "--no-reduce"]);
    assert!(ran.status == 1 && ran.lines("chain")[0]["verdict"] == "miscompile", "{ran:?}");
}

#[test]
fn a_function_with_no_name_has_the_facts_of_its_ir() {
    let scratch = Scratch::new();
    let ir = "target triple = \"aarch64\"
define i64 @0(ptr noalias %p, ptr noalias %q, i64 %a) nounwind {
  %square = mul i64 %a, %a
  store i64 %square, ptr %p
  %x = load i64, ptr %q
  %y = mul i64 %x, %x
  ret i64 %y
}
";
    let file = scratch.write("a.ll", ir);
    for runner in [&[][..], &in_worker()] {
        assert_eq!(check_file(&file, runner).summary()["chains"], json!({"assumed": 1}));
    }
}
