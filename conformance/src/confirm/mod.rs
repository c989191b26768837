//! Runs both sides of a finding under QEMU, from its counterexample.

mod lowering;
mod relocation;

use passproof_mir::Function;
use passproof_semantics::{Program, Target};
use passproof_verify::{Counterexample, DifferenceKind};

use crate::emulator::{Emulator, Job, Words};
use crate::image::{Layout, Part};
use crate::{Driver, Error, Tools};
use relocation::Start;

const WINDOW_BYTES: u32 = 1 << 17;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// With what each side left at the counterexample's location.
    Differs { before: u128, after: u128 },
    /// That does not refute the finding: hardware may well give an undefined value the right bits.
    Same,
    /// With the reason.
    NotRun(String),
}

/// Looks at the register or the memory in which `counterexample` says that the two functions differ.
///
/// Pointers in its state are all moved by one amount, to where there is memory.
pub fn confirm(
    tools: &Tools,
    target: &Target,
    functions: [&Function; 2],
    counterexample: &Counterexample,
) -> Result<Confirmation, Error> {
    let plan = match Plan::new(target, functions, counterexample) {
        Ok(plan) => plan,
        Err(reason) => return Ok(Confirmation::NotRun(reason)),
    };
    let mut values = [0; 2];
    for (function, value) in functions.into_iter().zip(&mut values) {
        match plan.run(tools, target, function)? {
            Ok(image) => *value = plan.observed.iter().map(|part| part.read(&image)).sum::<u128>() >> plan.low_bit,
            Err(reason) => return Ok(Confirmation::NotRun(reason)),
        }
    }
    let [before, after] = values.map(|value| value & u128::MAX >> (128 - plan.bits));
    Ok(if before == after { Confirmation::Same } else { Confirmation::Differs { before, after } })
}

struct Plan {
    driver: &'static Driver,
    layout: Layout,
    start: Start,
    /// The location is `bits` bits of the value in these parts, from `low_bit` up.
    observed: Vec<Part>,
    low_bit: u32,
    bits: u32,
}

impl Plan {
    fn new(target: &Target, functions: [&Function; 2], counterexample: &Counterexample) -> Result<Self, String> {
        let decode = |function| Program::decode(function, target).map_err(|error| error.to_string());
        let programs = [decode(functions[0])?, decode(functions[1])?];
        let driver = driver_for(target, &programs).ok_or("QEMU cannot run code for this target")?;
        let layout = Layout::new(driver, target, WINDOW_BYTES);
        let location = counterexample.location.as_str();
        let observed = match counterexample.kind {
            DifferenceKind::Register => register(target, &layout, location),
            DifferenceKind::Memory => memory(&layout, location),
            _ => None,
        };
        let (observed, low_bit, bits) = observed.ok_or("only a difference in a physical register or in memory, at the function's end, shows")?;
        let start = Start::relocated(driver, &layout, &programs, &counterexample.state)?;
        Ok(Self { driver, layout, start, observed, low_bit, bits })
    }

    /// The image as the function leaves it.
    fn run(&self, tools: &Tools, target: &Target, function: &Function) -> Result<Result<Vec<u32>, String>, Error> {
        let mut emulator = Emulator::new(self.driver, tools, &self.layout)?;
        emulator.start = lowering::start(self.driver, function);
        emulator.symbols.extend(self.start.symbols(function));
        let mut image = self.start.image(&self.layout);
        let starts: [Words; 1] = [image.iter().copied().enumerate().collect()];
        let job = Job { function: &lowering::standalone(self.driver, target, function), starts: &starts };
        Ok(emulator.run(&[job])?.swap_remove(0).map(|runs| {
            runs.into_iter().flatten().for_each(|(word, value)| image[word] = value);
            image
        }))
    }
}

/// The first driver of the target's byte order that has every instruction.
fn driver_for(target: &Target, programs: &[Program; 2]) -> Option<&'static Driver> {
    Driver::all().find(|driver| {
        let own = driver.target();
        let mut rows = programs.iter().flat_map(|program| &program.ops).filter_map(|op| op.row);
        own.architecture.name() == target.architecture.name()
            && own.features.big_endian == target.features.big_endian
            && rows.all(|row| row.exists_on(&own))
    })
}

fn number(text: &str) -> Option<u128> {
    u128::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// The addresses of `memory[0x10]` or `memory[0x10..0x14]`.
fn addresses(layout: &Layout, location: &str) -> Option<std::ops::Range<u128>> {
    let inside = location.strip_prefix(layout.spaces[0].0)?.strip_prefix('[')?.strip_suffix(']')?;
    let (first, end) = inside.split_once("..").map_or((inside, None), |(first, end)| (first, Some(end)));
    let first = number(first)?;
    Some(first..end.map_or(Some(first + 1), number)?)
}

fn memory(layout: &Layout, location: &str) -> Option<(Vec<Part>, u32, u32)> {
    let moved = addresses(layout, location)?.map(|address| relocation::moved(layout, address));
    let parts = (0..).zip(moved).map(|(index, at)| layout.holds(at, 1).then(|| layout.byte(0, at).placed_at(8 * index)));
    let parts: Vec<Part> = parts.collect::<Option<_>>()?;
    let bits = 8 * parts.len() as u32;
    Some((parts, 0, bits))
}

/// Reads `$w0` or `$x0[63:32]`.
fn register(target: &Target, layout: &Layout, location: &str) -> Option<(Vec<Part>, u32, u32)> {
    let (name, range) = location.strip_prefix('$')?.split_once('[').unwrap_or((&location[1..], ""));
    let &[whole] = target.register(name)?.places() else { return None };
    let (low, bits) = match range.strip_suffix(']').and_then(|range| range.split_once(':')) {
        Some((high, low)) => high.parse::<u32>().ok().zip(low.parse().ok()).map(|(high, low)| (low, high + 1 - low))?,
        None => range.is_empty().then_some((whole.offset(), whole.bits()))?,
    };
    Some((layout.cell(whole.slot)?.parts.clone(), low, bits))
}
