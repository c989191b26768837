//! The expected values are worked out from the LangRef.

use passproof_ir::{Environment, Lane, SLOT_BYTES, Source, Value, evaluate, module_text, parse_functions};

/// The last value that the lines compute, or `None` for undefined behaviour. `%p` points to the bytes 0, 1, 2 and so on.
fn result_in(environment: Environment, lines: &str) -> Option<String> {
    let text = format!("define void @f(ptr %p) {{\n{}\nret void\n}}\n", lines.replace("; ", "\n"));
    let function = parse_functions(&text).pop().unwrap_or_else(|| panic!("{lines}"));
    let evaluation = evaluate(&function, &Vec::from_iter(0..SLOT_BYTES as u8), environment)?;
    let last = function.instructions().filter_map(|it| it.result.as_ref()).next_back().unwrap();
    let lanes = evaluation.registers[last.register().unwrap()].clone();
    Some(if lanes == [Lane::Nan] {
        "NaN".to_owned()
    } else {
        Value { source: Source::Constant(lanes), ..last.clone() }.name()
    })
}

fn assert_results(cases: &[(&str, &str)]) {
    for (lines, expected) in cases {
        let lines = if lines.starts_with('%') { (*lines).to_owned() } else { format!("%r = {lines}") };
        assert_eq!(result_in(Environment::default(), &lines).as_deref().unwrap_or("undefined"), *expected, "{lines}");
    }
}

#[test]
fn integers() {
    assert_results(&[
        ("add i7 63, 1", "-64"),
        ("add nsw i7 63, 1", "poison"),
        ("mul nuw i128 18446744073709551616, 18446744073709551616", "poison"),
        ("shl i8 1, 8", "poison"),
        ("shl nsw i8 -1, 7", "-128"),
        ("ashr exact i8 -3, 1", "poison"),
        ("or disjoint i8 3, 1", "poison"),
        ("srem i8 -7, 2", "-1"),
        ("sdiv i8 -128, -1", "undefined"),
        ("udiv <2 x i8> <i8 1, i8 1>, <i8 1, i8 poison>", "undefined"),
        ("icmp samesign ult i8 1, -1", "poison"),
        ("trunc nsw i16 -128 to i8", "-128"),
        ("zext nneg i8 -1 to i16", "poison"),
        ("call i8 @llvm.fshl.i8(i8 15, i8 15, i8 11)", "120"),
        ("call i5 @llvm.ssub.sat.i5(i5 -16, i5 1)", "-16"),
        ("call i4 @llvm.sshl.sat.i4(i4 -5, i4 1)", "-8"),
        ("call i17 @llvm.ctlz.i17(i17 1, i1 true)", "16"),
        ("call i8 @llvm.abs.i8(i8 -128, i1 true)", "poison"),
        ("call i2 @llvm.ucmp.i2.i8(i8 1, i8 -1)", "-1"),
        ("%a = call {i8, i1} @llvm.smul.with.overflow.i8(i8 -128, i8 -1); %r = extractvalue {i8, i1} %a, 1", "true"),
        ("select i1 true, i8 1, i8 poison", "1"),
    ]);
}

#[test]
fn floats() {
    assert_results(&[
        ("fsub float 1.0, 1.0", "0.0"),
        ("fdiv double 0.0, 0.0", "NaN"),
        ("fadd half 2048.0, 1.0", "2048.0"),
        ("fmul ninf half 256.0, 256.0", "poison"),
        ("%a = fdiv float 0.0, 0.0; %r = bitcast float %a to i32", "poison"),
        ("%a = fneg float 0x7FF0000020000000; %r = bitcast float %a to i32", "-8388607"),
        ("fcmp ule float 0x7FF8000000000000, 0.0", "true"),
        ("fptoui float -0.5 to i8", "0"),
        ("fptosi float 128.0 to i8", "poison"),
        ("call i1 @llvm.fptosi.sat.i1.f32(float -9.0)", "true"),
        ("call i8 @llvm.fptoui.sat.i8.f32(float 0x7FF8000000000000)", "0"),
        // Through a double, this would round to the even float below.
        ("%a = uitofp i64 9007199791611905 to float; %r = bitcast float %a to i32", "1509949441"),
        ("call float @llvm.minimum.f32(float 0.0, float -0.0)", "-0.0"),
        ("call float @llvm.minnum.f32(float 0.0, float -0.0)", "poison"),
        ("call float @llvm.maxnum.f32(float 0x7FF8000000000000, float 1.0)", "1.0"),
        ("call float @llvm.maxnum.f32(float 0x7FF0000020000000, float 1.0)", "poison"),
        ("call double @llvm.roundeven.f64(double -2.5)", "-2.0"),
        ("call i1 @llvm.is.fpclass.f16(half 0xH8001, i32 16)", "true"),
    ]);
    let flushing = Environment { may_flush_floats: true, ..Environment::default() };
    assert_eq!(result_in(flushing, "%r = fmul float 0x3810000000000000, 0.5").unwrap(), "poison");
    assert_eq!(result_in(flushing, "%r = fmul float 0x3810000000000000, 0x3FEFFFFFE0000000").unwrap(), "poison");
    assert_eq!(result_in(flushing, "%r = fmul float 0.0, 2.0").unwrap(), "0.0");
}

#[test]
fn vectors_and_memory() {
    assert_results(&[
        (
            "shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> splat (i8 3), <3 x i32> <i32 1, i32 undef, i32 2>",
            "<i8 2, i8 poison, i8 3>",
        ),
        ("extractelement <2 x i8> zeroinitializer, i32 2", "poison"),
        ("bitcast <2 x i4> <i4 1, i4 2> to i8", "33"),
        ("call i8 @llvm.vector.reduce.smin.v2i8(<2 x i8> <i8 1, i8 -1>)", "-1"),
        ("call <2 x i1> @llvm.get.active.lane.mask.v2i1.i8(i8 254, i8 255)", "<i1 true, i1 false>"),
        ("load i16, ptr %p, align 2", "256"),
        (
            "%a = add <4 x i4> zeroinitializer, <i4 1, i4 1, i4 1, i4 poison>; store <4 x i4> %a, ptr %p; %r = load i8, ptr %p",
            "poison",
        ),
        ("%q = getelementptr i8, ptr %p, i32 1; %r = load i16, ptr %q, align 2", "undefined"),
        ("%q = getelementptr i32, ptr %p, i32 32; %r = load i8, ptr %q, align 1", "undefined"),
        ("%a = atomicrmw nand ptr %p, i8 1 seq_cst; %r = load i8, ptr %p, align 1", "-1"),
        (
            "call <2 x i8> @llvm.masked.expandload.v2i8(ptr %p, <2 x i1> <i1 false, i1 true>, <2 x i8> splat (i8 9))",
            "<i8 9, i8 0>",
        ),
    ]);
    let big_endian = Environment { is_big_endian: true, ..Environment::default() };
    assert_eq!(result_in(big_endian, "%r = load i16, ptr %p, align 2").unwrap(), "1");
    assert_eq!(result_in(big_endian, "%r = bitcast <2 x i4> <i4 1, i4 2> to i8").unwrap(), "18");
}

const LOOP: &str = "define void @f(ptr %p) minsize {
entry:
  br label %loop
loop: ; preds = %loop, %entry
  %a = phi i8 [ 1, %entry ], [ %b, %loop ]
  %b = phi i8 [ 1, %entry ], [ %sum, %loop ]
  %sum = add i8 %a, %b
  switch i8 %sum, label %loop [
    i8 13, label %end
  ]
end:
  store volatile i8 %a, ptr %p, align 1, !tbaa !0
  ret void
}
";

#[test]
fn phis_read_their_operands_together() {
    let memory = evaluate(&parse_functions(LOOP)[0], &[0; 2], Environment::default()).unwrap().memory;
    assert_eq!(memory.difference(&[5, 0]), None);
    assert!(memory.difference(&[8, 0]).is_some_and(|it| it.is_stored));
    assert!(memory.difference(&[5, 1]).is_some_and(|it| it.offset == 1 && !it.is_stored));
}

#[test]
fn a_function_reads_back_as_it_was_printed() {
    let functions = parse_functions(LOOP);
    assert_eq!(parse_functions(&module_text([("f".to_owned(), &functions[0])])), functions);
    assert_eq!(parse_functions(&format!("\u{feff}{}", LOOP.replace('\n', "\r\n"))), functions);
}

#[test]
fn what_has_no_meaning_here_is_left_out() {
    let lines = [
        "call void @g()",
        "%r = load i8, ptr @global",
        "%r = load atomic i8, ptr %p acquire, align 1",
        "%r = add i256 1, 1",
        "%r = add i0 1, 1",
        "%r = add <0 x i8> zeroinitializer, zeroinitializer",
        "%r = add <4000000000 x i8> zeroinitializer, zeroinitializer",
        "%r = add i8 %nothing, 1",
        "%r = trunc i8 1 to i16",
        "%r = load i8, ptr %p\n%s = extractelement <4 x i8> %r, i32 3\n%r = load <4 x i8>, ptr %p",
        "%r = call i8 @llvm.ctlz.i8(i8 1)",
        "%r = shufflevector <1 x i8> poison, <1 x i8> poison, <1 x i32> <i32 2>",
    ];
    for line in lines {
        assert_eq!(parse_functions(&format!("define void @f(ptr %p) {{\n{line}\nret void\n}}\n")), [], "{line}");
    }
}
