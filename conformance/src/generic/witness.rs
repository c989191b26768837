//! No emulator runs GCN. A proof that selected code does what the generic code does checks the rows of its opcodes.

use std::collections::{BTreeSet, HashSet};

use passproof_mir::Function;
use passproof_mir::ir::IrModule;
use passproof_semantics::{Architecture, Target};
use passproof_verify::{Options, Verdict, compare, hurried};

use super::case::cases;
use super::{GENERIC_CASES, compiled};
use crate::standing::GENERIC;
use crate::{Error, Tools};

const TRIPLE: &str = "amdgcn-amd-amdhsa";
const CPUS: [&str; 4] = ["gfx900", "gfx1200", "gfx803", "gfx700"];
const ACCESSED: [&str; 8] = ["i8", "i16", "i32", "i64", "<3 x i32>", "<4 x i32>", "<8 x i32>", "<16 x i32>"];
const UPDATES: &str = "xchg add sub and or xor max min umax umin uinc_wrap udec_wrap";

/// The opcodes that [`find_witnesses`] finds with LLVM 22. A test holds the list to that.
pub fn witnessed(architecture: &dyn Architecture) -> BTreeSet<&'static str> {
    include_str!("witnessed.txt").lines().filter(|_| architecture.name() == "amdgpu").collect()
}

/// The opcodes with a row that either selector makes in a function that is proved.
pub fn find_witnesses(tools: &Tools) -> Result<BTreeSet<&'static str>, Error> {
    let (source, mut found, mut tried) = (module(), BTreeSet::new(), HashSet::new());
    for cpu in CPUS {
        let Ok(target) = Target::new(TRIPLE, cpu, "") else { break };
        let generic = compiled(tools, [TRIPLE, cpu], "-global-isel -stop-after=irtranslator", &source)?;
        let ir = IrModule::parse(generic.ir.as_deref().unwrap_or_default());
        let options = Options { ir: Some(&ir), selects: true, refutes_only_by_testing: true, ..Options::default() };
        for selector in ["-global-isel=0", "-global-isel=1"] {
            let selected = compiled(tools, [TRIPLE, cpu], &format!("{selector} -stop-after=finalize-isel"), &source)?;
            for (before, after) in generic.functions.iter().zip(&selected.functions) {
                let new: BTreeSet<&str> = made(before, after, &target).filter(|it| !found.contains(it)).collect();
                let is_worth_a_proof = !new.is_empty() && before.has_types() && tried.insert(new.clone());
                if is_worth_a_proof && hurried(|| compare(before, after, &target, &options)).verdict == Verdict::Proved
                {
                    found.extend(new);
                }
            }
        }
    }
    Ok(found)
}

fn made<'a>(before: &'a Function, after: &'a Function, target: &'a Target) -> impl Iterator<Item = &'static str> + 'a {
    let has_row = after.instructions().filter(|it| target.table.row_of(it, target).is_some());
    let own = has_row.filter(|it| !it.is_generic() && GENERIC.layouts(it.opcode).is_empty());
    own.filter(|it| before.instructions().all(|old| old.opcode != it.opcode)).map(|it| it.opcode.as_str())
}

/// Each function has one operation. With `inreg` its operands are the same in every lane.
fn module() -> String {
    let mut functions: Vec<(String, String, String)> = Vec::new();
    for uniform in ["", "inreg"] {
        for case in cases(GENERIC_CASES).iter().filter(|case| !case.is_for_cpu && !case.ir.contains("%p")) {
            let halves = (case.operand == "float" && case.result == "float").then_some("half");
            for operand in [case.operand.as_str()].into_iter().chain(halves) {
                let retyped = |text: &str| text.replace(&case.operand, operand);
                let parameters = ["%a", "%b", "%c"].map(|name| format!("{operand} {uniform} {name}")).join(", ");
                let (result, body) = (retyped(&case.result), retyped(&case.body("", "ptr")));
                if operand == case.operand || !body.contains("fptrunc") {
                    functions.push((result.clone(), parameters, format!("{body}\n  ret {result} %r")));
                }
            }
        }
        functions.extend([0, 1, 3, 4, 5].into_iter().flat_map(|space| accesses(space, uniform)));
    }
    let define = |(number, (result, parameters, body)): (usize, &(String, String, String))| {
        format!("define {result} @f{number}({parameters}) {{\n  {body}\n}}\n")
    };
    functions.iter().enumerate().map(define).collect::<String>() + "!0 = !{i32 5, i32 6}\n"
}

/// Each as its result, its parameters and its body.
fn accesses(space: u32, uniform: &str) -> Vec<(String, String, String)> {
    let (pointer, mut all) = (format!("ptr addrspace({space})"), Vec::new());
    let mut add = |value: &str, result: &str, body: String| {
        let end = if result == "void" { "void".to_owned() } else { format!("{result} %r") };
        all.push((
            result.to_owned(),
            format!("{pointer} {uniform} %p, {value} %a, {value} %b"),
            format!("{body}\n  ret {end}"),
        ));
    };
    for value in ACCESSED {
        add("i32", value, format!("%r = load {value}, {pointer} %p"));
        if space != 4 && !value.starts_with("<16") {
            add(value, "void", format!("store {value} %a, {pointer} %p"));
        }
    }
    for (value, extension) in [("i8", "sext"), ("i8", "zext"), ("i16", "sext"), ("i16", "zext")] {
        add("i32", "i32", format!("%x = load {value}, {pointer} %p\n  %r = {extension} {value} %x to i32"));
    }
    // The metadata says that a flat address is not of the stack, which has no atomics.
    let ordering = "syncscope(\"workgroup\") monotonic";
    for value in ["i32", "i64"].into_iter().filter(|_| space < 4) {
        let updates =
            UPDATES.split(' ').map(|name| format!("%r = atomicrmw {name} {pointer} %p, {value} %a {ordering}"));
        let swap =
            format!("%x = cmpxchg {pointer} %p, {value} %a, {value} %b {ordering} monotonic, !noalias.addrspace !0");
        let swap = format!("{swap}\n  %r = extractvalue {{{value}, i1}} %x, 0");
        for body in updates.map(|update| update + ", !noalias.addrspace !0").chain([swap]) {
            add(value, "void", body.clone());
            add(value, value, body);
        }
    }
    all
}
