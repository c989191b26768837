//! Memory at real addresses, for one run of the interpreter.
//!
//! What a load finds in a byte that nothing has touched is a usual value plus a variable, which is zero until the
//! search for a state needs the loaded value to be another.

use std::collections::BTreeMap;
use std::ops::Range;

use passproof_mir::{Operand, Pointer, SymbolKind};
use passproof_semantics::{Access, Effect, EffectKind, Program, Term, Trace, World};
use passproof_smt::{Evaluator, Symbol};

/// The stack pointer on entry.
pub(super) const TOP: u128 = 0x3000_0000;
/// The function's own frame lies here. It holds nothing at first, and is never compared.
pub(super) const STACK: Range<u128> = TOP - 0x10_0000..TOP;
pub(super) const LOADED: &str = "loaded";
/// What a byte holds until its first store, if nothing loads it earlier.
const FILLER: u128 = 0xa5;
/// Effects other than calls are numbered from here.
const OTHER_EFFECTS: u64 = 1 << 20;

pub(super) type Bytes = BTreeMap<u128, Term>;

pub(super) struct Touch {
    pub access: Access,
    pub address: u128,
    pub is_store: bool,
}

pub(super) struct Paged<'w> {
    pub program: &'w Program<'w>,
    pub evaluator: Evaluator<'w>,
    /// The value for the nth load of new bytes, of some width.
    pub usual: &'w dyn Fn(u64, u32) -> u128,
    pub seen: Seen,
}

#[derive(Default)]
pub(super) struct Seen {
    pub trace: Trace,
    pub initial: Bytes,
    pub stored: Bytes,
    pub touches: Vec<Touch>,
    /// Each with what had been stored by then.
    pub calls: Vec<(Effect, Bytes)>,
    /// The conditions of accesses and effects, whether they held or not.
    pub guards: Vec<Term>,
    /// What QEMU cannot be held to.
    pub obstacle: Option<&'static str>,
    loads: u64,
    effects: u64,
}

impl Paged<'_> {
    /// The address, if the access happens.
    fn touch(&mut self, access: Access, is_store: bool) -> Option<u128> {
        if !self.happens(access.guard) {
            return None;
        }
        if access.space != self.program.target.architecture.stack_space() {
            self.seen.obstacle = Some("it touches memory tags or another space");
        }
        let address = self.evaluator.eval(access.address).bits;
        self.seen.touches.push(Touch { access, address, is_store });
        Some(address)
    }

    fn happens(&mut self, guard: Term) -> bool {
        self.seen.guards.extend((!guard.is_true()).then_some(guard));
        self.evaluator.holds(guard)
    }

    /// llc and the linker decide where a pool or a table lies.
    fn reads_table(&self, access: &Access) -> bool {
        let is_pool =
            |it: &Operand| matches!(it, Operand::Symbol(it) if matches!(it.kind, SymbolKind::ConstantPool(_)));
        access.operands(self.program).any(|operand| matches!(operand.pointer, Pointer::Table(_)))
            || self.program.ops[access.site].instruction.operands.iter().any(is_pool)
    }

    fn fresh(&mut self, address: u128, bits: u32) -> Term {
        self.seen.loads += 1;
        if STACK.contains(&address) {
            return Term::undefined(Symbol::new("stack", self.seen.loads), bits);
        }
        let usual = Term::constant((self.usual)(self.seen.loads, bits), bits);
        let value = Term::variable(Symbol::new(LOADED, self.seen.loads << 8 | u64::from(bits)), bits) + usual;
        if self.program.target.features.big_endian { value.swap_bytes() } else { value }
    }
}

impl AsMut<Trace> for Paged<'_> {
    fn as_mut(&mut self) -> &mut Trace {
        &mut self.seen.trace
    }
}

impl World for Paged<'_> {
    fn load(&mut self, access: Access) -> Term {
        let bits = 8 * access.bytes;
        if self.reads_table(&access) {
            return Term::undefined(Symbol::new("table", bits.into()), bits);
        }
        let Some(address) = self.touch(access, false) else { return Term::zero(bits) };
        let fresh = self.fresh(address, bits);
        let mut byte = |index: u32| {
            let at = address + u128::from(index);
            let initial = *self.seen.initial.entry(at).or_insert_with(|| fresh.extract(8 * index, 8));
            self.seen.stored.get(&at).copied().unwrap_or(initial)
        };
        let low = byte(0);
        (1..access.bytes).fold(low, |value, index| byte(index).concat(value))
    }

    fn store(&mut self, access: Access, value: Term) {
        let Some(address) = self.touch(access, true) else { return };
        for index in 0..access.bytes {
            let at = address + u128::from(index);
            self.seen.initial.entry(at).or_insert_with(|| Term::constant(FILLER, 8));
            self.seen.stored.insert(at, value.extract(8 * index, 8));
        }
    }

    /// A callee leaves memory as it is.
    fn effect(&mut self, effect: Effect) -> u64 {
        let happens = self.happens(effect.guard);
        if happens && !effect.kind.is_modelled() {
            self.seen.obstacle = Some("it runs an opcode with no model");
        }
        if happens && effect.kind == EffectKind::Call {
            self.seen.calls.push((effect, self.seen.stored.clone()));
            return self.seen.calls.len() as u64;
        }
        self.seen.effects += 1;
        OTHER_EFFECTS + self.seen.effects
    }

    fn promise(&mut self, condition: Term) {
        self.seen.trace.promise(condition);
    }

    fn is_promised(&self, _: Term) -> bool {
        false
    }
}
