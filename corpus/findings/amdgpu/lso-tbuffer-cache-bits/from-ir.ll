; RUN: llc -mtriple=amdgcn -mcpu=tahiti -o - %s
target triple = "amdgcn"
declare void @llvm.amdgcn.raw.tbuffer.store.v2f32(<2 x float>, <4 x i32>, i32, i32, i32, i32)

define amdgpu_cs void @f(i32 inreg %v4, <4 x i32> inreg %v10, <2 x float> %v13, <2 x float> %v16) {
entry:
  call void @llvm.amdgcn.raw.tbuffer.store.v2f32(<2 x float> %v13, <4 x i32> %v10, i32 16, i32 %v4, i32 75, i32 0)
  call void @llvm.amdgcn.raw.tbuffer.store.v2f32(<2 x float> %v16, <4 x i32> %v10, i32 24, i32 %v4, i32 75, i32 2)
  ret void
}
