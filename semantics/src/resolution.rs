//! From a register operand to where its bits are kept.

use std::cell::RefCell;
use std::rc::Rc;

use passproof_mir::{LowLevelType, Name, Register, VirtualRegister, VirtualRegisters};
use passproof_smt::Integer;
use rustc_hash::FxHashMap;

use crate::{DecodeError, Slot, Storage, Target};

/// A thread forgets what it has resolved once it holds this many.
const MOST_REMEMBERED: usize = 1 << 14;

pub(crate) struct Resolved {
    pub storage: Storage,
    /// Of a virtual register.
    pub class: Option<Name>,
    pub low_level_type: Option<LowLevelType>,
}

/// The register banks of GlobalISel, and `_` for none. A register in one is kept as its type says.
const BANKS: [&str; 11] = ["_", "gpr", "fpr", "cc", "gprb", "fprb", "vecr", "sgpr", "vgpr", "agpr", "vcc"];
const MOST_SLOTS: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Spelling {
    register: Register,
    class: Option<Name>,
    low_level_type: Option<Name>,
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
        [classes, types]: [&VirtualRegisters; 2],
        target: &Target,
    ) -> Result<Rc<Resolved>, DecodeError> {
        let [class, low_level_type] = [classes, types].map(|all| all.get(&register.as_virtual()?).copied());
        let spelling = Spelling { register, class, low_level_type, subregister };
        match self.known.get(&spelling) {
            Some(known) => Ok(Rc::clone(known)),
            None => self.learn(spelling, target),
        }
    }

    #[cold]
    fn learn(&mut self, spelling: Spelling, target: &Target) -> Result<Rc<Resolved>, DecodeError> {
        let storage = spelling.storage(target)?;
        let low_level_type = spelling.low_level_type.filter(|_| spelling.subregister.is_none());
        let low_level_type = low_level_type.and_then(|text| target.low_level_type(&text));
        let low_level_type = low_level_type.filter(|own| own.bits() <= storage.bits() && is_modelled(*own, target));
        let resolved = Rc::new(Resolved { storage, class: spelling.class, low_level_type });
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
                if let (Some(text), true) =
                    (self.low_level_type, self.class.is_none_or(|it| BANKS.contains(&it.as_str())))
                {
                    let own = target.low_level_type(&text).filter(|own| is_modelled(*own, target));
                    return own
                        .map(|own| lanes_of(id, own))
                        .ok_or_else(|| DecodeError::Unsupported(format!("the type {text}")));
                }
                let name = self.class.ok_or_else(|| DecodeError::Unsupported("a register with no class".into()))?;
                let class = target.architecture.class(target, &name);
                let class = class.ok_or_else(|| DecodeError::Unsupported(format!("register class {name}")))?;
                let parts = 0..class.bits / class.slot_bits;
                Ok(parts.map(|part| Slot::of_virtual(id, part, class.slot_bits).whole()).collect())
            }
        }
    }
}

/// A product of two values must fit an [`Integer`]. On a big-endian target, the order of lanes and parts is not modelled.
fn is_modelled(own: LowLevelType, target: &Target) -> bool {
    let slots = own.lanes * own.lane_bits.div_ceil(128);
    2 * own.lane_bits <= Integer::MOST_BITS && slots <= if target.features.big_endian { 1 } else { MOST_SLOTS }
}

fn lanes_of(register: VirtualRegister, own: LowLevelType) -> Storage {
    let limbs = (0..own.lane_bits).step_by(128).map(|start| (own.lane_bits - start).min(128));
    let widths = (0..own.lanes).flat_map(|_| limbs.clone());
    (0..).zip(widths).map(|(part, bits)| Slot::of_virtual(register, part, bits).whole()).collect()
}

impl Target {
    /// Where a physical register, named without its `$`, is kept.
    pub fn register(&self, name: impl Into<Name>) -> Option<Storage> {
        self.storage(Register::Physical(name.into()), &VirtualRegisters::default())
    }

    /// Where a whole register, physical or virtual, is kept.
    pub fn storage(&self, register: Register, classes: &VirtualRegisters) -> Option<Storage> {
        self.typed_storage(register, [classes, &VirtualRegisters::default()])
    }

    /// The same, given the classes and the low-level types.
    pub(crate) fn typed_storage(&self, register: Register, declared: [&VirtualRegisters; 2]) -> Option<Storage> {
        Resolver::with(self, |resolver| Some(resolver.resolve(register, None, declared, self).ok()?.storage.clone()))
    }
}
