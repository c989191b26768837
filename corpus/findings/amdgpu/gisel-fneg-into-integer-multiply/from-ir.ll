; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -global-isel-abort=0 -o - %s
target triple = "amdgcn-amd-amdhsa"

define i32 @f(<2 x float> %v6) {
entry:
  %v7 = fneg <2 x float> %v6
  %v8 = bitcast <2 x float> %v7 to i64
  %v9 = trunc i64 %v8 to i32
  %v10 = srem i32 %v9, 8
  ret i32 %v10
}
