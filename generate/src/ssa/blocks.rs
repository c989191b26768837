//! Fills a flow graph: each block after its dominators, with its PHIs and its branches.

use passproof_mir::{Block, Instruction, Name, Operand, Register};
use passproof_semantics::Graph;

use super::memory::Pointer;
use super::shape::Shape;
use super::swarm::Piece;
use super::{Comparison, Predicate, Ssa};

const MOST_PHIS: usize = 3;
/// Branch probabilities are fractions of this.
const CERTAIN: u32 = 1 << 31;

#[derive(Clone, Copy)]
enum Role {
    Any,
    /// It grows by this step on each back edge.
    Counter(i64),
    /// The same, for a pointer.
    Walker(i64, Pointer),
}

struct Phi {
    result: Register,
    class: Name,
    role: Role,
    inputs: Vec<(Register, usize)>,
}

struct Plan {
    shape: Shape,
    graph: Graph,
    /// For each block; `None` until the first way into it is written.
    phis: Vec<Option<Vec<Phi>>>,
}

impl Plan {
    fn is_loop_header(&self, block: usize) -> bool {
        self.graph.predecessors[block].iter().any(|&from| self.graph.dominates(block, from))
    }

    fn counter_of(&self, block: usize) -> Option<&Phi> {
        self.phis[block].iter().flatten().find(|phi| matches!(phi.role, Role::Counter(_)))
    }
}

impl Ssa<'_> {
    pub(super) fn write_blocks(&mut self) {
        let may_throw = !self.registers().exception.is_empty();
        let shape = Shape::draw(&self.swarm, may_throw, &mut self.choices);
        let graph = Graph::new(shape.nodes.len(), |node| &shape.nodes[node].successors);
        let block = |number: usize| Block {
            number: number as u32,
            successors: Some(shape.nodes[number].successors.iter().map(|&to| to as u32).collect()),
            ..Block::default()
        };
        self.function.blocks = (0..shape.nodes.len()).map(block).collect();
        let mut plan = Plan { phis: shape.nodes.iter().map(|_| None).collect(), shape, graph };
        for block in plan.graph.order.clone() {
            self.enter(block, &plan);
            self.fill(&plan);
            self.leave(&mut plan);
        }
        for (block, phis) in self.function.blocks.iter_mut().zip(&plan.phis) {
            block.instructions.splice(0..0, phis.iter().flatten().map(Phi::instruction));
        }
        let blocks = &mut self.function.blocks;
        *blocks = plan.shape.layout.iter().map(|&block| std::mem::take(&mut blocks[block])).collect();
    }

    fn enter(&mut self, block: usize, plan: &Plan) {
        self.current = block;
        let is_visible = |home: usize| plan.graph.dominates(home, block);
        self.visible = (0..self.values.len()).filter(|&value| is_visible(self.values[value].block)).collect();
        self.pointers.retain(|pointer| is_visible(pointer.block));
        self.run = self.run.filter(|run| is_visible(run.pointer.block));
        self.flags_come_from = match plan.graph.predecessors[block][..] {
            [only] if !plan.shape.nodes[only].invokes && self.choices.chance(self.swarm.live_flags) => Some(only),
            _ => None,
        };
        for phi in plan.phis[block].iter().flatten() {
            match phi.role {
                Role::Walker(_, start) => {
                    let walker = Pointer { operand: phi.result.used().into(), block, ..start };
                    self.pointers.extend([walker; 3]);
                    self.run = None;
                }
                _ => self.offer(phi.result),
            }
        }
        if self.function.blocks[block].is_landing_pad {
            self.begin_landing_pad();
        }
    }

    fn fill(&mut self, plan: &Plan) {
        let most = self.swarm.most_pieces;
        let count = match self.current {
            _ if plan.shape.nodes.len() == 1 => self.between(most / 2, most),
            0 => self.between(1, most + 2),
            _ => self.between(0, most),
        };
        for _ in 0..count {
            self.piece();
        }
    }

    fn piece(&mut self) {
        match self.choices.weighted(&self.swarm.pieces) {
            Piece::Usual => self.usual_instruction(),
            Piece::Favoured => self.favoured_instruction(),
            Piece::Echo => self.echo(),
            Piece::Constant => self.any_constant(),
            Piece::Copy => self.any_copy(),
            Piece::Subregister => self.any_subregister(),
            Piece::Pointer => self.derive_pointer(),
            Piece::Call => _ = self.call(None),
            Piece::Assembly => self.inline_assembly(),
            Piece::Lifetime => self.scoped_object(),
            Piece::Pressure => self.pressure(),
        }
    }

    fn leave(&mut self, plan: &mut Plan) {
        let node = plan.shape.nodes[self.current].clone();
        for &successor in &node.successors {
            self.give_phi_inputs(successor, plan);
        }
        let ends_scope =
            node.successors.iter().all(|&to| to == self.current || !plan.graph.dominates(self.current, to));
        if ends_scope && !node.successors.is_empty() {
            self.keep_results(self.swarm.kept_results, Some(self.current));
        }
        let next = plan.shape.laid_out_after(self.current);
        let last = match node.successors[..] {
            [] => return self.leave_function(),
            [pad, normal] if node.invokes => {
                self.invoke(pad, normal);
                normal
            }
            [first, second] => {
                let is_swapped = if Some(first) == next { self.chance(85) } else { self.chance(15) };
                let (taken, other) = if is_swapped { (second, first) } else { (first, second) };
                self.branch(taken, plan);
                other
            }
            _ => node.successors[0],
        };
        // Selection leaves out a lone jump to the next block, and keeps one that follows a conditional branch.
        let percent = if node.successors.len() == 1 { 15 } else { 85 };
        if Some(last) != next || self.chance(percent) {
            self.write(&self.selector.jump(last as u32, self.target));
        }
    }

    fn give_phi_inputs(&mut self, successor: usize, plan: &mut Plan) {
        if plan.phis[successor].is_none() {
            let is_join = plan.graph.predecessors[successor].len() > 1;
            plan.phis[successor] = Some(if is_join { self.new_phis(successor, plan) } else { Vec::new() });
        }
        let goes_back = plan.graph.dominates(successor, self.current);
        let others: Vec<(Name, Register)> =
            plan.phis[successor].iter().flatten().map(|phi| (phi.class, phi.result)).collect();
        for phi in plan.phis[successor].iter_mut().flatten() {
            let input = match phi.role {
                Role::Counter(step) | Role::Walker(step, _) if goes_back => {
                    self.selector.add(self, phi.class, phi.result, step)
                }
                Role::Counter(step) if self.chance(60) => {
                    let start = self.pick(if step > 0 { &[0, 0, 0, 1] } else { &[16, 20, 32, 200] });
                    self.selector.constant(self, phi.class, start)
                }
                Role::Counter(step) => self.bound(phi.class, step < 0).unwrap_or(phi.result),
                Role::Walker(_, start) => start.operand.register().map_or(Register::None, |start| start.register),
                _ => self.phi_input(phi, if goes_back { &others } else { &[] }),
            };
            self.mark_as_read(input);
            phi.inputs.push((input, self.current));
        }
    }

    /// A result that nothing has read, or else often what another way in gives, or another PHI of a loop.
    fn phi_input(&mut self, phi: &Phi, others: &[(Name, Register)]) -> Register {
        let alike: Vec<Register> = others.iter().filter(|other| other.0 == phi.class).map(|other| other.1).collect();
        if !alike.is_empty() && self.chance(15) {
            return self.pick(&alike);
        }
        if let Some(unread) = self.unread().filter(|value| value.class == phi.class).last()
            && unread.block == self.current
        {
            return unread.register;
        }
        match phi.inputs.last() {
            Some(&(earlier, _)) if self.is_visible(earlier) && self.choices.chance(60) => earlier,
            _ => self.source(phi.class).unwrap_or(phi.result),
        }
    }

    fn new_phis(&mut self, block: usize, plan: &Plan) -> Vec<Phi> {
        let integer = self.choices.pick(&self.repertoire.registers.integers);
        let mut wanted: Vec<(Name, Role)> = Vec::new();
        if plan.is_loop_header(block) && self.choices.chance(self.swarm.counted_loops) {
            wanted.push((integer, Role::Counter(self.pick(&[1, 1, 1, -1, -1, 2, 4, -4]))));
            let has_one_way_in =
                plan.graph.predecessors[block].iter().filter(|&&from| !plan.graph.dominates(block, from)).count() == 1;
            if has_one_way_in
                && self.chance(50)
                && let Some(start) = self.steppable_pointer()
            {
                let stride: i64 = self.pick(&[4, 8, 8, 16, 32, -8, -16]);
                wanted.push((start.class, Role::Walker(stride, start.plus(stride))));
            }
        }
        let mut classes: Vec<Name> = self.unread().map(|value| value.class).collect();
        classes.reverse();
        classes.extend([integer; 2]);
        let count = self.between(0, MOST_PHIS as i64) as usize;
        wanted.extend(classes.into_iter().take(count).map(|class| (class, Role::Any)));
        let phi = |(class, role)| Phi { result: self.new_register(class), class, role, inputs: Vec::new() };
        wanted.into_iter().map(phi).collect()
    }

    fn branch(&mut self, taken: usize, plan: &Plan) {
        let block = &mut self.function.blocks[self.current];
        let likely = self.choices.weighted(&[(6, 2), (1, 16), (1, 64)]);
        if likely > 2 {
            block.probabilities = vec![CERTAIN / likely, CERTAIN - CERTAIN / likely];
            self.choices.shuffle(&mut block.probabilities);
        }
        if let Some(comparison) = self.loop_test(taken, plan) {
            return self.selector.branch_if(self, comparison, taken as u32);
        }
        if self.chance(35) && self.any_branch(taken as u32) {
            return;
        }
        let comparison = self.comparison();
        self.selector.branch_if(self, comparison, taken as u32);
    }

    /// Compares the counter of the loop that this block heads or closes with a bound from outside.
    fn loop_test(&mut self, taken: usize, plan: &Plan) -> Option<Comparison> {
        let successors = &plan.shape.nodes[self.current].successors;
        let closed = successors.iter().copied().find(|&to| plan.graph.dominates(to, self.current));
        let counter = plan.counter_of(closed.unwrap_or(self.current))?;
        let Role::Counter(step) = counter.role else { return None };
        let next = counter.inputs.last().filter(|input| input.1 == self.current).map(|input| input.0);
        let left = next.filter(|_| self.chance(85)).unwrap_or(counter.result);
        let right = match self.chance(50) {
            true => self.bound(counter.class, step > 0)?.used().into(),
            false => Operand::Immediate(self.pick(if step > 0 { &[16, 20, 32, 200] } else { &[0, 0, 0, 1] })),
        };
        let usual: &[Predicate] = match (closed == Some(taken), step > 0) {
            (true, true) => &[Predicate::Ne, Predicate::Slt, Predicate::Ult, Predicate::Sle],
            (true, false) => &[Predicate::Ne, Predicate::Sgt, Predicate::Ugt, Predicate::Sge],
            (false, true) => &[Predicate::Eq, Predicate::Sge, Predicate::Uge, Predicate::Sgt],
            (false, false) => &[Predicate::Eq, Predicate::Sle, Predicate::Ule, Predicate::Slt],
        };
        // A longer step may well miss the bound.
        let usual = &usual[usize::from(step.abs() > 1)..];
        let predicates = if self.swarm.has_wild_loops { &Predicate::ALL } else { usual };
        Some(Comparison { class: counter.class, left, right, predicate: self.pick(predicates) })
    }

    /// Now and then an instruction, which as often as not sets the `flags` again.
    #[cfg(any(feature = "aarch64", feature = "x86"))]
    pub fn between_compare_and_branch(&mut self, flags: &str) {
        if !self.choices.chance(self.swarm.specials) {
            return;
        }
        match self.repertoire.writer_of(Register::physical(flags), &mut self.choices) {
            Some(entry) if self.chance(50) => _ = self.instruction(entry, Default::default()),
            _ => self.usual_instruction(),
        }
    }

    /// Often of the same register as the last one, with a number beside its number.
    pub fn comparison(&mut self) -> Comparison {
        let predicates = self.pick(&[&Predicate::ALL[..2], &Predicate::ALL[2..6], &Predicate::ALL]);
        let mut comparison = match self.compared {
            Some(last) if self.is_visible(last.left) && self.choices.chance(45) => {
                let near = last.right.immediate().unwrap_or(0) + self.between(-2, 2);
                Comparison { right: near.clamp(-2, 255).into(), ..last }
            }
            _ => {
                let class = self.choices.pick(&self.repertoire.registers.integers);
                let left = self.integer(class);
                let right = match self.below(6) {
                    0 | 1 => self.integer(class).used().into(),
                    2 | 3 => 0.into(),
                    4 => self.between(-1, 31).into(),
                    _ => self.between(0, 255).into(),
                };
                Comparison { class, left, right, predicate: Predicate::Eq }
            }
        };
        comparison.predicate = self.pick(predicates);
        self.compared = Some(comparison);
        comparison
    }
}

impl Phi {
    fn instruction(&self) -> Instruction {
        let input = |&(register, block): &(Register, usize)| [register.used().into(), Operand::Block(block as u32)];
        Instruction::new("PHI", [self.result.defined().into()].into_iter().chain(self.inputs.iter().flat_map(input)))
    }
}
