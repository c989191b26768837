; RUN: llc -mtriple=armv7 -mcpu=cortex-a15 -o - %s
target triple = "armv7"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load half, ptr %v1, align 2
  %v3 = freeze half %v2
  store half %v3, ptr %v0, align 1
  ret void
}
