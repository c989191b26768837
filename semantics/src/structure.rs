//! Structured control flow inside one MIR block, cut into straight pieces.

use std::ops::Range;

use crate::{DecodeError, Op, Site};

/// A fact of the rows that open, divide, leave or close a construct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    /// Jumps past its `Else`, or past its `EndIf`.
    If,
    Else,
    EndIf,
    Loop,
    Break,
    Continue,
    EndLoop,
}

pub(crate) struct Piece {
    pub sites: Range<Site>,
    /// The piece that the closing statement may jump to, counted within the block.
    pub target: Option<usize>,
    pub falls_through: bool,
}

/// Each statement ends a piece, and one more piece follows the last.
pub(crate) fn pieces(ops: &[Op], sites: Range<Site>) -> Result<Vec<Piece>, DecodeError> {
    let mut pieces: Vec<Piece> = Vec::with_capacity(1);
    let mut open: Vec<(Statement, usize)> = Vec::new();
    // The first piece of each open loop, and the pieces that break out of it.
    let mut loops: Vec<(usize, Vec<usize>)> = Vec::new();
    let mut start = sites.start;
    for site in sites.clone() {
        let Some(&statement) = ops[site].fact::<Statement>() else { continue };
        let stray = || DecodeError::Invalid(format!("{} matches no open construct", ops[site].opcode()));
        let (this, next) = (pieces.len(), pieces.len() + 1);
        let mut target = None;
        match (statement, open.last().copied()) {
            (Statement::If, _) => open.push((statement, this)),
            (Statement::Else, Some((Statement::If, opener)))
            | (Statement::EndIf, Some((Statement::If | Statement::Else, opener))) => {
                pieces[opener].target = Some(next);
                open.pop();
                open.extend((statement == Statement::Else).then_some((statement, this)));
            }
            (Statement::Loop, _) => {
                open.push((statement, this));
                loops.push((next, Vec::new()));
            }
            (Statement::Break, _) => loops.last_mut().ok_or_else(stray)?.1.push(this),
            (Statement::Continue, _) => target = Some(loops.last().ok_or_else(stray)?.0),
            (Statement::EndLoop, Some((Statement::Loop, _))) => {
                let (head, breaks) = loops.pop().ok_or_else(stray)?;
                breaks.into_iter().for_each(|piece| pieces[piece].target = Some(next));
                open.pop();
                target = Some(head);
            }
            _ => return Err(stray()),
        }
        let falls_through = matches!(statement, Statement::If | Statement::EndIf | Statement::Loop);
        pieces.push(Piece { sites: start..site + 1, target, falls_through });
        start = site + 1;
    }
    if let Some(&(_, opener)) = open.last() {
        return Err(DecodeError::Invalid(format!("{} is never closed", ops[pieces[opener].sites.end - 1].opcode())));
    }
    pieces.push(Piece { sites: start..sites.end, target: None, falls_through: true });
    Ok(pieces)
}
