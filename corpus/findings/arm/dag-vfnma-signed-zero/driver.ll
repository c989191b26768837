declare void @f(ptr, ptr, ptr, ptr)

@memory = global [4 x [128 x i8]] [
  [128 x i8] c"\01\A2\9F\44\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C",
  [128 x i8] c"\00\00\00\00\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD",
  [128 x i8] c"\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC",
  [128 x i8] c"\00\00\00\80\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D\10\56\87\2A\1D\92\BF\07\C5\77\94\40\A2\1D\9D\09\FC\10\8C\8A\18\A1\AD\20\49\07\FC\AE\33\6D\7D"
], align 128

define i32 @main() nounwind {
  call void @f(ptr getelementptr (i8, ptr @memory, i32 0), ptr getelementptr (i8, ptr @memory, i32 128), ptr getelementptr (i8, ptr @memory, i32 256), ptr getelementptr (i8, ptr @memory, i32 384))
  %result = load i32, ptr getelementptr (i8, ptr @memory, i32 256), align 1
  %result.bits = bitcast i32 %result to i32
  %result.all = bitcast i32 %result.bits to i32
  %result.0 = lshr i32 %result.all, 0
  %result.word0 = bitcast i32 %result.0 to i32
  call void @print(i32 %result.word0)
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
