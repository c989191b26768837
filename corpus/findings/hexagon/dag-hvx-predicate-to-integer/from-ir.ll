; RUN: llc -mtriple=hexagon -mattr=+hvx-length128b -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <64 x i8>, ptr %v1, align 64
  %v3 = trunc <64 x i8> %v2 to <64 x i1>
  %v4 = bitcast <64 x i1> %v3 to i64
  store i64 %v4, ptr %v0, align 8
  ret void
}
