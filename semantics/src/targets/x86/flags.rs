//! The six status flags, each in a slot of its own, and the conditions on them.

use std::sync::LazyLock;

use passproof_mir::{Register, RegisterFlag};
use passproof_smt::Term;

use crate::{Field, Machine, Slot, Storage};

pub(super) const COND: Field = Field::unsigned("cond", 4);

pub(super) static EFLAGS: LazyLock<Storage> = LazyLock::new(|| {
    let names = ["flag_cf", "flag_pf", "flag_af", "flag_zf", "flag_sf", "flag_of"];
    names.map(|name| Slot::physical(name, 1).whole()).into_iter().collect()
});

#[derive(Clone, Copy)]
pub(super) enum Flag {
    Carry,
    Parity,
    Adjust,
    Zero,
    Sign,
    Overflow,
}

use Flag::{Adjust, Carry, Overflow, Parity, Sign, Zero};

/// What an instruction leaves in each flag. `None` keeps it.
#[derive(Clone, Copy)]
pub(super) struct Flags([Option<Term>; 6]);

impl Flag {
    fn storage(self) -> Storage {
        EFLAGS.places()[self as usize].into()
    }

    pub fn read(self, m: &mut Machine) -> Term {
        m.read(&self.storage())
    }

    pub fn undefined(self) -> Term {
        Term::undefined(EFLAGS.places()[self as usize].undefined_symbol(), 1)
    }
}

const ALL: [Flag; 6] = [Carry, Parity, Adjust, Zero, Sign, Overflow];

impl Flags {
    pub const KEPT: Self = Self([None; 6]);

    pub fn undefined() -> Self {
        Self(ALL.map(|flag| Some(flag.undefined())))
    }

    /// SF, ZF and PF describe `result`, and the others are undefined.
    pub fn of(result: Term) -> Self {
        let is_odd = (1..8).fold(result.bit_at(0), |sum, bit| sum ^ result.bit_at(bit));
        Self::undefined().with(Sign, result.sign()).with(Zero, result.is_zero()).with(Parity, !is_odd)
    }

    pub fn logical(result: Term) -> Self {
        Self::of(result).clearing(&[Carry, Overflow])
    }

    /// Of the sum or the difference of `a` and `b`.
    pub fn arithmetic([a, b, result]: [Term; 3], carry: Term, overflow: Term) -> Self {
        Self::of(result).with(Carry, carry).with(Overflow, overflow).with(Adjust, (a ^ b ^ result).bit_at(4))
    }

    pub fn with(mut self, flag: Flag, value: Term) -> Self {
        self.0[flag as usize] = Some(value);
        self
    }

    pub fn clearing(self, flags: &[Flag]) -> Self {
        flags.iter().fold(self, |all, &flag| all.with(flag, Term::bit(false)))
    }

    pub fn keeping(mut self, flag: Flag) -> Self {
        self.0[flag as usize] = None;
        self
    }

    pub fn without(self, flag: Flag) -> Self {
        self.with(flag, flag.undefined())
    }

    pub fn write(self, m: &mut Machine) {
        if self.0.iter().any(Option::is_none) {
            forget_if_dead(m);
        }
        for (flag, value) in ALL.into_iter().zip(self.0) {
            value.into_iter().for_each(|value| m.write(&flag.storage(), value));
        }
    }
}

/// For an instruction that keeps some flags. To LLVM it writes them all, so there is nothing to keep where the function
/// says that they are dead ahead of it.
pub(super) fn forget_if_dead(m: &mut Machine) {
    let (program, flags) = (m.program(), Register::physical("eflags"));
    let block = &program.blocks[program.block_of(m.site())];
    let latest = program.ops[block.sites.start..m.site()]
        .iter()
        .rev()
        .find_map(|op| op.instruction.defs().chain(op.instruction.uses()).find(|operand| operand.register == flags));
    let is_dead = match latest {
        Some(operand) => operand.is(RegisterFlag::Dead) || operand.is(RegisterFlag::Killed),
        None => program.function.tracks_liveness && block.source.live_ins.iter().all(|(name, _)| *name != "eflags"),
    };
    if is_dead {
        Flags::undefined().write(m);
    }
}

/// Whether the flags satisfy the field `cond`. Codes come in pairs, the odd one being the even one's opposite.
pub(super) fn condition(m: &mut Machine) -> Term {
    let code = m.immediate("cond");
    let even = match code >> 1 {
        0 => Overflow.read(m),                                      // O, NO
        1 => Carry.read(m),                                         // B, AE
        2 => Zero.read(m),                                          // E, NE
        3 => Carry.read(m) | Zero.read(m),                          // BE, A
        4 => Sign.read(m),                                          // S, NS
        5 => Parity.read(m),                                        // P, NP
        6 => Sign.read(m).differs(Overflow.read(m)),                // L, GE
        7 => Sign.read(m).differs(Overflow.read(m)) | Zero.read(m), // LE, G
        _ => {
            m.unsupported("its condition");
            Term::bit(false)
        }
    };
    if code & 1 == 1 { !even } else { even }
}
