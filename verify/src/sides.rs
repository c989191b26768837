//! One of something for *before*, and one for *after*.

use std::ops::{Index, IndexMut};

use passproof_semantics::Program;

use crate::pair::Pair;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum SideId {
    Before,
    After,
}

impl SideId {
    pub const BOTH: [Self; 2] = [Self::Before, Self::After];

    pub fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sides<T> {
    pub before: T,
    pub after: T,
}

pub(crate) type Programs<'p> = Sides<&'p Program<'p>>;

impl<'p> Programs<'p> {
    pub fn programs(pair: &'p Pair) -> Self {
        Self::new(&pair.before, &pair.after)
    }
}

impl<T> Sides<T> {
    pub fn new(before: T, after: T) -> Self {
        Self { before, after }
    }

    pub fn from_fn(mut of_side: impl FnMut(SideId) -> T) -> Self {
        Self::new(of_side(SideId::Before), of_side(SideId::After))
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides::new(convert(self.before), convert(self.after))
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides::new(&self.before, &self.after)
    }
}

impl<T> Index<SideId> for Sides<T> {
    type Output = T;

    fn index(&self, side: SideId) -> &T {
        match side {
            SideId::Before => &self.before,
            SideId::After => &self.after,
        }
    }
}

impl<T> IndexMut<SideId> for Sides<T> {
    fn index_mut(&mut self, side: SideId) -> &mut T {
        match side {
            SideId::Before => &mut self.before,
            SideId::After => &mut self.after,
        }
    }
}
