; RUN: llc -mtriple=hexagon -mcpu=hexagonv68 -o - %s
target triple = "hexagon"
declare i32 @personality(...)
declare void @may_throw(i32)

define void @f(i32 %v5, i32 %v8) personality ptr @personality {
entry:
  invoke void @may_throw(i32 %v5) to label %arm9.0 unwind label %arm9.1
arm9.0:
  br label %end9
arm9.1:
  %pad9 = landingpad { ptr, i32 } catch ptr null
  br label %end9
end9:
  %v10 = phi i32 [ %v5, %arm9.0 ], [ %v8, %arm9.1 ]
  ret void
}
