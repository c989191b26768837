//! The functions on which the rules of the pass are proved.

use passproof_mir::Function;
use passproof_semantics::targets::amdgpu::{Bank, Format, Transfer, lanes};
use passproof_semantics::{FieldKind, Op, Range, Registers, Row, Target, Term, Trait, number_of, unknown};

use super::REFERENCE;
use crate::reference::{sketch, spell};
use crate::{Family, Rule, Suite};

const fn ds_rules(names: [&'static str; 4]) -> [Rule; 4] {
    let [rebased_st64, rebased, st64, plain] = names;
    [Rule::new(rebased_st64, "V_ADD ST64"), Rule::new(rebased, "V_ADD"), Rule::new(st64, "ST64"), Rule::new(plain, "")]
}

pub(crate) static SUITES: &[Suite] = &[Suite {
    pass: "si-load-store-opt",
    reference: &REFERENCE,
    families: &[
        Family {
            rules: &ds_rules(["ds-read2-st64-rebased", "ds-read2-rebased", "ds-read2-st64", "ds-read2"]),
            sketches: |target| ds("READ", target),
        },
        Family {
            rules: &ds_rules(["ds-write2-st64-rebased", "ds-write2-rebased", "ds-write2-st64", "ds-write2"]),
            sketches: |target| ds("WRITE", target),
        },
        Family { rules: &[Rule::new("scalar-buffer-load", "BUFFER"), Rule::new("scalar-load", "")], sketches: scalars },
        Family { rules: &[Rule::new("buffer-load", "LOAD"), Rule::new("buffer-store", "")], sketches: buffers },
        Family { rules: &[Rule::new("format-load", "LOAD"), Rule::new("format-store", "")], sketches: formats },
        Family { rules: &[Rule::new("global-load", "LOAD"), Rule::new("global-store", "")], sketches: globals },
        Family { rules: &[Rule::new("flat-load", "LOAD"), Rule::new("flat-store", "")], sketches: flats },
        Family { rules: &[Rule::new("image-channels", "")], sketches: images },
        Family { rules: &[Rule::new("constant-offset-promotion", "")], sketches: promotions },
        Family { rules: &[Rule::new("merge-across", "")], sketches: obstacles },
    ],
    subtargets: &[["amdgcn", "*", ""], ["amdgcn-amd-amdhsa", "gfx1030", "+wavefrontsize64"]],
    landmarks,
    encodes,
}];

fn encodes(op: &Op, field: &str, value: Term, target: &Target) -> Option<Term> {
    let is_word = Range::between(i32::MIN.into(), u32::MAX.into()).admits(value);
    Some(match op.fact::<Transfer>() {
        Some(transfer) if field == "offset" => {
            is_word & transfer.unit.offsets(target).admits(value.truncate(32).sext(64))
        }
        // Before gfx10 such an instruction takes only inline constants.
        _ if op.opcode().ends_with("_e64") && target.generation() < 10 => Range::between(-16, 64).admits(value),
        _ => is_word,
    })
}

/// A sketch that is being written. Its inputs are copied from physical registers as they are first named.
struct Writer<'t> {
    target: &'t Target,
    lines: Vec<String>,
    inputs: Vec<(String, String)>,
    registers: u32,
}

impl<'t> Writer<'t> {
    fn new(target: &'t Target) -> Self {
        Self { target, lines: Vec::new(), inputs: Vec::new(), registers: 0 }
    }

    /// A new register, with its class.
    fn result(&mut self, bank: Bank, dwords: u32) -> String {
        self.registers += 1;
        format!("%{}:{}", self.registers - 1, bank.class(dwords, self.target))
    }

    fn input(&mut self, name: &str, bank: Bank, dwords: u32) -> String {
        if let Some((_, known)) = self.inputs.iter().find(|(own, _)| own == name) {
            return known.clone();
        }
        let (file, first) = (if bank == Bank::Scalar { "sgpr" } else { "vgpr" }, 8 * self.inputs.len() as u32);
        let physical: Vec<String> = (first..first + dwords).map(|number| format!("{file}{number}")).collect();
        let register = self.result(bank, dwords);
        self.lines.insert(self.inputs.len(), format!("{register} = COPY ${}", physical.join("_")));
        self.inputs.push((name.to_owned(), register.clone()));
        register
    }

    /// Accesses share their address operands, and not their data. `None` where the subtarget lacks the opcode.
    fn access(&mut self, opcode: &str, given: &[(&str, &str)]) -> Option<&mut Self> {
        let row: &Row = self.target.row(opcode)?;
        let mut own: Vec<(&str, String)> = Vec::new();
        for field in row.fields.iter().filter(|field| given.iter().all(|(name, _)| *name != field.name)) {
            let (FieldKind::Def(class) | FieldKind::Use(class) | FieldKind::Source(class)) = field.kind else {
                continue;
            };
            let bank = if (class.admits)("sgpr0") { Bank::Scalar } else { Bank::Vector };
            // An image's coordinates and its descriptor have no fixed width.
            let dwords = if class.bits > 0 {
                class.bits / 32
            } else if bank == Bank::Scalar {
                8
            } else {
                1
            };
            own.push((
                field.name,
                match field.name {
                    "result" => self.result(bank, dwords),
                    "data" => self.input(&format!("data {}", self.registers), bank, dwords),
                    name => self.input(&format!("{name} {dwords}"), bank, dwords),
                },
            ));
        }
        let operands: Vec<(&str, &str)> =
            own.iter().map(|(name, text)| (*name, &**text)).chain(given.to_vec()).collect();
        let verb = if row.is(Trait::Stores) { "store" } else { "load" };
        let bytes = row.get::<Transfer>()?.bytes;
        let size = bytes.map_or_else(|| "unknown-size".to_owned(), |bytes| format!("(s{})", 8 * bytes));
        let alignment = if opcode.starts_with("DS") { bytes? } else { 1 };
        Some(self.line(&format!("{} :: ({verb} {size}, align {alignment})", spell(row, &operands))))
    }

    fn line(&mut self, text: &str) -> &mut Self {
        self.lines.push(text.to_owned());
        self
    }

    fn finish(&mut self) -> Option<Function> {
        Some(sketch(&[&self.lines.join("\n"), "S_ENDPGM 0"]).renumbered())
    }
}

const FIRST: (&str, &str) = ("offset", "@a");
const SECOND: (&str, &str) = ("offset", "@b");
/// Either may be the lower one.
const VECTOR_WIDTHS: [[u32; 2]; 4] = [[1, 1], [1, 2], [1, 3], [2, 2]];

fn couple([first, second]: &[String; 2], target: &Target) -> Option<Function> {
    Writer::new(target).access(first, &[FIRST])?.access(second, &[SECOND])?.finish()
}

/// Couples of the opcodes of each form, in which `#` stands for the width and `VERB` for either direction.
fn wider(forms: &[[&str; 2]], widths: &[[u32; 2]], target: &Target) -> Vec<Function> {
    let mut all = Vec::new();
    for (form, widths) in forms.iter().flat_map(|form| widths.iter().map(move |widths| (form, widths))) {
        for verb in &["LOAD", "STORE"][..1 + usize::from(form[0].contains("VERB"))] {
            let opcode = |half: usize| form[half].replace("VERB", verb).replace('#', &format!("X{}", widths[half]));
            all.extend(couple(&[0, 1].map(|half| opcode(half).replace("X1", "")), target));
        }
    }
    all
}

fn ds_opcode(name: &str, target: &Target) -> String {
    format!("DS_{name}{}", if target.generation() < 9 { "" } else { "_gfx9" })
}

fn ds(verb: &str, target: &Target) -> Vec<Function> {
    let couples = [32, 64].map(|bits| [0, 1].map(|_| ds_opcode(&format!("{verb}_B{bits}"), target)));
    couples.iter().filter_map(|opcodes| couple(opcodes, target)).collect()
}

fn scalars(target: &Target) -> Vec<Function> {
    let forms =
        ["S_LOAD_DWORD#_IMM", "S_LOAD_DWORD#_SGPR_IMM", "S_BUFFER_LOAD_DWORD#_IMM", "S_BUFFER_LOAD_DWORD#_SGPR_IMM"];
    wider(&forms.map(|form| [form; 2]), &[[1, 1], [1, 2], [1, 3], [2, 2], [4, 4]], target)
}

const MODES: [&str; 5] = ["OFFSET", "OFFEN", "IDXEN", "BOTHEN", "ADDR64"];

fn buffers(target: &Target) -> Vec<Function> {
    MODES.map(|mode| wider(&[[&*format!("BUFFER_VERB_DWORD#_{mode}"); 2]], &VECTOR_WIDTHS, target)).concat()
}

fn globals(target: &Target) -> Vec<Function> {
    wider(&[["GLOBAL_VERB_DWORD#"; 2], ["GLOBAL_VERB_DWORD#_SADDR"; 2]], &VECTOR_WIDTHS, target)
}

fn flats(target: &Target) -> Vec<Function> {
    wider(&[["FLAT_VERB_DWORD#"; 2], ["FLAT_VERB_DWORD#", "GLOBAL_VERB_DWORD#"]], &VECTOR_WIDTHS, target)
}

/// Each two formats of one kind, and each format with the next. The other addressing modes take one format.
fn formats(target: &Target) -> Vec<Function> {
    let all: Vec<(i64, Format)> = Format::all(target).collect();
    let couples = all.iter().flat_map(|&first| all.iter().map(move |&second| [first, second]));
    let is_near = |[(code, first), (other, second)]: &[(i64, Format); 2]| {
        let is_alike = first.is_like(*second) && first.components <= second.components;
        first.components + second.components <= 4 && (is_alike || code + 1 == *other)
    };
    let mut sketches = Vec::new();
    for (count, couple) in couples.filter(is_near).enumerate() {
        let modes = if count == 0 { &MODES[..] } else { &MODES[..1] };
        for (verb, mode) in modes.iter().flat_map(|mode| [("LOAD", mode), ("STORE", mode)]) {
            let mut writer = Writer::new(target);
            let are_written = couple.iter().zip([FIRST, SECOND]).all(|(&(code, format), offset)| {
                let opcode = format!("TBUFFER_{verb}_FORMAT_{}_{mode}", &"XYZW"[..format.components as usize]);
                writer.access(&opcode, &[offset, ("format", &code.to_string())]).is_some()
            });
            let sketch = writer.finish();
            if are_written {
                sketches.extend(sketch);
            }
        }
    }
    sketches
}

/// Each two masks that share no channel, and a pair with each control that changes the layout of the result.
fn images(target: &Target) -> Vec<Function> {
    let encoding = if target.generation() < 10 { String::new() } else { format!("_gfx{}", target.generation()) };
    let couple = |operation: &str, masks: [u32; 2], control: &str| {
        let mut writer = Writer::new(target);
        for mask in masks {
            let opcode = format!("IMAGE_{operation}_V{}_V1{encoding}", mask.count_ones());
            writer.access(&opcode, &[("dmask", &mask.to_string()), (control, "1")])?;
        }
        writer.finish()
    };
    let masks = (1..16).flat_map(|first| (1..16).map(move |second| [first, second])).filter(|[a, b]| a & b == 0);
    let others = [("SAMPLE", ""), ("LOAD", "d16"), ("STORE", "")].map(|(name, control)| couple(name, [2, 1], control));
    masks.map(|masks| couple("LOAD", masks, "")).chain(others).flatten().collect()
}

/// Two addresses that are each a base plus a 64-bit constant. The second sum takes its own carry, or the first's.
fn promotions(target: &Target) -> Vec<Function> {
    let promotion = |opcode: &str, is_own_carry: bool| {
        let mut writer = Writer::new(target);
        let [base_low, base_high] = ["low", "high"].map(|name| writer.input(name, Bank::Vector, 1));
        let mut carries = Vec::new();
        for name in ["a", "b"] {
            let [carry, unused] = [0, 1].map(|_| writer.result(Bank::Scalar, lanes(target) / 32));
            let [low, high] = [0, 1].map(|_| writer.result(Bank::Vector, 1));
            let (constant, address) = (writer.result(Bank::Scalar, 1), writer.result(Bank::Vector, 2));
            carries.push(carry.clone());
            let taken = if is_own_carry { &carry } else { &carries[0] };
            writer.line(&format!(
                "{constant} = S_MOV_B32 @{name}_low
                {low}, {carry} = V_ADD_CO_U32_e64 {base_low}, {constant}, 0, implicit $exec
                {high}, dead {unused} = V_ADDC_U32_e64 {base_high}, @{name}_high, {taken}, 0, implicit $exec
                {address} = REG_SEQUENCE {low}, %subreg.sub0, {high}, %subreg.sub1"
            ));
            writer.access(opcode, &[("vaddr", &address), ("offset", &format!("@{name}"))])?;
        }
        writer.finish()
    };
    let kinds = [
        ("GLOBAL_LOAD_UBYTE", true),
        ("GLOBAL_STORE_BYTE", true),
        ("FLAT_LOAD_UBYTE", true),
        ("GLOBAL_LOAD_UBYTE", false),
    ];
    kinds.into_iter().filter_map(|(opcode, is_own_carry)| promotion(opcode, is_own_carry)).collect()
}

/// The two addresses of a promotion.
fn landmarks(sketch: &Function, target: &Target) -> Vec<Term> {
    let input = |position: usize| {
        let copy = Op::decode(sketch.instructions().nth(position)?, &sketch.classes, target).ok()?;
        Some(Registers::default().get(*copy.storage(1)?.places().first()?))
    };
    let word = |name: String| number_of(&unknown(&name)).map(|number| number.truncate(32));
    let address = |name: &str| {
        let constant = word(format!("{name}_high"))?.concat(word(format!("{name}_low"))?);
        Some(input(1)?.concat(input(0)?) + constant + word(name.to_owned())?.sext(64))
    };
    let is_promotion = sketch.instructions().any(|instruction| instruction.opcode == "V_ADDC_U32_e64");
    if !is_promotion {
        return Vec::new();
    }
    ["a", "b"].into_iter().filter_map(address).collect()
}

fn obstacles(target: &Target) -> Vec<Function> {
    let [read, write, write_byte] = ["READ_B32", "WRITE_B32", "WRITE_B8"].map(|name| ds_opcode(name, target));
    let around = |opcode: &str, obstacle: usize| {
        let mut writer = Writer::new(target);
        let [elsewhere, mask] =
            [("other", Bank::Vector), ("mask", Bank::Scalar)].map(|(name, bank)| writer.input(name, bank, 1));
        writer.access(opcode, &[("offset", "8")])?;
        match obstacle {
            0 => writer.access(&write_byte, &[("offset", "@c")])?,
            1 => writer.access(&write_byte, &[("vaddr", &elsewhere)])?,
            2 => writer.access("FLAT_STORE_BYTE", &[])?,
            3 => writer.access("S_LOAD_DWORD_IMM", &[])?,
            _ => writer.line(&format!("$exec_lo = S_AND_B32 $exec_lo, {mask}, implicit-def dead $scc")),
        };
        writer.access(opcode, &[("offset", "12")])?.finish()
    };
    let load = "BUFFER_LOAD_DWORD_OFFSET";
    let policies = || Writer::new(target).access(load, &[FIRST])?.access(load, &[SECOND, ("cpol", "1")])?.finish();
    (0..5)
        .flat_map(|obstacle| [around(&read, obstacle), around(&write, obstacle)])
        .chain([policies()])
        .flatten()
        .collect()
}
