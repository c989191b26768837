//! `SUBREG_TO_REG` emits no code, so the upper bits are only zero if the source's own instruction cleared them.

use passproof_mir::{Operand, Register, RegisterFlag};
use passproof_smt::{FunctionKind, Symbol, Term};
use rustc_hash::FxHashSet;

use crate::{Machine, Op, Place, Program, Site};

/// What the machine register that holds a narrow value has above it, from the best case to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Upper {
    Cleared,
    Unknown,
    /// The value is the low part of something wider, or no instruction made it.
    Arbitrary,
}

impl Upper {
    /// Puts these bits in the place `above` the value `source`, where there are zeros so far.
    pub fn write(self, m: &mut Machine, source: Term, above: Place) {
        let value = match self {
            Self::Cleared => return,
            Self::Unknown => {
                let name = Symbol::new("bits above a value", above.bits().into());
                Term::apply(FunctionKind::Unknown, name, &[source], above.bits())
            }
            Self::Arbitrary => Term::undefined(above.undefined_symbol(), above.bits()),
        };
        m.write(&above.into(), value);
    }
}

/// Follows the operand `source` through all copies and PHIs, to the instructions that made it.
pub(super) fn upper_bits(m: &Machine, clears: impl Fn(&Op) -> bool) -> Upper {
    let program = m.program();
    let mut pending = Vec::from_iter(m.op().operand("source").and_then(Operand::register).map(|it| (it, m.site())));
    let (mut worst, mut seen) = (Upper::Cleared, FxHashSet::default());
    while let Some((value, reader)) = pending.pop() {
        if value.subregister.is_some() || value.is(RegisterFlag::Undef) {
            return Upper::Arbitrary;
        }
        if value.register.as_virtual().is_none() {
            if program.storage(value.register).is_some_and(|it| it.places().iter().all(|it| it.slot.is_zero())) {
                continue;
            }
            // Selection copies a result out of the register that an instruction such as `DIV32r` always writes.
            if fixed_maker(program, value.register, reader).is_some_and(&clears) {
                continue;
            }
            return Upper::Arbitrary;
        }
        let makers = definitions_reaching(program, value.register, reader);
        if makers.is_empty() {
            worst = Upper::Unknown;
        }
        for site in makers.into_iter().filter(|&site| seen.insert(site)) {
            let maker = &program.ops[site];
            match maker.opcode() {
                "COPY" | "PHI" | "SUBREG_TO_REG" => {
                    let sources = maker.instruction.uses().filter(|used| !used.is(RegisterFlag::Implicit));
                    pending.extend(sources.map(|used| (used, site)));
                }
                "IMPLICIT_DEF" | "INIT_UNDEF" | "EXTRACT_SUBREG" | "INLINEASM" | "INLINEASM_BR" => {
                    return Upper::Arbitrary;
                }
                _ if !clears(maker) => worst = Upper::Unknown,
                _ => {}
            }
        }
    }
    worst
}

/// The instruction ahead of `reader` in its block whose row says that it writes just this physical register.
fn fixed_maker<'p>(program: &'p Program, register: Register, reader: Site) -> Option<&'p Op<'p>> {
    let storage = program.storage(register)?;
    let mut earlier = program.ops[program.blocks[program.block_of(reader)].sites.start..reader].iter();
    let maker = earlier.rfind(|op| op.mask().is_some() || op.defs().any(|(_, written)| written.overlaps(&storage)))?;
    let is_fixed = maker.row?.implicit.iter().any(|own| own.is_def() && own.register == register);
    // A compare-and-swap that succeeds leaves its accumulator alone.
    (is_fixed && maker.mask().is_none() && !maker.opcode().contains("CMPXCHG")).then_some(maker)
}

/// Out of SSA form it is the latest one on each path to the reader.
fn definitions_reaching(program: &Program, register: Register, reader: Site) -> Vec<Site> {
    if let Some(site) = register.as_virtual().and_then(|id| program.defining_site(id)) {
        return vec![site];
    }
    program.latest_ahead_of(reader, |op| op.instruction.defs().any(|def| def.register == register))
}
