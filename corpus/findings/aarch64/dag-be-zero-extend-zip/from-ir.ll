; RUN: llc -mtriple=aarch64_be -o - %s
target triple = "aarch64_be"

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load <1 x i8>, ptr %v0, align 1
  %v3 = zext <1 x i8> %v2 to <1 x i16>
  store <1 x i16> %v3, ptr %v1, align 2
  ret void
}
