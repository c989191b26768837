//! Stack frames: the instructions that make and drop them, and LLVM's pseudo-instructions around them.

use passproof_mir::{Operand, SymbolKind};
use passproof_smt::{Symbol, Term};

use super::memory::{load, store};
use crate::targets::hexagon::MEMORY;
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Mark;
use crate::targets::hexagon::form::Unit::{Alu32, Jump, Load, Store};
use crate::targets::hexagon::registers::named;
use crate::{At, Machine, Trait};

pub(super) fn rows() -> Vec<Definition> {
    let mut all = instructions();
    all.extend(pseudos().into_iter().chain(library_calls()).map(|pseudo| pseudo.marked(Mark::Pseudo)));
    all
}

fn instructions() -> Vec<Definition> {
    let allocate = Store.action("S2_allocframe", "allocframe(Rx,#u11:3):raw", |m, [x, size]| {
        let link = m.read(&named("r31")) ^ m.read(&named("framekey"));
        let frame = m.read(&named("r30"));
        // LLVM's memory operand names the stack, with a size of 4.
        m.store(At::new(MEMORY, x - 8).aligned(8).somewhere(), frame);
        m.store(At::new(MEMORY, x - 4).aligned(4).somewhere(), link);
        m.write(&named("r30"), x - 8);
        m.set("Rx", x - 8 - size);
    });
    let deallocate = Load.value_with("L2_deallocframe", "Rdd=deallocframe(Rs):raw", |m, [s]| pop_frame(m, s));
    let returning = |syntax: &str| {
        let definition = Load.action("L4_return", syntax, |m, [s]| {
            let record = pop_frame(m, s);
            m.set("Rdd", record);
            m.return_to(Some(record.extract(32, 32)));
        });
        let definition = definition.writes(&["pc", "r29"]).reads(&["framekey"]);
        definition.in_slots(&[0]).marked(Mark::NoStoreInSlot1).with(Trait::Return).with(Trait::Barrier)
    };
    let mut all = vec![
        allocate.in_slots(&[0]).writes(&["r30"]).reads(&["framekey", "framelimit", "r30", "r31"]),
        deallocate.writes(&["r29"]).reads(&["framekey"]),
        returning("Rdd=dealloc_return(Rs):raw"),
    ];
    for sense in ["t", "f"] {
        let old = returning("Rdd=dealloc_return(Rs):raw").predicated(&format!("L4_return_{sense}"), sense, "");
        all.push(old.with_new_predicate(&format!("L4_return_{sense}new_pnt")));
        all.extend(["t", "nt"].map(|hint| {
            let plain = returning(&format!("Rdd=dealloc_return(Rs):{hint}:raw"));
            plain.predicated(&format!("L4_return_{sense}new_p{hint}"), sense, "new")
        }));
    }
    all
}

/// Frees the frame whose record lies at `address`, and gives the saved link register and frame pointer.
fn pop_frame(m: &mut Machine, address: Term) -> Term {
    let record = load(m, address, 8);
    m.write(&named("r29"), address + 8);
    (record.extract(32, 32) ^ m.read(&named("framekey"))).concat(record.extract(0, 32))
}

fn pseudos() -> Vec<Definition> {
    vec![
        Alu32
            .action("ADJCALLSTACKDOWN", "#s32,#S32", |m, [_, _]| m.mark(crate::EffectKind::CallFrame))
            .writes(&["r29", "r30"])
            .reads(&["r31", "r30", "r29"]),
        Alu32
            .action("ADJCALLSTACKUP", "#s32,#S32", |m, [_, _]| m.mark(crate::EffectKind::CallFrame))
            .writes(&["r29", "r30", "r31"])
            .reads(&["r29"]),
        Alu32.value("PS_fi", "Rd=add(Rs,#s16x)", |[object, offset]| object + offset),
        Alu32.value_with("PS_aligna", "Rd=align(#u32)", |m, [size]| m.read(&named("r30")) & -size).reads(&["r30"]),
        Load.value_with("LDriw_pred", "Pd=memw(Rs+#s13x)", |m, [s, i]| load(m, s + i, 4).truncate(8)),
        Load.value_with("LDriw_ctr", "Cd=memw(Rs+#s13x)", |m, [s, i]| load(m, s + i, 4)),
        Store.action("STriw_pred", "memw(Rs+#s13x)=Pt", |m, [s, i, t]| store(m, s + i, t.zext(32))),
        Store.action("STriw_ctr", "memw(Rs+#s13x)=Ct", |m, [s, i, t]| store(m, s + i, t)),
    ]
}

/// Calls to the runtime's routines that save and restore `r16` and up, which code built for size makes.
fn library_calls() -> Vec<Definition> {
    let save = Jump.action("", "call #a22", |m, []| {
        for (pair, address) in saved_pairs(m) {
            let value = m.read(&named(&pair));
            store(m, address, value);
        }
        m.write(&named("r31"), Term::variable(Symbol::new("address after the call", 0), 32));
    });
    let reload = Jump.action("", "call #a22", |m, []| _ = restore(m));
    let restore_and_return = Jump.action("", "call #a22", |m, []| {
        let link = restore(m);
        m.return_to(Some(link));
    });
    // It is emitted as a jump, which has more slots than a call.
    let restore_and_return = restore_and_return.in_slots(&[0, 1, 2, 3]);
    let routines = [
        ("SAVE_REGISTERS_CALL_V4", save.with(Trait::Stores).with(Trait::Call)),
        ("RESTORE_DEALLOC_BEFORE_TAILCALL_V4", reload.with(Trait::Loads).with(Trait::Call)),
        ("RESTORE_DEALLOC_RET_JMP_V4", restore_and_return.with(Trait::Loads).with(Trait::Return).with(Trait::Barrier)),
    ];
    let variants = |(opcode, routine): (&str, Definition)| {
        ["", "_EXT", "_PIC", "_EXT_PIC"].map(|suffix| routine.renamed(&format!("{opcode}{suffix}"), "call #a22"))
    };
    routines.into_iter().flat_map(variants).collect()
}

/// The pairs that a routine such as `__save_r16_through_r21` names, each with its place below the frame pointer.
/// The routine runs after the packet that calls it.
fn saved_pairs(m: &mut Machine) -> Vec<(String, Term)> {
    m.end_packet();
    if m.op().opcode().ends_with("_PIC") {
        for name in ["r14", "r15", "r28"] {
            m.write(
                &named(name),
                Term::variable(Symbol::new(format!("{name} after the linker's stub").as_str(), 0), 32),
            );
        }
    }
    let last = match m.op().operand("callee") {
        Some(Operand::Symbol(symbol)) => match symbol.kind {
            SymbolKind::External(name) => last_register(m.op().opcode(), &name),
            _ => None,
        },
        _ => None,
    };
    let Some(last @ 17..=27) = last else {
        m.unsupported("a routine that is not the runtime's");
        return Vec::new();
    };
    let frame = m.read(&named("r30"));
    (8..=last / 2).map(|pair: i64| (format!("d{pair}"), frame - 8 * (pair - 7))).collect()
}

/// The number in the routine's name, if it is the routine that the opcode stands for.
fn last_register(opcode: &str, routine: &str) -> Option<i64> {
    let (prefix, suffix) = match opcode {
        _ if opcode.starts_with("SAVE_") => ("__save_r16_through_r", ""),
        _ if opcode.contains("BEFORE_TAILCALL") => ("__restore_r16_through_r", "_and_deallocframe_before_tailcall"),
        _ => ("__restore_r16_through_r", "_and_deallocframe"),
    };
    routine.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()
}

/// Gives the return address.
fn restore(m: &mut Machine) -> Term {
    for (pair, address) in saved_pairs(m) {
        let value = load(m, address, 8);
        m.write(&named(&pair), value);
    }
    let frame = m.read(&named("r30"));
    let record = pop_frame(m, frame);
    m.write(&named("d15"), record);
    record.extract(32, 32)
}
