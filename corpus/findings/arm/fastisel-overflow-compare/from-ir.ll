; RUN: llc -mtriple=armv7a-linux-gnueabihf -O0 -global-isel=0 -o - %s
target triple = "armv7a-linux-gnueabihf"
declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)

define i32 @f(i32 %v1, i32 %v3) {
entry:
  %pair2 = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %v1, i32 %v1)
  %v4 = extractvalue { i32, i1 } %pair2, 1
  %v5 = zext i1 %v4 to i32
  %v6 = trunc i32 %v5 to i6
  %v7 = icmp ugt i6 1, %v6
  %v8 = sext i1 %v7 to i6
  %v9 = sext i6 %v8 to i32
  %v10 = xor i32 %v3, %v9
  ret i32 %v10
}
