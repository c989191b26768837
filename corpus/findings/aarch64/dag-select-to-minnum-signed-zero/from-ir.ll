; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load float, ptr %v0, align 1
  %v3 = fcmp olt float %v2, 0.0
  %v4 = select i1 %v3, float %v2, float 0.0
  store float %v4, ptr %v1, align 4
  ret void
}
