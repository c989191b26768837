//! Floating point, as unknown functions of the sources and the rounding mode.

use passproof_mir::RegisterFlag;
use passproof_smt::{FunctionKind, Symbol, Term};

use crate::Machine;
use crate::targets::hexagon::definition::{Definition, set_result};
use crate::targets::hexagon::form::Mark;
use crate::targets::hexagon::form::Unit::Float;
use crate::targets::hexagon::hidden::raise_exceptions;
use crate::targets::hexagon::registers::named;

/// With the first version that has it.
const ROUNDED: &[(&str, &str, u32)] = &[
    ("F2_sfadd", "Rd=sfadd(Rs,Rt)", 5),
    ("F2_sfsub", "Rd=sfsub(Rs,Rt)", 5),
    ("F2_sfmpy", "Rd=sfmpy(Rs,Rt)", 5),
    ("F2_sfmax", "Rd=sfmax(Rs,Rt)", 5),
    ("F2_sfmin", "Rd=sfmin(Rs,Rt)", 5),
    ("F2_sffma", "Rx+=sfmpy(Rs,Rt)", 5),
    ("F2_sffms", "Rx-=sfmpy(Rs,Rt)", 5),
    ("F2_sffma_lib", "Rx+=sfmpy(Rs,Rt):lib", 5),
    ("F2_sffms_lib", "Rx-=sfmpy(Rs,Rt):lib", 5),
    ("F2_sffma_sc", "Rx+=sfmpy(Rs,Rt,Pu):scale", 5),
    ("F2_sfclass", "Pd=sfclass(Rs,#u5)", 5),
    ("F2_dfclass", "Pd=dfclass(Rss,#u5)", 5),
    ("F2_conv_sf2df", "Rdd=convert_sf2df(Rs)", 5),
    ("F2_conv_df2sf", "Rd=convert_df2sf(Rss)", 5),
    ("F2_dfadd", "Rdd=dfadd(Rss,Rtt)", 66),
    ("F2_dfsub", "Rdd=dfsub(Rss,Rtt)", 66),
    ("F2_dfmax", "Rdd=dfmax(Rss,Rtt)", 67),
    ("F2_dfmin", "Rdd=dfmin(Rss,Rtt)", 67),
    ("F2_dfmpyfix", "Rdd=dfmpyfix(Rss,Rtt)", 67),
    ("F2_dfmpyhh", "Rxx+=dfmpyhh(Rss,Rtt)", 67),
];

/// Each format with the registers that hold it as a result and as a source.
const FLOATS: [(&str, &str, &str); 2] = [("sf", "Rd", "Rs"), ("df", "Rdd", "Rss")];
const INTEGERS: [(&str, &str, &str); 4] =
    [("w", "Rd", "Rs"), ("uw", "Rd", "Rs"), ("d", "Rdd", "Rss"), ("ud", "Rdd", "Rss")];

pub(super) fn rows() -> Vec<Definition> {
    let mut all = vec![
        Float.variadic("F2_sffixupn", "Rd=sffixupn(Rs,Rt)", unknown),
        Float.variadic("F2_sffixupd", "Rd=sffixupd(Rs,Rt)", unknown),
        Float.variadic("F2_sffixupr", "Rd=sffixupr(Rs)", unknown),
        Float.variadic("F2_sfrecipa", "Rd,Pe=sfrecipa(Rs,Rt)", unknown).marked(Mark::LatePredicate),
        Float.variadic("F2_sfinvsqrta", "Rd,Pe=sfinvsqrta(Rs)", unknown).marked(Mark::LatePredicate),
    ];
    all.extend(ROUNDED.iter().map(|&(opcode, syntax, since)| rounded(opcode, syntax).since(since)));
    for (float, result, source) in FLOATS {
        all.extend(["eq", "ge", "gt", "uo"].map(|relation| {
            let other = source.replace('s', "t");
            rounded(&format!("F2_{float}cmp{relation}"), &format!("Pd={float}cmp.{relation}({source},{other})"))
        }));
        for (integer, integer_result, integer_source) in INTEGERS {
            let (to, from) = (format!("{float}2{integer}"), format!("{integer}2{float}"));
            all.extend([
                rounded(&format!("F2_conv_{from}"), &format!("{result}=convert_{from}({integer_source})")),
                rounded(&format!("F2_conv_{to}"), &format!("{integer_result}=convert_{to}({source})")),
                rounded(&format!("F2_conv_{to}_chop"), &format!("{integer_result}=convert_{to}({source}):chop")),
            ]);
        }
    }
    all
}

fn rounded(opcode: &str, syntax: &str) -> Definition {
    let behaviour = |m: &mut Machine, sources: &[Term]| {
        let modes = m.read(&named("usr_modes"));
        unknown(m, &[sources, &[modes]].concat());
    };
    Float.variadic(opcode, syntax, behaviour).reads(&["usr"])
}

/// A comparison gives a truth value, and the approximations give eight bits of scale.
fn unknown(m: &mut Machine, sources: &[Term]) {
    let op = m.op();
    raise_exceptions(m, sources);
    for (position, (_, storage)) in op.defs().take_while(|(def, _)| !def.is(RegisterFlag::Implicit)).enumerate() {
        let bits = if position == 0 && storage.bits() == 8 { 1 } else { storage.bits() };
        let symbol = Symbol::new(op.instruction.opcode, position as u64);
        set_result(m, position, Term::apply(FunctionKind::Unknown, symbol, sources, bits));
    }
}
