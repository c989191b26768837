; RUN: llc -mtriple=thumbv8a -o - %s
target triple = "thumbv8a"
declare i8 @llvm.fptoui.sat.i8.f32(float)

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load float, ptr %v0, align 1
  %v3 = call i8 @llvm.fptoui.sat.i8.f32(float %v2)
  store i8 %v3, ptr %v1, align 1
  ret void
}
