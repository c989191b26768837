//! Random terms that a seed rebuilds in any scope. They reuse their parts, so that rules find something to match.

use passproof_smt::{FunctionKind, Memory, Symbol, Term};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

type Binary = fn(Term, Term) -> Term;

const LINEAR: &[Binary] = &[|a, b| a + b, |a, b| a - b, |a, _| -a, |a, _| !a];
const BITWISE: &[Binary] = &[|a, b| a & b, |a, b| a | b, |a, b| a ^ b, |a, _| !a];
const SCALING: &[Binary] =
    &[|a, b| a * b, |a, b| a << b, |a, b| a >> b, Term::ashr, Term::rotate_left, Term::rotate_right];
const RARE: &[Binary] = &[
    Term::udiv,
    Term::urem,
    Term::sdiv,
    Term::srem,
    Term::umin,
    Term::smax,
    |a, _| a.abs(),
    |a, _| a.count_ones(),
    |a, _| a.leading_zeros(),
    |a, _| a.trailing_zeros(),
    |a, b| Term::apply(FunctionKind::Modelled, Symbol::new("f", 0), &[a, b], a.width()),
];
const TESTS: &[Binary] = &[
    Term::equals,
    Term::differs,
    Term::ult,
    Term::ule,
    Term::slt,
    Term::sge,
    Term::carry,
    Term::add_overflows,
    Term::sub_overflows,
    Term::bit_of,
];

pub struct Recipe {
    random: ChaCha8Rng,
    /// Every term made so far.
    pub terms: Vec<Term>,
    memory: Memory,
    word: u32,
    /// The kinds of step that this seed takes. Few kinds meet one another more often.
    steps: Vec<u32>,
}

impl Recipe {
    pub fn new(seed: u64, words: &[u32], length: usize, with_undefined: bool) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let word = *words.choose(&mut random).unwrap();
        let steps = (0..random.random_range(2..8)).map(|_| random.random_range(0..14)).collect();
        let inputs = [("x", word), ("y", word), ("z", word), ("p", 1), ("q", 1)];
        let mut terms = inputs.map(|(name, width)| Term::variable(Symbol::new(name, 0), width)).to_vec();
        terms.extend(with_undefined.then(|| Term::undefined(Symbol::new("u", 0), word)));
        let memory = Memory::variable(Symbol::new("memory", 0), word.max(5));
        let mut recipe = Self { random, terms, memory, word, steps };
        for _ in 0..length {
            let term = recipe.step();
            recipe.terms.push(term);
        }
        recipe
    }

    fn constant(&mut self, width: u32) -> Term {
        let power = 1u128 << self.random.random_range(0..width);
        let small = self.random.random_range(0..9u128);
        let choices = [small, small.wrapping_neg(), power, power - 1, power.wrapping_neg(), self.random.random()];
        Term::constant(*choices.choose(&mut self.random).unwrap(), width)
    }

    fn any(&mut self) -> Term {
        let recent = if self.random.random() { self.terms.len().saturating_sub(4) } else { 0 };
        *self.terms[recent..].choose(&mut self.random).unwrap()
    }

    fn sized(&mut self, width: u32) -> Term {
        let tries: Vec<Term> = (0..3).map(|_| self.any()).collect();
        tries.iter().find(|term| term.width() == width).copied().unwrap_or_else(|| tries[0].resize(width))
    }

    fn binary(&mut self, table: &[Binary], a: Term, constant_chance: f64) -> Term {
        let b = if self.random.random_bool(constant_chance) { self.constant(a.width()) } else { self.sized(a.width()) };
        let operation = table.choose(&mut self.random).unwrap();
        if self.random.random_bool(0.2) { operation(b, a) } else { operation(a, b) }
    }

    fn address(&mut self) -> Term {
        let base = if self.random.random_bool(0.8) { self.terms[0] } else { self.any() };
        base.resize(self.word.max(5)) + self.random.random_range(-4..5i64)
    }

    fn step(&mut self) -> Term {
        let (a, condition) = (self.any(), self.sized(1));
        let (width, word) = (a.width(), self.word);
        let cut = self.random.random_range(0..width);
        match *self.steps.choose(&mut self.random).unwrap() {
            0 => self.binary(LINEAR, a, 0.3),
            1 => self.binary(BITWISE, a, 0.4),
            2 => self.binary(SCALING, a, 0.8),
            3 => self.binary(RARE, a, 0.4),
            4 => self.binary(TESTS, a, 0.4),
            5 => self.binary(BITWISE, condition, 0.0),
            6 if self.random.random_bool(0.3) => condition.select(self.constant(width), self.constant(width)),
            6 => condition.select(a, self.sized(width)),
            7 => a.extract(cut, self.random.random_range(1..=width - cut)),
            8 if width < word => {
                if self.random.random() {
                    a.sext(word)
                } else {
                    a.zext(word)
                }
            }
            8 => a.insert(cut, self.sized(width - cut)),
            9 if cut > 0 => a.extract(cut, width - cut).concat(self.sized(width).truncate(cut)),
            9 => a.with_bit(self.any(), condition),
            10 if width <= word.min(64) => {
                let (b, c) = (self.sized(width), self.sized(width));
                let low = if self.random.random() { self.constant(width) } else { self.sized(width) };
                b.add_with_carry(c, a.carry(low)).0.concat(a + low)
            }
            10 | 11 => {
                let bytes = self.random.random_range(1..=4);
                let guard = if self.random.random() { condition } else { Term::bit(true) };
                self.memory = self.memory.store(self.address(), a.resize(8 * bytes), guard);
                let loaded = self.memory.load(self.address(), self.random.random_range(1..=4));
                // Narrow words are for Z3, which cannot afford wide products.
                if word < 8 {
                    loaded.extract(self.random.random_range(0..=loaded.width() - word), word)
                } else {
                    loaded
                }
            }
            12 => condition.select(a.given(condition), self.sized(width).given(!condition)),
            _ => {
                let (base, offset) = a.split_offset();
                base.unwrap_or(Term::zero(width)) + Term::constant(offset, width)
            }
        }
    }
}
