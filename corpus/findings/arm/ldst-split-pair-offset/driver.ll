declare i64 @f(ptr)

define i32 @main() nounwind {
  call void @restart(i32 -1086176973, i32 -1)
  call void @randomise(ptr @memory, i32 65536)
  %result0 = call i64 @f(ptr getelementptr (i8, ptr @memory, i32 32800))
  %result0.bits = bitcast i64 %result0 to i64
  %result0.all = bitcast i64 %result0.bits to i64
  %result0.32 = lshr i64 %result0.all, 32
  %result0.word32 = trunc i64 %result0.32 to i32
  call void @print(i32 %result0.word32)
  %result0.0 = lshr i64 %result0.all, 0
  %result0.word0 = trunc i64 %result0.0 to i32
  call void @print(i32 %result0.word0)
  call void @mix_all(ptr @memory, i32 65536)
  call void @print_hash()
  call void @put(i8 10)
  ret i32 0
}

@memory = global [65536 x i8] zeroinitializer, align 64
@seed = internal global i32 0
@mask = internal global i32 0
@hash = internal global i32 0

define internal void @restart(i32 %seed, i32 %mask) nounwind {
  store i32 %seed, ptr @seed
  store i32 %mask, ptr @mask
  store i32 0, ptr @hash
  ret void
}

define internal i32 @scramble(i32 %a) nounwind {
  %a.up = shl i32 %a, 13
  %b = xor i32 %a, %a.up
  %b.down = lshr i32 %b, 17
  %c = xor i32 %b, %b.down
  %c.up = shl i32 %c, 5
  %d = xor i32 %c, %c.up
  ret i32 %d
}

define internal i32 @random() nounwind {
  %old = load i32, ptr @seed
  %new = call i32 @scramble(i32 %old)
  store i32 %new, ptr @seed
  %mask = load i32, ptr @mask
  %word = and i32 %new, %mask
  ret i32 %word
}

define internal void @mix(i32 %word) nounwind {
  %old = load i32, ptr @hash
  %scrambled = call i32 @scramble(i32 %old)
  %new = add i32 %scrambled, %word
  store i32 %new, ptr @hash
  ret void
}

define internal void @randomise(ptr %object, i32 %size) nounwind {
entry:
  br label %loop
loop:
  %offset = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i8, ptr %object, i32 %offset
  %word = call i32 @random()
  store i32 %word, ptr %at
  %next = add i32 %offset, 4
  %more = icmp ult i32 %next, %size
  br i1 %more, label %loop, label %done
done:
  ret void
}

define internal void @mix_all(ptr %object, i32 %size) nounwind {
entry:
  br label %loop
loop:
  %offset = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i8, ptr %object, i32 %offset
  %word = load i32, ptr %at
  call void @mix(i32 %word)
  %next = add i32 %offset, 4
  %more = icmp ult i32 %next, %size
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @fill(ptr %local) nounwind {
  call void @randomise(ptr %local, i32 2048)
  ret void
}

define internal void @print_hash() nounwind {
  %hash = load i32, ptr @hash
  call void @print(i32 %hash)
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
module asm ".type _start, %function; .type write, %function"
module asm "_start: bl main; movs r7, #1; svc 0"
module asm "write: push {r7, lr}; movs r7, #4; svc 0; pop {r7, pc}"
