; RUN: llc -mtriple=hexagon -mattr=+hvx-length128b -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <16 x i1>, ptr %v0, align 1
  store <16 x i1> %v2, ptr %v1, align 1
  ret void
}
