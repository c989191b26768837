; RUN: llc -mtriple=hexagon -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <4 x i8>, ptr %v2, align 16
  %v4 = load <4 x i8>, ptr %v0, align 16
  %v5 = lshr <4 x i8> %v3, %v4
  store <4 x i8> %v5, ptr %v1, align 16
  ret void
}
