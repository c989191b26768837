; RUN: llc -mtriple=armv7a-linux-gnueabihf -global-isel -global-isel-abort=0 -O0 -o - %s
target triple = "armv7a-linux-gnueabihf"

define fastcc i32 @f(i32 %v2, i16 %v5) {
entry:
  %v6 = sext i16 %v5 to i32
  %v7 = and i32 %v2, -65536
  %v9 = or i32 %v6, %v7
  ret i32 %v9
}
