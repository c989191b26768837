declare void @f(ptr, ptr, ptr, ptr, ptr)

@memory = global [5 x [128 x i8]] [
  [128 x i8] c"\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8",
  [128 x i8] c"\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38",
  [128 x i8] c"\0E\00\00\00\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98",
  [128 x i8] c"\25\CD\40\FD\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15",
  [128 x i8] c"\00\00\00\00\FC\00\00\00\01\00\00\80\01\00\00\00\FF\FF\FF\FF\00\00\00\00\00\FF\FF\00\E5\BF\6B\85\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77\86\AA\63\2F\D2\D6\EE\DD\D6\E5\00\95\B8\63\B8\8B\12\8A\38\E3\3E\C4\98\8A\6A\A1\15\8B\FB\44\77"
], align 128

define i32 @main() nounwind {
  call void @f(ptr getelementptr (i8, ptr @memory, i32 0), ptr getelementptr (i8, ptr @memory, i32 128), ptr getelementptr (i8, ptr @memory, i32 256), ptr getelementptr (i8, ptr @memory, i32 384), ptr getelementptr (i8, ptr @memory, i32 512))
  %result = load i8, ptr getelementptr (i8, ptr @memory, i32 0), align 1
  %result.bits = bitcast i8 %result to i8
  %result.all = zext i8 %result.bits to i32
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
