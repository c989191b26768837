; RUN: llc -mtriple=x86_64 -o - %s
target triple = "x86_64"
declare <32 x i1> @llvm.experimental.vector.compress.v32i1(<32 x i1>, <32 x i1>, <32 x i1>)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <32 x i32>, ptr %v2, align 128
  %v4 = trunc <32 x i32> %v3 to <32 x i1>
  %v5 = load <32 x i32>, ptr %v0, align 128
  %v6 = trunc <32 x i32> %v5 to <32 x i1>
  %v7 = call <32 x i1> @llvm.experimental.vector.compress.v32i1(<32 x i1> zeroinitializer, <32 x i1> %v4, <32 x i1> %v6)
  %v8 = zext <32 x i1> %v7 to <32 x i32>
  store <32 x i32> %v8, ptr %v1, align 128
  ret void
}
