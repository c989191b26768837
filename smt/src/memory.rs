//! Arrays of bytes.

use crate::arena::{build, intern};
use crate::node::{Kind, Node, Store};
use crate::{Symbol, Term};

/// The contents of one address space. Accesses are little-endian, and wrap around its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory(pub(crate) Node);

impl Memory {
    /// A symbol must always be given the same `address_bits`.
    #[track_caller]
    pub fn variable(symbol: Symbol, address_bits: u32) -> Self {
        assert!((5..=128).contains(&address_bits), "addresses of {address_bits} bits");
        Self(intern(Kind::Memory(symbol), address_bits))
    }

    #[track_caller]
    pub fn load(self, address: Term, bytes: u32) -> Term {
        self.check(address, 8 * bytes);
        Term::derived(build(Kind::Load(self.0, address.value), 8 * bytes), &[address])
    }

    /// Writes only where `guard` holds. Memory holds no poison: it becomes an undefined value.
    #[track_caller]
    pub fn store(self, address: Term, value: Term, guard: Term) -> Self {
        self.check(address, value.width());
        let poison = Term::derived(value.value, &[address, value, guard]).poison;
        let value = match poison {
            Node::FALSE => value.value,
            _ => poison.select(Term::undefined(Symbol::new("poison", 0), value.width()).value, value.value),
        };
        let store = Store { memory: self.0, address: address.value, value, guard: guard.condition() };
        Self(build(Kind::Store(store), self.0.width()))
    }

    #[track_caller]
    fn check(self, address: Term, bits: u32) {
        let expected = self.0.width();
        assert!(address.width() == expected, "an address of {} bits in a space of {expected}", address.width());
        assert!(bits.is_multiple_of(8) && (8..=128).contains(&bits), "an access of {bits} bits");
    }
}
