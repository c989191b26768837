declare i32 @f(i32, i32)

define i32 @main() nounwind {
  %result0 = call i32 @f(i32 32768, i32 -1375737649)
  %result0.bits = bitcast i32 %result0 to i32
  %result0.all = bitcast i32 %result0.bits to i32
  %result0.0 = lshr i32 %result0.all, 0
  %result0.word0 = bitcast i32 %result0.0 to i32
  call void @print(i32 %result0.word0)
  call void @print_poison()
  call void @put(i8 10)
  ret i32 0
}

; Only a copy of the function that checks its own instructions for poison calls this.
@is_defined = internal global i32 1

define void @poison_unless(i32 %holds) nounwind {
  %old = load i32, ptr @is_defined
  %new = and i32 %old, %holds
  store i32 %new, ptr @is_defined
  ret void
}

define internal void @print_poison() nounwind {
  %is_defined = load i32, ptr @is_defined
  store i32 1, ptr @is_defined
  %is_poison = icmp eq i32 %is_defined, 0
  br i1 %is_poison, label %poison, label %done
poison:
  call void @put(i8 33)
  call void @put(i8 32)
  br label %done
done:
  ret void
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
module asm "_start: call main"
module asm "r6 = #93"
module asm "trap0(#1)"
module asm "write: r6 = #64"
module asm "trap0(#1)"
module asm "jumpr r31"
