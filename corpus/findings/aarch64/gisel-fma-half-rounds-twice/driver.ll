declare void @f(ptr, ptr, ptr, ptr)

@memory = global [4 x [128 x i8]] [
  [128 x i8] c"\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C",
  [128 x i8] c"\3E\47\98\DC\D0\D4\38\DA\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4",
  [128 x i8] c"\10\00\10\00\10\00\10\00\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0",
  [128 x i8] c"\00\80\00\FE\60\4C\00\00\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37\15\3D\A2\44\09\6B\B1\E5\84\37\94\9E\0F\CC\8D\3D\F5\AC\6C\34\FF\CA\D4\76\86\4D\C0\83\D6\D9\37"
], align 128

define i32 @main() nounwind {
  call void @f(ptr getelementptr (i8, ptr @memory, i32 0), ptr getelementptr (i8, ptr @memory, i32 128), ptr getelementptr (i8, ptr @memory, i32 256), ptr getelementptr (i8, ptr @memory, i32 384))
  %result = load i16, ptr getelementptr (i8, ptr @memory, i32 4), align 1
  %result.bits = bitcast i16 %result to i16
  %result.all = zext i16 %result.bits to i32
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
