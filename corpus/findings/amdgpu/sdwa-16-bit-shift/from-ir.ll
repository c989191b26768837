; RUN: llc -mtriple=amdgcn -mcpu=gfx803 -o - %s
target triple = "amdgcn"

define i32 @f(i16 %a, i32 %b) {
  %shifted = ashr i16 %a, 8
  %wide = zext i16 %shifted to i32
  %sum = xor i32 %wide, %b
  ret i32 %sum
}
