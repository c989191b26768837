; RUN: llc -mtriple=riscv64 -mcpu=sifive-u74 -global-isel -global-isel-abort=0 -o - %s
target triple = "riscv64"
declare i17 @llvm.bitreverse.i17(i17)

define i32 @f(i17 %v6) {
entry:
  %v7 = call i17 @llvm.bitreverse.i17(i17 %v6)
  %v14 = zext i17 %v7 to i32
  ret i32 %v14
}
