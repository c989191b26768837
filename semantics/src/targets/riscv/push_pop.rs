//! Zcmp, which pushes and pops the saved registers and moves two at once, and Qualcomm's Xqccmp, which stores them in
//! the other order.

use passproof_smt::Term;

use super::RiscV;
use super::registers::{RETURN_ADDRESS, SAVED, STACK_POINTER, f};
use crate::{Architecture, At, Field, Machine, Range, Row, Storage, Trait};

const A0: u32 = 10;
const A1: u32 = 11;

const FRAME: [Field; 2] =
    [Field::immediate("rlist", Range::between(4, 15)), Field::immediate("spimm", Range::unsigned(2).scaled(16))];

#[derive(Clone, Copy)]
struct Extension {
    rv: RiscV,
    has_return_address_on_top: bool,
}

impl Extension {
    /// The registers from the lowest address up, and how far the stack pointer moves.
    fn frame(self, m: &mut Machine) -> (Vec<Storage>, i64) {
        // No list ends with `s10`.
        let saved = match m.immediate("rlist").clamp(4, 15) {
            15 => SAVED.len(),
            list => list as usize - 4,
        };
        let mut registers: Vec<_> = [RETURN_ADDRESS].iter().chain(&SAVED[..saved]).map(|&it| self.rv.x(it)).collect();
        if self.has_return_address_on_top {
            registers.reverse();
        }
        let size = (registers.len() as u32 * self.rv.xlen / 8).next_multiple_of(16);
        (registers, m.immediate("spimm").wrapping_add(size.into()))
    }

    fn below(self, top: Term, count: usize) -> At {
        At::new(self.rv.stack_space(), top - count as i64 * i64::from(self.rv.xlen / 8))
    }

    fn push(self, m: &mut Machine) -> Term {
        let ((registers, size), pointer) = (self.frame(m), self.rv.x(STACK_POINTER));
        let (top, values): (Term, Vec<Term>) = (m.read(&pointer), registers.iter().map(|it| m.read(it)).collect());
        m.store_elements(self.below(top, values.len()), &values);
        m.write(&pointer, top - size);
        top
    }

    fn pop(self, m: &mut Machine) {
        let ((registers, size), pointer) = (self.frame(m), self.rv.x(STACK_POINTER));
        let top = m.read(&pointer) + size;
        let values = m.load_elements(self.below(top, registers.len()), self.rv.xlen / 8, registers.len() as u32);
        registers.iter().zip(values).for_each(|(register, value)| m.write(register, value));
        m.write(&pointer, top);
    }

    /// LLVM drops the operands that name the results, so any register that can hold one counts.
    fn pop_and_return(self, m: &mut Machine, returns_zero: bool) {
        self.pop(m);
        if returns_zero {
            m.write(&self.rv.x(A0), Term::zero(self.rv.xlen));
        }
        let address = m.read(&self.rv.x(RETURN_ADDRESS));
        m.return_with(address, &[self.rv.x(A0), self.rv.x(A1), f(A0, 64), f(A1, 64)]);
    }

    fn rows(self, prefix: &str) -> Vec<Row> {
        let rv = self.rv;
        let framing = |name: &str, access: Trait, meaning: fn(Self, &mut Machine)| {
            let row = Row::new(format!("{prefix}{name}").as_str(), FRAME, move |m| meaning(self, m));
            row.with(access).writes("x2").reads("x2")
        };
        let exit = |row: Row| row.with(Trait::Return).with(Trait::Barrier);
        let to_arguments = move |m: &mut Machine| {
            for (number, value) in [(A0, m.get("r1s")), (A1, m.get("r2s"))] {
                m.write(&rv.x(number), value);
            }
        };
        let from_arguments = move |m: &mut Machine| {
            for (field, value) in [("r1s", m.read(&rv.x(A0))), ("r2s", m.read(&rv.x(A1)))] {
                m.set(field, value);
            }
        };
        let [sources, results] =
            [Field::register, Field::def].map(|field| ["r1s", "r2s"].map(|it| field(it, rv.sr07())));
        let mut rows = vec![
            framing("PUSH", Trait::Stores, |own, m| _ = own.push(m)),
            framing("POP", Trait::Loads, Self::pop),
            exit(framing("POPRET", Trait::Loads, |own, m| own.pop_and_return(m, false))),
            exit(framing("POPRETZ", Trait::Loads, |own, m| own.pop_and_return(m, true))).writes("x10"),
            Row::new(format!("{prefix}MVA01S").as_str(), sources, to_arguments).writes("x10").writes("x11"),
            Row::new(format!("{prefix}MVSA01").as_str(), results, from_arguments)
                .reads("x10")
                .reads("x11")
                .rule("unpredictable-pair", |op, _| !op.overlap("r1s", "r2s")),
        ];
        if self.has_return_address_on_top {
            let set_frame_pointer = |own: Self, m: &mut Machine| {
                let top = own.push(m);
                m.write(&own.rv.x(SAVED[0]), top);
            };
            rows.push(framing("PUSHFP", Trait::Stores, set_frame_pointer).writes("x8"));
        }
        rows
    }
}

pub(super) fn rows(rv: RiscV) -> Vec<Row> {
    let extensions = [("CM_", "zcmp", false), ("QC_CM_", "xqccmp", true)];
    let rows = |(prefix, feature, has_return_address_on_top): (&str, &'static str, bool)| {
        Extension { rv, has_return_address_on_top }.rows(prefix).into_iter().map(move |row| row.needs(feature))
    };
    extensions.into_iter().flat_map(rows).collect()
}
