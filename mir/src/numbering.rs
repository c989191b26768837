//! The numbers that llc gives to what it reads.
//!
//! It numbers virtual registers by first mention, named ones included: in `registers:`, then `liveins:`, then the body.
//! Blocks, stack objects, constants and jump tables count up in the order of the text, but fixed stack objects count
//! down, so reading and printing a function reverses them. llc also renumbers the constant pool without the operands
//! that refer to it, so it changes the meaning of a function whose constants do not count up.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Declaration, Function, Instruction, Name, Operand, Pointer, Register, SymbolKind, VirtualRegister};

type Ids = FxHashMap<u32, u32>;

fn counted(ids: impl Iterator<Item = u32>) -> Ids {
    ids.zip(0..).collect()
}

fn counts_up(ids: impl Iterator<Item = u32>) -> bool {
    ids.zip(0..).all(|(id, position)| id == position)
}

fn map(ids: &Ids, id: &mut u32) {
    *id = ids.get(id).copied().unwrap_or(*id);
}

impl Function {
    /// The entries of `registers:` that are printed: those whose register still has a class.
    pub(crate) fn declared(&self) -> impl Iterator<Item = (&Declaration, Name)> {
        let class = |each: &Declaration| self.classes.get(&VirtualRegister::Numbered(each.number)).copied();
        self.declarations.iter().filter_map(move |each| Some((each, class(each)?)))
    }

    fn mentions(&self) -> impl Iterator<Item = VirtualRegister> {
        let declared = self.declared().flat_map(|(each, _)| [Some(Register::numbered(each.number)), each.preferred]);
        let copies = self.live_ins.iter().filter_map(|(_, copy)| copy.map(Register::Virtual));
        let operands = self.instructions().flat_map(Instruction::registers).map(|operand| operand.register);
        declared.flatten().chain(copies).chain(operands).filter_map(|register| match register {
            Register::Virtual(register) => Some(register),
            _ => None,
        })
    }

    fn object_ids(&self, fixed: bool) -> impl DoubleEndedIterator<Item = u32> {
        self.frame.objects.iter().filter(move |object| object.fixed == fixed).map(|object| object.id)
    }

    /// Whether [`Self::renumbered`] would keep every number.
    pub fn is_numbered_like_llc(&self) -> bool {
        let mut next = 0;
        let (mut named, mut taken) = (FxHashSet::default(), FxHashSet::default());
        let registers_count_up = self.mentions().all(|register| {
            match register {
                VirtualRegister::Numbered(number) if number == next => next += 1,
                VirtualRegister::Numbered(number) => return number < next && !taken.contains(&number),
                VirtualRegister::Named(name) => {
                    if named.insert(name) {
                        taken.insert(next);
                        next += 1;
                    }
                }
            }
            true
        });
        registers_count_up
            && counts_up(self.blocks.iter().map(|block| block.number))
            && counts_up(self.object_ids(false))
            && counts_up(self.object_ids(true).rev())
            && counts_up(self.constants.iter().map(|(id, _)| *id))
            && counts_up(self.jump_tables.iter().map(|(id, _)| *id))
    }

    /// The function with the numbers that llc prints after reading it. It keeps them if llc reads it again.
    pub fn renumbered(&self) -> Function {
        let mut registers = FxHashMap::default();
        for register in self.mentions() {
            let next = VirtualRegister::Numbered(registers.len() as u32);
            registers.entry(register).or_insert(if matches!(register, VirtualRegister::Named(_)) {
                register
            } else {
                next
            });
        }
        let numbering = Numbering {
            registers,
            blocks: counted(self.blocks.iter().map(|block| block.number)),
            stack: counted(self.object_ids(false)),
            fixed_stack: counted(self.object_ids(true).rev()),
            constants: counted(self.constants.iter().map(|(id, _)| *id)),
            jump_tables: counted(self.jump_tables.iter().map(|(id, _)| *id)),
        };
        let mut function = self.clone();
        function.declarations = self.declared().map(|(declaration, _)| *declaration).collect();
        numbering.keys(&mut function);
        for block in &mut function.blocks {
            map(&numbering.blocks, &mut block.number);
            block.successors.iter_mut().flatten().for_each(|successor| map(&numbering.blocks, successor));
            block.instructions.iter_mut().for_each(|instruction| numbering.instruction(instruction));
        }
        function
    }
}

struct Numbering {
    registers: FxHashMap<VirtualRegister, VirtualRegister>,
    blocks: Ids,
    stack: Ids,
    fixed_stack: Ids,
    constants: Ids,
    jump_tables: Ids,
}

impl Numbering {
    fn virtual_register(&self, register: VirtualRegister) -> VirtualRegister {
        self.registers.get(&register).copied().unwrap_or(register)
    }

    fn register(&self, register: &mut Register) {
        if let Register::Virtual(register) = register {
            *register = self.virtual_register(*register);
        }
    }

    fn keys(&self, function: &mut Function) {
        for names in [&mut function.classes, &mut function.types] {
            *names = names.iter().filter_map(|(old, name)| Some((*self.registers.get(old)?, *name))).collect();
        }
        for declaration in &mut function.declarations {
            if let VirtualRegister::Numbered(new) = self.virtual_register(VirtualRegister::Numbered(declaration.number))
            {
                declaration.number = new;
            }
            declaration.preferred.iter_mut().for_each(|register| self.register(register));
        }
        for (_, copy) in &mut function.live_ins {
            *copy = copy.map(|copy| self.virtual_register(copy));
        }
        for object in &mut function.frame.objects {
            map(if object.fixed { &self.fixed_stack } else { &self.stack }, &mut object.id);
        }
        function.constants.iter_mut().for_each(|(id, _)| map(&self.constants, id));
        function.constant_keys.iter_mut().for_each(|(id, _)| map(&self.constants, id));
        for (id, targets) in &mut function.jump_tables {
            map(&self.jump_tables, id);
            targets.iter_mut().for_each(|target| map(&self.blocks, target));
        }
        for text in [&mut function.other_keys, &mut function.frame.other_keys] {
            for (prefix, ids) in
                [("%bb.", &self.blocks), ("%stack.", &self.stack), ("%fixed-stack.", &self.fixed_stack)]
            {
                if text.contains(prefix) {
                    *text = renumber_text(text, prefix, ids);
                }
            }
        }
    }

    fn instruction(&self, instruction: &mut Instruction) {
        for operand in &mut instruction.operands {
            match operand {
                Operand::Register(operand) => self.register(&mut operand.register),
                Operand::Block(number) => map(&self.blocks, number),
                Operand::Symbol(symbol) => match &mut symbol.kind {
                    SymbolKind::Stack(id) => map(&self.stack, id),
                    SymbolKind::FixedStack(id) => map(&self.fixed_stack, id),
                    SymbolKind::ConstantPool(id) => map(&self.constants, id),
                    SymbolKind::JumpTable(id) => map(&self.jump_tables, id),
                    SymbolKind::Global(_) | SymbolKind::External(_) | SymbolKind::Label(_) => {}
                },
                _ => {}
            }
        }
        for memory in &mut instruction.memory {
            match &mut memory.pointer {
                Pointer::Stack(id) => map(&self.stack, id),
                Pointer::FixedStack(id) => map(&self.fixed_stack, id),
                _ => {}
            }
        }
    }
}

/// Maps the number after each `prefix`, as in `savePoint: '%bb.2'`.
fn renumber_text(text: &str, prefix: &str, ids: &Ids) -> String {
    let mut pieces = text.split(prefix);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        let new = digits.parse().ok().and_then(|id| ids.get(&id)).map_or(digits.to_owned(), u32::to_string);
        result.extend([prefix, &new, rest]);
    }
    result
}
