//! The routines of the runtime library that stand for an operation, as generic MIR.

use passproof_mir::{Instruction, Operand, SymbolKind};

use super::float::{LIBRARY, ROUNDINGS};
use crate::{GenericTarget, Target, Trait};

/// What a routine takes or gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Integer(u32),
    Float(u32),
    Pointer,
}

use Value::{Float, Integer, Pointer};

/// Its code reads `%a0`, `%a1` and so on, and defines `%r0` and so on.
pub struct Routine {
    parameters: Vec<Value>,
    results: Vec<Value>,
    code: Vec<String>,
}

/// The name of the external symbol that the instruction calls.
pub fn routine_called_by(instruction: &Instruction, target: &Target) -> Option<&'static str> {
    let row = target.table.row_of(instruction, target).filter(|row| row.is(Trait::Call))?;
    match instruction.operands.get(row.position("callee")?)? {
        Operand::Symbol(symbol) if symbol.offset == 0 => match symbol.kind {
            SymbolKind::External(name) => Some(name.as_str()),
            _ => None,
        },
        _ => None,
    }
}

impl Value {
    fn bits(self, word: u32) -> u32 {
        match self {
            Integer(bits) | Float(bits) => bits,
            Pointer => word,
        }
    }

    fn low_level_type(self) -> String {
        if self == Pointer { "p0".to_owned() } else { format!("s{}", self.bits(0)) }
    }
}

impl Routine {
    pub fn named(name: &str, target: &Target) -> Option<Self> {
        let word = target.architecture.pointer_bits();
        if let Some(name) = name.strip_prefix("__aeabi_") {
            return of_arm_abi(name);
        }
        name.strip_prefix("__").and_then(of_libgcc).or_else(|| of_c_library(name, word))
    }

    /// One instruction, from all the parameters to all the results.
    fn of(opcode: &str, results: &[Value], parameters: &[Value]) -> Self {
        let defined = results.iter().enumerate().map(|(index, it)| format!("%r{index}:_({})", it.low_level_type()));
        let used = (0..parameters.len()).map(|index| format!("%a{index}"));
        let line = format!("{} = {opcode} {}", Vec::from_iter(defined).join(", "), Vec::from_iter(used).join(", "));
        Self { parameters: parameters.to_vec(), results: results.to_vec(), code: vec![line] }
    }

    /// Lines of MIR that take the arguments from their registers and compute, and others that put the results in
    /// theirs. The names of the virtual registers begin with `prefix`. `None` if the target lacks the registers.
    pub fn lines(&self, call: &Instruction, target: &Target, prefix: &str) -> Option<[Vec<String>; 2]> {
        let generic = target.architecture.generic()?;
        let is_float_register = |name: &str| {
            passproof_smt::Float::WIDTHS
                .iter()
                .any(|&bits| generic.argument_register(0, bits, true).as_deref() == Some(name))
        };
        // The call shows whether the ABI passes floats in general registers.
        let is_hard = call.registers().filter_map(|it| it.register.as_physical()).any(|name| is_float_register(&name));
        let (mut ahead, mut behind) = (Vec::new(), Vec::new());
        for (index, (value, registers, bits)) in
            assigned(&self.parameters, target, is_hard, GenericTarget::argument_register)?.into_iter().enumerate()
        {
            let parts: Vec<String> = (0..registers.len()).map(|part| format!("%a{index}_{part}")).collect();
            ahead.extend(parts.iter().zip(&registers).map(|(part, from)| format!("{part}:_(s{bits}) = COPY ${from}")));
            let whole = bits * registers.len() as u32;
            ahead.push(format!("%w{index}:_(s{whole}) = G_MERGE_VALUES {}", parts.join(", ")));
            ahead.push(format!("%a{index}:_({}) = G_EXTRACT %w{index}, 0", value.low_level_type()));
        }
        ahead.extend(self.code.iter().cloned());
        for (index, (_, registers, bits)) in
            assigned(&self.results, target, is_hard, GenericTarget::result_register)?.into_iter().enumerate()
        {
            behind.push(format!("%x{index}:_(s{}) = G_ANYEXT %r{index}", bits * registers.len() as u32));
            for (part, to) in (0..).zip(&registers) {
                behind.push(format!("%r{index}_{part}:_(s{bits}) = G_EXTRACT %x{index}, {}", part * bits));
                behind.push(format!("${to} = COPY %r{index}_{part}"));
            }
        }
        Some([ahead, behind].map(|lines| lines.iter().map(|line| line.replace('%', &format!("%{prefix}"))).collect()))
    }
}

/// Each value with its registers, the lowest first, and their width.
fn assigned(
    values: &[Value],
    target: &Target,
    is_hard: bool,
    register: fn(&(dyn GenericTarget + 'static), u32, u32, bool) -> Option<String>,
) -> Option<Vec<(Value, Vec<String>, u32)>> {
    let (generic, word) = (target.architecture.generic()?, target.architecture.pointer_bits());
    let (mut words, mut floats) = (0_u32, 0);
    let assign = |&value: &Value| {
        let bits = value.bits(word);
        if is_hard && matches!(value, Float(_)) {
            floats += 1;
            return Some((value, vec![register(generic, floats - 1, bits, true)?], bits));
        }
        let (count, width) = (bits.div_ceil(word), bits.clamp(generic.routine_word_bits(), word));
        words = count + if generic.pairs_registers_evenly() { words.next_multiple_of(count) } else { words };
        let registers = (words - count..words).map(|index| register(generic, index, width, false));
        let is_in_order = count == 1 || !target.features.big_endian;
        Some((value, registers.collect::<Option<_>>().filter(|_| is_in_order)?, width))
    };
    values.iter().map(assign).collect()
}

/// One of GCC's names for a type, as in `__divsi3`.
fn mode(letters: &str) -> Option<Value> {
    let modes = [("si", Integer(32)), ("di", Integer(64)), ("ti", Integer(128))];
    let floats = [("hf", Float(16)), ("sf", Float(32)), ("df", Float(64)), ("tf", Float(128))];
    modes.into_iter().chain(floats).find(|(name, _)| *name == letters).map(|(_, value)| value)
}

/// The stem of a name, and the type that it ends in.
fn without_mode(name: &str) -> Option<(&str, Value)> {
    let (stem, letters) = name.split_at_checked(name.len().checked_sub(2)?)?;
    Some((stem, mode(letters)?))
}

fn of_libgcc(name: &str) -> Option<Routine> {
    let (stem, last) = without_mode(name.trim_end_matches(['2', '3']))?;
    let binary = |opcode: &str| Some(Routine::of(opcode, &[last], &[last, last]));
    let shift = |opcode: &str| Some(Routine::of(opcode, &[last], &[last, Integer(32)]));
    match (stem, last) {
        ("div", Integer(_)) => binary("G_SDIV"),
        ("udiv", Integer(_)) => binary("G_UDIV"),
        ("mod", Integer(_)) => binary("G_SREM"),
        ("umod", Integer(_)) => binary("G_UREM"),
        ("mul", Integer(_)) => binary("G_MUL"),
        ("ashl", Integer(_)) => shift("G_SHL"),
        ("lshr", Integer(_)) => shift("G_LSHR"),
        ("ashr", Integer(_)) => shift("G_ASHR"),
        ("clz", Integer(_)) => Some(Routine::of("G_CTLZ_ZERO_UNDEF", &[Integer(32)], &[last])),
        ("add", Float(_)) => binary("G_FADD"),
        ("sub", Float(_)) => binary("G_FSUB"),
        ("mul", Float(_)) => binary("G_FMUL"),
        ("div", Float(_)) => binary("G_FDIV"),
        ("powi", Float(_)) => shift("G_FPOWI"),
        ("unord", Float(_)) => Some(predicate("uno", last)),
        ("eq" | "ne" | "lt" | "le", Float(_)) => Some(three_way(["ugt", "olt"], last)),
        ("gt" | "ge", Float(_)) => Some(three_way(["ogt", "ult"], last)),
        _ => {
            let (stem, first) = without_mode(stem)?;
            let opcode = match stem {
                "extend" => "G_FPEXT",
                "trunc" => "G_FPTRUNC",
                "fix" => "G_FPTOSI",
                "fixuns" => "G_FPTOUI",
                "float" => "G_SITOFP",
                "floatun" => "G_UITOFP",
                _ => return None,
            };
            Some(Routine::of(opcode, &[last], &[first]))
        }
    }
}

/// Gives 1 or 0.
fn predicate(name: &str, operand: Value) -> Routine {
    Routine::of(&format!("G_FCMP floatpred({name}),"), &[Integer(32)], &[operand, operand])
}

/// Gives 1 under the first predicate, -1 under the second, and otherwise 0.
fn three_way([above, below]: [&str; 2], operand: Value) -> Routine {
    let code = vec![
        format!("%above:_(s32) = G_FCMP floatpred({above}), %a0, %a1"),
        format!("%below:_(s32) = G_FCMP floatpred({below}), %a0, %a1"),
        "%r0:_(s32) = G_SUB %above, %below".to_owned(),
    ];
    Routine { parameters: vec![operand, operand], results: vec![Integer(32)], code }
}

/// By the names of Arm's run-time ABI, without their `__aeabi_`.
fn of_arm_abi(name: &str) -> Option<Routine> {
    let (int, long) = (Integer(32), Integer(64));
    let routine = match name {
        "idiv" => Routine::of("G_SDIV", &[int], &[int, int]),
        "uidiv" => Routine::of("G_UDIV", &[int], &[int, int]),
        "idivmod" => Routine::of("G_SDIVREM", &[int, int], &[int, int]),
        "uidivmod" => Routine::of("G_UDIVREM", &[int, int], &[int, int]),
        "ldivmod" => Routine::of("G_SDIVREM", &[long, long], &[long, long]),
        "uldivmod" => Routine::of("G_UDIVREM", &[long, long], &[long, long]),
        "lmul" => Routine::of("G_MUL", &[long], &[long, long]),
        "llsl" => Routine::of("G_SHL", &[long], &[long, int]),
        "llsr" => Routine::of("G_LSHR", &[long], &[long, int]),
        "lasr" => Routine::of("G_ASHR", &[long], &[long, int]),
        _ if name.starts_with("mem") => return arm_block_routine(name),
        _ => return arm_float_routine(name),
    };
    Some(routine)
}

/// A digit at the end of the name is the alignment that the routine needs.
fn arm_block_routine(name: &str) -> Option<Routine> {
    let stem = name.trim_end_matches(['4', '8']);
    let alignment = name[stem.len()..].parse().unwrap_or(1);
    let [store, load] = ["store", "load"].map(|way| format!("({way} unknown-size, align {alignment})"));
    let (line, parameters) = match stem {
        "memcpy" => (format!("G_MEMCPY %a0, %a1, %a2, 0 :: {store}, {load}"), vec![Pointer, Pointer, Integer(32)]),
        "memmove" => (format!("G_MEMMOVE %a0, %a1, %a2, 0 :: {store}, {load}"), vec![Pointer, Pointer, Integer(32)]),
        "memset" => (format!("G_MEMSET %a0, %a2, %a1, 0 :: {store}"), vec![Pointer, Integer(32), Integer(8)]),
        "memclr" => (format!("G_BZERO %a0, %a1, 0 :: {store}"), vec![Pointer, Integer(32)]),
        _ => return None,
    };
    Some(Routine { parameters, results: Vec::new(), code: vec![line] })
}

fn arm_float_routine(name: &str) -> Option<Routine> {
    let kind = |letters: &str| match letters.trim_start_matches('u').trim_end_matches('z') {
        "h" => Some(Float(16)),
        "f" => Some(Float(32)),
        "d" => Some(Float(64)),
        "i" => Some(Integer(32)),
        "l" => Some(Integer(64)),
        _ => None,
    };
    if let Some((from, to)) = name.split_once('2') {
        let letter = if name.contains('u') { 'U' } else { 'S' };
        let opcode = match (kind(from)?, kind(to)?) {
            (Float(from), Float(to)) => if from < to { "G_FPEXT" } else { "G_FPTRUNC" }.to_owned(),
            (Float(_), _) => format!("G_FPTO{letter}I"),
            _ => format!("G_{letter}ITOFP"),
        };
        return Some(Routine::of(&opcode, &[kind(to)?], &[kind(from)?]));
    }
    let (letter, operation) = name.split_at_checked(1)?;
    let operand = kind(letter).filter(|it| matches!(it, Float(_)))?;
    match operation {
        "add" | "sub" | "mul" | "div" => {
            Some(Routine::of(&format!("G_F{}", operation.to_uppercase()), &[operand], &[operand; 2]))
        }
        "cmpun" => Some(predicate("uno", operand)),
        "cmpeq" | "cmplt" | "cmple" | "cmpge" | "cmpgt" => Some(predicate(&format!("o{}", &operation[3..]), operand)),
        _ => None,
    }
}

fn of_c_library(name: &str, word: u32) -> Option<Routine> {
    let returning_first = |line: &str, second: Value| Routine {
        parameters: vec![Pointer, second, Integer(word)],
        results: vec![Pointer],
        code: vec![line.to_owned(), "%r0:_(p0) = COPY %a0".to_owned()],
    };
    match name {
        "memcpy" => return Some(returning_first("G_MEMCPY %a0, %a1, %a2, 0", Pointer)),
        "memmove" => return Some(returning_first("G_MEMMOVE %a0, %a1, %a2, 0", Pointer)),
        "memset" => return Some(returning_first("G_MEMSET %a0, %a1, %a2, 0", Integer(8))),
        "bzero" => {
            let code = vec!["G_BZERO %a0, %a1, 0".to_owned()];
            return Some(Routine { parameters: vec![Pointer, Integer(word)], results: Vec::new(), code });
        }
        _ => {}
    }
    let unary =
        LIBRARY.into_iter().chain(ROUNDINGS.map(|(opcode, name, _)| (opcode, name))).chain([("G_FSQRT", "sqrt")]);
    let binary =
        [("G_FREM", "fmod"), ("G_FPOW", "pow"), ("G_FATAN2", "atan2"), ("G_FMINNUM", "fmin"), ("G_FMAXNUM", "fmax")];
    let all = unary.map(|it| (it, 1)).chain(binary.map(|it| (it, 2))).chain([(("G_FMA", "fma"), 3)]);
    all.into_iter().find_map(|((opcode, stem), count)| {
        let operand = match name.strip_prefix(stem)? {
            "" => Float(64),
            "f" => Float(32),
            "l" if word == 64 => Float(128),
            _ => return None,
        };
        Some(Routine::of(opcode, &[operand], &vec![operand; count]))
    })
}
