; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=znver2 -global-isel -global-isel-abort=0 -O0 -o - %s
target triple = "x86_64-linux-gnu"

define void @f(ptr %v2) {
entry:
  store i24 14, ptr %v2, align 1
  ret void
}
