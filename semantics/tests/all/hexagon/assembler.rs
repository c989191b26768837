//! The rows and the packet rules against LLVM's assembler.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Output};

use passproof_mir::{Block, Flag, Function, Instruction, module_text};
use passproof_semantics::targets::hexagon::{Form, assembly, broken_packet_rules};
use passproof_semantics::{Target, Trait};

use super::random::{Packet, Random, real_rows};
use super::{decode, target};

/// The manual states this rule, and the assembler does not check it.
const UNCHECKED: &str = "loop-setup";

/// Runs an LLVM tool with duplexes and compounds off, which can squeeze two instructions into one word.
fn run(tool: &str, cpu: &str, arguments: &[&str], input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let mut command = Command::new(tool);
    command.args([&format!("-mcpu={cpu}"), "-mattr=-duplex", "-mno-compound", "-o", "-"]).args(arguments);
    command.arg(file.path()).output().unwrap_or_else(|error| panic!("{tool}: {error}"))
}

fn assemble(cpu: &str, arguments: &[&str], input: &str) -> Output {
    run("llvm-mc-22", cpu, &[&["-triple=hexagon"], arguments].concat(), input)
}

fn line(packet: &Packet, target: &Target) -> String {
    let ops = decode(&packet.members, target);
    let members: Vec<String> = ops.iter().filter_map(assembly).collect();
    let end = ops.iter().find_map(|op| op.opcode().strip_prefix("ENDLOOP")).map(|level| format!(":endloop{level}"));
    let order = if packet.in_order { ":mem_noshuf" } else { "" };
    format!("{{ {} }}{}{order}\n", members.join("; "), end.unwrap_or_default())
}

/// The first error on each line that has one, by line from 0.
fn errors(output: &Output) -> BTreeMap<usize, String> {
    let text = String::from_utf8_lossy(&output.stderr);
    let errors = text.lines().rev().filter_map(|line| {
        let (place, message) = line.split_once(": error: ")?;
        Some((place.rsplit(':').nth(1)?.parse::<usize>().ok()? - 1, message.to_owned()))
    });
    errors.collect()
}

#[test]
fn a_packet_is_legal_exactly_when_the_assembler_takes_it() {
    const COUNT: usize = 5_000;
    let mut broken_alone = BTreeSet::new();
    for cpu in ["hexagonv60", "hexagonv66", "hexagonv73"] {
        let target = target(cpu);
        let mut random = Random::new(&target);
        let packets: Vec<Packet> = (0..COUNT).map(|_| random.packet()).collect();
        let lines: Vec<String> = packets.iter().map(|packet| line(packet, &target)).collect();
        let errors = errors(&assemble(cpu, &[], &lines.concat()));
        let mut disagreements = Vec::new();
        for (index, packet) in packets.iter().enumerate() {
            let mut broken = broken_packet_rules(&decode(&packet.members, &target), packet.in_order, &target);
            broken.retain(|&rule| rule != UNCHECKED);
            if broken.is_empty() == errors.contains_key(&index) {
                disagreements.push(format!("{broken:?} {:?} {}", errors.get(&index), lines[index]));
            }
            broken_alone.extend(broken.first().copied().filter(|_| broken.len() == 1));
        }
        assert!(disagreements.is_empty(), "{} on {cpu}:\n{}", disagreements.len(), disagreements.concat());
        assert!((COUNT / 5..COUNT * 4 / 5).contains(&errors.len()), "{} illegal packets on {cpu}", errors.len());
    }
    assert!(broken_alone.len() >= 14, "only {broken_alone:?} were broken alone");
}

/// A legal packet around `instruction`, with producers for its `.new` operands.
fn completed(instruction: Instruction, form: &Form) -> Vec<Instruction> {
    let register = |position: usize| instruction.operands[position].register().unwrap().register;
    let new_predicate = form.predicate.filter(|predicate| predicate.is_new);
    let producers = new_predicate.map(|predicate| format!("{} = C2_cmpeq $r7, $r8", register(predicate.position)));
    let producers = producers.into_iter().chain(form.new_value.map(|at| format!("{} = A2_tfr $r9", register(at))));
    let mut members: Vec<Instruction> = producers.map(|text| Instruction::parse(&text).unwrap()).collect();
    members.push(instruction);
    members
}

fn function(index: usize, packet: &Packet, target: &Target) -> Function {
    let last = decode(&packet.members, target).pop().unwrap();
    let ways = [last.is(Trait::Branch) && last.has("target"), !last.is(Trait::Barrier)];
    let successors = Some((0..2).filter(|&block| ways[block as usize]).collect());
    let mut instructions = packet.members.clone();
    if instructions.len() > 1 {
        instructions.iter_mut().for_each(|member| member.flags.set(Flag::InsideBundle, true));
        instructions.insert(0, Instruction::new("BUNDLE", [0.into()]));
    }
    let blocks = vec![Block { instructions, successors, ..Block::default() }, Block { number: 1, ..Block::default() }];
    Function { name: format!("f{index}"), blocks, ..Function::default() }
}

/// The bytes of each packet, as the assembler shows them.
fn encodings(cpu: &str, text: &str) -> Vec<String> {
    let output = assemble(cpu, &["-show-encoding"], text);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap();
    listing.lines().filter_map(|line| Some(line.split_once("encoding: ")?.1.to_owned())).collect()
}

/// This ties each opcode, its operand order and its implicit operands to the syntax that its meaning is written
/// against.
#[test]
fn llc_and_the_syntax_of_each_row_give_the_same_encoding() {
    let cpu = "hexagonv68";
    let target = target(cpu);
    let mut random = Random::new(&target);
    let mut packets = Vec::new();
    for row in real_rows(&target) {
        let draws = std::iter::repeat_with(|| completed(random.instruction(row), row.get().unwrap()));
        let legal = draws.filter(|members| broken_packet_rules(&decode(members, &target), false, &target).is_empty());
        packets.extend(legal.take(4).map(|members| Packet { members, in_order: false }));
    }
    let functions: Vec<Function> =
        packets.iter().enumerate().map(|(index, packet)| function(index, packet, &target)).collect();
    let arguments = ["-mtriple=hexagon", "-x=mir", "-start-after=hexagon-packetizer"];
    let compiled = run("llc-22", cpu, &arguments, &module_text(None, &functions).to_string());
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    let lines: Vec<String> = packets.iter().map(|packet| line(packet, &target)).collect();
    let ours = encodings(cpu, &format!("bb0:\n{}", lines.concat()));
    let theirs = encodings(cpu, &String::from_utf8(compiled.stdout).unwrap());
    for ((ours, theirs), line) in ours.iter().zip(&theirs).zip(&lines) {
        assert_eq!(ours, theirs, "{line}");
    }
    assert_eq!((ours.len(), theirs.len()), (lines.len(), lines.len()));
}
