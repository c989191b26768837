//! Instructions and their operands.

use std::marker::PhantomData;

use crate::{MemoryOperand, Name, common_name};

/// A set of one of the flag enums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flags<F>(u32, PhantomData<F>);

impl<F> Default for Flags<F> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<F: Into<u32>> Flags<F> {
    pub fn has(&self, flag: F) -> bool {
        self.0 >> flag.into() & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    pub fn set(&mut self, flag: F, on: bool) {
        let bit = 1 << flag.into();
        self.0 = if on { self.0 | bit } else { self.0 & !bit };
    }

    pub fn with(mut self, flag: F) -> Self {
        self.set(flag, true);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    FrameSetup,
    FrameDestroy,
    NoSignedWrap,
    NoUnsignedWrap,
    Exact,
    Disjoint,
    /// Inside the braces of a bundle, which the nearest earlier instruction without this flag heads.
    InsideBundle,
    NoNans,
    NoInfinities,
    NoSignedZeros,
    AllowReciprocal,
    AllowContraction,
    ApproximateFunctions,
    AllowReassociation,
    NoFpException,
    Unpredictable,
    NoConvergent,
    NonNegative,
    NoUnsignedSignedWrap,
    SameSign,
    InBounds,
}

pub(crate) const FLAG_WORDS: [(&str, Flag); 20] = [
    ("frame-setup", Flag::FrameSetup),
    ("frame-destroy", Flag::FrameDestroy),
    ("nnan", Flag::NoNans),
    ("ninf", Flag::NoInfinities),
    ("nsz", Flag::NoSignedZeros),
    ("arcp", Flag::AllowReciprocal),
    ("contract", Flag::AllowContraction),
    ("afn", Flag::ApproximateFunctions),
    ("reassoc", Flag::AllowReassociation),
    ("nuw", Flag::NoUnsignedWrap),
    ("nsw", Flag::NoSignedWrap),
    ("exact", Flag::Exact),
    ("nofpexcept", Flag::NoFpException),
    ("unpredictable", Flag::Unpredictable),
    ("noconvergent", Flag::NoConvergent),
    ("nneg", Flag::NonNegative),
    ("disjoint", Flag::Disjoint),
    ("nusw", Flag::NoUnsignedSignedWrap),
    ("samesign", Flag::SameSign),
    ("inbounds", Flag::InBounds),
];

/// All but `Def` and `Implicit`, whose words depend on each other.
pub(crate) const REGISTER_FLAG_WORDS: [(&str, RegisterFlag); 7] = [
    ("internal", RegisterFlag::Internal),
    ("dead", RegisterFlag::Dead),
    ("killed", RegisterFlag::Killed),
    ("undef", RegisterFlag::Undef),
    ("early-clobber", RegisterFlag::EarlyClobber),
    ("renamable", RegisterFlag::Renamable),
    ("debug-use", RegisterFlag::Debug),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegisterFlag {
    Def,
    Implicit,
    Dead,
    Killed,
    Undef,
    Internal,
    EarlyClobber,
    Debug,
    Renamable,
}

impl From<Flag> for u32 {
    fn from(flag: Flag) -> u32 {
        flag as u32
    }
}

impl From<RegisterFlag> for u32 {
    fn from(flag: RegisterFlag) -> u32 {
        flag as u32
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instruction {
    pub opcode: Name,
    pub flags: Flags<Flag>,
    /// In LLVM's order: what stands left of `=`, then what follows the opcode.
    pub operands: Vec<Operand>,
    pub memory: Vec<MemoryOperand>,
    /// `target-flags(...)` on operands that are not symbols, by operand index.
    pub target_flags: Vec<(usize, Name)>,
    /// `debug-location !7` and the like, as written.
    pub trailer: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(RegisterOperand),
    Immediate(i64),
    Block(u32),
    Symbol(SymbolOperand),
    /// `%subreg.sub0`.
    SubregisterIndex(Name),
    /// A named mask such as `csr_aarch64_aapcs`, or the whole text of a `CustomRegMask(...)`.
    RegisterMask(Name),
    /// Anything else, as written: metadata, CFI directives, floating-point constants, intrinsics.
    Other(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum VirtualRegister {
    Numbered(u32),
    Named(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    /// `$noreg`.
    None,
    /// Without the `$`.
    Physical(Name),
    Virtual(VirtualRegister),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegisterOperand {
    pub register: Register,
    pub subregister: Option<Name>,
    pub flags: Flags<RegisterFlag>,
    pub tied_to: Option<u16>,
}

/// An address that is fixed later than the passes that we check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolOperand {
    pub kind: SymbolKind,
    pub offset: i64,
    /// What stands inside `target-flags(...)`.
    pub target_flags: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// `@g`, unquoted.
    Global(Name),
    /// `&g`, unquoted.
    External(Name),
    /// `blockaddress(...)`, `<mcsymbol ...>` or `target-index(...)`, as written.
    Label(Name),
    JumpTable(u32),
    ConstantPool(u32),
    Stack(u32),
    FixedStack(u32),
}

impl Register {
    pub fn physical(name: &str) -> Self {
        Self::Physical(common_name(name))
    }

    pub fn numbered(number: u32) -> Self {
        Self::Virtual(VirtualRegister::Numbered(number))
    }

    pub fn as_physical(self) -> Option<Name> {
        match self {
            Self::Physical(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_virtual(self) -> Option<VirtualRegister> {
        match self {
            Self::Virtual(id) => Some(id),
            _ => None,
        }
    }

    pub fn used(self) -> RegisterOperand {
        RegisterOperand { register: self, subregister: None, flags: Flags::default(), tied_to: None }
    }

    pub fn defined(self) -> RegisterOperand {
        self.used().with(RegisterFlag::Def)
    }
}

impl RegisterOperand {
    pub fn with(mut self, flag: RegisterFlag) -> Self {
        self.flags.set(flag, true);
        self
    }

    pub fn part(mut self, subregister: &str) -> Self {
        self.subregister = Some(common_name(subregister));
        self
    }

    pub fn implicit(self) -> Self {
        self.with(RegisterFlag::Implicit)
    }

    pub fn is(&self, flag: RegisterFlag) -> bool {
        self.flags.has(flag)
    }

    pub fn is_def(&self) -> bool {
        self.is(RegisterFlag::Def)
    }
}

impl From<RegisterOperand> for Operand {
    fn from(register: RegisterOperand) -> Self {
        Self::Register(register)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Self {
        Self::Immediate(value)
    }
}

impl Operand {
    /// The `N` of `%stack.N`.
    pub fn stack_object(&self) -> Option<u32> {
        let Self::Symbol(symbol) = self else { return None };
        let SymbolKind::Stack(id) = symbol.kind else { return None };
        Some(id)
    }

    /// Whether it is `%stack.N` or `%fixed-stack.N`.
    pub fn is_frame_index(&self) -> bool {
        matches!(self, Self::Symbol(it) if matches!(it.kind, SymbolKind::Stack(_) | SymbolKind::FixedStack(_)))
    }

    pub fn register(&self) -> Option<&RegisterOperand> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }

    pub fn immediate(&self) -> Option<i64> {
        match self {
            Self::Immediate(value) => Some(*value),
            _ => None,
        }
    }

    pub fn is_implicit(&self) -> bool {
        self.register().is_some_and(|register| register.is(RegisterFlag::Implicit))
    }

    /// A register operand keeps only its register and subregister: it loses its flags, even `def`, and its tie.
    pub fn without_flags(&self) -> Self {
        match self {
            Self::Register(operand) => {
                Self::Register(RegisterOperand { subregister: operand.subregister, ..operand.register.used() })
            }
            _ => *self,
        }
    }
}

impl Instruction {
    pub fn new(opcode: impl Into<Name>, operands: impl IntoIterator<Item = Operand>) -> Self {
        let (flags, memory, target_flags, trailer) = Default::default();
        Self { opcode: opcode.into(), operands: operands.into_iter().collect(), flags, memory, target_flags, trailer }
    }

    /// Whether it is `DBG_VALUE` or one of its kin.
    pub fn is_debug(&self) -> bool {
        self.opcode.starts_with("DBG_")
    }

    /// It starts a call sequence, unless the stack grows upwards. Targets put letters ahead of the name, or behind it.
    pub fn is_call_stack_down(&self) -> bool {
        self.opcode.contains("ADJCALLSTACKDOWN")
    }

    pub fn is_call_stack_up(&self) -> bool {
        self.opcode.contains("ADJCALLSTACKUP")
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.opcode.as_str(), "PHI" | "G_PHI")
    }

    /// Whether it is one of GlobalISel's opcodes, which selection replaces.
    pub fn is_generic(&self) -> bool {
        self.opcode.starts_with("G_")
    }

    /// Whether it is code that names a stack object. A debug instruction may still do so after frame layout.
    pub fn has_frame_index(&self) -> bool {
        !self.is_debug() && self.operands.iter().any(Operand::is_frame_index)
    }

    pub fn registers(&self) -> impl Iterator<Item = &RegisterOperand> {
        self.operands.iter().filter_map(Operand::register)
    }

    pub fn registers_mut(&mut self) -> impl Iterator<Item = &mut RegisterOperand> {
        self.operands.iter_mut().filter_map(|operand| match operand {
            Operand::Register(register) => Some(register),
            _ => None,
        })
    }

    pub fn defs(&self) -> impl Iterator<Item = &RegisterOperand> {
        self.registers().filter(|register| register.is_def())
    }

    pub fn uses(&self) -> impl Iterator<Item = &RegisterOperand> {
        self.registers().filter(|register| !register.is_def())
    }
}
