//! Clauses, structured control flow, and the jumps that precede it.

use passproof_smt::Term;

use super::registers::FILE;
use crate::{Field, Machine, Op, Program, Range, Row, Statement, Trait};

/// The fields that lock a buffer's lines into each bank of the constant cache.
const LOCKS: [(&str, &str); 2] = [("kcache_bank0", "kcache_addr0"), ("kcache_bank1", "kcache_addr1")];

pub(super) fn is_clause(op: &Op) -> bool {
    op.has("kcache_bank0")
}

/// Whether `r600cf` has made the final program: control-flow words, and then the clauses that they point to, with
/// neither bundles nor markers.
pub(super) fn is_finalized(program: &Program) -> bool {
    program.ops.iter().any(|op| op.opcode() == "ALU_CLAUSE" || op.opcode().starts_with("CF_END"))
}

/// If-conversion disables the marker of a clause that it joins to the one before.
pub(super) fn is_disabled_clause(op: &Op) -> bool {
    op.opcode() == "CF_ALU" && op.immediate("enabled") == Some(0)
}

fn clause(opcode: &str, meaning: fn(&mut Machine)) -> Row {
    let cache = ["kcache_bank0", "kcache_bank1", "kcache_mode0", "kcache_mode1", "kcache_addr0", "kcache_addr1"];
    let names = ["addr"].into_iter().chain(cache).chain(["count", "enabled"]);
    Row::new(opcode, names.map(|name| Field::immediate(name, Range::ANY)), meaning)
}

fn begin_clause(m: &mut Machine) {
    if is_disabled_clause(m.op()) {
        return;
    }
    for ((buffer, line), lock) in LOCKS.into_iter().zip(&FILE.locks) {
        let window = m.get_as(buffer, 16).concat(m.get_as(line, 16));
        m.write(lock, window);
    }
    m.write(&FILE.queue_length, Term::zero(8));
}

fn push_and_begin_clause(m: &mut Machine) {
    m.effect("push the execute mask", &[]);
    begin_clause(m);
}

fn skip_unless_set(m: &mut Machine) {
    let is_set = m.get_as("condition", 1);
    m.when(!is_set, Machine::jump_structured);
}

fn jump_if_set(m: &mut Machine) {
    let is_set = m.get_as("condition", 1);
    m.jump_if(is_set, "target");
}

fn jump_if_nonzero(m: &mut Machine) {
    let value = m.get_as("condition", 32);
    m.jump_if(value.is_nonzero(), "target");
}

pub(super) fn rows() -> Vec<Row> {
    let (target, condition) = (Field::block("target"), Field::any("condition"));
    let marker = |opcode, statement: Statement| Row::new(opcode, [], |_| {}).fact(statement);
    let leap = |opcode, statement: Statement| {
        Row::new(opcode, [], |m| m.jump_structured()).fact(statement).with(Trait::Branch)
    };
    vec![
        clause("CF_ALU", begin_clause),
        clause("CF_ALU_PUSH_BEFORE", push_and_begin_clause),
        Row::new("IF_PREDICATE_SET", [condition], skip_unless_set).fact(Statement::If).with(Trait::Branch),
        leap("ELSE", Statement::Else),
        marker("ENDIF", Statement::EndIf),
        marker("WHILELOOP", Statement::Loop),
        leap("BREAK", Statement::Break),
        leap("CONTINUE", Statement::Continue),
        leap("ENDLOOP", Statement::EndLoop),
        Row::new("JUMP", [target], |m| m.jump("target")).with(Trait::Branch).with(Trait::Barrier),
        Row::new("JUMP_COND", [target, condition], jump_if_set).with(Trait::Branch),
        Row::new("BRANCH", [target], |m| m.jump("target")).with(Trait::Branch).with(Trait::Barrier),
        Row::new("BRANCH_COND_i32", [target, condition], jump_if_nonzero).with(Trait::Branch),
        Row::new("RETURN", [Field::list("results")], |m| m.return_to(None)).with(Trait::Return),
    ]
}
