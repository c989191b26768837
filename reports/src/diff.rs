//! The two bodies of a function, line against line.

use std::time::Duration;

use similar::{Algorithm, DiffOp};

/// Unchanged lines shown beside a change, in a function too long to show whole.
const CONTEXT: usize = 4;
const SHOWN_WHOLE: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Hunk {
    /// Each line as *before* and as *after* indent it.
    Same(Vec<(String, String)>),
    Changed {
        removed: Vec<String>,
        added: Vec<String>,
    },
    /// A number of unchanged lines.
    Skipped(usize),
}

/// The blocks in the text of one function. A packet's header loses the operands that only repeat its members'.
pub(crate) fn body(text: &str) -> Vec<String> {
    // Outlined functions follow the first.
    let bodies = text.split("\nbody:").skip(1);
    let lines =
        bodies.flat_map(|body| body.lines().skip(1).take_while(|line| line.is_empty() || line.starts_with(' ')));
    let shorten = |line: &str| match line.split_once("BUNDLE") {
        Some((indent, operands)) if indent.trim().is_empty() => {
            let explicit = operands.split("implicit").next().and_then(|rest| rest.split("::").next()).unwrap_or("");
            format!("{indent}BUNDLE{} {{", explicit.trim_end_matches([' ', ',', '{']))
        }
        _ => line.to_owned(),
    };
    lines
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| !matches!(line.trim(), "" | "successors:"))
        .map(shorten)
        .collect()
}

pub(crate) fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let (old, new) = (body(before), body(after));
    // Joining a packet does not change an instruction.
    let key = |line: &String| -> String {
        // llc adds each edge's probability in brackets.
        let edges = line
            .trim()
            .strip_prefix("successors:")
            .map(|list| list.split('%').map(|edge| edge.trim().split(['(', ',']).next().unwrap_or_default()));
        edges.map_or_else(|| line.trim().replace(" internal ", " "), Iterator::collect)
    };
    let [old_keys, new_keys] = [&old, &new].map(|lines| lines.iter().map(key).collect::<Vec<_>>());
    let deadline = std::time::Instant::now() + Duration::from_secs(1);
    let ops = similar::capture_diff_slices_deadline(Algorithm::Patience, &old_keys, &new_keys, Some(deadline));
    let mut hunks = Vec::new();
    for (position, op) in ops.iter().enumerate() {
        let (removed, added) = (old[op.old_range()].to_vec(), new[op.new_range()].to_vec());
        if !matches!(op, DiffOp::Equal { .. }) {
            hunks.push(Hunk::Changed { removed, added });
            continue;
        }
        let mut same: Vec<_> = removed.into_iter().zip(added).collect();
        let head = if position == 0 { 0 } else { CONTEXT };
        let tail = if position + 1 == ops.len() { 0 } else { CONTEXT };
        if old.len() > SHOWN_WHOLE && same.len() > head + tail + 1 {
            let rest = same.split_off(same.len() - tail);
            let skipped = same.split_off(head).len();
            hunks.extend([Hunk::Same(same), Hunk::Skipped(skipped), Hunk::Same(rest)]);
        } else {
            hunks.push(Hunk::Same(same));
        }
    }
    hunks
}

/// That of a line of MIR. Flags and labels have no capital letter, and every opcode has.
pub(crate) fn opcode(line: &str) -> Option<&str> {
    let is_opcode = |word: &&str| {
        word.contains(|c: char| c.is_ascii_uppercase()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    line.split_whitespace().find(is_opcode)
}

/// Whether the line is this instruction, which is printed with no register classes and types.
pub(crate) fn is_instruction(line: &str, instruction: &str) -> bool {
    let bare = |text: &str| -> Vec<String> {
        let name = |word: &str| word.split([':', '(', ',']).next().unwrap_or_default().to_owned();
        text.split_whitespace().map(|word| if word.starts_with('%') { name(word) } else { word.to_owned() }).collect()
    };
    bare(line) == bare(instruction)
}

/// A number that has taken a symbol's place is an address inside llc, which differs from run to run.
pub(crate) fn is_unsteady(number: &str, before: &str, after: &str) -> bool {
    let symbols = |text: &str| text.matches(['&', '@']).count();
    symbols(after) < symbols(before) && !before.contains(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forming_a_packet_adds_only_its_braces() {
        let before = "name: f\nbody: |\n  bb.0:\n    A\n    B\n...\n";
        let after =
            "name: f\nbody: |\n  bb.0:\n    BUNDLE 4, implicit-def $r0 :: (load (s8)) {\n      A\n      B\n    }\n";
        let added: Vec<String> = hunks(before, after)
            .into_iter()
            .flat_map(|hunk| match hunk {
                Hunk::Changed { removed, added } => removed.into_iter().chain(added).collect(),
                _ => Vec::new(),
            })
            .collect();
        assert_eq!(added, ["  BUNDLE 4 {", "  }"]);
    }

    #[test]
    fn a_long_function_shows_only_what_is_near_a_change() {
        let text = |middle: &str| format!("name: f\nbody: |\n{0}    {middle}\n{0}", "    NOP\n".repeat(50));
        let skipped = hunks(&text("A"), &text("B")).into_iter().filter(|hunk| *hunk == Hunk::Skipped(50 - CONTEXT));
        assert_eq!(skipped.count(), 2);
    }
}
