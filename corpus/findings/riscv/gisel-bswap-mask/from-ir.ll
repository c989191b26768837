; RUN: llc -mtriple=riscv64 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -global-isel -global-isel-abort=0 -O0 -o - %s
target triple = "riscv64"
declare i64 @llvm.bswap.i64(i64)

define i64 @f(i64 %v3) {
entry:
  %v4 = call i64 @llvm.bswap.i64(i64 %v3)
  ret i64 %v4
}
