; RUN: llc -mtriple=hexagon -mcpu=hexagonv66 -o - %s
target triple = "hexagon"
@state = external dso_local global [2048 x i8], align 16

define void @f(ptr %v30) {
entry:
  %v16 = getelementptr i8, ptr @state, i32 8
  %v17 = load volatile i32, ptr %v16, align 4
  %v18 = getelementptr i8, ptr @state, i32 12
  %v19 = load i32, ptr %v18, align 4
  store float -4.0, ptr @state, align 4
  store i32 %v19, ptr %v30, align 4
  ret void
}
