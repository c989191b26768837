//! On a GPU, where the active lanes are among those of an earlier instruction.

use std::ops::Range;

use crate::Site;

/// A tree of regions. An instruction runs with the lanes of its region, and a region has only lanes of its parent.
pub struct Nesting {
    /// Each region's place in a walk of the tree, up to that of its last descendant.
    spans: Vec<Range<usize>>,
    at_sites: Vec<usize>,
    /// Where each block copies its values to the PHIs of its successors.
    at_edges: Vec<usize>,
}

/// A point at which a register is read.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    Instruction(Site),
    EdgeFrom(usize),
}

impl Nesting {
    /// Region 0 is the root, and every other has a higher number than its parent.
    pub fn new(parents: &[usize], at_sites: Vec<usize>, at_edges: Vec<usize>) -> Self {
        let mut sizes: Vec<usize> = vec![1; parents.len()];
        (1..parents.len()).rev().for_each(|region| sizes[parents[region]] += sizes[region]);
        let mut spans: Vec<Range<usize>> = vec![0..sizes[0]; parents.len()];
        let mut free: Vec<usize> = vec![1; parents.len()];
        for (region, &parent) in parents.iter().enumerate().skip(1) {
            spans[region] = free[parent]..free[parent] + sizes[region];
            (free[region], free[parent]) = (spans[region].start + 1, spans[region].end);
        }
        Self { spans, at_sites, at_edges }
    }

    /// Whether every lane that is active at `reader` was so at `definition`, which dominates it.
    pub(crate) fn covers(&self, definition: Site, reader: Reader) -> bool {
        let inner = match reader {
            Reader::Instruction(site) => self.at_sites[site],
            Reader::EdgeFrom(block) => self.at_edges[block],
        };
        self.spans[self.at_sites[definition]].contains(&self.spans[inner].start)
    }
}
