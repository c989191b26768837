//! Interned words.

use std::cell::Cell;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// An interned word: an opcode, a register, a class or a symbol. Cheap to copy and to compare.
pub type Name = ustr::Ustr;

const RECENT_NAMES: usize = 1024;

thread_local! {
    static RECENT: [Cell<Option<Name>>; RECENT_NAMES] = const { [const { Cell::new(None) }; RECENT_NAMES] };
}

/// As `Name::from`, for words that come again and again: it spares the lock and the table that all threads share.
#[inline]
pub fn common_name(text: &str) -> Name {
    RECENT.with(|recent| {
        let place: &Cell<Option<Name>> = &recent[FxBuildHasher.hash_one(text) as usize % RECENT_NAMES];
        let name: Name = place.get().filter(|name| *name == text).unwrap_or_else(|| text.into());
        place.set(Some(name));
        name
    })
}
