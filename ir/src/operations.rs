//! The instructions and intrinsics that have a meaning here.

use Shape::*;

/// What an operation takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// So many operands of the result's type.
    Integer(usize),
    /// One operand, and an `i1` that makes an edge case poison.
    Partial,
    /// One member of the pair that `llvm.*.with.overflow` returns, with its `extractvalue`.
    Overflow,
    Compare,
    ThreeWay,
    Float(usize),
    FloatCompare,
    Class,
    Narrow,
    Widen,
    FloatNarrow,
    FloatWiden,
    ToInteger,
    FromInteger,
    Bitcast,
    Select,
    Freeze,
    Extract,
    Insert,
    Shuffle,
    /// With the operation that joins two lanes.
    Reduce(&'static str),
    /// The same in order, from a start value.
    ReduceInOrder(&'static str),
    Compress,
    LaneMask,
    TrailingZeroLanes,
    Offset,
    Load,
    Store,
    Atomic,
    MaskedLoad,
    MaskedStore,
    Phi,
    Branch,
    Switch,
    Return,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    /// That of an intrinsic begins with `llvm.`, and has no suffix.
    pub name: &'static str,
    pub shape: Shape,
    /// The optional words.
    pub flags: &'static [&'static str],
    /// It needs one of these, unless there are none.
    pub kinds: &'static [&'static str],
}

pub const INTEGER_PREDICATES: &[&str] = &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
pub const FLOAT_PREDICATES: &[&str] =
    &["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"];
const UPDATES: &[&str] = &[
    "xchg",
    "add",
    "sub",
    "and",
    "nand",
    "or",
    "xor",
    "max",
    "min",
    "umax",
    "umin",
    "uinc_wrap",
    "udec_wrap",
    "usub_cond",
    "usub_sat",
];
const NO_WRAP: &[&str] = &["nuw", "nsw"];
const EXACT: &[&str] = &["exact"];
/// The other fast-math flags allow many results. A function is read as if it lacked them.
const FINITE: &[&str] = &["nnan", "ninf"];
const VOLATILE: &[&str] = &["volatile"];

const fn plain(name: &'static str, shape: Shape) -> Operation {
    flagged(name, shape, &[])
}

const fn flagged(name: &'static str, shape: Shape, flags: &'static [&'static str]) -> Operation {
    Operation { name, shape, flags, kinds: &[] }
}

pub static OPERATIONS: &[Operation] = &[
    flagged("add", Integer(2), NO_WRAP),
    flagged("sub", Integer(2), NO_WRAP),
    flagged("mul", Integer(2), NO_WRAP),
    flagged("shl", Integer(2), NO_WRAP),
    flagged("lshr", Integer(2), EXACT),
    flagged("ashr", Integer(2), EXACT),
    flagged("udiv", Integer(2), EXACT),
    flagged("sdiv", Integer(2), EXACT),
    plain("urem", Integer(2)),
    plain("srem", Integer(2)),
    plain("and", Integer(2)),
    flagged("or", Integer(2), &["disjoint"]),
    plain("xor", Integer(2)),
    plain("llvm.smin", Integer(2)),
    plain("llvm.smax", Integer(2)),
    plain("llvm.umin", Integer(2)),
    plain("llvm.umax", Integer(2)),
    plain("llvm.sadd.sat", Integer(2)),
    plain("llvm.uadd.sat", Integer(2)),
    plain("llvm.ssub.sat", Integer(2)),
    plain("llvm.usub.sat", Integer(2)),
    plain("llvm.sshl.sat", Integer(2)),
    plain("llvm.ushl.sat", Integer(2)),
    plain("llvm.fshl", Integer(3)),
    plain("llvm.fshr", Integer(3)),
    plain("llvm.ctpop", Integer(1)),
    plain("llvm.bitreverse", Integer(1)),
    plain("llvm.bswap", Integer(1)),
    plain("llvm.ctlz", Partial),
    plain("llvm.cttz", Partial),
    plain("llvm.abs", Partial),
    plain("llvm.sadd.with.overflow", Overflow),
    plain("llvm.uadd.with.overflow", Overflow),
    plain("llvm.ssub.with.overflow", Overflow),
    plain("llvm.usub.with.overflow", Overflow),
    plain("llvm.smul.with.overflow", Overflow),
    plain("llvm.umul.with.overflow", Overflow),
    Operation { kinds: INTEGER_PREDICATES, ..flagged("icmp", Compare, &["samesign"]) },
    plain("llvm.scmp", ThreeWay),
    plain("llvm.ucmp", ThreeWay),
    flagged("fneg", Float(1), FINITE),
    flagged("fadd", Float(2), FINITE),
    flagged("fsub", Float(2), FINITE),
    flagged("fmul", Float(2), FINITE),
    flagged("fdiv", Float(2), FINITE),
    flagged("llvm.fma", Float(3), FINITE),
    flagged("llvm.sqrt", Float(1), FINITE),
    flagged("llvm.fabs", Float(1), FINITE),
    flagged("llvm.copysign", Float(2), FINITE),
    flagged("llvm.canonicalize", Float(1), FINITE),
    flagged("llvm.floor", Float(1), FINITE),
    flagged("llvm.ceil", Float(1), FINITE),
    flagged("llvm.trunc", Float(1), FINITE),
    flagged("llvm.round", Float(1), FINITE),
    flagged("llvm.roundeven", Float(1), FINITE),
    flagged("llvm.rint", Float(1), FINITE),
    flagged("llvm.nearbyint", Float(1), FINITE),
    flagged("llvm.minnum", Float(2), FINITE),
    flagged("llvm.maxnum", Float(2), FINITE),
    flagged("llvm.minimum", Float(2), FINITE),
    flagged("llvm.maximum", Float(2), FINITE),
    flagged("llvm.minimumnum", Float(2), FINITE),
    flagged("llvm.maximumnum", Float(2), FINITE),
    Operation { kinds: FLOAT_PREDICATES, ..flagged("fcmp", FloatCompare, FINITE) },
    plain("llvm.is.fpclass", Class),
    flagged("trunc", Narrow, NO_WRAP),
    flagged("zext", Widen, &["nneg"]),
    plain("sext", Widen),
    plain("fptrunc", FloatNarrow),
    plain("fpext", FloatWiden),
    plain("fptosi", ToInteger),
    plain("fptoui", ToInteger),
    plain("llvm.fptosi.sat", ToInteger),
    plain("llvm.fptoui.sat", ToInteger),
    plain("sitofp", FromInteger),
    flagged("uitofp", FromInteger, &["nneg"]),
    plain("bitcast", Bitcast),
    plain("select", Select),
    plain("freeze", Freeze),
    plain("extractelement", Extract),
    plain("insertelement", Insert),
    plain("shufflevector", Shuffle),
    plain("llvm.vector.reduce.add", Reduce("add")),
    plain("llvm.vector.reduce.mul", Reduce("mul")),
    plain("llvm.vector.reduce.and", Reduce("and")),
    plain("llvm.vector.reduce.or", Reduce("or")),
    plain("llvm.vector.reduce.xor", Reduce("xor")),
    plain("llvm.vector.reduce.smin", Reduce("llvm.smin")),
    plain("llvm.vector.reduce.smax", Reduce("llvm.smax")),
    plain("llvm.vector.reduce.umin", Reduce("llvm.umin")),
    plain("llvm.vector.reduce.umax", Reduce("llvm.umax")),
    plain("llvm.vector.reduce.fmin", Reduce("llvm.minnum")),
    plain("llvm.vector.reduce.fmax", Reduce("llvm.maxnum")),
    plain("llvm.vector.reduce.fminimum", Reduce("llvm.minimum")),
    plain("llvm.vector.reduce.fmaximum", Reduce("llvm.maximum")),
    plain("llvm.vector.reduce.fadd", ReduceInOrder("fadd")),
    plain("llvm.vector.reduce.fmul", ReduceInOrder("fmul")),
    plain("llvm.experimental.vector.compress", Compress),
    plain("llvm.get.active.lane.mask", LaneMask),
    plain("llvm.experimental.cttz.elts", TrailingZeroLanes),
    plain("getelementptr", Offset),
    flagged("load", Load, VOLATILE),
    flagged("store", Store, VOLATILE),
    Operation { kinds: UPDATES, ..plain("atomicrmw", Atomic) },
    plain("llvm.masked.load", MaskedLoad),
    plain("llvm.masked.expandload", MaskedLoad),
    plain("llvm.masked.store", MaskedStore),
    plain("llvm.masked.compressstore", MaskedStore),
    plain("phi", Phi),
    plain("br", Branch),
    plain("switch", Switch),
    plain("ret", Return),
];

/// `name` must be in the table.
pub fn operation(name: &str) -> &'static Operation {
    OPERATIONS.iter().find(|operation| operation.name == name).expect("the table has each operation that code names")
}

impl Operation {
    pub fn is_intrinsic(&self) -> bool {
        self.name.starts_with("llvm.")
    }

    /// Whether a masked access packs its active lanes side by side.
    pub(super) fn packs_lanes(&self) -> bool {
        self.name.contains("expand") || self.name.contains("compress")
    }

    /// Whether it may be deleted if nothing uses its result.
    pub fn is_pure(&self) -> bool {
        !matches!(self.shape, Store | Atomic | MaskedStore | Branch | Switch | Return)
    }
}
