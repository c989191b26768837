; RUN: llc -mtriple=riscv64 -mcpu=generic-rv64 -mattr=+v -o - %s
target triple = "riscv64"
declare void @llvm.masked.compressstore.v3i8(<3 x i8>, ptr, <3 x i1>)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <3 x i8>, ptr %v2, align 4
  %v4 = load <3 x i8>, ptr %v1, align 4
  %v5 = trunc <3 x i8> %v3 to <3 x i1>
  call void @llvm.masked.compressstore.v3i8(<3 x i8> %v4, ptr %v0, <3 x i1> %v5)
  ret void
}
