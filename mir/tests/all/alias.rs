//! What the IR section says about memory.

use passproof_mir::ir::Disjoint::{self, *};
use passproof_mir::ir::IrModule;
use passproof_mir::{Instruction, MemoryOperand, Module, Pointer};

pub const IR: &str = r#"
target datalayout = "e-m:e-p3:32:32-i64:64-i128:128-n32:64-S128"
target triple = "aarch64"
%pair = type { i8, %inner, ptr }
%inner = type { i16, [3 x i64] }
%packed = type <{ i8, i32 }>

@g = global [16 x i32] zeroinitializer, align 16
@"h \C3\A9" = internal global %pair zeroinitializer ; a comment with "a quote
@table = private unnamed_addr constant [8 x i8] c"a;{b(c\00\00"
@tiny = global i8 0
@maybe = extern_weak global i64
@other = alias i32, ptr @g

declare noalias ptr @malloc(i64)
declare ptr @keep(ptr)

define dso_local amdgpu_kernel { i32, i32 } @f(ptr %p, ptr %q, ptr noalias %r, ptr dereferenceable(24) %d, i64 %i, i32 %n,
    ptr byval(%pair) align 8 %v, ptr noalias %leaked, i1 %c, ptr) optsize #0 {
entry:
  %slot = alloca %pair, align 8
  %shared = alloca i64
  %heap = call ptr @malloc(i64 8)
  call void @llvm.lifetime.start.p0(i64 48, ptr %slot)
  %inside = getelementptr inbounds nuw i8, ptr %shared, i64 4
  %kept = tail call ptr @keep(ptr nonnull %inside)
  store ptr %leaked, ptr %p, align 8
  store i8 0, ptr %r
  %loaded = load ptr, ptr %q, align 8
  %field = getelementptr inbounds %pair, ptr %p, i64 0, i32 1, i32 1, i64 2, !dbg !99
  %p32 = getelementptr i8, ptr %p, i64 32
  %tight = getelementptr %packed, ptr %p, i64 1, i32 1
  %pi = getelementptr i32, ptr %p, i64 %i
  %i1 = add i64 %i, 1
  %pi1 = getelementptr i32, ptr %p, i64 %i1
  %even = shl i64 %i, 1
  %peven = getelementptr i32, ptr %p, i64 %even
  %pn = getelementptr i32, ptr %p, i32 %n
  %n1 = add nsw i32 %n, 1
  %wide = sext i32 %n1 to i64
  %pn1 = getelementptr i32, ptr %p, i64 %wide
  %d8 = getelementptr i8, ptr %d, i64 8
  %kept8 = getelementptr inbounds i8, ptr %kept, i64 8
  %kept4 = getelementptr i8, ptr %kept, i64 4
  %either = select i1 %c, ptr %slot, ptr @g
  br label %loop
loop:                                             ; preds = %entry, %loop
  %walk = phi ptr [ %r, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %walk, i64 4
  br label %loop
}

attributes #0 = { nounwind memory(argmem: read) "target-cpu"="cortex-a57" "target-features"="+neon,-crc" }

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"S", !2, i64 0, !2, i64 4}
!5 = !{!"T", !3, i64 0, !4, i64 4}
!6 = !{!"another root"}
!7 = !{!"foreign", !6}
!10 = !{!1, !1, i64 0}
!11 = !{!2, !2, i64 0}
!12 = !{!3, !3, i64 0}
!13 = !{!4, !2, i64 0}
!14 = !{!4, !2, i64 4}
!15 = !{!5, !2, i64 8}
!16 = !{!7, !7, i64 0}
!17 = !{!2, !2, i64 0, i64 1}
!20 = distinct !{!20, !"domain"}
!21 = distinct !{!21, !20, !"one"}
!22 = distinct !{!22, !20}
!23 = !{!21}
!24 = !{!22}
!25 = !{!21, !22}
"#;

fn operand(text: &str) -> MemoryOperand {
    Instruction::parse(&format!("OP :: ({text})")).unwrap().memory.remove(0)
}

/// The answers for a 4-byte store and a 4-byte load, which must not depend on their order.
fn ask(ir: &str, stored: &str, loaded: &str) -> (Option<Disjoint>, bool) {
    let module = IrModule::parse(ir);
    let (a, b) = (operand(&format!("store (s32) into {stored}")), operand(&format!("load (s32) from {loaded}")));
    let answer = |a, b| (module.disjoint("f", a, b), module.may_know_more("f", a, b));
    assert_eq!(answer(&a, &b), answer(&b, &a), "{stored} and {loaded}");
    answer(&a, &b)
}

#[test]
fn names_the_reason() {
    let cases = [
        ("@g", r#"@"h \C3\A9""#, DistinctObjects),
        ("%ir.slot", "%ir.shared", DistinctObjects),
        ("%ir.inside", "%ir.p", DistinctObjects),
        ("%ir.heap", "%ir.0", DistinctObjects),
        ("%ir.v", "%ir.q", DistinctObjects),
        ("%ir.either", "%ir.heap", DistinctObjects),
        ("%ir.slot", "%ir.loaded", DistinctObjects),
        ("%ir.slot", "%ir.kept", DistinctObjects),
        ("%stack.0", "%ir.p", DistinctObjects),
        ("%ir.r", "%ir.p", NoAliasArgument),
        ("%ir.next", "%ir.loaded", NoAliasArgument),
        ("%ir.field + 4", "%ir.p32", DisjointOffsets),
        ("%ir.tight", "%ir.p + 2", DisjointOffsets),
        ("%ir.tight", "%ir.p + 10", DisjointOffsets),
        ("%ir.pi", "%ir.pi1", DisjointOffsets),
        ("%ir.pn", "%ir.pn1", DisjointOffsets),
        ("%ir.peven", "%ir.p + 4", DisjointOffsets),
        ("@g", "`ptr getelementptr inbounds ([16 x i32], ptr @g, i64 0, i64 1)`", DisjointOffsets),
        ("%ir.kept8", "%ir.shared + 4", InBounds),
        ("%ir.field", "@g", InBounds),
        ("%ir.p, !tbaa !11", "%ir.q, !tbaa !12", Tbaa),
        ("%ir.p, !tbaa !13", "%ir.q, !tbaa !14", Tbaa),
        ("%ir.p, !tbaa !13", "%ir.q, !tbaa !15", Tbaa),
        ("%ir.p, !alias.scope !23", "%ir.q, !noalias !25", AliasScopes),
        ("%ir.p", "@table", ConstantMemory),
        ("%ir.p", "%ir.q, !tbaa !17", ConstantMemory),
    ];
    for (stored, loaded, reason) in cases {
        assert_eq!(ask(IR, stored, loaded).0, Some(reason), "{stored} and {loaded}");
    }
}

#[test]
fn where_llvm_has_no_reason_neither_do_we() {
    let cases = [
        ("%ir.p", "%ir.q"),
        ("%ir.p", "%ir.p + 3"),
        ("%ir.p", "@g"),
        ("%ir.pi", "%ir.loaded"),
        ("%ir.field", "%ir.p32"),
        ("%ir.tight", "%ir.p + 3"),
        ("%ir.tight", "%ir.p + 9"),
        ("%ir.pi + 4", "%ir.pi1"),
        ("%ir.r", "unknown-address"),
        ("%stack.0", "%ir.slot"),
        ("@g + 4", "`ptr getelementptr (i8, ptr @g, i64 4)`"),
        ("%ir.p, !tbaa !11", "%ir.q"),
        ("%ir.p, !tbaa !11", "%ir.q, !tbaa !10"),
        ("%ir.p, !tbaa !11", "%ir.q, !tbaa !14"),
        ("%ir.p, !tbaa !14", "%ir.q, !tbaa !15"),
        ("%ir.p, !tbaa !11", "%ir.q, !tbaa !16"),
        ("%ir.p, !alias.scope !25", "%ir.q, !noalias !23"),
        ("%ir.p, !alias.scope !23", "%ir.q, !alias.scope !24"),
    ];
    for (stored, loaded) in cases {
        assert_eq!(ask(IR, stored, loaded), (None, false), "{stored} and {loaded}");
    }
}

#[test]
fn admits_what_llvm_may_know() {
    let cases = [
        ("%ir.pi", "%ir.pn"),
        ("%ir.peven", "%ir.p + 8"),
        ("%ir.next", "%ir.r"),
        ("%ir.shared", "%ir.loaded"),
        ("%ir.shared", "%ir.kept"),
        ("%ir.shared", "%ir.kept4"),
        ("%ir.shared + 5", "%ir.kept8"),
        ("%ir.leaked", "%ir.loaded"),
        ("%ir.either", "@g"),
        ("@other", "@g"),
        ("@tiny", "%ir.p"),
        ("%ir.p", "`ptr poison`"),
        ("%ir.p, addrspace 3", "%ir.q"),
    ];
    for (stored, loaded) in cases {
        assert_eq!(ask(IR, stored, loaded), (None, true), "{stored} and {loaded}");
    }
}

#[test]
fn an_index_that_may_wrap_is_not_looked_through() {
    let ir = IR.replace("%n1 = add nsw i32 %n, 1", "%n1 = add i32 %n, 1");
    assert_eq!(ask(&ir, "%ir.pn", "%ir.pn1"), (None, true));
}

#[test]
fn missing_ir_gives_no_reason_and_no_doubt() {
    assert_eq!(ask("", "%ir.p", "%ir.q"), (None, false));
    assert_eq!(ask("", "%ir.p, !tbaa !11", "%ir.q, !tbaa !12"), (None, false));
}

#[test]
fn two_reads_may_overlap_despite_noalias() {
    let reads = ["load (s32) from %ir.r, !tbaa !11", "load (s32) from %ir.p, !tbaa !12"].map(operand);
    assert_eq!(IrModule::parse(IR).disjoint("f", &reads[0], &reads[1]), None);
}

#[test]
fn reads_typed_pointers() {
    let ir = "target datalayout = \"e-p:32:32\"\n%node = type { %node*, void (i32)*, i32 }\n\
              define void @f(%node* %p) {\n %a = getelementptr %node, %node* %p, i32 0, i32 2\n\
              %b = bitcast %node* %p to i8*\n ret void\n}";
    assert_eq!(ask(ir, "%ir.a", "%ir.b + 4").0, Some(DisjointOffsets));
    assert_eq!(ask(ir, "%ir.a", "%ir.b + 8").0, None);
    assert_eq!(ask(&ir.replace("target datalayout", ";"), "%ir.a", "%ir.b + 4"), (None, true));
}

#[test]
fn reads_scopes_that_codegen_made() {
    let text = "name: f\nmachineMetadataNodes:\n  - '!30 = distinct !{!30, !31, !\"Src\"}'\n  - '!31 = distinct !{!31}'\n  \
                - '!32 = !{!30}'\nbody: |\n  bb.0:\n    OP :: (load (s32), !alias.scope !32), (store (s32), !noalias !32)\n";
    let function = Module::parse(text, "a.mir").unwrap().functions.remove(0);
    let memory = &function.blocks[0].instructions[0].memory;
    assert_eq!(IrModule::parse(IR).disjoint("f", &memory[0], &memory[1]), Some(AliasScopes));
}

#[test]
fn reads_attributes_globals_and_extents() {
    let module = IrModule::parse(IR);
    let function = module.function("f").unwrap();
    assert_eq!(module.triple(), Some("aarch64"));
    assert_eq!((function.cpu(), function.features()), (Some("cortex-a57"), Some("+neon,-crc")));
    assert_eq!((function.attribute("optsize"), function.attribute("read")), (Some(""), None));
    assert_eq!(function.calling_convention(), Some("amdgpu_kernel"));
    assert_eq!(module.function("keep").unwrap().calling_convention(), None);
    let global = |name| module.global(name).map(|global| (global.size, global.alignment, global.is_constant));
    assert_eq!(global("g"), Some((Some(64), 16, false)));
    assert_eq!(global("h é"), Some((Some(48), 8, false)));
    assert_eq!(global("table"), Some((Some(8), 1, true)));
    let extent = |name: &str| module.dereferenceable("f", Pointer::Value(name.into()));
    assert_eq!([extent("d8"), extent("slot"), extent("p")], [Some(-8..16), Some(0..48), None]);
    assert_eq!(module.dereferenceable("f", Pointer::Global("maybe".into())), None);
}
