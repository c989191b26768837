; RUN: llc -mtriple=aarch64-linux-gnu -mcpu=falkor -O0 -global-isel=0 -o - %s
target triple = "aarch64-linux-gnu"

define i64 @f(i8 signext %v1) {
entry:
  %v5 = sext i8 %v1 to i64
  ret i64 %v5
}
