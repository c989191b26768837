//! Pairs from whole pipelines.

use std::fs;
use std::path::PathBuf;

use passproof_mir::Function;
use passproof_passes::llc::{Compilation, Error, Llc, Occurrence, Options, Outcome, Reach, read_compile_commands};
use passproof_passes::trace::Passage;
use tempfile::TempDir;

use crate::llc::every_llc;

const SUM: &str = "target triple = \"aarch64\"\n\
                   define i64 @sum(i64* %p) #0 {\n%q = getelementptr i64, i64* %p, i64 1\n\
                   %a = load i64, i64* %p\n%b = load i64, i64* %q\n%s = add i64 %a, %b\nret i64 %s\n}\n\
                   attributes #0 = { \"target-cpu\"=\"cyclone\" }\n";

fn saved(name: &str, text: &str) -> (PathBuf, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    (folder.path().join(name), folder)
}

/// Those of the file's first function.
fn passages(compilation: &Compilation, occurrences: &[Occurrence]) -> Vec<Passage> {
    let (trace, error) = compilation.trace(occurrences, Reach::Passes, 2).unwrap();
    assert!(error.is_none(), "{error:?}");
    let history = &trace.functions[0];
    history.changes.iter().map(|(place, change)| trace.reader(history).read(*place, change).unwrap()).collect()
}

fn pairs_of(compilation: &Compilation, pass: &str) -> Vec<Passage> {
    passages(compilation, &compilation.occurrences(pass).unwrap())
}

fn after(passage: &Passage) -> &Function {
    let Outcome::Ran(after) = &passage.pair.outcome else { panic!("{:?}", passage.pair) };
    after
}

fn merges(passage: &Passage) -> bool {
    let has_pair = |function: &Function| function.instructions().any(|each| each.opcode == "LDPXi");
    !has_pair(&passage.pair.before) && has_pair(after(passage))
}

#[test]
fn every_llc_gives_each_occurrence() {
    let (file, _folder) = saved("a b.ll", SUM);
    for llc in every_llc() {
        let compilation = Compilation::of_ir(&llc, &Options::default(), &file).unwrap();
        assert_eq!(compilation.triple(), "aarch64");
        assert!(merges(&pairs_of(&compilation, "aarch64-ldst-opt")[0]));
        assert!(compilation.occurrences("dead-mi-elimination").unwrap().len() >= 2);
    }
}

#[test]
fn a_forced_cpu_wins_over_the_attribute() {
    let (file, _folder) = saved("a.ll", SUM);
    for (force_cpu, expected) in [(false, "cyclone"), (true, "cortex-a57")] {
        let options = Options { cpu: Some("cortex-a57".into()), force_cpu, ..Options::default() };
        let compilation = Compilation::of_ir(&Llc::newest().unwrap(), &options, &file).unwrap();
        assert!(pairs_of(&compilation, "aarch64-ldst-opt")[0].ir.contains(expected));
    }
}

#[test]
fn the_whole_pipeline_is_a_chain() {
    let (file, _folder) = saved("a.ll", SUM);
    let options = Options { verify: false, ..Options::default() };
    let compilation = Compilation::of_ir(&Llc::newest().unwrap(), &options, &file).unwrap();
    let all = compilation.all_occurrences().unwrap();
    assert!(all.len() > 40 && all.is_sorted_by(|a, b| a.place.end <= b.place.position));
    let pairs = passages(&compilation, &all);
    let merging: Vec<_> =
        all.iter().zip(&pairs).filter(|(_, pairs)| merges(pairs)).map(|(each, _)| &each.place.pass).collect();
    assert_eq!(merging, ["aarch64-ldst-opt"]);
}

#[test]
fn a_pass_is_not_blamed_for_those_inserted_behind_it() {
    // AMDGPU inserts the lowering of `SI_IF` right behind the elimination of PHIs.
    let ir = "target triple = \"amdgcn\"\ndefine void @f(i1 %c, i32* %p) {\nbr i1 %c, label %a, label %b\n\
              a:\nstore i32 1, i32* %p\nbr label %b\nb:\nret void\n}\n";
    let (file, _folder) = saved("a.ll", ir);
    let options = Options { cpu: Some("gfx900".into()), verify: false, ..Options::default() };
    let compilation = Compilation::of_ir(&Llc::newest().unwrap(), &options, &file).unwrap();
    let has_if = |pass| after(&pairs_of(&compilation, pass)[0]).instructions().any(|each| each.opcode == "SI_IF");
    assert!(has_if("phi-node-elimination") && !has_if("si-lower-control-flow"));
}

#[test]
fn errors_name_their_cause() {
    let llc = Llc::newest().unwrap();
    let open = |text: &str| {
        let (file, _folder) = saved("a.ll", text);
        Compilation::of_ir(&llc, &Options::default(), &file)
    };
    let compilation = open(SUM).unwrap();
    assert!(matches!(compilation.occurrences("si-load-store-opt"), Err(Error::NotInPipeline { .. })));
    assert!(compilation.occurrences("MachineCSE").unwrap_err().to_string().ends_with("did you mean `machine-cse`?"));
    assert!(open("").unwrap_err().to_string().ends_with("give --triple"));
    assert!(open("\ndefin").unwrap_err().to_string().contains("a.ll:2:1"));
    assert!(matches!(Compilation::of_ir(&llc, &Options::default(), "no.ll".as_ref()), Err(Error::BadInput { .. })));
}

#[test]
fn clang_uses_the_build_s_flags_and_writes_nothing() {
    let clang = format!("clang-{}", Llc::newest().unwrap().major());
    let command = format!("{clang} --target=aarch64 -O2 -std=c11 -Werror '-DOP= + ' -MD -MF a.d -o a.o -c a.c");
    let entries = format!(
        r#"[{{"directory": ".", "file": "a.c", "command": "{command}"}},
            {{"directory": ".", "file": "a.c", "arguments": ["{clang}", "-flto=thin", "-c", "a.c"]}}]"#
    );
    let (database, folder) = saved("compile_commands.json", &entries);
    fs::write(folder.path().join("a.c"), "long sum(long *p) { return p[0] OP p[1]; }").unwrap();
    let commands = read_compile_commands(&database).unwrap();
    let open = |index: usize| Compilation::of_command(Default::default(), &Options::default(), &commands[index]);
    assert!(merges(&pairs_of(&open(0).unwrap(), "aarch64-ldst-opt")[0]));
    assert!(open(1).unwrap_err().to_string().contains("link time"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn object_code_differs_by_a_callee_in_a_section_of_the_same_name_and_by_zeroed_data() {
    let code = |callee: &str, bytes: u32| {
        let ir = format!(
            "target triple = \"aarch64\"\n@z = global [{bytes} x i8] zeroinitializer\n\
             define internal void @a() {{\nret void\n}}\ndefine internal void @b() {{\nret void\n}}\n\
             define void @f() {{\ncall void @{callee}()\nret void\n}}\n"
        );
        let (file, _folder) = saved("a.ll", &ir);
        let args = vec!["-function-sections".into(), "-unique-section-names=false".into()];
        let compilation = Compilation::of_ir(&Llc::newest().unwrap(), &Options { args, ..Options::default() }, &file);
        compilation.unwrap().object_code().unwrap().unwrap()
    };
    assert!(code("a", 4) == code("a", 4) && code("a", 4) != code("b", 4) && code("a", 4) != code("a", 8));
}
