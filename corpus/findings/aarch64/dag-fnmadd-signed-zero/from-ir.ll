; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"
declare float @llvm.fma.f32(float, float, float)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load float, ptr %v2, align 4
  %v4 = load float, ptr %v0, align 4
  %v5 = call float @llvm.fma.f32(float %v4, float %v3, float %v4)
  %v6 = fneg float %v5
  store float %v6, ptr %v1, align 4
  ret void
}
