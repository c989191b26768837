; RUN: llc -mtriple=riscv64-linux-gnu -mcpu=mips-p8700 -use-riscv-mips-load-store-pairs -o - %s
target triple = "riscv64-linux-gnu"
declare void @fill(ptr)

define fastcc void @f(i32 %v18) "frame-pointer"="all" {
entry:
  %v1 = alloca [2048 x i8], align 16
  call void @fill(ptr %v1)
  %v6 = getelementptr i8, ptr %v1, i32 32
  store i64 zeroinitializer, ptr %v6, align 4
  %v7 = getelementptr i8, ptr %v1, i32 40
  store i64 zeroinitializer, ptr %v7, align 8
  %v19 = getelementptr i8, ptr %v1, i32 4
  store i32 %v18, ptr %v19, align 4
  ret void
}
