; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"
declare half @llvm.copysign.f16(half, half)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load half, ptr %v1, align 2
  %v4 = load half, ptr %v0, align 2
  %v5 = call half @llvm.copysign.f16(half %v3, half %v4)
  store half %v5, ptr %v2, align 2
  ret void
}
