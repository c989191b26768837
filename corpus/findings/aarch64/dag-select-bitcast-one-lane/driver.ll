declare void @f(ptr, ptr, ptr, ptr, ptr)

@memory = global [5 x [128 x i8]] [
  [128 x i8] c"\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF",
  [128 x i8] c"\1D\E5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46",
  [128 x i8] c"\80\85\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D",
  [128 x i8] c"\FF\F8\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD",
  [128 x i8] c"\00\00\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F\ED\70\1C\24\ED\C3\4E\1D\95\F7\5C\85\3A\66\DF\C6\F5\27\46\20\C7\15\5D\25\5B\53\AD\05\87\12\2F"
], align 128

define i32 @main() nounwind {
  call void @f(ptr getelementptr (i8, ptr @memory, i32 0), ptr getelementptr (i8, ptr @memory, i32 128), ptr getelementptr (i8, ptr @memory, i32 256), ptr getelementptr (i8, ptr @memory, i32 384), ptr getelementptr (i8, ptr @memory, i32 512))
  %result = load i16, ptr getelementptr (i8, ptr @memory, i32 0), align 1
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
