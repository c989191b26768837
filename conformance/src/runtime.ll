; The program that QEMU runs around the code under test. Each request on standard input is, in 32-bit words:
;
;     length, case, then for each run: (index, value)*, -1
;
; A run sets those words of the image and enters the case. Its part of the reply is (index, value)* and -1 for the
; words that the case changed, which are then put back.

@image = global [WORDS x i32] zeroinitializer, section ".image", align 4096
@start = internal global [WORDS x i32] zeroinitializer, align 64
@request = internal global [1048576 x i32] zeroinitializer, align 8
@reply = internal global [1048576 x i32] zeroinitializer, align 8

; The driver's assembly defines these, `_start`, the pads, and the macro `stub` that jumps to a case.
@stubs = external global [0 x [16 x i8]]
declare i32 @read_input(ptr, i32)
declare void @write_output(ptr, i32)
declare void @enter(ptr)

define void @serve() nounwind noimplicitfloat {
entry:
  br label %wait
wait:
  %got = call i32 @read_input(ptr @request, i32 8)
  %is_over = icmp ne i32 %got, 8
  br i1 %is_over, label %done, label %accept
accept:
  %length = load i32, ptr @request
  %case = load i32, ptr getelementptr (i32, ptr @request, i32 1)
  %stub = getelementptr [16 x i8], ptr @stubs, i32 %case
  %end = getelementptr i8, ptr @request, i32 %length
  call i32 @read_input(ptr @request, i32 %length)
  br label %run
run:
  %in = phi ptr [ @request, %accept ], [ %in.next, %run ]
  %out = phi i32 [ 0, %accept ], [ %out.next, %run ]
  %in.next = call ptr @set_words(ptr %in)
  call void @enter(ptr %stub)
  %out.next = call i32 @report_changes(i32 %out)
  %is_last = icmp eq ptr %in.next, %end
  br i1 %is_last, label %answer, label %run
answer:
  %bytes = shl i32 %out.next, 2
  call void @write_output(ptr @reply, i32 %bytes)
  br label %wait
done:
  ret void
}

define internal ptr @set_words(ptr %first) nounwind noimplicitfloat {
entry:
  br label %next
next:
  %in = phi ptr [ %first, %entry ], [ %in.next, %set ]
  %index = load i32, ptr %in
  %second = getelementptr i32, ptr %in, i32 1
  %is_end = icmp slt i32 %index, 0
  br i1 %is_end, label %done, label %set
set:
  %value = load i32, ptr %second
  %now = getelementptr i32, ptr @image, i32 %index
  %then = getelementptr i32, ptr @start, i32 %index
  store i32 %value, ptr %now
  store i32 %value, ptr %then
  %in.next = getelementptr i32, ptr %in, i32 2
  br label %next
done:
  ret ptr %second
}

define internal i32 @report_changes(i32 %first) nounwind noimplicitfloat {
entry:
  br label %stride
stride:
  %base = phi i32 [ 0, %entry ], [ %base.next, %advance ]
  %out = phi i32 [ %first, %entry ], [ %out.advanced, %advance ]
  %base.next = add i32 %base, 16
  %all.now.at = getelementptr i32, ptr @image, i32 %base
  %all.then.at = getelementptr i32, ptr @start, i32 %base
  %all.now = load i512, ptr %all.now.at, align 8
  %all.then = load i512, ptr %all.then.at, align 8
  %is_untouched = icmp eq i512 %all.now, %all.then
  br i1 %is_untouched, label %advance, label %word
word:
  %index = phi i32 [ %base, %stride ], [ %index.next, %word ]
  %at = phi i32 [ %out, %stride ], [ %at.next, %word ]
  %now.at = getelementptr i32, ptr @image, i32 %index
  %then.at = getelementptr i32, ptr @start, i32 %index
  %now = load i32, ptr %now.at
  %then = load i32, ptr %then.at
  store i32 %then, ptr %now.at
  %index.at = getelementptr i32, ptr @reply, i32 %at
  %value.at = getelementptr i32, ptr %index.at, i32 1
  store i32 %index, ptr %index.at
  store i32 %now, ptr %value.at
  %is_same = icmp eq i32 %now, %then
  %kept = select i1 %is_same, i32 0, i32 2
  %at.next = add i32 %at, %kept
  %index.next = add i32 %index, 1
  %is_stride_over = icmp eq i32 %index.next, %base.next
  br i1 %is_stride_over, label %advance, label %word
advance:
  %out.advanced = phi i32 [ %out, %stride ], [ %at.next, %word ]
  %is_over = icmp eq i32 %base.next, WORDS
  br i1 %is_over, label %done, label %stride
done:
  %end.at = getelementptr i32, ptr @reply, i32 %out.advanced
  store i32 -1, ptr %end.at
  %total = add i32 %out.advanced, 1
  ret i32 %total
}
