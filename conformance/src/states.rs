//! Start states: random and boundary values, steered so that every access and jump has somewhere to go.

use passproof_semantics::Term;
use passproof_smt::{Evaluator, Symbol, Valuation, inputs_of};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use crate::emulator::Words;
use crate::image::{Cell, Part};
use crate::model::{Model, Touch, Unusable, Write, variable};

/// How often a state may be corrected before another is drawn.
const CORRECTIONS: usize = 6;
const DRAWS: usize = 60;

/// The runs of one case: the words that each sets, and what the model says that it writes.
#[derive(Default)]
pub(crate) struct Runs {
    pub starts: Vec<Words>,
    pub predictions: Vec<Vec<Write>>,
}

pub(crate) struct Sampler<'a> {
    model: &'a Model<'a>,
    rng: &'a mut SmallRng,
    state: Valuation,
    image: Vec<u32>,
    /// The words of the image that have been set since the last run.
    changed: Vec<usize>,
    /// The values of this state so far, for others to equal.
    drawn: Vec<u128>,
}

impl<'a> Sampler<'a> {
    /// `masks` has the bits of the image that may be set.
    pub fn new(model: &'a Model, masks: &[u32], state: Valuation, rng: &'a mut SmallRng) -> Self {
        let image = masks.iter().map(|mask| rng.random::<u32>() & mask).collect();
        Self { model, rng, state, image, changed: (0..masks.len()).collect(), drawn: Vec::new() }
    }

    pub fn runs(mut self, count: usize) -> Result<Runs, Unusable> {
        let mut runs = Runs::default();
        for _ in 0..count {
            let writes = (0..DRAWS).find_map(|_| self.draw().transpose());
            runs.predictions.push(writes.ok_or_else(|| "no state gives it somewhere to go".to_owned())??);
            self.changed.sort_unstable();
            self.changed.dedup();
            runs.starts.push(self.changed.drain(..).map(|word| (word, self.image[word])).collect());
        }
        Ok(runs)
    }

    fn draw(&mut self) -> Result<Option<Vec<Write>>, Unusable> {
        self.drawn.clear();
        self.state.bytes.clear();
        for &cell in &self.model.inputs {
            let value = self.value(cell.place.bits());
            self.set_register(cell, value);
        }
        let is_right = (0..CORRECTIONS).map_while(|_| self.correct()).any(|is_right| is_right);
        match is_right.then(|| self.model.predict(&self.state)) {
            Some(Err(Unusable::Uninterpreted)) if self.model.rounds => Ok(None),
            prediction => prediction.unwrap_or(Ok(None)),
        }
    }

    /// Mends the first thing that is wrong with the state, or returns true if nothing is.
    fn correct(&mut self) -> Option<bool> {
        let model = self.model;
        let mut evaluator = Evaluator::new(&self.state);
        let mut touched = Vec::with_capacity(model.touches.len());
        for touch in &model.touches {
            if evaluator.holds(touch.access.guard) {
                touched.push((touch, evaluator.eval(touch.access.address).bits));
            }
        }
        let exit = model.endings.iter().find(|ending| evaluator.holds(ending.condition))?.address;
        let stray_exit = exit.filter(|&address| evaluator.eval(address).bits != model.pad);
        let is_stray = |(touch, address): &&(&Touch, u128)| {
            !model.layout.holds(*address, touch.access.bytes) || address % u128::from(touch.access.alignment) != 0
        };
        if let Some((touch, _)) = touched.iter().find(is_stray) {
            let goal = self.address_for(touch);
            return self.steer(touch.access.address, goal).map(|()| false);
        }
        let is_filled = touched.iter().fold(true, |all, &(touch, address)| !self.fill(touch, address) & all);
        match stray_exit {
            // What memory now holds may decide a guard or the exit.
            _ if !is_filled => Some(false),
            Some(address) => self.steer(address, model.pad).or_else(|| self.plant_pad(&touched)).map(|()| false),
            None => Some(true),
        }
    }

    /// Near the middle of the window, so that accesses often overlap, and half of the time only as aligned as needed.
    fn address_for(&mut self, touch: &Touch) -> u128 {
        let natural = if self.rng.random() { touch.access.bytes.next_power_of_two() } else { 1 };
        let address = self.model.layout.middle() + self.rng.random_range(0..24);
        address - address % u128::from(natural.max(touch.access.alignment))
    }

    /// Changes one register so that `term` becomes `goal`. Addresses are sums, scaled or not, or scrambled by XOR.
    fn steer(&mut self, term: Term, goal: u128) -> Option<()> {
        let symbols = inputs_of(&[term]);
        let is_knob = |cell: &&Cell| cell.place.bits() >= 32 && symbols.iter().any(|(it, _)| *it == variable(cell));
        let mut knobs: Vec<&Cell> = self.model.inputs.iter().copied().filter(is_knob).collect();
        let turn = self.rng.random_range(0..knobs.len().max(1));
        knobs.rotate_left(turn);
        let (current, wrap) = (self.evaluate(term), u128::MAX >> (128 - term.width()));
        for cell in knobs {
            let old = cell.read(&self.image);
            let mut with = |value: u128| {
                self.set_register(cell, value);
                self.evaluate(term)
            };
            let distance = goal.wrapping_sub(current) & wrap;
            if with(old + distance) == goal || with(old ^ current ^ goal) == goal {
                return Some(());
            }
            let slope = with(old + 1).wrapping_sub(current) & wrap;
            if slope != 0 && with(old.wrapping_add(quotient(distance, slope))) == goal {
                return Some(());
            }
            with(old);
        }
        None
    }

    /// For a return address that is loaded, which is the last word of its list.
    fn plant_pad(&mut self, touched: &[(&Touch, u128)]) -> Option<()> {
        let &(touch, address) = touched.last()?;
        let unused = 128 - 8 * touch.access.bytes;
        let pad = self.model.pad;
        self.set_memory(touch, address, if self.model.layout.is_big_endian { pad.swap_bytes() >> unused } else { pad });
        Some(())
    }

    /// Gives the bytes of an access a value, unless they have one. Returns whether it did.
    fn fill(&mut self, touch: &Touch, address: u128) -> bool {
        let memory = Symbol::new(touch.access.space.name, 0);
        let is_set = |byte: u32| self.state.bytes.contains_key(&(memory, address + u128::from(byte)));
        if touch.is_store() || (0..touch.access.bytes).all(is_set) {
            return false;
        }
        let value = self.value(8 * touch.access.bytes);
        self.set_memory(touch, address, value);
        true
    }

    fn evaluate(&self, term: Term) -> u128 {
        Evaluator::new(&self.state).eval(term).bits
    }

    fn set_part(&mut self, part: Part, value: u128) {
        self.image[part.word] = self.image[part.word] & !part.mask | part.of(value);
        self.changed.push(part.word);
    }

    fn set_register(&mut self, cell: &Cell, value: u128) {
        cell.parts.iter().for_each(|&part| self.set_part(part, value));
        self.state.variables.insert(variable(cell), cell.read(&self.image));
    }

    fn set_memory(&mut self, touch: &Touch, address: u128, value: u128) {
        let memory = Symbol::new(touch.access.space.name, 0);
        for byte in 0..touch.access.bytes {
            let (at, content) = (address + u128::from(byte), value >> (8 * byte));
            let part = self.model.layout.byte(touch.space, at);
            self.set_part(part, content);
            self.state.bytes.insert((memory, at), part.read(&self.image) as u8);
        }
    }

    /// Only the low `bits` bits count.
    fn value(&mut self, bits: u32) -> u128 {
        let nudge = *[0, 0, 0, 1, u128::MAX].choose(self.rng).unwrap_or(&0);
        let value = match self.rng.random_range(0..10) {
            _ if bits < 8 => return self.rng.random(),
            0 | 1 => self.drawn.choose(self.rng).copied().unwrap_or_default().wrapping_add(nudge),
            2 => self.model.constants.choose(self.rng).copied().unwrap_or_default().wrapping_add(nudge),
            3 => self.boundary(bits),
            4..=6 => {
                let lane = bits.min(8 << self.rng.random_range(0..4));
                (0..bits / lane).fold(0, |value, _| value << lane | self.boundary(lane) & u128::MAX >> (128 - lane))
            }
            7 => self.rng.random_range(-70_i128..=70) as u128,
            _ => self.rng.random(),
        };
        self.drawn.push(value);
        value
    }

    fn boundary(&mut self, bits: u32) -> u128 {
        let magnitude: u128 = match self.rng.random_range(0..5) {
            0 => 0,
            1 => 1 << (bits - 1),
            2 => 1 << self.rng.random_range(0..bits),
            3 => self.rng.random_range(0..=2 * u128::from(bits)),
            _ => self.rng.random::<u128>() >> (127 - self.rng.random_range(0..bits)),
        };
        [magnitude, magnitude.wrapping_sub(1), magnitude.wrapping_neg(), !magnitude][self.rng.random_range(0..4)]
    }
}

/// The `x` for which `x * slope` is `distance` modulo a power of two, if there is one.
fn quotient(distance: u128, slope: u128) -> u128 {
    let odd = slope >> slope.trailing_zeros();
    // Each of Newton's steps doubles the number of bits in which the inverse is right.
    let inverse = (0..6).fold(odd, |it, _| it.wrapping_mul(2_u128.wrapping_sub(odd.wrapping_mul(it))));
    (distance >> slope.trailing_zeros()).wrapping_mul(inverse)
}
