; RUN: llc -mtriple=aarch64 -mcpu=generic -mattr=+fullfp16 -o - %s
target triple = "aarch64"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load i32, ptr %v1, align 4
  %v3 = sitofp i32 %v2 to half
  %v4 = fmul half %v3, 0.5
  store half %v4, ptr %v0, align 2
  ret void
}
