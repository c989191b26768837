; RUN: llc -mtriple=aarch64 -mcpu=neoverse-n2 -o - %s
target triple = "aarch64"
declare i32 @llvm.experimental.cttz.elts.i32.v16i1(<16 x i1>, i1)

define void @f(ptr %v0) nounwind {
  %v1 = call i32 @llvm.experimental.cttz.elts.i32.v16i1(<16 x i1> zeroinitializer, i1 false)
  store i32 %v1, ptr %v0, align 4
  ret void
}
