; RUN: llc -mtriple=r600 -mcpu=redwood -o - %s
target triple = "r600"

define amdgpu_kernel void @f(ptr addrspace(1) %v1, i32 %v3, <2 x i32> %v8) {
entry:
  %v9 = and i32 %v3, 1
  %v10 = insertelement <2 x i32> %v8, i32 -17563, i32 %v9
  %v11 = insertelement <2 x i32> %v10, i32 %v3, i32 0
  store <2 x i32> %v11, ptr addrspace(1) %v1, align 8
  ret void
}
