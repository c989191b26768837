; RUN: llc -mtriple=hexagon -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <2 x i32>, ptr %v0, align 2
  %v3 = trunc <2 x i32> %v2 to <2 x i1>
  %v4 = bitcast <2 x i1> %v3 to i2
  %v5 = zext i2 %v4 to i32
  store i32 %v5, ptr %v1, align 1
  ret void
}
