//! Every function of up to some length over an alphabet, each with a number.
//!
//! Interchangeable registers are first named in their given order, and `%last` comes after some `%new`. What a
//! prefix has done of this is its [`State`], so the functions can be counted, and found by number, without a walk
//! through them.

use std::collections::HashMap;

use passproof_mir::{Block, Function, Instruction, Name, Operand, Register, VirtualRegisters};
use passproof_semantics::{Op, Target, annotate_liveness, is_legal};

use crate::Alphabet;
use crate::alphabet::expand;

const NEW: &str = "%1000";
const LAST: &str = "%1001";

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct State {
    /// How many of the interchangeable sets have been named.
    named: usize,
    has_last: bool,
}

struct Letter {
    instruction: Instruction,
    /// The interchangeable sets that it names, in order.
    sets: Vec<usize>,
    /// The class of its `%new`, and whether that can be `%last`.
    result: Option<(Name, bool)>,
    needs_last: bool,
}

impl Letter {
    fn after(&self, state: State) -> Option<State> {
        let named = self.sets.iter().try_fold(state.named, |named, &set| (set <= named).then(|| named.max(set + 1)))?;
        let has_last = state.has_last || self.result.is_some_and(|(_, is_word)| is_word);
        (state.has_last || !self.needs_last).then_some(State { named, has_last })
    }
}

pub struct Enumeration {
    target: Target,
    /// The opening.
    start: Function,
    letters: Vec<Letter>,
    closing: Instruction,
    /// By length: in how many ways a state goes on for just so many letters.
    ways: Vec<HashMap<State, u64>>,
}

fn parse(text: &str, classes: &mut VirtualRegisters) -> Instruction {
    let text = text.replace("%new", NEW).replace("%last", LAST);
    Instruction::parse_with_classes(&text, classes).expect("an alphabet is well-formed")
}

fn register(text: &str) -> Register {
    text.strip_prefix('%')
        .and_then(|number| number.parse().ok())
        .map_or_else(|| Register::physical(&text[1..]), Register::numbered)
}

/// `None` if the subtarget has no such instruction.
fn letter(text: &str, alphabet: &Alphabet, start: &Function, target: &Target) -> Option<Letter> {
    let mut classes = start.classes.clone();
    let mut instruction = parse(text, &mut classes);
    // The opening's first register stands in for `%last`.
    classes.extend(
        register(LAST).as_virtual().zip(Register::numbered(0).as_virtual().and_then(|id| classes.get(&id).copied())),
    );
    let op = Op::decode(&instruction, &classes, target).ok().filter(|op| is_legal(op, target))?;
    let new = op.defs().find(|(def, _)| def.register == register(NEW));
    let result =
        new.and_then(|(def, storage)| Some((*classes.get(&def.register.as_virtual()?)?, storage.bits() == 32)));
    let (row, explicit) = (op.row?, op.list(0).end);
    instruction.operands.splice(explicit..explicit, row.implicit.iter().copied().map(Operand::from));
    let set_of = |named: Register| {
        alphabet.interchangeable.iter().position(|set| set.split(' ').any(|member| register(member) == named))
    };
    let sets = instruction.registers().filter_map(|operand| set_of(operand.register)).collect();
    Some(Letter { needs_last: text.contains("%last"), instruction, sets, result })
}

impl Enumeration {
    /// `None` if the functions are too many to count.
    pub fn new(alphabet: &Alphabet, target: &Target, bound: usize) -> Option<Self> {
        let mut start = Function { tracks_liveness: !alphabet.ignores_liveness, ..Function::default() };
        let instructions = alphabet.opening.lines().map(|line| parse(line, &mut start.classes)).collect();
        start.blocks.push(Block { instructions, ..Block::default() });
        let texts = alphabet.patterns.lines().flat_map(expand);
        let letters: Vec<Letter> = texts.filter_map(|text| letter(&text, alphabet, &start, target)).collect();
        let states = (0..=alphabet.interchangeable.len())
            .flat_map(|named| [false, true].map(|has_last| State { named, has_last }));
        let mut ways: Vec<HashMap<State, u64>> = vec![states.clone().map(|state| (state, 1)).collect()];
        for length in 0..bound {
            let longer = |state: State| {
                let mut each = letters.iter().filter_map(|letter| Some(ways[length][&letter.after(state)?]));
                Some((state, each.try_fold(0, u64::checked_add).filter(|&sum| sum < 1 << 53)?))
            };
            ways.push(states.clone().map(longer).collect::<Option<_>>()?);
        }
        let closing = parse(&alphabet.closing, &mut start.classes);
        Some(Self { target: target.clone(), start, letters, closing, ways })
    }

    /// How many instructions the patterns stand for on this subtarget.
    pub fn letters(&self) -> usize {
        self.letters.len()
    }

    pub fn count(&self) -> u64 {
        self.ways[1..].iter().map(|ways| ways[&State::default()]).sum()
    }

    /// The letters of the function with this number. Shorter functions come first.
    fn word(&self, mut index: u64) -> Vec<&Letter> {
        let mut is_among = |count: u64| index.checked_sub(count).map(|rest| index = rest).is_none();
        let mut state = State::default();
        let length = (1..self.ways.len()).find(|&length| is_among(self.ways[length][&state])).unwrap_or(0);
        let pick = |left: usize| {
            let mut options = self.letters.iter().filter_map(|letter| Some((letter, letter.after(state)?)));
            let (letter, next) = options.find(|(_, next)| is_among(self.ways[left][next]))?;
            state = next;
            Some(letter)
        };
        (0..length).rev().filter_map(pick).collect()
    }

    pub fn function(&self, index: u64) -> Function {
        let mut function = Function { name: format!("f{index}"), ..self.start.clone() };
        let (mut closing, mut last) = (self.closing.clone(), Register::None);
        for letter in self.word(index) {
            let (mut instruction, new) =
                (letter.instruction.clone(), Register::numbered(function.classes.len() as u32));
            for operand in &mut instruction.operands {
                match operand {
                    Operand::Register(own) if own.register == register(NEW) => own.register = new,
                    Operand::Register(own) if own.register == register(LAST) => own.register = last,
                    _ => {}
                }
            }
            if let Some((class, is_word)) = letter.result {
                function.classes.extend(new.as_virtual().map(|id| (id, class)));
                closing.operands.push(new.used().implicit().into());
                last = if is_word { new } else { last };
            }
            function.blocks[0].instructions.push(instruction);
        }
        function.blocks[0].instructions.push(closing);
        if function.tracks_liveness {
            // A function that cannot be decoded is the checker's to report.
            _ = annotate_liveness(&mut function, &self.target, || true);
        }
        function
    }
}

#[cfg(all(test, feature = "hexagon"))]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_function_comes_once_up_to_renaming() {
        let target = Target::new("hexagon", "", "").unwrap();
        let alphabet = Alphabet {
            patterns: "{$r0|$r1} = A2_tfr {$r0|$r1|$r4}\n$r4 = A2_tfrsi 1".into(),
            closing: "A2_nop".into(),
            ignores_liveness: true,
            ..Alphabet::default()
        };
        let all = |alphabet: &Alphabet| {
            let enumeration = Enumeration::new(alphabet, &target, 3).unwrap();
            let text = |index| enumeration.function(index).instructions().map(|it| format!("{it};")).collect();
            (0..enumeration.count()).map(text).collect::<Vec<String>>()
        };
        let whole: HashSet<String> = all(&alphabet).into_iter().collect();
        assert_eq!(whole.len(), 7 + 7 * 7 + 7 * 7 * 7);
        let taken = all(&Alphabet { interchangeable: &["$r0", "$r1"], ..alphabet.clone() });
        // Three functions name neither register.
        assert_eq!(taken.len(), (whole.len() + 3) / 2);
        let swapped = taken.iter().map(|text| text.replace("r0", "#").replace("r1", "r0").replace('#', "r1"));
        assert_eq!(swapped.chain(taken.clone()).collect::<HashSet<_>>(), whole);
        assert!(Enumeration::new(&alphabet, &target, 30).is_none());
    }
}
