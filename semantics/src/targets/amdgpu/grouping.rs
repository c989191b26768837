//! What findings are grouped by. A merge shows in the copies and address arithmetic around a memory instruction, but
//! its cause lies with that instruction.

use passproof_mir::Register;

use super::{Direction, Transfer, Unit};
use crate::{Op, Program, Site};

/// What address arithmetic is made of.
const ADDRESSING: &[&str] = &["S_MOV_B32", "V_ADD_U32_e64", "V_ADD_CO_U32_e64", "V_ADDC_U32_e64", "REG_SEQUENCE"];
const LONGEST_CHAIN: usize = 4;

pub(super) fn family(program: &Program, site: Site) -> Option<&'static str> {
    let op = &program.ops[site];
    match op.opcode() {
        "COPY" => definition(program, op.register("source")?).and_then(memory_family),
        opcode if ADDRESSING.contains(&opcode) => consumer_family(program, site),
        _ => memory_family(op),
    }
}

fn definition<'p>(program: &'p Program, register: Register) -> Option<&'p Op<'p>> {
    let is_virtual = matches!(register, Register::Virtual(_));
    program.ops.iter().find(|op| is_virtual && op.instruction.defs().any(|def| def.register == register))
}

fn consumer_family(program: &Program, mut site: Site) -> Option<&'static str> {
    for _ in 0..LONGEST_CHAIN {
        let result = program.ops[site].register(0).filter(|register| matches!(register, Register::Virtual(_)))?;
        site += program.ops[site..].iter().position(|op| op.instruction.uses().any(|used| used.register == result))?;
        let op = &program.ops[site];
        match op.fact::<Transfer>() {
            Some(transfer) if op.register("vaddr") == Some(result) && transfer.direction != Direction::ToLds => {
                return Some("address arithmetic");
            }
            Some(_) => return memory_family(op),
            None if ADDRESSING.contains(&op.opcode()) => {}
            None => break,
        }
    }
    None
}

fn memory_family(op: &Op) -> Option<&'static str> {
    let transfer = op.fact::<Transfer>()?;
    let [load, store] = match transfer.unit {
        _ if transfer.direction == Direction::ToLds => return Some("load into LDS"),
        _ if transfer.direction == Direction::Atomic => return Some("atomic"),
        Unit::Ds => ["DS load", "DS store"],
        Unit::Scalar | Unit::ScalarBuffer => return Some("scalar load"),
        Unit::Buffer => ["buffer load", "buffer store"],
        Unit::TypedBuffer => ["typed buffer load", "typed buffer store"],
        Unit::Image if op.immediate("d16").is_some_and(|d16| d16 != 0) => ["d16 image load", "d16 image store"],
        Unit::Image => ["image load", "image store"],
        Unit::Flat | Unit::Global | Unit::Scratch => ["flat or global load", "flat or global store"],
    };
    Some(if transfer.direction == Direction::Load { load } else { store })
}
