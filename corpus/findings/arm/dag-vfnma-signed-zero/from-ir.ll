; RUN: llc -mtriple=armv7 -mcpu=cortex-a15 -o - %s
target triple = "armv7"
declare float @llvm.fma.f32(float, float, float)

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3) nounwind {
  %v4 = load float, ptr %v3, align 8
  %v5 = load float, ptr %v1, align 1
  %v6 = load float, ptr %v0, align 1
  %v7 = call float @llvm.fma.f32(float %v5, float %v6, float %v4)
  %v8 = fneg float %v7
  store float %v8, ptr %v2, align 8
  ret void
}
