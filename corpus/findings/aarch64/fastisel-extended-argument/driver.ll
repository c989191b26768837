declare i64 @f(i8 signext)

define i32 @main() nounwind {
  %result0 = call i64 @f(i8 signext -1)
  %result0.bits = bitcast i64 %result0 to i64
  %result0.all = bitcast i64 %result0.bits to i64
  %result0.32 = lshr i64 %result0.all, 32
  %result0.word32 = trunc i64 %result0.32 to i32
  call void @print(i32 %result0.word32)
  %result0.0 = lshr i64 %result0.all, 0
  %result0.word0 = trunc i64 %result0.0 to i32
  call void @print(i32 %result0.word0)
  call void @put(i8 10)
  ret i32 0
}

@digits = internal constant [16 x i8] c"0123456789abcdef"
@letter = internal global i8 0
declare void @write(i64, ptr, i64)

define internal void @put(i8 %letter) nounwind {
  store i8 %letter, ptr @letter
  call void @write(i64 1, ptr @letter, i64 1)
  ret void
}

define internal void @print(i32 %word) nounwind {
entry:
  br label %loop
loop:
  %shift = phi i32 [ 28, %entry ], [ %next, %loop ]
  %shifted = lshr i32 %word, %shift
  %index = and i32 %shifted, 15
  %at = getelementptr i8, ptr @digits, i32 %index
  %digit = load i8, ptr %at
  call void @put(i8 %digit)
  %next = sub i32 %shift, 4
  %more = icmp sge i32 %next, 0
  br i1 %more, label %loop, label %done
done:
  call void @put(i8 32)
  ret void
}

; The start of the program and its output, with no C library.
module asm ".text"
module asm ".globl _start; .globl write"
module asm "_start: bl main; mov x8, #93; svc 0"
module asm "write: mov x8, #64; svc 0; ret"
