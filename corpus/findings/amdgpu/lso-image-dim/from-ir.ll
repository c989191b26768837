; RUN: llc -mtriple=amdgcn -mcpu=gfx1010 -o - %s
target triple = "amdgcn"

define amdgpu_ps <2 x float> @f(<8 x i32> inreg %image, i32 %x, i32 %y) {
  %a = call float @llvm.amdgcn.image.load.2d.f32.i32(i32 1, i32 %x, i32 %y, <8 x i32> %image, i32 0, i32 0)
  %b = call float @llvm.amdgcn.image.load.1darray.f32.i32(i32 2, i32 %x, i32 %y, <8 x i32> %image, i32 0, i32 0)
  %low = insertelement <2 x float> poison, float %a, i32 0
  %both = insertelement <2 x float> %low, float %b, i32 1
  ret <2 x float> %both
}
