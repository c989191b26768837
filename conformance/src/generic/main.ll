; Reads the number of a case and a block of memory, runs the case on the block, and writes that. Its input is a file.
declare i64 @read(i32, ptr, i64)
declare i64 @write(i32, ptr, i64)

define i32 @main() {
entry:
  %number = alloca i32
  %block = alloca [BLOCK x i8], align 32
  br label %next
next:
  %count = call i64 @read(i32 0, ptr %number, i64 4)
  %has_more = icmp eq i64 %count, 4
  br i1 %has_more, label %run, label %done
run:
  call i64 @read(i32 0, ptr %block, i64 BLOCK)
  %index = load i32, ptr %number
  %slot = getelementptr ptr, ptr @cases, i32 %index
  %case = load ptr, ptr %slot
  call void %case(ptr %block)
  call i64 @write(i32 1, ptr %block, i64 BLOCK)
  br label %next
done:
  ret i32 0
}
