//! The types and operations of one function. They are few, so that operations meet one another's results.

use passproof_ir::{Element, Function, OPERATIONS, Operation, Shape, Type};

use crate::Choices;

const ODD_WIDTHS: [u32; 22] = [1, 2, 3, 4, 5, 7, 9, 12, 15, 17, 24, 31, 33, 40, 48, 56, 63, 65, 72, 96, 112, 127];
const ODD_COUNTS: [u32; 10] = [1, 1, 1, 3, 3, 3, 5, 6, 7, 12];
const FLOATS: [Element; 7] =
    [Element::Half, Element::Half, Element::BFloat, Element::Float, Element::Float, Element::Double, Element::Double];

pub(super) struct Palette {
    elements: Vec<Element>,
    counts: Vec<Option<u32>>,
    pub operations: Vec<(u32, &'static Operation)>,
}

pub(super) fn random_element(choices: &mut Choices, percent_odd: u32) -> Element {
    match choices.chance(percent_odd) {
        true => Element::Integer(choices.pick(&ODD_WIDTHS)),
        false => Element::Integer(choices.pick(&[8, 8, 8, 16, 16, 16, 32, 32, 32, 32, 64, 64, 64, 128])),
    }
}

pub(super) fn random_float(choices: &mut Choices) -> Element {
    choices.pick(&FLOATS)
}

/// For lanes of this many bits.
pub(super) fn random_count(bits: u32, vector_bits: u32, choices: &mut Choices) -> u32 {
    let width = choices.pick(&[32, 64, 64, 128, vector_bits, vector_bits, vector_bits, 2 * vector_bits]);
    let regular = (width.min(Type::MOST_BITS) / bits.next_power_of_two().max(8)).max(2);
    if choices.chance(15) { choices.pick(&ODD_COUNTS) } else { regular }
}

impl Palette {
    pub fn random(vector_bits: u32, choices: &mut Choices) -> Self {
        let is_scalar = choices.chance(35);
        let percent_odd = choices.pick(if is_scalar { &[0, 30, 60] } else { &[0, 0, 15] });
        let mut elements: Vec<Element> =
            (0..choices.between(1, 3)).map(|_| random_element(choices, percent_odd)).collect();
        elements.extend((0..choices.pick(&[0, 0, 0, 0, 1, 2])).map(|_| random_float(choices)).collect::<Vec<_>>());
        let bits = Type::scalar(choices.pick(&elements)).bits();
        let mut counts = vec![Some(random_count(bits, vector_bits, choices)).filter(|_| !is_scalar); 3];
        if !is_scalar {
            let other = Some(random_count(bits, vector_bits, choices));
            counts.push(choices.pick(&[None, other, counts[0].map(|count| count.div_ceil(2))]));
        }
        let percent = choices.pick(&[30, 60, 100]);
        let mut operations = weighted_operations();
        operations.retain(|(weight, _)| *weight >= CONNECTING || choices.chance(percent));
        Self { elements, counts, operations }
    }

    /// The types that the function has.
    pub fn of(function: &Function) -> Self {
        let types = function.definitions().map(|value| value.r#type).filter(|&r#type| r#type != Type::POINTER);
        let (elements, counts) = types.chain([Type::integer(32)]).map(|it| (it.element, it.lanes)).unzip();
        Self { elements, counts, operations: weighted_operations() }
    }

    pub fn element(&self, choices: &mut Choices) -> Element {
        choices.pick(&self.elements)
    }

    /// The number of lanes of some vector.
    pub fn count(&self, choices: &mut Choices) -> Option<u32> {
        choices.pick(&self.counts)
    }

    pub fn any(&self, choices: &mut Choices) -> Type {
        let r#type = Type { element: self.element(choices), lanes: self.count(choices) };
        if r#type.is_supported() { r#type } else { r#type.lane() }
    }
}

/// Every function may have the operations of this weight, which lead from one type to another.
const CONNECTING: u32 = 20;

fn weighted_operations() -> Vec<(u32, &'static Operation)> {
    let weight = |operation: &Operation| match operation.shape {
        Shape::Compare => 60,
        Shape::Narrow | Shape::Widen | Shape::FloatCompare => CONNECTING,
        Shape::Select | Shape::Shuffle => 18,
        Shape::Bitcast | Shape::Extract | Shape::Insert | Shape::FromInteger => 10,
        Shape::Integer(_) if operation.name.contains("div") || operation.name.contains("rem") => 3,
        Shape::Integer(_) if !operation.is_intrinsic() => 10,
        Shape::FloatNarrow | Shape::FloatWiden | Shape::Class => 8,
        Shape::Integer(_) | Shape::Partial | Shape::ToInteger | Shape::Float(_) => 3,
        Shape::Overflow | Shape::ThreeWay | Shape::Freeze | Shape::Reduce(_) | Shape::Atomic | Shape::Load => 2,
        Shape::ReduceInOrder(_) | Shape::Compress | Shape::LaneMask | Shape::TrailingZeroLanes | Shape::MaskedLoad => 1,
        Shape::Offset
        | Shape::Store
        | Shape::MaskedStore
        | Shape::Phi
        | Shape::Branch
        | Shape::Switch
        | Shape::Return => 0,
    };
    OPERATIONS.iter().map(|operation| (weight(operation), operation)).collect()
}
