//! The function that is being damaged, and ways to choose a place in it.

use passproof_mir::{
    Block, Flag, Function, Instruction, MemoryOperand, Name, Operand, Register, RegisterOperand, StackObject,
    SymbolOperand,
};
use passproof_semantics::{Op, Program, Site, Trait};

use crate::Choices;

/// How far an instruction moves, and how far away another register is looked for.
const REACH: usize = 12;

pub(super) struct Victim<'v, 'c> {
    /// The function as it was.
    pub program: &'v Program<'v>,
    pub function: Function,
    pub choices: &'v mut Choices<'c>,
}

pub(super) fn is_access(op: &Op) -> bool {
    op.is(Trait::Loads) || op.is(Trait::Stores)
}

pub(super) fn is_bundled(op: &Op) -> bool {
    op.instruction.flags.has(Flag::InsideBundle)
}

pub(super) fn leaves(op: &Op) -> bool {
    op.is(Trait::Branch) || op.is(Trait::Return)
}

impl<'v> Victim<'v, '_> {
    pub fn one_of<T>(&mut self, options: impl IntoIterator<Item = T>) -> Option<T> {
        let mut options: Vec<T> = options.into_iter().collect();
        (!options.is_empty()).then(|| options.swap_remove(self.choices.below(options.len())))
    }

    /// The instructions that can run, meta-instructions among them.
    fn reachable(&self) -> impl Iterator<Item = (Site, &'v Op<'v>)> + use<'v> {
        let program = self.program;
        let sites = program.graph.order.iter().flat_map(|&block| program.blocks[block].sites.clone());
        sites.map(|site| (site, &program.ops[site]))
    }

    fn code(&self) -> impl Iterator<Item = (Site, &'v Op<'v>)> + use<'v> {
        self.reachable().filter(|(_, op)| !op.is(Trait::Meta))
    }

    pub fn site(&mut self, fits: impl Fn(&Op) -> bool) -> Option<Site> {
        self.one_of(self.code().filter(|(_, op)| fits(op)).map(|(site, _)| site))
    }

    /// As [`Self::site`], by the opcode alone, which may be that of a meta-instruction.
    pub fn site_of(&mut self, fits: fn(&str) -> bool) -> Option<Site> {
        self.one_of(self.reachable().filter(|(_, op)| fits(op.opcode())).map(|(site, _)| site))
    }

    /// The position of its block, and its own position there.
    pub fn locate(&self, site: Site) -> (usize, usize) {
        let (mut block, mut position) = (0, site);
        while position >= self.program.function.blocks[block].instructions.len() {
            position -= self.program.function.blocks[block].instructions.len();
            block += 1;
        }
        (block, position)
    }

    /// The sites around this one in its block.
    pub fn near(&self, site: Site) -> std::ops::Range<Site> {
        let block = &self.program.blocks[self.program.block_of(site)].sites;
        site.saturating_sub(REACH).max(block.start)..block.end.min(site + REACH)
    }

    pub fn at(&mut self, site: Site) -> &mut Instruction {
        let (block, position) = self.locate(site);
        &mut self.function.blocks[block].instructions[position]
    }

    pub fn instruction(&mut self, fits: impl Fn(&Op) -> bool) -> Option<&mut Instruction> {
        let site = self.site(fits)?;
        Some(self.at(site))
    }

    /// The site and position of an operand.
    pub fn place(&mut self, fits: impl Fn(&Op, &Operand) -> bool) -> Option<(Site, usize)> {
        let mut places = Vec::new();
        for (site, op) in self.code() {
            let operands = op.instruction.operands.iter().enumerate();
            places.extend(operands.filter(|(_, operand)| fits(op, operand)).map(|(index, _)| (site, index)));
        }
        self.one_of(places)
    }

    pub fn operand(&mut self, fits: impl Fn(&Op, &Operand) -> bool) -> Option<&mut Operand> {
        let (site, index) = self.place(fits)?;
        Some(&mut self.at(site).operands[index])
    }

    pub fn register_place(&mut self, fits: impl Fn(&Op, &RegisterOperand) -> bool) -> Option<(Site, usize)> {
        self.place(|op, operand| operand.register().is_some_and(|it| it.register != Register::None && fits(op, it)))
    }

    pub fn register(&mut self, fits: impl Fn(&RegisterOperand) -> bool) -> Option<&mut RegisterOperand> {
        let place = self.register_place(|_, register| fits(register))?;
        self.register_at(place)
    }

    pub fn register_at(&mut self, (site, index): (Site, usize)) -> Option<&mut RegisterOperand> {
        let Operand::Register(register) = &mut self.at(site).operands[index] else { return None };
        Some(register)
    }

    pub fn symbol(&mut self, fits: impl Fn(&SymbolOperand) -> bool) -> Option<&mut SymbolOperand> {
        let operand = self.operand(|_, operand| matches!(operand, Operand::Symbol(symbol) if fits(symbol)))?;
        let Operand::Symbol(symbol) = operand else { return None };
        Some(symbol)
    }

    pub fn memory(&mut self, fits: impl Fn(&MemoryOperand) -> bool) -> Option<&mut MemoryOperand> {
        let site = self.site(|op| op.instruction.memory.iter().any(&fits))?;
        let operands = self.program.ops[site].instruction.memory.iter().enumerate();
        let (index, _) = self.one_of(operands.filter(|(_, operand)| fits(operand)))?;
        Some(&mut self.at(site).memory[index])
    }

    pub fn block(&mut self, fits: impl Fn(&Block) -> bool) -> Option<&mut Block> {
        let program = self.program;
        let can_run = |block: &Block| program.position(block.number).is_some_and(|at| program.graph.is_reachable(at));
        let blocks = program.function.blocks.iter().enumerate();
        let (index, _) = self.one_of(blocks.filter(|(_, block)| can_run(block) && fits(block)))?;
        Some(&mut self.function.blocks[index])
    }

    pub fn object(&mut self, fits: impl Fn(&StackObject) -> bool) -> Option<&mut StackObject> {
        let objects = self.program.function.frame.objects.iter().enumerate();
        let (index, _) = self.one_of(objects.filter(|(_, object)| fits(object)))?;
        Some(&mut self.function.frame.objects[index])
    }

    /// One that the function names.
    pub fn physical_register(&mut self) -> Option<Name> {
        let named = self.program.function.instructions().flat_map(Instruction::registers);
        self.one_of(named.filter_map(|operand| operand.register.as_physical()))
    }

    pub fn block_number(&mut self) -> Option<u32> {
        self.one_of(self.program.function.blocks.iter().map(|block| block.number))
    }

    pub fn remove(&mut self, site: Site) -> Option<()> {
        let (block, position) = self.locate(site);
        self.function.blocks[block].instructions.remove(position);
        Some(())
    }

    /// Puts `instruction` ahead of one that is in no bundle, and follows no branch.
    pub fn insert(&mut self, mut instruction: Instruction) -> Option<()> {
        let program = self.program;
        let is_open = |&(site, op): &(Site, &Op)| {
            let follows_branch = self.near(site).start < site && leaves(&program.ops[site - 1]);
            !follows_branch && op.opcode() != "PHI" && !is_bundled(op)
        };
        let open: Vec<_> = self.reachable().filter(is_open).collect();
        let (site, _) = self.one_of(open)?;
        let (block, position) = self.locate(site);
        instruction.flags.set(Flag::InsideBundle, false);
        self.function.blocks[block].instructions.insert(position, instruction);
        Some(())
    }

    pub fn duplicate(&mut self, site: Site) -> Option<()> {
        let ((block, position), copy) = (self.locate(site), self.at(site).clone());
        self.function.blocks[block].instructions.insert(position, copy);
        Some(())
    }

    /// Moves an instruction to the place of another in its block. Each place keeps its membership of a bundle.
    pub fn shift(&mut self, from: Site, to: Site) -> Option<()> {
        let (span, ops) = (from.min(to)..=from.max(to), &self.program.ops);
        if ops[span.clone()].iter().any(|op| leaves(op) || matches!(op.opcode(), "PHI" | "BUNDLE")) {
            return None;
        }
        let ((block, source), (_, destination)) = (self.locate(from), self.locate(to));
        let moved = self.function.blocks[block].instructions.remove(source);
        self.function.blocks[block].instructions.insert(destination, moved);
        for site in span {
            self.at(site).flags.set(Flag::InsideBundle, ops[site].instruction.flags.has(Flag::InsideBundle));
        }
        Some(())
    }
}
