; RUN: llc -mtriple=aarch64_be -o - %s
target triple = "aarch64_be"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load i32, ptr %v2, align 2
  %v4 = load <4 x i32>, ptr %v1, align 8
  %v5 = sext i32 %v3 to i64
  %v6 = sext <4 x i32> %v4 to <4 x i64>
  %v7 = insertelement <4 x i64> zeroinitializer, i64 %v5, i32 3
  %v8 = mul <4 x i64> %v7, %v6
  store <4 x i64> %v8, ptr %v0, align 32
  ret void
}
