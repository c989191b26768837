//! Writes the driver. For each call it prints a line: the result, and a hash of memory and of the calls that were made.

use super::arguments::Call;
use super::signature::{Module, Signature};

/// The parts that a driver may need, each behind a line with its name.
const PARTS: &str = include_str!("driver.ll");

pub(crate) fn part(name: &str) -> &'static str {
    PARTS.split(";; ").find_map(|part| part.strip_prefix(name)?.strip_prefix('\n')).expect("driver.ll has each part")
}

/// `start` is assembly that defines `_start`, which calls `main` and exits, and `write`.
pub(super) fn text(module: &Module, calls: &[Call], start: &str, pointer_bits: u32) -> String {
    let Signature { head, result, name, parameters } = &module.function;
    let types =
        Vec::from_iter(parameters.iter().map(|it| format!("{} {}", it.r#type.text, it.extension).trim().to_owned()));
    let head = head.replace("dso_local ", "");
    let mut text = format!("declare {head}{} @{name}({})\n\n", result.text, types.join(", "));
    let mut objects: Vec<(&str, u32)> = module.globals.clone();
    objects.extend((module.objects() > 0).then_some(("memory", 2 * module.objects() as u32 * module.reach)));
    let has_effects = !objects.is_empty() || !module.callees.is_empty();

    text += "define i32 @main() nounwind {\n";
    for (number, Call { arguments, seed, mask }) in calls.iter().enumerate() {
        if has_effects {
            text += &format!("  call void @restart(i32 {}, i32 {})\n", *seed as i32, *mask as i32);
        }
        text.extend(objects.iter().map(|(name, size)| format!("  call void @randomise(ptr @{name}, i32 {size})\n")));
        let value = format!("%result{number}");
        let assigned = if result.bits > 0 { format!("{value} = ") } else { String::new() };
        text += &format!("  {assigned}call {head}{} @{name}({})\n", result.text, arguments.join(", "));
        text += &for_each_word(&value, result.text, result.width(), "print");
        text.extend(objects.iter().map(|(name, size)| format!("  call void @mix_all(ptr @{name}, i32 {size})\n")));
        text += if has_effects { "  call void @print_hash()\n" } else { "" };
        text += if module.needs_poison_flag { "  call void @print_poison()\n" } else { "" };
        text += "  call void @put(i8 10)\n";
    }
    text += "  ret i32 0\n}\n\n";

    text.extend(
        objects.iter().map(|(name, size)| format!("@{name} = global [{size} x i8] zeroinitializer, align 64\n")),
    );
    text.extend(module.callees.iter().filter(|it| it.name != "fill").map(callee));
    let needed = [
        ("effects", has_effects),
        ("poison", module.needs_poison_flag),
        ("memory routines", module.needs_memory_routines),
        ("printing", true),
    ];
    text.extend(
        needed.into_iter().filter(|it| it.1).map(|(name, _)| part(name).replace("SIZE", &format!("i{pointer_bits}"))),
    );
    text + &module_assembly(start)
}

pub(crate) fn module_assembly(assembly: &str) -> String {
    assembly.lines().map(|line| format!("module asm \"{}\"\n", line.trim())).collect()
}

/// Gives `@function` each 32 bits of the value, the highest first.
pub(crate) fn for_each_word(value: &str, r#type: &str, bits: u32, function: &str) -> String {
    if bits == 0 {
        return String::new();
    }
    let whole = bits.next_multiple_of(32);
    let mut text = format!("  {value}.bits = bitcast {type} {value} to i{bits}\n");
    text += &format!(
        "  {value}.all = {} i{bits} {value}.bits to i{whole}\n",
        if bits < whole { "zext" } else { "bitcast" }
    );
    for shift in (0..whole).step_by(32).rev() {
        text += &format!("  {value}.{shift} = lshr i{whole} {value}.all, {shift}\n");
        text += &format!(
            "  {value}.word{shift} = {} i{whole} {value}.{shift} to i32\n",
            if whole > 32 { "trunc" } else { "bitcast" }
        );
        text += &format!("  call void @{function}(i32 {value}.word{shift})\n");
    }
    text
}

/// It notes its arguments, and returns a random integer.
fn callee(Signature { head, result, name, parameters }: &Signature) -> String {
    let named =
        parameters.iter().enumerate().map(|(number, it)| format!("{} {}%a{number}", it.r#type.text, it.extension));
    let mut text = format!("define {head}{} @{name}({}) nounwind {{\n", result.text, Vec::from_iter(named).join(", "));
    text.extend(
        parameters
            .iter()
            .enumerate()
            .map(|(number, it)| for_each_word(&format!("%a{number}"), it.r#type.text, it.r#type.width(), "mix")),
    );
    text += "  %word = call i32 @random()\n  call void @mix(i32 %word)\n";
    if result.bits == 0 {
        return text + "  ret void\n}\n\n";
    }
    let (bits, r#type) = (result.width(), result.text);
    text += &format!("  %wide = sext i32 %word to i256\n  %bits = trunc i256 %wide to i{bits}\n");
    text + &format!("  %result = bitcast i{bits} %bits to {type}\n  ret {type} %result\n}}\n\n")
}
