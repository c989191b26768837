; RUN: llc -mtriple=hexagon -o - %s
target triple = "hexagon"

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3) nounwind {
  %v4 = load double, ptr %v3, align 8
  %v5 = load double, ptr %v1, align 8
  %v6 = load double, ptr %v0, align 8
  %v7 = fcmp ult double %v4, %v5
  %v8 = select i1 %v7, double 42.0, double %v6
  store double %v8, ptr %v2, align 8
  ret void
}
