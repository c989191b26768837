//! What a target supplies to be run under QEMU.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use passproof_mir::{Instruction, Operand};
use passproof_passes::llc::Options;
use passproof_semantics::{Field, Model, Row, Storage, Target};

use crate::Error;
use crate::draft::Draft;
use crate::image::Way;
use crate::targets::SUITES;
use crate::tools::{Finished, run};

/// The drivers of one architecture, and why some of its rows go unchecked.
pub(crate) struct Suite {
    pub architecture: &'static str,
    pub drivers: &'static [Driver],
    /// Each reason with its opcodes, where a `*` stands for any letters.
    pub excuses: &'static [(&'static str, &'static str)],
}

/// The oldest that we have seen to be right where 7.2 is wrong.
pub(crate) const MENDED_QEMU: u32 = 10;

type Packet = fn(&mut Draft) -> Option<Vec<Instruction>>;

/// One instruction set, as LLVM encodes it and QEMU runs it.
#[derive(Clone, Copy)]
pub struct Driver {
    pub name: &'static str,
    /// Triple, CPU and attributes of the code under test.
    pub(crate) subtarget: [&'static str; 3],
    /// What a fork adds to them.
    pub(crate) model: Option<&'static Model>,
    /// Those of the code around it.
    pub(crate) host: [&'static str; 3],
    /// Where llc starts, and what keeps it from changing instructions.
    pub(crate) llc: &'static [&'static str],
    /// What llc needs to finish a whole function with optimisation, and where it starts on one that has bundles.
    pub(crate) finishing: (&'static [&'static str], &'static str),
    /// Spells an instruction in a way that llc can encode and the linker can relocate.
    pub(crate) respell: fn(&mut Instruction),
    /// Opcodes whose constraints the register allocator does not know, so that it may give them wrong registers.
    pub(crate) unallocatable: &'static [&'static str],
    /// The offset that LLVM gives the fixed stack object at which the stack pointer points on entry.
    pub(crate) first_argument: u32,
    pub(crate) linker: &'static [&'static str],
    pub(crate) qemu: &'static [&'static str],
    /// More properties of the emulator's CPU, for extensions that have no model.
    pub(crate) extensions: &'static str,
    /// Whether releases of QEMU ahead of [`MENDED_QEMU`] compute wrong results on a subtarget.
    pub(crate) is_misrun: fn(&Target) -> bool,
    /// The mnemonics of the instructions that they get wrong on any.
    pub(crate) misrun: &'static [&'static str],
    /// Assembly for a program with no C library: `_start`, which calls `main` and exits, and `write`.
    pub(crate) start: &'static str,
    /// What llc needs for ld.lld to link such a program.
    pub(crate) linkable: &'static [&'static str],
    /// Defines what `runtime.ll` declares.
    pub(crate) assembly: &'static [&'static str],
    /// The registers that the assembly loads and saves, each with the position of its lowest bit in the image.
    pub(crate) saved: fn(&Target) -> Vec<(Storage, u32)>,
    /// Those of them that are zero unless the case reads them.
    pub(crate) resting: &'static [&'static str],
    /// The registers of floating-point modes. The assembly sets the default, which the model has as zero.
    pub(crate) modes: &'static [&'static str],
    /// A second address space that the assembly copies in and out, and which bits exist of each 16 bytes.
    pub(crate) side_space: Option<(&'static str, u128)>,
    /// What is added to the address of code to jump there.
    pub(crate) code_bit: u32,
    /// `None` where a call pushes the return address.
    pub(crate) link_register: Option<&'static str>,
    /// MIR that jumps to the symbol `&pad` and changes no register.
    pub(crate) jump: &'static str,
    /// Which of the subtarget's rows it is there for.
    pub(crate) takes: fn(&Row) -> bool,
    /// The registers to draw operands from.
    pub(crate) names: fn() -> Vec<String>,
    /// An operand for a field whose kind does not tell enough.
    pub(crate) operand: fn(&mut Draft, &Row, &Field) -> Option<Operand>,
    /// Settles operands that depend on each other, and adds the instructions that this one cannot run without.
    pub(crate) complete: fn(&mut Draft, &Row, Instruction) -> Vec<Instruction>,
    /// A random packet, where the target has packets.
    pub(crate) packet: Option<Packet>,
}

impl Driver {
    pub fn all() -> impl Iterator<Item = &'static Driver> {
        SUITES.iter().flat_map(|suite| suite.drivers)
    }

    pub fn target(&self) -> Target {
        let [triple, cpu, attrs] = self.subtarget;
        Target::of_fork(triple, cpu, attrs, self.model).expect("a driver's subtarget is modelled")
    }

    /// The driver of the nearest instruction set, with a fork's subtarget and its emulator.
    pub fn of_fork(options: &Options, emulator: Vec<String>) -> Option<Self> {
        let nearest = Self::nearest(&options.target().ok()?)?;
        let kept = |text: String| -> &'static str { text.leak() };
        let [triple, cpu, attrs] =
            [&options.triple, &options.cpu, &options.attrs].map(|it| it.clone().unwrap_or_default());
        // The code around the instruction needs the driver's own features.
        let attrs = [nearest.subtarget[2], &attrs].join(",").trim_matches(',').to_owned();
        Some(Self {
            subtarget: [triple, cpu, attrs].map(kept),
            model: options.model.clone().map(|model| &*Box::leak(Box::new(model))),
            qemu: emulator.into_iter().map(kept).collect::<Vec<_>>().leak(),
            ..*nearest
        })
    }

    /// The one of the target's byte order whose instruction set is most like its own.
    pub(crate) fn nearest(target: &Target) -> Option<&'static Self> {
        let distance = |driver: &Self| {
            let own = driver.target();
            let is_alike = own.architecture.name() == target.architecture.name()
                && own.features.big_endian == target.features.big_endian;
            is_alike.then(|| own.table.rows().filter(|row| row.exists_on(target) != row.exists_on(&own)).count())
        };
        Self::all().filter_map(|driver| Some((distance(driver)?, driver))).min_by_key(|it| it.0).map(|it| it.1)
    }

    /// The command that runs a program with all the extensions that the emulator has. Empty where it needs none.
    pub(crate) fn widest_emulator(&self) -> Vec<String> {
        let mut words = Vec::from_iter(self.qemu.iter().filter(|&&word| word != "env").map(|&word| word.to_owned()));
        words.last_mut().into_iter().for_each(|cpu| *cpu += self.extensions);
        words
    }

    /// Whether the emulator that is installed is older than [`MENDED_QEMU`].
    pub(crate) fn has_old_emulator(&self) -> bool {
        let major = || {
            let output = Command::new(self.qemu[0]).arg("--version").output().ok()?.stdout;
            String::from_utf8_lossy(&output).split_once("version ")?.1.split('.').next()?.parse::<u32>().ok()
        };
        major().is_none_or(|major| major < MENDED_QEMU)
    }

    /// Runs the file `program` of the folder.
    pub(crate) fn run_program(&self, folder: &Path) -> Result<Finished, Error> {
        const LIMIT: Duration = Duration::from_secs(10);
        let words = [self.widest_emulator(), vec![folder.join("program").to_string_lossy().into_owned()]].concat();
        run(Command::new(&words[0]).args(&words[1..]), folder, &[], LIMIT)
    }

    pub fn has_packets(&self) -> bool {
        self.packet.is_some()
    }

    pub(crate) fn jump_to(&self, way: Way) -> Instruction {
        Instruction::parse(&self.jump.replace("pad", way.pad())).expect("a driver's jump parses")
    }
}
