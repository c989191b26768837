; RUN: llc -mtriple=hexagon -mcpu=hexagonv66 -o - %s
target triple = "hexagon"

define void @f(ptr %v4, i32 %v30) {
entry:
  %v36 = icmp ne i32 %v30, 8
  br i1 %v36, label %then38, label %end38
then38:
  br label %end38
end38:
  %v39 = phi i32 [ 5, %entry ], [ -16385, %then38 ]
  store i32 %v39, ptr %v4, align 4
  ret void
}
