//! The thread's table of nodes.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::rc::Rc;

use indexmap::IndexMap;
use indexmap::map::Entry as MapEntry;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::node::{Kind, Node};
use crate::rules::{self, Offset};

/// Rules build nodes, which runs further rules. Past this depth a node is kept as it is.
const REWRITE_DEPTH: u32 = 64;
/// A rule may build several nodes at each depth, so the rewrites that one operation sets off are counted too.
const REWRITE_STEPS: u32 = 1 << 12;

/// A larger arena is kept only while scopes use a good part of it: in a sparse table, each look-up misses the cache.
const ALWAYS_REUSED_NODES: usize = 1 << 12;
const LEAST_SHARE_USED: usize = 16;
const MOST_REUSED_NODES: usize = 1 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Simplified,
    /// Only operations on constants are folded.
    Raw,
}

/// The arguments of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct List(u32);

/// What is known of one operation at one width.
struct Entry {
    /// The operation as it is. Its index is the entry's position.
    node: Node,
    simplified: Option<Node>,
}

struct Arena {
    mode: Mode,
    entries: IndexMap<(Kind, u8), Entry, FxBuildHasher>,
    offsets: FxHashMap<Node, Offset>,
    lists: Vec<Rc<[Node]>>,
    listed: FxHashMap<Rc<[Node]>, List>,
    depth: u32,
    /// Since the depth was last zero.
    steps: u32,
}

thread_local! {
    static CURRENT: RefCell<Arena> = RefCell::new(Arena::new());
    static SPARE: RefCell<Vec<Arena>> = const { RefCell::new(Vec::new()) };
    static OPEN_SCOPES: Cell<u32> = const { Cell::new(0) };
    static JOB: Cell<u64> = const { Cell::new(0) };
}

impl Arena {
    fn new() -> Self {
        let (entries, offsets, lists, listed) = Default::default();
        Self { mode: Mode::Simplified, entries, offsets, lists, listed, depth: 0, steps: 0 }
    }

    fn reset(&mut self, mode: Mode) {
        (self.mode, self.depth, self.steps) = (mode, 0, 0);
        self.entries.clear();
        self.offsets.clear();
        self.lists.clear();
        self.listed.clear();
    }

    fn is_worth_keeping(&self) -> bool {
        let fitting = (LEAST_SHARE_USED * self.entries.len()).clamp(ALWAYS_REUSED_NODES, MOST_REUSED_NODES);
        self.entries.capacity() <= fitting
    }

    // Called, it stalls on reading a `Kind` that its caller has only just stored in pieces.
    #[inline(always)]
    fn entry(&mut self, kind: Kind, width: u32) -> &Entry {
        match self.entries.entry((kind, width as u8)) {
            MapEntry::Occupied(known) => known.into_mut(),
            MapEntry::Vacant(place) => {
                let undefined: bool = match kind {
                    Kind::Undefined(_) => true,
                    Kind::Apply(_, _, list) => self.lists[list.0 as usize].iter().any(|node| node.is_undefined()),
                    _ => kind.operands().iter().any(|node| node.is_undefined()),
                };
                let node: Node = Node::stored(place.index(), width, matches!(kind, Kind::Constant(_)), undefined);
                place.insert(Entry { node, simplified: None })
            }
        }
    }

    /// The answer if no rule has to run for it, and otherwise the operation as it is.
    fn begin(&mut self, kind: Kind, width: u32) -> ControlFlow<Node, Node> {
        let &Entry { node, simplified } = self.entry(kind, width);
        match simplified {
            Some(simplified) => ControlFlow::Break(simplified),
            None if self.mode == Mode::Raw || self.depth == REWRITE_DEPTH => ControlFlow::Break(node),
            None if self.depth > 0 && self.steps == REWRITE_STEPS => ControlFlow::Break(node),
            None => {
                self.steps = if self.depth == 0 { 0 } else { self.steps + 1 };
                self.depth += 1;
                ControlFlow::Continue(node)
            }
        }
    }
}

/// Holds the outer arena while an inner one is current.
struct Suspended(Option<Arena>);

impl Drop for Suspended {
    fn drop(&mut self) {
        OPEN_SCOPES.set(OPEN_SCOPES.get() - 1);
        let inner = self.0.take().map(|outer| CURRENT.replace(outer));
        SPARE.with_borrow_mut(|spare| spare.extend(inner.filter(Arena::is_worth_keeping)));
    }
}

/// Runs `body` in a fresh arena. No term may enter or leave it.
pub fn scope<R>(mode: Mode, body: impl FnOnce() -> R) -> R {
    let mut inner = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(Arena::new);
    inner.reset(mode);
    if OPEN_SCOPES.replace(OPEN_SCOPES.get() + 1) == 0 {
        JOB.set(JOB.get() + 1);
    }
    let _outer = Suspended(Some(CURRENT.replace(inner)));
    body()
}

/// How many operations the current scope holds. Each takes some hundred bytes.
pub fn scope_size() -> usize {
    CURRENT.with_borrow(|arena| arena.entries.len())
}

/// A number for the outermost scope.
pub(crate) fn job() -> u64 {
    JOB.get()
}

pub(crate) fn kind_at(index: usize) -> Kind {
    CURRENT.with_borrow(|arena| arena.entries.get_index(index).expect("no term leaves its scope").0.0)
}

/// Builds a node without running any rule. Constants are made by [`Node::constant`].
pub(crate) fn intern(kind: Kind, width: u32) -> Node {
    CURRENT.with_borrow_mut(|arena| arena.entry(kind, width).node)
}

#[inline]
pub(crate) fn build(kind: Kind, width: u32) -> Node {
    kind.fold(width).map_or_else(|| simplify(kind, width), |value| Node::constant(value, width))
}

fn simplify(kind: Kind, width: u32) -> Node {
    let plain: Node = match CURRENT.with_borrow_mut(|arena| arena.begin(kind, width)) {
        ControlFlow::Break(answer) => return answer,
        ControlFlow::Continue(plain) => plain,
    };
    let node: Node = rules::rewrite(kind, width).unwrap_or(plain);
    debug_assert_eq!(node.width(), width);
    CURRENT.with_borrow_mut(|arena| {
        arena.depth -= 1;
        arena.entries[plain.index()].simplified = Some(node);
    });
    node
}

pub(crate) fn mode() -> Mode {
    CURRENT.with_borrow(|arena| arena.mode)
}

/// Runs `split` once for each node.
pub(crate) fn remember_offset(node: Node, split: impl FnOnce() -> Offset) -> Offset {
    CURRENT.with_borrow(|arena| arena.offsets.get(&node).copied()).unwrap_or_else(|| {
        let offset = split();
        CURRENT.with_borrow_mut(|arena| arena.offsets.insert(node, offset));
        offset
    })
}

impl List {
    pub(crate) fn new(nodes: &[Node]) -> Self {
        CURRENT.with_borrow_mut(|arena| {
            arena.listed.get(nodes).copied().unwrap_or_else(|| {
                let (list, shared): (Self, Rc<[Node]>) = (Self(arena.lists.len() as u32), nodes.into());
                arena.lists.push(Rc::clone(&shared));
                arena.listed.insert(shared, list);
                list
            })
        })
    }

    pub(crate) fn nodes(self) -> Rc<[Node]> {
        CURRENT.with_borrow(|arena| Rc::clone(&arena.lists[self.0 as usize]))
    }
}
