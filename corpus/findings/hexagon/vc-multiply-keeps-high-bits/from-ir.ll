; RUN: llc -mtriple=hexagon -mattr=+hvx-length128b -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <32 x i32>, ptr %v2, align 128
  %v4 = load <32 x i32>, ptr %v0, align 128
  %v5 = mul <32 x i32> %v3, %v4
  %v6 = lshr <32 x i32> %v5, <i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16>
  store <32 x i32> %v6, ptr %v1, align 1
  ret void
}
