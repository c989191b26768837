; RUN: llc -mtriple=x86_64 -O0 -o - %s
target triple = "x86_64"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load i64, ptr %v1, align 8
  %v3 = sdiv exact i64 %v2, -9223372036854775808
  store i64 %v3, ptr %v0, align 8
  ret void
}
