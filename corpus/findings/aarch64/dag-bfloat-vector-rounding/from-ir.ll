; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <8 x bfloat>, ptr %v1, align 32
  %v3 = load <8 x bfloat>, ptr %v0, align 1
  %v4 = fadd <8 x bfloat> %v3, %v2
  store <8 x bfloat> %v4, ptr %v0, align 1
  ret void
}
