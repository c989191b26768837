; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3) nounwind {
  %v4 = load float, ptr %v3, align 4
  %v5 = load float, ptr %v2, align 4
  %v6 = load float, ptr %v0, align 4
  %v7 = fcmp olt float %v5, %v6
  %v8 = fcmp olt float %v4, %v6
  %v9 = or i1 %v7, %v8
  %v10 = sext i1 %v9 to i32
  store i32 %v10, ptr %v1, align 1
  ret void
}
