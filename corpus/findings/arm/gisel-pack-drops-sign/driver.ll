declare fastcc i32 @f(i32, i16)

define i32 @main() nounwind {
  %result0 = call fastcc i32 @f(i32 0, i16 -1)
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
declare void @write(i32, ptr, i32)

define internal void @put(i8 %letter) nounwind {
  store i8 %letter, ptr @letter
  call void @write(i32 1, ptr @letter, i32 1)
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
module asm ".type _start, %function; .type write, %function"
module asm "_start: bl main; movs r7, #1; svc 0"
module asm "write: push {r7, lr}; movs r7, #4; svc 0; pop {r7, pc}"
