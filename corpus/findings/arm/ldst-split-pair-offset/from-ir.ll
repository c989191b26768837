define i64 @f(ptr %p) {
  %q = getelementptr i8, ptr %p, i32 -424
  %v = load volatile i64, ptr %q, align 8
  ret i64 %v
}
