; RUN: llc -mtriple=armebv7 -o - %s
target triple = "armebv7"
declare <1 x i64> @llvm.ushl.sat.v1i64(<1 x i64>, <1 x i64>)

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <1 x i64>, ptr %v0, align 1
  %v3 = shl <1 x i64> %v2, <i64 55>
  %v4 = call <1 x i64> @llvm.ushl.sat.v1i64(<1 x i64> %v2, <1 x i64> %v3)
  store <1 x i64> %v4, ptr %v1, align 16
  ret void
}
