; RUN: llc -mtriple=aarch64_be -o - %s
target triple = "aarch64_be"
declare <8 x i1> @llvm.cttz.v8i1(<8 x i1>, i1)

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <8 x i64>, ptr %v0, align 64
  %v3 = trunc <8 x i64> %v2 to <8 x i1>
  %v4 = call <8 x i1> @llvm.cttz.v8i1(<8 x i1> %v3, i1 false)
  %v5 = zext <8 x i1> %v4 to <8 x i32>
  store <8 x i32> %v5, ptr %v1, align 8
  ret void
}
