; RUN: llc -mtriple=riscv64 -mcpu=sifive-u74 -o - %s
target triple = "riscv64"

define void @f(ptr %v4, i32 %v7) {
entry:
  %v11 = icmp ule i32 %v7, 3
  %v13 = select i1 %v11, i64 10, i64 2
  store i64 %v13, ptr %v4, align 8
  ret void
}
