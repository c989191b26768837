; RUN: llc -mtriple=x86_64 -mcpu=sandybridge -o - %s
target triple = "x86_64"
declare <8 x i32> @llvm.fshl.v8i32(<8 x i32>, <8 x i32>, <8 x i32>)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <8 x i32>, ptr %v2, align 32
  %v4 = load <8 x i32>, ptr %v1, align 32
  %v5 = call <8 x i32> @llvm.fshl.v8i32(<8 x i32> %v3, <8 x i32> %v4, <8 x i32> <i32 4194304, i32 4194304, i32 4194304, i32 -1, i32 4194304, i32 4194304, i32 4194304, i32 4194304>)
  store <8 x i32> %v5, ptr %v0, align 32
  ret void
}
