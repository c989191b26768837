; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3, ptr %v4) nounwind {
  %v5 = load <1 x half>, ptr %v4, align 2
  %v6 = load <2 x i8>, ptr %v3, align 2
  %v7 = load <2 x i8>, ptr %v2, align 2
  %v8 = load <2 x i8>, ptr %v1, align 2
  %v9 = trunc <2 x i8> %v8 to <2 x i1>
  %v10 = select <2 x i1> %v9, <2 x i8> %v6, <2 x i8> %v7
  %v11 = bitcast <2 x i8> %v10 to <1 x half>
  %v12 = fsub <1 x half> %v11, %v5
  store <1 x half> %v12, ptr %v0, align 2
  ret void
}
