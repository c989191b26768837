declare void @f(ptr, ptr, ptr)

@memory = global [3 x [128 x i8]] [
  [128 x i8] c"\88\21\D1\12\A7\F3\66\A0\E1\2F\FB\ED\CE\2B\1F\7D\9D\31\A9\9E\EF\29\BF\76\B7\93\CD\E9\87\C1\FF\64\C0\C3\BB\FE\0E\DE\1A\1E\8F\BB\36\E6\D2\97\34\01\BE\C3\10\D9\7A\1C\55\57\BA\B8\28\F0\62\48\78\E3\6D\87\60\99\1B\26\58\7F\C1\46\13\A4\14\15\9F\06\03\2D\59\2E\C3\E8\B8\A0\A1\12\64\7D\35\09\C8\4E\8B\69\D6\4D\4E\76\E2\9A\45\87\26\87\75\F2\31\7C\91\E8\14\6B\5D\A1\CF\79\D9\DF\30\66\14\85\33\A6",
  [128 x i8] c"\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77\6C\3B\9A\A7\67\F7\85\B5\7C\88\9B\8F\A4\60\67\0F\E6\A6\E2\81\32\0D\FB\37\C0\D8\BA\5F\A5\46\77",
  [128 x i8] c"\78\DE\2E\6D\A4\47\99\5F\1F\D0\04\92\42\D4\E0\82\62\CE\56\61\12\D6\40\89\DC\11\92\3C\7A\3E\00\1B\30\3C\44\01\01\22\E5\E1\6F\44\C9\19\34\68\CB\FE\D1\C7\EF\26\EE\FF\FF\FF\37\47\D7\0F\9E\B7\87\1C\9D\78\9F\66\E5\DB\A7\80\9F\C1\EC\5B\DC\EA\60\F9\FD\D2\A6\51\3D\17\47\DF\01\00\08\FF\CA\F6\B7\B1\75\96\29\B2\B2\89\15\69\BA\78\D9\F8\8C\0D\CE\83\6F\F7\EA\95\93\9E\30\86\8C\48\CF\99\EC\79\CC\59"
], align 128

define i32 @main() nounwind {
  call void @f(ptr getelementptr (i8, ptr @memory, i32 0), ptr getelementptr (i8, ptr @memory, i32 128), ptr getelementptr (i8, ptr @memory, i32 256))
  %result = load i32, ptr getelementptr (i8, ptr @memory, i32 128), align 1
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
