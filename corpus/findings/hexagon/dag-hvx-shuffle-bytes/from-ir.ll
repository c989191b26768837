; RUN: llc -mtriple=hexagon -mattr=+hvx-length128b -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <16 x i32>, ptr %v1, align 64
  %v3 = shufflevector <16 x i32> %v2, <16 x i32> %v2, <16 x i32> <i32 8, i32 14, i32 7, i32 3, i32 10, i32 2, i32 14, i32 8, i32 12, i32 2, i32 11, i32 8, i32 3, i32 6, i32 10, i32 1>
  store <16 x i32> %v3, ptr %v0, align 64
  ret void
}
