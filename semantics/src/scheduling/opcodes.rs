//! Sets of opcodes, written as words with a shell's braces: `{ADD,SUB}{W,X}rs COPY`. A lone `*` is every opcode.

/// What precedes the first braces of `word`, their alternatives, and what follows.
fn split(word: &str) -> Option<(&str, impl Iterator<Item = &str>, &str)> {
    let (head, rest) = word.split_once('{')?;
    let (alternatives, tail) = rest.split_once('}')?;
    Some((head, alternatives.split(','), tail))
}

fn spells(word: &str, opcode: &str) -> bool {
    let Some((head, mut alternatives, tail)) = split(word) else { return word == opcode };
    let Some(rest) = opcode.strip_prefix(head) else { return false };
    alternatives.any(|alternative| rest.strip_prefix(alternative).is_some_and(|rest| spells(tail, rest)))
}

pub(super) fn matches(pattern: &str, opcode: &str) -> bool {
    pattern == "*" || pattern.split_ascii_whitespace().any(|word| spells(word, opcode))
}

pub(super) fn expand(word: &str) -> Vec<String> {
    let Some((head, alternatives, tail)) = split(word) else { return vec![word.to_owned()] };
    let tails = expand(tail);
    alternatives.flat_map(|alternative| tails.iter().map(move |tail| format!("{head}{alternative}{tail}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_matches_what_it_expands_to_and_nothing_longer_or_shorter() {
        let word = "ADD{,S}{W,X}rx{,64}";
        let opcodes = expand(word);
        assert_eq!(opcodes.len(), 8);
        assert!(opcodes.iter().all(|opcode| matches(&format!("COPY {word}"), opcode)));
        assert!(["ADDWr", "ADDWrx6", "ADDrx", "t2ADDWrx"].iter().all(|opcode| !matches(word, opcode)));
    }
}
