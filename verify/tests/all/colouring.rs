//! What `stack-coloring` leaves of the IR's alias information.

use super::*;

/// `%p` points into `base`, which is also passed to `@g`.
fn text(base: &str, offset: u32) -> String {
    let allocas = ["a", "b", "c"].map(|name| format!("  %{name} = alloca [4 x i64]\n")).concat();
    let code =
        format!("  %p = getelementptr i8, ptr %{base}, i64 {offset}\n  call ptr @g(ptr %{base}, ptr @G)\n  ret void");
    format!("@G = global i64 0\ndeclare ptr @g(ptr, ptr)\ndefine void @f() {{\n{allocas}{code}\n}}")
}

fn ir(base: &str, offset: u32) -> IrModule {
    IrModule::parse(&text(base, offset))
}

/// `%b` is merged into `%a`. `pointers` are those of the three stores afterwards.
fn verdict(later_ir: Option<&IrModule>, pointers: [&str; 3]) -> Verdict {
    let object = |id: usize| format!("{{id: {id}, name: {}, size: 32, alignment: 8}}", ["a", "b", "c"][id]);
    let store = |id: u32, offset: u32, pointer: &str| {
        format!("STRXui $x0, %stack.{id}, {offset} :: (store (s64) into %ir.{pointer})")
    };
    let live = |id: u32, code: String| format!("LIFETIME_START %stack.{id}; {code}; LIFETIME_END %stack.{id}");
    let before = format!(
        "stack: [{}, {}, {}]| {}; {}; {}; RET_ReallyLR",
        object(0),
        object(1),
        object(2),
        live(0, store(0, 0, "a")),
        live(1, store(1, 1, "p")),
        store(2, 0, "c")
    );
    let after = format!(
        "stack: [{}, {}]| {}; {}; {}; RET_ReallyLR",
        object(0),
        object(2),
        store(0, 0, pointers[0]),
        store(0, 1, pointers[1]),
        store(2, 0, pointers[2])
    );
    outcome_with(&before, &after, &Options { ir: Some(&ir("b", 8)), later_ir, ..Options::default() }).verdict
}

#[test]
fn pointers_into_an_object_that_is_gone_must_lead_to_its_successor() {
    let pointers = ["a", "p", "c"];
    assert_eq!(verdict(Some(&ir("a", 8)), pointers), Verdict::Proved);
    for later_ir in [None, Some(&ir("c", 8)), Some(&ir("a", 24))] {
        assert_eq!(verdict(later_ir, pointers), Verdict::Unsupported);
    }
}

#[test]
fn a_memory_operand_may_not_name_another_objects_alloca() {
    for pointers in [["c", "p", "c"], ["a", "p", "a"]] {
        assert_eq!(verdict(Some(&ir("a", 8)), pointers), Verdict::Unsupported, "{pointers:?}");
    }
}

#[test]
fn nothing_else_that_alias_analysis_reads_may_change() {
    let changes = [
        ("@g(ptr %a", "@g(ptr %b"),
        ("declare ptr", "declare noalias ptr"),
        ("%a = alloca [4 x i64]", "%a = alloca i8"),
        ("= global", "= constant"),
    ];
    for (old, new) in changes {
        let later_ir = IrModule::parse(&text("a", 8).replace(old, new));
        assert_eq!(verdict(Some(&later_ir), ["a", "p", "c"]), Verdict::Unsupported, "{new}");
    }
}
