//! R600 code as the packetizer meets it: clauses of ALU instructions, with fetches, stores and exports between.

pub(super) mod alphabet;
mod alu;
pub(super) mod ir;
mod memory;

use passproof_mir::{Instruction, Operand, Register, RegisterFlag};
use passproof_semantics::targets::r600::{Alu, Gpr, Kind, Units};
use passproof_semantics::{FieldKind, Row};

use crate::{Builder, Profile, Subtarget, Writer};

pub(super) static PROFILES: &[Profile] = &[Profile {
    passes: &["packets"],
    architecture: "r600",
    subtargets: &[
        Subtarget::new("r600", "redwood", ""),
        Subtarget::new("r600", "cayman", ""),
        Subtarget::new("r600", "cypress", ""),
        Subtarget::new("r600", "rv770", ""),
        Subtarget::new("r600", "r600", ""),
    ],
    llc_args: &[],
    write,
}];

fn write(b: &mut Builder) {
    // LLVM has stopped tracking liveness by the time that it packetizes.
    b.function.tracks_liveness = false;
    let mut shader = Shader::new(b);
    let length = b.between(12, 40) as usize;
    b.body(&mut shader, length, 15);
    if b.chance(5) {
        let last: u32 = b.block().number + 1;
        b.next_block(&[last]);
    }
    b.push(Instruction::new("RETURN", []));
    // The packetizer looks at what follows a trans instruction, and no block that LLVM gives it ends in one.
    for block in &mut b.function.blocks {
        if let Some(&[next]) = block.successors.as_deref()
            && block.instructions.last().is_some_and(|last| last.opcode.as_str() != "BRANCH")
        {
            block.instructions.push(Instruction::new("BRANCH", [Operand::Block(next)]));
        }
    }
}

/// How often, in percent, one function uses each feature.
struct Mix {
    uninterpreted: u32,
    constants: u32,
    literals: u32,
    modifiers: u32,
    /// Of destinations that follow the order x, y, z, w, as LLVM's scheduler leaves them.
    scheduled: u32,
    /// Of sources that were written a moment ago.
    dependent: u32,
}

type Step = fn(&mut Shader, &mut Builder);

struct Shader {
    mix: Mix,
    steps: Vec<(u32, Step)>,
    /// The ALU opcodes that the subtarget has.
    opcodes: Vec<(&'static Row, &'static Alu)>,
    rows: usize,
    /// Whether registers are marked as the register allocator leaves them.
    is_allocated: bool,
    written: Vec<Gpr>,
    predicated_on: Option<bool>,
    is_in_clause: bool,
}

/// Each step with its weight, and the percentage of functions that may take it.
const STEPS: &[(u32, u32, Step)] = &[
    (100, 100, Shader::arithmetic),
    (6, 60, Shader::trans_only),
    (3, 30, Shader::whole_vector),
    (3, 30, Shader::vector_copy),
    (3, 15, Shader::constant_run),
    (5, 35, Shader::predicated_run),
    (8, 12, Shader::relative_moves),
    (8, 30, Shader::lds),
    (2, 15, Shader::end_clause),
    (3, 25, Shader::placeholder),
    (2, 30, Shader::begin_clause),
    (4, 35, Shader::fetch),
    (3, 35, Shader::store),
    (2, 25, Shader::export),
];

impl Shader {
    fn new(b: &mut Builder) -> Self {
        let target = b.target;
        let existing = target.table.rows().filter(|row| row.exists_on(target));
        let mix = Mix {
            uninterpreted: b.pick(&[0, 0, 5, 25]),
            constants: b.pick(&[0, 10, 20, 45]),
            literals: b.pick(&[5, 15, 40]),
            modifiers: b.pick(&[0, 0, 5, 15]),
            scheduled: b.pick(&[0, 60, 90, 100]),
            dependent: b.pick(&[5, 20, 40]),
        };
        Self {
            mix,
            steps: STEPS.iter().filter(|step| b.chance(step.1)).map(|&(weight, _, step)| (weight, step)).collect(),
            opcodes: existing.filter_map(|row| Some((row, row.get()?))).collect(),
            rows: b.pick(&[2, 3, 4, 6, 10]),
            is_allocated: b.chance(75),
            written: Vec::new(),
            predicated_on: None,
            is_in_clause: false,
        }
    }

    fn opcode(&self, b: &mut Builder, fits: impl Fn(&Row, &Alu) -> bool) -> Option<&'static Row> {
        let fitting: Vec<&Row> = self.opcodes.iter().filter(|(row, alu)| fits(row, alu)).map(|(row, _)| *row).collect();
        b.try_pick(&fitting)
    }

    fn computation(&self, b: &mut Builder, units: &[Units]) -> Option<&'static Row> {
        let is_exact = !b.chance(self.mix.uninterpreted);
        let kinds: &[Kind] = if is_exact { &[Kind::Exact] } else { &[Kind::Uninterpreted, Kind::Reduction] };
        self.opcode(b, |_, alu| kinds.contains(&alu.kind) && units.contains(&alu.units))
    }

    fn any_register(&self, b: &mut Builder) -> Gpr {
        Gpr { row: b.below(self.rows) as u32, channel: b.below(4) as u32, is_relative: false }
    }

    /// `suffix` is `x`, `xy` or `xyzw`.
    fn any_vector(&self, b: &mut Builder, suffix: &str) -> Register {
        Register::physical(&format!("t{}_{suffix}", b.below(self.rows)))
    }

    fn definition(&self, register: Register) -> Operand {
        let mut def = register.defined();
        let is_reserved = matches!(register, Register::Physical(name) if name.starts_with("addr"));
        def.flags.set(RegisterFlag::Renamable, self.is_allocated && !is_reserved);
        def.into()
    }

    fn begin_clause(&mut self, b: &mut Builder) {
        let opcode = b.weighted(&[(9, "CF_ALU"), (1, "CF_ALU_PUSH_BEFORE")]);
        let (buffer, line) = (b.weighted(&[(5, 0), (1, 1)]), b.weighted(&[(5, 0), (1, 2)]));
        b.push(Instruction::new(opcode, [0, buffer, 2, 2, 2, line, 0, 0, 1].map(Operand::from)));
        self.is_in_clause = true;
    }

    fn enter_clause(&mut self, b: &mut Builder) {
        if !self.is_in_clause {
            self.begin_clause(b);
        }
    }

    /// Appends an instruction that is no part of an ALU clause.
    fn push_outside(&mut self, b: &mut Builder, instruction: Instruction) {
        b.push(instruction);
        self.is_in_clause = false;
    }

    /// One of the instructions that emit nothing, and that the packetizer deletes or steps over.
    fn placeholder(&mut self, b: &mut Builder) {
        self.enter_clause(b);
        let register = self.any_register(b);
        let (def, used) = (self.definition(register.register()), register.register().used().into());
        match b.below(4) {
            0 => b.push(Instruction::new("CF_ALU", [0; 9].map(Operand::from))),
            1 => b.push(Instruction::new("DBG_VALUE", [used, Register::None.used().into()])),
            2 => {
                let whole = Register::physical(&format!("t{}_xyzw", register.row));
                b.push(Instruction::new("KILL", [def, used, whole.defined().implicit().into()]));
            }
            _ => {
                b.push(Instruction::new("IMPLICIT_DEF", [def]));
                self.define(b, register);
            }
        }
    }
}

impl Writer for Shader {
    fn fill(&mut self, b: &mut Builder, length: usize) {
        // The packetizer looks at what precedes each ALU instruction, so a block must not begin with one.
        self.is_in_clause = false;
        let end = b.length() + length;
        while b.length() < end {
            b.weighted(&self.steps)(self, b);
        }
    }

    /// llc does not read back the structured statements that stand here in a real pipeline.
    fn branch_if(&mut self, b: &mut Builder, block: u32) {
        let condition = self.any_register(b).register().used().into();
        b.push(Instruction::new("BRANCH_COND_i32", [Operand::Block(block), condition]));
    }

    fn jump(&mut self, b: &mut Builder, block: u32) {
        b.push(Instruction::new("BRANCH", [Operand::Block(block)]));
    }
}

/// An instruction with the given fields, and the other ones as LLVM sets them by default.
fn build(row: &Row, given: &[(&str, Operand)]) -> Instruction {
    row.instruction(row.fields.iter().map(|field| {
        let default = || match (field.name, field.kind) {
            ("write" | "last", _) => 1.into(),
            ("src0_sel" | "src1_sel" | "src2_sel", _) => (-1).into(),
            ("pred_sel", _) => Register::physical("pred_sel_off").used().into(),
            (_, FieldKind::Use(_)) => Register::physical("zero").used().into(),
            _ => 0.into(),
        };
        given.iter().rfind(|(name, _)| *name == field.name).map_or_else(default, |&(_, operand)| operand)
    }))
}
