//! The blocks of a function.

use rustc_hash::FxHashSet;

use super::instruction::{self, Annotations};
use super::scanner::Scanner;
use super::{Fault, Parsed, keys};
use crate::{Block, Flag, Function, Name, Operand, Register};

pub(super) fn parse<'a>(text: &'a str, function: &mut Function) -> Parsed<'a, ()> {
    let mut registers = Annotations { classes: &mut function.classes, types: &mut function.types };
    let blocks = &mut function.blocks;
    let mut numbers = FxHashSet::default();
    let mut references = Vec::new();
    let mut open_bundle = None;
    let unclosed = |brace: Option<&'a str>| brace.map_or(Ok(()), |at| Err(Fault::new(at, "the bundle is not closed")));
    for line in keys::lines(text).filter(|line| !keys::is_blank(line)) {
        let mut scanner = Scanner::new(line.trim_ascii_end());
        while let start = scanner.rest()
            && !start.is_empty()
        {
            if scanner.eat("bb.") {
                unclosed(open_bundle)?;
                let block = label(&mut scanner)?;
                if !numbers.insert(block.number) {
                    return Err(Fault::new(start, format!("bb.{} is defined twice", block.number)));
                }
                blocks.push(block);
                continue;
            }
            let Some(block) = blocks.last_mut() else { return Err(scanner.expected("a block such as `bb.0:`")) };
            if scanner.eat("}") {
                open_bundle.take().ok_or_else(|| Fault::new(start, "no bundle is open"))?;
            } else if scanner.eat_word("successors") {
                let known = block.successors.as_ref().map_or(0, Vec::len);
                successors(&mut scanner, block)?;
                references.extend(block.successors.iter().flat_map(|all| &all[known..]).map(|&to| (to, start)));
            } else if scanner.eat_word("liveins") {
                live_ins(&mut scanner, block)?;
            } else {
                let mut instruction = instruction::parse(&mut scanner, &mut registers)?;
                instruction.flags.set(Flag::InsideBundle, open_bundle.is_some());
                for operand in &instruction.operands {
                    if let Operand::Block(to) = operand {
                        references.push((*to, start));
                    }
                }
                block.instructions.push(instruction);
                let brace = scanner.rest();
                if !scanner.eat("{") {
                    scanner.expect_end()?;
                } else if open_bundle.replace(brace).is_some() {
                    return Err(Fault::new(brace, "bundles do not nest"));
                }
            }
        }
    }
    unclosed(open_bundle)?;
    references.extend(function.jump_tables.iter().flat_map(|(_, targets)| targets).map(|&to| (to, text)));
    match references.iter().find(|(to, _)| !numbers.contains(to)) {
        Some((to, at)) => Err(Fault::new(at, format!("there is no block bb.{to}"))),
        None => Ok(()),
    }
}

fn label<'a>(scanner: &mut Scanner<'a>) -> Parsed<'a, Block> {
    let mut block = Block { number: scanner.number()?, ..Block::default() };
    if let Some(rest) = scanner.rest().strip_prefix('.') {
        // llc prints the IR block's name unquoted, whatever it holds.
        let code = rest.split(';').next().unwrap_or(rest).trim_ascii_end();
        let end = match code.strip_suffix(':') {
            Some(label) if label.ends_with(')') => label.find(" (").or(label.find('(')).unwrap_or(label.len()),
            Some(label) => label.len(),
            None => code.find([':', '(']).unwrap_or(code.len()),
        };
        block.name = Some(scanner.advance(end + 1)[1..].trim_ascii_end().into());
    }
    if scanner.eat("(") {
        let mut attributes = Vec::new();
        while !scanner.eat(")") {
            match scanner.balanced()? {
                "landing-pad" => block.is_landing_pad = true,
                other => attributes.push(other),
            }
            scanner.eat(",");
        }
        block.attributes = (!attributes.is_empty()).then(|| Name::from(&attributes.join(", ")));
    }
    scanner.expect(":")?;
    Ok(block)
}

/// Reads `: item, item` to the end of the line.
fn items<'a>(scanner: &mut Scanner<'a>, mut item: impl FnMut(&mut Scanner<'a>) -> Parsed<'a, ()>) -> Parsed<'a, ()> {
    scanner.expect(":")?;
    while scanner.peek().is_some() {
        item(scanner)?;
        if !scanner.eat(",") {
            break;
        }
    }
    scanner.expect_end()
}

fn successors<'a>(scanner: &mut Scanner<'a>, block: &mut Block) -> Parsed<'a, ()> {
    let successors = block.successors.get_or_insert_default();
    items(scanner, |scanner| {
        scanner.expect("%bb.")?;
        successors.push(scanner.id()?);
        if scanner.eat("(") {
            let probability = scanner.unsigned()?.try_into().unwrap_or(u32::MAX);
            block.probabilities.resize(successors.len() - 1, 0);
            block.probabilities.push(probability);
            scanner.expect(")")?;
        } else if !block.probabilities.is_empty() {
            block.probabilities.push(0);
        }
        Ok(())
    })
}

fn live_ins<'a>(scanner: &mut Scanner<'a>, block: &mut Block) -> Parsed<'a, ()> {
    items(scanner, |scanner| {
        let start = *scanner;
        let register = instruction::register(scanner)?;
        let lanes = if scanner.eat(":") { Some(scanner.unsigned()?) } else { None };
        match register {
            Register::Physical(name) => block.live_ins.push((name, lanes)),
            Register::None => {}
            Register::Virtual(_) => return Err(start.expected("a physical register")),
        }
        Ok(())
    })
}
