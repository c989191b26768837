//! Terms as Z3's expressions, and Z3's models as valuations.

use rustc_hash::FxHashMap;
use z3::ast::{Array, Ast, BV, Bool};
use z3::{Context, FuncDecl, Model, Sort};

use crate::bits::{Binary, Unary};
use crate::node::{Kind, Node, Store};
use crate::{Application, Symbol, Valuation};

pub(super) struct Encoding<'z> {
    context: &'z Context,
    /// Each at the greatest width at which it occurs.
    variables: FxHashMap<Symbol, BV<'z>>,
    values: FxHashMap<Node, BV<'z>>,
    /// With the initial memory under each.
    memories: FxHashMap<Node, (Array<'z>, Node)>,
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
            memories: FxHashMap::default(),
            reads: Vec::new(),
            applications: Vec::new(),
        };
        for &node in nodes {
            if let Kind::Variable(symbol) | Kind::Undefined(symbol) = node.kind()
                && encoding.variables.get(&symbol).is_none_or(|known: &BV| known.get_size() < node.width())
            {
                encoding.variables.insert(symbol, BV::new_const(context, name(symbol), node.width()));
            }
        }
        nodes.iter().for_each(|&node: &Node| encoding.add(node));
        encoding
    }

    pub(super) fn condition(&self, node: Node) -> Bool<'z> {
        self.value(node)._eq(&self.constant(1, 1))
    }

    fn value(&self, node: Node) -> BV<'z> {
        let arbitrary = || BV::new_const(self.context, format!("cut.{}", node.index()), node.width());
        self.values.get(&node).cloned().unwrap_or_else(arbitrary)
    }

    fn memory(&self, node: Node) -> (Array<'z>, Node) {
        let arbitrary = || (self.array(format!("cut.{}", node.index()), node.width()), node);
        self.memories.get(&node).cloned().unwrap_or_else(arbitrary)
    }

    fn array(&self, name: String, address_bits: u32) -> Array<'z> {
        let sort = |width: u32| Sort::bitvector(self.context, width);
        Array::new_const(self.context, name, &sort(address_bits), &sort(8))
    }

    fn constant(&self, value: u128, width: u32) -> BV<'z> {
        let low: BV = BV::from_u64(self.context, value as u64, width.min(64));
        if width > 64 { BV::from_u64(self.context, (value >> 64) as u64, width - 64).concat(&low) } else { low }
    }

    fn add(&mut self, node: Node) {
        let width: u32 = node.width();
        let value: BV = match node.kind() {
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
            Kind::Memory(symbol) => {
                self.memories.insert(node, (self.array(name(symbol) + ".bytes", width), node));
                return;
            }
            Kind::Store(store) => {
                self.memories.insert(node, self.store(store));
                return;
            }
        };
        self.values.insert(node, value);
    }

    fn unary(&self, op: Unary, a: &BV<'z>) -> BV<'z> {
        let width: u32 = a.get_size();
        let bit = |position: u32| a.extract(position, position);
        match op {
            Unary::Not => a.bvnot(),
            Unary::ReverseBits => (1..width).fold(bit(0), |high: BV, position: u32| high.concat(&bit(position))),
            Unary::CountOnes => {
                let narrow: u32 = width.min(8);
                let ones = (0..width).map(|position: u32| bit(position).zero_ext(narrow - 1));
                ones.fold(self.constant(0, narrow), |sum: BV, one: BV| sum.bvadd(&one)).zero_ext(width - narrow)
            }
            Unary::LeadingZeros => (0..width).fold(self.constant(width.into(), width), |below: BV, position: u32| {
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
        let sorts: Vec<Sort> = nodes.iter().map(|node: &Node| Sort::bitvector(self.context, node.width())).collect();
        let widths = nodes.iter().map(|node: &Node| node.width()).chain([width]);
        let name: String = widths.fold(name(symbol), |name: String, width: u32| format!("{name}.{width}"));
        let domain: Vec<&Sort> = sorts.iter().collect();
        let function: FuncDecl = FuncDecl::new(self.context, name, &domain, &Sort::bitvector(self.context, width));
        let arguments: Vec<BV> = nodes.iter().map(|&node: &Node| self.value(node)).collect();
        let borrowed: Vec<&dyn Ast> = arguments.iter().map(|argument: &BV<'z>| argument as &dyn Ast).collect();
        let result: BV = function.apply(&borrowed).as_bv().expect("the function gives a bit-vector");
        self.applications.push((symbol, arguments, result.clone()));
        result
    }

    fn byte_address(&self, address: Node, byte: u32) -> BV<'z> {
        let start: BV = self.value(address);
        if byte == 0 { start } else { start.bvadd(&self.constant(byte.into(), address.width())) }
    }

    fn load(&mut self, memory: Node, address: Node, bytes: u32) -> BV<'z> {
        let (array, initial): (Array, Node) = self.memory(memory);
        let addresses: Vec<BV> = (0..bytes).map(|byte: u32| self.byte_address(address, byte)).collect();
        let contents = addresses.iter().map(|at: &BV<'z>| byte_of(&array, at));
        let value: BV = contents.reduce(|low: BV, high: BV| high.concat(&low)).expect("a load has a byte");
        self.reads.extend(addresses.into_iter().map(|at: BV<'z>| (initial, at)));
        value
    }

    fn store(&self, store: Store) -> (Array<'z>, Node) {
        let (before, initial): (Array, Node) = self.memory(store.memory);
        let value: BV = self.value(store.value);
        let after: Array = (0..store.value.width() / 8).fold(before.clone(), |array: Array<'z>, byte: u32| {
            array.store(&self.byte_address(store.address, byte), &value.extract(8 * byte + 7, 8 * byte))
        });
        (if store.guard == Node::TRUE { after } else { self.condition(store.guard).ite(&after, &before) }, initial)
    }

    pub(super) fn valuation(&self, model: &Model<'z>) -> Option<Valuation> {
        let mut valuation: Valuation = Valuation::default();
        for (&symbol, variable) in &self.variables {
            valuation.variables.insert(symbol, number(model, variable)?);
        }
        for (initial, address) in &self.reads {
            let Kind::Memory(symbol) = initial.kind() else { continue };
            let content: u128 = number(model, &byte_of(&self.memory(*initial).0, address))?;
            valuation.bytes.insert((symbol, number(model, address)?), content as u8);
        }
        for (symbol, arguments, result) in &self.applications {
            let arguments =
                arguments.iter().map(|argument: &BV<'z>| Some((number(model, argument)?, argument.get_size())));
            let arguments: Vec<(u128, u32)> = arguments.collect::<Option<_>>()?;
            let application: Application = Application { symbol: *symbol, arguments, width: result.get_size() };
            valuation.functions.insert(application, number(model, result)?);
        }
        Some(valuation)
    }
}

fn byte_of<'z>(array: &Array<'z>, address: &BV<'z>) -> BV<'z> {
    array.select(address).as_bv().expect("a memory holds bit-vectors")
}

fn number<'z>(model: &Model<'z>, value: &BV<'z>) -> Option<u128> {
    let width: u32 = value.get_size();
    let word = |low: u32| model.eval(&value.extract(width.min(low + 64) - 1, low), true)?.as_u64().map(u128::from);
    Some(if width > 64 { word(64)? << 64 | word(0)? } else { word(0)? })
}
