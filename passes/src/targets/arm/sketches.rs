//! The functions on which the rules of the two merging passes are proved.

use passproof_mir::Function;
use passproof_semantics::targets::arm::{Data, Indexing, InstructionSet, Shape, Transfer};
use passproof_semantics::{Op, Row, Target, Term};

use super::access::STEPS;
use super::{MERGING, PAIRING, rules};
use crate::reference::{sketch, spell};
use crate::{Family, Rule, Suite};

const SUBTARGETS: &[[&str; 3]] = &[
    ["armv7-linux-gnueabihf", "cortex-a15", ""],
    ["armebv7-linux-gnueabihf", "cortex-a9", ""],
    ["armv5te-none-eabi", "arm926ej-s", "+strict-align"],
    ["thumbv7-linux-gnueabihf", "cortex-a15", ""],
    ["thumbv8.1m.main-none-eabihf", "cortex-m55", ""],
    ["thumbv6m-none-eabi", "cortex-m0", ""],
    ["thumbv4t-none-eabi", "arm7tdmi", "+strict-align"],
];

pub(crate) static SUITES: &[Suite] = &[
    Suite {
        pass: "arm-ldst-opt",
        reference: &MERGING,
        families: &[
            Family { rules: &[Rule::new("list-of-two", "MI"), Rule::new("pair", "")], sketches: twos },
            Family { rules: &[Rule::new("rebased-list", "ADD"), Rule::new("longer-list", "")], sketches: threes },
            Family { rules: &[Rule::new("split-pair", "")], sketches: odd_pairs },
            Family {
                rules: &[
                    Rule::new("list-writeback", "_UPD"),
                    Rule::new("pre-index", "PRE"),
                    Rule::new("post-index", ""),
                ],
                sketches: steps,
            },
            Family { rules: &[Rule::new("pop-and-return", "LDM"), Rule::new("direct-return", "")], sketches: returns },
            Family { rules: &[Rule::new("merge-across", "")], sketches: obstacles },
        ],
        subtargets: SUBTARGETS,
        landmarks: |_, _| Vec::new(),
        encodes,
    },
    Suite {
        pass: "arm-prera-ldst-opt",
        reference: &PAIRING,
        families: &[
            Family { rules: &[Rule::new("pair", "")], sketches: virtual_pairs },
            Family { rules: &[Rule::new("pre-index", "PRE"), Rule::new("post-index", "")], sketches: virtual_steps },
        ],
        subtargets: SUBTARGETS,
        landmarks: |_, _| Vec::new(),
        encodes,
    },
];

fn encodes(op: &Op, field: &str, value: Term, _: &Target) -> Option<Term> {
    if field != "modified" {
        return None;
    }
    Some(rules::is_modified_immediate(op.row?, value.truncate(32)))
}

#[derive(Clone, Copy)]
struct Form {
    row: &'static Row,
    transfer: Transfer,
}

impl Form {
    /// The accesses at a constant offset that leave their base alone.
    fn all(target: &Target) -> Vec<Self> {
        let is_plain = |it: &Transfer| it.indexing == Indexing::Offset && it.offset.reach().is_some();
        let rows =
            Transfer::rows(target, is_plain).filter(|(row, _)| !["LDRcp", "tLDMIA"].contains(&row.opcode.as_str()));
        rows.map(|(row, transfer)| Self { row, transfer }).collect()
    }

    /// The pairs of forms whose accesses may merge.
    fn couples(target: &Target) -> Vec<[Self; 2]> {
        let mut all = Self::all(target);
        all.retain(|it| it.transfer.shape == Shape::One && matches!(it.transfer.data, Data::WORD | Data::Float(4 | 8)));
        let kind = |it: &Self| (it.transfer.loads, it.transfer.data, it.base());
        let couples = all.iter().flat_map(|&first| all.iter().map(move |&second| [first, second]));
        couples.filter(|[first, second]| kind(first) == kind(second)).collect()
    }

    fn base(self) -> &'static str {
        if self.row.opcode.ends_with("spi") { "$sp" } else { "$r0" }
    }

    fn register(self, number: u32) -> String {
        let letter = match self.transfer.data {
            Data::Unsigned(_) | Data::Signed(_) => 'r',
            Data::Float(8) => 'd',
            Data::Float(_) => 's',
            Data::Lanes { .. } => 'q',
        };
        format!("${letter}{number}")
    }

    /// Of the registers with these numbers, or of the first.
    fn access(self, numbers: [u32; 2], offset: &str, alignment: u32) -> String {
        let [first, second] = numbers.map(|number| self.register(number));
        self.spelled(self.base(), [&first, &second], offset, alignment)
    }

    fn spelled(self, base: &str, [first, second]: [&str; 2], offset: &str, alignment: u32) -> String {
        let (verb, def) = if self.transfer.loads { ("load", "def ") } else { ("store", "") };
        let list = format!("{def}{first}, {def}{second}");
        let operands =
            [("Rn", base), ("Rt", first), ("Rt2", second), ("registers", &list), ("offset", offset), ("cond", "14")];
        let bits = self.transfer.data.bytes() * if self.transfer.shape == Shape::One { 8 } else { 16 };
        format!("{} :: ({verb} (s{bits}), align {alignment})", spell(self.row, &operands))
    }
}

/// A return that hands on these registers.
fn leave(target: &Target, registers: &[&str]) -> String {
    let opcode = if InstructionSet::of(target) == InstructionSet::Arm { "BX_RET" } else { "tBX_RET" };
    registers.iter().fold(format!("{opcode} 14, $noreg"), |text, register| format!("{text}, implicit {register}"))
}

fn twos(target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for [first, second] in Form::couples(target) {
        let couple = |[one, other]: [u32; 2], alignment| {
            [first.access([one; 2], "@a", alignment), second.access([other; 2], "@b", alignment.min(4))].join("\n")
        };
        all.extend([[2, 3], [3, 2], [1, 3], [0, 1], [1, 0]].map(|numbers| sketch(&[&couple(numbers, 4)])));
        all.extend([1, 8].map(|alignment| sketch(&[&couple([2, 3], alignment)])));
        all.push(sketch(&[&couple([2, 3], 4), &leave(target, &[&first.register(2), &first.register(3)])]));
    }
    all
}

/// With the base dead or live, and with the flags dead or live.
fn threes(target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for [form, _] in Form::couples(target).into_iter().filter(|[first, second]| std::ptr::eq(first.row, second.row)) {
        let run =
            [(2, "@a"), (3, "@b"), (4, "@c")].map(|(number, offset)| form.access([number; 2], offset, 4)).join("\n");
        let data = [2, 3, 4].map(|number| form.register(number)).join(", implicit ");
        let is_narrow = InstructionSet::of(target) == InstructionSet::Thumb1;
        let live = [&*data, "$r0", "$cpsr"];
        all.extend((1..=2 + usize::from(is_narrow)).map(|count| sketch(&[&run, &leave(target, &live[..count])])));
    }
    all
}

fn odd_pairs(target: &Target) -> Vec<Function> {
    let pairs = Form::all(target).into_iter().filter(|form| form.transfer.shape == Shape::Pair);
    pairs.flat_map(|form| [[1, 3], [3, 1], [0, 2]].map(|numbers| sketch(&[&form.access(numbers, "@a", 8)]))).collect()
}

/// The additions and subtractions of an unknown that the subtarget has for `base`.
fn steps_of(target: &Target, result: &str, base: &str) -> Vec<String> {
    let kinds = STEPS.into_iter().filter(|&(.., set)| set == (base != "$sp").then(|| InstructionSet::of(target)));
    let rows = kinds.flat_map(|(opcodes, ..)| opcodes).filter(|&opcode| opcode != "tADDrSPi");
    let flags = if InstructionSet::of(target) == InstructionSet::Thumb1 { "dead $cpsr" } else { "$noreg" };
    let operands = [("Rd", result), ("Rn", base), ("modified", "@b"), ("imm", "@b"), ("cond", "14"), ("S", flags)];
    rows.filter_map(|opcode| target.row(opcode)).map(|row| spell(row, &operands)).collect()
}

fn steps(target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for form in Form::all(target) {
        let is_word = form.transfer.data == Data::WORD && form.transfer.shape == Shape::One;
        for access in [[2, 3], [0, 1]][..1 + usize::from(is_word)].iter().map(|&numbers| form.access(numbers, "@a", 1))
        {
            for step in steps_of(target, form.base(), form.base()) {
                all.extend([sketch(&[&access, &step]), sketch(&[&step, &access])]);
            }
        }
    }
    all
}

fn returns(target: &Target) -> Vec<Function> {
    let pop = |opcode: &str| format!("$sp = {opcode} $sp, 14, $noreg, def $r4, def $lr :: (load (s64), align 4)");
    let firsts = [pop("LDMIA_UPD"), pop("t2LDMIA_UPD"), "$lr = tMOVr $r3, 14, $noreg".to_owned()];
    let mut epilogues: Vec<Function> = firsts.iter().map(|first| sketch(&[first, &leave(target, &["$r0"])])).collect();
    // Until the frame is laid out, a later pass may still count on `lr`.
    epilogues.iter_mut().for_each(|epilogue| epilogue.frame.callee_saves_valid = true);
    epilogues
}

/// What may stand between two instructions that are to meet.
const BETWEEN: &[&str] = &[
    "STRBi12 $r1, $r0, @c, 14, $noreg :: (store (s8))",
    "$r1 = LDRH $r0, $noreg, @c, 14, $noreg :: (load (s16), align 1)",
    "STRi12 $r1, $r4, 0, 14, $noreg :: (store (s32))",
    "$r2 = ADDrr $r2, $r3, 14, $noreg, $noreg",
    "$r2 = MOVi 7, 14, $noreg, $noreg\n$r3 = MOVi 9, 14, $noreg, $noreg",
    "$r1 = EORrr $r0, $r4, 14, $noreg, $noreg",
    "$r0 = EORrr $r0, $r4, 14, $noreg, $noreg",
    "CMPri $r1, 0, 14, $noreg, implicit-def $cpsr",
];

fn obstacles(_: &Target) -> Vec<Function> {
    let load = "$r2 = LDRi12 $r0, 0, 14, $noreg :: (load (s32))";
    let ends = [
        [load, "$r3 = LDRi12 $r0, 4, 14, $noreg :: (load (s32))"],
        ["STRi12 $r2, $r0, 0, 14, $noreg :: (store (s32))", "STRi12 $r3, $r0, 4, 14, $noreg :: (store (s32))"],
        [load, "$r0 = ADDri $r0, 4, 14, $noreg, $noreg"],
    ];
    let when_equal = |text: &str| text.replace("14, $noreg", "0, $cpsr");
    let mut all = Vec::new();
    for [first, last] in ends {
        all.extend(BETWEEN.iter().map(|between| sketch(&[first, between, last])));
        all.extend(BETWEEN.iter().map(|between| sketch(&[&when_equal(first), between, &when_equal(last)])));
        all.extend([sketch(&[first, &when_equal(last)]), sketch(&[first, &last.replace(":: (", ":: (volatile ")])]);
    }
    all
}

const INPUTS: &str = "%0:gpr = COPY $r0\n%1:gpr = COPY $r1\n%2:gpr = COPY $r2";

/// An access from `%0` of one of the inputs, or into the new register with this number.
fn virtual_access(form: Form, new: u32, offset: &str, alignment: u32) -> String {
    let data = if form.transfer.loads { format!("%{new}:gpr") } else { format!("%{}", new - 2) };
    form.spelled("%0", [&data; 2], offset, alignment)
}

fn has_general_registers(form: &Form, target: &Target) -> bool {
    InstructionSet::of(target) != InstructionSet::Thumb1
        && form.transfer.shape == Shape::One
        && matches!(form.transfer.data, Data::Unsigned(_) | Data::Signed(_))
}

fn virtual_pairs(target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for [first, second] in Form::couples(target).into_iter().filter(|[form, _]| has_general_registers(form, target)) {
        for (alignment, between) in [(1, ""), (4, ""), (8, ""), (4, "STRBi12 %1, %2, 0, 14, $noreg :: (store (s8))")] {
            let [one, other] =
                [virtual_access(first, 3, "@a", alignment), virtual_access(second, 4, "@b", alignment.min(4))];
            all.push(sketch(&[INPUTS, &one, between, &other]));
        }
    }
    all
}

fn virtual_steps(target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for form in Form::all(target).into_iter().filter(|form| has_general_registers(form, target)) {
        let steps = steps_of(target, if form.transfer.loads { "%4:gpr" } else { "%3:gpr" }, "%0");
        all.extend(steps.iter().map(|step| sketch(&[INPUTS, &virtual_access(form, 3, "@a", 1), step])));
    }
    all
}
