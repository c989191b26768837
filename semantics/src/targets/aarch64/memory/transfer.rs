//! The forms of the instructions that move one or two registers, and how each finds its address.

use passproof_mir::Register;
use passproof_smt::Term;

use crate::targets::aarch64::TABLE;
use crate::targets::aarch64::operands::{Extend, get_rn, put, relocation};
use crate::targets::aarch64::registers::{GPR32, GPR64, GPR64_SP, View};
use crate::{Field, Machine, Op, Range, Row, Trait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    /// A store of an allocation tag, and perhaps of data.
    Tag,
}

/// What goes to or from one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// As opcodes spell it.
    pub name: &'static str,
    pub view: View,
    pub bytes: u32,
    pub is_signed: bool,
}

impl Element {
    pub const ALL: [Self; 14] = [
        Self::new("BB", View::W, 1),
        Self::new("HH", View::W, 2),
        Self::new("W", View::W, 4),
        Self::new("X", View::X, 8),
        Self::new("B", View::B, 1),
        Self::new("H", View::H, 2),
        Self::new("S", View::S, 4),
        Self::new("D", View::D, 8),
        Self::new("Q", View::Q, 16),
        Self::new("SBW", View::W, 1).signed(),
        Self::new("SBX", View::X, 1).signed(),
        Self::new("SHW", View::W, 2).signed(),
        Self::new("SHX", View::X, 2).signed(),
        Self::new("SW", View::X, 4).signed(),
    ];

    pub(super) const fn new(name: &'static str, view: View, bytes: u32) -> Self {
        Self { name, view, bytes, is_signed: false }
    }

    const fn signed(self) -> Self {
        Self { is_signed: true, ..self }
    }

    /// The element that moves so many bytes of a general register, with no sign extension.
    pub fn general(bytes: u32) -> Option<Self> {
        Self::ALL[..4].iter().copied().find(|element| element.bytes == bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// `[Rn, #imm * size]`
    Scaled,
    /// `[Rn, #imm]`
    Unscaled,
    /// As `Scaled`, with a hint that the data is not needed again.
    NonTemporal,
    /// `[Rn, #imm]!`
    PreIndex,
    /// `[Rn], #imm`
    PostIndex,
    /// `[Rn, Wm, UXTW or SXTW]`
    RegisterW,
    /// `[Rn, Xm, LSL or SXTX]`
    RegisterX,
}

impl Addressing {
    pub const ALL: [Self; 7] = [
        Self::Scaled,
        Self::Unscaled,
        Self::NonTemporal,
        Self::PreIndex,
        Self::PostIndex,
        Self::RegisterW,
        Self::RegisterX,
    ];

    pub fn writes_back(self) -> bool {
        matches!(self, Self::PreIndex | Self::PostIndex)
    }

    pub fn has_index_register(self) -> bool {
        matches!(self, Self::RegisterW | Self::RegisterX)
    }
}

/// A fact of each such row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub operation: Operation,
    pub element: Element,
    pub is_pair: bool,
    pub addressing: Addressing,
}

impl Transfer {
    pub fn with_addressing(self, addressing: Addressing) -> Self {
        Self { addressing, ..self }
    }

    /// `None` where the architecture has no such form.
    pub(super) fn opcode(self) -> Option<String> {
        use Addressing::{NonTemporal, PostIndex, PreIndex, RegisterW, RegisterX, Scaled, Unscaled};
        let Element { name, bytes, is_signed, .. } = self.element;
        let verb = match self.operation {
            Operation::Load => "LD",
            Operation::Store if is_signed => return None,
            Operation::Store | Operation::Tag => "ST",
        };
        let (kind, form) = match (self.operation == Operation::Tag, self.is_pair, self.addressing) {
            (true, _, Scaled) => ("", "i"),
            (true, false, PreIndex) => ("", "PreIndex"),
            (true, false, PostIndex) => ("", "PostIndex"),
            (true, true, PreIndex) => ("", "pre"),
            (true, true, PostIndex) => ("", "post"),
            (false, true, _) if bytes < 4 => return None,
            (false, true, Scaled) => ("P", "i"),
            (false, true, NonTemporal) if !is_signed => ("NP", "i"),
            (false, true, PreIndex) => ("P", "pre"),
            (false, true, PostIndex) => ("P", "post"),
            (false, false, Scaled) => ("R", "ui"),
            (false, false, Unscaled) => ("UR", "i"),
            (false, false, PreIndex) => ("R", "pre"),
            (false, false, PostIndex) => ("R", "post"),
            (false, false, RegisterW) => ("R", "roW"),
            (false, false, RegisterX) => ("R", "roX"),
            _ => return None,
        };
        Some(format!("{verb}{kind}{name}{form}"))
    }

    pub fn row(self) -> Option<&'static Row> {
        TABLE.layouts(self.opcode()?.as_str().into()).first()
    }

    pub fn bytes(self) -> u32 {
        self.element.bytes << u32::from(self.is_pair)
    }

    /// The bytes that one step of the immediate stands for.
    pub fn unit(self) -> i64 {
        match self.operation {
            Operation::Tag => 16,
            _ if self.is_pair || self.addressing == Addressing::Scaled => self.element.bytes.into(),
            _ => 1,
        }
    }

    /// The values of the immediate.
    pub fn range(self) -> Range {
        match self.addressing {
            _ if self.is_pair => Range::signed(7),
            Addressing::Scaled if self.operation != Operation::Tag => Range::unsigned(12),
            _ => Range::signed(9),
        }
    }

    pub fn data_fields(self) -> &'static [&'static str] {
        if self.is_pair { &["Rt", "Rt2"] } else { &["Rt"] }
    }

    fn fields(self) -> Vec<Field> {
        let class =
            if self.operation == Operation::Tag && !self.is_pair { GPR64_SP } else { self.element.view.class() };
        let data = if self.operation == Operation::Load { Field::def } else { Field::register };
        let mut fields =
            Vec::from_iter(self.addressing.writes_back().then(|| Field::def("wback", GPR64_SP).tied("Rn")));
        fields.extend(self.data_fields().iter().map(|name| data(name, class)));
        fields.push(Field::register("Rn", GPR64_SP));
        if self.addressing.has_index_register() {
            fields.push(Field::register("Rm", if self.addressing == Addressing::RegisterW { GPR32 } else { GPR64 }));
            fields.extend(["signed", "scaled"].map(|name| Field::unsigned(name, 1)));
        } else {
            fields.push(Field::immediate("imm", self.range()));
        }
        fields
    }

    fn offset(self, m: &mut Machine) -> Term {
        if self.addressing.has_index_register() {
            let amount = if m.immediate("scaled") == 0 { 0 } else { self.element.bytes.ilog2() };
            return Extend { is_signed: m.immediate("signed") != 0, from_bits: 64, amount }.apply(m.get("Rm"), 64);
        }
        // The linker scales a symbol.
        if relocation(m.op(), "imm").is_some() { m.get_as("imm", 64) } else { m.get_as("imm", 64) * self.unit() }
    }

    /// The row that does `access` at the address, and then updates the base.
    pub(super) fn define(self, opcode: &str, access: impl Fn(&mut Machine, Term) + Send + Sync + 'static) -> Row {
        let row = Row::new(opcode, self.fields(), move |m| {
            let base = get_rn(m);
            let sum = base + self.offset(m);
            access(m, if self.addressing == Addressing::PostIndex { base } else { sum });
            if self.addressing.writes_back() {
                put(m, "wback", sum);
            }
        });
        let mut row = row.fact(self).with(if self.operation == Operation::Load { Trait::Loads } else { Trait::Stores });
        if self.addressing.writes_back() && self.operation != Operation::Tag {
            row = row.rule("unpredictable-writeback", |op, _| !share(op, "Rt", "Rn") && !share(op, "Rt2", "Rn"));
        }
        if self.is_pair && self.operation == Operation::Load {
            row.rule("unpredictable-pair", |op, _| !share(op, "Rt", "Rt2"))
        } else {
            row
        }
    }
}

/// Whether two fields name one physical register. The allocator keeps virtual ones apart.
pub(super) fn share(op: &Op, first: &str, second: &str) -> bool {
    let is_physical = matches!(op.register(first), Some(Register::Physical(_)));
    is_physical && (op.overlap(first, second) || op.register(first) == op.register(second))
}
