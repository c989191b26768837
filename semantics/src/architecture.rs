//! What a target supplies.

use passproof_mir::ir::IrModule;
use passproof_mir::{Function, Name, Register};
use passproof_smt::Term;

use crate::scheduling::Scheduling;
use crate::{
    Bundle, Class, CompareAndSwap, ExclusiveLoop, Features, FrameConvention, GenericTarget, Gpu, Machine, Op,
    OutliningConvention, Program, Registers, Site, Space, Storage, Table, Target, TargetError, Unmodelled, Violation,
    Vliw,
};

/// How a virtual register of some class is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VirtualClass {
    pub bits: u32,
    /// At most 128, and a divisor of `bits`: the size of the parts that are usually written on their own.
    pub slot_bits: u32,
}

/// The registers that a function shares with its caller.
#[derive(Clone, Debug, Default)]
pub struct Abi {
    /// With its alignment on entry, in bytes.
    pub stack_pointer: Option<(Storage, u32)>,
    /// The size of the return address that a call pushes. The stack pointer on entry is that far from being aligned.
    pub pushed_by_call: u32,
    /// Compared at every return and call, and kept by every call.
    pub reserved: Vec<Storage>,
    /// Reserved only so that no block need list them among its live-ins. A call may clobber them.
    pub never_listed: Vec<&'static str>,
    pub callee_saved: Vec<Storage>,
    /// Never compared unless an instruction reads them: the program counter, the link register, forwarding paths.
    pub scratch: Vec<Storage>,
}

impl Abi {
    /// The registers that hold their value everywhere: the stack pointer and the reserved ones.
    pub fn fixed(&self) -> impl Iterator<Item = &Storage> {
        self.reserved.iter().chain(self.stack_pointer.iter().map(|(pointer, _)| pointer))
    }

    /// The stack pointer as the function is entered.
    pub fn stack_on_entry(&self) -> Option<Term> {
        let (pointer, alignment) = self.stack_pointer.as_ref()?;
        let aligned = Registers::default().get(pointer.places()[0]) & -i64::from(*alignment);
        Some(if self.pushed_by_call == 0 { aligned } else { aligned + i64::from(alignment - self.pushed_by_call) })
    }

    /// Whether liveness flags and live-in lists say nothing about this register.
    pub fn is_untracked(&self, storage: &Storage) -> bool {
        self.fixed().any(|register| register.overlaps(storage))
    }

    /// Whether an instruction may read this register though nothing has defined it.
    pub fn is_always_live(&self, storage: &Storage) -> bool {
        self.is_untracked(storage) || self.scratch.iter().any(|scratch| scratch.overlaps(storage))
    }
}

/// Whether the callee-saved registers of this calling convention, as the IR spells it, are those of C.
pub fn saves_like_c(convention: &str) -> bool {
    ["ccc", "fastcc", "arm_apcscc", "arm_aapcscc", "arm_aapcs_vfpcc"].contains(&convention)
}

pub trait Architecture: Sync {
    fn name(&self) -> &'static str;

    /// The same for two architectures that share one of LLVM's back ends, and so its passes.
    fn back_end(&self) -> &'static str {
        self.name()
    }

    /// Whether the first word of a triple means this architecture.
    fn matches(&self, machine: &str) -> bool;

    fn cpus(&self) -> Vec<&'static str>;

    /// `cpu` is empty for the triple's default.
    fn features(&self, triple: &str, cpu: &str, attrs: &str) -> Result<Features, TargetError>;

    /// Whether an instruction that exists does the same on every CPU, so that an unknown one is no obstacle.
    fn means_alike_on_any_cpu(&self, _triple: &str) -> bool {
        false
    }

    fn table(&self) -> &'static Table;

    /// Callers go through [`Target::register`], which caches the answer.
    fn register(&self, name: &str) -> Option<Storage>;

    fn class(&self, target: &Target, name: &str) -> Option<VirtualClass>;

    /// The offset and width, in bits, of a subregister index.
    fn subregister(&self, index: &str) -> Option<(u32, u32)>;

    /// Called for every function, so build it once.
    fn abi(&self, target: &Target, function: &Function) -> &'static Abi;

    /// That of a function whose frame has been laid out under `convention`, which is `None` where there is no IR.
    /// Gives `None` if it is not known what the function must save.
    fn abi_under(&self, convention: Option<&str>, target: &Target, laid_out: &Function) -> Option<&'static Abi> {
        convention.is_none_or(saves_like_c).then(|| self.abi(target, laid_out))
    }

    /// If a pass has changed a frame that holds scalable vectors: *before* and *after* at each vector length.
    fn at_each_vector_length(&self, _target: &Target, _before: &Function, _after: &Function) -> Vec<[Function; 2]> {
        Vec::new()
    }

    /// What a call with the named register mask keeps.
    fn preserved(&self, mask: &str) -> Option<&'static [Storage]>;

    /// The space that holds stack frames.
    fn stack_space(&self) -> Space;

    /// Whether what lies below the stack pointer is free.
    fn stack_grows_down(&self) -> bool {
        true
    }

    /// How many bytes below the stack pointer no signal or interrupt overwrites.
    fn red_zone(&self, _target: &Target, _function: &Function) -> u32 {
        0
    }

    /// The registers that a feature such as `+reserve-r9` keeps from the allocator, where [`Abi::reserved`] lacks them.
    fn reserved_by_features(&self, _target: &Target) -> Vec<Storage> {
        Vec::new()
    }

    /// How frame layout treats `laid_out`. `None` where that is not modelled.
    fn frame_convention(&self, _target: &Target, _laid_out: &Function) -> Option<FrameConvention> {
        None
    }

    /// The width of a global's address.
    fn pointer_bits(&self) -> u32 {
        self.stack_space().address_bits
    }

    /// The `bits`-wide operand that `target-flags(flags)` makes of an address. `None` leaves it uninterpreted.
    fn relocate(&self, _flags: &str, _address: Term, _bits: u32) -> Option<Term> {
        None
    }

    /// Whether a value of 32 bits is kept in a register of 64 with its sign, and passes count on that.
    fn extends_words_with_sign(&self) -> bool {
        false
    }

    /// Both sides, with instructions that spell out what the calling convention promises, if the pass may count on that.
    fn with_convention_spelt_out(
        &self,
        _sides: [&Function; 2],
        _ir: Option<&IrModule>,
        _target: &Target,
    ) -> Option<[Function; 2]> {
        None
    }

    /// Whether passes in SSA form count on `signext` and `zeroext`, in a way that is not spelt out.
    fn tracks_extended_arguments(&self) -> bool {
        false
    }

    /// Whether passes after selection put constants in the pool, so that its contents have to be known.
    fn fills_constant_pool_late(&self) -> bool {
        false
    }

    /// Whether the label ahead of this opcode is a part of its meaning, as that of RISC-V's `AUIPC` is.
    fn runs_label_of(&self, _opcode: &str) -> bool {
        false
    }

    /// The sticky flags, which inline assembly with side effects may read and change without naming them.
    fn flags_open_to_assembly(&self) -> Option<Storage> {
        None
    }

    /// Register classes that no row has, and that a fork's opcode may.
    fn more_classes(&self) -> Vec<Class> {
        Vec::new()
    }

    /// Writes a result as the opcode `maker` does, which may clear the rest of its register.
    fn write_result(&self, machine: &mut Machine, field: &str, value: &[Term], _maker: &str) {
        machine.set_bits(field, value);
    }

    /// Runs a bundle, or a lone instruction. Targets with packets override this.
    fn execute_bundle(&self, machine: &mut Machine, bundle: &Bundle) {
        bundle.sites().for_each(|site| machine.step(site));
    }

    /// Runs an opcode that has no row.
    fn execute_unmodelled(&self, machine: &mut Machine) {
        machine.uninterpreted(Unmodelled::Anything);
    }

    /// Whether this return says nothing about results, so that the function counts as a fragment.
    fn is_bare_return(&self, _op: &Op) -> bool {
        false
    }

    /// Adds the broken rules that span instructions, such as those of packets.
    fn check(&self, _program: &Program, _violations: &mut Vec<Violation>) {}

    /// Whether the allocator may break this rule in `op`, and leave it to a later pass to mend.
    fn may_be_mended_later(&self, _rule: &str, _op: &Op) -> bool {
        false
    }

    /// Whether `op` has a custom inserter that mends this rule, when `finalize-isel` runs it.
    fn is_mended_by_custom_inserter(&self, _rule: &str, _op: &Op) -> bool {
        false
    }

    /// For an instruction that names a jump table and picks an entry of it: the position of the operand with the index.
    fn jump_table_index(&self, _op: &Op) -> Option<usize> {
        None
    }

    /// The loop that a compare-and-swap pseudo-instruction stands for.
    fn exclusive_loop(&self, _opcode: &str, _operands: &CompareAndSwap, _target: &Target) -> Option<ExclusiveLoop> {
        None
    }

    /// In MIR, an instruction that gets the address of `global` from the global offset table, and one that loads from it.
    fn load_through_table(&self, _result: Register, _global: Name) -> Option<[String; 2]> {
        None
    }

    /// `None` where calls to outlined functions are not followed.
    fn outlining(&self, _target: &Target) -> Option<&'static OutliningConvention> {
        None
    }

    /// A change that the model would not see truly, if the pass has made one.
    fn blind_spot(&self, _before: &Program, _after: &Program) -> Option<&'static str> {
        None
    }

    /// What groups the findings at this instruction, where its opcode says little about their cause.
    fn finding_family(&self, _program: &Program, _site: Site) -> Option<&'static str> {
        None
    }

    /// For a target that runs a function in many lanes, under an execution mask.
    fn gpu(&self) -> Option<&dyn Gpu> {
        None
    }

    /// For a target that has GlobalISel.
    fn generic(&self) -> Option<&'static dyn GenericTarget> {
        None
    }

    /// For a target whose packetizer rewrites the instructions that it puts in a packet.
    fn vliw(&self) -> Option<&dyn Vliw> {
        None
    }

    /// What LLVM believes its instructions to cost.
    fn scheduling(&self) -> Option<&'static dyn Scheduling> {
        None
    }
}
