//! One run of a function, as commands for `runtime.ll`, and what its reply must be.

use std::collections::{BTreeMap, BTreeSet};

use super::world::{STACK, TOP};
use crate::emulator::Words;
use crate::image::{IMAGE, Layout, RETURNED};

/// Memory is mapped in the largest page of any target, and searched for stray stores in smaller blocks.
const PAGE: u32 = 0x1_0000;
const BLOCK: u32 = 0x200;
const MOST_BLOCKS: usize = 128;

const MAP: u32 = 0;
const SET: u32 = 1;
const ENTER: u32 = 2;
const REPORT: u32 = 3;
const MARK: u32 = 4;
const RESUME: u32 = u32::MAX;
const READ_AND_WRITE: u32 = 3;

/// For the address of each word, a mask and the bits under it. Registers are words of the image.
pub(super) type Masked = BTreeMap<u32, (u32, u32)>;

/// From the function's entry or the return from a call, to the next call or its end.
pub(super) struct Stretch {
    pub given: Masked,
    pub expected: Masked,
}

pub(super) struct Script {
    stretches: Vec<Stretch>,
    blocks: BTreeSet<u32>,
    image_bytes: u32,
    pops_return_address: bool,
}

fn is_register(address: u32) -> bool {
    (IMAGE..IMAGE + PAGE).contains(&address)
}

impl Script {
    /// `None` if the reply may not fit in the runtime's buffer.
    pub fn new(layout: &Layout, stretches: Vec<Stretch>, pops_return_address: bool) -> Option<Self> {
        let memory = stretches[0].given.keys().filter(|&&address| !is_register(address));
        let blocks: BTreeSet<_> = memory.map(|address| address & !(BLOCK - 1)).collect();
        (blocks.len() <= MOST_BLOCKS).then(|| Self {
            stretches,
            blocks,
            image_bytes: 4 * layout.words() as u32,
            pops_return_address,
        })
    }

    pub fn stops(&self) -> usize {
        self.stretches.len()
    }

    pub fn request(&self, stub: u32) -> Vec<u32> {
        let pages: BTreeSet<_> = self.blocks.iter().map(|block| block & !(PAGE - 1)).collect();
        let mut commands = vec![[MAP, STACK.start as u32, (TOP - STACK.start) as u32 + PAGE, READ_AND_WRITE]];
        commands.extend(pages.iter().map(|&page| [MAP, page, PAGE, READ_AND_WRITE]));
        commands.extend(self.pops_return_address.then_some([SET, TOP as u32 - 8, 0, RETURNED]));
        for (index, stretch) in self.stretches.iter().enumerate() {
            commands.extend(stretch.given.iter().map(|(&address, &(mask, bits))| [SET, address, !mask, bits]));
            commands.push([ENTER, if index == 0 { stub } else { RESUME }, 0, 0]);
            commands.push([REPORT, IMAGE, self.image_bytes, 0]);
            commands.extend(self.blocks.iter().map(|&block| [REPORT, block, BLOCK, 0]));
            commands.push([MARK, 0, 0, 0]);
        }
        commands.extend(pages.iter().map(|&page| [MAP, page, PAGE, 0]));
        [16 * commands.len() as u32].into_iter().chain(commands.into_iter().flatten()).collect()
    }

    /// The first word of the reply that is not as expected.
    pub fn difference(&self, layout: &Layout, stops: &[Words]) -> Option<String> {
        for (index, (stretch, reported)) in self.stretches.iter().zip(stops).enumerate() {
            let reported: BTreeMap<_, _> = reported.iter().map(|&(address, value)| (address as u32, value)).collect();
            let stray = reported.keys().filter(|&&it| !is_register(it) && !stretch.expected.contains_key(&it));
            for (&address, &(mask, bits)) in stretch.expected.iter().chain(stray.map(|it| (it, &(u32::MAX, 0)))) {
                let found = reported.get(&address).map_or(0, |value| value & mask);
                if found == bits {
                    continue;
                }
                let place = match is_register(address) {
                    true => layout.describe((address - IMAGE) as usize / 4),
                    false => format!("the word at {address:#x}"),
                };
                let moment = if index + 1 < stops.len() { format!("call {}", index + 1) } else { "the end".into() };
                return Some(format!("{place} has {found:#x} for {bits:#x} at {moment}"));
            }
        }
        None
    }
}
