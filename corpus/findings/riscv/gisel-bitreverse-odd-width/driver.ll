declare i32 @f(i17)

define i32 @main() nounwind {
  %result0 = call i32 @f(i17 1)
  %result0.bits = bitcast i32 %result0 to i32
  %result0.all = bitcast i32 %result0.bits to i32
  %result0.0 = lshr i32 %result0.all, 0
  %result0.word0 = bitcast i32 %result0.0 to i32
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
module asm "_start: call main; li a7, 93; ecall"
module asm "write: li a7, 64; ecall; ret"
