//! Small functions of IR, made from the lines of `cases.txt`.

/// Each of `%a`, `%b`, `%c` and `%r` has this much of the block of memory that a function is given.
pub(super) const SLOT: usize = 32;
pub(super) const BLOCK: usize = 4 * SLOT;

const SCALARS: &str = "i8, i13, i16, i32, i64, i128";
const VECTORS: &str = "<8 x i8>, <4 x i32>";
const FLOATS: &str = "float, double, <4 x float>";

#[derive(Clone)]
pub(super) struct Case {
    pub operand: String,
    pub result: String,
    /// With `P` for the type of a pointer, and `@F` for the function.
    pub ir: String,
    pub mir: Option<String>,
    /// It needs a stack, a global or branches, or has a type that is not a GPU's own.
    pub is_for_cpu: bool,
}

pub(super) fn cases(table: &str) -> Vec<Case> {
    let lines = table.lines().filter(|line| !line.starts_with('#')).flat_map(alternatives);
    lines.flat_map(|line| of_each_type(&line)).collect()
}

/// `{a,b}` stands for each of its words, and a later `{=}` for the same. Numbers with blanks between are a mask.
fn alternatives(line: &str) -> Vec<String> {
    let mut starts = line.match_indices('{').map(|(at, _)| at);
    let Some(start) = starts.find(|&at| !line[at..].starts_with("{T, i1}")) else { return vec![line.to_owned()] };
    let (words, rest) = line[start + 1..].split_once('}').expect("a brace is closed");
    let with = |word: &str| format!("{}{}{}", &line[..start], word.replace(' ', ", i32 "), rest.replace("{=}", word));
    words.split(',').flat_map(|word| alternatives(&with(word))).collect()
}

/// Replaces the words that are one capital letter.
fn with_letters(text: &str, meanings: &[(&str, &str)]) -> String {
    let replaced = |piece: &str| {
        let word = piece.trim_end_matches(|it: char| !it.is_alphanumeric());
        meanings.iter().find(|(letter, _)| *letter == word).map_or(word, |(_, meaning)| meaning).to_owned()
            + &piece[word.len()..]
    };
    text.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_').map(replaced).collect()
}

fn element(of: &str) -> &str {
    of.split_once(" x ").map_or(of, |(_, element)| element.trim_end_matches('>'))
}

fn conditions(of: &str) -> String {
    of.replace(element(of), "i1")
}

fn low_level_type(of: &str) -> String {
    of.replace("float", "i32").replace("double", "i64").replace('i', "s")
}

fn of_each_type(line: &str) -> Vec<Case> {
    let columns: Vec<&str> = line.split(" | ").collect();
    let types = columns[0].trim_start_matches("cpu ").replace("integers", &format!("{SCALARS}, {VECTORS}"));
    let types = types.replace("scalars", SCALARS).replace("floats", FLOATS);
    let of_type = |operand: &str| {
        let own = [("T", operand), ("E", element(operand))];
        let result = with_letters(columns[1], &own);
        let ir = with_letters(&with_letters(columns[2], &own), &[("R", &result), ("B", &conditions(operand))]);
        let mir = columns.get(3).map(|text| with_letters(text, &[("L", &low_level_type(operand))]));
        let is_for_cpu = columns[0].starts_with("cpu ") || !["i16", "i32", "i64", "float", "double"].contains(&operand);
        Case { operand: operand.to_owned(), result, ir, mir, is_for_cpu }
    };
    types.split(", ").map(of_type).collect()
}

impl Case {
    pub fn body(&self, name: &str, pointer: &str) -> String {
        with_letters(&self.ir, &[("P", pointer), ("F", name)]).replace("; ", "\n  ")
    }

    /// The bytes of a lane of an operand.
    pub fn lane_bytes(&self) -> usize {
        low_level_type(element(&self.operand))[1..].parse::<usize>().unwrap_or(16).div_ceil(8).next_power_of_two()
    }

    /// It takes its operands from the block at `%p`, and leaves its result there. An operand is read as a whole number
    /// of bytes. Hardware may choose the bits of a NaN, so the block stays as it is in that case.
    pub fn in_memory(&self, name: &str, pointer: &str) -> String {
        let Self { operand, result, .. } = self;
        let mut lines = Vec::new();
        for (slot, at) in ["%q", "%u", "%v"].iter().enumerate() {
            lines.push(format!("{at} = getelementptr i8, {pointer} %p, i64 {}", SLOT * (slot + 1)));
        }
        for (value, at) in [("%a", "%p"), ("%b", "%q"), ("%c", "%u")] {
            lines.push(match operand.as_str() {
                "i13" => format!("{value}0 = load i16, {pointer} {at}\n  {value} = trunc i16 {value}0 to i13"),
                _ => format!("{value} = load {operand}, {pointer} {at}, align 16"),
            });
        }
        lines.push(self.body(name, pointer));
        lines.push(match element(result) {
            "float" | "double" => format!(
                "%nan = fcmp uno {result} %r, %r\n  %old = load {result}, {pointer} %v\n  \
                 %new = select {} %nan, {result} %old, {result} %r\n  store {result} %new, {pointer} %v",
                conditions(result)
            ),
            "i13" => format!("%new = zext i13 %r to i16\n  store i16 %new, {pointer} %v"),
            _ => format!("store {result} %r, {pointer} %v, align 16"),
        });
        format!("define void @{name}({pointer} %p) {{\nentry:\n  {}\n  ret void\n}}\n", lines.join("\n  "))
    }

    /// The same in generic MIR, if the case has that. `argument` is the register of the block's address.
    pub fn as_mir(&self, name: &str, argument: &str, space: u32) -> Option<String> {
        let [operand, result] = [&self.operand, &self.result].map(|it| low_level_type(it));
        let mut lines = vec![format!("%p:_(p0) = COPY ${argument}")];
        for (slot, at) in ["%q", "%u", "%v"].iter().enumerate() {
            lines.push(format!("{at}0:_(s64) = G_CONSTANT i64 {}", SLOT * (slot + 1)));
            lines.push(format!("{at}:_(p0) = G_PTR_ADD %p, {at}0"));
        }
        for (value, at) in [("%a", "%p"), ("%b", "%q"), ("%c", "%u")] {
            lines.push(format!("{value}:_({operand}) = G_LOAD {at} :: (load ({operand}))"));
        }
        lines.extend(self.mir.as_ref()?.split("; ").map(str::to_owned));
        lines.push(format!("G_STORE %r, %v :: (store ({result}))"));
        let body = lines.join("\n    ").replace("(p0)", &format!("(p{space})"));
        Some(format!(
            "---\nname: {name}\nconstants:\n  - id: 0\n    value: i32 77\nbody: |\n  bb.0:\n    {body}\n...\n"
        ))
    }
}
