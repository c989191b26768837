//! One compilation in the worker, against many by a stock compiler.

use super::*;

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
    let function = |name: &str| {
        let store = |n: u32| format!("  %p{n} = getelementptr i64, ptr %p, i64 {n}\n  store i32 {n}, ptr %p{n}\n");
        let stores: String = (1..6).map(store).collect();
        format!("define ptr @{name}(ptr %p) minsize nounwind {{\n{stores}  ret ptr @0\n}}\n")
    };
    let header = "target triple = \"aarch64\"\n%0 = type { i32, i8 }\n@0 = internal global %0 zeroinitializer\n";
    let file = scratch.write("a.ll", &format!("{header}{}{}", function("f"), function("g")));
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
fn one_compilation_keeps_a_chain_whole_where_callers_know_their_callees_registers() {
    let scratch = Scratch::new();
    let source = "static __attribute__((noinline)) int leaf(int x) { return x * x; }
                  int caller(int x, int y) { return leaf(x) + y; }";
    let file = bitcode(&scratch, "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2", source);
    let ran = check_file(&file, &in_worker());
    assert_eq!(ran.summary()["chains"], json!({"proved": 2}), "{:?}", ran.lines("chain"));
}

#[test]
fn a_stock_compiler_is_not_stopped_where_nothing_changes() {
    let scratch = Scratch::new();
    let file = bitcode(&scratch, "--target=aarch64 -O2", "int next(int x) { return x + 1; }");
    let log = scratch.path("log");
    let llc = scratch.script("llc", &format!("case \"$*\" in *own.bc*) echo >> {log};; esac\nexec llc-22 \"$@\""));
    let ran = check_file(&file, &["--llc", &llc]);
    let (compilations, passes) = (scratch.read("log").len(), ran.lines("function").len());
    assert!(ran.summary()["chains"]["proved"] == 1 && 2 * compilations < passes, "{compilations} of {passes}");
}
