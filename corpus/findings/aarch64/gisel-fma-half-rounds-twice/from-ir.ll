; RUN: llc -mtriple=aarch64 -global-isel -global-isel-abort=0 -o - %s
target triple = "aarch64"
declare <4 x half> @llvm.fma.v4f16(<4 x half>, <4 x half>, <4 x half>)

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3) nounwind {
  %v4 = load <4 x half>, ptr %v3, align 8
  %v5 = load <4 x half>, ptr %v2, align 8
  %v6 = load <4 x half>, ptr %v1, align 8
  %v7 = call <4 x half> @llvm.fma.v4f16(<4 x half> %v6, <4 x half> %v4, <4 x half> %v5)
  store <4 x half> %v7, ptr %v0, align 8
  ret void
}
