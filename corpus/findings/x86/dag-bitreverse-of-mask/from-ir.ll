; RUN: llc -mtriple=x86_64 -mcpu=znver1 -o - %s
target triple = "x86_64"
declare <2 x i32> @llvm.bitreverse.v2i32(<2 x i32>)

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <64 x i8>, ptr %v0, align 1
  %v3 = trunc <64 x i8> %v2 to <64 x i1>
  %v4 = bitcast <64 x i1> %v3 to <2 x i32>
  %v5 = call <2 x i32> @llvm.bitreverse.v2i32(<2 x i32> %v4)
  store <2 x i32> %v5, ptr %v1, align 16
  ret void
}
