; RUN: llc -mtriple=riscv64-linux-gnu -mcpu=mips-p8700 -use-riscv-mips-load-store-pairs -o - %s
target triple = "riscv64-linux-gnu"
declare void @fill(ptr)

define i32 @f(ptr noalias %v2, float %v5, ptr %v62, ptr %v52) "frame-pointer"="all" {
entry:
  %v1 = alloca [2048 x i8], align 16
  call void @fill(ptr %v1)
  store float %v5, ptr %v2, align 1
  store float %v5, ptr %v52, align 1
  %v58 = getelementptr i8, ptr %v1, i32 4
  %v59 = load i32, ptr %v58, align 4
  %v60 = getelementptr i8, ptr %v1, i32 8
  %v61 = load i32, ptr %v60, align 4
  store i32 %v59, ptr %v62, align 4
  ret i32 %v61
}
