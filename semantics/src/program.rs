//! A function decoded for a target: its instructions, bundles and control-flow graph.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use passproof_mir::{Block, Flag, Function, Operand, Register, RegisterFlag, VirtualRegister};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::nesting::Reader;
use crate::structure::{self, Piece};
use crate::{
    Abi, FrameLayout, Graph, LaneView, Nesting, Op, Place, Placement, Site, Slot, Storage, Target, Trait, WaveFacts,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// Names the construct.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Invalid(String),
}

/// Instructions that issue together, or a lone one.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The `BUNDLE` instruction, if there is one. It is not among the sites.
    pub header: Option<Site>,
    sites: Range<Site>,
}

impl Bundle {
    pub fn sites(&self) -> Range<Site> {
        self.sites.clone()
    }
}

pub struct ProgramBlock<'f> {
    /// Shared by the pieces that structured statements cut it into.
    pub source: &'f Block,
    pub sites: Range<Site>,
    pub phis: Vec<Site>,
    /// Everything but PHIs, and lone meta instructions that are no markers.
    pub bundles: Vec<Bundle>,
    /// Positions in the layout, each once.
    pub successors: Vec<usize>,
}

/// A point between bundles. A bundle goes by its first site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    /// The start of a block.
    Entry(usize),
    Before(Site),
    /// Once it has read its operands, so that what it writes is kept.
    Within(Site),
    After(Site),
}

/// Claims of a function that are put to the test, by running it as a later pass that believed them might leave it.
#[derive(Clone, Default)]
pub struct Distrust {
    /// Registers that become undefined, because the function says that they are dead there.
    pub forgotten: FxHashMap<Point, Vec<Place>>,
    /// Flags that a pass has added, with their words. One that the opcode's model ignores may make the result poison.
    pub added_flags: FxHashMap<Site, Vec<(Flag, &'static str)>>,
}

/// How far *after* has come through instruction selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionStage {
    Generic,
    Selected,
}

pub struct Program<'f> {
    pub function: &'f Function,
    pub target: &'f Target,
    pub abi: &'static Abi,
    pub ops: Vec<Op<'f>>,
    pub blocks: Vec<ProgramBlock<'f>>,
    pub graph: Graph,
    pub frame: FrameLayout<'f>,
    pub distrust: Distrust,
    pub latitude: crate::Latitude,
    positions: FxHashMap<u32, usize>,
    /// The block and site of each virtual register's last definition.
    definitions: FxHashMap<VirtualRegister, (usize, Site)>,
    /// Virtual registers with several definitions, or one that does not dominate a use.
    reassigned: FxHashSet<VirtualRegister>,
    nesting: OnceCell<Option<Nesting>>,
    wave_facts: OnceCell<WaveFacts>,
    has_scalable_vectors: OnceCell<bool>,
    view: Option<LaneView>,
    is_being_allocated: bool,
    selection: Option<SelectionStage>,
}

impl<'f> Program<'f> {
    pub fn decode(function: &'f Function, target: &'f Target) -> Result<Self, DecodeError> {
        if function.blocks.is_empty() {
            return Err(DecodeError::Invalid("the function has no body".into()));
        }
        let mut ops: Vec<Op> = Vec::with_capacity(function.blocks.iter().map(|block| block.instructions.len()).sum());
        for instruction in function.instructions() {
            ops.push(Op::decode_typed(instruction, [&function.classes, &function.types], target)?);
        }
        let (blocks, positions) = blocks(function, &ops)?;
        let graph = Graph::new(blocks.len(), |block| &blocks[block].successors);
        let abi = target.architecture.abi(target, function);
        let frame = FrameLayout::new(&function.frame);
        let (distrust, definitions, reassigned, nesting) = Default::default();
        let mut program = Self {
            function,
            target,
            abi,
            ops,
            blocks,
            graph,
            frame,
            distrust,
            positions,
            definitions,
            reassigned,
            nesting,
            wave_facts: OnceCell::new(),
            has_scalable_vectors: OnceCell::new(),
            view: None,
            is_being_allocated: false,
            selection: None,
            latitude: Default::default(),
        };
        if !function.classes.is_empty() {
            (program.definitions, program.reassigned) = program.find_definitions();
            if let Some(gpu) = target.architecture.gpu() {
                let kept = gpu.kept_across_trips(&program);
                program.reassigned.extend(kept);
            }
        }
        Ok(program.in_selection(function.has_types().then_some(SelectionStage::Generic)))
    }

    /// For a side of a pair from instruction selection. That assumes what the IR does: the default floating-point
    /// environment, constant pools that hold their constants, and on a GPU one thread that runs.
    pub fn in_selection(mut self, selection: Option<SelectionStage>) -> Self {
        if selection.is_some() {
            let table = self.target.architecture.table();
            for op in self.ops.iter_mut().filter(|op| op.row.is_none()) {
                op.row = table.row_in_default_environment(op.instruction);
            }
        }
        Self { selection, ..self }
    }

    pub fn is_in_selection(&self) -> bool {
        self.selection.is_some()
    }

    pub(crate) fn stays_generic(&self) -> bool {
        self.selection == Some(SelectionStage::Generic)
    }

    pub fn with_abi(self, abi: &'static Abi) -> Self {
        Self { abi, ..self }
    }

    /// Only for proofs: what a register holds in a lane that is off then means nothing.
    pub fn with_view(mut self, view: LaneView) -> Self {
        if let Some(gpu) = self.target.architecture.gpu() {
            let vectors = gpu.virtual_vectors(&self);
            self.reassigned.extend(vectors);
        }
        Self { view: Some(view), ..self }
    }

    pub fn view(&self) -> Option<&LaneView> {
        self.view.as_ref()
    }

    pub(crate) fn wave_facts(&self) -> &WaveFacts {
        self.wave_facts.get_or_init(|| self.target.architecture.gpu().map(|gpu| gpu.facts(self)).unwrap_or_default())
    }

    /// The target's answer, which it works out once.
    pub fn has_scalable_vectors(&self, answer: fn(&Self) -> bool) -> bool {
        *self.has_scalable_vectors.get_or_init(|| answer(self))
    }

    /// For a side of a pair in which virtual registers are given others.
    pub fn being_allocated(self, is_being_allocated: bool) -> Self {
        Self { is_being_allocated, ..self }
    }

    pub fn is_being_allocated(&self) -> bool {
        self.is_being_allocated
    }

    pub fn with_placement(mut self, placement: Placement) -> Self {
        self.abi = placement.abi.unwrap_or(self.abi);
        self.frame.placement = placement;
        self
    }

    /// Ends a block ahead of each of these sites, so that control falls through to it. Each must begin a bundle that
    /// is not the first of its block, and lie ahead of every branch. Not for a landing pad, nor on a GPU
    /// ahead of register allocation.
    pub fn cut_at(&mut self, cuts: &FxHashSet<Site>) {
        let mut pieces = Vec::with_capacity(self.blocks.len() + cuts.len());
        let mut first_piece = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            first_piece.push(pieces.len());
            let mut start = block.sites.start;
            for cut in block.sites.clone().filter(|site| cuts.contains(site)) {
                pieces.push((block.source, start..cut, None));
                start = cut;
            }
            pieces.push((block.source, start..block.sites.end, Some(&block.successors)));
        }
        let mut blocks = Vec::with_capacity(pieces.len());
        for (source, sites, successors) in pieces {
            let successors = match successors {
                Some(old) => old.iter().map(|&next| first_piece[next]).collect(),
                None => vec![blocks.len() + 1],
            };
            let (phis, bundles) = bundles(&self.ops, sites.clone());
            blocks.push(ProgramBlock { source, sites, phis, bundles, successors });
        }
        self.blocks = blocks;
        self.graph = Graph::new(self.blocks.len(), |block| &self.blocks[block].successors);
        self.positions.values_mut().for_each(|position| *position = first_piece[*position]);
        let moved = |(point, places): (Point, Vec<Place>)| match point {
            Point::Entry(block) => (Point::Entry(first_piece[block]), places),
            _ => (point, places),
        };
        self.distrust.forgotten = std::mem::take(&mut self.distrust.forgotten).into_iter().map(moved).collect();
    }

    pub fn distrusted(self, distrust: Distrust) -> Self {
        Self { distrust, ..self }
    }

    /// The layout position of `%bb.number`.
    pub fn position(&self, number: u32) -> Option<usize> {
        self.positions.get(&number).copied()
    }

    /// On each path to `site`, the last instruction that is such.
    pub fn latest_ahead_of(&self, site: Site, is_one: impl Fn(&Op) -> bool) -> Vec<Site> {
        let (mut pending, mut found) = (vec![(self.block_of(site), site)], Vec::new());
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some((block, end)) = pending.pop() {
            match (self.blocks[block].sites.start..end).rfind(|&site| is_one(&self.ops[site])) {
                Some(latest) => found.push(latest),
                None => {
                    let above = self.graph.predecessors[block].iter().filter(|&&above| seen.insert(above));
                    pending.extend(above.map(|&above| (above, self.blocks[above].sites.end)));
                }
            }
        }
        found
    }

    pub fn block_of(&self, site: Site) -> usize {
        self.blocks.partition_point(|block| block.sites.end <= site)
    }

    /// The first site of the bundle that holds `site`.
    pub fn bundle_start(&self, site: Site) -> Site {
        let bundles = &self.blocks[self.block_of(site)].bundles;
        let holding = bundles.get(bundles.partition_point(|bundle| bundle.sites.end <= site));
        holding.map_or(site, |bundle| bundle.sites.start)
    }

    /// Whether the register has one definition, and it dominates every use.
    pub fn is_single_assignment(&self, register: VirtualRegister) -> bool {
        !self.reassigned.contains(&register)
    }

    /// Treats the block's virtual registers as assigned more than once, so that several copies of it may run.
    pub fn allow_copies_of(&mut self, block: usize) {
        self.nesting();
        let defs = self.ops[self.blocks[block].sites.clone()].iter().flat_map(|op| op.instruction.defs());
        self.reassigned.extend(defs.filter_map(|def| def.register.as_virtual()));
    }

    /// The only instruction that writes a single-assignment register.
    pub fn definition(&self, register: Register) -> Option<&Op<'f>> {
        self.defining_site(register.as_virtual()?).map(|site| &self.ops[site])
    }

    /// The slot whose value this one has under another name, or else itself.
    pub(crate) fn original(&self, slot: Slot) -> Slot {
        let renamed = |slot: &Slot| -> Option<Slot> {
            let phi = self.definition(Register::Virtual(slot.virtual_register()?)).filter(|op| op.only_renames())?;
            let mut pairs = phi.storage(0)?.places().iter().zip(phi.storage(1)?.places());
            let (_, input) = pairs.find(|(result, _)| result.slot == *slot)?;
            Some(input.slot).filter(|input| input.bits() == slot.bits())
        };
        // Where nothing reaches them, PHIs may name one another.
        std::iter::successors(Some(slot), renamed).take(self.blocks.len()).last().unwrap_or(slot)
    }

    /// Whether every lane that is active at `reader` was so at the register's one definition.
    pub(crate) fn is_defined_in_lanes_of(&self, register: VirtualRegister, reader: Reader) -> bool {
        self.defining_site(register).zip(self.nesting()).is_some_and(|(site, nesting)| nesting.covers(site, reader))
    }

    pub(crate) fn defining_site(&self, register: VirtualRegister) -> Option<Site> {
        let &(_, site) = self.definitions.get(&register)?;
        self.is_single_assignment(register).then_some(site)
    }

    fn nesting(&self) -> Option<&Nesting> {
        self.nesting.get_or_init(|| self.target.architecture.gpu()?.nesting(self)).as_ref()
    }

    pub fn storage(&self, register: Register) -> Option<Storage> {
        self.target.typed_storage(register, [&self.function.classes, &self.function.types])
    }

    /// What a call keeps, by its mask or else by the ABI. `None` for a mask that is not modelled.
    pub fn preserved_by(&self, call: &Op) -> Option<Cow<'static, [Storage]>> {
        let Some(mask) = call.mask() else { return Some(Cow::Borrowed(&self.abi.callee_saved)) };
        let Some(list) = mask.strip_prefix("CustomRegMask(") else {
            return self.target.architecture.preserved(mask).map(Cow::Borrowed);
        };
        let names = list.trim_end_matches(')').split(',');
        Some(names.filter_map(|name| self.target.register(name.trim().trim_start_matches('$'))).collect())
    }

    fn find_definitions(&self) -> (FxHashMap<VirtualRegister, (usize, Site)>, FxHashSet<VirtualRegister>) {
        let mut reassigned = FxHashSet::default();
        let mut definitions: FxHashMap<VirtualRegister, (usize, Site)> = FxHashMap::default();
        definitions.reserve(self.function.classes.len());
        let sites =
            || self.blocks.iter().enumerate().flat_map(|(at, block)| block.sites.clone().map(move |site| (at, site)));
        for (block, site) in sites().filter(|&(_, site)| !self.ops[site].is(Trait::Meta)) {
            for def in self.ops[site].instruction.defs() {
                if let Register::Virtual(id) = def.register
                    && definitions.insert(id, (block, site)).is_some()
                {
                    reassigned.insert(id);
                }
            }
        }
        // An instruction that follows the call of an `invoke` has not run on the way to the landing pad.
        let exits: Vec<Option<Site>> = (0..self.blocks.len()).map(|block| self.first_exit(block)).collect();
        let is_skippable = |home: usize, definition: Site| {
            exits[home].is_some_and(|exit| self.bundle_start(exit) < self.bundle_start(definition))
        };
        // Whether every way to `reader` has run the definition. A PHI reads at the end of `from`.
        let is_passed = |home: usize, definition: Site, from: usize, reader: usize| {
            if !is_skippable(home, definition) {
                return self.graph.dominates(home, from);
            }
            let below = if from == home { reader } else { from };
            self.normal_successor(home).is_some_and(|next| self.graph.dominates(next, below))
        };
        for (block, site) in
            sites().filter(|&(block, site)| self.graph.is_reachable(block) && !self.ops[site].is(Trait::Meta))
        {
            let operands = &self.ops[site].instruction.operands;
            for (position, operand) in operands.iter().enumerate() {
                let Some(used) = operand.register().filter(|r| !r.is_def() && !r.is(RegisterFlag::Undef)) else {
                    continue;
                };
                let Register::Virtual(id) = used.register else { continue };
                let Some(&(home, definition)) = definitions.get(&id) else { continue };
                let dominated = match operands.get(position + 1) {
                    Some(&Operand::Block(from)) if is_phi(&self.ops[site]) => self
                        .position(from)
                        .is_none_or(|from| !self.graph.is_reachable(from) || is_passed(home, definition, from, block)),
                    _ if home == block => definition < site,
                    _ => is_passed(home, definition, block, block),
                };
                if !dominated {
                    reassigned.insert(id);
                }
            }
        }
        (definitions, reassigned)
    }
}

/// The blocks, and the position at which each of the function's own begins.
fn blocks<'f>(
    function: &'f Function,
    ops: &[Op],
) -> Result<(Vec<ProgramBlock<'f>>, FxHashMap<u32, usize>), DecodeError> {
    let (mut cut, mut positions) = (Vec::with_capacity(function.blocks.len()), FxHashMap::default());
    let (mut site, mut count) = (0, 0);
    for source in &function.blocks {
        let pieces = structure::pieces(ops, site..site + source.instructions.len())?;
        positions.insert(source.number, count);
        site += source.instructions.len();
        count += pieces.len();
        cut.push(pieces);
    }
    let mut blocks = Vec::with_capacity(count);
    for (index, (source, pieces)) in function.blocks.iter().zip(cut).enumerate() {
        let (first, last) = (blocks.len(), blocks.len() + pieces.len() - 1);
        for Piece { sites, target, falls_through } in pieces {
            let successors = if blocks.len() == last {
                let next = function.blocks.get(index + 1).map(|block| block.number);
                successors(source, &ops[sites.clone()], next, &positions)?
            } else {
                target.map(|piece| first + piece).into_iter().chain(falls_through.then_some(blocks.len() + 1)).collect()
            };
            let (phis, bundles) = bundles(ops, sites.clone());
            blocks.push(ProgramBlock { source, sites, phis, bundles, successors });
        }
    }
    Ok((blocks, positions))
}

fn is_phi(op: &Op) -> bool {
    op.instruction.is_phi()
}

fn bundles(ops: &[Op], sites: Range<Site>) -> (Vec<Site>, Vec<Bundle>) {
    let (mut phis, mut bundles) = (Vec::new(), Vec::<Bundle>::with_capacity(sites.len()));
    for site in sites {
        let op = &ops[site];
        match bundles.last_mut() {
            Some(open) if op.instruction.flags.has(Flag::InsideBundle) && open.sites.end == site => open.sites.end += 1,
            _ if op.opcode() == "BUNDLE" => bundles.push(Bundle { header: Some(site), sites: site + 1..site + 1 }),
            _ if is_phi(op) => phis.push(site),
            _ if op.is(Trait::Meta) && !op.is(Trait::Marker) => {}
            _ => bundles.push(Bundle { header: None, sites: site..site + 1 }),
        }
    }
    (phis, bundles)
}

/// The listed successors, or those that llc infers, and any other block that an instruction names.
fn successors(
    block: &Block,
    ops: &[Op],
    next: Option<u32>,
    positions: &FxHashMap<u32, usize>,
) -> Result<Vec<usize>, DecodeError> {
    let may_branch = |op: &&Op| op.is(Trait::Branch) || op.row.is_none();
    let operands = ops.iter().filter(may_branch).flat_map(|op| &op.instruction.operands);
    let named = operands.filter_map(|operand| match operand {
        Operand::Block(number) => Some(*number),
        _ => None,
    });
    let last = ops.iter().rev().find(|op| !op.is(Trait::Meta));
    let falls_through = block.successors.is_none() && !last.is_some_and(|op| op.is(Trait::Barrier));
    let inferred = if falls_through { next } else { None };
    let mut seen = FxHashSet::default();
    let numbers =
        block.successors.iter().flatten().copied().chain(named).chain(inferred).filter(|&number| seen.insert(number));
    numbers
        .map(|number| {
            positions.get(&number).copied().ok_or_else(|| DecodeError::Invalid(format!("there is no bb.{number}")))
        })
        .collect()
}
