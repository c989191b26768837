; RUN: llc -mtriple=x86_64 -o - %s
target triple = "x86_64"
declare <4 x i1> @llvm.get.active.lane.mask.v4i1.i1(i1, i1)

define void @f(ptr %v0) nounwind {
  %v1 = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i1(i1 false, i1 true)
  %v2 = zext <4 x i1> %v1 to <4 x i32>
  store <4 x i32> %v2, ptr %v0, align 16
  ret void
}
