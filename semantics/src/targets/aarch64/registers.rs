//! The register file, its classes and its subregister indices.

use std::sync::LazyLock;

use passproof_mir::Register;

use crate::targets::nzcv::Nzcv;
use crate::{Class, Field, FieldKind, Slot, Storage, VirtualClass};

/// One of the widths under which a register can be named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    W,
    X,
    B,
    H,
    S,
    D,
    Q,
}

/// Encodings give the zero register and the stack pointer one number. Here they have one each.
pub const ZERO: u32 = 31;
pub const STACK_POINTER: u32 = 32;

const ALIASES: [(&str, View, u32); 6] = [
    ("fp", View::X, 29),
    ("lr", View::X, 30),
    ("xzr", View::X, ZERO),
    ("sp", View::X, STACK_POINTER),
    ("wzr", View::W, ZERO),
    ("wsp", View::W, STACK_POINTER),
];

impl View {
    pub const ALL: [Self; 7] = [Self::W, Self::X, Self::B, Self::H, Self::S, Self::D, Self::Q];

    /// As opcodes spell it.
    pub const fn letter(self) -> char {
        ['W', 'X', 'B', 'H', 'S', 'D', 'Q'][self as usize]
    }

    /// Every register of this view but the stack pointer.
    pub const fn class(self) -> Class {
        [GPR32, GPR64, FPR8, FPR16, FPR32, FPR64, FPR128][self as usize]
    }

    /// The class in which a general register's encoding 31 means the stack pointer.
    pub const fn class_with_sp(self) -> Class {
        if matches!(self, Self::W) { GPR32_SP } else { GPR64_SP }
    }

    pub const fn bits(self) -> u32 {
        self.class().bits
    }

    pub const fn is_general(self) -> bool {
        matches!(self, Self::W | Self::X)
    }

    /// The view that holds the whole register.
    pub const fn widest(self) -> Self {
        if self.is_general() { Self::X } else { Self::Q }
    }

    pub fn name(self, number: u32) -> String {
        match ALIASES.iter().find(|alias| (alias.1, alias.2) == (self, number)) {
            Some((name, ..)) => (*name).to_owned(),
            None => format!("{}{number}", self.letter().to_ascii_lowercase()),
        }
    }

    pub fn register(self, number: u32) -> Register {
        static ALL: LazyLock<[[Register; STACK_POINTER as usize + 1]; 7]> = LazyLock::new(|| {
            View::ALL.map(|view| std::array::from_fn(|number| Register::physical(&view.name(number as u32))))
        });
        ALL[self as usize].get(number as usize).copied().unwrap_or_else(|| Register::physical(&self.name(number)))
    }

    /// The view and number of a single register's name.
    pub fn parse(name: &str) -> Option<(Self, u32)> {
        let (letter, number): (u8, u8) = match *name.as_bytes() {
            [letter, units @ b'0'..=b'9'] => (letter, units - b'0'),
            [letter, tens @ b'1'..=b'3', units @ b'0'..=b'9'] => (letter, 10 * (tens - b'0') + (units - b'0')),
            _ => return ALIASES.iter().find(|alias| alias.0 == name).map(|&(_, view, number)| (view, number)),
        };
        let view = Self::ALL.into_iter().find(|view| view.letter().to_ascii_lowercase() == char::from(letter))?;
        (number < if view.is_general() { 31 } else { 32 }).then_some((view, number.into()))
    }

    pub fn of(register: Register) -> Option<(Self, u32)> {
        Self::parse(&register.as_physical()?)
    }

    pub(super) fn storage(self, number: u32) -> Storage {
        let slot = match self.widest() {
            Self::X if number == ZERO => Slot::zero(64),
            widest => Slot::physical(&widest.name(number), widest.bits()),
        };
        slot.place(0, self.bits()).into()
    }
}

fn numbered(digits: &str, count: u32) -> Option<u32> {
    digits.parse().ok().filter(|&number| number < count)
}

fn is_in(name: &str, view: View, excluded: u32) -> bool {
    View::parse(name).is_some_and(|found| found.0 == view && found.1 != excluded)
}

pub const GPR32: Class = Class::new("gpr32", 32, |name| is_in(name, View::W, STACK_POINTER));
pub const GPR64: Class = Class::new("gpr64", 64, |name| is_in(name, View::X, STACK_POINTER));
pub const GPR32_SP: Class = Class::new("gpr32sp", 32, |name| is_in(name, View::W, ZERO));
pub const GPR64_SP: Class = Class::new("gpr64sp", 64, |name| is_in(name, View::X, ZERO));
pub const FPR8: Class = Class::new("fpr8", 8, |name| is_in(name, View::B, STACK_POINTER));
pub const FPR16: Class = Class::new("fpr16", 16, |name| is_in(name, View::H, STACK_POINTER));
pub const FPR32: Class = Class::new("fpr32", 32, |name| is_in(name, View::S, STACK_POINTER));
pub const FPR64: Class = Class::new("fpr64", 64, |name| is_in(name, View::D, STACK_POINTER));
pub const FPR128: Class = Class::new("fpr128", 128, |name| is_in(name, View::Q, STACK_POINTER));

pub(super) fn is_float_field(field: &Field) -> bool {
    matches!(field.kind, FieldKind::Def(class) | FieldKind::Use(class) if !class.name.starts_with("gpr"))
}

const fn list<const LETTER: char, const COUNT: u32>(name: &'static str) -> Class {
    let admits = |name: &str| name.split('_').filter(|member| member.starts_with(LETTER)).count() == COUNT as usize;
    Class::new(name, 128 * COUNT, admits)
}

/// The class of a list of one to four D or Q registers.
pub(super) fn list_class(view: View, count: u32) -> Class {
    const D: [Class; 4] = [FPR64, list::<'d', 2>("dd"), list::<'d', 3>("ddd"), list::<'d', 4>("dddd")];
    const Q: [Class; 4] = [FPR128, list::<'q', 2>("qq"), list::<'q', 3>("qqq"), list::<'q', 4>("qqqq")];
    (if view == View::D { D } else { Q })[count as usize - 1]
}

const CONTROL_REGISTERS: [&str; 7] = ["fpcr", "fpsr", "fpmr", "ffr", "vg", "za", "zt0"];

/// Each member of a list of D registers is padded to 128 bits, because LLVM gives the index `dsub1` to the second D
/// register of both D and Q lists.
pub(super) fn storage(name: &str) -> Option<Storage> {
    if !name.contains('_') {
        return single(name);
    }
    let mut places = Vec::new();
    for member in name.split('_') {
        places.extend(single(member)?.places());
        places.extend(member.starts_with('d').then(|| Slot::zero(64).whole()));
    }
    Some(places.into_iter().collect())
}

/// Stands for however many bits a Z register has beyond those of its Q register.
pub(super) fn top_of(number: u32) -> Slot {
    Slot::physical(&format!("z{number}_hi"), 128)
}

fn single(name: &str) -> Option<Storage> {
    if let Some((view, number)) = View::parse(name) {
        return Some(view.storage(number));
    }
    if let Some(number) = name.strip_prefix('z').and_then(|digits| numbered(digits, 32)) {
        return Some(
            [Slot::physical(&View::Q.name(number), 128), top_of(number)].map(Slot::whole).into_iter().collect(),
        );
    }
    // One slot stands for a predicate of any length.
    if let Some(number) = name.strip_prefix("pn").or(name.strip_prefix('p')).and_then(|digits| numbered(digits, 16)) {
        return Some(Slot::physical(&format!("p{number}"), 16).whole().into());
    }
    match name {
        "nzcv" => Some(Nzcv::storage().clone()),
        _ => CONTROL_REGISTERS.contains(&name).then(|| Slot::physical(name, 64).whole().into()),
    }
}

/// A prefix of the class's name, its width and the width of its slots. The first match counts.
const VIRTUAL_CLASSES: [(&str, u32, u32); 27] = [
    ("gpr64x8", 512, 64),
    ("gpr64", 64, 64),
    ("tcgpr", 64, 64),
    ("rtcgpr", 64, 64),
    ("gpr32", 32, 32),
    ("matrixindexgpr32", 32, 32),
    ("xseqpairs", 128, 64),
    ("wseqpairs", 64, 32),
    ("fpr128", 128, 128),
    ("fpr64", 64, 64),
    ("fpr32", 32, 32),
    ("fpr16", 16, 16),
    ("fpr8", 8, 8),
    ("dddd", 512, 128),
    ("ddd", 384, 128),
    ("dd", 256, 128),
    ("qqqq", 512, 128),
    ("qqq", 384, 128),
    ("qq", 256, 128),
    ("ccr", 4, 4),
    ("pnr", 16, 16),
    ("ppr2", 32, 16),
    ("ppr", 16, 16),
    ("zpr4", 1024, 128),
    ("zpr3", 768, 128),
    ("zpr2", 512, 128),
    ("zpr", 256, 128),
];

pub(super) fn virtual_class(name: &str) -> Option<VirtualClass> {
    let &(_, bits, slot_bits) = VIRTUAL_CLASSES.iter().find(|class| name.starts_with(class.0))?;
    Some(VirtualClass { bits, slot_bits })
}

const SUBREGISTERS: [(&str, (u32, u32)); 10] = [
    ("sub_32", (0, 32)),
    ("bsub", (0, 8)),
    ("hsub", (0, 16)),
    ("ssub", (0, 32)),
    ("dsub", (0, 64)),
    ("zsub", (0, 128)),
    ("sube32", (0, 32)),
    ("subo32", (32, 32)),
    ("sube64", (0, 64)),
    ("subo64", (64, 64)),
];

/// An index of a list's member, the distance between members and the width of one.
const MEMBERS: [(&str, u32, u32); 5] =
    [("dsub", 128, 64), ("qsub", 128, 128), ("zsub", 256, 256), ("psub", 16, 16), ("x8sub_", 64, 64)];

pub(super) fn subregister(index: &str) -> Option<(u32, u32)> {
    if let Some((outer, inner)) = index.split_once("_then_") {
        let ((start, _), (offset, bits)) = (subregister(outer)?, subregister(inner)?);
        return Some((start + offset, bits));
    }
    let plain = SUBREGISTERS.iter().find(|entry| entry.0 == index).map(|entry| entry.1);
    let member =
        |&(prefix, stride, bits): &(&str, u32, u32)| Some((stride * numbered(index.strip_prefix(prefix)?, 8)?, bits));
    plain.or_else(|| MEMBERS.iter().find_map(member))
}
