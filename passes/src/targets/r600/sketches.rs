//! The functions on which the packetizer's rules are proved. Its rules turn on which operands are the same register,
//! so the sketches go through the ways in which they can be, and the address register has any value.

use passproof_mir::{Function, RegisterFlag};
use passproof_semantics::Target;
use passproof_semantics::targets::r600::SOURCES;

use super::packets::REFERENCE;
use crate::reference::{sketch, spell};
use crate::{Family, Rule, Suite};

pub(crate) static SUITES: &[Suite] = &[Suite {
    pass: "packets",
    reference: &REFERENCE,
    families: &[
        Family {
            rules: &[Rule::new("forward-ps", "$ps"), Rule::new("forward-pv", "$pv_"), Rule::new("group", "")],
            sketches: dependences,
        },
        Family { rules: &[Rule::new("relative-addressing", "")], sketches: relatives },
        Family { rules: &[Rule::new("shared-ports", "")], sketches: ports },
    ],
    subtargets: &[["r600", "*", ""]],
    landmarks: |_, _| Vec::new(),
    encodes: |_, _, _, _| None,
}];

const CLAUSE: &str = "CF_ALU 0, 0, 0, 0, 0, 0, 0, 0, 1";

/// From words such as `ADD_INT t0_x t1_x addr0_y write=0`: the opcode, the result, the sources and other fields.
fn alu(words: &str, target: &Target) -> Option<String> {
    let (opcode, rest) = words.split_once(' ')?;
    let (settings, registers): (Vec<&str>, Vec<&str>) = rest.split(' ').partition(|word| word.contains('='));
    let registers: Vec<String> = registers.iter().map(|name| format!("${name}")).collect();
    let fields =
        [("dst", "dst_rel")].into_iter().chain(SOURCES.iter().map(|source| (source.register, source.relative)));
    let mut operands: Vec<(&str, &str)> = settings.iter().filter_map(|setting| setting.split_once('=')).collect();
    for ((field, bit), register) in fields.zip(&registers) {
        operands.extend([(field, &**register), (bit, if register.starts_with("$addr") { "1" } else { "0" })]);
    }
    operands.extend([("write", "1"), ("last", "1"), ("pred_sel", "$pred_sel_off")]);
    Some(spell(target.row(opcode)?, &operands))
}

/// `None` where the subtarget lacks an opcode.
fn clause(lines: &[&str], target: &Target) -> Option<Function> {
    let line = |words: &str| if words == CLAUSE { Some(CLAUSE.to_owned()) } else { alu(words, target) };
    let lines: Vec<String> = lines.iter().flat_map(|text| text.lines()).map(line).collect::<Option<_>>()?;
    Some(sketch(&[CLAUSE, &lines.join("\n"), "RETURN"]))
}

fn each_before_each(start: &str, firsts: &[&str], seconds: &[&str], target: &Target) -> Vec<Function> {
    let couples = firsts.iter().flat_map(|first| seconds.iter().map(move |second| [start, first, second]));
    couples.filter_map(|lines| clause(&lines, target)).collect()
}

fn dependences(target: &Target) -> Vec<Function> {
    let writers = [
        "MOV t1_x alu_literal_x literal=@a",
        "MOV t1_y t4_x",
        "MOV t1_x t4_x write=0",
        "MOV t1_x t4_x pred_sel=$pred_sel_one",
        "MOV t2_x t4_y\nMOV t1_x t4_x",
        "INT_TO_FLT_eg t1_x t4_x",
        "INT_TO_FLT_r600 t1_y t4_x",
        "MOV t1_x t4_x\nCF_ALU 0, 0, 0, 0, 0, 0, 0, 0, 1",
        "PRED_SETE_INT predicate_bit t4_x t4_y write=0 update_pred=1",
    ];
    let readers = [
        "MOV t3_z t1_x",
        "MOV t3_x t1_y",
        "MOV t1_x t2_x",
        "MOV t4_x t2_y",
        "SUB_INT t3_w t2_y t1_x",
        "SUB_INT t3_z t1_x t1_y pred_sel=$pred_sel_one",
        "CNDGT_eg t3_x t2_z t2_y t2_w",
        "CNDE_INT t3_y t2_z t1_y t1_x",
        "MOV t3_x t2_y pred_sel=$pred_sel_zero\nMOV t3_y t1_x",
    ];
    each_before_each("", &writers, &readers, target)
}

fn relatives(target: &Target) -> Vec<Function> {
    let start = "MOVA_INT_eg ar_x t5_x write=0\nMOV t5_x t5_x";
    let firsts = ["MOV addr0_x t5_y", "MOV t1_x t5_y", "MOV t1_y addr0_x", "MOVA_INT_eg ar_x t5_y write=0"];
    let seconds = ["MOV t6_z addr0_x", "MOV t6_z t0_x", "MOV t6_z t1_x", "MOV addr1_x t5_z", "MOV t6_z t1_y"];
    let mut all = each_before_each(start, &firsts, &seconds, target);
    // Once registers are allocated an array has four rows, which keeps the choice among them small.
    for sketch in &mut all {
        let copy = &mut sketch.blocks[0].instructions[2].operands[0];
        *copy = copy.register().map_or(*copy, |register| register.with(RegisterFlag::Renamable).into());
    }
    all
}

fn ports(target: &Target) -> Vec<Function> {
    let firsts = ["ADD_INT t0_x t1_x t2_x", "ADD_INT t0_x kc0_128_x kc0_128_z", "ADD_INT t0_x t1_y kc0_129_x"];
    let seconds = ["ADD_INT t0_y t3_x t1_x", "ADD_INT t0_y t3_x t4_x", "ADD_INT t7_x t2_x kc0_129_y"];
    let literals: Vec<String> = ["t0_x", "t0_y", "t0_z", "t0_w", "t1_x"]
        .iter()
        .zip(2..)
        .map(|(register, literal)| format!("MOV {register} alu_literal_x literal={literal}"))
        .collect();
    let mut all = each_before_each("", &firsts, &seconds, target);
    all.extend(clause(&[&literals.join("\n")], target));
    all
}
