//! Selection: the condition is never negated, and bits that both arms share stand outside.

use super::condition::{Facts, without_conjunct};
use super::known::{Known, edge};
use crate::bits::{Binary, mask};
use crate::node::{Kind, Node};

pub(super) fn select(condition: Node, then: Node, otherwise: Node) -> Option<Node> {
    if condition == Node::TRUE || then == otherwise {
        return Some(then);
    }
    if condition == Node::FALSE {
        return Some(otherwise);
    }
    if let Some(opposite) = condition.inverted() {
        return Some(opposite.select(otherwise, then));
    }
    decided(condition, then, otherwise)
        .or_else(|| decided(!condition, otherwise, then))
        .or_else(|| as_logic(condition, then, otherwise))
        .or_else(|| shared_bits(condition, then, otherwise))
        .or_else(|| of_equals(condition, then, otherwise))
}

/// Simplifies an arm that is chosen where `condition` holds.
fn decided(condition: Node, arm: Node, other: Node) -> Option<Node> {
    if arm.width() == 1 {
        match arm.as_constant().map(|bit| bit == 1).or_else(|| Facts::new(condition).decide(arm)) {
            Some(true) if arm.is_constant() || !condition.is_undefined() => return Some(condition | other),
            Some(false) if arm.is_constant() || !condition.is_undefined() => return Some(!condition & other),
            _ => {}
        }
        if let Some(rest) = without_conjunct(arm, condition) {
            return Some(condition.select(rest, other));
        }
    }
    let Kind::Select(inner, a, b) = arm.kind() else { return None };
    match Facts::new(condition).decide(inner) {
        Some(holds) => Some(condition.select(if holds { a } else { b }, other)),
        None if b == other => Some((condition & inner).select(a, other)),
        None if a == other => Some((condition & !inner).select(b, other)),
        None => None,
    }
}

fn as_logic(condition: Node, then: Node, otherwise: Node) -> Option<Node> {
    let width = then.width();
    match (then.as_constant(), otherwise.as_constant()) {
        (Some(ones), Some(0)) if ones == mask(width) => Some(condition.sext(width)),
        (Some(0), Some(ones)) if ones == mask(width) => Some((!condition).sext(width)),
        _ if width == 1 && (then.inverted() == Some(otherwise) || otherwise.inverted() == Some(then)) => {
            Some(condition ^ otherwise)
        }
        _ => None,
    }
}

fn shared_bits(condition: Node, then: Node, otherwise: Node) -> Option<Node> {
    let cut =
        edge(Known::of(then).agreeing(Known::of(otherwise)), then.width()).or_else(|| shared_part(then, otherwise))?;
    let high = condition.select(then.above(cut), otherwise.above(cut));
    Some(high.concat(condition.select(then.extract(0, cut), otherwise.extract(0, cut))))
}

/// Where to cut so that a part at either end of a concatenation, which the other value has too, stands alone.
pub(super) fn shared_part(a: Node, b: Node) -> Option<u32> {
    [(a, b), (b, a)].into_iter().find_map(|(parted, other)| {
        let Kind::Concat(top, mut bottom) = parted.kind() else { return None };
        if other.above(bottom.width()) == top {
            return Some(bottom.width());
        }
        while let Kind::Concat(_, lower) = bottom.kind() {
            bottom = lower;
        }
        (other.extract(0, bottom.width()) == bottom).then(|| bottom.width())
    })
}

/// `a == b ? a : b` is `b`.
fn of_equals(condition: Node, then: Node, otherwise: Node) -> Option<Node> {
    let compared = condition.operands_of(Binary::Equal)?;
    if condition.is_undefined() {
        return None;
    }
    (compared == (then, otherwise) || compared == (otherwise, then)).then_some(otherwise)
}
