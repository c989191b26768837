//! The address of each stack object, as plain numbers.
//!
//! Until frame layout no pass may depend on where the objects lie, so any layout stands for all. Ours leaves gaps, and
//! aligns each object no more than it asks for, so that straying and over-aligning both show. The exception is the
//! block that `localstackalloc` has laid out, within which code may go from one object to another.

use std::ops::Range;

use passproof_mir::{Frame, StackObject};
use rustc_hash::FxHashMap;

use super::{LaidOutStack, WaveFrame};
use crate::Abi;

/// The `stack-id` of a scalable object, once it has been given the size and offset that it has at one vector length.
pub const SIZED_VECTOR: &str = "sized-vector";

const GAP: u64 = 256;
const LARGEST_OBJECT: u64 = 1 << 32;

/// `%stack.N` or `%fixed-stack.N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    pub fixed: bool,
    pub id: u32,
}

impl ObjectId {
    pub fn of(object: &StackObject) -> Self {
        Self { fixed: object.fixed, id: object.id }
    }
}

/// An address from which others in the frame are measured. No two are a known distance apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Anchor {
    /// Where the objects begin that await layout.
    Objects,
    /// Where the fixed objects are measured from, until layout.
    Arguments,
    /// The stack pointer as the function is entered.
    Entry,
    /// The stack pointer as a prologue that realigns it leaves it.
    Realigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameAddress {
    pub anchor: Anchor,
    pub offset: i64,
}

impl FrameAddress {
    pub fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub addresses: FxHashMap<ObjectId, FrameAddress>,
    /// Of the span that holds the objects that await layout.
    pub size: u64,
    pub alignment: u64,
    /// The bytes that no pointer leads to, such as spill slots, in ascending order. A proof keeps them like registers.
    pub(super) private: Vec<(Anchor, Range<i64>)>,
    /// Set where a function is compared across frame layout.
    pub stack: Option<LaidOutStack>,
    /// The same on a GPU, where the laid-out objects are measured from [`Anchor::Objects`] too.
    pub wave: Option<WaveFrame>,
    /// How many bytes at the start of the span are stack arguments, which outlast the function.
    pub arguments: u64,
    /// Set where frame layout saves the registers of another calling convention than C's.
    pub abi: Option<&'static Abi>,
}

impl Placement {
    pub fn before_layout(frame: &Frame) -> Self {
        let mut placement = Self { alignment: 16, ..Self::default() };
        placement.add_local_block(frame);
        // Spill slots come last, so that they lie together.
        for is_spill_slot in [false, true] {
            for object in frame.objects.iter().filter(|object| object.is_spill_slot == is_spill_slot) {
                if !placement.addresses.contains_key(&ObjectId::of(object)) {
                    placement.add(object);
                }
            }
        }
        placement
    }

    /// Gives the object bytes of its own, past all others.
    pub fn add(&mut self, object: &StackObject) {
        let address = if object.fixed {
            FrameAddress { anchor: Anchor::Arguments, offset: object.offset }
        } else {
            self.allocate(object.size.unwrap_or(0), object.alignment)
        };
        self.addresses.insert(ObjectId::of(object), address);
    }

    /// Leaves so many bytes unused.
    pub fn skip(&mut self, bytes: u64) {
        self.size += bytes;
    }

    fn allocate(&mut self, size: u64, alignment: u64) -> FrameAddress {
        let alignment = alignment.clamp(1, 1 << 20).next_power_of_two();
        let start = (self.size + GAP).next_multiple_of(2 * alignment) + alignment;
        self.size = start + size.min(LARGEST_OBJECT) + GAP;
        self.alignment = self.alignment.max(alignment);
        FrameAddress { anchor: Anchor::Objects, offset: start as i64 }
    }

    fn add_local_block(&mut self, frame: &Frame) {
        let is_plausible = |offset: &i64| offset.unsigned_abs() < LARGEST_OBJECT;
        let members: Vec<(&StackObject, i64)> = frame
            .objects
            .iter()
            .filter(|object| object.size.is_some())
            .filter_map(|object| Some((object, object.local_offset().filter(is_plausible)?)))
            .collect();
        let Some(alignment) = members.iter().map(|(object, _)| object.alignment.clamp(1, 1 << 20)).max() else {
            return;
        };
        let end_of =
            |&(object, offset): &(&StackObject, i64)| offset + object.size.unwrap_or(0).min(LARGEST_OBJECT) as i64;
        let start =
            members.iter().map(|&(_, offset)| offset).min().unwrap_or(0) & -(alignment.next_power_of_two() as i64);
        let end = members.iter().map(end_of).max().unwrap_or(0);
        let block = self.allocate(end.abs_diff(start), alignment);
        for (object, offset) in members {
            self.addresses.insert(ObjectId::of(object), block.plus(offset - start));
        }
    }

    /// `ranges` must not overlap.
    pub fn set_private(&mut self, mut ranges: Vec<(Anchor, Range<i64>)>) {
        ranges.retain(|(_, range)| !range.is_empty());
        ranges.sort_unstable_by_key(|(anchor, range)| (*anchor, range.start));
        self.private = ranges;
    }

    pub fn has_private_bytes(&self) -> bool {
        !self.private.is_empty()
    }

    /// How many of the `bytes` bytes from `start` are private.
    pub fn private_bytes(&self, start: FrameAddress, bytes: u32) -> u32 {
        let end = start.plus(bytes.into()).offset;
        let first =
            self.private.partition_point(|(anchor, range)| (*anchor, range.end) <= (start.anchor, start.offset));
        let met =
            self.private[first..].iter().take_while(|(anchor, range)| *anchor == start.anchor && range.start < end);
        met.map(|(_, range)| (range.end.min(end) - range.start.max(start.offset)) as u32).sum()
    }

    /// The greatest alignment that the address is known to have.
    pub fn alignment_at(&self, address: FrameAddress) -> u64 {
        let of_anchor = match (address.anchor, &self.stack) {
            (Anchor::Objects, _) => self.alignment,
            (Anchor::Entry, Some(stack)) => stack.alignment,
            (Anchor::Realigned, Some(stack)) => stack.realignment.unwrap_or(1),
            _ => 1,
        };
        let pushed = match (address.anchor, &self.stack) {
            (Anchor::Entry, Some(stack)) => stack.abi.pushed_by_call,
            _ => 0,
        };
        1 << (of_anchor | address.plus(-i64::from(pushed)).offset as u64).trailing_zeros()
    }
}
