; The program that QEMU runs around whole functions. Each request on standard input is its length in bytes, and then
; commands of four 32-bit words:
;
;     0, address, length, protection    maps zeros
;     1, address, kept, bits            changes a word, but for the bits in `kept`
;     2, stub, -, -                     loads the registers from the image and goes to a stub, or with -1 back from a call
;     3, address, length, -             adds (address, value) to the reply for each word that is not zero
;     4, -, -, -                        adds -1 to the reply
;
; The reply is written when the request has ended.

@image = global [WORDS x i32] zeroinitializer, section ".image", align 4096
@request = internal global [1048576 x i32] zeroinitializer, align 8
@reply = internal global [1048576 x i32] zeroinitializer, align 8

; The driver's assembly defines these, `_start`, the pads, and the macro `stub`. The first stub is that of `resume`.
@stubs = external global [0 x [16 x i8]]
declare i32 @read_input(ptr, i32)
declare void @write_output(ptr, i32)
declare void @enter(ptr)
declare void @map(i32, i32, i32)

define void @serve() nounwind noimplicitfloat {
entry:
  br label %wait
wait:
  %got = call i32 @read_input(ptr @request, i32 4)
  %is_over = icmp ne i32 %got, 4
  br i1 %is_over, label %done, label %accept
accept:
  %length = load i32, ptr @request
  %end = getelementptr i8, ptr @request, i32 %length
  call i32 @read_input(ptr @request, i32 %length)
  br label %next
next:
  %in = phi ptr [ @request, %accept ], [ %in.next, %next ]
  %out = phi i32 [ 0, %accept ], [ %out.next, %next ]
  %out.next = call i32 @obey(ptr %in, i32 %out)
  %in.next = getelementptr i32, ptr %in, i32 4
  %is_last = icmp eq ptr %in.next, %end
  br i1 %is_last, label %answer, label %next
answer:
  %bytes = shl i32 %out.next, 2
  call void @write_output(ptr @reply, i32 %bytes)
  br label %wait
done:
  ret void
}

; Returns the new length of the reply.
define internal i32 @obey(ptr %in, i32 %out) nounwind noimplicitfloat "no-jump-tables"="true" {
entry:
  %first.at = getelementptr i32, ptr %in, i32 1
  %second.at = getelementptr i32, ptr %in, i32 2
  %third.at = getelementptr i32, ptr %in, i32 3
  %command = load i32, ptr %in
  %first = load i32, ptr %first.at
  %second = load i32, ptr %second.at
  %third = load i32, ptr %third.at
  switch i32 %command, label %mark [ i32 0, label %map
                                     i32 1, label %set
                                     i32 2, label %enter
                                     i32 3, label %word ]
map:
  call void @map(i32 %first, i32 %second, i32 %third)
  ret i32 %out
set:
  %place = inttoptr i32 %first to ptr
  %old = load i32, ptr %place
  %kept = and i32 %old, %second
  %new = or i32 %kept, %third
  store i32 %new, ptr %place
  ret i32 %out
enter:
  %index = add i32 %first, 1
  %stub = getelementptr [16 x i8], ptr @stubs, i32 %index
  call void @enter(ptr %stub)
  ret i32 %out
word:
  %offset = phi i32 [ 0, %entry ], [ %offset.next, %word ]
  %at = phi i32 [ %out, %entry ], [ %at.next, %word ]
  %address = add i32 %first, %offset
  %pointer = inttoptr i32 %address to ptr
  %value = load i32, ptr %pointer
  %address.at = getelementptr i32, ptr @reply, i32 %at
  %value.at = getelementptr i32, ptr %address.at, i32 1
  store i32 %address, ptr %address.at
  store i32 %value, ptr %value.at
  %is_zero = icmp eq i32 %value, 0
  %added = select i1 %is_zero, i32 0, i32 2
  %at.next = add i32 %at, %added
  %offset.next = add i32 %offset, 4
  %is_over = icmp eq i32 %offset.next, %second
  br i1 %is_over, label %reported, label %word
reported:
  ret i32 %at.next
mark:
  %mark.at = getelementptr i32, ptr @reply, i32 %out
  store i32 -1, ptr %mark.at
  %total = add i32 %out, 1
  ret i32 %total
}
