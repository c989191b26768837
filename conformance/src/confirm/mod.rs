//! Runs both sides of a finding under QEMU, from its counterexample.

mod location;
pub(crate) mod lowering;
mod relocation;

use std::fmt;

use passproof_mir::{Function, RegisterFlag};
use passproof_semantics::{Program, Target, Trait};
use passproof_verify::{Counterexample, DifferenceKind};
use serde::{Serialize, Serializer};

use crate::emulator::{Emulator, Job, Words};
use crate::image::Layout;
use crate::{Driver, Error, Tools};
use location::Location;
use relocation::Start;

const WINDOW_BYTES: u32 = 1 << 17;

/// The values are those that QEMU leaves at the counterexample's location.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
pub enum Confirmation {
    /// The two differ, and *before* does what the model says.
    Confirmed {
        #[serde(serialize_with = "in_hex")]
        before: u128,
        #[serde(serialize_with = "in_hex")]
        after: u128,
    },
    /// That need not refute the finding: hardware may well give an undefined value the right bits.
    Same {
        #[serde(serialize_with = "in_hex")]
        value: u128,
    },
    /// *Before* does not do what the model says, so a difference from *after* would show nothing.
    Disputed {
        #[serde(serialize_with = "in_hex")]
        before: u128,
        #[serde(serialize_with = "in_hex")]
        model: u128,
    },
    NotRun {
        reason: String,
    },
}

fn in_hex<S: Serializer>(value: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{value:#x}"))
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
        Err(reason) => return Ok(Confirmation::NotRun { reason }),
    };
    let mut values = [0; 2];
    for ((function, value), side) in functions.into_iter().zip(&mut values).zip(["before", "after"]) {
        let reason = match plan.run(tools, target, function) {
            Ok(Ok(image)) => {
                *value = plan.location.read(&image);
                continue;
            }
            Ok(Err(reason)) => reason,
            Err(error @ Error::Failed { .. }) => error.to_string(),
            Err(error) => return Err(error),
        };
        return Ok(Confirmation::NotRun { reason: format!("{side}: {reason}") });
    }
    Ok(match values {
        [before, _] if before != plan.expected => Confirmation::Disputed { before, model: plan.expected },
        [before, after] if before != after => Confirmation::Confirmed { before, after },
        [value, _] => Confirmation::Same { value },
    })
}

struct Plan {
    driver: &'static Driver,
    layout: Layout,
    start: Start,
    location: Location,
    /// What the model says that *before* leaves there.
    expected: u128,
}

impl Plan {
    fn new(target: &Target, functions: [&Function; 2], counterexample: &Counterexample) -> Result<Self, String> {
        let decode = |function| Program::decode(function, target).map_err(|error| error.to_string());
        let programs = [decode(functions[0])?, decode(functions[1])?];
        let driver = driver_for(target, &programs).ok_or("QEMU cannot run code for this target")?;
        let layout = Layout::new(driver, target, WINDOW_BYTES);
        let mut start = Start::relocated(driver, &layout, &programs, &counterexample.state)?;
        let location = match counterexample.kind {
            DifferenceKind::Footprint => {
                start.fill_memory(&layout);
                differing_result(&start, &layout, &programs)?
            }
            _ => Location::of(counterexample, target, &layout),
        };
        let location = location
            .ok_or("only a difference in a physical register or in nearby memory, at the function's end, shows")?;
        let (image, doubtful) = start.prediction(&layout, &programs[0])?;
        if location.read(&doubtful) != 0 {
            return Err("what *before* leaves there is partly undefined or uninterpreted".into());
        }
        Ok(Self { driver, expected: location.read(&image), layout, start, location })
    }

    /// The image as the function leaves it.
    fn run(&self, tools: &Tools, target: &Target, function: &Function) -> Result<Result<Vec<u32>, String>, Error> {
        let mut emulator = Emulator::new(self.driver, tools, &self.layout)?;
        let mut function = function.clone();
        let symbols = lowering::rename_symbols(&mut function);
        emulator.symbols.extend(symbols.into_iter().map(|(old, new)| (new, self.start.address_of(old))));
        let mut function = lowering::standalone(self.driver, target, &function);
        if let Some(passes) = lowering::passes(&function) {
            match emulator.lower(&function, &passes)? {
                Ok(lowered) => function = lowered,
                Err(reason) => return Ok(Err(reason)),
            }
            // llc cannot read all the unwind directives that it prints.
            function.blocks.iter_mut().for_each(|block| block.instructions.retain(|it| it.opcode != "CFI_INSTRUCTION"));
        }
        let mut image = self.start.image(&self.layout);
        let starts: [Words; 1] = [image.iter().copied().enumerate().collect()];
        Ok(emulator.run(&[Job { function: &function, starts: &starts }])?.swap_remove(0).map(|runs| {
            runs.into_iter().flatten().for_each(|(word, value)| image[word] = value);
            image
        }))
    }
}

/// A returned register in which a load from the wrong address shows.
fn differing_result(start: &Start, layout: &Layout, programs: &[Program; 2]) -> Result<Option<Location>, String> {
    let (before, after) = (start.prediction(layout, &programs[0])?.0, start.prediction(layout, &programs[1])?.0);
    let returns = programs[0].ops.iter().filter(|op| op.row.is_some_and(|row| row.is(Trait::Return)));
    let results = returns.flat_map(|op| op.uses()).filter(|(operand, _)| operand.is(RegisterFlag::Implicit));
    let mut locations = results
        .filter_map(|(operand, _)| Location::register(programs[0].target, layout, &operand.register.to_string()));
    Ok(locations.find(|location| location.read(&before) != location.read(&after)))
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

impl fmt::Display for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confirmed { before, after } => write!(f, "confirmed: {before:#x} before, {after:#x} after"),
            Self::Same { value } => write!(f, "not confirmed: both leave {value:#x}"),
            Self::Disputed { before, model } => {
                write!(f, "disputed: before leaves {before:#x}, not the model's {model:#x}")
            }
            Self::NotRun { reason } => write!(f, "not run: {reason}"),
        }
    }
}
