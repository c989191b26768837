; RUN: llc -mtriple=riscv64 -o - %s
target triple = "riscv64"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <8 x i32>, ptr %v0, align 1
  %v3 = udiv <8 x i32> %v2, <i32 2147483647, i32 2147483647, i32 2147483647, i32 2147483647, i32 2147483647, i32 2147483647, i32 2147483647, i32 2147483647>
  %v4 = shufflevector <8 x i32> %v3, <8 x i32> poison, <4 x i32> <i32 0, i32 2, i32 poison, i32 6>
  store <4 x i32> %v4, ptr %v1, align 1
  ret void
}
