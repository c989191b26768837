; RUN: llc -mtriple=x86_64 -O0 -o - %s
target triple = "x86_64"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <1 x i128>, ptr %v1, align 16
  %v3 = icmp sle <1 x i128> <i128 12729>, %v2
  %v4 = zext <1 x i1> %v3 to <1 x i32>
  store <1 x i32> %v4, ptr %v0, align 1
  ret void
}
