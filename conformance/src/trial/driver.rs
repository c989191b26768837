//! Writes the IR that calls the functions under test.

use passproof_ir::{Difference, Function, SLOT_BYTES};

use super::{Call, Trial};
use crate::Driver;
use crate::program::driver::{for_each_word, module_assembly, part};

/// The file with the memory of each call, one behind another.
pub(super) const INPUTS: &str = "inputs";

/// It writes out the memory of each function's calls, once they have all been made. A function ignores the pointers
/// that it has no parameters for.
pub(super) fn of_many<'a>(trials: impl Iterator<Item = (String, &'a Trial)>, machine: &Driver) -> String {
    let size = format!("i{}", machine.target().architecture.pointer_bits());
    let (mut declarations, mut calls, mut start) = (String::new(), String::new(), 0);
    for (name, trial) in trials {
        let (stride, count) = (trial.calls[0].memory.len(), trial.calls.len());
        declarations += &format!("declare void @{name}()\n");
        calls +=
            &format!("  call void @run(ptr @{name}, {size} {start}, {size} {stride}, {size} {})\n", stride * count);
        start += stride * count;
    }
    let slots = || 0..Function::MOST_SLOTS;
    let pointers: String = slots()
        .map(|slot| format!("  %slot{slot} = getelementptr i8, ptr %memory, i32 {}\n", slot * SLOT_BYTES))
        .collect();
    let arguments = Vec::from_iter(slots().map(|slot| format!("ptr %slot{slot}"))).join(", ");
    let data =
        format!(".data\n.balign {SLOT_BYTES}\n.globl inputs\ninputs:\n.incbin \\22{INPUTS}\\22\n.zero {SLOT_BYTES}");
    format!(
        "{declarations}\
declare void @write({size}, ptr, {size})
@inputs = external dso_local global [0 x i8]

define internal void @run(ptr %function, {size} %start, {size} %stride, {size} %length) nounwind {{
entry:
  %first = getelementptr i8, ptr @inputs, {size} %start
  br label %loop
loop:
  %offset = phi {size} [ 0, %entry ], [ %next, %loop ]
  %memory = getelementptr i8, ptr %first, {size} %offset
{pointers}  call void %function({arguments})
  %next = add {size} %offset, %stride
  %more = icmp ult {size} %next, %length
  br i1 %more, label %loop, label %done
done:
  call void @write({size} 1, ptr %first, {size} %length)
  ret void
}}

define i32 @main() nounwind {{
{calls}  ret i32 0
}}
{}{}",
        module_assembly(&data),
        module_assembly(machine.start)
    )
}

/// For any target, and without `_start`. It makes one call of `@f`, and prints the bytes that go wrong.
pub(super) fn of_one(function: &Function, call: &Call, shown: Difference) -> String {
    let slot = |bytes: &[u8]| {
        let letters: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
        format!("\n  [{SLOT_BYTES} x i8] c\"{letters}\"")
    };
    let slots: Vec<String> = call.memory.chunks(SLOT_BYTES).map(slot).collect();
    let at = |offset: usize| format!("ptr getelementptr (i8, ptr @memory, i32 {offset})");
    let arguments = Vec::from_iter((0..function.parameters.len()).map(|slot| at(slot * SLOT_BYTES))).join(", ");
    let (parameters, bits) = (vec!["ptr"; function.parameters.len()].join(", "), shown.r#type.bits());
    format!(
        "declare void @f({parameters})

@memory = global [{} x [{SLOT_BYTES} x i8]] [{}
], align {SLOT_BYTES}

define i32 @main() nounwind {{
  call void @f({arguments})
  %result = load i{bits}, {}, align 1
{}  call void @put(i8 10)
  ret i32 0
}}

{}",
        slots.len(),
        slots.join(","),
        at(shown.offset),
        for_each_word("%result", &format!("i{bits}"), bits, "print"),
        part("printing").replace("SIZE", "i32"),
    )
}

/// Reads back what [`of_one`] has written.
pub(super) fn memory_in(driver: &str) -> Option<Vec<u8>> {
    let slots = driver.lines().filter_map(|line| line.strip_prefix("  [")?.split('"').nth(1));
    slots.flat_map(|letters| letters.split('\\').skip(1)).map(|digits| u8::from_str_radix(digits, 16).ok()).collect()
}
