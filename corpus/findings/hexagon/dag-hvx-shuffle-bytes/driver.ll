declare void @f(ptr, ptr)

@memory = global [2 x [128 x i8]] [
  [128 x i8] c"\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA",
  [128 x i8] c"\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\01\00\00\00\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77"
], align 128

define i32 @main() nounwind {
  call void @f(ptr getelementptr (i8, ptr @memory, i32 0), ptr getelementptr (i8, ptr @memory, i32 128))
  %result = load i32, ptr getelementptr (i8, ptr @memory, i32 0), align 1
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
