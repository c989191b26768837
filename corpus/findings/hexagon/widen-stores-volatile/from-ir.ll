; RUN: llc -mtriple=hexagon -mcpu=hexagonv66 -o - %s
target triple = "hexagon"

define fastcc void @f(ptr %v1) {
entry:
  %v3 = getelementptr i8, ptr %v1, i32 16
  %v9 = getelementptr i8, ptr %v3, i32 -8
  store volatile i32 zeroinitializer, ptr %v9, align 8
  %v15 = getelementptr i8, ptr %v3, i32 -4
  store i32 zeroinitializer, ptr %v15, align 4
  ret void
}
