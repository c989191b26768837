; RUN: llc -mtriple=hexagon -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
b0:
  %v3 = load float, ptr %v1, align 4
  %v4 = load float, ptr %v0, align 4
  %v5 = fcmp ole float %v4, %v3
  br i1 %v5, label %b2, label %b1
b1:
  %v6 = phi float [ %v3, %b0 ], [ %v4, %b2 ]
  store float %v6, ptr %v2, align 4
  ret void
b2:
  br label %b1
}
