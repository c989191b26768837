//! The features of one function. Each leaves most of them out, so that the others meet far more often than they would
//! if all were always on (swarm testing).

use passproof_mir::Name;

use super::Repertoire;
use super::shape::Construct;
use crate::Choices;

const COMMON_ATTRIBUTES: [&str; 6] =
    ["optsize", "minsize optsize", "nounwind", "uwtable", r#""frame-pointer"="all""#, r#""stackrealign""#];

/// What a block is filled with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Piece {
    /// An instruction of a row that most code has.
    Usual,
    /// One of a row that this function favours.
    Favoured,
    /// An earlier instruction again, with a few differences.
    Echo,
    Constant,
    Copy,
    Subregister,
    Pointer,
    Call,
    Assembly,
    /// A stack object between its lifetime markers.
    Lifetime,
    /// Many values that stay live until the function returns.
    Pressure,
}

/// A number is how often something happens, in percent, unless it says otherwise.
pub(crate) struct Swarm {
    /// Positions in the repertoire.
    pub(super) favoured: Vec<usize>,
    pub(super) usual: Vec<usize>,
    pub(super) pieces: Vec<(u32, Piece)>,
    pub(super) constructs: Vec<(u32, Construct)>,
    /// How many constructs the flow graph has at most.
    pub(super) most_constructs: i64,
    /// How many pieces a block has at most.
    pub(super) most_pieces: i64,
    pub(super) shuffles_blocks: bool,
    pub(super) constants: [i64; 3],
    pub(super) known_constants: u32,
    /// Of sources that are the latest result.
    pub(super) chains: u32,
    pub(super) constant_sources: u32,
    pub(super) subregister_sources: u32,
    /// Of the results that nothing reads and that are stored before they go out of scope.
    pub(super) kept_results: u32,
    pub(super) stack_accesses: u32,
    pub(super) has_large_frame: bool,
    pub(super) volatile_accesses: u32,
    pub(super) counted_loops: u32,
    /// A counter may start past its bound, or wrap.
    pub(super) has_wild_loops: bool,
    pub(super) live_flags: u32,
    pub(super) liveness_flags: u32,
    pub(super) tail_calls: u32,
    pub(super) attributes: Option<Name>,
    /// Of operands that may be a symbol, a zero register or the like, or may have modifiers.
    pub specials: u32,
    pub wrap_flags: u32,
}

impl Swarm {
    pub(super) fn of(recipe: u64, repertoire: &Repertoire) -> Self {
        let mut c = Choices::seeded(recipe, 0);
        let mut sometimes = |percent: u32, values: &[u32]| if c.chance(percent) { c.pick(values) } else { 0 };
        let pieces = vec![
            (1 + sometimes(80, &[10, 30]), Piece::Usual),
            (sometimes(85, &[10, 30, 60]), Piece::Favoured),
            (sometimes(60, &[8, 25, 60]), Piece::Echo),
            (sometimes(40, &[3, 10]), Piece::Constant),
            (sometimes(35, &[3, 12]), Piece::Copy),
            (sometimes(35, &[4, 15]), Piece::Subregister),
            (sometimes(35, &[3, 10]), Piece::Pointer),
            (sometimes(30, &[2, 6]), Piece::Call),
            (sometimes(12, &[2, 5]), Piece::Assembly),
            (sometimes(25, &[8, 25]), Piece::Lifetime),
            (sometimes(6, &[3]), Piece::Pressure),
        ];
        let mut constructs: Vec<(u32, Construct)> =
            Construct::ALL.into_iter().map(|construct| (sometimes(35, &[1, 4]), construct)).collect();
        let [known_constants, constant_sources, subregister_sources, stack_accesses] =
            [(70, [30, 80]), (50, [8, 30]), (30, [5, 25]), (30, [20, 70])].map(|(on, values)| sometimes(on, &values));
        let [volatile_accesses, live_flags, tail_calls, specials, wrap_flags] =
            [(15, [5, 30]), (25, [50, 100]), (10, [50, 100]), (45, [8, 30]), (15, [30, 100])]
                .map(|(on, values)| sometimes(on, &values));
        let always = c.below(constructs.len());
        constructs[always].0 += 1;
        let most_constructs = c.weighted(&[(5, 0), (5, 1), (5, 2), (3, 3), (2, 5)]);
        let mut usual = repertoire.usual().to_vec();
        c.shuffle(&mut usual);
        usual.truncate(c.pick(&[4, 12, usize::MAX]));
        Self {
            favoured: repertoire.draw_rows(&mut c),
            usual,
            pieces,
            constructs,
            most_constructs,
            most_pieces: if most_constructs == 0 { c.pick(&[8, 16, 24]) } else { c.pick(&[1, 2, 3, 5, 8]) },
            shuffles_blocks: c.chance(35),
            constants: [(); 3].map(|()| if c.chance(80) { c.telling_number() } else { c.between(-1 << 24, 1 << 24) }),
            known_constants,
            chains: c.pick(&[20, 50, 80]),
            constant_sources,
            subregister_sources,
            kept_results: c.pick(&[0, 50, 100]),
            stack_accesses,
            has_large_frame: c.chance(20),
            volatile_accesses,
            counted_loops: c.pick(&[0, 70, 100, 100]),
            has_wild_loops: c.chance(20),
            live_flags,
            liveness_flags: c.pick(&[100, 100, 100, 70, 0]),
            tail_calls,
            attributes: attributes(repertoire, &mut c),
            specials,
            wrap_flags,
        }
    }
}

fn attributes(repertoire: &Repertoire, choices: &mut Choices) -> Option<Name> {
    let all = [&COMMON_ATTRIBUTES[..], repertoire.selector.attributes()].concat();
    choices.chance(35).then(|| choices.pick(&all).into())
}
