; RUN: llc -mtriple=amdgcn -mcpu=hawaii -o - %s
target triple = "amdgcn"
declare void @llvm.amdgcn.raw.tbuffer.store.f32(float, <4 x i32>, i32, i32, i32, i32)

define amdgpu_cs void @f(i32 %v4, float %v7, <4 x i32> inreg %v24) {
entry:
  %v25 = add i32 %v4, 4
  call void @llvm.amdgcn.raw.tbuffer.store.f32(float %v7, <4 x i32> %v24, i32 %v25, i32 0, i32 68, i32 0)
  call void @llvm.amdgcn.raw.tbuffer.store.f32(float %v7, <4 x i32> %v24, i32 %v4, i32 0, i32 75, i32 0)
  ret void
}
