; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=haswell -o - %s
target triple = "x86_64-linux-gnu"
declare <2 x i128> @llvm.experimental.vector.compress.v2i128(<2 x i128>, <2 x i1>, <2 x i128>)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <2 x i128>, ptr %v2, align 32
  %v4 = load <2 x i8>, ptr %v1, align 2
  %v5 = trunc <2 x i8> %v4 to <2 x i1>
  %v6 = call <2 x i128> @llvm.experimental.vector.compress.v2i128(<2 x i128> %v3, <2 x i1> %v5, <2 x i128> <i128 170141183460469231731687303715884105727, i128 45136>)
  store <2 x i128> %v6, ptr %v0, align 32
  ret void
}
