; RUN: llc -mtriple=hexagon -o - %s
target triple = "hexagon"
declare i32 @llvm.fshl.i32(i32, i32, i32)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load i32, ptr %v2, align 4
  %v4 = load i32, ptr %v0, align 4
  %v5 = call i32 @llvm.fshl.i32(i32 %v3, i32 %v4, i32 %v4)
  store i32 %v5, ptr %v1, align 4
  ret void
}
