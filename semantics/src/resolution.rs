//! From a register operand to where its bits are kept.

use std::cell::RefCell;
use std::rc::Rc;

use passproof_mir::{Name, Register, VirtualRegisters};
use rustc_hash::FxHashMap;

use crate::{DecodeError, Slot, Storage, Target};

/// A thread forgets what it has resolved once it holds this many.
const MOST_REMEMBERED: usize = 1 << 14;

pub(crate) struct Resolved {
    pub storage: Storage,
    /// Of a virtual register.
    pub class: Option<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Spelling {
    register: Register,
    class: Option<Name>,
    subregister: Option<Name>,
}

/// Functions name the same few registers over and over, so a thread keeps those of its latest target.
#[derive(Default)]
pub(crate) struct Resolver {
    target: Option<Name>,
    architecture: &'static str,
    known: FxHashMap<Spelling, Rc<Resolved>>,
}

thread_local! {
    static RESOLVER: RefCell<Resolver> = RefCell::default();
}

impl Resolver {
    pub fn with<R>(target: &Target, body: impl FnOnce(&mut Self) -> R) -> R {
        RESOLVER.with_borrow_mut(|resolver| {
            if resolver.target != Some(target.id) || resolver.known.len() >= MOST_REMEMBERED {
                resolver.start_over(target);
            }
            body(resolver)
        })
    }

    #[cold]
    fn start_over(&mut self, target: &Target) {
        let architecture = target.architecture.name();
        if self.architecture == architecture {
            // Only register classes differ between subtargets.
            self.known.retain(|spelling, _| spelling.register.as_physical().is_some());
        }
        if self.architecture != architecture || self.known.len() >= MOST_REMEMBERED / 2 {
            self.known.clear();
        }
        self.target = Some(target.id);
        self.architecture = architecture;
    }

    #[inline]
    pub fn resolve(
        &mut self,
        register: Register,
        subregister: Option<Name>,
        classes: &VirtualRegisters,
        target: &Target,
    ) -> Result<Rc<Resolved>, DecodeError> {
        let class = register.as_virtual().and_then(|id| classes.get(&id).copied());
        let spelling = Spelling { register, class, subregister };
        match self.known.get(&spelling) {
            Some(known) => Ok(Rc::clone(known)),
            None => self.learn(spelling, target),
        }
    }

    #[cold]
    fn learn(&mut self, spelling: Spelling, target: &Target) -> Result<Rc<Resolved>, DecodeError> {
        let resolved = Rc::new(Resolved { storage: spelling.storage(target)?, class: spelling.class });
        self.known.insert(spelling, Rc::clone(&resolved));
        Ok(resolved)
    }
}

impl Spelling {
    fn storage(self, target: &Target) -> Result<Storage, DecodeError> {
        let whole = self.whole(target)?;
        let Some(index) = self.subregister else { return Ok(whole) };
        let range = target.architecture.subregister(&index);
        let (offset, bits) = range.ok_or_else(|| DecodeError::Unsupported(format!("subregister index {index}")))?;
        whole
            .slice(offset, bits)
            .ok_or_else(|| DecodeError::Invalid(format!("{} has no subregister {index}", self.register)))
    }

    fn whole(self, target: &Target) -> Result<Storage, DecodeError> {
        match self.register {
            Register::None => Ok(Storage::default()),
            Register::Physical(name) => {
                target.architecture.register(&name).ok_or_else(|| DecodeError::Unsupported(format!("register ${name}")))
            }
            Register::Virtual(id) => {
                let name = self.class.ok_or_else(|| DecodeError::Unsupported("a register with no class".into()))?;
                let class = target.architecture.class(target, &name);
                let class = class.ok_or_else(|| DecodeError::Unsupported(format!("register class {name}")))?;
                let parts = 0..class.bits / class.slot_bits;
                Ok(parts.map(|part| Slot::of_virtual(id, part, class.slot_bits).whole()).collect())
            }
        }
    }
}

impl Target {
    /// Where a physical register, named without its `$`, is kept.
    pub fn register(&self, name: impl Into<Name>) -> Option<Storage> {
        self.storage(Register::Physical(name.into()), &VirtualRegisters::default())
    }

    /// Where a whole register, physical or virtual, is kept.
    pub fn storage(&self, register: Register, classes: &VirtualRegisters) -> Option<Storage> {
        Resolver::with(self, |resolver| Some(resolver.resolve(register, None, classes, self).ok()?.storage.clone()))
    }
}
