//! The addresses of stack objects before frame layout gives them any.
//!
//! No pass may depend on where such objects lie, so any layout stands for all. Ours leaves gaps, and aligns each
//! object no more than it asks for, so that straying and over-aligning both show.

use passproof_mir::{Frame, StackObject};
use passproof_smt::{Symbol, Term};
use rustc_hash::FxHashMap;

const GAP: u64 = 256;

#[derive(Default)]
pub struct FrameLayout<'f> {
    objects: FxHashMap<(bool, u32), (&'f StackObject, i64)>,
    /// Of the span that holds the function's own objects.
    pub size: u64,
    alignment: u64,
}

impl<'f> FrameLayout<'f> {
    pub(crate) fn new(frame: &'f Frame) -> Self {
        let mut layout = Self { alignment: 16, ..Self::default() };
        for object in &frame.objects {
            let mut offset = object.offset;
            if !object.fixed {
                let alignment = object.alignment.clamp(1, 1 << 20).next_power_of_two();
                let start = (layout.size + GAP).next_multiple_of(2 * alignment) + alignment;
                layout.size = start + object.size.unwrap_or(0).min(1 << 32) + GAP;
                layout.alignment = layout.alignment.max(alignment);
                offset = start as i64;
            }
            layout.objects.insert((object.fixed, object.id), (object, offset));
        }
        layout
    }

    pub fn object(&self, fixed: bool, id: u32) -> Option<&'f StackObject> {
        self.objects.get(&(fixed, id)).map(|(object, _)| *object)
    }

    /// Where the function's own objects begin.
    pub fn base(&self, bits: u32) -> Term {
        Term::variable(Symbol::new("frame", 0), bits) & -(self.alignment as i64)
    }

    pub fn address(&self, fixed: bool, id: u32, bits: u32) -> Option<Term> {
        let &(_, offset) = self.objects.get(&(fixed, id))?;
        let base = if fixed { Term::variable(Symbol::new("stack arguments", 0), bits) & -4 } else { self.base(bits) };
        Some(base + offset)
    }
}
