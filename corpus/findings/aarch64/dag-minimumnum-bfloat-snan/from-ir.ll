; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"
declare bfloat @llvm.minimumnum.bf16(bfloat, bfloat)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load bfloat, ptr %v2, align 2
  %v4 = load bfloat, ptr %v1, align 2
  %v5 = call bfloat @llvm.minimumnum.bf16(bfloat %v4, bfloat %v3)
  store bfloat %v5, ptr %v0, align 2
  ret void
}
