; RUN: llc -mtriple=thumbv8a -o - %s
target triple = "thumbv8a"

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3, ptr %v4) nounwind {
  %v5 = load <8 x i32>, ptr %v4, align 32
  %v6 = load i32, ptr %v3, align 1
  %v7 = load i32, ptr %v2, align 4
  store i32 %v7, ptr %v1, align 4
  %v8 = sub nuw i32 1, %v7
  %v9 = insertelement <8 x i32> %v5, i32 %v6, i32 %v8
  store <8 x i32> %v9, ptr %v0, align 32
  ret void
}
