; RUN: llc -mtriple=hexagon -mcpu=hexagonv66 -o - %s
target triple = "hexagon"
define i32 @f(i32 %start, i32 %end) {
entry:
  br label %loop
loop:
  %at = phi i32 [ %start, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 1, %entry ], [ %more, %loop ]
  %more = mul i32 %sum, 3
  %next = add nuw i32 %at, 268435456
  %again = icmp ugt i32 %end, %next
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %more
}
