//! Jumps, calls, returns and hardware loops.

use passproof_smt::{Symbol, Term};

use super::Unary;
use crate::targets::hexagon::definition::Definition;
use crate::targets::hexagon::form::Unit::{Control, Endloop, Jump};
use crate::targets::hexagon::form::{Form, Mark};
use crate::targets::hexagon::registers::named;
use crate::{Machine, Trait};

pub(super) fn rows() -> Vec<Definition> {
    [jumps(), calls(), new_value_jumps(), zero_tests(), loops()].concat()
}

fn branching(definition: Definition) -> Definition {
    definition.writes(&["pc"]).with(Trait::Branch)
}

fn jump(m: &mut Machine) {
    m.jump("target");
}

fn leaving(definition: Definition) -> Definition {
    definition.with(Trait::Call).with(Trait::Return)
}

fn tail_call(m: &mut Machine, callee: Term) {
    let link = m.read_new(&named("r31"));
    m.tail_call(&[callee, link]);
}

/// It leaves the function unless the block has a successor besides the one that it falls through to.
fn jump_register(m: &mut Machine, address: Term) {
    let program = m.program();
    let falls_through = m.op().fact::<Form>().is_some_and(|form| form.predicate.is_some());
    match program.blocks[program.block_of(m.site())].successors.len() > usize::from(falls_through) {
        true => m.jump_indirect(&[address]),
        false => tail_call(m, address),
    }
}

fn jumps() -> Vec<Definition> {
    let direct = branching(Jump.action("J2_jump", "jump #r22", |m, []| jump(m)));
    let to_function = leaving(branching(Jump.action("J2_jump", "jump #a22", |m, []| {
        let callee = m.get("callee");
        tail_call(m, callee);
    })));
    let [direct, to_function] = [direct, to_function]
        .map(|jump| jump.in_slots(&[0, 1, 2, 3]).marked(Mark::MayBranchSecond).with(Trait::Barrier));
    let indirect = branching(Jump.action("J2_jumpr", "jumpr Rs", |m, [s]| jump_register(m, s)));
    let returning = Jump.action("PS_jmpret", "jumpr Rs", |m, [s]| m.return_to(Some(s))).writes(&["pc"]);
    let [indirect, returning] =
        [indirect, returning.with(Trait::Return)].map(|jump| jump.in_slots(&[2]).with(Trait::Barrier));
    let mut all = vec![
        to_function.renamed("PS_tailcall_i", "jump #a22").writes(&[]).marked(Mark::Pseudo),
        leaving(indirect.renamed("PS_tailcall_r", "jumpr Rs")).marked(Mark::Pseudo),
    ];
    all.extend(hinted(&direct.clone().marked(Mark::MayBranchFirst), "J2_jump", "jump", "#r15"));
    all.extend(hinted(&to_function.clone().marked(Mark::MayBranchFirst), "J2_jump", "jump", "#a15"));
    all.extend(hinted(&leaving(indirect.clone()), "J2_jumpr", "jumpr", "Rs"));
    all.extend(hinted(&returning, "PS_jmpret", "jumpr", "Rs"));
    all.extend([direct, to_function, indirect, returning]);
    all
}

/// The conditional forms of a jump, each with a hint that it is taken or not.
fn hinted(jump: &Definition, opcode: &str, mnemonic: &str, target: &str) -> Vec<Definition> {
    let mut all = Vec::new();
    for (suffix, hint) in [("", "nt"), ("pt", "t")] {
        let plain = jump.renamed("", &format!("{mnemonic}:{hint} {target}"));
        let [taken, not_taken, new @ ..] = plain.conditional(|sense, new| format!("{opcode}{sense}{new}{suffix}"));
        all.extend(new);
        match (hint, opcode) {
            ("nt", _) => all.extend([taken, not_taken]),
            (_, "PS_jmpret") => {}
            _ => all.extend([taken.since(60), not_taken.since(60)]),
        }
    }
    all
}

fn calls() -> Vec<Definition> {
    let direct = Jump.action("J2_call", "call #a22", |m, []| {
        let callee = m.get("callee");
        m.call(&[callee]);
    });
    let indirect = Jump.action("J2_callr", "callr Rs", |m, [s]| m.call(&[s])).in_slots(&[2]);
    let [direct, indirect] = [direct.marked(Mark::MayBranchSecond), indirect]
        .map(|call| call.with(Trait::Call).writes(&["pc", "r31"]).reads(&["r29"]));
    let mut all = vec![
        direct.renamed("PS_call_nr", "call #a22"),
        indirect.renamed("PS_callr_nr", "callr Rs"),
        // A symbol here is relative to the packet, so that the sum is its address.
        Control
            .value_with("C4_addipc", "Rd=add(pc,#u6x)", |m, [address]| {
                if m.op().immediate(1).is_some() {
                    m.unsupported("a number, whose sum depends on where the packet lies");
                }
                address
            })
            .in_slots(&[3]),
    ];
    for sense in ["t", "f"] {
        all.push(direct.predicated(&format!("J2_call{sense}"), sense, "").marked(Mark::MayBranchFirst));
        all.push(indirect.predicated(&format!("J2_callr{sense}"), sense, ""));
    }
    all.extend([direct, indirect]);
    all
}

fn new_value_jumps() -> Vec<Definition> {
    type Test = fn(&[Term]) -> Term;
    let tests: [(&str, &str, Test); 11] = [
        ("cmpeq", "cmp.eq(Ns.new,Rt)", |s| s[0].equals(s[1])),
        ("cmpeqi", "cmp.eq(Ns.new,#U5)", |s| s[0].equals(s[1])),
        ("cmpeqn1", "cmp.eq(Ns.new,#-1)", |s| s[0].equals(s[1])),
        ("cmpgt", "cmp.gt(Ns.new,Rt)", |s| s[0].sgt(s[1])),
        ("cmpgti", "cmp.gt(Ns.new,#U5)", |s| s[0].sgt(s[1])),
        ("cmpgtn1", "cmp.gt(Ns.new,#-1)", |s| s[0].sgt(s[1])),
        ("cmpgtu", "cmp.gtu(Ns.new,Rt)", |s| s[0].ugt(s[1])),
        ("cmpgtui", "cmp.gtu(Ns.new,#U5)", |s| s[0].ugt(s[1])),
        ("cmplt", "cmp.gt(Rt,Ns.new)", |s| s[0].sgt(s[1])),
        ("cmpltu", "cmp.gtu(Rt,Ns.new)", |s| s[0].ugt(s[1])),
        ("tstbit0", "tstbit(Ns.new,#0)", |s| s[0].bit_at(0)),
    ];
    let mut all = Vec::new();
    for (name, test, holds) in tests {
        for (sense, not, hint) in [("t", "", "t"), ("t", "", "nt"), ("f", "!", "t"), ("f", "!", "nt")] {
            let opcode = format!("J4_{name}_{sense}_jumpnv_{hint}");
            let definition = Jump.variadic(&opcode, &format!("if ({not}{test}) jump:{hint} #r9"), move |m, sources| {
                m.when(if not.is_empty() { holds(sources) } else { !holds(sources) }, jump);
            });
            all.push(branching(definition).in_slots(&[0]).marked(Mark::NoStoreInSlot1));
        }
    }
    all
}

/// LLVM's names for the first two are the wrong way round.
fn zero_tests() -> Vec<Definition> {
    let tests: [(&str, &str, Unary); 4] = [
        ("z", "!=", Term::is_nonzero),
        ("nz", "==", Term::is_zero),
        ("gtez", ">=", |s| s.sge(0)),
        ("ltez", "<=", |s| s.sle(0)),
    ];
    let forms = tests.map(|(name, relation, holds)| {
        [("", "nt"), ("pt", "t")].map(|(suffix, hint)| {
            let (opcode, syntax) = (format!("J2_jumpr{name}{suffix}"), format!("if (Rs{relation}#0) jump:{hint} #r13"));
            let definition = Control.action(&opcode, &syntax, move |m, [s]| m.when(holds(s), jump));
            branching(definition).in_slots(&[3]).marked(Mark::MayBranchFirst).marked(Mark::MayBranchSecond)
        })
    });
    forms.concat()
}

/// Where one packet ends both loops, the outer one counts only once the inner one is done.
fn ends_inner_loop(m: &Machine) -> bool {
    let (program, site) = (m.program(), m.site());
    let packet = program.blocks[program.block_of(site)].bundles.iter().find(|it| it.sites().contains(&site));
    packet.is_some_and(|packet| program.ops[packet.sites()].iter().any(|op| op.opcode() == "ENDLOOP0"))
}

/// A loop goes back to the block that its `ENDLOOP` names. The rule `loop-start` ties that to the set-up.
fn loops() -> Vec<Definition> {
    const SET_UP: [&[&str]; 2] = [&["lc0", "sa0", "usr"], &["lc1", "sa1"]];
    const WRITTEN_AT_END: [&[&str]; 2] = [&["pc", "lc0"], &["pc", "lc1"]];
    const READ_AT_END: [&[&str]; 2] = [&["sa0", "lc0"], &["sa1", "lc1"]];
    let mut all = Vec::new();
    for (level, registers) in SET_UP.into_iter().enumerate() {
        let (count, start) = (registers[0], registers[1]);
        for (kind, trips) in [('i', "#U10"), ('r', "Rs")] {
            let (opcode, syntax) = (format!("J2_loop{level}{kind}"), format!("loop{level}(#r7,{trips})"));
            let set_up = Control.action(&opcode, &syntax, move |m, [trips]| {
                m.write(&named(count), trips);
                m.write(&named(start), Term::variable(Symbol::new("loop start", level as u64), 32));
            });
            let set_up = set_up.in_slots(&[3]).writes(registers).marked(Mark::SetsUpLoop);
            all.push(
                set_up.renamed(&format!("{opcode}ext"), &syntax).marked(Mark::AlwaysExtended).marked(Mark::Pseudo),
            );
            all.push(set_up);
        }
        let end = Endloop.action(&format!("ENDLOOP{level}"), "endloop #r30", move |m, []| {
            let left = m.read(&named(count));
            if level == 1 && ends_inner_loop(m) {
                let inner = m.read(&named("lc0"));
                m.only_if(inner.ule(1));
            }
            m.only_if(left.ugt(1));
            m.write(&named(count), left - 1);
            m.jump("target");
        });
        all.push(end.writes(WRITTEN_AT_END[level]).reads(READ_AT_END[level]).marked(Mark::Pseudo));
    }
    all
}
