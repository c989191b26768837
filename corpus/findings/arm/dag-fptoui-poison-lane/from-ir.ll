; RUN: llc -mtriple=armebv7 -o - %s
target triple = "armebv7"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <3 x float>, ptr %v1, align 32
  %v3 = fptoui <3 x float> %v2 to <3 x i8>
  store <3 x i8> %v3, ptr %v0, align 8
  ret void
}
