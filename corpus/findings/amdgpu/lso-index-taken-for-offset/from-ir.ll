; RUN: llc -mtriple=amdgcn -mcpu=gfx803 -o - %s
target triple = "amdgcn"

define amdgpu_ps float @f(<4 x i32> inreg %buffer, i32 %n, float %value) {
  call void @llvm.amdgcn.struct.buffer.store.f32(float %value, <4 x i32> %buffer, i32 %n, i32 4, i32 0, i32 0)
  %read = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 %n, i32 0, i32 0)
  call void @llvm.amdgcn.struct.buffer.store.f32(float %value, <4 x i32> %buffer, i32 %n, i32 8, i32 0, i32 0)
  ret float %read
}
