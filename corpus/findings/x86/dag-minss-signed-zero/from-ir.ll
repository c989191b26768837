; RUN: llc -mtriple=x86_64 -o - %s
target triple = "x86_64"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load float, ptr %v2, align 32
  %v4 = load float, ptr %v1, align 32
  %v5 = fcmp nnan ule float %v4, %v3
  %v6 = select i1 %v5, float %v4, float %v3
  store float %v6, ptr %v0, align 1
  ret void
}
