; RUN: llc -mtriple=aarch64 -mcpu=neoverse-n2 -o - %s
target triple = "aarch64"
declare <4 x double> @llvm.experimental.vector.compress.v4f64(<4 x double>, <4 x i1>, <4 x double>)

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3) nounwind {
  %v4 = load <4 x double>, ptr %v3, align 64
  %v5 = load <4 x double>, ptr %v2, align 64
  %v6 = load <4 x i32>, ptr %v1, align 8
  %v7 = trunc <4 x i32> %v6 to <4 x i1>
  %v8 = call <4 x double> @llvm.experimental.vector.compress.v4f64(<4 x double> %v4, <4 x i1> %v7, <4 x double> %v5)
  store <4 x double> %v8, ptr %v0, align 64
  ret void
}
