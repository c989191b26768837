; Stands for your own programs. It names no target, so that the policy can.

define void @add_pair(ptr noalias %to, ptr noalias %from) {
  %from1 = getelementptr i32, ptr %from, i32 1
  %to1 = getelementptr i32, ptr %to, i32 1
  %a = load i32, ptr %from
  %b = load i32, ptr %from1
  %sum = add i32 %a, %b
  store i32 %sum, ptr %to
  %difference = sub i32 %a, %b
  store i32 %difference, ptr %to1
  ret void
}

define i32 @sum_pairs(ptr %begin, ptr %end) {
entry:
  br label %loop

loop:
  %at = phi ptr [ %begin, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %new, %loop ]
  %second = getelementptr i32, ptr %at, i32 1
  %a = load i32, ptr %at
  %b = load i32, ptr %second
  %product = mul i32 %a, %b
  %new = add i32 %total, %product
  %next = getelementptr i32, ptr %at, i32 2
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop

exit:
  ret i32 %new
}

declare i32 @report(i32, i32)

define i32 @report_twice(i32 %value) {
  %first = call i32 @report(i32 1, i32 2)
  %second = call i32 @report(i32 %value, i32 %first)
  %sum = add i32 %first, %second
  ret i32 %sum
}
