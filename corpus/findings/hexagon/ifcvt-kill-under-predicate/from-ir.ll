; RUN: llc -mtriple=hexagon -mcpu=hexagonv68 -o - %s
target triple = "hexagon"

define void @f(ptr %v1, ptr %v3, i32 %v4, i32 %v8, ptr %v13) nounwind minsize optsize {
entry:
  switch i32 %v4, label %arm14.0 [ i32 7, label %arm14.1 i32 14, label %arm14.2 ]
arm14.0:
  store i32 %v8, ptr %v3, align 4
  br label %end14
arm14.1:
  br label %end14
arm14.2:
  %v11 = load i16, ptr %v1, align 16
  store i16 %v11, ptr %v3, align 2
  store ptr %v1, ptr %v13, align 8
  br label %end14
end14:
  %v15 = phi i32 [ -32767, %arm14.0 ], [ %v4, %arm14.1 ], [ 4095, %arm14.2 ]
  store i32 %v15, ptr %v3, align 4
  ret void
}
