//! Loads, stores and memory operations, in every addressing mode but the circular and bit-reversed ones.

use passproof_smt::Term;

use super::{Binary, Extension};
use crate::targets::hexagon::MEMORY;
use crate::targets::hexagon::definition::{CONDITIONS, Definition};
use crate::targets::hexagon::form::Mode::{
    self, Absolute, AbsoluteSet, Global, Increment, Indexed, Modify, Offset, ScaledAbsolute,
};
use crate::targets::hexagon::form::Unit::{Load, Memop, Store};
use crate::targets::hexagon::form::{Form, Mark};
use crate::targets::hexagon::registers::named;
use crate::{At, Bits, Machine};

/// Each mode with LLVM's suffix for it.
const MODES: [(Mode, &str); 8] = [
    (Offset, "_io"),
    (Increment, "_pi"),
    (Modify, "_pr"),
    (Indexed, "_rr"),
    (ScaledAbsolute, "_ur"),
    (AbsoluteSet, "_ap"),
    (Absolute, "abs"),
    (Global, "gp"),
];
const PREDICATED_MODES: [(Mode, &str); 4] = [(Offset, "_io"), (Increment, "_pi"), (Indexed, "_rr"), (Absolute, "_abs")];

/// LLVM's name, the mnemonic, the size, and how the value is extended.
const LOADS: [(&str, &str, u32, Extension); 6] = [
    ("rb", "Rd=memb", 1, Term::sext),
    ("rub", "Rd=memub", 1, Term::zext),
    ("rh", "Rd=memh", 2, Term::sext),
    ("ruh", "Rd=memuh", 2, Term::zext),
    ("ri", "Rd=memw", 4, Term::zext),
    ("rd", "Rdd=memd", 8, Term::zext),
];

/// LLVM's name, the mnemonic, the size, and the source.
const STORES: [(&str, &str, u32, &str); 8] = [
    ("rb", "memb", 1, "Rt"),
    ("rh", "memh", 2, "Rt"),
    ("rf", "memh", 2, "Rt.h"),
    ("ri", "memw", 4, "Rt"),
    ("rd", "memd", 8, "Rtt"),
    ("rbnew", "memb", 1, "Nt.new"),
    ("rhnew", "memh", 2, "Nt.new"),
    ("rinew", "memw", 4, "Nt.new"),
];

pub(super) fn rows() -> Vec<Definition> {
    [loads(), stores(), constant_stores(), operations()].concat()
}

fn address_syntax(mode: Mode, bytes: u32, is_predicated: bool) -> String {
    let scale = bytes.ilog2();
    match mode {
        Offset if is_predicated => format!("Rs+#u6:{scale}x"),
        Offset => format!("Rs+#s11:{scale}x"),
        Increment => format!("Rx++#s4:{scale}"),
        Modify => "Rx++Mu".into(),
        Indexed => "Rs+Ru<<#u2".into(),
        ScaledAbsolute => "Ru<<#u2+##U6".into(),
        AbsoluteSet => "Re=##U6".into(),
        Absolute => "##U6".into(),
        Global => format!("gp+#u16:{scale}"),
    }
}

/// The effective address, from the first sources. Also writes back what the mode writes back.
fn address(m: &mut Machine, mode: Mode, sources: &[Term]) -> Term {
    match mode {
        Offset => sources[0] + sources[1],
        Increment | Modify => {
            m.set("Rx", sources[0] + sources[1]);
            sources[0]
        }
        Indexed => sources[0] + (sources[1] << sources[2]),
        ScaledAbsolute => (sources[0] << sources[1]) + sources[2],
        AbsoluteSet => {
            m.set("Re", sources[0]);
            sources[0]
        }
        Global if has_number_for_address(m) => m.read(&named("gp")) + sources[0],
        // The linker subtracts GP from a symbol.
        Absolute | Global => sources[0],
    }
}

fn has_number_for_address(m: &Machine) -> bool {
    let address = m.op().fact::<Form>().and_then(|form| form.address);
    address.is_some_and(|address| m.op().immediate(address.position).is_some())
}

/// Every access must be aligned to its size. A pair is two words, so that it compares with two single accesses.
pub(super) fn load(m: &mut Machine, address: Term, bytes: u32) -> Term {
    let at = At::new(MEMORY, address).aligned(bytes);
    if bytes == 8 { Term::from_parts(&m.load_elements(at, 4, 2)) } else { m.load(at, bytes) }
}

pub(super) fn store(m: &mut Machine, address: Term, value: Term) {
    let at = At::new(MEMORY, address).aligned(value.width() / 8);
    match value.width() {
        64 => m.store_elements(at, &[value.extract(0, 32), value.extract(32, 32)]),
        _ => m.store(at, value),
    }
}

/// LLVM's prefix tells the version that added the mode.
fn version(letter: char, mode: Mode) -> String {
    match mode {
        Absolute => "PS".into(),
        Indexed | ScaledAbsolute | AbsoluteSet => format!("{letter}4"),
        Offset | Increment | Modify | Global => format!("{letter}2"),
    }
}

fn addressed(definition: Definition, mode: Mode, bytes: u32) -> Definition {
    definition.accessing(mode, bytes).reads(if mode == Global { &["gp"] } else { &[] })
}

fn loads() -> Vec<Definition> {
    let mut all = Vec::new();
    for (name, mnemonic, bytes, extend) in LOADS {
        let define = |opcode: &str, mode: Mode, is_predicated: bool| {
            let syntax = format!("{mnemonic}({})", address_syntax(mode, bytes, is_predicated));
            let definition = Load.variadic(opcode, &syntax, move |m, sources| {
                let address = address(m, mode, sources);
                let value = load(m, address, bytes);
                m.set(0, extend(value, value.width().max(32)));
            });
            addressed(definition, mode, bytes)
        };
        all.extend(
            MODES.map(|(mode, suffix)| define(&format!("{}_load{name}{suffix}", version('L', mode)), mode, false)),
        );
        for (mode, suffix) in PREDICATED_MODES {
            let prefix = if matches!(mode, Offset | Increment) { "L2" } else { "L4" };
            all.extend(
                define("", mode, true).conditional(|sense, new| format!("{prefix}_pload{name}{sense}{new}{suffix}")),
            );
        }
    }
    all
}

fn stores() -> Vec<Definition> {
    let mut all = Vec::new();
    for (name, mnemonic, bytes, source) in STORES {
        let define = |opcode: &str, mode: Mode, is_predicated: bool| {
            let syntax = format!("{mnemonic}({})={source}", address_syntax(mode, bytes, is_predicated));
            let definition = storing(opcode, &syntax, mode, bytes);
            if name.ends_with("new") { definition.in_slots(&[0]).marked(Mark::NoStoreInSlot1) } else { definition }
        };
        let new_value =
            |opcode: &dyn Fn(&str) -> String| (source == "Rt").then(|| opcode(&format!("{name}new")).as_str().into());
        for (mode, suffix) in MODES {
            let opcode = |name: &str| format!("{}_store{name}{suffix}", version('S', mode));
            all.push(define(&opcode(name), mode, false).with_new_value(new_value(&opcode)));
        }
        for (mode, suffix) in PREDICATED_MODES {
            let opcode = |name: &str, sense: &str, new: &str| {
                let prefix = if mode == Increment || (mode == Offset && new.is_empty()) { "S2" } else { "S4" };
                format!("{prefix}_pstore{name}{sense}{new}{suffix}")
            };
            let forms = define("", mode, true).conditional(|sense, new| opcode(name, sense, new));
            all.extend(
                forms
                    .into_iter()
                    .zip(CONDITIONS)
                    .map(|(form, (sense, new))| form.with_new_value(new_value(&|name| opcode(name, sense, new)))),
            );
        }
    }
    all
}

/// Stores the low bytes of the last source.
fn storing(opcode: &str, syntax: &str, mode: Mode, bytes: u32) -> Definition {
    let definition = Store.variadic(opcode, syntax, move |m, sources| {
        // Read apart, so that one word does not take on the poison of the other, and ahead of any write-back.
        let parts = if bytes == 8 { m.get_bits("Rtt") } else { Bits::new() };
        let address = address(m, mode, sources);
        match parts[..] {
            [low, high] => m.store_elements(At::new(MEMORY, address).aligned(8), &[low, high]),
            _ => store(m, address, sources[sources.len() - 1].truncate(8 * bytes)),
        }
    });
    addressed(definition, mode, bytes)
}

fn constant_stores() -> Vec<Definition> {
    let mut all = Vec::new();
    for (name, size, scale) in [("irb", 'b', 0), ("irh", 'h', 1), ("iri", 'w', 2)] {
        let syntax = |value: &str| format!("mem{size}(Rs+#u6:{scale})={value}");
        let plain = storing(&format!("S4_store{name}_io"), &syntax("#S8x"), Offset, 1 << scale);
        all.extend(
            plain.renamed("", &syntax("#S6x")).conditional(|sense, new| format!("S4_store{name}{sense}{new}_io")),
        );
        all.push(plain);
    }
    all
}

fn operations() -> Vec<Definition> {
    let changes: [(&str, &str, Binary); 8] = [
        ("add", "+=Rt", |old, t| old + t),
        ("sub", "-=Rt", |old, t| old - t),
        ("and", "&=Rt", |old, t| old & t),
        ("or", "|=Rt", |old, t| old | t),
        ("iadd", "+=#U5", |old, i| old + i),
        ("isub", "-=#U5", |old, i| old - i),
        ("iand", "=clrbit(#U5)", |old, i| old & !(Term::constant(1, old.width()) << i)),
        ("ior", "=setbit(#U5)", |old, i| old | Term::constant(1, old.width()) << i),
    ];
    let mut all = Vec::new();
    for (size, scale) in [('b', 0), ('h', 1), ('w', 2)] {
        let bytes = 1 << scale;
        all.extend(changes.map(|(name, operation, change)| {
            let (opcode, syntax) =
                (format!("L4_{name}_memop{size}_io"), format!("mem{size}(Rs+#u6:{scale}x){operation}"));
            let definition = Memop.action(&opcode, &syntax, move |m, [s, offset, t]| {
                let old = load(m, s + offset, bytes);
                store(m, s + offset, change(old, t.truncate(8 * bytes)));
            });
            definition.accessing(Offset, bytes).marked(Mark::NoStoreInSlot1)
        }));
    }
    all
}
