; RUN: llc -mtriple=thumbv8a -o - %s
target triple = "thumbv8a"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <2 x i8>, ptr %v2, align 2
  %v4 = load half, ptr %v0, align 1
  %v5 = bitcast half %v4 to <2 x i8>
  %v6 = and <2 x i8> %v5, %v3
  store <2 x i8> %v6, ptr %v1, align 2
  ret void
}
