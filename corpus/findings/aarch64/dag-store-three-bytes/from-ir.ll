; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <3 x i64>, ptr %v2, align 32
  %v4 = load <3 x i64>, ptr %v1, align 32
  %v5 = icmp ne <3 x i64> %v4, %v3
  %v6 = sext <3 x i1> %v5 to <3 x i8>
  store <3 x i8> %v6, ptr %v0, align 4
  ret void
}
