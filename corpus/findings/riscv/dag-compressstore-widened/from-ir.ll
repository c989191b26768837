; RUN: llc -mtriple=riscv32 -mcpu=generic-rv32 -mattr=+v -o - %s
target triple = "riscv32"
declare void @llvm.masked.compressstore.v7i8(<7 x i8>, ptr, <7 x i1>)

define void @f(ptr %v0, ptr %v1, ptr %v2) nounwind {
  %v3 = load <7 x i8>, ptr %v2, align 8
  %v4 = load <7 x i8>, ptr %v1, align 8
  %v5 = trunc <7 x i8> %v4 to <7 x i1>
  call void @llvm.masked.compressstore.v7i8(<7 x i8> %v3, ptr %v0, <7 x i1> %v5)
  ret void
}
