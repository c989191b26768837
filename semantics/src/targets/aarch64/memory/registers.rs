//! `LDR`, `STR`, `LDP`, `STP` and their kin, and prefetches.

use passproof_smt::Term;

use super::{Addressing, Element, Operation, Transfer, data_at};
use crate::targets::aarch64::operands::{extended, put, relocation, table_entry};
use crate::targets::aarch64::registers::{GPR32, GPR64, GPR64_SP};
use crate::{Field, Machine, Range, Row, Trait};

pub(super) fn rows() -> Vec<Row> {
    let mut rows = prefetches();
    for element in Element::ALL {
        for (operation, is_pair) in
            [Operation::Load, Operation::Store].into_iter().flat_map(|each| [(each, false), (each, true)])
        {
            let forms = Addressing::ALL.map(|addressing| Transfer { operation, element, is_pair, addressing });
            rows.extend(forms.into_iter().filter_map(row));
        }
        rows.extend((element.bytes >= 4).then(|| literal(element)));
    }
    rows
}

fn row(transfer: Transfer) -> Option<Row> {
    let access = if transfer.operation == Operation::Load { load } else { store };
    Some(transfer.define(&transfer.opcode()?, move |m, address| access(m, transfer, address)))
}

fn load(m: &mut Machine, transfer: Transfer, address: Term) {
    let Element { view, bytes, is_signed, .. } = transfer.element;
    if relocation(m.op(), "imm").is_some_and(|flags| flags.contains("aarch64-got")) {
        return put(m, "Rt", table_entry(address).resize(view.bits()));
    }
    let fields = transfer.data_fields();
    let values = m.load_elements(data_at(m, address, bytes), bytes, fields.len() as u32);
    fields.iter().zip(values).for_each(|(&field, value)| put(m, field, extended(value, is_signed, view.bits())));
}

fn store(m: &mut Machine, transfer: Transfer, address: Term) {
    let bytes = transfer.element.bytes;
    let values: Vec<Term> = transfer.data_fields().iter().map(|&field| m.get(field).truncate(8 * bytes)).collect();
    m.store_elements(data_at(m, address, bytes), &values);
}

fn literal(element: Element) -> Row {
    let transfer = Transfer { operation: Operation::Load, element, is_pair: false, addressing: Addressing::Scaled };
    let fields = [Field::def("Rt", element.view.class()), Field::any("label")];
    let meaning = move |m: &mut Machine| {
        let address = m.get_as("label", 64);
        load(m, transfer, address);
    };
    Row::new(format!("LDR{}l", element.name).as_str(), fields, meaning).with(Trait::Loads)
}

/// A prefetch changes no state. It is an effect on its operands so that losing one shows.
fn prefetches() -> Vec<Row> {
    let indexed = |class| {
        let [signed, scaled] = ["signed", "scaled"].map(|name| Field::unsigned(name, 1));
        vec![Field::register("Rm", class), signed, scaled]
    };
    let forms = [
        ("PRFMui", vec![Field::unsigned("imm", 12)]),
        ("PRFUMi", vec![Field::immediate("imm", Range::signed(9))]),
        ("PRFMroW", indexed(GPR32)),
        ("PRFMroX", indexed(GPR64)),
    ];
    let row = |(opcode, offset): (&'static str, Vec<Field>)| {
        let fields = [Field::unsigned("hint", 5), Field::register("Rn", GPR64_SP)].into_iter().chain(offset);
        let meaning = move |m: &mut Machine| {
            let operands: Vec<Term> = m.op().list(0).map(|position| m.get(position)).collect();
            m.effect(opcode, &operands);
        };
        Row::new(opcode, fields, meaning).with(Trait::SideEffects)
    };
    forms.into_iter().map(row).collect()
}
