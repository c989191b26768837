//! The two functions under comparison.

use passproof_semantics::{DecodeError, Op, PlaceSet, Program, Site, Target, Trait};

use crate::Mention;
use crate::blocks::BlockIndex;
use crate::narrowing::Narrowing;
use crate::observer::Observer;
use crate::relation::Relation;
use crate::sides::SideId;

pub(crate) struct Pair<'a> {
    pub before: Program<'a>,
    pub after: Program<'a>,
    pub relation: &'a Relation<'a>,
    pub observer: Observer,
    /// A tail call may overwrite the incoming stack arguments.
    pub has_tail_call: bool,
    /// Outside its lifetime, the bytes of a stack object may be another's.
    pub has_lifetimes: bool,
    /// *After* marks its call sequences.
    pub has_call_frames: bool,
    pub narrowing: Narrowing,
}

impl<'a> Pair<'a> {
    pub fn new(before: Program<'a>, after: Program<'a>, relation: &'a Relation<'a>) -> Self {
        // A convention is told from signs in the code, and a pass may remove those.
        let after = if relation.frame.is_layout() { after } else { after.with_abi(before.abi) };
        let observer = Observer::new(&before, &after, relation);
        let has_tail_call = before.ops.iter().any(|op| op.is(Trait::Call) && op.is(Trait::Return));
        let has_lifetimes = after.ops.iter().any(|op| op.opcode().starts_with("LIFETIME_"));
        let has_call_frames =
            after.ops.iter().any(|op| op.instruction.is_call_stack_down() || op.instruction.is_call_stack_up());
        let narrowing = Narrowing::of(&before, &after);
        Self { before, after, relation, observer, has_tail_call, has_lifetimes, has_call_frames, narrowing }
    }

    pub fn decode(relation: &'a Relation<'a>, target: &'a Target) -> Result<Self, DecodeError> {
        Ok(Self::new(relation.program(SideId::Before, target)?, relation.program(SideId::After, target)?, relation))
    }

    /// Whether a call of *after* counts on no register that the one of *before* may overwrite.
    pub fn keeps_no_more(&self, before: &Op, after: &Op) -> bool {
        let (Some(old), Some(new)) = (self.before.preserved_by(before), self.after.preserved_by(after)) else {
            return false;
        };
        let kept: PlaceSet = old.iter().collect();
        after.mask().is_some() && new.iter().all(|register| kept.covers(register))
    }
}

pub(crate) fn mention(program: &Program, site: Site) -> Mention {
    let instruction = program.ops[site].instruction;
    Mention { site, opcode: instruction.opcode.to_string(), text: instruction.to_string() }
}

/// Such as `bb.3`.
pub(crate) fn block_name(program: &Program, block: BlockIndex) -> String {
    format!("bb.{}", program[block].source.number)
}
