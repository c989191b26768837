; RUN: llc -mtriple=aarch64_be -o - %s
target triple = "aarch64_be"
declare i16 @llvm.vector.reduce.or.v2i16(<2 x i16>)

define void @f(ptr %v0, ptr %v1) nounwind {
  %v2 = load volatile <2 x i16>, ptr %v0, align 4
  %v3 = call i16 @llvm.vector.reduce.or.v2i16(<2 x i16> %v2)
  store i16 %v3, ptr %v1, align 2
  ret void
}
