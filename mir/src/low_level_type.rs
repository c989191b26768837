//! The types of GlobalISel's registers.

/// Such as `s32`, `p1` or `<4 x s16>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LowLevelType {
    /// 1 for a scalar. LLVM has no vector of one element.
    pub lanes: u32,
    pub lane_bits: u32,
    /// Of a pointer.
    pub address_space: Option<u32>,
}

impl LowLevelType {
    /// `pointer_bits` gives the width of each address space's pointers. `None` for a scalable vector.
    pub fn parse(text: &str, pointer_bits: impl Fn(u32) -> u32) -> Option<Self> {
        let (lanes, element) = match text.strip_prefix('<') {
            Some(vector) => vector.strip_suffix('>')?.split_once('x')?,
            None => ("1", text),
        };
        let (lanes, (kind, number)) = (lanes.trim().parse::<u16>().ok()?.into(), element.trim().split_at_checked(1)?);
        let number = number.parse::<u16>().ok()?.into();
        let parsed = match kind {
            "s" => Self { lanes, lane_bits: number, address_space: None },
            "p" => Self { lanes, lane_bits: pointer_bits(number), address_space: Some(number) },
            _ => return None,
        };
        (parsed.bits() > 0).then_some(parsed)
    }

    pub fn bits(self) -> u32 {
        self.lanes * self.lane_bits
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }
}
