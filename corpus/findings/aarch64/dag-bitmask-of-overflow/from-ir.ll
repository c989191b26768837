; RUN: llc -mtriple=aarch64 -o - %s
target triple = "aarch64"
declare void @llvm.masked.store.v8i8.p0(<8 x i8>, ptr, i32, <8 x i1>)
declare { <8 x i8>, <8 x i1> } @llvm.sadd.with.overflow.v8i8(<8 x i8>, <8 x i8>)

define void @f(ptr %v0, ptr %v1, ptr %v2, ptr %v3) nounwind {
  %v4 = load <8 x i8>, ptr %v3, align 8
  %v5 = load <8 x i8>, ptr %v2, align 8
  %v6 = load <8 x i8>, ptr %v1, align 8
  %v7.pair = call { <8 x i8>, <8 x i1> } @llvm.sadd.with.overflow.v8i8(<8 x i8> %v5, <8 x i8> %v4)
  %v7 = extractvalue { <8 x i8>, <8 x i1> } %v7.pair, 1
  call void @llvm.masked.store.v8i8.p0(<8 x i8> %v6, ptr %v0, i32 1, <8 x i1> %v7)
  ret void
}
