//! The thread's table of nodes.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::node::{Kind, Node};
use crate::rules::{self, Offset};

/// Rules build nodes, which runs further rules. Past this depth a node is kept as it is.
const REWRITE_DEPTH: u32 = 64;

/// A larger arena is freed with its scope, because clearing it would slow every small scope that reused it.
const REUSED_NODES: usize = 1 << 13;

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
#[derive(Default)]
struct Entry {
    interned: Option<Node>,
    simplified: Option<Node>,
}

struct Arena {
    mode: Mode,
    kinds: Vec<Kind>,
    entries: FxHashMap<(Kind, u8), Entry>,
    offsets: FxHashMap<Node, Offset>,
    lists: Vec<Rc<[Node]>>,
    listed: FxHashMap<Rc<[Node]>, List>,
    depth: u32,
}

thread_local! {
    static CURRENT: RefCell<Arena> = RefCell::new(Arena::new());
    static SPARE: RefCell<Vec<Arena>> = const { RefCell::new(Vec::new()) };
}

impl Arena {
    fn new() -> Self {
        let mut arena: Self = Self {
            mode: Mode::Simplified,
            kinds: Vec::new(),
            entries: FxHashMap::default(),
            offsets: FxHashMap::default(),
            lists: Vec::new(),
            listed: FxHashMap::default(),
            depth: 0,
        };
        arena.reset(Mode::Simplified);
        arena
    }

    fn reset(&mut self, mode: Mode) {
        (self.mode, self.depth) = (mode, 0);
        self.kinds.clear();
        self.entries.clear();
        self.offsets.clear();
        self.lists.clear();
        self.listed.clear();
        // These become `Node::FALSE` and `Node::TRUE`.
        self.intern(Kind::Constant(0), 1);
        self.intern(Kind::Constant(1), 1);
    }

    fn intern(&mut self, kind: Kind, width: u32) -> Node {
        self.interned_entry(kind, width).0
    }

    fn interned_entry(&mut self, kind: Kind, width: u32) -> (Node, &mut Entry) {
        let entry: &mut Entry = self.entries.entry((kind, width as u8)).or_default();
        let node: Node = *entry.interned.get_or_insert_with(|| {
            let undefined = match kind {
                Kind::Undefined(_) => true,
                Kind::Apply(_, _, list) => self.lists[list.0 as usize].iter().any(|node| node.is_undefined()),
                _ => kind.operands().iter().any(|node| node.is_undefined()),
            };
            self.kinds.push(kind);
            Node::new(self.kinds.len() - 1, width, matches!(kind, Kind::Constant(_)), undefined)
        });
        (node, entry)
    }

    /// The answer, if no rule has to run for it.
    fn settled(&mut self, kind: Kind, width: u32) -> Option<Node> {
        if self.mode == Mode::Raw {
            return Some(self.intern(kind, width));
        }
        let known = self.entries.get(&(kind, width as u8)).and_then(|entry| entry.simplified);
        known.or_else(|| (self.depth == REWRITE_DEPTH).then(|| self.intern(kind, width)))
    }
}

/// Holds the outer arena while an inner one is current.
struct Suspended(Option<Arena>);

impl Drop for Suspended {
    fn drop(&mut self) {
        let inner = self.0.take().map(|outer| CURRENT.replace(outer));
        let small = inner.filter(|arena| arena.entries.len() <= REUSED_NODES);
        SPARE.with_borrow_mut(|spare| spare.extend(small));
    }
}

/// Runs `body` in a fresh arena. No term may enter or leave it.
pub fn scope<R>(mode: Mode, body: impl FnOnce() -> R) -> R {
    let mut inner = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(Arena::new);
    inner.reset(mode);
    let _outer = Suspended(Some(CURRENT.replace(inner)));
    body()
}

pub(crate) fn kind_of(node: Node) -> Kind {
    CURRENT.with_borrow(|arena| arena.kinds[node.index()])
}

/// Builds a node without running any rule.
pub(crate) fn intern(kind: Kind, width: u32) -> Node {
    CURRENT.with_borrow_mut(|arena| arena.intern(kind, width))
}

pub(crate) fn build(kind: Kind, width: u32) -> Node {
    if let Some(value) = kind.fold(width) {
        return Node::constant(value, width);
    }
    let settled = CURRENT.with_borrow_mut(|arena| {
        let settled = arena.settled(kind, width);
        arena.depth += u32::from(settled.is_none());
        settled
    });
    settled.unwrap_or_else(|| {
        let rewritten = rules::rewrite(kind, width);
        CURRENT.with_borrow_mut(|arena| {
            arena.depth -= 1;
            let (node, entry): (Node, &mut Entry) = match rewritten {
                Some(node) => (node, arena.entries.entry((kind, width as u8)).or_default()),
                None => arena.interned_entry(kind, width),
            };
            debug_assert_eq!(node.width(), width);
            entry.simplified = Some(node);
            node
        })
    })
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
