; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -global-isel -global-isel-abort=0 -o - %s
target triple = "amdgcn-amd-amdhsa"

define i64 @f(i33 %v5) {
entry:
  %v14 = sext i33 %v5 to i64
  ret i64 %v14
}
