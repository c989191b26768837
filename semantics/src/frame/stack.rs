//! The stack of a function that is compared across frame layout.

use passproof_smt::Term;

use super::{Anchor, FrameAddress};
use crate::{Abi, Storage};

/// What a target's `TargetFrameLowering` does with one function.
#[derive(Clone, Debug)]
pub struct FrameConvention {
    /// That of the stack pointer on entry, and at each call.
    pub stack_alignment: u64,
    /// `None` where a call pushes the return address.
    pub link_register: Option<Storage>,
    /// A function may reserve these. No live-in list then names them.
    pub frame_pointer: Storage,
    pub base_pointer: Option<Storage>,
    /// False only where `hasBasePointer` is.
    pub may_need_base_pointer: bool,
    /// The offset that MIR gives to the first stack argument.
    pub first_argument: i64,
    /// A frame record that `stackSize` and the offsets leave out: its size, and the reserved register that points at it.
    pub record: Option<(i64, Storage)>,
    /// Outgoing arguments have their room in the frame even beside variable-sized objects.
    pub always_reserves_call_frame: bool,
}

#[derive(Clone, Debug)]
pub struct LaidOutStack {
    pub abi: &'static Abi,
    /// That of the stack pointer on entry.
    pub alignment: u64,
    /// How far the prologue lowers the stack pointer, before it realigns it.
    pub depth: i64,
    pub realignment: Option<u64>,
    pub red_zone: i64,
    /// Where the lowest object begins that pointers may lead to.
    pub lowest_object: Option<FrameAddress>,
    /// Set for the side that has no prologue yet.
    pub ideal: Option<IdealFrame>,
}

/// A function that awaits layout is run as if it had a faultless prologue and epilogue. It begins with the stack pointer
/// at the bottom of the frame, and gives the caller's registers back as it returns.
#[derive(Clone, Debug)]
pub struct IdealFrame {
    pub convention: FrameConvention,
    /// Whether each call sequence moves the stack pointer to make room for its arguments.
    pub moves_for_calls: bool,
}

impl LaidOutStack {
    /// The stack pointer as the function is entered.
    pub fn on_entry(&self) -> Term {
        self.abi.stack_on_entry().expect("a target with frames has a stack pointer")
    }

    pub fn realigned(&self) -> Option<Term> {
        Some((self.on_entry() - self.depth) & -(self.realignment? as i64))
    }

    /// The stack pointer in the function's body.
    pub fn bottom(&self) -> Term {
        self.realigned().unwrap_or_else(|| self.on_entry() - self.depth)
    }

    pub fn bottom_address(&self) -> FrameAddress {
        match self.realignment {
            Some(_) => FrameAddress { anchor: Anchor::Realigned, offset: 0 },
            None => FrameAddress { anchor: Anchor::Entry, offset: -self.depth },
        }
    }

    /// Whether nothing overwrites `byte` while the stack pointer is at `top`.
    pub fn protects(&self, top: FrameAddress, byte: FrameAddress) -> bool {
        match (top.anchor, byte.anchor) {
            (_, Anchor::Objects | Anchor::Arguments) => true,
            (Anchor::Entry, Anchor::Entry) | (Anchor::Realigned, Anchor::Realigned) => {
                top.offset <= byte.offset.saturating_add(self.red_zone)
            }
            // Realignment only lowers the stack pointer.
            (Anchor::Realigned, Anchor::Entry) => top.offset.saturating_sub(self.depth) <= byte.offset,
            _ => false,
        }
    }
}
