//! Variations of a module of IR as llc prints it and tests write it: an instruction a line.
//!
//! An edit keeps every type, so the result nearly always loads. It may well have undefined behaviour, which does no harm:
//! what is compared is MIR.

use crate::Choices;

/// Any word of one of these may stand for another.
const ALIKE: [&[&str]; 7] = [
    &["add", "sub", "mul", "and", "or", "xor"],
    &["shl", "lshr", "ashr"],
    &["fadd", "fsub", "fmul"],
    &["zext", "sext"],
    &["eq", "ne", "slt", "sle", "sgt", "sge"],
    &["oeq", "one", "olt", "ole", "ogt", "oge", "une"],
    &["ult", "ule", "ugt", "uge"],
];
/// An instruction promises less without one of these.
const FLAGS: [&str; 8] = ["nsw", "nuw", "exact", "disjoint", "nneg", "inbounds", "volatile", "samesign"];
/// These hold numbers that may be any.
const WITH_NUMBERS: [&str; 11] = ["add", "sub", "mul", "and", "or", "xor", "icmp", "select", "phi", "store", "shl"];

type Line = Vec<String>;
type Edit = fn(&mut [Line], usize, &mut Choices) -> Option<()>;

const EDITS: [(u32, Edit); 6] =
    [(4, swap_word), (5, change_number), (3, change_operand), (2, change_flags), (2, swap_targets), (3, move_up)];

/// `text` after a few edits inside its functions, or as it is if it offers no place for one.
pub fn mutate_ir(text: &str, choices: &mut Choices) -> String {
    let words = |line: &str| line.split(' ').map(str::to_owned).collect();
    let mut lines: Vec<Line> = text.lines().map(words).collect();
    let instructions = lines.iter().filter(|line| opcode(line).is_some()).count();
    let mut edits_left = choices.between(1, 3 + instructions as i64 / 16);
    for _ in 0..8 * edits_left {
        let places: Vec<usize> = (0..lines.len()).filter(|&place| opcode(&lines[place]).is_some()).collect();
        let Some(place) = choices.try_pick(&places).filter(|_| edits_left > 0) else { break };
        let edited = match choices.chance(5) {
            true => repeat_store(&mut lines, place, choices),
            false => choices.weighted(&EDITS)(&mut lines, place, choices),
        };
        edits_left -= i64::from(edited.is_some());
    }
    lines.iter().flat_map(|line| [line.join(" "), "\n".to_owned()]).collect()
}

/// The position of the opcode, in a line that is indented as an instruction is.
fn opcode(line: &Line) -> Option<usize> {
    let first = line.iter().position(|word| !word.trim().is_empty())?;
    let is_indented = first > 0 || line[0].starts_with('\t');
    match line[first].trim_start() {
        word if word.starts_with('%') => {
            (is_indented && line.get(first + 1)? == "=" && line.len() > first + 2).then_some(first + 2)
        }
        "store" | "br" => Some(first),
        _ => None,
    }
}

fn name(line: &Line) -> &str {
    opcode(line).map_or("", |position| line[position].trim_start())
}

fn result(line: &Line) -> Option<&str> {
    Some(line[opcode(line)?.checked_sub(2)?].trim_start()).filter(|word| word.starts_with('%'))
}

fn drop_flags(line: &mut Line) {
    line.retain(|word| !FLAGS.contains(&word.as_str()));
}

fn swap_word(lines: &mut [Line], place: usize, choices: &mut Choices) -> Option<()> {
    let line = &mut lines[place];
    let alike = |word: &String| ALIKE.iter().find(|words| words.contains(&word.as_str()));
    let position = (opcode(line)?..line.len()).take(3).find(|&position| alike(&line[position]).is_some())?;
    line[position] = choices.pick(alike(&line[position]).filter(|_| name(line) != "atomicrmw")?).to_owned();
    drop_flags(line);
    Some(())
}

fn change_number(lines: &mut [Line], place: usize, choices: &mut Choices) -> Option<()> {
    let line = &mut lines[place];
    let number = |position: usize| line[position].trim_end_matches(',').parse::<i64>().ok();
    // An index of a structure has to stay what it is, and only a lone index is sure to be none.
    let has_lone_index = name(line) == "getelementptr" && line.iter().filter(|word| word.ends_with(',')).count() == 2;
    let is_free = |&position: &usize| {
        number(position).is_some() && line[position - 1] != "align" && !line[position - 1].ends_with('<')
    };
    let free: Vec<usize> = (1..line.len()).filter(is_free).collect();
    let position = choices.try_pick(&free).filter(|_| has_lone_index || WITH_NUMBERS.contains(&name(line)))?;
    let old = number(position)?;
    let new = choices.pick(&[
        old.wrapping_add(1),
        old.wrapping_sub(1),
        old.wrapping_mul(2),
        old / 2,
        old.wrapping_neg(),
        0,
        1,
        -1,
    ]);
    line[position] = line[position].replacen(&old.to_string(), &new.to_string(), 1);
    Some(())
}

/// The type and the two operands of an arithmetic instruction are its last three words.
fn arithmetic_type(line: &Line) -> Option<&String> {
    let is_arithmetic = ALIKE[..3].iter().any(|words| words.contains(&name(line)));
    line.get(line.len().checked_sub(3)?).filter(|_| is_arithmetic && line[line.len() - 2].ends_with(','))
}

/// Swaps two operands, or takes an earlier result of the block for the second.
fn change_operand(lines: &mut [Line], place: usize, choices: &mut Choices) -> Option<()> {
    let own = arithmetic_type(&lines[place])?;
    let earlier = lines[..place].iter().rev().take_while(|line| opcode(line).is_some() && name(line) != "br");
    let alike: Vec<&str> = earlier.filter(|line| arithmetic_type(line) == Some(own)).filter_map(result).collect();
    let other = choices.try_pick(&alike).filter(|_| choices.chance(70)).map(str::to_owned);
    let [.., left, right] = &mut lines[place][..] else { return None };
    match other {
        Some(other) => *right = other,
        None => (*left, *right) = (format!("{right},"), left.trim_end_matches(',').to_owned()),
    }
    Some(())
}

fn change_flags(lines: &mut [Line], place: usize, _: &mut Choices) -> Option<()> {
    let line = &mut lines[place];
    if line.iter().any(|word| FLAGS.contains(&word.as_str())) {
        drop_flags(line);
        return Some(());
    }
    let position = opcode(line)? + 1;
    let is_plain_access = matches!(name(line), "load" | "store") && line.get(position)? != "atomic";
    is_plain_access.then(|| line.insert(position, "volatile".to_owned()))
}

fn swap_targets(lines: &mut [Line], place: usize, _: &mut Choices) -> Option<()> {
    let line = &mut lines[place];
    let labels: Vec<usize> = (1..line.len()).filter(|&position| line[position - 1] == "label").collect();
    let [first, second] = labels[..] else { return None };
    let comma = if line[second].ends_with(',') { "," } else { "" };
    let [one, other] = [first, second].map(|position| line[position].trim_end_matches(',').to_owned());
    (line[first], line[second]) = (format!("{other},"), format!("{one}{comma}"));
    Some(())
}

/// Past an instruction whose result it does not read. A result that is a number has to keep its place.
fn move_up(lines: &mut [Line], place: usize, _: &mut Choices) -> Option<()> {
    let (earlier, line) = (&lines[place.checked_sub(1)?], &lines[place]);
    let is_movable = |line: &Line| !["", "phi", "br", "landingpad", "invoke", "callbr", "alloca"].contains(&name(line));
    let is_numbered = |line: &Line| result(line).is_some_and(|name| name[1..].parse::<u32>().is_ok());
    let is_read =
        result(earlier).is_some_and(|name| line.iter().any(|word| word.trim_end_matches([',', ')']).ends_with(name)));
    let may_move = is_movable(earlier) && is_movable(line) && !is_read && !(is_numbered(earlier) && is_numbered(line));
    may_move.then(|| lines.swap(place - 1, place))
}

fn repeat_store(lines: &mut Vec<Line>, place: usize, choices: &mut Choices) -> Option<()> {
    let copy = Some(lines[place].clone()).filter(|line| name(line) == "store")?;
    let later = lines[place + 1..]
        .iter()
        .take_while(|line| result(line).is_some() && !matches!(name(line), "invoke" | "callbr"));
    lines.insert(place + 1 + choices.below(later.count() + 1), copy);
    Some(())
}
