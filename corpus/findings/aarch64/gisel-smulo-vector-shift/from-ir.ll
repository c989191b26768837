; RUN: llc -mtriple=aarch64 -O0 -o - %s
target triple = "aarch64"
declare { <4 x i64>, <4 x i1> } @llvm.smul.with.overflow.v4i64(<4 x i64>, <4 x i64>)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <4 x i64>, ptr %v2, align 32
  %v4 = load <4 x i64>, ptr %v0, align 32
  %v5.pair = call { <4 x i64>, <4 x i1> } @llvm.smul.with.overflow.v4i64(<4 x i64> %v4, <4 x i64> %v3)
  %v5 = extractvalue { <4 x i64>, <4 x i1> } %v5.pair, 1
  %v6 = zext <4 x i1> %v5 to <4 x i32>
  store <4 x i32> %v6, ptr %v1, align 4
  ret void
}
