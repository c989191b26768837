//! Where a function's stack objects lie, and which bytes of its frame only it can reach.

mod placement;
mod stack;
mod wave;

use std::ops::Range;

use passproof_mir::{Frame, StackObject};
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashMap;

pub use placement::{Anchor, FrameAddress, ObjectId, Placement, SIZED_VECTOR};
pub use stack::{FrameConvention, IdealFrame, LaidOutStack};
pub use wave::{FrameStep, IdealEpilogue, StackOrigin, WaveFrame, WaveStack};

pub struct FrameLayout<'f> {
    objects: FxHashMap<ObjectId, &'f StackObject>,
    pub placement: Placement,
}

impl<'f> FrameLayout<'f> {
    pub(crate) fn new(frame: &'f Frame) -> Self {
        let objects = frame.objects.iter().map(|object| (ObjectId::of(object), object)).collect();
        Self { objects, placement: Placement::before_layout(frame) }
    }

    pub fn object(&self, fixed: bool, id: u32) -> Option<&'f StackObject> {
        self.objects.get(&ObjectId { fixed, id }).copied()
    }

    /// Where the function's own objects begin, until frame layout.
    pub fn base(&self, bits: u32) -> Term {
        match &self.placement.wave {
            Some(WaveFrame { stack: Some(stack), .. }) => stack.base().zext(bits),
            _ => Term::variable(Symbol::new("frame", 0), bits) & -(self.placement.alignment as i64),
        }
    }

    pub fn address(&self, fixed: bool, id: u32, bits: u32) -> Option<Term> {
        let address = self.placement.addresses.get(&ObjectId { fixed, id })?;
        Some(self.anchor(address.anchor, bits)? + address.offset)
    }

    fn anchor(&self, anchor: Anchor, bits: u32) -> Option<Term> {
        match anchor {
            Anchor::Objects => Some(self.base(bits)),
            Anchor::Arguments => Some(Term::variable(Symbol::new("stack arguments", 0), bits) & -4),
            Anchor::Entry => Some(self.placement.stack.as_ref()?.on_entry()),
            Anchor::Realigned => self.placement.stack.as_ref()?.realigned(),
        }
    }

    /// The place in the frame that `address` plainly is.
    pub fn resolve(&self, address: Term) -> Option<FrameAddress> {
        let anchors: &[Anchor] = match self.placement.stack {
            Some(_) => &[Anchor::Entry, Anchor::Realigned, Anchor::Objects],
            None => &[Anchor::Objects],
        };
        let bits = address.width();
        anchors.iter().find_map(|&anchor| {
            let start = self.anchor(anchor, bits).filter(|start| start.width() == bits)?;
            let distance = (address.without_poison() - start).as_constant()?;
            Some(FrameAddress { anchor, offset: ((distance << (128 - bits)) as i128 >> (128 - bits)) as i64 })
        })
    }

    /// The condition that the byte at `address` is private.
    pub fn is_private(&self, address: Term) -> Term {
        if self.placement.private.is_empty() {
            return Term::bit(false);
        }
        if let Some(byte) = self.resolve(address) {
            return Term::bit(self.placement.private_bytes(byte, 1) == 1);
        }
        // Spill slots that await layout follow one another, with only gaps between them.
        let mut ranges: Vec<(Anchor, Range<i64>)> = Vec::new();
        for (anchor, range) in &self.placement.private {
            match ranges.last_mut() {
                Some((Anchor::Objects, last)) if *anchor == Anchor::Objects => last.end = range.end,
                _ => ranges.push((*anchor, range.clone())),
            }
        }
        let holds = |(anchor, range): (Anchor, Range<i64>)| {
            let start = self.anchor(anchor, address.width())? + range.start;
            Some((address.without_poison() - start).ult(range.end - range.start))
        };
        Term::any(ranges.into_iter().filter_map(holds))
    }
}
