; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=silvermont -o - %s
target triple = "x86_64-linux-gnu"

define void @f(ptr %v3, i32 %v4, ptr %v33, ptr %v37) {
entry:
  %v34 = load volatile i64, ptr %v33, align 8
  %v38 = load volatile i64, ptr %v37, align 8
  %v51 = icmp ult i32 %v4, -1
  %v53 = select i1 %v51, i64 %v34, i64 15
  store i64 %v53, ptr %v3, align 8
  ret void
}
