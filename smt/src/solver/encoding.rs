//! Terms as Z3's expressions, and Z3's models as valuations.

use rustc_hash::FxHashMap;
use z3::ast::{Array, Ast, BV, Bool};
use z3::{Context, FuncDecl, Model, Sort};

use crate::bits::{Binary, Unary, mask};
use crate::node::{Kind, Node, Store};
use crate::{Application, Symbol, Valuation};

pub(super) struct Encoding<'z> {
    context: &'z Context,
    /// Each at the greatest width at which it occurs.
    variables: FxHashMap<Symbol, BV<'z>>,
    values: FxHashMap<Node, BV<'z>>,
    /// The stores that keep their meaning.
    stores: FxHashMap<Node, Store>,
    /// Each initial memory with an address at which it may be read.
    reads: Vec<(Node, BV<'z>)>,
    applications: Vec<(Symbol, Vec<BV<'z>>, BV<'z>)>,
}

/// Distinct for distinct symbols, and never a word of SMT-LIB.
fn name(symbol: Symbol) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    format!("${}.{}", symbol.name().bytes().map(escape).collect::<String>(), symbol.index())
}

impl<'z> Encoding<'z> {
    /// `nodes` has operands before their users. An operand that is not among them is an arbitrary value.
    pub(super) fn new(context: &'z Context, nodes: &[Node]) -> Self {
        let mut encoding: Self = Self {
            context,
            variables: FxHashMap::default(),
            values: FxHashMap::default(),
            stores: FxHashMap::default(),
            reads: Vec::new(),
            applications: Vec::new(),
        };
        for &node in nodes {
            if let Kind::Variable(symbol) | Kind::Undefined(symbol) = node.kind()
                && encoding.variables.get(&symbol).is_none_or(|known| known.get_size() < node.width())
            {
                encoding.variables.insert(symbol, BV::new_const(context, name(symbol), node.width()));
            }
        }
        nodes.iter().for_each(|&node| encoding.add(node));
        encoding
    }

    pub(super) fn condition(&self, node: Node) -> Bool<'z> {
        self.value(node)._eq(&self.constant(1, 1))
    }

    fn value(&self, node: Node) -> BV<'z> {
        let left_out = || match node.as_constant() {
            Some(value) => self.constant(value, node.width()),
            None => BV::new_const(self.context, format!("cut.{}", node.index()), node.width()),
        };
        self.values.get(&node).cloned().unwrap_or_else(left_out)
    }

    /// A memory whose stores, if it has any, are not looked at.
    fn array(&self, memory: Node) -> Array<'z> {
        let name = match memory.kind() {
            Kind::Memory(symbol) => name(symbol) + ".bytes",
            _ => format!("cut.{}", memory.index()),
        };
        let sort = |width| Sort::bitvector(self.context, width);
        Array::new_const(self.context, name, &sort(memory.width()), &sort(8))
    }

    fn constant(&self, value: u128, width: u32) -> BV<'z> {
        let value = value & mask(width);
        let low = BV::from_u64(self.context, value as u64, width.min(64));
        if width > 64 { BV::from_u64(self.context, (value >> 64) as u64, width - 64).concat(&low) } else { low }
    }

    fn add(&mut self, node: Node) {
        let width = node.width();
        let value = match node.kind() {
            Kind::Constant(value) => self.constant(value, width),
            Kind::Variable(symbol) | Kind::Undefined(symbol) => match &self.variables[&symbol] {
                whole if whole.get_size() == width => whole.clone(),
                whole => whole.extract(width - 1, 0),
            },
            Kind::Apply(_, symbol, arguments) => self.apply(symbol, &arguments.nodes(), width),
            Kind::Unary(op, a) => self.unary(op, &self.value(a)),
            Kind::Binary(op, a, b) => self.binary(op, &self.value(a), &self.value(b)),
            Kind::Select(condition, a, b) => self.condition(condition).ite(&self.value(a), &self.value(b)),
            Kind::Extract(a, low) => self.value(a).extract(low + width - 1, low),
            Kind::Concat(high, low) => self.value(high).concat(&self.value(low)),
            Kind::SignExtend(a) => self.value(a).sign_ext(width - a.width()),
            Kind::Load(memory, address) => self.load(memory, address, width / 8),
            Kind::Memory(_) => return,
            Kind::Store(store) => {
                self.stores.insert(node, store);
                return;
            }
        };
        self.values.insert(node, value);
    }

    fn unary(&self, op: Unary, a: &BV<'z>) -> BV<'z> {
        let width = a.get_size();
        let bit = |position: u32| a.extract(position, position);
        match op {
            Unary::Not => a.bvnot(),
            Unary::ReverseBits => (1..width).fold(bit(0), |high, position| high.concat(&bit(position))),
            Unary::CountOnes => {
                let narrow = width.min(8);
                let ones = (0..width).map(|position| bit(position).zero_ext(narrow - 1));
                ones.fold(self.constant(0, narrow), |sum, one| sum.bvadd(&one)).zero_ext(width - narrow)
            }
            Unary::LeadingZeros => (0..width).fold(self.constant(width.into(), width), |below, position| {
                let count: BV = self.constant((width - 1 - position).into(), width);
                bit(position)._eq(&self.constant(1, 1)).ite(&count, &below)
            }),
        }
    }

    fn binary(&self, op: Binary, a: &BV<'z>, b: &BV<'z>) -> BV<'z> {
        let bit = |condition: Bool<'z>| condition.ite(&self.constant(1, 1), &self.constant(0, 1));
        match op {
            Binary::Add => a.bvadd(b),
            Binary::Sub => a.bvsub(b),
            Binary::Mul => a.bvmul(b),
            Binary::And => a.bvand(b),
            Binary::Or => a.bvor(b),
            Binary::Xor => a.bvxor(b),
            Binary::Shl => a.bvshl(b),
            Binary::Lshr => a.bvlshr(b),
            Binary::Ashr => a.bvashr(b),
            Binary::Udiv => a.bvudiv(b),
            Binary::Urem => a.bvurem(b),
            Binary::Sdiv => a.bvsdiv(b),
            Binary::Srem => a.bvsrem(b),
            Binary::Equal => bit(a._eq(b)),
            Binary::Ult => bit(a.bvult(b)),
            Binary::Slt => bit(a.bvslt(b)),
        }
    }

    fn apply(&mut self, symbol: Symbol, nodes: &[Node], width: u32) -> BV<'z> {
        let sorts: Vec<Sort> = nodes.iter().map(|node| Sort::bitvector(self.context, node.width())).collect();
        let widths = nodes.iter().map(|node| node.width()).chain([width]);
        let name = widths.fold(name(symbol), |name, width| format!("{name}.{width}"));
        let domain: Vec<&Sort> = sorts.iter().collect();
        let function = FuncDecl::new(self.context, name, &domain, &Sort::bitvector(self.context, width));
        let arguments: Vec<BV> = nodes.iter().map(|&node| self.value(node)).collect();
        let borrowed: Vec<&dyn Ast> = arguments.iter().map(|argument| argument as &dyn Ast).collect();
        let result = function.apply(&borrowed).as_bv().expect("the function gives a bit-vector");
        self.applications.push((symbol, arguments, result.clone()));
        result
    }

    /// An address as a base and a constant. The simplifier is not asked, because it is proved through this encoding.
    fn address(&self, address: Node) -> (BV<'z>, u128) {
        if let Some((base, offset)) = address.operands_of(Binary::Add)
            && self.values.contains_key(&address)
            && let Some(offset) = offset.as_constant()
        {
            return (self.value(base), offset);
        }
        (self.value(address), 0)
    }

    /// Stores become choices, because Z3's theory of arrays is slow to relate the bytes of nearby accesses.
    fn load(&mut self, mut memory: Node, address: Node, bytes: u32) -> BV<'z> {
        let mut stores = Vec::new();
        while let Some(&store) = self.stores.get(&memory) {
            stores.push(store);
            memory = store.memory;
        }
        let (array, (base, offset)) = (self.array(memory), self.address(address));
        let mut contents = Vec::new();
        for byte in 0..bytes {
            let at = base.bvadd(&self.constant(offset.wrapping_add(byte.into()), address.width()));
            contents.push(byte_of(&array, &at));
            self.reads.push((memory, at));
        }
        stores.into_iter().rev().for_each(|store| self.overwrite(&mut contents, &base, offset, store));
        contents.into_iter().reduce(|low, high| high.concat(&low)).expect("a load has a byte")
    }

    /// Applies a store to the bytes that lie at `base + offset`.
    fn overwrite(&self, contents: &mut [BV<'z>], base: &BV<'z>, offset: u128, store: Store) {
        let (store_base, store_offset) = self.address(store.address);
        let (apart, guard, value) = (base.bvsub(&store_base), self.condition(store.guard), self.value(store.value));
        for (content, loaded) in contents.iter_mut().zip(0..) {
            for stored in 0..store.value.width() / 8 {
                let meeting = store_offset.wrapping_add(stored.into()).wrapping_sub(offset).wrapping_sub(loaded);
                let meeting = self.constant(meeting, apart.get_size());
                // Z3 would turn an equation back into one between addresses, each with an adder of its own.
                let hits = Bool::and(self.context, &[&guard, &apart.bvule(&meeting), &apart.bvuge(&meeting)]);
                *content = hits.ite(&value.extract(8 * stored + 7, 8 * stored), content);
            }
        }
    }

    pub(super) fn valuation(&self, model: &Model<'z>) -> Option<Valuation> {
        let mut valuation: Valuation = Valuation::default();
        for (&symbol, variable) in &self.variables {
            valuation.variables.insert(symbol, number(model, variable)?);
        }
        for (initial, address) in &self.reads {
            let Kind::Memory(symbol) = initial.kind() else { continue };
            let content = number(model, &byte_of(&self.array(*initial), address))?;
            valuation.bytes.insert((symbol, number(model, address)?), content as u8);
        }
        for (symbol, arguments, result) in &self.applications {
            let arguments = arguments.iter().map(|argument| Some((number(model, argument)?, argument.get_size())));
            let arguments = arguments.collect::<Option<_>>()?;
            let application = Application { symbol: *symbol, arguments, width: result.get_size() };
            valuation.functions.insert(application, number(model, result)?);
        }
        Some(valuation)
    }
}

fn byte_of<'z>(array: &Array<'z>, address: &BV<'z>) -> BV<'z> {
    array.select(address).as_bv().expect("a memory holds bit-vectors")
}

fn number<'z>(model: &Model<'z>, value: &BV<'z>) -> Option<u128> {
    let width = value.get_size();
    let word = |low: u32| model.eval(&value.extract(width.min(low + 64) - 1, low), true)?.as_u64().map(u128::from);
    Some(if width > 64 { word(64)? << 64 | word(0)? } else { word(0)? })
}
