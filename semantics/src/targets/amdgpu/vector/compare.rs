//! Vector comparisons, into a mask or into `exec`.

use passproof_smt::{Float, Term};

use super::float::{is_being_selected, is_nan, unknown};
use super::{ALL, Compute, F16, F32, F64, Inputs, MaskUse, NO_SDWA, Operation, TRUE16, Type};

const SHARED: &[(&str, Compute)] = &[
    ("LT", |s| less(s, s.a, s.b)),
    ("GT", |s| less(s, s.b, s.a)),
    ("LE", |s| ordered(s) & !less(s, s.b, s.a)),
    ("GE", |s| ordered(s) & !less(s, s.a, s.b)),
    ("EQ", |s| ordered(s) & !apart(s)),
];

const INTEGER: &[(&str, Compute)] = &[("NE", apart)];

const FLOAT: &[(&str, Compute)] = &[
    ("LG", apart),
    ("O", ordered),
    ("U", |s| !ordered(s)),
    ("NLT", |s| !less(s, s.a, s.b)),
    ("NGT", |s| !less(s, s.b, s.a)),
    ("NLE", |s| !ordered(s) | less(s, s.b, s.a)),
    ("NGE", |s| !ordered(s) | less(s, s.a, s.b)),
    ("NEQ", |s| !ordered(s) | apart(s)),
    ("NLG", |s| !apart(s)),
];

pub(super) fn operations() -> Vec<Operation> {
    let integers = [16, 32, 64].into_iter().flat_map(|bits| [("U", Type::Int(bits)), ("I", Type::Signed(bits))]);
    let mut operations = Vec::new();
    for (letter, kind) in integers.chain([F16, F32, F64].map(|kind| ("F", kind))) {
        for &(relation, holds) in SHARED.iter().chain(if kind.is_float() { FLOAT } else { INTEGER }) {
            let (first, last) = if kind.bits() == 16 { (8, 10) } else { (6, u32::MAX) };
            let form = |stem: &str, suffix: &str, encodings, usage| {
                let name = format!("V_{stem}_{relation}_{letter}{}{suffix}", kind.bits());
                Operation::without_result(&name, encodings, &[kind; 2]).with_mask(usage, holds).since(first).until(last)
            };
            operations.extend([
                form("CMP", "", if kind.bits() == 64 { NO_SDWA } else { ALL }, MaskUse::Result),
                form("CMPX", "", NO_SDWA, MaskUse::ResultAndExec).until(9),
                form("CMPX", "_nosdst", NO_SDWA, MaskUse::Exec).since(10),
            ]);
            if kind.bits() == 16 && !kind.is_float() {
                let forms =
                    [form("CMP", "_fake16", NO_SDWA, MaskUse::Result), form("CMP", "", TRUE16, MaskUse::Result)];
                operations.extend(forms.map(|operation| operation.since(11).until(u32::MAX)));
            }
        }
    }
    operations
}

fn is_float(s: Inputs) -> bool {
    s.operation.has_float_source()
}

fn ordered(s: Inputs) -> Term {
    if is_float(s) { !is_nan(s.a) & !is_nan(s.b) } else { Term::bit(true) }
}

/// Whether denormals count as zero depends on the mode, so the order of two numbers is left uninterpreted.
fn less(s: Inputs, a: Term, b: Term) -> Term {
    match s.operation.sources[0] {
        Some(Type::Float(_)) if is_being_selected(s) => Float(a).is_less_than(Float(b)),
        Some(Type::Float(_)) => ordered(s) & unknown("float less", &[a, b, s.mode], 1),
        Some(Type::Signed(_)) => a.slt(b),
        _ => a.ult(b),
    }
}

fn apart(s: Inputs) -> Term {
    if is_float(s) { less(s, s.a, s.b) | less(s, s.b, s.a) } else { s.a.differs(s.b) }
}
