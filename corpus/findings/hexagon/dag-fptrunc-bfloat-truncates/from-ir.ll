; RUN: llc -mtriple=hexagon -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load double, ptr %v0, align 8
  %v3 = fptrunc double %v2 to bfloat
  store bfloat %v3, ptr %v1, align 2
  ret void
}
