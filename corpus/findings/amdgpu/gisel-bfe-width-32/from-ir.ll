; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -global-isel -global-isel-abort=0 -o - %s
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %v4, i64 %v14) {
entry:
  %v15 = lshr i64 %v14, 32
  %v16 = trunc i64 %v15 to i32
  %v17 = sext i32 %v16 to i64
  store i64 %v17, ptr addrspace(1) %v4, align 8
  ret void
}
