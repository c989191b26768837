//! The registers, and the state that no operand names.

use std::array;
use std::sync::LazyLock;

use super::lane::{Gpr, Source, Unit};
use crate::{Class, Slot, Storage};

pub(super) const ROWS: u32 = 128;
pub const CHANNELS: [&str; 4] = ["x", "y", "z", "w"];

/// How many LDS results may wait in the queue.
pub(super) const QUEUE_ENTRIES: usize = 8;

pub(super) const SCALAR: Class = Class::new("r600_reg32", 32, |name| {
    Source::parse(name).is_some() || (bits_of(name) == Some(32) && !(PRED_SEL.admits)(name))
});
pub(super) const IN_X: Class = Class::new("r600_treg32_x", 32, |name| {
    name.starts_with('t') && Gpr::parse(name).is_some_and(|gpr| gpr.channel == 0)
});
pub(super) const PAIR: Class = Class::new("r600_reg64", 64, |name| name.ends_with("_xy"));
pub(super) const QUAD: Class = Class::new("r600_reg128", 128, |name| name.ends_with("_xyzw"));
/// A predicate setter's destination is the predicate bit.
pub(super) const RESULT: Class =
    Class::new("r600_reg32", 0, |name| Gpr::parse(name).is_some() || matches!(name, "ar_x" | "oqap" | "predicate_bit"));
pub(super) const PRED_SEL: Class = Class::new("r600_predicate", 32, |name| name.starts_with("pred_sel_"));

fn bits_of(name: &str) -> Option<u32> {
    FILE.named(name).map(|storage| storage.bits())
}

pub(super) fn class_bits(name: &str) -> Option<u32> {
    match name.strip_prefix("r600_")? {
        "reg128" | "reg128vertical" => Some(128),
        "reg64" | "reg64vertical" => Some(64),
        "predicate_bit" => Some(1),
        _ => Some(32),
    }
}

pub(super) struct File {
    gprs: Vec<Storage>,
    pub address: Storage,
    pub predicate: Storage,
    /// PV.x to PV.w, and PS.
    previous: [Storage; 5],
    /// The LDS output queue from its head, and how many of its entries are filled.
    pub queue: [Storage; QUEUE_ENTRIES],
    pub queue_length: Storage,
    /// The buffer and line that the clause has locked into each bank of the constant cache.
    pub locks: [Storage; 2],
    /// `$kc0_128_x` and the 127 elements after it.
    pub arguments: Vec<Storage>,
}

pub(super) static FILE: LazyLock<File> = LazyLock::new(|| File {
    gprs: (0..ROWS).flat_map(|row| CHANNELS.map(|channel| whole(&format!("t{row}_{channel}"), 32))).collect(),
    address: whole("ar_x", 32),
    predicate: whole("predicate_bit", 1),
    previous: Unit::ALL.map(|unit| whole(unit.forwarding_register(), 32)),
    queue: array::from_fn(|entry| if entry == 0 { whole("oqap", 32) } else { whole(&format!("oqap_{entry}"), 32) }),
    queue_length: whole("oqap_length", 8),
    locks: array::from_fn(|bank| whole(&format!("kc{bank}_lock"), 32)),
    arguments: (128..160).flat_map(|row| CHANNELS.map(|channel| whole(&format!("kc0_{row}_{channel}"), 32))).collect(),
});

fn whole(name: &str, bits: u32) -> Storage {
    Slot::physical(name, bits).whole().into()
}

impl File {
    pub fn gpr(&self, row: u32, channel: u32) -> &Storage {
        &self.gprs[(4 * row + channel) as usize]
    }

    pub fn previous(&self, unit: Unit) -> &Storage {
        &self.previous[unit as usize]
    }

    pub fn scratch(&self) -> Vec<Storage> {
        self.previous.iter().chain(&self.queue).chain([&self.queue_length]).chain(&self.locks).cloned().collect()
    }

    pub fn named(&self, name: &str) -> Option<Storage> {
        let selector = || Slot::zero(32).whole().into();
        match name {
            "ar_x" => return Some(self.address.clone()),
            "predicate_bit" => return Some(self.predicate.clone()),
            "pred_sel_off" | "pred_sel_zero" | "pred_sel_one" => return Some(selector()),
            _ if name.starts_with("arraybase") => return Some(whole(name, 32)),
            _ => {}
        }
        match Source::parse(name) {
            Some(Source::Gpr(gpr)) if name.starts_with('t') => Some(self.gpr(gpr.row, gpr.channel).clone()),
            Some(Source::Previous(unit)) => Some(self.previous(unit).clone()),
            Some(Source::Cached { .. }) => Some(whole(name, 32)),
            Some(Source::Queue { .. }) => Some(self.queue[0].clone()),
            Some(_) => Some(selector()),
            None => self.tuple(name),
        }
    }

    /// Several channels of one row, or one channel of several rows.
    fn tuple(&self, name: &str) -> Option<Storage> {
        let (stem, suffix) = name.split_once('_')?;
        let (rows, channels) = match (stem, suffix, channel(suffix)) {
            ("v01", _, Some(channel)) => (0..2, channel..channel + 1),
            ("v23", _, Some(channel)) => (2..4, channel..channel + 1),
            ("v0123", _, Some(channel)) => (0..4, channel..channel + 1),
            (_, "xy" | "xyzw", _) => {
                let row = row(stem.strip_prefix('t')?)?;
                (row..row + 1, 0..suffix.len() as u32)
            }
            _ => return None,
        };
        Some(rows.flat_map(|row| channels.clone().map(move |channel| self.gpr(row, channel).places()[0])).collect())
    }
}

pub(super) fn row(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&row| row < ROWS)
}

pub(super) fn channel(letter: &str) -> Option<u32> {
    CHANNELS.iter().position(|&candidate| candidate == letter).map(|channel| channel as u32)
}
