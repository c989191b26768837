; RUN: llc -mtriple=aarch64_be-linux-gnu -mcpu=generic -o - %s
target triple = "aarch64_be-linux-gnu"

define void @f(ptr %v1, ptr %v2, ptr %v3, ptr %v39) {
entry:
  %v6 = getelementptr i8, ptr %v1, i32 24
  %v7 = load i32, ptr %v6, align 8
  %v10 = load atomic i32, ptr %v2 acquire, align 4
  %v11 = getelementptr i8, ptr %v1, i32 28
  %v12 = load i32, ptr %v11, align 4
  store i32 %v7, ptr %v3, align 4
  store i32 %v12, ptr %v39, align 4
  ret void
}
